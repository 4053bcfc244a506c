#include "lowering/import/sizes.h"

#include "lowering/checks/checks.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/index/index.h"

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

// Asserts at each point of the loops that the index mentions, which `hoist_checks` turns into a test of the corners.
// The last point comes first, so that a fault says how many elements are needed.
static void check_reach(Sizes *sizes, Builder *b, const Nest *nest, OperandDim place, Size *const *extents) {
  const AffineExpr *expr = nest->linalg.maps[place.operand]->results[place.dim];
  Range range = affine_range(expr, nest->extents);
  if (range.least >= 0 && range.greatest < op_operand(nest->linalg.op, place.operand)->type->sizes[place.dim]) return;
  Value *size = size_at(sizes, b, nest, place)->value, *zero = build_index(b, 0), *one = build_index(b, 1);
  Value *is_empty = build_any_is_zero(b, extents, nest->linalg.loop_count), *indices[MAX_RANK] = {0};
  Op *branch = build_if_begin(b, build_binary_int(b, OP_XORI, is_empty, -1), NULL, 0), *loops[MAX_RANK] = {0};
  for (int i = 0; i < nest->linalg.loop_count; i++) {
    if (!(affine_dims(expr) >> i & 1)) continue;
    loops[i] = build_for_begin(b, zero, extents[i]->value, one, NULL, 0);
    indices[i] = build_binary(b, OP_SUBI, build_binary_int(b, OP_ADDI, extents[i]->value, -1), for_index(loops[i]));
  }
  Value *index = build_affine(b, expr, indices, MAX_RANK);
  build_reach_check(b, nest->linalg.op->name, place_phrase(b->context, nest, place),
                    (IndexReach){index, index, size, build_bool(b, false)});
  for (int i = nest->linalg.loop_count - 1; i >= 0; i--)
    if (loops[i]) build_for_end(b, loops[i], NULL);
  build_if_end(b, branch, NULL);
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
      else if (!linalg->op->is_in_bounds)
        check_reach(sizes, b, nest, (OperandDim){operand, dim}, extents);
    }
}
