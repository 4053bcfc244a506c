// Estimates the time of a pipeline, and of its units one after another. The scheduler prices their arithmetic, and this
// file adds the traffic that fills each level of cache:
// - A cache that holds all the arrays costs nothing to fill.
// - A cache that holds the live rows is filled once with each array that is not a window. If it holds the rows of a
//   whole pass of a skewed loop, that is once for all the steps of the pass.
// - Any smaller cache is filled anew for each stage.
#include "lowering/pipeline/stages.h"
#include "lowering/schedule/schedule.h"

#include <math.h>

enum { GUESSED_TRIPS = 64 };

// Arithmetic

static double typical_trips(const ScheduleOptions *options, const Op *loop) {
  Typical trips = typical_trip_count(options->typical_sizes, loop);
  return trips.is_known ? fmax(trips.value, 0) : GUESSED_TRIPS;
}

ScheduleOptions options_in_cache(const ScheduleOptions *options) {
  ScheduleOptions in_cache = *options;
  in_cache.machine.threads = 1;
  in_cache.machine.l1_bytes = in_cache.machine.l2_bytes = in_cache.machine.l3_bytes = INT64_C(1) << 50;
  return in_cache;
}

double op_cycles(Context *context, const ScheduleOptions *options, Op *op) {
  if (op->kind == OP_PROGRAM) return program_cycles(context, options, op);
  double cycles = op_has(op, READS | WRITES) ? costs.broadcast : op_cost(op).instructions * costs.issue;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) {
      double part = op_cycles(context, options, inner);
      if (part < 0) return part;
      cycles += part;
    }
  return op->kind == OP_FOR ? cycles * typical_trips(options, op) : cycles;
}

static double stage_trips(const ScheduleOptions *options, Op *loop) {
  PipelineStage stage;
  double trips = 1;
  for (int level = stage_find_loops(loop, &stage); level--;) trips *= typical_trips(options, stage.loops[level]);
  return trips;
}

double stage_cycles(Context *context, const ScheduleOptions *options, Op *loop) {
  double cycles = op_cycles(context, options, loop);
  return cycles < 0 ? cycles : cycles + stage_trips(options, loop) * costs.stage;
}

// The arrays of each stage

double typical_bytes(const ScheduleOptions *options, const Value *memref) {
  double bytes = type_bytes(memref->type->element);
  for (int dim = 0; dim < memref->type->rank; dim++) bytes *= typical_length(options->typical_sizes, memref, dim).value;
  return fmax(bytes, 0);
}

static bool is_fixed_in(const Op *loop, const Linear *subscript) {
  FOR_EACH_TERM (term, subscript)
    if (program_space.depth(&program_space, term->variable) >= block_depth(op_body(loop))) return false;
  return true;
}

// Whether the subscript stays within a bounded distance of the loop's index.
static bool follows_rows(const Op *loop, const Linear *subscript) {
  Linear offset, row = linear_variable(for_index(loop));
  if (!linear_difference(subscript, &row, 0, &offset)) return false;
  Range reach = range_of(&program_space, &offset);
  return reach.least > -MAX_PIPELINE_ROWS && reach.greatest < MAX_PIPELINE_ROWS;
}

// How many elements along `dim` one piece of a stage accesses through `use`.
static double typical_reach(const Map *sizes, const Op *stage, const MemoryUse *use, int dim) {
  double length = fmax(typical_length(sizes, use->memref, dim).value, 1), reach = 1;
  if (!use->subscripts) return length;
  Linear rest = use->subscripts[dim];
  for (int axis = 0; op_has(use->op, IN_PROGRAM) && axis < domain_rank(use->op); axis++) {
    double stride = fabs((double)linear_remove(&rest, coordinate_of(use->op, axis).terms->variable));
    Typical extent = typical_extent(sizes, domain_range(use->op, axis));
    if (stride) reach += extent.is_known ? stride * fmax(extent.value - 1, 0) : length;
  }
  return is_fixed_in(stage, &rest) ? fmin(reach, length) : length;
}

// How many rows along `dim` of an array the stages use at one time. Finding that visits all uses of the array, so
// `known` caches the answers.
static double live_rows(const Pipeline *pipeline, Map *known, const Value *memref, int dim) {
  if (!map_get(known, memref)) map_put(known, memref, ARENA_NEW(pipeline->arena, double, memref->type->rank));
  double *rows = map_get(known, memref);
  if (rows[dim]) return rows[dim];
  int level = pipeline->levels - 1;
  Range reach = pipeline_reach(pipeline, memref, dim, level);
  return rows[dim] =
             (double)(reach.least > INT64_MIN ? reach.greatest - reach.least : pipeline_step(pipeline, level)) + 1;
}

