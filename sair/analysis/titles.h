// What a user calls an array. Buffers have names that the compiler made up; their contents have the user's.
#pragma once

#include "sair/analysis/plan.h"

// The length of the stem of a name that the compiler made, such as `j.7`, `loop_2` or `buffer_0`; 0 for a user's.
int made_up_stem(const char *name);

// These are null where the user gave no name.
const char *memref_title(const Value *memref);
const char *result_title(const Result *result);
// Such as `B.packed`, for a buffer that holds another's elements.
const char *buffer_title(Arena *arena, const Buffer *buffer);
