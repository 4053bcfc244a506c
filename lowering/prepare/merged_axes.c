// Merges two axes that every array holds side by side, so that a short axis costs no lanes and no loop. Three
// channels of a pixel are then just more columns, and a contraction of six small axes is often a product of three.
//   Y[i, j, c] = X[i, j + 1, c]   over c in 0..3      →      Y[i, jc] = X[i, jc + 3]     with both arrays collapsed
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_SEARCHED_OPS = 256, MAX_SUM_DEPTH = 8 };

typedef struct {
  Op *op;
  int dim;
} OpDim;

// A set of dimensions of ops that mappings tie together, as a node of a union-find forest.
typedef struct TiedAxis {
  struct TiedAxis *same; // Null in the representative of the set.
  VEC(OpDim) places;
  bool is_fixed; // It may not merge with any other axis.
  bool is_tried;
  struct TiedAxis *outer, *inner; // The axes that it merges with.
  Value *range;                   // The merged range, kept in the innermost of the merged axes.
} TiedAxis;

typedef struct {
  Context *context;
  Arena *arena;
  Op *program;
  Map axes;   // By op, one for each dimension.
  Map equals; // Links the sizes that assertions have found equal.
  Map made;   // Products and collapsed memrefs, so that equal ones are one value.
} AxisMerger;

static TiedAxis *axis_at(const AxisMerger *m, const Op *op, int dim) {
  TiedAxis *axis = (TiedAxis *)map_get(&m->axes, op) + dim;
  for (; axis->same; axis = axis->same)
    if (axis->same->same) axis->same = axis->same->same;
  return axis;
}

static int dim_of(const AxisMerger *m, const Op *op, const TiedAxis *axis) {
  for (int dim = 0; dim < domain_rank(op); dim++)
    if (axis_at(m, op, dim) == axis) return dim;
  return -1;
}

static bool is_boundary(const Op *op) { return op->kind == OP_FROM_MEMREF || op->kind == OP_TO_MEMREF; }

// A scan's own dimensions stay, since a decision can skew or split them one by one.
static bool may_merge_dim(Context *context, const Op *op, int dim) {
  Linear lower, upper;
  if (!has_independent_ranges(context, op) || !range_bounds(domain_range(op, dim), &lower, &upper) ||
      !linear_equals(&lower, &(Linear){0}))
    return false;
  if (op->kind == OP_FBY || op->kind == OP_PROJ_LAST) return dim < domain_parallel_rank(op);
  if (is_boundary(op)) return !domain_parallel_rank(op) && outer_scalar(op_input(op, 0).value);
  return op->kind == OP_MAP || op->kind == OP_MAP_REDUCE || op->kind == OP_COPY;
}

static void tie_input(AxisMerger *m, const Op *user, Input input) {
  const Op *producer = input.value->op;
  for (int dim = 0; dim < input.mapping->count; dim++) {
    const Expr *expr = input.mapping->exprs[dim];
    TiedAxis *source = axis_at(m, producer, dim);
    source->is_fixed |= expr->kind != EXPR_DIM || domain_range(user, expr->dim) != domain_range(producer, dim);
    for (int used = 0; used < domain_rank(user); used++) {
      TiedAxis *axis = axis_at(m, user, used);
      if (!(expr_dims(expr) >> used & 1) || axis == source) continue;
      source->is_fixed |= axis->is_fixed;
      axis->same = source;
    }
  }
}

static void find_axes(AxisMerger *m) {
  FOR_EACH_OP (op, op_body(m->program)) {
    TiedAxis *axes = ARENA_NEW(m->arena, TiedAxis, domain_rank(op));
    for (int dim = 0; dim < domain_rank(op); dim++) axes[dim].is_fixed = !may_merge_dim(m->context, op, dim);
    map_put(&m->axes, op, axes);
  }
  FOR_EACH_OP (op, op_body(m->program))
    for (int i = 0; i < input_count(op); i++) tie_input(m, op, op_input(op, i));
  FOR_EACH_OP (op, op_body(m->program))
    for (int dim = 0; dim < domain_rank(op); dim++) {
      TiedAxis *axis = axis_at(m, op, dim);
      axis->is_fixed |= dim_of(m, op, axis) != dim;
      VEC_PUSH(m->arena, &axis->places, (OpDim){op, dim});
    }
}

