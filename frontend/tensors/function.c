// The structure around the formulas: the function itself, and its loops and branches as `scf.for`, `scf.while` and
// `scf.if`. A size that is the same on both sides of a region's boundary stays the same Number. Any other size is read
// anew from the tensor that crosses the boundary.
#include "frontend/tensors/internal.h"

// The attributes that hold what the IR's type cannot: the name, the sign, and the type as the user knows it.
static const Attr *tensor_parameter_attrs(const char *name, const char *spelling, const Tensor *x) {
  Context *context = x->t->b.context;
  const ElementInfo *info = &elements[x->element];
  const Attr *sign = info->is_float || x->element == BOOL ? NULL : attr_unit(context);
  NamedAttr entries[] = {{"sair.label", attr_string(context, name)},
                         {"sair.type", attr_string(context, spelling)},
                         {info->is_unsigned ? "sair.unsigned" : "sair.signed", sign}};
  return attr_dict(context, entries, COUNT_OF(entries));
}

Tensor *function_argument(TensorBuilder *t, const char *name, const char *spelling, Element element, Numbers shape) {
  Value *value = block_add_argument(t->b.context, t->entry, tensor_type(t, element, shape));
  value->loc = t->b.loc;
  for (int dim = 0; dim < shape.count; dim++) {
    if (shape.items[dim]) continue;
    shape.items[dim] = dimension_of(t, value, dim, MAX_SYMBOLIC_SIZE);
    Value *size = number_value(shape.items[dim]);
    build_check(&t->b, CMPI_SLE, size, build_index(&t->b, MAX_SYMBOLIC_SIZE),
                "dimension %d of '%.200s' has the size {0}, but the limit is {1}", dim, name);
  }
  Tensor *x = tensor_of_value(t, element, shape, value);
  VEC_PUSH(t->arena, &t->argument_attrs, tensor_parameter_attrs(name, spelling, x));
  return x;
}

void function_result(const char *name, Tensor *x) {
  VEC_PUSH(x->t->arena, &x->t->results, tensor_value(x));
  VEC_PUSH(x->t->arena, &x->t->result_attrs, tensor_parameter_attrs(name, tensor_spelling(x), x));
}

static Op *finish_function(TensorBuilder *t, Op *func, const char *name) {
  Context *context = t->b.context;
  int argument_count = t->entry->arguments.count, result_count = t->results.count;
  build_simple(&t->b, OP_RETURN, t->results.items, result_count, NULL);
  const Type **inputs = value_types(t->arena, t->entry->arguments.items, argument_count);
  const Type **results = value_types(t->arena, t->results.items, result_count);
  op_set_attr(context, func, "sym_name", attr_string(context, name));
  op_set_attr(context, func, "function_type",
              attr_type(context, type_function(context, inputs, argument_count, results, result_count)));
  if (argument_count)
    op_set_attr(context, func, "arg_attrs", attr_array(context, t->argument_attrs.items, argument_count));
  if (result_count) op_set_attr(context, func, "res_attrs", attr_array(context, t->result_attrs.items, result_count));
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = func->loc, .region_count = 1});
  op_move(func, block_append(context, module->regions), NULL);
  return module;
}

// This is a function of its own, so that the jump clobbers none of its caller's variables.
static bool try_building(TensorBuilder *t, void (*build)(TensorBuilder *, Arena *, void *), void *data) {
  if (setjmp(t->refused)) return false;
  build(t, t->arena, data);
  return true;
}

Op *build_tensor_function(Context *context, Location loc, const char *name,
                          void (*build)(TensorBuilder *t, Arena *scratch, void *data), void *data) {
  Arena *scratch = arena_child(context->arena);
  Op *func = op_create(context, &(OpState){.kind = OP_FUNC, .loc = loc, .region_count = 1});
  TensorBuilder *t = ARENA_NEW(scratch, TensorBuilder, 1);
  t->arena = t->keys.arena = t->numbers.arena = t->stretches.arena = scratch;
  t->entry = block_append(context, func->regions);
  t->b = builder_at_end(context, t->entry, loc);
  Op *module = try_building(t, build, data) ? finish_function(t, func, name) : NULL;
  arena_destroy(scratch);
  return module;
}

