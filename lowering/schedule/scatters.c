// Chooses the loops of a nest that scatters. They keep the order of its points, and the innermost runs in lanes.
// Updates such as `+=` may come in any order, so they may go to private copies of the array. Copies for *chunks* let
// threads share the points. Copies that neighbouring points take in *turns* keep an update from waiting for the one
// before.
//   for y {parallel, private = 16} { for x {vectorize = 8, private = 4} { H[X[y, x]] += 1 } }      16 chunks, 4 turns
#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/tiling.h"

#include <math.h>

enum { LEAST_LANES = 8, MOST_LANES = 16, MOST_TURNS = 4 };

// Copies are planned for a fixed number of threads, since sums of floats must not depend on the actual number.
enum { PLANNED_TEAM = 8, MOST_CHUNKS = 32, CHUNK_GRAIN = 1024 };

// The arrays that a nest scatters to.
typedef struct {
  int stores;
  bool may_copy;          // All stores are updates, the sizes are known, and nothing else accesses the arrays.
  bool sums_singles;      // Some array sums floats narrower than `f64`. Its copies are wider, and so more accurate.
  double elements, bytes; // Of one copy of all the arrays.
  double latency;         // Of the slowest update.
} ScatterTargets;

// The operator of the update that `use` loads or stores for, or null if it is part of no update.
static const Reduction *find_operator(Arena *arena, const NestMember *member, const MemoryUse *use) {
  VEC_EACH (store, member->uses) {
    ScatterUpdate update =
        store->writes && store->access != store->op ? update_of(arena, store->access) : (ScatterUpdate){0};
    if (update.load && (store == use || update.load == use->access))
      return ARENA_COPY(arena, Reduction, &update.reduction, 1);
  }
  return NULL;
}

static void add_target(const Scheduler *scheduler, const MemoryUse *store, const Reduction *reduction,
                       ScatterTargets *targets) {
  Typical elements = typical_elements(scheduler->options->typical_sizes, store->memref);
  bool sums_floats = reduction->combine == OP_ADDF;
  targets->may_copy &= elements.is_known && !(scheduler->machine->strict_fp && reduction_is_inexact(reduction));
  targets->sums_singles |= sums_floats && reduction->type->kind != TYPE_F64;
  targets->elements += elements.value;
  targets->bytes += elements.value * (sums_floats ? (int)sizeof(double) : type_bytes(reduction->type));
  OpCost cost = type_is_float(reduction->type) ? costs.arithmetic : costs.integer;
  targets->latency = fmax(targets->latency, cost.latency + costs.forwarding);
}

static bool meets_scatter(const FusedNest *nest, const MemoryUse *use) {
  VEC_EACH (member, nest->members)
    VEC_EACH (store, (*member)->uses)
      if (op_is_scatter((*member)->op, store->access) && memory_uses_conflict(store, use)) return true;
  return false;
}

static ScatterTargets find_targets(const Scheduler *scheduler, const FusedNest *nest) {
  ScatterTargets targets = {.may_copy = true};
  Map first_of = {.arena = scheduler->arena}, operators = {.arena = scheduler->arena}; // By origin.
  VEC_EACH (member, nest->members)
    VEC_EACH (use, (*member)->uses) {
      if (!meets_scatter(nest, use)) continue;
      targets.stores += use->writes;
      const Reduction *reduction = use->memref ? find_operator(scheduler->arena, *member, use) : NULL;
      const void *origin = reduction ? memref_origin(use->memref) : NULL;
      if (origin && !map_get(&first_of, origin)) {
        map_put(&first_of, origin, use->memref);
        map_put(&operators, origin, reduction);
        add_target(scheduler, use, reduction, &targets);
      }
      targets.may_copy = targets.may_copy && origin && map_get(&first_of, origin) == use->memref &&
                         updates_combine_alike(map_get(&operators, origin), reduction);
    }
  return targets;
}

// Both are 0 if the nest updates the arrays themselves.
typedef struct {
  int64_t chunks, turns;
} CopyCounts;

// Neighbouring points often hit one element, and then wait for each other unless they take different copies. One thread
// initialises and combines all the copies.
static double scatter_cycles(const FusedNest *nest, const ScatterTargets *targets, CopyCounts copying, double team) {
  const Machine *machine = nest->scheduler->machine;
  double turns = fmax((double)copying.turns, 1), chunks = fmax((double)copying.chunks, 1);
  double lanes = (double)machine->vector_bits / 8 / nest->widest_bytes;
  double issue = targets->stores * costs.update + nest->work * costs.issue / lanes;
  double wait = costs.meeting * targets->latency / turns, bytes = targets->bytes * turns;
  double misses = fmax(1 - (double)machine->l1_bytes * costs.usable_cache / bytes, 0) * costs.levels[0].line_cycles +
                  fmax(1 - (double)machine->l2_bytes * costs.usable_cache / bytes, 0) * costs.levels[1].line_cycles;
  double point = fmax(issue, wait) + costs.exposed * fmin(issue, wait) + targets->stores * misses;
  double cycles = nest_typical_points(nest, nest->parallel) * point;
  if (chunks > 1) cycles = cycles * (1 / fmin(chunks, team) + costs.exposed / chunks) + costs.wake;
  if (!copying.turns) return cycles;
  return cycles +
         chunks * turns * (targets->elements * costs.issue + 3 * targets->bytes / costs.levels[1].bytes_per_cycle);
}

