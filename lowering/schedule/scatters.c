#include "lowering/schedule/scatters.h"

#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/dependences.h"
#include "lowering/schedule/nest.h"
#include "lowering/schedule/row_bounds.h"
#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum { LEAST_LANES = 8, MOST_LANES = 16, MOST_TURNS = 4 };
// The copies may not depend on the number of threads, since floats would then differ by it.
enum { PLANNED_TEAM = 8, MOST_CHUNKS = 32, CHUNK_GRAIN = 1024 };

static Value *outer_array(const Op *map, const Op *access) {
  const Value *memref = access_memref(access);
  return memref->block == op_body(map) ? outer_scalar(op_operand(map, memref->index)) : NULL;
}

bool op_only_scatters(const Op *op) {
  WALK_OPS (store, op)
    if (store->kind == OP_STORE &&
        (!op_is_scatter(op, store) || !outer_array(op, store) || !memref_origin(outer_array(op, store))))
      return false;
  return op->kind == OP_MAP && op_holds(op, OP_STORE);
}

// What a kernel scatters to.
typedef struct {
  int stores;
  bool may_copy;          // They are updates, of arrays whose sizes are known, and nothing else looks at those.
  bool sums_singles;      // Some copy would be wider than its array, and so more accurate.
  double elements, bytes; // Of one copy of them all.
  double latency;         // Of the slowest update.
} Targets;

static const Reduction *find_operator(Arena *arena, const Member *member, const MemoryUse *use) {
  VEC_EACH (store, member->uses) {
    ScatterUpdate update =
        store->writes && store->access != store->op ? update_of(arena, store->access) : (ScatterUpdate){0};
    if (update.load && (store == use || update.load == use->access))
      return ARENA_COPY(arena, Reduction, &update.reduction, 1);
  }
  return NULL;
}

static void add_target(const Scheduler *scheduler, const MemoryUse *store, const Reduction *reduction,
                       Targets *targets) {
  Typical elements = typical_elements(scheduler->options->typical_sizes, store->memref);
  bool sums_floats = reduction->combine == OP_ADDF;
  targets->may_copy &= elements.is_known && !(scheduler->machine->strict_fp && reduction_is_inexact(reduction));
  targets->sums_singles |= sums_floats && reduction->type->kind != TYPE_F64;
  targets->elements += elements.value;
  targets->bytes += elements.value * (sums_floats ? (int)sizeof(double) : type_bytes(reduction->type));
  OpCost cost = type_is_float(reduction->type) ? costs.arithmetic : costs.integer;
  targets->latency = fmax(targets->latency, cost.latency + costs.forwarding);
}

static bool meets_scatter(const Kernel *kernel, const MemoryUse *use) {
  VEC_EACH (member, kernel->members)
    VEC_EACH (store, (*member)->uses)
      if (op_is_scatter((*member)->op, store->access) && memory_uses_conflict(store, use)) return true;
  return false;
}