// Tensors that cross a region's boundary. A pattern is a tensor that stands only for an element and a shape, in which a
// null size may differ from one crossing to the next.

static const Type *crossing_type(const Tensor *pattern) {
  return rank(pattern) ? tensor_type(pattern->t, pattern->element, pattern->shape)
                       : element_ir_type(pattern->t, pattern->element);
}

static Value *value_out(Tensor *x, const Tensor *pattern) {
  return rank(x) ? tensor_value_as(x, crossing_type(pattern)) : number_value(tensor_read(x, NULL));
}

static Tensor *tensor_in(Value *value, const Tensor *pattern) {
  if (rank(pattern)) return tensor_of_value(pattern->t, pattern->element, pattern->shape, value);
  return tensor_scalar(pattern->element, number_of_value(pattern->t, pattern->element, value));
}

static void check_alike(const Tensor *first, const Tensor *second, const char *places) {
  if (first->element != second->element || rank(first) != rank(second))
    refuse(first->t, "needs one element type and one rank %s, but has %s and %s", places, tensor_spelling(first),
           tensor_spelling(second));
}

// Loops

static void find_patterns(TensorLoop *loop) {
  loop->first = ARENA_NEW(loop->t->arena, Tensor *, loop->count);
  for (int k = 0; k < loop->count; k++) {
    Tensor *pattern = loop->first[k] = ARENA_COPY(loop->t->arena, Tensor, loop->carried[k], 1);
    for (int dim = 0; loop->varying && dim < rank(pattern); dim++)
      if (loop->varying[k] >> dim & 1) pattern->shape.items[dim] = NULL;
  }
}

// Returns the values of the carried tensors, in an array that has room for one more value in front.
static Value **carry_out(const TensorLoop *loop) {
  Value **values = ARENA_NEW(loop->t->arena, Value *, 1 + loop->count) + 1;
  for (int k = 0; k < loop->count; k++) {
    Tensor *x = loop->carried[k], *pattern = loop->first[k];
    check_alike(pattern, x, "in all trips");
    for (int dim = 0; dim < rank(x); dim++)
      if (pattern->shape.items[dim]) require_equal(pattern->shape.items[dim], size(x, dim), "sizes in all trips");
    values[k] = value_out(x, pattern);
  }
  return values;
}

void repeat_begin(TensorLoop *loop, Number trips) {
  TensorBuilder *t = loop->t = trips->t;
  find_patterns(loop);
  trips = number_now(convert(INDEX, trips));
  Value **inits = carry_out(loop), *end = number_value(trips), *zero = number_value(number_index(t, 0));
  loop->op = build_for_begin(&t->b, zero, end, number_value(number_index(t, 1)), inits, loop->count);
  NumberKey index = {NUMBER_VALUE, INDEX, .count = 1, .operands = &trips, .value = for_index(loop->op)};
  loop->index = number_intern(t, index, ANY_INTEGER);
  for (int k = 0; k < loop->count; k++) loop->carried[k] = tensor_in(for_carried(loop->op, k), loop->first[k]);
}

static void enter_while_region(TensorLoop *loop, int region) {
  Builder *b = &loop->t->b;
  *b = builder_at_end(b->context, block_append(b->context, &loop->op->regions[region]), b->loc);
  for (int k = 0; k < loop->count; k++)
    loop->carried[k] = tensor_in(block_add_argument(b->context, b->block, loop->op->results[k].type), loop->first[k]);
}

