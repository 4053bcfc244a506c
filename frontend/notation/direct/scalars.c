// Terms as scalar ops. What could fault is evaluated only where the program asks for it, under `scf.if`; all else is
// straight-line code with selects.
#include "frontend/notation/direct/bounds.h"

static Value *outer_value(Emitter *e, Value *value) {
  Scalar bits;
  if (value_constant(value, &bits)) return build_constant(&e->b, value->type, bits);
  return e->body ? body_capture(e->body, value) : value;
}

// Ends the `scf.if` that is being built: with `if_true` in its first arm, and `if_false` evaluated in its second.
static Value *finish_branch(Emitter *e, Op *branch, Value *if_true, const Term *if_false) {
  build_else(&e->b, branch, &if_true);
  Value *otherwise = direct_term(e, if_false);
  build_if_end(&e->b, branch, &otherwise);
  return op_result(branch, 0);
}

static Value *emit_choice(Emitter *e, const Term *choice) {
  const Term *if_true = choice->operands[1], *if_false = choice->operands[2];
  Value *condition = direct_term(e, choice->operands[0]);
  if (if_true->may_fault || if_false->may_fault) {
    Op *branch = build_if_begin(&e->b, condition, &choice->type->ir, 1);
    return finish_branch(e, branch, direct_term(e, if_true), if_false);
  }
  Value *first = direct_term(e, if_true), *second = direct_term(e, if_false);
  return build_select(&e->b, condition, first, second);
}

Value *emit_bound_at(Emitter *e, const Array *array, const Term *bound, Value *const *subscripts) {
  Value *saved[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++) {
    saved[dim] = array->dims[dim]->coordinate;
    array->dims[dim]->coordinate = subscripts[dim];
  }
  Value *value = direct_term(e, bound);
  for (int dim = 0; dim < array->rank; dim++) array->dims[dim]->coordinate = saved[dim];
  return value;
}

static Value *compare_to_bound(Emitter *e, const Term *access, Value *const *subscripts, int dim, bool is_upper) {
  const Index *range = access->array->dims[dim];
  if (!((is_upper ? access->may_be_high : access->may_be_low) >> dim & 1)) return build_bool(&e->b, true);
  Value *bound = emit_bound_at(e, access->array, is_upper ? range->upper : range->lower, subscripts);
  return build_compare(&e->b, is_upper ? CMPI_SLT : CMPI_SGE, subscripts[dim], bound);
}

static void assert_inside(Emitter *e, const Term *access, Value *const *subscripts) {
  for (int dim = 0; dim < access->count; dim++) assert_subscript(e, access, dim, subscripts);
}

// A bound that reads data can be evaluated only once the earlier subscripts are known to be inside.
static Value *emit_is_inside(Emitter *e, const Term *access, Value *const *subscripts) {
  Builder *b = &e->b;
  Value *no = build_bool(b, false), *inside = build_bool(b, true);
  for (int dim = 0; dim < access->count; dim++) {
    const Term *lower = access->array->dims[dim]->lower, *upper = access->array->dims[dim]->upper;
    bool is_guarded = lower->reads_data || upper->reads_data || lower->may_fault || upper->may_fault;
    Op *guard = is_guarded ? build_if_begin(b, inside, &no->type, 1) : NULL;
    for (int is_upper = 0; is_upper < 2; is_upper++)
      inside = build_binary(b, OP_ANDI, inside, compare_to_bound(e, access, subscripts, dim, is_upper));
    if (!guard) continue;
    build_else(b, guard, &inside);
    build_if_end(b, guard, &no);
    inside = op_result(guard, 0);
  }
  return inside;
}

static void emit_subscripts(Emitter *e, const Term *access, Value **subscripts) {
  for (int dim = 0; dim < access->count; dim++) subscripts[dim] = direct_term(e, access->operands[dim]);
}

