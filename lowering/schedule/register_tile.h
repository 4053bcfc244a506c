// Chooses what a kernel keeps in registers.
#pragma once

#include "lowering/schedule/kernel.h"

// Sets `kernel->tile` to the cheapest tile, or to the `rank`-th after it, and says which streams it packs.
void kernel_choose_tile(const Scheduler *scheduler, Kernel *kernel, int rank);

bool kernel_packs(const Kernel *kernel);
// Whether the tile reads or writes `stream` as squares, which it transposes in registers.
bool stream_is_transposed(const Stream *stream, const RegisterTile *tile);
// The axis along which `stream` is contiguous for at least `length` elements, or NO_AXIS.
int stream_contiguous_axis(const Kernel *kernel, const Stream *stream, int64_t length);
// The points of `axis` in one tile.
int64_t tile_size(const RegisterTile *tile, int axis);
