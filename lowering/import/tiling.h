// What the loops over tiles need to know, those of `gml_st` and `scf.forall` alike.
#pragma once

#include "sair/dialects/builder.h"
#include "sair/dialects/structured.h"

// Whether no two iterations of `forall` can select the same element with `slice`.
bool iterations_are_disjoint(const Op *forall, const Slice *slice);
// Whether `op` extracts from its first operand just what `slice` selects.
bool reads_only_slice(const Op *op, const Slice *slice);
// Makes each iteration see the shared tensors as they were before the loop.
void isolate_shared_tensors(Op *forall);
// `view` has replaced a memref of the type `declared`, which has another layout. False if a user cannot take that.
bool adapt_users_to_layout(Context *context, Arena *scratch, Value *view, const Type *declared, bool is_written);
