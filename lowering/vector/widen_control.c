// Widens loops and branches. Those that all lanes take alike stay as they are. The others become masks: each arm runs
// if any lane takes it, and a loop runs until its last lane is done, while the finished lanes keep their values.
//   scf.if %c { A } else { B }  →  if any(%c) { A under %c };  if any(!%c) { B under !%c }
#include "lowering/vector/widen.h"

#include "lowering/vector/clipping.h"
#include "lowering/vector/flat.h"

static bool varies(const Widener *w, const Value *value) { return map_get(w->varying, value); }
static Value *build_not(Widener *w, Value *mask) { return build_binary_int(&w->b, OP_XORI, mask, -1); }

static Value *build_any(Widener *w, Value *mask) {
  if (!prefix_length(mask)) return build_across_lanes(&w->b, OP_ORI, mask);
  return build_compare(&w->b, CMPI_SGT, prefix_length(mask), build_index(&w->b, 0));
}

static const Type *wide_type(const Widener *w, const Value *value) {
  return varies(w, value) ? type_vector(w->b.context, value->type, w->count) : value->type;
}

static void bind(Widener *w, const Value *value, Value *wide) {
  set_lanes(w, value, varies(w, value) ? (Lanes){.vector = wide} : (Lanes){.first = wide});
}

static void bind_results(Widener *w, const Op *op, const Op *wide) {
  for (int i = 0; i < op->result_count; i++) bind(w, op_result(op, i), op_result(wide, i));
}

// The operands of `user` from `first` on, in the form that the results of `owner` take.
static Value **wide_operands(Widener *w, const Op *user, int first, const Op *owner) {
  Value **values = op_operand_values(w->scratch, user, first);
  for (int i = 0; i < owner->result_count; i++)
    values[i] = varies(w, op_result(owner, i)) ? vector_of(w, values[i]) : lanes_of(w, values[i]).first;
  return values;
}

// Returns what the block yields.
static Value **widen_under(Widener *w, const Block *block, Value *mask) {
  if (!block) return NULL;
  Value *outer = w->mask;
  w->mask = mask;
  widen_block(w, block);
  w->mask = outer;
  return wide_operands(w, block->last, 0, block_parent(block));
}

static Op *begin_branch(Widener *w, Value *condition, const Op *branch) {
  const Type **types = ARENA_NEW(w->scratch, const Type *, branch->result_count);
  for (int i = 0; i < branch->result_count; i++) types[i] = wide_type(w, op_result(branch, i));
  return build_if_begin(&w->b, condition, types, branch->result_count);
}

static void widen_uniform_branch(Widener *w, const Op *branch, Value *condition) {
  Op *wide = begin_branch(w, condition, branch);
  Value **yielded = widen_under(w, if_then(branch), w->mask);
  if (if_else(branch)) {
    build_else(&w->b, wide, yielded);
    yielded = widen_under(w, if_else(branch), w->mask);
  }
  build_if_end(&w->b, wide, yielded);
  bind_results(w, branch, wide);
}

static bool is_plain_arithmetic(const Block *block) {
  for (const Op *op = block->first; op != block->last; op = op->next)
    if (op->region_count || op_effects(op)) return false;
  return true;
}

static Value **widen_arm(Widener *w, const Block *arm, Value *condition) {
  if (!arm || is_plain_arithmetic(arm)) return widen_under(w, arm, w->mask);
  const Op *branch = block_parent(arm);
  Value *mask = active_where(w, condition);
  Op *guard = begin_branch(w, build_any(w, mask), branch);
  Value **yielded = widen_under(w, arm, mask);
  if (branch->result_count) build_else(&w->b, guard, yielded);
  for (int i = 0; i < branch->result_count; i++) yielded[i] = build_constant(&w->b, yielded[i]->type, 0);
  build_if_end(&w->b, guard, yielded);
  return op_result_values(w->scratch, guard);
}

// False if the lanes of the load do not run along a row.
static bool widen_clipped_load(Widener *w, const Op *branch) {
  const Op *load = clipped_load(branch);
  Value *memref = lanes_of(w, access_memref(load)).first, *indices[MAX_RANK];
  int last = (int)memref->type->rank - 1;
  Lanes index = {0}, fill = lanes_of(w, clipped_fill(branch));
  for (int dim = 0; dim <= last; dim++) {
    index = lanes_of(w, access_index(load, dim));
    indices[dim] = index.first;
    if (dim < last && !lanes_are_uniform(index)) return false;
  }
  if (index.step < 1 || index.step > MAX_SHUFFLED_DISTANCE || memref_stride(memref->type, last) != 1 ||
      !lanes_are_uniform(fill))
    return false;
  const Type *type = wide_type(w, branch->results);
  bind(w, branch->results, build_clipped_read(&w->b, type, memref, indices, index.step, fill.first));
  return true;
}

