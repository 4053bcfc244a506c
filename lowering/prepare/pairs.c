// Interleaves the reduction axis of a narrow product as the dot instructions want it. Each lifted operand becomes words
// of two neighbours, so one instruction makes two products in every lane of a register tile.
//   Σ_k a[i, k] · b[k, j]   →   A[i, p] = (a[i, 2p], a[i, 2p + 1]);  B likewise;  Σ_p dot(A[i, p], B[p, j])
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"

typedef struct {
  Op *reduction;
  Op *operands[2]; // The lifted maps.
  int inputs[2];
  bool is_float;
} NarrowProduct;

// The memref that an input of a map reads element for element, or null.
static Value *source_memref(const Op *map, Input input) {
  const Op *source = input.value->op;
  if (source->kind != OP_FROM_MEMREF || domain_parallel_rank(source)) return NULL;
  for (int dim = 0; dim < input.mapping->count; dim++) {
    Linear lower, upper;
    if (domain_range(source, dim) != domain_range(map, input.mapping->exprs[dim]->dim) ||
        !range_bounds(domain_range(source, dim), &lower, &upper) || !linear_equals(&lower, &(Linear){0}))
      return NULL;
  }
  return outer_scalar(op_input(source, 0).value);
}

// The array that the map only widens from `bf16`, or null.
static Value *widened_array(const Op *map) {
  const Value *result = body_result(map, 0);
  if (!value_is(result, OP_EXTF) || result->type->kind != TYPE_F32 || input_count(map) != 1 ||
      op_source(result->op) != body_input(map, 0) || body_input(map, 0)->type->kind != TYPE_BF16)
    return NULL;
  return source_memref(map, op_input(map, 0));
}

static bool may_pair(const NarrowProduct *p, const Op *map) {
  for (int i = 0; i < input_count(map); i++)
    if (!outer_scalar(op_input(map, i).value) && !source_memref(map, op_input(map, i))) return false;
  return !map->results->first_use->next && (p->is_float ? widened_array(map) != NULL : fits_half(body_result(map, 0)));
}

static bool starts_from_zero(const Op *reduction) {
  const Value *init = op_input(reduction, 0).value;
  if (value_is(init, OP_COPY)) init = op_input(init->op, 0).value;
  return outer_scalar(init) && value_equals(outer_scalar(init), 0);
}

// Whether the body is  acc + a · b,  of two lifted operands that both run along the last dimension.
static bool find_product(const Machine *machine, const Map *lifted, NarrowProduct *p) {
  const Op *reduction = p->reduction;
  if (reduction->kind != OP_MAP_REDUCE || reduction->result_count != 1 || op_effects(reduction)) return false;
  const Op *sum = body_result(reduction, 0)->op;
  p->is_float = sum && sum->kind == OP_ADDF;
  if (p->is_float ? !machine->has_bf16_dots || machine->strict_fp || !starts_from_zero(reduction)
                  : !sum || sum->kind != OP_ADDI || !machine->has_half_dots)
    return false;
  int held = op_rhs(sum) == body_input(reduction, 0), last = domain_rank(reduction) - 1;
  const Op *product = op_operand(sum, !held)->op;
  Linear lower, upper;
  if (op_operand(sum, held) != body_input(reduction, 0) || !product ||
      product->kind != (p->is_float ? OP_MULF : OP_MULI) || product->results->type->bits != 32 ||
      !range_bounds(domain_range(reduction, last), &lower, &upper) || !linear_equals(&lower, &(Linear){0}) ||
      last < domain_parallel_rank(reduction))
    return false;
  for (int side = 0; side < 2; side++) {
    const Value *factor = op_operand(product, side);
    p->inputs[side] = factor->block == op_body(reduction) ? factor->index - domain_rank(reduction) : -1;
    if (p->inputs[side] < 1) return false;
    Input input = op_input(reduction, p->inputs[side]);
    p->operands[side] = map_get(lifted, input.value->op);
    if (!p->operands[side] || !(mapping_dims(input.mapping) >> last & 1) || !may_pair(p, p->operands[side]))
      return false;
  }
  return input_count(reduction) == 3 && p->inputs[0] != p->inputs[1];
}

static Value *scalar_argument(Context *context, Op *map, Value *scalar) {
  Builder b = builder_before(context, map);
  return map_add_input(context, map, input_identity(context, build_from_scalar(&b, scalar), domain_rank(map)));
}

// Computes the body of `old` at the coordinates of `map`, but with `position` along the last dimension.
static Value *build_element(Builder *b, Arena *arena, const Op *old, Op *map, Value *const *sources, Value *position) {
  Map copies = {.arena = arena};
  int last = domain_rank(old) - 1;
  for (int dim = 0; dim <= last; dim++)
    map_put(&copies, body_coordinate(old, dim), dim == last ? position : body_coordinate(map, dim));
  for (int i = 0; i < input_count(old); i++) {
    const Mapping *mapping = op_input(old, i).mapping;
    Value *indices[MAX_RANK];
    for (int dim = 0; dim < mapping->count; dim++)
      indices[dim] = value_copy(&copies, body_coordinate(old, mapping->exprs[dim]->dim));
    map_put(&copies, body_input(old, i),
            outer_scalar(op_input(old, i).value) ? sources[i] : build_load(b, sources[i], indices));
  }
  for (const Op *op = op_body(old)->first; op != op_body(old)->last; op = op->next) build_clone(b, op, &copies);
  return value_copy(&copies, body_result(old, 0));
}

