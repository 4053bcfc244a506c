// Decodes the operand segments and attribute lists of structured ops into plain structs, and builds such ops.
#include "sair/dialects/structured.h"

Padding pad_amounts(const Op *pad) {
  Padding padding = {0};
  mixed_list_read(pad, "static_low", op_segment(pad, 1).first, padding.low);
  mixed_list_read(pad, "static_high", op_segment(pad, 2).first, padding.high);
  return padding;
}

Packing op_packing(const Op *op) {
  bool packs = op->kind == OP_TENSOR_PACK;
  Packing packing = {.rank = (int)op_operand(op, !packs)->type->rank, .dims = op_attr(op, "inner_dims_pos")->ints};
  packing.tile_count = mixed_list_read(op, "static_inner_tiles", packs ? op_segment(op, 3).first : 2, packing.sizes);
  if (packs && op_segment(op, 2).count) packing.padding = op_operand(op, 2);
  const Attr *outer = op_attr(op, "outer_dims_perm");
  for (int dim = 0; dim < packing.rank; dim++) packing.outer[dim] = outer && outer->count ? outer->ints[dim] : dim;
  return packing;
}

LoopNest op_loop_nest(const Op *op) {
  LoopNest nest = {.outs = op->kind == OP_GML_PARALLEL ? (Segment){op->operand_count, 0} : op_segment(op, 3)};
  if (op->kind == OP_FORALL) {
    nest.rank = mixed_list_read(op, "staticLowerBound", 0, nest.lower);
    mixed_list_read(op, "staticUpperBound", op_segment(op, 1).first, nest.upper);
    mixed_list_read(op, "staticStep", op_segment(op, 2).first, nest.step);
    return nest;
  }
  nest.rank = op_segment(op, 0).count;
  for (int dim = 0; dim < nest.rank; dim++) {
    nest.lower[dim] = (Mixed){op_operand(op, dim), DYNAMIC};
    nest.upper[dim] = (Mixed){op_operand(op, nest.rank + dim), DYNAMIC};
    nest.step[dim] = (Mixed){op_operand(op, 2 * nest.rank + dim), DYNAMIC};
  }
  return nest;
}

const Type *materialized_type(Context *context, const Type *array, const Type *set) {
  if (set->kind != TYPE_TILE) return type_element(array);
  return (array->kind == TYPE_MEMREF ? type_memref : type_tensor)(context, type_element(array), set->sizes,
                                                                  (int)set->rank);
}

AppliedMap op_applied_map(const Op *op) {
  int first = op->kind == OP_AFFINE_STORE ? 2 : op->kind == OP_AFFINE_LOAD;
  return (AppliedMap){op_attr(op, op->kind == OP_AFFINE_IF ? "condition" : "map")->affine_map, op, first};
}

AppliedMap affine_for_lower(const Op *loop) {
  return (AppliedMap){op_attr(loop, "lowerBoundMap")->affine_map, loop, 0};
}

AppliedMap affine_for_upper(const Op *loop) {
  return (AppliedMap){op_attr(loop, "upperBoundMap")->affine_map, loop, op_segment(loop, 1).first};
}

// Builders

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
