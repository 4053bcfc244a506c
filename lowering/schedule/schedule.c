// The automatic schedule. It knows no kernel by name: it works from what each op reads and writes along each
// dimension, and writes ordinary decisions, which the verifier then judges like anybody's.
#include "lowering/schedule/schedule.h"

#include "lowering/defaults/defaults.h"
#include "lowering/fuser/fuser.h"
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/band.h"
#include "lowering/schedule/marks.h"
#include "lowering/schedule/nest.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/row_bounds.h"
#include "lowering/schedule/scatters.h"
#include "lowering/schedule/small_case.h"
#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

// Memrefs that vary, or are made inside the program, tie reads and writes to the order of its ops. A program in
// a body is scheduled in its own turn, so the one around it must stay where it is.
static bool is_left_to_defaults(const Op *op) {
  if (op->kind == OP_FROM_MEMREF || op->kind == OP_TO_MEMREF)
    return !value_is(op_input(op, 0).value, OP_FROM_SCALAR) || domain_parallel_rank(op) > 0;
  return op->kind == OP_PLACEHOLDER || op_holds(op, OP_PROGRAM);
}

static bool bodies_write(const Op *program) {
  FOR_EACH_OP (op, op_body(program))
    if (op_has(op, COMPUTES) && (op_effects(op) & (WRITES | ALLOCATES))) return true;
  return false;
}

// Whether the scheduler may choose all the loops. It keeps effects in text order, so that must be their order.
static bool is_open(Arena *arena, const Op *program) {
  FOR_EACH_OP (op, op_body(program))
    if (is_left_to_defaults(op)) return false;
  return !program_has_decisions(program) && (!bodies_write(program) || effects_stay_in_order(arena, program));
}

// The rewrites that may lose as well as gain, so that the estimate must judge them.
enum { LIFTS_OPERANDS = 1, RECOMPUTES = 2, ALL_REWRITES = LIFTS_OPERANDS | RECOMPUTES };

// Returns those of `rewrites` that made a difference.
static unsigned prepare(Scheduler *scheduler, unsigned rewrites) {
  Context *context = scheduler->context;
  Op *program = scheduler->program;
  scheduler->lifted = (Map){.arena = scheduler->arena};
  merge_equal_sources(context, program);
  scheduler->writes = program_writes(context, scheduler->arena, program);
  bool values_may_move = !boundaries_are_contested(context, scheduler->arena, program, scheduler->writes);
  if (values_may_move) bypass_copies(context, program);
  unsigned made = 0;
  if (values_may_move && (rewrites & RECOMPUTES) &&
      recompute_cheap_values(context, scheduler->arena, scheduler->machine, program))
    made |= RECOMPUTES;
  box_triangles(context, program, &scheduler->lifted);
  FOR_EACH_OP (op, op_body(program))
    if ((rewrites & LIFTS_OPERANDS) && lift_operands(context, op, 0, &scheduler->lifted)) made |= LIFTS_OPERANDS;
  Machine machine = *scheduler->machine;
  machine.has_bf16_dots &= scheduler->may_guard;
  scheduler->guarded = pair_products(context, program, &machine, &scheduler->lifted);
  if (values_may_move) lift_functions(context, program);
  add_boundary_copies(context, program);
  return made;
}

// The ops of a cycle share one place in the sequence, within which the defaults order them.
static void decide_order_only(Scheduler *scheduler, const Kernel *kernel) {
  VEC_EACH (member, kernel->members)
    if (op_has((*member)->op, COMPUTES)) nest_decide(scheduler, NULL, *member);
  scheduler->next_sequence++;
}

static KernelList find_kernels(Scheduler *scheduler) {
  scheduler->members = scheduler->stores = (Map){.arena = scheduler->arena};
  FOR_EACH_OP (op, op_body(scheduler->program))
    if (op->kind == OP_TO_MEMREF) map_put(&scheduler->stores, op_input(op, 1).value, op);
  KernelList kernels = kernels_fuse(scheduler);
  VEC_EACH (kernel, kernels) {
    if ((*kernel)->is_irregular) continue;
    kernel_analyze(scheduler, *kernel);
    kernel_choose_tile(*kernel, scheduler->options->candidate);
  }
  KernelList ordered = {0};
  VEC_EACH (kernel, kernels) bounds_adopt(*kernel);
  VEC_EACH (kernel, kernels)
    if (!(*kernel)->is_operand && !(*kernel)->is_bound) VEC_PUSH(scheduler->arena, &ordered, *kernel);
  return ordered;
}

