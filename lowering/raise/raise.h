// Raises plain `scf.for` loops to Sair, whoever wrote them. First the loops are rewritten into equivalent loops, until
// every nest is one *statement*: one computation over one domain. Then each statement becomes Sair ops, inside the
// loops that must stay.
//   for i { C[i] = 0;  for k { C[i] += A[i, k] } }
//   →  for i { C[i] = 0 };  for i { C[i] = for k iter_args(C[i]) { … + A[i, k] } }
//   →  sair.program { to_memref C (map_reduce 0, from_memref A) }
#pragma once

#include "lowering/raise/lengths.h"
#include "lowering/raise/nests.h"
#include "lowering/sizes/sizes.h"

// Hoists the checks out of each nest, cuts it into statements, and turns its reductions into memory into `iter_args`.
void normalize_loops(Context *context, Op *module, const ScheduleOptions *options);
// Replaces statements by programs. A loop that is no statement runs as written.
void raise_loops(Context *context, Op *module, const Machine *machine);
