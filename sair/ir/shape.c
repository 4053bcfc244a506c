// Computes the shape that a mapping selects, entry by entry. Each entry gets a range type, and its dependences are
// restated over the entries before it.
#include "sair/ir/shape.h"

ShapeDim shape_independent_dim(Context *context, const Type *range, int position) {
  return (ShapeDim){range, mapping_make(context, position, NULL, 0)};
}

const Shape *shape_prefix(Context *context, const Shape *shape, int rank) {
  return shape_make(context, shape->dims, rank);
}

// What the range of `expr` depends on, as a mapping over `domain`.
static const Mapping *dependencies_of(Context *context, const Shape *domain, const Expr *expr) {
  int rank = (int)domain->rank;
  if (expr->kind == EXPR_DIM) return mapping_resize(context, domain->dims[expr->dim].dependency, rank);
  if (!expr->operand_count) return mapping_make(context, rank, NULL, 0);
  const Mapping *inherited = dependencies_of(context, domain, expr->operands[0]);
  if (expr->kind == EXPR_UNSTRIPE) return inherited;

  int count = inherited->count + expr->factor_count - 1;
  const Expr **exprs = ARENA_NEW(context->arena, const Expr *, count);
  for (int i = 0; i < inherited->count; i++) exprs[i] = inherited->exprs[i];
  for (int level = 1; level < expr->factor_count; level++)
    exprs[inherited->count + level - 1] = expr_stripe(context, expr->operands[0], expr->factors, level);
  return mapping_make(context, rank, exprs, count);
}

// Why the stripes and unstripes in `expr` do not fit the ranges below them, or null.
// Otherwise sets `*range` to the type of `expr` if that is a static range, and to null if it is not.
static const char *find_static_range(Context *context, const Shape *domain, const Expr *expr, const Type **range) {
  if (expr->kind == EXPR_DIM) {
    const Type *type = domain->dims[expr->dim].range;
    *range = type->kind == TYPE_STATIC_RANGE ? type : NULL;
    return NULL;
  }
  for (int i = expr->operand_count - 1; i >= 0; i--) {
    const char *problem = find_static_range(context, domain, expr->operands[i], range);
    if (problem) return problem;
    if (dependencies_of(context, domain, expr->operands[i])->count < i)
      return "each operand of an unstripe must depend on the operands before it";
  }
  if (expr->kind == EXPR_STRIPE && expr->factor_count > 1) *range = NULL;
  if (!*range) return NULL;

  int64_t step = (*range)->step, factor = expr->factors[0];
  if (expr->kind == EXPR_UNSTRIPE) {
    if (step % factor) return "the first factor of an unstripe must divide the step of its first operand";
    step /= factor;
  } else if (__builtin_mul_overflow(step, factor, &step)) {
    return "the step of a stripe overflows";
  }
  *range = type_static_range(context, (*range)->bound, step);
  return NULL;
}

// Fills in `dims[position]`, given those before it. Returns why it cannot, or null.
static const char *access_dim(Context *context, const Shape *domain, const Expr *expr, const Mapping *inverse,
                              ShapeDim *dims, int position) {
  const Type *range = NULL;
  const char *problem = find_static_range(context, domain, expr, &range);
  if (problem) return problem;
  const Mapping *renamed = mapping_compose(context, inverse, dependencies_of(context, domain, expr));
  const Mapping *dependency = mapping_resize(context, renamed, position);
  if (mapping_contains(dependency, EXPR_NONE)) return "a dimension must come after the dimensions that it depends on";

  if (expr->kind == EXPR_DIM) range = domain->dims[expr->dim].range;
  if (!range) {
    const Shape *depended_on = shape_accessed(context, shape_make(context, dims, position), dependency, &problem);
    if (!depended_on) return problem;
    range = type_dyn_range(context, depended_on);
  }
  dims[position] = (ShapeDim){range, dependency};
  return NULL;
}

static const char *access_dims(Context *context, const Shape *domain, const Mapping *mapping, ShapeDim *dims) {
  if (mapping_contains(mapping, EXPR_NONE) || mapping_contains(mapping, EXPR_UNKNOWN))
    return "'none' and '?' select no element";
  const Mapping *inverse =
      mapping_invert(context, mapping_make(context, (int)domain->rank, mapping->exprs, mapping->count));
  if (!inverse) return "a dimension is used twice, or tiled in two ways";
  const char *problem = NULL;
  for (int i = 0; i < mapping->count && !problem; i++)
    problem = access_dim(context, domain, mapping->exprs[i], inverse, dims, i);
  return problem;
}

const Shape *shape_accessed(Context *context, const Shape *domain, const Mapping *mapping, const char **why) {
  if (mapping->count <= domain->rank && mapping_is_identity(mapping))
    return shape_prefix(context, domain, mapping->count);
  ShapeDim *dims = ARENA_NEW(context->arena, ShapeDim, mapping->count);
  const char *problem = access_dims(context, domain, mapping, dims);
  if (problem && why) *why = problem;
  return problem ? NULL : shape_make(context, dims, mapping->count);
}
