// Turns a triangle into its bounding box, with a guard in each body, so that it can be tiled and packed like any other
// domain. `split_guarded_loops` later skips the tiles that the guard leaves empty, and drops it from the full ones.
//   for i in 0..n, j in 0..i + 1 { B(i, j) }      →      for i in 0..n, j in 0..n { if j < i + 1 { B(i, j) } }
// Outside the triangle a value's elements mean nothing, and only the other ops of the triangle read them.
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

enum { MAX_OFFSET = 1 << 20 };

typedef struct {
  Value *range, *outer; // One bound of `range` is the coordinate of `outer`, plus `offset`.
  Op *bound;            // The map that computes that bound.
  bool is_upper;
  int64_t offset;
} Triangle;

// Whether `map` has one dimension, and gives its coordinate plus a constant.
static bool is_shifted_coordinate(const Op *map, int64_t *offset) {
  if (map->kind != OP_MAP || domain_rank(map) != 1 || map->result_count != 1 || op_effects(map)) return false;
  Linear coordinate = linear_variable(body_coordinate(map, 0)), bound = linear_of(body_result(map, 0));
  return linear_distance(&coordinate, &bound, offset) && *offset > -MAX_OFFSET && *offset < MAX_OFFSET;
}

static bool find_triangle(Op *range, Triangle *t) {
  if (range->kind != OP_DYN_RANGE || domain_rank(range) != 1 || dyn_range_step(range) != 1) return false;
  *t = (Triangle){range->results, domain_range(range, 0), NULL, false, 0};
  for (int i = 0, count = input_count(range); i < count; i++) {
    Value *bound = op_input(range, i).value;
    if (outer_scalar(bound)) continue;
    if (t->bound || !is_shifted_coordinate(bound->op, &t->offset) || domain_range(bound->op, 0) != t->outer)
      return false;
    t->bound = bound->op;
    t->is_upper = i == count - 1;
  }
  Linear lower, upper;
  return t->bound && range_bounds(t->outer, &lower, &upper);
}

static int outer_dim(Context *context, const Op *op, int dim) {
  return domain_shape(context, op)->dims[dim].dependency->exprs[0]->dim;
}

static bool runs_over(const Op *op, const Value *range) {
  for (int dim = 0; op_has(op, IN_PROGRAM) && op->kind != OP_FROM_SCALAR && dim < domain_rank(op); dim++)
    if (domain_range(op, dim) == range) return true;
  return false;
}

// Whether the input reads the same elements over the box. Positions along the range shift if its lower bound varies, so
// they may then index only values that run over the triangle too.
static bool reads_alike(const Triangle *t, int dim, Input input) {
  if (!mapping_is_plain(input.mapping)) return false;
  for (int i = 0; i < input.mapping->count; i++) {
    bool is_own = domain_range(input.value->op, i) == t->range;
    if (input.mapping->exprs[i]->dim == dim ? !is_own && !t->is_upper : is_own) return false;
  }
  return true;
}

static bool can_box(Context *context, const Triangle *t, const Use *use) {
  const Op *op = use->owner;
  int dim = use_index(use);
  if (op->kind != OP_MAP && op->kind != OP_MAP_REDUCE && op->kind != OP_COPY) return false;
  const Shape *shape = domain_shape(context, op);
  if (!mapping_is_plain(shape->dims[dim].dependency) || domain_range(op, outer_dim(context, op, dim)) != t->outer)
    return false;
  for (int other = 0; other < shape->rank; other++)
    if (other != dim && shape->dims[other].dependency->count) return false;
  for (int i = 0; i < input_count(op); i++)
    if (!reads_alike(t, dim, op_input(op, i))) return false;
  for (int i = 0; i < op->result_count; i++) {
    if (!type_is_scalar(op->results[i].type->element)) return false;
    FOR_EACH_USE (reader, op_result(op, i))
      if (dim < op->results[i].type->shape->rank && !runs_over(reader->owner, t->range)) return false;
  }
  return true;
}

// Only a reduction with another dimension has the reuse that repays tiles.
static bool is_worth_boxing(Context *context, const Triangle *t) {
  bool has_reuse = false;
  FOR_EACH_USE (use, t->range) {
    if (!can_box(context, t, use)) return false;
    has_reuse |=
        use->owner->kind == OP_MAP_REDUCE && domain_rank(use->owner) > 2 && domain_parallel_rank(use->owner) > 1;
  }
  return has_reuse;
}

