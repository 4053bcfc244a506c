// An index as a constant plus a sum of multiples of other values, which is how passes compare addresses and bounds.
//   %a = arith.muli %i, %c4        %b = arith.addi %a, %j        %c = arith.subi %b, %c1
//   linear_of(%c) is -1 + 4·%i + 1·%j
// A form equals its value modulo 2^64. Whatever is not a 64-bit sum, or is too long a one, stays whole as a term.
#pragma once

#include "sair/dialects/builder.h"

enum { MAX_LINEAR_TERMS = 24 };

typedef struct {
  Value *value;
  int64_t coefficient; // Not zero.
} LinearTerm;

typedef struct {
  int64_t constant;
  int count;
  LinearTerm terms[MAX_LINEAR_TERMS]; // Of different values.
} Linear;

// Looks through `addi`, `subi`, `muli` and `shli` by constants, and casts between `index` and `i64`.
Linear linear_of(Value *value);
// Adds `scale` times `addend` to `sum`. False, with `sum` unchanged, if the result would have too many terms.
bool linear_add(Linear *sum, const Linear *addend, int64_t scale);
// Zero if `value` is not a term.
int64_t linear_coefficient(const Linear *linear, const Value *value);
// Removes the term of `value`, and returns its coefficient.
int64_t linear_remove(Linear *linear, const Value *value);
// Whether `to - from` is a constant; if so, sets `*distance`.
bool linear_distance(const Linear *from, const Linear *to, int64_t *distance);
// The same for two values.
bool value_distance(Value *from, Value *to, int64_t *distance);
// An `index` that equals the form, with the terms added in order and the constant last.
Value *build_linear(Builder *b, const Linear *linear);

// Bounds that follow from `minsi`, `maxsi`, `memref.dim` and the ranges of loop indices, provided that no sum
// overflows. They are inclusive; INT64_MIN and INT64_MAX stand for none.
int64_t linear_min(const Linear *linear);
int64_t linear_max(const Linear *linear);
int64_t value_min(Value *value);
int64_t value_max(Value *value);
