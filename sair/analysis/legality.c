// The verifier of decisions. A program's decisions are legal if its plan can be built, so `plan_build` is the list of
// all steps and checks.
#include "sair/analysis/legality.h"

#include "sair/analysis/effects.h"
#include "sair/analysis/pipeline.h"

Plan *plan_build(Context *context, Arena *arena, Op *program) {
  FOR_EACH_OP (op, op_body(program))
    if (!check_decision_form(context, arena, op)) return NULL;
  Plan *plan = plan_nodes(context, arena, program);
  if (!plan_order(plan) || !plan_loops(plan)) return NULL;
  plan_reductions(plan);
  if (!check_loops(plan) || !plan_classes(plan, PINS_IF_NAMED) || !plan_buffers(plan) || !check_storage(plan))
    return NULL;
  BodyAccessList accesses = body_accesses_of_plan(plan);
  VEC_EACH (buffer, plan->buffers)
    if (!check_updates(plan, *buffer) || !check_boundary(plan, *buffer, accesses)) return NULL;
  return check_effects(plan) ? plan : NULL;
}

static bool verify_program(Context *context, Op *program, bool warns) {
  Arena *scratch = arena_child(context->arena);
  const Plan *plan = plan_build(context, scratch, program);
  if (plan && warns) warn_of_reordered_effects(plan);
  arena_destroy(scratch);
  return plan;
}

bool verify_decisions(Context *context, Op *program) { return verify_program(context, program, false); }

bool verify_module(Context *context, Op *module) {
  if (!verify_ops(context, module)) return false;
  summarize_functions(context, module);
  WALK_OPS (op, module)
    if (op->kind == OP_PROGRAM && !program_has_affine_operands(op) && !verify_program(context, op, true)) return false;
  Arena *scratch = arena_child(context->arena);
  bool are_legal = find_pipelines(context, scratch, module, &(Pipelines){0});
  arena_destroy(scratch);
  return are_legal;
}

static bool writes_are_independent(const Plan *plan, const PlanLoop *loop) {
  Map checked = {.arena = plan->arena};
  for (int i = loop->first->sequence; i <= loop->last->sequence; i++) {
    const PlanNode *node = plan->sequence.items[i];
    for (const PlanResult *result = node->results; result < node->results + node->result_count; result++) {
      if (!result->buffer || map_get(&checked, result->buffer)) continue;
      map_put(&checked, result->buffer, result);
      if (!check_no_race(plan, result->buffer)) return false;
    }
  }
  return true;
}

bool loop_may_be_marked(const Plan *plan, const PlanLoop *asked) {
  PlanLoop *loop = plan->loops.items[asked->id];
  int diagnostic_count = plan->context->diags->count;
  bool was_parallel = loop->parallel;
  loop->parallel = true;
  bool is_legal = check_marked_loop(plan, loop) && writes_are_independent(plan, loop);
  loop->parallel = was_parallel;
  plan->context->diags->count = diagnostic_count;
  return is_legal;
}
