// Converts a program to memory form, in which the bodies of its ops do all the loads and stores. Their subscripts can
// then be shifted or recomputed, whereas the positions of a `from_memref` or a `to_memref` always count from 0.
//   %x = sair.from_memref %X memref[d0:%i];   sair.map[d0:%i] %x(d0) { … }
//   →  sair.map[d0:%i] %X { load %X[d0] … }
#include "lowering/checks/checks.h"
#include "lowering/pipeline/rewrites.h"
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

static bool is_boundary(const Op *op) { return op->kind == OP_FROM_MEMREF || op->kind == OP_TO_MEMREF; }

bool op_is_plain(const Op *op) {
  Linear lower, upper;
  if (op->kind == OP_FROM_SCALAR || (op->result_count && type_is_range(op->results->type))) return true;
  if (!op_has_body(op) && !is_boundary(op) && op->kind != OP_FBY && op->kind != OP_COPY && op->kind != OP_EXIT)
    return false;
  for (int dim = 0; dim < domain_rank(op); dim++)
    if (!range_bounds(domain_range(op, dim), &lower, &upper)) return false;
  for (int i = 0; i < input_count(op); i++)
    for (int dim = 0; dim < op_input(op, i).mapping->count; dim++)
      if (op_input(op, i).mapping->exprs[dim]->kind != EXPR_DIM) return false;
  return !is_boundary(op) || (!domain_parallel_rank(op) && outer_scalar(op_input(op, 0).value));
}

Value *build_range_bound(Builder *b, const Value *range, bool is_upper) {
  if (value_is(range, OP_STATIC_RANGE)) return build_index(b, is_upper ? range->type->bound : 0);
  int last = input_count(range->op) - 1;
  return is_upper || last ? outer_scalar(op_input(range->op, is_upper ? last : 0).value) : build_index(b, 0);
}

Value *body_capture_outer(Context *context, Op *op, Value *outer) {
  Scalar bits;
  Builder b = builder_at_start(context, op_body(op), op->loc);
  if (value_constant(outer, &bits)) return build_constant(&b, outer->type, bits);
  for (int i = op->kind == OP_MAP_REDUCE ? op->result_count : 0; i < input_count(op); i++)
    if (outer_scalar(op_input(op, i).value) == outer) return body_input(op, i);
  b = builder_at_start(context, op->block, op->loc);
  return map_add_input(context, op, input_identity(context, build_from_scalar(&b, outer), domain_rank(op)));
}

// Builds, at the start of the body of `op`, the position along each dimension that `mapping` selects: its coordinate
// less the lower bound of its range. Returns a builder that stands after them.
static Builder build_positions(Context *context, Op *op, const Mapping *mapping, Value **positions) {
  Builder outside = builder_before(context, op_parent(op)), b = builder_at_start(context, op_body(op), op->loc);
  for (int i = 0; i < mapping->count; i++) {
    int dim = mapping->exprs[i]->dim;
    Value *lower = body_capture_outer(context, op, build_range_bound(&outside, domain_range(op, dim), false));
    positions[i] = build_binary(&b, OP_SUBI, body_coordinate(op, dim), lower);
  }
  return b;
}

void check_covered(Context *context, const Op *boundary) {
  Builder outside = builder_before(context, op_parent(boundary)), *b = &outside;
  Value *memref = outer_scalar(op_input(boundary, 0).value);
  b->loc = boundary->loc;
  Op *branch = build_if_begin(b, build_has_points(b, boundary, UINT32_MAX), NULL, 0);
  for (int dim = 0; dim < domain_rank(boundary); dim++) {
    Value *needed = build_range_extent(b, domain_range(boundary, dim));
    build_check(b, CMPI_ULE, needed, build_dim(b, memref, dim),
                "%s is too small: dimension %d has size {1}, but the program needs {0}", memref_phrase(context, memref),
                dim);
  }
  build_if_end(b, branch, NULL);
}

static Value *build_element(Context *context, Op *user, const Mapping *mapping, const Op *from_memref) {
  Value *positions[MAX_RANK], *memref = body_capture_outer(context, user, outer_scalar(op_input(from_memref, 0).value));
  Builder b = build_positions(context, user, mapping, positions);
  Value *element = build_load(&b, memref, positions);
  element->op->is_in_bounds = true;
  return element;
}

