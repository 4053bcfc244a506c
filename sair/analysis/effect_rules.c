// `no-repeated-write` and `independent-iterations`: what loops may do to carried values, and to the memory that ops
// touch by themselves.
#include "sair/analysis/nests.h"
#include "sair/analysis/private_rules.h"
#include "sair/analysis/references.h"
#include "sair/analysis/stages.h"

// `no-repeated-write`
static bool check_not_repeated(const Plan *plan, const Node *node) {
  if (!mapping_contains(node->iters, EXPR_NONE)) return true;
  TouchList touches = {0};
  touches_collect(plan, node, &touches);
  VEC_EACH (touch, touches) {
    for (int depth = 0; touch->writes && depth < node->loop_count; depth++) {
      if (!loop_repeats(node, depth) || touch_is_private(plan, touch, node->loops[depth])) continue;
      NODE_ERROR(plan, node, "%s changes memory, so loop \"%s\" cannot run over 'none' and repeat it",
                 node_name(plan, node), node->loops[depth]->name);
      return touch->op != node->op && diag_note(plan->context->diags, touch->op->loc, "this would be repeated");
    }
  }
  return true;
}

bool is_split_reduction(const Result *result, const Loop *loop) {
  VEC_EACH (read, result->carriers)
    if ((*read)->user->reduction && loop_is_sequential(loop, (*read)->user)) return true;
  return false;
}

static bool check_not_carried(const Plan *plan, const Node *node, const Loop *loop) {
  bool passes_along = loop_is_sequential(loop, node) || loop_repeats(node, loop->depth);
  if (!passes_along || (node->kind == OP_FBY && (node->reduction || !node->results[0].reads.count))) return true;
  if (node->kind == OP_FBY)
    return NODE_ERROR(plan, node,
                      "loop \"%s\" cannot be marked '%s': %s passes a value from one iteration to the next, %s",
                      loop->name, mark_name(loop), node_name(plan, node),
                      "and is not a sum, a product, a minimum, a maximum or a bitwise fold used only at its end");
  return is_split_reduction(node_value(node)->result, loop) ||
         NODE_ERROR(plan, node, "loop \"%s\" cannot be marked '%s': %s keeps the value of its last iteration",
                    loop->name, mark_name(loop), node_name(plan, node));
}

// Lanes take turns at an array that they scatter to, and threads may have copies of it.
static TouchList touches_that_may_race(const Plan *plan, const Loop *loop) {
  TouchList all = touches_in(plan, loop), rest = {0};
  if (loop->parallel && !loop->private_copies) return all;
  Map scattered = {.arena = plan->arena};
  VEC_EACH (touch, all)
    if (touch->origin && touch_scatters(touch)) map_put(&scattered, touch->origin, touch);
  VEC_EACH (touch, all)
    if (!touch->origin || !map_get(&scattered, touch->origin)) VEC_PUSH(plan->arena, &rest, *touch);
  return rest;
}

bool check_marked_loop(const Plan *plan, const Loop *loop) {
  for (int is_fby = 1; is_fby >= 0; is_fby--) // An `fby` explains more than its projection does.
    VEC_EACH (node, loop->carried)
      if (((*node)->kind == OP_FBY) == is_fby && !check_not_carried(plan, *node, loop)) return false;
  Collision collision = touches_collide(plan, touches_that_may_race(plan, loop), loop);
  if (!collision.write) return true;
  Diagnostics *diags = plan->context->diags;
  NODE_ERROR(plan, collision.write->node, "loop \"%s\" cannot be marked '%s': %s", loop->name, mark_name(loop),
             "one iteration may write memory that another one uses");
  diag_note(diags, collision.write->op->loc, "this writes it");
  return collision.other != collision.write && diag_note(diags, collision.other->op->loc, "this may use it too");
}

bool check_effects(const Plan *plan) {
  VEC_EACH (node, plan->sequence)
    if (rule_applies(plan->context, RULE_NO_REPEATED_WRITE) && !check_not_repeated(plan, *node)) return false;
  VEC_EACH (loop, plan->loops) {
    if (rule_applies(plan->context, RULE_PRIVATE_UPDATES) && (*loop)->private_copies &&
        !check_private_copies(plan, *loop))
      return false;
    if (rule_applies(plan->context, RULE_INDEPENDENT_ITERATIONS) && loop_is_marked(*loop) &&
        !check_marked_loop(plan, *loop))
      return false;
  }
  return true;
}

// The ops of a cycle take turns by definition.
static bool carries_cycle(const Loop *loop) {
  VEC_EACH (node, loop->carried)
    if ((*node)->op->kind == OP_FBY && node_value(*node)->is_cut) return true;
  return false;
}

// Whether `loop` has left the op's points in order so far: a loop inside it runs over no earlier dimension along which
// they depend on each other.
static bool keeps_points_in_order(const Plan *plan, const Node *node, const Loop *loop) {
  uint64_t dims = loop_dims(node, loop->depth), earlier = (dims & -dims) - 1, overtaken = 0;
  for (int depth = loop->depth + 1; dims && depth < node->loop_count; depth++)
    overtaken |= loop_dims(node, depth) & earlier;
  MemoryUses uses = {0};
  if (overtaken) memory_uses_collect(plan->context, plan->arena, node->op, &uses);
  for (int dim = 0; dim < node->rank; dim++)
    if ((overtaken >> dim & 1) && !memory_uses_agree(uses, dim, uses, dim)) return false;
  return true;
}

static bool warn_of_loop(const Plan *plan, const Loop *loop) {
  Collision collision = touches_collide(plan, touches_in(plan, loop), loop);
  if (!collision.write) return false;
  const Node *writer = collision.write->node, *other = collision.other->node;
  if (writer == other ? keeps_points_in_order(plan, writer, loop) : carries_cycle(loop)) return false;
  diag_warning(plan->context->diags, writer->op->loc,
               "loop \"%s\" may change the order of accesses to memory that %s writes; it runs as written", loop->name,
               node_name(plan, writer));
  diag_note(plan->context->diags, collision.other->op->loc, "this may use that memory in another iteration");
  return true;
}

void warn_of_reordered_effects(const Plan *plan) {
  VEC_EACH (loop, plan->loops)
    if (warn_of_loop(plan, *loop)) return;
}
