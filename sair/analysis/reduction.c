// Recognises reductions by following an accumulator forwards through a body. All that the accumulator reaches must be
// one chain of *links*: ops that apply the same operator, and whose other operands it does not reach. The chain must
// end in the accumulator's own result.
//   %a = addf %acc, %x;   %next = addf %a, %y        is a sum, with two links
//   %a = mulf %acc, %x;   %next = addf %a, %y        mixes operators, and is no reduction
#include "sair/analysis/reduction.h"

#include <math.h>

#define NO_OPERATOR OP_UNREGISTERED

static Scalar identity_of(OpKind combine, const Type *type, bool by_comparison) {
  if (by_comparison && combine == OP_MAXNUMF) combine = OP_MAXIMUMF;
  if (by_comparison && combine == OP_MINNUMF) combine = OP_MINIMUMF;
  return combiner_identity(combine, type);
}

// The operator by which `op` folds something into its operand at `position`.
static OpKind operator_of(const Op *op, int position) {
  switch (op->kind) {
  case OP_SUBI: return position == 0 ? OP_ADDI : NO_OPERATOR;
  case OP_COMPLEX_ADD: return OP_ADDF;
  case OP_COMPLEX_SUB:
  case OP_SUBF: return position == 0 ? OP_ADDF : NO_OPERATOR;
  case OP_VECTOR_REDUCTION: return position == 1 ? vector_reduction_combiner(op) : NO_OPERATOR;
  case OP_FMA: return position == 2 ? OP_ADDF : NO_OPERATOR;
  default: return op_has(op, COMMUTES) ? op->kind : NO_OPERATOR; // Each op that commutes is associative too.
  }
}

// A min or max that is spelled `select(candidate > held, candidate, held)`, in any of its arrangements.
typedef struct {
  OpKind combine;
  bool replaces_if, last_tie_wins;
} SelectExtremum;

// What a comparison such as `left < right` says. The predicates that hold for a NaN are the negations of those that do
// not.
typedef struct {
  OpKind left_wins, right_wins;
  bool strict, holds_for_nan;
} PredicateMeaning;

static PredicateMeaning predicate_meaning(const Op *compare) {
  static const PredicateMeaning integers[CMPI_UGE + 1] = {
      [CMPI_SLT] = {OP_MINSI, OP_MAXSI, true, false}, [CMPI_SLE] = {OP_MINSI, OP_MAXSI, false, false},
      [CMPI_SGT] = {OP_MAXSI, OP_MINSI, true, false}, [CMPI_SGE] = {OP_MAXSI, OP_MINSI, false, false},
      [CMPI_ULT] = {OP_MINUI, OP_MAXUI, true, false}, [CMPI_ULE] = {OP_MINUI, OP_MAXUI, false, false},
      [CMPI_UGT] = {OP_MAXUI, OP_MINUI, true, false}, [CMPI_UGE] = {OP_MAXUI, OP_MINUI, false, false}};
  static const PredicateMeaning floats[CMPF_TRUE + 1] = {
      [CMPF_OLT] = {OP_MINNUMF, OP_MAXNUMF, true, false}, [CMPF_OLE] = {OP_MINNUMF, OP_MAXNUMF, false, false},
      [CMPF_OGT] = {OP_MAXNUMF, OP_MINNUMF, true, false}, [CMPF_OGE] = {OP_MAXNUMF, OP_MINNUMF, false, false},
      [CMPF_ULT] = {OP_MINNUMF, OP_MAXNUMF, true, true},  [CMPF_ULE] = {OP_MINNUMF, OP_MAXNUMF, false, true},
      [CMPF_UGT] = {OP_MAXNUMF, OP_MINNUMF, true, true},  [CMPF_UGE] = {OP_MAXNUMF, OP_MINNUMF, false, true}};
  return (compare->kind == OP_CMPI ? integers : floats)[compare_predicate(compare)];
}

