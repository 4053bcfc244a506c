#include "sair/dialects/structured_builder.h"

#include "sair/support/support.h"

Value *build_element_count(Builder *b, Value *memref) {
  Value *count = build_index(b, 1);
  for (int dim = 0; dim < memref->type->rank; dim++) count = build_binary(b, OP_MULI, count, build_dim(b, memref, dim));
  if (memref->type->rank != UNRANKED) return count;
  Value *rank = build_simple(b, OP_RANK, &memref, 1, count->type)->results;
  Op *loop = build_for_begin(b, build_index(b, 0), rank, count, &count, 1);
  Value *size = build_simple(b, OP_DIM, (Value *[]){memref, for_index(loop)}, 2, count->type)->results;
  build_for_end(b, loop, (Value *[]){build_binary(b, OP_MULI, for_carried(loop, 0), size)});
  return loop->results;
}

Value *build_collapse_shape(Builder *b, Value *memref, uint32_t joined) {
  Context *context = b->context;
  const Attr *dims[MAX_RANK], *groups[MAX_RANK];
  int64_t sizes[MAX_RANK] = {0}, size = 1;
  int rank = 0;
  for (int dim = 0, first = 0; dim < memref->type->rank; dim++) {
    int64_t own = memref->type->sizes[dim];
    dims[dim] = attr_i64(context, dim);
    if (own == DYNAMIC || size == DYNAMIC || __builtin_mul_overflow(size, own, &size)) size = DYNAMIC;
    if (joined >> dim & 1) continue;
    groups[rank] = attr_array(context, dims + first, dim + 1 - first);
    sizes[rank++] = size;
    size = 1;
    first = dim + 1;
  }
  Op *view = build_simple(b, OP_COLLAPSE_SHAPE, &memref, 1, type_memref(context, memref->type->element, sizes, rank));
  op_set_attr(context, view, "reassociation", attr_array(context, groups, rank));
  return view->results;
}

Value *build_tensor_extract(Builder *b, Value *tensor, Value *const *indices) {
  Value *operands[1 + MAX_RANK] = {tensor};
  int rank = (int)tensor->type->rank;
  for (int dim = 0; dim < rank; dim++) operands[1 + dim] = indices[dim];
  return build_simple(b, OP_TENSOR_EXTRACT, operands, 1 + rank, tensor->type->element)->results;
}

Value *build_tensor_insert(Builder *b, Value *element, Value *tensor, Value *const *indices) {
  Value *operands[2 + MAX_RANK] = {element, tensor};
  int rank = (int)tensor->type->rank;
  for (int dim = 0; dim < rank; dim++) operands[2 + dim] = indices[dim];
  return build_simple(b, OP_TENSOR_INSERT, operands, 2 + rank, tensor->type)->results;
}

Op *build_generic_begin(Builder *b, const char *name, Value *const *operands, int count, const AffineMap *const *maps) {
  Context *context = b->context;
  const Type *init = operands[count - 1]->type;
  Op *generic = build_op(b, (OpState){.kind = OP_LINALG_GENERIC,
                                      .operands = operands,
                                      .operand_count = count,
                                      .result_types = &init,
                                      .result_count = init->kind == TYPE_TENSOR,
                                      .region_count = 1});
  generic->name = name;
  *b = builder_at_end(context, block_append(context, generic->regions), b->loc);
  const Attr **map_attrs = ARENA_NEW(context->arena, const Attr *, count);
  for (int i = 0; i < count; i++) {
    const Type *type = operands[i]->type;
    map_attrs[i] = attr_affine_map(context, maps ? maps[i] : map_identity(context, (int)init->rank, (int)type->rank));
    block_add_argument(context, b->block, type_element(type));
  }
  op_set_attr(context, generic, "indexing_maps", attr_array(context, map_attrs, count));
  op_set_segments(context, generic, (int64_t[]){count - 1, 1}, 2);
  return generic;
}

Value *build_generic_end(Builder *b, Op *generic, Value *element) {
  build_simple(b, OP_LINALG_YIELD, &element, 1, NULL);
  *b = builder_after(b->context, generic);
  return generic->result_count ? op_result(generic, 0) : destination_init(generic, 0);
}

Value *build_linalg_index(Builder *b, int loop) {
  Op *index = build_simple(b, OP_LINALG_INDEX, NULL, 0, type_index(b->context));
  op_set_attr(b->context, index, "dim", attr_i64(b->context, loop));
  return index->results;
}
