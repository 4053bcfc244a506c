// The steps of `complete_program`. Each reads a plan and edits the program. An edit leaves the plan stale, so the next
// step gets a new plan.
#pragma once

#include "sair/analysis/analysis.h"

// Why a copy was added, so that no edge is copied twice for one reason.
typedef enum {
  COPY_NONE,
  COPY_OF_INIT,
  COPY_WRITE_BACK,
  COPY_FOR_READERS,
  COPY_OF_BOUND,
  COPY_ON_ENTRY,
  COPY_OUT,
  COPY_ON_EXIT
} CopyRole;

typedef struct {
  Context *context;
  Arena *arena;
  Op *program;
  Plan *plan;
  bool is_stale;
  bool has_failed; // An edit has recorded an error.
  Map roles;       // From a copy op to its CopyRole.
  Map uncarried;   // The set of results whose projections no longer rely on their `fby` nodes.
  Map starts;      // From a projection to the `Input` that it gives over no points, however instances are wired.
  Map names;       // The set of loop and buffer names that are taken.
  int loop_count, buffer_count;
} Completion;

// edits.c: what the steps edit a program with.

const char *fresh_loop_name(Completion *c);
const char *fresh_buffer_name(Completion *c);
// The set of buffer names that `storage` entries give.
Map named_buffers(const Plan *plan);
// Writes the decisions of `node` to `op`, with a `sequence` that is `spacing` times the node's.
void write_node(const Completion *c, const PlanNode *node, Op *op, int spacing);
void write_decisions(const Completion *c, int spacing);
// Makes room in the sequence, once for each plan. Every edit begins with this.
void begin_edit(Completion *c);
// A `sequence` between those that `begin_edit` wrote, for an op that shares `depth` loops with the neighbour that had
// the number `sequence`.
int64_t sequence_before(int sequence, int depth);
int64_t sequence_after(int sequence, int depth);

CopyRole copy_role(const Completion *c, const PlanResult *result);
void redirect_read(const Completion *c, const PlanRead *read, Value *value, const Mapping *mapping);
// Makes `read` see `value`, which has the same shape. If it reads a bound, so does every other op over that range.
void replace_source(const Completion *c, const PlanRead *read, Value *value);
// Whether `read` only permutes dimensions, so that its two ends can share one storage.
bool read_is_permutation(const PlanRead *read);
// Whether the loops of `node` run over all its sequential or projected dimensions.
bool has_carrying_loops(const PlanNode *node);
bool projection_may_be_empty(const PlanNode *projection);
// Makes `projection` give `init` when it is empty.
void start_from(Completion *c, const PlanNode *projection, Input init);
// Fills the memory of a projection with zeros first, if it may be empty and no `fby` would write it then.
void start_from_zero(Completion *c, const PlanNode *projection);

// These put a copy on one edge. If `is_placed`, the copy gets loops and a `sequence` next to what it copies.
void copy_init(Completion *c, const PlanNode *fby);
void copy_carried_value(Completion *c, const PlanNode *fby, bool is_placed);
void copy_projected(Completion *c, const PlanNode *projection, bool is_placed);
// Copies the whole result, at the point where it is complete. The caller redirects readers to the copy.
Value *copy_when_complete(Completion *c, const PlanResult *result, CopyRole role);
// These two copies have loops of their own, first and last in the program.
void copy_on_entry(Completion *c, const PlanNode *from_memref);
void copy_on_exit(Completion *c, const PlanNode *to_memref, CopyRole role);

// A loop that repeats the producer of `read` but not its user, and that may be empty when the user runs; or null.
const PlanLoop *loop_that_may_skip(const PlanRead *read);
// Gives each read that has such a loop a clone of its producer.
void recompute_for_outside_readers(Completion *c);
// Makes the bounds of `ranges` known before `loop` starts. Returns false if that cannot be done.
bool recompute_bounds_before(Completion *c, const PlanLoop *loop, const PlanNodeList *ranges);

// normalize.c: the edits that come before loops are chosen, in their order.

// Gives each instance and each copy an op of its own, and replaces placeholders by the ranges that they stand for.
void expand_instances(Completion *c);
// Lets a projection that now reads a copy or a clone still give the `init` of its chain, over no points.
void keep_starts(Completion *c);
void merge_ranges_of_cycles(Completion *c);
void resolve_striped_placeholders(Completion *c);
void bypass_trivial_fbys(Completion *c);
void access_computed_memrefs(Completion *c);
void untangle_projections(Completion *c);
void untangle_fbys(Completion *c);

// naive.c

// Gives every compute op loops and a `sequence`.
bool schedule_naively(Completion *c);

// storage.c

// Adds the copies that the loops call for. If there are none, decides the storage of the plan's nodes.
void choose_storage(Completion *c);
// Adds clones where the size of a buffer would be known too late. Returns false, with an error, if none can help.
bool repair_sizes(Completion *c);
// Adds copies where the chosen storage would lose a value. It fails likewise.
bool repair_updates(Completion *c);
// Adds copies where the bounds of a value would be gone by the time that a reader is checked against them.
void keep_bounds(Completion *c);
