// Builders for the ops that make, take apart and shuffle vectors of one dimension.
#include "lowering/rewrite/lanes.h"

static const Type *mask_type(Context *context, int lanes) {
  return type_vector(context, type_integer(context, 1), lanes);
}

Value *build_splat(Builder *b, Value *scalar, int lanes) {
  return build_cast(b, OP_VECTOR_BROADCAST, scalar, type_vector(b->context, scalar->type, lanes));
}

Value *build_constant_lanes(Builder *b, const Type *vector, const Scalar *lanes) {
  size_t count = (size_t)vector->sizes[0], size = (size_t)type_bytes(vector->element);
  char *bytes = arena_alloc(b->context->arena, count, size, size);
  for (size_t lane = 0; lane < count; lane++) scalar_store(vector->element, bytes + lane * size, lanes[lane]);
  Op *constant = build_simple(b, OP_CONSTANT, NULL, 0, vector);
  op_set_attr(b->context, constant, "value", attr_dense(b->context, vector, bytes, count * size));
  return constant->results;
}

Value *build_ramp(Builder *b, const Type *vector, int64_t step) {
  Scalar *lanes = ARENA_NEW(b->context->arena, Scalar, vector->sizes[0]);
  for (int64_t lane = 0; lane < vector->sizes[0]; lane++) lanes[lane] = (Scalar)((uint64_t)lane * (uint64_t)step);
  return build_constant_lanes(b, vector, lanes);
}

Value *build_prefix_mask(Builder *b, Value *count, int lanes) {
  return build_simple(b, OP_VECTOR_CREATE_MASK, &count, 1, mask_type(b->context, lanes))->results;
}

static Value *at_position(Context *context, Op *op, int64_t lane) {
  op_set_attr(context, op, "static_position", attr_ints(context, type_integer(context, 64), &lane, 1));
  return op->results;
}

Value *build_lane(Builder *b, Value *vector, int lane) {
  return at_position(b->context, build_simple(b, OP_VECTOR_EXTRACT, &vector, 1, vector->type->element), lane);
}

Value *build_with_lane(Builder *b, Value *vector, int lane, Value *scalar) {
  return at_position(b->context, build_simple(b, OP_VECTOR_INSERT, (Value *[]){scalar, vector}, 2, vector->type), lane);
}

Value *build_shuffle(Builder *b, Value *first, Value *second, const int64_t *picks, int lanes) {
  Context *context = b->context;
  const Attr **items = ARENA_NEW(context->arena, const Attr *, lanes);
  for (int lane = 0; lane < lanes; lane++) items[lane] = attr_i64(context, picks[lane]);
  const Type *type = type_vector(context, first->type->element, lanes);
  Op *shuffle = build_simple(b, OP_VECTOR_SHUFFLE, (Value *[]){first, second}, 2, type);
  op_set_attr(context, shuffle, "mask", attr_array(context, items, lanes));
  return shuffle->results;
}

Value *build_lanes(Builder *b, Value *low, Value *high, int first, int count) {
  int64_t *picks = ARENA_NEW(b->context->arena, int64_t, count);
  for (int l = 0; l < count; l++) picks[l] = first + l;
  return build_shuffle(b, low, high, picks, count);
}

Value *build_joined(Builder *b, Value *const *parts, ptrdiff_t stride, int count) {
  if (count == 1) return parts[0];
  Value *low = build_joined(b, parts, stride, count / 2);
  Value *high = build_joined(b, parts + count / 2 * stride, stride, count / 2);
  return build_lanes(b, low, high, 0, 2 * lane_count(low));
}
