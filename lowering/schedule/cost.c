// A cache keeps what one iteration of a loop touches if all of that fits. So the outermost such loop fetches its whole
// footprint once each time that it runs, and no loop around it finds anything still there. A program is taken to be
// called again and again, so what fits as a whole costs nothing. The kernels of a band compete for the cache in the
// loops that they share, and there find what the ones before them have left.
#include "lowering/schedule/cost.h"

#include "lowering/schedule/footprint.h"
#include "lowering/schedule/register_tile.h"
#include "sair/support/support.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

enum { MAX_PRICED_STREAMS = 12 };

// What a nest touches in one iteration at each depth: depth 0 is all of it.
typedef struct {
  const Nest *nest;
  int count, depths, shared;
  int64_t spans[MAX_LOOPS + 1][MAX_RANK];
  Footprint footprints[MAX_PRICED_STREAMS][MAX_LOOPS + 1]; // Of the arrays as they lie, down to where they are packed.
  double total[MAX_LOOPS + 1], cold[MAX_LOOPS + 1];        // The second lacks the warm streams.
} Touched;

static void find_spans(Touched *t) {
  const Kernel *kernel = t->nest->kernel;
  for (int axis = 0; axis < kernel->rank; axis++) t->spans[0][axis] = kernel->axes[axis].extent;
  for (int depth = 1; depth < t->depths; depth++) {
    const Level *level = &t->nest->levels[depth - 1];
    memcpy(t->spans[depth], t->spans[depth - 1], (size_t)kernel->rank * sizeof(int64_t));
    t->spans[depth][level->axis] = min_int(t->spans[depth][level->axis], level->step);
  }
}

static bool is_read_as_packed(const Stream *stream, int depth) {
  return stream->is_packed && depth > stream->pack_depth;
}

static bool is_priced_with_write(const Stream *stream) { return stream->is_updated && !stream->is_write; }

static Footprint buffer_footprint(const Touched *t, const Stream *stream, int depth) {
  return packed_footprint(stream, t->spans[max_int(depth, stream->pack_depth)]);
}

static void find_footprints(Touched *t) {
  for (int depth = 0; depth < t->depths; depth++) {
    t->total[depth] = t->cold[depth] = 0;
    for (int i = 0; i < t->count; i++) {
      const Stream *stream = &t->nest->kernel->streams.items[i];
      Footprint *footprint = &t->footprints[i][depth];
      if (is_read_as_packed(stream, depth) || is_priced_with_write(stream))
        *footprint = (Footprint){0};
      else if (stream->is_local && depth < t->shared)
        *footprint = stream_footprint(stream, t->spans[t->shared]);
      else if (depth && !axes_have(stream->axes, t->nest->levels[depth - 1].axis))
        *footprint = footprint[-1];
      else
        *footprint = stream_footprint(stream, t->spans[depth]);
      double bytes = footprint->bytes + (stream->is_packed ? buffer_footprint(t, stream, depth).bytes : 0);
      t->total[depth] += bytes;
      t->cold[depth] += stream->is_warm ? 0 : bytes;
    }
  }
}

// How often the tile at `depth` is visited. Along the stream's own axes, an edge counts for what it holds.
static double visits(const Touched *t, AxisSet own, int depth) {
  double count = 1;
  for (int axis = 0; axis < t->nest->kernel->rank; axis++) {
    double tiles = (double)t->spans[0][axis] / (double)t->spans[depth][axis];
    count *= axes_have(own, axis) ? tiles : ceil(tiles);
  }
  return count;
}

