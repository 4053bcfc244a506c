// Edits of structured control flow. An op's results are fixed when it is built, so an edit that changes them builds a
// new op, and moves the regions over.
#include "lowering/rewrite/control_flow.h"

void op_inline_block(Context *context, Op *op, Block *block, Value *const *arguments) {
  Builder b = builder_before(context, op);
  op_replace(op, op_operand_values(context->arena, inline_block(&b, block, arguments), 0));
}

Value **build_block_copy(Builder *b, const Block *block, Map *copies) {
  for (const Op *op = block->first; op != block->last; op = op->next) build_clone(b, op, copies);
  Value **yielded = op_operand_values(copies->arena, block->last, 0);
  for (int i = 0; i < block->last->operand_count; i++) yielded[i] = value_copy(copies, yielded[i]);
  return yielded;
}

Value **build_loop_trip(Builder *b, const Op *loop, Value *index, Value *const *carried, Map *copies) {
  map_put(copies, for_index(loop), index);
  for (int i = 0; i < loop->result_count; i++) map_put(copies, for_carried(loop, i), carried[i]);
  return build_block_copy(b, op_body(loop), copies);
}

void loop_unroll(Context *context, Arena *scratch, Op *loop, int64_t trips) {
  Builder b = builder_before(context, loop);
  Map copies = {.arena = scratch};
  Value **carried = for_inits(scratch, loop);
  for (int64_t trip = 0; trip < trips; trip++)
    carried = build_loop_trip(&b, loop, build_binary_int(&b, OP_ADDI, for_lower(loop), trip), carried, &copies);
  op_replace(loop, carried);
}

Op *op_rebuild(Context *context, Op *op, ValueList operands, const Type *const *result_types, int result_count) {
  Builder b = builder_before(context, op);
  Op *rebuilt = build_op(&b, (OpState){.kind = op->kind,
                                       .operands = operands.items,
                                       .operand_count = operands.count,
                                       .result_types = result_types,
                                       .result_count = result_count,
                                       .region_count = op->region_count,
                                       .attrs = op->attrs});
  for (int i = 0; i < op->region_count; i++) region_take(&rebuilt->regions[i], &op->regions[i]);
  return rebuilt;
}

Op *op_append_result(Context *context, Arena *scratch, Op *op, const Type *type) {
  const Type **types = ARENA_NEW(scratch, const Type *, op->result_count + 1);
  for (int i = 0; i < op->result_count; i++) types[i] = op_result(op, i)->type;
  types[op->result_count] = type;
  ValueList operands = {op_operand_values(scratch, op, 0), op->operand_count, op->operand_count};
  Op *rebuilt = op_rebuild(context, op, operands, types, op->result_count + 1);
  op_replace(op, op_result_values(scratch, rebuilt));
  return rebuilt;
}

void op_append_operand(Context *context, Arena *scratch, Op *op, Value *operand) {
  Value **operands = ARENA_NEW(scratch, Value *, op->operand_count + 1);
  for (int i = 0; i < op->operand_count; i++) operands[i] = op_operand(op, i);
  operands[op->operand_count] = operand;
  op_set_operands(context, op, operands, op->operand_count + 1);
}

// The first `fixed` operands of `user`, and those of the rest for which `is_kept` holds.
static ValueList kept_operands(Arena *scratch, const Op *user, int fixed, const bool *is_kept) {
  ValueList kept = {0};
  for (int i = 0; i < user->operand_count; i++)
    if (i < fixed || is_kept[i - fixed]) VEC_PUSH(scratch, &kept, op_operand(user, i));
  return kept;
}

static void keep_carried_arguments(Op *loop, const bool *is_kept) {
  Block *body = op_body(loop);
  body->arguments.count = 1;
  for (int i = 0; i < loop->result_count; i++) {
    if (!is_kept[i]) continue;
    Value *argument = body->arguments.items[1 + i];
    argument->index = body->arguments.count++;
    body->arguments.items[argument->index] = argument;
  }
}

void op_keep_results(Context *context, Arena *scratch, Op *op, const bool *is_kept) {
  ValueList results = {0};
  for (int i = 0; i < op->result_count; i++)
    if (is_kept[i]) VEC_PUSH(scratch, &results, op_result(op, i));
  if (results.count == op->result_count) return;
  FOR_EACH_CHILD_BLOCK (block, op) {
    ValueList yielded = kept_operands(scratch, block->last, 0, is_kept);
    op_set_operands(context, block->last, yielded.items, yielded.count);
  }
  if (op->kind == OP_FOR) keep_carried_arguments(op, is_kept);
  ValueList operands = kept_operands(scratch, op, op->kind == OP_FOR ? 3 : 1, is_kept);
  Op *rebuilt = op_rebuild(context, op, operands, value_types(scratch, results.items, results.count), results.count);
  for (int i = 0; i < results.count; i++) value_replace_uses(results.items[i], op_result(rebuilt, i));
  op_erase(op);
}

