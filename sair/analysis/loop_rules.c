// Checks that each element exists when the loops reach its user.
//   for k { sum += x[k];  use proj_last(sum) }      breaks `reduction-finished`
//   for i { t = f(i);  use t(n - 1 - i) }           breaks `same-iteration`
// The rules speak of sets of loops that must have started or ended. Loops are contiguous, so one loop stands for each
// set: the last to start, or the last to end.
#include "sair/analysis/legality.h"
#include "sair/analysis/nests.h"

// The loops that must have started, and ended, before a node's value can be used.
typedef struct {
  const PlanLoop *started, *ended;
  const PlanNode *finisher; // The `proj_last` that needs `ended` to end.
  uint64_t late;            // The dimensions whose elements are finished only once `ended` has ended.
} LoopWait;

static bool loop_contains(const PlanLoop *outer, const PlanLoop *inner) {
  while (inner && inner->depth > outer->depth) inner = inner->parent;
  return inner == outer;
}

static LoopWait own_wait(const PlanNode *node) {
  LoopWait wait = {.started = node->loop_count ? node->loops[node->loop_count - 1] : NULL};
  if (node->kind != OP_PROJ_LAST || node->outer_count == node->loop_count) return wait;
  wait.ended = node->loops[node->outer_count];
  wait.finisher = node;
  for (int depth = node->outer_count; depth < node->loop_count; depth++) wait.late |= loop_dims(node, depth);
  return wait;
}

static bool ends_later(const PlanLoop *a, const PlanLoop *b) {
  return !b || a->last->sequence > b->last->sequence || (a->last == b->last && a->depth < b->depth);
}

static LoopWait *find_waits(const Plan *plan) {
  LoopWait *waits = ARENA_NEW(plan->arena, LoopWait, plan->nodes.count);
  VEC_EACH (node, plan->nodes) {
    LoopWait *wait = &waits[(*node)->id];
    *wait = own_wait(*node);
    if (node_computes(*node)) continue;
    FOR_EACH_OPERAND (read, *node) {
      const LoopWait *above = &waits[read_producer(read)->id];
      if (!read->is_cut) wait->late |= dims_through(read->mapping, above->late);
      if ((*node)->kind == OP_FBY && read == node_value(*node)) continue;
      if (above->started && (!wait->started || above->started->id > wait->started->id)) wait->started = above->started;
      if (above->ended && ends_later(above->ended, wait->ended)) {
        wait->ended = above->ended;
        wait->finisher = above->finisher;
      }
    }
  }
  return waits;
}

static bool has_instance(const PlanNode *node) {
  const Attr *instances = op_attr(node->op, "instances");
  return node->is_copy || (instances && instances->count);
}

// The rule `contiguous-loop`. An op that has an instance but no loops is outside all loops, and so would interrupt this
// one.
static bool check_uninterrupted(const Plan *plan, const PlanLoop *loop) {
  const PlanNode *intruder = NULL;
  for (int i = loop->first->sequence; i <= loop->last->sequence; i++) {
    const PlanNode *node = plan->sequence.items[i];
    if (!node->has_loops && has_instance(node)) intruder = node;
    if (!node->has_loops || !intruder) continue;
    NODE_ERROR(plan, node, "loop \"%s\" has already ended: the ops in a loop must be neighbours in the sequence",
               loop->name);
    return NODE_NOTE(plan, intruder, "this op comes between them, and has no 'loop_nest'");
  }
  return true;
}

// The rule `bounds-before-loop`. A bound that has no loops yet can still be moved out.
static bool check_bounds_come_first(const Plan *plan, const PlanLoop *loop) {
  const PlanNode *range = loop->span.range;
  if (!range || range->sequence < loop->first->sequence) return true;
  if (!has_instance(plan->sequence.items[range->sequence])) return true;
  NODE_ERROR(plan, loop->first, "%s is in loop \"%s\", whose bounds are not known until later",
             node_name(plan, loop->first), loop->name);
  return NODE_NOTE(plan, range, "the loop runs over this range");
}

static const char *second_part_name(const PlanNode *node) {
  if (node->op->kind == OP_MAP_REDUCE) return "reduced";
  if (node->kind == OP_FBY) return "sequential";
  return node_is_projection(node) ? "projected" : "memref";
}

// The rule `unmixed-loop`.
static bool check_loops_keep_to_one_part(const Plan *plan, const PlanNode *node) {
  for (int depth = node->outer_count; depth < node->loop_count; depth++) {
    uint64_t dims = loop_dims(node, depth);
    if ((dims & second_dims(node)) && ((dims & ~second_dims(node)) || loop_repeats(node, depth)))
      return NODE_ERROR(plan, node, "loop \"%s\" runs over a %s dimension of %s, so it cannot also run over %s",
                        node->loops[depth]->name, second_part_name(node), node_name(plan, node),
                        loop_repeats(node, depth) ? "'none'" : "a parallel one");
  }
  return true;
}

