// Puts the loops of a band in order. A matmul has them all:
//   for each block of columns                 the axes that the packed operand depends on
//     for each block of the reduction         only if a panel would not fit the cache
//       pack
//       for each tile of rows                 the other shared axes
//         the kernels' own loops
#include "lowering/schedule/blocks.h"
#include "lowering/schedule/cost.h"
#include "lowering/schedule/kernel_loops.h"
#include "lowering/schedule/packing.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/row_bounds.h"
#include "lowering/schedule/search.h"
#include "lowering/schedule/streams.h"
#include "sair/support/support.h"

#include <math.h>

enum { ROWS_FOR_OWN_PANELS = 384 }; // Packing an element costs about two of its products: here, half a percent.
enum { LEAST_CHUNK_TERMS = 128 };   // Likewise for combining the results of a chunk.

typedef struct {
  Scheduler *scheduler;
  const Band *band;
  const Kernel *first;
  Blocks blocks;
  Nest nest;          // The shared loops so far, over the axes of the first kernel.
  bool needs_threads; // No loop around has them yet.
} BandLoops;

// The other programs of a loop give each thread whole rows, which a scan down the columns cannot. Its threads would
// take most lines from each other's caches, and that costs more than a second thread gains.
static bool takes_others_lines(const Kernel *kernel) {
  const Scheduler *scheduler = kernel->scheduler;
  if (!kernel->is_scan || (!op_enclosing(scheduler->program, OP_FOR) && !op_enclosing(scheduler->program, OP_WHILE)))
    return false;
  VEC_EACH (stream, kernel->streams)
    if (stream->is_write && (stream->axes & kernel->carried) &&
        axes_have(kernel->parallel, stream->axes_by_stride[0]) &&
        2 * stream->bytes < (double)scheduler->machine->l3_bytes)
      return true;
  return false;
}

static bool deserves_threads(const Machine *machine, const Band *band) {
  double work = 0;
  VEC_EACH (stage, band->stages) {
    const Kernel *kernel = stage->kernel;
    if (machine_team(machine) == 2 && takes_others_lines(kernel)) return false;
    work += kernel_points(kernel, kernel->parallel | kernel->carried) * kernel->tile.cycles;
  }
  return machine->threads != 1 && work >= costs.wake;
}

static void add_shared_loops(BandLoops *loops, AxisSet axes) {
  int order[MAX_RANK], count = kernel_order_lanes_last(loops->first, axes, order);
  for (int i = 0; i < count; i++)
    nest_narrow(loops->scheduler, &loops->nest, order[i], loops->blocks.steps[order[i]], "%s",
                loops->blocks.reasons[order[i]]);
}

static double trips_from(const Nest *nest, int first) {
  double trips = 1;
  for (int i = first; i < nest->count; i++) trips *= nest_trips(nest, i);
  return trips;
}

static void share_out(BandLoops *loops, int first) {
  if (!loops->needs_threads || trips_from(&loops->nest, first) < 2) return;
  nest_share_out(loops->scheduler, &loops->nest, first);
  loops->needs_threads = false;
}

// Cuts the row axes into blocks with points enough to repay their own panels.
static void add_row_blocks(BandLoops *loops, AxisSet row_axes) {
  const Kernel *kernel = loops->first;
  int order[MAX_RANK], last = kernel_order_axes(kernel, row_axes, order) - 1;
  int64_t rows = ROWS_FOR_OWN_PANELS;
  for (; last > 0 && kernel->axes[order[last]].extent < rows; last--)
    rows = ceil_div(rows, kernel->axes[order[last]].extent);
  for (int i = 0; i <= last; i++) {
    const Axis *axis = &kernel->axes[order[i]];
    int64_t points = i < last ? 1
                     : axis->range->type->kind == TYPE_STATIC_RANGE
                         ? ceil_div(axis->extent, ceil_div(axis->extent, rows))
                         : rows;
    nest_narrow(loops->scheduler, &loops->nest, order[i], round_up(points, loops->blocks.steps[order[i]]),
                "gives threads more tasks, each with rows enough to repay its own panels");
  }
}

