// The steps from a block to a pipeline, which choose.c drives: find the units that may become stages, cut each into
// pieces, settle the decisions that the dependences ask for, and estimate the time.
#pragma once

#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

// units.c

// The ops that may become one stage.
typedef struct {
  Op *writer; // A program, a store or a loop that writes memory; or a program that reduces to scalars.
  // In order, the scalar ops that read for the writer what the block writes. Nothing else uses their results.
  OpList slice;
  MemoryUses uses; // Of the writer and its slice.
} PipelineUnit;

typedef VEC(PipelineUnit) UnitList;
typedef VEC(UnitList) UnitRuns;

// Finds the runs of neighbouring units. Whatever lies between the units of a run may move before them all, and does not
// use their results.
UnitRuns find_unit_runs(Context *context, Arena *arena, Block *block, bool strict_fp);

// An op that is out of its block, and uses no value, while a stage is tried in its place.
typedef struct {
  Op *op, *before;
  Value **operands; // Of the op, and then of each op inside it.
} DetachedOp;

typedef VEC(DetachedOp) DetachedOps;

void unit_detach(Arena *arena, const PipelineUnit *unit, DetachedOps *detached);
void reattach_ops(DetachedOps detached);

// pieces.c

// How a unit is cut into pieces.
typedef struct {
  int levels;
  // The dimensions of the written arrays that are cut, outermost first. A negative dimension counts from the end.
  int dims[MAX_PIPELINE_LEVELS];
  int64_t rows; // The size of a piece along the last of `dims`. Along the others, it is 1.
} RowCut;

// A result of a program that runs in pieces.
typedef struct {
  const Reduction *reduction;
  Value *init;
  Value *partials; // An array with the result of each piece. It has a dimension for each level of the cut.
} ScalarReduction;

typedef VEC(ScalarReduction) ScalarReductions;

// Whether each result of the program is a reduction whose points may come in any order, and which no other op of the
// program reads.
bool yields_scalar_reductions(Arena *arena, const Op *program, bool strict_fp);
// Builds a copy of the unit in pieces, just before its writer, and returns the outermost of the new loops, which are
// marked as a stage. `reductions` receives an entry for each result of the writer.
// Returns null if the cut could change the results. The caller must then erase whatever was built.
Op *build_pieces(Context *context, Arena *arena, const PipelineUnit *unit, const RowCut *cut,
                 ScalarReductions *reductions);
// Folds the partial results in order, and frees their array.
Value *build_final_fold(Builder *b, const ScalarReduction *scalar);

// draft.c

// A pipeline whose decisions are still being chosen.
typedef struct {
  Pipeline pipeline;
  StageDependences dependences;
  bool may_tile; // The rows may be cut into independent strips.
  int64_t skew;  // The least legal skew of the loop around the pipeline. Negative if none is legal.
} PipelineDraft;

// Adds a stage. Fails if the stage might have to wait for distant rows of an earlier one.
bool draft_add_stage(PipelineDraft *draft, Op *loop);
// Lets each stage run as little ahead as is legal, turns temporaries into windows, and sets `may_tile` and `skew`.
void draft_settle(PipelineDraft *draft);
// Gives all stages this outermost loop, and the overlaps that its strips need.
void draft_set_shared_loop(PipelineDraft *draft, SharedLoop shared);
// Turns the windows back into whole temporaries.
void draft_discard(PipelineDraft *draft);

// traffic.c

// The options for one thread whose L1 holds everything. Estimates with them count arithmetic alone.
ScheduleOptions options_in_cache(const ScheduleOptions *options);
// The cycles of one run of a program, a loop or a scalar op. Negative if the scheduler may not choose its loops.
double op_cycles(Context *context, const ScheduleOptions *options, Op *op);
// The same for all the trips of a stage, with the cost of starting each.
double stage_cycles(Context *context, const ScheduleOptions *options, Op *loop);
// The typical size of an array, or 0 if it is unknown.
double typical_bytes(const ScheduleOptions *options, const Value *memref);

// How much of one array is used.
typedef struct {
  const Value *memref;
  double row_bytes; // The bytes that are new in each row.
  double rows;      // The rows that are live at once.
  double bytes;     // Over all rows.
  bool is_written;
} ArrayTraffic;

typedef VEC(ArrayTraffic) ArrayTraffics;

typedef struct {
  double cycles; // The arithmetic of all its pieces, on one thread.
  double alone;  // The scheduler's estimate for the unit that it replaces.
  ArrayTraffics arrays;
} StageTraffic;

typedef struct {
  const Machine *machine;
  const Pipeline *pipeline;
  VEC(StageTraffic) stages;
  ArrayTraffics arrays; // Of all stages together.
  double rows;          // The typical extent of the outermost shared loop.
  double time_steps;    // The typical trips of the loop around the pipeline, or 1.
} PipelineTraffic;

// `alone` has an entry for each stage.
PipelineTraffic traffic_measure(const ScheduleOptions *options, const Pipeline *pipeline, const double *alone);
// The time of the units one after another, for one step of any time loop.
double cycles_apart(const PipelineTraffic *traffic);
// The time of the pipeline with its present decisions, likewise for one step.
Estimate estimate_together(const PipelineTraffic *traffic);
