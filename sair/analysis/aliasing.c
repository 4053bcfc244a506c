// A memref is a view of some root. Allocations, globals and a function's arguments are distinct roots; any other, such
// as the result of a call or of a branch, may be anything, unless its op has MARK_UNSHARED.
#include "sair/analysis/aliasing.h"

#include "sair/analysis/effects.h"
#include "sair/analysis/strides.h"
#include "sair/dialects/dialects.h"

// On a function: an `array<i8>` with these flags for each argument, and a last, further entry for the globals.
static const char OVERLAPPING_ARGUMENTS[] = "sair.overlapping_arguments";
enum {
  OVERLAPS_OTHERS = 1, // All such have one origin, the function.
  OVERLAPS_ITSELF = 2,
};

static int64_t overlaps_of(const Op *func, int entry) {
  const Attr *marks = op_attr(func, OVERLAPPING_ARGUMENTS);
  if (!marks) return 0;
  return marks->kind == ATTR_INTS && entry < marks->count ? marks->ints[entry] : OVERLAPS_OTHERS | OVERLAPS_ITSELF;
}

static bool is_overlapping(const Op *func, int entry) { return overlaps_of(func, entry) & OVERLAPS_OTHERS; }

static int globals_entry(const Op *func) { return func_type(func)->input_count; }

const void *memref_origin(Value *memref) {
  Value *root = memref_root(memref);
  if (value_is_allocation(root)) return root;
  if (value_is(root, OP_GET_GLOBAL)) {
    const Op *func = op_enclosing(root->op, OP_FUNC);
    return func && is_overlapping(func, globals_entry(func)) ? (const void *)func : op_attr(root->op, "name");
  }
  const Op *owner = root->op ? root->op : block_parent(root->block);
  if (!owner) return NULL;
  if (owner->kind == OP_FUNC && root->block == op_body(owner))
    return is_overlapping(owner, root->index) ? (const void *)owner : root;
  return op_attr(owner, MARK_UNSHARED) ? root : NULL;
}

bool memrefs_may_overlap(Value *a, Value *b) {
  const void *a_origin = memref_origin(a), *b_origin = memref_origin(b);
  return !a_origin || !b_origin || a_origin == b_origin;
}

