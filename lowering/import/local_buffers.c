// The buffer of a `bufferization.to_memref` ends with its block, unless the program takes charge of it: by freeing it,
// by storing it in memory, or by passing it out of that block. A call only borrows it.
#include "lowering/import/import.h"
#include "sair/analysis/analysis.h"

static void add_memref_results(Arena *arena, ValueList *memrefs, const Op *op) {
  for (int i = 0; i < op->result_count; i++)
    if (op_result(op, i)->type->kind == TYPE_MEMREF) VEC_PUSH(arena, memrefs, op_result(op, i));
}

// A call, a loop or a branch that takes the memref may give it back as any of its results.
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