static Targets find_targets(const Scheduler *scheduler, const Kernel *kernel) {
  Targets targets = {.may_copy = true};
  Map first_of = {.arena = scheduler->arena}, operators = {.arena = scheduler->arena}; // By origin.
  VEC_EACH (member, kernel->members)
    VEC_EACH (use, (*member)->uses) {
      if (!meets_scatter(kernel, use)) continue;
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

// Neither is 0 if there are copies.
typedef struct {
  int64_t chunks, turns;
} Copying;

// Neighbouring points often hit one element, and then wait for each other unless they take different copies. Copies
// are set and combined by one thread.
static double scatter_cycles(const Kernel *kernel, const Targets *targets, Copying copying, double team) {
  const Machine *machine = kernel->scheduler->machine;
  double turns = fmax((double)copying.turns, 1), chunks = fmax((double)copying.chunks, 1);
  double lanes = (double)machine->vector_bits / 8 / kernel->widest_bytes;
  double issue = targets->stores * costs.update + kernel->work * costs.issue / lanes;
  double wait = costs.meeting * targets->latency / turns, bytes = targets->bytes * turns;
  double misses = fmax(1 - (double)machine->l1_bytes * costs.usable_cache / bytes, 0) * costs.levels[0].line_cycles +
                  fmax(1 - (double)machine->l2_bytes * costs.usable_cache / bytes, 0) * costs.levels[1].line_cycles;
  double point = fmax(issue, wait) + costs.exposed * fmin(issue, wait) + targets->stores * misses;
  double cycles = kernel_points(kernel, kernel->parallel) * point;
  if (chunks > 1) cycles = cycles * (1 / fmin(chunks, team) + costs.exposed / chunks) + costs.wake;
  if (!copying.turns) return cycles;
  return cycles +
         chunks * turns * (targets->elements * costs.issue + 3 * targets->bytes / costs.levels[1].bytes_per_cycle);
}

static Copying choose_copies(const Kernel *kernel, const Targets *targets) {
  bool has_threads = kernel->scheduler->machine->threads != 1;
  // A long sum of short floats is worth a wide copy for its accuracy.
  bool needs_copy =
      targets->sums_singles && kernel_points(kernel, kernel->parallel) >= fmax(targets->elements, SUM_BLOCK);
  Copying best = {0};
  double least = needs_copy ? INFINITY : scatter_cycles(kernel, targets, best, PLANNED_TEAM);
  for (int64_t turns = 1; targets->may_copy && turns <= MOST_TURNS; turns *= 2)
    for (int64_t chunks = 1; chunks <= (has_threads ? MOST_CHUNKS : 1); chunks *= 2) {
      Copying copying = {chunks, turns};
      double cycles = scatter_cycles(kernel, targets, copying, PLANNED_TEAM);
      // Two threads must repay their copies too.
      bool is_safe = chunks == 1 || scatter_cycles(kernel, targets, copying, 2) <
                                        (1 - costs.exposed) * scatter_cycles(kernel, targets, (Copying){1, turns}, 1);
      if (!is_safe || cycles >= least) continue;
      best = copying;
      least = cycles;
    }
  return best;
}

// The outermost axis that is long enough to share out.
static int shared_axis(const Kernel *kernel, int64_t chunks) {
  int axis = 0;
  while (axis < kernel->rank - 1 && kernel->axes[axis].extent < max_int(chunks, 2)) axis++;
  return axis;
}

static bool points_meet_along(const Kernel *kernel, int axis) { return !kernels_agree(kernel, axis, kernel, axis); }

static void add_loops(Scheduler *scheduler, Nest *nest, Copying copying) {
  const Kernel *kernel = nest->kernel;
  int last = kernel->rank - 1, shared = shared_axis(kernel, copying.chunks);
  bool is_large = kernel_points(kernel, kernel->parallel) * costs.update >= costs.wake;
  bool is_apart = shared < last && !points_meet_along(kernel, shared);
  for (int axis = 0; axis <= last; axis++) {
    if (axis == shared && (is_apart ? is_large && scheduler->machine->threads != 1 : copying.chunks > 1)) {
      Level *level = nest_narrow(scheduler, nest, axis, axis == last ? CHUNK_GRAIN : 1,
                                 is_apart ? "its iterations are independent, so threads share them"
                                          : "threads share its chunks, each of which updates a copy of its own");
      if (level) level->loop.parallel = true, level->loop.private_copies = is_apart ? 0 : copying.chunks;
    }
    nest_narrow(scheduler, nest, axis, 1, "its points may meet in memory, so they keep their order");
  }
  LoopDecision *innermost = &nest->levels[nest->count - 1].loop;
  int64_t lanes = min_int(max_int(scheduler->machine->vector_bits / 8 / kernel->widest_bytes, LEAST_LANES), MOST_LANES);
  while (lanes > kernel->axes[last].extent) lanes /= 2;
  if (lanes >= MOST_TURNS) {
    innermost->vectorize = lanes;
    name_add_reason(scheduler, innermost->name, "lanes compute the places and the values");
  }
  if (copying.turns > 1 || (copying.turns && (is_apart || copying.chunks == 1)))
    innermost->private_copies = copying.turns;
}

void scatters_decide(Scheduler *scheduler, const Kernel *kernel) {
  Targets targets = find_targets(scheduler, kernel);
  Copying copying = choose_copies(kernel, &targets);
  Nest nest = {.kernel = kernel};
  add_loops(scheduler, &nest, copying);
  bounds_decide(scheduler, &nest);
  for (int i = kernel->members.count - 1; i >= 0; i--) nest_decide(scheduler, &nest, kernel->members.items[i]);
  Estimate estimate = {scatter_cycles(kernel, &targets, copying, machine_team(scheduler->machine)), BOUND_L1};
  scheduler->cycles += estimate.cycles;
  for (int i = 0; i < kernel->members.count; i++) // The first pays for all.
    estimate_report(scheduler, kernel->members.items[i]->op, i ? (Estimate){0, estimate.bound} : estimate);
}
