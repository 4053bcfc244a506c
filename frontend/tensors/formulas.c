// A formula to a `linalg.generic`. Its affine reads become the operands, and the rest of it the body.
//   reduce(F32, (i), ADD, (k), at(x, 2·i + k))      ins(%x, %window) outs(%zeros), maps (2·i + k), (k) and (i)
// No operand has `k` as a subscript by itself, so an empty tensor `%window` is there to give its extent.
#include "frontend/tensors/internal.h"

#include "sair/dialects/dialects.h"

#include <string.h>

Number loop_over(Number extent) { return number_fresh(extent->t, NUMBER_LOOP, INDEX, checked_size(extent)); }

Numbers loops_over(Numbers extents) {
  for (int i = 0; i < extents.count; i++) extents.items[i] = loop_over(extents.items[i]);
  return extents;
}

Number loop_extent(Number loop) {
  if (loop->key.kind != NUMBER_LOOP) refuse(loop->t, "takes another number for a loop");
  return number_operand(loop, 0);
}

Numbers loop_extents(Numbers loops) {
  for (int i = 0; i < loops.count; i++) loops.items[i] = loop_extent(loops.items[i]);
  return loops;
}

typedef struct {
  Value *value;
  const AffineMap *map;
  Number element; // That the body's argument stands for, or null.
} NestOperand;

typedef struct {
  TensorBuilder *t;
  Numbers loops;
  int parallel_count;
  VEC(NestOperand) operands;
  uint32_t has_extent; // A bit for each loop that is a subscript by itself.
} Nest;

// Null if `x` is not affine in the loops.
static const AffineExpr *affine_of(const Nest *nest, Number x) {
  Context *context = nest->t->b.context;
  if (number_is_constant(x)) return affine_leaf(context, AFFINE_CONSTANT, x->key.constant);
  for (int loop = 0; loop < nest->loops.count; loop++)
    if (x == nest->loops.items[loop]) return affine_leaf(context, AFFINE_DIM, loop);
  if (number_is_op(x, OP_FLOORDIVSI) && number_is_constant(number_operand(x, 1))) {
    const AffineExpr *dividend = affine_of(nest, number_operand(x, 0));
    return dividend ? affine_binary(context, AFFINE_FLOORDIV, dividend, affine_of(nest, number_operand(x, 1))) : NULL;
  }
  if (x->key.kind != NUMBER_SUM) return NULL;
  const AffineExpr *sum = NULL;
  for (int i = 0; i < x->key.count; i++) {
    const AffineExpr *term = affine_of(nest, number_operand(x, i));
    if (!term) return NULL;
    if (x->key.coefficients[i] != 1)
      term = affine_binary(context, AFFINE_MUL, term, affine_leaf(context, AFFINE_CONSTANT, x->key.coefficients[i]));
    sum = sum ? affine_binary(context, AFFINE_ADD, sum, term) : term;
  }
  if (!x->key.constant) return sum;
  return affine_binary(context, AFFINE_ADD, sum, affine_leaf(context, AFFINE_CONSTANT, x->key.constant));
}

static void add_operand(Nest *nest, Value *value, const AffineMap *map, Number element) {
  for (int dim = 0; dim < map->count; dim++)
    if (map->results[dim]->kind == AFFINE_DIM) nest->has_extent |= 1U << map->results[dim]->value;
  VEC_PUSH(nest->t->arena, &nest->operands, (NestOperand){value, map, element});
}

// An operand is read at every point, and a static size is verified. So a read that may leave its tensor stays in the
// body, where it is a fault only if it runs.
static bool suits_operand(Number subscript, Number size, bool is_guarded) {
  if (subscript->key.kind == NUMBER_LOOP) return known_equal(loop_extent(subscript), size);
  return (!is_guarded && !number_is_constant(size)) || subscript_is_inside(subscript, size);
}

static bool add_read(Nest *nest, Number read, bool is_guarded) {
  Tensor *x = read->key.tensor;
  const AffineExpr *results[MAX_RANK];
  for (int dim = 0; dim < rank(x); dim++) {
    results[dim] = affine_of(nest, number_operand(read, dim));
    if (!results[dim] || !suits_operand(number_operand(read, dim), size(x, dim), is_guarded)) return false;
  }
  add_operand(nest, tensor_value(x), affine_map(nest->t->b.context, nest->loops.count, 0, results, rank(x)), read);
  return true;
}

