// The steps of `optimize_loops`, in the order in which they run on a function.
#pragma once

#include "lowering/rewrite/rewrite.h"

typedef struct {
  Context *context;
  Arena *scratch;
  const Machine *machine;
  Op *function;
} LoopPass;

static inline bool is_remainder(const Op *op) { return op->kind == OP_REMSI || op->kind == OP_REMUI; }

// A step that returns a bool says whether it changed anything. tile.h defines tiles, and access.h transfers.

// On scalar loops: split their ranges, and form tiles.

// Skips the tiles that lie outside a triangle, and drops its guard from those inside.
bool split_guarded_loops(const LoopPass *pass);
// Runs the ends of a row that is clamped or wraps round one point at a time, and the rest with plain indices. A row
// that is rolled by any amount runs in pieces that do not wrap.
bool peel_row_ends(const LoopPass *pass);
// Prefetches the next panels of weights while the tiles of rows pass the present ones.
void prefetch_next_panels(const LoopPass *pass);
// Peels the start of a marked row, so that the rest stores aligned vectors, and pads temporaries to suit.
void align_rows(const LoopPass *pass);
// Marks the loads that only their array's bounds guard.
void mark_clipped_loads(const LoopPass *pass);
// Gives every marked loop the form of a tile, or of a long loop to unroll.
void form_tiles(const LoopPass *pass);

// On tiles: specialise them, and turn them into straight-line code.

// Marks the sums that may take the processor's dot instructions.
void mark_dots(const LoopPass *pass);
// On an addition whose second operand is a product of narrow integers: how many neighbouring lanes to sum first.
#define MARK_DOT "sair.dot"
// Copies the code around tiles, so that one copy sees only full tiles.
void split_edges(const LoopPass *pass);
// Lets the full tiles of a peeled row cover all its middle, and leaves the rows at a border to the edge.
void overlap_tiles(const LoopPass *pass);
// Copies the code around tiles again, for the tiles that no clamp, wrap or test of an index affects.
bool separate_interiors(const LoopPass *pass);
// Moves the updates of an array in which lanes may conflict to a scalar loop after the lanes.
bool separate_scatters(const LoopPass *pass);
// Moves the accumulators of an edge tile into a buffer with room for a full tile.
void pad_accumulators(const LoopPass *pass);
// Turns each tile that is marked for it into vector ops, if it can.
void vectorize_tiles(const LoopPass *pass);
void unroll_tiles(const LoopPass *pass);
// Unrolls the short loops over the taps of a window, so that neighbours can share their loads and masks.
bool unroll_taps(const LoopPass *pass);

// On vector code: keep values in registers, and choose the accesses.

// Keeps in a loop-carried value what a loop reads and writes at a fixed address.
void promote_accesses(const LoopPass *pass);
// Carries the indices of an arg-max in 32 bits.
void narrow_arg_indices(const LoopPass *pass);
// Carries a maximum as the minimum of negations, where that is cheaper.
void negate_maxima(const LoopPass *pass);
void unroll_long_loops(const LoopPass *pass);
// Turns clipped reads with a stride into consecutive ones, and shuffles.
void read_clipped_spans(const LoopPass *pass);
// Makes a read of one channel read all channels, in order. Forwarding then leaves one such set for each pixel.
void read_whole_pixels(const LoopPass *pass);
// Reuses the values of earlier loads and stores, and erases stores that are overwritten.
void forward_accesses(const LoopPass *pass);
// Hands what a recurrence stores to the next trip of its loop in a register.
void carry_accesses(const LoopPass *pass);
// Turns the accesses to all channels of some pixels into consecutive ones, and shuffles.
void shuffle_channels(const LoopPass *pass);
// Turns the accesses to adjacent columns into accesses to rows, and shuffles.
void transpose_columns(const LoopPass *pass);
// Prefetches the scalars that a register tile reads down a column.
void prefetch_columns(const LoopPass *pass);
// Lets the rows of a large transpose bypass the caches.
void make_stores_nontemporal(const LoopPass *pass);
// Chooses the instructions for each remaining transfer.
void lower_transfers(const LoopPass *pass);
// Interleaves fused statements that would otherwise spill the loads that they share.
void lower_register_pressure(const LoopPass *pass);
