#include "lowering/import/sizes.h"

#include "lowering/import/arrays.h"
#include "lowering/import/checks.h"
#include "lowering/import/import.h"

Size *size_leader(Size *size) {
  while (size->equal) size = size->equal;
  return size;
}

// One address for all constants of one value, and for all `memref.dim` ops that ask the same.
static const void *size_key(Context *context, const Value *value) {
  struct {
    const Value *memref;
    Scalar number;
  } key = {0};
  if (value_is(value, OP_DIM) && value_constant(op_operand(value->op, 1), &key.number))
    key.memref = op_operand(value->op, 0);
  else if (!value_constant(value, &key.number))
    return value;
  return intern_bytes(context, &key, sizeof key);
}

Size *size_of(Sizes *sizes, Builder *b, Value *memref, int dim) {
  Value *value = build_size(b, memref, dim);
  const void *key = size_key(sizes->context, value);
  if (!map_get(&sizes->known, key))
    map_put(&sizes->known, key, ARENA_COPY(sizes->arena, Size, &(Size){.value = value}, 1));
  return map_get(&sizes->known, key);
}

void sizes_unite(Size *a, Size *b) {
  a = size_leader(a);
  b = size_leader(b);
  if (a == b) return;
  if (value_is(b->value, OP_CONSTANT))
    a->equal = b;
  else
    b->equal = a;
}

Value *build_any_is_zero(Builder *b, Size *const *sizes, int count) {
  Value *zero = build_index(b, 0), *any = build_bool(b, false);
  for (int i = 0; i < count; i++) any = build_binary(b, OP_ORI, any, build_compare(b, CMPI_EQ, sizes[i]->value, zero));
  return any;
}

static const char *place_phrase(Context *context, const Nest *nest, OperandDim place) {
  return dimension_phrase(context, op_operand(nest->linalg.op, place.operand), place.dim,
                          arena_printf(context->arena, "operand %d", place.operand));
}

static Size *size_at(Sizes *sizes, Builder *b, const Nest *nest, OperandDim place) {
  return size_of(sizes, b, op_operand(nest->linalg.op, place.operand), place.dim);
}

static void check_extent(Sizes *sizes, Builder *b, const Nest *nest, OperandDim place, int loop, Size *extent) {
  Size *size = size_at(sizes, b, nest, place);
  if (size_leader(size) == size_leader(extent)) return;
  const char *source = place_phrase(b->context, nest, linalg_extent_source(&nest->linalg, loop));
  build_check(b, CMPI_EQ, extent->value, size->value, "'%s' needs equal sizes, but %s has {0}, and %s has {1}",
              nest->linalg.op->name, source, place_phrase(b->context, nest, place));
  sizes_unite(extent, size);
}

// The greatest or least value of a tight expression, whose loops each run from 0 to `lasts`.
static Value *build_bound(Builder *b, const char *name, const AffineExpr *expr, Value *const *lasts, bool greatest) {
  int64_t factor;
  if (index_constant(expr, &factor)) return build_index(b, factor);
  if (expr->kind == AFFINE_DIM) return greatest ? lasts[expr->value] : build_index(b, 0);
  if (expr->kind == AFFINE_MUL) {
    const AffineExpr *scaled = index_constant(expr->left, &factor) ? expr->right : expr->left;
    if (scaled == expr->left) index_constant(expr->right, &factor);
    Value *count = build_bound(b, name, scaled, lasts, greatest ^ (factor < 0));
    return build_checked_product(b, name, count, build_index(b, factor));
  }
  Value *left = build_bound(b, name, expr->left, lasts, greatest);
  Value *right = build_bound(b, name, expr->right, lasts, greatest);
  static const OpKind kinds[] = {
      [AFFINE_ADD] = OP_ADDI, [AFFINE_FLOORDIV] = OP_FLOORDIVSI, [AFFINE_CEILDIV] = OP_CEILDIVSI};
  return build_binary(b, kinds[expr->kind], left, right);
}

// Where no corner of the nest is sure to hold the bounds, as with `i mod 4`, a loop finds them.
static void build_bounds_search(Builder *b, const AffineExpr *expr, Size *const *extents, uint32_t loops,
                                IndexReach *reach) {
  Value *bounds[] = {build_index(b, INT64_MAX), build_index(b, INT64_MIN)}, *indices[MAX_RANK] = {0};
  Value *zero = build_index(b, 0), *one = build_index(b, 1);
  Op *nest[MAX_RANK];
  int depth = 0;
  for (int loop = 0; loop < MAX_RANK; loop++) {
    if (!(loops >> loop & 1)) continue;
    Value *extent = build_select(b, reach->is_empty, zero, extents[loop]->value);
    nest[depth] = build_for_begin(b, zero, extent, one, bounds, 2);
    indices[loop] = for_index(nest[depth]);
    for (int i = 0; i < 2; i++) bounds[i] = for_carried(nest[depth], i);
    depth++;
  }
  Value *index = build_affine(b, expr, indices, MAX_RANK);
  for (int i = 0; i < 2; i++) bounds[i] = build_binary(b, i ? OP_MAXSI : OP_MINSI, bounds[i], index);
  while (depth--) {
    build_for_end(b, nest[depth], bounds);
    for (int i = 0; i < 2; i++) bounds[i] = op_result(nest[depth], i);
  }
  reach->least = bounds[0];
  reach->most = bounds[1];
}

static void check_reach(Sizes *sizes, Builder *b, const Nest *nest, OperandDim place, Size *const *extents) {
  const AffineExpr *expr = nest->linalg.maps[place.operand]->results[place.dim];
  IndexBounds bounds = index_bounds(expr, nest->extents);
  if (bounds.least >= 0 && bounds.most < op_operand(nest->linalg.op, place.operand)->type->sizes[place.dim]) return;
  IndexReach reach = {.size = size_at(sizes, b, nest, place)->value};
  reach.is_empty = build_any_is_zero(b, extents, nest->linalg.loop_count);
  Value *lasts[MAX_RANK];
  for (int loop = 0; loop < nest->linalg.loop_count; loop++)
    lasts[loop] = build_binary_int(b, OP_ADDI, extents[loop]->value, -1);
  if (bounds.is_tight) {
    reach.least = build_bound(b, nest->linalg.op->name, expr, lasts, false);
    reach.most = build_bound(b, nest->linalg.op->name, expr, lasts, true);
  } else {
    build_bounds_search(b, expr, extents, bounds.loops, &reach);
  }
  build_reach_check(b, nest->linalg.op->name, place_phrase(b->context, nest, place), reach);
}

void build_shape_checks(Sizes *sizes, Builder *b, const Nest *nest, Size **extents) {
  const Linalg *linalg = &nest->linalg;
  for (int loop = 0; loop < linalg->loop_count; loop++)
    extents[loop] = size_at(sizes, b, nest, linalg_extent_source(linalg, loop));
  for (int operand = 0; operand < linalg->op->operand_count; operand++)
    for (int dim = 0; dim < linalg->maps[operand]->count; dim++) {
      const AffineExpr *expr = linalg->maps[operand]->results[dim];
      if (expr->kind == AFFINE_DIM)
        check_extent(sizes, b, nest, (OperandDim){operand, dim}, (int)expr->value, extents[expr->value]);
      else
        check_reach(sizes, b, nest, (OperandDim){operand, dim}, extents);
    }
}