// An array that is the same for all rows, such as a vector of weights, counts as a single row.
static ArrayTraffic use_traffic(const ScheduleOptions *options, const Pipeline *pipeline, const PipelineStage *stage,
                                const MemoryUse *use, double rows, Map *known_rows) {
  ArrayTraffic own = {use->memref, type_bytes(use->memref->type->element), .rows = 1, .is_written = use->writes};
  int innermost = pipeline->levels - 1;
  bool moves = false;
  for (int dim = 0; dim < use->memref->type->rank; dim++) {
    const Linear *subscript = use->subscripts ? &use->subscripts[dim] : NULL;
    int level = subscript ? innermost : -1;
    while (level >= 0 && !follows_rows(stage->loops[level], subscript)) level--;
    moves |= level == innermost;
    if (level == innermost) {
      own.rows = live_rows(pipeline, known_rows, use->memref, dim);
    } else if (level < 0) {
      own.row_bytes *= typical_reach(options->typical_sizes, stage->loops[0], use, dim);
    }
  }
  own.bytes = moves ? own.row_bytes * rows : own.row_bytes;
  return own;
}

// Adds an array to the list. Several uses of one array count as the largest of them.
static void add_array(Arena *arena, ArrayTraffics *arrays, ArrayTraffic added) {
  VEC_EACH (known, *arrays) {
    if (known->memref != added.memref) continue;
    *known = (ArrayTraffic){known->memref, fmax(known->row_bytes, added.row_bytes), fmax(known->rows, added.rows),
                            fmax(known->bytes, added.bytes), known->is_written || added.is_written};
    return;
  }
  VEC_PUSH(arena, arrays, added);
}

PipelineTraffic traffic_measure(const ScheduleOptions *options, const Pipeline *pipeline, const double *alone) {
  PipelineTraffic traffic = {&options->machine, pipeline, .time_steps = 1};
  ScheduleOptions in_cache = options_in_cache(options);
  Map known_rows = {.arena = pipeline->arena};
  const Op *around = op_parent(pipeline_first(pipeline));
  if (around->kind == OP_FOR) traffic.time_steps = fmax(typical_trips(options, around), 1);
  VEC_EACH (stage, pipeline->stages) {
    Op *loop = stage->loops[0];
    StageTraffic own = {stage_cycles(pipeline->context, &in_cache, loop), .alone = *alone++};
    double rows = stage_trips(options, loop) * (double)pipeline_step(pipeline, pipeline->levels - 1);
    VEC_EACH (use, stage->uses) {
      ArrayTraffic array = use_traffic(options, pipeline, stage, use, rows, &known_rows);
      add_array(pipeline->arena, &own.arrays, array);
      add_array(pipeline->arena, &traffic.arrays, array);
    }
    traffic.rows = fmax(traffic.rows, typical_trips(options, loop) * (double)pipeline_step(pipeline, 0));
    VEC_PUSH(pipeline->arena, &traffic.stages, own);
  }
  return traffic;
}

// Times

// A line that is written is fetched, and later written back.
static double moved_bytes(const ArrayTraffic *array) { return array->bytes * (array->is_written ? 2 : 1); }

static double stage_bytes(const StageTraffic *stage) {
  double bytes = 0;
  VEC_EACH (array, stage->arrays) bytes += moved_bytes(array);
  return bytes;
}

static double capacity(const Machine *machine, int cache) {
  const int64_t bytes[] = {machine->l1_bytes, machine->l2_bytes, machine->l3_bytes};
  return (double)bytes[cache] * costs.usable_cache;
}

// Arithmetic and the filling of each cache overlap, so the greatest of those times hides most of the others.
static Estimate overlapped(double arithmetic, const double bytes[static 3]) {
  Estimate most = {arithmetic, BOUND_ARITHMETIC};
  double sum = arithmetic;
  for (int cache = 0; cache < COUNT_OF(costs.levels); cache++) {
    Estimate filling = {bytes[cache] / costs.levels[cache].bytes_per_cycle, BOUND_L2 + cache};
    sum += filling.cycles;
    if (filling.cycles > most.cycles) most = filling;
  }
  most.cycles += costs.exposed * (sum - most.cycles);
  return most;
}

// Each thread has its own L1 and L2, but all share L3.
double cycles_apart(const PipelineTraffic *traffic) {
  double all = 0, cycles = 0, team = machine_team(traffic->machine);
  VEC_EACH (array, traffic->arrays) all += array->bytes;
  VEC_EACH (stage, traffic->stages) {
    double bytes[3];
    for (int cache = 0; cache < COUNT_OF(bytes); cache++)
      bytes[cache] = all > capacity(traffic->machine, cache) * (cache < 2 ? team : 1) ? stage_bytes(stage) : 0;
    double arithmetic = fmin(stage->cycles, stage->alone * team);
    cycles += fmax(stage->alone, overlapped(arithmetic, bytes).cycles / team);
  }
  return cycles;
}

