// What a program's ranges and inputs are, in terms of the values around the program.
#pragma once

#include "sair/analysis/analysis.h"

// Null unless `value` is a `from_scalar`.
Value *outer_scalar(const Value *value);
// False unless the range has a step of 1, and bounds that are known before the program starts.
bool range_bounds(const Value *range, Linear *lower, Linear *upper);
// The number of points of such a range, which may be negative; null for any other range.
Value *build_range_extent(Builder *b, const Value *range);
// Whether none of these dimensions of `op` is empty; null if one of them has another kind of range.
Value *build_has_points(Builder *b, const Op *op, uint32_t dims);
bool has_independent_ranges(Context *context, const Op *op);

// A range of a program, between two values from outside it. The first is static if it can be.
Value *build_range(Builder *b, Value *lower, Value *upper);
Value *build_dynamic_range(Builder *b, Value *lower, Value *upper);

// Makes equal ranges and scalars one op, so that loops over them can fuse.
void merge_equal_sources(Context *context, Op *program);
