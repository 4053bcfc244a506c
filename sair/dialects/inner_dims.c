// Adapts the views of a memref whose element has become further dimensions. Each view takes the new dimensions whole,
// and offsets and strides are scaled by the size of the old element:
//   memref.subview %A[2] [8] [1]      →      memref.subview %A[2, 0] [8, 4] [1, 1]
#include "sair/dialects/inner_dims.h"

#include "sair/dialects/builder.h"

const Type *type_add_inner_dims(Context *context, const Type *array, const Type *inner) {
  if (array->rank == UNRANKED) return type_with_element(context, array, inner->element);
  int64_t sizes[MAX_RANK], strides[MAX_RANK], count = type_element_count(inner);
  for (int dim = 0; dim < array->rank; dim++) {
    sizes[dim] = array->sizes[dim];
    if (array->strides) strides[dim] = dynamic_product(array->strides[dim], count);
  }
  for (int i = 0; i < inner->rank; i++) {
    sizes[array->rank + i] = inner->sizes[i];
    strides[array->rank + i] = memref_stride(inner, i);
  }
  return type_intern(context, (Type){.kind = array->kind,
                                     .element = inner->element,
                                     .rank = array->rank + inner->rank,
                                     .sizes = sizes,
                                     .strides = array->strides ? strides : NULL,
                                     .offset = dynamic_product(array->offset, count)});
}

// Multiplies the constants of a list by `scale`, and appends `count` more.
static bool extend_list(Verifier *v, Op *op, const char *name, int64_t scale, const int64_t *more, int64_t count) {
  if (!check_attr(v, op, name, ATTR_INTS)) return false;
  const Attr *old = op_attr(op, name);
  VEC(int64_t) list = {0};
  for (int i = 0; i < old->count; i++) VEC_PUSH(v->scratch, &list, dynamic_product(old->ints[i], scale));
  for (int i = 0; i < count; i++) VEC_PUSH(v->scratch, &list, more[i]);
  op_set_attr(v->context, op, name, attr_i64s(v->context, list.items, list.count));
  return true;
}

static bool adapt_subview(Verifier *v, Op *op, const Type *inner) {
  int64_t zeros[MAX_RANK] = {0}, ones[MAX_RANK];
  for (int i = 0; i < inner->rank; i++) ones[i] = 1;
  return extend_list(v, op, "static_offsets", 1, zeros, inner->rank) &&
         extend_list(v, op, "static_sizes", 1, inner->sizes, inner->rank) &&
         extend_list(v, op, "static_strides", 1, ones, inner->rank);
}

// Unlike `build_binary_int`, this folds nothing, and so looks at no op that is yet to be checked.
static Value *build_scaled(Builder *b, OpKind kind, Value *value, const Type *inner) {
  Value *operands[] = {value, build_index(b, type_element_count(inner))};
  return build_simple(b, kind, operands, 2, type_index(b->context))->results;
}

static bool adapt_reinterpret_cast(Verifier *v, Op *op, const Type *inner) {
  if (!check_rule(v, op, &(OpRule){.operands = AT_LEAST(1), .results = 1, .segments = 4})) return false;
  Builder b = builder_before(v->context, op);
  for (int segment = 1; segment < 4; segment += 2)
    for (Segment rest = op_segment(op, segment); rest.count--; rest.first++)
      use_set(&op->operands[rest.first], build_scaled(&b, OP_MULI, op_operand(op, rest.first), inner));
  int64_t lanes = type_element_count(inner), strides[MAX_RANK];
  for (int i = 0; i < inner->rank; i++) strides[i] = memref_stride(inner, i);
  return extend_list(v, op, "static_offsets", lanes, NULL, 0) &&
         extend_list(v, op, "static_sizes", 1, inner->sizes, inner->rank) &&
         extend_list(v, op, "static_strides", lanes, strides, inner->rank);
}

static bool adapt_regrouping(Verifier *v, Op *op, const Type *inner) {
  bool expands = op->kind == OP_EXPAND_SHAPE;
  if (!check_rule(v, op, &(OpRule){.operands = AT_LEAST(1), .results = 1}) ||
      !check_attr(v, op, "reassociation", ATTR_ARRAY))
    return false;
  const Attr *old = op_attr(op, "reassociation");
  VEC(const Attr *) groups = {0};
  for (int i = 0; i < old->count; i++) VEC_PUSH(v->scratch, &groups, old->items[i]);
  int64_t rank = (expands ? op->results : op_operand(op, 0))->type->rank;
  for (int64_t dim = rank - inner->rank; dim < rank; dim++) {
    // Without groups, all the other dimensions have size 1, and join the first of the inner ones.
    VEC(const Attr *) dims = {0};
    for (int64_t i = groups.count ? dim : 0; i <= dim; i++) VEC_PUSH(v->scratch, &dims, attr_i64(v->context, i));
    VEC_PUSH(v->scratch, &groups, attr_array(v->context, dims.items, dims.count));
  }
  op_set_attr(v->context, op, "reassociation", attr_array(v->context, groups.items, groups.count));
  return !expands || extend_list(v, op, "static_output_shape", 1, inner->sizes, inner->rank);
}

// The base that this gives has no dimensions, which suits the casts that take it.
static bool adapt_metadata(Verifier *v, Op *op, const Type *inner) {
  int all = (int)op_operand(op, 0)->type->rank, rank = all - (int)inner->rank;
  if (!check_rule(v, op, &(OpRule){.operands = 1, .results = 2 + 2 * rank})) return false;
  Builder b = builder_before(v->context, op);
  Op *layout = build_strided_metadata(&b, op_operand(op, 0));
  Value *parts[2 + 2 * MAX_RANK] = {layout->results, build_scaled(&b, OP_DIVSI, op_result(layout, 1), inner)};
  for (int dim = 0; dim < rank; dim++) {
    parts[2 + dim] = op_result(layout, 2 + dim);
    parts[2 + rank + dim] = build_scaled(&b, OP_DIVSI, op_result(layout, 2 + all + dim), inner);
  }
  op_replace(op, parts);
  return true;
}

static bool adapt_rank(Verifier *v, Op *op, const Type *inner) {
  if (!check_alone(v, op)) return false;
  Builder b = builder_before(v->context, op);
  Value *all = build_simple(&b, OP_RANK, &op->operands->value, 1, op->results->type)->results;
  op_replace(op, (Value *[]){build_binary_int(&b, OP_SUBI, all, inner->rank)});
  return true;
}

bool view_add_inner_dims(Verifier *v, Op *op, const Type *inner) {
  if (op->kind == OP_REINTERPRET_CAST) return adapt_reinterpret_cast(v, op, inner);
  if (op->kind == OP_RANK) return adapt_rank(v, op, inner);
  if (op_operand(op, 0)->type->rank < inner->rank) return true;
  switch (op->kind) {
  case OP_SUBVIEW: return adapt_subview(v, op, inner);
  case OP_EXPAND_SHAPE:
  case OP_COLLAPSE_SHAPE: return adapt_regrouping(v, op, inner);
  case OP_EXTRACT_STRIDED_METADATA: return adapt_metadata(v, op, inner);
  case OP_PREFETCH: return check_rule(v, op, &(OpRule){.operands = AT_LEAST(1)}) && (op_erase(op), true);
  default: return true;
  }
}
