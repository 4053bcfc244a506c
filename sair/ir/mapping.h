// Sair's mappings, and their algebra. A mapping has one expression over a user's dimensions for each dimension of the
// thing used. All are interned, so `==` compares them.
//   (d1, d0)                                   inverts to itself
//   (stripe(d0, [4]), stripe(d0, [4, 1]))      inverts to (unstripe(d0, d1, [4, 1]))
#pragma once

#include "sair/ir/context.h"

typedef enum { EXPR_DIM, EXPR_NONE, EXPR_UNKNOWN, EXPR_STRIPE, EXPR_UNSTRIPE } ExprKind;

typedef struct Expr {
  ExprKind kind;
  int dim;
  int operand_count, factor_count; // A stripe has one operand; an unstripe has one for each factor.
  const struct Expr *const *operands;
  const int64_t *factors;
} Expr;

typedef struct {
  int domain_rank; // The number of dimensions of the user.
  int count;
  const Expr *const *exprs;
} Mapping;

const Expr *expr_dim(Context *context, int dim);
const Expr *expr_none(Context *context);
const Expr *expr_unknown(Context *context);
const Expr *expr_stripe(Context *context, const Expr *operand, const int64_t *factors, int count);
const Expr *expr_unstripe(Context *context, const Expr *const *operands, const int64_t *factors, int count);

bool expr_contains(const Expr *expr, ExprKind kind);
// Bit N is set if `dN` occurs, for N below 64.
uint64_t expr_dims(const Expr *expr);
// Replaces each `dN` by entry N of `mapping`, or by `none` beyond its end. Does not simplify.
const Expr *expr_substitute(Context *context, const Expr *expr, const Mapping *mapping);
// The most general expression that matches both, where `none` and `?` match anything. Null if they conflict.
const Expr *expr_unify(Context *context, const Expr *a, const Expr *b);
const Expr *expr_simplify(Context *context, const Expr *expr);

const Mapping *mapping_make(Context *context, int domain_rank, const Expr *const *exprs, int count);
const Mapping *mapping_of_dims(Context *context, int domain_rank, const int *dims, int count);
// (d0, …) with `count` entries.
const Mapping *mapping_identity(Context *context, int domain_rank, int count);
// The same expressions over a domain of another rank. Dimensions beyond it become `none`.
const Mapping *mapping_resize(Context *context, const Mapping *mapping, int domain_rank);

// Whether entry N is `dN` for every N. The domain may have more dimensions.
bool mapping_is_identity(const Mapping *mapping);
// Whether every entry is a bare `dN`.
bool mapping_is_plain(const Mapping *mapping);
bool mapping_contains(const Mapping *mapping, ExprKind kind);
uint64_t mapping_dims(const Mapping *mapping);
// From A to C, where `first` maps A to B and `second` maps B to C. Simplified.
const Mapping *mapping_compose(Context *context, const Mapping *first, const Mapping *second);
// The inverse has `none` for a dimension that `mapping` leaves out. Null if a dimension is used twice, or tiled in two
// ways.
const Mapping *mapping_invert(Context *context, const Mapping *mapping);
// Unifies entry by entry. Null on a conflict, or if the counts differ.
const Mapping *mapping_unify(Context *context, const Mapping *a, const Mapping *b);
const Mapping *mapping_simplify(Context *context, const Mapping *mapping);

// Restates `expr`, which is over the results of `mapping`, over the domain of `mapping`. Simplified.
const Expr *expr_through(Context *context, const Mapping *mapping, const Expr *expr);
// The dimensions that the entries `dims` of `mapping` mention. Both sets have a bit for each member.
uint64_t dims_through(const Mapping *mapping, uint64_t dims);
