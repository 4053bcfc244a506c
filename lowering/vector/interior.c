// A stencil tests, clamps or wraps its indices, but most of its tiles lie far from any border. One test of the corners
// sends those to a copy of the code in which the indices are plain, and the accesses consecutive.
//   for %l = 0 to 16 { A[max(%x + %l - 1, 0)] }
//   →  if %x - 1 ≥ 0 { for %l = 0 to 16 { A[%x + %l - 1] } } else { the same as before }
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

#include <stdlib.h>

enum {
  MAX_HALO = 16,       // A loop that moves an index by no more is over a stencil's taps, and a border is no thicker.
  MAX_REACH = 1 << 20, // Of what the loops inside the copy add to an index.
  MAX_COPIED_SIZE = 600,
  MAX_GUARD_DEPTH = 8,
};

// The values that an index takes within the copy: from `start` to `start + length`.
typedef struct {
  Linear start;
  int64_t length;
} IndexSpan;

// The assumption that a span stays above a bound, or below it. `before` compares the lower of the two with the higher.
typedef struct {
  IndexSpan span;
  Linear bound;
  bool is_above;
  IntPredicate before;
} SideOfBound;

typedef struct {
  Builder b;  // Before the branch.
  Op *branch; // Its first arm is the copy.
  Arena *scratch;
  Value *holds; // What the copy assumes so far.
  VEC(SideOfBound) sides; // Further assumptions, which are not in `holds` yet.
} Interior;

static bool find_span(const Interior *in, Value *index, IndexSpan *span) {
  Linear whole = span->start = linear_of(index);
  FOR_EACH_TERM (term, &whole)
    if (op_defines_inside(in->branch, term->value) && !loop_of_index(term->value)) return false;
  span->start.constant = 0;
  Range range = range_split_off(&value_space, &span->start, block_depth(if_then(in->branch)));
  if (range_is_empty(range) || range.least < -MAX_REACH || range.greatest > MAX_REACH) return false;
  span->length = range.greatest - range.least;
  return !__builtin_add_overflow(whole.constant, range.least, &span->start.constant);
}

static void assume(Interior *in, IntPredicate predicate, Value *left, Value *right) {
  in->holds = build_binary(&in->b, OP_ANDI, in->holds, build_compare(&in->b, predicate, left, right));
}

// Guesses the sign of `index - bound` in the middle of an array: a size outweighs a loop's index, and an index
// outweighs a halo.
static bool is_likely_above(const Linear *index, const Linear *bound) {
  Linear difference = *index;
  if (!linear_add(&difference, bound, -1)) return false;
  bool has_size = false, rises = true;
  for (const LinearTerm *term = difference.terms; term < difference.terms + difference.count; term++) {
    if (loop_of_index(term->value))
      rises &= term->coefficient > 0;
    else if (term->coefficient < 0)
      return false;
    else
      has_size = true;
  }
  return has_size || difference.constant > MAX_HALO || (difference.constant >= -MAX_HALO && rises);
}

bool border_treats_ties_alike(const Op *op, bool is_greater) {
  if (op->kind != OP_CMPI) return true;
  switch (compare_predicate(op)) {
  case CMPI_SGE:
  case CMPI_SLT:
  case CMPI_UGE:
  case CMPI_ULT: return is_greater;
  case CMPI_EQ:
  case CMPI_NE: return false;
  default: return !is_greater;
  }
}

Value *build_border_outcome(Builder *b, const Op *op, bool is_greater) {
  if (op->kind != OP_CMPI) return (op->kind == OP_MINSI) == is_greater ? op_rhs(op) : op_lhs(op);
  return build_compare(b, compare_predicate(op), build_index(b, is_greater), build_index(b, !is_greater));
}

// Extends `side` to cover `other`, so that the taps of a window share one test. Returns false if the two are not such
// neighbours.
static bool widen_side(SideOfBound *side, const SideOfBound *other) {
  Linear offset;
  if (side->is_above != other->is_above || side->before != other->before ||
      !linear_equals(&side->bound, &other->bound) ||
      !linear_difference(&other->span.start, &side->span.start, 0, &offset) || offset.count ||
      offset.constant < -MAX_HALO || offset.constant > MAX_HALO)
    return false;
  if (offset.constant < 0) side->span.start = other->span.start;
  int64_t end = max_int(side->span.length, offset.constant + other->span.length);
  side->span.length = end - min_int(offset.constant, 0);
  return true;
}

