// A fold accumulates in the storage of its init, and a `to_memref` moves no data. With a copy at each end, the
// accumulator is free to be a register tile, and the scheduler has ops to fuse before and after the reduction:
//   to_memref(reduce(%zero, …))   →   to_memref(copy(reduce(copy(%zero), …)))
#include "lowering/prepare/prepare.h"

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
