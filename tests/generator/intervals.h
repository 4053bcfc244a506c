// The values that relaxed floats may give, worked out from docs/reference/numerics.md alone. An exact operation on
// exact operands has one; an inline function, a product that may be fused and a sum have an interval.
#pragma once

#include "sair/ir/ir.h"

#include <math.h>

typedef struct {
  double least, most; // Both NaN, for a NaN.
  bool is_anything;
} Interval;

static inline Interval interval_exactly(double value) { return (Interval){value, value, false}; }
bool interval_contains(Interval x, double value);
bool interval_is_finite(Interval x);

// These are for `f32` and `f64`. `kind` is an addition, a subtraction, a product, a quotient or `maximumf`.
Interval interval_binary(const Type *type, OpKind kind, Interval a, Interval b);
// `abs`, `sqrt`, or a function that `random_function_name` gives.
Interval interval_function(const Type *type, const char *name, Interval x);
const char *random_function_name(int draw);
// What a product may have been before it was rounded.
Interval interval_unrounded(const Type *type, Interval product);
Interval interval_as_integer(int bits, Interval x);

typedef struct {
  long double least, most, size; // `size` adds up the magnitudes.
  double special;                // The sum of the infinities and NaNs.
  int64_t count;
  bool is_anything;
} IntervalSum;

void interval_sum_add(IntervalSum *sum, Interval term);
// If at most this many roundings lie between a term and the result.
Interval interval_sum_result(const Type *type, const IntervalSum *sum, double roundings);
