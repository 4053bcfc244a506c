// The algebra of mappings. Composing substitutes and then simplifies, so that stripes and unstripes cancel. Inverting
// solves each entry for the dimensions in it, and unifies what different entries say of one dimension:
//   (stripe(d0, [4]), stripe(d0, [4, 1]))     d0 = unstripe(d0′, none, [4, 1])  and  d0 = unstripe(none, d1′, [4, 1])
//                                             so  d0 = unstripe(d0′, d1′, [4, 1])
#include "sair/ir/mapping.h"

static const Expr *expr_intern(Context *context, Expr expr) {
  expr.operands = INTERN_ARRAY(context, expr.operands, expr.operand_count);
  expr.factors = INTERN_ARRAY(context, expr.factors, expr.factor_count);
  return intern_bytes(context, &expr, sizeof expr);
}

const Expr *expr_dim(Context *context, int dim) { return expr_intern(context, (Expr){.kind = EXPR_DIM, .dim = dim}); }
const Expr *expr_none(Context *context) { return expr_intern(context, (Expr){.kind = EXPR_NONE}); }
const Expr *expr_unknown(Context *context) { return expr_intern(context, (Expr){.kind = EXPR_UNKNOWN}); }

const Expr *expr_stripe(Context *context, const Expr *operand, const int64_t *factors, int count) {
  return expr_intern(context, (Expr){EXPR_STRIPE, 0, 1, count, &operand, factors});
}

const Expr *expr_unstripe(Context *context, const Expr *const *operands, const int64_t *factors, int count) {
  return expr_intern(context, (Expr){EXPR_UNSTRIPE, 0, count, count, operands, factors});
}

static const Expr **copy_exprs(Context *context, const Expr *const *exprs, int count) {
  return ARENA_COPY(context->arena, const Expr *, exprs, count);
}

static const Expr *with_operands(Context *context, const Expr *expr, const Expr *const *operands) {
  Expr changed = *expr;
  changed.operands = operands;
  return expr_intern(context, changed);
}

bool expr_contains(const Expr *expr, ExprKind kind) {
  for (int i = 0; i < expr->operand_count; i++)
    if (expr_contains(expr->operands[i], kind)) return true;
  return expr->kind == kind;
}

uint64_t expr_dims(const Expr *expr) {
  uint64_t dims = expr->kind == EXPR_DIM && expr->dim < 64 ? UINT64_C(1) << expr->dim : 0;
  for (int i = 0; i < expr->operand_count; i++) dims |= expr_dims(expr->operands[i]);
  return dims;
}

const Expr *expr_substitute(Context *context, const Expr *expr, const Mapping *mapping) {
  if (expr->kind == EXPR_DIM) return expr->dim < mapping->count ? mapping->exprs[expr->dim] : expr_none(context);
  if (!expr->operand_count) return expr;
  const Expr **operands = copy_exprs(context, expr->operands, expr->operand_count);
  for (int i = 0; i < expr->operand_count; i++) operands[i] = expr_substitute(context, operands[i], mapping);
  return with_operands(context, expr, operands);
}

static bool is_open(const Expr *expr) { return expr->kind == EXPR_NONE || expr->kind == EXPR_UNKNOWN; }

static int common_factor_count(const Expr *a, const Expr *b) {
  int count = 0;
  while (count < a->factor_count && count < b->factor_count && a->factors[count] == b->factors[count]) count++;
  return count;
}

const Expr *expr_unify(Context *context, const Expr *a, const Expr *b) {
  if (a == b || b->kind == EXPR_NONE) return a;
  if (is_open(a)) return b;
  if (is_open(b)) return a;
  if (a->kind != b->kind || a->kind == EXPR_DIM) return NULL;
  if (a->kind == EXPR_STRIPE && a->factors != b->factors) return NULL;
  if (a->operand_count < b->operand_count) return expr_unify(context, b, a);

  // An open last operand of the shorter unstripe stands for any finer split.
  int count = b->operand_count;
  if (count < a->operand_count && is_open(b->operands[count - 1])) count--;
  if (common_factor_count(a, b) < count) return NULL;
  const Expr **operands = copy_exprs(context, a->operands, a->operand_count);
  for (int i = 0; i < count; i++) {
    operands[i] = expr_unify(context, operands[i], b->operands[i]);
    if (!operands[i]) return NULL;
  }
  return with_operands(context, a, operands);
}

// stripe(stripe(e, [8, 1]), [2])  →  stripe(e, [8, 2])
static const Expr *stripe_within_tile(Context *context, const Expr *stripe) {
  const Expr *inner = stripe->operands[0];
  int kept = inner->factor_count - 1, count = kept + stripe->factor_count;
  if (kept == 0 || inner->factors[kept] != 1 || inner->factors[kept - 1] <= stripe->factors[0]) return stripe;
  int64_t *factors = ARENA_NEW(context->arena, int64_t, count);
  for (int i = 0; i < count; i++) factors[i] = i < kept ? inner->factors[i] : stripe->factors[i - kept];
  return expr_simplify(context, expr_stripe(context, inner->operands[0], factors, count));
}

