// The rules of the `vector` dialect. Vectors of several dimensions can be transferred, reshaped, taken apart, put
// together and printed. The other ops take one dimension; frontend/mlir/expansions brings them to that.
#include "sair/dialects/arithmetic.h"
#include "sair/dialects/standard.h"
#include "sair/dialects/verifier.h"

static bool check_flat_vector(Verifier *v, const Op *op, const Type *type) {
  return (type->kind == TYPE_VECTOR && type->rank == 1 && type->sizes[0] > 0) ||
         op_error(v, op, "needs a vector of one dimension, but has %s", spelled(v, type));
}

static bool check_mask(Verifier *v, const Op *op, const Value *mask, const Type *vector) {
  return check_type(v, op, "a mask", mask->type, type_with_element(v->context, vector, type_integer(v->context, 1)));
}

static bool check_consecutive(Verifier *v, const Op *op, const Type *vector) {
  const Type *memref = access_memref(op)->type;
  if (!check_flat_vector(v, op, vector) || !check_type(v, op, "elements", vector->element, memref->element))
    return false;
  return vector->sizes[0] == 1 || (memref->rank && sizes_compatible(memref_stride(memref, (int)memref->rank - 1), 1)) ||
         op_error(v, op, "needs a last dimension with a stride of 1, but has %s", spelled(v, memref));
}

static bool verify_load_or_store(Verifier *v, const Op *op) {
  return check_access(v, op, 0) && check_consecutive(v, op, (op->result_count ? op->results : op_operand(op, 0))->type);
}

// The last two operands are the mask, and the vector that is stored or passed through.
static bool check_masked(Verifier *v, const Op *op, int trailing_count) {
  const Type *vector = op_operand(op, op->operand_count - 1)->type;
  return check_access(v, op, trailing_count) && check_consecutive(v, op, vector) &&
         check_mask(v, op, op_operand(op, op->operand_count - 2), vector) &&
         (!op->result_count || check_type(v, op, "a result", op->results[0].type, vector));
}

static bool verify_masked_access(Verifier *v, const Op *op) { return check_masked(v, op, 2); }

static bool verify_gather_or_scatter(Verifier *v, const Op *op) {
  if (!check_masked(v, op, 3)) return false;
  const Type *offsets = op_operand(op, op->operand_count - 3)->type,
             *vector = op_operand(op, op->operand_count - 1)->type;
  const Type *element = type_is_integer(type_element(offsets)) ? type_element(offsets) : type_index(v->context);
  return check_type(v, op, "offsets", offsets, type_with_element(v->context, vector, element));
}

// Each dimension of the vector runs along a different one of the array or, in a read, is a broadcast.
static bool check_permutation(Verifier *v, const Op *op, const Type *array, const Type *vector) {
  if (!check_attr(v, op, "permutation_map", ATTR_AFFINE_MAP)) return false;
  const AffineMap *map = op_attr(op, "permutation_map")->affine_map;
  bool ok = map->dim_count == array->rank && !map->symbol_count && map->count == vector->rank;
  for (int i = 0; ok && i < map->count; i++) {
    const AffineExpr *result = map->results[i];
    if (result->kind != AFFINE_DIM)
      ok = op->kind == OP_VECTOR_TRANSFER_READ && result->kind == AFFINE_CONSTANT && result->value == 0;
    else
      for (int j = 0; j < i; j++) ok &= map->results[j] != result;
  }
  return ok || op_error(v, op, "needs a 'permutation_map' from the dimensions of %s to those of %s", spelled(v, array),
                        spelled(v, vector));
}

static bool check_in_bounds(Verifier *v, const Op *op, const Type *vector) {
  const Attr *flags = op_attr(op, "in_bounds");
  bool ok = !flags || (flags->kind == ATTR_ARRAY && flags->count == vector->rank);
  for (int i = 0; ok && flags && i < flags->count; i++) ok = attr_is_int_within(flags->items[i], -1, 0);
  return ok || op_error(v, op, "needs 'in_bounds' to hold a boolean for each dimension of the vector");
}