void while_begin(TensorLoop *loop, TensorBuilder *t) {
  loop->t = t;
  find_patterns(loop);
  Value **inits = carry_out(loop);
  loop->op = build_op(&t->b, (OpState){.kind = OP_WHILE,
                                       .operands = inits,
                                       .operand_count = loop->count,
                                       .result_types = value_types(t->arena, inits, loop->count),
                                       .result_count = loop->count,
                                       .region_count = 2});
  enter_while_region(loop, 0);
}

void while_test(TensorLoop *loop, Number condition) {
  Value **operands = carry_out(loop) - 1;
  operands[0] = number_value(convert(BOOL, condition));
  build_simple(&loop->t->b, OP_CONDITION, operands, 1 + loop->count, NULL);
  enter_while_region(loop, 1);
}

void repeat_end(TensorLoop *loop) {
  Builder *b = &loop->t->b;
  build_simple(b, OP_YIELD, carry_out(loop), loop->count, NULL);
  *b = builder_after(b->context, loop->op);
  for (int k = 0; k < loop->count; k++) loop->carried[k] = tensor_in(op_result(loop->op, k), loop->first[k]);
}

void repeat_abandon(TensorLoop *loop) {
  Builder *b = &loop->t->b;
  *b = builder_after(b->context, loop->op);
  op_erase(loop->op);
}

// Branches. The types of the results are known only at the end, so the arms are built in an op without results.

void branch_begin(TensorBranch *branch, Number condition) {
  branch->t = condition->t;
  branch->op = build_if_begin(&branch->t->b, number_value(convert(BOOL, condition)), NULL, 0);
}

void branch_else(TensorBranch *branch) {
  Builder *b = &branch->t->b;
  branch->first = ARENA_COPY(branch->t->arena, Tensor *, branch->results, branch->count);
  b->block = block_append(b->context, &branch->op->regions[1]);
}

void branch_abandon(TensorBranch *branch, Number takes_other, CertainFault fault) {
  Builder *b = &branch->t->b;
  Location loc = b->loc;
  *b = builder_after(b->context, branch->op);
  op_erase(branch->op);
  b->loc = fault.loc;
  require(takes_other, "%s", fault.message);
  b->loc = loc;
}

static Value **yield_from(const TensorBranch *branch, int region, Tensor *const *results, const Tensor *patterns) {
  TensorBuilder *t = branch->t;
  t->b.block = branch->op->regions[region].first;
  Value **values = ARENA_NEW(t->arena, Value *, branch->count);
  for (int k = 0; k < branch->count; k++) values[k] = value_out(results[k], &patterns[k]);
  build_simple(&t->b, OP_YIELD, values, branch->count, NULL);
  return values;
}

void branch_end(TensorBranch *branch) {
  TensorBuilder *t = branch->t;
  Tensor *patterns = ARENA_NEW(t->arena, Tensor, branch->count);
  for (int k = 0; k < branch->count; k++) {
    check_alike(branch->first[k], branch->results[k], "in both branches");
    patterns[k] = *branch->first[k];
    for (int dim = 0; dim < rank(&patterns[k]); dim++)
      if (size(branch->first[k], dim) != size(branch->results[k], dim)) patterns[k].shape.items[dim] = NULL;
  }
  yield_from(branch, 0, branch->first, patterns);
  Value **values = yield_from(branch, 1, branch->results, patterns);
  t->b = builder_after(t->b.context, branch->op);
  Op *op = build_op(&t->b, (OpState){.kind = OP_IF,
                                     .operands = (Value *[]){if_condition(branch->op)},
                                     .operand_count = 1,
                                     .result_types = value_types(t->arena, values, branch->count),
                                     .result_count = branch->count,
                                     .region_count = 2});
  for (int region = 0; region < 2; region++) region_take(&op->regions[region], &branch->op->regions[region]);
  op_erase(branch->op);
  for (int k = 0; k < branch->count; k++) branch->results[k] = tensor_in(op_result(op, k), &patterns[k]);
}
