// The body of a Sair op is a slice of its statement: the ops that it is there for, and all that they compute with, from
// whichever level of the nest. The slice ends at coordinates, constants, and whatever an input gives.
#include "lowering/raise/body.h"

#include <stdlib.h>

static Body *body_create(Program *p, Builder b) {
  return ARENA_COPY(p->arena, Body, &((Body){p, .b = b, .copies.arena = p->arena, .arguments.arena = p->arena}), 1);
}

Body *body_open_outside(Program *p) { return body_create(p, p->outside); }

Body *body_open(Program *p, Dims dims, Location loc) {
  Body *body = body_create(p, p->inside);
  body->dims = dims;
  body->b = builder_at_end(p->context, block_append(p->context, &body->region), loc);
  for (int i = 0; i < dims.count; i++) {
    Value *index = for_index(dims.items[i]->loop);
    Value *coordinate = block_add_argument(p->context, body->region.first, index->type);
    coordinate->name = index->name;
    map_put(&body->copies, index, coordinate);
  }
  return body;
}

Value *body_add_input(Body *body, Input input) {
  VEC_PUSH(body->program->arena, &body->inputs, input);
  return block_add_argument(body->program->context, body->region.first, input.value->type->element);
}

static Value *share_input(Body *body, Input input) {
  const void *key = intern_bytes(body->program->context, &input, sizeof input);
  if (!map_get(&body->arguments, key)) map_put(&body->arguments, key, body_add_input(body, input));
  return map_get(&body->arguments, key);
}

// Null if the body has to compute it.
static Value *find_given(Body *body, Value *value) {
  Program *p = body->program;
  if (!body->region.first) return op_defines_inside(p->statement->root, value) ? NULL : value;
  if (value_is(value, OP_CONSTANT)) {
    Builder start = builder_at_start(p->context, body->region.first, value->op->loc);
    return build_clone(&start, value->op, &body->copies)->results;
  }
  if (value->op && value->op == body->own_part) return NULL;
  Input input = input_for(p, &body->dims, value);
  return input.value ? share_input(body, input) : NULL;
}

static void add_op(Body *body, OpList *slice, Op *op) {
  if (map_get(&body->copies, op)) return;
  map_put(&body->copies, op, op);
  VEC_PUSH(body->program->arena, slice, op);
}

static void add_value(Body *body, OpList *slice, Value *value) {
  if (map_get(&body->copies, value)) return;
  Value *given = find_given(body, value);
  if (given)
    map_put(&body->copies, value, given);
  else
    add_op(body, slice, value->op);
}

static bool is_fetched(const Body *body, const Op *op) {
  const ArrayRead *read = map_get(&body->program->statement->read_of, op);
  return read && read->fetch != FETCH_LOAD;
}

// The op after `op` inside `root`, passing over the inside of what an input replaces.
static Op *walk_computed(const Body *body, const Op *root, const Op *op) {
  return is_fetched(body, op) ? walk_skip(root, op) : walk_next(root, op);
}

static void add_operands(Body *body, OpList *slice, Op *root) {
  for (const Op *op = root; op; op = walk_computed(body, root, op))
    for (int i = 0; !is_fetched(body, op) && i < op->operand_count; i++)
      if (op == root || !op_defines_inside(root, op_operand(op, i))) add_value(body, slice, op_operand(op, i));
}

static void copy_op(Body *body, Op *root) {
  Op *copy = build_clone(&body->b, root, &body->copies);
  for (const Op *op = root; op; op = walk_computed(body, root, op))
    if (is_fetched(body, op))
      op_replace(value_copy(&body->copies, op->results)->op, (Value *[]){find_given(body, op->results)});
  WALK_OPS_FROM (op, copy) op->is_in_bounds &= !body->rechecks;
}

static int compare_places(const void *a, const void *b) { return (*(Op *const *)a)->id - (*(Op *const *)b)->id; }

void body_copy(Body *body, OpList ops, Value **values, int count) {
  OpList slice = {0};
  VEC_EACH (op, ops) add_op(body, &slice, *op);
  for (int i = 0; i < count; i++) add_value(body, &slice, values[i]);
  for (int i = 0; i < slice.count; i++) add_operands(body, &slice, slice.items[i]);
  if (slice.count) qsort((void *)slice.items, (size_t)slice.count, sizeof *slice.items, compare_places);
  VEC_EACH (op, slice) copy_op(body, *op);
  for (int i = 0; i < count; i++) values[i] = value_copy(&body->copies, values[i]);
}

void body_copy_guarded(Body *body, Dim *around, DimSet guard, OpList ops, Value **values, Value **others, int count) {
  if (!guard) {
    body_copy(body, ops, values, count);
    return;
  }
  Builder *b = &body->b;
  Arena *arena = body->program->arena;
  Dims loops = dims_in(around, guard);
  Value *has_point = build_bool(b, true);
  for (int i = 0; i < loops.count; i++) {
    Value **bounds = op_operand_values(arena, loops.items[i]->loop, 0);
    body_copy(body, (OpList){0}, bounds, 2);
    has_point = build_binary(b, OP_ANDI, has_point, build_compare(b, CMPI_SLT, bounds[0], bounds[1]));
  }
  Op *branch = build_if_begin(b, has_point, value_types(arena, values, count), count);
  body_copy(body, ops, values, count);
  build_else(b, branch, values);
  for (int i = 0; i < count; i++) values[i] = others ? others[i] : build_constant(b, values[i]->type, 0);
  build_if_end(b, branch, values);
  for (int i = 0; i < count; i++) values[i] = op_result(branch, i);
}

Op *body_close(Body *body, OpKind kind, int parallel_rank, Value *const *results, int count) {
  Program *p = body->program;
  Domain domain = domain_of(p, &body->dims, parallel_rank);
  p->inside.loc = body->b.loc;
  if (kind == OP_COPY && count == 1 && !body->region.first->first && results[0]->index >= body->dims.count)
    return build_copy(&p->inside, domain, body->inputs.items[results[0]->index - body->dims.count])->op;
  build_simple(&body->b, OP_SAIR_RETURN, results, count, NULL);
  Op *op = build_domain_op(&p->inside, kind == OP_COPY ? OP_MAP : kind, domain, body->inputs.items, body->inputs.count,
                           value_types(p->arena, results, count), count);
  op->regions[0].first = op->regions[0].last = NULL;
  region_take(op->regions, &body->region);
  return op;
}