// Turns coordinates into positions, and returns the memref that they index.
static Value *locate(Emitter *e, const Term *access, Value **subscripts) {
  const Array *array = access->array;
  for (int dim = 0; dim < access->count; dim++)
    if (array->bases[dim])
      subscripts[dim] = build_binary(&e->b, OP_SUBI, subscripts[dim], outer_value(e, array->bases[dim]));
  return outer_value(e, access->fetch == FETCH_SNAPSHOT ? array->snapshot : array->memref);
}

// A temporary's dimensions are the indices of its statement, so their coordinates are the point being computed.
static void assert_computed(Builder *b, const Array *array, Value *const *subscripts) {
  Value *is_earlier = build_bool(b, false);
  for (int dim = array->rank; dim--;) {
    Value *here = array->dims[dim]->coordinate;
    is_earlier = build_binary(b, OP_ANDI, is_earlier, build_compare(b, CMPI_EQ, subscripts[dim], here));
    is_earlier = build_binary(b, OP_ORI, is_earlier, build_compare(b, CMPI_SLT, subscripts[dim], here));
  }
  build_assert(b, is_earlier, arena_printf(b->context->arena, "this element of %s is not computed yet", array->name));
}

static Value *fetch(Emitter *e, const Term *access, Value **subscripts) {
  if (access->may_be_early) assert_computed(&e->b, access->array, subscripts);
  bool is_input = access->fetch == FETCH_OPERAND || access->fetch == FETCH_CARRIED;
  Value *element = is_input ? body_read(e->body, access) : build_load(&e->b, locate(e, access, subscripts), subscripts);
  if (!is_input) element->op->is_in_bounds = true;
  return emit_conversion(&e->b, element, access->array->element, access->type);
}

static Value *emit_access(Emitter *e, const Term *access) {
  Value *subscripts[MAX_RANK] = {0};
  bool is_inside = !access->may_be_low && !access->may_be_high;
  if (!is_inside || access->fetch != FETCH_CARRIED) emit_subscripts(e, access, subscripts);
  if (is_inside || !access->fallback) {
    assert_inside(e, access, subscripts);
    return fetch(e, access, subscripts);
  }
  Op *branch = build_if_begin(&e->b, emit_is_inside(e, access, subscripts), &access->type->ir, 1);
  return finish_branch(e, branch, fetch(e, access, subscripts), access->fallback);
}

void direct_store(Emitter *e, const Term *access, Value *value) {
  Value *subscripts[MAX_RANK] = {0};
  emit_subscripts(e, access, subscripts);
  assert_inside(e, access, subscripts);
  build_store(&e->b, value, locate(e, access, subscripts), subscripts)->is_in_bounds = true;
}

static Accumulators emit_loops(Emitter *e, const Term *reduction, Index *const *indices, int count,
                               Accumulators carried) {
  if (!count) return emit_accumulation(&e->b, reduction, carried, direct_term(e, reduction->operands[0]));
  Index *index = *indices;
  Value *lower = direct_term(e, index->lower), *upper = direct_term(e, index->upper);
  if (!carried.count) carried = emit_identity(&e->b, reduction, lower);
  Op *loop = build_for_begin(&e->b, lower, upper, build_index(&e->b, 1), carried.values, carried.count);
  index->coordinate = for_index(loop);
  index->coordinate->name = index->name;
  for (int i = 0; i < carried.count; i++) carried.values[i] = for_carried(loop, i);
  carried = emit_loops(e, reduction, indices + 1, count - 1, carried);
  build_for_end(&e->b, loop, carried.values);
  for (int i = 0; i < carried.count; i++) carried.values[i] = op_result(loop, i);
  return carried;
}

static Value *emit_loop_nest(Emitter *e, const Term *reduction, Index *innermost, IndexSet set) {
  Index *indices[MAX_RANK];
  Accumulators last = emit_loops(e, reduction, indices, list_indices(innermost, set, indices), (Accumulators){0});
  return last.values[last.count - 1];
}

