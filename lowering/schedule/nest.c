#include "lowering/schedule/nest.h"

#include "sair/support/support.h"

#include <assert.h>
#include <ctype.h>

void estimate_report(Scheduler *scheduler, const Op *op, Estimate estimate) {
  Map *estimates = scheduler->options->estimates;
  if (estimates) map_put(estimates, op, ARENA_COPY(scheduler->context->arena, Estimate, &estimate, 1));
}

const char *name_create(Scheduler *scheduler, const char *stem, const char *reason) {
  Context *context = scheduler->context;
  const char *name = intern_string(context, arena_printf(scheduler->arena, "%s.%d", stem, (*scheduler->name_count)++));
  if (scheduler->options->reasons) map_put(scheduler->options->reasons, name, intern_string(context, reason));
  return name;
}

void name_add_reason(Scheduler *scheduler, const char *name, const char *reason) {
  Map *reasons = scheduler->options->reasons;
  if (!reasons || scheduler->trial) return;
  const char *earlier = map_get(reasons, name);
  map_put(reasons, name, earlier ? arena_printf(scheduler->context->arena, "%s; %s", earlier, reason) : reason);
}

static int64_t step_before(const Nest *nest, int end, int axis) {
  while (end-- > 0)
    if (nest->levels[end].axis == axis) return nest->levels[end].step;
  return WHOLE;
}

int64_t nest_step(const Nest *nest, int axis) { return step_before(nest, nest->count, axis); }

static bool is_single_block(const Value *range, int64_t step) {
  return step > 1 && range->type->kind == TYPE_STATIC_RANGE && ceil_div(range->type->bound, range->type->step) <= step;
}

// The user's index, where an op along the axis has one.
static const char *axis_name(const Kernel *kernel, int axis) {
  VEC_EACH (member, kernel->members) {
    int dim = (*member)->op->region_count ? member_dim(*member, axis) : -1;
    const char *name = dim < 0 ? NULL : body_coordinate((*member)->op, dim)->name;
    if (name && isalpha((unsigned char)name[0])) return name;
  }
  return "d";
}

Level *nest_narrow(Scheduler *scheduler, Nest *nest, int axis, int64_t step, const char *reason, ...) {
  if (axis == NO_AXIS || step >= nest_step(nest, axis)) return NULL;
  const Value *range = nest->kernel->axes[axis].range;
  if (is_single_block(range, step)) return NULL;
  assert(nest->count < MAX_LOOPS);
  Level *level = &nest->levels[nest->count++];
  *level = (Level){axis, step, {0}};
  if (scheduler->trial) return level;
  Text text = {.arena = scheduler->arena};
  va_list arguments;
  va_start(arguments, reason);
  text_vprintf(&text, reason, arguments);
  va_end(arguments);
  level->loop.name = name_create(scheduler, axis_name(nest->kernel, axis), text_string(&text));
  return level;
}

double nest_trips(const Nest *nest, int level) {
  int axis = nest->levels[level].axis;
  int64_t span = min_int(step_before(nest, level, axis), nest->kernel->axes[axis].extent);
  return (double)ceil_div(span, nest->levels[level].step);
}

const Expr *nest_stripe(Context *context, const Nest *nest, int end, int axis, int64_t step, int dim) {
  int64_t factors[MAX_LOOPS + 1];
  int count = 0;
  for (int i = 0; i < end; i++)
    if (nest->levels[i].axis == axis) factors[count++] = nest->levels[i].step;
  if (step) factors[count++] = step;
  return expr_simplify(context, expr_stripe(context, expr_dim(context, dim), factors, count));
}

// `none` for a level on an axis that the op lacks.
static const Expr *level_iterator(Context *context, const Nest *nest, int level, const Member *member) {
  int axis = nest->levels[level].axis, dim = member_dim(member, axis);
  return dim < 0 ? expr_none(context) : nest_stripe(context, nest, level + 1, axis, 0, dim);
}

Decisions nest_decide(Scheduler *scheduler, const Nest *nest, const Member *member) {
  Decisions decisions = {.has_sequence = true, .sequence = scheduler->next_sequence, .has_loops = nest};
  if (nest) {
    decisions.loop_count = nest->count;
    decisions.loops = ARENA_NEW(scheduler->arena, LoopDecision, nest->count);
    for (int i = 0; i < nest->count; i++) {
      decisions.loops[i] = nest->levels[i].loop;
      decisions.loops[i].iter = level_iterator(scheduler->context, nest, i, member);
    }
    scheduler->next_sequence++;
  }
  op_set_decisions(scheduler->context, member->op, &decisions);
  return decisions;
}
