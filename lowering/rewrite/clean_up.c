// The clean-up that runs between passes: constant folding, loop-invariant code motion and common subexpression
// elimination in one walk, and then dead code elimination. Each pure op is folded, moved out as far as its operands
// allow, and looked up among the ops of the enclosing blocks, which all dominate it.
//   for %i { %a = %x * 1;  %b = %a + %y;  f(%b, %x + %y) }   →   %b = %x + %y;  for %i { f(%b, %b) }
#include "lowering/rewrite/clean_up.h"
#include "lowering/rewrite/control_flow.h"
#include "sair/dialects/dialects.h"

// A block that the walk is inside. The block's `id` is its depth in the stack of scopes.
typedef struct {
  Block *block;
  Op *current;
  int outermost; // The depth of the outermost block whose values this one may use.
} OpenBlock;

typedef struct {
  Context *context;
  Arena *scratch;
  Op *root;
  VEC(OpenBlock) scopes;
  Map by_hash; // The latest pure op with each hash.
  bool keeps_loops;
} Cleaner;

// scf.if %true { A } else { B }  →  A
static bool inline_decided_branch(Cleaner *c, Op *branch) {
  Scalar condition;
  if (!value_constant(if_condition(branch), &condition)) return false;
  Block *taken = condition ? if_then(branch) : if_else(branch);
  if (taken)
    op_inline_block(c->context, branch, taken, NULL);
  else
    op_erase(branch);
  return true;
}

// Erases a loop that never runs, and inlines one that runs exactly once.
//   scf.for %i = 0 to 1 { A(%i) }  →  A(0)
static bool inline_short_loop(Cleaner *c, Op *loop) {
  Linear extent = for_extent(loop);
  int64_t most = linear_max(&extent);
  Scalar step;
  if (most <= 0) {
    op_replace(loop, for_inits(c->scratch, loop));
    return true;
  }
  if (c->keeps_loops || !value_constant(for_step(loop), &step) || most > step || linear_min(&extent) <= 0) return false;
  op_inline_block(c->context, loop, op_body(loop), for_first_arguments(c->scratch, loop, for_lower(loop)));
  return true;
}

static bool surely_runs(const Op *loop) {
  if (loop->kind != OP_FOR) return false;
  Linear extent = for_extent(loop);
  return linear_min(&extent) > 0;
}

// A loop that runs, and yields a value from before it, has that value as its result.
static void forward_invariant_results(Op *loop) {
  for (int i = 0; i < loop->result_count; i++)
    if (!op_defines_inside(loop, for_yielded(loop, i)) && surely_runs(loop))
      value_replace_uses(op_result(loop, i), for_yielded(loop, i));
}

static void forward_unchanging_carried_values(Op *loop) {
  for (int i = 0; i < loop->result_count; i++) {
    Value *next = for_yielded(loop, i), *init = for_init(loop, i);
    if (next != init && next != for_carried(loop, i)) continue;
    value_replace_uses(for_carried(loop, i), init);
    value_replace_uses(op_result(loop, i), init);
  }
}

// A result that both arms yield alike is that value.
static void forward_agreed_results(Op *branch) {
  for (int i = 0; i < branch->result_count; i++) {
    Value *value = block_yielded(if_then(branch), i);
    if (value == block_yielded(if_else(branch), i)) value_replace_uses(op_result(branch, i), value);
  }
}

static bool computes_index(const Op *op) { return op_has(op, ELEMENTWISE) && op->results[0].type->kind == TYPE_INDEX; }

static bool becomes_static(int64_t from, int64_t to) { return from == DYNAMIC && to != DYNAMIC; }

static bool cast_may_fault(const Type *from, const Type *to) {
  if (from->rank == UNRANKED || to->rank == UNRANKED) return to->rank != UNRANKED;
  if (from->strides && !to->strides) return true;
  for (int dim = 0; dim < to->rank; dim++)
    if (becomes_static(from->sizes[dim], to->sizes[dim]) ||
        becomes_static(memref_stride(from, dim), memref_stride(to, dim)))
      return true;
  return becomes_static(from->offset, to->offset);
}

// Whether `op` is a view that makes a claim about its source, which is checked at run time.
static bool is_checked_view(const Op *op) {
  if (!op_has(op, VIEW)) return false;
  const Type *from = op_source(op)->type, *to = op_result(op, 0)->type;
  if (op->kind == OP_MEMREF_CAST) return cast_may_fault(from, to);
  if (op->kind == OP_EXPAND_SHAPE) return type_dynamic_size_count(from) || type_dynamic_size_count(to);
  return op->kind == OP_COLLAPSE_SHAPE && from->strides;
}

// Whether a bounds check has yet to be inserted before `op`.
static bool awaits_check(const Op *op) {
  bool asks_any_dim = op->kind == OP_DIM && !value_is(dim_index(op), OP_CONSTANT);
  return !op->is_in_bounds && (op->kind == OP_SUBVIEW || op->kind == OP_REINTERPRET_CAST || asks_any_dim);
}

