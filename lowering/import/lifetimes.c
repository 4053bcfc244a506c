// Bufferized text often allocates all its buffers at the top of a block, and frees them at the bottom. Each gets to
// live only from its first use to its last, so that memory follows what is live, as it does for tensors.
//   %a = alloc;  %b = alloc;  A(%a);  B(%a, %b);  C(%b);  dealloc %a;  dealloc %b
//   →  %a = alloc;  A(%a);  %b = alloc;  B(%a, %b);  dealloc %a;  C(%b);  dealloc %b
#include "lowering/import/import.h"

// Ops of the allocation's block.
typedef struct {
  Op *first, *last, *free;
} Lifetime;

// False if the buffer may be reached in another way than through its views, or is not freed once, in its block.
static bool find_lifetime(Arena *arena, const Op *alloc, Lifetime *life) {
  ValueList aliases = {0};
  VEC_PUSH(arena, &aliases, op_result(alloc, 0));
  while (aliases.count) {
    const Value *alias = VEC_POP(&aliases);
    FOR_EACH_USE (use, alias) {
      Op *user = use->owner, *holder = ancestor_in(alloc->block, user);
      if (!holder) return false;
      if (user->kind == OP_DEALLOC && user == holder && alias->op == alloc && !life->free) {
        life->free = user;
        continue;
      }
      if (op_has(user, VIEW))
        VEC_PUSH(arena, &aliases, op_result(user, 0));
      else if (!keeps_no_reference(use) || user->kind == OP_BUFFER_TO_TENSOR)
        return false;
      if (!life->first || holder->id < life->first->id) life->first = holder;
      if (!life->last || holder->id > life->last->id) life->last = holder;
    }
  }
  return life->first && life->free && life->last->id < life->free->id;
}

// The ops that move are no users of other buffers, so the numbers of those stay in order.
void shorten_lifetimes(Arena *scratch, Op *module) {
  op_number(module);
  OpList allocs = op_collect(scratch, module, OP_ALLOC);
  VEC_EACH (alloc, allocs) {
    Lifetime life = {0};
    if (!find_lifetime(scratch, *alloc, &life)) continue;
    op_move(*alloc, life.first->block, life.first);
    if (life.last->next != life.free) op_move(life.free, life.last->block, life.last->next);
  }
}
