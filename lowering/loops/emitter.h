// What the files of the emitter share. It works in two steps. The first reads the plan, and decides which marks are
// obeyed, and where each array and each run-time check goes. The second walks the loop tree once, and builds the IR.
#pragma once

#include "lowering/checks/checks.h"
#include "lowering/rewrite/rewrite.h"

typedef struct TemporaryArray TemporaryArray;
typedef struct PlannedCheck PlannedCheck;
typedef struct ReductionSplit ReductionSplit;
typedef struct PrivateCopies PrivateCopies;
typedef struct PartialResult PartialResult;

typedef VEC(TemporaryArray *) TemporaryList;
typedef VEC(ReductionSplit *) SplitList;

// A range at run time, and the current point in it. Its coordinates are `lower + offset`, for offsets below `length`.
typedef struct {
  Value *lower, *length;
  int64_t step;
  int64_t multiple; // Divides `length`.
  bool is_tile;     // It starts at the current point of a coarser axis.
  bool is_dense;    // Its finest stripe has a step of 1.
  Value *position, *offset;
  Value *rest; // In a subrange, how far its end lies from the current point; otherwise null.
} LoopAxis;

// The loops around a node, followed by the dimensions of one of its buffers or of its domain.
enum { MAX_AXES = 2 * MAX_LOOPS + MAX_RANK };

// How a loop of the plan is emitted. A mark that would be unsafe, or of no use, is off here.
typedef struct {
  bool is_threaded, is_uneven;
  int64_t lanes;          // 0 unless it is vectorised.
  bool has_lane_arrays;   // Some array has an element for each lane.
  Value *lane;            // The index of the current lane.
  SplitList chunk_splits; // The reductions that threads share along this loop.
  SplitList lane_splits;  // The reductions whose partial results for each lane live around this loop.
  SplitList block_splits; // The sums whose current blocks live around this loop, outermost first.
  SplitList cut_splits;   // The sums that cut this loop into subranges, of `block_trips` for each lane.
  SplitList run_splits;   // The sums whose blocks may span several subranges, until this loop ends.
  int64_t block_trips;
  TemporaryList thread_arrays; // The arrays that each thread allocates for itself.
  VEC(PrivateCopies *) copies;              // The private copies that live around this loop.
  Value *chunk;            // The index of the current chunk, if threads share the loop in chunks.
  bool lanes_may_conflict; // Two lanes may scatter to one element.
} LoopState;

// One thing to do before a statement. Exactly one field is set.
typedef struct {
  PlannedCheck *check;
  TemporaryArray *measured, *allocated;
} AgendaItem;

// What is emitted around a statement of the loop tree: checks and allocations before it, and frees after it.
typedef struct {
  VEC(AgendaItem) before;
  TemporaryList freed_after;
} Agenda;

typedef struct {
  Context *context;
  Arena *arena;
  const Plan *plan;
  const Machine *machine;
  int64_t stack_bytes; // Taken so far, in this function.

  LoopState *loops;        // By the loop's id.
  TemporaryArray **arrays; // By the buffer's id; null for an external one.
  Agenda entry;
  Map agendas;          // From a loop or a node to its Agenda.
  Map early_assertions; // From a map to the LoopSkeleton of its assertions that are checked beforehand.

  Builder b;
  int depth; // The number of loops that are open.
  LoopAxis axes[MAX_AXES];
  Map registers; // From a Result to its current value.
  Map partials;  // From a Result to the PartialResult that stands for it, while its reduction is split.
} PlanEmitter;

static inline LoopState *loop_state(const PlanEmitter *e, const PlanLoop *loop) { return &e->loops[loop->id]; }

// The innermost threaded, or vectorised, loop at or around `loop`; or null.
static inline PlanLoop *threaded_loop_around(const PlanEmitter *e, PlanLoop *loop) {
  while (loop->depth >= 0 && !loop_state(e, loop)->is_threaded) loop = loop->parent;
  return loop->depth >= 0 ? loop : NULL;
}
static inline PlanLoop *vector_loop_around(const PlanEmitter *e, PlanLoop *loop) {
  while (loop->depth >= 0 && !loop_state(e, loop)->lanes) loop = loop->parent;
  return loop->depth >= 0 ? loop : NULL;
}

// The set of depths of the loops that the range of `loop` varies with.
static inline uint64_t loop_dependencies(const PlanLoop *loop) {
  return loop->span.range ? mapping_dims(loop->span.point) : expr_dims(loop->span.tile);
}

// values.c: the current point of each loop, and the elements of Sair values there.

// The range of `span`, at its first point.
LoopAxis span_axis(PlanEmitter *e, const Span *span);
// The range of a node's dimension, where `point` gives its dimensions over loops. The step is 0 for a placeholder.
const Span *dimension_span(PlanEmitter *e, const PlanNode *node, int dim, const Mapping *point);
// The range and the current point of an expression over loops.
LoopAxis expr_axis(PlanEmitter *e, const Expr *expr);
LoopAxis axis_at(Builder *b, LoopAxis axis, Value *position);
LoopAxis axis_at_offset(Builder *b, LoopAxis axis, Value *offset);
// The product, or INT64_MAX if that overflows. Either is larger than any range.
int64_t scaled_step(int64_t step, int64_t factor);
Value *axis_count(Builder *b, const LoopAxis *axis);
Value *axis_coordinate(Builder *b, const LoopAxis *axis);
// The position of each entry of a mapping over loops. The array has room for one more.
Value **emit_positions(PlanEmitter *e, const Mapping *mapping);

