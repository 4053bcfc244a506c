#include "lowering/recurrences/recurrences.h"

static Op *(*const rewrites[])(const Restructuring *, Op *) = {block_recurrence, transpose_matrices, form_wavefront,
                                                               transpose_sweeps, fold_mirror};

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
    const Op *result = NULL;
    for (int i = 0; !result && i < COUNT_OF(rewrites); i++) result = rewrites[i](&pass, *loop);
    if (result) rewritten = result;
    arena_destroy(pass.arena);
  }
  arena_destroy(scratch);
}
