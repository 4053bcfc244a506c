// What one call is expected to take. The scheduler prices single runs of loop nests. The forecast follows a function's
// branches, loops and calls at the typical sizes, and adds up the nests that it meets:
//   for t in 0..steps { one nest of 2 ms }      with steps typically 100      →      200 ms
#include "api/explain/parts.h"

#include <math.h>

typedef struct {
  bool is_known;
  Scalar bits;
} TypicalValue;

Forecaster forecaster_make(const ScheduledModule *scheduled) {
  Map empty = {.arena = scheduled->context->arena};
  return (Forecaster){scheduled->context, &scheduled->schedule, module_symbols(empty.arena, scheduled->module), empty,
                      empty};
}

// Typical values

// Entry `index` of the sizes or strides that the scheduler assumed for an argument.
static TypicalValue assumed(const Map *assumptions, const Value *argument, int64_t index) {
  while (value_is(argument, OP_MEMREF_CAST)) argument = op_source(argument->op);
  const int64_t *entries = map_get(assumptions, argument);
  bool is_known = entries && (argument->type->kind != TYPE_MEMREF || index < argument->type->rank);
  return is_known && entries[index] != DYNAMIC ? (TypicalValue){true, entries[index]} : (TypicalValue){0};
}

static TypicalValue evaluate(Forecaster *f, const Value *value, int depth);

static TypicalValue evaluate_size(Forecaster *f, const Value *memref, TypicalValue dim, int depth) {
  const Type *type = memref->type;
  if (!dim.is_known || dim.bits < 0 || dim.bits >= type->rank) return (TypicalValue){0};
  if (type->sizes[dim.bits] != DYNAMIC) return (TypicalValue){true, type->sizes[dim.bits]};
  if (!value_is_allocation(memref)) return assumed(f->schedule->typical_sizes, memref, dim.bits);
  int operand = 0;
  for (int before = 0; before < dim.bits; before++) operand += type->sizes[before] == DYNAMIC;
  return evaluate(f, op_operand(memref->op, operand), depth);
}

// An argument with sizes but no strides is contiguous.
static TypicalValue evaluate_last_stride(const Forecaster *f, const Value *memref) {
  TypicalValue stride = assumed(f->schedule->typical_strides, memref, memref->type->rank - 1);
  return stride.is_known ? stride : (TypicalValue){assumed(f->schedule->typical_sizes, memref, 0).is_known, 1};
}

static TypicalValue evaluate_anew(Forecaster *f, const Value *value, int depth) {
  TypicalValue result = {0};
  const Op *op = value->op;
  if (!type_is_integer(value->type)) return result;
  if (!op) return assumed(f->schedule->typical_sizes, value, 0);
  if (value_constant(value, &result.bits)) return (TypicalValue){true, result.bits};
  if (op->kind == OP_DIM) return evaluate_size(f, op_source(op), evaluate(f, dim_index(op), depth), depth);
  if (op->kind == OP_EXTRACT_STRIDED_METADATA && op_source(op)->type->rank && value->index + 1 == op->result_count)
    return evaluate_last_stride(f, op_source(op));
  if (!op_has(op, ELEMENTWISE)) return result;
  Scalar operands[3];
  for (int i = 0; i < op->operand_count; i++) {
    TypicalValue operand = evaluate(f, op_operand(op, i), depth);
    if (!operand.is_known) return result;
    operands[i] = operand.bits;
  }
  Calculation calculation = calculation_of(op);
  result.is_known = calculation_evaluate(&calculation, operands, &result.bits);
  return result;
}

static TypicalValue evaluate(Forecaster *f, const Value *value, int depth) {
  const TypicalValue *known = map_get(&f->values, value);
  if (known) return *known;
  TypicalValue typical = depth < MAX_NESTING ? evaluate_anew(f, value, depth + 1) : (TypicalValue){0};
  map_put(&f->values, value, ARENA_COPY(f->values.arena, TypicalValue, &typical, 1));
  return typical;
}

bool typical_value(Forecaster *f, const Value *value, Scalar *bits) {
  TypicalValue typical = evaluate(f, value, 0);
  *bits = typical.bits;
  return typical.is_known;
}

static bool has_typical_sizes(const Forecaster *f, const Op *func) {
  VEC_EACH (argument, op_body(func)->arguments) {
    const Type *type = (*argument)->type;
    int64_t count = type->kind == TYPE_MEMREF ? type->rank : type->kind == TYPE_INDEX;
    for (int i = 0; i < count; i++) {
      bool is_open = type->kind == TYPE_INDEX || type->sizes[i] == DYNAMIC;
      if (is_open && !assumed(f->schedule->typical_sizes, *argument, i).is_known) return false;
    }
  }
  return true;
}

// An array that is left out does no harm if the ranges come from the other arrays.
bool has_guessed_sizes(const Forecaster *f, const Op *func) {
  if (has_typical_sizes(f, func)) return false;
  WALK_OPS (op, func) {
    if (op->kind == OP_CALL) return true;
    if (op->kind == OP_DYN_RANGE && !typical_extent(f->schedule->typical_sizes, op->results).is_known) return true;
  }
  return false;
}

// Times

static void add(Forecast *sum, Forecast part, double times) {
  for (int bound = 0; bound < BOUND_COUNT; bound++) sum->cycles[bound] += part.cycles[bound] * times;
  if (!sum->first_unpriced) sum->first_unpriced = part.first_unpriced;
}

static Forecast unpriced(const Op *op) { return (Forecast){.first_unpriced = op->loc.line}; }

// The name of the op's outermost loop, or null.
static const char *outer_loop(const Forecaster *f, const Op *op) {
  Decisions decisions = op_decisions(f->context->arena, op, 0);
  return decisions.loop_count ? decisions.loops[0].name : NULL;
}

