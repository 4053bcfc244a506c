// Settles which `parallel` and `vectorize` marks are obeyed. The verifier has shown that none of them races, but the
// emitted loop promises more: it carries no value. A mark is dropped where splitting reductions cannot achieve that,
// where threads would start threads, and where a lane would hold lanes, threads or an allocation of its own.
#include "lowering/loops/private_copies.h"
#include "lowering/loops/splits.h"

// A dimension whose count varies runs to the largest, so this bounds the iterations that may do nothing.
enum { MAX_GUARDED_ITERATIONS = 4096 };

Loop *threaded_loop_around(const Emitter *e, Loop *loop) {
  while (loop->depth >= 0 && !loop_state(e, loop)->is_threaded) loop = loop->parent;
  return loop->depth >= 0 ? loop : NULL;
}

Loop *vector_loop_around(const Emitter *e, Loop *loop) {
  while (loop->depth >= 0 && !loop_state(e, loop)->lanes) loop = loop->parent;
  return loop->depth >= 0 ? loop : NULL;
}

uint64_t loop_dependencies(const Loop *loop) {
  return loop->span.range ? mapping_dims(loop->span.point) : expr_dims(loop->span.tile);
}

static bool holds_only(const Loop *outer, const Loop *inner) {
  return outer->body.count == 1 && outer->body.items[0].loop == inner;
}

// Whether `loop` can be one more dimension of the threaded loop around it, whose iterations are counted beforehand.
static bool joins_parent(const Emitter *e, const Loop *loop) {
  const Loop *parent = loop->parent;
  if (!loop_state(e, parent)->is_threaded || !holds_only(parent, loop)) return false;
  if (parent->private_copies || loop->private_copies) return false;
  if (parent->unroll > 1 || parent->buffers.count || map_get(&e->agendas, loop)) return false;
  VEC_EACH (node, parent->carried)
    if (loop_is_sequential(parent, *node)) return false;
  const Loop *outermost = parent;
  while (outermost->depth > 0 && loop_state(e, outermost->parent)->is_threaded) outermost = outermost->parent;
  bool is_short = loop->span.max_count != DYNAMIC && loop->span.max_count <= MAX_GUARDED_ITERATIONS;
  return is_short || !(loop_dependencies(loop) >> outermost->depth);
}

static void settle_threads(Emitter *e, Loop *loop, SplitList *splits) {
  SplitList found = {0};
  if (!loop->parallel || !splits_find(e, loop, SPLIT_CHUNKS, &found)) return;
  if (loop->private_copies && !loop_can_keep_copies(e, loop)) return;
  if (threaded_loop_around(e, loop) && (found.count || !joins_parent(e, loop))) return;
  loop_state(e, loop)->is_threaded = true;
  VEC_EACH (split, found) VEC_PUSH(e->arena, splits, *split);
}

static void settle_lanes(Emitter *e, Loop *loop, SplitList *splits) {
  SplitList found = {0};
  if (loop->vectorize <= 1 || !splits_find(e, loop, SPLIT_LANES, &found)) return;
  loop_state(e, loop)->lanes = loop->vectorize;
  VEC_EACH (split, found) VEC_PUSH(e->arena, splits, *split);
}

static void note_uneven_work(Emitter *e, const Loop *loop) {
  VEC_EACH (statement, loop->body)
    if (statement->node && op_holds(statement->node->op, OP_WHILE))
      for (const Loop *outer = loop; outer->depth >= 0; outer = outer->parent) loop_state(e, outer)->is_uneven = true;
  if (!loop->span.range) return;
  for (const Loop *outer = loop->parent; outer->depth >= 0; outer = outer->parent)
    if (loop_dependencies(loop) >> outer->depth & 1) loop_state(e, outer)->is_uneven = true;
}

// Rules out lanes for `loop` and all loops around it.
static void keep_scalar(bool *is_scalar, const Loop *loop) {
  for (; loop->depth >= 0 && !is_scalar[loop->id]; loop = loop->parent) is_scalar[loop->id] = true;
}

void settle_marks(Emitter *e) {
  const Plan *plan = e->plan;
  SplitList splits = {0};
  bool has_threads = e->machine->threads != 1 && !op_enclosing(plan->program, OP_PARALLEL);
  VEC_EACH (loop, plan->loops) {
    if (has_threads) settle_threads(e, *loop, &splits);
    note_uneven_work(e, *loop);
  }

  bool *is_scalar = ARENA_NEW(e->arena, bool, plan->loops.count);
  for (int i = 0; i < plan->buffers.count; i++) {
    const Temporary *array = e->arrays[i];
    if (array && array->extents.count == MAX_RANK) keep_scalar(is_scalar, array->scope);
    if (array && array->known_depth > 0) keep_scalar(is_scalar, array->first->loops[array->known_depth - 1]);
  }
  for (int i = plan->loops.count - 1; i >= 0; i--) {
    Loop *loop = plan->loops.items[i];
    if (!is_scalar[i]) settle_lanes(e, loop, &splits);
    if (loop_state(e, loop)->lanes || loop_state(e, loop)->is_threaded) keep_scalar(is_scalar, loop->parent);
  }
  settle_copies(e);
  VEC_EACH (split, splits) split_adopt(e, *split);
  settle_blocks(e, &splits);
}