// stripe(unstripe(a, b, [4, 1]), [4, 2])  →  stripe(b, [2])
static const Expr *simplify_stripe(Context *context, const Expr *stripe) {
  const Expr *operand = stripe->operands[0];
  if (stripe->factors[0] == 1) return operand;
  if (operand->kind == EXPR_STRIPE) return stripe_within_tile(context, stripe);
  int common = operand->kind == EXPR_UNSTRIPE ? common_factor_count(stripe, operand) : 0;
  if (common == 0) return stripe;
  if (common == stripe->factor_count) return operand->operands[common - 1];
  const Expr *rest =
      expr_unstripe(context, operand->operands + common, operand->factors + common, operand->factor_count - common);
  return expr_simplify(context, expr_stripe(context, rest, stripe->factors + common, stripe->factor_count - common));
}

// The expression whose stripes are exactly the operands of `unstripe` from `first` on, or null. Inside a tile it is
// itself a stripe: stripe(e, [32, 8]) and stripe(e, [32, 8, 1]) are the stripes of stripe(e, [32, 1]).
static const Expr *striped_from(Context *context, const Expr *unstripe, int first) {
  const Expr *finest = unstripe->operands[unstripe->operand_count - 1];
  int outer = finest->factor_count - (unstripe->operand_count - first);
  if (finest->kind != EXPR_STRIPE || outer < 0) return NULL;
  const Expr *whole = finest->operands[0];
  for (int i = first; i < unstripe->operand_count; i++) {
    int levels = outer + i - first + 1;
    if (unstripe->factors[i] != finest->factors[levels - 1]) return NULL;
    if (unstripe->operands[i] != expr_stripe(context, whole, finest->factors, levels)) return NULL;
  }
  if (outer == 0) return whole;
  int64_t *factors = ARENA_COPY(context->arena, int64_t, finest->factors, outer + 1);
  factors[outer] = 1;
  return expr_stripe(context, whole, factors, outer + 1);
}

// The first `kept` levels of `unstripe`, followed by `count` others.
static const Expr *with_finer_levels(Context *context, const Expr *unstripe, int kept, const Expr *const *operands,
                                     const int64_t *factors, int count) {
  const Expr **all_operands = ARENA_NEW(context->arena, const Expr *, kept + count);
  int64_t *all_factors = ARENA_NEW(context->arena, int64_t, kept + count);
  for (int i = 0; i < kept + count; i++) {
    all_operands[i] = i < kept ? unstripe->operands[i] : operands[i - kept];
    all_factors[i] = i < kept ? unstripe->factors[i] : factors[i - kept];
  }
  return expr_simplify(context, expr_unstripe(context, all_operands, all_factors, kept + count));
}

// unstripe(a, stripe(e, [2]), stripe(e, [2, 1]), [4, 2, 1])  →  unstripe(a, e, [4, 1])
// unstripe(a, unstripe(b, c, [2, 1]), [4, 1])                →  unstripe(a, b, c, [4, 2, 1])
static const Expr *simplify_unstripe(Context *context, const Expr *unstripe) {
  int last = unstripe->operand_count - 1;
  if (last == 0) return unstripe->operands[0];
  for (int first = 0; first < last; first++) {
    const Expr *whole = striped_from(context, unstripe, first);
    if (whole) return with_finer_levels(context, unstripe, first, &whole, &unstripe->factors[last], 1);
  }
  const Expr *inner = unstripe->operands[last];
  if (inner->kind != EXPR_UNSTRIPE || inner->factors[0] >= unstripe->factors[last - 1]) return unstripe;
  return with_finer_levels(context, unstripe, last, inner->operands, inner->factors, inner->factor_count);
}

const Expr *expr_simplify(Context *context, const Expr *expr) {
  if (!expr->operand_count) return expr;
  const Expr **operands = copy_exprs(context, expr->operands, expr->operand_count);
  for (int i = 0; i < expr->operand_count; i++) operands[i] = expr_simplify(context, operands[i]);
  expr = with_operands(context, expr, operands);
  return expr->kind == EXPR_STRIPE ? simplify_stripe(context, expr) : simplify_unstripe(context, expr);
}

const Mapping *mapping_make(Context *context, int domain_rank, const Expr *const *exprs, int count) {
  Mapping mapping = {domain_rank, count, INTERN_ARRAY(context, exprs, count)};
  return intern_bytes(context, &mapping, sizeof mapping);
}

const Mapping *mapping_of_dims(Context *context, int domain_rank, const int *dims, int count) {
  const Expr **exprs = ARENA_NEW(context->arena, const Expr *, count);
  for (int i = 0; i < count; i++) exprs[i] = expr_dim(context, dims[i]);
  return mapping_make(context, domain_rank, exprs, count);
}

const Mapping *mapping_identity(Context *context, int domain_rank, int count) {
  const Expr **exprs = ARENA_NEW(context->arena, const Expr *, count);
  for (int i = 0; i < count; i++) exprs[i] = expr_dim(context, i);
  return mapping_make(context, domain_rank, exprs, count);
}

