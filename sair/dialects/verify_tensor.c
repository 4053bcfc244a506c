// The rules of `tensor`, `bufferization` and `ml_program`.
#include "sair/dialects/linalg.h"
#include "sair/dialects/structured.h"
#include "sair/dialects/verifier.h"

#include <inttypes.h>

static const Type *operand_type(const Op *op, int index) { return op_operand(op, index)->type; }
static const Type *result_type(const Op *op) { return op_result(op, 0)->type; }
static bool check_tensor(Verifier *v, const Op *op, const Type *type) { return check_ranked(v, op, type, TYPE_TENSOR); }

// Operand 0 and the result are ranked tensors of one element.
static bool check_source_and_result(Verifier *v, const Op *op) {
  return check_tensor(v, op, operand_type(op, 0)) && check_tensor(v, op, result_type(op)) &&
         check_type(v, op, "elements", result_type(op)->element, operand_type(op, 0)->element);
}

// The result could have these sizes.
static bool check_result_sizes(Verifier *v, const Op *op, const int64_t *sizes, int64_t rank) {
  return check_shapes_agree(v, op, result_type(op),
                            type_tensor(v->context, result_type(op)->element, sizes, (int)rank));
}

static bool check_dynamic_sizes(Verifier *v, const Op *op, Segment sizes) {
  return check_tensor(v, op, result_type(op)) && check_indices(v, op, sizes) &&
         check_count(v, op, "sizes", sizes.count, type_dynamic_size_count(result_type(op)));
}

static bool verify_empty(Verifier *v, const Op *op) { return check_dynamic_sizes(v, op, segment_from(op, 0)); }

// The tensor may be unranked.
static bool verify_shape_query(Verifier *v, const Op *op) {
  const Type *type = operand_type(op, 0);
  return (type->kind == TYPE_TENSOR || op_error(v, op, "needs a tensor, but has %s", spelled(v, type))) &&
         check_indices(v, op, segment_from(op, 1)) &&
         check_type(v, op, "a result", result_type(op), type_index(v->context));
}

static bool verify_cast(Verifier *v, const Op *op) {
  const Type *from = operand_type(op, 0), *to = result_type(op);
  if (from->kind != TYPE_TENSOR || to->kind != TYPE_TENSOR)
    return op_error(v, op, "needs two tensors, but has %s and %s", spelled(v, from), spelled(v, to));
  return check_shapes_agree(v, op, from, to);
}

// The tensor is the operand `position`, and the indices follow it.
static bool check_element(Verifier *v, const Op *op, int position, const Type *element) {
  const Type *tensor = operand_type(op, position);
  Segment indices = segment_from(op, position + 1);
  return check_tensor(v, op, tensor) && check_count(v, op, "indices", indices.count, tensor->rank) &&
         check_indices(v, op, indices) && check_type(v, op, "an element", element, tensor->element);
}

static bool verify_extract(Verifier *v, const Op *op) { return check_element(v, op, 0, result_type(op)); }

static bool verify_insert(Verifier *v, const Op *op) {
  return check_element(v, op, 1, operand_type(op, 0)) && check_destination(v, op);
}

static bool verify_extract_slice(Verifier *v, const Op *op) {
  return check_single(v, op, 0) && check_source_and_result(v, op) &&
         check_slice(v, op, 1, operand_type(op, 0), result_type(op));
}

static bool verify_insert_slice(Verifier *v, const Op *op) {
  if (!check_single(v, op, 0) || !check_single(v, op, 1) || !check_tensor(v, op, operand_type(op, 0)) ||
      !check_tensor(v, op, operand_type(op, 1)) || !check_slice(v, op, 2, operand_type(op, 1), operand_type(op, 0)))
    return false;
  if (op->kind == OP_INSERT_SLICE) return check_destination(v, op);
  return check_parent(v, op, OP_IN_PARALLEL) &&
         (op_operand(op, 1)->block == op_parent(op)->block ||
          op_error(v, op, "must insert into one of the 'shared_outs' of its 'scf.forall'"));
}

