// An index that is clamped, tested or wrapped round differs from a plain one only at the ends of a row. Those few
// points run one by one, and the middle loses its clamps, tests and remainders. The two ends share one copy of the
// code.
//   for %j = 0 to %n { A[max(%j - 1, 0)] + A[(%j + 1) % %n] } {vectorize}
//   →  for %side = 0 to 2 {
//        for %j = (%side ? %n - 1 : 0) to (%side ? %n : 1) { as before }
//        if %side == 0 { for %j = 1 to %n - 1 { A[%j - 1] + A[%j + 1] } {vectorize} } }
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum { MAX_END_POINTS = 8, MAX_COPIED_SIZE = 2000 };

// No index that lies within this distance of 0 wraps round when it is scaled and shifted as in a row.
#define FAR_INDEX (INT64_C(1) << 59)

// A vectorised loop, or a loop that steps from one register tile to the next.
typedef struct {
  const LoopPass *pass;
  Op *loop;
  OpList tiles; // In the second case, the vector tiles. The column is the loop's index plus that of a tile.
} VectorRow;

// Finding rows

static const Op *tile_of_lane(const VectorRow *row, const Value *lane) {
  VEC_EACH (tile, row->tiles)
    if (for_index(*tile) == lane) return *tile;
  return NULL;
}

// Whether `count` is the number of columns from the index of `loop` to its next index, or to its end.
static bool counts_columns(const Op *loop, Value *count) {
  Scalar step;
  int64_t extent;
  if (!value_constant(for_step(loop), &step) || step < 2) return false;
  if (value_equals(count, step)) return value_distance(for_lower(loop), for_upper(loop), &extent) && extent % step == 0;
  if (!value_is(count, OP_MINSI) || !value_equals(op_rhs(count->op), step)) return false;
  Linear end = linear_of(op_lhs(count->op)), upper = linear_of(for_upper(loop));
  if (linear_remove(&end, for_index(loop)) != -1 || !linear_equals(&end, &upper)) return false;
  FOR_EACH_USE (use, count)
    if (use->owner->kind != OP_FOR || !op_attr(use->owner, MARK_VECTORIZE) || use != for_upper_use(use->owner))
      return false;
  return true;
}

static bool is_local_access(const VectorRow *row, const Op *op) {
  return is_plain_access(op) && value_is(access_memref(op), OP_ALLOCA) &&
         op_defines_inside(row->loop, access_memref(op));
}

static bool adds_lane_to_index(const VectorRow *row, const Op *op) {
  if (op->kind != OP_ADDI || (op_lhs(op) != for_index(row->loop) && op_rhs(op) != for_index(row->loop))) return false;
  return tile_of_lane(row, op_other_side(op, for_index(row->loop)));
}

// Whether a tile's index only gives the column, or the lane's own part of a local array.
static bool lane_is_only_a_column(const VectorRow *row, const Op *tile) {
  FOR_EACH_USE (use, for_index(tile)) {
    Op *user = use->owner;
    if (is_local_access(row, user) ? use_index(use) != user->operand_count - 1 : !adds_lane_to_index(row, user))
      return false;
  }
  return true;
}

// Whether nothing but the tiles' count depends on where a tile starts.
static bool find_tiles(VectorRow *row) {
  WALK_OPS (op, row->loop)
    if (op->kind == OP_FOR && op_attr(op, MARK_VECTORIZE)) VEC_PUSH(row->pass->scratch, &row->tiles, op);
  Value *count = row->tiles.count ? for_upper(row->tiles.items[0]) : NULL;
  if (!count || !counts_columns(row->loop, count)) return false;
  VEC_EACH (tile, row->tiles) {
    if (for_upper(*tile) != count || !value_equals(for_lower(*tile), 0) || !value_equals(for_step(*tile), 1) ||
        (*tile)->result_count || !lane_is_only_a_column(row, *tile))
      return false;
    for (const Op *outer = op_parent(*tile); outer != row->loop; outer = op_parent(outer))
      if (op_attr(outer, MARK_VECTORIZE)) return false;
  }
  FOR_EACH_USE (use, for_index(row->loop)) {
    const Op *user = use->owner;
    bool gives_count = user->kind == OP_SUBI && value_only_user(user->results) == count->op;
    if (!gives_count && !adds_lane_to_index(row, user)) return false;
  }
  return true;
}

