// Splits a loop around a guarded tile where the guard changes. A tile is full, cut or empty, and only a cut one keeps
// it.
//   for %k = 0 to %n { for %l = 0 to 6 { if %k ≤ %i + %l { A } } }
//   →  for %k = 0 to %i + 1 { for %l = 0 to 6 { A } };  for %k = %i + 1 to %i + 6 { the same as before }
// A guard with MARK_SPARE is dropped from the cut tiles too.
#include "lowering/vector/steps.h"
#include "sair/analysis/analysis.h"

enum { MAX_TILE_REACH = 256 };

// The guard holds where `slope · index + outer + what the loops inside add` is not negative.
typedef struct {
  Op *loop;
  int64_t slope;
  Linear outer;
  Range inner;
} Cut;

// Whether `store` writes back what was loaded from its place, if the guard fails.
static bool stores_back(const Op *store, const Op *guard) {
  const Value *stored = op_operand(store, 0);
  if (stored->op != guard || store->block != guard->block) return false;
  const Op *load = op_operand(if_else(guard)->last, stored->index)->op;
  if (!load || load->kind != OP_LOAD || load->block != guard->block) return false;
  for (int i = 0; i < load->operand_count; i++)
    if (op_operand(load, i) != op_operand(store, 1 + i)) return false;
  return true;
}

static bool is_idle_without(const Op *loop, const Op *guard) {
  if (loop->kind != OP_FOR || loop->result_count) return false;
  for (const Op *op = walk_next(loop, loop); op; op = op == guard ? walk_skip(loop, op) : walk_next(loop, op)) {
    bool acts = op_own_effects(op) & WRITES || op->kind == OP_ASSERT || op->kind == OP_WHILE;
    if (acts && !(op->kind == OP_STORE && stores_back(op, guard))) return false;
  }
  return true;
}

static bool find_cut(Op *loop, const Linear *guard, Cut *cut) {
  *cut = (Cut){loop, 0, *guard, {0}};
  cut->slope = linear_remove(&cut->outer, for_index(loop));
  cut->inner = range_split_off(&value_space, &cut->outer, block_depth(op_body(loop)));
  Scalar step;
  return cut->slope >= -1 && cut->slope <= 1 && value_constant(for_step(loop), &step) && step > 0 &&
         step <= MAX_TILE_REACH && cut->inner.least > INT32_MIN && cut->inner.greatest < INT32_MAX &&
         cut->inner.greatest - cut->inner.least <= MAX_TILE_REACH;
}

static bool find_guard_sum(const Op *guard, Linear *sum) {
  Linear stated;
  if (!condition_as_sum(op_operand(guard, 0), &stated)) return false;
  *sum = linear_constant(stated.constant);
  FOR_EACH_TERM (term, &stated) {
    Linear part = linear_of(term->value);
    if (!linear_add(sum, &part, term->coefficient)) return false;
  }
  return true;
}

static bool fits_mark(const Op *loop) {
  Linear extent = for_extent(loop);
  return linear_max(&extent) <= op_int_attr(loop, MARK_VECTORIZE, op_int_attr(loop, MARK_UNROLL, 0));
}

// The outermost loop that only tiles separate from the guard. A short one is a tile itself, and is best kept whole.
static bool choose_cut(const Op *guard, const Linear *sum, Cut *chosen) {
  Cut cut;
  chosen->loop = NULL;
  for (Op *loop = op_parent(guard); is_idle_without(loop, guard) && find_cut(loop, sum, &cut); loop = op_parent(loop)) {
    bool is_tile = fits_mark(loop);
    if (!is_tile || !cut.slope) *chosen = cut;
    if (cut.slope && !is_tile) break;
  }
  return chosen->loop;
}