static bool verify_collapse_shape(Verifier *v, const Op *op) {
  return check_source_and_result(v, op) && check_reassociation(v, op, operand_type(op, 0), result_type(op));
}

static bool verify_expand_shape(Verifier *v, const Op *op) {
  return check_source_and_result(v, op) && check_reassociation(v, op, result_type(op), operand_type(op, 0)) &&
         check_mixed_list(v, op, "static_output_shape", result_type(op)->rank, segment_from(op, 1)) &&
         check_result_sizes(v, op, op_attr(op, "static_output_shape")->ints, result_type(op)->rank);
}

static bool verify_reshape(Verifier *v, const Op *op) {
  const Type *shape = operand_type(op, 1);
  if (!check_source_and_result(v, op) || !check_tensor(v, op, shape)) return false;
  if (shape->rank != 1 || shape->sizes[0] != result_type(op)->rank || !type_is_integer(shape->element))
    return op_error(v, op, "needs a shape of %s, but has %s", counted(v, result_type(op)->rank, "integers"),
                    spelled(v, shape));
  int64_t from = type_element_count(operand_type(op, 0)), to = type_element_count(result_type(op));
  return from == DYNAMIC || to == DYNAMIC || check_count(v, op, "elements in its result", to, from);
}

static bool verify_concat(Verifier *v, const Op *op) {
  if (!check_source_and_result(v, op) || !check_int_attr(v, op, "dim", 0, result_type(op)->rank - 1)) return false;
  int64_t rank = result_type(op)->rank, dim = op_int_attr(op, "dim", 0), total = 0;
  int64_t *sizes = ARENA_COPY(v->scratch, int64_t, result_type(op)->sizes, rank);
  sizes[dim] = DYNAMIC;
  const Type *part = type_tensor(v->context, result_type(op)->element, sizes, (int)rank);
  for (int i = 0; i < op->operand_count; i++) {
    if (!check_tensor(v, op, operand_type(op, i)) || !check_shapes_agree(v, op, operand_type(op, i), part))
      return false;
    total = dynamic_sum(total, operand_type(op, i)->sizes[dim]);
  }
  sizes[dim] = total;
  return check_result_sizes(v, op, sizes, rank);
}

static bool check_packing_lists(Verifier *v, const Op *op, int64_t rank, int64_t packed_rank) {
  Segment tiles = op->kind == OP_TENSOR_PACK ? op_segment(op, 3) : segment_from(op, 2);
  if (!check_distinct_dims(v, op, "inner_dims_pos", rank)) return false;
  int tile_count = op_attr(op, "inner_dims_pos")->count;
  if (!check_count(v, op, "packed dimensions", packed_rank, rank + tile_count) ||
      !check_mixed_list(v, op, "static_inner_tiles", tile_count, tiles))
    return false;
  const Attr *outer = op_attr(op, "outer_dims_perm");
  return !outer || (check_distinct_dims(v, op, "outer_dims_perm", rank) &&
                    (!outer->count || check_count(v, op, "entries in 'outer_dims_perm'", outer->count, rank)));
}

static bool check_packed_sizes(Verifier *v, const Op *op, const Type *plain, const Type *packed) {
  Packing packing = op_packing(op);
  int64_t *counts = ARENA_COPY(v->scratch, int64_t, plain->sizes, plain->rank), sizes[MAX_RANK];
  for (int k = 0; k < packing.tile_count; k++) {
    int64_t tile = sizes[packing.rank + k] = packing.sizes[k].constant, *count = &counts[packing.dims[k]];
    if (tile != DYNAMIC && tile <= 0) return op_error(v, op, "needs positive tile sizes, but has %" PRId64, tile);
    *count = tile == DYNAMIC || *count == DYNAMIC ? DYNAMIC : ceil_div(*count, tile);
  }
  for (int dim = 0; dim < packing.rank; dim++) sizes[dim] = counts[packing.outer[dim]];
  return check_shapes_agree(v, op, packed, type_tensor(v->context, plain->element, sizes, (int)packed->rank)) &&
         (!packing.padding || check_type(v, op, "a padding value", packing.padding->type, plain->element));
}

