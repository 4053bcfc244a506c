// Lays out the loops of a band, for given block sizes. It first turns the sizes into a step for each axis, and then
// puts the loops in order, with their packing and their threads. A matrix product has them all:
//   for each block of columns                 the axes that the packed operand depends on
//     for each block of the reduction         only if a panel would not fit the cache
//       pack
//       for each block of rows                the other shared axes
//         the loops of each nest              see tiling.c
// The search runs the same code for each candidate, so that it prices exactly the loops that would be written.
#include "lowering/schedule/band.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/tiling.h"
#include "sair/support/support.h"

#include <math.h>

enum {
  ROWS_FOR_OWN_PANELS = 384
}; // Packing an element costs about two of its products, which is half a percent of these.
enum { LEAST_CHUNK_TERMS = 128 }; // So many terms make it as cheap to combine the results of a chunk.

static const char *tile_reason(int64_t step) {
  return step > 1 ? "steps from one register tile to the next" : "is outside the loops with smaller strides";
}

// The blocks of a product

bool band_is_product(const Band *band) {
  const FusedNest *nest = band->children.items[0].nest;
  return band->children.count == 1 && nest->carried && nest->parallel && !nest->is_scan && !nest->bounding;
}

// The panels belong to an operand that is loaded into lanes, preferably a packed one; or else to the largest operand.
AxisSet product_row_axes(const FusedNest *nest) {
  const ReferenceGroup *panels = NULL;
  int best = -1;
  VEC_EACH (ref, nest->refs) {
    if (ref->phase != PHASE_MAIN || !(ref->axes & nest->carried)) continue;
    int rank = axes_have(ref->axes & nest->parallel, nest->tile.vector_axis) ? 1 + ref->is_packed : 0;
    if (rank > best || (rank == best && ref->bytes > panels->bytes)) panels = ref, best = rank;
  }
  return panels ? nest->parallel & ~panels->axes : 0;
}

// Sets the steps of `axes` so that a block has about `points`. The inner axes stay whole, the next is cut into equal
// parts, and the outer axes advance by one register tile.
static void cut_into_blocks(const FusedNest *nest, AxisSet axes, double points, const char *reason,
                            CacheBlocks *blocks) {
  int order[MAX_RANK], count = nest_order_lanes_last(nest, axes, order);
  for (int i = 0; i < count; i++) points /= (double)tile_size(&nest->tile, order[i]);
  for (int i = count - 1; i >= 0; i--) {
    const NestAxis *axis = &nest->axes[order[i]];
    int64_t unit = tile_size(&nest->tile, order[i]), all = ceil_div(axis->extent, unit);
    int64_t tiles = (int64_t)fmax(fmin(points, INT32_MAX), 1);
    bool is_static = axis->range->type->kind == TYPE_STATIC_RANGE;
    if (is_static) tiles = ceil_div(all, ceil_div(all, tiles));
    if (unit == 1 && tiles > 2 * nest->tile.lanes)
      tiles = round_up(tiles, nest->tile.lanes); // Packing takes whole registers.
    // The outermost axis keeps its loop, so that the schedule also serves a longer axis.
    bool is_whole = tiles >= all && (is_static || isinf(points) || (i && axis->is_known));
    blocks->steps[order[i]] = is_whole ? WHOLE : tiles * unit;
    blocks->reasons[order[i]] = tiles > 1 ? reason : tile_reason(unit);
    points /= (double)all;
  }
}

