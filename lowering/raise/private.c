// Privatisation. A work array that each iteration fills before it uses it ties the iterations together only by name.
//   for i { S[:] = …;  A[i, :] = f(S[:]) }      →      for i { P[:] = …;  A[i, :] = f(P[:]) }
// If anything else may read the array, the last iteration runs by itself, as it was written.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

// The loops of a nest in the body that fills an array from 0, with their indices as its subscripts in order.
static bool is_fill(const Op *loop, const Op *store, const Chain *chain) {
  if (!chain->count || chain->count != access_memref(store)->type->rank || store->block != chain_body(chain) ||
      op_holds(loop, OP_ASSERT))
    return false;
  for (int level = 0; level < chain->count; level++) {
    const Op *inner = chain->loops[level];
    if (access_index(store, level) != for_index(inner) || !value_equals(for_lower(inner), 0) ||
        !value_equals(for_step(inner), 1) || op_defines_inside(loop, for_upper(inner)))
      return false;
  }
  return true;
}

typedef struct {
  const ArrayAccess *fill;
  Chain chain;
} WorkArray;

// Whether the first access to its array in the loop is `store`, which fills all that the others touch.
static bool find_work_array(const Accesses *accesses, const Op *loop, const ArrayAccess *store, WorkArray *work) {
  *work = (WorkArray){store, chain_of(ancestor_in(op_body(loop), store->op))};
  if (!access_writes(store) || op_defines_inside(loop, store->memref) || !is_fill(loop, store->op, &work->chain))
    return false;
  Op *images[MAX_RANK];
  VEC_EACH (other, accesses->all) {
    if (other == store || !accesses_conflict(store, other)) continue;
    const Op *holder = ancestor_in(op_body(loop), other->op);
    if (other < store || holder == work->chain.loops[0] ||
        !chain_covers(&work->chain, store->op, holder, other->op, images))
      return false;
  }
  return true;
}

static bool is_read_elsewhere(const Op *loop, const Value *memref) {
  FOR_EACH_USE (use, memref) {
    const Op *user = use->owner;
    if (user->kind == OP_DEALLOC) continue;
    if (!keeps_no_reference(use) || (op_effects(user) & READS && !op_contains(loop, user))) return true;
  }
  return !value_is_allocation(memref);
}

static void peel_last_iteration(Rewriter *r, Op *loop) {
  Builder b = builder_before(r->context, loop);
  Op *branch = build_if_begin(&b, build_order(&b, for_lower(loop), 1, for_upper(loop)), NULL, 0);
  Value *last = build_binary_int(&b, OP_ADDI, for_upper(loop), -1);
  op_move(loop, b.block, NULL);
  use_set(&loop->operands[1], last);
  Map copies = {.arena = r->arena};
  map_put(&copies, for_index(loop), last);
  build_block_copy(&b, op_body(loop), &copies);
  build_if_end(&b, branch, NULL);
}

static void privatize(Rewriter *r, const Accesses *accesses, Op *loop, const WorkArray *work) {
  Value *shared = work->fill->memref, *lengths[MAX_RANK];
  Builder b = builder_before(r->context, loop);
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < work->chain.count; dim++) {
    sizes[dim] = DYNAMIC;
    lengths[dim] = for_upper(work->chain.loops[dim]);
    // Where the fill is empty, its other bounds may be anything.
    if (work->chain.count > 1) lengths[dim] = build_binary(&b, OP_MINSI, lengths[dim], build_size(&b, shared, dim));
    if (!value_is_nonnegative(lengths[dim])) lengths[dim] = build_binary_int(&b, OP_MAXSI, lengths[dim], 0);
  }
  b = builder_before(r->context, work->chain.loops[0]);
  Value *own =
      build_alloc(&b, OP_ALLOC, type_memref(r->context, shared->type->element, sizes, work->chain.count), lengths);
  own->name = shared->name;
  VEC_EACH (access, accesses->all)
    if (access->memref == shared) use_set(&access->op->operands[access_memref_position(access->op)], own);
  b = builder_before(r->context, for_yield(loop));
  build_simple(&b, OP_DEALLOC, &own, 1, NULL);
}

void privatize_work_arrays(Rewriter *r, Op *loop) {
  Accesses accesses, others;
  if (loop->result_count || !value_equals(for_step(loop), 1) || !accesses_find(r->arena, loop, &accesses)) return;
  VEC(WorkArray) works = {0};
  Map is_work = {.arena = r->arena};
  VEC_EACH (access, accesses.all) {
    WorkArray work;
    if (!access_writes(access) || !find_work_array(&accesses, loop, access, &work)) continue;
    VEC_PUSH(r->arena, &works, work);
    map_put(&is_work, access->memref, access);
  }
  if (!works.count) return;
  others = (Accesses){.arena = r->arena, .questions = accesses.questions};
  VEC_EACH (access, accesses.all)
    if (!map_get(&is_work, access->memref)) VEC_PUSH(r->arena, &others.all, *access);
  if (!others.all.count || accesses_are_carried(&others, loop, NULL)) return;
  bool outlives = false;
  VEC_EACH (work, works) outlives |= is_read_elsewhere(loop, work->fill->memref);
  if (outlives) peel_last_iteration(r, loop);
  VEC_EACH (work, works) privatize(r, &accesses, loop, work);
}