// Takes the column out of `index`, and returns its coefficient.
static int64_t remove_column(const VectorRow *row, Linear *index) {
  VEC_EACH (tile, row->tiles) linear_remove(index, for_index(*tile));
  return linear_remove(index, for_index(row->loop));
}

// Whether both stores have one subscript that moves with the column and with nothing else in the row.
static bool store_in_own_columns(const VectorRow *row, const MemoryAccess *a, const MemoryAccess *b) {
  if (!b->writes || a->memref != b->memref || !a->at || !b->at || !memref_is_one_to_one(a->memref)) return false;
  for (int dim = 0; dim < access_rank(a); dim++) {
    Linear rest = a->at[dim];
    bool is_column = remove_column(row, &rest) == 1 && linear_equals(&a->at[dim], &b->at[dim]);
    FOR_EACH_TERM (term, &rest) is_column &= !op_defines_inside(row->loop, term->value);
    if (is_column) return true;
  }
  return false;
}

// Whether each column writes elements of its own, and none reads what the row writes. Columns may then be grouped into
// tiles in any way, and may run twice.
static bool may_repeat_columns(const VectorRow *row) {
  WALK_OPS (op, row->loop) {
    if (op->kind == OP_ALLOCA) {
      FOR_EACH_USE (use, op->results) {
        const Op *user = use->owner;
        if (!is_local_access(row, user) || use_index(use) != access_memref_position(user) ||
            (row->tiles.count && !tile_of_lane(row, op_operand(user, user->operand_count - 1))))
          return false;
      }
    } else if (op_has(op, READS | WRITES | ALLOCATES) && op->kind != OP_LOAD && op->kind != OP_STORE) {
      return false;
    }
  }
  AccessList accesses = accesses_inside(row->pass->scratch, row->loop);
  VEC_EACH (store, accesses) {
    if (!store->writes || is_local_access(row, store->op)) continue;
    VEC_EACH (other, accesses)
      if (memrefs_may_alias(store->memref, other->memref) && !store_in_own_columns(row, store, other)) return false;
  }
  return true;
}

static bool find_row(VectorRow *row) {
  const Op *loop = row->loop;
  if (!op_is_indexed_loop(loop) || loop->result_count) return false;
  bool is_marked = op_attr(loop, MARK_VECTORIZE);
  if (is_marked != value_equals(for_step(loop), 1) || (!is_marked && !find_tiles(row))) return false;
  Linear extent = for_extent(loop);
  return linear_max(&extent) > op_int_attr(is_marked ? loop : row->tiles.items[0], MARK_VECTORIZE, 0) &&
         value_min(for_lower(loop)) >= -MAX_END_POINTS;
}

// Finding borders

// A clamp, a remainder or a comparison that has a simpler value in the middle of the row. Its `moving` operand is
// `scale` · column + `offset` + one of `shifts`. Neither `offset` nor `bound`, the other operand, changes along the
// row.
typedef struct {
  Op *op;
  Value *moving, *bound;
  int64_t scale;
  Linear offset;
  Range shifts;
  bool is_above; // The side of `bound` on which `moving` lies in the middle.
} RowBorder;

// Whether `op` is simple only where its left operand is also not negative.
static bool has_two_sides(const Op *op) {
  return is_remainder(op) || (op->kind == OP_CMPI && compare_predicate(op) >= CMPI_ULT);
}

static bool moves_with_column(const VectorRow *row, RowBorder *border) {
  border->offset = linear_of(border->moving);
  border->scale = remove_column(row, &border->offset);
  if (border->scale < 1 || border->scale > MAX_SHUFFLED_DISTANCE) return false;
  Range shifts = border->shifts = range_split_off(&value_space, &border->offset, block_depth(op_body(row->loop)));
  return !range_is_empty(shifts) && shifts.least >= -MAX_END_POINTS && shifts.greatest <= MAX_END_POINTS;
}

