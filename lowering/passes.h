// The passes, in the order in which a compilation runs them. Each rewrites a verified module into another. A pass that
// returns false has recorded an error, and may have left the module half rewritten.
//
//   cut_into_stages      programs with affine operands  →  several programs without
//   import_gml_st        gml_st                         →  `scf` loops over slices
//   lower_complex        complex numbers                →  pairs of reals
//   import_structured    linalg, tensors, plain loops   →  Sair and memrefs
//   schedule_auto        open decisions                 →  those with the least estimated time
//   complete_decisions   open decisions                 →  the naive ones
//   emit_loops           Sair with decisions            →  scalar loops with marks
//   optimize_loops       scalar loops with marks        →  split, vectorised and unrolled loops
//
// `canonicalize_module`, `lower_map_reduce` and `clean_up` keep a module in its dialects, and run only on request.
// A pass that lies in one folder is declared in that folder's header. The others are lists of steps, in passes.c.
#pragma once

#include "lowering/canonical/canonical.h"
#include "lowering/complex/complex.h"
#include "lowering/defaults/defaults.h"
#include "lowering/import/import.h"
#include "lowering/loops/loops.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/sizes/sizes.h"
#include "lowering/stages/stages.h"
#include "lowering/vector/vector.h"

// The interpreter needs this pass too. If the module had complex numbers, its tensors have buffers afterwards, and it
// verifies again only once it is imported.
bool lower_complex(Context *context, Op *module);
// Unless floats are strict, this also blocks the sums that loops keep in memory.
bool import_structured(Context *context, Op *module, const ScheduleOptions *options);
// Writes decisions, between programs and inside each, where the author left them open.
bool schedule_auto(Context *context, Op *module, const ScheduleOptions *options);
