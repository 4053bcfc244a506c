// Builds and recognises the products of `i32`s, or of vectors of them, that the processors' dot instructions can make.
// It looks only at the last few steps of each factor.
#pragma once

#include "sair/dialects/dialects.h"

// How many bits an `i32` needs, with its sign.
int integer_bits(const Value *value);
static inline bool fits_half(const Value *value) { return integer_bits(value) <= 16; }
// Whether both factors of an `arith.muli` fit 16 bits, with their signs.
bool multiplies_halves(const Op *product);
// Whether both factors are widened from 8 bits, and in the same way.
bool multiplies_bytes(const Op *product);

// A pair is an `i32` that holds two halves: integers that fit, or `f32`s that are `bf16`s.
Value *build_pair(Builder *b, Value *low, Value *high);
// These convert a pair of integers to the number  low + 2¹⁶ · high,  and back. One addition then serves both halves,
// while they fit. A pair whose low half is not negative is that number already.
Value *build_pair_as_number(Builder *b, Value *pair);
Value *build_number_as_pair(Builder *b, Value *number);
// Makes a pair from two signed bytes in an `i16`.
Value *build_widened_pair(Builder *b, Value *bytes);
// The bytes that `pair` is widened from, perhaps in lanes; or null.
const Value *match_widened_pair(const Value *pair);
// Adds to `sum` the products of the low and of the high halves. For floats, the caller promises that no factor, product
// or sum is subnormal.
Value *build_dot(Builder *b, Value *sum, Value *left, Value *right);

// What `build_dot` made, perhaps in lanes. A pair is then a vector too, or a scalar that all lanes share.
typedef struct {
  const Value *pairs[2];
  const Value *sum; // Null for integers, whose op adds only the two products.
} Dot;
bool match_dot(const Op *op, Dot *dot);

// A quad is an `i32` that holds four bytes. Two products of an unsigned byte and a small one add up to a half.
enum { SMALL_BYTE = 64 };
typedef enum {
  QUADS_UNSIGNED,
  QUADS_SIGNED,
  QUADS_MIXED, // Unsigned bytes on the left, and signed ones on the right.
  QUADS_SMALL, // The same, with the promise that the signed bytes lie within ±SMALL_BYTE.
} QuadKind;
// Adds to `sum` the four products of the bytes of two quads.
Value *build_quad_dot(Builder *b, Value *sum, Value *left, Value *right, QuadKind kind);

typedef struct {
  const Value *quads[2], *sum;
  QuadKind kind;
} QuadDot;
bool match_quad_dot(const Op *op, QuadDot *dot);

// Whether `op` holds a dot product of pairs or of quads.
bool holds_dot(const Op *op);
