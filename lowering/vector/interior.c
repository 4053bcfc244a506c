// A stencil tests, clamps or wraps its indices, but most of its tiles lie far from any border. One test of the corners
// sends those to a copy of the code in which the indices are plain, and the accesses consecutive.
//   for %l = 0 to 16 { A[max(%x + %l - 1, 0)] }
//   →  if %x - 1 ≥ 0 { for %l = 0 to 16 { A[%x + %l - 1] } } else { the same as before }
#include "lowering/vector/narrow.h"
#include "lowering/vector/tile.h"
#include "sair/support/integers.h"

#include <stdlib.h>

enum {
  MAX_HALO = 16,       // A loop that moves an index by no more is over a stencil's taps, and a border is no thicker.
  MAX_REACH = 1 << 20, // Of what the loops inside the copy add to an index.
  MAX_COPIED_SIZE = 600,
};

typedef struct {
  Builder b;    // Before the branch.
  Op *branch;   // Its first arm is the copy.
  Value *holds; // All that the copy assumes so far.
} Interior;

// The values that an index takes within the copy: from `start` to `start + length`.
typedef struct {
  Linear start;
  int64_t length;
} Sweep;

static bool find_sweep(const Interior *in, Value *index, Sweep *sweep) {
  Linear whole = sweep->start = linear_of(index);
  FOR_EACH_TERM (term, &whole)
    if (op_defines_inside(in->branch, term->value) && !loop_of_index(term->value)) return false;
  sweep->start.constant = 0;
  Range range = range_split_off(&value_space, &sweep->start, block_depth(if_then(in->branch)));
  if (range_is_empty(range) || range.least < -MAX_REACH || range.greatest > MAX_REACH) return false;
  sweep->length = range.greatest - range.least;
  return !__builtin_add_overflow(whole.constant, range.least, &sweep->start.constant);
}

static void assume(Interior *in, IntPredicate predicate, Value *left, Value *right) {
  in->holds = build_binary(&in->b, OP_ANDI, in->holds, build_compare(&in->b, predicate, left, right));
}

// Guesses the sign of `index - bound` in the middle of an array: a size outweighs a loop's index, and that a halo.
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

