// The ranges, scalar inputs and arrays of a Sair program, in terms of the values around the program.
#pragma once

#include "sair/analysis/analysis.h"

// The value from outside the program that a `from_scalar` brings in; null for any other value.
Value *outer_scalar(const Value *value);
// Gives the bounds of a range as sums. Returns false unless its step is 1, and its bounds are known before the program
// starts.
bool range_bounds(const Value *range, Linear *lower, Linear *upper);
// The number of points of such a range, which may be negative; null for any other range.
Value *build_range_extent(Builder *b, const Value *range);
// Whether none of the dimensions `dims` of `op` is empty. Null if `range_bounds` fails for one of them.
Value *build_has_points(Builder *b, const Op *op, uint32_t dims);
// Whether the domain of `op` is a box: no range depends on another dimension.
bool has_independent_ranges(Context *context, const Op *op);

// A range between two values from outside the program. `build_range` makes it static if it can.
Value *build_range(Builder *b, Value *lower, Value *upper);
Value *build_dynamic_range(Builder *b, Value *lower, Value *upper);

// An input that gives `outer` at every point of an op. `scalars` keeps the program's one `from_scalar` for each value.
Input build_scalar_input(Builder *b, Map *scalars, Value *outer, int user_rank);
// A `from_memref`, or if `stored` is given, a `to_memref`. `memref` is the `from_scalar` of the array.
Op *build_memref_transfer(Builder *b, Domain domain, Value *memref, const Input *stored, const char *buffer_name);

// Makes equal ranges and scalars one op, so that loops over them can fuse.
void merge_equal_sources(Context *context, Op *program);
