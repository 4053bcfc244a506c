// The steps of `complete_program`. Each reads a plan and edits the program; an edit leaves the plan stale, and the
// next step gets a new one.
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
  Map roles;       // By op.
  Map uncarried;   // The results whose projections no longer rely on their `fby` nodes.
  Map starts;      // By projection: an `Input`, which it gives over no points, however instances are wired.
  Map names;       // Of loops and buffers that are taken.
  int loop_count, buffer_count;
} Completion;

// instances.c
// Gives each instance and each copy an op of its own, and replaces placeholders by the ranges that they stand for.
void expand_instances(Completion *c);
// Lets a projection that now reads a copy or a clone still give the `init` of its chain, over no points.
void keep_starts(Completion *c);
// Writes every compute node's decisions, with a `sequence` that is `spacing` times its own.
void write_decisions(const Completion *c, int spacing);
// The names that `storage` entries give.
Map named_buffers(const Plan *plan);
const char *fresh_loop_name(Completion *c);
const char *fresh_buffer_name(Completion *c);

// placeholders.c
// Gives the plan's nodes the ranges of their loops or operands, and returns whether it changed any.
bool resolve_placeholders(const Plan *plan);
void resolve_striped_placeholders(Completion *c);

// untangle.c: edits that come before the loops are chosen.
void merge_ranges_of_cycles(Completion *c);
void bypass_trivial_fbys(Completion *c);
void untangle_projections(Completion *c);
void untangle_fbys(Completion *c);
void access_computed_memrefs(Completion *c);

// recompute.c
// A loop that repeats the producer but not the user, and that may be empty when the user runs; or null.
const Loop *loop_that_may_skip(const Read *read);
void recompute_for_outside_readers(Completion *c);
// Makes the bounds of `ranges` known before `loop` starts. False if that cannot be done.
bool recompute_bounds_before(Completion *c, const Loop *loop, const NodeList *ranges);

// naive.c: gives every compute op loops and a `sequence`.
bool schedule_naively(Completion *c);

// storage.c: adds the copies that the loops call for. If there are none, decides the storage of the plan's nodes.
void choose_storage(Completion *c);

// repair.c: adds copies where that storage would lose a value. False, with an error, if none can help.
bool repair_updates(Completion *c);
// Likewise where the size of a buffer would be known too late.
bool repair_sizes(Completion *c);
// Likewise where the bounds of a value would be gone when a reader must be checked against them.
void keep_bounds(Completion *c);

// copies.c
// Makes room in the sequence, once for each plan. Every edit begins with this.
void begin_edit(Completion *c);
// A `sequence` between those that `begin_edit` wrote, for an op that shares `depth` loops with that neighbour.
int64_t sequence_before(int sequence, int depth);
int64_t sequence_after(int sequence, int depth);
CopyRole copy_role(const Completion *c, const Result *result);
void redirect_read(const Completion *c, const Read *read, Value *value, const Mapping *mapping);
// Makes the read see `value`, which has the same shape. For a bound, that holds for every op over its range.
void replace_source(const Completion *c, const Read *read, Value *value);
// Whether the read only permutes dimensions, so that both ends can share one storage.
bool read_is_permutation(const Read *read);
// Whether its loops run over all its sequential or projected dimensions.
bool has_carrying_loops(const Node *node);
bool projection_may_be_empty(const Node *projection);
// Makes `projection` give `init` when it is empty.
void start_from(Completion *c, const Node *projection, Input init);
// Fills the memory of a projection with zeros first, if it may be empty and no `fby` would write it then.
void start_from_zero(Completion *c, const Node *projection);

// These put a copy on one edge. If `is_placed`, it gets loops and a `sequence` next to what it copies.
void copy_init(Completion *c, const Node *fby);
void copy_carried_value(Completion *c, const Node *fby, bool is_placed);
void copy_projected(Completion *c, const Node *projection, bool is_placed);
// A copy of the whole result, made where the result is complete. The caller redirects readers to it.
Value *copy_at_home(Completion *c, const Result *result, CopyRole role);
// These two have loops of their own, first and last in the program.
void copy_on_entry(Completion *c, const Node *from_memref);
void copy_on_exit(Completion *c, const Node *to_memref, CopyRole role);
