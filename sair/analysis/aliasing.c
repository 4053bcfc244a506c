// A memref is a view of some root. Allocations, globals and a function's arguments are distinct roots; any other, such
// as the result of a call or of a branch, may be anything.
#include "sair/analysis/aliasing.h"

static const char OVERLAPPING_ARGUMENTS[] = "sair.overlapping_arguments";

const void *memref_origin(Value *memref) {
  Value *root = memref_root(memref);
  if (value_is(root, OP_ALLOC) || value_is(root, OP_ALLOCA)) return root;
  if (value_is(root, OP_GET_GLOBAL)) return op_attr(root->op, "name");
  const Op *func = block_parent(root->block);
  if (!func || func->kind != OP_FUNC || root->block != op_body(func)) return NULL;
  return op_attr(func, OVERLAPPING_ARGUMENTS) ? NULL : root;
}

bool memrefs_may_overlap(Value *a, Value *b) {
  const void *a_origin = memref_origin(a), *b_origin = memref_origin(b);
  return !a_origin || !b_origin || a_origin == b_origin;
}

// A few copies deep is enough: further than that, the memref just counts as unknown.
static const Result *look_through_copies(const Result *result) {
  for (int i = 0; i < 4 && result->node->kind == OP_COPY; i++) result = result->node->inputs[0].result;
  return result;
}

const void *result_origin(const Result *result) {
  const Node *node = look_through_copies(result)->node;
  if (node->kind == OP_FROM_SCALAR) return memref_origin(op_operand(node->op, 0));
  return node->kind == OP_SAIR_ALLOC ? node : NULL;
}

const void *result_memref(const Result *result) {
  const Node *node = look_through_copies(result)->node;
  return node->kind == OP_FROM_SCALAR ? (const void *)op_operand(node->op, 0) : result;
}

// A global counts, since the callee may use it by name as well.
static bool passes_overlapping_arrays(Arena *arena, const Op *call) {
  Map seen = {.arena = arena};
  int arrays = 0;
  bool overlaps = false;
  for (int i = 0; i < call->operand_count; i++) {
    Value *argument = op_operand(call, i);
    if (argument->type->kind != TYPE_MEMREF) continue;
    if (value_is(memref_root(argument), OP_GET_GLOBAL)) return true;
    const void *origin = memref_origin(argument);
    arrays++;
    overlaps |= !origin || map_get(&seen, origin);
    if (origin) map_put(&seen, origin, argument);
  }
  return overlaps && arrays > 1;
}

void mark_overlapping_arguments(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  Map symbols = module_symbols(scratch, module);
  OpList callers = op_collect(scratch, module, OP_FUNC);
  while (callers.count) {
    const Op *caller = VEC_POP(&callers);
    WALK_OPS (call, caller) {
      Op *callee = call->kind == OP_CALL ? map_get(&symbols, op_attr(call, "callee")->string) : NULL;
      if (!callee || func_is_external(callee) || op_attr(callee, OVERLAPPING_ARGUMENTS)) continue;
      if (!passes_overlapping_arrays(scratch, call)) continue;
      op_set_attr(context, callee, OVERLAPPING_ARGUMENTS, attr_unit(context));
      VEC_PUSH(scratch, &callers, callee);
    }
  }
  arena_destroy(scratch);
}
