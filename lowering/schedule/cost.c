// Estimates the time of a band's loops. Each nest has a time for its instructions, and one for filling each level of
// cache. The greatest of these hides most of the others.
//
// Traffic comes from *footprints*: the cache lines that one iteration of a loop accesses. A cache keeps an iteration's
// footprint if all of it fits. So the outermost such loop fetches its whole footprint once each time that it runs, and
// the loops around it find nothing still there. A program is taken to be called again and again, so data that fits as a
// whole costs nothing. In the loops that they share, the nests of a band compete for the cache, but each finds there
// what the nests before it have left.
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/tiling.h"
#include "sair/support/support.h"

#include <math.h>
#include <string.h>

enum { MAX_PRICED_REFS = 12 };

// Footprints

// The cache lines that a reference accesses over a tile.
//   A[k, i]  with rows of 4 KiB, over 256 × 6 points:    256 runs of one line, which all fall into the same cache sets
typedef struct {
  double bytes;
  double runs; // Of consecutive lines.
  double room; // The size of a cache that can hold it. This exceeds `bytes` if its runs compete for few sets.
} Footprint;

static double axis_span(const ReferenceGroup *ref, const int64_t *spans, int axis) {
  return (double)(spans[axis] + ref->greatest_shift[axis] - ref->least_shift[axis]);
}

// `spans` has the points of the tile along each axis. The axes are taken by rising stride. The first few lengthen one
// run. Each of the others repeats the pattern so far, or only lengthens its latest repetition, as the rows and the taps
// of a window do.
static Footprint ref_footprint(const ReferenceGroup *ref, const int64_t *spans) {
  double run = ref->element_bytes, earlier = 1, repeats = 1, conflict_bytes = 0;
  int64_t period = 0, first_period = 0;
  for (int i = 0; i < __builtin_popcount(ref->axes); i++) {
    int axis = ref->axes_by_stride[i];
    int64_t stride = ref->strides[axis] * ref->element_bytes;
    double span = axis_span(ref, spans, axis);
    if (span <= 1) continue;
    if (!period && (double)stride <= fmax(run, CACHE_LINE_BYTES)) {
      run += (span - 1) * (double)stride;
    } else if (period && (double)stride <= repeats * (double)period) {
      repeats += (span - 1) * (double)stride / (double)period;
    } else {
      earlier *= repeats;
      repeats = span;
      period = stride;
      if (!first_period) first_period = stride;
    }
    if (period && period == first_period) conflict_bytes = repeats * (double)min_int(period & -period, PAGE_BYTES);
  }
  double straddle = first_period % CACHE_LINE_BYTES ? fmin(run, CACHE_LINE_BYTES) : 0;
  double runs = earlier * repeats, bytes = runs * (fmax(run, CACHE_LINE_BYTES) + straddle);
  return (Footprint){bytes, runs, fmax(bytes, conflict_bytes)};
}

static Footprint packed_footprint(const ReferenceGroup *ref, const int64_t *spans) {
  double bytes = ref->packed_bytes;
  for (int i = 0; i < __builtin_popcount(ref->axes); i++) bytes *= (double)spans[ref->axes_by_stride[i]];
  return (Footprint){bytes, 1, bytes};
}

// What one iteration accesses at each depth of a tiling. Depth 0 is the whole nest, and depth d is inside d levels.
typedef struct {
  const Tiling *tiling;
  int count;                              // Of the references that are priced.
  int depths;                             // One more than the levels.
  int shared;                             // The levels that the band shares, or -1 for a band of one nest.
  int64_t spans[MAX_LOOPS + 1][MAX_RANK]; // The points along each axis.
  // By reference. A packed reference has a footprint in its source only down to the depth of the packing.
  Footprint footprints[MAX_PRICED_REFS][MAX_LOOPS + 1];
  double total[MAX_LOOPS + 1];     // The bytes of all references and packed buffers.
  double new_bytes[MAX_LOOPS + 1]; // The same without the warm references.
} TilingFootprints;

