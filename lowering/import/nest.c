// Analyses a linalg op on memrefs, checks its sizes, and expands it into plain loops where Sair cannot express it. That
// is so if its points must run in order, because several write one element or one reads what another wrote.
//   linalg.generic {(i, j) -> (i + j)} outs(%y)
//   →  scf.for %i { scf.for %j { %old = memref.load %y[%i + %j];  …;  memref.store %new, %y[%i + %j] } }
#include "lowering/import/nest.h"

#include "lowering/checks/checks.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"
#include "sair/index/index.h"

#include <string.h>

// Equal views

static bool keeps_dims(const Op *cast) {
  const Value *from = op_source(cast), *to = op_result(cast, 0);
  if (from->type->rank != to->type->rank) return false;
  for (int dim = 0; dim < to->type->rank; dim++)
    if (dim_is_left_out(from, dim) != dim_is_left_out(to, dim)) return false;
  return true;
}

static bool regroups_only_units(const Op *reshape, const Value *expanded, const Value *collapsed) {
  const Attr *groups = op_attr(reshape, "reassociation");
  for (int group = 0, dim = 0; group < groups->count; group++) {
    int kept = 0;
    for (int end = dim + groups->items[group]->count; dim < end; dim++) kept += !dim_is_left_out(expanded, dim);
    if (kept != !dim_is_left_out(collapsed, group)) return false;
  }
  return true;
}

// Whether `view` differs from the memref that it views only in its type, or in dimensions of size 1.
static bool equals_its_source(const Value *view) {
  if (value_is(view, OP_EXPAND_SHAPE)) return regroups_only_units(view->op, view, op_source(view->op));
  if (value_is(view, OP_COLLAPSE_SHAPE)) return regroups_only_units(view->op, op_source(view->op), view);
  return value_is(view, OP_MEMREF_CAST) && keeps_dims(view->op);
}

static Value *plainest_view(Value *memref) {
  while (equals_its_source(memref)) memref = op_source(memref->op);
  return memref;
}

bool views_equal(Value *a, Value *b) {
  if (a->type->rank == UNRANKED || b->type->rank == UNRANKED) return a == b;
  a = plainest_view(a);
  b = plainest_view(b);
  if (a == b) return true;
  if (value_is(a, OP_GET_GLOBAL) && value_is(b, OP_GET_GLOBAL)) return op_attr(a->op, "name") == op_attr(b->op, "name");
  if (!value_is(a, OP_SUBVIEW) || !value_is(b, OP_SUBVIEW) || op_source(a->op) != op_source(b->op)) return false;
  Slice first = op_slice(a->op), second = op_slice(b->op);
  for (int dim = 0; dim < first.rank; dim++)
    if ((first.sizes[dim].constant == 1) != (second.sizes[dim].constant == 1)) return false;
  return slices_equal(&first, &second);
}

// The analysis

static void find_extents(LinalgNest *nest) {
  const Linalg *linalg = &nest->linalg;
  nest->unit_loops = (1U << linalg->loop_count) - 1;
  for (int loop = 0; loop < linalg->loop_count; loop++) nest->extents[loop] = DYNAMIC;
  for (int operand = 0; operand < linalg->op->operand_count; operand++)
    for (int dim = 0; dim < linalg->maps[operand]->count; dim++) {
      const AffineExpr *expr = linalg->maps[operand]->results[dim];
      int64_t size = op_operand(linalg->op, operand)->type->sizes[dim];
      if (expr->kind != AFFINE_DIM) continue;
      if (size != DYNAMIC) nest->extents[expr->value] = size;
      if (size != 1) nest->unit_loops &= ~(1U << expr->value);
    }
}

enum { ALWAYS_ZERO = -1, NO_SINGLE_LOOP = -2 };