// Whether the moving operand lies above `bound`, or else below it, in all but a few columns.
static bool is_mostly_beyond(const VectorRow *row, const RowBorder *border, Linear bound, bool is_above) {
  Linear distance = border->offset, column = linear_of(is_above ? for_lower(row->loop) : for_upper(row->loop));
  if (!linear_add(&distance, &column, border->scale) || !linear_add(&distance, &bound, -1)) return false;
  return is_above ? range_is_at_least(&value_space, &distance, -MAX_END_POINTS)
                  : range_is_at_most(&value_space, &distance, MAX_END_POINTS);
}

static bool find_border(const VectorRow *row, Op *op, RowBorder *border) {
  if (!may_be_border(op)) return false;
  Value *moving = has_two_sides(op) || op_defines_inside(row->loop, op_lhs(op)) ? op_lhs(op) : op_rhs(op);
  *border = (RowBorder){op, moving, op_other_side(op, moving), .scale = 0};
  if (op_defines_inside(row->loop, border->bound) || !moves_with_column(row, border)) return false;
  if (has_two_sides(op) && !is_mostly_beyond(row, border, linear_constant(0), true)) return false;
  if (is_mostly_beyond(row, border, linear_of(border->bound), false)) return true;
  border->is_above = true;
  return !has_two_sides(op) && is_mostly_beyond(row, border, linear_of(border->bound), true);
}

// Whether `op` is a load that a branch guards, in a stencil whose lanes the processor cannot mask. Under a loop of its
// own, such a load is too much of the work to run in scalars.
static bool is_slow_guarded_load(const VectorRow *row, const Op *op) {
  if (op->kind != OP_LOAD || op_parent(op)->kind != OP_IF || has_masked_loads(row->pass->machine, op->results->type))
    return false;
  for (const Op *outer = op_parent(op); outer != row->loop; outer = op_parent(outer))
    if (outer->kind == OP_FOR && !op_attr(outer, MARK_VECTORIZE) && !op_attr(outer, MARK_UNROLL)) return false;
  return true;
}

// In lanes, a clamp or a remainder takes a gather, but a comparison usually takes just a mask.
static bool has_costly_border(const VectorRow *row) {
  bool compares = false, has_slow_guard = false;
  WALK_OPS (op, row->loop) {
    has_slow_guard |= is_slow_guarded_load(row, op);
    if (!find_border(row, op, &(RowBorder){0})) continue;
    if (op->kind != OP_CMPI) return true;
    compares = true;
  }
  return compares && has_slow_guard;
}

// Peeling

// The columns that lie clear of the borders found so far.
typedef struct {
  Value *first, *end;
} RowMiddle;

// The first column in which the moving operand, with this shift, reaches `bound`.
static Value *build_reaching_column(Builder *b, const RowBorder *border, Value *bound, int64_t shift) {
  Value *distance = build_binary(b, OP_SUBI, bound, build_linear(b, &border->offset));
  return build_binary_int(b, OP_CEILDIVSI, build_binary_int(b, OP_ADDI, distance, -shift), border->scale);
}

// Shrinks the middle to the columns in which the border is simple, and returns its value there.
static Value *keep_clear_of(Builder *b, RowMiddle *middle, const RowBorder *border) {
  const Op *op = border->op;
  bool is_left_greater = border->is_above == (border->moving == op_lhs(op));
  bool may_tie = !is_remainder(op) && border_treats_ties_alike(op, is_left_greater);
  Value *offset = build_binary_int(b, OP_ADDI, build_linear(b, &border->offset), FAR_INDEX);
  Value *is_near = build_compare(b, CMPI_ULE, offset, build_index(b, 2 * FAR_INDEX));
  Value *most = build_select(b, is_near, build_index(b, FAR_INDEX), build_index(b, -FAR_INDEX));
  middle->end = build_binary(b, OP_MINSI, middle->end, most);
  Value *bound = build_binary_int(b, OP_MAXSI, border->bound, -FAR_INDEX);
  if (border->is_above || has_two_sides(op)) {
    Value *least = border->is_above ? build_binary_int(b, OP_ADDI, bound, !may_tie) : build_index(b, 0);
    Value *first = build_reaching_column(b, border, least, border->shifts.least);
    middle->first = build_binary(b, OP_MAXSI, middle->first, first);
  }
  if (!border->is_above) {
    Value *limit = build_binary_int(b, OP_ADDI, build_binary_int(b, OP_MINSI, bound, FAR_INDEX), may_tie);
    Value *end = build_reaching_column(b, border, limit, border->shifts.greatest);
    middle->end = build_binary(b, OP_MINSI, middle->end, end);
  }
  return is_remainder(op) ? border->moving : build_border_outcome(b, op, is_left_greater);
}

