// The price of scalar ops, from the table in costs.h. Loads and their addresses are not counted.
#pragma once

#include "sair/dialects/dialects.h"

// The cost of the op on one register, without the ops inside it.
OpCost op_cost(const Op *op);
// The instructions that all ops inside `op` take for each point.
int op_work(const Op *op);
// The cycles of the longest dependency chain inside `op`.
int op_latency(Arena *arena, const Op *op);
// The most values that are live at once in the body of `op`, counting only those that differ from lane to lane.
int op_peak_values(Arena *arena, const Op *op);
// The size of the widest scalar that `op` computes, other than an index.
int op_widest_bytes(const Op *op);

// What the `scf.while` loops of a body add, at a typical number of trips.
typedef struct {
  int latency;       // Cycles.
  int repeated_work; // The part of `op_work` that is no code, but further trips.
  int carried;       // The most values that any of the loops carries.
} WhileLoops;

void add_while_loops(Arena *arena, const Op *op, WhileLoops *loops);
