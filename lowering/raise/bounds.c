// Gives loops the bounds that they stand for, where the text has a branch, tiles or a parallel loop instead. The
// scheduler then sees a triangle as one, and chooses tiles and threads for itself.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

Value *build_order(Builder *b, Value *low, int gap, Value *high) {
  Linear from = linear_whole(low), to = linear_whole(high), difference;
  bool is_certain = linear_difference(&to, &from, 0, &difference) && range_is_at_least(&value_space, &difference, gap);
  return is_certain ? build_bool(b, true) : build_compare(b, gap ? CMPI_SLT : CMPI_SLE, low, high);
}

// Branches

// Whether the machine computes it without wrapping round.
static bool is_exact(Linear sum) {
  if (!sum.count || (sum.count == 1 && sum.terms[0].coefficient == 1 && !sum.constant)) return true;
  // The greatest number also stands for no bound, and an index plus one may reach it.
  return linear_min(&sum) > INT64_MIN && linear_add_constant(&sum, -1) && linear_max(&sum) < INT64_MAX;
}

// The sum that is not negative just where `condition` holds.
static bool find_margin(const Value *condition, Linear *margin) {
  if (!value_is(condition, OP_CMPI) || op_operand(condition->op, 0)->type->kind != TYPE_INDEX) return false;
  IntPredicate predicate = compare_predicate(condition->op);
  if (predicate < CMPI_SLT || predicate > CMPI_SGE) return false;
  bool descends = predicate == CMPI_SGT || predicate == CMPI_SGE;
  Linear from = linear_of(op_operand(condition->op, descends)), to = linear_of(op_operand(condition->op, !descends));
  return is_exact(from) && is_exact(to) &&
         linear_difference(&to, &from, -(predicate == CMPI_SLT || predicate == CMPI_SGT), margin);
}

static bool narrow_by_margin(Context *context, Op *loop, Linear margin) {
  int64_t slope = linear_remove(&margin, for_index(loop));
  FOR_EACH_TERM (term, &margin)
    if (op_defines_inside(loop, term->value)) return false;
  Linear bound = linear_constant(slope < 0);
  if ((slope != 1 && slope != -1) || !linear_add(&bound, &margin, -slope) || !is_exact(bound)) return false;
  Builder b = builder_before(context, loop);
  Use *use = &loop->operands[slope < 0];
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
    Value *left = absorb_condition(b, loop, op_operand(condition->op, 0), depth + 1);
    return build_binary(b, OP_ANDI, left, absorb_condition(b, loop, op_operand(condition->op, 1), depth + 1));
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

// Null unless it is all that has an effect in the body, and has one arm.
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

//   for j in 0..n { if (i ≥ 1 && j ≤ i) { … } }      →      if (i ≥ 1) { for j in 0..i + 1 { … } }
void absorb_branch(Rewriter *r, Op *loop) {
  bool counts_by_one = loop_is_range(loop) && !loop->result_count && value_equals(for_step(loop), 1);
  for (Op *branch; counts_by_one && (branch = only_branch(loop));) {
    Builder b = builder_before(r->context, branch);
    use_set(branch->operands, absorb_condition(&b, loop, op_operand(branch, 0), 0));
    if (!value_equals(op_operand(branch, 0), -1)) return;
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

// Whether `points` runs over one tile, and nothing else knows of the tiles.
static bool runs_over_tile(const Op *tiles, const Op *points) {
  int uses = 0;
  FOR_EACH_USE (use, for_index(tiles)) uses++;
  Value *end = for_upper(points);
  if (uses != 2 || for_lower(points) != for_index(tiles) || !value_equals(for_step(points), 1)) return false;
  if (!value_is(end, OP_MINSI)) return is_tile_end(tiles, end) && has_whole_tiles(tiles);
  int at = op_operand(end->op, 0) != for_upper(tiles);
  return value_only_use(end) && op_operand(end->op, at) == for_upper(tiles) &&
         is_tile_end(tiles, op_operand(end->op, !at));
}

static bool is_subscript(const Value *index, const Chain *chain) {
  FOR_EACH_USE (use, index)
    if ((use->owner->kind == OP_LOAD || use->owner->kind == OP_STORE) && use->owner->block == chain_body(chain) &&
        use_index(use) > access_memref_position(use->owner))
      return true;
  return false;
}

// Whether the loop over tiles may move in, past the loops of the chain before `points`.
static bool can_move_in(Rewriter *r, const Chain *chain, int points) {
  Accesses accesses;
  Op *tiles = chain->loops[0];
  // The end of the last tile must not wrap round. It cannot if the points subscript an array.
  if (!accesses_find(r->arena, tiles, &accesses) || !is_subscript(for_index(chain->loops[points]), chain)) return false;
  // Nothing between them may notice that there is no tile.
  for (int level = 0; level < points; level++)
    FOR_EACH_OP (op, op_body(chain->loops[level]))
      if (op != chain->loops[level + 1] && op_effects(op)) return false;
  if (!accesses_are_carried(&accesses, tiles, NULL)) return true;
  for (int level = 1; level < points; level++)
    if (accesses_cross(&accesses, tiles, chain->loops[level])) return false;
  return true;
}

//   for t in 0..n step 32 { for j { for i in t..min(t + 32, n) { … } } }      →      for j { for i in 0..n { … } }
bool merge_tiles(Rewriter *r, Op *tiles) {
  Chain chain = chain_of(tiles);
  int level = 1;
  while (level < chain.count && !runs_over_tile(tiles, chain.loops[level])) level++;
  if (level >= chain.count || !can_move_in(r, &chain, level)) return false;
  use_set(&chain.loops[level]->operands[0], for_lower(tiles));
  use_set(&chain.loops[level]->operands[1], for_upper(tiles));
  op_inline_block(r->context, tiles, op_body(tiles), (Value *[]){for_lower(tiles)});
  return true;
}

// Parallel loops

void serialize_if_independent(Rewriter *r, Op *parallel) {
  int rank = parallel_rank(parallel);
  if (rank > MAX_RANK || op_attr(parallel, MARK_ORDERED)) return;
  WALK_OPS (op, parallel)
    if (op->kind == OP_WHILE || op->kind == OP_PROGRAM || op_has(op, ALLOCATES)) return;
  Builder b = builder_before(r->context, parallel);
  Map copies = {.arena = r->arena};
  Op *loops[MAX_RANK] = {0};
  for (int dim = 0; dim < rank; dim++) {
    Value *index = block_argument(op_body(parallel), dim);
    Induction induction = induction_of(index);
    loops[dim] = build_for_begin(&b, induction.lower, induction.upper, induction.step, NULL, 0);
    for_index(loops[dim])->name = index->name;
    map_put(&copies, index, for_index(loops[dim]));
  }
  build_block_copy(&b, op_body(parallel), &copies);
  for (int dim = rank - 1; dim >= 0; dim--) build_for_end(&b, loops[dim], NULL);
  Accesses accesses;
  bool is_independent = loop_is_plain(loops[0]) && op_writes(parallel) && accesses_find(r->arena, loops[0], &accesses);
  for (int dim = 0; is_independent && dim < rank; dim++)
    is_independent = loop_is_range(loops[dim]) && !accesses_are_carried(&accesses, loops[dim], NULL);
  op_erase(is_independent ? parallel : loops[0]);
}
