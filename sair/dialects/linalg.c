// Finds the inits of a destination-style op, and the maps of any linalg op, which its attributes or its name imply:
//   linalg.reduce ins(%A) outs(%s) dimensions = [1]      has the maps (d0, d1) and (d0)
#include "sair/dialects/linalg.h"

#include "sair/dialects/named_linalg.h"

bool op_has_destination(const Op *op) {
  switch (op->kind) {
  case OP_LINALG_SOFTMAX:
  case OP_TENSOR_INSERT:
  case OP_INSERT_SLICE:
  case OP_TENSOR_PACK:
  case OP_TENSOR_UNPACK:
  case OP_COPY_TO_DESTINATION:
  case OP_VECTOR_TRANSFER_WRITE: return true;
  default: return op_is_linalg(op);
  }
}

Segment destination_inits(const Op *op) {
  if (op->kind == OP_LINALG_GENERIC) return op_segment(op, 1);
  if (op->kind == OP_LINALG_REDUCE) return (Segment){op->operand_count / 2, op->operand_count / 2};
  return (Segment){op_is_linalg(op) ? op->operand_count - 1 : 1, 1};
}

const AffineMap *map_of_dims(Context *context, int dim_count, const int64_t *dims, int count) {
  const AffineExpr *results[MAX_RANK];
  for (int i = 0; i < count; i++) results[i] = affine_leaf(context, AFFINE_DIM, dims[i]);
  return affine_map(context, dim_count, 0, results, count);
}

const AffineMap *map_identity(Context *context, int dim_count, int count) {
  int64_t dims[MAX_RANK];
  for (int i = 0; i < count; i++) dims[i] = i;
  return map_of_dims(context, dim_count, dims, count);
}

bool map_is_permutation(const AffineMap *map) {
  uint64_t seen = 0;
  for (int i = 0; i < map->count; i++) {
    const AffineExpr *result = map->results[i];
    if (result->kind != AFFINE_DIM || (seen >> result->value & 1)) return false;
    seen |= UINT64_C(1) << result->value;
  }
  return map->count == map->dim_count;
}

// The identity without the dimensions that `dropped` lists in ascending order.
static const AffineMap *map_without(Context *context, int rank, const Attr *dropped) {
  int64_t kept[MAX_RANK];
  int count = 0;
  for (int dim = 0, next = 0; dim < rank; dim++) {
    if (next < dropped->count && dropped->ints[next] == dim)
      next++;
    else
      kept[count++] = dim;
  }
  return map_of_dims(context, rank, kept, count);
}

static const AffineMap *transposed_input_map(Context *context, const Attr *permutation) {
  int64_t inverse[MAX_RANK];
  for (int dim = 0; dim < permutation->count; dim++) inverse[permutation->ints[dim]] = dim;
  return map_of_dims(context, permutation->count, inverse, permutation->count);
}

static int rank_of(const Op *op, int operand) {
  const Type *type = op_operand(op, operand)->type;
  return type->kind == TYPE_TENSOR || type->kind == TYPE_MEMREF ? (int)type->rank : 0;
}

static const AffineMap *operand_map(Context *context, const Op *op, int operand) {
  bool is_input = operand < destination_input_count(op);
  int init_rank = rank_of(op, op->operand_count - 1);
  if (op->kind == OP_LINALG_REDUCE && !is_input) return map_without(context, rank_of(op, 0), op_attr(op, "dimensions"));
  if (op->kind == OP_LINALG_REDUCE) return map_identity(context, rank_of(op, 0), rank_of(op, 0));
  if (op->kind == OP_LINALG_BROADCAST && is_input) return map_without(context, init_rank, op_attr(op, "dimensions"));
  if (op->kind == OP_LINALG_TRANSPOSE && is_input) return transposed_input_map(context, op_attr(op, "permutation"));
  if (linalg_takes_maps(op->kind) && op_attr(op, "indexing_maps"))
    return op_attr(op, "indexing_maps")->items[operand]->affine_map;
  if (named_linalg_has_indexing(op->kind)) return named_linalg_map(context, op, operand);
  return map_identity(context, init_rank, rank_of(op, operand) ? init_rank : 0);
}

int linalg_loop_count(Context *context, const Op *op) { return operand_map(context, op, 0)->dim_count; }

Linalg linalg_of(Context *context, const Op *op) {
  const AffineMap **maps = ARENA_NEW(context->arena, const AffineMap *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) maps[i] = operand_map(context, op, i);
  return (Linalg){(Op *)op, maps[0]->dim_count, destination_input_count(op), maps};
}

bool linalg_needs_elements(Context *context, const Op *op, int operand) {
  if (linalg_reads(op, operand)) return true;
  return operand >= destination_input_count(op) && !map_is_permutation(operand_map(context, op, operand));
}

Op *linalg_enclosing(const Op *op) {
  Op *owner = op_parent(op);
  while (owner && !op_is_linalg(owner) && !op_has(owner, ISOLATED)) owner = op_parent(owner);
  return owner && op_is_linalg(owner) ? owner : NULL;
}

OperandDim linalg_extent_source(const Linalg *linalg, int loop) {
  for (int operand = 0; operand < linalg->op->operand_count; operand++) {
    const AffineMap *map = linalg->maps[operand];
    for (int dim = 0; dim < map->count; dim++)
      if (map->results[dim]->kind == AFFINE_DIM && map->results[dim]->value == loop) return (OperandDim){operand, dim};
  }
  return (OperandDim){-1, 0};
}
