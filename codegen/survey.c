// What codegen asks of a module before it translates it: whether it is all loop IR, how large its functions are, and
// how long its arrays live. Whatever cannot be translated is refused here, at its location, so that the translation
// itself cannot fail.
#include "codegen/translator.h"
#include "sair/analysis/analysis.h"

// What can be translated

static bool is_loop_ir(const Op *op) {
#define AS_CASE(kind, ...) case OP_##kind:
  switch (op->kind) {
    STANDARD_OPS(AS_CASE)
    SCALAR_OPS(AS_CASE) return op->kind != OP_MODULE && op->kind != OP_FUNC && op->kind != OP_GLOBAL;
  default: return false;
  }
#undef AS_CASE
}

static bool is_supported(const Type *type, int64_t max_lanes) {
  if (type->kind == TYPE_MEMREF) return is_supported(type->element, 0);
  if (type->kind != TYPE_VECTOR) return type_is_scalar(type) && type->bits > 0 && type->bits <= 64;
  int64_t lanes = type_element_count(type);
  return lanes > 0 && lanes <= max_lanes && is_supported(type->element, 0);
}

static bool check_type_is_supported(Context *context, Location loc, const Type *type, int64_t max_lanes) {
  if (is_supported(type, max_lanes)) return true;
  if (type->kind == TYPE_VECTOR && type_element_count(type) > max_lanes)
    return diag_error(context->diags, loc, "cannot compile %s: the limit is %d elements", type_spelling(context, type),
                      (int)max_lanes);
  return diag_error(context->diags, loc, "cannot compile a value of type %s", type_spelling(context, type));
}

// A vector that only transfers and prints use never needs registers, so it may be much longer.
static bool stays_in_memory(const Value *vector) {
  FOR_EACH_USE (use, vector)
    if (use->owner->kind != OP_VECTOR_PRINT && use->owner->kind != OP_VECTOR_TRANSFER_WRITE) return false;
  return value_is(vector, OP_VECTOR_TRANSFER_READ);
}

static bool check_values(Context *context, const Op *op) {
  for (int i = 0; i < op->result_count; i++) {
    const Value *result = op_result(op, i);
    if (!check_type_is_supported(context, op->loc, result->type,
                                 stays_in_memory(result) ? MAX_VECTOR_ELEMENTS : MAX_COMPILED_LANES))
      return false;
  }
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments)
      if (!check_type_is_supported(context, op->loc, (*argument)->type, MAX_COMPILED_LANES)) return false;
  return true;
}

static bool check_op(Context *context, const Op *op) {
  if (!is_loop_ir(op) || (op->kind == OP_PARALLEL && op->result_count))
    return diag_error(context->diags, op->loc, "cannot compile '%s' here", op->name);
  if (op->kind == OP_VECTOR_LOAD || op->kind == OP_VECTOR_STORE) {
    const Type *type = op->result_count ? op_result(op, 0)->type : store_value(op)->type;
    if (type->rank > 1)
      return diag_error(context->diags, op->loc, "cannot compile '%s' on a vector of rank %d; use a transfer", op->name,
                        (int)type->rank);
  }
  return check_values(context, op);
}

bool check_translatable(Context *context, const Op *func) {
  const Type *type = func_type(func);
  for (int i = 0; i < type->result_count; i++)
    if (!check_type_is_supported(context, func->loc, type->results[i], MAX_COMPILED_LANES)) return false;
  if (!check_values(context, func)) return false;
  WALK_OPS (op, func)
    if (!check_op(context, op)) return false;
  return true;
}

// Sizes and calls

int ops_inside(const Translator *t, const Op *op) {
  const Op *after = walk_skip(t->module_op, op);
  return (after ? after->id : t->op_count) - op->id - 1;
}

bool is_imported(const Op *op) {
  return op->kind == OP_FUNC ? func_is_external(op) : op->kind == OP_GLOBAL && !op_attr(op, "initial_value");
}

bool is_part(const Translator *t, const Op *func) {
  return t->is_for_jit && func_is_external(func) && op_attr(func, MARK_GROUP);
}

