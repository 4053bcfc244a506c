// Turns a formula into a tensor. A small formula on known elements is computed at once, by putting constants in the
// place of its loops. The elements may stay symbolic, so a model's arithmetic on shapes builds no op:
//   tabulate(I64, i, 2 · at([batch, 12], i))         →   [2·batch, 24]
// Any other formula becomes a `linalg.generic`. Its affine reads are the operands, and the rest of it is the body:
//   reduce(F32, (i), SCALAR_ADD, (k), at(x, 2·i + k))   →   ins(%x, %window) outs(%zeros), maps (2·i + k), (k) and (i)
// No operand there has `k` as a subscript by itself, so the empty tensor `%window` is added to give its extent.
#include "frontend/tensors/internal.h"

#include <string.h>

// Formulas that are computed at once

// The most evaluations of a formula that one reduction may take.
enum { MAX_KNOWN_POINTS = 256 };

// A binding lasts for the current visit.
static void bind(Number variable, Number value) {
  variable->state->visit = variable->t->visit;
  variable->state->image = value;
}

// The same kind of number as `x` on other operands, simplified.
static Number number_remake(Number x, const Number *operands) {
  const NumberKey *key = &x->key;
  if (key->kind == NUMBER_OP) return remake_op(x, operands);
  if (key->kind == NUMBER_GUARD) return guarded(operands[0], operands[1], operands[2]);
  if (key->kind == NUMBER_READ) return tensor_read(key->tensor, operands);
  Number result = number_index(x->t, key->kind == NUMBER_SUM ? key->constant : 1);
  for (int i = 0; i < key->count; i++)
    result = key->kind == NUMBER_SUM ? add(result, mul(operands[i], key->coefficients[i])) : mul(result, operands[i]);
  return result;
}

// Replaces the loops and variables in `x` by their bindings.
static Number substitute(Number x) {
  if (x->state->visit == x->t->visit) return x->state->image;
  if (!x->is_open || number_is_leaf(x)) return x;
  Number operands[2 * MAX_RANK];
  for (int i = 0; i < x->key.count; i++) operands[i] = substitute(number_operand(x, i));
  bind(x, number_remake(x, operands));
  return x->state->image;
}

static bool reads_only_known(Number x) {
  if (!x->has_reads || number_is_hoisted(x) || x->state->visit == x->t->visit) return true;
  x->state->visit = x->t->visit;
  if (x->key.kind == NUMBER_READ && !tensor_is_known(x->key.tensor)) return false;
  for (int i = 0; i < x->key.count; i++)
    if (!reads_only_known(number_operand(x, i))) return false;
  return true;
}

static bool can_be_known(Number x) {
  x->t->visit++;
  return reads_only_known(x);
}

// Returns more than MAX_KNOWN_POINTS if the count is larger or not known.
static int64_t point_count(Numbers loops) {
  int64_t count = 1, extent;
  for (int i = 0; i < loops.count && count <= MAX_KNOWN_POINTS; i++)
    count *= number_as_integer(loop_extent(loops.items[i]), &extent) && extent <= MAX_KNOWN_POINTS
                 ? extent
                 : MAX_KNOWN_POINTS + 1;
  return count;
}

// Binds the loops to the point of this number, in row-major order.
static void bind_point(Numbers loops, int64_t point) {
  for (int i = loops.count - 1; i >= 0; i--) {
    int64_t extent = loop_extent(loops.items[i])->key.constant;
    bind(loops.items[i], number_index(loops.items[i]->t, point % extent));
    point /= extent;
  }
}

static Number value_at(Number x, Numbers loops, int64_t point) {
  x->t->visit++;
  bind_point(loops, point);
  return substitute(x);
}

static bool has_no_points(Numbers loops) {
  for (int i = 0; i < loops.count; i++)
    if (number_is(loop_extent(loops.items[i]), 0)) return true;
  return false;
}

// Whether `x` can be kept as an element, and computed at any later place.
static bool is_settled(Number x) { return !x->is_open && !x->may_fault; }

Tensor *tabulate_known(Element element, Numbers loops, Number value) {
  TensorBuilder *t = value->t;
  Numbers shape = loop_extents(loops);
  if (has_no_points(loops)) return tensor_fill(element, shape, number_constant(t, element, 0));
  if (!can_be_known(value)) return NULL;
  if (is_settled(value)) return tensor_fill(element, shape, value);
  int64_t count = point_count(loops);
  if (count > MAX_KNOWN_ELEMENTS) return NULL;
  Number *entries = ARENA_NEW(t->arena, Number, count);
  for (int64_t point = 0; point < count; point++) {
    entries[point] = convert(element, value_at(value, loops, point));
    if (!is_settled(entries[point])) return NULL;
  }
  return tensor_of_entries(t, element, shape, entries);
}