// A map that gives two neighbours of `old` in each word. An odd axis ends in half a word of zeros.
static Op *build_words(Context *context, Arena *arena, Op *old, Value *pairs, Value *extent) {
  const Type *word = type_integer(context, 32);
  int last = domain_rank(old) - 1;
  Value **ranges = op_operand_values(arena, old, 0), **sources = ARENA_NEW(arena, Value *, input_count(old));
  ranges[last] = pairs;
  Builder b = builder_before(context, old);
  Op *map = build_domain_op(&b, OP_MAP, domain_of_ranges(context, ranges, last + 1, last + 1), NULL, 0, &word, 1);
  for (int i = 0; i < input_count(old); i++) {
    Input input = op_input(old, i);
    sources[i] = scalar_argument(context, map,
                                 outer_scalar(input.value) ? outer_scalar(input.value) : source_memref(old, input));
  }
  Value *count = scalar_argument(context, map, extent);
  b = builder_at_end(context, op_body(map), old->loc);
  Value *even = build_binary_int(&b, OP_MULI, body_coordinate(map, last), 2),
        *odd = build_binary_int(&b, OP_ADDI, even, 1);
  Value *low = build_element(&b, arena, old, map, sources, even);
  Value *inside = build_binary(&b, OP_MINSI, odd, build_binary_int(&b, OP_ADDI, count, -1));
  Value *high = build_element(&b, arena, old, map, sources, inside);
  high = build_select(&b, build_compare(&b, CMPI_SLT, odd, count), high, build_constant(&b, high->type, 0));
  build_simple(&b, OP_SAIR_RETURN, (Value *[]){build_pair(&b, low, high)}, 1, NULL);
  return map;
}

static void pair_operands(Context *context, const NarrowProduct *p, Map *lifted, ValueList *guarded) {
  Op *reduction = p->reduction, *end = op_body(reduction)->last;
  int last = domain_rank(reduction) - 1;
  Builder b = builder_before(context, op_parent(reduction));
  Value *zero = build_index(&b, 0), *extent = build_range_extent(&b, domain_range(reduction, last));
  Value *count = build_binary_int(&b, OP_CEILDIVSI, extent, 2);
  b = builder_at_start(context, reduction->block, reduction->loc);
  Value **ranges = op_operand_values(lifted->arena, reduction, 0);
  ranges[last] = build_range(&b, zero, count);
  Input inputs[3] = {op_input(reduction, 0), op_input(reduction, 1), op_input(reduction, 2)};
  for (int side = 0; side < 2; side++) {
    Op *words = build_words(context, lifted->arena, p->operands[side], ranges[last], extent);
    map_put(lifted, words, words);
    inputs[p->inputs[side]].value = words->results;
    body_input(reduction, p->inputs[side])->type = words->results->type->element;
    if (p->is_float) VEC_PUSH(lifted->arena, guarded, widened_array(p->operands[side]));
  }
  op_set_domain(context, reduction, domain_of_ranges(context, ranges, last + 1, domain_parallel_rank(reduction)),
                inputs);
  for (int side = 0; side < 2; side++) op_erase(p->operands[side]);

  Op *old = end->prev;
  b = builder_before(context, end);
  b.loc = body_result(reduction, 0)->op->loc;
  use_set(block_yielded_use(op_body(reduction), 0),
          build_dot(&b, body_input(reduction, 0), body_input(reduction, 1), body_input(reduction, 2)));
  for (Op *before; old; old = before) before = old->prev, op_erase(old);
}

ValueList pair_products(Context *context, Op *program, const Machine *machine, Map *lifted) {
  ValueList guarded = {0};
  OpList reductions = op_collect(lifted->arena, program, OP_MAP_REDUCE);
  VEC_EACH (reduction, reductions) {
    NarrowProduct product = {.reduction = *reduction};
    if (op_parent(*reduction) == program && find_product(machine, lifted, &product))
      pair_operands(context, &product, lifted, &guarded);
  }
  return guarded;
}

// Orders numbers by magnitude, but with zeros last: the bits without the sign, less 1.
static Value *build_size_key(Builder *b, Value *number) {
  Value *bits = build_cast(b, OP_BITCAST, number, type_integer(b->context, 16));
  return build_binary_int(b, OP_ADDI, build_binary_int(b, OP_SHLI, bits, 1), -1);
}

// A `bf16` of at least 2^-56 is a multiple of 2^-63. Any sum of such products is then 0, or at least 2^-126.
Value *build_lacks_tiny_numbers(Builder *b, Value *array, Op **program) {
  Context *context = b->context;
  int rank = (int)array->type->rank;
  Value *zero = build_index(b, 0), *sizes[MAX_RANK], *ranges[MAX_RANK];
  Value *limit = build_size_key(b, build_float(b, array->type->element, 0x1p-56)),
        *none = build_constant(b, limit->type, -1);
  for (int dim = 0; dim < rank; dim++) sizes[dim] = build_dim(b, array, dim);
  *program = build_program(b, &limit->type, 1);
  Builder inside = builder_at_end(context, op_body(*program), b->loc);
  for (int dim = 0; dim < rank; dim++) ranges[dim] = build_range(&inside, zero, sizes[dim]);
  Domain domain = domain_of_ranges(context, ranges, rank, 0);
  Op *elements = build_memref_transfer(&inside, domain, build_from_scalar(&inside, array), NULL, "scanned");
  Input inputs[] = {input_identity(context, build_from_scalar(&inside, none), rank),
                    input_identity(context, elements->results, rank)};
  Op *least = build_domain_op(&inside, OP_MAP_REDUCE, domain, inputs, 2, &limit->type, 1);
  build_exit(&inside, &least->results, 1);
  inside = builder_at_end(context, op_body(least), b->loc);
  Value *key = build_size_key(&inside, body_input(least, 1));
  build_simple(&inside, OP_SAIR_RETURN, (Value *[]){build_binary(&inside, OP_MINUI, body_input(least, 0), key)}, 1,
               NULL);
  return build_compare(b, CMPI_UGE, (*program)->results, limit);
}