// A user that cannot load in its body, such as a copy or the init of a reduction, reads from a new map that does.
bool load_in_users(Context *context, Op *from_memref) {
  const Mapping *identity = mapping_identity(context, domain_rank(from_memref), domain_rank(from_memref));
  Op *loader = NULL;
  while (from_memref->results->first_use) {
    Use *use = from_memref->results->first_use;
    Op *user = use->owner;
    int index = use_input_index(use);
    Input input = op_input(user, index);
    for (int dim = 0; dim < input.mapping->count; dim++)
      if (domain_range(user, input.mapping->exprs[dim]->dim) != domain_range(from_memref, dim)) return false;
    if (op_has_body(user) && (user->kind == OP_MAP || index >= user->result_count)) {
      value_replace_uses(body_input(user, index), build_element(context, user, input.mapping, from_memref));
      map_erase_input(context, user, index);
      continue;
    }
    if (!loader) {
      Builder b = builder_before(context, from_memref);
      loader = build_domain_op(
          &b, OP_MAP,
          domain_of_ranges(context, op_domain(context, from_memref).ranges, identity->count, identity->count), NULL, 0,
          &from_memref->results->type->element, 1);
      Value *element = build_element(context, loader, identity, from_memref);
      b = builder_at_end(context, op_body(loader), loader->loc);
      build_simple(&b, OP_SAIR_RETURN, &element, 1, NULL);
    }
    use_set(use, loader->results);
  }
  op_erase(from_memref);
  return true;
}

// Returns the map that computes the stored value, if that map may do the store itself. It must run over the same
// points, and no other op may access the array.
static Op *storing_producer(Context *context, Arena *arena, const Op *to_memref) {
  Input stored = op_input(to_memref, 1);
  Op *map = stored.value->op;
  if (map->kind != OP_MAP || domain_rank(map) != domain_rank(to_memref) || !mapping_is_identity(stored.mapping) ||
      op_holds(op_parent(map), OP_FBY))
    return NULL;
  for (int dim = 0; dim < domain_rank(map); dim++)
    if (domain_range(map, dim) != domain_range(to_memref, dim)) return NULL;
  MemoryUses own = {0}, all = {0};
  memory_uses_collect(context, arena, to_memref, &own);
  memory_uses_collect(context, arena, op_parent(map), &all);
  VEC_EACH (use, all)
    if (use->op != to_memref && memory_uses_conflict(use, own.items)) return NULL;
  return map;
}

static void store_in_body(Context *context, Arena *arena, Op *to_memref) {
  int rank = domain_rank(to_memref);
  Input stored = op_input(to_memref, 1);
  Op *map = storing_producer(context, arena, to_memref);
  Value *element = map ? body_result(map, stored.value->index) : NULL, *positions[MAX_RANK];
  if (!map) {
    Builder b = builder_at_end(context, to_memref->block, to_memref->loc);
    Domain domain = domain_of_ranges(context, op_domain(context, to_memref).ranges, rank, rank);
    map = build_domain_op(&b, OP_MAP, domain, &stored, 1, NULL, 0);
    b = builder_at_end(context, op_body(map), map->loc);
    build_simple(&b, OP_SAIR_RETURN, NULL, 0, NULL);
    element = body_input(map, 0);
  }
  Value *memref = body_capture_outer(context, map, outer_scalar(op_input(to_memref, 0).value));
  build_positions(context, map, mapping_identity(context, rank, rank), positions);
  Builder b = builder_at_end(context, op_body(map), to_memref->loc);
  build_store(&b, element, memref, positions)->is_in_bounds = true;
  op_erase(to_memref);
}

bool convert_to_memory_form(Context *context, Arena *arena, Op *program) {
  OpList boundaries = {0};
  FOR_EACH_OP (op, op_body(program)) {
    if (!op_is_plain(op)) return false;
    if (is_boundary(op)) VEC_PUSH(arena, &boundaries, op);
  }
  if (boundaries_are_contested(context, arena, program, program_writes(context, arena, program))) return false;
  VEC_EACH (op, boundaries) check_covered(context, *op);
  VEC_EACH (op, boundaries)
    if ((*op)->kind == OP_FROM_MEMREF && !load_in_users(context, *op)) return false;
  VEC_EACH (op, boundaries)
    if ((*op)->kind == OP_TO_MEMREF) store_in_body(context, arena, *op);
  return true;
}