// Whether `condition` is `value < 0`.
static bool is_sign_test(const Value *condition, const Value *value) {
  const Op *test = condition->op;
  return value_is(condition, OP_CMPI) && compare_predicate(test) == CMPI_SLT && op_lhs(test) == value &&
         value_equals(op_rhs(test), 0);
}

// A floored remainder tests the signs of its operands. In the middle of the row, `value` is not negative.
static void forget_sign(Context *context, Op *loop, const Value *value) {
  Builder b = builder_before(context, loop);
  WALK_OPS (op, loop)
    for (Use *use = op->operands; use < op->operands + op->operand_count; use++)
      if (is_sign_test(use->value, value)) use_set(use, build_bool(&b, false));
}

// Whether `op` serves only an arm of a select that is never taken, as one such test of a sign does.
static bool is_never_chosen(const Op *op) {
  const Op *user = value_only_user(op->results);
  Scalar condition;
  return user && user->kind == OP_SELECT && value_constant(select_condition(user), &condition) &&
         select_arm(user, condition) != op->results;
}

// Replaces each border by its simpler value, and returns the columns in which that is right.
static RowMiddle remove_borders(const VectorRow *row, Builder *b) {
  RowMiddle middle = {for_lower(row->loop), for_upper(row->loop)};
  for (Op *op = walk_next(row->loop, row->loop), *next; op; op = next) {
    next = walk_next(row->loop, op);
    RowBorder border;
    if (!find_border(row, op, &border) || is_never_chosen(op)) continue;
    Value *plain = keep_clear_of(b, &middle, &border);
    if (is_remainder(op)) {
      forget_sign(b->context, row->loop, border.bound);
      forget_sign(b->context, row->loop, op->results);
    }
    op_replace(op, &plain);
  }
  return middle;
}

// A remainder that does not change along the row is taken once. The row may be empty, so a divisor of 0 becomes 1.
static void hoist_remainders(Context *context, Op *loop) {
  Builder b = builder_before(context, loop);
  FOR_EACH_OP (op, op_body(loop)) {
    if (!is_remainder(op) || op->results->type->kind != TYPE_INDEX || op_defines_inside(loop, op_lhs(op)) ||
        op_defines_inside(loop, op_rhs(op)))
      continue;
    Value *divisor = op_rhs(op), *is_zero = build_compare(&b, CMPI_EQ, divisor, build_index(&b, 0));
    use_set(op_rhs_use(op), build_select(&b, is_zero, build_index(&b, 1), divisor));
    op_move(op, loop->block, loop);
  }
}

// A copy of the row that takes one column at a time, and unrolls nothing.
static Op *build_scalar_row(const VectorRow *row, Builder *b) {
  Value *one = build_index(b, 1);
  Map copies = {.arena = row->pass->scratch};
  Op *copy = build_clone(b, row->loop, &copies);
  use_set(for_step_use(copy), one);
  op_set_attr(b->context, copy, MARK_VECTORIZE, NULL);
  VEC_EACH (tile, row->tiles) {
    Op *lanes = loop_of_index(value_copy(&copies, for_index(*tile)));
    use_set(for_upper_use(lanes), one);
    op_set_attr(b->context, lanes, MARK_VECTORIZE, NULL);
  }
  op_set_attr(b->context, copy, MARK_UNROLL, NULL);
  WALK_OPS (op, copy)
    if (op->kind == OP_FOR) op_set_attr(b->context, op, MARK_UNROLL, NULL);
  return copy;
}

