// Moves the statements that compute a scatter's indices and values down to it, past the statements that initialise its
// arrays. They then share its program, and need no temporaries. This rewrites plain loops, before they are raised.
//   bin[i] = f(X[i]);  H[b] = 0;  H[bin[i]] += 1      →      H[b] = 0;  bin[i] = f(X[i]);  H[bin[i]] += 1
#include "lowering/prepare/prepare.h"

enum { MAX_PASSED_OPS = 256 };

static bool scatters(const Op *nest) {
  WALK_OPS (store, nest)
    for (int dim = 0; store->kind == OP_STORE && dim < access_memref(store)->type->rank; dim++) {
      Linear subscript = linear_of(access_index(store, dim));
      FOR_EACH_TERM (term, &subscript)
        if (term->value->op && op_defines_inside(nest, term->value)) return true;
    }
  return false;
}

// The one temporary that a nest writes, if it does nothing else but load; or null.
static Value *filled_temporary(const Op *nest) {
  Value *filled = NULL;
  WALK_OPS (op, nest) {
    if (op->kind == OP_LOAD || !op_has(op, READS | WRITES | ALLOCATES)) continue;
    if (op->kind != OP_STORE || filled || !value_is(access_memref(op), OP_ALLOC)) return NULL;
    filled = access_memref(op);
  }
  return nest->kind == OP_FOR && !nest->result_count && !scatters(nest) ? filled : NULL;
}

static bool may_pass(const Op *nest, Value *filled, const Op *op) {
  if (op->kind == OP_DEALLOC) return !memrefs_may_overlap(dealloc_memref(op), filled);
  WALK_OPS (load, nest)
    if (load->kind == OP_LOAD && op_may_access(op, access_memref(load), WRITES)) return false;
  return !op_may_access(op, filled, READS | WRITES) && !op_has(op, TERMINATOR);
}

// The deallocations on the way move too, since the nest may still read their arrays.
static void move_before(Op *nest, Op *stop) {
  Op *op = nest->next; // This is `stop` if the nest is in place already.
  op_move(nest, stop->block, stop);
  for (Op *next; op != nest && op != stop; op = next) {
    next = op->next;
    if (op->kind == OP_DEALLOC) op_move(op, stop->block, stop);
  }
}

static void sink_in_block(Arena *arena, Block *block) {
  Map is_goal = {.arena = arena}; // The scatters, and the nests that have moved to them.
  FOR_EACH_OP_REVERSED (nest, block) {
    if (nest->kind == OP_FOR && scatters(nest)) map_put(&is_goal, nest, nest);
    Value *filled = is_goal.count && nest->kind == OP_FOR ? filled_temporary(nest) : NULL;
    if (!filled) continue;
    Op *stop = nest->next;
    for (int i = 0; i < MAX_PASSED_OPS && may_pass(nest, filled, stop); i++) stop = stop->next;
    if (!map_get(&is_goal, stop) || op_may_access(stop, filled, WRITES)) continue;
    move_before(nest, stop);
    map_put(&is_goal, nest, nest);
  }
}

void sink_scatter_inputs(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  OpList holders = {0};
  WALK_OPS (op, module)
    if (op->region_count && !op_has(op, IN_PROGRAM) && op->kind != OP_PROGRAM) VEC_PUSH(scratch, &holders, op);
  VEC_EACH (holder, holders)
    FOR_EACH_CHILD_BLOCK (block, *holder) sink_in_block(scratch, block);
  arena_destroy(scratch);
}
