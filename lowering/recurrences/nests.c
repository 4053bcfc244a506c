// Dependences, bounds and hulls of plain loop nests. Subscripts and bounds are sums of indices, so the core's
// dependence test and range prover answer the questions.
//   for i = 1 to n { A[i] = f(A[i - 1]) }      the distance from the store to the load is 1; the hull of `i - 1` is 0…n
//   - 1
#include "lowering/recurrences/nests.h"
#include "lowering/raise/raise.h"

enum { MAX_ACCESSES = 128 };

// Stops early, since each of the many loops inside a long one asks about it.
static bool has_too_many_accesses(const Op *nest) {
  int count = 0;
  WALK_OPS (op, nest)
    if ((op->kind == OP_LOAD || op->kind == OP_STORE) && ++count > MAX_ACCESSES) return true;
  return false;
}

bool nest_accesses(Arena *arena, const Op *nest, PlainAccesses *accesses) {
  if (has_too_many_accesses(nest) || !loop_is_plain(nest)) return false;
  WALK_OPS (op, nest) {
    if (op->kind == OP_WHILE) return false;
    if (op->kind != OP_LOAD && op->kind != OP_STORE) continue;
    Value *memref = access_memref(op);
    if (op_defines_inside(nest, memref) && !value_is_allocation(memref)) return false;
    PlainAccess access = {op, memref, (int)memref->type->rank, access_subscripts(arena, op), op->kind == OP_STORE};
    VEC_PUSH(arena, accesses, access);
  }
  return true;
}

bool may_conflict(const PlainAccess *a, const PlainAccess *b) {
  return (a->writes || b->writes) && memrefs_may_overlap(a->memref, b->memref);
}

Range distance_between(const PlainAccess *from, const PlainAccess *to, const Op *loop, Distance asked,
                       const Distance *givens, int given_count) {
  if (!may_conflict(from, to)) return (Range){1, 0};
  int rank = from->memref == to->memref && memref_is_one_to_one(from->memref) ? from->rank : 0;
  Inequalities facts[2];
  IndexSpace spaces[] = {space_at(from->op, &facts[0]), space_at(to->op, &facts[1])};
  ArrayReference a = {&spaces[0], rank, from->at, from->at, from->writes},
                 b = {&spaces[1], rank, to->at, to->at, to->writes};
  return dependence_range(&a, &b, block_depth(op_body(loop)), &asked, givens, given_count);
}

Distance distance_along(const Op *loop, Range range) {
  return (Distance){linear_variable(for_index(loop)), linear_variable(for_index(loop)), .range = range};
}

bool is_counted_loop(const Op *op) {
  return op && op->kind == OP_FOR && for_index(op)->type->kind == TYPE_INDEX && value_equals(for_step(op), 1);
}

Op *perfect_parent(const Op *loop) {
  Op *parent = op_parent(loop);
  if (!is_counted_loop(parent) || loop->next != for_yield(parent)) return NULL;
  for (const Op *op = loop->prev; op; op = op->prev)
    if (op->region_count || op->kind == OP_ASSERT || (op_effects(op) & (READS | WRITES | ALLOCATES))) return NULL;
  return parent;
}

bool sum_is_invariant(const Op *nest, const Linear *sum) {
  FOR_EACH_TERM (term, sum)
    if (op_defines_inside(nest, term->value)) return false;
  return true;
}

bool bounds_are_invariant(const Op *nest, const Op *loop) {
  Linear lower = linear_of(for_lower(loop)), upper = linear_of(for_upper(loop));
  return sum_is_invariant(nest, &lower) && sum_is_invariant(nest, &upper);
}

bool bounds_follow_index(const Op *loop, const Op *outer) {
  for (int side = 0; side < 2; side++) {
    Linear bound = linear_of(op_operand(loop, side));
    linear_remove(&bound, for_index(outer));
    if (!sum_is_invariant(outer, &bound)) return false;
  }
  return true;
}

bool loops_have_equal_bounds(const Op *a, const Op *b) {
  int64_t lower, upper;
  return value_distance(for_lower(a), for_lower(b), &lower) && value_distance(for_upper(a), for_upper(b), &upper) &&
         !lower && !upper;
}

static bool reads_earlier_trip(const Op *loop, const PlainAccess *load, PlainAccesses accesses) {
  Distance later = distance_along(loop, (Range){1, INT64_MAX});
  VEC_EACH (store, accesses)
    if (store->writes && !range_is_empty(distance_between(store, load, loop, (Distance){0}, &later, 1))) return true;
  return false;
}

int recurrence_latency(Arena *arena, const Op *loop, PlainAccesses accesses) {
  Map ready = {.arena = arena}; // For each value on the chain, 1 more than the cycle at which it is ready.
  for (int i = 0; i < loop->result_count; i++) map_put_int(&ready, for_carried(loop, i), 1);
  VEC_EACH (load, accesses)
    if (!load->writes && reads_earlier_trip(loop, load, accesses)) map_put_int(&ready, load->op->results, 1);
  int64_t longest = 1;
  WALK_OPS (op, loop) {
    int64_t start = 0;
    for (int i = 0; i < op->operand_count; i++) start = max_int(start, map_get_int(&ready, op_operand(op, i)));
    if (op->kind == OP_STORE) longest = max_int(longest, start);
    const Op *producer = op->kind == OP_YIELD && op_parent(op) != loop ? op_parent(op) : op;
    for (int i = 0; start && i < producer->result_count; i++)
      map_put_int(&ready, op_result(producer, i), start + op_cost(op).latency);
  }
  return (int)min_int(longest - 1, INT32_MAX);
}

