// The import: `gml_st`, `affine`, tensors and linalg become `scf` loops, memrefs and Sair programs. The steps are
// listed in the order in which lowering/passes.c runs them.
//
// The IR need not verify between steps. A linalg op may mix tensors with memrefs, and keeps the name of the op that it
// was made for, so that a fault speaks of what the user wrote.
#pragma once

#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

// Lowers `gml_st` to `scf` loops over slices.
bool import_gml_st(Context *context, Op *module);
// Lowers `affine` to `scf`, `arith` and `memref`.
void lower_affine(Context *context, Arena *scratch, Op *module);
// Moves each `memref.alloc` down to its first use, and its `memref.dealloc` up to its last.
void shorten_lifetimes(Arena *scratch, Op *module);
// Gives MARK_LOCAL to each `bufferization.to_memref` whose buffer the program neither frees nor lets escape.
void mark_local_buffers(Context *context, Arena *scratch, Op *module);
// Rewrites tensor ops as linalg ops, slices and reshapes.
bool decompose_tensor_ops(Context *context, Arena *scratch, Op *module);
// Gives each user of an empty or uniform tensor a tensor of its own.
void rematerialize_cheap_tensors(Context *context, Arena *scratch, Op *module);
// Replaces tensors by memrefs.
bool bufferize(Context *context, Arena *scratch, Op *module);
// Replaces a linalg op on memrefs by the loops that define it.
void expand_linalg_op(Context *context, Arena *scratch, Op *op);
// Adds up in blocks, for accuracy, the float sums that `loops` keep in memory. The list has outer loops before inner
// ones. Null stands for every loop of the module.
void block_totals(Context *context, Arena *scratch, Op *module, const OpList *loops);
// Replaces each run of linalg ops on memrefs by one `sair.program`. An op that Sair cannot express becomes plain loops,
// which are returned.
OpList form_programs(Context *context, Arena *scratch, Op *module);

// On a `bufferization.to_memref` whose buffer is to be freed at the end of its block.
#define MARK_LOCAL "sair.local"
// On the insertion of a tile that other iterations may write too, so that only finished elements may reach the
// destination.
#define MARK_OVERLAPPING "sair.overlapping"
// On a linalg op that bufferization has left without results: the user's name for its first result.
#define MARK_NAME "sair.name"
// On the insertion of a `gml_st` point, whose fault reads like that of a store, and not like that of a slice.
#define MARK_POINT "sair.point"
