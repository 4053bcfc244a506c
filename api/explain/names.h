// The names under which an explanation shows a plan's arrays and indices: the user's, wherever the text has them.
// An array without one is called after its line, as `t12`, and an index after its place, as `d1` or `i0`.
#pragma once

#include "sair/analysis/analysis.h"

typedef struct {
  Context *context;
  Map arrays;  // By buffer, or by the value in a register.
  Map taken;   // How many of those have each title.
  Map outside; // The titles of the memrefs that the program takes,
  Map buffers; // and of its own buffers.
  Map indices; // By loop.
} Names;

Names names_of_plan(const Plan *plan);

// Of any value outside a plan.
const char *value_name(Arena *arena, const Value *value);
// No two arrays of a plan have the same.
const char *buffer_name(Names *names, const Buffer *buffer);
const char *array_name(Names *names, const Result *result);
// Of one dimension of a compute node.
const char *index_name(Names *names, const Node *node, int dim);
// "j"; or "j/c" where its statements differ; or "columns (j)" where the user named the loop too.
const char *loop_name(Names *names, const Loop *loop);
