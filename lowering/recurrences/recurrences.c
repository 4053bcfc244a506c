// Tries the rewrites of recurrences on each innermost loop, and takes the first that applies.
#include "lowering/recurrences/recurrences.h"

#include "lowering/recurrences/nests.h"

static Op *(*const rewrites[])(const Restructuring *, Op *) = {
    block_recurrence, delay_updates, block_pivots, form_wavefront, transpose_sweeps, fold_mirror, fuse_scans};

static bool is_innermost(const Op *loop) { return !op_holds(loop, OP_FOR) && !op_enclosing(loop, OP_PROGRAM); }

// A loop that a rewrite has erased, or has kept inside its result, is not looked at again.
void restructure_recurrences(Context *context, Op *module, const Machine *machine) {
  Arena *scratch = arena_child(context->arena);
  OpList loops = op_collect(scratch, module, OP_FOR);
  VEC_EACH (loop, loops) {
    Restructuring pass = {context, arena_child(scratch), machine};
    if (is_innermost(*loop)) transpose_matrices(&pass, *loop);
    arena_destroy(pass.arena);
  }
  loops = op_collect(scratch, module, OP_FOR);
  const Op *rewritten = NULL;
  VEC_EACH (loop, loops) {
    if (!op_contains(module, *loop) || (rewritten && op_contains(rewritten, *loop)) || !is_innermost(*loop)) continue;
    Restructuring pass = {context, arena_child(scratch), machine};
    const Op *result = NULL;
    for (int i = 0; !result && i < COUNT_OF(rewrites); i++) result = rewrites[i](&pass, *loop);
    if (result) rewritten = result;
    arena_destroy(pass.arena);
  }
  arena_destroy(scratch);
}
