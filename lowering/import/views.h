// Which elements a view of a memref names.
#pragma once

#include "sair/ir/ir.h"

// A dimension of static size 1 has no place in the Sair value of its array.
static inline bool dim_is_left_out(const Value *memref, int dim) { return memref->type->sizes[dim] == 1; }
// Whether the two have the same elements at the same indices, dimensions of size 1 apart.
bool views_equal(Value *a, Value *b);