static void set_columns(const VectorRow *row, Value *first, Value *end) {
  Op *loop = row->loop;
  use_set(for_lower_use(loop), first);
  use_set(for_upper_use(loop), end);
  if (!row->tiles.count) return;
  Builder b = builder_at_start(row->pass->context, op_body(loop), loop->loc);
  Value *count = build_binary(&b, OP_MINSI, build_binary(&b, OP_SUBI, end, for_index(loop)), for_step(loop));
  VEC_EACH (tile, row->tiles) use_set(for_upper_use(*tile), count);
}

// Whether the column is still tested or divided. The later steps simplify that only if tiles start at the loop's index.
static bool tests_column(const VectorRow *row) {
  WALK_OPS (op, row->loop) {
    bool is_linear = op->kind == OP_ADDI || op->kind == OP_SUBI || op->kind == OP_MULI;
    if (!op_has(op, ELEMENTWISE) || is_linear || op->operand_count != 2 || op_lhs(op)->type->kind != TYPE_INDEX)
      continue;
    if (!op_is_used(op)) continue;
    Linear left = linear_of(op_lhs(op)), right = linear_of(op_rhs(op));
    bool gives_count = row->tiles.count && op->results == for_upper(row->tiles.items[0]);
    if (!gives_count && (remove_column(row, &left) || remove_column(row, &right))) return true;
  }
  return false;
}

static void peel_ends(const VectorRow *row, bool may_repeat) {
  Context *context = row->pass->context;
  Op *loop = row->loop;
  hoist_remainders(context, loop);
  Builder b = builder_before(context, loop);
  Value *lower = for_lower(loop), *upper = for_upper(loop);
  Op *ends = build_scalar_row(row, &b);
  RowMiddle middle = remove_borders(row, &b);
  Value *first = middle.first;
  Value *head_end = build_binary(&b, OP_MINSI, first, upper), *tail = build_binary(&b, OP_MAXSI, middle.end, first);

  Op *sides = build_for_begin(&b, build_index(&b, 0), build_index(&b, 2), build_index(&b, 1), NULL, 0);
  Value *is_head = build_compare(&b, CMPI_EQ, for_index(sides), for_lower(sides));
  use_set(for_lower_use(ends), build_select(&b, is_head, lower, tail));
  use_set(for_upper_use(ends), build_select(&b, is_head, head_end, upper));
  op_move(ends, b.block, NULL);
  Op *after_head = build_if_begin(&b, is_head, NULL, 0);
  op_move(loop, b.block, NULL);
  build_if_end(&b, after_head, NULL);
  build_for_end(&b, sides, NULL);

  int64_t skipped = value_equals(lower, 0) && value_is(first, OP_CONSTANT) ? value_min(first) : 0;
  if (may_repeat && !tests_column(row)) op_set_attr(context, loop, MARK_OVERLAP, attr_i64(context, skipped));
  set_columns(row, first, middle.end);
}

// A row may also be rolled by an amount that only the run knows. It then runs in pieces, each of which ends where a
// subscript wraps round.
//   for %j = 0 to %n { A[mod(%j - %s, %n)] } {vectorize}
//   →  while %start < %n { %at = mod(%start - %s, %n);  %end = %start + min(%n - %start, %n - %at)
//                          for %j = %start to %end { A[%at + %j - %start] } {vectorize};  %start = %end }

typedef struct {
  Op *loop;
  Map is_invariant;  // The ops of the body that may run once, before a piece.
  OpList remainders; // Those that wrap the row's index round.
} RolledRow;

static bool is_same_along_row(const RolledRow *row, const Value *value) {
  return !op_defines_inside(row->loop, value) || (value->op && map_get(&row->is_invariant, value->op));
}

static bool may_write(const Op *loop, Value *memref) {
  WALK_OPS (op, loop)
    if (op_own_effects(op) & WRITES && (op->kind != OP_STORE || memrefs_may_overlap(access_memref(op), memref)))
      return true;
  return false;
}

// An op after an assertion may rely on it, and so stays behind it.
static void find_invariant_ops(RolledRow *row) {
  FOR_EACH_OP (op, op_body(row->loop)) {
    if (op->kind == OP_ASSERT || op_holds(op, OP_ASSERT)) return;
    bool is_invariant = op->kind == OP_LOAD ? !may_write(row->loop, access_memref(op)) : op_has(op, ELEMENTWISE);
    for (int i = 0; i < op->operand_count; i++) is_invariant &= is_same_along_row(row, op_operand(op, i));
    if (is_invariant) map_put(&row->is_invariant, op, op);
  }
}

