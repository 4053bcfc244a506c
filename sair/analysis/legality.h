// Builds the plan of a program, and judges whether its decisions are well formed and keep its results. Each function
// here that finds a broken rule reports it, and returns false or null.
#pragma once

#include "sair/analysis/body_accesses.h"
#include "sair/analysis/rules.h"

// Runs `verify_ops`, then `verify_decisions` on every program, and checks every pipeline.
bool verify_module(Context *context, Op *module);
// Checks the decisions of one `sair.program`, whose ops have passed `verify_ops`. Undecided parts pass.
bool verify_decisions(Context *context, Op *program);

// Resolves and checks a program's decisions. What they leave open stays open.
//
// The plan that `complete_program` returns leaves nothing open, and promises more:
// - A register is read only inside all loops of its node; that of a projection, inside its outer loops.
// - An `fby` in a register has only sequential loops beyond its outer ones, and they cover its sequential dimensions.
//   It holds `init` on entering them, and takes `value` at the end of the innermost. Without any it is just `init`.
// - A projection in a register takes its operand, a compute node's result or another projection, at the end of its
//   innermost loop. It starts from the `init` of `projection_start`, or from zero.
// - An `fby`, a projection, a `from_memref` or a `to_memref` in memory needs no code, even over an empty range.
// - The memref of an external buffer is `read_access(plan, &external->inputs[0])`, in the buffer's scope.
Plan *plan_build(Context *context, Arena *arena, Op *program);
// Refuses loops that take a floating-point reduction out of order, which `--fp strict` forbids.
bool plan_check_strict_order(const Plan *plan);

// The steps of `plan_build`, in order. Completing a program runs them one by one, on decisions that are half made.

// Checks the attributes of one op of a program.
bool check_decision_form(Context *context, Arena *arena, const Op *op);
// Makes the nodes and their reads, in text order.
Plan *plan_nodes(Context *context, Arena *arena, Op *program);
// Cuts each cycle at its `fby`, and puts the nodes in order.
bool plan_order(Plan *plan);
// Builds the loop tree, and gives each node its loops.
bool plan_loops(Plan *plan);
// Finds the `fby` nodes that are reductions.
void plan_reductions(Plan *plan);
// Checks that each element exists when the loops reach its user.
bool check_loops(const Plan *plan);
// Some ops pin a value to a place of their own, as `from_memref` does to its memref. This says whether such a pin holds
// always, or only if a decision mentions the buffer or the value.
typedef enum { PINS_IF_NAMED, PINS_ALWAYS } Pins;
// Propagates storage decisions among the results that share storage. It may run again after they change.
bool plan_classes(Plan *plan, Pins pins);
// Finds each buffer's scope and extents.
bool plan_buffers(Plan *plan);
// Checks that each buffer exists when it is written, and has room for all that is live in it.
bool check_storage(const Plan *plan);
// Checks that the values in one buffer neither overwrite each other too soon, nor race.
bool check_updates(const Plan *plan, const Buffer *buffer);
// Checks that bodies keep clear of an external buffer while it is in use. `accesses` are those of the whole plan.
bool check_boundary(const Plan *plan, const Buffer *buffer, BodyAccessList accesses);
// Checks what repeated and marked loops do to carried values, and to the memory that bodies access.
bool check_effects(const Plan *plan);
// Warns where legal loops may change the order of conflicting accesses to memory.
void warn_of_reordered_effects(const Plan *plan);

// The rule `independent-iterations` has two parts. The first checks one buffer in all marked loops, and the second
// checks all but the buffers in one marked loop.
bool check_no_race(const Plan *plan, const Buffer *buffer);
bool check_marked_loop(const Plan *plan, const PlanLoop *loop);
static inline const char *mark_name(const PlanLoop *loop) { return loop->parallel ? "parallel" : "vectorize"; }

// Questions for those who make decisions. These report nothing.

// Whether a loop of a complete plan could be marked `vectorize` or `parallel`, with its storage as it is.
bool loop_may_be_marked(const Plan *plan, const PlanLoop *loop);
// Whether `loop` does nothing with the array of `scatter` but update it by the same operator, and so may have private
// copies of it.
bool loop_only_updates(const Plan *plan, const PlanLoop *loop, const BodyAccess *scatter);
// Whether the size of a buffer's dimension is known where the buffer is allocated.
bool extent_is_known(const Plan *plan, const Buffer *buffer, int dim);
// The `expansion` of a compute op; null for `map_reduce`.
const char *default_expansion(OpKind kind);
// The dimensions of the result that the user's sequential or projected dimensions select.
uint64_t carried_dims(const PlanRead *read);
// Whether `result` is the next value of a reduction, and `loop` one of that reduction's sequential loops.
bool is_split_reduction(const PlanResult *result, const PlanLoop *loop);
