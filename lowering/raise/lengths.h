// What is known about the lengths of arrays. An access that is thereby known to be in bounds may be speculated: it may
// run where the program would not have run it.
//   cf.assert (dim %Y, 0 == %n);  for %i = 0 to %n { … %Y[%i] … }
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  Arena *arena;
  Map sizes;  // From a memref to a value, or null, for each dimension.
  Map lesser; // From a value to a ValueList of those that are asserted to be no greater.
} KnownLengths;

static inline KnownLengths lengths_begin(Arena *arena) {
  return (KnownLengths){arena, {.arena = arena}, {.arena = arena}};
}
// Call this for each op of a function in order, up to the place of a question.
void lengths_learn(KnownLengths *lengths, const Op *op);
// The value that holds the size of a dynamic dimension, or null.
Value *lengths_dynamic_size(const KnownLengths *lengths, const Value *memref, int dim);
// Whether a subscript of a load or a store is in bounds at all points of the loops whose indices it uses.
bool lengths_admit(const KnownLengths *lengths, const Op *access, int dim);
bool lengths_admit_all(const KnownLengths *lengths, const Op *access);
// Builds the run-time test that the subscripts are in bounds.
Value *build_is_inside(Builder *b, Value *memref, Value *const *subscripts);
