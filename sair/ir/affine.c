#include "sair/ir/affine.h"

#include "sair/support/support.h"

const AffineExpr *affine_leaf(Context *context, AffineKind kind, int64_t value) {
  return intern_bytes(context, &(AffineExpr){.kind = kind, .value = value}, sizeof(AffineExpr));
}

const AffineExpr *affine_binary(Context *context, AffineKind kind, const AffineExpr *left, const AffineExpr *right) {
  AffineExpr expr = {.kind = kind, .depth = 1 + (int)max_int(left->depth, right->depth), .left = left, .right = right};
  return intern_bytes(context, &expr, sizeof expr);
}

const AffineMap *affine_map(Context *context, int dim_count, int symbol_count, const AffineExpr *const *results,
                            int count) {
  AffineMap map = {dim_count, symbol_count, count, INTERN_ARRAY(context, results, count)};
  return intern_bytes(context, &map, sizeof map);
}
