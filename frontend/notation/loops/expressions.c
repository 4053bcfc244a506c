// Terms as scalar ops. Equal operations are one value, so that the prover sees them as equal. What could fault is
// evaluated only where the program asks for it, under `scf.if`; all else is straight-line code with selects.
#include "frontend/notation/loops/emitter.h"
#include "sair/analysis/analysis.h"

enum { MAX_SHARED_OPERANDS = 3 };

Builder builder_before_nest(const Emitter *e, Block *block) {
  return (Builder){e->b.context, block, block == e->b.block ? NULL : block->last, e->b.loc};
}

static bool is_around_builder(const Emitter *e, const Block *block) {
  const Block *around = e->b.block;
  while (around != block && around != e->entry) around = block_parent(around)->block;
  return around == block;
}

static bool is_the_same_throughout_nest(const Emitter *e, const Op *op) {
  int depth = block_depth(e->nest);
  for (int i = 0; i < op->operand_count; i++)
    if (block_depth(value_block(op_operand(op, i))) > depth) return false;
  return !op_own_effects(op);
}

// Returns the value that stands for a new op of one result.
static Value *share(Emitter *e, Op *op) {
  intptr_t words[3 + MAX_SHARED_OPERANDS] = {op->kind, (intptr_t)op->attrs, (intptr_t)op->results->type};
  for (int i = 0; i < op->operand_count; i++) words[3 + i] = (intptr_t)op_operand(op, i);
  const void *key = intern_bytes(e->b.context, words, sizeof words);
  Value *earlier = map_get(&e->shared, key);
  if (earlier && is_around_builder(e, earlier->op->block)) {
    op_replace(op, &earlier);
    return earlier;
  }
  map_put(&e->shared, key, op->results);
  e->risks += op_own_effects(op) != 0;
  if (!op->operand_count && op != e->entry->first)
    op_move(op, e->entry, e->entry->first);
  else if (e->nest && e->nest != op->block && is_the_same_throughout_nest(e, op))
    op_move(op, e->nest, e->nest->last);
  return op->results;
}

// Shares the ops that have been built after `mark`, which may be null, and returns what stands for `result`.
static Value *share_since(Emitter *e, const Op *mark, Value *result) {
  for (Op *op = mark ? mark->next : e->b.block->first, *next; op; op = next) {
    next = op->next;
    e->risks += op->kind == OP_ASSERT;
    if (!op->result_count) continue;
    Value *shared = share(e, op);
    if (result == op->results) result = shared;
  }
  return result;
}

// C leaves the order of arguments open, so this takes the mark first.
#define SHARED(e, built) ((e)->mark = (e)->b.block->last, share_marked(e, built))
static Value *share_marked(Emitter *e, Value *result) { return share_since(e, e->mark, result); }

Value *emit_constant(Emitter *e, const Type *type, Scalar bits) { return SHARED(e, build_constant(&e->b, type, bits)); }

Value *emit_index(Emitter *e, int64_t value) { return emit_constant(e, type_index(e->b.context), value); }

Value *emit_binary(Emitter *e, OpKind kind, Value *left, Value *right) {
  return SHARED(e, build_binary(&e->b, kind, left, right));
}

Value *emit_compare(Emitter *e, IntPredicate predicate, Value *left, Value *right) {
  return SHARED(e, build_compare(&e->b, predicate, left, right));
}

Value *emit_arithmetic(Emitter *e, const Operation *operation, const ScalarType *type, Value **operands, int count) {
  Value *result = SHARED(e, emit_operation(&e->b, operation, type, operands, count));
  if (operation->is_floored && type_family(type) == FAMILY_SIGNED)
    know_floored_remainder(e, result, operands[0], operands[1]);
  return result;
}

Value *emit_converted(Emitter *e, Value *value, const ScalarType *from, const ScalarType *to) {
  return SHARED(e, emit_conversion(&e->b, value, from, to));
}

Guard begin_guard(Emitter *e, Value *condition, const Type *type) {
  Op *branch = build_if_begin(&e->b, condition, &type, type != NULL);
  map_put(&e->tentative, branch, branch);
  return (Guard){branch, e->risks};
}

Value *end_guard(Emitter *e, Guard guard, Value *otherwise) {
  Op *branch = guard.branch;
  build_if_end(&e->b, branch, &otherwise);
  if (e->risks != guard.risks) return branch->results;
  Builder before = builder_before(e->b.context, branch);
  Value *operands[3] = {op_operand(branch, 0)};
  int count = 1;
  FOR_EACH_CHILD_BLOCK (arm, branch) {
    const Op *yield = inline_block(&before, arm, NULL);
    if (branch->result_count) operands[count++] = op_operand(yield, 0);
  }
  op_erase(branch);
  return count > 1 ? SHARED(e, build_select(&e->b, operands[0], operands[1], operands[2])) : NULL;
}

