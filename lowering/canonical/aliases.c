// Simplifies the ops that move no data: `fby` and the projections.
#include "lowering/canonical/rewriter.h"
#include "sair/dialects/dialects.h"

static bool constant_bound(const Op *range, int input, Scalar *bound) {
  const Value *value = op_input(range, input).value;
  return value_is(value, OP_FROM_SCALAR) && value_constant(op_operand(value->op, 0), bound);
}

static bool range_has_points(const Value *range) {
  if (range->type->kind == TYPE_STATIC_RANGE) return true;
  if (!value_is(range, OP_DYN_RANGE) || domain_rank(range->op)) return false;
  Scalar lower = 0, upper;
  int last = input_count(range->op) - 1;
  return constant_bound(range->op, last, &upper) && (!last || constant_bound(range->op, 0, &lower)) && lower < upper;
}

static bool may_project_empty_set(const Op *op) {
  for (int dim = op_is_projection(op) ? domain_parallel_rank(op) : MAX_RANK; dim < domain_rank(op); dim++)
    if (!range_has_points(domain_range(op, dim))) return true;
  return false;
}

static bool is_chain(const Op *op) { return op->kind == OP_FBY && domain_parallel_rank(op) < domain_rank(op); }

static bool is_chain_input(const Use *use, int input) { return is_chain(use->owner) && use_input_index(use) == input; }

static bool feeds_another_chain(const Value *value) {
  FOR_EACH_USE (use, value)
    if (is_chain_input(use, 1) && use->owner != value->op) return true;
  return false;
}

static bool is_on_chain(const Value *value) { return is_chain(value->op) || feeds_another_chain(value); }

// The search for an init goes on outwards through the init of a nested chain, if that varies.
static bool may_be_projected_empty(const Value *value) {
  FOR_EACH_USE (use, value)
    if (may_project_empty_set(use->owner) || (is_chain_input(use, 0) && value->type->shape->rank)) return true;
  return false;
}

bool replacement_changes_empty_projection(const Value *old, const Value *replacement) {
  if (may_be_projected_empty(old) && (is_on_chain(old) || is_on_chain(replacement))) return true;
  return feeds_another_chain(old) && may_be_projected_empty(replacement);
}

bool fby_starts_empty_projection(const Op *fby) {
  return is_chain(fby) && may_be_projected_empty(fby_value(fby).value);
}

// Whether the op runs once, and reads the first instance of each operand, as one without decisions does.
static bool is_plain(Arena *scratch, const Op *op) {
  if (instance_count(op) > 1 || op_attr(op, "copies") || op_has_placeholder(op)) return false;
  const Attr *sources = op_decisions(scratch, op, 0).operands;
  for (int i = 0; sources && i < sources->count; i++)
    if (sources->items[i]->kind == ATTR_COPY || sources->items[i]->integer) return false;
  return true;
}

// An op without `instances` lets its users name any instance, and `sair.free` takes its shape from its operand.
static bool users_can_follow(Arena *scratch, const Op *op) {
  FOR_EACH_USE (use, op_result(op, 0)) {
    if (use->owner->kind == OP_SAIR_FREE) return false;
    for (int instance = 0; instance < instance_count(use->owner); instance++) {
      const Attr *sources = op_decisions(scratch, use->owner, instance).operands;
      if (sources && sources->items[use_index(use)]->integer) return false;
    }
  }
  return true;
}

// Erases `op`. Its users read `replacement` instead, whose mapping is over the dimensions of the op's result.
static void replace(Rewriter *rewriter, Op *op, Input replacement) {
  rewriter_touch(rewriter, op);
  if (map_get(&rewriter->orders_effects, op)) map_put(&rewriter->orders_effects, replacement.value->op, op);
  FOR_EACH_USE (use, op_result(op, 0)) {
    const Mapping *mapping = mapping_compose(rewriter->context, use_input(use).mapping, replacement.mapping);
    op_set_input(rewriter->context, use->owner, use_input_index(use), (Input){replacement.value, mapping});
  }
  op_erase(op);
}

//   %r = proj_last[d0:%i] of %x(d0)         →  %x
//   %r = fby %x then[d0:%i] %r(d0)          →  %x
static bool bypass(Rewriter *rewriter, Op *op) {
  Input first = op_input(op, 0), last = op_input(op, input_count(op) - 1);
  bool repeats_itself = op->kind == OP_FBY && last.value->op == op && mapping_is_identity(last.mapping);
  if (domain_parallel_rank(op) < domain_rank(op) && !repeats_itself) return false;
  if (replacement_changes_empty_projection(op_result(op, 0), first.value)) return false;
  replace(rewriter, op, first);
  return true;
}

static Op *rebuild(Context *context, Op *op, Domain domain, const Input *inputs) {
  Builder b = builder_before(context, op);
  Op *rebuilt = build_domain_op(&b, op->kind, domain, inputs, input_count(op), &op->results->type->element, 1);
  op_inherit_attrs(context, rebuilt, op);
  rebuilt->results->name = op->results->name;
  return rebuilt;
}