static bool verify_packing(Verifier *v, const Op *op) {
  bool packs = op->kind == OP_TENSOR_PACK;
  if (packs &&
      !(check_single(v, op, 0) && check_single(v, op, 1) && (!op_segment(op, 2).count || check_single(v, op, 2))))
    return false;
  const Type *plain = operand_type(op, !packs), *packed = operand_type(op, packs);
  return check_source_and_result(v, op) && check_destination(v, op) &&
         check_packing_lists(v, op, plain->rank, packed->rank) && check_packed_sizes(v, op, plain, packed);
}

static bool verify_from_elements(Verifier *v, const Op *op) {
  const Type *type = result_type(op);
  if (!check_tensor(v, op, type)) return false;
  if (type_element_count(type) == DYNAMIC) return op_error(v, op, "needs static sizes, but has %s", spelled(v, type));
  for (int i = 0; i < op->operand_count; i++)
    if (!check_type(v, op, "an element", operand_type(op, i), type->element)) return false;
  return check_count(v, op, "elements", op->operand_count, type_element_count(type));
}

static bool verify_splat(Verifier *v, const Op *op) {
  return check_dynamic_sizes(v, op, segment_from(op, 1)) &&
         check_type(v, op, "an element", operand_type(op, 0), result_type(op)->element);
}

// A body that gives an element from its indices.
static bool check_generator(Verifier *v, const Op *op) {
  return check_body(v, op, 0, OP_TENSOR_YIELD) &&
         check_arguments(v, op, op_body(op), (int)result_type(op)->rank, (Segment){0});
}

static bool verify_generate(Verifier *v, const Op *op) { return verify_empty(v, op) && check_generator(v, op); }

static bool verify_pad(Verifier *v, const Op *op) {
  if (!check_single(v, op, 0) || !check_source_and_result(v, op)) return false;
  const Type *source = operand_type(op, 0);
  if (!check_mixed_list(v, op, "static_low", source->rank, op_segment(op, 1)) ||
      !check_mixed_list(v, op, "static_high", source->rank, op_segment(op, 2)))
    return false;
  Padding padding = pad_amounts(op);
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < source->rank; dim++) {
    int64_t low = padding.low[dim].constant, high = padding.high[dim].constant;
    if ((low != DYNAMIC && low < 0) || (high != DYNAMIC && high < 0)) return op_error(v, op, "has a negative padding");
    sizes[dim] = dynamic_sum(source->sizes[dim], dynamic_sum(low, high));
  }
  return check_result_sizes(v, op, sizes, source->rank) && check_generator(v, op);
}

static bool verify_yield(Verifier *v, const Op *op) {
  return (op_parent(op)->kind == OP_TENSOR_GENERATE || check_parent(v, op, OP_TENSOR_PAD)) &&
         check_type(v, op, "an operand", operand_type(op, 0), result_type(op_parent(op))->element);
}

static bool verify_alloc_tensor(Verifier *v, const Op *op) {
  if (op_segment(op, 2).count && !(check_single(v, op, 2) && check_indices(v, op, op_segment(op, 2)))) return false;
  if (!op_segment(op, 1).count) return check_dynamic_sizes(v, op, op_segment(op, 0));
  return check_count(v, op, "sizes beside a copy", op_segment(op, 0).count, 0) && check_single(v, op, 1) &&
         check_tensor(v, op, result_type(op)) && check_type(v, op, "a copy", operand_type(op, 0), result_type(op));
}

static bool verify_dealloc_tensor(Verifier *v, const Op *op) { return check_tensor(v, op, operand_type(op, 0)); }

static bool verify_conversion(Verifier *v, const Op *op) {
  bool gives_tensor = op->kind == OP_BUFFER_TO_TENSOR;
  const Type *memref = gives_tensor ? operand_type(op, 0) : result_type(op);
  const Type *tensor = gives_tensor ? result_type(op) : operand_type(op, 0);
  if (memref->kind != TYPE_MEMREF) return check_ranked(v, op, memref, TYPE_MEMREF);
  return check_type(v, op, "a tensor", tensor,
                    type_tensor(v->context, memref->element, memref->sizes, (int)memref->rank));
}