Value *access_load(PlanEmitter *e, StorageAccess access);
void access_store(PlanEmitter *e, StorageAccess access, Value *value);
// The indices of the partial results of lane or chunk `which`, and of the current one.
Value **partial_indices(PlanEmitter *e, const ReductionSplit *split, Value *which);
Value **current_partial_indices(PlanEmitter *e, const ReductionSplit *split);
Value *partial_load(PlanEmitter *e, const PartialResult *partial);
void partial_store(PlanEmitter *e, const PartialResult *partial, Value *value);
Value *emit_read(PlanEmitter *e, const PlanRead *read);
// The `fby` whose last value `projection` is, along the very same loops; or null.
PlanNode *projected_fby(const Plan *plan, const PlanNode *projection);
// These three follow the registers that `loop` carries: before it, across it, and at the end of its body.
void registers_start(PlanEmitter *e, const PlanLoop *loop);
PlanNodeList registers_carried(PlanEmitter *e, const PlanLoop *loop);
void registers_advance(PlanEmitter *e, const PlanLoop *loop, PlanNodeList carried);
bool type_has_zero(const Type *type);
Value *build_zero(Builder *b, const Type *type);

// temporaries.c: sub-nests, agendas, and the arrays that the emitted code allocates.

typedef struct {
  const Span *span;
  bool is_needed;
  int64_t unroll, vectorize;
  Op *loop;
} SubNestLevel;

// A sub-nest has only those loops of a node's nest that some side calculation depends on. It checks each row of a
// triangle, finds the longest row of a ragged buffer, or visits each partial result of a reduction. While it is
// planned, it learns how far out it can run: no further than the values that it reads.
typedef struct {
  const PlanNode *node;
  VEC(SubNestLevel) levels;   // By depth.
  int depth;    // The number of loops of `node` that must be open around it.
  bool is_late; // It reads what the program computes, so it cannot run at the entry.
} SubNest;

// A sub-nest over the first `loop_count` loops of `node`, none of which is needed yet.
SubNest subnest_create(PlanEmitter *e, const PlanNode *node, int loop_count);
// Adds a level, for a span that reads like a loop inside the others.
void subnest_append(PlanEmitter *e, SubNest *subnest, const Span *span);

// Each of these adds the levels that it takes to evaluate its argument inside the sub-nest.
void subnest_need_level(SubNest *subnest, int depth);
void subnest_need_mapping(SubNest *subnest, const Mapping *over_loops);
void subnest_need_span(SubNest *subnest, const Span *span);
void subnest_need_result(SubNest *subnest, const PlanResult *result);

// These open and close the needed levels that are not open already. The loops carry `carried`, unless it is null, and
// both functions return its new value.
Value *subnest_begin(PlanEmitter *e, SubNest *subnest, Value *carried);
Value *subnest_end(PlanEmitter *e, SubNest *subnest, Value *carried);

// An `scf.for` from 0 to `count`.
Op *build_counted_loop(Builder *b, Value *count, int64_t step, Value *const *inits, int init_count);
// A factor of 0 or 1 leaves no mark.
void mark_loop(Context *context, Op *loop, int64_t unroll, int64_t vectorize);

// The agenda of the statement that holds `node`, among the statements inside its first `depth` loops.
Agenda *agenda_at(PlanEmitter *e, const PlanNode *node, int depth);

typedef struct {
  int64_t size;  // DYNAMIC if it is measured at run time.
  int64_t limit; // Of the measured size, or DYNAMIC.
  Span span;
  SubNest subnest; // Visits each range that `span` can be.
  Value *value;
} TemporaryDim;

// The memory of a buffer of the plan, or of the partial results of a split reduction.
struct TemporaryArray {
  const char *name; // For a profile. May be null.
  const Type *element;
  VEC(TemporaryDim) extents;
  PlanLoop *scope;
  const PlanNode *first, *last; // It lives from the statement that holds `first` to the one that holds `last`.
  int known_depth;              // Its sizes can be measured only inside this many loops.
  int stack_depth;              // If it is on the stack, it is allocated inside this many loops.
  PlanLoop *lane_loop;          // A last dimension has an element for each lane of this loop. May be null.
  bool is_on_stack;
  Value *memref;
};

TemporaryArray *temporary_create(PlanEmitter *e, const Type *element, PlanLoop *scope, const PlanNode *first,
                                 const PlanNode *last);
// Adds a dimension with room for each position of one level of `nest`.
void temporary_add_level(PlanEmitter *e, TemporaryArray *array, const SubNest *nest, int depth);
void temporary_add_size(PlanEmitter *e, TemporaryArray *array, int64_t size);
// Null for an external buffer.
TemporaryArray *temporary_of_buffer(PlanEmitter *e, const Buffer *buffer);
// Puts the array on the agendas. The marks must have been decided.
void temporary_place(PlanEmitter *e, TemporaryArray *array);

