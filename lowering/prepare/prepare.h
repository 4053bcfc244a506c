// Rewrites that no decision can express. They give the scheduler one form of each computation.
#pragma once

#include "sair/analysis/analysis.h"

// On plain loops, before they are raised. Each needs clean IR. All but the first also need `survey_calls`.

// Splits a reduction over a sliding window into one along its rows and one down its columns.
void separate_windows(Context *context, Op *module, const Machine *machine);
// Unrolls the short fixed axes of computations over all pairs.
void unroll_short_axes(Context *context, Op *module, const Machine *machine);
// Folds the total of a temporary matrix into a nest that reduces its rows.
void fold_totals_into_rows(Context *context, Op *module, const Machine *machine);
// Moves the statements that feed a scatter down to it.
void sink_scatter_inputs(Context *context, Op *module);
// Tabulates the indices and weights at which each row is resampled.
void tabulate_columns(Context *context, Op *module);

// On Sair programs

// Stores and computes short integers in the fewest bits that their ranges allow.
void narrow_integers(Context *context, Op *module);
// Merges the axes that all arrays hold side by side.
void merge_axes(Context *context, Op *program);
// Replaces each triangle that holds a product by its bounding box, and lifts the product's operands.
void box_triangles(Context *context, Op *program, Map *lifted);

// copies.c. The first two need a program in which no body writes the memory of a `from_memref`.

// Makes the users of a copy read its source.
void bypass_copies(Context *context, Op *program);
// Gives each user of a cheap map its own duplicate of it. Returns whether anything changed.
bool recompute_cheap_values(Context *context, Arena *arena, const Machine *machine, Op *program);
// Gives each fold an init of its own, and each `to_memref` an op that stores for it.
void add_boundary_copies(Context *context, Op *program);

// operands.c

// Lifts the operands of a `map_reduce` into maps, and adds those to `lifted`. An operand that depends on all the
// dimensions in the set `apart` stays. Returns whether any was lifted.
bool lift_operands(Context *context, Op *reduction, uint32_t apart, Map *lifted);
// Lifts the math functions of values that some dimension does not change into maps of their own.
void lift_functions(Context *context, Op *program);
// Puts programs before `program` that pad and convert its overlapping windows.
void lift_windows(Context *context, Op *program);

// pairs.c

// Gives the products of narrow operands, whose maps are in `lifted`, the dot instructions. The one for `bf16` takes
// subnormal numbers for 0, so the program is right only if the arrays that this returns lack tiny numbers.
ValueList pair_products(Context *context, Op *program, const Machine *machine, Map *lifted);
// Tests that for one array, with a new `*program`.
Value *build_lacks_tiny_numbers(Builder *b, Value *array, Op **program);

// versions.c

// Moves two versions of a program into the arms of a new `scf.if`, whose results replace those of `general`.
Op *branch_between(Context *context, Value *condition, Op *special, Op *general);
// Adds a version of `program` for contiguous memrefs, and returns it; or null if their strides are known.
Op *clone_for_unit_strides(Context *context, Op *program, const Map *known_strides);

// writes.c

// One use for each memref that the program's bodies write.
MemoryUses program_writes(const Context *context, Arena *arena, const Op *program);
// The uses of `op` that may conflict with `writes`. A value that it reads from a `from_memref`, or gives to a
// `to_memref`, counts as a use at unknown subscripts.
MemoryUses op_contested_uses(const Context *context, Arena *arena, const Op *op, MemoryUses writes);
// Whether a `from_memref` or a `to_memref` may conflict with `writes`, so that it matters when their values are read.
bool boundaries_are_contested(const Context *context, Arena *arena, const Op *program, MemoryUses writes);
// Whether `op`, or an op inside it, may use `memref` in one of these `ways`: READS, WRITES or both. A call, a print and
// a program that is given the memref may do anything.
bool op_may_access(const Op *op, Value *memref, OpTrait ways);