const Mapping *mapping_resize(Context *context, const Mapping *mapping, int domain_rank) {
  if (domain_rank >= mapping->domain_rank) return mapping_make(context, domain_rank, mapping->exprs, mapping->count);
  return mapping_compose(context, mapping_identity(context, domain_rank, domain_rank), mapping);
}

bool mapping_is_identity(const Mapping *mapping) {
  for (int i = 0; i < mapping->count; i++)
    if (mapping->exprs[i]->kind != EXPR_DIM || mapping->exprs[i]->dim != i) return false;
  return true;
}

bool mapping_is_plain(const Mapping *mapping) {
  for (int i = 0; i < mapping->count; i++)
    if (mapping->exprs[i]->kind != EXPR_DIM) return false;
  return true;
}

bool mapping_contains(const Mapping *mapping, ExprKind kind) {
  for (int i = 0; i < mapping->count; i++)
    if (expr_contains(mapping->exprs[i], kind)) return true;
  return false;
}

uint64_t mapping_dims(const Mapping *mapping) {
  uint64_t dims = 0;
  for (int i = 0; i < mapping->count; i++) dims |= expr_dims(mapping->exprs[i]);
  return dims;
}

const Mapping *mapping_compose(Context *context, const Mapping *first, const Mapping *second) {
  const Expr **exprs = copy_exprs(context, second->exprs, second->count);
  for (int i = 0; i < second->count; i++) exprs[i] = expr_simplify(context, expr_substitute(context, exprs[i], first));
  return mapping_make(context, first->domain_rank, exprs, second->count);
}

// What is known of the operand of `stripe`, given that the stripe itself equals `known`.
static const Expr *unstripe_around(Context *context, const Expr *stripe, const Expr *known) {
  int level = stripe->factor_count - 1;
  int count = stripe->factor_count + (stripe->factors[level] > 1);
  const Expr **operands = ARENA_NEW(context->arena, const Expr *, count);
  int64_t *factors = ARENA_NEW(context->arena, int64_t, count);
  for (int i = 0; i < count; i++) {
    operands[i] = i == level ? known : expr_none(context);
    factors[i] = i <= level ? stripe->factors[i] : 1;
  }
  return expr_unstripe(context, operands, factors, count);
}

// Solves `expr = known` for the dimensions in `expr`, and unifies what it learns into `solved`.
static bool solve(Context *context, const Expr *expr, const Expr *known, const Expr **solved, int rank) {
  switch (expr->kind) {
  case EXPR_DIM:
    if (expr->dim >= rank) return false;
    solved[expr->dim] = expr_unify(context, solved[expr->dim], known);
    return solved[expr->dim];
  case EXPR_STRIPE: return solve(context, expr->operands[0], unstripe_around(context, expr, known), solved, rank);
  case EXPR_UNSTRIPE:
    for (int i = 0; i < expr->operand_count; i++)
      if (!solve(context, expr->operands[i], expr_stripe(context, known, expr->factors, i + 1), solved, rank))
        return false;
    return true;
  default: return true;
  }
}

const Mapping *mapping_invert(Context *context, const Mapping *mapping) {
  int rank = mapping->domain_rank;
  const Expr **solved = ARENA_NEW(context->arena, const Expr *, rank);
  for (int dim = 0; dim < rank; dim++) solved[dim] = expr_none(context);
  for (int i = 0; i < mapping->count; i++)
    if (!solve(context, mapping->exprs[i], expr_dim(context, i), solved, rank)) return NULL;
  return mapping_make(context, mapping->count, solved, rank);
}

const Mapping *mapping_unify(Context *context, const Mapping *a, const Mapping *b) {
  if (a->count != b->count) return NULL;
  const Expr **exprs = copy_exprs(context, a->exprs, a->count);
  for (int i = 0; i < a->count; i++) {
    exprs[i] = expr_unify(context, exprs[i], b->exprs[i]);
    if (!exprs[i]) return NULL;
  }
  return mapping_make(context, a->domain_rank > b->domain_rank ? a->domain_rank : b->domain_rank, exprs, a->count);
}

const Mapping *mapping_simplify(Context *context, const Mapping *mapping) {
  const Expr **exprs = copy_exprs(context, mapping->exprs, mapping->count);
  for (int i = 0; i < mapping->count; i++) exprs[i] = expr_simplify(context, exprs[i]);
  return mapping_make(context, mapping->domain_rank, exprs, mapping->count);
}

const Expr *expr_through(Context *context, const Mapping *mapping, const Expr *expr) {
  return expr_simplify(context, expr_substitute(context, expr, mapping));
}

uint64_t dims_through(const Mapping *mapping, uint64_t dims) {
  uint64_t mentioned = 0;
  for (int i = 0; i < mapping->count; i++)
    if (dims >> i & 1) mentioned |= expr_dims(mapping->exprs[i]);
  return mentioned;
}