// The mask has the sizes of the vector in the order of the array's dimensions, without those that are broadcast.
static const Type *transfer_mask_type(Verifier *v, const Op *op, const Type *vector) {
  const AffineMap *map = op_attr(op, "permutation_map")->affine_map;
  int64_t sizes[MAX_RANK];
  Type mask = {TYPE_VECTOR, .element = type_integer(v->context, 1), .sizes = sizes};
  for (int dim = 0; dim < map->dim_count; dim++)
    for (int i = 0; i < map->count; i++)
      if (map->results[i]->kind == AFFINE_DIM && map->results[i]->value == dim) sizes[mask.rank++] = vector->sizes[i];
  return mask.rank ? type_intern(v->context, mask) : type_vector(v->context, mask.element, 1);
}

static bool check_transfer(Verifier *v, const Op *op, Segment indices, const Type *vector) {
  const Type *array = access_memref(op)->type;
  Segment mask = op_segment(op, 3);
  return check_ranked(v, op, array, array->kind == TYPE_TENSOR ? TYPE_TENSOR : TYPE_MEMREF) &&
         check_ranked(v, op, vector, TYPE_VECTOR) && check_type(v, op, "elements", vector->element, array->element) &&
         check_count(v, op, "indices", indices.count, array->rank) && check_indices(v, op, indices) &&
         check_permutation(v, op, array, vector) && check_in_bounds(v, op, vector) &&
         (!mask.count ||
          (check_single(v, op, 3) && check_mask(v, op, op_operand(op, mask.first), transfer_mask_type(v, op, vector))));
}

static bool verify_transfer_read(Verifier *v, const Op *op) {
  const Type *vector = op->results[0].type;
  return check_single(v, op, 0) && check_single(v, op, 2) && check_transfer(v, op, op_segment(op, 1), vector) &&
         check_type(v, op, "padding", op_operand(op, op_segment(op, 2).first)->type, vector->element);
}

static bool verify_transfer_write(Verifier *v, const Op *op) {
  const Type *array = access_memref(op)->type;
  return check_single(v, op, 0) && check_single(v, op, 1) &&
         check_transfer(v, op, op_segment(op, 2), op_operand(op, 0)->type) &&
         check_count(v, op, "results", op->result_count, array->kind == TYPE_TENSOR) &&
         (!op->result_count || check_type(v, op, "a result", op->results[0].type, array));
}

static bool verify_broadcast(Verifier *v, const Op *op) {
  const Type *vector = op->results[0].type;
  return check_ranked(v, op, vector, TYPE_VECTOR) &&
         check_type(v, op, "an operand", op_operand(op, 0)->type, vector->element);
}

static bool verify_shape_cast(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type;
  return check_ranked(v, op, from, TYPE_VECTOR) && check_ranked(v, op, to, TYPE_VECTOR) &&
         check_type(v, op, "elements", to->element, from->element) &&
         check_count(v, op, "elements", type_element_count(to), type_element_count(from));
}

// `part` is what the position selects from the operand `vector_index`; the position's values follow that.
static bool check_position(Verifier *v, const Op *op, int vector_index, const Type *part) {
  const Type *vector = op_operand(op, vector_index)->type;
  if (!check_ranked(v, op, vector, TYPE_VECTOR) || !check_attr(v, op, "static_position", ATTR_INTS)) return false;
  const Attr *position = op_attr(op, "static_position");
  if (!check_mixed_list(v, op, "static_position", min_int(position->count, vector->rank),
                        segment_from(op, vector_index + 1)))
    return false;
  for (int dim = 0; dim < position->count; dim++)
    if (position->ints[dim] != DYNAMIC && (position->ints[dim] < 0 || position->ints[dim] >= vector->sizes[dim]))
      return op_error(v, op, "has a position outside %s", spelled(v, vector));
  if (position->count == vector->rank) return check_type(v, op, "a part", part, vector->element);
  Type rest = *vector;
  rest.rank -= position->count;
  rest.sizes += position->count;
  return check_type(v, op, "a part", part, type_intern(v->context, rest));
}

static bool verify_extract(Verifier *v, const Op *op) { return check_position(v, op, 0, op->results[0].type); }

static bool verify_insert(Verifier *v, const Op *op) {
  return check_position(v, op, 1, op_operand(op, 0)->type) &&
         check_type(v, op, "a result", op->results[0].type, op_operand(op, 1)->type);
}

