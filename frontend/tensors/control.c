// Loops and branches on tensors, as `scf.for`, `scf.while` and `scf.if`. A size that is the same on both sides of a
// region's boundary stays the same Number; any other is read anew from the tensor that crosses.
#include "frontend/tensors/internal.h"

// How a tensor crosses: a null size is one that may differ.
static const Type *crossing_type(const Tensor *model) {
  return rank(model) ? tensor_type(model->t, model->element, model->shape) : element_ir_type(model->t, model->element);
}

static Value *value_out(Tensor *x, const Tensor *model) {
  return rank(x) ? tensor_value_as(x, crossing_type(model)) : number_value(tensor_read(x, NULL));
}

static Tensor *tensor_in(Value *value, const Tensor *model) {
  if (rank(model)) return tensor_of_value(model->t, model->element, model->shape, value);
  return tensor_scalar(model->element, number_of_value(model->t, model->element, value));
}

static void check_alike(const Tensor *first, const Tensor *second, const char *places) {
  if (first->element != second->element || rank(first) != rank(second))
    refuse(first->t, "needs one element type and one rank %s, but has %s and %s", places, tensor_spelling(first),
           tensor_spelling(second));
}

// Loops

static void find_models(Repeat *loop) {
  loop->first = ARENA_NEW(loop->t->arena, Tensor *, loop->count);
  for (int k = 0; k < loop->count; k++) {
    Tensor *model = loop->first[k] = ARENA_COPY(loop->t->arena, Tensor, loop->carried[k], 1);
    for (int dim = 0; loop->varying && dim < rank(model); dim++)
      if (loop->varying[k] >> dim & 1) model->shape.items[dim] = NULL;
  }
}

// Leaves room for one value in front.
static Value **carry_out(const Repeat *loop) {
  Value **values = ARENA_NEW(loop->t->arena, Value *, 1 + loop->count) + 1;
  for (int k = 0; k < loop->count; k++) {
    Tensor *x = loop->carried[k], *model = loop->first[k];
    check_alike(model, x, "in all trips");
    for (int dim = 0; dim < rank(x); dim++)
      if (model->shape.items[dim]) require_equal(model->shape.items[dim], size(x, dim), "sizes in all trips");
    values[k] = value_out(x, model);
  }
  return values;
}

void repeat_begin(Repeat *loop, Number trips) {
  TensorBuilder *t = loop->t = trips->t;
  find_models(loop);
  trips = number_now(convert(INDEX, trips));
  Value **inits = carry_out(loop), *end = number_value(trips), *zero = number_value(number_index(t, 0));
  loop->op = build_for_begin(&t->b, zero, end, number_value(number_index(t, 1)), inits, loop->count);
  NumberKey index = {NUMBER_VALUE, INDEX, .count = 1, .operands = &trips, .value = for_index(loop->op)};
  loop->index = number_intern(t, index, ANY_INTEGER);
  for (int k = 0; k < loop->count; k++) loop->carried[k] = tensor_in(for_carried(loop->op, k), loop->first[k]);
}

static void enter_while_region(Repeat *loop, int region) {
  Builder *b = &loop->t->b;
  *b = builder_at_end(b->context, block_append(b->context, &loop->op->regions[region]), b->loc);
  for (int k = 0; k < loop->count; k++)
    loop->carried[k] = tensor_in(block_add_argument(b->context, b->block, loop->op->results[k].type), loop->first[k]);
}

void while_begin(Repeat *loop, TensorBuilder *t) {
  loop->t = t;
  find_models(loop);
  Value **inits = carry_out(loop);
  loop->op = build_op(&t->b, (OpState){.kind = OP_WHILE,
                                       .operands = inits,
                                       .operand_count = loop->count,
                                       .result_types = value_types(t->arena, inits, loop->count),
                                       .result_count = loop->count,
                                       .region_count = 2});
  enter_while_region(loop, 0);
}

void while_test(Repeat *loop, Number condition) {
  Value **operands = carry_out(loop) - 1;
  operands[0] = number_value(convert(BOOL, condition));
  build_simple(&loop->t->b, OP_CONDITION, operands, 1 + loop->count, NULL);
  enter_while_region(loop, 1);
}

void repeat_end(Repeat *loop) {
  Builder *b = &loop->t->b;
  build_simple(b, OP_YIELD, carry_out(loop), loop->count, NULL);
  *b = builder_after(b->context, loop->op);
  for (int k = 0; k < loop->count; k++) loop->carried[k] = tensor_in(op_result(loop->op, k), loop->first[k]);
}

void repeat_abandon(Repeat *loop) {
  Builder *b = &loop->t->b;
  *b = builder_after(b->context, loop->op);
  op_erase(loop->op);
}

// Branches. The types of the results are known only at the end, so the arms are built in an op that has none.

void branch_begin(Branch *branch, Number condition) {
  branch->t = condition->t;
  branch->op = build_if_begin(&branch->t->b, number_value(convert(BOOL, condition)), NULL, 0);
}

void branch_else(Branch *branch) {
  Builder *b = &branch->t->b;
  branch->first = ARENA_COPY(branch->t->arena, Tensor *, branch->results, branch->count);
  b->block = block_append(b->context, &branch->op->regions[1]);
}

void branch_abandon(Branch *branch, Number spared, Doom doom) {
  Builder *b = &branch->t->b;
  Location loc = b->loc;
  *b = builder_after(b->context, branch->op);
  op_erase(branch->op);
  b->loc = doom.loc;
  require(spared, "%s", doom.message);
  b->loc = loc;
}

static Value **yield_from(const Branch *branch, int region, Tensor *const *results, const Tensor *models) {
  TensorBuilder *t = branch->t;
  t->b.block = branch->op->regions[region].first;
  Value **values = ARENA_NEW(t->arena, Value *, branch->count);
  for (int k = 0; k < branch->count; k++) values[k] = value_out(results[k], &models[k]);
  build_simple(&t->b, OP_YIELD, values, branch->count, NULL);
  return values;
}

void branch_end(Branch *branch) {
  TensorBuilder *t = branch->t;
  Tensor *models = ARENA_NEW(t->arena, Tensor, branch->count);
  for (int k = 0; k < branch->count; k++) {
    check_alike(branch->first[k], branch->results[k], "in both branches");
    models[k] = *branch->first[k];
    for (int dim = 0; dim < rank(&models[k]); dim++)
      if (size(branch->first[k], dim) != size(branch->results[k], dim)) models[k].shape.items[dim] = NULL;
  }
  yield_from(branch, 0, branch->first, models);
  Value **values = yield_from(branch, 1, branch->results, models);
  t->b = builder_after(t->b.context, branch->op);
  Op *op = build_op(&t->b, (OpState){.kind = OP_IF,
                                     .operands = &branch->op->operands[0].value,
                                     .operand_count = 1,
                                     .result_types = value_types(t->arena, values, branch->count),
                                     .result_count = branch->count,
                                     .region_count = 2});
  for (int region = 0; region < 2; region++) region_take(&op->regions[region], &branch->op->regions[region]);
  op_erase(branch->op);
  for (int k = 0; k < branch->count; k++) branch->results[k] = tensor_in(op_result(op, k), &models[k]);
}
