#include "lowering/import/nest.h"

#include "lowering/import/arrays.h"
#include "sair/analysis/aliasing.h"
#include "sair/support/integers.h"

#include <stdlib.h>
#include <string.h>

static bool keeps_dims(const Op *cast) {
  const Value *from = op_operand(cast, 0), *to = op_result(cast, 0);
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

static bool equals_its_source(const Value *view) {
  if (value_is(view, OP_EXPAND_SHAPE)) return regroups_only_units(view->op, view, op_operand(view->op, 0));
  if (value_is(view, OP_COLLAPSE_SHAPE)) return regroups_only_units(view->op, op_operand(view->op, 0), view);
  return value_is(view, OP_MEMREF_CAST) && keeps_dims(view->op);
}

static Value *plainest_view(Value *memref) {
  while (equals_its_source(memref)) memref = op_operand(memref->op, 0);
  return memref;
}

bool views_equal(Value *a, Value *b) {
  if (a->type->rank == UNRANKED || b->type->rank == UNRANKED) return a == b;
  a = plainest_view(a);
  b = plainest_view(b);
  if (a == b) return true;
  if (value_is(a, OP_GET_GLOBAL) && value_is(b, OP_GET_GLOBAL)) return op_attr(a->op, "name") == op_attr(b->op, "name");
  if (!value_is(a, OP_SUBVIEW) || !value_is(b, OP_SUBVIEW) || op_operand(a->op, 0) != op_operand(b->op, 0))
    return false;
  Slice first = op_slice(a->op), second = op_slice(b->op);
  for (int dim = 0; dim < first.rank; dim++)
    if ((first.sizes[dim].constant == 1) != (second.sizes[dim].constant == 1)) return false;
  return slices_equal(&first, &second);
}

static void find_extents(Nest *nest) {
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

static uint32_t access_loops(const NestAccess *access) {
  uint32_t loops = 0;
  for (int i = 0; i < access->rank; i++) loops |= 1U << access->loops[i];
  return loops;
}

// Whether each dimension follows a loop of its own, from end to end.
static bool find_mapping(const Nest *nest, const AffineMap *map, NestAccess *access) {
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

static NestAccess operand_access(const Nest *nest, int operand) {
  const Op *op = nest->linalg.op;
  NestAccess access = {.memref = op_operand(op, operand), .writes = operand >= nest->linalg.input_count};
  if (access.memref->type->kind != TYPE_MEMREF || (!access.writes && !linalg_reads(op, operand)))
    return (NestAccess){0};
  access.is_mapped = find_mapping(nest, nest->linalg.maps[operand], &access);
  return access;
}

static void find_captured(Arena *arena, Nest *nest) {
  Map seen = {.arena = arena};
  WALK_OPS (op, nest->linalg.op)
    for (int i = 0; i < op->operand_count; i++) {
      Value *value = op_operand(op, i);
      if (op_defines_inside(nest->linalg.op, value) || map_get(&seen, value)) continue;
      map_put(&seen, value, value);
      VEC_PUSH(arena, &nest->captured, value);
      if (value->type->kind == TYPE_MEMREF) VEC_PUSH(arena, &nest->accesses, (NestAccess){.memref = value});
    }
}

// As from `memref.get_global`. What is read through it is none of the nest's accesses.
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

// Whether `other` sees the same whether it reads the memory of `init` before the nest or while it runs.
static bool is_undisturbed(const Nest *nest, const NestAccess *init, const NestAccess *other) {
  if (other == init || !other->memref || !memrefs_may_overlap(init->memref, other->memref)) return true;
  bool reduces = (access_loops(init) | nest->unit_loops) != (1U << nest->linalg.loop_count) - 1;
  return !reduces && !other->writes && other->is_mapped && views_equal(init->memref, other->memref) &&
         memcmp(init->loops, other->loops, sizeof init->loops) == 0;
}

// Whether steps along `dim` stay in place, or get as far as one step along a dimension whose stride is no shorter.
static bool stride_collides(const Value *memref, int dim) {
  const Type *type = memref->type;
  if (type->strides[dim] == DYNAMIC || dim_is_left_out(memref, dim)) return false;
  int64_t stride = llabs(type->strides[dim]), steps = type->sizes[dim] == DYNAMIC ? 1 : type->sizes[dim] - 1;
  if (stride == 0) return true;
  for (int other = 0; other < type->rank; other++) {
    if (other == dim || type->strides[other] == DYNAMIC || dim_is_left_out(memref, other)) continue;
    int64_t longer = llabs(type->strides[other]);
    if (stride <= longer && ceil_div(longer, stride) <= steps) return true;
  }
  return false;
}

// Strides that come from outside the function are trusted, as a caller's arrays are.
static bool may_repeat_elements(const Value *memref) {
  for (int dim = 0; memref->type->strides && dim < memref->type->rank; dim++)
    if (stride_collides(memref, dim)) return true;
  for (; memref->op && op_has(memref->op, VIEW); memref = op_operand(memref->op, 0)) {
    Slice slice = value_is(memref, OP_SUBVIEW) ? op_slice(memref->op) : (Slice){0};
    if (slice_may_repeat(&slice)) return true;
  }
  return false;
}

static bool needs_order(const Nest *nest) {
  const NestAccess *first = &nest->accesses.items[nest->linalg.input_count];
  VEC_EACH (init, nest->accesses) {
    if (!init->writes) continue;
    if (!init->is_mapped || may_repeat_elements(init->memref) || access_loops(init) != access_loops(first)) return true;
    VEC_EACH (other, nest->accesses)
      if (!is_undisturbed(nest, init, other)) return true;
  }
  return body_has_effects(nest->linalg.op);
}

// Programs do not nest.
static bool is_in_body(const Op *op) { return linalg_enclosing(op) || op_enclosing(op, OP_PROGRAM); }

// The parallel loops go first, as the first init lies in memory; the others keep their order.
static void choose_domain(Nest *nest) {
  const NestAccess *init = &nest->accesses.items[nest->linalg.input_count];
  uint32_t parallel = access_loops(init);
  for (int i = 0; i < init->rank; i++) nest->domain[nest->rank++] = init->loops[i];
  for (int loop = 0; loop < nest->linalg.loop_count; loop++)
    if (!((parallel | nest->unit_loops) >> loop & 1)) nest->domain[nest->rank++] = loop;
  nest->parallel_rank = init->rank;
  VEC_EACH (access, nest->accesses)
    access->is_reused = nest->parallel_rank < nest->rank && (parallel & ~access_loops(access));
}

Nest nest_analyze(Context *context, Arena *arena, Op *op) {
  Nest nest = {.linalg = linalg_of(context, op)};
  find_extents(&nest);
  for (int i = 0; i < op->operand_count; i++) VEC_PUSH(arena, &nest.accesses, operand_access(&nest, i));
  find_captured(arena, &nest);
  nest.needs_loops = is_in_body(op) || needs_order(&nest);
  if (!nest.needs_loops) choose_domain(&nest);
  return nest;
}

bool nest_only_moves(const Nest *nest) {
  const Op *op = nest->linalg.op;
  if (nest->parallel_rank < nest->rank || destination_inits(op).count > 1) return false;
  if (op_body(op)->first != op_body(op)->last) return false;
  const Value *moved = linalg_yielded(op, 0);
  const NestAccess *source = moved->block == op_body(op) ? &nest->accesses.items[moved->index] : NULL;
  return !source || !source->memref || source->is_mapped;
}