static void decide_loops(Scheduler *scheduler, KernelList kernels) {
  for (int at = 0; at < kernels.count;) {
    if (kernels.items[at]->is_irregular) {
      decide_order_only(scheduler, kernels.items[at++]);
      continue;
    }
    if (kernels.items[at]->scatters) {
      scatters_decide(scheduler, kernels.items[at++]);
      continue;
    }
    Band band = band_form(scheduler, kernels.items + at, kernels.count - at);
    band_decide(scheduler, &band);
    at += band.stages.count;
  }
}

// Completes whatever is open, and marks the loops that are plain.
static bool complete(Scheduler *scheduler) {
  Map written = {.arena = scheduler->arena};
  FOR_EACH_OP (op, op_body(scheduler->program))
    if (op_has(op, COMPUTES) && op_decisions(scheduler->arena, op, 0).has_loops) map_put(&written, op, op);
  const Plan *plan = complete_program(scheduler->context, scheduler->arena, scheduler->program);
  if (plan) mark_plain_loops(scheduler, plan, &written);
  return plan;
}

// Decides the loops of a copy of the program, just before it. `*rewrites` keeps those that made a difference.
static KernelList decide_copy(Scheduler *scheduler, unsigned *rewrites) {
  scheduler->program = op_duplicate(scheduler->context, scheduler->program);
  *rewrites = prepare(scheduler, *rewrites);
  KernelList kernels = find_kernels(scheduler);
  decide_loops(scheduler, kernels);
  return kernels;
}

// A scheduled copy of the program, just before it; or null if the verifier refuses that, with its objection.
// Each rewrite stays if it lowers the estimate. `scheduler` is left as the one that decided the copy.
static Op *schedule_copy(Scheduler *scheduler, SmallCase *small_case, const char **objection) {
  Context *context = scheduler->context;
  const Scheduler blank = *scheduler;
  unsigned rewrites = ALL_REWRITES;
  KernelList kernels = decide_copy(scheduler, &rewrites);
  for (unsigned rewrite = 1; rewrite <= rewrites; rewrite *= 2) {
    if (!(rewrites & rewrite)) continue;
    Scheduler *other = ARENA_COPY(blank.arena, Scheduler, &blank, 1); // Its kernels point at it.
    unsigned fewer = rewrites & ~rewrite;
    KernelList without = decide_copy(other, &fewer);
    bool is_better = rewrite == RECOMPUTES
                         ? !fusion_pays((FusionPrice){scheduler->cycles, other->cycles, .spares_memory = true})
                         : other->cycles <= scheduler->cycles;
    op_erase(is_better ? scheduler->program : other->program);
    if (is_better) *scheduler = *other, kernels = without, rewrites = fewer;
  }
  if (small_case && !scheduler->guarded.count) *small_case = small_case_find(scheduler, kernels);

  int first_message = context->diags->count;
  if (complete(scheduler)) return scheduler->program;
  op_erase(scheduler->program);
  context->diags->count = first_message;
  *objection = context->diags->items[first_message].message;
  return NULL;
}

static bool schedule_program(Scheduler *scheduler);

// Whether no array is one for which the general schedule would be wrong.
static Value *build_guard(Scheduler blank, ValueList arrays, Op *before) {
  Builder b = builder_before(blank.context, before);
  Value *holds = build_bool(&b, true);
  VEC_EACH (array, arrays) {
    Scheduler scan = blank;
    holds = build_binary(&b, OP_ANDI, holds, build_lacks_tiny_numbers(&b, *array, &scan.program));
    merge_axes(scan.context, scan.program);
    if (!schedule_program(&scan)) return build_bool(&b, false);
  }
  return holds;
}