// Advances `totals`, which has an entry for each fold, by one point.
static bool fold_point(Numbers all, int64_t point, const TensorFold *folds, int count, Number *totals) {
  totals[0]->t->visit++;
  bind_point(all, point);
  for (int k = 0; k < count; k++) bind(folds[k].accumulator, totals[k]);
  for (int k = 0; k < count; k++) {
    totals[k] = substitute(folds[k].next);
    if (!is_settled(totals[k])) return false;
  }
  return true;
}

// Sets the results and returns true, if they can be computed without an op.
static bool fold_known(Numbers loops, Numbers reduced, TensorFold *folds, int count) {
  TensorBuilder *t = folds->next->t;
  Numbers all = numbers_join(loops, reduced);
  int64_t results = point_count(loops), steps = point_count(reduced);
  if (results > MAX_KNOWN_ELEMENTS || steps > MAX_KNOWN_POINTS || results * steps > MAX_KNOWN_POINTS) return false;
  for (int k = 0; k < count; k++)
    if (!can_be_known(folds[k].next) || !can_be_known(number_operand(folds[k].accumulator, 0))) return false;
  Number *totals = ARENA_NEW(t->arena, Number, count), *entries = ARENA_NEW(t->arena, Number, count * results);
  for (int64_t result = 0; result < results; result++) {
    for (int k = 0; k < count; k++) {
      totals[k] = value_at(number_operand(folds[k].accumulator, 0), loops, result);
      if (!is_settled(totals[k])) return false;
    }
    for (int64_t step = 0; step < steps; step++)
      if (!fold_point(all, result * steps + step, folds, count, totals)) return false;
    for (int k = 0; k < count; k++) entries[k * results + result] = totals[k];
  }
  for (int k = 0; k < count; k++)
    folds[k].result = tensor_of_entries(t, folds[k].next->key.element, loop_extents(loops), entries + k * results);
  return true;
}

// Formulas that become a `linalg.generic`

typedef struct {
  Value *value;
  const AffineMap *map;
  Number element; // The number that the body's argument stands for, or null.
} PendingOperand;

typedef struct {
  TensorBuilder *t;
  Numbers loops;
  int parallel_count;
  VEC(PendingOperand) operands;
  uint32_t has_extent; // A bit for each loop that is a subscript by itself.
} PendingGeneric;

// Returns null if `x` is not affine in the loops.
static const AffineExpr *affine_of(const PendingGeneric *generic, Number x) {
  Context *context = generic->t->b.context;
  if (number_is_constant(x)) return affine_leaf(context, AFFINE_CONSTANT, x->key.constant);
  for (int loop = 0; loop < generic->loops.count; loop++)
    if (x == generic->loops.items[loop]) return affine_leaf(context, AFFINE_DIM, loop);
  if (number_is_op(x, OP_FLOORDIVSI) && number_is_constant(number_operand(x, 1))) {
    const AffineExpr *dividend = affine_of(generic, number_operand(x, 0));
    return dividend ? affine_binary(context, AFFINE_FLOORDIV, dividend, affine_of(generic, number_operand(x, 1)))
                    : NULL;
  }
  if (x->key.kind != NUMBER_SUM) return NULL;
  const AffineExpr *sum = NULL;
  for (int i = 0; i < x->key.count; i++) {
    const AffineExpr *term = affine_of(generic, number_operand(x, i));
    if (!term) return NULL;
    if (x->key.coefficients[i] != 1)
      term = affine_binary(context, AFFINE_MUL, term, affine_leaf(context, AFFINE_CONSTANT, x->key.coefficients[i]));
    sum = sum ? affine_binary(context, AFFINE_ADD, sum, term) : term;
  }
  if (!x->key.constant) return sum;
  return affine_binary(context, AFFINE_ADD, sum, affine_leaf(context, AFFINE_CONSTANT, x->key.constant));
}

static void add_operand(PendingGeneric *generic, Value *value, const AffineMap *map, Number element) {
  for (int dim = 0; dim < map->count; dim++)
    if (map->results[dim]->kind == AFFINE_DIM) generic->has_extent |= 1U << map->results[dim]->value;
  VEC_PUSH(generic->t->arena, &generic->operands, (PendingOperand){value, map, element});
}

