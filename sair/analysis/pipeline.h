// A pipeline: neighbouring loops over rows that are to run as one, and what passes between them through memory.
// The shared loop counts *positions*. A stage runs row y at the position y - ahead, and under a skew, step t of the
// time loop runs it at y - ahead + t · skew. So the order of two uses of an element is a matter of their distance in
// rows.
//   for y { T[y] = … }   for y { … = T[y - 1] + T[y + 1] }        the reader is -1 to 1 rows past the writer
// A stage may be a nest of such loops, one for each *level*: planes, and then rows.
#pragma once

#include "sair/analysis/memory_uses.h"
#include "sair/dialects/dialects.h"

// The subscript of a use that stays near the row of one level: along `dim`, it is that row plus one of `offsets`.
typedef struct {
  int dim; // Negative if there is no such subscript.
  Range offsets;
} RowSubscript;

typedef struct {
  Op *loops[MAX_PIPELINE_LEVELS];                    // Outermost first.
  MemoryUses uses;                                   // Without the uses of memory that the stage allocates.
  RowSubscript *row_subscripts[MAX_PIPELINE_LEVELS]; // For each level, one for each use.
} PipelineStage;

// Two uses that may meet at an element, of which one writes. A pipeline has many such pairs, and few of them decide
// anything. So `rows` starts as a quick bound, which is refined only where that bound is not good enough.
typedef struct {
  const PipelineStage *earlier, *later;
  const MemoryUse *from, *to;
  const Op *time_loop; // If it is not null, `to` runs in a later step of this loop, and only level 0 has `rows`.
  Range rows[MAX_PIPELINE_LEVELS]; // By how much the index at `to` may exceed that at `from`.
  bool is_refined;
} StageDependence;

typedef VEC(StageDependence) StageDependences;

typedef struct {
  Context *context;
  Arena *arena;
  VEC(PipelineStage) stages;
  int levels;
  ValueList windows; // The temporaries of its stages that have `sair.window`.
} Pipeline;

static inline Op *pipeline_first(const Pipeline *pipeline) { return pipeline->stages.items[0].loops[0]; }
static inline Op *pipeline_last(const Pipeline *pipeline) { return VEC_LAST(pipeline->stages).loops[0]; }
static inline SharedLoop pipeline_loop(const Pipeline *pipeline) {
  return stage_decision(pipeline_first(pipeline)).shared;
}
int64_t pipeline_step(const Pipeline *pipeline, int level);

// Fills in the loops of a stage: `loop`, and the stage loops directly inside one another in it. Returns their number,
// which may exceed MAX_PIPELINE_LEVELS.
int stage_find_loops(Op *loop, PipelineStage *stage);
// Appends a stage whose loops `stage_find_loops` has filled in, and collects its uses of memory.
void pipeline_add_stage(Pipeline *pipeline, PipelineStage stage);

// Adds the dependences from `earlier` to `later`, which may be the same stage, within one step of any time loop.
void find_stage_dependences(const Pipeline *pipeline, const PipelineStage *earlier, const PipelineStage *later,
                            StageDependences *found);
// Those dependences, for all pairs of stages.
StageDependences pipeline_dependences(const Pipeline *pipeline);
// The dependences from one step of the loop around the pipeline to any later step, along the outermost level alone.
StageDependences pipeline_carried_dependences(const Pipeline *pipeline);
// Narrows `rows` with the range prover. Returns false if the two uses never meet.
bool dependence_refine(const Pipeline *pipeline, StageDependence *dependence);
// Whether the distance along `level` is at least `rows`, wherever the uses meet. If not, the dependence is now refined.
bool dependence_is_at_least(const Pipeline *pipeline, StageDependence *dependence, int level, int64_t rows);

// How far along `dim` the stages reach into `memref` from a position of `level`. ANY_INTEGER if there is no telling.
Range pipeline_reach(const Pipeline *pipeline, const Value *memref, int dim, int level);
// The fewest entries along `dim` that can stand for all of a temporary; 0 if all are needed.
int64_t pipeline_least_window(const Pipeline *pipeline, const StageDependences *dependences, const Value *memref,
                              int dim);
// The first use of a temporary that keeps it from being a window, or null.
const Op *pipeline_foreign_use(const Pipeline *pipeline, const Value *memref);
// The first op that keeps the loop around the pipeline from being skewed, or null.
const Op *pipeline_skew_obstacle(const Pipeline *pipeline);
// Whether `op`, which comes after these uses, may run before them instead.
bool op_may_move_before(const Pipeline *pipeline, const Op *op, const MemoryUses *uses);

// The rules

// Whether one dependence keeps the rule `independent-strips`. If not, it is now refined.
bool strips_preserve(const Pipeline *pipeline, StageDependence *dependence);
// Builds and checks the pipeline that starts with the stage `first`. Needs `summarize_functions`.
bool pipeline_build(Pipeline *pipeline, Context *context, Arena *arena, Op *first);
// Builds and checks all pipelines inside `root`, and adds them to `found`.
typedef VEC(Pipeline) Pipelines;
bool find_pipelines(Context *context, Arena *arena, Op *root, Pipelines *found);