static void add_side(Interior *in, const SideOfBound *side) {
  VEC_EACH (known, in->sides)
    if (widen_side(known, side)) return;
  VEC_PUSH(in->scratch, &in->sides, *side);
}

static void assume_side(Interior *in, const SideOfBound *side) {
  Value *bound = build_linear(&in->b, &side->bound), *least = build_linear(&in->b, &side->span.start);
  Value *greatest = build_binary_int(&in->b, OP_ADDI, least, side->span.length);
  assume(in, side->before >= CMPI_ULT ? CMPI_ULT : CMPI_SLT, least, greatest); // It does not wrap round.
  assume(in, side->before, side->is_above ? bound : greatest, side->is_above ? least : bound);
}

// For a comparison, a minimum or a maximum: assumes that the operand which moves stays on one side of the other.
// Returns the op's value then.
static Value *assume_one_side(Interior *in, const Op *op, const IndexSpan spans[2]) {
  int moving = spans[1].length > 0;
  if (spans[!moving].length) return NULL;
  bool is_unsigned = op->kind == OP_CMPI && compare_predicate(op) >= CMPI_ULT;
  bool is_above = !is_unsigned && is_likely_above(&spans[moving].start, &spans[!moving].start);
  bool is_left_greater = is_above != moving;
  IntPredicate less = is_unsigned ? CMPI_ULT : CMPI_SLT, at_most = is_unsigned ? CMPI_ULE : CMPI_SLE;
  IntPredicate before = border_treats_ties_alike(op, is_left_greater) ? at_most : less;
  add_side(in, &(SideOfBound){spans[moving], spans[!moving].start, is_above, before});
  return build_border_outcome(&in->b, op, is_left_greater);
}

// For a remainder: assumes that the dividend stays between two multiples of the divisor.
static Value *assume_one_period(Interior *in, Op *op, const IndexSpan spans[2]) {
  if (spans[1].length || linear_max(&spans[1].start) <= spans[0].length) return NULL;
  Builder *b = &in->b;
  Value *least = build_linear(b, &spans[0].start), *divisor = build_linear(b, &spans[1].start);
  Value *rest = build_binary(b, OP_REMUI, least, build_binary_int(b, OP_MAXSI, divisor, 1));
  assume(in, CMPI_ULT, least, build_index(b, INT64_MAX - spans[0].length));
  assume(in, CMPI_SLT, build_binary_int(b, OP_ADDI, rest, spans[0].length), divisor);
  Builder here = builder_before(b->context, op);
  return build_binary(&here, OP_ADDI, rest, build_binary(&here, OP_SUBI, op_lhs(op), least));
}

// Whether `op` only helps to decide branches that clip a load.
static bool only_clips(const Op *op, int depth) {
  FOR_EACH_USE (use, op->results) {
    const Op *user = use->owner;
    bool is_logic = op_has(user, ELEMENTWISE) && user->results->type->bits == 1 && depth < MAX_GUARD_DEPTH;
    if (is_logic ? !only_clips(user, depth + 1) : !clipped_load(user)) return false;
  }
  return true;
}

bool may_be_border(const Op *op) {
  bool compares = op->kind == OP_CMPI || op->kind == OP_MINSI || op->kind == OP_MAXSI;
  return (compares || is_remainder(op)) && op_lhs(op)->type->kind == TYPE_INDEX;
}

static bool may_mark_border(const Op *op) { return may_be_border(op) && !only_clips(op, 0); }

