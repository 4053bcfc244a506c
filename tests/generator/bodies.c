// Random bodies. Each input changes the result, so that reading a wrong element shows. Nothing here is undefined for
// any operand, and floats hold small integers, so that a reordered sum has the same bits.
#include "tests/generator/maker.h"

#include <math.h>

const Type *random_element(Maker *m) {
  int bits = RANDOM_PICK(m->random, int, 1, 8, 16, 32, 32, 32, 64, 64);
  TypeKind kind = RANDOM_PICK(m->random, TypeKind, TYPE_F16, TYPE_BF16, TYPE_F32, TYPE_F32, TYPE_F32, TYPE_F64);
  if (random_chance(m->random, 40)) return type_float(m->context, kind);
  return random_chance(m->random, 10) ? type_index(m->context) : type_integer(m->context, bits);
}

Value *make_table(Maker *m, const Dims *dims) {
  int64_t sizes[2] = {3, 3}; // Room for an offset of up to 2.
  for (int dim = 0; dim < dims->rank; dim++)
    if (dims->ranges[dim]->count) sizes[dim % 2] += dims->ranges[dim]->upper - 1 - dims->ranges[dim]->lower;
  return make_array_argument(m, m->element, sizes, 2, false);
}

Body body_begin(Maker *m, Op *op, const Dims *dims, const Operands *operands, int first_input) {
  return (Body){m, builder_at_end(m->context, op_body(op), op->loc), dims, op, operands, first_input};
}

static Item noted(Body *body, Value *value, double magnitude) {
  static const double exact_below[] = {
      [TYPE_F16] = 0x1p11, [TYPE_BF16] = 0x1p8, [TYPE_F32] = 0x1p24, [TYPE_F64] = 0x1p53};
  if (type_is_float(value->type) && !(magnitude < exact_below[value->type->kind])) body->maker->sample->rounds = true;
  return (Item){.value = value, .magnitude = magnitude};
}

static Item constant(Body *body, const Type *type, int value) {
  Builder *b = &body->b;
  return noted(body, type_is_float(type) ? build_float(b, type, value) : build_constant(b, type, value),
               fabs(value + 0.0));
}

static Value *resize_integer(Builder *b, Value *value, const Type *type) {
  if (value->type->kind == TYPE_INDEX || type->kind == TYPE_INDEX) return build_cast(b, OP_INDEX_CAST, value, type);
  return build_cast(b, value->type->bits < type->bits ? OP_EXTSI : OP_TRUNCI, value, type);
}

static Item convert(Body *body, Item item, const Type *type) {
  Builder *b = &body->b;
  const Type *from = item.value->type, *f64 = type_float(b->context, TYPE_F64);
  if (from == type) return item;
  if (type_is_float(from) && type_is_float(type))
    return noted(body, build_cast(b, OP_TRUNCF, build_cast(b, OP_EXTF, item.value, f64), type), item.magnitude);
  if (type_is_float(from))
    return noted(body, resize_integer(b, build_compare(b, CMPF_OGT, item.value, build_float(b, from, 0)), type), 1);
  if (!type_is_float(type)) return noted(body, resize_integer(b, item.value, type), 0);
  Value *small = build_binary_int(b, OP_ANDI, resize_integer(b, item.value, type_integer(b->context, 32)), 7);
  return noted(body, build_cast(b, OP_SITOFP, small, type), 7);
}

static Item coordinate(Body *body) {
  return (Item){.value = body_coordinate(body->op, random_below(body->maker->random, body->dims->rank))};
}

// The subscripts are mostly sums of coordinates, as in a convolution or a stencil.
static Item load_from_table(Body *body, Value *table) {
  Builder *b = &body->b;
  Random *random = body->maker->random;
  Value *indices[2];
  // A load under a branch is unchecked, so it must stay inside even a table that is one element short.
  int offsets = b->block == op_body(body->op) ? 3 : 2;
  for (int i = 0; i < 2; i++) indices[i] = build_index(b, random_below(random, offsets));
  for (int dim = 0; dim < body->dims->rank; dim++) {
    const MadeRange *range = body->dims->ranges[dim];
    Value *at = body_coordinate(body->op, dim);
    if (random_chance(random, 15)) continue;
    if (random_chance(random, 8)) indices[dim % 2] = build_binary_int(b, OP_ANDI, at, 1); // Not affine.
    at = random_chance(random, 15) ? build_binary(b, OP_SUBI, build_index(b, range->upper - 1), at)
                                   : build_binary_int(b, OP_SUBI, at, range->lower);
    indices[dim % 2] = build_binary(b, OP_ADDI, at, indices[dim % 2]);
  }
  return noted(body, build_load(b, table, indices), 3);
}

static Item input(Body *body, int index) {
  Value *value = body_input(body->op, index);
  if (value->type->kind == TYPE_MEMREF) return load_from_table(body, value);
  return (Item){.value = value, .magnitude = body->operands->magnitudes[index]};
}

static Item add(Body *body, Item left, Item right) {
  OpKind kind = type_is_float(left.value->type) ? OP_ADDF : OP_ADDI;
  return noted(body, build_binary(&body->b, kind, left.value, right.value), left.magnitude + right.magnitude);
}

static Item multiply(Body *body, Item left, Item right) {
  OpKind kind = type_is_float(left.value->type) ? OP_MULF : OP_MULI;
  return noted(body, build_binary(&body->b, kind, left.value, right.value), left.magnitude * right.magnitude);
}