// A *batch* axis indexes every operand, so nothing is reused along it, and it advances by one tile.
static CacheBlocks product_blocks(const FusedNest *nest, BlockSizes sizes) {
  AxisSet row_axes = product_row_axes(nest);
  CacheBlocks blocks = {.has_chunks = sizes.has_chunks, .panel_axes = nest->parallel & ~row_axes};
  AxisSet batch = row_axes ? blocks.panel_axes : 0;
  VEC_EACH (ref, nest->refs)
    if (ref->phase == PHASE_MAIN && (ref->axes & nest->carried)) batch &= ref->axes & ~axis_set(nest->tile.vector_axis);
  cut_into_blocks(nest, batch, 0, NULL, &blocks);
  cut_into_blocks(nest, blocks.panel_axes & ~batch, sizes.columns, "what one block reads again stays in the cache",
                  &blocks);
  cut_into_blocks(nest, nest->carried, sizes.depth,
                  "a block of the reduction stays in the cache, and suits the prefetcher", &blocks);
  cut_into_blocks(nest, row_axes, sizes.rows, "the rows of one block stay in the cache while the panels pass", &blocks);
  return blocks;
}

// The blocks of other bands

static int64_t least_common_multiple(int64_t a, int64_t b) {
  int64_t multiple = a;
  while (multiple % b) multiple += a;
  return multiple;
}

// Whether each panel of `ref` should serve all rows before the next is fetched: `ref` is packed, or is reused and
// overflows L2.
static bool is_read_by_panels(const Machine *machine, const FusedNest *nest, const ReferenceGroup *ref) {
  if (ref->is_packed) return true;
  return !nest->bounding && axes_have(ref->axes & nest->parallel, nest->tile.vector_axis) &&
         (ref->axes & nest->carried) && ref_is_reused(nest, ref) && ref->bytes > (double)machine->l2_bytes / 2;
}

// The least blocks: each shared axis has the least step that holds whole register tiles of every nest.
static CacheBlocks blocks_of_tiles(const Band *band) {
  CacheBlocks blocks = {.panel_axes = band->shared};
  for (int axis = 0; axis < MAX_RANK; axis++) blocks.steps[axis] = axes_have(band->shared, axis) ? 1 : WHOLE;
  FOR_EACH_AXIS (axis, band->shared) {
    VEC_EACH (child, band->children) {
      const FusedNest *nest = child->nest;
      blocks.steps[axis] = least_common_multiple(blocks.steps[axis], tile_size(&nest->tile, child->axes[axis]));
      VEC_EACH (ref, nest->refs)
        if (is_read_by_panels(nest->scheduler->machine, nest, ref) && !axes_have(ref->axes, child->axes[axis]))
          blocks.panel_axes &= ~axis_set(axis);
    }
    blocks.reasons[axis] = band->children.count == 1
                               ? tile_reason(blocks.steps[axis])
                               : "the loop nests inside share it, so what passes between them stays in the cache";
  }
  return blocks;
}

int band_column_axis(const Band *band) {
  int found = NO_AXIS;
  FOR_EACH_AXIS (axis, band->shared)
    VEC_EACH (child, band->children)
      if (child->axes[axis] == child->nest->tile.vector_axis) found = axis;
  return found;
}

// Rows gain from blocks where they share a panel, or lie side by side in an array that is transposed.
int band_row_axis(const Band *band) {
  int found = NO_AXIS;
  FOR_EACH_AXIS (axis, band->shared & ~axis_set(band_column_axis(band)))
    VEC_EACH (child, band->children)
      VEC_EACH (ref, child->nest->refs)
        if (child->axes[axis] == child->nest->tile.unrolled_axis &&
            (ref->is_packed || ref_is_transposed(ref, &child->nest->tile)))
          found = axis;
  return found;
}

// Widens the step of `axis` to about `points`. Where the extent is static, the blocks come out equal.
static void widen(const Band *band, CacheBlocks *blocks, int axis, double points) {
  if (axis == NO_AXIS) return;
  const NestAxis *along = &band->children.items[0].nest->axes[axis];
  int64_t unit = blocks->steps[axis], all = ceil_div(along->extent, unit);
  int64_t tiles = max_int((int64_t)(fmin(points, INT32_MAX) / (double)unit), 1);
  if (along->range->type->kind == TYPE_STATIC_RANGE && all > tiles) tiles = ceil_div(all, ceil_div(all, tiles));
  blocks->steps[axis] = isinf(points) ? WHOLE : tiles * unit;
  if (tiles == 1) return;
  blocks->reasons[axis] = band->children.count > 1
                              ? "what passes between the loop nests of one block stays in the cache"
                              : "one block suits the cache, the prefetcher and the threads";
}