// Threads that pack their own panels never wait for each other. If that leaves too few tasks, they share each panel
// instead, and take different rows.
static void share_out_panels(BandLoops *loops, AxisSet row_axes) {
  const Kernel *kernel = loops->first;
  double wanted = (double)machine_tasks(loops->scheduler->machine), panels = trips_from(&loops->nest, 0), row_tiles = 1;
  FOR_EACH_AXIS (axis, row_axes) row_tiles *= (double)ceil_div(kernel->axes[axis].extent, loops->blocks.steps[axis]);
  double row_blocks = ceil(kernel_points(kernel, row_axes) / ROWS_FOR_OWN_PANELS);
  if (!loops->nest.count || (panels * row_blocks < wanted && row_tiles > 2 * panels)) return;
  bool panels_suffice = panels >= wanted && kernel->axes[loops->nest.levels[0].axis].is_known;
  if (!panels_suffice) add_row_blocks(loops, row_axes);
  share_out(loops, 0);
}

static Nest stage_nest(const BandLoops *loops, const Stage *stage) {
  Nest nest = loops->nest;
  nest.kernel = stage->kernel;
  for (int i = 0; i < nest.count; i++) nest.levels[i].axis = stage->axes[nest.levels[i].axis];
  return nest;
}

// Packs the panels that the loops over rows reuse, or else the other operands.
static void pack_operands(BandLoops *loops, const Stage *stage, bool are_reused) {
  const Kernel *kernel = stage->kernel;
  VEC_EACH (stream, kernel->streams) {
    bool is_reused =
        axes_have(stream->axes, kernel->tile.vector_axis) && (stage_axes(stage, loops->band->shared) & ~stream->axes);
    if (is_reused != are_reused || !stream->is_packed) continue;
    stream->pack_depth = loops->nest.count;
    if (loops->scheduler->trial) continue;
    Nest nest = stage_nest(loops, stage);
    stream_pack(loops->scheduler, &nest, stream, loops->needs_threads);
  }
}

// The prologue or the epilogue of a reduction that runs in blocks, in tiles of its own.
static void decide_apart(const BandLoops *loops, const Nest *outer, bool needs_threads, Phase phase) {
  if (loops->scheduler->trial) return;
  Nest nest = *outer;
  nest_add_tiles(loops->scheduler, &nest, needs_threads);
  phase_decide(loops->scheduler, &nest, phase);
}

// Each thread reduces chunks of the outermost carried axis. A chunk has all points of `inside` too, and results of its
// own for them.
static void split_reduction(BandLoops *loops, Nest *nest, AxisSet inside) {
  const Kernel *kernel = nest->kernel;
  int order[MAX_RANK],
      across = axes_have(kernel->carried, kernel->tile.vector_axis) ? kernel->tile.vector_axis : NO_AXIS;
  int axis = kernel_order_axes(kernel, kernel->carried & ~axis_set(across), order) ? order[0] : across;
  double terms = fmax(costs.wake / kernel_points(kernel, inside), LEAST_CHUNK_TERMS);
  int64_t points = (int64_t)ceil(terms / kernel_points(kernel, kernel->carried & ~axis_set(axis)));
  int64_t unit =
      inside && loops->blocks.steps[axis] != WHOLE ? loops->blocks.steps[axis] : tile_size(&kernel->tile, axis);
  Level *chunks =
      nest_narrow(loops->scheduler, nest, axis, axes_have(kernel->anchors, axis) ? 1 : round_up(points, unit),
                  "no parallel loop has iterations enough, so each thread keeps a partial result");
  if (chunks) chunks->loop.parallel = true;
}

