// Vectorises tiles. The body of a tile is widened op by op: arithmetic works on vectors, accesses become transfers, and
// control flow that differs between lanes becomes masks. A tile that cannot be widened stays a scalar loop.
//   for %l = 0 to 16 { %x = load A[%i, %j + %l];  %y = load B[%i];  %z = mulf %x, %y }
//   →  %x = transfer_read A[%i, %j] steps [0, 1];  %y = load B[%i];  %z = mulf %x, (broadcast %y)
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"
#include "lowering/vector/widen.h"

static bool is_uniform(const Widener *w, const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    if (!lanes_are_uniform(lanes_of(w, op_operand(op, i)))) return false;
  return true;
}

// Copies `op` as the first lane runs it. Returns null if an operand has no scalar for that lane.
static Op *build_first_lane(Widener *w, const Op *op) {
  Map copies = {.arena = w->scratch};
  for (int i = 0; i < op->operand_count; i++) {
    Value *first = lanes_of(w, op_operand(op, i)).first;
    if (!first) return NULL;
    map_put(&copies, op_operand(op, i), first);
  }
  return build_clone(&w->b, op, &copies);
}

// The factor by which `op` scales the step of its first operand, or 0. Steps wrap as the values do, so truncating an
// integer keeps them, and extending it does not.
static int64_t step_scale(const Op *op) {
  Scalar constant;
  switch (op->kind) {
  case OP_MULI:
    return value_constant(op_rhs(op), &constant) && constant > -MAX_LANE_STEP && constant < MAX_LANE_STEP ? constant
                                                                                                          : 0;
  case OP_SHLI: return value_constant(op_rhs(op), &constant) && constant >= 0 && constant < 8 ? 1 << constant : 0;
  case OP_TRUNCI:
  case OP_INDEX_CAST:
  case OP_INDEX_CASTUI: return op->results[0].type->bits <= op_source(op)->type->bits;
  default: return 0;
  }
}

// An index that came from 32 bits or fewer is tested against a size in 32, which takes half the registers.
static bool is_narrow_bounds_test(const Widener *w, const Op *op) {
  if (op->kind != OP_CMPI || compare_predicate(op) != CMPI_ULT || op_lhs(op)->type->kind != TYPE_INDEX) return false;
  return lanes_are_uniform(lanes_of(w, op_rhs(op))) && value_min(op_lhs(op)) >= INT32_MIN &&
         value_max(op_lhs(op)) <= INT32_MAX;
}

static Value *widen_narrow_bounds_test(Widener *w, const Op *compare) {
  if (!is_narrow_bounds_test(w, compare)) return NULL;
  Builder *b = &w->b;
  const Type *i32 = type_integer(b->context, 32);
  Value *size = build_binary_int(b, OP_MINUI, lanes_of(w, op_rhs(compare)).first, INT64_C(1) << 31);
  Value *sizes = build_splat(b, build_cast(b, OP_INDEX_CAST, size, i32), w->count);
  return build_compare(b, CMPI_ULT, build_cast(b, OP_INDEX_CAST, vector_of(w, op_lhs(compare)), sizes->type), sizes);
}

// An index that rises with the lanes passes a fixed bound once, so the comparison holds in a prefix of the lanes, or in
// the rest. That takes no vector of 64-bit indices. Returns null for any other op.
static Value *widen_threshold(Widener *w, const Op *op) {
  if (op->kind != OP_CMPI || op_lhs(op)->type->kind != TYPE_INDEX) return NULL;
  IntPredicate predicate = compare_predicate(op);
  int moving = lanes_are_uniform(lanes_of(w, op_lhs(op)));
  WideValue index = lanes_of(w, op_operand(op, moving)), bound = lanes_of(w, op_operand(op, !moving));
  bool may_wrap = value_min(op_operand(op, moving)) < INT64_MIN + w->count;
  if (predicate < CMPI_SLT || predicate > CMPI_SGE || index.step != 1 || !lanes_are_uniform(bound) || may_wrap)
    return NULL;
  bool holds_first = (predicate == CMPI_SLT || predicate == CMPI_SLE) != moving;
  bool counts_tie = (predicate == CMPI_SLE || predicate == CMPI_SGE) == holds_first;
  Builder *b = &w->b;
  Value *room = build_binary_int(b, OP_MINUI, build_binary(b, OP_SUBI, bound.first, index.first), w->count);
  Value *length = build_binary_int(b, OP_ADDI, room, counts_tie);
  Value *is_past = build_compare(b, CMPI_SGT, index.first, bound.first);
  Value *prefix = build_prefix_mask(b, build_select(b, is_past, build_index(b, 0), length), w->count);
  return holds_first ? prefix : build_binary_int(b, OP_XORI, prefix, -1);
}

