// The passes, in the order in which a compilation runs them. Each rewrites a verified module into another.
// One that returns false has recorded an error, and may have left the module half rewritten.
#pragma once

#include "sair/ir/ir.h"

typedef enum { BOUND_UNKNOWN, BOUND_ARITHMETIC, BOUND_LATENCY, BOUND_L1, BOUND_L2, BOUND_L3, BOUND_MEMORY } Bound;
// What the cost model expects of one loop nest, in one run of its program at the typical sizes.
typedef struct {
  double cycles; // That pass on the clock, so threads make them fewer.
  Bound bound;   // The largest part of them: arithmetic, a chain of latencies, or the traffic of one level.
} Estimate;
typedef struct {
  Machine machine;
  // Typical sizes: maps an array argument of a function to `int64_t[rank]`, and an integer argument to one `int64_t`.
  // The code stays right for all sizes. May be null.
  const Map *typical_sizes;
  // The same for strides, in elements, of arguments that are known to lie in that order. May be null.
  const Map *typical_strides;
  bool serves_classes;  // Each class of calls is scheduled in turn, and those that agree share their code.
  bool sizes_are_rough; // Each stands for a wide class of sizes, so no tile can count on dividing it.
  int candidate;        // 0 for the model's choice; `sair tune` counts up from there through its neighbours.
  // If not null, gets an entry for each loop or buffer, by its name: a sentence that says why it is so.
  Map *reasons;
  // If not null, maps one computing op of each loop nest to its `Estimate`. Those of ops that share loops add up.
  // The name of a pipeline has that of all its stages.
  Map *estimates;
} ScheduleOptions;

// lowering/stages: a program with affine operands becomes several without. No other pass may meet one.
void cut_into_stages(Context *context, Op *module);

// lowering/complex: complex numbers become pairs of real ones. The import starts with this, and the interpreter needs
// it. If the module had any, its tensors have buffers afterwards, and it verifies again only once it is imported.
bool module_has_complex(const Op *module);
bool lower_complex(Context *context, Op *module);

// lowering/import: gml_st becomes `scf` loops over slices; then linalg, tensors and `affine` become Sair and memrefs.
bool import_gml_st(Context *context, Op *module);
// Unless floats are strict, this also blocks the sums that loops keep in memory.
bool import_structured(Context *context, Op *module, const ScheduleOptions *options);

// lowering/canonical: rewrites that keep a module in its own dialects.
void canonicalize_module(Context *context, Op *module);
void lower_map_reduce(Context *context, Op *module);
// Folding, common subexpressions, invariant code and dead code, on all but Sair's own ops.
void clean_up(Context *context, Op *root);

// lowering/pipeline and schedule: write decisions, between programs and inside each, where the author left them open.
bool schedule_auto(Context *context, Op *module, const ScheduleOptions *options);

// lowering/defaults: completes every decision that is still open, as the naive schedule does.
bool complete_decisions(Context *context, Op *module);

// lowering/loops: completes the decisions, and replaces each program by scalar loops that keep their marks.
bool emit_loops(Context *context, Op *module, const Machine *machine);

// lowering/vector: obeys the marks. Splits, vectorises, unrolls, promotes, and expands math functions.
void optimize_loops(Context *context, Op *module, const Machine *machine);
