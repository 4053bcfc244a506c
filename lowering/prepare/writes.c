// Finds the memory that a program's bodies write, and the uses that conflict with those writes. Such a use is
// contested: it must keep its place. A read of any other memory may run at any time.
//   map { store %v, %H[%bin] };  map { load %H[%i];  load %X[%i] }      the load of %H is contested, that of %X is not
#include "lowering/prepare/prepare.h"

static bool is_boundary(const Op *op) { return op->kind == OP_FROM_MEMREF || op->kind == OP_TO_MEMREF; }

MemoryUses program_writes(const Context *context, Arena *arena, const Op *program) {
  MemoryUses uses = {0}, writes = {0};
  FOR_EACH_OP (op, op_body(program))
    if (op_has(op, COMPUTES) && (op_effects(op) & WRITES)) memory_uses_collect(context, arena, op, &uses);
  Map seen = {.arena = arena};
  VEC_EACH (use, uses) {
    const void *key = use->memref ? (const void *)use->memref : program;
    if (!use->writes || map_get(&seen, key)) continue;
    map_put(&seen, key, key);
    VEC_PUSH(arena, &writes, *use);
  }
  return writes;
}

static bool is_contested(const MemoryUse *use, MemoryUses writes) {
  VEC_EACH (write, writes)
    if (memory_uses_conflict(use, write)) return true;
  return false;
}

static void add_boundary_use(const Context *context, Arena *arena, const Op *op, const Op *boundary, MemoryUses *uses) {
  if (!is_boundary(boundary)) return;
  memory_uses_collect(context, arena, boundary, uses);
  VEC_LAST(*uses).op = op;
  VEC_LAST(*uses).subscripts = NULL;
}

MemoryUses op_contested_uses(const Context *context, Arena *arena, const Op *op, MemoryUses writes) {
  MemoryUses uses = {0}, contested = {0};
  if (!writes.count) return contested;
  memory_uses_collect(context, arena, op, &uses);
  for (int i = 0; i < input_count(op); i++) add_boundary_use(context, arena, op, op_input(op, i).value->op, &uses);
  for (int i = 0; i < op->result_count; i++)
    FOR_EACH_USE (use, op_result(op, i)) add_boundary_use(context, arena, op, use->owner, &uses);
  VEC_EACH (use, uses)
    if (is_contested(use, writes)) VEC_PUSH(arena, &contested, *use);
  return contested;
}

bool boundaries_are_contested(const Context *context, Arena *arena, const Op *program, MemoryUses writes) {
  MemoryUses uses = {0};
  FOR_EACH_OP (op, op_body(program))
    if (writes.count && is_boundary(op)) memory_uses_collect(context, arena, op, &uses);
  VEC_EACH (use, uses)
    if (is_contested(use, writes)) return true;
  return false;
}

bool op_may_access(const Op *op, Value *memref, OpTrait ways) {
  for (const Op *part = op; part; part = walk_next(op, part)) {
    if (!op_has(part, ways) && part->kind != OP_FROM_SCALAR) continue;
    if (part->kind == OP_CALL || part->kind == OP_VECTOR_PRINT || part->kind == OP_UNREGISTERED) return true;
    for (int i = 0; i < part->operand_count; i++) {
      const Type *type = op_operand(part, i)->type;
      if (type->kind == TYPE_MEMREF && memrefs_may_overlap(op_operand(part, i), memref)) return true;
    }
  }
  return false;
}
