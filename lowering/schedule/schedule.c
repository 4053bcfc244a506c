// Drives the automatic schedule of each program: prepare it, group its ops into nests and those into bands, and decide
// the loops of each band. Nothing here knows a computation by name. The scheduler works from what each op reads and
// writes along each dimension, and writes ordinary decisions, which the verifier then judges like anybody's.
//
// All work is done on copies of the program. So a rewrite can be tried and dropped, a program can get two versions, and
// a schedule that the verifier refuses costs only speed.
#include "lowering/schedule/schedule.h"

#include "lowering/defaults/defaults.h"
#include "lowering/fuser/fuser.h"
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/band.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/tiling.h"

// Which programs are scheduled

// A memref that varies, or is made inside the program, ties its reads and writes to the order of the ops. A program
// inside a body is scheduled in its own turn, so the program around it must not be copied.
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

// Whether the scheduler may choose all the program's loops. It keeps effects in text order, so that must be their true
// order.
static bool is_schedulable(Arena *arena, const Op *program) {
  FOR_EACH_OP (op, op_body(program))
    if (is_left_to_defaults(op)) return false;
  return !program_has_decisions(program) && (!bodies_write(program) || effects_stay_in_order(arena, program));
}

// Deciding one copy

// The rewrites that may lose as well as gain, so that the program is scheduled with and without each.
enum { LIFTS_OPERANDS = 1, RECOMPUTES = 2, ALL_REWRITES = LIFTS_OPERANDS | RECOMPUTES };

// Runs the rewrites of lowering/prepare, with those optional ones that `rewrites` lists. Returns those that made a
// difference.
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

// Gives an irregular nest one place in the sequence. The defaults order its ops within that, and choose their loops.
static void decide_order_only(Scheduler *scheduler, const FusedNest *nest) {
  VEC_EACH (member, nest->members)
    if (op_has((*member)->op, COMPUTES)) decide_member(scheduler, NULL, *member);
  scheduler->next_sequence++;
}

// Returns the nests that get loops of their own, each with its properties and a first register tile.
static NestList find_nests(Scheduler *scheduler) {
  scheduler->members = scheduler->stores = (Map){.arena = scheduler->arena};
  FOR_EACH_OP (op, op_body(scheduler->program))
    if (op->kind == OP_TO_MEMREF) map_put(&scheduler->stores, op_input(op, 1).value, op);
  NestList nests = form_nests(scheduler);
  VEC_EACH (nest, nests) {
    if ((*nest)->is_irregular) continue;
    nest_find_properties(scheduler, *nest);
    nest_choose_tile(*nest, scheduler->options->candidate);
  }
  NestList ordered = {0};
  VEC_EACH (nest, nests) nest_find_row_bounds(*nest);
  VEC_EACH (nest, nests)
    if (!(*nest)->is_operand && !(*nest)->is_bound) VEC_PUSH(scheduler->arena, &ordered, *nest);
  return ordered;
}

static void decide_loops(Scheduler *scheduler, NestList nests) {
  for (int at = 0; at < nests.count;) {
    if (nests.items[at]->is_irregular) {
      decide_order_only(scheduler, nests.items[at++]);
      continue;
    }
    if (nests.items[at]->scatters) {
      scatters_decide(scheduler, nests.items[at++]);
      continue;
    }
    Band band = band_form(scheduler, nests.items + at, nests.count - at);
    band_decide(scheduler, &band);
    at += band.children.count;
  }
}

// Completes the decisions that are still open, marks the plain loops, and returns whether the verifier accepts the
// result.
static bool complete(Scheduler *scheduler) {
  Map written = {.arena = scheduler->arena};
  FOR_EACH_OP (op, op_body(scheduler->program))
    if (op_has(op, COMPUTES) && op_decisions(scheduler->arena, op, 0).has_loops) map_put(&written, op, op);
  const Plan *plan = complete_program(scheduler->context, scheduler->arena, scheduler->program);
  if (plan) mark_plain_loops(scheduler, plan, &written);
  return plan;
}

// Makes a copy of the program, just before it, and decides the copy's loops. `*rewrites` keeps those that made a
// difference.
static NestList decide_copy(Scheduler *scheduler, unsigned *rewrites) {
  scheduler->program = op_duplicate(scheduler->context, scheduler->program);
  *rewrites = prepare(scheduler, *rewrites);
  NestList nests = find_nests(scheduler);
  decide_loops(scheduler, nests);
  return nests;
}

// Versions

// A product with a narrow or small operand should pay for neither packing nor a wide tile. If its sizes are unknown, it
// therefore gets a second version under an `scf.if`. Each version costs compile time, so there is no third.
typedef struct {
  Value *condition; // Built before the program. Null if one version serves.
  AssumedExtent assumption;
} SmallCase;

// Builds the test that the operand is at most one register wide, or fits L1 without packing. Null if its sizes are not
// at hand.
static Value *build_is_small(Scheduler *scheduler, const FusedNest *nest, const ReferenceGroup *ref) {
  Builder b = builder_before(scheduler->context, scheduler->program);
  Value *width = build_range_extent(&b, nest->axes[nest->tile.vector_axis].range), *elements = width;
  FOR_EACH_AXIS (axis, ref->axes & nest->carried) {
    Value *depth = build_range_extent(&b, nest->axes[axis].range);
    elements = elements && depth ? build_binary(&b, OP_MULI, elements, depth) : NULL;
  }
  if (!elements) return NULL;
  Value *is_narrow = build_compare(&b, CMPI_SLE, width, build_index(&b, nest->tile.lanes));
  Value *fits =
      build_compare(&b, CMPI_SLE, elements, build_index(&b, scheduler->machine->l1_bytes / ref->element_bytes));
  return build_binary(&b, OP_ORI, is_narrow, fits);
}

