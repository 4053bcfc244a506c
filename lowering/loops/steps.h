// The steps of `emit_loops` that rewrite plain loops, before and after the programs are emitted.
#pragma once

#include "lowering/rewrite/rewrite.h"

// Blocks the sums of floats that `scf.for` and `scf.while` loops carry.
void block_loop_sums(Context *context, Op *module);
// Joins the stages of a pipeline into one loop, and leaves none of its marks. Their programs must be loops by now.
void fuse_stages(const Pipeline *pipeline, const Machine *machine);
// Turns a product and an addition into a `math.fma` where no equal product would round otherwise.
void fuse_products(Context *context, Op *module, bool has_fma);
