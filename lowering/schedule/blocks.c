#include "lowering/schedule/blocks.h"

#include "lowering/schedule/nest.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/streams.h"
#include "sair/support/integers.h"

#include <math.h>

enum {
  STREAMED_ROWS = 8,      // Rows that the hardware prefetches at once.
  TASK_BYTES = 32 << 10,  // Of each array: enough to repay handing it to a thread.
  LEAST_RUN_BYTES = 1024, // Shorter runs of a row waste the prefetcher.
  MOST_BLOCKED_ROWS = 48,
};

typedef struct {
  const Scheduler *scheduler;
  const Machine *machine;
  const Band *band;
  const Kernel *first;
  Blocks blocks;
} Blocking;

// `sair tune` tries caches that seem smaller and larger.
static double cache_share(const Blocking *blocking, int64_t bytes, double share) {
  static const double scales[CACHE_VARIANTS] = {1, 0.5, 2};
  return (double)bytes * share * scales[blocking->scheduler->options->candidate % CACHE_VARIANTS];
}

// Widens the step of `axis` to about `points`. Where the extent is known, the blocks come out equal.
static void widen(Blocking *blocking, int axis, double points, const char *reason) {
  int64_t *step = &blocking->blocks.steps[axis], unit = *step;
  const Axis *along = &blocking->first->axes[axis];
  int64_t tiles = max_int((int64_t)(fmin(points, INT32_MAX) / (double)unit), 1),
          all_tiles = ceil_div(along->extent, unit);
  if (along->is_known && all_tiles > tiles) tiles = ceil_div(all_tiles, ceil_div(all_tiles, tiles));
  *step = tiles * unit;
  blocking->blocks.reasons[axis] = reason;
}

// Whether a register tile that ran down all the carried points would skip through a large array, a few lanes a row.
static bool skips_through_memory(const Machine *machine, const Kernel *kernel) {
  VEC_EACH (stream, kernel->streams) {
    if (!axes_have(stream->axes, kernel->tile.vector_axis) || stream->strides[kernel->tile.vector_axis] != 1) continue;
    if (stream_is_reused(kernel, stream) || kernel_points(kernel, stream->axes & kernel->carried) <= 2 * STREAMED_ROWS)
      continue;
    if (stream_bytes(kernel, stream, kernel->carried | axis_set(kernel->tile.vector_axis)) <=
        (double)machine->l2_bytes / 2)
      continue;
    FOR_EACH_AXIS (axis, stream->axes & kernel->carried)
      if (stream->strides[axis] > kernel->tile.width) return true;
  }
  return false;
}

static bool lacks_tasks_beside(const Blocking *blocking, int axis) {
  return blocking->machine->threads != 1 && kernel_points(blocking->first, blocking->band->shared & ~axis_set(axis)) <
                                                (double)machine_tasks(blocking->machine);
}

// The rows of a scan pass over a block of its carried values in L1.
static void block_for_streaming(Blocking *blocking) {
  const Kernel *kernel = blocking->first;
  int across = kernel->tile.vector_axis;
  double point_bytes = (double)(kernel->widest_bytes * max_int(kernel->accumulators, 1) * kernel->tile.rows);
  double points = cache_share(blocking, blocking->machine->l1_bytes, 0.5) / point_bytes;
  if (lacks_tasks_beside(blocking, across)) {
    // The prefetcher loses its way in short rows, but follows a register tile that walks down them at one stride.
    int tasks = machine_team(blocking->machine);
    double task_points = (double)round_up(ceil_div(kernel->axes[across].extent, tasks), kernel->tile.width);
    if (!kernel->axes[across].is_known || task_points * kernel->widest_bytes < PAGE_BYTES) return;
    points = fmin(points, task_points);
  }
  widen(blocking, across, points, "the accumulators of one block stay in L1");
  FOR_EACH_AXIS (axis, kernel->carried) {
    blocking->blocks.steps[axis] = 1;
    blocking->blocks.reasons[axis] = "one long row at a time suits the prefetcher";
  }
}

static bool transposes(const Kernel *kernel) {
  VEC_EACH (stream, kernel->streams)
    if (stream_is_transposed(stream, &kernel->tile)) return true;
  return false;
}

