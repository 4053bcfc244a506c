// The price of scalar ops, from the table in costs.h. Loads and their addresses are not counted.
#pragma once

#include "sair/ir/ir.h"

// Of one register's worth of the op, without those inside it.
OpCost op_cost(const Op *op);
// The instructions of all the ops inside it, for each point.
int op_work(const Op *op);
// The cycles of the longest chain of them.
int op_latency(Arena *arena, const Op *op);
// The most values that its body holds at once, of those that differ from lane to lane.
int op_peak_values(Arena *arena, const Op *op);
// Of the scalars that it computes, indices aside.
int op_widest_bytes(const Op *op);

// What the `scf.while` loops of a body add, at a typical number of trips.
typedef struct {
  int latency;       // Cycles.
  int repeated_work; // The part of `op_work` that is no code, but further trips.
  int carried;       // The most values that one passes round.
} WhileLoops;

void add_while_loops(Arena *arena, const Op *op, WhileLoops *loops);
