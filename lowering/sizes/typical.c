// Estimates loop bounds and array sizes from the typical sizes of a function's arguments, by evaluating their
// expressions in floating point. A loop index evaluates to the middle of its range.
//   for %k = 0 to %n { … %n - %k - 1 … }      with n = 600, is about 300
#include "lowering/sizes/sizes.h"

#include "lowering/rewrite/rewrite.h"

#include <math.h>

enum { MAX_STEPS = 256 };

typedef struct {
  const Map *sizes;
  int steps; // The budget that is left.
} SizeQuery;

static const Typical UNKNOWN = {0};

static Typical exactly(int64_t value) { return (Typical){(double)value, true, false}; }
static Typical from_both(double value, Typical a, Typical b) {
  return (Typical){value, a.is_known && b.is_known && isfinite(value), a.varies || b.varies};
}
static Typical mean_of(Typical a, Typical b) {
  a.varies = true;
  return from_both((a.value + b.value) / 2, a, b);
}

static Typical typical_sum(SizeQuery *query, const Linear *sum);

static Typical typical_value(SizeQuery *query, Value *value) {
  Linear sum = linear_of(value);
  return typical_sum(query, &sum);
}

static Typical given_size(const SizeQuery *query, const Value *argument, int64_t dim) {
  const int64_t *sizes = query->sizes ? map_get(query->sizes, argument) : NULL;
  return sizes && sizes[dim] != DYNAMIC ? exactly(sizes[dim]) : UNKNOWN;
}

static Typical size_of(SizeQuery *query, const Value *memref, int64_t dim) {
  while (value_is(memref, OP_MEMREF_CAST) && op_source(memref->op)->type->rank != UNRANKED)
    memref = op_source(memref->op);
  // Buffers that a loop carries and swaps all have the shape of its init.
  const Op *carrier = memref->op ? memref->op : block_parent(memref->block);
  if (carrier->kind == OP_FOR && query->steps-- > 0)
    return size_of(query, for_init(carrier, memref->index - !memref->op), dim);
  const Type *type = memref->type;
  if (dim < 0 || dim >= type->rank) return UNKNOWN;
  if (type->sizes[dim] != DYNAMIC) return exactly(type->sizes[dim]);
  if (value_is(memref, OP_REINTERPRET_CAST)) {
    Slice slice = op_slice(memref->op); // It may give a constant for a size that its type leaves open.
    return slice.sizes[dim].value ? typical_value(query, slice.sizes[dim].value) : exactly(slice.sizes[dim].constant);
  }
  if (!value_is_allocation(memref)) return given_size(query, memref, dim);
  return typical_value(query, allocated_size(memref, (int)dim));
}

static Typical typical_dim(SizeQuery *query, const Op *op) {
  Scalar dim;
  return value_constant(dim_index(op), &dim) ? size_of(query, op_source(op), dim) : UNKNOWN;
}

static Typical typical_result(SizeQuery *query, const Op *op) {
  if (op->kind == OP_DIM) return typical_dim(query, op);
  if (op->kind == OP_SELECT) return typical_value(query, select_true(op));
  if (op->kind == OP_INDEX_CAST) return typical_value(query, op_source(op));
  if (!op_has(op, ELEMENTWISE) || op->operand_count != 2) return UNKNOWN;
  Typical a = typical_value(query, op_lhs(op)), b = typical_value(query, op_rhs(op));
  switch (op->kind) {
  case OP_MULI: return from_both(a.value * b.value, a, b);
  case OP_CEILDIVSI: return from_both(ceil(a.value / b.value), a, b);
  case OP_DIVSI:
  case OP_DIVUI:
  case OP_FLOORDIVSI: return from_both(floor(a.value / b.value), a, b);
  case OP_SHLI: return from_both(a.value * exp2(b.value), a, b);
  case OP_SHRSI:
  case OP_SHRUI: return from_both(floor(a.value / exp2(b.value)), a, b);
  // The operand that wins decides, so a tile of `min(4, n - i)` has 4 points, and does not vary.
  case OP_MINUI:
  case OP_MINSI: return !a.is_known || !b.is_known ? UNKNOWN : a.value < b.value ? a : b;
  case OP_MAXSI: return !a.is_known || !b.is_known ? UNKNOWN : a.value > b.value ? a : b;
  default: return UNKNOWN;
  }
}