// Whether `op` may run before `parent` instead of inside it. An op that may fault leaves only a loop that runs. Only
// constants leave a parallel loop, since any other result would have to be sent to the threads.
static bool may_leave(const Op *op, const Op *parent) {
  if (parent->kind == OP_FOR || parent->kind == OP_WHILE)
    return (!is_checked_view(op) && !awaits_check(op)) || surely_runs(parent);
  if (op->kind == OP_CONSTANT) return parent->kind == OP_IF || parent->kind == OP_PARALLEL;
  return parent->kind == OP_IF && (computes_index(op) || op->kind == OP_VECTOR_BROADCAST);
}

static bool uses_value_of(const Op *op, const Block *block) {
  for (int i = 0; i < op->operand_count; i++)
    if (value_block(op_operand(op, i))->region == block->region) return true;
  return false;
}

static void hoist(Cleaner *c, Op *op) {
  const OpenBlock *innermost = &VEC_LAST(c->scopes), *destination = innermost;
  while (destination > c->scopes.items && may_leave(op, block_parent(destination->block)) &&
         !uses_value_of(op, destination->block))
    destination--;
  if (destination != innermost) op_move(op, destination->block, destination->current);
}

// Never null. Addresses decide only which ops collide, and a collision costs no more than a missed reuse.
static const void *hash_key(const Op *op) {
  const uint64_t multiplier = UINT64_C(0x9E3779B97F4A7C15);
  uint64_t hash = (op->kind * multiplier + (uintptr_t)op->attrs) * multiplier + (uintptr_t)op->results[0].type;
  for (int i = 0; i < op->operand_count; i++) hash = (hash ^ hash >> 29) * multiplier + (uintptr_t)op_operand(op, i);
  return (const void *)(uintptr_t)(hash | 1); // NOLINT(performance-no-int-to-ptr)
}

static bool compute_the_same(const Op *a, const Op *b) {
  if (a->kind != b->kind || a->attrs != b->attrs || a->operand_count != b->operand_count) return false;
  for (int i = 0; i < a->operand_count; i++)
    if (op_operand(a, i) != op_operand(b, i)) return false;
  return a->result_count == b->result_count && a->results[0].type == b->results[0].type;
}

static bool is_in_scope(const Cleaner *c, const Op *op) {
  int depth = op->block->id;
  return depth >= VEC_LAST(c->scopes).outermost && depth < c->scopes.count && c->scopes.items[depth].block == op->block;
}

static void reuse_equal_op(Cleaner *c, Op *op) {
  const void *key = hash_key(op);
  Op *earlier = map_get(&c->by_hash, key);
  if (earlier && earlier != op && compute_the_same(earlier, op) && is_in_scope(c, earlier))
    op_replace(op, op_result_values(c->scratch, earlier));
  else
    map_put(&c->by_hash, key, op);
}

// Ops on tensors are left alone, since merging two equal tensors changes how they are bufferized.
static bool is_expression(const Op *op) {
  return op_has(op, PURE) && !op_has(op, IN_PROGRAM | TERMINATOR) && !op->region_count && op->result_count &&
         op->results[0].type->kind != TYPE_TENSOR;
}

// Returns whether `op` was replaced, by ops that have yet to be cleaned.
static bool replace_by_simpler(Cleaner *c, Op *op) {
  if (op->kind == OP_IF) return inline_decided_branch(c, op);
  if (op->kind == OP_FOR) return !loop_is_stage(op) && inline_short_loop(c, op);
  Value *folded = is_expression(op) ? op_fold(c->context, op) : NULL;
  if (folded) op_replace(op, &folded);
  return folded != NULL;
}

static void clean_regions(Cleaner *c, Op *op);

static void clean_op(Cleaner *c, Op *op) {
  if (op->kind == OP_FOR) forward_unchanging_carried_values(op);
  clean_regions(c, op);
  if (op->kind == OP_FOR) forward_invariant_results(op);
  if (op->kind == OP_IF) forward_agreed_results(op);
  if (!is_expression(op)) return;
  if (!op_effects(op)) hoist(c, op);
  reuse_equal_op(c, op);
}

static void clean_block(Cleaner *c, Block *block) {
  for (Op *op = block->first; op;) {
    Op *previous = op->prev, *next = op->next;
    VEC_LAST(c->scopes).current = op;
    if (replace_by_simpler(c, op))
      next = previous ? previous->next : block->first;
    else
      clean_op(c, op);
    op = next;
  }
}

static void clean_regions(Cleaner *c, Op *op) {
  bool is_open =
      op != c->root && (op->kind == OP_FOR || op->kind == OP_IF || op->kind == OP_WHILE || op->kind == OP_PARALLEL);
  FOR_EACH_CHILD_BLOCK (block, op) {
    block->id = c->scopes.count;
    VEC_PUSH(c->scratch, &c->scopes, (OpenBlock){block, NULL, is_open ? VEC_LAST(c->scopes).outermost : block->id});
    clean_block(c, block);
    c->scopes.count--;
  }
}

