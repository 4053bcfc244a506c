// The decisions that join neighbouring loops into a pipeline, as plain structs. Each loop is a stage, over rows:
//   %T = memref.alloc(%h, %w) {sair.window = array<i64: 3, 0>}
//   scf.for %y = 0 to %h     { T[y, …] = … }                        {sair.pipeline = {name = "rows", ahead = 1}}
//   scf.for %y = 1 to %h - 1 { … = T[y - 1, …] + T[y + 1, …] }      {sair.pipeline = {name = "rows"}}
// Without them the program means the same. Reading assumes that the attributes have been verified.
#pragma once

#include "sair/ir/ir.h"

#define MARK_PIPELINE "sair.pipeline"
#define MARK_WINDOW "sair.window"
// On a loop whose programs take a few rows at a time already, and so need no pipeline.
#define MARK_STRIPS "sair.strips"

// What all stages say alike of the loop that they share.
typedef struct {
  const char *name;
  int64_t tile;  // The rows of each strip; 0 if there are no strips.
  int64_t steps; // Of the time loop around, that run in one pass over the rows; 0 if that loop stays as it is.
  int64_t skew;  // The rows by which each of those lags behind the one before.
  bool parallel; // Threads share the strips, or the passes.
} SharedLoop;

typedef struct {
  SharedLoop shared;
  int64_t ahead;
  int64_t before, after; // The rows beyond each strip that the stage computes as well.
} StageDecision;

static inline bool loop_is_stage(const Op *op) { return op->kind == OP_FOR && op_attr(op, MARK_PIPELINE); }
// Whether `op` lies in a stage.
bool op_is_in_pipeline(const Op *op);
// Whether the stage before it, if there is one, belongs to another pipeline.
bool stage_is_first(const Op *loop);
StageDecision stage_decision(const Op *loop);
void stage_set_decision(Context *context, Op *loop, const StageDecision *decision);

// For each dimension of a temporary, how many entries it keeps, or 0 for all. Null if it is no window.
const int64_t *window_sizes(const Value *memref);
