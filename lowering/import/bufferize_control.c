// Bufferizes functions, loops and branches. A tensor crosses into a region in one of two ways:
//   as a loan, if the region only updates it: the region works in its buffer, and the loop carries nothing;
//   as a gift otherwise: the region owns an allocation, frees it or yields it, and yields only what it owns.
// A function borrows its arguments without the right to write them, and gives its results.
#include "lowering/checks/checks.h"
#include "lowering/import/bufferize.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static bool is_tensor(const Value *value) { return value->type->kind == TYPE_TENSOR; }

static Value *updated_tensor(Value *value, const Block *scope);

static bool loop_updates_in_place(const Op *loop, int index) {
  return updated_tensor(op_operand(for_yield(loop), index), op_body(loop)) == for_carried(loop, index);
}

// The outer tensor of which both branches yield an update, or null.
static Value *branches_update(const Op *branch, int index) {
  Value *tensor = updated_tensor(op_operand(if_then(branch)->last, index), if_then(branch));
  return tensor == updated_tensor(op_operand(if_else(branch)->last, index), if_else(branch)) ? tensor : NULL;
}

// The tensor that `result` is a direct update of, or null.
static Value *updated_operand(const Value *result) {
  const Op *op = result->op;
  switch (op->kind) {
  case OP_FOR: return loop_updates_in_place(op, result->index) ? for_init(op, result->index) : NULL;
  case OP_FORALL: return op_operand(op, op_segment(op, 3).first + result->index);
  case OP_IF: return branches_update(op, result->index);
  default: return op_has_destination(op) ? tied_init(result) : NULL;
  }
}

// Follows updates back through `scope`, as far as they go.
static Value *updated_tensor(Value *value, const Block *scope) {
  for (Value *earlier; value->op && value->op->block == scope && (earlier = updated_operand(value));) value = earlier;
  return value;
}

// A write that ends a loan: `source` goes to `target`, or to the slice of it that `insert` names.
typedef struct {
  const Tensor *source;
  Value *target;
  const Op *insert;
} Move;
typedef VEC(Move) MoveList;

// The moves happen at once, so a source that lies in a loan is put aside before any target changes.
static void build_moves(Bufferizer *z, Op *terminator, MoveList moves) {
  VEC_EACH (move, moves)
    if (move->source->buffer->lender) move->source = tensor_copy(z, terminator, move->source);
  Builder b = builder_before(z->context, terminator);
  VEC_EACH (move, moves) {
    if (move->insert)
      build_slice_write(&b, move->insert, move->source, move->target);
    else
      build_assignment(&b, terminator->name, move->source->memref, move->target);
  }
}

static void give_operands(Bufferizer *z, Op *op, int count) {
  for (int i = 0; i < count; i++)
    if (tensor_of(z, op_operand(op, i))) tensor_give_away(z, &op->operands[i]);
}

// A result that was lent has its place already; the others are still to be adopted.
static const Tensor *lent_result(const Bufferizer *z, const Op *op, int index) {
  return op->kind == OP_WHILE ? NULL : tensor_of(z, op_result(op, index));
}

static void bufferize_yield(Bufferizer *z, Op *yield) {
  MoveList moves = {0};
  for (int i = 0; i < yield->operand_count; i++) {
    const Tensor *source = tensor_of(z, op_operand(yield, i));
    const Tensor *loan = source ? lent_result(z, op_parent(yield), i) : NULL;
    if (source && !loan) tensor_give_away(z, &yield->operands[i]);
    if (loan && source->memref != loan->memref) VEC_PUSH(z->scratch, &moves, (Move){source, loan->memref, NULL});
  }
  build_moves(z, yield, moves);
}

static bool is_foreign_memref(const Bufferizer *z, const Value *value) {
  return value->type->kind == TYPE_MEMREF && !tensor_of(z, value);
}

// Tells the scheduler that the memrefs which `op` introduces overlap nothing, if all of them are gifts.
static void mark_gifts(Bufferizer *z, Op *op) {
  bool has_gift = false;
  for (int i = 0; i < op->result_count; i++) {
    if (is_foreign_memref(z, op_result(op, i))) return;
    has_gift |= op_result(op, i)->type->kind == TYPE_MEMREF;
  }
  FOR_EACH_CHILD_BLOCK (block, op)
    for (int i = 0; (op->kind != OP_FUNC || block->prev) && i < block->arguments.count; i++) {
      if (is_foreign_memref(z, block_argument(block, i))) return;
      has_gift |= block_argument(block, i)->type->kind == TYPE_MEMREF;
    }
  if (has_gift) op_set_attr(z->context, op, MARK_UNSHARED, attr_unit(z->context));
}

static void adopt_results(Bufferizer *z, Op *op) {
  for (int i = 0; i < op->result_count; i++)
    if (is_tensor(op_result(op, i)) && !tensor_of(z, op_result(op, i))) tensor_adopt(z, op_result(op, i));
  mark_gifts(z, op);
}