// A value that an `scf.while` compares with a limit goes from its init to that limit. Its mean is arithmetic if the
// loop adds to it, and geometric otherwise.
static Typical typical_counter(SizeQuery *query, const Op *loop, const Value *value) {
  const Op *test = while_condition(loop)->op;
  if (value->block != op_body(loop)) value = while_forwarded(loop, value->index);
  if (value->block != op_body(loop) || !test || test->kind != OP_CMPI) return UNKNOWN;
  Value *bound = op_other_side(test, value);
  if ((op_lhs(test) != value && op_rhs(test) != value) || op_defines_inside(loop, bound)) return UNKNOWN;
  Typical first = typical_value(query, op_operand(loop, value->index));
  Typical limit = typical_value(query, bound), mean = mean_of(first, limit);
  const Value *next = block_yielded(loop->regions[1].first, value->index);
  if (!value_is(next, OP_ADDI) && !value_is(next, OP_SUBI))
    mean.value = round(sqrt(fmax(first.value, 1) * fmax(limit.value, 1)));
  return mean;
}

static Typical typical_bound(SizeQuery *query, const Op *range, int input);

static Typical typical_point(SizeQuery *query, const Value *range) {
  if (value_is(range, OP_STATIC_RANGE)) return mean_of(exactly(0), exactly(range->type->bound - 1));
  if (!value_is(range, OP_DYN_RANGE)) return UNKNOWN;
  int last = input_count(range->op) - 1;
  return mean_of(last ? typical_bound(query, range->op, 0) : exactly(0), typical_bound(query, range->op, last));
}

static Typical typical_variable(SizeQuery *query, Value *value) {
  if (query->steps-- <= 0) return UNKNOWN;
  if (value->op) return typical_result(query, value->op);
  const Op *owner = block_parent(value->block);
  if (loop_of_index(value)) {
    Induction induction = induction_of(value);
    Typical lower = typical_value(query, induction.lower), upper = typical_value(query, induction.upper);
    Scalar step; // A loop of one trip stays at its start, so its tile is as large as the range.
    bool has_one_trip = value_constant(induction.step, &step) && step > 1 && upper.value - lower.value <= (double)step;
    return has_one_trip ? from_both(lower.value, lower, upper) : mean_of(lower, upper);
  }
  if (owner->kind == OP_WHILE) return typical_counter(query, owner, value);
  if (owner->kind != OP_MAP) return given_size(query, value, 0);
  if (value->index < domain_rank(owner)) return typical_point(query, domain_range(owner, value->index));
  Value *scalar = outer_scalar(op_operand(owner, value->index));
  return scalar ? typical_value(query, scalar) : UNKNOWN;
}

// An unknown term counts as its upper bound, if that is small.
static Typical typical_sum(SizeQuery *query, const Linear *sum) {
  Typical total = exactly(sum->constant);
  FOR_EACH_TERM (term, sum) {
    Typical part = typical_variable(query, term->value);
    if (!part.is_known && value_max(term->value) <= INT32_MAX) part = exactly(value_max(term->value));
    total = from_both(total.value + (double)term->coefficient * part.value, total, part);
  }
  return total;
}

// Gives one bound of a `dyn_range` as a sum. Returns false unless it is computed only from coordinates and from values
// around the program.
static bool find_bound(const Op *range, int input, Linear *bound) {
  const Value *value = op_input(range, input).value;
  if (!outer_scalar(value) && (!value_is(value, OP_MAP) || (op_effects(value->op) & READS))) return false;
  *bound = linear_of(outer_scalar(value) ? outer_scalar(value) : body_result(value->op, value->index));
  return true;
}

static Typical typical_bound(SizeQuery *query, const Op *range, int input) {
  Linear bound;
  return find_bound(range, input, &bound) ? typical_sum(query, &bound) : UNKNOWN;
}

// Replaces each minimum by the operand that typically wins, so that the start of a block cancels.
static void resolve_minima(SizeQuery *query, Linear *sum) {
  for (int i = 0; i < sum->count && query->steps-- > 0; i++) {
    LinearTerm term = sum->terms[i];
    if (!value_is(term.value, OP_MINSI) && !value_is(term.value, OP_MINUI)) continue;
    Value *left = op_lhs(term.value->op), *right = op_rhs(term.value->op);
    Typical a = typical_value(query, left), b = typical_value(query, right);
    Linear winner = linear_of(a.value < b.value ? left : right);
    if (!a.is_known || !b.is_known || !linear_add(sum, &winner, term.coefficient)) continue;
    linear_remove(sum, term.value);
    i = -1;
  }
}

