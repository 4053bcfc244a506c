// A tensor that skips a stretch of blocks must still be freed if one of them returns. To free every tensor at every
// return would take quadratic space, so the returns share a tree of clean-up blocks, as in a C function that leaves by
// `goto`. The buffers that most returns free lie nearest to its root.
//   ^x: return %r    with %a live              ^x: cf.br ^a(%r)        ^b(%v): dealloc %b;  cf.br ^a(%v)
//   ^y: return %s    with %a and %b live       ^y: cf.br ^b(%s)        ^a(%w): dealloc %a;  cf.br ^end(%w)
// Branches to a shared returning block are exits too. They have a tree for each such block, whose root leads there.
#include "lowering/import/bufferize.h"

#include <stdlib.h>

typedef struct CleanUpBlock {
  Block *block;
  const Value *freed;
  struct CleanUpBlock *latest_child; // The latest block that was made to lead to this one.
} CleanUpBlock;

typedef struct {
  Op *op;
  CleanUpBlock *target; // Frees all that has been arranged for this exit so far.
} EarlyExit;

typedef struct {
  Value *memref;
  VEC(EarlyExit *) exits; // Those that free it.
  int order; // Of discovery, which breaks ties.
} LiveBuffer;

typedef struct {
  Context *context;
  Arena *arena;
  Map only_entries; // From a block to the one branch that leads to it, or to the block itself if several edges do.
  Map exit_of;      // By terminator.
  Map roots;        // By the block that the exits branch to; for returns, by the function's region.
  Map buffer_of;    // By memref.
  int block_count;
  VEC(EarlyExit *) exits;
  VEC(LiveBuffer *) buffers;
} ExitFreer;

// What each exit frees

static void find_only_entries(ExitFreer *e, Op *func) {
  FOR_EACH_CHILD_BLOCK (block, func) {
    e->block_count++;
    for (int i = 0; i < block->last->successor_count; i++) {
      Block *target = block->last->successors[i];
      map_put(&e->only_entries, target, map_get(&e->only_entries, target) ? (void *)target : (void *)block->last);
    }
  }
}

// A buffer gets a new name in each block that it is passed to, and exits share a free only if they agree on the name.
// So this goes back for as long as there is only one way. Blocks that nothing reaches may form a cycle.
static Value *earliest_name(const ExitFreer *e, Value *memref) {
  for (int steps = 0; !memref->op && steps < e->block_count; steps++) {
    const void *entry = map_get(&e->only_entries, memref->block);
    if (!entry || entry == memref->block) break;
    const Op *branch = entry;
    int first = branch->kind == OP_BR ? 0 : op_segment(branch, branch->successors[0] == memref->block ? 1 : 2).first;
    memref = op_operand(branch, first + memref->index);
  }
  return memref;
}

static LiveBuffer *live_buffer(ExitFreer *e, Value *memref) {
  LiveBuffer *buffer = map_get(&e->buffer_of, memref);
  if (buffer) return buffer;
  buffer = ARENA_COPY(e->arena, LiveBuffer, (&(LiveBuffer){memref, .order = e->buffers.count}), 1);
  map_put(&e->buffer_of, memref, buffer);
  VEC_PUSH(e->arena, &e->buffers, buffer);
  return buffer;
}

static EarlyExit *early_exit(ExitFreer *e, Op *terminator) {
  EarlyExit *found = map_get(&e->exit_of, terminator);
  if (found) return found;
  found = ARENA_COPY(e->arena, EarlyExit, &(EarlyExit){.op = terminator}, 1);
  map_put(&e->exit_of, terminator, found);
  VEC_PUSH(e->arena, &e->exits, found);
  return found;
}

static void add_bypass(ExitFreer *e, const Bypass *bypass) {
  LiveBuffer *buffer = live_buffer(e, earliest_name(e, bypass->memref));
  VEC_EACH (terminator, bypass->exits) VEC_PUSH(e->arena, &buffer->exits, early_exit(e, *terminator));
}