// Whether a small power of two divides an index shows in its lowest byte, whatever its sign. Returns null unless `op`
// is such a test.
static Value *widen_parity_test(Widener *w, const Op *op) {
  if (op->kind != OP_CMPI || compare_predicate(op) > CMPI_NE || !value_equals(op_rhs(op), 0)) return NULL;
  const Op *remainder = op_lhs(op)->op;
  Scalar divisor;
  if (!remainder || !is_remainder(remainder) || remainder->results->type->kind != TYPE_INDEX ||
      !value_constant(op_rhs(remainder), &divisor) || divisor < 1 || divisor > INT8_MAX || !is_power_of_two(divisor))
    return NULL;
  WideValue index = lanes_of(w, op_lhs(remainder));
  if (index.step != 1) return NULL;
  Builder *b = &w->b;
  index.first = build_cast(b, OP_INDEX_CAST, index.first, type_integer(b->context, 8));
  Value *low_bits = build_binary_int(b, OP_ANDI, lanes_as_vector(w, index), divisor - 1);
  return build_compare(b, compare_predicate(op), low_bits, build_constant(b, low_bits->type, 0));
}

static WideValue widen_elementwise(Widener *w, const Op *op) {
  // Each gives null unless the op has its form.
  static Value *(*const shortcuts[])(Widener *, const Op *) = {widen_threshold, widen_narrow_bounds_test,
                                                               widen_parity_test, widen_division, widen_dot};
  for (int i = 0; i < COUNT_OF(shortcuts); i++) {
    Value *vector = shortcuts[i](w, op);
    if (vector) return (WideValue){.vector = vector};
  }
  WideValue left = lanes_of(w, op_lhs(op));
  if (op->kind == OP_ADDI || op->kind == OP_SUBI) return lanes_combine(w, op->kind, left, lanes_of(w, op_rhs(op)));
  if (left.first && step_scale(op))
    return lanes_stepping(w, build_first_lane(w, op)->results, left.step * step_scale(op));
  Value **operands = ARENA_NEW(w->scratch, Value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) operands[i] = vector_of(w, op_operand(op, i));
  if (op->kind == OP_SELECT && lanes_are_uniform(left)) operands[0] = left.first;
  if (w->mask && op_effects(op)) // An inactive lane divides by 1.
    operands[1] = build_select(&w->b, w->mask, operands[1], build_constant(&w->b, operands[1]->type, 1));
  const Type *type = type_vector(w->b.context, op->results[0].type, w->count);
  return (WideValue){.vector = build_elementwise(&w->b, op->kind, operands, op->operand_count, type, op->attrs)};
}

// Loops and branches that all lanes take alike stay as they are. The others become masks: each arm runs if any lane
// takes it, and a loop runs until its last lane is done, while the finished lanes keep their values.
//   scf.if %c { A } else { B }  →  if any(%c) { A under %c };  if any(!%c) { B under !%c }

static void widen_block(Widener *w, const Block *block);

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
  set_lanes(w, value, varies(w, value) ? (WideValue){.vector = wide} : (WideValue){.first = wide});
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

// Widens `block` with these active lanes, and returns what it yields.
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