static void widen_branch(Widener *w, const Op *branch) {
  if (clipped_load(branch) && widen_clipped_load(w, branch)) return;
  Lanes condition = lanes_of(w, op_operand(branch, 0));
  if (lanes_are_uniform(condition)) {
    widen_uniform_branch(w, branch, condition.first);
    return;
  }
  Value *holds = lanes_as_vector(w, condition);
  Value **if_true = widen_arm(w, if_then(branch), holds);
  Value **if_false = widen_arm(w, if_else(branch), build_not(w, holds));
  for (int i = 0; i < branch->result_count; i++)
    bind(w, op_result(branch, i), build_select(&w->b, holds, if_true[i], if_false[i]));
}

// The largest among the active lanes, or `none`.
static Value *build_largest(Widener *w, Lanes lanes, Value *none) {
  if (lanes_are_uniform(lanes)) return lanes.first;
  Value *values = lanes_as_vector(w, lanes);
  if (w->mask) values = build_select(&w->b, w->mask, values, build_splat(&w->b, none, w->count));
  return build_across_lanes(&w->b, OP_MAXSI, values);
}

// The difference alone could wrap round for a loop that is empty.
static Lanes build_extent(Widener *w, Lanes lower, Lanes upper) {
  if (!lower.first || !upper.first) {
    Value *least = lanes_as_vector(w, lower);
    upper = (Lanes){.vector = build_binary(&w->b, OP_MAXSI, lanes_as_vector(w, upper), least)};
  }
  return lanes_combine(w, OP_SUBI, upper, lower);
}

// If the lanes start at different indices, the new loop counts from 0, and each lane adds its own start.
static void widen_for(Widener *w, const Op *loop) {
  Builder *b = &w->b;
  Lanes lower = lanes_of(w, for_lower(loop)), upper = lanes_of(w, for_upper(loop));
  bool starts_alike = lanes_are_uniform(lower);
  Value *start = starts_alike ? lower.first : build_constant(b, for_index(loop)->type, 0);
  if (!starts_alike) upper = build_extent(w, lower, upper);
  Value *end = build_largest(w, upper, start), **inits = wide_operands(w, loop, 3, loop);
  Op *wide = build_for_begin(b, start, end, lanes_of(w, for_step(loop)).first, inits, loop->result_count);
  if (starts_alike && lanes_are_uniform(upper)) wide->attrs = loop->attrs;
  Lanes counter = {.first = for_index(wide)};
  set_lanes(w, for_index(loop), starts_alike ? counter : lanes_combine(w, OP_ADDI, lower, counter));
  for (int i = 0; i < loop->result_count; i++) bind(w, for_carried(loop, i), for_carried(wide, i));
  Value *runs = NULL;
  if (!lanes_are_uniform(upper)) {
    Value *counters = lanes_as_vector(w, counter);
    runs = build_compare(b, CMPI_SLT, counters, lanes_as_vector(w, upper));
  }
  Value **next = widen_under(w, op_body(loop), runs ? active_where(w, runs) : w->mask);
  for (int i = 0; runs && i < loop->result_count; i++) next[i] = build_select(b, runs, next[i], for_carried(wide, i));
  build_for_end(b, wide, next);
  bind_results(w, loop, wide);
}

// What a widened `scf.while` passes round: the lanes still running, each used result as its lanes left it, and then
// the loop's own values. No select delays those, which mean nothing in a lane that has finished.
static ValueList begin_while_state(Widener *w, Value *mask, Value *const *kept, int count) {
  ValueList state = {0};
  VEC_PUSH(w->scratch, &state, mask);
  for (int i = 0; i < count; i++) VEC_PUSH(w->scratch, &state, kept[i]);
  return state;
}

// Adds the operands of `user` from `first` on, in the form that the arguments of `block` take.
static void pass_to(Widener *w, ValueList *state, const Op *user, int first, const Block *block) {
  VEC_EACH (argument, block->arguments) {
    Value *value = op_operand(user, first + (*argument)->index);
    VEC_PUSH(w->scratch, state, varies(w, *argument) ? vector_of(w, value) : lanes_of(w, value).first);
  }
}

