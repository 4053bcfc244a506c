#include "lowering/import/nest.h"

#include "lowering/import/import.h"
#include "sair/analysis/analysis.h"

#include <string.h>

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

static bool needs_order(const Nest *nest) {
  const NestAccess *first = &nest->accesses.items[nest->linalg.input_count];
  VEC_EACH (init, nest->accesses) {
    if (!init->writes) continue;
    if (!init->is_mapped || !memref_is_one_to_one(init->memref) || access_loops(init) != access_loops(first))
      return true;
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