static void add_reads(Nest *nest, Number x, bool is_guarded) {
  if (!x->has_reads || number_is_hoisted(x) || x->state->visit == x->t->visit) return;
  x->state->visit = x->t->visit;
  if (x->key.kind == NUMBER_READ && add_read(nest, x, is_guarded)) return;
  for (int i = 0; i < x->key.count; i++)
    add_reads(nest, number_operand(x, i), is_guarded || (i && x->key.kind == NUMBER_GUARD));
}

static void add_missing_extents(Nest *nest) {
  Numbers extents = {0};
  int64_t loops[MAX_RANK];
  for (int loop = nest->parallel_count; loop < nest->loops.count; loop++) {
    if (nest->has_extent >> loop & 1) continue;
    loops[extents.count] = loop;
    numbers_push(&extents, loop_extent(nest->loops.items[loop]));
  }
  if (!extents.count) return;
  const AffineMap *map = map_of_dims(nest->t->b.context, nest->loops.count, loops, extents.count);
  add_operand(nest, tensor_value(tensor_empty(nest->t, BOOL, extents)), map, NULL);
}

static Op *build_nest(const Nest *nest, int result_count) {
  static const char *const kinds[] = {"#linalg.iterator_type<reduction>", "#linalg.iterator_type<parallel>"};
  TensorBuilder *t = nest->t;
  Context *context = t->b.context;
  int count = nest->operands.count, input_count = count - result_count;
  Value **operands = ARENA_NEW(t->arena, Value *, count);
  const Attr **maps = ARENA_NEW(t->arena, const Attr *, count), *iterators[MAX_RANK];
  for (int i = 0; i < count; i++) {
    operands[i] = nest->operands.items[i].value;
    maps[i] = attr_affine_map(context, nest->operands.items[i].map);
  }
  for (int loop = 0; loop < nest->loops.count; loop++) {
    const char *kind = kinds[loop < nest->parallel_count];
    iterators[loop] = attr_text(context, ATTR_OPAQUE, kind, strlen(kind));
  }
  Op *op = build_op(&t->b, (OpState){.kind = OP_LINALG_GENERIC,
                                     .operands = operands,
                                     .operand_count = count,
                                     .result_types = value_types(t->arena, operands + input_count, result_count),
                                     .result_count = result_count,
                                     .region_count = 1});
  op_set_attr(context, op, "indexing_maps", attr_array(context, maps, count));
  op_set_attr(context, op, "iterator_types", attr_array(context, iterators, nest->loops.count));
  op_set_segments(context, op, (int64_t[]){input_count, result_count}, 2);
  return op;
}

static void build_body(const Nest *nest, Op *op, const Fold *folds) {
  Builder *b = &nest->t->b;
  *b = builder_at_end(b->context, block_append(b->context, op->regions), b->loc);
  VEC_EACH (operand, nest->operands) {
    Value *argument = block_add_argument(b->context, b->block, operand->value->type->element);
    if (operand->element) operand->element->state->value = argument;
  }
  for (int loop = 0; loop < nest->loops.count; loop++)
    nest->loops.items[loop]->state->value = build_linalg_index(b, loop);
  Value **results = ARENA_NEW(nest->t->arena, Value *, op->result_count);
  for (int k = 0; k < op->result_count; k++) results[k] = number_value(folds[k].next);
  build_simple(b, OP_LINALG_YIELD, results, op->result_count, NULL);
  FOR_EACH_OP_REVERSED (inner, b->block)
    if (op_has(inner, PURE) && inner->result_count && !op_is_used(inner)) op_erase(inner);
  *b = builder_after(b->context, op);
}

// Each `result` comes as the init. An accumulator may be null.
static void build_folds(Numbers loops, Numbers reduced, Fold *folds, int count) {
  TensorBuilder *t = folds->next->t;
  Nest nest = {.t = t, .loops = numbers_join(loops, reduced), .parallel_count = loops.count};
  t->visit++;
  for (int k = 0; k < count; k++) add_reads(&nest, folds[k].next, false);
  add_missing_extents(&nest);
  const AffineMap *written = map_identity(t->b.context, nest.loops.count, loops.count);
  for (int k = 0; k < count; k++) add_operand(&nest, tensor_value(folds[k].result), written, folds[k].accumulator);
  Op *op = build_nest(&nest, count);
  build_body(&nest, op, folds);
  for (int k = 0; k < count; k++)
    folds[k].result = tensor_of_value(t, folds[k].result->element, loop_extents(loops), op_result(op, k));
}

