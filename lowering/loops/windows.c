// A window keeps only the entries that are alive, each at its index modulo the window's size.
//   %T = memref.alloc(%h, %w) {sair.window = array<i64: 3, 0>}      T[y + 1, x]
//   %T = memref.alloc(%w) : memref<3x?xf32>                          T[(y + 1) mod 3, x]
#include "lowering/loops/pipelines.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

// No `remui`, which the vectoriser would take for a periodic border.
static Value *build_wrapped(Builder *b, Value *index, int64_t size) {
  if (is_power_of_two(size)) return build_binary_int(b, OP_ANDI, index, size - 1);
  return build_binary(b, OP_SUBI, index,
                      build_binary_int(b, OP_MULI, build_binary_int(b, OP_DIVUI, index, size), size));
}

static void redirect_access(Context *context, Op *access, Value *folded, const int64_t *window, Value *copy) {
  Builder b = builder_before(context, access);
  Value *operands[MAX_RANK + 2] = {op_operand(access, 0)};
  int count = access_memref_position(access);
  operands[count++] = folded;
  if (copy) operands[count++] = copy;
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++)
    operands[count++] =
        window[dim] ? build_wrapped(&b, access_index(access, dim), window[dim]) : access_index(access, dim);
  op_set_operands(context, access, operands, count);
}

void fold_window(Context *context, Value *window, Op *around, Value *copy, int64_t copies) {
  const int64_t *kept = window_sizes(window);
  int rank = (int)window->type->rank, count = 0;
  Builder b = builder_before(context, around);
  b.loc = window->op->loc;
  Value *sizes[MAX_RANK], *lengths[MAX_RANK];
  int64_t shape[MAX_RANK];
  build_sizes(&b, window, sizes);
  if (copy) shape[count++] = copies;
  for (int dim = 0, dynamic = 0; dim < rank; dim++, count++) {
    shape[count] = kept[dim] ? kept[dim] : window->type->sizes[dim];
    if (shape[count] == DYNAMIC) lengths[dynamic++] = sizes[dim];
  }
  Value *folded = build_alloc(&b, OP_ALLOC, type_memref(context, window->type->element, shape, count), lengths);
  folded->name = window->name;
  b = builder_after(context, around);
  build_simple(&b, OP_DEALLOC, &folded, 1, NULL);

  FOR_EACH_USE (use, window) {
    Op *user = use->owner;
    b = builder_before(context, user);
    if (user->kind == OP_DEALLOC) {
      op_erase(user);
    } else if (user->kind == OP_DIM) {
      build_sizes(&b, window, sizes);
      op_replace(user, (Value *[]){build_list_entry(&b, sizes, rank, op_operand(user, 1))});
    } else {
      redirect_access(context, user, folded, kept, copy);
    }
  }
  op_erase(window->op);
}
