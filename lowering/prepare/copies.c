// Decides which values of a program are copied, before the scheduler sees it. Copies that the author or the import
// wrote are bypassed, cheap maps are duplicated for their users, and folds get the copies that free their accumulators.
#include "lowering/fuser/fuser.h"
#include "lowering/prepare/prepare.h"

// Bypassing copies
//   %c = copy(%x);  map(%c)     →     map(%x)

// Whether the user runs over the same ranges as the producer, so that they agree on sizes and on coordinates.
static bool shares_ranges(const Use *use) {
  const Mapping *mapping = use_input(use).mapping;
  if (!mapping_is_plain(mapping)) return false;
  for (int dim = 0; dim < mapping->count; dim++)
    if (domain_range(use->owner, mapping->exprs[dim]->dim) != domain_range(use->value->op, dim)) return false;
  return true;
}

static bool computes_from_input(const Op *op) {
  return op->kind == OP_MAP || op->kind == OP_MAP_REDUCE || op->kind == OP_COPY;
}

static void bypass_copy(Context *context, Op *copy) {
  Input source = op_input(copy, 0);
  // A copy keeps an `fby` or a projection apart from those around it, which matters over an empty range.
  if (value_is(source.value, OP_FBY) || op_is_projection(source.value->op) || !mapping_is_plain(source.mapping)) return;
  FOR_EACH_USE (use, op_result(copy, 0)) {
    if (!computes_from_input(use->owner) || !shares_ranges(use)) continue;
    const Mapping *mapping = mapping_compose(context, use_input(use).mapping, source.mapping);
    op_set_input(context, use->owner, use_input_index(use), (Input){source.value, mapping});
  }
}

// Whether `op` can never fault for reading past the range of a producer.
static bool inputs_fit(const Op *op) {
  for (int i = domain_rank(op); i < op->operand_count; i++)
    if (!shares_ranges(&op->operands[i])) return false;
  return true;
}

void bypass_copies(Context *context, Op *program) {
  FOR_EACH_OP (op, op_body(program))
    if (op->kind == OP_COPY) bypass_copy(context, op);
  FOR_EACH_OP_REVERSED (op, op_body(program))
    if (computes_from_input(op) && !op_is_used(op) && !op_effects(op) && inputs_fit(op)) op_erase(op);
}

// Recomputing. Each user of a map gets its own duplicate, where the fuser expects that to pay. The scheduler then tries
// the program both ways.
//   %c = x - mean;  %s = Σ %c·%c;  %y = %c / %s     →     each of %s and %y subtracts for itself

enum { MAX_RECOMPUTATIONS = 4 }; // Each is more code.

static int count_users(const Value *value) {
  int count = 0;
  FOR_EACH_USE (use, value) {
    const Use *first = value->first_use;
    while (first->owner != use->owner) first = first->next;
    count += first == use;
  }
  return count;
}

// The description is of one element, since the users share loops with the map, and find a stored value in the cache.
static bool recomputing_pays(const Machine *machine, const Op *map) {
  const Value *value = op_result(map, 0);
  Inlining inlining = {.elements = 1, .element_bytes = type_bytes(value->type->element), .work = op_work(map)};
  inlining.loads = inlining.evaluations = count_users(value);
  for (int i = 0; i < input_count(map); i++)
    if (op_input(map, i).mapping->count == domain_rank(map))
      inlining.source_bytes += lane_bytes(type_bytes(op_input(map, i).value->type->element));
  return fusion_pays(price_inlining(machine, &inlining));
}

// Whether each user would take a copy of the map into its own loops, so that the value is never stored.
static bool all_users_fuse(const Value *value) {
  int count = 0;
  FOR_EACH_USE (use, value) {
    if (!computes_from_input(use->owner) || ++count > MAX_RECOMPUTATIONS) return false;
    if (domain_rank(use->owner) != domain_rank(value->op) || !shares_ranges(use)) return false;
  }
  return true;
}

// False if the map has only one user.
static bool recompute_for_each_user(Context *context, Arena *arena, Op *map) {
  Value *value = op_result(map, 0);
  Map by_user = {.arena = arena};
  map_put(&by_user, value->first_use->owner, value);
  FOR_EACH_USE (use, value) {
    if (!map_get(&by_user, use->owner)) map_put(&by_user, use->owner, op_result(op_duplicate(context, map), 0));
    if (map_get(&by_user, use->owner) != value) use_set(use, map_get(&by_user, use->owner));
  }
  return by_user.count > 1;
}

bool recompute_cheap_values(Context *context, Arena *arena, const Machine *machine, Op *program) {
  bool has_changed = false;
  FOR_EACH_OP (op, op_body(program))
    if (op->kind == OP_MAP && op->result_count == 1 && !op_effects(op) && op_is_used(op) &&
        all_users_fuse(op_result(op, 0)) && recomputing_pays(machine, op))
      has_changed |= recompute_for_each_user(context, arena, op);
  return has_changed;
}

// Boundary copies. A fold accumulates in the storage of its init, and a `to_memref` moves no data. With a copy at each
// end, the accumulator is free to be a register tile, and the scheduler has ops to fuse before and after the reduction:
//   to_memref(reduce(%zero, …))   →   to_memref(copy(reduce(copy(%zero), …)))

// Makes input `index` of `user` a copy over the user's first `rank` dimensions.
static void copy_input(Context *context, Op *user, int index, int rank) {
  Domain domain = op_domain(context, user);
  domain.parallel_rank = rank;
  domain.shape = shape_prefix(context, domain.shape, rank);
  Builder b = builder_before(context, user);
  Value *copy = build_copy(&b, domain, op_input(user, index));
  op_set_input(context, user, index, input_identity(context, copy, domain_rank(user)));
}

static bool is_mapped(const Value *value) { return value_is(value, OP_MAP) || value_is(value, OP_COPY); }

static bool needs_own_init(const Op *fold, Input init) {
  if (domain_parallel_rank(fold) == 0) return false;
  if (is_mapped(init.value)) return init.value->first_use->next || init.mapping->count < domain_parallel_rank(fold);
  return value_is(init.value, OP_FROM_SCALAR) || value_is(init.value, OP_FROM_MEMREF) ||
         value_is(init.value, OP_MAP_REDUCE);
}

static bool needs_own_store(const Op *to_memref) {
  Input stored = op_input(to_memref, 1);
  if (domain_parallel_rank(to_memref) > 0 || domain_rank(to_memref) == 0) return false;
  if (!is_mapped(stored.value) || stored.mapping->count != domain_rank(to_memref)) return true;
  for (int dim = 0; dim < stored.mapping->count; dim++) {
    const Expr *expr = stored.mapping->exprs[dim];
    if (expr->kind != EXPR_DIM || domain_range(to_memref, expr->dim) != domain_range(stored.value->op, dim))
      return true;
  }
  FOR_EACH_USE (use, stored.value)
    if (use->owner != to_memref && use->owner->kind == OP_TO_MEMREF) return true;
  return false;
}

void add_boundary_copies(Context *context, Op *program) {
  FOR_EACH_OP (op, op_body(program)) {
    if (op->kind == OP_TO_MEMREF && needs_own_store(op)) copy_input(context, op, 1, domain_rank(op));
    if (op->kind != OP_MAP_REDUCE && op->kind != OP_FBY) continue;
    for (int i = 0; i < op->result_count; i++)
      if (needs_own_init(op, op_input(op, i))) copy_input(context, op, i, domain_parallel_rank(op));
  }
}
