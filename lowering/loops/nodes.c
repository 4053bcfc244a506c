// The code of one compute node, for the current point of its loops.
#include "lowering/checks/checks.h"
#include "lowering/loops/private_copies.h"
#include "lowering/loops/splits.h"

static void write_result(Emitter *e, Node *node, int index, Value *value) {
  access_store(e, write_access(e->plan, &node->results[index]), value);
}

static Value **read_inputs(Emitter *e, const Node *node) {
  Value **values = ARENA_NEW(e->arena, Value *, node->input_count);
  for (int i = 0; i < node->input_count; i++) values[i] = emit_read(e, &node->inputs[i]);
  return values;
}

// As when `C = C + …` starts from the contents of C, under one buffer name, and accumulates in C, under another.
static bool is_same_element(Emitter *e, Access from, Access to) {
  if (!from.buffer || !to.buffer || from.index != to.index) return false;
  if (!from.buffer->external || !to.buffer->external) return from.buffer == to.buffer;
  return emit_read(e, &from.buffer->external->inputs[0]) == emit_read(e, &to.buffer->external->inputs[0]);
}

static void emit_copy(Emitter *e, Node *node) {
  Access from = read_access(e->plan, &node->inputs[0]), to = write_access(e->plan, node->results);
  if (!is_same_element(e, from, to)) access_store(e, to, access_load(e, from));
}

// Adds the accesses of `op` to `copies`, beside its values.
static void clone_op(Emitter *e, const Op *op, Map *copies) {
  Op *clone = build_clone(&e->b, op, copies);
  for (const Op *part = op, *twin = clone; part; part = walk_next(op, part), twin = walk_next(clone, twin))
    if (part->kind == OP_LOAD || part->kind == OP_STORE) map_put(copies, part, twin);
}

static void emit_map(Emitter *e, Node *node) {
  const Op *op = node->op;
  Map copies = {.arena = e->arena};
  for (int dim = 0; dim < node->rank; dim++) {
    if (!body_coordinate(op, dim)->first_use) continue;
    Axis axis = expr_axis(e, node->point->exprs[dim]);
    map_put(&copies, body_coordinate(op, dim), axis_coordinate(&e->b, &axis));
  }
  for (int i = 0; i < node->input_count; i++)
    if (body_input(op, i)->first_use) map_put(&copies, body_input(op, i), emit_read(e, &node->inputs[i]));
  const LoopSkeleton *early = map_get(&e->early_assertions, node);
  FOR_EACH_OP (inner, op_body(op))
    if (inner->next && !(early && inner->kind == OP_ASSERT && skeleton_needs(early, inner)))
      clone_op(e, inner, &copies);
  emit_scatters(e, node, &copies);
  for (int r = 0; r < node->result_count; r++) {
    write_result(e, node, r, value_copy(&copies, body_result(op, r)));
    const Partial *partial = map_get(&e->partials, &node->results[r]);
    if (partial) partial_note_update(e, partial, &copies);
  }
}

static Value **layout_positions(Emitter *e, const Node *node) {
  return emit_positions(e, mapping_compose(e->context, node->point, op_attr(node->op, "layout")->mapping));
}

void emit_node(Emitter *e, Node *node) {
  Builder *b = &e->b;
  b->loc = node->op->loc;
  if (node->kind == OP_MAP) {
    emit_map(e, node);
    return;
  }
  if (node->kind == OP_COPY) {
    emit_copy(e, node);
    return;
  }
  Value **inputs = read_inputs(e, node);
  switch (node->kind) {
  case OP_LOAD_FROM_MEMREF: write_result(e, node, 0, build_load(b, inputs[0], layout_positions(e, node))); break;
  case OP_STORE_TO_MEMREF: build_store(b, inputs[1], inputs[0], layout_positions(e, node)); break;
  case OP_SAIR_ALLOC:
    write_result(e, node, 0, build_alloc(b, OP_ALLOC, node->results->value->type->element, inputs));
    break;
  default: build_simple(b, OP_DEALLOC, inputs, 1, NULL);
  }
}