// Dead code elimination, by marking and sweeping: every op is dead until an effect is found to need it. So a value that
// a loop carries only to compute its own next value goes too, and so does an array that is only ever written.

typedef struct {
  Context *context;
  Arena *scratch;
  Op *root;
  Map live; // Ops and values.
  ValueList pending;
} Liveness;

static bool is_structured(const Op *op) { return op->kind == OP_FOR || op->kind == OP_IF; }
static bool is_live(const Liveness *l, const void *op_or_value) { return map_get(&l->live, op_or_value); }

// The allocation that `op` stores to or frees, or null. Such an op is live only if the allocation is read.
static Value *modified_allocation(const Op *op) {
  bool is_store = op->kind == OP_STORE || op->kind == OP_VECTOR_STORE || op->kind == OP_VECTOR_TRANSFER_WRITE;
  if (!is_store && op->kind != OP_DEALLOC) return NULL;
  Value *memref = is_store ? access_memref(op) : dealloc_memref(op);
  return value_is_allocation(memref) ? memref : NULL;
}

static bool is_always_live(const Op *op) {
  if (op_has(op, TERMINATOR) || is_structured(op) || op->kind == OP_PARALLEL || modified_allocation(op)) return false;
  if (op->kind == OP_ASSERT) return !value_equals(assert_condition(op), -1);
  if (op_has(op, IN_PROGRAM | WRITES) || op->region_count || op->kind == OP_PREFETCH) return true;
  return !op_has(op, PURE | READS | ALLOCATES);
}

static void mark_value(Liveness *l, Value *value) {
  if (is_live(l, value)) return;
  map_put(&l->live, value, value);
  VEC_PUSH(l->scratch, &l->pending, value);
}

static void mark_op(Liveness *l, Op *op);

// What a loop or a branch yields is needed only if the matching result is.
static void mark_terminators(Liveness *l, Op *op) {
  FOR_EACH_CHILD_BLOCK (block, op) {
    if (!block->last || !op_has(block->last, TERMINATOR)) continue;
    if (is_structured(op) && op != l->root)
      map_put(&l->live, block->last, block);
    else
      mark_op(l, block->last);
  }
}

static void mark_op(Liveness *l, Op *op) {
  for (; op && op != l->root && !is_live(l, op); op = op_parent(op)) {
    map_put(&l->live, op, op);
    int count = op->kind == OP_FOR ? 3 : op->operand_count;
    for (int i = 0; i < count; i++) mark_value(l, op_operand(op, i));
    mark_terminators(l, op);
  }
}

static void mark_result_sources(Liveness *l, Op *op, int result) {
  FOR_EACH_CHILD_BLOCK (block, op) mark_value(l, block_yielded(block, result));
  if (op->kind != OP_FOR) return;
  mark_value(l, op_result(op, result));
  mark_value(l, for_init(op, result));
}

static void mark_sources(Liveness *l, const Value *value) {
  Op *owner = value->op ? value->op : block_parent(value->block);
  mark_op(l, owner);
  if (value_is_allocation(value))
    FOR_EACH_USE (use, value)
      if (modified_allocation(use->owner) == value) mark_op(l, use->owner);
  if (!owner || !is_structured(owner)) return;
  int result = value->op ? value->index : value->index - 1;
  if (result >= 0) mark_result_sources(l, owner, result);
}

static void mark(Liveness *l) {
  mark_terminators(l, l->root);
  WALK_OPS (op, l->root)
    if (is_always_live(op)) mark_op(l, op);
  while (l->pending.count) mark_sources(l, VEC_POP(&l->pending));
}

static void drop_dead_results(const Liveness *l, Op *op) {
  bool *is_kept = ARENA_NEW(l->scratch, bool, op->result_count);
  for (int i = 0; i < op->result_count; i++) is_kept[i] = is_live(l, op_result(op, i));
  op_keep_results(l->context, l->scratch, op, is_kept);
}

static void sweep(const Liveness *l, Op *parent) {
  FOR_EACH_CHILD_BLOCK (block, parent)
    FOR_EACH_OP_REVERSED (op, block) {
      if (!is_live(l, op)) {
        op_erase(op);
        continue;
      }
      sweep(l, op);
      if (is_structured(op)) drop_dead_results(l, op);
    }
}

void remove_dead_code(Context *context, Op *root) {
  Arena *scratch = arena_child(context->arena);
  Liveness liveness = {context, scratch, root, .live = {.arena = scratch}};
  mark(&liveness);
  sweep(&liveness, root);
  arena_destroy(scratch);
}

static void clean(Context *context, Op *root, bool keeps_loops) {
  Arena *scratch = arena_child(context->arena);
  clean_regions(&(Cleaner){context, scratch, root, .by_hash = {.arena = scratch}, .keeps_loops = keeps_loops}, root);
  arena_destroy(scratch);
  remove_dead_code(context, root);
}

void clean_up(Context *context, Op *root) { clean(context, root, false); }
void clean_up_keeping_loops(Context *context, Op *root) { clean(context, root, true); }