static Value *emit_choice(Emitter *e, const Term *choice) {
  Guard guard = begin_guard(e, emit_term(e, choice->operands[0]), choice->type->ir);
  Value *if_true = emit_term(e, choice->operands[1]);
  build_else(&e->b, guard.branch, &if_true);
  return end_guard(e, guard, emit_term(e, choice->operands[2]));
}

static Accumulators emit_loops(Emitter *e, const Term *reduction, Index *const *indices, int count,
                               Accumulators carried) {
  if (!count) return emit_accumulation(&e->b, reduction, carried, emit_term(e, reduction->operands[0]));
  Index *index = *indices;
  Value *lower = emit_term(e, index->lower), *upper = emit_term(e, index->upper), *hidden = index->coordinate;
  if (!carried.count) {
    const Op *mark = e->b.block->last;
    carried = emit_identity(&e->b, reduction, lower);
    carried.values[0] = share_since(e, mark, carried.values[0]);
  }
  Op *loop = begin_loop(e, index, lower, upper, carried.values, carried.count);
  for (int i = 0; i < carried.count; i++) {
    carried.values[i] = for_carried(loop, i);
    carried.values[i]->name = i ? "position" : reduction->operation.spelling;
  }
  carried = emit_loops(e, reduction, indices + 1, count - 1, carried);
  build_for_end(&e->b, loop, carried.values);
  index->coordinate = hidden;
  for (int i = 0; i < carried.count; i++) carried.values[i] = op_result(loop, i);
  return carried;
}

static Value *emit_reduction(Emitter *e, const Term *reduction, Index *innermost, IndexSet set) {
  Index *indices[MAX_RANK];
  Accumulators last = emit_loops(e, reduction, indices, list_indices(innermost, set, indices), (Accumulators){0});
  return last.values[last.count - 1];
}

IndexSet with_needed_indices(const Index *innermost, IndexSet set) {
  for (const Index *index = innermost; index; index = index->outer)
    if (set & index_bit(index)) set |= range_mentions(index);
  return set;
}

Value *emit_outermost_bound(Emitter *e, const Index *index, bool is_upper) {
  Term *bound = is_upper ? index->upper : index->lower;
  Term extreme = {TERM_REDUCTION, .count = 1, .operands = &bound,
                  .operation = {is_upper ? "end" : "start", {is_upper ? OP_MAXSI : OP_MINSI}}};
  if (!bound->mentions) return emit_term(e, bound);
  return emit_reduction(e, &extreme, index->outer, with_needed_indices(index->outer, bound->mentions));
}

static Value *emit_chain(Emitter *e, const Term *chain) {
  Value *operands[2] = {emit_term(e, chain->operands[0])};
  for (int i = 1; i < chain->count; i++) {
    const Link *link = &chain->links[i - 1];
    operands[1] = emit_term(e, chain->operands[i]);
    e->b.loc = link->loc;
    operands[0] = emit_arithmetic(e, link->operation, chain->type, operands, 2);
  }
  return operands[0];
}

static Value *emit_located(Emitter *e, const Term *term) {
  Value *operands[3] = {0};
  switch (term->kind) {
  case TERM_LITERAL: return emit_constant(e, term->type->ir, term->bits);
  case TERM_INVARIANT: return emit_size(e, term->invariant);
  case TERM_INDEX: return term->index->coordinate;
  case TERM_ACCESS: return emit_element(e, term);
  case TERM_CONVERSION: return emit_converted(e, emit_term(e, term->operands[0]), term->operands[0]->type, term->type);
  case TERM_CHAIN: return emit_chain(e, term);
  case TERM_CHOICE: return emit_choice(e, term);
  case TERM_REDUCTION: return emit_reduction(e, term, term->index, reduced_indices(term));
  case TERM_CALL: return emit_call(e, term);
  default:
    for (int i = 0; i < term->count; i++) operands[i] = emit_term(e, term->operands[i]);
    return emit_arithmetic(e, &term->operation, term->operands[0]->type, operands, term->count);
  }
}

static Value *read_lifted(Emitter *e, const Array *copy) {
  Value *coordinates[MAX_RANK];
  for (int dim = 0; dim < copy->rank; dim++) coordinates[dim] = copy->dims[dim]->coordinate;
  return copy->rank ? emit_load(e, copy, copy->memref, coordinates) : copy->value;
}

Value *emit_term(Emitter *e, const Term *term) {
  if (term->frozen && *term->frozen) return *term->frozen;
  e->tally->inlined_terms += e->open_calls > 0;
  const Array *copy = map_get(&e->lifted, term);
  Location outer = e->b.loc;
  if (term->loc.source) e->b.loc = term->loc;
  Value *value = copy ? read_lifted(e, copy) : emit_located(e, term);
  e->b.loc = outer;
  return value;
}
