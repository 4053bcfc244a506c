// Replaces each `sair.program` by the scalar loops that its plan describes, in MLIR's own dialects.
#include "lowering/checks/checks.h"
#include "lowering/defaults/defaults.h"
#include "lowering/loops/checks.h"
#include "lowering/loops/floats.h"
#include "lowering/loops/loops.h"
#include "lowering/loops/pipelines.h"
#include "lowering/loops/temporaries.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static bool require_zero(Context *context, const Op *op, const Type *type) {
  return type_has_zero(type) ||
         diag_error(context->diags, op->loc, "'%s' cannot be compiled for the type %s, which has no zero", op->name,
                    type_spelling(context, type));
}

static bool projections_have_zeros(const Plan *plan) {
  VEC_EACH (node, plan->nodes)
    if (node_is_projection(*node) && !projection_start(plan, *node) &&
        !require_zero(plan->context, (*node)->op, (*node)->results->value->type->element))
      return false;
  return true;
}

static void prepare(Emitter *e) {
  const Plan *plan = e->plan;
  e->loops = ARENA_NEW(e->arena, LoopState, plan->loops.count);
  e->arrays = ARENA_NEW(e->arena, Temporary *, plan->buffers.count);
  e->agendas = e->early_assertions = e->registers = e->partials = (Map){.arena = e->arena};
  place_checks(e);
  VEC_EACH (buffer, plan->buffers) e->arrays[(*buffer)->id] = temporary_of_buffer(e, *buffer);
  settle_marks(e);
  for (int i = 0; i < plan->buffers.count; i++)
    if (e->arrays[i]) temporary_place(e, e->arrays[i]);
}

static void emit_plan(Emitter *e) {
  const Plan *plan = e->plan;
  e->b = builder_before(e->context, plan->program);
  VEC_EACH (node, plan->nodes)
    if ((*node)->kind == OP_FROM_SCALAR) map_put(&e->registers, (*node)->results, op_operand((*node)->op, 0));
  agenda_begin(e, &e->entry);
  emit_body(e, plan->root);
  Value **results = ARENA_NEW(e->arena, Value *, plan->exit->input_count);
  for (int i = 0; i < plan->exit->input_count; i++) results[i] = emit_read(e, &plan->exit->inputs[i]);
  agenda_end(e, map_get(&e->agendas, plan->exit));
  op_replace(plan->program, results);
}

static bool emit_program(Context *context, Op *program, const Machine *machine, int64_t *stack_bytes) {
  Arena *scratch = arena_child(context->arena);
  const Plan *plan = complete_program(context, scratch, program);
  bool ok = plan && projections_have_zeros(plan) && (!machine->strict_fp || plan_check_strict_order(plan));
  if (ok) {
    Emitter e = {.context = context, .arena = scratch, .plan = plan, .machine = machine, .stack_bytes = *stack_bytes};
    prepare(&e);
    emit_plan(&e);
    *stack_bytes = e.stack_bytes;
  }
  arena_destroy(scratch);
  return ok;
}

static bool replace_undef(Context *context, Op *undef) {
  if (!require_zero(context, undef, op_result(undef, 0)->type)) return false;
  Builder b = builder_before(context, undef);
  op_replace(undef, (Value *[]){build_zero(&b, op_result(undef, 0)->type)});
  return true;
}

// The walk goes on into the emitted code, where it finds any program that a body held.
static bool emit_inside(Context *context, Op *root, const Machine *machine) {
  int64_t stack_bytes = 0;
  for (Op *visited = root, *op; (op = walk_next(root, visited));) {
    if (op->kind == OP_UNDEF) {
      if (!replace_undef(context, op)) return false;
    } else if (op->kind == OP_PROGRAM) {
      if (!emit_program(context, op, machine, &stack_bytes)) return false;
    } else {
      if (op->kind == OP_FUNC) stack_bytes = 0;
      visited = op;
    }
  }
  return true;
}

bool emit_loops(Context *context, Op *module, const Machine *machine) {
  survey_calls(context, module);
  if (!machine->strict_fp) block_loop_sums(context, module);
  insert_checks(context, module, machine->check_bounds);
  Pipelines pipelines = {0};
  if (!find_pipelines(context, context->arena, module, &pipelines) || !emit_inside(context, module, machine))
    return false;
  VEC_EACH (pipeline, pipelines) fuse_stages(pipeline, machine);
  assert_against_misuses(context, module);
  clean_up(context, module);
  if (!machine->strict_fp) fuse_products(context, module, machine->has_fma);
  return true;
}
