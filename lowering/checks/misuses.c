// Turns misuses of memory into faults. A misuse that is plain from the text becomes an assertion that fails if it is
// reached. Where the memref that an op writes or frees only may be a global, the assertion compares their addresses. A
// program without misuses gets no code at all.
//   memref.dealloc %T;  memref.load %T[%i]   →   memref.dealloc %T;  cf.assert %false;  memref.load %T[%i]
#include "lowering/checks/checks.h"

static const char WRITES_CONSTANT[] = "cannot write to a constant";
static const char FREES_OTHER_MEMORY[] = "cannot free a memref that the program did not allocate on the heap";

typedef struct {
  Context *context;
  Arena *scratch;
  Map symbols;
  Map sources, targets; // For a memref, the ValueList of those that it may come from, or be passed on as.
  Map changers;         // For a memref, the OpList of the ops that write or free it.
  ValueList changed;    // The keys of `changers`. In all these tables, a view counts as the memref behind it.
  Map freed;            // The memrefs that the blocks around the current op have freed.
} Misuses;

static void fail_before(Misuses *m, Op *op, const char *message) {
  Builder b = builder_before(m->context, op);
  build_assert(&b, build_bool(&b, false), message);
}

// The memref that `op` writes or frees, or null.
static Value *changed_memref(const Op *op) {
  if (!op_has(op, WRITES) || op->kind == OP_CALL) return NULL;
  for (int i = op->operand_count - 1; i >= 0; i--)
    if (op_operand(op, i)->type->kind == TYPE_MEMREF) return op_operand(op, i);
  return NULL;
}

static void check_lifetime(Misuses *m, Op *op) {
  if (!op_has(op, READS | WRITES) || op->kind == OP_CALL || op->kind == OP_PREFETCH) return;
  for (int i = op->kind == OP_STORE; i < op->operand_count; i++)
    if (op_operand(op, i)->type->kind == TYPE_MEMREF && map_get(&m->freed, memref_root(op_operand(op, i))))
      fail_before(m, op,
                  op->kind == OP_DEALLOC ? "the memref is freed twice" : "the memref is used after it was freed");
  if (op->kind == OP_DEALLOC && value_is(memref_root(dealloc_memref(op)), OP_ALLOCA))
    fail_before(m, op, FREES_OTHER_MEMORY);
}

static void check_dim(Misuses *m, Op *op) {
  Value *memref = op_source(op), *dim = dim_index(op);
  Scalar known;
  if (value_constant(dim, &known) && known >= 0 && known < memref->type->rank) return;
  Builder b = builder_before(m->context, op);
  Value *rank = memref->type->rank == UNRANKED ? build_simple(&b, OP_RANK, &memref, 1, dim->type)->results
                                               : build_index(&b, memref->type->rank);
  build_check(&b, CMPI_ULT, dim, rank, "an array of rank {1} has no dimension {0}");
}

static ValueList *values_at(Misuses *m, Map *lists, const void *key) {
  if (!map_get(lists, key)) map_put(lists, key, ARENA_NEW(m->scratch, ValueList, 1));
  return map_get(lists, key);
}

static void note_change(Misuses *m, Value *memref, Op *op) {
  OpList *changers = map_get(&m->changers, memref);
  if (!changers) {
    map_put(&m->changers, memref, changers = ARENA_NEW(m->scratch, OpList, 1));
    VEC_PUSH(m->scratch, &m->changed, memref);
  }
  VEC_PUSH(m->scratch, changers, op);
}

static void check_block(Misuses *m, Block *block) {
  ValueList freed_here = {0};
  FOR_EACH_OP (op, block) {
    check_lifetime(m, op);
    if (op->kind == OP_DIM) check_dim(m, op);
    FOR_EACH_CHILD_BLOCK (inner, op) check_block(m, inner);
    Value *root = changed_memref(op) ? memref_root(changed_memref(op)) : NULL;
    if (root && op->kind == OP_DEALLOC && !map_get(&m->freed, root)) {
      map_put(&m->freed, root, op);
      VEC_PUSH(m->scratch, &freed_here, root);
    }
    if (root && !value_is_allocation(root)) note_change(m, root, op);
  }
  VEC_EACH (root, freed_here) map_put(&m->freed, *root, NULL);
}

static void add_flow(Misuses *m, Value *from, Value *to) {
  if (from->type->kind != TYPE_MEMREF) return;
  from = memref_root(from);
  ValueList *targets = values_at(m, &m->targets, from), *sources = values_at(m, &m->sources, to);
  VEC_PUSH(m->scratch, targets, to);
  VEC_PUSH(m->scratch, sources, from);
}

// Records that the `operands` of `op` become the last arguments of `block`.
static void pass_to_block(Misuses *m, const Op *op, Segment operands, const Block *block) {
  for (int i = 0; block && i < operands.count; i++)
    add_flow(m, op_operand(op, operands.first + i), block_argument(block, block->arguments.count - operands.count + i));
}

