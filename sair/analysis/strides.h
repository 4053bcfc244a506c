// Whether strides keep the elements of one array apart.
#pragma once

#include "sair/dialects/dialects.h"

// Whether a stride may be 0.
bool slice_may_repeat(const Slice *slice);
// Whether the fixed sizes and strides of a memref type bring two indices close enough to meet.
bool strides_collide(const Type *type);
// On a `memref.reinterpret_cast`: a promise that different indices give different elements.
#define MARK_ONE_TO_ONE "sair.one_to_one"
// Of a `memref.reinterpret_cast`: whether, in some order, each dimension is known to step over all of the one before.
bool strides_nest(const Op *cast);