// linalg reads an operand at every point, and its verifier refuses a map that leaves a static size. So a read that may
// leave its tensor stays in the body, where it is a fault only if it runs.
static bool suits_operand(Number subscript, Number size, bool is_guarded) {
  if (subscript->key.kind == NUMBER_LOOP) return known_equal(loop_extent(subscript), size);
  return (!is_guarded && !number_is_constant(size)) || subscript_is_inside(subscript, size);
}

// Makes an operand of the read, if its subscripts allow that.
static bool add_read(PendingGeneric *generic, Number read, bool is_guarded) {
  Tensor *x = read->key.tensor;
  const AffineExpr *results[MAX_RANK];
  for (int dim = 0; dim < rank(x); dim++) {
    results[dim] = affine_of(generic, number_operand(read, dim));
    if (!results[dim] || !suits_operand(number_operand(read, dim), size(x, dim), is_guarded)) return false;
  }
  add_operand(generic, tensor_value(x), affine_map(generic->t->b.context, generic->loops.count, 0, results, rank(x)),
              read);
  return true;
}

static void add_reads(PendingGeneric *generic, Number x, bool is_guarded) {
  if (!x->has_reads || number_is_hoisted(x) || x->state->visit == x->t->visit) return;
  x->state->visit = x->t->visit;
  if (x->key.kind == NUMBER_READ && add_read(generic, x, is_guarded)) return;
  for (int i = 0; i < x->key.count; i++)
    add_reads(generic, number_operand(x, i), is_guarded || (i && x->key.kind == NUMBER_GUARD));
}

// linalg takes the extent of a loop from an operand that it subscripts by itself.
static void add_missing_extents(PendingGeneric *generic) {
  Numbers extents = {0};
  int64_t loops[MAX_RANK];
  for (int loop = generic->parallel_count; loop < generic->loops.count; loop++) {
    if (generic->has_extent >> loop & 1) continue;
    loops[extents.count] = loop;
    numbers_push(&extents, loop_extent(generic->loops.items[loop]));
  }
  if (!extents.count) return;
  const AffineMap *map = map_of_dims(generic->t->b.context, generic->loops.count, loops, extents.count);
  add_operand(generic, tensor_value(tensor_empty(generic->t, BOOL, extents)), map, NULL);
}

static Op *build_generic_op(const PendingGeneric *generic, int result_count) {
  static const char *const kinds[] = {"#linalg.iterator_type<reduction>", "#linalg.iterator_type<parallel>"};
  TensorBuilder *t = generic->t;
  Context *context = t->b.context;
  int count = generic->operands.count, input_count = count - result_count;
  Value **operands = ARENA_NEW(t->arena, Value *, count);
  const Attr **maps = ARENA_NEW(t->arena, const Attr *, count), *iterators[MAX_RANK];
  for (int i = 0; i < count; i++) {
    operands[i] = generic->operands.items[i].value;
    maps[i] = attr_affine_map(context, generic->operands.items[i].map);
  }
  for (int loop = 0; loop < generic->loops.count; loop++) {
    const char *kind = kinds[loop < generic->parallel_count];
    iterators[loop] = attr_text(context, ATTR_OPAQUE, kind, strlen(kind));
  }
  Op *op = build_op(&t->b, (OpState){.kind = OP_LINALG_GENERIC,
                                     .operands = operands,
                                     .operand_count = count,
                                     .result_types = value_types(t->arena, operands + input_count, result_count),
                                     .result_count = result_count,
                                     .region_count = 1});
  op_set_attr(context, op, "indexing_maps", attr_array(context, maps, count));
  op_set_attr(context, op, "iterator_types", attr_array(context, iterators, generic->loops.count));
  op_set_segments(context, op, (int64_t[]){input_count, result_count}, 2);
  return op;
}

