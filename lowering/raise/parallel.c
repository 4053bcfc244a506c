// Converts between `scf.parallel` and plain loops. A parallel loop is made plain so that it can be raised, and the
// scheduler then chooses threads for itself. A plain loop that stays around programs is made parallel if its iterations
// are independent.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

// Builds the plain loops beside the parallel one, tests them, and erases the loser.
void serialize_if_independent(LoopRewriter *r, Op *parallel) {
  int rank = parallel_rank(parallel);
  if (rank > MAX_RANK || op_attr(parallel, MARK_ORDERED)) return;
  WALK_OPS (op, parallel)
    if (op->kind == OP_WHILE || op->kind == OP_PROGRAM || op_has(op, ALLOCATES)) return;
  Builder b = builder_before(r->context, parallel);
  Map copies = {.arena = r->arena};
  Op *loops[MAX_RANK] = {0};
  for (int dim = 0; dim < rank; dim++) {
    Value *index = block_argument(op_body(parallel), dim);
    Induction induction = induction_of(index);
    loops[dim] = build_for_begin(&b, induction.lower, induction.upper, induction.step, NULL, 0);
    for_index(loops[dim])->name = index->name;
    map_put(&copies, index, for_index(loops[dim]));
  }
  build_block_copy(&b, op_body(parallel), &copies);
  for (int dim = rank - 1; dim >= 0; dim--) build_for_end(&b, loops[dim], NULL);
  ArrayAccesses accesses;
  bool is_independent = loop_is_plain(loops[0]) && op_writes(parallel) && accesses_find(r->arena, loops[0], &accesses);
  for (int dim = 0; is_independent && dim < rank; dim++)
    is_independent = loop_is_range(loops[dim]) && !accesses_are_carried(&accesses, loops[dim], NULL);
  op_erase(is_independent ? parallel : loops[0]);
}

bool loop_may_take_threads(Arena *arena, Op *loop) {
  ArrayAccesses accesses;
  return loop_is_range(loop) && !loop_is_short(loop) && !loop->result_count && !op_holds(loop, OP_ALLOCA) &&
         accesses_find(arena, loop, &accesses) && !accesses_are_carried(&accesses, loop, NULL);
}

void share_among_threads(Context *context, Op *loop, bool is_uneven) {
  Builder b = builder_before(context, loop);
  Op *parallel = build_parallel_begin(&b, (Value *[]){for_lower(loop)}, (Value *[]){for_upper(loop)},
                                      (Value *[]){for_step(loop)}, 1);
  Value *index = block_argument(op_body(parallel), 0);
  index->name = for_index(loop)->name;
  inline_block(&b, op_body(loop), &index);
  build_parallel_end(&b, parallel);
  if (is_uneven) op_set_attr(context, parallel, MARK_UNEVEN, attr_unit(context));
  op_erase(loop);
}
