// An index whose terms each hold a different coordinate is least and greatest where each term is, so the bounds found
// here are exact: a check on them never refuses a program that would have run.
#include "lowering/loops/reach.h"

#include "sair/support/integers.h"

static bool is_invariant(const Reaches *reaches, const Value *value) { return map_get(&reaches->invariant, value); }

static void note_if_invariant(Arena *arena, Reaches *reaches, Op *op) {
  if (!op_has(op, PURE) || op->region_count || op->result_count != 1 || op_effects(op)) return;
  if (type_is_float(op_result(op, 0)->type)) return;
  for (int i = 0; i < op->operand_count; i++)
    if (!is_invariant(reaches, op_operand(op, i))) return;
  map_put(&reaches->invariant, op_result(op, 0), op);
  VEC_PUSH(arena, &reaches->invariant_ops, op);
}

// A coordinate, times an invariant `factor` unless that is null. The dimension is -1 for any other value.
typedef struct {
  int dim;
  Value *factor;
} Product;

static int coordinate_dim(const Node *map, const Value *value) {
  return value->block == op_body(map->op) && value->index < map->rank ? value->index : -1;
}

static Product product_of(const Reaches *reaches, const Value *value) {
  if (!value_is(value, OP_MULI)) return (Product){coordinate_dim(reaches->map, value), NULL};
  int factor_at = is_invariant(reaches, op_operand(value->op, 1));
  Value *factor = op_operand(value->op, factor_at);
  if (!is_invariant(reaches, factor)) return (Product){-1, NULL};
  return (Product){coordinate_dim(reaches->map, op_operand(value->op, !factor_at)), factor};
}

static bool is_affine(const Reaches *reaches, const Linear *index) {
  uint64_t seen = 0;
  for (int i = 0; i < index->count; i++) {
    if (is_invariant(reaches, index->terms[i].value)) continue;
    int dim = product_of(reaches, index->terms[i].value).dim;
    if (dim < 0 || seen >> dim & 1) return false;
    seen |= UINT64_C(1) << dim;
  }
  return true;
}

// `numbers` finds a reach, counting from 1, by all of it but its constants.
static void add_index(Context *context, Arena *arena, Reaches *reaches, Map *numbers, const Op *access, int dim) {
  Linear index = linear_of(access_index(access, dim));
  if (!is_affine(reaches, &index)) return;
  const LinearTerm *terms = INTERN_ARRAY(context, index.terms, index.count);
  const intptr_t parts[] = {(intptr_t)access_memref(access), dim, (intptr_t)terms};
  const void *key = intern_bytes(context, parts, sizeof parts);
  if (!map_get_int(numbers, key)) {
    VEC_PUSH(arena, &reaches->items,
             (Reach){access_memref(access), dim, index.count, terms, INT64_MAX, INT64_MIN, access->loc});
    map_put_int(numbers, key, reaches->items.count);
  }
  Reach *reach = &reaches->items.items[map_get_int(numbers, key) - 1];
  reach->least = min_int(reach->least, index.constant);
  reach->greatest = max_int(reach->greatest, index.constant);
}

Reaches reaches_find(Context *context, Arena *arena, const Node *map) {
  Reaches reaches = {.map = map, .invariant = {.arena = arena}};
  Map numbers = {.arena = arena};
  for (int i = 0; i < map->input_count; i++)
    if (input_is_invariant(&map->inputs[i])) map_put(&reaches.invariant, body_input(map->op, i), map);
  FOR_EACH_OP (op, op_body(map->op)) {
    note_if_invariant(arena, &reaches, op);
    if ((op->kind != OP_LOAD && op->kind != OP_STORE) || !is_invariant(&reaches, access_memref(op))) continue;
    for (int dim = 0; dim < access_memref(op)->type->rank; dim++)
      add_index(context, arena, &reaches, &numbers, op, dim);
  }
  return reaches;
}

static Interval build_term(Builder *b, const Reaches *reaches, LinearTerm term, const Map *copies,
                           const Interval *box) {
  Value *coefficient = build_index(b, term.coefficient);
  if (is_invariant(reaches, term.value)) {
    Value *value = build_cast(b, OP_INDEX_CAST, value_copy(copies, term.value), coefficient->type);
    value = build_binary(b, OP_MULI, value, coefficient);
    return (Interval){value, value};
  }
  Product product = product_of(reaches, term.value);
  if (product.factor) coefficient = build_binary(b, OP_MULI, value_copy(copies, product.factor), coefficient);
  Value *first = build_binary(b, OP_MULI, box[product.dim].least, coefficient);
  Value *last = build_binary(b, OP_MULI, box[product.dim].greatest, coefficient);
  if (!product.factor) return term.coefficient > 0 ? (Interval){first, last} : (Interval){last, first};
  Value *least = build_binary(b, OP_MINSI, first, last);
  return (Interval){least, build_binary(b, OP_MAXSI, first, last)};
}

Interval build_reach(Builder *b, const Reaches *reaches, const Reach *reach, const Map *copies, const Interval *box) {
  Interval sum = {.least = build_index(b, reach->least)};
  sum.greatest = build_index(b, reach->greatest);
  for (int i = 0; i < reach->term_count; i++) {
    Interval term = build_term(b, reaches, reach->terms[i], copies, box);
    sum.least = build_binary(b, OP_ADDI, term.least, sum.least);
    sum.greatest = build_binary(b, OP_ADDI, term.greatest, sum.greatest);
  }
  return sum;
}
