// A tile is a marked loop that turns into straight-line code. It runs from 0 to its count in steps of 1, at least once,
// and at most as often as its mark says. It is full if its count is a constant, and otherwise an edge.
//   %count = arith.minsi %rest, %c16
//   scf.for %lane = %c0 to %count step %c1 { … } {sair.vectorize = 16}
// Any other loop with a mark is a long loop, which is unrolled in part.
#pragma once

#include "lowering/vector/steps.h"

// On a tile, as the promise that it runs at least once.
#define MARK_TILE "sair.tile"
// On a tile that is known to be the edge, so that no further copy of it is worth making.
#define MARK_EDGE "sair.edge"
// On a loop along a row whose points may run twice, so that its tiles may overlap instead of ending in an edge. Its
// value is the number of points that were peeled from the start of the row. `split_edges` copies it to the branch whose
// first arm has only full tiles.
#define MARK_OVERLAP "sair.overlap"
// On an `alloca` that has room for a full tile, and whose elements beyond the count never matter.
#define MARK_PADDED "sair.padded"
static inline bool is_padded(const Value *memref) { return memref->op && op_attr(memref->op, MARK_PADDED); }

bool is_tile(const Op *op);
bool tile_is_full(const Op *tile);
static inline bool tile_is_vector(const Op *tile) { return op_attr(tile, MARK_VECTORIZE); }
// The most trips that `tile` takes; for a vector tile, its number of lanes.
int64_t tile_capacity(const Op *tile);
// The width of the widest element that `tile` computes with, indices apart.
int tile_widest_bits(const Op *tile);
// The tile whose index `value` is, or null.
Op *tile_of_index(const Value *value);

// The ops of a kind inside `root`, each after those inside it.
OpList collect_inside_out(Arena *arena, const Op *root, OpKind kind);
// Roughly how many instructions the inside of `op` becomes.
int64_t code_size(const Machine *machine, const Op *op);

// The index that `lower` reaches by as many whole steps as stay within `upper`.
Value *build_whole_steps(Builder *b, Value *lower, Value *upper, int64_t step);

// Whether `op` runs in each trip of `loop`, unless a loop between them is empty. The bounds of those loops must not
// depend on `loop`.
bool is_reached_in_every_trip(const Op *loop, const Op *op);
// For such an op, whether it runs at all. The builder stands before `loop`.
Value *build_is_reached(Builder *b, const Op *loop, const Op *op);
// An assertion may be all that keeps an access after it in bounds, so no such access may move ahead of `loop`.
bool holds_assertion(const Op *loop);

// Makes an edge run one register at a time. The edge is the code from `first` to the terminator of its block. Returns
// the loop over the registers, or null if that would not be safe, or not pay.
Op *narrow_edge(const LoopPass *pass, Op *first);

// Whether `op` is a minimum, a maximum, a comparison or a remainder of indices.
bool may_be_border(const Op *op);
// Whether one of the first three gives the same for equal operands as it does if the left one is greater, or else less.
bool border_treats_ties_alike(const Op *op, bool is_greater);
// What it gives for unequal operands.
Value *build_border_outcome(Builder *b, const Op *op, bool is_greater);
// Narrows the condition of `branch` to the rows that lie clear of a stencil's borders. `loop`, in its first arm, then
// loses its clamps, wraps and guards.
void assume_inner_rows(const LoopPass *pass, Op *branch, const Op *loop);
