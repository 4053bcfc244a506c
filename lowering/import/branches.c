// Makes each block the owner of the tensors that it uses, by passing them along every path from where they are made.
//   ^a: %t = …  cf.br ^b            ^a: %t = …  cf.br ^b(%t)
//   ^b: use(%t)                     ^b(%u): use(%u)
// A `cf.cond_br` leads to two blocks of its own, and passes the same values to both: whichever runs can then free what
// it does not need.
#include "lowering/import/import.h"

typedef struct {
  Context *context;
  Arena *scratch;
  Map entries;       // From a block to an `OpList` of the branches that lead to it.
  ValueList *passed; // By the id of a block: the tensors that its branch must pass too.
} Routing;

static void add_entry(Routing *r, Op *branch, int successor) {
  OpList *entries = map_get(&r->entries, branch->successors[successor]);
  if (!entries) map_put(&r->entries, branch->successors[successor], entries = ARENA_NEW(r->scratch, OpList, 1));
  VEC_PUSH(r->scratch, entries, branch);
}

static void split_edges(Context *context, Arena *scratch, Op *branch) {
  Value **operands = op_operand_values(scratch, branch, 0);
  for (int i = 0; i < 2; i++) {
    Segment passed = op_segment(branch, 1 + i);
    Builder b = builder_at_end(context, block_append(context, branch->block->region), branch->loc);
    build_op(&b, (OpState){.kind = OP_BR,
                           .operands = operands + passed.first,
                           .operand_count = passed.count,
                           .successors = &branch->successors[i],
                           .successor_count = 1});
    branch->successors[i] = b.block;
  }
  op_set_operands(context, branch, operands, 1);
  op_set_segments(context, branch, (int64_t[]){1, 0, 0}, 3);
}

// A `cf.cond_br` has only its condition so far.
static void pass_values(Routing *r, Op *branch, ValueList values) {
  ValueList operands = {0};
  for (int i = 0; i < branch->operand_count; i++) VEC_PUSH(r->scratch, &operands, op_operand(branch, i));
  for (int successor = 0; successor < branch->successor_count; successor++)
    VEC_EACH (value, values) VEC_PUSH(r->scratch, &operands, *value);
  op_set_operands(r->context, branch, operands.items, operands.count);
  if (branch->kind == OP_COND_BR) op_set_segments(r->context, branch, (int64_t[]){1, values.count, values.count}, 3);
}

// The names of one tensor in the blocks that it reaches.
typedef struct {
  Arena *arena;
  Value *tensor;
  Map names;  // By block.
  Map passes; // The branches that already pass it.
  OpList pending;
} Route;

static Value *name_in(Routing *r, Route *route, Block *block) {
  if (block == value_block(route->tensor)) return route->tensor;
  Value *name = map_get(&route->names, block);
  if (name) return name;
  name = block_add_argument(r->context, block, route->tensor->type);
  map_put(&route->names, block, name);
  const OpList *entries = map_get(&r->entries, block);
  for (int i = 0; entries && i < entries->count; i++) VEC_PUSH(route->arena, &route->pending, entries->items[i]);
  return name;
}

static void route_tensor(Routing *r, Value *tensor) {
  Arena *arena = arena_child(r->scratch);
  Route route = {arena, tensor, {.arena = arena}, {.arena = arena}, {0}};
  FOR_EACH_USE (use, tensor) {
    Op *user = use->owner;
    while (user->block->region != value_block(tensor)->region) user = op_parent(user);
    if (user->block != value_block(tensor)) use_set(use, name_in(r, &route, user->block));
  }
  while (route.pending.count) {
    Op *branch = VEC_POP(&route.pending);
    if (map_get(&route.passes, branch)) continue;
    map_put(&route.passes, branch, branch);
    for (int i = 0; i < branch->successor_count; i++) name_in(r, &route, branch->successors[i]);
    VEC_PUSH(r->scratch, &r->passed[branch->block->id], name_in(r, &route, branch->block));
  }
  arena_destroy(arena);
}

// The function's own arguments belong to its caller, and need no passing.
static ValueList owned_tensors(Arena *scratch, const Op *func) {
  ValueList tensors = {0};
  FOR_EACH_CHILD_BLOCK (block, func) {
    VEC_EACH (argument, block->arguments)
      if (block->prev && (*argument)->type->kind == TYPE_TENSOR) VEC_PUSH(scratch, &tensors, *argument);
    FOR_EACH_OP (op, block)
      for (int i = 0; i < op->result_count; i++)
        if (op_result(op, i)->type->kind == TYPE_TENSOR) VEC_PUSH(scratch, &tensors, op_result(op, i));
  }
  return tensors;
}

void pass_tensors_by_branches(Context *context, Arena *scratch, Op *func) {
  if (!op_body(func)->next) return;
  Routing r = {.context = context, .scratch = scratch, .entries.arena = scratch};
  FOR_EACH_CHILD_BLOCK (block, func) {
    if (block->last->kind == OP_COND_BR) split_edges(context, scratch, block->last);
    for (int i = 0; i < block->last->successor_count; i++) add_entry(&r, block->last, i);
  }
  ValueList tensors = owned_tensors(scratch, func);
  r.passed = ARENA_NEW(scratch, ValueList, op_number(func).blocks);
  VEC_EACH (tensor, tensors) route_tensor(&r, *tensor);
  FOR_EACH_CHILD_BLOCK (block, func)
    if (r.passed[block->id].count) pass_values(&r, block->last, r.passed[block->id]);
}
