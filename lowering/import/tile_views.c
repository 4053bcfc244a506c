// A tile of a memref is typed without a layout, but becomes a strided view. Its users were written for the old type:
// most take any layout, a `subview` gets a new type in turn, and a callee gets a copy.
#include "lowering/import/tile_views.h"

#include "lowering/rewrite/rewrite.h"

static bool takes_any_layout(const Op *op) {
  if (op->kind == OP_MEMREF_CAST) return op_result(op, 0)->type->rank == UNRANKED;
  return op_has_destination(op) || op->kind == OP_GML_MATERIALIZE || op->kind == OP_LOAD || op->kind == OP_STORE ||
         op_asks_shape(op) || op->kind == OP_MEMREF_COPY || op->kind == OP_VECTOR_TRANSFER_READ ||
         op->kind == OP_BUFFER_TO_TENSOR;
}

// The callee gets a contiguous copy. The tile may be of a constant, so elements go back only if they may be written.
static void pass_by_copy(Context *context, Use *use, const Type *declared, bool is_written) {
  Op *call = use->owner;
  Value *view = use->value;
  Builder b = builder_before(context, call);
  Value *copy =
      build_uninitialized_like(&b, type_memref(context, declared->element, declared->sizes, (int)declared->rank), view);
  build_simple(&b, OP_MEMREF_COPY, (Value *[]){view, copy}, 2, NULL);
  for (int i = 0; i < call->operand_count; i++)
    if (op_operand(call, i) == view) use_set(&call->operands[i], copy);
  b = builder_after(context, call);
  if (is_written) build_simple(&b, OP_MEMREF_COPY, (Value *[]){copy, view}, 2, NULL);
  build_simple(&b, OP_DEALLOC, &copy, 1, NULL);
}

typedef struct {
  Use *use;
  const Type *declared;
} StaleUse;
typedef VEC(StaleUse) StaleUses;

static void add_stale_uses(Arena *scratch, StaleUses *stale, Value *view, const Type *declared) {
  FOR_EACH_USE (use, view) VEC_PUSH(scratch, stale, (StaleUse){use, declared});
}

bool adapt_users_to_layout(Context *context, Arena *scratch, Value *view, const Type *declared, bool is_written) {
  StaleUses stale = {0};
  add_stale_uses(scratch, &stale, view, declared);
  while (stale.count) {
    StaleUse next = VEC_POP(&stale);
    Op *user = next.use->owner;
    if (takes_any_layout(user) || next.use->value->type == next.declared) continue;
    if (user->kind == OP_SUBVIEW) {
      Value *part = op_result(user, 0);
      Slice slice = op_slice(user);
      add_stale_uses(scratch, &stale, part, part->type);
      part->type = subview_type(context, next.use->value->type, &slice, part->type);
    } else if (user->kind == OP_CALL && !next.declared->strides) {
      pass_by_copy(context, next.use, next.declared, is_written);
    } else {
      diag_error(context->diags, user->loc, "'%s' cannot take a tile of a memref, which is a strided view", user->name);
      return diag_note(context->diags, view->loc, "the tile is made here");
    }
  }
  return true;
}
