// The stages of `plan_build`, in order. Completing a program runs them one by one, on decisions that are half made.
// Each returns false with an error; docs/decisions.md states the rules.
#pragma once

#include "sair/analysis/plan.h"
#include "sair/analysis/rules.h"
#include "sair/analysis/touches.h"

// `known-keys` to `storage-form`, on one op of a program.
bool check_decision_form(Context *context, Arena *arena, const Op *op);
// The `expansion` of a compute op; null for `map_reduce`.
const char *default_expansion(OpKind kind);

// The nodes and their reads, in text order.
Plan *plan_nodes(Context *context, Arena *arena, Op *program);
// `defined-before-use`. Cuts the cycles, and puts the nodes in order.
bool plan_order(Plan *plan);
// `same-outer-loops` to `contiguous-loop`. The loop tree, and each node's loops.
bool plan_loops(Plan *plan);
void plan_reductions(Plan *plan);
// `contiguous-loop` to `step-finished` and `sequential-order`.
bool check_loops(const Plan *plan);

// Whether an op's own place for a value, such as the memref of `from_memref`, holds even if no decision asks for it.
typedef enum { PINS_IF_NAMED, PINS_ALWAYS } Pins;
// `unique-buffer-name` and `shared-storage`. Spreads storage decisions over the results that share storage. May run
// again after they change.
bool plan_classes(Plan *plan, Pins pins);
// `same-buffer-shape` and `extent-dependences`. Each buffer's scope and extents.
bool plan_buffers(Plan *plan);
// `size-before-write` to `storage-fits`.
bool check_storage(const Plan *plan);
bool extent_is_known(const Plan *plan, const Buffer *buffer, int dim);
// `update-in-place`, `no-overwrite`, `update-once`, `overlapping-memrefs` and `independent-iterations`, as they concern
// the values in one buffer.
bool check_updates(const Plan *plan, const Buffer *buffer);
// `overlapping-memrefs`, as it concerns the memref of one buffer. `touches` are those of the whole plan.
bool check_boundary(const Plan *plan, const Buffer *buffer, TouchList touches);
// `no-repeated-write` and `independent-iterations`, as they concern carried values and the memory that bodies touch.
bool check_effects(const Plan *plan);
// The two parts of `independent-iterations`: for one buffer in all marked loops, and for all but the buffers in one
// marked loop.
bool check_no_race(const Plan *plan, const Buffer *buffer);
bool check_marked_loop(const Plan *plan, const Loop *loop);
// Warns where legal loops may change the order of conflicting accesses to memory.
void warn_of_reordered_effects(const Plan *plan);

// The `init` of `projection_start`, which is its `user`, with a mapping from the domain of the projection.
Read projection_init(const Plan *plan, const Node *projection);

// The dimensions of the result that the user's sequential or projected ones select.
uint64_t carried_dims(const Read *read);
// Whether `result` is the `value` of a reduction that `loop` is a sequential loop of.
bool is_split_reduction(const Result *result, const Loop *loop);

#define NODE_ERROR(plan, node, ...) diag_error((plan)->context->diags, (node)->op->loc, __VA_ARGS__)
#define NODE_NOTE(plan, node, ...) diag_note((plan)->context->diags, (node)->op->loc, __VA_ARGS__)
// The uses that the program spells: a node's dimensions and inputs.
#define FOR_EACH_OPERAND(read, node) for (Read *read = (node)->reads; read < (node)->bounds; read++)
// The uses of values: its inputs, and the bounds of its ranges.
#define FOR_EACH_VALUE_READ(read, node) \
  for (Read *read = (node)->inputs; read < (node)->reads + (node)->read_count; read++)

static inline Read *node_init(const Node *fby) { return &fby->inputs[0]; }
// The `value` of an `fby` or a `to_memref`, or the operand of a projection.
static inline Read *node_value(const Node *node) { return &node->inputs[node->input_count - 1]; }
static inline bool node_is_carried(const Node *node) { return node->kind == OP_FBY || node_is_projection(node); }
static inline bool node_is_external(const Node *node) {
  return node->kind == OP_FROM_MEMREF || node->kind == OP_TO_MEMREF;
}
// Whether the user has no storage but that of what it reads.
static inline bool read_shares_storage(const Read *read) {
  return node_is_carried(read->user) && read >= read->user->inputs && read < read->user->bounds;
}
// The bounds of a range are read by the loops over it, and not by the range or by ops without code.
static inline bool read_needs_value(const Read *read) {
  return read < read->user->bounds ? read->user->kind != OP_DYN_RANGE : node_computes(read->user);
}
static inline const char *mark_name(const Loop *loop) { return loop->parallel ? "parallel" : "vectorize"; }
// Whether the node computes the same again in each iteration of that loop.
static inline bool loop_repeats(const Node *node, int depth) {
  return expr_contains(node->iters->exprs[depth], EXPR_NONE);
}
