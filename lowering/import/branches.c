// Prepares a function of several blocks for bufferization. Each block becomes the owner of the tensors that it uses,
// because they are passed as block arguments along every path from their definitions.
//   ^a: %t = …;  cf.br ^b       ^b: use(%t)
//   →  ^a: %t = …;  cf.br ^b(%t)       ^b(%u): use(%u)
// A `cf.cond_br` gets two new successors, and passes the same values to both. Whichever runs can then free what it does
// not need.
//
// Passing every tensor through every block would take quadratic space. So a tensor takes a *shortcut* past blocks that
// do not use it, if control always enters those at the first and leaves them through the last or returns.
// exits.c frees the tensor at such a return.
#include "lowering/import/bufferize.h"
#include "lowering/rewrite/rewrite.h"

// A block of the function as it was written. These lie in one array in text order, so their addresses compare as their
// positions do.
typedef struct SourceBlock {
  Block *block;
  const struct SourceBlock *first_predecessor, *last_predecessor; // Null if no branch leads here.
  // An earlier block that is control equivalent, or null. Each run of that block is followed by exactly one run of this
  // one or by a return, and only the blocks between the two run in the meantime.
  const struct SourceBlock *equivalent;
  const Value *needed; // The tensor that is being routed, if this block defines or uses it.
} SourceBlock;

typedef struct {
  Context *context;
  Arena *scratch;
  Map entries;       // From a block to an `OpList` of the branches that lead to it.
  ValueList *passed; // By the id of a block: the tensors that its branch must pass too.
  Map source_blocks; // From each block that the function had at first to its SourceBlock.
  ShortcutList shortcuts;
} TensorRouter;

// Finds the first block after `start` such that no branch enters or leaves the blocks between the two, and records that
// `start` is its equivalent.
static void find_equivalent(const TensorRouter *r, SourceBlock *start, const SourceBlock *end) {
  const SourceBlock *last_target = start, *last_source = start; // Of the branches out of, and into, the blocks so far.
  for (SourceBlock *at = start; start->block->last->successor_count;) {
    const Op *branch = at->block->last;
    for (int i = 0; i < branch->successor_count; i++) {
      const SourceBlock *target = map_get(&r->source_blocks, branch->successors[i]);
      if (target <= start) return;
      if (target > last_target) last_target = target;
    }
    if (++at == end || !at->first_predecessor || at->first_predecessor < start) return;
    if (at->last_predecessor > last_source) last_source = at->last_predecessor;
    if (last_target == at && last_source < at) {
      at->equivalent = start;
      return;
    }
  }
}

static void find_equivalent_blocks(TensorRouter *r, Op *func) {
  VEC(SourceBlock) blocks = {0};
  FOR_EACH_CHILD_BLOCK (block, func) VEC_PUSH(r->scratch, &blocks, (SourceBlock){.block = block});
  VEC_EACH (source, blocks) map_put(&r->source_blocks, source->block, source);
  VEC_EACH (source, blocks)
    for (int i = 0; i < source->block->last->successor_count; i++) {
      SourceBlock *target = map_get(&r->source_blocks, source->block->last->successors[i]);
      if (!target->first_predecessor) target->first_predecessor = source;
      target->last_predecessor = source;
    }
  VEC_EACH (source, blocks) find_equivalent(r, source, blocks.items + blocks.count);
}

// The earliest block from which `tensor` can go straight to `block`, because no block between them needs it; or null.
static Block *shortcut_start(const TensorRouter *r, const Value *tensor, const Block *block) {
  Block *start = NULL;
  for (const SourceBlock *to = map_get(&r->source_blocks, block); to && to->equivalent; to = to->equivalent) {
    for (const SourceBlock *between = to->equivalent + 1; between < to; between++)
      if (between->needed == tensor) return start;
    start = to->equivalent->block;
    if (to->equivalent->needed == tensor) break;
  }
  return start;
}

static void add_entry(TensorRouter *r, Op *branch, int successor) {
  OpList *entries = map_get(&r->entries, branch->successors[successor]);
  if (!entries) map_put(&r->entries, branch->successors[successor], entries = ARENA_NEW(r->scratch, OpList, 1));
  VEC_PUSH(r->scratch, entries, branch);
}

// Puts a new block on each edge of a `cf.cond_br`. The new blocks pass on what the branch used to pass.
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

