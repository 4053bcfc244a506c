// Rewrites of Sair that no decision can say. They give the scheduler one form of each computation.
#pragma once

#include "lowering/prepare/branch.h"
#include "lowering/prepare/pairs.h"
#include "lowering/prepare/writes.h"

// Unrolls the short fixed axes of computations over all pairs. It takes plain loops that are clean, and needs
// `survey_calls`.
void unroll_short_axes(Context *context, Op *module, const Machine *machine);
// Moves the statements that feed a scatter down to it. Likewise.
void sink_scatter_inputs(Context *context, Op *module);
// Puts into tables the places and weights at which each row is resampled. Likewise.
void tabulate_columns(Context *context, Op *module);
// Computes with short integers, and stores them, in the fewest bits that their ranges allow.
void narrow_integers(Context *context, Op *module);
// Makes one axis of those that all arrays hold side by side.
void merge_axes(Context *context, Op *program);
// Adds a version of `program` for contiguous memrefs, and returns it; or null if their strides are known.
Op *clone_for_unit_strides(Context *context, Op *program, const Map *known_strides);
// Reads through copies. No body may write a `from_memref`'s memory.
void bypass_copies(Context *context, Op *program);
// Gives each user of a cheap map a copy of its own; likewise. Returns whether there were any.
bool recompute_cheap_values(Context *context, Arena *arena, const Machine *machine, Op *program);
// Puts programs before `program` that pad and convert its overlapping windows.
void lift_windows(Context *context, Op *program);
// Lifts the operands of a `map_reduce` into maps, which it adds to `lifted`, but none that depends on both of the
// dimensions `apart`. Returns whether there were any.
bool lift_operands(Context *context, Op *reduction, uint32_t apart, Map *lifted);
// Lifts into maps of their own the math functions of values that some dimension does not change.
void lift_functions(Context *context, Op *program);
// Replaces each triangle that holds a product by its bounding box, and lifts the operands of that.
void box_triangles(Context *context, Op *program, Map *lifted);
// Gives each fold an init of its own, and each `to_memref` an op that stores for it.
void add_boundary_copies(Context *context, Op *program);