static SmallCase small_case_find(Scheduler *scheduler, NestList nests) {
  if (nests.count != 1 || nests.items[0]->is_irregular) return (SmallCase){0};
  const FusedNest *nest = nests.items[0];
  const RegisterTile *tile = &nest->tile;
  VEC_EACH (ref, nest->refs) {
    if (!ref->is_packed || !axes_have(ref->axes, tile->vector_axis)) continue;
    const NestAxis *across = &nest->axes[tile->vector_axis];
    if (across->is_known || ref->strides[tile->vector_axis] != 1) break;
    return (SmallCase){build_is_small(scheduler, nest, ref), {tile->vector_axis, tile->lanes}};
  }
  return (SmallCase){0};
}

// Returns a scheduled copy of the program, just before it; or null and the objection, if the verifier refuses the copy.
// Each optional rewrite stays if its estimate wins. `*scheduler` ends as the state that decided the copy.
static Op *schedule_copy(Scheduler *scheduler, SmallCase *small_case, const char **objection) {
  Context *context = scheduler->context;
  const Scheduler blank = *scheduler;
  unsigned rewrites = ALL_REWRITES;
  NestList nests = decide_copy(scheduler, &rewrites);
  for (unsigned rewrite = 1; rewrite <= rewrites; rewrite *= 2) {
    if (!(rewrites & rewrite)) continue;
    Scheduler *other = ARENA_COPY(blank.arena, Scheduler, &blank, 1); // Its nests point at it.
    unsigned fewer = rewrites & ~rewrite;
    NestList without = decide_copy(other, &fewer);
    bool is_better_without = rewrite == RECOMPUTES
                                 ? !fusion_pays((FusionPrice){scheduler->cycles, other->cycles, .spares_memory = true})
                                 : other->cycles <= scheduler->cycles;
    op_erase(is_better_without ? scheduler->program : other->program);
    if (is_better_without) *scheduler = *other, nests = without, rewrites = fewer;
  }
  if (small_case && !scheduler->guarded.count) *small_case = small_case_find(scheduler, nests);

  int first_message = context->diags->count;
  if (complete(scheduler)) return scheduler->program;
  op_erase(scheduler->program);
  context->diags->count = first_message;
  *objection = context->diags->items[first_message].message;
  return NULL;
}

static bool schedule_program(Scheduler *scheduler);

// Builds the test that none of the arrays holds a tiny number. Each is scanned by a new program, which is scheduled in
// turn.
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

// Replaces the program by its scheduled versions, and returns null; or else returns the verifier's objection. A second
// version serves either small operands, or the tiny numbers that a dot instruction would flush to zero.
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

// A refused schedule means that the program is invalid, or that the scheduler has a fault. Plain loops tell which.
static bool schedule_program(Scheduler *scheduler) {
  if (!is_schedulable(scheduler->arena, scheduler->program)) return complete(scheduler);
  const char *objection = try_schedule(scheduler);
  if (!objection) return true;
  if (!complete(scheduler)) return false;
  diag_warning(scheduler->context->diags, scheduler->program->loc,
               "this program gets plain loops, because its automatic schedule was refused: %s", objection);
  return true;
}

// Entry points

// An op whose loops are left to the defaults runs one point at a time.
static double irregular_cycles(const Scheduler *scheduler, const FusedNest *nest) {
  double cycles = 0;
  VEC_EACH (member, nest->members) {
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
  if (is_schedulable(scratch, program)) {
    const Op *before = program->prev;
    scheduler.cycles = 0;
    NestList nests = decide_copy(&scheduler, &(unsigned){ALL_REWRITES});
    VEC_EACH (nest, nests) scheduler.cycles += (*nest)->is_irregular ? irregular_cycles(&scheduler, *nest) : 0;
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
    // These two rewrites make views and temporaries, which would hide from a pipeline the rows that a stage accesses.
    if (op_is_in_pipeline(*program) || !is_schedulable(context->arena, *program)) continue;
    merge_axes(context, *program);
    lift_windows(context, *program);
  }
  programs = op_collect(context->arena, module, OP_PROGRAM);
  for (int i = 0, count = programs.count; i < count; i++) {
    if (!is_schedulable(context->arena, programs.items[i])) continue;
    Op *clone = clone_for_unit_strides(context, programs.items[i], options->typical_strides);
    if (clone) VEC_PUSH(context->arena, &programs, clone);
  }
  int name_count = 0;
  bool succeeded = true;
  for (int i = 0; succeeded && i < programs.count; i++) {
    Arena *scratch = arena_child(context->arena);
    bool is_enclosed = op_is_in_pipeline(programs.items[i]) || op_enclosing(programs.items[i], OP_PARALLEL);
    const ScheduleOptions *own = is_enclosed ? &serial : options;
    Scheduler scheduler = {.context = context,
                           .arena = scratch,
                           .options = own,
                           .machine = &own->machine,
                           .program = programs.items[i],
                           .is_in_threads = is_enclosed && options->machine.threads != 1,
                           .name_count = &name_count};
    succeeded = schedule_program(&scheduler);
    arena_destroy(scratch);
  }
  return succeeded;
}
