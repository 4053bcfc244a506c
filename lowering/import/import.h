// The steps of `import_structured`, in their order. Between steps the IR need not verify: a linalg op may mix tensors
// with memrefs, and carries the name of the op that it was made for, so that a fault speaks of what the user wrote.
#pragma once

#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

// gml_st becomes `scf` loops over slices.
bool import_gml_st(Context *context, Op *module);
// `affine` becomes `scf`, `arith` and `memref`.
void lower_affine(Context *context, Arena *scratch, Op *module);
// Gives MARK_LOCAL to each `bufferization.to_memref` that deserves it.
void mark_local_buffers(Context *context, Arena *scratch, Op *module);
// Moves each `memref.alloc` down to its first use, and its `memref.dealloc` up to its last.
void shorten_lifetimes(Arena *scratch, Op *module);
// Tensor ops become linalg ops, slices and reshapes.
bool decompose_tensor_ops(Context *context, Arena *scratch, Op *module);
// Each op that would update or compute with an empty or uniform tensor gets one of its own.
void remake_cheap_tensors(Context *context, Arena *scratch, Op *module);
// A tensor that goes straight to a distant block. `branch` is a `cf.br` without a successor, just before the terminator
// of the block that gives the tensor up, and `argument` receives it.
typedef struct {
  Op *branch;
  Value *argument;
} Shortcut;
typedef VEC(Shortcut) ShortcutList;
// In a function of several blocks, tensors go from block to block only as arguments.
ShortcutList pass_tensors_by_branches(Context *context, Arena *scratch, Op *func);
// Once the tensors are memrefs, the distant blocks use those directly.
void erase_shortcuts(ShortcutList shortcuts);
// Tensors become memrefs.
bool bufferize(Context *context, Arena *scratch, Op *module);
// Replaces a linalg op on memrefs by the loops that define it.
void expand_linalg_op(Context *context, Arena *scratch, Op *op);
// Blocks the sums that `loops` keep in memory. Each comes before those inside it; null stands for all.
void block_totals(Context *context, Arena *scratch, Op *module, const OpList *loops);
// Each run of linalg ops on memrefs becomes one `sair.program`. Returns the loops of those that Sair cannot say.
OpList form_programs(Context *context, Arena *scratch, Op *module);

// On a `bufferization.to_memref` whose buffer is to be freed at the end of its block.
#define MARK_LOCAL "sair.local"
// On the insert of a tile that other iterations may write too. Only finished elements may then reach the destination.
#define MARK_OVERLAPPING "sair.overlapping"
// On a linalg op that has lost its results to buffers: what the user called the first.
#define MARK_NAME "sair.name"
// On the insert of a point, which is checked as a store is, and not as a slice.
#define MARK_POINT "sair.point"
