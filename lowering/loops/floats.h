// What relaxed floats may do to scalar loops: block their sums, and fuse their products.
#pragma once

#include "lowering/rewrite/rewrite.h"

// loop_sums.c

// Blocks the sums that `scf.for` and `scf.while` loops carry.
void block_loop_sums(Context *context, Op *module);

// products.c

// Turns a product and an addition into a `math.fma` where no equal product would round otherwise.
void fuse_products(Context *context, Op *module, bool has_fma);