static void bufferize_regions(Bufferizer *z, Op *op) {
  FOR_EACH_CHILD_BLOCK (block, op) bufferize_block(z, block);
  adopt_results(z, op);
}

// Lends the buffer of the operand `init`, or of a copy, to the body's `argument`, and finds `result` there afterwards.
static void lend_to_loop(Bufferizer *z, Use *init, Value *argument, Value *result) {
  const Tensor *place = bufferize_destination(z, init, true);
  tensor_bind_alias(z, result, place->memref, place);
  tensor_lend(z, argument, argument->block, place);
}

static void bufferize_for(Bufferizer *z, Op *loop) {
  for (int i = 0; i < loop->result_count; i++) {
    if (!is_tensor(op_result(loop, i))) continue;
    if (loop_updates_in_place(loop, i))
      lend_to_loop(z, &loop->operands[3 + i], for_carried(loop, i), op_result(loop, i));
    else
      tensor_give_away(z, &loop->operands[3 + i]);
  }
  bufferize_regions(z, loop);
}

static void bufferize_if(Bufferizer *z, Op *branch) {
  Value **lent = ARENA_NEW(z->scratch, Value *, branch->result_count);
  for (int i = 0; i < branch->result_count; i++) {
    Value *updated = is_tensor(op_result(branch, i)) ? branches_update(branch, i) : NULL;
    const Tensor *tensor = updated ? tensor_of(z, updated) : NULL;
    if (!tensor || !tensor_is_expendable(tensor, branch)) continue;
    lent[i] = updated;
    tensor_bind_alias(z, op_result(branch, i), tensor->memref, tensor);
  }
  const Tensor **outside = ARENA_NEW(z->scratch, const Tensor *, branch->result_count);
  for (int i = 0; i < branch->result_count; i++) outside[i] = lent[i] ? tensor_of(z, lent[i]) : NULL;
  FOR_EACH_CHILD_BLOCK (block, branch) {
    for (int i = 0; i < branch->result_count; i++)
      if (lent[i]) tensor_lend(z, lent[i], block, outside[i]);
    bufferize_block(z, block);
  }
  for (int i = 0; i < branch->result_count; i++)
    if (lent[i]) map_put(&z->tensors, lent[i], outside[i]);
  adopt_results(z, branch);
}

static void bufferize_forall(Bufferizer *z, Op *forall) {
  LoopNest nest = op_loop_nest(forall);
  for (int i = 0; i < nest.outs.count; i++)
    lend_to_loop(z, &forall->operands[nest.outs.first + i], block_argument(op_body(forall), nest.rank + i),
                 op_result(forall, i));
  bufferize_regions(z, forall);
}

// One element is stored directly, without a tensor around it. False if the source is something else.
static bool build_element_write(Builder *b, const Op *insert, Value *whole) {
  const Value *part = op_operand(insert, 0);
  Value *element = part->type->rank == 0 ? filled_scalar(part->op) : NULL, *indices[MAX_RANK];
  if (!element) return false;
  Slice slice = op_slice(insert);
  if (!op_attr(insert, MARK_POINT)) build_slice_check(b, insert->name, whole, &slice);
  for (int dim = 0; dim < slice.rank; dim++) indices[dim] = build_mixed(b, slice.offsets[dim]);
  build_store(b, element, whole, indices);
  return true;
}

static void bufferize_inserts(Bufferizer *z, Op *terminator) {
  MoveList moves = {0};
  Builder b = builder_before(z->context, terminator);
  bool is_alone = op_body(terminator)->first == op_body(terminator)->last;
  FOR_EACH_OP (insert, op_body(terminator)) {
    const Tensor *part = tensor_of(z, op_operand(insert, 0)), *whole = tensor_of(z, op_operand(insert, 1));
    Slice slice = op_slice(insert);
    if (lies_at_slice(part, whole, &slice) || (is_alone && build_element_write(&b, insert, whole->memref))) continue;
    VEC_PUSH(z->scratch, &moves, (Move){part, whole->memref, insert});
  }
  build_moves(z, terminator, moves);
}

static void bufferize_call(Bufferizer *z, Op *call) {
  for (int i = 0; i < call->operand_count; i++) {
    const Tensor *tensor = tensor_of(z, op_operand(call, i));
    if (tensor) use_set(&call->operands[i], tensor_contiguous(z, call, tensor)->memref);
  }
  adopt_results(z, call);
}

// Both successors take the same values; see `pass_tensors_by_branches`.
static void bufferize_cond_br(Bufferizer *z, Op *branch) {
  Segment first = op_segment(branch, 1);
  for (int i = 1; i <= first.count; i++) {
    if (!tensor_of(z, op_operand(branch, i))) continue;
    tensor_give_away(z, &branch->operands[i]);
    use_set(&branch->operands[i + first.count], op_operand(branch, i));
  }
}

