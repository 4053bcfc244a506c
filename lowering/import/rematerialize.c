// One `tensor.empty` or fill often serves many ops. Such a tensor is only a size and a scalar, so it is made again for
// each op. Bufferization then has nothing to copy and nothing to keep alive, and a program reads the scalar itself.
//   %zeros = fill …;  %a = matmul outs(%zeros);  %b = matmul outs(%zeros)
//   →  %a = matmul outs(fill …);  %b = matmul outs(fill …)
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"

static bool is_cheap(const Op *op) { return op->kind == OP_TENSOR_EMPTY || (filled_scalar(op) && op->result_count); }

static bool wants_own_tensor(const Use *use) {
  const Op *user = use->owner;
  if (op_is_linalg(user) || user->kind == OP_FOR || user->kind == OP_FORALL) return true;
  return op_has_destination(user) && use_index(use) == destination_inits(user).first;
}

// A fill with one user, of a tensor that already has a buffer, should stay and work in that buffer.
static bool is_best_in_place(const Op *op) {
  const Use *first = op_result(op, 0)->first_use;
  return op->kind == OP_LINALG_FILL && !value_is(destination_init(op, 0), OP_TENSOR_EMPTY) && first && !first->next;
}

static Value *build_again(Builder *b, Arena *scratch, const Op *op) {
  if (op->kind == OP_TENSOR_EMPTY) return op_result(build_clone(b, op, &(Map){.arena = scratch}), 0);
  Value *init = destination_init(op, 0);
  Value *filled = build_assignment(b, op->name, filled_scalar(op), build_uninitialized_like(b, init->type, init));
  filled->name = op_result(op, 0)->name;
  return filled;
}

void rematerialize_cheap_tensors(Context *context, Arena *scratch, Op *module) {
  OpList ops = ops_where(scratch, module, is_cheap);
  // Backwards, so that a fill is gone by the time that its `tensor.empty` is copied.
  while (ops.count) {
    Op *op = VEC_POP(&ops);
    if (is_best_in_place(op)) continue;
    FOR_EACH_USE (use, op_result(op, 0)) {
      Builder b = builder_before(context, use->owner);
      if (wants_own_tensor(use)) use_set(use, build_again(&b, scratch, op));
    }
    if (!op_is_used(op)) op_erase(op);
  }
}