// The loop that `expr` equals, given that the unit loops are 0.
static int single_loop(const AffineExpr *expr, uint32_t unit_loops) {
  if (expr->kind == AFFINE_DIM) return unit_loops >> expr->value & 1 ? ALWAYS_ZERO : (int)expr->value;
  if (!expr->left) return expr->value == 0 ? ALWAYS_ZERO : NO_SINGLE_LOOP;
  int left = single_loop(expr->left, unit_loops), right = single_loop(expr->right, unit_loops);
  if (expr->kind == AFFINE_ADD) return left == ALWAYS_ZERO ? right : right == ALWAYS_ZERO ? left : NO_SINGLE_LOOP;
  if (left == ALWAYS_ZERO || (expr->kind == AFFINE_MUL && right == ALWAYS_ZERO)) return ALWAYS_ZERO;
  return expr->kind == AFFINE_MUL && expr->right->kind == AFFINE_CONSTANT && expr->right->value == 1 ? left
                                                                                                     : NO_SINGLE_LOOP;
}

static uint32_t access_loops(const LinalgAccess *access) {
  uint32_t loops = 0;
  for (int i = 0; i < access->rank; i++) loops |= 1U << access->loops[i];
  return loops;
}

// Whether each dimension of the operand follows a loop of its own, from end to end. If so, records those loops.
static bool find_mapping(const LinalgNest *nest, const AffineMap *map, LinalgAccess *access) {
  for (int dim = 0; dim < map->count; dim++) {
    if (dim_is_left_out(access->memref, dim)) continue;
    int loop = single_loop(map->results[dim], nest->unit_loops);
    if (loop < 0 || (access_loops(access) >> loop & 1)) return false;
    int64_t size = access->memref->type->sizes[dim];
    if (map->results[dim]->kind != AFFINE_DIM && (size == DYNAMIC || size != nest->extents[loop])) return false;
    access->loops[access->rank++] = loop;
  }
  return true;
}

static LinalgAccess operand_access(const LinalgNest *nest, int operand) {
  const Op *op = nest->linalg.op;
  LinalgAccess access = {.memref = op_operand(op, operand), .writes = operand >= nest->linalg.input_count};
  if (access.memref->type->kind != TYPE_MEMREF || (!access.writes && !linalg_reads(op, operand)))
    return (LinalgAccess){0};
  access.is_mapped = find_mapping(nest, nest->linalg.maps[operand], &access);
  return access;
}

static void find_captured(Arena *arena, LinalgNest *nest) {
  Map seen = {.arena = arena};
  WALK_OPS (op, nest->linalg.op)
    for (int i = 0; i < op->operand_count; i++) {
      Value *value = op_operand(op, i);
      if (op_defines_inside(nest->linalg.op, value) || map_get(&seen, value)) continue;
      map_put(&seen, value, value);
      VEC_PUSH(arena, &nest->captured, value);
      if (value->type->kind == TYPE_MEMREF) VEC_PUSH(arena, &nest->accesses, (LinalgAccess){.memref = value});
    }
}

// Whether `op` makes a memref of its own, as `memref.get_global` does. The nest's accesses miss what is read through
// it.
static bool gives_unlisted_memref(const Op *op) {
  for (int i = 0; i < op->result_count; i++)
    if (op_result(op, i)->type->kind == TYPE_MEMREF && !op_has(op, VIEW)) return true;
  return false;
}

// Whether the body does more than compute values from the nest's accesses.
static bool body_has_effects(const Op *op) {
  WALK_OPS (inner, op)
    if (op_has(inner, WRITES | ALLOCATES) || gives_unlisted_memref(inner)) return true;
  return false;
}

// Whether the access `other` gives the same elements if it reads them before the nest has written anything to `init`.
static bool is_undisturbed(const LinalgNest *nest, const LinalgAccess *init, const LinalgAccess *other) {
  if (other == init || !other->memref || !memrefs_may_overlap(init->memref, other->memref)) return true;
  bool reduces = (access_loops(init) | nest->unit_loops) != (1U << nest->linalg.loop_count) - 1;
  return !reduces && !other->writes && other->is_mapped && views_equal(init->memref, other->memref) &&
         memcmp(init->loops, other->loops, sizeof init->loops) == 0;
}

// Whether the result may depend on the order of the points, beyond a reduction into the inits.
static bool needs_order(const LinalgNest *nest) {
  const LinalgAccess *first = &nest->accesses.items[nest->linalg.input_count];
  VEC_EACH (init, nest->accesses) {
    if (!init->writes) continue;
    if (!init->is_mapped || !memref_is_one_to_one(init->memref) || access_loops(init) != access_loops(first))
      return true;
    VEC_EACH (other, nest->accesses)
      if (!is_undisturbed(nest, init, other)) return true;
  }
  return body_has_effects(nest->linalg.op);
}