static void pass_to_results(Misuses *m, const Op *op, int first, const Op *owner) {
  for (int i = 0; i < owner->result_count; i++) add_flow(m, op_operand(op, first + i), op_result(owner, i));
}

static void add_flows(Misuses *m, const Op *op) {
  const Op *parent = op_parent(op);
  Segment all = {0, op->operand_count};
  switch (op->kind) {
  case OP_SELECT:
    pass_to_results(m, op, 1, op);
    pass_to_results(m, op, 2, op);
    break;
  case OP_CALL: {
    const Op *callee = map_get(&m->symbols, op_attr(op, "callee")->string);
    pass_to_block(m, op, all, op_body(callee));
    FOR_EACH_BLOCK (block, callee->regions)
      if (op->result_count && block->last->kind == OP_RETURN) pass_to_results(m, block->last, 0, op);
    break;
  }
  case OP_FOR:
    pass_to_block(m, op, (Segment){3, op->result_count}, op_body(op));
    pass_to_results(m, op, 3, op);
    break;
  case OP_WHILE: pass_to_block(m, op, all, op_body(op)); break;
  case OP_CONDITION:
    pass_to_block(m, op, (Segment){1, parent->result_count}, parent->regions[1].first);
    pass_to_results(m, op, 1, parent);
    break;
  case OP_YIELD:
    if (parent->kind == OP_FOR || parent->kind == OP_WHILE) pass_to_block(m, op, all, op_body(parent));
    if (parent->kind == OP_FOR || parent->kind == OP_IF) pass_to_results(m, op, 0, parent);
    break;
  case OP_BR: pass_to_block(m, op, all, op->successors[0]); break;
  case OP_COND_BR:
    for (int i = 0; i < 2; i++) pass_to_block(m, op, op_segment(op, 1 + i), op->successors[i]);
    break;
  default: break;
  }
}

// Extends `found` to its transitive closure under `edges`, and returns it as a set. If `within` is not null, the
// closure keeps to its keys.
static Map close_over(Misuses *m, ValueList *found, Map *edges, const Map *within) {
  Map set = {.arena = m->scratch};
  VEC_EACH (value, *found) map_put(&set, *value, *value);
  for (int i = 0; i < found->count; i++)
    VEC_EACH (next, *values_at(m, edges, found->items[i])) {
      if (map_get(&set, *next) || (within && !map_get(within, *next))) continue;
      map_put(&set, *next, *next);
      VEC_PUSH(m->scratch, found, *next);
    }
  return set;
}

static void guard_change(Misuses *m, Op *op, Value *memref, const Op *get_global) {
  bool frees = op->kind == OP_DEALLOC;
  if (!frees && !op_attr(map_get(&m->symbols, op_attr(get_global, "name")->string), "constant")) return;
  Builder b = builder_before(m->context, op);
  Value *global = build_clone(&b, get_global, &(Map){.arena = m->scratch})->results;
  Value *address = build_simple(&b, OP_EXTRACT_POINTER, &memref, 1, type_index(m->context))->results;
  Value *forbidden = build_simple(&b, OP_EXTRACT_POINTER, &global, 1, address->type)->results;
  build_assert(&b, build_compare(&b, CMPI_NE, address, forbidden), frees ? FREES_OTHER_MEMORY : WRITES_CONSTANT);
}

// Follows each global forwards, but only along the flows that end in a write or a free.
static void guard_globals(Misuses *m, const Op *module) {
  OpList globals = op_collect(m->scratch, module, OP_GET_GLOBAL);
  if (!globals.count) return;
  WALK_OPS (op, module) add_flows(m, op);
  Map may_change = close_over(m, &m->changed, &m->sources, NULL), by_name = {.arena = m->scratch};
  VEC_EACH (get, globals) VEC_PUSH(m->scratch, values_at(m, &by_name, op_attr(*get, "name")), (*get)->results);
  VEC_EACH (get, globals) {
    ValueList *reached = values_at(m, &by_name, op_attr(*get, "name"));
    if (reached->items[0]->op != *get) continue; // The first `get_global` of a name stands for all.
    close_over(m, reached, &m->targets, &may_change);
    VEC_EACH (memref, *reached) {
      const OpList *changers = map_get(&m->changers, *memref);
      for (int i = 0; changers && i < changers->count; i++) guard_change(m, changers->items[i], *memref, *get);
    }
  }
}

void assert_against_misuses(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  Map empty = {.arena = scratch};
  Misuses m = {context, scratch, module_symbols(scratch, module), empty, empty, empty, .freed = empty};
  check_block(&m, op_body(module));
  guard_globals(&m, module);
  arena_destroy(scratch);
}
