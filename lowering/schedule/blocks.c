#include "lowering/schedule/blocks.h"

#include "lowering/schedule/nest.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/streams.h"
#include "sair/support/support.h"

#include <math.h>

static const char *tile_reason(int64_t step) {
  return step > 1 ? "steps from one register tile to the next" : "is outside the loops with smaller strides";
}

// Products

bool band_is_product(const Band *band) {
  const Kernel *kernel = band->stages.items[0].kernel;
  return band->stages.count == 1 && kernel->carried && kernel->parallel && !kernel->is_scan && !kernel->anchors;
}

// The panels are of an operand that lanes read, a packed one first; or else of the largest.
AxisSet product_row_axes(const Kernel *kernel) {
  const Stream *panels = NULL;
  int best = -1;
  VEC_EACH (stream, kernel->streams) {
    if (stream->phase != PHASE_MAIN || !(stream->axes & kernel->carried)) continue;
    int rank = axes_have(stream->axes & kernel->parallel, kernel->tile.vector_axis) ? 1 + stream->is_packed : 0;
    if (rank > best || (rank == best && stream->bytes > panels->bytes)) panels = stream, best = rank;
  }
  return panels ? kernel->parallel & ~panels->axes : 0;
}

// Gives a block of `axes` about `points`: the inner ones whole, one in equal parts, and the outer ones a tile at a
// time.
static void cut_into_blocks(const Kernel *kernel, AxisSet axes, double points, const char *reason, Blocks *blocks) {
  int order[MAX_RANK], count = kernel_order_lanes_last(kernel, axes, order);
  for (int i = 0; i < count; i++) points /= (double)tile_size(&kernel->tile, order[i]);
  for (int i = count - 1; i >= 0; i--) {
    const Axis *axis = &kernel->axes[order[i]];
    int64_t unit = tile_size(&kernel->tile, order[i]), all = ceil_div(axis->extent, unit);
    int64_t tiles = (int64_t)fmax(fmin(points, INT32_MAX), 1);
    bool is_static = axis->range->type->kind == TYPE_STATIC_RANGE;
    if (is_static) tiles = ceil_div(all, ceil_div(all, tiles));
    if (unit == 1 && tiles > 2 * kernel->tile.lanes)
      tiles = round_up(tiles, kernel->tile.lanes); // Packing takes whole registers.
    // The outermost keeps its loop, so that the schedule also serves a longer axis.
    bool is_whole = tiles >= all && (is_static || isinf(points) || (i && axis->is_known));
    blocks->steps[order[i]] = is_whole ? WHOLE : tiles * unit;
    blocks->reasons[order[i]] = tiles > 1 ? reason : tile_reason(unit);
    points /= (double)all;
  }
}

static Blocks product_blocks(const Kernel *kernel, BlockSizes sizes) {
  AxisSet row_axes = product_row_axes(kernel);
  Blocks blocks = {.has_chunks = sizes.has_chunks, .panel_axes = kernel->parallel & ~row_axes};
  AxisSet batch = row_axes ? blocks.panel_axes : 0;
  VEC_EACH (stream, kernel->streams)
    if (stream->phase == PHASE_MAIN && (stream->axes & kernel->carried))
      batch &= stream->axes & ~axis_set(kernel->tile.vector_axis);
  cut_into_blocks(kernel, batch, 0, NULL, &blocks);
  cut_into_blocks(kernel, blocks.panel_axes & ~batch, sizes.columns, "what one block reads again stays in the cache",
                  &blocks);
  cut_into_blocks(kernel, kernel->carried, sizes.depth,
                  "a block of the reduction stays in the cache, and suits the prefetcher", &blocks);
  cut_into_blocks(kernel, row_axes, sizes.rows, "the rows of one block stay in the cache while the panels pass",
                  &blocks);
  return blocks;
}

// Other bands

static int64_t least_common_multiple(int64_t a, int64_t b) {
  int64_t multiple = a;
  while (multiple % b) multiple += a;
  return multiple;
}