// Appends `values` to what `branch` passes to each successor. A `cf.cond_br` has only its condition so far.
static void pass_values(TensorRouter *r, Op *branch, ValueList values) {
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
  Map names;      // By block.
  Map passes;     // The branches that already pass the tensor.
  OpList pending; // The branches that are yet to pass it.
} TensorRoute;

// The value that holds the tensor in `block`. A new block argument adds the branches that must pass it to `pending`.
static Value *name_in(TensorRouter *r, TensorRoute *route, Block *block) {
  if (block == value_block(route->tensor)) return route->tensor;
  Value *name = map_get(&route->names, block);
  if (name) return name;
  name = block_add_argument(r->context, block, route->tensor->type);
  map_put(&route->names, block, name);
  Block *start = shortcut_start(r, route->tensor, block);
  if (start) {
    Builder b = builder_before(r->context, start->last);
    VEC_PUSH(r->scratch, &r->shortcuts, (Shortcut){build_op(&b, (OpState){.kind = OP_BR}), name});
    VEC_PUSH(route->arena, &route->pending, VEC_LAST(r->shortcuts).branch);
    return name;
  }
  const OpList *entries = map_get(&r->entries, block);
  for (int i = 0; entries && i < entries->count; i++) VEC_PUSH(route->arena, &route->pending, entries->items[i]);
  return name;
}

static Block *using_block(const Use *use) {
  const Op *user = use->owner;
  while (user->block->region != value_block(use->value)->region) user = op_parent(user);
  return user->block;
}

static void mark_needed(const TensorRouter *r, const Block *block, const Value *tensor) {
  SourceBlock *source = map_get(&r->source_blocks, block);
  if (source) source->needed = tensor;
}

static void route_tensor(TensorRouter *r, Value *tensor) {
  Arena *arena = arena_child(r->scratch);
  TensorRoute route = {arena, tensor, {.arena = arena}, {.arena = arena}, {0}};
  mark_needed(r, value_block(tensor), tensor);
  FOR_EACH_USE (use, tensor) mark_needed(r, using_block(use), tensor);
  FOR_EACH_USE (use, tensor)
    if (using_block(use) != value_block(tensor)) use_set(use, name_in(r, &route, using_block(use)));
  while (route.pending.count) {
    Op *branch = VEC_POP(&route.pending);
    if (map_get(&route.passes, branch)) continue;
    map_put(&route.passes, branch, branch);
    for (int i = 0; i < branch->successor_count; i++) name_in(r, &route, branch->successors[i]);
    Value *name = name_in(r, &route, branch->block);
    if (branch->successor_count)
      VEC_PUSH(r->scratch, &r->passed[branch->block->id], name);
    else
      op_set_operands(r->context, branch, &name, 1);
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

ShortcutList pass_tensors_by_branches(Context *context, Arena *scratch, Op *func) {
  if (!op_body(func)->next) return (ShortcutList){0};
  TensorRouter r = {.context = context, .scratch = scratch, .entries.arena = scratch, .source_blocks.arena = scratch};
  find_equivalent_blocks(&r, func);
  FOR_EACH_CHILD_BLOCK (block, func) {
    if (block->last->kind == OP_COND_BR) split_edges(context, scratch, block->last);
    for (int i = 0; i < block->last->successor_count; i++) add_entry(&r, block->last, i);
  }
  ValueList tensors = owned_tensors(scratch, func);
  r.passed = ARENA_NEW(scratch, ValueList, op_number(func).blocks);
  VEC_EACH (tensor, tensors) route_tensor(&r, *tensor);
  FOR_EACH_CHILD_BLOCK (block, func)
    if (r.passed[block->id].count) pass_values(&r, block->last, r.passed[block->id]);
  return r.shortcuts;
}

void erase_shortcuts(Context *context, Arena *scratch, Op *func, ShortcutList shortcuts) {
  if (!shortcuts.count) return;
  VEC_EACH (shortcut, shortcuts) value_replace_uses(shortcut->argument, op_source(shortcut->branch));
  BypassList bypasses = {0};
  VEC_EACH (shortcut, shortcuts)
    VEC_PUSH(scratch, &bypasses,
             (Bypass){op_source(shortcut->branch), shortcut->branch->block, shortcut->argument->block});
  while (shortcuts.count) {
    Shortcut shortcut = VEC_POP(&shortcuts);
    block_erase_argument(shortcut.argument->block, shortcut.argument->index);
    op_erase(shortcut.branch);
  }
  free_at_early_returns(context, scratch, func, bypasses);
}
