// Decisions as plain structs, read from and written to the attributes that spell them. Strings are interned. Reading
// assumes that the attributes have been verified.
#pragma once

#include "sair/ir/ir.h"

// The decisions on the ops of a program, in `instances` and `copies`.

typedef struct {
  const char *name;
  const Expr *iter;
  int64_t unroll, vectorize; // 0 if absent.
  bool parallel, align;
  int64_t private_copies; // Spelled `private`. 0 if absent.
} LoopDecision;

typedef enum { SPACE_UNDECIDED, SPACE_REGISTER, SPACE_MEMORY } MemorySpace;

typedef struct {
  MemorySpace space;
  const char *name;
  const Attr *layout; // A named mapping, or null.
} StorageDecision;

// One entry of `instances`, or of a list in `copies`.
typedef struct {
  bool has_sequence, has_loops;
  int64_t sequence;
  LoopDecision *loops;
  int loop_count;
  StorageDecision *storage; // One for each result, or null.
  int storage_count;
  const char *expansion;
  const Attr *operands, *copy_of; // An array of sources, and one source; null if absent.
} Decisions;

// A null `dict` gives blank decisions.
Decisions decisions_read(Arena *arena, const Attr *dict);
const Attr *decisions_attr(Context *context, const Decisions *decisions);

// At least 1, since an op without `instances` has one instance with no decisions.
int instance_count(const Op *op);
Decisions op_decisions(Arena *arena, const Op *op, int instance);
// Gives the op a single instance, with these decisions.
void op_set_decisions(Context *context, Op *op, const Decisions *decisions);
// Whether any op has a decision, a copy or a second instance.
bool program_has_decisions(const Op *program);

// The decisions that join neighbouring loops into a pipeline. Each loop is a stage, over rows. Without the attributes,
// the program means the same:
//   %T = memref.alloc(%h, %w) {sair.window = array<i64: 3, 0>}
//   scf.for %y = 0 to %h     { T[y, …] = … }                        {sair.pipeline = {name = "rows", ahead = 1}}
//   scf.for %y = 1 to %h - 1 { … = T[y - 1, …] + T[y + 1, …] }      {sair.pipeline = {name = "rows"}}

#define MARK_PIPELINE "sair.pipeline"
#define MARK_WINDOW "sair.window"
// On a loop whose programs take a few rows at a time already, and so need no pipeline.
#define MARK_STRIPS "sair.strips"

// The decisions about the shared loop, on which all stages agree.
typedef struct {
  const char *name;
  int64_t tile;  // The rows of each strip; 0 if there are no strips.
  int64_t steps; // How many steps of the time loop run in one pass over the rows; 0 if that loop is not skewed.
  int64_t skew;  // The rows by which each such step lags behind the one before.
  bool parallel; // Threads share the strips, or the passes.
} SharedLoop;

typedef struct {
  SharedLoop shared;
  int64_t ahead;
  int64_t before, after; // The rows beyond each strip that the stage computes as well.
} StageDecision;

static inline bool loop_is_stage(const Op *op) { return op->kind == OP_FOR && op_attr(op, MARK_PIPELINE); }
// Whether `op` lies in a stage.
bool op_is_in_pipeline(const Op *op);
// Whether a stage starts its pipeline: the stage before it, if there is one, belongs to another.
bool stage_is_first(const Op *loop);
StageDecision stage_decision(const Op *loop);
void stage_set_decision(Context *context, Op *loop, const StageDecision *decision);

// For each dimension of a sliding window, how many entries it keeps, or 0 for all. Null if `memref` is no window.
const int64_t *window_sizes(const Value *memref);