static bool verify_shuffle(Verifier *v, const Op *op) {
  const Type *a = op_operand(op, 0)->type, *b = op_operand(op, 1)->type, *result = op->results[0].type;
  if (!check_flat_vector(v, op, a) || !check_flat_vector(v, op, b) || !check_flat_vector(v, op, result) ||
      !check_type(v, op, "elements", b->element, a->element) || !check_attr(v, op, "mask", ATTR_ARRAY))
    return false;
  const Attr *mask = op_attr(op, "mask");
  for (int i = 0; i < mask->count; i++)
    if (!attr_is_int_within(mask->items[i], 0, a->sizes[0] + b->sizes[0] - 1))
      return op_error(v, op, "selects a lane that its operands do not have");
  return check_type(v, op, "a result", result, type_vector(v->context, a->element, mask->count));
}

static bool verify_reduction(Verifier *v, const Op *op) {
  const Type *vector = op_operand(op, 0)->type;
  if (!check_flat_vector(v, op, vector) || !check_attr(v, op, "kind", ATTR_OPAQUE) || !check_flags(v, op)) return false;
  if (!vector_combiner(op_attr(op, "kind"), vector->element))
    return op_error(v, op, "does not support %s as its 'kind'", attr_spelling(v->context, op_attr(op, "kind")));
  return check_type(v, op, "a result", op->results[0].type, vector->element) &&
         (op->operand_count == 1 || check_result_types(v, op, segment_from(op, 1), op));
}

static bool verify_create_mask(Verifier *v, const Op *op) {
  const Type *mask = op->results[0].type;
  return check_ranked(v, op, mask, TYPE_VECTOR) && check_mask(v, op, op->results, mask) &&
         check_count(v, op, "operands", op->operand_count, max_int(mask->rank, 1)) &&
         check_indices(v, op, segment_from(op, 0));
}

static bool verify_print(Verifier *v, const Op *op) {
  static const char *const marks[] = {"no_punctuation", "newline", "comma", "open", "close", NULL};
  if (op->operand_count + !!op_attr(op, "stringLiteral") > 1) return op_error(v, op, "prints one value or one string");
  const Type *type = op->operand_count ? op_operand(op, 0)->type : NULL;
  if (type && !type_is_scalar(type) && type->kind != TYPE_VECTOR)
    return op_error(v, op, "needs a scalar or a vector, but has %s", spelled(v, type));
  return check_optional_attr(v, op, "stringLiteral", ATTR_STRING) &&
         check_optional_enum(v, op, "punctuation", "#vector.punctuation", marks);
}

const OpRule vector_rules[] = {
    {OP_VECTOR_LOAD, verify_load_or_store, .operands = AT_LEAST(1), .results = 1},
    {OP_VECTOR_STORE, verify_load_or_store, .operands = AT_LEAST(2)},
    {OP_VECTOR_MASKEDLOAD, verify_masked_access, .operands = AT_LEAST(3), .results = 1},
    {OP_VECTOR_MASKEDSTORE, verify_masked_access, .operands = AT_LEAST(3)},
    {OP_VECTOR_GATHER, verify_gather_or_scatter, .operands = AT_LEAST(4), .results = 1},
    {OP_VECTOR_SCATTER, verify_gather_or_scatter, .operands = AT_LEAST(4)},
    {OP_VECTOR_TRANSFER_READ, verify_transfer_read, .operands = AT_LEAST(2), .results = 1, .segments = 4},
    {OP_VECTOR_TRANSFER_WRITE, verify_transfer_write, .operands = AT_LEAST(2), .results = AT_LEAST(0), .segments = 4},
    {OP_VECTOR_BROADCAST, verify_broadcast, .operands = 1, .results = 1},
    {OP_VECTOR_SHAPE_CAST, verify_shape_cast, .operands = 1, .results = 1},
    {OP_VECTOR_EXTRACT, verify_extract, .operands = AT_LEAST(1), .results = 1},
    {OP_VECTOR_INSERT, verify_insert, .operands = AT_LEAST(2), .results = 1},
    {OP_VECTOR_SHUFFLE, verify_shuffle, .operands = 2, .results = 1},
    {OP_VECTOR_REDUCTION, verify_reduction, .operands = AT_LEAST(1), .results = 1},
    {OP_VECTOR_CREATE_MASK, verify_create_mask, .operands = AT_LEAST(1), .results = 1},
    {OP_VECTOR_PRINT, verify_print, .operands = AT_LEAST(0)},
    {0},
};