// Whether `op` takes the row's index, plus an invariant, modulo a period that is no shorter than the row. The period is
// then positive, unless the row is empty.
static bool rolls_row(const RolledRow *row, const Op *op) {
  if (op->kind != OP_REMSI || op->results->type->kind != TYPE_INDEX || op_defines_inside(row->loop, op_rhs(op)))
    return false;
  Linear dividend = linear_of(op_lhs(op)), period = linear_whole(op_rhs(op)), room;
  Linear upper = linear_whole(for_upper(row->loop));
  if (linear_remove(&dividend, for_index(row->loop)) != 1) return false;
  FOR_EACH_TERM (term, &dividend)
    if (!is_same_along_row(row, term->value)) return false;
  return value_min(for_lower(row->loop)) >= 0 && linear_difference(&period, &upper, 0, &room) &&
         range_is_at_least(&value_space, &room, 0);
}

// Whether `condition` says that `remainder` is negative, given that its period is not.
static bool tests_sign(const Value *condition, const Op *remainder) {
  if (value_is(condition, OP_SELECT) && is_sign_test(select_condition(condition->op), op_rhs(remainder)))
    condition = select_arm(condition->op, false);
  return is_sign_test(condition, remainder->results);
}

// The `select` that adds the period to a negative `remainder`, or null.
static Op *find_floored(const Op *remainder) {
  Linear raised = linear_of(op_rhs(remainder));
  if (!linear_add_term(&raised, remainder->results, 1)) return NULL;
  FOR_EACH_USE (use, remainder->results) {
    Op *user = use->owner;
    if (user->kind != OP_SELECT || select_arm(user, false) != remainder->results) continue;
    Linear sum = linear_of(select_arm(user, true));
    if (linear_equals(&sum, &raised) && tests_sign(select_condition(user), remainder)) return user;
  }
  return NULL;
}

// Replaces the wrapped subscript by one that grows from its value at `start`. Returns for how many further points that
// holds, as an unsigned number: until the subscript wraps round, or its dividend overflows.
static Value *unwrap(Builder *b, const RolledRow *row, Op *remainder, Value *start) {
  Linear shift = linear_of(op_lhs(remainder));
  linear_remove(&shift, for_index(row->loop));
  Value *dividend = build_binary(b, OP_ADDI, build_linear(b, &shift), start), *period = op_rhs(remainder);
  Value *at = build_binary(b, OP_REMSI, dividend, period), *zero = build_index(b, 0);
  Value *greatest = build_binary_int(b, OP_ADDI, period, -1);
  Op *floored = find_floored(remainder), *wrapped = floored ? floored : remainder;
  if (floored)
    at = build_select(b, build_compare(b, CMPI_SLT, at, zero), build_binary(b, OP_ADDI, at, period), at);
  else
    greatest = build_select(b, build_compare(b, CMPI_SLT, dividend, zero), zero, greatest);
  Value *offset = build_binary(b, OP_SUBI, at, start);
  Builder inside = builder_before(b->context, wrapped);
  op_replace(wrapped, (Value *[]){build_binary(&inside, OP_ADDI, for_index(row->loop), offset)});
  Value *until_overflow = build_binary(b, OP_SUBI, build_index(b, INT64_MAX), dividend);
  return build_binary(b, OP_MINUI, build_binary(b, OP_SUBI, greatest, at), until_overflow);
}

// Puts `loop` into a `while` that carries the start of a piece up to the loop's end. Returns the body of the `while`,
// which still needs its terminator.
static Block *begin_pieces(Context *context, Op *loop) {
  Builder b = builder_before(context, loop);
  Value *lower = for_lower(loop);
  Op *pieces = build_op(&b, (OpState){.kind = OP_WHILE,
                                      .operands = &lower,
                                      .operand_count = 1,
                                      .result_types = &lower->type,
                                      .result_count = 1,
                                      .region_count = 2});
  Block *test = block_append(context, &pieces->regions[0]), *body = block_append(context, &pieces->regions[1]);
  Value *start = block_add_argument(context, test, lower->type);
  b = builder_at_end(context, test, loop->loc);
  build_simple(&b, OP_CONDITION, (Value *[]){build_compare(&b, CMPI_SLT, start, for_upper(loop)), start}, 2, NULL);
  op_move(loop, body, NULL);
  use_set(for_lower_use(loop), block_add_argument(context, body, lower->type));
  return body;
}