// A panel is what one column of register tiles loads into its lanes. Those of a packed operand, or of one that
// overflows L2, should serve all rows before the next is fetched.
static bool is_read_by_panels(const Machine *machine, const Kernel *kernel, const Stream *stream) {
  if (stream->is_packed) return true;
  return !kernel->anchors && axes_have(stream->axes & kernel->parallel, kernel->tile.vector_axis) &&
         (stream->axes & kernel->carried) && stream_is_reused(kernel, stream) &&
         stream->bytes > (double)machine->l2_bytes / 2;
}

// Each shared axis starts at the least step that holds whole register tiles of every kernel.
static Blocks blocks_of_tiles(const Band *band) {
  Blocks blocks = {.panel_axes = band->shared};
  for (int axis = 0; axis < MAX_RANK; axis++) blocks.steps[axis] = axes_have(band->shared, axis) ? 1 : WHOLE;
  FOR_EACH_AXIS (axis, band->shared) {
    VEC_EACH (stage, band->stages) {
      const Kernel *kernel = stage->kernel;
      blocks.steps[axis] = least_common_multiple(blocks.steps[axis], tile_size(&kernel->tile, stage->axes[axis]));
      VEC_EACH (stream, kernel->streams)
        if (is_read_by_panels(kernel->scheduler->machine, kernel, stream) &&
            !axes_have(stream->axes, stage->axes[axis]))
          blocks.panel_axes &= ~axis_set(axis);
    }
    blocks.reasons[axis] = band->stages.count == 1
                               ? tile_reason(blocks.steps[axis])
                               : "the kernels inside share it, so what passes between them stays in the cache";
  }
  return blocks;
}

int band_column_axis(const Band *band) {
  int found = NO_AXIS;
  FOR_EACH_AXIS (axis, band->shared)
    VEC_EACH (stage, band->stages)
      if (stage->axes[axis] == stage->kernel->tile.vector_axis) found = axis;
  return found;
}

// Rows gain from blocks where they share a panel, or lie side by side in an array that is transposed.
int band_row_axis(const Band *band) {
  int found = NO_AXIS;
  FOR_EACH_AXIS (axis, band->shared & ~axis_set(band_column_axis(band)))
    VEC_EACH (stage, band->stages)
      VEC_EACH (stream, stage->kernel->streams)
        if (stage->axes[axis] == stage->kernel->tile.unrolled_axis &&
            (stream->is_packed || stream_is_transposed(stream, &stage->kernel->tile)))
          found = axis;
  return found;
}

// Widens the step of `axis` to about `points`. Where the extent is static, the blocks come out equal.
static void widen(const Band *band, Blocks *blocks, int axis, double points) {
  if (axis == NO_AXIS) return;
  const Axis *along = &band->stages.items[0].kernel->axes[axis];
  int64_t unit = blocks->steps[axis], all = ceil_div(along->extent, unit);
  int64_t tiles = max_int((int64_t)(fmin(points, INT32_MAX) / (double)unit), 1);
  if (along->range->type->kind == TYPE_STATIC_RANGE && all > tiles) tiles = ceil_div(all, ceil_div(all, tiles));
  blocks->steps[axis] = isinf(points) ? WHOLE : tiles * unit;
  if (tiles == 1) return;
  blocks->reasons[axis] = band->stages.count > 1 ? "what passes between the kernels of one block stays in the cache"
                                                 : "one block suits the cache, the prefetcher and the threads";
}

Blocks band_blocks(const Band *band, BlockSizes sizes) {
  const Kernel *first = band->stages.items[0].kernel;
  if (band_is_product(band)) return product_blocks(first, sizes);
  Blocks blocks = blocks_of_tiles(band);
  widen(band, &blocks, band_column_axis(band), sizes.columns);
  widen(band, &blocks, band_row_axis(band), sizes.rows);
  FOR_EACH_AXIS (axis, isinf(sizes.depth) ? 0 : first->carried) {
    blocks.steps[axis] = 1;
    blocks.reasons[axis] = "one long row at a time suits the prefetcher";
  }
  return blocks;
}
