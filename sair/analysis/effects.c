// Each function starts with the effects of its own ops, and passes them on to its callers until none gains any.
#include "sair/analysis/effects.h"

// Set in each summary, which tells a function without effects from one that is unknown.
enum { SUMMARIZED = PURE };

Value *accessed_memref(const Op *op) {
  if (op->kind == OP_LOAD || op->kind == OP_STORE) return access_memref(op);
  return op->kind == OP_DEALLOC ? op_operand(op, 0) : NULL;
}

static const char *callee_name(const Op *call) { return op_attr(call, "callee")->string; }

// `roots` holds the roots of some views, which spares a walk along a chain of them. It may be empty.
static Value *find_root(const Map *roots, Value *memref) {
  Value *known = map_get(roots, memref);
  return known ? known : memref_root(memref);
}

static unsigned outer_effects(const Context *context, const Map *roots, const Op *op) {
  Value *memref = accessed_memref(op);
  if (op->kind == OP_PREFETCH || (memref && value_is_allocation(find_root(roots, memref)))) return 0;
  int64_t summary = op->kind == OP_CALL ? map_get_int(&context->function_effects, callee_name(op)) : 0;
  return (summary ? (unsigned)summary : op_infos[op->kind].traits) & (READS | WRITES);
}

unsigned op_outer_effects(const Context *context, const Op *op) { return outer_effects(context, &(Map){0}, op); }

typedef VEC(const char *) NameList;

// By the name of a function: a `NameList` of those that call it.
static Map find_callers(Arena *arena, const Op *module) {
  Map callers = {.arena = arena};
  WALK_OPS (call, module) {
    if (call->kind != OP_CALL || !op_enclosing(call, OP_FUNC)) continue;
    NameList *names = map_get(&callers, callee_name(call));
    if (!names) map_put(&callers, callee_name(call), names = ARENA_NEW(arena, NameList, 1));
    VEC_PUSH(arena, names, symbol_name(op_enclosing(call, OP_FUNC)));
  }
  return callers;
}

static unsigned effects_without_calls(const Context *context, Arena *scratch, const Op *func) {
  unsigned effects = func_is_external(func) || op_attr(func, MARK_AWAIT) ? READS | WRITES : 0;
  Map roots = {.arena = scratch};
  WALK_OPS (op, func) {
    if (op_has(op, VIEW)) map_put(&roots, op_result(op, 0), find_root(&roots, op_source(op)));
    if (op->kind != OP_CALL) effects |= outer_effects(context, &roots, op);
  }
  return effects;
}

void summarize_functions(Context *context, const Op *module) {
  Arena *scratch = arena_child(context->arena);
  Map *summaries = &context->function_effects, callers = find_callers(scratch, module);
  *summaries = (Map){.arena = context->arena};
  NameList changed = {0};
  FOR_EACH_OP (func, op_body(module)) {
    if (func->kind != OP_FUNC) continue;
    map_put_int(summaries, symbol_name(func), SUMMARIZED | effects_without_calls(context, scratch, func));
    VEC_PUSH(scratch, &changed, symbol_name(func));
  }
  while (changed.count) {
    const char *callee = VEC_POP(&changed);
    const NameList *names = map_get(&callers, callee);
    for (int i = 0; names && i < names->count; i++) {
      int64_t before = map_get_int(summaries, names->items[i]), after = before | map_get_int(summaries, callee);
      map_put_int(summaries, names->items[i], after);
      if (after != before) VEC_PUSH(scratch, &changed, names->items[i]);
    }
  }
  arena_destroy(scratch);
}
