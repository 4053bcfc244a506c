// Rewrites the ops of a Sair program from a worklist, until none has a simpler form, and erases those that are unused.
#include "lowering/canonical/rewriter.h"

#include <string.h>

bool op_has_placeholder(const Op *op) {
  for (int dim = 0; dim < domain_rank(op); dim++)
    if (value_is(domain_range(op, dim), OP_PLACEHOLDER)) return true;
  return false;
}

void op_inherit_attrs(Context *context, Op *op, const Op *old) {
  for (int i = 0; i < old->attrs->count; i++) {
    NamedAttr entry = old->attrs->entries[i];
    bool is_decision = !strcmp(entry.name, "instances") || !strcmp(entry.name, "copies");
    if (!is_decision && !op_attr(op, entry.name)) op_set_attr(context, op, entry.name, entry.value);
  }
}

static void list(Rewriter *rewriter, Op *op) {
  if (!op || !op_has(op, IN_PROGRAM) || map_get(&rewriter->is_listed, op)) return;
  map_put(&rewriter->is_listed, op, op);
  VEC_PUSH(rewriter->scratch, &rewriter->worklist, op);
}

void rewriter_touch(Rewriter *rewriter, Op *op) {
  list(rewriter, op);
  for (int i = 0; i < op->operand_count; i++) list(rewriter, op_operand(op, i)->op);
  for (int i = 0; i < op->result_count; i++)
    FOR_EACH_USE (use, op_result(op, i)) list(rewriter, use->owner);
}

// The sequence visits an op's operands first, so all that lies below an effect, or below a `sequence`, may move it.
static void find_ops_that_order_effects(Rewriter *rewriter, const Plan *plan) {
  int effect_count = 0;
  VEC_EACH (node, plan->sequence) effect_count += (op_effects((*node)->op) & (READS | WRITES)) != 0;
  OpList pending = {0};
  VEC_EACH (node, plan->sequence)
    if (effect_count > 1 && ((*node)->decisions.has_sequence || op_effects((*node)->op) & (READS | WRITES)))
      VEC_PUSH(rewriter->scratch, &pending, (*node)->op);
  while (pending.count) {
    Op *op = VEC_POP(&pending);
    if (map_get(&rewriter->orders_effects, op)) continue;
    map_put(&rewriter->orders_effects, op, op);
    for (int i = 0; i < op->result_count; i++)
      FOR_EACH_USE (use, op_result(op, i)) VEC_PUSH(rewriter->scratch, &pending, use->owner);
  }
}

static void find_borrowed_names(Rewriter *rewriter, const Node *node) {
  const Decisions *decisions = &node->decisions;
  for (int i = 0; i < decisions->loop_count; i++)
    if (expr_contains(decisions->loops[i].iter, EXPR_NONE) || op_has_placeholder(node->op))
      map_put(&rewriter->borrowed_names, decisions->loops[i].name, node->op);
  for (int i = 0; i < decisions->storage_count; i++)
    if (decisions->storage[i].name) map_put(&rewriter->borrowed_names, decisions->storage[i].name, node->op);
}

static bool lends_a_name(const Rewriter *rewriter, const Op *op) {
  if (op->kind == OP_FROM_MEMREF) return map_get(&rewriter->borrowed_names, op_attr(op, "buffer_name")->string);
  for (int instance = 0; instance < instance_count(op); instance++) {
    Decisions decisions = op_decisions(rewriter->scratch, op, instance);
    for (int i = 0; i < decisions.loop_count; i++)
      if (map_get(&rewriter->borrowed_names, decisions.loops[i].name)) return true;
  }
  return false;
}

static bool is_dead(const Rewriter *rewriter, const Op *op) {
  if (!op_has(op, PURE) && op->kind != OP_FROM_MEMREF) return false;
  FOR_EACH_USE (use, op_result(op, 0))
    if (use->owner != op) return false;
  if (op->kind == OP_FBY && fby_value(op).value->op != op && fby_starts_empty_projection(op)) return false;
  return !lends_a_name(rewriter, op) && !(op_has(op, COMPUTES) && map_get(&rewriter->orders_effects, op));
}

static void simplify_mappings(Context *context, Op *op) {
  for (int i = 0; i < input_count(op); i++) {
    Input input = op_input(op, i);
    op_set_input(context, op, i, (Input){input.value, mapping_simplify(context, input.mapping)});
  }
}

static void rewrite(Rewriter *rewriter, Op *op) {
  simplify_mappings(rewriter->context, op);
  if (is_dead(rewriter, op)) {
    rewriter_touch(rewriter, op);
    op_erase(op);
  } else if (op->kind == OP_MAP) {
    simplify_map(rewriter, op);
  } else if (op->kind == OP_FBY || op_is_projection(op)) {
    simplify_alias(rewriter, op);
  }
}

void rewrite_program(const Plan *plan) {
  Arena *scratch = plan->arena;
  Rewriter rewriter = {.context = plan->context, .scratch = scratch};
  rewriter.is_listed = rewriter.orders_effects = rewriter.borrowed_names = (Map){.arena = scratch};
  find_ops_that_order_effects(&rewriter, plan);
  VEC_EACH (node, plan->nodes) find_borrowed_names(&rewriter, *node);
  FOR_EACH_OP (op, op_body(plan->program)) list(&rewriter, op);
  while (rewriter.worklist.count) {
    Op *op = VEC_POP(&rewriter.worklist);
    map_put(&rewriter.is_listed, op, NULL);
    if (op->block) rewrite(&rewriter, op);
  }
}
