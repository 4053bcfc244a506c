// Cache tiles: how far each loop that a band shares advances. Three sizes stand for all the steps, so that the search
// has few to vary.
#pragma once

#include "lowering/schedule/band.h"

// In points; INFINITY for no loop, and 0 for one register tile.
typedef struct {
  double columns, depth, rows;
  bool has_chunks; // Threads share out the reduction, and each keeps all the results.
} BlockSizes;

typedef struct {
  int64_t steps[MAX_RANK]; // By the band's axes; WHOLE for no loop. Carried axes have one only in a band of one kernel.
  const char *reasons[MAX_RANK];
  bool has_chunks;
  AxisSet panel_axes; // The shared axes that every operand that is read by panels depends on.
} Blocks;

// Whether it is one reduction with parallel axes too, and so takes the loops of a matrix product.
bool band_is_product(const Band *band);
// Of such a band, with its tile: the axes that reuse the panels.
AxisSet product_row_axes(const Kernel *kernel);
// Of any other band: the shared axes that the sizes of columns and of rows apply to, or NO_AXIS.
int band_column_axis(const Band *band);
int band_row_axis(const Band *band);

Blocks band_blocks(const Band *band, BlockSizes sizes);
// What the band would take with these blocks. It decides nothing.
Estimate band_estimate(Scheduler *scheduler, const Band *band, const Blocks *blocks);
