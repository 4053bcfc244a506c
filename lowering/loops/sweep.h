// A sweep is a skeleton of a node's loop nest, with only the loops that some side calculation depends on. It checks
// each row of a triangle, finds the longest row of a ragged buffer, or visits each partial result of a reduction.
// While it is planned it learns how far out it can run: no further than the values that it reads.
#pragma once

#include "lowering/loops/emitter.h"

typedef struct {
  const Span *span;
  bool is_swept;
  int64_t unroll, vectorize;
  Op *loop;
} Level;

typedef struct {
  const Node *node;
  VEC(Level) levels;   // By depth.
  int depth;    // The loops of `node` that must be open around it.
  bool is_late; // It reads what the program computes, so it cannot run at the entry.
} Sweep;

// Over the first `loop_count` loops of `node`, none of which is swept yet.
Sweep sweep_create(Emitter *e, const Node *node, int loop_count);
// A further level, for a span that reads like a loop inside the others.
void sweep_append(Emitter *e, Sweep *sweep, const Span *span);

// Each of these lets the inside of the sweep evaluate something more.
void sweep_need_level(Sweep *sweep, int depth);
void sweep_need_mapping(Sweep *sweep, const Mapping *over_loops);
void sweep_need_span(Sweep *sweep, const Span *span);
void sweep_need_result(Sweep *sweep, const Result *result);

// Opens the swept levels that are not open already. They carry `carried`, unless it is null; both return its new value.
Value *sweep_begin(Emitter *e, Sweep *sweep, Value *carried);
Value *sweep_end(Emitter *e, Sweep *sweep, Value *carried);

// An `scf.for` from 0 to `count`.
Op *build_counted_loop(Builder *b, Value *count, int64_t step, Value *const *inits, int init_count);
// A factor of 0 or 1 leaves no mark.
void mark_loop(Context *context, Op *loop, int64_t unroll, int64_t vectorize);
