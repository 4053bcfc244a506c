// Builds a plan stage by stage, and answers small questions about one.
#include "sair/analysis/nests.h"
#include "sair/analysis/stages.h"

Plan *plan_build(Context *context, Arena *arena, Op *program) {
  FOR_EACH_OP (op, op_body(program))
    if (!check_decision_form(context, arena, op)) return NULL;
  Plan *plan = plan_nodes(context, arena, program);
  if (!plan_order(plan) || !plan_loops(plan)) return NULL;
  plan_reductions(plan);
  if (!check_loops(plan) || !plan_classes(plan, PINS_IF_NAMED) || !plan_buffers(plan) || !check_storage(plan))
    return NULL;
  TouchList touches = touches_of_plan(plan);
  VEC_EACH (buffer, plan->buffers)
    if (!check_updates(plan, *buffer) || !check_boundary(plan, *buffer, touches)) return NULL;
  return check_effects(plan) ? plan : NULL;
}

int common_loop_count(const Node *a, const Node *b) {
  int count = 0;
  while (count < a->loop_count && count < b->loop_count && a->loops[count] == b->loops[count]) count++;
  return count;
}

// `mapping` is from the projection's domain to that of `fby`. Nested ones are followed outwards through their inits,
// until their sequential dimensions are all the projected ones.
static Node *outermost_start(const Plan *plan, Node *fby, const Mapping **mapping, uint64_t projected) {
  for (; fby->kind == OP_FBY; fby = read_producer(node_init(fby))) {
    uint64_t sequential = dims_through(*mapping, second_dims(fby));
    if (!sequential || (sequential & ~projected)) return NULL;
    projected &= ~sequential;
    *mapping = mapping_compose(plan->context, *mapping, node_init(fby)->mapping);
    if (!projected) return mapping_contains(*mapping, EXPR_NONE) ? NULL : fby;
  }
  return NULL;
}

// The nodes are in order, so the search stays between the two.
static bool depends_on(const Plan *plan, const Node *user, const Node *producer) {
  Map seen = {.arena = plan->arena};
  VEC(const Node *) pending = {0};
  if (user->id >= producer->id) VEC_PUSH(plan->arena, &pending, user);
  while (pending.count) {
    const Node *node = VEC_POP(&pending);
    if (node == producer) return true;
    FOR_EACH_OPERAND (read, node) {
      const Node *above = read_producer(read);
      if (read->is_cut || above->id < producer->id || map_get(&seen, above)) continue;
      map_put(&seen, above, above);
      VEC_PUSH(plan->arena, &pending, above);
    }
  }
  return false;
}

Read projection_init(const Plan *plan, const Node *projection) {
  const Read *operand = node_value(projection);
  const Mapping *mapping = operand->mapping;
  Node *start = outermost_start(plan, read_producer(operand), &mapping, second_dims(projection));
  VEC_EACH (read, operand->result->carriers) {
    if (start) break;
    mapping = mapping_compose(plan->context, operand->mapping, mapping_invert(plan->context, (*read)->mapping));
    start = outermost_start(plan, (*read)->user, &mapping, second_dims(projection));
    // In a rotation, the delay starts from the projection, and not the other way round.
    if (start && depends_on(plan, read_producer(node_init(start)), projection)) start = NULL;
  }
  return (Read){start, start ? node_init(start)->result : NULL, mapping, -1, false};
}

Node *projection_start(const Plan *plan, const Node *projection) { return projection_init(plan, projection).user; }

static const char *qualified_name(const Plan *plan, const Node *node, const Value *value) {
  const char *name = value && value->name ? arena_printf(plan->arena, "'%%%s'", value->name)
                                          : arena_printf(plan->arena, "the %s", node->op->name);
  if (node->is_copy) return arena_printf(plan->arena, "copy %d of %s", node->instance, name);
  return instance_count(node->op) > 1 ? arena_printf(plan->arena, "instance %d of %s", node->instance, name) : name;
}

const char *node_name(const Plan *plan, const Node *node) {
  return qualified_name(plan, node, node->result_count ? node->results[0].value : NULL);
}

const char *result_name(const Plan *plan, const Result *result) {
  return qualified_name(plan, result->node, result->value);
}