// The first index at which the guard's sum, with `inner` from the tile, changes its sign.
static Value *build_turn(Builder *b, const Cut *cut, int64_t inner) {
  const Op *loop = cut->loop;
  Value *sum = build_binary_int(b, OP_ADDI, build_linear(b, &cut->outer), inner), *lower = for_lower(loop);
  Value *end = build_binary(b, OP_MAXSI, for_upper(loop), lower);
  if (!cut->slope) return build_select(b, build_compare(b, CMPI_SGE, sum, build_index(b, 0)), end, lower);
  Value *turn =
      cut->slope < 0 ? build_binary_int(b, OP_ADDI, sum, 1) : build_binary(b, OP_SUBI, build_index(b, 0), sum);
  Value *distance =
      build_binary(b, OP_SUBI, build_binary(b, OP_MINSI, build_binary(b, OP_MAXSI, turn, lower), end), lower);
  Value *steps = build_binary(b, OP_CEILDIVSI, distance, for_step(loop));
  return build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, lower, build_binary(b, OP_MULI, steps, for_step(loop))),
                      end);
}

static void split_at_guard(const LoopPass *pass, Op *guard, const Cut *cut) {
  Op *loop = cut->loop;
  Builder b = builder_before(pass->context, loop);
  int far = cut->slope > 0 ? 0 : 1; // The bound of the loop that lies towards the empty tiles.
  Value *always = build_bool(&b, true), *to_empty = build_turn(&b, cut, cut->inner.greatest);
  if (!cut->slope && op_attr(guard, MARK_SPARE)) {
    Op *branch = build_if_begin(&b, build_compare(&b, CMPI_NE, to_empty, for_lower(loop)), NULL, 0);
    op_move(loop, b.block, NULL);
    build_if_end(&b, branch, NULL);
  } else if (op_attr(guard, MARK_SPARE) || cut->inner.least == cut->inner.greatest) {
    use_set(&loop->operands[far], to_empty);
  } else {
    Value *to_cut = build_turn(&b, cut, cut->inner.least);
    Map copies = {.arena = pass->scratch};
    if (far) b = builder_after(pass->context, loop);
    Op *guarded = build_clone(&b, loop, &copies);
    use_set(&guarded->operands[far], to_empty);
    use_set(&guarded->operands[!far], to_cut);
    use_set(&loop->operands[far], to_cut);
  }
  use_set(&guard->operands[0], always);
}

// Where the loop over the tiles does other work too, each tile tests whether it is full, cut or empty.
static bool branch_around_tile(const LoopPass *pass, Op *guard, Linear sum) {
  Op *tile = NULL;
  for (Op *loop = op_parent(guard); is_idle_without(loop, guard) && fits_mark(loop); loop = op_parent(loop))
    tile = loop;
  if (!tile || !op_attr(guard, MARK_CUT)) return false;
  Range inner = range_split_off(&value_space, &sum, block_depth(op_body(tile)));
  if (inner.least <= INT32_MIN || inner.greatest >= INT32_MAX) return false;
  Builder b = builder_before(pass->context, tile);
  Value *outer = build_linear(&b, &sum), *always = build_bool(&b, true);
  Op *is_full = build_if_begin(&b, build_compare(&b, CMPI_SGE, outer, build_index(&b, -inner.least)), NULL, 0);
  op_move(tile, b.block, NULL);
  build_else(&b, is_full, NULL);
  Op *is_cut = build_if_begin(&b, build_compare(&b, CMPI_SGE, outer, build_index(&b, -inner.greatest)), NULL, 0);
  build_clone(&b, tile, &(Map){.arena = pass->scratch});
  build_if_end(&b, is_cut, NULL);
  build_if_end(&b, is_full, NULL);
  use_set(&guard->operands[0], always);
  return true;
}

bool split_guarded_loops(const LoopPass *pass) {
  OpList branches = op_collect(pass->scratch, pass->function, OP_IF);
  bool has_split = false;
  VEC_EACH (guard, branches) {
    Cut cut;
    Linear sum;
    bool is_marked = op_attr(*guard, MARK_CUT) || op_attr(*guard, MARK_SPARE);
    if (!is_marked || (if_else(*guard) && if_else(*guard)->first->next) || !find_guard_sum(*guard, &sum)) continue;
    bool has_loop = choose_cut(*guard, &sum, &cut);
    if (has_loop) split_at_guard(pass, *guard, &cut);
    has_split |= has_loop || branch_around_tile(pass, *guard, sum);
  }
  return has_split;
}