// The scheduler prices no program that it did not schedule. Ops that share loops have one estimate, on one of them.
// An op that writes memory in its body may have none at all.
static Forecast forecast_program(const Forecaster *f, const Op *program) {
  Forecast sum = {0};
  const Op *first_loops = NULL;
  bool is_priced = false;
  Map priced_loops = {.arena = f->context->arena};
  FOR_EACH_OP (op, op_body(program))
    if (map_get(f->schedule->estimates, op) && outer_loop(f, op)) map_put(&priced_loops, outer_loop(f, op), op);
  FOR_EACH_OP (op, op_body(program)) {
    const Estimate *estimate = map_get(f->schedule->estimates, op);
    bool has_loops = op_has(op, COMPUTES) && domain_rank(op) > 0;
    if (estimate) sum.cycles[estimate->bound] += estimate->cycles;
    bool is_covered = estimate || (has_loops && outer_loop(f, op) && map_get(&priced_loops, outer_loop(f, op)));
    if (!is_covered && has_loops && op_effects(op) & WRITES) add(&sum, unpriced(op), 1);
    if (!first_loops && has_loops) first_loops = op;
    is_priced |= estimate != NULL;
  }
  return is_priced || !first_loops ? sum : unpriced(first_loops);
}

static Forecast forecast_op(Forecaster *f, const Op *op, int depth);

static Forecast forecast_block(Forecaster *f, const Block *block, int depth) {
  Forecast sum = {0};
  for (const Op *op = block ? block->first : NULL; op; op = op->next) add(&sum, forecast_op(f, op, depth + 1), 1);
  return sum;
}

static Forecast forecast_loop(Forecaster *f, const Op *loop, int depth) {
  const Estimate *pipeline =
      loop_is_stage(loop) ? map_get(f->schedule->estimates, stage_decision(loop).shared.name) : NULL;
  if (pipeline) {
    Forecast whole = {0};
    whole.cycles[pipeline->bound] = stage_is_first(loop) ? pipeline->cycles : 0;
    return whole;
  }
  // A loop that only checks the bounds of the next program takes little time beside that program.
  if (!loop->result_count && !(op_effects(loop) & WRITES) && !op_holds(loop, OP_PROGRAM)) return (Forecast){0};
  Scalar lower, upper, step;
  bool is_counted = typical_value(f, for_lower(loop), &lower) && typical_value(f, for_upper(loop), &upper) &&
                    typical_value(f, for_step(loop), &step) && step > 0;
  if (!is_counted || (!op_holds(loop, OP_PROGRAM) && !op_holds(loop, OP_CALL))) return unpriced(loop);
  Forecast sum = {0};
  add(&sum, forecast_block(f, op_body(loop), depth), fmax(ceil(((double)upper - (double)lower) / (double)step), 0));
  return sum;
}

static Forecast forecast_function(Forecaster *f, const Op *func, int depth) {
  Forecast *forecast = map_get(&f->forecasts, func);
  if (forecast) return *forecast;
  Forecast unknown = unpriced(func); // What a recursive call finds.
  map_put(&f->forecasts, func, forecast = ARENA_COPY(f->forecasts.arena, Forecast, &unknown, 1));
  if (!op_body(func)->next && depth < MAX_NESTING) *forecast = forecast_block(f, op_body(func), depth);
  return *forecast;
}

static Forecast forecast_callee(Forecaster *f, const Op *call, int depth) {
  const Op *callee = map_get(&f->symbols, op_attr(call, "callee")->string);
  return func_is_external(callee) ? unpriced(call) : forecast_function(f, callee, depth);
}

static Forecast forecast_op(Forecaster *f, const Op *op, int depth) {
  Scalar holds;
  switch (op->kind) {
  case OP_PROGRAM: return forecast_program(f, op);
  case OP_FOR: return forecast_loop(f, op, depth);
  case OP_CALL: return forecast_callee(f, op, depth);
  case OP_IF:
    if (!typical_value(f, if_condition(op), &holds)) holds = !if_else(op);
    return forecast_block(f, holds ? if_then(op) : if_else(op), depth);
  default: return op->region_count || op->kind == OP_MEMREF_COPY ? unpriced(op) : (Forecast){0};
  }
}

Forecast forecast_call(Forecaster *f, const Op *func) { return forecast_function(f, func, 0); }

double forecast_seconds(const Forecaster *f, const Forecast *forecast) {
  double cycles = 0;
  for (int bound = 0; bound < BOUND_COUNT; bound++) cycles += forecast->cycles[bound];
  return cycles / f->schedule->machine.hertz;
}

Bottleneck forecast_bound(const Forecast *forecast) {
  Bottleneck largest = BOUND_UNKNOWN;
  for (Bottleneck bound = 0; bound < (Bottleneck)BOUND_COUNT; bound++)
    if (forecast->cycles[bound] > forecast->cycles[largest]) largest = bound;
  return largest;
}

const char *bound_name(Bottleneck bound) {
  static const char *const names[BOUND_COUNT] = {
      [BOUND_ARITHMETIC] = "arithmetic", [BOUND_LATENCY] = "latency",  [BOUND_L1] = "traffic to L1",
      [BOUND_L2] = "traffic to L2",      [BOUND_L3] = "traffic to L3", [BOUND_MEMORY] = "traffic to memory"};
  return names[bound];
}

double estimate_seconds(const ScheduledModule *scheduled, const Op *func) {
  Forecaster forecaster = forecaster_make(scheduled);
  Forecast forecast = forecast_call(&forecaster, func);
  return forecast.first_unpriced ? 0 : forecast_seconds(&forecaster, &forecast);
}