static Value *build_box_range(Context *context, const Triangle *t) {
  const Op *range = t->range->op;
  Builder b = builder_before(context, op_parent(range));
  Linear lower, upper;
  range_bounds(t->outer, &lower, &upper);
  Value *bounds[] = {input_count(range) > 1 ? outer_scalar(op_input(range, 0).value) : build_index(&b, 0),
                     outer_scalar(op_input(range, input_count(range) - 1).value)};
  bounds[t->is_upper] =
      build_binary_int(&b, OP_ADDI, build_linear(&b, t->is_upper ? &upper : &lower), t->offset - t->is_upper);
  b = builder_before(context, t->range->op);
  Value *box = build_dynamic_range(&b, bounds[0], bounds[1]);
  box->name = t->range->name;
  return box;
}

// Recomputes the shape of the domain, once no range depends on another.
static void straighten(Context *context, Op *op) {
  int rank = domain_rank(op);
  Input *inputs = ARENA_NEW(context->arena, Input, input_count(op));
  for (int i = 0; i < input_count(op); i++) inputs[i] = op_input(op, i);
  Value **ranges = op_operand_values(context->arena, op, 0);
  op_set_domain(context, op, domain_of_ranges(context, ranges, rank, domain_parallel_rank(op)), inputs);
}

// Where the guard fails, a reduction keeps its accumulators, and a map gives zeros.
static void guard_body(Context *context, const Triangle *t, Op *op, int outer, int dim) {
  bool is_needed = dim >= domain_parallel_rank(op) || op_effects(op);
  if (!is_needed && op->kind != OP_MAP_REDUCE) return;
  Op *end = op_body(op)->last, *first = op_body(op)->first;
  Builder b = builder_before(context, first);
  Value **results = op_operand_values(context->arena, end, 0),
        **others = ARENA_NEW(context->arena, Value *, op->result_count);
  for (int i = 0; i < op->result_count; i++)
    others[i] = op->kind == OP_MAP ? build_constant(&b, results[i]->type, 0) : body_input(op, i);
  Value *bound = build_binary_int(&b, OP_ADDI, body_coordinate(op, outer), t->offset);
  Value *is_inside = build_compare(&b, t->is_upper ? CMPI_SLT : CMPI_SGE, body_coordinate(op, dim), bound);
  Op *branch = build_if_begin(&b, is_inside, value_types(context->arena, results, op->result_count), op->result_count);
  op_set_attr(context, branch, is_needed ? MARK_CUT : MARK_SPARE, attr_unit(context));
  while (branch->next != end) op_move(branch->next, b.block, NULL);
  if (op->result_count) build_else(&b, branch, results);
  build_if_end(&b, branch, others);
  for (int i = 0; i < op->result_count; i++) use_set(block_yielded_use(op_body(op), i), op_result(branch, i));
}

static bool may_have_empty_rows(const Triangle *t) {
  const Op *range = t->range->op;
  Linear lower, upper, fixed = linear_constant(0), shortest;
  range_bounds(t->outer, &lower, &upper);
  if (input_count(range) > 1) fixed = linear_of(outer_scalar(op_input(range, !t->is_upper).value));
  bool is_known = t->is_upper ? linear_difference(&lower, &fixed, t->offset, &shortest)
                              : linear_difference(&fixed, &upper, 1 - t->offset, &shortest);
  return !is_known || !range_is_at_least(&value_space, &shortest, 1);
}

// An operand is lifted only if the triangle reads all of it.
static void box(Context *context, const Triangle *t, Map *lifted) {
  Value *range = build_box_range(context, t);
  bool has_all_rows = !may_have_empty_rows(t);
  FOR_EACH_USE (use, t->range) {
    Op *op = use->owner;
    int dim = use_index(use), outer = outer_dim(context, op, dim);
    use_set(use, range);
    straighten(context, op);
    lift_operands(context, op, (uint32_t)has_all_rows << dim | UINT32_C(1) << outer, lifted);
    if (op->region_count) guard_body(context, t, op, outer, dim);
  }
  op_erase(t->range->op);
  if (!op_is_used(t->bound)) op_erase(t->bound);
}

void box_triangles(Context *context, Op *program, Map *lifted) {
  OpList ranges = {0};
  FOR_EACH_OP (op, op_body(program))
    if (op->kind == OP_DYN_RANGE) VEC_PUSH(lifted->arena, &ranges, op);
  VEC_EACH (range, ranges) {
    Triangle triangle;
    if (find_triangle(*range, &triangle) && is_worth_boxing(context, &triangle)) box(context, &triangle, lifted);
  }
}