static void decide_stage(BandLoops *loops, const Stage *stage, bool is_whole) {
  Scheduler *scheduler = loops->scheduler;
  pack_operands(loops, stage, false);
  Nest tiles = stage_nest(loops, stage);
  int first = tiles.count;
  nest_add_tiles(scheduler, &tiles, false);
  bool has_tasks = trips_from(&tiles, first) >= 2;
  if (loops->needs_threads && has_tasks) nest_share_out(scheduler, &tiles, first);
  Nest main = tiles;
  if (loops->needs_threads && !has_tasks && is_whole && stage->kernel->may_split) split_reduction(loops, &main, 0);
  bounds_decide(scheduler, &tiles);
  if (is_whole) phase_decide(scheduler, &tiles, PHASE_PROLOGUE);
  phase_decide(scheduler, &main, PHASE_MAIN);
  if (is_whole) phase_decide(scheduler, &tiles, PHASE_EPILOGUE);
}

static void lay_out(Scheduler *scheduler, const Band *band, const Blocks *blocks) {
  const Kernel *first = band->stages.items[0].kernel;
  BandLoops loops = {.scheduler = scheduler,
                     .band = band,
                     .first = first,
                     .blocks = *blocks,
                     .nest = {.kernel = first},
                     .needs_threads = deserves_threads(scheduler->machine, band)};
  AxisSet row_axes = band->shared & ~loops.blocks.panel_axes;
  if (blocks->has_chunks) split_reduction(&loops, &loops.nest, first->parallel);
  bool has_chunks = loops.nest.count;
  loops.needs_threads &= !has_chunks;
  add_shared_loops(&loops, loops.blocks.panel_axes);
  if (!row_axes)
    share_out(&loops, 0);
  else if (loops.needs_threads)
    share_out_panels(&loops, row_axes);

  Nest outer = loops.nest;
  if (has_chunks) outer.count = 0;
  bool outer_needs_threads = loops.needs_threads;
  if (band->stages.count == 1) add_shared_loops(&loops, first->carried);
  bool is_whole = loops.nest.count == outer.count;
  if (!is_whole) decide_apart(&loops, &outer, outer_needs_threads, PHASE_PROLOGUE);

  VEC_EACH (stage, band->stages) pack_operands(&loops, stage, true);
  int first_row_level = loops.nest.count;
  add_shared_loops(&loops, row_axes);
  share_out(&loops, first_row_level);
  if (scheduler->trial) scheduler->trial->shared = loops.nest.count;
  VEC_EACH (stage, band->stages) decide_stage(&loops, stage, is_whole);
  if (!is_whole) decide_apart(&loops, &outer, outer_needs_threads, PHASE_EPILOGUE);
}

Estimate band_estimate(Scheduler *scheduler, const Band *band, const Blocks *blocks) {
  Trial trial;
  trial.count = 0;
  scheduler->trial = &trial;
  lay_out(scheduler, band, blocks);
  scheduler->trial = NULL;
  return trial_estimate(&trial);
}

// A lifted operand that no packing stands for is a kernel like any other.
static void decide_loose_operands(Scheduler *scheduler, const Kernel *kernel) {
  VEC_EACH (stream, kernel->streams) {
    if (!stream->operand || stream->is_packed) continue;
    Band own = band_form(scheduler, &stream->operand, 1);
    band_decide(scheduler, &own);
  }
}

void band_decide(Scheduler *scheduler, const Band *band) {
  Blocks blocks = band_search(scheduler, band);
  VEC_EACH (stage, band->stages) decide_loose_operands(scheduler, stage->kernel);
  Estimate estimate = band_estimate(scheduler, band, &blocks);
  scheduler->cycles += estimate.cycles;
  Member *const *member = band->stages.items[0].kernel->members.items;
  while (!op_has((*member)->op, COMPUTES) && member != &VEC_LAST(band->stages.items[0].kernel->members)) member++;
  estimate_report(scheduler, (*member)->op, estimate);
  lay_out(scheduler, band, &blocks);
}