static bool verify_copy_to_destination(Verifier *v, const Op *op) {
  return check_tensor(v, op, operand_type(op, 0)) && check_destination(v, op) &&
         check_shapes_agree(v, op, operand_type(op, 0), operand_type(op, 1));
}

static bool verify_global(Verifier *v, const Op *op) {
  if (!check_symbol(v, op) || !check_attr(v, op, "type", ATTR_TYPE) || !check_attr(v, op, "value", ATTR_DENSE))
    return false;
  const Type *type = op_attr(op, "type")->type;
  return check_tensor(v, op, type) && check_type(v, op, "a value", op_attr(op, "value")->type, type);
}

static bool verify_global_access(Verifier *v, const Op *op) {
  const Op *global = find_symbol(v, op, "global", OP_TENSOR_GLOBAL);
  if (!global) return false;
  if (op->operand_count && !op_attr(global, "is_mutable"))
    return op_error(v, op, "needs @%s to be mutable", op_attr(op, "global")->string);
  return check_attr(v, global, "type", ATTR_TYPE) &&
         check_type(v, op, "a tensor", op->operand_count ? operand_type(op, 0) : result_type(op),
                    op_attr(global, "type")->type);
}

const OpRule tensor_rules[] = {
    {OP_TENSOR_EMPTY, verify_empty, AT_LEAST(0), .results = 1},
    {OP_TENSOR_DIM, verify_shape_query, 2, .results = 1},
    {OP_TENSOR_RANK, verify_shape_query, 1, .results = 1},
    {OP_TENSOR_CAST, verify_cast, 1, .results = 1},
    {OP_TENSOR_EXTRACT, verify_extract, AT_LEAST(1), .results = 1},
    {OP_TENSOR_INSERT, verify_insert, AT_LEAST(2), .results = 1},
    {OP_EXTRACT_SLICE, verify_extract_slice, AT_LEAST(1), 1, .segments = 4},
    {OP_INSERT_SLICE, verify_insert_slice, AT_LEAST(2), 1, .segments = 5},
    {OP_PARALLEL_INSERT_SLICE, verify_insert_slice, AT_LEAST(2), .segments = 5},
    {OP_TENSOR_COLLAPSE_SHAPE, verify_collapse_shape, 1, .results = 1},
    {OP_TENSOR_EXPAND_SHAPE, verify_expand_shape, AT_LEAST(1), .results = 1},
    {OP_TENSOR_RESHAPE, verify_reshape, 2, .results = 1},
    {OP_TENSOR_CONCAT, verify_concat, AT_LEAST(1), .results = 1},
    {OP_TENSOR_PACK, verify_packing, AT_LEAST(2), 1, .segments = 4},
    {OP_TENSOR_UNPACK, verify_packing, AT_LEAST(2), .results = 1},
    {OP_TENSOR_FROM_ELEMENTS, verify_from_elements, AT_LEAST(0), .results = 1},
    {OP_TENSOR_SPLAT, verify_splat, AT_LEAST(1), .results = 1},
    {OP_TENSOR_GENERATE, verify_generate, AT_LEAST(0), 1, .regions = 1},
    {OP_TENSOR_PAD, verify_pad, AT_LEAST(1), 1, 1, .segments = 3},
    {OP_TENSOR_YIELD, verify_yield, .operands = 1},
    {OP_ALLOC_TENSOR, verify_alloc_tensor, AT_LEAST(0), 1, .segments = 3},
    {OP_DEALLOC_TENSOR, verify_dealloc_tensor, .operands = 1},
    {OP_BUFFER_TO_TENSOR, verify_conversion, 1, .results = 1},
    {OP_TENSOR_TO_BUFFER, verify_conversion, 1, .results = 1},
    {OP_COPY_TO_DESTINATION, verify_copy_to_destination, 2, .results = AT_LEAST(0)},
    {OP_TENSOR_GLOBAL, .verify = verify_global},
    {OP_TENSOR_GLOBAL_LOAD, verify_global_access, .results = 1},
    {OP_TENSOR_GLOBAL_STORE, verify_global_access, .operands = 1},
    {0},
};