// Where a block frees for itself a buffer that bypasses other exits, that free joins theirs. It is not delayed past
// anything that may allocate.
static void adopt_own_frees(ExitFreer *e, EarlyExit *early) {
  FOR_EACH_OP_REVERSED (op, early->op->block) {
    if (op->region_count || op->kind == OP_CALL || op_has(op, ALLOCATES)) return;
    LiveBuffer *buffer = op->kind == OP_DEALLOC ? map_get(&e->buffer_of, earliest_name(e, dealloc_memref(op))) : NULL;
    if (!buffer) continue;
    VEC_PUSH(e->arena, &buffer->exits, early);
    op_erase(op);
  }
}

// The trees of clean-up blocks

// The block takes the exit's operands as its arguments.
static CleanUpBlock *append_clean_up(ExitFreer *e, const Op *model_exit, const Value *freed) {
  Block *block = block_append(e->context, model_exit->block->region);
  for (int i = 0; i < model_exit->operand_count; i++)
    block_add_argument(e->context, block, op_operand(model_exit, i)->type);
  return ARENA_COPY(e->arena, CleanUpBlock, (&(CleanUpBlock){block, freed, NULL}), 1);
}

static void build_jump(Builder *b, CleanUpBlock *target, Value *const *results) {
  build_op(b, (OpState){.kind = OP_BR,
                        .operands = results,
                        .operand_count = target->block->arguments.count,
                        .successors = &target->block,
                        .successor_count = 1});
}

static void add_free(ExitFreer *e, EarlyExit *early, Value *memref) {
  CleanUpBlock *parent = early->target;
  if (!parent->latest_child || parent->latest_child->freed != memref) {
    parent->latest_child = append_clean_up(e, early->op, memref);
    Builder b = builder_at_end(e->context, parent->latest_child->block, early->op->loc);
    build_simple(&b, OP_DEALLOC, &memref, 1, NULL);
    build_jump(&b, parent, b.block->arguments.items);
  }
  early->target = parent->latest_child;
}

static int most_freed_first(const void *left, const void *right) {
  const LiveBuffer *a = *(LiveBuffer *const *)left, *b = *(LiveBuffer *const *)right;
  return a->exits.count != b->exits.count ? b->exits.count - a->exits.count : a->order - b->order;
}

// The block that finally does what `terminator` did. All exits to one place share it.
static CleanUpBlock *root_for(ExitFreer *e, const Op *terminator) {
  const void *place = terminator->kind == OP_BR ? (void *)terminator->successors[0] : (void *)terminator->block->region;
  CleanUpBlock *root = map_get(&e->roots, place);
  if (root) return root;
  root = append_clean_up(e, terminator, NULL);
  map_put(&e->roots, place, root);
  Builder b = builder_at_end(e->context, root->block, terminator->loc);
  build_op(&b, (OpState){.kind = terminator->kind,
                         .operands = root->block->arguments.items,
                         .operand_count = terminator->operand_count,
                         .successors = terminator->successors,
                         .successor_count = terminator->successor_count});
  return root;
}

static void build_trees(ExitFreer *e) {
  VEC_EACH (early, e->exits) (*early)->target = root_for(e, (*early)->op);
  qsort(e->buffers.items, e->buffers.count, sizeof(LiveBuffer *), most_freed_first);
  VEC_EACH (buffer, e->buffers)
    VEC_EACH (early, (*buffer)->exits) add_free(e, *early, (*buffer)->memref);
  VEC_EACH (early, e->exits) {
    Builder b = builder_before(e->context, (*early)->op);
    build_jump(&b, (*early)->target, op_operand_values(e->arena, (*early)->op, 0));
    op_erase((*early)->op);
  }
}

void free_at_exits(Context *context, Arena *scratch, Op *func, BypassList bypasses) {
  Arena *arena = arena_child(scratch);
  ExitFreer e = {context,
                 arena,
                 .only_entries.arena = arena,
                 .exit_of.arena = arena,
                 .roots.arena = arena,
                 .buffer_of.arena = arena};
  find_only_entries(&e, func);
  VEC_EACH (bypass, bypasses) add_bypass(&e, bypass);
  VEC_EACH (early, e.exits) adopt_own_frees(&e, *early);
  if (e.exits.count) build_trees(&e);
  arena_destroy(arena);
}