//   %row = proj_last[d0:%i] of[d1:%j] %x(d0, d1)
//   %r = proj_last of[d0:%i] %row(d0)       →  proj_last of[d0:%i, d1:%j] %x(d0, d1)
static bool merge_projections(Rewriter *rewriter, Op *outer) {
  Context *context = rewriter->context;
  Input between = op_input(outer, 0);
  const Op *inner = between.value->op;
  if (!op_is_projection(outer) || inner->kind != outer->kind || !is_plain(rewriter->scratch, inner)) return false;
  Input source = op_input(inner, 0);
  int rank = domain_rank(outer), shared = domain_parallel_rank(inner), added = domain_rank(inner) - shared;
  if (rank + added > MAX_RANK || may_project_empty_set(inner)) return false;
  if (may_project_empty_set(outer) && (is_on_chain(between.value) || is_on_chain(source.value))) return false;

  Value *ranges[MAX_RANK];
  ShapeDim dims[MAX_RANK];
  const Expr *to_inner[MAX_RANK];
  for (int dim = 0; dim < rank + added; dim++) {
    ranges[dim] = dim < rank ? domain_range(outer, dim) : domain_range(inner, shared + dim - rank);
    dims[dim] =
        dim < rank ? domain_shape(context, outer)->dims[dim] : shape_independent_dim(context, ranges[dim]->type, dim);
  }
  for (int dim = 0; dim < shared + added; dim++)
    to_inner[dim] = dim < shared ? between.mapping->exprs[dim] : expr_dim(context, rank + dim - shared);
  source.mapping =
      mapping_compose(context, mapping_make(context, rank + added, to_inner, shared + added), source.mapping);
  Domain domain = {ranges, domain_parallel_rank(outer), shape_make(context, dims, rank + added)};
  Op *merged = rebuild(context, outer, domain, &source);
  replace(rewriter, outer, input_identity(context, op_result(merged, 0), domain.parallel_rank));
  rewriter_touch(rewriter, merged);
  return true;
}

// A sequential dimension always counts: the first point differs from the rest. So does a projected one that may be
// empty, or that decides whether an empty projection runs along a chain.
static uint64_t needed_dims(const Op *op, const Shape *shape) {
  uint64_t needed = 0;
  bool all_count = op->kind == OP_FBY || (may_project_empty_set(op) && is_on_chain(op_input(op, 0).value));
  for (int i = 0; i < input_count(op); i++) needed |= mapping_dims(op_input(op, i).mapping);
  for (int dim = domain_rank(op) - 1; dim >= 0; dim--) {
    if (dim >= domain_parallel_rank(op) && (all_count || !range_has_points(domain_range(op, dim))))
      needed |= UINT64_C(1) << dim;
    if (needed >> dim & 1) needed |= mapping_dims(shape->dims[dim].dependency);
  }
  return needed;
}

//   %r = proj_any[d0:%i, d1:%j] of[d2:%k] %x(d1, d2)   →  proj_any[d0:%j] of[d1:%k] %x(d0, d1)
static void drop_unused_dims(Rewriter *rewriter, Op *op) {
  Context *context = rewriter->context;
  const Shape *shape = domain_shape(context, op);
  uint64_t needed = needed_dims(op, shape);
  int kept[MAX_RANK], count = 0, parallel_count = 0, result_rank = (int)op->results->type->shape->rank;
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < shape->rank; dim++) {
    if (!(needed >> dim & 1)) continue;
    parallel_count += dim < domain_parallel_rank(op);
    ranges[count] = domain_range(op, dim);
    kept[count++] = dim;
  }
  if (count == shape->rank) return;

  const Mapping *to_kept = mapping_of_dims(context, (int)shape->rank, kept, count);
  Input inputs[2];
  for (int i = 0; i < input_count(op); i++) {
    inputs[i] = op_input(op, i);
    inputs[i].mapping = mapping_compose(context, mapping_invert(context, to_kept), inputs[i].mapping);
  }
  Op *smaller =
      rebuild(context, op, (Domain){ranges, parallel_count, shape_accessed(context, shape, to_kept, NULL)}, inputs);
  const Mapping *to_result = mapping_of_dims(context, result_rank, kept, op->kind == OP_FBY ? count : parallel_count);
  replace(rewriter, op, (Input){op_result(smaller, 0), to_result});
  rewriter_touch(rewriter, smaller);
}

void simplify_alias(Rewriter *rewriter, Op *op) {
  if (!is_plain(rewriter->scratch, op) || !users_can_follow(rewriter->scratch, op)) return;
  if (!bypass(rewriter, op) && !merge_projections(rewriter, op)) drop_unused_dims(rewriter, op);
}