Op *loop_begin_blocks(Builder *b, Arena *scratch, Op *loop, Value *stride) {
  Value *upper = for_upper(loop);
  Op *blocks = build_for_begin(b, for_lower(loop), upper, stride, for_inits(scratch, loop), loop->result_count);
  // The first minimum keeps the sum from wrapping round, and the second shows the prover the old bound.
  Value *length = build_binary(b, OP_MINUI, build_binary(b, OP_SUBI, upper, for_index(blocks)), stride);
  use_set(for_lower_use(loop), for_index(blocks));
  use_set(for_upper_use(loop), build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, for_index(blocks), length), upper));
  for (int i = 0; i < loop->result_count; i++) {
    use_set(for_init_use(loop, i), for_carried(blocks, i));
    value_replace_uses(op_result(loop, i), op_result(blocks, i));
  }
  op_move(loop, b->block, b->before);
  return blocks;
}

// The hull of a value follows from interval arithmetic on its expression, with symbolic ends.

enum { MAX_DEPTH = 8, MAX_CONSTANT_BOUND = 1 << 20 };

static Value *copy_if_invariant(Hulls *hulls, Value *value, int depth) {
  if (!op_defines_inside(hulls->loop, value) || map_get(&hulls->copies, value))
    return value_copy(&hulls->copies, value);
  const Op *op = value->op;
  bool is_cheap = op && (op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT || op->kind == OP_GET_GLOBAL ||
                         (op->kind == OP_DIM && value_is(dim_index(op), OP_CONSTANT)));
  if (!is_cheap || op_own_effects(op) || depth == MAX_DEPTH) return NULL;
  for (int i = 0; i < op->operand_count; i++)
    if (!copy_if_invariant(hulls, op_operand(op, i), depth + 1)) return NULL;
  return build_clone(&hulls->b, op, &hulls->copies)->results + value->index;
}

static Value *build_bound(Hulls *hulls, Value *value, bool is_upper, int depth);

static Value *build_bound_from_operands(Hulls *hulls, Value *value, bool is_upper, int depth) {
  const Op *op = value->op;
  if (loop_of_index(value)) {
    Value *end = build_bound(hulls, is_upper ? induction_of(value).upper : induction_of(value).lower, is_upper, depth);
    return end && is_upper ? build_binary_int(&hulls->b, OP_SUBI, end, 1) : end;
  }
  Scalar factor;
  bool is_scaled = value_is(value, OP_MULI) && value_constant(op_rhs(op), &factor);
  bool is_extremum = value_is(value, OP_MINSI) || value_is(value, OP_MAXSI);
  if (!is_scaled && !is_extremum && !value_is(value, OP_ADDI) && !value_is(value, OP_SUBI)) return NULL;
  Value *left = build_bound(hulls, op_lhs(op), is_upper != (is_scaled && factor < 0), depth);
  Value *right = build_bound(hulls, op_rhs(op), is_upper != (op->kind == OP_SUBI), depth);
  if (left && right) return build_binary(&hulls->b, op->kind, left, right);
  return op->kind != (is_upper ? OP_MINSI : OP_MAXSI) ? NULL : left ? left : right;
}

static Value *build_bound(Hulls *hulls, Value *value, bool is_upper, int depth) {
  Value *found = copy_if_invariant(hulls, value, 0);
  if (!found && depth < MAX_DEPTH) found = build_bound_from_operands(hulls, value, is_upper, depth + 1);
  if (found) return found;
  int64_t limit = is_upper ? value_max(value) : value_min(value);
  return -MAX_CONSTANT_BOUND <= limit && limit <= MAX_CONSTANT_BOUND ? build_index(&hulls->b, limit) : NULL;
}

Value *hull_exact(Hulls *hulls, Value *value) { return copy_if_invariant(hulls, value, 0); }
Value *hull_least(Hulls *hulls, Value *value) { return build_bound(hulls, value, false, 0); }
Value *hull_greatest(Hulls *hulls, Value *value) { return build_bound(hulls, value, true, 0); }
