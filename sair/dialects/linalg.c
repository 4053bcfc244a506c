#include "sair/dialects/linalg.h"

#include "sair/dialects/named_linalg.h"
#include "sair/support/integers.h"
#include "sair/support/limits.h"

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

static bool is_unbounded(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

// `bound KIND operand`, where what overflows becomes unbounded.
static int64_t bound_after(AffineKind kind, int64_t bound, int64_t operand) {
  int64_t result;
  if (kind == AFFINE_MUL) {
    bool overflows = operand && (is_unbounded(bound) || __builtin_mul_overflow(bound, operand, &result));
    return !overflows ? bound * operand : (bound < 0) == (operand < 0) ? INT64_MAX : INT64_MIN;
  }
  if (is_unbounded(bound)) return bound;
  if (kind != AFFINE_ADD) return kind == AFFINE_FLOORDIV ? floor_div(bound, operand) : ceil_div(bound, operand);
  if (is_unbounded(operand)) return operand;
  return !__builtin_add_overflow(bound, operand, &result) ? result : operand < 0 ? INT64_MIN : INT64_MAX;
}

static IndexBounds remainder_bounds(IndexBounds dividend, int64_t divisor) {
  IndexBounds bounds = {0, divisor - 1, !dividend.loops, dividend.loops};
  bool is_bounded = !is_unbounded(dividend.least) && !is_unbounded(dividend.most);
  if (is_bounded && floor_div(dividend.least, divisor) == floor_div(dividend.most, divisor)) {
    bounds.least = dividend.least % divisor + (dividend.least % divisor < 0 ? divisor : 0);
    bounds.most = bounds.least + (dividend.most - dividend.least);
  }
  return bounds;
}

IndexBounds index_bounds(const AffineExpr *expr, const int64_t *extents) {
  if (expr->kind == AFFINE_CONSTANT) return (IndexBounds){expr->value, expr->value, true, 0};
  if (expr->kind == AFFINE_DIM) {
    int64_t extent = extents ? extents[expr->value] : DYNAMIC;
    return (IndexBounds){0, extent == DYNAMIC ? INT64_MAX : extent - 1, true, 1U << expr->value};
  }
  IndexBounds left = index_bounds(expr->left, extents), right = index_bounds(expr->right, extents);
  if (expr->kind == AFFINE_MOD) return remainder_bounds(left, right.least);
  IndexBounds bounds = {.is_tight = left.is_tight && right.is_tight && !(left.loops & right.loops),
                        .loops = left.loops | right.loops};
  if (expr->kind == AFFINE_ADD) {
    bounds.least = bound_after(AFFINE_ADD, left.least, right.least);
    bounds.most = bound_after(AFFINE_ADD, left.most, right.most);
    return bounds;
  }
  IndexBounds varying = right.loops ? right : left, constant = right.loops ? left : right;
  int64_t first = bound_after(expr->kind, varying.least, constant.least);
  int64_t last = bound_after(expr->kind, varying.most, constant.least);
  bounds.least = min_int(first, last);
  bounds.most = max_int(first, last);
  return bounds;
}

bool index_constant(const AffineExpr *expr, int64_t *value) {
  IndexBounds bounds = index_bounds(expr, NULL);
  *value = bounds.least;
  return !bounds.loops;
}