CacheBlocks band_blocks(const Band *band, BlockSizes sizes) {
  const FusedNest *first = band->children.items[0].nest;
  if (band_is_product(band)) return product_blocks(first, sizes);
  CacheBlocks blocks = blocks_of_tiles(band);
  widen(band, &blocks, band_column_axis(band), sizes.columns);
  widen(band, &blocks, band_row_axis(band), sizes.rows);
  FOR_EACH_AXIS (axis, isinf(sizes.depth) ? 0 : first->carried) {
    blocks.steps[axis] = 1;
    blocks.reasons[axis] = "one long row at a time suits the prefetcher";
  }
  return blocks;
}

// The order of the loops

typedef struct {
  Scheduler *scheduler;
  const Band *band;
  const FusedNest *first;
  CacheBlocks blocks;
  Tiling tiling;      // The shared loops so far, over the axes of the first nest.
  bool needs_threads; // The band deserves threads, and no loop so far has them.
} BandLoops;

// Whether the nest is a scan down the columns of an array, inside a loop. The loop's other programs give each thread
// whole rows, which this scan cannot. Its threads would take most lines from each other's caches, which costs more than
// a second thread gains.
static bool threads_would_steal_lines(const FusedNest *nest) {
  const Scheduler *scheduler = nest->scheduler;
  if (!nest->is_scan || (!op_enclosing(scheduler->program, OP_FOR) && !op_enclosing(scheduler->program, OP_WHILE)))
    return false;
  VEC_EACH (ref, nest->refs)
    if (ref->is_write && (ref->axes & nest->carried) && axes_have(nest->parallel, ref->axes_by_stride[0]) &&
        2 * ref->bytes < (double)scheduler->machine->l3_bytes)
      return true;
  return false;
}

// Why the band should have no threads at all, or null.
static const char *thread_obstacle(const Machine *machine, const Band *band) {
  double work = 0;
  VEC_EACH (child, band->children) {
    const FusedNest *nest = child->nest;
    if (machine_team(machine) == 2 && threads_would_steal_lines(nest))
      return "stays serial, since threads would take the rows from each other's caches";
    work += nest_typical_points(nest, nest->parallel | nest->carried) * nest->tile.cycles;
  }
  return work >= costs.wake ? NULL : TOO_LITTLE_WORK;
}

static void add_shared_loops(BandLoops *loops, AxisSet axes) {
  int order[MAX_RANK], count = nest_order_lanes_last(loops->first, axes, order);
  for (int i = 0; i < count; i++)
    tiling_narrow(loops->scheduler, &loops->tiling, order[i], loops->blocks.steps[order[i]], "%s",
                  loops->blocks.reasons[order[i]]);
}

static double trips_from(const Tiling *tiling, int first) {
  double trips = 1;
  for (int i = first; i < tiling->count; i++) trips *= tiling_trips(tiling, i);
  return trips;
}

// Gives threads the shared loops from `first` on, if they are still needed and those loops have iterations to share.
static void parallelize(BandLoops *loops, int first) {
  if (!loops->needs_threads || trips_from(&loops->tiling, first) < 2) return;
  tiling_parallelize(loops->scheduler, &loops->tiling, first);
  loops->needs_threads = false;
}