// An op in the body of another cannot become a program, because programs do not nest.
static bool is_in_body(const Op *op) { return linalg_enclosing(op) || op_enclosing(op, OP_PROGRAM); }

// The parallel loops go first, in the order of the first init's dimensions. The reduction loops keep their order.
static void choose_domain(LinalgNest *nest) {
  const LinalgAccess *init = &nest->accesses.items[nest->linalg.input_count];
  uint32_t parallel = access_loops(init);
  for (int i = 0; i < init->rank; i++) nest->domain[nest->rank++] = init->loops[i];
  for (int loop = 0; loop < nest->linalg.loop_count; loop++)
    if (!((parallel | nest->unit_loops) >> loop & 1)) nest->domain[nest->rank++] = loop;
  nest->parallel_rank = init->rank;
}

LinalgNest nest_analyze(Context *context, Arena *arena, Op *op) {
  LinalgNest nest = {.linalg = linalg_of(context, op)};
  find_extents(&nest);
  for (int i = 0; i < op->operand_count; i++) VEC_PUSH(arena, &nest.accesses, operand_access(&nest, i));
  find_captured(arena, &nest);
  nest.needs_loops = is_in_body(op) || needs_order(&nest);
  if (!nest.needs_loops) choose_domain(&nest);
  return nest;
}

bool nest_only_moves(const LinalgNest *nest) {
  const Op *op = nest->linalg.op;
  if (nest->parallel_rank < nest->rank || destination_inits(op).count > 1) return false;
  if (op_body(op)->first != op_body(op)->last) return false;
  const Value *moved = linalg_yielded(op, 0);
  const LinalgAccess *source = moved->block == op_body(op) ? &nest->accesses.items[moved->index] : NULL;
  return !source || !source->memref || source->is_mapped;
}

// Sizes and their checks

SizeClass *size_leader(SizeClass *size) {
  while (size->equal) size = size->equal;
  return size;
}

// A key that is the same for all constants of one value, and for all `memref.dim` ops that ask for the same size.
static const void *size_key(Context *context, const Value *value) {
  struct {
    const Value *memref;
    Scalar number;
  } key = {0};
  if (value_is(value, OP_DIM) && value_constant(dim_index(value->op), &key.number))
    key.memref = op_source(value->op);
  else if (!value_constant(value, &key.number))
    return value;
  return intern_bytes(context, &key, sizeof key);
}

SizeClass *size_of(SizeClasses *sizes, Builder *b, Value *memref, int dim) {
  Value *value = build_size(b, memref, dim);
  const void *key = size_key(sizes->context, value);
  if (!map_get(&sizes->known, key))
    map_put(&sizes->known, key, ARENA_COPY(sizes->arena, SizeClass, &(SizeClass){.value = value}, 1));
  return map_get(&sizes->known, key);
}

void sizes_unite(SizeClass *a, SizeClass *b) {
  a = size_leader(a);
  b = size_leader(b);
  if (a == b) return;
  if (value_is(b->value, OP_CONSTANT))
    a->equal = b;
  else
    b->equal = a;
}

static Value *build_any_is_zero(Builder *b, SizeClass *const *sizes, int count) {
  Value *zero = build_index(b, 0), *any = build_bool(b, false);
  for (int i = 0; i < count; i++) any = build_binary(b, OP_ORI, any, build_compare(b, CMPI_EQ, sizes[i]->value, zero));
  return any;
}

static const char *place_phrase(Context *context, const LinalgNest *nest, OperandDim place) {
  return dimension_phrase(context, op_operand(nest->linalg.op, place.operand), place.dim,
                          arena_printf(context->arena, "operand %d", place.operand));
}

static SizeClass *size_at(SizeClasses *sizes, Builder *b, const LinalgNest *nest, OperandDim place) {
  return size_of(sizes, b, op_operand(nest->linalg.op, place.operand), place.dim);
}

