// Which elements the iterations of an `scf.forall` share.
#pragma once

#include "sair/dialects/dialects.h"

// Whether no two iterations of `forall` can select the same element with `slice`.
bool iterations_are_disjoint(const Op *forall, const Slice *slice);
// Whether `op` is an extraction that reads exactly the elements of its source that `slice` selects.
bool reads_only_slice(const Op *op, const Slice *slice);
// Makes each iteration see the shared tensors as they were before the loop.
void isolate_shared_tensors(Op *forall);