Value *direct_outermost_bound(Builder *b, const Index *index, bool is_upper) {
  Emitter e = {.b = *b};
  Term *bound = is_upper ? index->upper : index->lower;
  Term extreme = {TERM_REDUCTION, .count = 1, .operands = &bound,
                  .operation = {.kinds = {is_upper ? OP_MAXSI : OP_MINSI}}};
  return bound->uses ? emit_loop_nest(&e, &extreme, index->outer, bound->uses) : direct_term(&e, bound);
}

static Value *emit_chain(Emitter *e, const Term *chain) {
  Value *operands[2] = {direct_term(e, chain->operands[0])};
  for (int i = 1; i < chain->count; i++) {
    const Link *link = &chain->links[i - 1];
    operands[1] = direct_term(e, chain->operands[i]);
    e->b.loc = link->loc;
    operands[0] = emit_operation(&e->b, link->operation, chain->type, operands, 2);
  }
  return operands[0];
}

static Value *emit_located(Emitter *e, const Term *term) {
  Value *operands[3];
  switch (term->kind) {
  case TERM_LITERAL: return build_constant(&e->b, term->type->ir, term->bits);
  case TERM_INVARIANT: return outer_value(e, term->invariant->value);
  case TERM_INDEX: return term->index->coordinate;
  case TERM_ACCESS: return emit_access(e, term);
  case TERM_CONVERSION:
    return emit_conversion(&e->b, direct_term(e, term->operands[0]), term->operands[0]->type, term->type);
  case TERM_CHAIN: return emit_chain(e, term);
  case TERM_CHOICE: return emit_choice(e, term);
  case TERM_REDUCTION:
    return term->is_loop ? emit_loop_nest(e, term, term->index, reduced_indices(term)) : body_reduce(e->body, term);
  default:
    operands[0] = direct_term(e, term->operands[0]);
    for (int i = 1; i < term->count; i++) operands[i] = direct_term(e, term->operands[i]);
    return emit_operation(&e->b, &term->operation, term->operands[0]->type, operands, term->count);
  }
}

// It takes a loop over each index that the others' ranges depend on.
Value *emit_has_point(Emitter *e, Indices indices) {
  Builder *b = &e->b;
  Index *list[MAX_RANK];
  int count = list_indices(indices.innermost, indices.set, list);
  if (!count) return build_bool(b, true);
  Index *index = list[0];
  Indices rest = {indices.innermost, indices.set & ~index_bit(index)};
  Value *lower = direct_term(e, index->lower), *upper = direct_term(e, index->upper);
  IndexSet needed = 0;
  for (int i = 1; i < count; i++) needed |= list[i]->needs;
  if (!(needed & index_bit(index))) {
    Value *is_filled = build_compare(b, CMPI_SLT, lower, upper);
    return build_binary(b, OP_ANDI, is_filled, emit_has_point(e, rest));
  }
  Value *found = build_bool(b, false), *hidden = index->coordinate;
  Op *loop = build_for_begin(b, lower, upper, build_index(b, 1), &found, 1);
  index->coordinate = for_index(loop);
  found = build_binary(b, OP_ORI, for_carried(loop, 0), emit_has_point(e, rest));
  index->coordinate = hidden;
  build_for_end(b, loop, &found);
  return op_result(loop, 0);
}

// Where its guard has no point, nothing reads the term's value.
static Value *emit_guarded(Emitter *e, const Term *term) {
  Value *is_read = emit_has_point(e, term->guard);
  if (value_equals(is_read, -1)) return emit_located(e, term);
  Op *branch = build_if_begin(&e->b, is_read, &term->type->ir, 1);
  return finish_branch(e, branch, emit_located(e, term), &(Term){TERM_LITERAL, .type = term->type});
}

Value *direct_term(Emitter *e, const Term *term) {
  Location outer = e->b.loc;
  if (term->loc.source) e->b.loc = term->loc;
  Value *value = term->guard.set ? emit_guarded(e, term) : emit_located(e, term);
  e->b.loc = outer;
  return value;
}

Value *emit_invariant(Builder *b, const Term *term) { return direct_term(&(Emitter){.b = *b}, term); }