static CopyCounts choose_copies(const FusedNest *nest, const ScatterTargets *targets) {
  bool has_threads = nest->scheduler->machine->threads != 1;
  // A long sum of short floats is worth a wide copy for its accuracy.
  bool needs_copy =
      targets->sums_singles && nest_typical_points(nest, nest->parallel) >= fmax(targets->elements, SUM_BLOCK);
  CopyCounts best = {0};
  double least = needs_copy ? INFINITY : scatter_cycles(nest, targets, best, PLANNED_TEAM);
  for (int64_t turns = 1; targets->may_copy && turns <= MOST_TURNS; turns *= 2)
    for (int64_t chunks = 1; chunks <= (has_threads ? MOST_CHUNKS : 1); chunks *= 2) {
      CopyCounts copying = {chunks, turns};
      double cycles = scatter_cycles(nest, targets, copying, PLANNED_TEAM);
      // The copies must also pay on a machine with just two threads.
      bool is_safe = chunks == 1 || scatter_cycles(nest, targets, copying, 2) <
                                        (1 - costs.exposed) * scatter_cycles(nest, targets, (CopyCounts){1, turns}, 1);
      if (!is_safe || cycles >= least) continue;
      best = copying;
      least = cycles;
    }
  return best;
}

// The outermost axis that is long enough to share out.
static int shared_axis(const FusedNest *nest, int64_t chunks) {
  int axis = 0;
  while (axis < nest->rank - 1 && nest->axes[axis].extent < max_int(chunks, 2)) axis++;
  return axis;
}

static bool points_meet_along(const FusedNest *nest, int axis) { return !nests_agree(nest, axis, nest, axis); }

static void add_loops(Scheduler *scheduler, Tiling *tiling, CopyCounts copying) {
  const FusedNest *nest = tiling->nest;
  int last = nest->rank - 1, shared = shared_axis(nest, copying.chunks);
  bool is_large = nest_typical_points(nest, nest->parallel) * costs.update >= costs.wake;
  bool is_apart = shared < last && !points_meet_along(nest, shared);
  if (is_apart) tiling->why_no_threads = TOO_LITTLE_WORK;
  for (int axis = 0; axis <= last; axis++) {
    if (axis == shared && (is_apart ? is_large && scheduler->machine->threads != 1 : copying.chunks > 1)) {
      TilingLevel *level =
          tiling_narrow(scheduler, tiling, axis, axis == last ? CHUNK_GRAIN : 1,
                        is_apart ? "its iterations are independent, so threads share them"
                                 : "threads share its chunks, each of which updates a copy of its own");
      if (level) level->loop.parallel = true, level->loop.private_copies = is_apart ? 0 : copying.chunks;
    }
    tiling_narrow(scheduler, tiling, axis, 1, "its points may meet in memory, so they keep their order");
  }
  LoopDecision *innermost = &tiling->levels[tiling->count - 1].loop;
  int64_t lanes = min_int(max_int(scheduler->machine->vector_bits / 8 / nest->widest_bytes, LEAST_LANES), MOST_LANES);
  while (lanes > nest->axes[last].extent) lanes /= 2;
  if (lanes >= MOST_TURNS) {
    innermost->vectorize = lanes;
    name_add_reason(scheduler, innermost->name, "lanes compute the places and the values");
  }
  if (copying.turns > 1 || (copying.turns && (is_apart || copying.chunks == 1))) {
    innermost->private_copies = copying.turns;
    name_add_reason(scheduler, innermost->name,
                    copying.turns > 1
                        ? "neighbouring points update different copies, so they need not wait for each other"
                        : "a wider copy keeps the sums accurate");
  }
}

void scatters_decide(Scheduler *scheduler, const FusedNest *nest) {
  ScatterTargets targets = find_targets(scheduler, nest);
  CopyCounts copying = choose_copies(nest, &targets);
  Tiling tiling = {nest, .why_no_threads =
                             targets.may_copy
                                 ? "stays serial, since it is too little work to repay threads and their copies"
                                 : "stays serial, since threads could not have private copies of what it stores to"};
  add_loops(scheduler, &tiling, copying);
  decide_row_bounds(scheduler, &tiling);
  for (int i = nest->members.count - 1; i >= 0; i--) decide_member(scheduler, &tiling, nest->members.items[i]);
  Estimate estimate = {scatter_cycles(nest, &targets, copying, machine_team(scheduler->machine)), BOUND_L1};
  scheduler->cycles += estimate.cycles;
  for (int i = 0; i < nest->members.count; i++) // The first op has the estimate of the whole nest.
    estimate_report(scheduler, nest->members.items[i]->op, i ? (Estimate){0, estimate.bound} : estimate);
}