// Assumes that a clipped load stays inside its array, if its indices move little enough.
static void assume_inside(Interior *in, Op *branch) {
  const Op *load = clipped_load(branch);
  Value *memref = access_memref(load);
  Builder *b = &in->b;
  IndexSpan spans[MAX_RANK];
  for (int dim = 0; dim < memref->type->rank; dim++)
    if (op_defines_inside(in->branch, memref) ||
        (clips_dim(branch, dim) && !find_span(in, access_index(load, dim), &spans[dim])))
      return;
  for (int dim = 0; dim < memref->type->rank; dim++) {
    if (!clips_dim(branch, dim)) continue;
    Value *starts = build_binary_int(b, OP_ADDI, build_dim(b, memref, dim), -spans[dim].length);
    Value *least = build_linear(b, &spans[dim].start);
    assume(in, CMPI_ULT, least, build_binary_int(b, OP_MAXSI, starts, 0));
  }
  use_set(if_condition_use(branch), build_bool(b, true));
}

// The value of `op` in the interior, or null if it has no simpler one.
static Value *simplify(Interior *in, Op *op) {
  Scalar condition;
  if (op->kind == OP_SELECT && value_constant(select_condition(op), &condition)) return select_arm(op, condition);
  IndexSpan spans[2];
  if (!may_mark_border(op) || !find_span(in, op_lhs(op), &spans[0]) || !find_span(in, op_rhs(op), &spans[1]) ||
      (!spans[0].length && !spans[1].length))
    return NULL;
  return is_remainder(op) ? assume_one_period(in, op, spans) : assume_one_side(in, op, spans);
}

// Whether the left operand of `op` never exceeds the right one by more than a halo, or the other way round.
static bool is_thin_border(const Op *op) {
  Linear left = linear_of(op_lhs(op)), right = linear_of(op_rhs(op)), difference;
  return linear_difference(&left, &right, 0, &difference) &&
         (range_is_at_most(&value_space, &difference, MAX_HALO) ||
          (!is_remainder(op) && range_is_at_least(&value_space, &difference, -MAX_HALO)));
}

// For a remainder: assumes that it is its dividend, which neighbouring rows can then share.
static Value *assume_first_period(Interior *in, const Op *op, const IndexSpan spans[2]) {
  if (spans[1].length) return NULL;
  add_side(in, &(SideOfBound){spans[0], linear_constant(0), true, CMPI_SLE});
  add_side(in, &(SideOfBound){spans[0], spans[1].start, false, CMPI_SLT});
  return op_lhs(op);
}

// The value of `op` in all but a few rows, or null if it has no simpler one.
static Value *simplify_thin_border(Interior *in, Op *op) {
  if (may_be_border(op) && (!op_is_used(op) || !is_thin_border(op))) return NULL;
  if (!is_remainder(op)) return simplify(in, op);
  IndexSpan spans[2];
  bool has_spans = may_be_border(op) && find_span(in, op_lhs(op), &spans[0]) && find_span(in, op_rhs(op), &spans[1]);
  return has_spans && spans[0].length ? assume_first_period(in, op, spans) : NULL;
}

// Simplifies the ops inside `root`, which only the first arm of `branch` runs. Adds what that assumes to its condition.
static void assume_interior(const LoopPass *pass, Op *branch, const Op *root, Value *(*simplify_op)(Interior *, Op *)) {
  Interior in = {builder_before(pass->context, branch), branch, pass->scratch, .holds = if_condition(branch)};
  for (Op *op = walk_next(root, root), *next; op; op = next) {
    next = walk_next(root, op);
    if (clipped_load(op)) assume_inside(&in, op);
    Value *plain = simplify_op(&in, op);
    if (plain) op_replace(op, &plain);
  }
  VEC_EACH (side, in.sides) assume_side(&in, side);
  use_set(if_condition_use(branch), in.holds);
}

void assume_inner_rows(const LoopPass *pass, Op *branch, const Op *loop) {
  assume_interior(pass, branch, loop, simplify_thin_border);
}