// How well the shared loop uses the cache and the threads.
typedef struct {
  double steps;   // The steps of the time loop in one pass over the rows.
  double threads; // The mean number of busy threads.
} LoopUtilization;

// Strips may not divide among the threads, but the last may be short. Under a skew, each pass starts some rows behind
// the one before.
static LoopUtilization find_utilization(const PipelineTraffic *traffic, SharedLoop shared) {
  double team = shared.parallel ? machine_team(traffic->machine) : 1;
  if (shared.tile) {
    double round_rows = team * (double)shared.tile, rounds = floor(traffic->rows / round_rows);
    double longest = rounds * (double)shared.tile + fmin(traffic->rows - rounds * round_rows, (double)shared.tile);
    return (LoopUtilization){1, fmax(traffic->rows / fmax(longest, 1), 1)};
  }
  if (!shared.steps) return (LoopUtilization){1, 1};
  double steps = ceil(traffic->time_steps / (team * ceil(traffic->time_steps / (team * (double)shared.steps))));
  double passes = ceil(traffic->time_steps / steps);
  double lag = ((double)shared.skew * steps + 2 * (double)pipeline_step(traffic->pipeline, 0)) / fmax(traffic->rows, 1);
  return (LoopUtilization){steps,
                           fmax(passes / fmax(ceil(passes / team) + (team - 1) * lag, 1 + (passes - 1) * lag), 1)};
}

// The bytes that are fetched into `cache` for one step of any time loop.
static double bytes_together(const PipelineTraffic *traffic, SharedLoop shared, LoopUtilization utilization,
                             int cache) {
  double room = capacity(traffic->machine, cache), all = 0, live = 0, in_pass = 0, once = 0, each = 0;
  VEC_EACH (array, traffic->arrays) {
    double alive = fmin(array->row_bytes * array->rows, array->bytes);
    bool is_window = window_sizes(array->memref);
    double behind = traffic->pipeline->levels > 1 ? array->bytes / fmax(traffic->rows, 1) : array->row_bytes;
    live += alive;
    in_pass += is_window ? alive * utilization.steps
                         : fmin(alive + behind * fmax((double)shared.skew, 1) * (utilization.steps - 1), array->bytes);
    all += is_window ? alive * utilization.steps : array->bytes;
    once += is_window ? 0 : moved_bytes(array);
  }
  VEC_EACH (stage, traffic->stages) each += stage_bytes(stage);
  // Threads that follow each other through a skewed loop pass the arrays on through L3, even if L2 would hold them.
  if (all <= room && (cache == 2 || !shared.steps || utilization.threads == 1)) return 0;
  return in_pass <= room ? once / utilization.steps : live <= room ? once : each;
}

// The share of the traffic that cannot overlap with arithmetic. Prefetching runs about a page ahead, so with larger
// pieces one stage waits for memory, and then another only computes.
static double unoverlapped_share(const PipelineTraffic *traffic) {
  double piece = 0;
  VEC_EACH (array, traffic->arrays) piece = fmax(piece, array->row_bytes);
  piece *= (double)pipeline_step(traffic->pipeline, traffic->pipeline->levels - 1);
  return fmax(1 - 4 * PAGE_BYTES / piece, 0);
}

Estimate estimate_together(const PipelineTraffic *traffic) {
  const Pipeline *pipeline = traffic->pipeline;
  SharedLoop shared = pipeline_loop(pipeline);
  LoopUtilization utilization = find_utilization(traffic, shared);
  double arithmetic = 0, bytes[3];
  for (int i = 0; i < traffic->stages.count; i++) {
    StageDecision decision = stage_decision(pipeline->stages.items[i].loops[0]);
    double again = shared.tile ? (double)(decision.before + decision.after) / (double)shared.tile : 0;
    arithmetic += traffic->stages.items[i].cycles * (1 + again);
  }
  for (int cache = 0; cache < COUNT_OF(bytes); cache++)
    bytes[cache] = bytes_together(traffic, shared, utilization, cache);
  Estimate estimate = overlapped(arithmetic, bytes);
  double unoverlapped = arithmetic + overlapped(0, bytes).cycles;
  estimate.cycles += unoverlapped_share(traffic) * (unoverlapped - estimate.cycles) / 2;
  if (shared.parallel && shared.steps)
    estimate.cycles += costs.follow * traffic->rows / (double)pipeline_step(pipeline, 0) / utilization.steps;
  estimate.cycles /= utilization.threads;
  if (shared.parallel) estimate.cycles += shared.steps ? costs.wake / traffic->time_steps : costs.fork;
  return estimate;
}
