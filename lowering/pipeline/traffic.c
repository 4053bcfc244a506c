// A cache that holds all the arrays costs nothing to fill. One that holds the rows in flight is filled once with each
// array that is no window, or once for a whole pass of a skewed loop. Any smaller one is filled for each stage.
#include "lowering/pipeline/traffic.h"

#include "lowering/schedule/schedule.h"
#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum { GUESSED_TRIPS = 64 };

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

static bool follows_rows(const Op *loop, const Linear *subscript) {
  Linear offset, row = linear_variable(for_index(loop));
  if (!linear_difference(subscript, &row, 0, &offset)) return false;
  Range reach = range_of(&program_space, &offset);
  return reach.least > -MAX_PIPELINE_ROWS && reach.greatest < MAX_PIPELINE_ROWS;
}

// How many elements along a dimension the points of an op reach.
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

// The rows along `dim` that the stages use of an array at one time. Finding them visits all the array's uses, so
// `known` keeps them for each array.
static double rows_in_flight(const Pipeline *pipeline, Map *known, const Value *memref, int dim) {
  if (!map_get(known, memref)) map_put(known, memref, ARENA_NEW(pipeline->arena, double, memref->type->rank));
  double *rows = map_get(known, memref);
  if (rows[dim]) return rows[dim];
  int level = pipeline->levels - 1;
  Range reach = pipeline_reach(pipeline, memref, dim, level);
  return rows[dim] =
             (double)(reach.least > INT64_MIN ? reach.greatest - reach.least : pipeline_step(pipeline, level)) + 1;
}

// What lies in the same place for all rows, such as a vector of weights, counts as one row that is never new.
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
      own.rows = rows_in_flight(pipeline, known_rows, use->memref, dim);
    } else if (level < 0) {
      own.row_bytes *= typical_reach(options->typical_sizes, stage->loops[0], use, dim);
    }
  }
  own.bytes = moves ? own.row_bytes * rows : own.row_bytes;
  return own;
}

static void add_array(Arena *arena, ArrayTraffics *arrays, ArrayTraffic added) {
  VEC_EACH (known, *arrays) {
    if (known->memref != added.memref) continue;
    *known = (ArrayTraffic){known->memref, fmax(known->row_bytes, added.row_bytes), fmax(known->rows, added.rows),
                            fmax(known->bytes, added.bytes), known->is_written || added.is_written};
    return;
  }
  VEC_PUSH(arena, arrays, added);
}

Traffic traffic_measure(const ScheduleOptions *options, const Pipeline *pipeline, const double *alone) {
  Traffic traffic = {&options->machine, pipeline, .time_steps = 1};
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

// The greatest of the arithmetic and the times to fill each cache mostly hides the others.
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

double cycles_apart(const Traffic *traffic) {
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

// How the shared loop runs.
typedef struct {
  double steps;   // Of the time loop in one pass.
  double threads; // That are busy.
} Pace;

static Pace find_pace(const Traffic *traffic, SharedLoop shared) {
  double team = shared.parallel ? machine_team(traffic->machine) : 1;
  if (shared.tile) {
    double strips = ceil(traffic->rows / (double)shared.tile);
    return (Pace){1, fmax(traffic->rows / (ceil(strips / team) * (double)shared.tile), 1)};
  }
  if (!shared.steps) return (Pace){1, 1};
  double steps = ceil(traffic->time_steps / (team * ceil(traffic->time_steps / (team * (double)shared.steps))));
  double passes = ceil(traffic->time_steps / steps);
  double lag = ((double)shared.skew * steps + 2 * (double)pipeline_step(traffic->pipeline, 0)) / fmax(traffic->rows, 1);
  return (Pace){steps, fmax(passes / fmax(ceil(passes / team) + (team - 1) * lag, 1 + (passes - 1) * lag), 1)};
}

static double bytes_together(const Traffic *traffic, SharedLoop shared, Pace pace, int cache) {
  double room = capacity(traffic->machine, cache), all = 0, in_flight = 0, in_pass = 0, once = 0, each = 0;
  VEC_EACH (array, traffic->arrays) {
    double alive = fmin(array->row_bytes * array->rows, array->bytes);
    bool is_window = window_sizes(array->memref);
    double behind = traffic->pipeline->levels > 1 ? array->bytes / fmax(traffic->rows, 1) : array->row_bytes;
    in_flight += alive;
    in_pass += is_window ? alive * pace.steps
                         : fmin(alive + behind * fmax((double)shared.skew, 1) * (pace.steps - 1), array->bytes);
    all += is_window ? alive * pace.steps : array->bytes;
    once += is_window ? 0 : moved_bytes(array);
  }
  VEC_EACH (stage, traffic->stages) each += stage_bytes(stage);
  // Threads that follow each other hand the arrays on through the cache that they share.
  if (all <= room && (cache == 2 || !shared.steps || pace.threads == 1)) return 0;
  return in_pass <= room ? once / pace.steps : in_flight <= room ? once : each;
}

// Prefetching runs about a page ahead. With larger pieces, one stage waits for memory while another would only compute.
static double share_in_turns(const Traffic *traffic) {
  double piece = 0;
  VEC_EACH (array, traffic->arrays) piece = fmax(piece, array->row_bytes);
  piece *= (double)pipeline_step(traffic->pipeline, traffic->pipeline->levels - 1);
  return fmax(1 - 4 * PAGE_BYTES / piece, 0);
}

Estimate estimate_together(const Traffic *traffic) {
  const Pipeline *pipeline = traffic->pipeline;
  SharedLoop shared = pipeline_loop(pipeline);
  Pace pace = find_pace(traffic, shared);
  double arithmetic = 0, bytes[3];
  for (int i = 0; i < traffic->stages.count; i++) {
    StageDecision decision = stage_decision(pipeline->stages.items[i].loops[0]);
    double again = shared.tile ? (double)(decision.before + decision.after) / (double)shared.tile : 0;
    arithmetic += traffic->stages.items[i].cycles * (1 + again);
  }
  for (int cache = 0; cache < COUNT_OF(bytes); cache++) bytes[cache] = bytes_together(traffic, shared, pace, cache);
  Estimate estimate = overlapped(arithmetic, bytes);
  double in_turns = arithmetic + overlapped(0, bytes).cycles;
  estimate.cycles += share_in_turns(traffic) * (in_turns - estimate.cycles) / 2;
  if (shared.parallel && shared.steps)
    estimate.cycles += costs.follow * traffic->rows / (double)pipeline_step(pipeline, 0) / pace.steps;
  estimate.cycles /= pace.threads;
  if (shared.parallel) estimate.cycles += shared.steps ? costs.wake / traffic->time_steps : costs.fork;
  return estimate;
}