static bool is_comparison(const Op *op) { return op && (op->kind == OP_CMPI || op->kind == OP_CMPF); }

// The min or max that `select` applies to `held`, if any. One that lets a NaN replace `held` forgets all that came
// before, so it depends on order, and does not count.
static SelectExtremum select_extremum(const Op *select, const Value *held) {
  const Op *compare = select_condition(select)->op;
  if (!is_comparison(compare)) return (SelectExtremum){0};
  bool replaces_if = select_arm(select, false) == held;
  Value *candidate = select_arm(select, replaces_if);
  int held_at = op_rhs(compare) == held;
  if (select_arm(select, !replaces_if) != held || op_operand(compare, held_at) != held ||
      op_operand(compare, !held_at) != candidate)
    return (SelectExtremum){0};
  PredicateMeaning meaning = predicate_meaning(compare);
  if (compare->kind == OP_CMPF && meaning.holds_for_nan == replaces_if) return (SelectExtremum){0};
  bool picks_left = select_arm(select, true) == op_lhs(compare);
  return (SelectExtremum){picks_left ? meaning.left_wins : meaning.right_wins, replaces_if,
                          meaning.strict != replaces_if};
}

// The values that an accumulator reaches.
typedef struct {
  Arena *arena;
  Map members;
  ValueList order;
  Reduction reduction;
} AccumulatorChain;

static bool chain_has(const AccumulatorChain *chain, const Value *value) { return map_get(&chain->members, value); }

static void chain_add(AccumulatorChain *chain, Value *value) {
  if (chain_has(chain, value)) return;
  map_put(&chain->members, value, value);
  VEC_PUSH(chain->arena, &chain->order, value);
}

static bool is_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_AFFINE_FOR; }
static bool is_branch(const Op *op) { return op->kind == OP_IF || op->kind == OP_AFFINE_IF; }
static int first_init(const Op *loop) { return loop->operand_count - loop->result_count; }

// False if the accumulator reaches anything but element-wise ops, what branches and loops pass on, and `end`.
static bool chain_grow(AccumulatorChain *chain, const Use *end) {
  for (int i = 0; i < chain->order.count; i++) {
    FOR_EACH_USE (use, chain->order.items[i]) {
      Op *user = use->owner;
      if (use == end) continue;
      if (op_has(user, ELEMENTWISE) || user->kind == OP_VECTOR_REDUCTION || user->kind == OP_COMPLEX_ADD ||
          user->kind == OP_COMPLEX_SUB)
        chain_add(chain, op_result(user, 0));
      else if (is_loop(user) && use_index(use) >= first_init(user))
        chain_add(chain, for_carried(user, use_index(use) - first_init(user)));
      else if (op_has(user, TERMINATOR) && user != end->owner &&
               (is_branch(op_parent(user)) || is_loop(op_parent(user))))
        chain_add(chain, op_result(op_parent(user), use_index(use)));
      else
        return false;
    }
  }
  return chain_has(chain, end->value);
}

static bool chain_agrees(AccumulatorChain *chain, OpKind combine, bool by_comparison) {
  Reduction *reduction = &chain->reduction;
  if (reduction->combine == NO_OPERATOR) {
    reduction->combine = combine;
    reduction->by_comparison = by_comparison;
  }
  return combine != NO_OPERATOR && reduction->combine == combine && reduction->by_comparison == by_comparison;
}

// The position of the one operand that is in the chain, or -1.
static int only_member(const AccumulatorChain *chain, const Op *op) {
  int found = -1;
  for (int i = 0; i < op->operand_count; i++) {
    if (!chain_has(chain, op_operand(op, i))) continue;
    if (found >= 0) return -1;
    found = i;
  }
  return found;
}

static bool only_feeds_conditions(const Value *value) {
  FOR_EACH_USE (use, value)
    if (use->owner->kind != OP_SELECT || use != select_condition_use(use->owner)) return false;
  return true;
}

