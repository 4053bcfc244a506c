// How long arrays are known to be. An access that this keeps inside its array may run where the program had none.
//   cf.assert (dim %Y, 0 == %n);  for %i = 0 to %n { … %Y[%i] … }
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  Arena *arena;
  Map sizes;  // From a memref to a value, or null, for each dimension.
  Map lesser; // From a value to a ValueList of those that are asserted to be no greater.
} Lengths;

static inline Lengths lengths_begin(Arena *arena) { return (Lengths){arena, {.arena = arena}, {.arena = arena}}; }
// Takes each op of a function in turn, up to the place in question.
void lengths_learn(Lengths *lengths, const Op *op);
// Of a dimension whose type does not tell; or null.
Value *lengths_dynamic_size(const Lengths *lengths, const Value *memref, int dim);
// Whether a subscript of a load or a store is inside at all points of the loops whose indices it uses.
bool lengths_admit(const Lengths *lengths, const Op *access, int dim);
bool lengths_admit_all(const Lengths *lengths, const Op *access);
// Whether the subscripts are inside, at run time.
Value *build_is_inside(Builder *b, Value *memref, Value *const *subscripts);