static bool is_whole_tensor(Number x, Numbers loops) {
  if (x->key.kind != NUMBER_READ || x->key.count != loops.count) return false;
  for (int dim = 0; dim < loops.count; dim++)
    if (number_operand(x, dim) != loops.items[dim] ||
        !known_equal(size(x->key.tensor, dim), loop_extent(loops.items[dim])))
      return false;
  return true;
}

Tensor *tabulate(Element element, Numbers loops, Number value) {
  value = convert(element, value);
  if (is_whole_tensor(value, loops)) return value->key.tensor;
  Fold only = {.next = value, .result = tabulate_known(element, loops, value)};
  if (only.result) return only.result;
  only.result = tensor_empty(value->t, element, loop_extents(loops));
  build_folds(loops, NO_NUMBERS, &only, 1);
  return only.result;
}

Number accumulator_from(Number start) { return number_fresh(start->t, NUMBER_VARIABLE, start->key.element, start); }

void fold(Numbers loops, Numbers reduced, Fold *folds, int count) {
  for (int k = 0; k < count; k++) folds[k].next = convert(folds[k].accumulator->key.element, folds[k].next);
  if (fold_known(loops, reduced, folds, count)) return;
  for (int k = 0; k < count; k++)
    folds[k].result = tabulate(folds[k].next->key.element, loops, number_operand(folds[k].accumulator, 0));
  build_folds(loops, reduced, folds, count);
}

static Number identity_of(TensorBuilder *t, Operator op, Element element) {
  if (op == MINIMUM) return number_highest(t, element);
  if (op == MAXIMUM) return number_lowest(t, element);
  return number_integer(t, element, op == AND ? -1 : op == MUL);
}

Tensor *reduce(Element element, Numbers loops, Operator op, Numbers reduced, Number value) {
  if (!reduced.count) return tabulate(element, loops, value);
  Number total = accumulator_from(identity_of(value->t, op, value->key.element));
  Fold only = {.accumulator = total, .next = number_operate(op, OPERAND(total), OPERAND(value))};
  fold(loops, reduced, &only, 1);
  return tensor_convert(element, only.result);
}

Number previous_element(Tensor *x) { return number_fresh(x->t, NUMBER_VARIABLE, elements[x->element].computed, NULL); }

Tensor *scatter(Tensor *x, Numbers loops, Numbers subscripts, Number previous, Number value) {
  TensorBuilder *t = x->t;
  Op *nest[MAX_RANK];
  Value *whole = tensor_value(x), *zero = number_value(number_index(t, 0)), *one = number_value(number_index(t, 1));
  for (int i = 0; i < loops.count; i++) {
    nest[i] = build_for_begin(&t->b, zero, number_value(loop_extent(loops.items[i])), one, &whole, 1);
    loops.items[i]->state->value = for_index(nest[i]);
    whole = for_carried(nest[i], 0);
  }
  Tensor *current = tensor_of_value(t, x->element, x->shape, whole);
  if (previous) previous->state->value = number_value(at(current, subscripts));
  whole = tensor_value(tensor_set(current, subscripts, value));
  for (int i = loops.count - 1; i >= 0; i--) {
    build_for_end(&t->b, nest[i], &whole);
    whole = nest[i]->results;
  }
  return tensor_of_value(t, x->element, x->shape, whole);
}

Tensor *tensor_convert(Element element, Tensor *x) {
  if (element == x->element) return x;
  Numbers i = loops_over(x->shape);
  return tabulate(element, i, at(x, i));
}

Tensor *tensor_transpose(Tensor *x, const int *order) {
  Numbers i = loops_over(x->shape), loops = i;
  for (int dim = 0; dim < rank(x); dim++) loops.items[dim] = i.items[order[dim]];
  return tabulate(x->element, loops, at(x, i));
}
