// The scalar values that the emitter builds, and proofs about them. Equal operations are one value, so that the prover
// sees them as equal, and an operation that does not change within a statement is built before the statement's loops.
//   Y[i] = X[n - 1 - i] else X[n - 1]      →      %last = n - 1;  for i { … %last - i … %last … }
#include "frontend/notation/emitter.h"

// Proofs. The IR says most of what there is to know. The notation adds that sizes are far from overflowing, what `mod`
// gives, and what its tables hold.

// A value lies in `range`; or, if `divisor` is set, it is a remainder with the sign of the divisor.
typedef struct {
  Range range;
  Value *dividend, *divisor;
} ValueFacts;

void know_range(NotationEmitter *e, const Value *value, Range range) {
  map_put(&e->known, value, ARENA_COPY(e->arena, ValueFacts, &(ValueFacts){.range = range}, 1));
}

static void know_floored_remainder(NotationEmitter *e, const Value *result, Value *left, Value *right) {
  if (!value_is(result, OP_SELECT)) return;
  map_put(&e->known, result, ARENA_COPY(e->arena, ValueFacts, (&(ValueFacts){.dividend = left, .divisor = right}), 1));
}

static void proof_site_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  const ValueFacts *knowledge = map_get(((const ProofSite *)space)->known, variable);
  if (!knowledge) {
    value_space.define(&value_space, variable, definition);
  } else if (knowledge->divisor) {
    definition->kind = VARIABLE_REMAINDER;
    definition->left = linear_whole(knowledge->dividend);
    definition->right = linear_whole(knowledge->divisor);
  } else {
    definition->range = knowledge->range;
  }
}

// Assertions give no facts, since a later pass may move a load away from any assertion but its own.
bool proof_site_begin(ProofSite *place, const NotationEmitter *e, const Block *block, bool heeds_all) {
  bool has_skipped = false;
  place->facts.count = 0;
  for (; block != e->entry; block = block_parent(block)->block) {
    bool skips = !heeds_all && map_get(&e->tentative, block_parent(block));
    if (!skips) add_block_facts(&place->facts, block);
    has_skipped |= skips;
  }
  place->space = (IndexSpace){value_space.depth, proof_site_define, place->facts.sums, place->facts.count};
  place->known = &e->known;
  return has_skipped;
}

void proof_site_assume(ProofSite *place, const Linear *sum) {
  if (place->facts.count < MAX_SPACE_FACTS) place->facts.sums[place->facts.count++] = *sum;
  place->space.fact_count = place->facts.count;
}

// A proof that needs the condition of a tentative branch makes that branch stay.
bool prove_nonnegative(NotationEmitter *e, const Linear *sum) {
  if (!sum->count) return sum->constant >= 0;
  ProofSite place;
  bool has_more = proof_site_begin(&place, e, e->b.block, false);
  if (range_is_at_least(&place.space, sum, 0)) return true;
  if (!has_more) return false;
  proof_site_begin(&place, e, e->b.block, true);
  bool is_proved = range_is_at_least(&place.space, sum, 0);
  e->unsafe_ops += is_proved;
  return is_proved;
}

bool prove_order(NotationEmitter *e, Value *low, int64_t gap, Value *high) {
  Linear from = linear_whole(low), to = linear_whole(high), room;
  return linear_difference(&to, &from, -gap, &room) && prove_nonnegative(e, &room);
}

bool prove_inside_unless_empty(const NotationEmitter *e, Value *subscript, Value *size) {
  Linear position = linear_whole(subscript), last = linear_whole(size), room;
  ProofSite place;
  proof_site_begin(&place, e, e->b.block, true);
  if (!linear_add_constant(&last, -1) || !linear_difference(&last, &position, 0, &room)) return false;
  proof_site_assume(&place, &last);
  return range_is_at_least(&place.space, &position, 0) && range_is_at_least(&place.space, &room, 0);
}

// Shared values

enum { MAX_SHARED_OPERANDS = 3 };

Builder builder_before_nest(const NotationEmitter *e, Block *block) {
  return (Builder){e->b.context, block, block == e->b.block ? NULL : block->last, e->b.loc};
}

static bool is_around_builder(const NotationEmitter *e, const Block *block) {
  const Block *around = e->b.block;
  while (around != block && around != e->entry) around = block_parent(around)->block;
  return around == block;
}

