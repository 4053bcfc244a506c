// A run of nests over the same independent rows, of which at least one sweeps along each row. A strip of those rows can
// run as lanes once its arrays are transposed.
#pragma once

#include "lowering/recurrences/margins.h"
#include "lowering/recurrences/nests.h"
#include "sair/support/support.h"

// The loops that all nests of the run have, outermost first. The last goes from row to row.
typedef struct {
  Op *loops[MAX_RANK];
} RowNest;

// The rows of one array that a strip uses. Their subscripts are sums of the indices of the first nest.
typedef struct {
  VEC(NestAccess) accesses;
  bool is_written;
  bool is_private; // It is a temporary that nothing outside the run uses.
  Value *buffer;
} StagedArray;

typedef struct {
  const Restructuring *pass;
  int depth;
  VEC(RowNest) nests; // In the order in which they run.
  VEC(StagedArray) arrays;
  bool uses_other_rows; // Some access that is not staged may differ from row to row.
} Run;

// The longest run around `sweep`, an innermost loop. It has no nests if there is none.
Run run_around(const Restructuring *pass, Op *sweep);
// The nest of the run that holds `op`, or null.
const RowNest *run_nest_of(const Run *run, const Op *op);
// Whether a nest allocates it for each row.
bool is_row_temporary(const Run *run, const Value *memref);

enum { STRIP_ROWS = 16 }; // Registers enough to hide the latency of a chain, and few enough to stay in the cache.

// One strip, as it is built.
typedef struct {
  Builder b;
  Run *run;
  Value *indices[MAX_RANK]; // Of the shared loops. The last is that of the strip's top row.
  Interval rows;            // Counted from there.
  bool is_padded;           // The lanes beyond the last row compute too, on zeros, which needs no masks.
  bool has_prefetched;
  Map buffers; // By the access that is staged.
} Strip;

// Sets all subscripts of the array but the last.
void strip_find_row(Strip *s, const StagedArray *array, Value *lane, Value **indices);
// Begins a vectorised loop over the rows.
Op *strip_begin_lanes(Strip *s);
// Builds the nests of the run, with their staged accesses in the buffers.
void strip_build_sweeps(Strip *s);
