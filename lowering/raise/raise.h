// Makes Sair of plain `scf.for` loops, whoever wrote them. First the loops are rewritten, each time into loops that do
// the same, until every nest is one statement. Then each statement becomes Sair ops, inside the loops that must stay.
//   for i { C[i] = 0;  for k { C[i] += A[i, k] } }
//   →  for i { C[i] = 0 };  for i { C[i] = for k iter_args(C[i]) { … + A[i, k] } }
//   →  sair.program { to_memref C (map_reduce 0, from_memref A) }
#pragma once

#include "lowering/raise/lengths.h"
#include "lowering/raise/nests.h"
#include "lowering/sizes/sizes.h"

// Hoists the checks of each nest, cuts it into statements, and turns its totals in memory into `iter_args`.
void normalize_loops(Context *context, Op *module, const ScheduleOptions *options);
// Replaces statements by programs. What is no statement runs as written.
void raise_loops(Context *context, Op *module, const Machine *machine);