// Sizes

// A unique address for a dimension of a memref or, without a memref, for a constant.
static const void *size_key(const AxisMerger *m, const Value *memref, int64_t number) {
  return INTERN_ARRAY(m->context, ((int64_t[]){(intptr_t)memref, number}), 2);
}

static const void *representative(const AxisMerger *m, const void *size) {
  while (map_get(&m->equals, size)) size = map_get(&m->equals, size);
  return size;
}

static const void *size_of_value(const AxisMerger *m, const Value *value);

static const void *size_of_dim(const AxisMerger *m, const Value *memref, int dim) {
  const Type *type = memref->type;
  if (type->sizes[dim] != DYNAMIC) return representative(m, size_key(m, NULL, type->sizes[dim]));
  if (!value_is(memref, OP_ALLOC)) return representative(m, size_key(m, memref, dim));
  int position = 0;
  for (int i = 0; i < dim; i++) position += type->sizes[i] == DYNAMIC;
  return size_of_value(m, op_operand(memref->op, position));
}

static const void *size_of_value(const AxisMerger *m, const Value *value) {
  Scalar number;
  if (value_constant(value, &number)) return representative(m, size_key(m, NULL, number));
  bool is_dim = value_is(value, OP_DIM) && value_constant(dim_index(value->op), &number) && number >= 0 &&
                number < op_source(value->op)->type->rank;
  return is_dim ? size_of_dim(m, op_source(value->op), (int)number) : representative(m, value);
}

static const void *size_of_range(const AxisMerger *m, const Value *range) {
  if (value_is(range, OP_STATIC_RANGE)) return representative(m, size_key(m, NULL, range->type->bound));
  return size_of_value(m, outer_scalar(op_input(range->op, input_count(range->op) - 1).value));
}

static void find_equal_sizes(AxisMerger *m) {
  const Op *op = m->program;
  for (int i = 0; i < MAX_SEARCHED_OPS && !op_has(op, ISOLATED); i++, op = op->prev ? op->prev : op_parent(op)) {
    const Op *test = op->kind == OP_ASSERT && !op_attr(op, MARK_BOUNDS) ? assert_condition(op)->op : NULL;
    if (!test || test->kind != OP_CMPI || compare_predicate(test) != CMPI_EQ) continue;
    const void *left = size_of_value(m, op_lhs(test)), *right = size_of_value(m, op_rhs(test));
    if (left != right) map_put(&m->equals, left, right);
  }
}

// Which axes merge

// Whether dimension `dim` of the memref is as long as the range, and follows the one before it without gaps.
static bool is_dense_along(const AxisMerger *m, const Value *memref, int dim, const Value *range) {
  return memref && !memref->type->strides && size_of_dim(m, memref, dim) == size_of_range(m, range);
}

static bool is_access(const Op *op) { return op->kind == OP_LOAD || op->kind == OP_STORE; }

// The memref of an access in the body of `op`, as it is outside the program; null if it varies.
static Value *accessed_array(const Op *op, const Op *access) {
  const Value *memref = access_memref(access);
  return memref->block == op_body(op) ? outer_scalar(op_input(op, memref->index - domain_rank(op)).value) : NULL;
}

// Whether `value`, a sum that holds the coordinate, is only added into the subscripts of accesses that need no check.
static bool only_subscripts(Value *value, const Value *coordinate, int depth) {
  Linear sum = linear_of(value);
  if (linear_coefficient(&sum, coordinate) != 1) return false;
  FOR_EACH_USE (use, value) {
    const Op *user = use->owner;
    bool is_sum = user->kind == OP_ADDI || (user->kind == OP_SUBI && !use_index(use));
    if (is_sum ? depth == MAX_SUM_DEPTH || !only_subscripts(user->results, coordinate, depth + 1)
               : !is_access(user) || !user->is_in_bounds || use_index(use) < access_memref_position(user))
      return false;
  }
  return true;
}