// The rule `fby-started`.
static bool check_started(const Plan *plan, const PlanRead *read, const LoopWait *wait) {
  const PlanNode *user = read->user;
  if (!node_computes(user) || !wait->started || wait->started->first->sequence <= user->sequence) return true;
  NODE_ERROR(plan, user, "%s needs %s before loop \"%s\", which computes it, has started", node_name(plan, user),
             result_name(plan, read->result), wait->started->name);
  return NODE_NOTE(plan, wait->started->first, "the loop starts here");
}

// The rule `same-iteration`.
static bool check_same_iteration(const Plan *plan, const PlanRead *read) {
  const PlanNode *user = read->user, *producer = read_producer(read);
  int common = common_loop_count(user, producer);
  for (int depth = 0; depth < common; depth++) {
    if (node_is_projection(producer) && (loop_dims(producer, depth) & second_dims(producer))) continue;
    const Expr *produced = expr_through(plan->context, read->mapping, producer->iters->exprs[depth]);
    const Expr *used = user->iters->exprs[depth];
    if (expr_unify(plan->context, produced, used) == used) continue;
    NODE_ERROR(plan, user, "%s reads elements of %s from other iterations of loop \"%s\", which runs over its %s",
               node_name(plan, user), result_name(plan, read->result), user->loops[depth]->name,
               expr_spelling(plan->context, used));
    return NODE_NOTE(plan, producer, "each iteration computes the elements at the reader's %s",
                     expr_spelling(plan->context, produced));
  }
  return true;
}

// The rule `same-iteration`, through nested projections. The outer projection lacks the inner loops of a `proj_any`
// below it, yet the reader may lie in those loops.
static bool check_through_projections(const Plan *plan, PlanRead read) {
  while (node_computes(read.user) && read.user->loop_count && node_is_projection(read_producer(&read))) {
    const PlanRead *operand = node_value(read_producer(&read));
    read.result = operand->result;
    read.mapping = mapping_compose(plan->context, read.mapping, operand->mapping);
    if (read_producer(&read)->kind == OP_PROJ_ANY && !check_same_iteration(plan, &read)) return false;
  }
  return true;
}

// The rule `reduction-finished`.
static bool check_finished(const Plan *plan, const PlanRead *read, const LoopWait *wait) {
  if (!wait->ended || !node_is_in(read->user, wait->ended)) return true;
  NODE_ERROR(plan, read->user, "%s needs %s inside loop \"%s\", but it is final only after that loop",
             node_name(plan, read->user), result_name(plan, wait->finisher->results), wait->ended->name);
  return NODE_NOTE(plan, wait->finisher, "the value is computed here");
}

// The user's dimensions that cannot begin without this operand.
static uint64_t dims_waiting_for(const PlanRead *read) {
  const PlanNode *user = read->user;
  if (read < user->inputs) return UINT64_C(1) << (read - user->dims);
  return read == user->inputs && (user->kind == OP_FBY || node_is_external(user)) ? second_dims(user) : 0;
}

// The rule `init-outside`.
static bool check_starts_outside(const Plan *plan, const PlanRead *read, const LoopWait *wait) {
  const PlanNode *user = read->user;
  for (int depth = 0; wait->started && depth < user->loop_count; depth++) {
    if (!(loop_dims(user, depth) & dims_waiting_for(read)) || !loop_contains(user->loops[depth], wait->started))
      continue;
    NODE_ERROR(plan, read_producer(read), "%s is computed inside loop \"%s\", but %s needs it before that loop starts",
               result_name(plan, read->result), user->loops[depth]->name, node_name(plan, user));
    return NODE_NOTE(plan, user, "it is needed here");
  }
  return true;
}

static bool check_operands(const Plan *plan, const PlanNode *node, const LoopWait *waits) {
  FOR_EACH_OPERAND (read, node) {
    const LoopWait *wait = &waits[read_producer(read)->id];
    if (rule_applies(plan->context, RULE_FBY_STARTED) && !check_started(plan, read, wait)) return false;
    if (rule_applies(plan->context, RULE_SAME_ITERATION) &&
        !(check_same_iteration(plan, read) && check_through_projections(plan, *read)))
      return false;
    if (rule_applies(plan->context, RULE_REDUCTION_FINISHED) && !check_finished(plan, read, wait)) return false;
    if (rule_applies(plan->context, RULE_INIT_OUTSIDE) && !check_starts_outside(plan, read, wait)) return false;
  }
  for (int i = 0; i < node->bound_count && rule_applies(plan->context, RULE_SAME_ITERATION); i++)
    if (!check_same_iteration(plan, &node->bounds[i])) return false;
  return true;
}