static bool cut_rolled_row(const VectorRow *whole) {
  const LoopPass *pass = whole->pass;
  Op *loop = whole->loop;
  RolledRow row = {loop, {.arena = pass->scratch}, {0}};
  find_invariant_ops(&row);
  bool rolls_far = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (!rolls_row(&row, op)) continue;
    VEC_PUSH(pass->scratch, &row.remainders, op);
    rolls_far |= !find_border(whole, op, &(RowBorder){0});
  }
  if (!rolls_far) return false;
  Block *piece = begin_pieces(pass->context, loop);
  FOR_EACH_OP (op, op_body(loop))
    if (map_get(&row.is_invariant, op)) op_move(op, piece, loop);
  Builder b = builder_before(pass->context, loop);
  Value *start = for_lower(loop), *second = build_binary_int(&b, OP_ADDI, start, 1);
  Value *further = build_binary(&b, OP_SUBI, for_upper(loop), second);
  VEC_EACH (remainder, row.remainders)
    further = build_binary(&b, OP_MINUI, further, unwrap(&b, &row, *remainder, start));
  Value *end = build_binary(&b, OP_ADDI, second, further);
  use_set(for_upper_use(loop), end);
  b = builder_at_end(pass->context, piece, loop->loc);
  build_simple(&b, OP_YIELD, &end, 1, NULL);
  return true;
}

static bool split_row(const VectorRow *row) {
  if (!row->tiles.count && cut_rolled_row(row)) return true;
  if (!has_costly_border(row) || code_size(row->pass->machine, row->loop) > MAX_COPIED_SIZE) return false;
  bool may_repeat = may_repeat_columns(row);
  if (row->tiles.count && !may_repeat) return false;
  peel_ends(row, may_repeat);
  return true;
}

bool peel_row_ends(const LoopPass *pass) {
  OpList loops = collect_inside_out(pass->scratch, pass->function, OP_FOR);
  bool has_split = false;
  VEC_EACH (loop, loops) {
    VectorRow row = {pass, *loop, .tiles = {0}};
    has_split |= find_row(&row) && split_row(&row);
  }
  return has_split;
}

// The first and the last tile of the middle move inwards, so that all are full. The others start where they would have
// in the whole row, which keeps their alignment.
//   for %t = 1 to %n step 8 { A(%t) }  →  for %t = 0 to %n step 8 { A(clamp(%t, 1, %n - 8)) }
static void move_tiles_inwards(Context *context, Op *loop, int64_t size, int64_t peeled) {
  Builder b = builder_before(context, loop);
  Value *first = for_lower(loop), *last = build_binary_int(&b, OP_ADDI, for_upper(loop), -size);
  use_set(for_lower_use(loop), build_binary_int(&b, OP_ADDI, first, -peeled));
  b = builder_at_start(context, op_body(loop), loop->loc);
  Op *stand_in = build_simple(&b, OP_CONSTANT, NULL, 0, first->type);
  value_replace_uses(for_index(loop), stand_in->results);
  Value *start = build_binary(&b, OP_MINSI, for_index(loop), last);
  op_replace(stand_in, (Value *[]){peeled ? build_binary(&b, OP_MAXSI, start, first) : start});
}

void overlap_tiles(const LoopPass *pass) {
  OpList branches = op_collect(pass->scratch, pass->function, OP_IF);
  VEC_EACH (branch, branches) {
    Op *loop = op_attr(*branch, MARK_OVERLAP) ? if_then(*branch)->last->prev : NULL;
    Scalar size;
    if (!loop || loop->kind != OP_FOR || !value_constant(for_step(loop), &size) || size < 1) continue;
    assume_inner_rows(pass, *branch, loop);
    move_tiles_inwards(pass->context, loop, size, op_int_attr(*branch, MARK_OVERLAP, 0) % size);
  }
}
