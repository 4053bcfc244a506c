// Sets a compilation up: checks its options, selects the processor, and turns the typical sizes or the class of a call
// into the assumptions that the passes read.
#include "api/pipeline.h"

#include <string.h>

static bool checks_bounds(const SairOptions *options) { return options->check_bounds || !options->no_check_bounds; }

bool compilation_configure(Compilation *c, const SairProgram *program, const SairOptions *options, SairError **error) {
  if (options) c->options = *options;
  if (!reserved_check(c->options.reserved, sizeof c->options.reserved, "SairOptions", error)) return false;
  if (c->options.threads < 0 || c->options.threads > MAX_THREADS)
    return fail_at(error, NOWHERE, "the number of threads is %d; expected 1 to %d, or 0 for all", c->options.threads,
                   MAX_THREADS);
  if (c->options.candidate < 0) return fail_at(error, NOWHERE, "the number of the candidate is negative");
  if (!program || (!c->options.entry && !c->options.typical)) return true;
  c->entry = program_entry(program, c->options.entry, error);
  return c->entry != NULL;
}

bool compilation_begin(Compilation *c, Context *context, Op *module) {
  const SairOptions *options = &c->options;
  c->context = context;
  c->module = module;
  if (options->typical && c->entry && c->entry->parts) {
    SairArray *parts = ARENA_NEW(context->arena, SairArray, c->entry->parts->signature.argument_count);
    arguments_split(&c->entry->signature, options->typical, parts);
    c->options.typical = parts;
  }
  if (c->codegen.target.triple) return module;                        // A kernel's later versions keep its processor.
  Machine *machine = memset(&c->codegen.machine, 0, sizeof *machine); // With its padding, since it is hashed.
  machine->threads = options->threads;
  machine->strict_fp = options->strict_fp;
  machine->check_bounds = checks_bounds(options);
  return module && target_select(context, options->target, options->cpu, &c->codegen.target, machine);
}

bool compilation_begin_with(Compilation *c, Context *context, const SairProgram *program) {
  if (program->is_relaxed && c->options.strict_fp)
    return diag_error(context->diags, NOWHERE,
                      "the program was prepared with relaxed floats, so they cannot be strict");
  if (program->is_unchecked && checks_bounds(&c->options))
    return diag_error(context->diags, NOWHERE, "the program was prepared without checks of bounds, so it has none");
  c->is_imported = program->is_imported;
  return compilation_begin(c, context, program_clone(context, program, c->entry));
}

// An array's sizes, or an integer's value. Those that `typical` leaves open are DYNAMIC; null if all are.
static const int64_t *typical_sizes_of(Arena *arena, const Type *type, const SairArray *typical) {
  int count = type_is_shaped(type) ? (int)max_int(type->rank, 0) : 1;
  int64_t *sizes = ARENA_NEW(arena, int64_t, count);
  int open_count = 0;
  for (int dim = 0; dim < count; dim++) open_count += (sizes[dim] = typical_size(type, typical, dim)) == DYNAMIC;
  return open_count && open_count == count ? NULL : sizes;
}

void compilation_assume_sizes(Compilation *c) {
  Arena *arena = c->context->arena;
  if (!c->entry) return;
  c->sizes = c->strides = (Map){.arena = arena};
  c->serves_classes = c->classifier && c->classifier->has_open_sizes;
  c->sizes_are_rough = c->serves_classes && c->classifier->is_coarse;
  if (!c->classifier && !c->options.typical) return;
  const ArgumentAssumptions *assumed = c->classifier ? class_assumptions(arena, c->classifier, c->class_words) : NULL;
  VEC_EACH (argument, op_body(function_op(c->context, c->entry, c->module))->arguments) {
    int i = (*argument)->index;
    map_put(&c->sizes, *argument,
            assumed ? assumed[i].sizes : typical_sizes_of(arena, (*argument)->type, &c->options.typical[i]));
    if (assumed && assumed[i].strides) map_put(&c->strides, *argument, assumed[i].strides);
  }
}

void compilation_assume(Compilation *c) {
  compilation_assume_sizes(c);
  if (!c->strides.count) return;
  VEC_EACH (argument, op_body(function_op(c->context, c->entry, c->module))->arguments) {
    const int64_t *strides = map_get(&c->strides, *argument);
    if (strides) adopt_strides(c->context, *argument, strides);
  }
}

Map compilation_group_sizes(const Compilation *c) { return spread_typical_sizes(c->context, c->module, &c->sizes); }

ScheduleOptions compilation_schedule_options(const Compilation *c) {
  return (ScheduleOptions){.machine = c->codegen.machine,
                           .typical_sizes = &c->sizes,
                           .typical_strides = &c->strides,
                           .serves_classes = c->serves_classes,
                           .sizes_are_rough = c->sizes_are_rough,
                           .candidate = c->options.candidate,
                           .reasons = c->reasons,
                           .estimates = c->estimates};
}