static void find_spans(TilingFootprints *t) {
  const FusedNest *nest = t->tiling->nest;
  for (int axis = 0; axis < nest->rank; axis++) t->spans[0][axis] = nest->axes[axis].extent;
  for (int depth = 1; depth < t->depths; depth++) {
    const TilingLevel *level = &t->tiling->levels[depth - 1];
    memcpy(t->spans[depth], t->spans[depth - 1], (size_t)nest->rank * sizeof(int64_t));
    t->spans[depth][level->axis] = min_int(t->spans[depth][level->axis], level->step);
  }
}

static bool is_read_as_packed(const ReferenceGroup *ref, int depth) {
  return ref->is_packed && depth > ref->pack_depth;
}

// The read of an update accesses the same lines as its write, so only the write is counted.
static bool is_priced_with_write(const ReferenceGroup *ref) { return ref->is_updated && !ref->is_write; }

static Footprint buffer_footprint(const TilingFootprints *t, const ReferenceGroup *ref, int depth) {
  return packed_footprint(ref, t->spans[max_int(depth, ref->pack_depth)]);
}

static void find_footprints(TilingFootprints *t) {
  for (int depth = 0; depth < t->depths; depth++) {
    t->total[depth] = t->new_bytes[depth] = 0;
    for (int i = 0; i < t->count; i++) {
      const ReferenceGroup *ref = &t->tiling->nest->refs.items[i];
      Footprint *footprint = &t->footprints[i][depth];
      if (is_read_as_packed(ref, depth) || is_priced_with_write(ref))
        *footprint = (Footprint){0};
      else if (ref->is_local && depth < t->shared)
        *footprint = ref_footprint(ref, t->spans[t->shared]);
      else if (depth && !axes_have(ref->axes, t->tiling->levels[depth - 1].axis))
        *footprint = footprint[-1];
      else
        *footprint = ref_footprint(ref, t->spans[depth]);
      double bytes = footprint->bytes + (ref->is_packed ? buffer_footprint(t, ref, depth).bytes : 0);
      t->total[depth] += bytes;
      t->new_bytes[depth] += ref->is_warm ? 0 : bytes;
    }
  }
}

static void measure_tiling(TilingFootprints *t, const Tiling *tiling, int shared) {
  t->tiling = tiling;
  t->count = (int)min_int(tiling->nest->refs.count, MAX_PRICED_REFS);
  t->depths = tiling->count + 1;
  t->shared = shared;
  find_spans(t);
  find_footprints(t);
}

// Traffic

// How many iterations there are at `depth` in all. Along the `own` axes of a reference, a partial tile counts as a
// fraction.
static double visits(const TilingFootprints *t, AxisSet own, int depth) {
  double count = 1;
  for (int axis = 0; axis < t->tiling->nest->rank; axis++) {
    double tiles = (double)t->spans[0][axis] / (double)t->spans[depth][axis];
    count *= axes_have(own, axis) ? tiles : ceil(tiles);
  }
  return count;
}

// The length of the runs of lines that the prefetcher sees. It follows a few runs from one iteration into the next, but
// does not notice that one run ends where another began. It follows only one run in each page, so `*shares_pages` is
// set for shorter ones.
static double run_bytes(const TilingFootprints *t, int index, int deepest, bool *shares_pages) {
  const Footprint *footprints = t->footprints[index];
  int depth = deepest;
  for (; depth && footprints[depth].runs <= PREFETCHED_RUNS; depth--) {
    if (footprints[depth - 1].runs >= footprints[depth].runs) continue;
    double bytes = footprints[depth - 1].bytes / footprints[depth].runs;
    *shares_pages = bytes < PAGE_BYTES;
    return bytes;
  }
  return footprints[depth].bytes / footprints[depth].runs;
}

