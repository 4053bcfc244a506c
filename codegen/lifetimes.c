// Who may free an array, and which memrefs may keep an earlier run of a `memref.alloca` alive.
//   scf.for … iter_args(%old = %x) { %new = memref.alloca()  …  scf.yield %new }      %old may
#include "codegen/lifetimes.h"

#include "sair/analysis/analysis.h"

void survey_lifetimes(Translator *t, const OpList *exported) {
  WALK_OPS (op, t->module_op) t->stores_memrefs |= op->kind == OP_STORE && op_operand(op, 0)->type->kind == TYPE_MEMREF;
  t->escaping = escaping_memrefs(t->arena, t->module_op, exported);
  bool has_opaque = false;
  FOR_EACH_OP (op, op_body(t->module_op)) has_opaque |= op->kind == OP_FUNC && func_is_opaque(op);
  t->exposed = has_opaque ? escaping_memrefs(t->arena, t->module_op, &(OpList){0}) : (Map){0};
}

Owner allocation_owner(const Translator *t, const Op *alloc) {
  const Value *array = op_result(alloc, 0);
  if (!map_get(&t->escaping, array)) return OWNER_CALL;
  // If the function frees it whatever happens, then others only borrow it.
  FOR_EACH_USE (use, array)
    if (use->owner->kind == OP_DEALLOC && use->owner->block == alloc->block) return OWNER_CALL;
  return map_get(&t->exposed, array) ? OWNER_UNKNOWN : OWNER_CALLER;
}

typedef struct {
  Arena *arena;
  Map seen;
  ValueList values;
} Aliases;

static void add_alias(Aliases *aliases, Value *value) {
  if (value->type->kind != TYPE_MEMREF || map_get(&aliases->seen, value)) return;
  map_put(&aliases->seen, value, value);
  VEC_PUSH(aliases->arena, &aliases->values, value);
}

static void add_arguments(Aliases *aliases, const Block *block) {
  VEC_EACH (argument, block->arguments) add_alias(aliases, *argument);
}

static void add_what_it_passes_on(Aliases *aliases, const Op *user) {
  for (int i = 0; i < user->successor_count; i++) add_arguments(aliases, user->successors[i]);
  if (user->successor_count || user->kind == OP_RETURN) return;
  if (op_has(user, TERMINATOR)) user = op_parent(user);
  for (int i = 0; i < user->result_count; i++) add_alias(aliases, op_result(user, i));
  FOR_EACH_CHILD_BLOCK (block, user) add_arguments(aliases, block);
}

// Whether `value` is defined on every way to `op`.
static bool is_in_scope(Translator *t, const Value *value, const Op *op) {
  const Block *home = value_block(value);
  while (op && op->block && op->block->region != home->region) op = op_parent(op);
  if (!op || !op->block) return false;
  if (op->block == home) return !value->op || value->op->id < op->id;
  if (!map_get(&t->dominances, home->region))
    map_put(&t->dominances, home->region, dominance_compute(t->arena, home->region));
  return block_dominates(map_get(&t->dominances, home->region), home, op->block);
}

static bool may_store(const Translator *t, const Use *use) {
  return use->owner->kind == OP_CALL ? t->stores_memrefs : use->owner->kind == OP_STORE && use_index(use) == 0;
}

bool alloca_keepers(Translator *t, const Op *alloca, ValueList *keepers) {
  Aliases aliases = {.arena = t->arena, .seen.arena = t->arena};
  add_alias(&aliases, op_result(alloca, 0));
  for (int i = 0; i < aliases.values.count; i++) {
    Value *alias = aliases.values.items[i];
    FOR_EACH_USE (use, alias) {
      if (may_store(t, use)) return false;
      add_what_it_passes_on(&aliases, use->owner);
    }
    if (op_defines_inside(t->frame->op, alias) && is_in_scope(t, alias, alloca)) VEC_PUSH(t->arena, keepers, alias);
  }
  return true;
}
