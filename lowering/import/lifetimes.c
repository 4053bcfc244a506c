// Decides when the buffers that the text itself makes are allocated and freed.
//
// Bufferized text often allocates all its buffers at the top of a block, and frees them at the bottom. Each buffer is
// made to live only from its first use to its last, so that memory follows what is live, as it does for tensors.
//   %a = alloc;  %b = alloc;  A(%a);  B(%a, %b);  C(%b);  dealloc %a;  dealloc %b
//   →  %a = alloc;  A(%a);  %b = alloc;  B(%a, %b);  dealloc %a;  C(%b);  dealloc %b
//
// The buffer of a `bufferization.to_memref` is freed at the end of its block, unless the program takes charge of it: by
// freeing it, by storing it in memory, or by passing it out of that block. Passing it to a call does not count.
#include "lowering/import/import.h"
#include "sair/analysis/analysis.h"

// The ops of an allocation's block that hold its first use, its last use, and its `memref.dealloc`.
typedef struct {
  Op *first, *last, *free;
} AllocationLifetime;

// False if the buffer may be reached in another way than through its views, or is not freed once, in its block.
static bool find_lifetime(Arena *arena, const Op *alloc, AllocationLifetime *life) {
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

// The ops are numbered once. Those that move use no other buffer, so the numbers that are compared stay in order.
void shorten_lifetimes(Arena *scratch, Op *module) {
  op_number(module);
  OpList allocs = op_collect(scratch, module, OP_ALLOC);
  VEC_EACH (alloc, allocs) {
    AllocationLifetime life = {0};
    if (!find_lifetime(scratch, *alloc, &life)) continue;
    op_move(*alloc, life.first->block, life.first);
    if (life.last->next != life.free) op_move(life.free, life.last->block, life.last->next);
  }
}

static void add_memref_results(Arena *arena, ValueList *memrefs, const Op *op) {
  for (int i = 0; i < op->result_count; i++)
    if (op_result(op, i)->type->kind == TYPE_MEMREF) VEC_PUSH(arena, memrefs, op_result(op, i));
}

// A call, a loop or a branch that takes the memref may return it as any of its results.
static bool may_leave_block(Arena *arena, Value *memref) {
  const Block *block = value_block(memref);
  Map seen = {.arena = arena};
  ValueList aliases = {0};
  VEC_PUSH(arena, &aliases, memref);
  while (aliases.count) {
    const Value *alias = VEC_POP(&aliases);
    FOR_EACH_USE (use, alias) {
      const Op *user = ancestor_in(block, use->owner);
      if (!user || user == block->last) return true;
      if (op_has(use->owner, VIEW)) user = use->owner;
      if (keeps_no_reference(use) || map_get(&seen, user)) continue;
      map_put(&seen, user, user);
      add_memref_results(arena, &aliases, user);
    }
  }
  return false;
}

void mark_local_buffers(Context *context, Arena *scratch, Op *module) {
  OpList ops = op_collect(scratch, module, OP_TENSOR_TO_BUFFER);
  if (!ops.count) return;
  Map claimed = consumed_memrefs(scratch, module);
  VEC_EACH (op, ops) {
    Value *buffer = op_result(*op, 0);
    bool is_local = !map_get(&claimed, buffer) && !may_leave_block(scratch, buffer);
    op_set_attr(context, *op, MARK_LOCAL, is_local ? attr_unit(context) : NULL);
  }
}