static bool is_the_same_throughout_nest(const NotationEmitter *e, const Op *op) {
  int depth = block_depth(e->nest);
  for (int i = 0; i < op->operand_count; i++)
    if (block_depth(value_block(op_operand(op, i))) > depth) return false;
  return !op_own_effects(op);
}

// Takes a new op of one result. Replaces it by an equal op that is in scope, or else hoists it. Returns the value that
// stands for its result.
static Value *share(NotationEmitter *e, Op *op) {
  intptr_t words[3 + MAX_SHARED_OPERANDS] = {op->kind, (intptr_t)op->attrs, (intptr_t)op->results->type};
  for (int i = 0; i < op->operand_count; i++) words[3 + i] = (intptr_t)op_operand(op, i);
  const void *key = intern_bytes(e->b.context, words, sizeof words);
  Value *earlier = map_get(&e->shared, key);
  if (earlier && is_around_builder(e, earlier->op->block)) {
    op_replace(op, &earlier);
    return earlier;
  }
  map_put(&e->shared, key, op->results);
  e->unsafe_ops += op_own_effects(op) != 0;
  if (!op->operand_count && op != e->entry->first)
    op_move(op, e->entry, e->entry->first);
  else if (e->nest && e->nest != op->block && is_the_same_throughout_nest(e, op))
    op_move(op, e->nest, e->nest->last);
  return op->results;
}

Value *share_since(NotationEmitter *e, const Op *mark, Value *result) {
  for (Op *op = mark ? mark->next : e->b.block->first, *next; op; op = next) {
    next = op->next;
    e->unsafe_ops += op->kind == OP_ASSERT;
    if (!op->result_count) continue;
    Value *shared = share(e, op);
    if (result == op->results) result = shared;
  }
  return result;
}

// Shares the ops that the expression `built` makes. The comma takes the mark before that expression runs.
#define SHARED(e, built) ((e)->mark = (e)->b.block->last, share_marked(e, built))
static Value *share_marked(NotationEmitter *e, Value *result) { return share_since(e, e->mark, result); }

Value *emit_constant(NotationEmitter *e, const Type *type, Scalar bits) {
  return SHARED(e, build_constant(&e->b, type, bits));
}

Value *emit_index(NotationEmitter *e, int64_t value) { return emit_constant(e, type_index(e->b.context), value); }

Value *emit_size(NotationEmitter *e, const Invariant *size) {
  return size->name ? size->value : emit_index(e, size->number);
}

Value *emit_binary(NotationEmitter *e, OpKind kind, Value *left, Value *right) {
  return SHARED(e, build_binary(&e->b, kind, left, right));
}

Value *emit_compare(NotationEmitter *e, IntPredicate predicate, Value *left, Value *right) {
  return SHARED(e, build_compare(&e->b, predicate, left, right));
}

Value *emit_arithmetic(NotationEmitter *e, const Operation *operation, const ScalarType *type, Value **operands,
                       int count) {
  Value *result = SHARED(e, emit_operation(&e->b, operation, type, operands, count));
  if (operation->is_floored && type_family(type) == FAMILY_SIGNED)
    know_floored_remainder(e, result, operands[0], operands[1]);
  return result;
}

Value *emit_converted(NotationEmitter *e, Value *value, const ScalarType *from, const ScalarType *to) {
  return SHARED(e, emit_conversion(&e->b, value, from, to));
}

// Guards

TentativeBranch begin_guard(NotationEmitter *e, Value *condition, const Type *type) {
  Op *branch = build_if_begin(&e->b, condition, &type, type != NULL);
  map_put(&e->tentative, branch, branch);
  return (TentativeBranch){branch, e->unsafe_ops};
}

Value *end_guard(NotationEmitter *e, TentativeBranch guard, Value *otherwise) {
  Op *branch = guard.branch;
  build_if_end(&e->b, branch, &otherwise);
  if (e->unsafe_ops != guard.unsafe_ops) return branch->results;
  Builder before = builder_before(e->b.context, branch);
  Value *operands[3] = {if_condition(branch)};
  int count = 1;
  FOR_EACH_CHILD_BLOCK (arm, branch) {
    inline_block(&before, arm, NULL);
    if (branch->result_count) operands[count++] = block_yielded(arm, 0);
  }
  op_erase(branch);
  return count > 1 ? SHARED(e, build_select(&e->b, operands[0], operands[1], operands[2])) : NULL;
}