static bool select_is_link(AccumulatorChain *chain, const Op *select) {
  bool first = chain_has(chain, select_arm(select, true)), second = chain_has(chain, select_arm(select, false));
  if (!chain_has(chain, select_condition(select))) return first && second;
  return first != second && chain_agrees(chain, select_extremum(select, select_arm(select, first)).combine,
                                         type_is_float(chain->reduction.type));
}

static bool loop_is_link(const AccumulatorChain *chain, const Op *loop, int index) {
  return chain_has(chain, for_carried(loop, index)) && chain_has(chain, for_yielded(loop, index));
}

static bool value_is_link(AccumulatorChain *chain, const Value *value) {
  Op *op = value->op;
  if (!op) return loop_is_link(chain, block_parent(value->block), value->index - 1);
  if (is_loop(op)) return loop_is_link(chain, op, value->index);
  if (is_branch(op))
    return chain_has(chain, block_yielded(if_then(op), value->index)) &&
           chain_has(chain, block_yielded(if_else(op), value->index));
  if (op->kind == OP_SELECT) return select_is_link(chain, op);
  if (is_comparison(op)) return only_feeds_conditions(value); // Those selects are checked themselves.
  VEC_PUSH(chain->arena, &chain->reduction.links, op);
  int position = only_member(chain, op);
  return position >= 0 && chain_agrees(chain, operator_of(op, position), false);
}

Reduction reduction_between(Arena *arena, Value *accumulator, const Use *end) {
  AccumulatorChain chain = {
      .arena = arena, .members = {.arena = arena}, .reduction = {.type = type_part(accumulator->type)}};
  chain_add(&chain, accumulator);
  if (!chain_grow(&chain, end)) return (Reduction){0};
  for (int i = 1; i < chain.order.count; i++)
    if (!value_is_link(&chain, chain.order.items[i])) return (Reduction){0};
  // A fold that keeps its accumulator is a sum of nothing. Folding `acc + 0` must not make a marked loop illegal.
  if (chain.reduction.combine == NO_OPERATOR)
    chain.reduction.combine = type_is_float(type_element(accumulator->type)) ? OP_ADDF : OP_ADDI;
  chain.reduction.kind = REDUCTION_PLAIN;
  chain.reduction.identity =
      identity_of(chain.reduction.combine, type_element(accumulator->type), chain.reduction.by_comparison);
  return chain.reduction;
}

bool loop_carries_sum(Arena *arena, const Op *loop, int init, CarriedSum *sum) {
  const Block *first = op_body(loop), *body = loop->regions[loop->region_count - 1].first;
  const Use *end = block_yielded_use(body, init);
  if (!type_is_float(type_element(end->value->type))) return false;
  *sum = (CarriedSum){.init = init, .result = init};
  if (loop->kind == OP_FOR) {
    sum->body = reduction_between(arena, for_carried(loop, init), end);
    return reduction_sums_floats(&sum->body);
  }
  for (sum->result = 0; sum->result < loop->result_count; sum->result++) {
    if (op_result(loop, sum->result)->type != end->value->type) continue;
    sum->before = reduction_between(arena, block_argument(first, init), while_forwarded_use(loop, sum->result));
    if (sum->before.combine != OP_ADDF) continue;
    sum->body = reduction_between(arena, block_argument(body, sum->result), end);
    return sum->body.combine == OP_ADDF && sum->before.links.count + sum->body.links.count;
  }
  return false;
}

static int use_count(const Value *value) {
  int count = 0;
  FOR_EACH_USE (use, value) count++;
  return count;
}

// The result that `select` computes, if it keeps that result's accumulator unless `replaces_if`, and neither has
// another use. Otherwise -1.
static int selected_result(const Op *op, Value *const *accumulators, const Op *select, bool replaces_if) {
  const Use *use = select->kind == OP_SELECT ? op_result(select, 0)->first_use : NULL;
  if (!use || use->next || use->owner != op_body(op)->last) return -1;
  return accumulators[use_index(use)] == select_arm(select, !replaces_if) ? use_index(use) : -1;
}