// A prefetcher follows a few runs from one iteration into the next, but does not see that one ends where another
// began. It follows only one in each page.
static double run_bytes(const Touched *t, int index, int deepest, bool *shares_pages) {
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

// Streaming runs beside the arithmetic, but the start of a run stalls it, unless a store can wait in its queue. That
// time is added to `*stalls`.
static double fill_cycles(const Touched *t, double capacity, const MemoryLevel *source, double *stalls) {
  int kept = 0;
  while (kept < t->depths - 1 && t->total[kept] > capacity * costs.usable_cache) kept++;
  double cycles = 0;
  for (int i = 0; i < t->count; i++) {
    const Stream *stream = &t->nest->kernel->streams.items[i];
    int deepest = stream->is_packed ? stream->pack_depth : t->depths - 1, own = kept;
    while (own < deepest && t->footprints[i][own].room > capacity) own++;
    if (!own || is_priced_with_write(stream) || ((stream->is_warm || stream->is_local) && kept <= t->shared)) continue;
    int depth = (int)min_int(own - 1, deepest);
    double bytes = t->footprints[i][depth].bytes * visits(t, stream->axes, depth);
    bool shares_pages = false;
    double run = run_bytes(t, i, deepest, &shares_pages);
    cycles += bytes * (stream->is_write ? 2 : 1) /
              (shares_pages ? source->unprefetched_bytes_per_cycle : source->bytes_per_cycle);
    if (!stream_writes_whole_lines(t->nest->kernel, stream))
      *stalls += bytes * fmin(run / CACHE_LINE_BYTES, UNPREFETCHED_LINES) * source->line_cycles *
                 (stream->is_write && !stream->is_updated ? costs.exposed : 1) / run;
    if (!is_read_as_packed(stream, kept)) continue;
    double written = buffer_footprint(t, stream, 0).bytes * visits(t, stream->axes, stream->pack_depth);
    cycles += (written + buffer_footprint(t, stream, kept - 1).bytes * visits(t, stream->axes, kept - 1)) /
              source->bytes_per_cycle;
  }
  return cycles;
}

// The points that a register tile accumulates before it goes back to memory.
static double points_in_registers(const Touched *t) {
  const Kernel *kernel = t->nest->kernel;
  int depth = t->nest->count;
  for (; depth; depth--) {
    const Level *level = &t->nest->levels[depth - 1];
    if (!axes_have(kernel->parallel, level->axis) || level->loop.unroll || level->loop.vectorize) continue;
    // A loop over a range that is not static stays a loop, even if it typically has one trip.
    if (t->spans[depth - 1][level->axis] > level->step ||
        kernel->axes[level->axis].range->type->kind != TYPE_STATIC_RANGE)
      break;
  }
  double points = 1;
  FOR_EACH_AXIS (axis, kernel->carried)
    points *= (double)t->spans[0][axis] / ceil((double)t->spans[0][axis] / (double)t->spans[depth][axis]);
  return points;
}

static double packing_cycles(const Touched *t) {
  const Kernel *kernel = t->nest->kernel;
  double cycles = 0;
  VEC_EACH (stream, kernel->streams) {
    if (!stream->is_packed) continue;
    double elements = buffer_footprint(t, stream, 0).bytes / stream->packed_bytes;
    cycles +=
        elements * visits(t, stream->axes, stream->pack_depth) * element_packing_cycles(kernel, stream, &kernel->tile);
  }
  return cycles;
}

// Threads finish together only if the tasks divide among them, and each parallel loop has to wake them.
static double with_threads(const Touched *t, double cycles) {
  const Nest *nest = t->nest;
  double tasks = 1, team = machine_team(nest->kernel->scheduler->machine), starts = 0;
  for (int depth = 0; depth < nest->count; depth++) {
    if (!nest->levels[depth].loop.parallel) continue;
    if (!starts) starts = visits(t, 0, depth);
    tasks *= (double)t->spans[depth][nest->levels[depth].axis] / (double)t->spans[depth + 1][nest->levels[depth].axis];
  }
  // A loop that would be over before a thread wakes runs on one.
  if (!starts || team == 1 || cycles < starts * costs.wake) return cycles;
  // At guessed extents, any may turn out that short, and the last thread ends half a task after the others.
  bool is_known = kernel_knows_extents(nest->kernel, nest->kernel->parallel);
  double rounds = is_known ? ceil(tasks / team) : tasks / team + 0.5;
  double start = is_known ? costs.fork : costs.wake;
  start += fmin(tasks, (double)machine_tasks(nest->kernel->scheduler->machine)) * costs.task;
  return cycles * fmin(tasks, rounds) / tasks + starts * start;
}

// The innermost loop that is no part of the register tile is entered again and again.
static double entering_cycles(const Touched *t) {
  const Kernel *kernel = t->nest->kernel;
  for (int depth = t->nest->count - 1; depth >= 0; depth--) {
    const Level *level = &t->nest->levels[depth];
    if (t->spans[depth][level->axis] > tile_size(&kernel->tile, level->axis)) return visits(t, 0, depth) * costs.loop;
  }
  return 0;
}

// Each block of a cold array is fetched while rows pass the one before, but nothing comes before the first.
static double starting_cycles(const Touched *t) {
  double bytes = 0;
  for (int i = 0; i < t->count; i++) {
    const Stream *stream = &t->nest->kernel->streams.items[i];
    int depth = t->nest->count - 1;
    while (depth >= 0 && (axes_have(stream->axes, t->nest->levels[depth].axis) || t->nest->levels[depth].loop.unroll))
      depth--;
    if (stream->is_cold && depth >= 0) bytes += t->footprints[i][depth].bytes;
  }
  return bytes / costs.levels[2].unprefetched_bytes_per_cycle;
}

static void find_touched(Touched *t, const Nest *nest, int shared) {
  t->nest = nest;
  t->count = (int)min_int(nest->kernel->streams.count, MAX_PRICED_STREAMS);
  t->depths = nest->count + 1;
  t->shared = shared;
  find_spans(t);
  find_footprints(t);
}

static Estimate nest_estimate(const Touched *t) {
  const Kernel *kernel = t->nest->kernel;
  const Machine *machine = kernel->scheduler->machine;
  Estimate most = tile_estimate(kernel, &kernel->tile, points_in_registers(t));
  most.cycles *= kernel_points(kernel, kernel->parallel | kernel->carried);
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

void trial_add(Trial *trial, const Nest *nest) {
  memcpy(&trial->nests[trial->count++], nest, offsetof(Nest, levels) + (size_t)nest->count * sizeof(Level));
}

Estimate trial_estimate(const Trial *trial) {
  Touched t;
  double together[MAX_LOOPS + 1];
  int shared = trial->count > 1 ? trial->shared : -1;
  for (int depth = 0; depth <= shared; depth++) together[depth] = 0;
  for (int i = 0; shared >= 0 && i < trial->count; i++) {
    find_touched(&t, &trial->nests[i], shared);
    for (int depth = 0; depth <= shared; depth++) together[depth] += t.cold[depth];
  }
  Estimate sum = {0};
  for (int i = 0; i < trial->count; i++) {
    find_touched(&t, &trial->nests[i], shared);
    for (int depth = 0; depth <= shared; depth++) t.total[depth] = together[depth];
    Estimate part = nest_estimate(&t);
    sum = (Estimate){sum.cycles + part.cycles, part.cycles > sum.cycles ? part.bound : sum.bound};
  }
  return sum;
}
