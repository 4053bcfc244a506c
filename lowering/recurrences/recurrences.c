#include "lowering/recurrences/recurrences.h"

// A loop that a rewrite has erased, or has kept inside its result, is not looked at again.
void restructure_recurrences(Context *context, Op *module, const Machine *machine) {
  Arena *scratch = arena_child(context->arena);
  OpList loops = op_collect(scratch, module, OP_FOR);
  const Op *rewritten = NULL;
  VEC_EACH (loop, loops) {
    if (!op_contains(module, *loop) || (rewritten && op_contains(rewritten, *loop)) || op_holds(*loop, OP_FOR) ||
        op_enclosing(*loop, OP_PROGRAM))
      continue;
    Restructuring pass = {context, arena_child(scratch), machine};
    const Op *result = block_recurrence(&pass, *loop);
    if (!result) result = form_wavefront(&pass, *loop);
    if (!result) result = transpose_sweeps(&pass, *loop);
    if (!result) result = fold_mirror(&pass, *loop);
    if (result) rewritten = result;
    arena_destroy(pass.arena);
  }
  arena_destroy(scratch);
}