// Cuts the row axes into blocks that each have enough rows to repay packing their own panels.
static void add_row_blocks(BandLoops *loops, AxisSet row_axes) {
  const FusedNest *nest = loops->first;
  int order[MAX_RANK], last = nest_order_axes(nest, row_axes, order) - 1;
  int64_t rows = ROWS_FOR_OWN_PANELS;
  for (; last > 0 && nest->axes[order[last]].extent < rows; last--)
    rows = ceil_div(rows, nest->axes[order[last]].extent);
  for (int i = 0; i <= last; i++) {
    const NestAxis *axis = &nest->axes[order[i]];
    int64_t points = i < last ? 1
                     : axis->range->type->kind == TYPE_STATIC_RANGE
                         ? ceil_div(axis->extent, ceil_div(axis->extent, rows))
                         : rows;
    tiling_narrow(loops->scheduler, &loops->tiling, order[i], round_up(points, loops->blocks.steps[order[i]]),
                  "gives threads more tasks, each with rows enough to repay its own panels");
  }
}

// Threads that pack their own panels never wait for each other. If that leaves too few tasks, they share each panel
// instead, and take different rows.
static void parallelize_panels(BandLoops *loops, AxisSet row_axes) {
  const FusedNest *nest = loops->first;
  double wanted = (double)machine_tasks(loops->scheduler->machine), panels = trips_from(&loops->tiling, 0),
         row_tiles = 1;
  FOR_EACH_AXIS (axis, row_axes) row_tiles *= (double)ceil_div(nest->axes[axis].extent, loops->blocks.steps[axis]);
  double row_blocks = ceil(nest_typical_points(nest, row_axes) / ROWS_FOR_OWN_PANELS);
  if (!loops->tiling.count || (panels * row_blocks < wanted && row_tiles > 2 * panels)) return;
  bool panels_suffice = panels >= wanted && nest->axes[loops->tiling.levels[0].axis].is_known;
  if (!panels_suffice) add_row_blocks(loops, row_axes);
  parallelize(loops, 0);
}

// The shared loops so far, over the axes of one child.
static Tiling child_tiling(const BandLoops *loops, const BandChild *child) {
  Tiling tiling = loops->tiling;
  tiling.nest = child->nest;
  for (int i = 0; i < tiling.count; i++) tiling.levels[i].axis = child->axes[tiling.levels[i].axis];
  return tiling;
}

// Packs at the current depth either the operands that the loops over rows reuse, or all the others.
static void pack_operands(BandLoops *loops, const BandChild *child, bool are_reused) {
  const FusedNest *nest = child->nest;
  VEC_EACH (ref, nest->refs) {
    bool is_reused =
        axes_have(ref->axes, nest->tile.vector_axis) && (child_axes(child, loops->band->shared) & ~ref->axes);
    if (is_reused != are_reused || !ref->is_packed) continue;
    ref->pack_depth = loops->tiling.count;
    if (loops->scheduler->trial) continue;
    Tiling tiling = child_tiling(loops, child);
    pack_reference(loops->scheduler, &tiling, ref, loops->needs_threads);
  }
}

// If a reduction runs in blocks, its prologue and its epilogue cannot share their loops. They get tiles of their own.
static void decide_apart(const BandLoops *loops, const Tiling *outer, bool needs_threads, NestPhase phase) {
  if (loops->scheduler->trial) return;
  Tiling tiling = *outer;
  tiling_add_tiles(loops->scheduler, &tiling, needs_threads);
  phase_decide(loops->scheduler, &tiling, phase);
}

// Gives threads chunks of the outermost carried axis. A chunk also covers all points of the axes `inside`, and keeps a
// partial result for each.
static void split_reduction(BandLoops *loops, Tiling *tiling, AxisSet inside) {
  const FusedNest *nest = tiling->nest;
  int order[MAX_RANK], across = axes_have(nest->carried, nest->tile.vector_axis) ? nest->tile.vector_axis : NO_AXIS;
  int axis = nest_order_axes(nest, nest->carried & ~axis_set(across), order) ? order[0] : across;
  double terms = fmax(costs.wake / nest_typical_points(nest, inside), LEAST_CHUNK_TERMS);
  int64_t points = (int64_t)ceil(terms / nest_typical_points(nest, nest->carried & ~axis_set(axis)));
  int64_t unit =
      inside && loops->blocks.steps[axis] != WHOLE ? loops->blocks.steps[axis] : tile_size(&nest->tile, axis);
  TilingLevel *chunks =
      tiling_narrow(loops->scheduler, tiling, axis, axes_have(nest->bounding, axis) ? 1 : round_up(points, unit),
                    "no parallel loop has iterations enough, so each thread keeps a partial result");
  if (chunks) chunks->loop.parallel = true;
}