static void build_body(const PendingGeneric *generic, Op *op, const TensorFold *folds) {
  Builder *b = &generic->t->b;
  *b = builder_at_end(b->context, block_append(b->context, op->regions), b->loc);
  VEC_EACH (operand, generic->operands) {
    Value *argument = block_add_argument(b->context, b->block, operand->value->type->element);
    if (operand->element) operand->element->state->value = argument;
  }
  for (int loop = 0; loop < generic->loops.count; loop++)
    generic->loops.items[loop]->state->value = build_linalg_index(b, loop);
  Value **results = ARENA_NEW(generic->t->arena, Value *, op->result_count);
  for (int k = 0; k < op->result_count; k++) results[k] = number_value(folds[k].next);
  build_simple(b, OP_LINALG_YIELD, results, op->result_count, NULL);
  FOR_EACH_OP_REVERSED (inner, b->block)
    if (op_has(inner, PURE) && inner->result_count && !op_is_used(inner)) op_erase(inner);
  *b = builder_after(b->context, op);
}

// On entry each fold's `result` holds its initial tensor. An accumulator may be null.
static void build_folds(Numbers loops, Numbers reduced, TensorFold *folds, int count) {
  TensorBuilder *t = folds->next->t;
  PendingGeneric generic = {.t = t, .loops = numbers_join(loops, reduced), .parallel_count = loops.count};
  t->visit++;
  for (int k = 0; k < count; k++) add_reads(&generic, folds[k].next, false);
  add_missing_extents(&generic);
  const AffineMap *written = map_identity(t->b.context, generic.loops.count, loops.count);
  for (int k = 0; k < count; k++) add_operand(&generic, tensor_value(folds[k].result), written, folds[k].accumulator);
  Op *op = build_generic_op(&generic, count);
  build_body(&generic, op, folds);
  for (int k = 0; k < count; k++)
    folds[k].result = tensor_of_value(t, folds[k].result->element, loop_extents(loops), op_result(op, k));
}

// Entry points

// Whether the formula only copies a tensor.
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
  TensorFold only = {.next = value, .result = tabulate_known(element, loops, value)};
  if (only.result) return only.result;
  only.result = tensor_empty(value->t, element, loop_extents(loops));
  build_folds(loops, NO_NUMBERS, &only, 1);
  return only.result;
}

Number accumulator_from(Number start) { return number_fresh(start->t, NUMBER_VARIABLE, start->key.element, start); }

void fold(Numbers loops, Numbers reduced, TensorFold *folds, int count) {
  for (int k = 0; k < count; k++) folds[k].next = convert(folds[k].accumulator->key.element, folds[k].next);
  if (fold_known(loops, reduced, folds, count)) return;
  for (int k = 0; k < count; k++)
    folds[k].result = tabulate(folds[k].next->key.element, loops, number_operand(folds[k].accumulator, 0));
  build_folds(loops, reduced, folds, count);
}

Tensor *reduce(Element element, Numbers loops, ScalarOperator op, Numbers reduced, Number value) {
  if (!reduced.count) return tabulate(element, loops, value);
  Element own = value->key.element;
  OpKind combiner = scalar_overloads[op].kinds[element_family(own)];
  Scalar start = empty_reduction(combiner, element_ir_type(value->t, own));
  Number total = accumulator_from(number_constant(value->t, own, start));
  TensorFold only = {.accumulator = total, .next = number_operate(op, OPERAND(total), OPERAND(value))};
  fold(loops, reduced, &only, 1);
  return tensor_convert(element, only.result);
}

Number previous_element(Tensor *x) { return number_fresh(x->t, NUMBER_VARIABLE, elements[x->element].computed, NULL); }

Tensor *scatter(Tensor *x, Numbers loops, Numbers subscripts, Number previous, Number value) {
  TensorBuilder *t = x->t;
  Op *fors[MAX_RANK];
  Value *whole = tensor_value(x), *zero = number_value(number_index(t, 0)), *one = number_value(number_index(t, 1));
  for (int i = 0; i < loops.count; i++) {
    fors[i] = build_for_begin(&t->b, zero, number_value(loop_extent(loops.items[i])), one, &whole, 1);
    loops.items[i]->state->value = for_index(fors[i]);
    whole = for_carried(fors[i], 0);
  }
  Tensor *current = tensor_of_value(t, x->element, x->shape, whole);
  if (previous) previous->state->value = number_value(at(current, subscripts));
  whole = tensor_value(tensor_set(current, subscripts, value));
  for (int i = loops.count - 1; i >= 0; i--) {
    build_for_end(&t->b, fors[i], &whole);
    whole = fors[i]->results;
  }
  return tensor_of_value(t, x->element, x->shape, whole);
}

Tensor *tensor_convert(Element element, Tensor *x) {
  if (element == x->element) return x;
  Numbers i = loops_over(x->shape);
  return tabulate(element, i, at(x, i));
}