// Returns false if the lanes of the load do not run along a row.
static bool widen_clipped_load(Widener *w, const Op *branch) {
  const Op *load = clipped_load(branch);
  Value *memref = lanes_of(w, access_memref(load)).first, *indices[MAX_RANK];
  int last = (int)memref->type->rank - 1;
  WideValue index = {0}, fill = lanes_of(w, clipped_fill(branch));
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
  WideValue condition = lanes_of(w, if_condition(branch));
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

// The largest value among the active lanes, or `none` if there are none.
static Value *build_largest(Widener *w, WideValue lanes, Value *none) {
  if (lanes_are_uniform(lanes)) return lanes.first;
  Value *values = lanes_as_vector(w, lanes);
  if (w->mask) values = build_select(&w->b, w->mask, values, build_splat(&w->b, none, w->count));
  return build_across_lanes(&w->b, OP_MAXSI, values);
}

// max(upper, lower) - lower. The difference alone could wrap round for a loop that is empty.
static WideValue build_extent(Widener *w, WideValue lower, WideValue upper) {
  if (!lower.first || !upper.first) {
    Value *least = lanes_as_vector(w, lower);
    upper = (WideValue){.vector = build_binary(&w->b, OP_MAXSI, lanes_as_vector(w, upper), least)};
  }
  return lanes_combine(w, OP_SUBI, upper, lower);
}

// If the lanes start at different indices, the new loop counts from 0, and each lane adds its own start.
static void widen_for(Widener *w, const Op *loop) {
  Builder *b = &w->b;
  WideValue lower = lanes_of(w, for_lower(loop)), upper = lanes_of(w, for_upper(loop));
  bool starts_alike = lanes_are_uniform(lower);
  Value *start = starts_alike ? lower.first : build_constant(b, for_index(loop)->type, 0);
  if (!starts_alike) upper = build_extent(w, lower, upper);
  Value *end = build_largest(w, upper, start), **inits = wide_operands(w, loop, 3, loop);
  Op *wide = build_for_begin(b, start, end, lanes_of(w, for_step(loop)).first, inits, loop->result_count);
  if (starts_alike && lanes_are_uniform(upper)) wide->attrs = loop->attrs;
  WideValue counter = {.first = for_index(wide)};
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

// The state that a widened `scf.while` carries is the mask of the lanes still running, each used result as its lanes
// left it, and then the loop's own values. The last are meaningless in a finished lane, so no select delays them.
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

// Widens `block` into `region`, with arguments like `state`. Returns the arguments that hold the results.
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
  ValueList next = begin_while_state(w, active_where(w, vector_of(w, while_condition(loop))), kept, used.count);
  for (int i = 0; i < used.count; i++) {
    Value *result = vector_of(w, while_forwarded(loop, used.items[i]->index));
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

// The message may quote the operands of a comparison, so the comparison is repeated for the first lane that fails.
static Value *build_first_failure(Widener *w, Value *condition, Value *fails) {
  Builder *b = &w->b;
  if (!value_is(condition, OP_CMPI)) return build_bool(b, false);
  Value *lanes = build_ramp(b, type_vector(b->context, type_integer(b->context, 32), w->count), 1);
  Value *failing = build_select(b, fails, lanes, build_constant(b, lanes->type, w->count));
  Value *chosen = build_compare(b, CMPI_EQ, lanes, build_splat(b, build_across_lanes(b, OP_MINSI, failing), w->count));
  Value *left = build_chosen(w, op_lhs(condition->op), chosen);
  return build_compare(b, compare_predicate(condition->op), left, build_chosen(w, op_rhs(condition->op), chosen));
}

static void widen_assert(Widener *w, const Op *assertion) {
  Value *condition = assert_condition(assertion), *fails = active_where(w, build_not(w, vector_of(w, condition)));
  Op *branch = build_if_begin(&w->b, build_any(w, fails), NULL, 0);
  op_set_attr(w->b.context, branch, MARK_RARE, attr_unit(w->b.context));
  build_assert(&w->b, build_first_failure(w, condition, fails), assert_message(assertion));
  build_if_end(&w->b, branch, NULL);
}

static void widen_op(Widener *w, const Op *op) {
  w->b.loc = op->loc;
  if (!op->region_count && is_uniform(w, op)) {
    const Op *copy = build_first_lane(w, op);
    for (int i = 0; i < op->result_count; i++) set_lanes(w, op_result(op, i), (WideValue){.first = op_result(copy, i)});
  } else if (op_has(op, ELEMENTWISE)) {
    set_lanes(w, op->results, widen_elementwise(w, op));
  } else if (op->kind == OP_LOAD) {
    Value *permuted = widen_patterned_load(w, op);
    if (!permuted) permuted = widen_repeating_load(w, op);
    if (!permuted) permuted = widen_resampling_load(w, op);
    set_lanes(w, op->results, (WideValue){.vector = permuted ? permuted : widen_access(w, op)});
  } else if (op->kind == OP_STORE) {
    widen_access(w, op);
  } else if (op->kind == OP_PREFETCH) {
    build_first_lane(w, op);
  } else if (op->kind == OP_IF) {
    widen_branch(w, op);
  } else if (op->kind == OP_FOR) {
    widen_for(w, op);
  } else if (op->kind == OP_WHILE) {
    widen_while(w, op);
  } else {
    widen_assert(w, op);
  }
}

static void widen_block(Widener *w, const Block *block) {
  for (const Op *op = block->first; op != block->last; op = op->next) widen_op(w, op);
}

// Whether a tile runs in lanes, and in how many parts.

enum { MAX_PRIVATE_ELEMENTS = 1 << 14 };

static bool can_privatize(const Op *alloca, int64_t lanes) {
  const Type *type = alloca->results[0].type;
  FOR_EACH_USE (use, alloca->results)
    if ((use->owner->kind != OP_LOAD && use->owner->kind != OP_STORE) ||
        use_index(use) != access_memref_position(use->owner))
      return false;
  int64_t elements = type_element_count(type);
  return !type->strides && type->rank < MAX_RANK && elements != DYNAMIC && elements <= MAX_PRIVATE_ELEMENTS / lanes;
}

// for %l { %t = alloca[4];  … %t[%k] … }  →  %t = alloca[4, W];  for %l { … %t[%k, %l] … }
static void privatize_for_lanes(const LoopPass *pass, Op *tile, Op *alloca) {
  const Type *type = alloca->results[0].type;
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < type->rank; dim++) sizes[dim] = type->sizes[dim];
  sizes[type->rank] = tile_capacity(tile);
  Builder b = builder_before(pass->context, tile);
  Value *wide = build_alloc(&b, OP_ALLOCA, type_memref(b.context, type->element, sizes, (int)type->rank + 1), NULL);
  op_set_attr(b.context, wide->op, MARK_PADDED, op_attr(alloca, MARK_PADDED));
  while (alloca->results[0].first_use) {
    Op *access = alloca->results[0].first_use->owner;
    Value *indices[MAX_RANK];
    for (int dim = 0; dim < type->rank; dim++) indices[dim] = access_index(access, dim);
    indices[type->rank] = for_index(tile);
    access_redirect(b.context, access, wide, indices);
  }
  op_erase(alloca);
}

// Widens `count` iterations from `first` on. A later part may find no lane active, but what it then does for all lanes
// at once, the first part has done as well.
static void widen_part(const LoopPass *pass, Op *tile, const Map *varying, int first, int count) {
  Widener w = {builder_before(pass->context, tile), pass->scratch, pass->machine, count, varying,
               .lanes = {.arena = pass->scratch}};
  set_lanes(&w, for_index(tile), (WideValue){.first = build_index(&w.b, first), .step = 1});
  if (!tile_is_full(tile))
    w.mask = w.edge = build_prefix_mask(&w.b, build_binary_int(&w.b, OP_ADDI, for_upper(tile), -first), count);
  widen_block(&w, op_body(tile));
}

// LLVM keeps a vector in registers only if it fits one, or has a power of two of lanes: so 48 lanes run as 32 and 16.
static void widen_in_parts(const LoopPass *pass, Op *tile, const Map *varying) {
  int lanes = (int)tile_capacity(tile), fitting = pass->machine->vector_bits / (int)max_int(tile_widest_bits(tile), 32);
  for (int first = 0, count; first < lanes; first += count) {
    count = lanes - first;
    if (count > fitting) count = 1 << (31 - __builtin_clz((unsigned)count));
    widen_part(pass, tile, varying, first, count);
  }
  op_erase(tile);
}

// How far apart the lanes lie in a row, or DYNAMIC if they leave it.
static int64_t step_in_row(const Op *tile, const Op *access, const Map *varying) {
  const Type *type = access_memref(access)->type;
  int64_t step = 0;
  for (int dim = 0; dim < type->rank; dim++) {
    Linear index = linear_of(access_index(access, dim));
    if (dim == type->rank - 1 && memref_stride(type, dim) == 1) step = linear_remove(&index, for_index(tile));
    FOR_EACH_TERM (term, &index)
      if (map_get(varying, term->value)) return DYNAMIC;
  }
  return step;
}

// Whether the processor masks `access`, or else `build_load_of_lanes` or `build_store_in_pieces` can stand in.
static bool is_cheap_to_mask(const Machine *machine, const Op *tile, const Op *access, const Map *varying) {
  const Value *memref = access_memref(access);
  if (has_masked_loads(machine, memref->type->element)) return true;
  if (memref->type->element->bits < 8 || (op_parent(access) != tile && !clipped_load(op_parent(access)))) return false;
  int64_t step = step_in_row(tile, access, varying);
  if (access->kind == OP_STORE) return step == 1;
  return step == 0 || (step > 0 && step <= MAX_SHUFFLED_DISTANCE && loads_past_lanes(machine, memref));
}

// Where masks are not cheap, a lane costs more than a scalar trip. The edge of a register tile is worth it all the
// same, since its inner loop reads mostly whole vectors.
static bool is_worth_masking(const Machine *machine, const Op *tile, const Map *varying) {
  bool is_cheap = true;
  WALK_OPS (op, tile) {
    if (op->kind == OP_FOR) return true;
    if (op->kind == OP_STORE && is_padded(access_memref(op))) return true;
    if (op->kind == OP_LOAD || op->kind == OP_STORE) is_cheap &= is_cheap_to_mask(machine, tile, op, varying);
  }
  return is_cheap || tile_is_full(tile);
}

static void vectorize_tile(const LoopPass *pass, Op *tile) {
  OpList allocas = op_collect(pass->scratch, tile, OP_ALLOCA);
  VEC_EACH (alloca, allocas)
    if (can_privatize(*alloca, tile_capacity(tile))) privatize_for_lanes(pass, tile, *alloca);
  Map varying = {.arena = pass->scratch};
  if (find_varying_values(tile, &varying) && is_worth_masking(pass->machine, tile, &varying))
    widen_in_parts(pass, tile, &varying);
  else
    op_set_attr(pass->context, tile, MARK_VECTORIZE, NULL);
}

// Of two nested tiles, the inner one gets the lanes.
void vectorize_tiles(const LoopPass *pass) {
  OpList loops = collect_inside_out(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops)
    if (is_tile(*loop) && tile_is_vector(*loop)) vectorize_tile(pass, *loop);
}
