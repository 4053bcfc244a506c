// The parts that an explanation is made of: a page of rows, names, simplified indices, formulas, a forecast of the
// time, and the labels of loops and buffers.
#pragma once

#include "api/explain/explain.h"
#include "sair/analysis/analysis.h"

// ---- page.c

// The depth of a heading, which starts in the margin.
enum { HEADING = -1 };

typedef struct {
  int depth;
  int line; // In the source, or 0.
  const char *text;
  const char *reasons; // Null, or clauses with "; " between them.
} PageRow;

typedef struct {
  Context *context;
  VEC(PageRow) rows;
} Page;

static inline void page_add(Page *page, PageRow row) { VEC_PUSH(page->context->arena, &page->rows, row); }
void page_write(const Page *page, Text *out);

// Such as "1.5 KiB" and "12.5 ms".
const char *bytes_label(Arena *arena, double bytes);
const char *seconds_label(Arena *arena, double seconds);

// ---- names.c

typedef struct {
  Context *context;
  Map arrays;  // By buffer, or by the value in a register.
  Map taken;   // How many of those arrays have each title.
  Map outside; // The titles of the memrefs that the program takes,
  Map buffers; // and of its own buffers.
  Map indices; // By loop.
} PlanNames;

// Names the values that the passes left nameless, and renames an index that an inner one hides.
void name_values(Context *context, Op *module);
PlanNames names_of_plan(const Plan *plan);

// The name of any value outside a plan.
const char *value_name(Arena *arena, const Value *value);
// No two arrays of a plan get the same name.
const char *buffer_name(PlanNames *names, const Buffer *buffer);
const char *array_name(PlanNames *names, const PlanResult *result);
// The name of one dimension of a compute node.
const char *index_name(PlanNames *names, const PlanNode *node, int dim);
// "j"; or "j/c" where its statements differ; or "columns (j)" where the user named the loop too.
const char *loop_name(PlanNames *names, const PlanLoop *loop);

// ---- indices.c

typedef VEC(Linear) SumList;

// Whether a range is just the point 0. Its loop is not shown, and its index is shown as 0.
bool range_is_one_point(const PlanResult *range);
// A value of type `index` as a sum of other values. `node` is the compute node around it, or null.
Linear simplified_index(Arena *arena, const PlanNode *node, const Value *index);
// The operands that an `arith.minsi` or `maxsi` of indices needs, with those of the ones inside it.
SumList simplified_operands(Arena *arena, const PlanNode *node, const Op *extremum);
// Whether a condition compares an index with itself, as `m * n - m * n != 0` does; if so, sets its outcome.
bool compares_equal_indices(Arena *arena, const PlanNode *node, const Value *condition, bool *holds);

// ---- formulas.c

typedef VEC(const char *) FormulaList;

// One statement for each result of a compute node, and for each store in its body.
FormulaList node_formulas(PlanNames *names, const PlanNode *node);
// The right side alone, for a result of a `map` that bounds a range.
const char *result_formula(PlanNames *names, const PlanResult *result);
// These are for what lies outside programs: a value; a value that stands beside `..`; and a store, a call or a copy.
const char *value_formula(Context *context, const Value *value);
const char *bound_formula(Context *context, const Value *value);
const char *effect_formula(Context *context, const Op *op);

// ---- forecast.c

enum { BOUND_COUNT = BOUND_MEMORY + 1 };

typedef struct {
  double cycles[BOUND_COUNT]; // By what bounds them.
  int first_unpriced;         // The line of the first loops that have no estimate, or 0.
} Forecast;

typedef struct {
  Context *context;
  const ScheduleOptions *schedule;
  Map symbols, values, forecasts; // The last two remember results, by value and by function.
} Forecaster;

Forecaster forecaster_make(const ScheduledModule *scheduled);
// False if the typical sizes do not settle this integer.
bool typical_value(Forecaster *f, const Value *value, Scalar *bits);
// Whether the function's loops may depend on a size that the typical sizes leave out.
bool has_guessed_sizes(const Forecaster *f, const Op *func);
// A loop whose count is unknown is unpriced. A branch that the sizes do not settle takes its general case, the `else`.
Forecast forecast_call(Forecaster *f, const Op *func);

double forecast_seconds(const Forecaster *f, const Forecast *forecast);
// What bounds the largest part of the time.
Bottleneck forecast_bound(const Forecast *forecast);
// "arithmetic", "traffic to L2", …; null for BOUND_UNKNOWN.
const char *bound_name(Bottleneck bound);

// ---- labels.c

const char *loop_label(PlanNames *names, const PlanLoop *loop);
const char *buffer_label(PlanNames *names, Forecaster *forecaster, const Buffer *buffer);
// The same for a loop that runs as written, and for a `memref.alloc` or `alloca`.
const char *plain_loop_label(Context *context, const Op *loop);
const char *allocation_label(Forecaster *forecaster, const Op *allocation);
// The loop that a stage of a pipeline shares with the others, and the stage's own loop.
const char *pipeline_label(Context *context, const Op *stage);
const char *stage_label(Context *context, const Op *loop);
