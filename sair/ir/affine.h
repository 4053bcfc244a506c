// MLIR's affine maps, interned. Expressions are kept as written; `a - b` is `a + b * -1`.
#pragma once

#include "sair/ir/context.h"

typedef enum {
  AFFINE_CONSTANT,
  AFFINE_DIM,
  AFFINE_SYMBOL,
  AFFINE_ADD,
  AFFINE_MUL,
  AFFINE_FLOORDIV,
  AFFINE_CEILDIV,
  AFFINE_MOD,
} AffineKind;

typedef struct AffineExpr {
  AffineKind kind;
  int depth;     // Of the tree: 0 for a leaf.
  int64_t value; // A constant, or the position of a dimension or symbol.
  const struct AffineExpr *left, *right;
} AffineExpr;

typedef struct {
  int dim_count, symbol_count;
  int64_t count;
  const AffineExpr *const *results;
} AffineMap;

const AffineExpr *affine_leaf(Context *context, AffineKind kind, int64_t value);
const AffineExpr *affine_binary(Context *context, AffineKind kind, const AffineExpr *left, const AffineExpr *right);
const AffineMap *affine_map(Context *context, int dim_count, int symbol_count, const AffineExpr *const *results,
                            int count);