// The rule `step-finished`.
static bool check_carried_value_is_ready(const Plan *plan, const PlanNode *fby, const LoopWait *waits) {
  const PlanRead *value = node_value(fby);
  const LoopWait *wait = &waits[read_producer(value)->id];
  if (!(dims_through(value->mapping, wait->late) & second_dims(fby))) return true;
  NODE_ERROR(plan, fby, "%s carries %s along a dimension whose loop is inside the one that finishes that value",
             node_name(plan, fby), result_name(plan, value->result));
  return NODE_NOTE(plan, read_producer(value), "the carried value is defined here");
}

static bool report_reordered(const Plan *plan, const PlanNode *fby, const char *why) {
  const PlanNode *producer = read_producer(node_value(fby));
  NODE_ERROR(plan, producer, "the loops take the %s dimensions of %s out of order, %s", second_part_name(fby),
             node_name(plan, fby), why);
  return producer->op != fby->op && NODE_NOTE(plan, fby, "the value is carried here");
}

static bool is_reordered(const PlanNode *node) { return !nest_keeps_order(node->iters, second_dims(node)); }

// The rule `sequential-order`.
static bool check_carried_order(const Plan *plan, const PlanNode *fby) {
  if (!is_reordered(fby) || !fby->results[0].reads.count) return true;
  if (fby->reduction && fby->reduction->kind == REDUCTION_PLAIN) return true;
  return report_reordered(plan, fby, "which only a sum, a product, a minimum, a maximum or a bitwise fold allows");
}

// The rule `sequential-order`, for a projection. In a rectangle, any order ends at the same point.
static bool check_last_point(const Plan *plan, const PlanNode *projection) {
  if (!is_reordered(projection)) return true;
  const PlanNode *start = projection_start(plan, projection);
  if (start && start->reduction) return true;
  for (int dim = projection->parallel_rank; dim < projection->rank; dim++)
    if (mapping_dims(projection->dims[dim].mapping) & second_dims(projection))
      return report_reordered(plan, projection, "so they may end at another point");
  return true;
}

// The rule `update-once`, in any storage. A step cannot be taken again once the carried value has moved on.
static bool check_steps_are_taken_once(const Plan *plan, const PlanNode *fby) {
  const PlanNode *producer = read_producer(node_value(fby));
  const PlanNode *stepper = fby->op->kind == OP_MAP_REDUCE ? producer : fby;
  for (int depth = fby->outer_count; second_dims(fby) && depth < stepper->loop_count; depth++)
    if (loop_repeats(stepper, depth) && fby->results[0].reads.count)
      return NODE_ERROR(plan, producer,
                        "loop \"%s\" runs over 'none' inside a %s loop, so it would repeat each step of %s",
                        stepper->loops[depth]->name, second_part_name(fby), node_name(plan, fby));
  return true;
}

static bool check_node(const Plan *plan, const PlanNode *node, const LoopWait *waits) {
  if (!check_loops_keep_to_one_part(plan, node) || !check_operands(plan, node, waits)) return false;
  if (node->kind != OP_FBY) return true;
  if (rule_applies(plan->context, RULE_STEP_FINISHED) && !check_carried_value_is_ready(plan, node, waits)) return false;
  return !rule_applies(plan->context, RULE_UPDATE_ONCE) || check_steps_are_taken_once(plan, node);
}

bool check_loops(const Plan *plan) {
  VEC_EACH (loop, plan->loops)
    if (((*loop)->depth == 0 && !check_uninterrupted(plan, *loop)) || !check_bounds_come_first(plan, *loop))
      return false;
  const LoopWait *waits = find_waits(plan);
  VEC_EACH (node, plan->nodes)
    if ((*node)->has_loops && !check_node(plan, *node, waits)) return false;
  if (!rule_applies(plan->context, RULE_SEQUENTIAL_ORDER)) return true;
  VEC_EACH (node, plan->nodes) {
    if ((*node)->kind == OP_FBY && !check_carried_order(plan, *node)) return false;
    if ((*node)->kind == OP_PROJ_LAST && !check_last_point(plan, *node)) return false;
  }
  return true;
}

bool plan_check_strict_order(const Plan *plan) {
  VEC_EACH (node, plan->nodes)
    if ((*node)->reduction && reduction_is_inexact((*node)->reduction) && is_reordered(*node))
      return report_reordered(plan, *node, "which rounds differently; '--fp strict' forbids that");
  return true;
}
