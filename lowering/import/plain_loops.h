// A linalg op on memrefs as the loops that define it, and the parts of that which a Sair body needs as well.
#pragma once

#include "lowering/import/nest.h"
#include "sair/dialects/dialects.h"

// Adds its loops to `made`, outermost first.
void replace_by_plain_loops(Context *context, Arena *scratch, const Nest *nest, OpList *made);

// What the body sees of an operand, for which `source` stands, at the point `loops`.
Value *build_operand_element(Builder *b, const Linalg *linalg, int operand, Value *source, Value *const *loops);
// Moves the body of `op` to the builder's position, and returns what it yields.
Value **inline_linalg_body(Builder *b, Arena *scratch, const Op *op, Value *const *loops, Value *const *elements);