static void check_extent(SizeClasses *sizes, Builder *b, const LinalgNest *nest, OperandDim place, int loop,
                         SizeClass *extent) {
  SizeClass *size = size_at(sizes, b, nest, place);
  if (size_leader(size) == size_leader(extent)) return;
  const char *source = place_phrase(b->context, nest, linalg_extent_source(&nest->linalg, loop));
  build_check(b, CMPI_EQ, extent->value, size->value, "'%s' needs equal sizes, but %s has {0}, and %s has {1}",
              nest->linalg.op->name, source, place_phrase(b->context, nest, place));
  sizes_unite(extent, size);
}

// Checks that a computed subscript stays inside its dimension. The assertion runs at each point of the loops that the
// subscript mentions, which `hoist_checks` turns into a test of the corners. The loops run backwards, so that a fault
// says how many elements are needed.
static void check_reach(SizeClasses *sizes, Builder *b, const LinalgNest *nest, OperandDim place,
                        SizeClass *const *extents) {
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

void build_shape_checks(SizeClasses *sizes, Builder *b, const LinalgNest *nest, SizeClass **extents) {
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

// Plain loops

static void build_indices(Builder *b, const AffineMap *map, Value *const *loops, Value **indices) {
  for (int dim = 0; dim < map->count; dim++) indices[dim] = build_affine(b, map->results[dim], loops, map->dim_count);
}

Value *build_operand_element(Builder *b, const Linalg *linalg, int operand, Value *source, Value *const *loops) {
  if (source->type->kind != TYPE_MEMREF) return source;
  Value *indices[MAX_RANK];
  build_indices(b, linalg->maps[operand], loops, indices);
  Value *element = build_load(b, source, indices);
  element->op->is_in_bounds = true; // `build_shape_checks` has checked it.
  return element;
}

Value **inline_linalg_body(Builder *b, Arena *scratch, const Op *op, Value *const *loops, Value *const *elements) {
  OpList indices = op_collect(scratch, op, OP_LINALG_INDEX);
  VEC_EACH (index, indices) op_replace(*index, &loops[linalg_index_loop(*index)]);
  return op_operand_values(scratch, inline_block(b, op_body(op), elements), 0);
}

static void build_point(Builder *b, Arena *scratch, const Linalg *linalg, Value *const *loops) {
  const Op *op = linalg->op;
  Value **elements = ARENA_NEW(scratch, Value *, op->operand_count), *indices[MAX_RANK];
  for (int i = 0; i < op->operand_count; i++)
    if (linalg_reads(op, i)) elements[i] = build_operand_element(b, linalg, i, op_operand(op, i), loops);
  Value **yielded = inline_linalg_body(b, scratch, op, loops, elements);
  for (int i = linalg->input_count; i < op->operand_count; i++) {
    build_indices(b, linalg->maps[i], loops, indices);
    build_store(b, yielded[i - linalg->input_count], op_operand(op, i), indices)->is_in_bounds = true;
  }
}

void replace_by_plain_loops(Context *context, Arena *scratch, const LinalgNest *nest, OpList *made) {
  const Linalg *linalg = &nest->linalg;
  Builder b = builder_before(context, linalg->op);
  SizeClass *extents[MAX_RANK];
  build_shape_checks(&(SizeClasses){context, scratch, {.arena = scratch}}, &b, nest, extents);
  Value *zero = build_index(&b, 0), *one = build_index(&b, 1), *indices[MAX_RANK] = {0};
  Op *loops[MAX_RANK];
  for (int i = 0; i < linalg->loop_count; i++) {
    Value *extent = extents[i]->value; // The outermost loop skips an empty nest, however long it is itself.
    if (i == 0) extent = build_select(&b, build_any_is_zero(&b, extents + 1, linalg->loop_count - 1), zero, extent);
    loops[i] = build_for_begin(&b, zero, extent, one, NULL, 0);
    indices[i] = for_index(loops[i]);
    VEC_PUSH(scratch, made, loops[i]);
  }
  build_point(&b, scratch, linalg, indices);
  for (int i = linalg->loop_count - 1; i >= 0; i--) build_for_end(&b, loops[i], NULL);
  op_erase(linalg->op);
}

void expand_linalg_op(Context *context, Arena *scratch, Op *op) {
  LinalgNest nest = nest_analyze(context, scratch, op);
  replace_by_plain_loops(context, scratch, &nest, &(OpList){0});
}
