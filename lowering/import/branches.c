// Prepares a function of several blocks for bufferization. Each block becomes the owner of the tensors that it uses,
// because they are passed as block arguments along every path from their definitions.
//   ^a: %t = …;  cf.br ^b       ^b: use(%t)
//   →  ^a: %t = …;  cf.br ^b(%t)       ^b(%u): use(%u)
// A `cf.cond_br` gets two new successors, and passes the same values to both. Whichever runs can then free what it does
// not need.
//
// Passing every tensor through every block would take quadratic space. So a tensor takes a *shortcut* past a stretch of
// blocks that do not use it, if control enters the stretch only at its start, and leaves only at its end or for a block
// that returns. Such a block may lie anywhere, and others may share it. exits.c frees the tensor on the way out.
#include "lowering/import/bufferize.h"
#include "lowering/rewrite/rewrite.h"

// A block of the function as it was written. These lie in one array in text order, so their addresses compare as their
// positions do.
typedef struct SourceBlock {
  Block *block;
  const struct SourceBlock *first_predecessor, *last_predecessor; // Null if no branch leads here.
  struct SourceBlock *successors[2];
  int successor_count; // 0 if the block returns.
  bool is_reachable;
  // An earlier block that is control equivalent, or null. Each run of that block is followed by exactly one run of this
  // one or of a block that returns, and only the blocks between the two run in the meantime.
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

// Shortcuts

static bool returns(const SourceBlock *block) { return !block->successor_count; }

// The nearest block before `end`, which must be reachable, such that no branch enters the blocks between the two, or
// leaves them but to return.
static const SourceBlock *find_equivalent(const SourceBlock *end) {
  const SourceBlock *first_source = end, *first_target = end; // Of the branches into, and out of, the blocks so far.
  for (const SourceBlock *at = end; at->first_predecessor && at->last_predecessor < end;) {
    if (at->first_predecessor < first_source) first_source = at->first_predecessor;
    do at--;
    while (returns(at));
    for (int i = 0; i < at->successor_count; i++) {
      const SourceBlock *target = at->successors[i];
      if (returns(target)) continue;
      if (target > end) return NULL;
      if (target < first_target) first_target = target;
    }
    if (at > first_source || at >= first_target) continue;
    // A shortcut to an early return would only keep the tensor alive on the path that goes on.
    return returns(end) && at == end->last_predecessor ? NULL : at;
  }
  return NULL;
}

static void find_equivalent_blocks(TensorRouter *r, Op *func) {
  VEC(SourceBlock) blocks = {0};
  FOR_EACH_CHILD_BLOCK (block, func) VEC_PUSH(r->scratch, &blocks, (SourceBlock){.block = block});
  VEC_EACH (source, blocks) map_put(&r->source_blocks, source->block, source);
  VEC_EACH (source, blocks)
    for (int i = 0; i < source->block->last->successor_count; i++) {
      SourceBlock *target = map_get(&r->source_blocks, source->block->last->successors[i]);
      source->successors[source->successor_count++] = target;
      if (!target->first_predecessor) target->first_predecessor = source;
      target->last_predecessor = source;
    }
  // Code that never runs may use any tensor, even one that its equivalent has never had. So it gets no equivalent.
  VEC(SourceBlock *) pending = {0};
  VEC_PUSH(r->scratch, &pending, blocks.items);
  while (pending.count) {
    SourceBlock *source = VEC_POP(&pending);
    if (source->is_reachable) continue;
    source->is_reachable = true;
    source->equivalent = find_equivalent(source);
    for (int i = 0; i < source->successor_count; i++) VEC_PUSH(r->scratch, &pending, source->successors[i]);
  }
}

// Whether a block that may run after the equivalent of `end`, and before or instead of `end`, needs the tensor.
static bool is_needed_on_the_way(const Value *tensor, const SourceBlock *end) {
  for (const SourceBlock *at = end->equivalent; at < end; at++)
    for (int i = 0; i < at->successor_count; i++)
      if (at->successors[i] != end && at->successors[i]->needed == tensor) return true;
  return false;
}

// The earliest block from which `tensor` can go straight to `end`, or null.
static const SourceBlock *shortcut_start(const Value *tensor, const SourceBlock *end) {
  const SourceBlock *start = NULL;
  for (const SourceBlock *to = end; to->equivalent && !is_needed_on_the_way(tensor, to); to = to->equivalent) {
    start = to->equivalent;
    if (start->needed == tensor) break;
  }
  return start;
}

// The `cf.br` that leads to this successor of `source`, once edges are split.
static Op *edge_branch(const SourceBlock *source, int successor) {
  Op *branch = source->block->last;
  return branch->kind == OP_BR ? branch : branch->successors[successor]->last;
}

// The terminators at which control gives up on going from `start` to `end`. A returning block that only this stretch
// leads to contributes its return. One that other blocks lead to as well contributes the stretch's branches to it.
static OpList find_exits(Arena *arena, const SourceBlock *start, const SourceBlock *end) {
  OpList exits = {0};
  for (const SourceBlock *at = start; at < end; at++)
    for (int i = 0; i < at->successor_count; i++) {
      const SourceBlock *target = at->successors[i];
      if (target == end || !returns(target)) continue;
      if (target->first_predecessor < start || target->last_predecessor >= end)
        VEC_PUSH(arena, &exits, edge_branch(at, i));
      else if (at == target->first_predecessor && (i == 0 || at->successors[0] != target))
        VEC_PUSH(arena, &exits, target->block->last);
    }
  return exits;
}

// Returns the branch of a new shortcut that brings `tensor` to the block argument `name`, or null if there is none.
static Op *add_shortcut(TensorRouter *r, const Value *tensor, Value *name) {
  const SourceBlock *end = map_get(&r->source_blocks, name->block), *start = end ? shortcut_start(tensor, end) : NULL;
  if (!start) return NULL;
  Builder b = builder_before(r->context, start->block->last);
  Op *branch = build_op(&b, (OpState){.kind = OP_BR});
  VEC_PUSH(r->scratch, &r->shortcuts, (Shortcut){branch, name, find_exits(r->scratch, start, end)});
  return branch;
}

// Block arguments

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
  Op *shortcut = add_shortcut(r, route->tensor, name);
  if (shortcut) {
    VEC_PUSH(route->arena, &route->pending, shortcut);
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
  VEC_EACH (shortcut, shortcuts) VEC_PUSH(scratch, &bypasses, (Bypass){op_source(shortcut->branch), shortcut->exits});
  while (shortcuts.count) {
    Shortcut shortcut = VEC_POP(&shortcuts);
    block_erase_argument(shortcut.argument->block, shortcut.argument->index);
    op_erase(shortcut.branch);
  }
  free_at_exits(context, scratch, func, bypasses);
}