// The combination is neither commutative nor associative.
static Item mix(Body *body, Item left, Item right) {
  return add(body, multiply(body, left, constant(body, left.value->type, 3)), right);
}

static Value *random_comparison(Body *body, Value *left, Value *right) {
  Random *random = body->maker->random;
  int predicate = type_is_float(left->type) ? RANDOM_PICK(random, int, CMPF_OGT, CMPF_OGE, CMPF_OLT, CMPF_OLE, CMPF_UGT)
                                            : random_between(random, CMPI_SLT, CMPI_UGE);
  return build_compare(&body->b, predicate, left, right);
}

// One arm may load.
static Item branch(Body *body, Item term) {
  const Type *type = term.value->type;
  Value *condition = random_comparison(body, term.value, constant(body, type, 1).value);
  Op *op = build_if_begin(&body->b, condition, &type, 1);
  Item taken = mix(body, term, convert(body, input(body, body->operands->count - 1), type));
  build_else(&body->b, op, &taken.value);
  build_if_end(&body->b, op, &term.value);
  return noted(body, op_result(op, 0), taken.magnitude);
}

Item body_term(Body *body, const Type *type) {
  Random *random = body->maker->random;
  Item term = {0};
  for (int i = body->first_input; i < body->operands->count; i++) {
    Item next = convert(body, input(body, i), type);
    term = !term.value ? next : RANDOM_PICK(random, __typeof__(&add), add, multiply, mix)(body, term, next);
  }
  if (term.value && random_chance(random, 8)) term = branch(body, term);
  if (!term.value) term = constant(body, type, 1);
  if (body->dims->rank && random_chance(random, 40)) term = add(body, term, convert(body, coordinate(body), type));
  return term;
}

static Value *fold_by_operator(Body *body, Value *accumulator, Value *term) {
  Random *random = body->maker->random;
  OpKind kind = type_is_float(term->type)
                    ? RANDOM_PICK(random, OpKind, OP_ADDF, OP_ADDF, OP_ADDF, OP_SUBF, OP_MAXIMUMF, OP_MINNUMF)
                    : RANDOM_PICK(random, OpKind, OP_ADDI, OP_ADDI, OP_ADDI, OP_ADDI, OP_SUBI, OP_MULI, OP_XORI,
                                  OP_ANDI, OP_ORI, OP_MAXSI, OP_MINSI, OP_MAXUI, OP_MINUI);
  if (random_chance(random, 25)) return build_binary(&body->b, kind, term, accumulator);
  return build_binary(&body->b, kind, accumulator, term);
}

static Item fold_into(Body *body, Item held, Item term, int64_t steps) {
  Builder *b = &body->b;
  double total = held.magnitude + (double)steps * term.magnitude;
  switch (random_below(body->maker->random, 8)) {
  case 0:
  case 1: return noted(body, mix(body, held, term).value, total * pow(3, (double)steps));
  case 2:
    return noted(body, build_select(b, random_comparison(body, term.value, held.value), term.value, held.value), total);
  case 3: {
    Value *condition = random_comparison(body, term.value, constant(body, term.value->type, 1).value);
    return noted(body, build_select(b, condition, fold_by_operator(body, held.value, term.value), held.value), total);
  }
  default: return noted(body, fold_by_operator(body, held.value, term.value), total);
  }
}

Item body_fold(Body *body, int accumulator, int64_t steps) {
  Item held = input(body, accumulator);
  return fold_into(body, held, body_term(body, held.value->type), steps);
}

static void place_in(Body *body, Value *array, Value **indices) {
  for (int dim = 0; dim < array->type->rank; dim++) {
    Value *term = body_term(body, type_index(body->b.context)).value;
    indices[dim] = build_binary(&body->b, OP_REMUI, term, build_dim(&body->b, array, dim));
  }
}

// Mostly an update. Now and then it overwrites, looks at another element, or happens only under a condition.
void body_scatter(Body *body, int64_t steps) {
  Builder *b = &body->b;
  Random *random = body->maker->random;
  Value *array = body_input(body->op, 0), *indices[MAX_DIMS];
  const Type *type = array->type->element;
  Item term = body_term(body, type);
  Op *branch = NULL;
  if (random_chance(random, 15))
    branch = build_if_begin(b, random_comparison(body, term.value, constant(body, type, 1).value), NULL, 0);
  if (!type_is_float(type) && random_chance(random, 20)) {
    place_in(body, array, indices);
    term = add(body, term, (Item){.value = build_load(b, array, indices)});
  }
  place_in(body, array, indices);
  if (random_chance(random, 85))
    term = fold_into(body, (Item){.value = build_load(b, array, indices), .magnitude = 3}, term, steps);
  build_store(b, term.value, array, indices);
  if (branch) build_if_end(b, branch, NULL);
}

void body_arg_extreme(Body *body, Item *key, Item *place) {
  Item best = input(body, 0), at = input(body, 1), term = body_term(body, best.value->type);
  Item here = convert(body, coordinate(body), at.value->type);
  Value *wins = random_comparison(body, term.value, best.value);
  *key = noted(body, build_select(&body->b, wins, term.value, best.value), best.magnitude + term.magnitude);
  *place = noted(body, build_select(&body->b, wins, here.value, at.value), at.magnitude + here.magnitude);
}

void body_end(Body *body, const Item *results, int count) {
  Value *values[2];
  for (int i = 0; i < count; i++) values[i] = results[i].value;
  build_simple(&body->b, OP_SAIR_RETURN, values, count, NULL);
}