// The cycles to fill a cache of this capacity from `source`. Prefetched lines arrive beside the arithmetic. But the
// start of each run stalls the processor, unless it is a store that can wait in its queue, and that time is added to
// `*stalls`.
static double fill_cycles(const TilingFootprints *t, double capacity, const MemoryLevel *source, double *stalls) {
  int kept = 0; // The outermost depth whose footprint the cache keeps.
  while (kept < t->depths - 1 && t->total[kept] > capacity * costs.usable_cache) kept++;
  double cycles = 0;
  for (int i = 0; i < t->count; i++) {
    const ReferenceGroup *ref = &t->tiling->nest->refs.items[i];
    int deepest = ref->is_packed ? ref->pack_depth : t->depths - 1, own = kept;
    while (own < deepest && t->footprints[i][own].room > capacity) own++;
    if (!own || is_priced_with_write(ref) || ((ref->is_warm || ref->is_local) && kept <= t->shared)) continue;
    int depth = (int)min_int(own - 1, deepest);
    double bytes = t->footprints[i][depth].bytes * visits(t, ref->axes, depth);
    bool shares_pages = false;
    double run = run_bytes(t, i, deepest, &shares_pages);
    cycles += bytes * (ref->is_write ? 2 : 1) /
              (shares_pages ? source->unprefetched_bytes_per_cycle : source->bytes_per_cycle);
    if (!ref_writes_whole_lines(t->tiling->nest, ref))
      *stalls += bytes * fmin(run / CACHE_LINE_BYTES, UNPREFETCHED_LINES) * source->line_cycles *
                 (ref->is_write && !ref->is_updated ? costs.exposed : 1) / run;
    if (!is_read_as_packed(ref, kept)) continue;
    double written = buffer_footprint(t, ref, 0).bytes * visits(t, ref->axes, ref->pack_depth);
    cycles +=
        (written + buffer_footprint(t, ref, kept - 1).bytes * visits(t, ref->axes, kept - 1)) / source->bytes_per_cycle;
  }
  return cycles;
}

// Each block of a cold array is prefetched while the rows use the block before. Nothing hides the fetching of the first
// block.
static double starting_cycles(const TilingFootprints *t) {
  double bytes = 0;
  for (int i = 0; i < t->count; i++) {
    const ReferenceGroup *ref = &t->tiling->nest->refs.items[i];
    int depth = t->tiling->count - 1;
    while (depth >= 0 && (axes_have(ref->axes, t->tiling->levels[depth].axis) || t->tiling->levels[depth].loop.unroll))
      depth--;
    if (ref->is_cold && depth >= 0) bytes += t->footprints[i][depth].bytes;
  }
  return bytes / costs.levels[2].unprefetched_bytes_per_cycle;
}

// Instructions and threads

// The points of a reduction that a register tile accumulates before it goes back to memory.
static double points_in_registers(const TilingFootprints *t) {
  const FusedNest *nest = t->tiling->nest;
  int depth = t->tiling->count;
  for (; depth; depth--) {
    const TilingLevel *level = &t->tiling->levels[depth - 1];
    if (!axes_have(nest->parallel, level->axis) || level->loop.unroll || level->loop.vectorize) continue;
    // A loop over a range that is not static stays a loop, even if it typically has one trip.
    if (t->spans[depth - 1][level->axis] > level->step ||
        nest->axes[level->axis].range->type->kind != TYPE_STATIC_RANGE)
      break;
  }
  double points = 1;
  FOR_EACH_AXIS (axis, nest->carried)
    points *= (double)t->spans[0][axis] / ceil((double)t->spans[0][axis] / (double)t->spans[depth][axis]);
  return points;
}

static double packing_cycles(const TilingFootprints *t) {
  const FusedNest *nest = t->tiling->nest;
  double cycles = 0;
  VEC_EACH (ref, nest->refs) {
    if (!ref->is_packed) continue;
    double elements = buffer_footprint(t, ref, 0).bytes / ref->packed_bytes;
    cycles += elements * visits(t, ref->axes, ref->pack_depth) * element_packing_cycles(nest, ref, &nest->tile);
  }
  return cycles;
}

