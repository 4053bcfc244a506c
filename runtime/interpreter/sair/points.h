// Points of a domain, and what a mapping makes of them.
#pragma once

#include "runtime/interpreter/range.h"
#include "runtime/interpreter/state.h"

typedef struct {
  int64_t positions[MAX_RANK];
  SteppedRange ranges[MAX_RANK]; // That of each dimension, given the positions before it.
} Point;

// The position that `expr` yields, within its own range.
int64_t expr_position(Interpreter *in, const Expr *expr, const Point *point);

static inline void mapping_positions(Interpreter *in, const Mapping *mapping, const Point *point, int64_t *positions) {
  for (int i = 0; i < mapping->count; i++) {
    const Expr *expr = mapping->exprs[i];
    positions[i] = expr->kind == EXPR_DIM ? point->positions[expr->dim] : expr_position(in, expr, point);
  }
}

// The range of `part`, a chain of stripes and unstripes over `whole` that ends in null. An inner stripe runs within the
// current tile of the last entry of `dependency`.
SteppedRange part_range(Interpreter *in, const Expr *part, SteppedRange whole, const Mapping *dependency,
                        const Point *point);
