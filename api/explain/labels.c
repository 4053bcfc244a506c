// One line for a loop or a buffer, with sizes in the user's terms:
//   for j in 0..n, step 64, on threads
//   buffer B.packed: f32[4, k, 16], 256 KiB
#include "api/explain/parts.h"

#include <inttypes.h>
#include <math.h>

// If a bound comes from outside the program, the value there; otherwise null.
static const Value *outer_bound(const PlanRead *bound) {
  const Value *value = bound->result->value;
  return value_is(value, OP_FROM_SCALAR) ? op_source(value->op) : NULL;
}

static const char *bound_label(PlanNames *names, const PlanRead *bound) {
  const PlanResult *result = bound->result;
  if (outer_bound(bound)) return bound_formula(names->context, outer_bound(bound));
  bool is_formula = result->node->kind == OP_MAP && result->node->op->kind == OP_MAP && !result->value->name;
  return is_formula ? result_formula(names, result) : array_name(names, result);
}

static bool has_dynamic_range(const Span *span) { return span->range && span->range->kind == OP_DYN_RANGE; }

static const char *range_label(PlanNames *names, const PlanNode *range) {
  const char *lower = range->input_count > 1 ? bound_label(names, range->inputs) : "0";
  return arena_printf(names->context->arena, "%s..%s", lower,
                      bound_label(names, &range->inputs[range->input_count - 1]));
}

const char *loop_label(PlanNames *names, const PlanLoop *loop) {
  Text label = {.arena = names->context->arena};
  const Span *span = &loop->span;
  text_printf(&label, "for %s", loop_name(names, loop));
  if (has_dynamic_range(span)) text_printf(&label, " in %s", range_label(names, span->range));
  if (span->step > 1) text_printf(&label, ", step %" PRId64, span->step);
  bool is_one_pass = span->max_count == loop->vectorize || span->max_count == loop->unroll;
  if (span->max_count == 1)
    text_add(&label, ", once");
  else if (span->max_count != DYNAMIC && !is_one_pass)
    text_printf(&label, ", %s%" PRId64 " times", span->tile ? "up to " : "", span->max_count);
  if (loop->parallel) text_add(&label, ", on threads");
  if (loop->vectorize) text_printf(&label, ", %" PRId64 " lanes", loop->vectorize);
  if (loop->align) text_add(&label, ", aligned");
  if (loop->private_copies)
    text_printf(&label, ", %" PRId64 " private cop%s", loop->private_copies, loop->private_copies > 1 ? "ies" : "y");
  if (loop->unroll) text_printf(&label, ", unrolled by %" PRId64, loop->unroll);
  return text_string(&label);
}

// If the loop carries its test from one trip to the next, this is the test before the first.
static const Value *first_test(const Op *loop) {
  const Value *test = while_condition(loop);
  return !test->op && test->block == op_body(loop) ? op_operand(loop, test->index) : test;
}

const char *plain_loop_label(Context *context, const Op *loop) {
  if (loop->kind == OP_WHILE) return arena_printf(context->arena, "while %s", value_formula(context, first_test(loop)));
  Text label = {.arena = context->arena};
  int rank = loop->kind == OP_PARALLEL ? parallel_rank(loop) : 1;
  for (int dim = 0; dim < rank; dim++) {
    Induction range = induction_of(block_argument(op_body(loop), dim));
    text_printf(&label, "%s %s", dim ? "," : "for", value_name(label.arena, block_argument(op_body(loop), dim)));
    text_printf(&label, " in %s..%s", bound_formula(context, range.lower), bound_formula(context, range.upper));
    if (!value_equals(range.step, 1)) text_printf(&label, ", step %s", value_formula(context, range.step));
  }
  if (op_attr(loop, MARK_VECTORIZE)) text_add(&label, ", on lanes");
  return text_string(&label);
}

const char *pipeline_label(Context *context, const Op *stage) {
  SharedLoop shared = stage_decision(stage).shared;
  Text label = {.arena = context->arena};
  text_add(&label, "in one loop");
  if (shared.tile) text_printf(&label, ", in strips of %" PRId64, shared.tile);
  if (shared.steps)
    text_printf(&label, ", for up to %" PRId64 " steps of %s at a time, %" PRId64 " apart", shared.steps,
                value_name(label.arena, for_index(op_parent(stage))), shared.skew);
  if (shared.parallel) text_add(&label, ", on threads");
  return text_string(&label);
}

