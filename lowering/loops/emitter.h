// What the files of the emitter share. It works in two steps. The first reads the plan, and settles which marks are
// obeyed, and where each array and each run-time check goes. The second walks the loop tree once, and builds the IR.
#pragma once

#include "sair/analysis/analysis.h"

typedef struct Temporary Temporary;
typedef struct Check Check;
typedef struct Split Split;
typedef struct Copies Copies;

typedef VEC(Temporary *) TemporaryList;
typedef VEC(Split *) SplitList;

// A range at run time, and the current point in it. Its coordinates are `lower + offset`, for offsets below `length`.
typedef struct {
  Value *lower, *length;
  int64_t step;
  int64_t multiple; // Divides `length`.
  bool is_tile;     // It starts at the current point of a coarser axis.
  bool is_dense;    // Its finest stripe has a step of 1.
  Value *position, *offset;
  Value *rest; // In a window of the range, how far its end lies from the current point; otherwise null.
} Axis;

// The loops around a node, followed by the dimensions of one of its buffers or of its domain.
enum { MAX_AXES = 2 * MAX_LOOPS + MAX_RANK };

// How a loop of the plan is emitted. A mark that would not be safe, or is of no use, is off here.
typedef struct {
  bool is_threaded, is_uneven;
  int64_t lanes;          // 0 unless it is vectorised.
  bool numbers_lanes;     // Some array has an element for each lane.
  Value *lane;            // The current one.
  SplitList chunk_splits; // The reductions that threads share along this loop.
  SplitList lane_splits;  // The reductions whose partial results for each lane live around this loop.
  SplitList block_splits; // The sums whose current blocks live around this loop, outermost first.
  SplitList cut_splits;   // The sums that cut this loop into windows, of `block_trips` for each lane.
  SplitList run_splits;   // The sums whose blocks span several windows, until this loop ends.
  int64_t block_trips;
  TemporaryList thread_arrays;
  VEC(Copies *) copies;          // Those that live around this loop.
  Value *chunk;        // The current one, if threads share the loop in chunks.
  bool lanes_may_meet; // In an array that they scatter to.
} LoopState;

// One thing to do before a statement.
typedef struct {
  Check *check;
  Temporary *measured, *allocated;
} Task;

typedef struct {
  VEC(Task) before;
  TemporaryList freed_after;
} Agenda;

typedef struct {
  Context *context;
  Arena *arena;
  const Plan *plan;
  const Machine *machine;
  int64_t stack_bytes; // Taken so far, in this function.

  LoopState *loops;   // By the loop's id.
  Temporary **arrays; // By the buffer's id; null for an external one.
  Agenda entry;
  Map agendas;          // Of loops and nodes.
  Map early_assertions; // For a map, the Skeleton of those that a check has taken over.

  Builder b;
  int depth; // The loops that are open.
  Axis axes[MAX_AXES];
  Map registers; // The value of each result, now.
  Map partials;  // Where a result is kept for now, if its reduction is split.
} Emitter;

static inline LoopState *loop_state(const Emitter *e, const Loop *loop) { return &e->loops[loop->id]; }

// agenda.c

// Of the statement that holds `node`, among those inside its first `depth` loops.
Agenda *agenda_at(Emitter *e, const Node *node, int depth);
void agenda_begin(Emitter *e, const Agenda *agenda);
void agenda_end(Emitter *e, const Agenda *agenda);

// axes.c

// The range of `span`, at its first point.
Axis span_axis(Emitter *e, const Span *span);
// The range of a node's dimension, where `point` gives its dimensions over loops. The step is 0 for a placeholder.
const Span *dimension_span(Emitter *e, const Node *node, int dim, const Mapping *point);
// The range and the current point of an expression over loops.
Axis expr_axis(Emitter *e, const Expr *expr);
Axis axis_at(Builder *b, Axis axis, Value *position);
Axis axis_at_offset(Builder *b, Axis axis, Value *offset);
// A step too large to write is larger than any range, and so is the largest one that can be written.
int64_t scaled_step(int64_t step, int64_t factor);
Value *axis_count(Builder *b, const Axis *axis);
Value *axis_coordinate(Builder *b, const Axis *axis);
// One for each entry of a mapping over loops, with room for one more.
Value **emit_positions(Emitter *e, const Mapping *mapping);

// values.c

Value *access_load(Emitter *e, Access access);
void access_store(Emitter *e, Access access, Value *value);
Value *emit_read(Emitter *e, const Read *read);
// The `fby` whose last value `projection` is, along the very same loops; or null.
Node *projected_fby(const Plan *plan, const Node *projection);
// These three follow the registers that `loop` carries: before it, across it, and at the end of its body.
void registers_start(Emitter *e, const Loop *loop);
NodeList registers_carried(Emitter *e, const Loop *loop);
void registers_advance(Emitter *e, const Loop *loop, NodeList carried);
bool type_has_zero(const Type *type);
Value *build_zero(Builder *b, const Type *type);

// nodes.c

void emit_node(Emitter *e, Node *node);

// marks.c

void settle_marks(Emitter *e);
// The depths of the loops that the range of `loop` varies with.
uint64_t loop_dependencies(const Loop *loop);
// Null if there is none around or at `loop`.
Loop *threaded_loop_around(const Emitter *e, Loop *loop);
Loop *vector_loop_around(const Emitter *e, Loop *loop);

// blocks.c

// `splits` are those of the marks.
void settle_blocks(Emitter *e, const SplitList *splits);
void blocks_enter_loop(Emitter *e, const Loop *loop);
void blocks_leave_loop(Emitter *e, const Loop *loop);
// The window makes a trip for each `step` of its `length`. It lies `start` after the loop's first.
void blocks_enter_window(Emitter *e, const Loop *loop, Value *start, Value *length, int64_t step);
void blocks_leave_window(Emitter *e, const Loop *loop);
// Whether the loop needs no windows, since its groups of lanes end the blocks. A group has `count` lanes from `start`.
bool blocks_end_in_groups(const Emitter *e, const Loop *loop);
void blocks_leave_group(Emitter *e, const Loop *loop, Value *start, Value *count);

// empty_nests.c

// A condition that is false only if the nest of an outermost loop would leave no trace.
Value *build_nest_has_work(Emitter *e, const Loop *outermost);

// tree.c

void emit_body(Emitter *e, const Loop *loop);