// A shift is multiplied by the inner extent, and must stay affine.
static bool is_plain_shift(const Op *op, const Linear *shift, const Value *inner_range) {
  FOR_EACH_TERM (term, shift)
    if (term->value->block != op_body(op) || !value_is(inner_range, OP_STATIC_RANGE)) return false;
  return true;
}

// Whether the access has neither coordinate, or has them as  M[…, outer + shift, inner, …].
static bool accesses_along(const AxisMerger *m, const Op *op, const Op *access, int outer, int inner) {
  const Linear *at = access_subscripts(m->arena, access);
  Linear alone = linear_variable(body_coordinate(op, inner));
  int rank = (int)access_memref(access)->type->rank, mentions = 0;
  bool has_pair = false;
  for (int dim = 0; dim < rank; dim++) {
    Linear shift = at[dim];
    int64_t step = linear_remove(&shift, body_coordinate(op, outer));
    mentions += (step != 0) + (linear_coefficient(&at[dim], body_coordinate(op, inner)) != 0);
    has_pair |= step == 1 && dim + 1 < rank && linear_equals(&at[dim + 1], &alone) &&
                is_plain_shift(op, &shift, domain_range(op, inner)) &&
                is_dense_along(m, accessed_array(op, access), dim + 1, domain_range(op, inner));
  }
  return mentions == 2 * has_pair;
}

static bool op_merges(const AxisMerger *m, const Op *op, int outer, int inner) {
  int parallel = domain_parallel_rank(op);
  if (inner < 0 || (outer < parallel ? inner >= parallel : inner != outer + 1)) return false;
  const Value *memref = is_boundary(op) ? outer_scalar(op_input(op, 0).value) : NULL;
  if (memref)
    return is_dense_along(m, memref, outer, domain_range(op, outer)) &&
           is_dense_along(m, memref, inner, domain_range(op, inner));
  for (int i = 0; op->region_count && i < 2; i++) {
    Value *coordinate = body_coordinate(op, i ? inner : outer);
    if (!only_subscripts(coordinate, coordinate, 0)) return false;
  }
  WALK_OPS (access, op)
    if (is_access(access) && !accesses_along(m, op, access, outer, inner)) return false;
  return true;
}

// Links two axes that some memref holds side by side, if every op that has them allows it.
static bool try_pair(const AxisMerger *m, TiedAxis *outer, TiedAxis *inner) {
  if (outer->is_tried || outer->is_fixed || inner->is_fixed || outer->places.count != inner->places.count) return false;
  outer->is_tried = true;
  VEC_EACH (place, outer->places)
    if (!op_merges(m, place->op, place->dim, dim_of(m, place->op, inner))) return false;
  outer->inner = inner;
  inner->outer = outer;
  return true;
}

// Rewriting

static Value *axis_range(const TiedAxis *axis) { return domain_range(axis->places.items->op, axis->places.items->dim); }

static Value *build_extent(AxisMerger *m, Builder *b, const TiedAxis *axis) {
  const Value *range = axis_range(axis);
  const void *key = size_of_range(m, range);
  if (!map_get(&m->made, key)) map_put(&m->made, key, build_range_extent(b, range));
  return map_get(&m->made, key);
}

static Value *build_group_extent(AxisMerger *m, Builder *b, const TiedAxis *axis) {
  if (!axis->outer) return build_extent(m, b, axis);
  Value *factors[] = {build_group_extent(m, b, axis->outer), build_extent(m, b, axis)};
  const void *key = INTERN_ARRAY(m->context, factors, 2);
  if (!map_get(&m->made, key)) map_put(&m->made, key, build_binary(b, OP_MULI, factors[0], factors[1]));
  return map_get(&m->made, key);
}

