// The pass that replaces each `sair.program` by the scalar loops that its plan describes, in MLIR's own dialects.
//
// It first decides which `parallel` and `vectorize` marks are obeyed. The verifier has shown that none of them races,
// but the emitted loop promises more: it carries no value. A mark is dropped where splitting reductions cannot achieve
// that, where threads would start threads, and where a lane would hold lanes, threads or an allocation of its own.
#include "lowering/defaults/defaults.h"
#include "lowering/loops/emitter.h"
#include "lowering/loops/loops.h"
#include "lowering/loops/steps.h"

// A dimension whose count varies runs to the largest, so this bounds the iterations that may do nothing.
enum { MAX_GUARDED_ITERATIONS = 4096 };

static bool holds_only(const PlanLoop *outer, const PlanLoop *inner) {
  return outer->body.count == 1 && outer->body.items[0].loop == inner;
}

// Whether `loop` can be one more dimension of the threaded loop around it, whose iterations are counted beforehand.
static bool joins_parent(const PlanEmitter *e, const PlanLoop *loop) {
  const PlanLoop *parent = loop->parent;
  if (!loop_state(e, parent)->is_threaded || !holds_only(parent, loop)) return false;
  if (parent->private_copies || loop->private_copies) return false;
  if (parent->unroll > 1 || parent->buffers.count || map_get(&e->agendas, loop)) return false;
  VEC_EACH (node, parent->carried)
    if (loop_is_sequential(parent, *node)) return false;
  const PlanLoop *outermost = parent;
  while (outermost->depth > 0 && loop_state(e, outermost->parent)->is_threaded) outermost = outermost->parent;
  bool is_short = loop->span.max_count != DYNAMIC && loop->span.max_count <= MAX_GUARDED_ITERATIONS;
  return is_short || !(loop_dependencies(loop) >> outermost->depth);
}

static void decide_threads(PlanEmitter *e, PlanLoop *loop, SplitList *splits) {
  SplitList found = {0};
  if (!loop->parallel || !splits_find(e, loop, SPLIT_CHUNKS, &found)) return;
  if (loop->private_copies && !loop_can_keep_copies(e, loop)) return;
  if (threaded_loop_around(e, loop) && (found.count || !joins_parent(e, loop))) return;
  loop_state(e, loop)->is_threaded = true;
  VEC_EACH (split, found) VEC_PUSH(e->arena, splits, *split);
}

static void decide_lanes(PlanEmitter *e, PlanLoop *loop, SplitList *splits) {
  SplitList found = {0};
  if (loop->vectorize <= 1 || !splits_find(e, loop, SPLIT_LANES, &found)) return;
  loop_state(e, loop)->lanes = loop->vectorize;
  VEC_EACH (split, found) VEC_PUSH(e->arena, splits, *split);
}

static void note_uneven_work(PlanEmitter *e, const PlanLoop *loop) {
  VEC_EACH (statement, loop->body)
    if (statement->node && op_holds(statement->node->op, OP_WHILE))
      for (const PlanLoop *outer = loop; outer->depth >= 0; outer = outer->parent)
        loop_state(e, outer)->is_uneven = true;
  if (!loop->span.range) return;
  for (const PlanLoop *outer = loop->parent; outer->depth >= 0; outer = outer->parent)
    if (loop_dependencies(loop) >> outer->depth & 1) loop_state(e, outer)->is_uneven = true;
}

// Rules out lanes for `loop` and all loops around it.
static void keep_scalar(bool *is_scalar, const PlanLoop *loop) {
  for (; loop->depth >= 0 && !is_scalar[loop->id]; loop = loop->parent) is_scalar[loop->id] = true;
}

static void decide_marks(PlanEmitter *e) {
  const Plan *plan = e->plan;
  SplitList splits = {0};
  bool has_threads = e->machine->threads != 1 && !op_enclosing(plan->program, OP_PARALLEL);
  VEC_EACH (loop, plan->loops) {
    if (has_threads) decide_threads(e, *loop, &splits);
    note_uneven_work(e, *loop);
  }

  bool *is_scalar = ARENA_NEW(e->arena, bool, plan->loops.count);
  for (int i = 0; i < plan->buffers.count; i++) {
    const TemporaryArray *array = e->arrays[i];
    if (array && array->extents.count == MAX_RANK) keep_scalar(is_scalar, array->scope);
    if (array && array->known_depth > 0) keep_scalar(is_scalar, array->first->loops[array->known_depth - 1]);
  }
  for (int i = plan->loops.count - 1; i >= 0; i--) {
    PlanLoop *loop = plan->loops.items[i];
    if (!is_scalar[i]) decide_lanes(e, loop, &splits);
    if (loop_state(e, loop)->lanes || loop_state(e, loop)->is_threaded) keep_scalar(is_scalar, loop->parent);
  }
  plan_private_copies(e);
  VEC_EACH (split, splits) split_adopt(e, *split);
  plan_blocks(e, &splits);
}

// The pass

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

static void plan_emission(PlanEmitter *e) {
  const Plan *plan = e->plan;
  e->loops = ARENA_NEW(e->arena, LoopState, plan->loops.count);
  e->arrays = ARENA_NEW(e->arena, TemporaryArray *, plan->buffers.count);
  e->agendas = e->early_assertions = e->registers = e->partials = (Map){.arena = e->arena};
  place_checks(e);
  VEC_EACH (buffer, plan->buffers) e->arrays[(*buffer)->id] = temporary_of_buffer(e, *buffer);
  decide_marks(e);
  for (int i = 0; i < plan->buffers.count; i++)
    if (e->arrays[i]) temporary_place(e, e->arrays[i]);
}

static bool emit_program(Context *context, Op *program, const Machine *machine, int64_t *stack_bytes) {
  Arena *scratch = arena_child(context->arena);
  const Plan *plan = complete_program(context, scratch, program);
  bool ok = plan && projections_have_zeros(plan) && (!machine->strict_fp || plan_check_strict_order(plan));
  if (ok) {
    PlanEmitter e = {
        .context = context, .arena = scratch, .plan = plan, .machine = machine, .stack_bytes = *stack_bytes};
    plan_emission(&e);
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
