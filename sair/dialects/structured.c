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
