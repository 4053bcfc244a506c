// Chooses and prices the register tile of a nest: the block of points that it keeps in registers.
#pragma once

#include "lowering/schedule/nest.h"

typedef VEC(RegisterTile) TileList;

// Sets `nest->tile` to the cheapest tile, or to the `rank`-th after it, and guesses which references are packed.
void nest_choose_tile(FusedNest *nest, int rank);
// The `count` cheapest tiles, followed by the cheapest for each other pair of axes.
TileList nest_list_tiles(FusedNest *nest, int count);
// The time for one point, if the tile accumulates over `trips` points at a time. It leaves out the time to pack.
Estimate tile_estimate(const FusedNest *nest, const RegisterTile *tile, double trips);
// The points of `axis` in one tile.
int64_t tile_size(const RegisterTile *tile, int axis);

// The axis along which `ref` is contiguous for at least `length` elements, or NO_AXIS.
int ref_contiguous_axis(const FusedNest *nest, const ReferenceGroup *ref, int64_t length);
// Whether the tile reads or writes `ref` as squares, which it transposes in registers.
bool ref_is_transposed(const ReferenceGroup *ref, const RegisterTile *tile);
// Whether each store covers a whole cache line, and so need not wait for it. The stores of a transposed tile do.
bool ref_writes_whole_lines(const FusedNest *nest, const ReferenceGroup *ref);

// Packing copies an operand into *panels*: each holds, in order, what one column of register tiles loads.

bool nest_packs(const FusedNest *nest);
// Whether `ref` already has the layout of a packed copy, as weights do that were packed when a model was loaded.
bool ref_lies_in_panels(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile);
// Whether a packed copy of whole rows would have the layout that `ref` has already.
bool ref_has_dense_rows(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile);
// Whether `ref` is an operand of a reduction that several of its results share.
bool ref_may_be_packed(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile);
// A first guess at whether packing `ref` pays, for use before any loops are laid out.
bool ref_wants_packing(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile);
// The axis along which an operand that the tile broadcasts is contiguous once it is packed.
int broadcast_panel_axis(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile);
double element_packing_cycles(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile);
