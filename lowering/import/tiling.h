// Which elements the iterations of a loop over tiles share, for `gml_st.parallel` and `scf.forall` alike.
#pragma once

#include "sair/dialects/dialects.h"

// Whether no two iterations of `forall` can select the same element with `slice`.
bool iterations_are_disjoint(const Op *forall, const Slice *slice);
// Whether `op` extracts from its first operand just what `slice` selects.
bool reads_only_slice(const Op *op, const Slice *slice);
// Makes each iteration see the shared tensors as they were before the loop.
void isolate_shared_tensors(Op *forall);