// Puts the body of `loop`, but for the arithmetic at its top, under a branch. Returns the first op of the general arm.
static Op *add_interior(const LoopPass *pass, const Op *loop) {
  Op *first = op_body(loop)->first;
  while (!first->region_count && first->kind != OP_ALLOCA) first = first->next;
  Builder b = builder_before(pass->context, first);
  Value *always = build_bool(&b, true);
  Op *branch = build_if_begin(&b, always, NULL, 0);
  Map copies = {.arena = pass->scratch};
  for (const Op *op = first; op->next; op = op->next) build_clone(&b, op, &copies);
  assume_interior(pass, branch, branch, simplify);
  build_else(&b, branch, NULL);
  while (branch->next->next) op_move(branch->next, b.block, NULL);
  build_if_end(&b, branch, NULL);
  return first;
}

static bool steps_over_taps(LinearTerm term) {
  Linear index = linear_variable(term.value);
  return range_is_at_most(&value_space, &index, llabs(MAX_HALO / term.coefficient)) &&
         range_is_at_least(&value_space, &index, 0);
}

static Op *inner_loop(Op *a, Op *b) { return !a || (b && op_contains(a, b)) ? b : a; }

// The innermost loop that moves `index` further than tiles and taps do. Sets `*tile` if it moves with some lanes.
static Op *loop_that_moves(Value *index, const Op **tile) {
  Linear linear = linear_of(index);
  Op *found = NULL;
  FOR_EACH_TERM (term, &linear) {
    Op *loop = loop_of_index(term->value);
    if (!loop) continue;
    if (is_tile(loop) && tile_is_vector(loop)) *tile = loop;
    if (!is_tile(loop) && !steps_over_taps(*term)) found = inner_loop(found, loop);
  }
  return found;
}

static Op *loop_over_tiles(Value *index) {
  const Op *tile = NULL;
  Op *loop = loop_that_moves(index, &tile);
  return tile && loop && op_contains(loop, tile) ? loop : NULL;
}

// The loop that moves a clipped load from tile to tile. Null at an edge, where a clipped read costs little more than a
// masked one.
static Op *loop_over_clipped_tiles(const Op *branch) {
  const Op *load = clipped_load(branch), *tile = NULL;
  for (const Op *op = op_parent(branch); op; op = op_parent(op)) {
    if (is_tile(op) && !tile_is_full(op)) return NULL;
    if (is_tile(op) && tile_is_vector(op)) tile = op;
  }
  Op *loop = NULL;
  for (int dim = 0; tile && dim < access_memref(load)->type->rank; dim++)
    if (clips_dim(branch, dim)) loop = inner_loop(loop, loop_that_moves(access_index(load, dim), &(const Op *){NULL}));
  return loop && op_contains(loop, tile) ? loop : NULL;
}

static bool has_costly_border(const Op *loop) {
  WALK_OPS (op, loop)
    if (may_mark_border(op) && (loop_over_tiles(op_lhs(op)) || loop_over_tiles(op_rhs(op)))) return true;
  return false;
}

// The loops whose bodies get an interior, none of them inside another.
static OpList find_bordered_loops(const LoopPass *pass) {
  Map is_bordered = {.arena = pass->scratch};
  WALK_OPS (op, pass->function) {
    Op *found[2] = {clipped_load(op) ? loop_over_clipped_tiles(op) : NULL};
    for (int i = 0; i < 2 && may_mark_border(op); i++) found[i] = loop_over_tiles(op_operand(op, i));
    for (int i = 0; i < 2; i++)
      if (found[i]) map_put(&is_bordered, found[i], found[i]);
  }
  OpList loops = {0};
  WALK_OPS (op, pass->function) {
    if (!map_get(&is_bordered, op) || op->result_count || code_size(pass->machine, op) > MAX_COPIED_SIZE) continue;
    if (loops.count && op_contains(VEC_LAST(loops), op)) loops.count--;
    VEC_PUSH(pass->scratch, &loops, op);
  }
  return loops;
}

bool separate_interiors(const LoopPass *pass) {
  OpList loops = find_bordered_loops(pass);
  VEC_EACH (loop, loops) {
    Op *border = add_interior(pass, *loop);
    // Even in a wide tile at the border, most registers lie inside.
    const Op *over_registers = has_costly_border(*loop) ? narrow_edge(pass, border) : NULL;
    if (over_registers) add_interior(pass, over_registers);
  }
  return loops.count;
}
