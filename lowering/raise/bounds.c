// Gives loops the bounds that they stand for, where the text has a branch or tiles instead. The scheduler then sees a
// triangle as a triangle, and chooses tiles for itself.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

Value *build_order(Builder *b, Value *low, int gap, Value *high) {
  Linear from = linear_whole(low), to = linear_whole(high), difference;
  bool is_certain = linear_difference(&to, &from, 0, &difference) && range_is_at_least(&value_space, &difference, gap);
  return is_certain ? build_bool(b, true) : build_compare(b, gap ? CMPI_SLT : CMPI_SLE, low, high);
}

// Branches

// Whether the machine computes `sum` without wrapping round.
static bool is_exact(Linear sum) {
  if (!sum.count || (sum.count == 1 && sum.terms[0].coefficient == 1 && !sum.constant)) return true;
  // INT64_MAX also means "unbounded", and an index plus one may reach it without wrapping. So test `sum - 1`.
  return linear_min(&sum) > INT64_MIN && linear_add_constant(&sum, -1) && linear_max(&sum) < INT64_MAX;
}

// Finds a sum that is not negative exactly where `condition` holds.
static bool find_margin(const Value *condition, Linear *margin) {
  if (!value_is(condition, OP_CMPI) || op_lhs(condition->op)->type->kind != TYPE_INDEX) return false;
  IntPredicate predicate = compare_predicate(condition->op);
  if (predicate < CMPI_SLT || predicate > CMPI_SGE) return false;
  bool descends = predicate == CMPI_SGT || predicate == CMPI_SGE;
  Value *left = op_lhs(condition->op), *right = op_rhs(condition->op);
  Linear from = linear_of(descends ? right : left), to = linear_of(descends ? left : right);
  return is_exact(from) && is_exact(to) &&
         linear_difference(&to, &from, -(predicate == CMPI_SLT || predicate == CMPI_SGT), margin);
}

// Tightens a bound of the loop to the iterations in which `margin` is not negative. Returns false if no bound says
// that.
static bool narrow_by_margin(Context *context, Op *loop, Linear margin) {
  int64_t slope = linear_remove(&margin, for_index(loop));
  FOR_EACH_TERM (term, &margin)
    if (op_defines_inside(loop, term->value)) return false;
  Linear bound = linear_constant(slope < 0);
  if ((slope != 1 && slope != -1) || !linear_add(&bound, &margin, -slope) || !is_exact(bound)) return false;
  Builder b = builder_before(context, loop);
  Use *use = slope < 0 ? for_upper_use(loop) : for_lower_use(loop);
  Value *tighter = build_linear(&b, &bound), *old = use->value;
  bool is_tighter = value_equals(slope < 0 ? build_order(&b, tighter, 0, old) : build_order(&b, old, 0, tighter), -1);
  use_set(use, is_tighter ? tighter : build_binary(&b, slope < 0 ? OP_MINSI : OP_MAXSI, old, tighter));
  return true;
}

// Returns what is left of the condition to test in each iteration.
static Value *absorb_condition(Builder *b, Op *loop, Value *condition, int depth) {
  enum { MAX_DEPTH = 8 };
  Linear margin;
  if (value_is(condition, OP_ANDI) && depth < MAX_DEPTH) {
    Value *left = absorb_condition(b, loop, op_lhs(condition->op), depth + 1);
    return build_binary(b, OP_ANDI, left, absorb_condition(b, loop, op_rhs(condition->op), depth + 1));
  }
  if (!find_margin(condition, &margin)) return condition;
  if (op_defines_inside(loop, condition))
    return narrow_by_margin(b->context, loop, margin) ? build_bool(b, true) : condition;
  Builder around = builder_before(b->context, loop);
  Op *branch = build_if_begin(&around, condition, NULL, 0);
  op_move(loop, around.block, NULL);
  build_if_end(&around, branch, NULL);
  return build_bool(b, true);
}

// The branch that is the only op with an effect in the loop's body, and has no `else`; or null.
static Op *only_branch(const Op *loop) {
  Op *found = NULL;
  FOR_EACH_OP (op, op_body(loop)) {
    if (!(op_effects(op) & (WRITES | ALLOCATES)) && !op_only_checks(op)) continue;
    if (found || op->kind != OP_IF || op->result_count || (if_else(op) && if_else(op)->first != if_else(op)->last))
      return NULL;
    found = op;
  }
  return found;
}