const char *stage_label(Context *context, const Op *loop) {
  StageDecision decision = stage_decision(loop);
  Text label = {.arena = context->arena};
  text_add(&label, plain_loop_label(context, loop));
  if (decision.ahead) text_printf(&label, ", %" PRId64 " ahead", decision.ahead);
  if (decision.before || decision.after)
    text_printf(&label, ", from %" PRId64 " before a strip to %" PRId64 " after", decision.before, decision.after);
  return text_string(&label);
}

// One dimension of an array. The count is that at the typical sizes, or NaN.
typedef struct {
  const char *label;
  double count;
} DimensionLabel;

static DimensionLabel fixed_length(Arena *arena, int64_t count) {
  return (DimensionLabel){arena_printf(arena, "%" PRId64, count), (double)count};
}

static double typical_count(Forecaster *forecaster, const Value *value) {
  Scalar count;
  return value && typical_value(forecaster, value, &count) ? (double)count : NAN;
}

static DimensionLabel span_length(PlanNames *names, Forecaster *forecaster, const Span *span) {
  Arena *arena = names->context->arena;
  if (span->max_count != DYNAMIC) return fixed_length(arena, span->max_count);
  if (!has_dynamic_range(span)) return (DimensionLabel){"?", NAN};
  const PlanNode *range = span->range;
  const PlanRead *upper = &range->inputs[range->input_count - 1];
  double count = typical_count(forecaster, outer_bound(upper));
  if (range->input_count > 1) count -= typical_count(forecaster, outer_bound(range->inputs));
  const Value *lower = range->input_count > 1 ? outer_bound(range->inputs) : NULL;
  bool is_from_zero = range->input_count == 1 || (lower && value_equals(lower, 0));
  const char *label = is_from_zero ? bound_label(names, upper) : range_label(names, range);
  if (span->step > 1) label = arena_printf(arena, "ceildiv(%s, %" PRId64 ")", label, span->step);
  return (DimensionLabel){label, ceil(count / (double)span->step)};
}

static const char *array_label(Arena *arena, const char *name, const Type *element, const DimensionLabel *lengths,
                               int rank) {
  Text label = {.arena = arena};
  text_printf(&label, "buffer %s: ", name);
  spell_type(&label, element);
  double bytes = type_is_scalar(element) ? (double)type_bytes(element) : NAN;
  for (int dim = 0; dim < rank; dim++) {
    text_printf(&label, "%s%s%s", dim ? ", " : "[", lengths[dim].label, dim + 1 == rank ? "]" : "");
    bytes *= lengths[dim].count;
  }
  if (bytes >= 0) text_printf(&label, ", %s", bytes_label(arena, bytes));
  return text_string(&label);
}

const char *buffer_label(PlanNames *names, Forecaster *forecaster, const Buffer *buffer) {
  Arena *arena = names->context->arena;
  DimensionLabel *lengths = ARENA_NEW(arena, DimensionLabel, buffer->rank);
  for (int dim = 0; dim < buffer->rank; dim++) lengths[dim] = span_length(names, forecaster, &buffer->extents[dim]);
  return array_label(arena, buffer_name(names, buffer), buffer->element, lengths, buffer->rank);
}

const char *allocation_label(Forecaster *forecaster, const Op *allocation) {
  Context *context = forecaster->context;
  const Value *memref = op_result(allocation, 0);
  const int64_t *window = window_sizes(memref);
  DimensionLabel lengths[MAX_RANK];
  for (int dim = 0, operand = 0; dim < memref->type->rank; dim++) {
    const Value *size = memref->type->sizes[dim] == DYNAMIC ? op_operand(allocation, operand++) : NULL;
    lengths[dim] = size ? (DimensionLabel){value_formula(context, size), typical_count(forecaster, size)}
                        : fixed_length(context->arena, memref->type->sizes[dim]);
    if (window && window[dim])
      lengths[dim] = (DimensionLabel){arena_printf(context->arena, "last %" PRId64, window[dim]), (double)window[dim]};
  }
  return array_label(context->arena, value_name(context->arena, memref), memref->type->element, lengths,
                     (int)memref->type->rank);
}