bool sum_has_hull(const Op *nest, const Linear *sum) {
  FOR_EACH_TERM (term, sum) {
    const Op *loop = loop_of_index(term->value);
    if (op_defines_inside(nest, term->value) && !(is_counted_loop(loop) && bounds_are_invariant(nest, loop)))
      return false;
  }
  return true;
}

static Value *build_end_of_hull(Builder *b, const Op *nest, const Linear *sum, bool is_upper) {
  Value *end = build_index(b, sum->constant);
  FOR_EACH_TERM (term, sum) {
    Value *value = term->value;
    if (op_defines_inside(nest, value)) {
      bool takes_last = (term->coefficient > 0) == is_upper;
      value = build_sum_of(b, takes_last ? for_upper(loop_of_index(value)) : for_lower(loop_of_index(value)));
      value = build_binary_int(b, OP_ADDI, value, -takes_last);
    }
    value = build_sum_of(b, value);
    end = build_binary(b, OP_ADDI, build_binary_int(b, OP_MULI, value, term->coefficient), end);
  }
  return build_sum_of(b, build_binary_int(b, OP_ADDI, end, is_upper));
}

Interval build_hull(Builder *b, const Op *nest, const Linear *sum) {
  Value *first = build_end_of_hull(b, nest, sum, false);
  return (Interval){first, build_end_of_hull(b, nest, sum, true)};
}

static Value *build_bound_at(Builder *b, Value *bound, const Op *outer, Value *index) {
  Linear sum = linear_of(bound);
  Value *moved = build_binary_int(b, OP_MULI, index, linear_remove(&sum, for_index(outer)));
  return build_sum_of(b, build_binary(b, OP_ADDI, build_linear(b, &sum), moved));
}

Interval build_bounds_at(Builder *b, const Op *loop, const Op *outer, Value *index) {
  Value *first = build_bound_at(b, for_lower(loop), outer, index);
  return (Interval){first, build_bound_at(b, for_upper(loop), outer, index)};
}

static Value *build_extreme(Builder *b, OpKind kind, Value *x, Value *y) {
  int64_t distance;
  if (!value_distance(x, y, &distance)) return build_binary(b, kind, x, y);
  return (distance > 0) == (kind == OP_MAXSI) ? y : x;
}

Interval build_union(Builder *b, Interval x, Interval y) {
  if (!x.first) return y;
  Value *first = build_extreme(b, OP_MINSI, x.first, y.first);
  return (Interval){first, build_extreme(b, OP_MAXSI, x.end, y.end)};
}

Value *build_sum_of(Builder *b, Value *value) {
  Linear sum = linear_of(value);
  return build_linear(b, &sum);
}

Op *build_loop_begin(Builder *b, Interval interval, const char *name) {
  Op *loop = build_for_begin(b, interval.first, interval.end, build_index(b, 1), NULL, 0);
  for_index(loop)->name = name;
  return loop;
}

void keep_as_written(Context *context, Op *loop) { op_set_attr(context, loop, MARK_UNROLL, attr_i64(context, 1)); }

Value *build_trips_left(Builder *b, Value *index, Value *end, int64_t most) {
  return build_binary_int(b, OP_MINSI, build_binary(b, OP_SUBI, end, index), most);
}

void build_preamble(Builder *b, const Op *loop, Map *copies) {
  for (const Op *op = loop->block->first; op != loop; op = op->next) build_clone(b, op, copies);
}

// Margins

enum { WIDEST_MARGIN = 4, MAX_GUARDS = 64 };

static void assume_margins(Inequalities *facts, const Op *loop, int64_t before, int64_t after) {
  Linear index = linear_variable(for_index(loop)), lower = linear_whole(for_lower(loop));
  Linear upper = linear_whole(for_upper(loop));
  facts->count += linear_difference(&index, &lower, -before, &facts->sums[facts->count]);
  facts->count += linear_difference(&upper, &index, -after - 1, &facts->sums[facts->count]);
}

static bool hold_inside(const Inequalities *needs, const Op *loop, const Op *outer, int64_t before, int64_t after) {
  Inequalities facts = {0};
  assume_margins(&facts, loop, before, after);
  if (outer) assume_margins(&facts, outer, before, after);
  IndexSpace space = value_space;
  space.facts = facts.sums;
  space.fact_count = facts.count;
  for (int i = 0; i < needs->count; i++)
    if (!range_is_at_least(&space, &needs->sums[i], 0)) return false;
  return true;
}

Margins find_margins(Arena *arena, const Op *loop, const Op *outer) {
  Margins margins = {0};
  int budget = MAX_GUARDS;
  WALK_OPS (branch, loop) {
    Inequalities needs = {0};
    int64_t before = WIDEST_MARGIN, after = WIDEST_MARGIN;
    if (branch->kind != OP_IF || budget-- <= 0 || !condition_needs(if_condition(branch), &needs) ||
        !hold_inside(&needs, loop, outer, before, after))
      continue;
    while (before > margins.before && hold_inside(&needs, loop, outer, before - 1, after)) before--;
    while (after > margins.after && hold_inside(&needs, loop, outer, before, after - 1)) after--;
    margins.before = max_int(margins.before, before);
    margins.after = max_int(margins.after, after);
    VEC_PUSH(arena, &margins.conditions, if_condition(branch));
  }
  return margins;
}

void drop_guards(Context *context, const Margins *margins, const Map *copies, Op *root) {
  Builder b = builder_before(context, root);
  VEC_EACH (condition, margins->conditions) {
    Value *always = build_bool(&b, true);
    FOR_EACH_USE (use, value_copy(copies, *condition))
      if (op_contains(root, use->owner)) use_set(use, always);
  }
}