// Widens `block` into `region`, with arguments like `state`. Returns those that hold the results.
static Value **widen_while_block(Widener *w, const Block *block, Region *region, ValueList state) {
  w->b = (Builder){w->b.context, block_append(w->b.context, region), NULL, w->b.loc};
  VEC_EACH (value, state) block_add_argument(w->b.context, w->b.block, (*value)->type);
  Value **arguments = w->b.block->arguments.items, **own = arguments + state.count - block->arguments.count;
  VEC_EACH (argument, block->arguments) bind(w, *argument, own[(*argument)->index]);
  w->mask = arguments[0];
  widen_block(w, block);
  return arguments + 1;
}

static void widen_while(Widener *w, const Op *loop) {
  Builder *b = &w->b;
  const Block *test = op_body(loop), *body = loop->regions[1].first;
  Value *outer = w->mask;
  ValueList used = {0};
  for (int i = 0; i < loop->result_count; i++)
    if (op_result(loop, i)->first_use) VEC_PUSH(w->scratch, &used, op_result(loop, i));
  ValueList entry = begin_while_state(w, outer ? outer : build_splat(b, build_bool(b, true), w->count), NULL, 0);
  VEC_EACH (result, used) VEC_PUSH(w->scratch, &entry, build_constant(b, wide_type(w, *result), 0));
  pass_to(w, &entry, loop, 0, test);
  int count = 1 + used.count + body->arguments.count;
  const Type **types = ARENA_NEW(w->scratch, const Type *, count);
  for (int i = 0; i < count; i++)
    types[i] = i <= used.count ? entry.items[i]->type : wide_type(w, block_argument(body, i - 1 - used.count));
  Op *wide = build_op(b, (OpState){.kind = OP_WHILE,
                                   .operands = entry.items,
                                   .operand_count = entry.count,
                                   .result_types = types,
                                   .result_count = count,
                                   .region_count = 2});

  Value **kept = widen_while_block(w, test, &wide->regions[0], entry);
  ValueList next = begin_while_state(w, active_where(w, vector_of(w, op_operand(test->last, 0))), kept, used.count);
  for (int i = 0; i < used.count; i++) {
    Value *result = vector_of(w, op_operand(test->last, 1 + used.items[i]->index));
    next.items[1 + i] = build_select(b, w->mask, result, kept[i]);
  }
  pass_to(w, &next, test->last, 1, body);
  ValueList passed = begin_while_state(w, build_any(w, next.items[0]), next.items, next.count);
  build_simple(b, OP_CONDITION, passed.items, passed.count, NULL);

  kept = widen_while_block(w, body, &wide->regions[1], next);
  next = begin_while_state(w, w->mask, kept, used.count);
  pass_to(w, &next, body->last, 0, test);
  build_simple(b, OP_YIELD, next.items, next.count, NULL);

  *b = builder_after(b->context, wide);
  w->mask = outer;
  for (int i = 0; i < used.count; i++) bind(w, used.items[i], op_result(wide, 1 + i));
}

// The value in the one lane where `chosen` holds.
static Value *build_chosen(Widener *w, Value *value, Value *chosen) {
  Value *values = vector_of(w, value);
  return build_across_lanes(&w->b, OP_ORI, build_select(&w->b, chosen, values, build_constant(&w->b, values->type, 0)));
}

// The message may quote the operands of a comparison, so that is made again for the first lane that fails.
static Value *build_first_failure(Widener *w, Value *condition, Value *fails) {
  Builder *b = &w->b;
  if (!value_is(condition, OP_CMPI)) return build_bool(b, false);
  Value *lanes = build_ramp(b, type_vector(b->context, type_integer(b->context, 32), w->count), 1);
  Value *failing = build_select(b, fails, lanes, build_constant(b, lanes->type, w->count));
  Value *chosen = build_compare(b, CMPI_EQ, lanes, build_splat(b, build_across_lanes(b, OP_MINSI, failing), w->count));
  Value *left = build_chosen(w, op_operand(condition->op, 0), chosen);
  return build_compare(b, compare_predicate(condition->op), left,
                       build_chosen(w, op_operand(condition->op, 1), chosen));
}

static void widen_assert(Widener *w, const Op *assertion) {
  Value *condition = op_operand(assertion, 0), *fails = active_where(w, build_not(w, vector_of(w, condition)));
  Op *branch = build_if_begin(&w->b, build_any(w, fails), NULL, 0);
  op_set_attr(w->b.context, branch, MARK_RARE, attr_unit(w->b.context));
  build_assert(&w->b, build_first_failure(w, condition, fails), assert_message(assertion));
  build_if_end(&w->b, branch, NULL);
}

void widen_control(Widener *w, const Op *op) {
  switch (op->kind) {
  case OP_IF: widen_branch(w, op); break;
  case OP_FOR: widen_for(w, op); break;
  case OP_WHILE: widen_while(w, op); break;
  default: widen_assert(w, op); break;
  }
}
