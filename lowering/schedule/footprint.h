// The cache lines that a stream touches over a tile.
//   A[k, i]  with rows of 4 KiB, over 256 × 6 points:    256 runs of one line, which all fall into the same cache sets
#pragma once

#include "lowering/schedule/kernel.h"

typedef struct {
  double bytes;
  double runs; // Of consecutive lines.
  double room; // The size of a cache that can hold it. More than `bytes` if its runs compete for few sets.
} Footprint;

// `spans` has the points of the tile along each axis.
Footprint stream_footprint(const Stream *stream, const int64_t *spans);
// The same of a packed copy.
Footprint packed_footprint(const Stream *stream, const int64_t *spans);
