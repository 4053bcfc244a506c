// Recognises the products of `i32`s, or of vectors of them, that the processors' dot instructions can make. It looks
// only at the last few steps of each factor.
#pragma once

#include "sair/dialects/builder.h"

// Whether an `i32` fits 16 bits, with its sign.
bool fits_half(const Value *value);
// Whether both factors of an `arith.muli` fit 16 bits, with their signs.
bool multiplies_halves(const Op *product);
// Whether both are widened from 8 bits, and in the same way.
bool multiplies_bytes(const Op *product);

// A pair is an `i32` that holds two halves: integers that fit, or `f32`s that are `bf16`s.
Value *build_pair(Builder *b, Value *low, Value *high);
// Adds to `sum` the products of the low and of the high halves. For floats, the caller promises that no factor, product
// or sum is subnormal.
Value *build_dot(Builder *b, Value *sum, Value *left, Value *right);

// What `build_dot` made, perhaps in lanes. A pair is then a vector too, or a scalar that all lanes share.
typedef struct {
  const Value *pairs[2];
  const Value *sum; // Null for integers, whose op adds only the two products.
} Dot;
bool match_dot(const Op *op, Dot *dot);