static void replace_by_parallel(Builder *b, Op *forall) {
  LoopNest nest = op_loop_nest(forall);
  build_step_checks(b, forall->name, &nest);
  Value *lower[MAX_RANK], *upper[MAX_RANK], *step[MAX_RANK];
  for (int dim = 0; dim < nest.rank; dim++) {
    lower[dim] = build_mixed(b, nest.lower[dim]);
    upper[dim] = build_mixed(b, nest.upper[dim]);
    step[dim] = build_mixed(b, nest.step[dim]);
  }
  Op *loop = build_parallel_begin(b, lower, upper, step, nest.rank);
  op_body(forall)->arguments.count = nest.rank;
  inline_block(b, op_body(forall), op_body(loop)->arguments.items);
  build_parallel_end(b, loop);
  op_erase(forall);
}

// Replaces an `scf.for` or `scf.if` by one that does not carry the tensors that it borrowed.
static void drop_loans(Bufferizer *z, Op *op) {
  bool *is_kept = ARENA_NEW(z->scratch, bool, op->result_count);
  for (int i = 0; i < op->result_count; i++) is_kept[i] = !is_tensor(op_result(op, i));
  op_keep_results(z->context, z->scratch, op, is_kept);
}

static bool holds_loans(const Op *op) {
  return op->kind == OP_FORALL || ((op->kind == OP_FOR || op->kind == OP_IF) && op_mentions_tensor(op));
}

// Until now the old ops have kept the time, and the old values their tensors.
static void erase_tensors(Bufferizer *z, Op *func) {
  while (z->replaced.count) op_erase(VEC_POP(&z->replaced));
  OpList ops = ops_where(z->scratch, func, holds_loans);
  VEC_EACH (op, ops) {
    Builder b = builder_before(z->context, *op);
    if ((*op)->kind == OP_FORALL)
      replace_by_parallel(&b, *op);
    else
      drop_loans(z, *op);
  }
}

// The C header tells callers that such an argument is never written, and that such a result is theirs to free.
static void mark_tensors(Context *context, Op *func, const char *name, const Type *const *types, int count) {
  const Attr *old = op_attr(func, name), **dicts = ARENA_NEW(context->arena, const Attr *, count);
  bool has_tensor = false;
  for (int i = 0; i < count; i++) {
    const Attr *mark = types[i]->kind == TYPE_TENSOR ? attr_unit(context) : NULL;
    dicts[i] = dict_set(context, old ? old->items[i] : NULL, "sair.tensor", mark);
    has_tensor |= mark != NULL;
  }
  if (has_tensor) op_set_attr(context, func, name, attr_array(context, dicts, count));
}

static bool holds_tensors(const Op *func) {
  WALK_OPS (op, func)
    if (op->kind == OP_FORALL || op_mentions_tensor(op)) return true;
  return op_mentions_tensor(func);
}

static void bufferize_function(Bufferizer *z, Op *func) {
  if (!holds_tensors(func)) return;
  const Type *type = func_type(func);
  mark_tensors(z->context, func, "arg_attrs", type->inputs, type->input_count);
  mark_tensors(z->context, func, "res_attrs", type->results, type->result_count);
  convert_signature(z->context, func, buffer_type);
  if (func_is_external(func)) return;
  ShortcutList shortcuts = pass_tensors_by_branches(z->context, z->scratch, func);
  op_number(func);
  VEC_EACH (entry, op_body(func)->arguments) {
    Value *argument = *entry;
    if (is_tensor(argument)) tensor_bind(z, argument, op_body(func), argument, buffer_make(z, NULL, NULL));
    argument->type = buffer_type(z->context, argument->type);
  }
  bufferize_regions(z, func);
  if (z->failed) return;
  erase_tensors(z, func);
  erase_shortcuts(shortcuts);
}

bool bufferize_control(Bufferizer *z, Op *op) {
  switch (op->kind) {
  case OP_FUNC: bufferize_function(z, op); break;
  case OP_CALL: bufferize_call(z, op); break;
  case OP_FOR: bufferize_for(z, op); break;
  case OP_IF: bufferize_if(z, op); break;
  case OP_FORALL: bufferize_forall(z, op); break;
  case OP_IN_PARALLEL: bufferize_inserts(z, op); break;
  case OP_YIELD: bufferize_yield(z, op); break;
  case OP_COND_BR: bufferize_cond_br(z, op); break;
  case OP_WHILE:
    give_operands(z, op, op->operand_count);
    bufferize_regions(z, op);
    break;
  case OP_BR:
  case OP_CONDITION:
  case OP_RETURN: give_operands(z, op, op->operand_count); break;
  default: return false;
  }
  return true;
}
