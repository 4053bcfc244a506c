// Once it is lowered, a function takes and gives only real numbers: two scalars for a complex one, and for a complex
// array one with a last dimension of 2. This translates between that function and the one that its caller sees.
#pragma once

#include "api/program.h"

// The function of the parts. Null if `whole` has no complex parameter.
const Function *function_of_parts(Arena *arena, const Function *whole);
// Views of the parts of `arguments`, one for each argument of `whole`. One that cannot have parts becomes absent.
void arguments_split(const SairSignature *whole, const SairArray *arguments, SairArray *parts);
// After a call: gives the caller the outputs that it allocated, and the results. On failure, frees all of those.
bool outcome_join(const SairSignature *whole, const SairArray *parts, SairArray *arguments, SairArray *results,
                  SairError **error);