bool memref_is_one_to_one(Value *memref) {
  for (; memref->type->strides || memref->type->rank == UNRANKED; memref = op_operand(memref->op, 0)) {
    const Op *op = memref->op ? memref->op : block_parent(memref->block);
    if (strides_collide(memref->type)) return false;
    if (op->kind == OP_FUNC) return memref->block == op_body(op) && !(overlaps_of(op, memref->index) & OVERLAPS_ITSELF);
    if (op->kind == OP_REINTERPRET_CAST) return op_attr(op, MARK_ONE_TO_ONE) || strides_nest(op);
    if (!op_has(op, VIEW)) return op_attr(op, MARK_UNSHARED);
    Slice slice = op->kind == OP_SUBVIEW ? op_slice(op) : (Slice){0};
    if (slice_may_repeat(&slice)) return false;
  }
  return true;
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

bool result_is_one_to_one(const Result *result) {
  const Node *node = look_through_copies(result)->node;
  if (node->kind == OP_FROM_SCALAR) return memref_is_one_to_one(op_operand(node->op, 0));
  const Type *type = result->value->type->element;
  return node->kind == OP_SAIR_ALLOC || (type->rank != UNRANKED && !type->strides);
}

typedef struct {
  Context *context;
  Arena *scratch;
  Map symbols;
  bool callees_name_globals; // Otherwise a global that is passed is like any other array.
} Calls;

static Op *referenced(const Calls *calls, const Op *op) {
  return map_get(&calls->symbols, op_attr(op, op->kind == OP_CALL ? "callee" : "name")->string);
}

// Null unless `op` calls a function with a body.
static Op *defined_callee(const Calls *calls, const Op *op) {
  Op *callee = op->kind == OP_CALL ? referenced(calls, op) : NULL;
  return callee && !func_is_external(callee) ? callee : NULL;
}

static bool names_mutable_global(const Calls *calls, const Op *func) {
  WALK_OPS (op, func)
    if (op->kind == OP_GET_GLOBAL && !op_attr(referenced(calls, op), "constant")) return true;
  return false;
}

static bool returns_own_allocation(const Op *func) {
  if (func_type(func)->result_count != 1) return false;
  FOR_EACH_CHILD_BLOCK (block, func)
    if (block->last->kind == OP_RETURN && !value_is(memref_root(op_operand(block->last, 0)), OP_ALLOC)) return false;
  return true;
}

static void survey_callees(Calls *calls, const Op *module) {
  enum { ALLOCATOR = 1, OTHER };
  Map kinds = {.arena = calls->scratch};
  WALK_OPS (call, module) {
    const Op *callee = defined_callee(calls, call);
    if (!callee) continue;
    if (!map_get_int(&kinds, callee)) {
      map_put_int(&kinds, callee, returns_own_allocation(callee) ? ALLOCATOR : OTHER);
      calls->callees_name_globals |= names_mutable_global(calls, callee);
    }
    if (map_get_int(&kinds, callee) == ALLOCATOR)
      op_set_attr(calls->context, call, MARK_UNSHARED, attr_unit(calls->context));
  }
}

static bool may_be_global(const Op *caller, Value *memref) {
  const void *origin = memref_origin(memref);
  return !origin || value_is(memref_root(memref), OP_GET_GLOBAL) ||
         (origin == caller && is_overlapping(caller, globals_entry(caller)));
}

// Returns whether the call adds to the marks of its callee.
static bool mark_callee(Calls *calls, const Op *caller, const Op *call, Op *callee) {
  Map counts = {.arena = calls->scratch};
  int count = call->operand_count, arrays = 0, unknowns = 0;
  for (int i = 0; i < count; i++) {
    if (op_operand(call, i)->type->kind != TYPE_MEMREF) continue;
    const void *origin = memref_origin(op_operand(call, i));
    if (origin) map_put_int(&counts, origin, map_get_int(&counts, origin) + 1);
    arrays++;
    unknowns += !origin;
  }
  int64_t *marks = ARENA_NEW(calls->scratch, int64_t, count + 1);
  for (int i = 0; i <= count; i++) marks[i] = overlaps_of(callee, i);
  for (int i = 0; i < count; i++) {
    Value *argument = op_operand(call, i);
    if (argument->type->kind != TYPE_MEMREF) continue;
    bool is_global = calls->callees_name_globals && may_be_global(caller, argument);
    bool overlaps = is_global || (unknowns ? arrays > 1 : map_get_int(&counts, memref_origin(argument)) > 1);
    marks[i] |= (overlaps ? OVERLAPS_OTHERS : 0) | (memref_is_one_to_one(argument) ? 0 : OVERLAPS_ITSELF);
    marks[count] |= is_global ? OVERLAPS_OTHERS : 0;
  }
  bool has_news = false;
  for (int i = 0; i <= count; i++) has_news |= marks[i] != overlaps_of(callee, i);
  Context *context = calls->context;
  if (has_news)
    op_set_attr(context, callee, OVERLAPPING_ARGUMENTS, attr_ints(context, type_integer(context, 8), marks, count + 1));
  return has_news;
}

void survey_calls(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  Calls calls = {context, scratch, module_symbols(scratch, module), false};
  summarize_functions(context, module);
  survey_callees(&calls, module);
  OpList callers = op_collect(scratch, module, OP_FUNC);
  while (callers.count) {
    const Op *caller = VEC_POP(&callers);
    WALK_OPS (call, caller) {
      Op *callee = defined_callee(&calls, call);
      if (callee && !op_attr(callee, MARK_GROUP) && mark_callee(&calls, caller, call, callee))
        VEC_PUSH(scratch, &callers, callee);
    }
  }
  arena_destroy(scratch);
}
