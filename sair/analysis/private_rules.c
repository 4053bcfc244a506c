#include "sair/analysis/private_rules.h"

#include "sair/analysis/aliasing.h"
#include "sair/analysis/stages.h"

// Why an array cannot have copies, and the op to blame. It has nulls if it can.
typedef struct {
  const Op *op;
  const char *reason;
} Objection;

static bool origins_may_overlap(const void *a, const void *b) { return !a || !b || a == b; }

static bool lives_in(const Result *result, const void *origin) {
  const Node *external = result->buffer ? result->buffer->external : NULL;
  return external && origins_may_overlap(result_origin(external->inputs[0].result), origin);
}

static const Node *user_of_values_in(const Plan *plan, const Loop *loop, const void *origin) {
  for (int i = loop->first->sequence; i <= loop->last->sequence; i++) {
    const Node *node = plan->sequence.items[i];
    if (!node_is_in(node, loop)) continue;
    FOR_EACH_VALUE_READ (read, node)
      if (lives_in(read->result, origin)) return node;
    for (int r = 0; r < node->result_count; r++)
      if (lives_in(&node->results[r], origin)) return node;
  }
  return NULL;
}

static Objection find_objection(const Plan *plan, const Loop *loop, const Touch *scatter) {
  if (!scatter->array || !scatter->input || read_producer(scatter->input)->kind != OP_FROM_SCALAR)
    return (Objection){scatter->op, "this stores to a view, or to a memref that is not from outside the program"};
  Update first = update_of(plan->arena, scatter->op);
  TouchList touches = touches_in(plan, loop);
  Map loads = {.arena = plan->arena};
  for (int i = touches.count - 1; i >= 0; i--) {
    const Touch *touch = &touches.items[i];
    if (!origins_may_overlap(touch->origin, scatter->origin)) continue;
    if (touch->array != scatter->array) return (Objection){touch->op, "this may use the same memory in another way"};
    if (map_get(&loads, touch->op)) continue;
    if (!touch->writes) return (Objection){touch->op, "this reads the array, and would miss what the copies hold"};
    Update update = update_of(plan->arena, touch->op);
    if (!update.load || !first.load)
      return (Objection){update.load ? scatter->op : touch->op,
                         "this is not a sum, a product, a minimum, a maximum or a bitwise fold into its element"};
    if (!updates_combine_alike(&update.reduction, &first.reduction))
      return (Objection){touch->op, "this updates the array by another operator"};
    map_put(&loads, update.load, touch);
  }
  const Node *user = user_of_values_in(plan, loop, scatter->origin);
  return user ? (Objection){user->op, "this uses a value that may be kept in the same memory"} : (Objection){0};
}

bool loop_only_updates(const Plan *plan, const Loop *loop, const Touch *scatter) {
  return !find_objection(plan, loop, scatter).op;
}

bool check_private_copies(const Plan *plan, const Loop *loop) {
  TouchList touches = touches_in(plan, loop);
  Map checked = {.arena = plan->arena};
  VEC_EACH (touch, touches) {
    if (!touch_scatters(touch) || (touch->array && map_get(&checked, touch->array))) continue;
    Objection objection = find_objection(plan, loop, touch);
    if (objection.op) {
      NODE_ERROR(plan, touch->node, "loop \"%s\" cannot keep private copies of an array that it does more than update",
                 loop->name);
      return diag_note(plan->context->diags, objection.op->loc, "%s", objection.reason);
    }
    map_put(&checked, touch->array, touch);
  }
  return true;
}