// The overhead of entering, again and again, the innermost loop that is not part of the register tile.
static double entering_cycles(const TilingFootprints *t) {
  const FusedNest *nest = t->tiling->nest;
  for (int depth = t->tiling->count - 1; depth >= 0; depth--) {
    const TilingLevel *level = &t->tiling->levels[depth];
    if (t->spans[depth][level->axis] > tile_size(&nest->tile, level->axis)) return visits(t, 0, depth) * costs.loop;
  }
  return 0;
}

// Turns the cycles of one thread into elapsed cycles. Threads finish together only if the tasks divide among them, and
// each start of a parallel loop has to wake them.
static double with_threads(const TilingFootprints *t, double cycles) {
  const Tiling *tiling = t->tiling;
  double tasks = 1, team = machine_team(tiling->nest->scheduler->machine), starts = 0;
  for (int depth = 0; depth < tiling->count; depth++) {
    if (!tiling->levels[depth].loop.parallel) continue;
    if (!starts) starts = visits(t, 0, depth);
    tasks *=
        (double)t->spans[depth][tiling->levels[depth].axis] / (double)t->spans[depth + 1][tiling->levels[depth].axis];
  }
  // A loop that would be over before a thread wakes runs on one.
  if (!starts || team == 1 || cycles < starts * costs.wake) return cycles;
  // If extents are guessed, any loop may turn out that short, and the last thread ends half a task after the others.
  bool is_known = nest_knows_extents(tiling->nest, tiling->nest->parallel);
  double rounds = is_known ? ceil(tasks / team) : tasks / team + 0.5;
  double start = is_known ? costs.fork : costs.wake;
  start += fmin(tasks, (double)machine_tasks(tiling->nest->scheduler->machine)) * costs.task;
  return cycles * fmin(tasks, rounds) / tasks + starts * start;
}

static Estimate nest_estimate(const TilingFootprints *t) {
  const FusedNest *nest = t->tiling->nest;
  const Machine *machine = nest->scheduler->machine;
  Estimate most = tile_estimate(nest, &nest->tile, points_in_registers(t));
  most.cycles *= nest_typical_points(nest, nest->parallel | nest->carried);
  most.cycles += packing_cycles(t) + entering_cycles(t);
  double sum = most.cycles, stalls = starting_cycles(t);
  const int64_t capacities[] = {machine->l1_bytes, machine->l2_bytes, machine->l3_bytes};
  for (int cache = 0; cache < COUNT_OF(capacities); cache++) {
    Estimate traffic = {fill_cycles(t, (double)capacities[cache], &costs.levels[cache], &stalls), BOUND_L2 + cache};
    sum += traffic.cycles;
    if (traffic.cycles > most.cycles) most = traffic;
  }
  most.cycles = with_threads(t, most.cycles + stalls + costs.exposed * (sum - most.cycles));
  return most;
}

Estimate trial_estimate(const TrialLayout *trial) {
  TilingFootprints t;
  double together[MAX_LOOPS + 1];
  int shared = trial->count > 1 ? trial->shared : -1;
  for (int depth = 0; depth <= shared; depth++) together[depth] = 0;
  for (int i = 0; shared >= 0 && i < trial->count; i++) {
    measure_tiling(&t, &trial->tilings[i], shared);
    for (int depth = 0; depth <= shared; depth++) together[depth] += t.new_bytes[depth];
  }
  Estimate sum = {0};
  for (int i = 0; i < trial->count; i++) {
    measure_tiling(&t, &trial->tilings[i], shared);
    for (int depth = 0; depth <= shared; depth++) t.total[depth] = together[depth];
    Estimate part = nest_estimate(&t);
    sum = (Estimate){sum.cycles + part.cycles, part.cycles > sum.cycles ? part.bound : sum.bound};
  }
  return sum;
}