//   %better = cmpf ogt, %x, %best      %next_best = select %better, %x, %best      %next_at = select %better, %j, %at
static void match_key(const Op *op, Value *const *accumulators, int key, Reduction *reductions) {
  const Op *select = body_result(op, key)->op;
  if (!select || select->kind != OP_SELECT || use_count(accumulators[key]) != 2) return;
  SelectExtremum choice = select_extremum(select, accumulators[key]);
  Value *comparison = select_condition(select);
  if (choice.combine == NO_OPERATOR || !only_feeds_conditions(comparison)) return;
  FOR_EACH_USE (use, comparison) {
    int result = selected_result(op, accumulators, use->owner, choice.replaces_if);
    if (result < 0 || (result != key && use_count(accumulators[result]) != 1)) return;
  }
  FOR_EACH_USE (use, comparison) {
    int result = selected_result(op, accumulators, use->owner, choice.replaces_if);
    reductions[result] = (Reduction){.kind = result == key ? REDUCTION_KEY : REDUCTION_PAYLOAD,
                                     .type = accumulators[result]->type,
                                     .combine = result == key ? choice.combine : NO_OPERATOR,
                                     .by_comparison = result == key && type_is_float(accumulators[key]->type),
                                     .key = key,
                                     .comparison = comparison,
                                     .replaces_if = choice.replaces_if,
                                     .last_tie_wins = choice.last_tie_wins};
  }
}

const Reduction *reductions_find(Arena *arena, const Op *op, const int *accumulators) {
  Reduction *reductions = ARENA_NEW(arena, Reduction, op->result_count);
  Value **arguments = ARENA_NEW(arena, Value *, op->result_count);
  for (int r = 0; r < op->result_count; r++) {
    int input = accumulators ? accumulators[r] : r;
    if (input >= 0 && type_is_number(body_input(op, input)->type)) arguments[r] = body_input(op, input);
    if (arguments[r]) reductions[r] = reduction_between(arena, arguments[r], block_yielded_use(op_body(op), r));
  }
  for (int r = 0; r < op->result_count; r++)
    if (arguments[r] && !reductions[r].kind) match_key(op, arguments, r, reductions);
  for (Reduction *found = reductions; found < reductions + op->result_count; found++)
    if (found->kind > REDUCTION_PLAIN) found->identity = identity_of(found->combine, found->type, found->by_comparison);
  return reductions;
}

Value *reduction_improves(Builder *b, const Reduction *key, Value *total, Value *partial) {
  static const int predicates[OP_KIND_COUNT] = {
      [OP_MINSI] = CMPI_SLT, [OP_MAXSI] = CMPI_SGT,   [OP_MINUI] = CMPI_ULT,
      [OP_MAXUI] = CMPI_UGT, [OP_MINNUMF] = CMPF_OLT, [OP_MAXNUMF] = CMPF_OGT};
  return build_compare(b, predicates[key->combine], partial, total);
}

Value *reduction_combine(Builder *b, const Reduction *reduction, Value *total, Value *partial) {
  if (!reduction->by_comparison) return build_binary(b, reduction->combine, total, partial);
  return build_select(b, reduction_improves(b, reduction, total, partial), partial, total);
}

// Kahan's step. Once the total is infinite, nothing is lost, though the difference is NaN.
void build_compensated_sum(Builder *b, Value **total, Value **block) {
  Value *sum = build_binary(b, OP_ADDF, *total, *block);
  Value *lost = build_binary(b, OP_SUBF, *block, build_binary(b, OP_SUBF, sum, *total));
  Value *size = build_unary(b, OP_ABSF, lost);
  Value *is_finite = build_compare(b, CMPF_OLT, size, build_float(b, sum->type, INFINITY));
  *block = build_select(b, is_finite, lost, build_float(b, sum->type, 0));
  *total = sum;
}
