// Makes the program what its plan already is: one op for each instance and each copy, wired as `operands` says.
//   %v = sair.map … {instances = [A, B], copies = [[C]]}    →    %v = sair.map … A    %v1 = sair.map … B
//                                                                %v2 = sair.copy %v C
#include "lowering/defaults/completion.h"

static const char *fresh_name(Completion *c, const char *stem, int *counter) {
  const char *name = NULL;
  do name = intern_string(c->context, arena_printf(c->arena, "%s_%d", stem, (*counter)++));
  while (map_get(&c->names, name));
  return name;
}

const char *fresh_loop_name(Completion *c) { return fresh_name(c, "loop", &c->loop_count); }
const char *fresh_buffer_name(Completion *c) { return fresh_name(c, "buffer", &c->buffer_count); }

Map named_buffers(const Plan *plan) {
  Map named = {.arena = plan->arena};
  VEC_EACH (node, plan->sequence)
    for (int i = 0; i < (*node)->decisions.storage_count; i++)
      if ((*node)->decisions.storage[i].name) map_put(&named, (*node)->decisions.storage[i].name, *node);
  return named;
}

static void write_node(const Completion *c, const Node *node, Op *op, int spacing) {
  Decisions decisions = node->decisions;
  decisions.has_sequence = true;
  decisions.sequence = (int64_t)node->sequence * spacing;
  decisions.expansion = default_expansion(op->kind);
  decisions.operands = decisions.copy_of = NULL;
  op_set_decisions(c->context, op, &decisions);
}

void write_decisions(const Completion *c, int spacing) {
  VEC_EACH (node, c->plan->sequence) write_node(c, *node, (*node)->op, spacing);
}

static bool has_several_sources(const Node *node) {
  return node->instance > 0 || node->decisions.operands || op_attr(node->op, "copies");
}

// The `fby` and the projection of a `map_reduce` have no op of their own.
static bool stands_for_op(const Node *node) { return node->op->kind != OP_MAP_REDUCE || node_computes(node); }

static Op *make_op(Completion *c, const Node *node) {
  Builder b = builder_after(c->context, node->op);
  if (node->is_copy) {
    Domain domain = {op_operand_values(c->arena, node->op, 0), node->rank, node->shape};
    return build_copy(&b, domain, input_identity(c->context, node->results[0].value, node->rank))->op;
  }
  if (node->instance == 0) return node->op;
  Op *clone = build_clone(&b, node->op, &(Map){.arena = c->arena});
  if (node_is_external(node))
    op_set_attr(c->context, clone, "buffer_name", attr_string(c->context, fresh_buffer_name(c)));
  return clone;
}

static Op *op_of(Op *const *ops, const Node *node) {
  return ops[stands_for_op(node) ? node->id : read_producer(node_value(node))->id];
}

static void rewire(Op *const *ops, const Node *node) {
  FOR_EACH_OPERAND (read, node) {
    const Node *producer = read_producer(read);
    int operand = node->is_copy ? (int)(read - node->reads) : read->operand;
    int result = producer->is_copy ? 0 : read->result->value->index;
    if (operand >= 0) use_set(&op_of(ops, node)->operands[operand], op_result(op_of(ops, producer), result));
  }
}

// Reads the starts off the program as it would be without decisions.
static void note_starts(Completion *c) {
  Plan *plain = plan_nodes(c->context, c->arena, c->program);
  c->has_failed |= !plan_order(plain);
  VEC_EACH (node, plain->nodes) {
    if (!node_is_projection(*node) || !stands_for_op(*node) || !projection_may_be_empty(*node)) continue;
    Read init = projection_init(plain, *node);
    if (!init.result) continue;
    map_put(&c->starts, (*node)->op, ARENA_COPY(c->arena, Input, (&(Input){init.result->value, init.mapping}), 1));
  }
}

void expand_instances(Completion *c) {
  const Plan *plan = c->plan;
  c->is_stale = resolve_placeholders(plan);
  VEC_EACH (node, plan->nodes) c->is_stale |= has_several_sources(*node);
  if (!c->is_stale) return;

  FOR_EACH_OP (op, op_body(c->program)) {
    op_set_attr(c->context, op, "copies", NULL);
    op_set_attr(c->context, op, "instances", NULL);
  }
  note_starts(c);
  Op **ops = ARENA_NEW(c->arena, Op *, plan->nodes.count);
  VEC_EACH (node, plan->nodes)
    if (stands_for_op(*node)) ops[(*node)->id] = make_op(c, *node);
  VEC_EACH (entry, plan->nodes) {
    const Node *node = *entry;
    rewire(ops, node);
    if (!stands_for_op(node)) continue;
    if (node_is_projection(node)) map_put(&c->starts, ops[node->id], map_get(&c->starts, node->op));
    if (node_computes(node)) write_node(c, node, ops[node->id], 1);
  }
}

void keep_starts(Completion *c) {
  VEC_EACH (node, c->plan->nodes) {
    const Input *init = map_get(&c->starts, (*node)->op);
    if (init && !projection_start(c->plan, *node)) start_from(c, *node, *init);
  }
}
