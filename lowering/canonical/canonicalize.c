// Folds what can be folded, rewrites each Sair program to a simpler form, and renumbers its sequence.
#include "lowering/canonical/canonical.h"
#include "lowering/canonical/rewriter.h"
#include "lowering/canonical/tile_queries.h"
#include "lowering/defaults/defaults.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static const Attr *with_item(Context *context, const Attr *array, int index, const Attr *item) {
  const Attr **items = ARENA_COPY(context->arena, const Attr *, array->items, array->count);
  items[index] = item;
  return attr_array(context, items, array->count);
}

// `list` is the node's list of instances or of copies.
static const Attr *with_sequence(Context *context, const Attr *list, const Node *node) {
  const Attr *decisions = dict_set(context, list->items[node->instance], "sequence", attr_i64(context, node->sequence));
  return with_item(context, list, node->instance, decisions);
}

static void renumber(Context *context, const Node *node) {
  const char *name = node->is_copy ? "copies" : "instances";
  const Attr *old = op_attr(node->op, name);
  int result = node->is_copy ? node->results->value->index : 0;
  op_set_attr(context, node->op, name,
              node->is_copy ? with_item(context, old, result, with_sequence(context, old->items[result], node))
                            : with_sequence(context, old, node));
}

static bool can_be_completed(Context *context, Arena *scratch, Op *program) {
  Op *trial = op_duplicate(context, program);
  bool succeeds = complete_program(context, scratch, trial);
  op_erase(trial);
  return succeeds;
}

// Decisions tie ops together in many ways. Where the rewrites would make them break a rule, now or once the defaults
// have filled them in, the program stays as it is. Returns the one that remains.
static Op *try_rewrites(Context *context, Arena *scratch, Op *program) {
  Op *draft = op_duplicate(context, program);
  const Plan *plan = plan_build(context, scratch, draft);
  if (plan) rewrite_program(plan);
  if (can_be_completed(context, scratch, draft) ||
      (!can_be_completed(context, scratch, program) && verify_decisions(context, draft))) {
    op_replace(program, op_result_values(scratch, draft));
    return draft;
  }
  op_erase(draft);
  return program;
}

static void canonicalize_program(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  int message_count = context->diags->count;
  const Plan *plan = plan_build(context, scratch, try_rewrites(context, scratch, program));
  for (int i = 0; plan && i < plan->sequence.count; i++)
    if (plan->sequence.items[i]->decisions.has_sequence) renumber(context, plan->sequence.items[i]);
  context->diags->count = message_count;
  arena_destroy(scratch);
}

// `clean_up` leaves these alone.
static void fold_tensors_and_tiles(Context *context, Op *module) {
  for (Op *op = walk_next(module, module), *next; op; op = next) {
    next = walk_next(module, op);
    Value *folded = op_has(op, ELEMENTWISE) ? op_fold(context, op) : fold_tile_query(context, op);
    if (folded) op_replace(op, &folded);
  }
}

void canonicalize_module(Context *context, Op *module) {
  fold_tensors_and_tiles(context, module);
  clean_up(context, module);
  summarize_functions(context, module);
  OpList programs = op_collect(context->arena, module, OP_PROGRAM);
  // Inner programs first, since an outer one is replaced by a copy.
  while (programs.count) canonicalize_program(context, VEC_POP(&programs));
  clean_up(context, module);
}
