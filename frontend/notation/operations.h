// The notation's arithmetic as ops, for the emitter and for folding literals.
#pragma once

#include "frontend/notation/tree.h"

// What a reduction carries: its value so far and, for `argmax` and `argmin`, where that was found.
typedef struct {
  Value *values[2];
  int count;
} Accumulators;

// `type` is that of the operands.
Value *emit_operation(Builder *b, const Operation *operation, const ScalarType *type, Value *const *operands,
                      int count);
Value *emit_conversion(Builder *b, Value *value, const ScalarType *from, const ScalarType *to);
// `start` is the position to report if no element beats the identity.
Accumulators emit_identity(Builder *b, const Term *reduction, Value *start);
Accumulators emit_accumulation(Builder *b, const Term *reduction, Accumulators so_far, Value *element);