// Bit N of `joined` is set if dimension N joins the next.
static Value *collapsed(AxisMerger *m, Value *memref, uint32_t joined) {
  const void *key = size_key(m, memref, -(int64_t)joined);
  Builder b = builder_before(m->context, m->program);
  if (!map_get(&m->made, key)) map_put(&m->made, key, build_collapse_shape(&b, memref, joined));
  return map_get(&m->made, key);
}

static Input scalar_input(const AxisMerger *m, Op *user, Value *scalar) {
  Builder b = builder_before(m->context, user);
  return input_identity(m->context, build_from_scalar(&b, scalar), domain_rank(user));
}

// A value from outside the program, as the body of `op` sees it.
static Value *body_scalar(const AxisMerger *m, Builder *b, Op *op, Value *scalar) {
  Scalar constant;
  if (value_constant(scalar, &constant)) return build_index(b, constant);
  for (int i = op->kind == OP_MAP_REDUCE ? op->result_count : 0; i < input_count(op); i++)
    if (outer_scalar(op_input(op, i).value) == scalar) return body_input(op, i);
  return map_add_input(m->context, op, scalar_input(m, op, scalar));
}

// The axis of `op` whose coordinate is a term of the subscript, if it merges with the next.
static const TiedAxis *joined_axis(const AxisMerger *m, const Op *op, const Linear *subscript) {
  for (int dim = 0; dim < domain_rank(op); dim++)
    if (axis_at(m, op, dim)->inner && linear_coefficient(subscript, body_coordinate(op, dim)))
      return axis_at(m, op, dim);
  return NULL;
}

// The outer coordinates of a group will be 0, and its innermost one will run over all of it.
static void merge_access(AxisMerger *m, Op *op, Op *access) {
  const Linear *at = access_subscripts(m->arena, access);
  Builder b = builder_before(m->context, access), outside = builder_before(m->context, m->program);
  Value *operands[2 + MAX_RANK] = {access->kind == OP_STORE ? store_value(access) : NULL}, *start = NULL;
  uint32_t joined = 0;
  int position = access_memref_position(access), count = position + 1;
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++) {
    const TiedAxis *axis = joined_axis(m, op, &at[dim]);
    Value *index = start ? build_binary(&b, OP_ADDI, start, access_index(access, dim)) : access_index(access, dim);
    if (!axis) operands[count++] = index;
    start =
        axis ? build_binary(&b, OP_MULI, index, body_scalar(m, &b, op, build_extent(m, &outside, axis->inner))) : NULL;
    joined |= (uint32_t)(axis != NULL) << dim;
  }
  if (!joined) return;
  operands[position] = body_scalar(m, &b, op, collapsed(m, accessed_array(op, access), joined));
  op_set_operands(m->context, access, operands, count);
}

static void merge_body(AxisMerger *m, Op *op, uint32_t joined) {
  WALK_OPS (access, op)
    if (is_access(access)) merge_access(m, op, access);
  Builder b = builder_at_start(m->context, op_body(op), op->loc);
  for (int dim = 0; dim < domain_rank(op); dim++) {
    const TiedAxis *axis = axis_at(m, op, dim);
    if (joined >> dim & 1) value_replace_uses(body_coordinate(op, dim), build_index(&b, 0));
    if (axis->inner || !axis->outer) continue;
    Value *coordinate = body_coordinate(op, dim);
    for (axis = axis->outer; axis && coordinate->name; axis = axis->outer) {
      const char *name = body_coordinate(op, dim_of(m, op, axis))->name;
      coordinate->name = name ? arena_printf(m->context->arena, "%s%s", name, coordinate->name) : NULL;
    }
  }
}

static void make_range(AxisMerger *m, TiedAxis *axis) {
  if (axis->range || axis->inner || !axis->outer) return;
  Builder outside = builder_before(m->context, m->program);
  Builder inside = builder_at_start(m->context, op_body(m->program), m->program->loc);
  Value *zero = build_index(&outside, 0);
  axis->range = build_range(&inside, zero, build_group_extent(m, &outside, axis));
}