static void block_kernel(Blocking *blocking) {
  const Kernel *kernel = blocking->first;
  int across = kernel->tile.vector_axis;
  if (!axes_have(kernel->parallel, across)) return;
  if (transposes(kernel)) {
    double run = cache_share(blocking, PAGE_BYTES, 1) / kernel->widest_bytes;
    widen(blocking, across, (double)CACHE_LINE_BYTES / kernel->widest_bytes,
          "a transposed block writes whole cache lines");
    widen(blocking, kernel->tile.unrolled_axis, run, "a transposed block reads runs that the prefetcher can follow");
  } else if (kernel->carried) {
    if (!kernel->anchors && skips_through_memory(blocking->machine, kernel)) block_for_streaming(blocking);
  } else if (lacks_tasks_beside(blocking, across)) {
    widen(blocking, across, (double)TASK_BYTES / kernel->widest_bytes, "a block is one thread's task");
  } else {
    blocking->blocks.steps[across] = WHOLE;
  }
}

// The bytes that the kernels write for each point of the shared axes.
static double written_bytes(const Band *band) {
  double bytes = 1;
  VEC_EACH (stage, band->stages)
    VEC_EACH (stream, stage->kernel->streams)
      if (stream->is_write) bytes += stream_bytes(stage->kernel, stream, ~stage_axes(stage, band->shared));
  return bytes;
}

// One block of what passes between the kernels stays in L1. But operands that overflow L2 come from far away for each
// block, so then a block may fill L2.
static double room_between_kernels(const Blocking *blocking) {
  const Machine *machine = blocking->machine;
  double reread_bytes = 0;
  VEC_EACH (stage, blocking->band->stages) reread_bytes += stage_reread_bytes(stage, blocking->band->shared);
  return cache_share(blocking, reread_bytes > (double)machine->l2_bytes / 2 ? machine->l2_bytes : machine->l1_bytes,
                     0.5);
}

static void block_band(Blocking *blocking) {
  const Band *band = blocking->band;
  int vector_axis = NO_AXIS, row_axis = NO_AXIS;
  double points = room_between_kernels(blocking) / written_bytes(band), least_run = 0;
  FOR_EACH_AXIS (axis, band->shared) {
    points /= (double)blocking->blocks.steps[axis];
    VEC_EACH (stage, band->stages) {
      const Kernel *kernel = stage->kernel;
      if (stage->axes[axis] == kernel->tile.unrolled_axis && kernel_packs(kernel)) row_axis = axis;
      if (stage->axes[axis] != kernel->tile.vector_axis) continue;
      vector_axis = axis;
      if (!kernel->carried) least_run = (double)LEAST_RUN_BYTES / kernel->widest_bytes;
    }
  }
  const char *reason = "what passes between the kernels of one block stays in the cache";
  if (vector_axis != NO_AXIS)
    widen(blocking, vector_axis, fmax(points * (double)blocking->blocks.steps[vector_axis], least_run), reason);
  else if (row_axis != NO_AXIS)
    widen(blocking, row_axis, fmin(points * (double)blocking->blocks.steps[row_axis], MOST_BLOCKED_ROWS), reason);
}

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
static void start_from_tiles(Blocking *blocking) {
  Blocks *blocks = &blocking->blocks;
  const Band *band = blocking->band;
  for (int axis = 0; axis < MAX_RANK; axis++) blocks->steps[axis] = axes_have(band->shared, axis) ? 1 : WHOLE;
  blocks->panel_axes = band->shared;
  FOR_EACH_AXIS (axis, band->shared) {
    VEC_EACH (stage, band->stages) {
      const Kernel *kernel = stage->kernel;
      blocks->steps[axis] = least_common_multiple(blocks->steps[axis], tile_size(&kernel->tile, stage->axes[axis]));
      VEC_EACH (stream, kernel->streams)
        if (is_read_by_panels(blocking->machine, kernel, stream) && !axes_have(stream->axes, stage->axes[axis]))
          blocks->panel_axes &= ~axis_set(axis);
    }
    if (band->stages.count > 1)
      blocks->reasons[axis] = "the kernels inside share it, so what passes between them stays in the cache";
    else
      blocks->reasons[axis] = blocks->steps[axis] > 1 ? "steps from one register tile to the next"
                                                      : "is outside the loops with smaller strides";
  }
}

Blocks band_choose_blocks(const Scheduler *scheduler, const Band *band) {
  Blocking blocking = {
      .scheduler = scheduler, .machine = scheduler->machine, .band = band, .first = band->stages.items[0].kernel};
  start_from_tiles(&blocking);
  if (band->stages.count == 1)
    block_kernel(&blocking);
  else
    block_band(&blocking);
  return blocking.blocks;
}