// Returns the verifier's objection, or null once the program has been replaced. A second version serves either small
// operands, or the numbers that a dot instruction would lose.
static const char *try_schedule(const Scheduler *blank) {
  const char *objection = NULL;
  SmallCase small_case = {0};
  Scheduler first = *blank, second = *blank;
  first.may_guard = true;
  Op *scheduled = schedule_copy(&first, &small_case, &objection);
  if (!scheduled) return objection;
  second.assumption = small_case.assumption;
  Op *other = small_case.condition || first.guarded.count ? schedule_copy(&second, NULL, &objection) : NULL;
  if (!other && first.guarded.count) return op_erase(scheduled), objection;
  // Each copy comes after the sizes that were computed for it.
  if (other) op_move(scheduled, other->block, other);
  if (first.guarded.count)
    scheduled = branch_between(blank->context, build_guard(*blank, first.guarded, scheduled), scheduled, other);
  else if (other)
    scheduled = branch_between(blank->context, small_case.condition, other, scheduled);
  op_replace(blank->program, op_result_values(blank->arena, scheduled));
  return NULL;
}

// A refused schedule means that the program is invalid, or that the scheduler has a fault; neither may cost a result.
static bool schedule_program(Scheduler *scheduler) {
  if (!is_open(scheduler->arena, scheduler->program)) return complete(scheduler);
  const char *objection = try_schedule(scheduler);
  if (!objection) return true;
  if (!complete(scheduler)) return false;
  diag_warning(scheduler->context->diags, scheduler->program->loc,
               "this program gets plain loops, because its automatic schedule was refused: %s", objection);
  return true;
}

// An op whose loops are left to the defaults runs one point at a time.
static double irregular_cycles(const Scheduler *scheduler, const Kernel *kernel) {
  double cycles = 0;
  VEC_EACH (member, kernel->members) {
    const Op *op = (*member)->op;
    double points = op_has(op, COMPUTES);
    for (int dim = 0; dim < domain_rank(op); dim++)
      points *= typical_extent(scheduler->options->typical_sizes, domain_range(op, dim)).value;
    cycles += points > 0 ? points * (op_work(op) * costs.issue + costs.trip) : 0;
  }
  return cycles;
}

double program_cycles(Context *context, const ScheduleOptions *options, Op *program) {
  Arena *scratch = arena_child(context->arena);
  Scheduler scheduler = {context, scratch, options, &options->machine, program, .cycles = -1, .name_count = &(int){0}};
  if (is_open(scratch, program)) {
    const Op *before = program->prev;
    scheduler.cycles = 0;
    KernelList kernels = decide_copy(&scheduler, &(unsigned){ALL_REWRITES});
    VEC_EACH (kernel, kernels) scheduler.cycles += (*kernel)->is_irregular ? irregular_cycles(&scheduler, *kernel) : 0;
    while (program->prev != before) op_erase(program->prev);
  }
  arena_destroy(scratch);
  return scheduler.cycles;
}

bool schedule_programs(Context *context, Op *module, const ScheduleOptions *options) {
  ScheduleOptions serial = *options;
  serial.machine.threads = 1;
  OpList programs = op_collect(context->arena, module, OP_PROGRAM);
  VEC_EACH (program, programs) {
    // A pipeline must see which rows a stage touches, and these two make views and temporaries.
    if (op_is_in_pipeline(*program) || !is_open(context->arena, *program)) continue;
    merge_axes(context, *program);
    lift_windows(context, *program);
  }
  programs = op_collect(context->arena, module, OP_PROGRAM);
  for (int i = 0, count = programs.count; i < count; i++) {
    if (!is_open(context->arena, programs.items[i])) continue;
    Op *clone = clone_for_unit_strides(context, programs.items[i], options->typical_strides);
    if (clone) VEC_PUSH(context->arena, &programs, clone);
  }
  int name_count = 0;
  bool succeeded = true;
  for (int i = 0; succeeded && i < programs.count; i++) {
    Arena *scratch = arena_child(context->arena);
    bool has_threads = op_is_in_pipeline(programs.items[i]) || op_enclosing(programs.items[i], OP_PARALLEL);
    const ScheduleOptions *own = has_threads ? &serial : options;
    Scheduler scheduler = {.context = context,
                           .arena = scratch,
                           .options = own,
                           .machine = &own->machine,
                           .program = programs.items[i],
                           .name_count = &name_count};
    succeeded = schedule_program(&scheduler);
    arena_destroy(scratch);
  }
  return succeeded;
}