// Whether `op` gives the same for equal operands as it does for a left one that is greater, or less.
static bool treats_ties_alike(const Op *op, bool is_greater) {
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

// What `op` gives for unequal operands.
static Value *build_outcome(Builder *b, const Op *op, bool is_greater) {
  if (op->kind != OP_CMPI) return op_operand(op, (op->kind == OP_MINSI) == is_greater);
  return build_compare(b, compare_predicate(op), build_index(b, is_greater), build_index(b, !is_greater));
}

// Of a comparison, a minimum or a maximum: assumes that the operand which moves stays on one side of the other.
static Value *assume_one_side(Interior *in, const Op *op, const Sweep sweeps[2]) {
  int moving = sweeps[1].length > 0;
  if (sweeps[!moving].length) return NULL;
  bool is_unsigned = op->kind == OP_CMPI && compare_predicate(op) >= CMPI_ULT;
  bool is_above = !is_unsigned && is_likely_above(&sweeps[moving].start, &sweeps[!moving].start);
  bool is_left_greater = is_above != moving;
  IntPredicate less = is_unsigned ? CMPI_ULT : CMPI_SLT, at_most = is_unsigned ? CMPI_ULE : CMPI_SLE;
  IntPredicate before = treats_ties_alike(op, is_left_greater) ? at_most : less;
  Value *bound = build_linear(&in->b, &sweeps[!moving].start), *least = build_linear(&in->b, &sweeps[moving].start);
  Value *greatest = build_binary_int(&in->b, OP_ADDI, least, sweeps[moving].length);
  assume(in, less, least, greatest); // It does not wrap round.
  assume(in, before, is_above ? bound : greatest, is_above ? least : bound);
  return build_outcome(&in->b, op, is_left_greater);
}

// Of a remainder: assumes that the dividend stays between two multiples of the divisor.
static Value *assume_one_period(Interior *in, Op *op, const Sweep sweeps[2]) {
  if (sweeps[1].length || linear_max(&sweeps[1].start) <= sweeps[0].length) return NULL;
  Builder *b = &in->b;
  Value *least = build_linear(b, &sweeps[0].start), *divisor = build_linear(b, &sweeps[1].start);
  Value *rest = build_binary(b, OP_REMUI, least, build_binary_int(b, OP_MAXSI, divisor, 1));
  assume(in, CMPI_ULT, least, build_index(b, INT64_MAX - sweeps[0].length));
  assume(in, CMPI_SLT, build_binary_int(b, OP_ADDI, rest, sweeps[0].length), divisor);
  Builder here = builder_before(b->context, op);
  return build_binary(&here, OP_ADDI, rest, build_binary(&here, OP_SUBI, op_operand(op, 0), least));
}

static bool is_remainder(const Op *op) { return op->kind == OP_REMSI || op->kind == OP_REMUI; }

static bool may_mark_border(const Op *op) {
  bool compares = op->kind == OP_CMPI || op->kind == OP_MINSI || op->kind == OP_MAXSI;
  return (compares || is_remainder(op)) && op_operand(op, 0)->type->kind == TYPE_INDEX;
}

// What `op` comes to in the interior, or null.
static Value *simplify(Interior *in, Op *op) {
  Scalar condition;
  if (op->kind == OP_SELECT && value_constant(op_operand(op, 0), &condition)) return op_operand(op, condition ? 1 : 2);
  Sweep sweeps[2];
  if (!may_mark_border(op) || !find_sweep(in, op_operand(op, 0), &sweeps[0]) ||
      !find_sweep(in, op_operand(op, 1), &sweeps[1]) || (!sweeps[0].length && !sweeps[1].length))
    return NULL;
  return is_remainder(op) ? assume_one_period(in, op, sweeps) : assume_one_side(in, op, sweeps);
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

  Interior in = {builder_before(pass->context, branch), branch, always};
  for (Op *op = walk_next(branch, branch), *next; op; op = next) {
    next = walk_next(branch, op);
    Value *plain = simplify(&in, op);
    if (plain) op_replace(op, &plain);
  }
  use_set(&branch->operands[0], in.holds);
  build_else(&b, branch, NULL);
  while (branch->next->next) op_move(branch->next, b.block, NULL);
  build_if_end(&b, branch, NULL);
  return first;
}

static bool steps_over_taps(LinearTerm term) {
  return value_min(term.value) >= 0 && value_max(term.value) <= llabs(MAX_HALO / term.coefficient);
}

// If `index` moves with the lanes of a tile: the innermost loop around that tile which moves it further than taps do.
static Op *loop_over_tiles(Value *index) {
  Linear linear = linear_of(index);
  Op *found = NULL, *tile = NULL;
  for (const LinearTerm *term = linear.terms; term < linear.terms + linear.count; term++) {
    Op *loop = loop_of_index(term->value);
    if (!loop) continue;
    if (is_tile(loop) && tile_is_vector(loop)) tile = loop;
    if (!is_tile(loop) && !steps_over_taps(*term) && (!found || op_contains(found, loop))) found = loop;
  }
  return tile && found && op_contains(found, tile) ? found : NULL;
}

// The loops whose bodies get an interior, none of them inside another.
static OpList find_bordered_loops(const LoopPass *pass) {
  Map is_bordered = {.arena = pass->scratch};
  WALK_OPS (op, pass->function)
    for (int i = 0; i < 2 && may_mark_border(op); i++) {
      Op *loop = loop_over_tiles(op_operand(op, i));
      if (loop) map_put(&is_bordered, loop, loop);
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
    // Even in a wide tile at the border, most registers lie inside.
    const Op *over_registers = narrow_edge(pass, add_interior(pass, *loop));
    if (over_registers) add_interior(pass, over_registers);
  }
  return loops.count;
}