// The op keeps the innermost dimension of each group. So does each value that it reads.
static void merge_domain(AxisMerger *m, Op *op, uint32_t joined) {
  int rank = 0, parallel_rank = 0, kept[MAX_RANK], old_rank = domain_rank(op);
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < old_rank; dim++) {
    if (joined >> dim & 1) continue;
    parallel_rank += dim < domain_parallel_rank(op);
    kept[dim] = rank;
    ranges[rank++] = axis_at(m, op, dim)->outer ? axis_at(m, op, dim)->range : domain_range(op, dim);
  }
  Input *inputs = ARENA_NEW(m->arena, Input, input_count(op));
  for (int i = 0; i < input_count(op); i++) {
    const Expr *exprs[MAX_RANK];
    for (int dim = 0; dim < old_rank; dim++)
      exprs[dim] = joined >> dim & 1 ? expr_none(m->context) : expr_dim(m->context, kept[dim]);
    inputs[i] = op_input(op, i);
    const Mapping *whole =
        mapping_compose(m->context, mapping_make(m->context, rank, exprs, old_rank), inputs[i].mapping);
    int count = 0;
    for (int dim = 0; dim < whole->count; dim++)
      if (whole->exprs[dim]->kind != EXPR_NONE) exprs[count++] = whole->exprs[dim];
    inputs[i].mapping = mapping_make(m->context, rank, exprs, count);
  }
  for (int dim = old_rank - 1; op->region_count && dim >= 0; dim--)
    if (joined >> dim & 1) block_erase_argument(op_body(op), dim);
  op_set_domain(m->context, op, domain_of_ranges(m->context, ranges, rank, parallel_rank), inputs);
}

static uint32_t joined_dims(const AxisMerger *m, const Op *op) {
  uint32_t joined = 0;
  for (int dim = 0; dim < domain_rank(op); dim++) joined |= (uint32_t)(axis_at(m, op, dim)->inner != NULL) << dim;
  return joined;
}

static void merge_ops(AxisMerger *m) {
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(m->program))
    if (joined_dims(m, op)) VEC_PUSH(m->arena, &ops, op);
  VEC_EACH (entry, ops) {
    Op *op = *entry;
    for (int dim = 0; dim < domain_rank(op); dim++) make_range(m, axis_at(m, op, dim));
    if (op->region_count) merge_body(m, op, joined_dims(m, op));
    if (!is_boundary(op)) continue;
    Value *memref = collapsed(m, outer_scalar(op_input(op, 0).value), joined_dims(m, op));
    op_set_input(m->context, op, 0, scalar_input(m, op, memref));
  }
  VEC_EACH (op, ops) merge_domain(m, *op, joined_dims(m, *op));
}

// Collapsing hides how subscripts differ, so each element that a body writes must belong to one point of one op.
static bool writes_stay_apart(const AxisMerger *m) {
  MemoryUses writes = program_writes(m->context, m->arena, m->program);
  for (Op *op = op_body(m->program)->first; op && writes.count; op = op->next) {
    MemoryUses uses = op_contested_uses(m->context, m->arena, op, writes);
    VEC_EACH (use, uses)
      VEC_EACH (write, writes)
        if (memory_uses_conflict(use, write) && (write->op != op || !use->subscripts)) return false;
    for (int dim = 0; dim < domain_rank(op); dim++)
      if (!memory_uses_agree(uses, dim, uses, dim)) return false;
  }
  return true;
}

void merge_axes(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  AxisMerger m = {context, scratch, program, {.arena = scratch}, {.arena = scratch}, {.arena = scratch}};
  find_axes(&m);
  find_equal_sizes(&m);
  bool has_pairs = false;
  FOR_EACH_OP (op, op_body(program))
    for (int dim = 1; (is_boundary(op) || (op_effects(op) & WRITES)) && dim < domain_rank(op); dim++)
      has_pairs |= try_pair(&m, axis_at(&m, op, dim - 1), axis_at(&m, op, dim));
  if (has_pairs && writes_stay_apart(&m)) merge_ops(&m);
  arena_destroy(scratch);
}
