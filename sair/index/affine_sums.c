// Reads affine expressions as sums. A quotient or a remainder stays whole, as a variable that the range prover can
// bound:
//   2 * d0 + d1 floordiv 4 + 1      →      1 + 2·d0 + q,   where q = floordiv(d1, 4)
#include "sair/index/affine_sums.h"

#include "sair/index/range.h"

typedef struct {
  IndexSpace space;
  const int64_t *extents;
} MapSpace;

static bool combine(AffineKind kind, const Linear *left, const Linear *right, Linear *result) {
  *result = kind == AFFINE_ADD ? *left : linear_constant(0);
  if (kind == AFFINE_ADD) return linear_add(result, right, 1);
  if (kind == AFFINE_MUL)
    return right->count ? !left->count && linear_add(result, right, left->constant)
                        : linear_add(result, left, right->constant);
  int64_t dividend = left->constant, divisor = right->constant;
  if (left->count || right->count || divisor <= 0) return false;
  result->constant = kind == AFFINE_FLOORDIV  ? floor_div(dividend, divisor)
                     : kind == AFFINE_CEILDIV ? ceil_div(dividend, divisor)
                                              : dividend % divisor + (dividend % divisor < 0 ? divisor : 0);
  return true;
}

Linear linear_of_affine(const AffineExpr *expr) {
  if (expr->kind == AFFINE_CONSTANT) return linear_constant(expr->value);
  if (!expr->left) return linear_variable(expr);
  Linear left = linear_of_affine(expr->left), right = linear_of_affine(expr->right), result;
  return combine(expr->kind, &left, &right, &result) ? result : linear_variable(expr);
}

bool affine_is_constant(const AffineExpr *expr, int64_t *value) {
  Linear sum = linear_of_affine(expr);
  *value = sum.constant;
  return !sum.count;
}

uint32_t affine_dims(const AffineExpr *expr) {
  if (expr->left) return affine_dims(expr->left) | affine_dims(expr->right);
  return expr->kind == AFFINE_DIM ? UINT32_C(1) << expr->value : 0;
}

static int map_depth(const IndexSpace *space, const void *variable) {
  (void)space;
  return ((const AffineExpr *)variable)->depth;
}

static void map_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  const AffineExpr *expr = variable;
  int64_t divisor;
  if (expr->kind == AFFINE_DIM) {
    int64_t extent = ((const MapSpace *)space)->extents[expr->value];
    definition->range = (Range){0, extent == DYNAMIC ? INT64_MAX : extent - 1};
  } else if (expr->kind >= AFFINE_FLOORDIV && affine_is_constant(expr->right, &divisor) && divisor > 0) {
    definition->left = linear_of_affine(expr->left);
    definition->right = linear_constant(divisor);
    if (expr->kind != AFFINE_CEILDIV || linear_add_constant(&definition->left, divisor - 1))
      definition->kind = expr->kind == AFFINE_MOD ? VARIABLE_REMAINDER : VARIABLE_QUOTIENT;
  }
}

Range affine_range(const AffineExpr *expr, const int64_t *extents) {
  MapSpace space = {{.depth = map_depth, .define = map_define}, extents};
  Linear sum = linear_of_affine(expr);
  return range_of(&space.space, &sum);
}