// The bounds are subtracted as sums, so that `k..k + 4` has 4 points whatever `k` is.
Typical typical_extent(const Map *sizes, const Value *range) {
  if (range->type->kind == TYPE_STATIC_RANGE)
    return (Typical){ceil((double)range->type->bound / (double)range->type->step), true, false};
  int last = input_count(range->op) - 1;
  Linear lower = linear_constant(0), length;
  if ((last && !find_bound(range->op, 0, &lower)) || !find_bound(range->op, last, &length) ||
      !linear_add(&length, &lower, -1))
    return UNKNOWN;
  resolve_minima(&(SizeQuery){sizes, MAX_STEPS}, &length);
  Typical extent = typical_sum(&(SizeQuery){sizes, MAX_STEPS}, &length);
  if (!extent.is_known && linear_max(&length) <= INT32_MAX) extent = exactly(linear_max(&length));
  extent.value = ceil(extent.value / (double)dyn_range_step(range->op));
  return extent;
}

Typical typical_elements(const Map *sizes, const Value *memref) {
  SizeQuery query = {sizes, MAX_STEPS};
  Typical elements = exactly(1);
  for (int dim = 0; dim < memref->type->rank; dim++) {
    Typical size = size_of(&query, memref, dim);
    elements = from_both(elements.value * size.value, elements, size);
  }
  return elements;
}

Typical typical_trip_count(const Map *sizes, const Op *loop) {
  SizeQuery query = {sizes, MAX_STEPS};
  Linear lower = linear_of(for_lower(loop)), length = linear_of(for_upper(loop));
  if (!linear_add(&length, &lower, -1)) return UNKNOWN;
  Typical extent = typical_sum(&query, &length), step = typical_value(&query, for_step(loop));
  return from_both(ceil(extent.value / step.value), extent, step);
}

Typical typical_length(const Map *sizes, const Value *memref, int dim) {
  Typical size = size_of(&(SizeQuery){sizes, MAX_STEPS}, memref, dim);
  return size.is_known ? size : UNKNOWN;
}

void spread_to_callee(Context *context, Map *sizes, const Op *call, const Op *callee) {
  for (int i = 0; i < call->operand_count; i++) {
    const Value *argument = block_argument(op_body(callee), i);
    if (argument->type->kind != TYPE_INDEX) continue;
    Typical typical = typical_value(&(SizeQuery){sizes, MAX_STEPS}, op_operand(call, i));
    if (!typical.is_known) continue;
    const int64_t *earlier = map_get(sizes, argument);
    int64_t size = max_int((int64_t)fmin(fmax(typical.value, 0), ldexp(1, 62)), earlier ? *earlier : 0);
    map_put(sizes, argument, ARENA_COPY(context->arena, int64_t, &size, 1));
  }
}

Map spread_typical_sizes(Context *context, const Op *module, const Map *sizes) {
  Map spread = {.arena = context->arena}, symbols = module_symbols(context->arena, module);
  FOR_EACH_OP (func, op_body(module))
    for (int i = 0; sizes && func->kind == OP_FUNC && op_body(func) && i < op_body(func)->arguments.count; i++)
      map_put(&spread, block_argument(op_body(func), i), map_get(sizes, block_argument(op_body(func), i)));
  WALK_OPS (call, module) {
    const Op *callee = call->kind == OP_CALL ? map_get(&symbols, op_attr(call, "callee")->string) : NULL;
    if (callee && op_attr(callee, MARK_GROUP) && op_body(callee)) spread_to_callee(context, &spread, call, callee);
  }
  return spread;
}

void choose_alternatives(Context *context, Op *module, const Map *sizes) {
  OpList branches = op_collect(context->arena, module, OP_IF);
  VEC_EACH (branch, branches) {
    const Op *test = if_condition(*branch)->op;
    if (!op_attr(*branch, MARK_ALTERNATIVES) || !test || test->kind != OP_CMPI || compare_predicate(test) != CMPI_SLE)
      continue;
    SizeQuery query = {sizes, MAX_STEPS};
    Typical size = typical_value(&query, op_lhs(test)), limit = typical_value(&query, op_rhs(test));
    Builder b = builder_before(context, *branch);
    use_set(if_condition_use(*branch), build_bool(&b, size.is_known && limit.is_known && size.value <= limit.value));
  }
}