// Subtracts the ops of `func`, and of all that it calls, from `budget`. Returns whether any is left, which is never so
// for a recursive function.
static bool fits(Translator *t, const Op *func, int *budget) {
  *budget -= 1 + ops_inside(t, func);
  if (*budget < 0 || is_part(t, func)) return false;
  WALK_OPS (op, func)
    if (op->kind == OP_CALL && !fits(t, referenced_by(&t->symbols, op), budget)) return false;
  return true;
}

bool is_small(Translator *t, const Op *func) { return fits(t, func, &(int){MAX_INLINED_CALL_OPS}); }

bool calls_group(Translator *t, const Op *op) {
  const Op *callee = op->kind == OP_CALL ? referenced_by(&t->symbols, op) : NULL;
  return callee && op_attr(callee, MARK_GROUP) && !is_small(t, callee) && !map_get(&t->callers, callee);
}

// Lifetimes: who may free an array, and which memrefs may keep an earlier run of a `memref.alloca` alive.
//   scf.for … iter_args(%old = %x) { %new = memref.alloca()  …  scf.yield %new }      %old may

void survey_lifetimes(Translator *t, const OpList *exported) {
  WALK_OPS (op, t->module_op) t->stores_memrefs |= op->kind == OP_STORE && store_value(op)->type->kind == TYPE_MEMREF;
  t->escaping = escaping_memrefs(t->arena, t->module_op, exported);
  bool has_opaque = false;
  FOR_EACH_OP (op, op_body(t->module_op)) has_opaque |= op->kind == OP_FUNC && func_is_opaque(op);
  t->exposed = has_opaque ? escaping_memrefs(t->arena, t->module_op, &(OpList){0}) : (Map){0};
}

Owner allocation_owner(const Translator *t, const Op *alloc) {
  const Value *array = op_result(alloc, 0);
  if (!map_get(&t->escaping, array)) return OWNER_CALL;
  // If the function frees the array on every path, other functions only borrow it.
  FOR_EACH_USE (use, array)
    if (use->owner->kind == OP_DEALLOC && use->owner->block == alloc->block) return OWNER_CALL;
  return map_get(&t->exposed, array) ? OWNER_UNKNOWN : OWNER_CALLER;
}

typedef struct {
  Arena *arena;
  Map seen;
  ValueList values;
} AliasSet;

static void add_alias(AliasSet *aliases, Value *value) {
  if (value->type->kind != TYPE_MEMREF || map_get(&aliases->seen, value)) return;
  map_put(&aliases->seen, value, value);
  VEC_PUSH(aliases->arena, &aliases->values, value);
}

static void add_arguments(AliasSet *aliases, const Block *block) {
  VEC_EACH (argument, block->arguments) add_alias(aliases, *argument);
}

static void add_forwarded(AliasSet *aliases, const Op *user) {
  for (int i = 0; i < user->successor_count; i++) add_arguments(aliases, user->successors[i]);
  if (user->successor_count || user->kind == OP_RETURN) return;
  if (op_has(user, TERMINATOR)) user = op_parent(user);
  for (int i = 0; i < user->result_count; i++) add_alias(aliases, op_result(user, i));
  FOR_EACH_CHILD_BLOCK (block, user) add_arguments(aliases, block);
}

// Whether the definition of `value` dominates `op`.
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

bool alloca_live_aliases(Translator *t, const Op *alloca, ValueList *live) {
  AliasSet aliases = {.arena = t->arena, .seen.arena = t->arena};
  add_alias(&aliases, op_result(alloca, 0));
  for (int i = 0; i < aliases.values.count; i++) {
    Value *alias = aliases.values.items[i];
    FOR_EACH_USE (use, alias) {
      if (may_store(t, use)) return false;
      add_forwarded(&aliases, use->owner);
    }
    if (op_defines_inside(t->frame->op, alias) && is_in_scope(t, alias, alloca)) VEC_PUSH(t->arena, live, alias);
  }
  return true;
}