// Decides the loops of one nest, inside the shared ones. `is_whole` says that no shared loop cuts its reduction.
static void decide_child(BandLoops *loops, const BandChild *child, bool is_whole) {
  Scheduler *scheduler = loops->scheduler;
  pack_operands(loops, child, false);
  Tiling tiles = child_tiling(loops, child);
  int first = tiles.count;
  tiling_add_tiles(scheduler, &tiles, false);
  bool has_tasks = trips_from(&tiles, first) >= 2;
  if (loops->needs_threads && has_tasks) tiling_parallelize(scheduler, &tiles, first);
  Tiling main = tiles;
  if (loops->needs_threads && !has_tasks && is_whole && child->nest->may_split) split_reduction(loops, &main, 0);
  decide_row_bounds(scheduler, &tiles);
  if (is_whole) phase_decide(scheduler, &tiles, PHASE_PROLOGUE);
  phase_decide(scheduler, &main, PHASE_MAIN);
  if (is_whole) phase_decide(scheduler, &tiles, PHASE_EPILOGUE);
}

void band_lay_out(Scheduler *scheduler, const Band *band, const CacheBlocks *blocks) {
  const FusedNest *first = band->children.items[0].nest;
  const char *obstacle = thread_obstacle(scheduler->machine, band);
  BandLoops loops = {
      .scheduler = scheduler,
      .band = band,
      .first = first,
      .blocks = *blocks,
      .tiling = {first, .why_no_threads =
                            obstacle ? obstacle : "stays serial, since too few of its iterations are independent"},
      .needs_threads = scheduler->machine->threads != 1 && !obstacle};
  AxisSet row_axes = band->shared & ~loops.blocks.panel_axes;
  if (blocks->has_chunks) split_reduction(&loops, &loops.tiling, first->parallel);
  bool has_chunks = loops.tiling.count;
  loops.needs_threads &= !has_chunks;
  add_shared_loops(&loops, loops.blocks.panel_axes);
  if (!row_axes)
    parallelize(&loops, 0);
  else if (loops.needs_threads)
    parallelize_panels(&loops, row_axes);

  Tiling outer = loops.tiling;
  if (has_chunks)
    outer = (Tiling){first, .why_no_threads = "stays serial, since it is little work beside the reduction"};
  bool outer_needs_threads = loops.needs_threads;
  if (band->children.count == 1) add_shared_loops(&loops, first->carried);
  bool is_whole = loops.tiling.count == outer.count;
  if (!is_whole) decide_apart(&loops, &outer, outer_needs_threads, PHASE_PROLOGUE);

  VEC_EACH (child, band->children) pack_operands(&loops, child, true);
  int first_row_level = loops.tiling.count;
  add_shared_loops(&loops, row_axes);
  parallelize(&loops, first_row_level);
  if (scheduler->trial) scheduler->trial->shared = loops.tiling.count;
  VEC_EACH (child, band->children) decide_child(&loops, child, is_whole);
  if (!is_whole) decide_apart(&loops, &outer, outer_needs_threads, PHASE_EPILOGUE);
}

Estimate band_estimate(Scheduler *scheduler, const Band *band, const CacheBlocks *blocks) {
  TrialLayout trial;
  trial.count = 0;
  scheduler->trial = &trial;
  band_lay_out(scheduler, band, blocks);
  scheduler->trial = NULL;
  return trial_estimate(&trial);
}
