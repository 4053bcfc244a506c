// The value that an integer typically has, from the caller's typical sizes. One that moves with a loop has its mean.
//   for %k = 0 to %n { … %n - %k - 1 … }      with n = 600, is about 300
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  double value;
  bool is_known;
  bool varies; // So the value is a mean.
} Typical;

// The number of points of a range. `sizes` is as in `ScheduleOptions`.
Typical typical_extent(const Map *sizes, const Value *range);
// Of an `scf.for`.
Typical typical_trip_count(const Map *sizes, const Op *loop);
// Of a dimension of a memref. If it is unknown, its value is 0.
Typical typical_length(const Map *sizes, const Value *memref, int dim);
// The number of elements of a memref.
Typical typical_elements(const Map *sizes, const Value *memref);
// Adds those of a callee's arguments. One that serves several sizes is scheduled for the largest.
void spread_to_callee(Context *context, Map *sizes, const Op *call, const Op *callee);
// `sizes`, and those that follow for the functions of a graph's groups.
Map spread_typical_sizes(Context *context, const Op *module, const Map *sizes);
// Of each `scf.if` with MARK_ALTERNATIVES, keeps the arm that the sizes take; the second, if they are not known.
void choose_alternatives(Context *context, Op *module, const Map *sizes);