// for j in 0..n { if (i ≥ 1 && j ≤ i) { … } }      →      if (i ≥ 1) { for j in 0..i + 1 { … } }
void absorb_branch(LoopRewriter *r, Op *loop) {
  bool counts_by_one = loop_is_range(loop) && !loop->result_count && value_equals(for_step(loop), 1);
  for (Op *branch; counts_by_one && (branch = only_branch(loop));) {
    Builder b = builder_before(r->context, branch);
    use_set(if_condition_use(branch), absorb_condition(&b, loop, if_condition(branch), 0));
    if (!value_equals(if_condition(branch), -1)) return;
    op_inline_block(r->context, branch, if_then(branch), NULL);
  }
}

// Tiles

// Whether `value` is the index of `tiles` plus its step, and has one use.
static bool is_tile_end(const Op *tiles, Value *value) {
  int64_t distance;
  return value_is(value, OP_ADDI) && value_only_use(value) && value_distance(for_index(tiles), value, &distance) &&
         value_equals(for_step(tiles), distance);
}

static bool has_whole_tiles(const Op *tiles) {
  Linear extent = for_extent(tiles);
  return !extent.count && extent.constant % value_min(for_step(tiles)) == 0;
}

// Whether `points` runs over one tile, and nothing else uses the index of `tiles`.
static bool runs_over_tile(const Op *tiles, const Op *points) {
  int uses = 0;
  FOR_EACH_USE (use, for_index(tiles)) uses++;
  Value *end = for_upper(points);
  if (uses != 2 || for_lower(points) != for_index(tiles) || !value_equals(for_step(points), 1)) return false;
  if (!value_is(end, OP_MINSI)) return is_tile_end(tiles, end) && has_whole_tiles(tiles);
  bool is_clamped = op_lhs(end->op) == for_upper(tiles) || op_rhs(end->op) == for_upper(tiles);
  return value_only_use(end) && is_clamped && is_tile_end(tiles, op_other_side(end->op, for_upper(tiles)));
}

static bool is_subscript(const Value *index, const LoopChain *chain) {
  FOR_EACH_USE (use, index)
    if ((use->owner->kind == OP_LOAD || use->owner->kind == OP_STORE) && use->owner->block == chain_body(chain) &&
        use_index(use) > access_memref_position(use->owner))
      return true;
  return false;
}

// Whether the loop over tiles may move in, past the loops of the chain before `points`.
static bool can_move_in(LoopRewriter *r, const LoopChain *chain, int points) {
  ArrayAccesses accesses;
  Op *tiles = chain->loops[0];
  // The end of the last tile must not wrap round. It cannot if the points subscript an array.
  if (!accesses_find(r->arena, tiles, &accesses) || !is_subscript(for_index(chain->loops[points]), chain)) return false;
  // The ops between the two loops will run once instead of once per tile, so they must have no effect.
  for (int level = 0; level < points; level++)
    FOR_EACH_OP (op, op_body(chain->loops[level]))
      if (op != chain->loops[level + 1] && op_effects(op)) return false;
  if (!accesses_are_carried(&accesses, tiles, NULL)) return true;
  for (int level = 1; level < points; level++)
    if (accesses_cross(&accesses, tiles, chain->loops[level])) return false;
  return true;
}

// for t in 0..n step 32 { for j { for i in t..min(t + 32, n) { … } } }      →      for j { for i in 0..n { … } }
bool merge_tiles(LoopRewriter *r, Op *tiles) {
  LoopChain chain = chain_of(tiles);
  int level = 1;
  while (level < chain.count && !runs_over_tile(tiles, chain.loops[level])) level++;
  if (level >= chain.count || !can_move_in(r, &chain, level)) return false;
  use_set(for_lower_use(chain.loops[level]), for_lower(tiles));
  use_set(for_upper_use(chain.loops[level]), for_upper(tiles));
  op_inline_block(r->context, tiles, op_body(tiles), (Value *[]){for_lower(tiles)});
  return true;
}
