// Chooses what a kernel keeps in registers.
#pragma once

#include "lowering/schedule/kernel.h"

// Sets `kernel->tile` to the cheapest tile, or to the `rank`-th after it, and says which streams it packs.
void kernel_choose_tile(Kernel *kernel, int rank);

typedef VEC(RegisterTile) TileList;
// The cheapest `count` tiles, and after them the cheapest of each other pair of axes.
TileList kernel_list_tiles(Kernel *kernel, int count);
// For one point, if the tile accumulates over `trips` points at a time. Packed streams count as ready.
Estimate tile_estimate(const Kernel *kernel, const RegisterTile *tile, double trips);
// Whether the lanes read it as they would a packed copy, as they do weights that were packed at load.
bool stream_lies_in_panels(const Kernel *kernel, const Stream *stream, const RegisterTile *tile);
// Whether a copy of whole rows would lie just as it does.
bool stream_has_dense_rows(const Kernel *kernel, const Stream *stream, const RegisterTile *tile);
bool stream_may_be_packed(const Kernel *kernel, const Stream *stream, const RegisterTile *tile);
// The axis along which an operand that the tile broadcasts is contiguous once it is packed.
int broadcast_panel_axis(const Kernel *kernel, const Stream *stream, const RegisterTile *tile);
double element_packing_cycles(const Kernel *kernel, const Stream *stream, const RegisterTile *tile);
// A first guess at whether it pays to copy `stream` so that the tile reads it in consecutive, aligned registers.
bool stream_wants_packing(const Kernel *kernel, const Stream *stream, const RegisterTile *tile);
bool kernel_packs(const Kernel *kernel);
// Whether the tile reads or writes `stream` as squares, which it transposes in registers.
bool stream_is_transposed(const Stream *stream, const RegisterTile *tile);
// The rows of a transposed tile do, and then no store waits for a line.
bool stream_writes_whole_lines(const Kernel *kernel, const Stream *stream);
// The axis along which `stream` is contiguous for at least `length` elements, or NO_AXIS.
int stream_contiguous_axis(const Kernel *kernel, const Stream *stream, int64_t length);
// The points of `axis` in one tile.
int64_t tile_size(const RegisterTile *tile, int axis);