void temporary_measure(PlanEmitter *e, TemporaryArray *array);
void temporary_allocate(PlanEmitter *e, TemporaryArray *array);
void temporary_free(PlanEmitter *e, const TemporaryArray *array);

// reductions.c: reductions that are split into partial results.

// A reduction that threads share is cut into at most this many chunks, however many threads there are, so that its
// result is always the same.
enum { MAX_CHUNKS = 128 };

// The partial results of one accumulator.
struct PartialResult {
  ReductionSplit *split;
  PlanNode *fby;
  PlanResult *next; // The result of the map that is the `value` of `fby`.
  const Reduction *reduction;
  TemporaryArray *array;
  TemporaryList timestamps; // Of a key: the positions of the sequential loops when it was last replaced, or -1.
  PartialResult *outer;     // What it combines into while it is in use; null for the accumulator's own storage.
};

typedef enum { SPLIT_CHUNKS, SPLIT_LANES, SPLIT_BLOCKS } SplitKind;

// The accumulators of one map, split along one loop.
struct ReductionSplit {
  SplitKind kind;
  PlanNode *map;
  PlanLoop *loop;  // The marked loop, or the one that is cut into blocks; null if all is one block.
  PlanLoop *start; // The partial results are set before this loop, and all combined once it ends.
  PlanLoop *lane_loop; // Each lane of this loop has partial results of its own. May be null.
  VEC(PartialResult) partials;
  SubNest inner; // The map's loops inside `start` that run over parallel dimensions.
  Value *chunk;
  bool is_compensated; // A block starts from what the one before lost, and not from zero.
  bool ends_late;      // A block ends only when the next subrange would overfill it, and not after each.
  Value *block_fill;   // If several runs of `loop` can share a block, this memref counts its trips so far.
};

// The split has no partial results if they cannot be laid out before `start`.
ReductionSplit *split_create(PlanEmitter *e, SplitKind kind, PlanLoop *loop, PlanLoop *start, const PlanNode *fby);
// Adds to `found` the splits that make the iterations of `loop` independent. Returns false if no splits do.
bool splits_find(PlanEmitter *e, PlanLoop *loop, SplitKind kind, SplitList *found);
// Commits to a split: gives it its arrays, and enters it in the state of its first loop.
void split_adopt(PlanEmitter *e, ReductionSplit *split);

// From `split_begin` to `split_end`, the partial results stand for the accumulators. `split_combine` folds the first
// `count` of them into the total.
void split_begin(PlanEmitter *e, ReductionSplit *split);
void split_end(PlanEmitter *e, ReductionSplit *split);
void split_combine(PlanEmitter *e, ReductionSplit *split, Value *count);
// Adds the current block to the total, and starts the next.
void split_add_block(PlanEmitter *e, ReductionSplit *split);
void split_add_last_block(PlanEmitter *e, ReductionSplit *split);

// Records when a key was replaced. The map's body has just been emitted with these `copies`.
void partial_note_update(PlanEmitter *e, const PartialResult *partial, const Map *copies);

// blocks.c: long sums of floats, in blocks.

// `splits` are those that the marks call for.
void plan_blocks(PlanEmitter *e, const SplitList *splits);
void blocks_enter_loop(PlanEmitter *e, const PlanLoop *loop);
void blocks_leave_loop(PlanEmitter *e, const PlanLoop *loop);
// The subrange begins `start` after the loop's first point, and makes a trip for each `step` of its `length`.
void blocks_enter_subrange(PlanEmitter *e, const PlanLoop *loop, Value *start, Value *length, int64_t step);
void blocks_leave_subrange(PlanEmitter *e, const PlanLoop *loop);
// Whether the loop needs no subranges, since each group of lanes tests whether it has filled a block.
bool blocks_end_in_groups(const PlanEmitter *e, const PlanLoop *loop);
// The group has `count` lanes from `start` on.
void blocks_leave_group(PlanEmitter *e, const PlanLoop *loop, Value *start, Value *count);

// private_copies.c: arrays that a loop updates through a computed index.

// Whether all the updates in `loop` may go to private copies. Strict floats may not be reordered.
bool loop_can_keep_copies(PlanEmitter *e, const PlanLoop *loop);
// The marks must have been decided.
void plan_private_copies(PlanEmitter *e);
void copies_begin(PlanEmitter *e, const PlanLoop *loop);
void copies_end(PlanEmitter *e, const PlanLoop *loop);
// Sends the updates in the emitted body of `map` to their copies, and marks the scatters whose lanes may conflict.
// `clones` maps the body's accesses to the emitted ones.
void emit_scatters(PlanEmitter *e, const PlanNode *map, const Map *clones);

// checks.c: run-time checks of the plan's accesses.

// Puts each check on an agenda.
void place_checks(PlanEmitter *e);
void check_emit(PlanEmitter *e, PlannedCheck *check);

// tree.c

// Replaces the program by its loops, once all the above is planned.
void emit_plan(PlanEmitter *e);
