// A trial draws options from its seed, interprets the sample as it was made, and then runs it again after each stage.
#include "tests/generator/trial.h"

#include "codegen/codegen.h"
#include "frontend/frontend.h"
#include "lowering/passes.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/runtime.h"
#include "sair/analysis/analysis.h"
#include "tests/generator/races.h"
#include "tests/generator/sample.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
  Datum *arguments, *results;
  bool returned;
  Fault fault;
} Outcome;

typedef struct {
  Sample sample;
  Context *context;
  bool has_decisions, is_scheduled, uses_jit;
  int64_t typical_scale; // The scheduler expects sizes this many times the true ones; 0 to tell it none.
  int candidate;
  CodegenOptions codegen;
  Source source;
  Op *module; // Parsed from the source.
  Outcome expected;
  Text *report;
} Trial;

// Small caches make the scheduler tile small programs.
static void choose_machine(Trial *t) {
  Random *random = &t->sample.random;
  Machine *machine = &t->codegen.machine;
  target_select(t->context, NULL, NULL, &t->codegen.target, machine);
  machine->threads = RANDOM_PICK(random, int, 0, 0, 1, 3);
  machine->strict_fp = random_chance(random, 15) || t->sample.rounds;
  int bits = RANDOM_PICK(random, int, 128, 256, 512);
  // Machine code can use no wider registers than this processor has.
  if (!t->uses_jit || bits < machine->vector_bits) machine->vector_bits = bits;
  machine->vector_registers = machine->vector_bits == 512 ? 32 : 16;
  machine->has_masked_loads = machine->vector_bits >= 256;
  machine->has_mask_registers = machine->vector_bits == 512;
  machine->has_bf16_dots |= !t->uses_jit && machine->vector_bits == 512;
  machine->l1_bytes = RANDOM_PICK(random, int, 1 << 10, 32 << 10);
  machine->cores = 4;
  machine->check_bounds = random_chance(random, 75);
  machine->l2_bytes = 16 * machine->l1_bytes;
  machine->l3_bytes = 16 * machine->l2_bytes;
}

static Family choose_family(uint64_t seed, const TrialOptions *options) {
  static const Family mix[] = {FAMILY_PROGRAMS, FAMILY_PROGRAMS, FAMILY_PIPELINES, FAMILY_PROGRAMS, FAMILY_KERNELS,
                               FAMILY_FORMULAS, FAMILY_FORMULAS, FAMILY_PROGRAMS,  FAMILY_PROGRAMS, FAMILY_PROGRAMS,
                               FAMILY_LOOPS,    FAMILY_KERNELS,  FAMILY_FORMULAS,  FAMILY_FORMULAS};
  const uint64_t pipeline_rules = UINT64_C(1) << RULE_STAGE_ORDER | UINT64_C(1) << RULE_WINDOW_FITS |
                                  UINT64_C(1) << RULE_INDEPENDENT_STRIPS | UINT64_C(1) << RULE_SKEW_ORDER;
  if (options->family) return options->family;
  if (options->waived_rules) return options->waived_rules & pipeline_rules ? FAMILY_PIPELINES : FAMILY_PROGRAMS;
  return mix[seed % COUNT_OF(mix)];
}

// Also settles whether the decisions are random, or left to the compiler.
static void make_sample(Trial *t, Family family, bool must_decide) {
  Random *random = &t->sample.random;
  if (family == FAMILY_PIPELINES) {
    t->has_decisions = random_chance(random, 50) || must_decide;
    t->is_scheduled = !t->has_decisions;
    sample_make_pipeline(&t->sample, t->has_decisions);
    return;
  }
  bool is_formula = family == FAMILY_FORMULAS, is_kernel = family == FAMILY_KERNELS || family == FAMILY_LOOPS;
  (is_formula               ? sample_make_formula
   : family == FAMILY_LOOPS ? sample_make_loops
   : is_kernel              ? sample_make_kernel
                            : sample_make_program)(&t->sample);
  t->has_decisions = (random_chance(random, t->sample.is_large || is_formula ? 20 : 65) && !is_kernel) || must_decide;
  t->is_scheduled = (random_chance(random, t->has_decisions ? 15 : 80) || is_kernel) && !must_decide;
}

static void trial_begin(Trial *t, Arena *arena, uint64_t seed, const TrialOptions *options) {
  t->context = context_create(arena);
  t->context->waived_rules = options->waived_rules;
  t->sample = (Sample){.context = t->context, .random = {seed * UINT64_C(0xD1342543DE82EF95)}};
  Random *random = &t->sample.random;
  Family family = choose_family(seed, options);
  make_sample(t, family, options->waived_rules);
  t->typical_scale = RANDOM_PICK(random, int, 0, 0, 1, 1, 10, 200);
  t->candidate = RANDOM_PICK(random, int, 0, 0, 0, 0, 1, 2, 3, 5, 8);
  t->uses_jit = options->jit_every && seed % (uint64_t)options->jit_every == 0;
  choose_machine(t);
  if (family == FAMILY_FORMULAS) t->codegen.machine.strict_fp = options->keeps_order;
  if (t->has_decisions && t->sample.program) sample_make_decisions(&t->sample);
  if (!t->has_decisions && family == FAMILY_PROGRAMS && random_chance(random, 50))
    sample_add_affine_operands(&t->sample);
  Text text = {.arena = arena};
  print_module(t->context, &text, t->sample.module, false);
  t->source = (Source){"sample", text_string(&text), text.size};
}

static const Type *signature(const Trial *t) { return func_type(t->sample.function); }

static int64_t datum_elements(const Datum *datum) { return datum->rank ? datum->sizes[0] * datum->strides[0] : 1; }

// On copies of the arguments. `jit` is the code of `module`, or null to interpret it. A formula as it was
// made is interpreted with wide sums; what the passes make of it must be accurate in the order written.
static Outcome run(const Trial *t, const Op *module, const Jit *jit) {
  Arena *arena = t->context->arena;
  Outcome outcome = {.arguments = ARENA_COPY(arena, Datum, t->sample.arguments.items, t->sample.arguments.count),
                     .results = ARENA_NEW(arena, Datum, signature(t)->result_count)};
  for (Datum *datum = outcome.arguments; datum < outcome.arguments + t->sample.arguments.count; datum++)
    if (datum->data) datum->data = (char *)ARENA_COPY(arena, int64_t, datum->data, datum_elements(datum) + 1);
  bool is_wide = module == t->sample.module;
  outcome.returned = jit ? jit_call(jit, outcome.arguments, outcome.results, &outcome.fault)
                         : (is_wide ? interpret_widely : interpret)(op_body(module)->first, outcome.arguments,
                                                                    outcome.results, &outcome.fault);
  return outcome;
}

// A reordered reduction may find the other zero.
static bool scalars_agree(const Trial *t, const Type *type, Scalar expected, Scalar actual) {
  if (expected == actual || !type_is_float(type)) return expected == actual;
  double wanted = scalar_to_double(type, expected), got = scalar_to_double(type, actual);
  return (isnan(wanted) && isnan(got)) || (!t->codegen.machine.strict_fp && wanted == got);
}

static bool element_agrees(const Trial *t, const char *what, const Type *type, Scalar expected, Scalar actual) {
  if (scalars_agree(t, type, expected, actual)) return true;
  if (type_is_float(type))
    text_printf(t->report, "%s is %g, not %g", what, scalar_to_double(type, actual), scalar_to_double(type, expected));
  else
    text_printf(t->report, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
  return false;
}

static bool array_agrees(const Trial *t, int index, const Datum *expected, const Datum *actual) {
  const Type *type = signature(t)->inputs[index]->element;
  for (int64_t i = 0; i < datum_elements(expected); i++) {
    int64_t at = i * type_bytes(type);
    Scalar wanted = scalar_load(type, expected->data + at), got = scalar_load(type, actual->data + at);
    if (!scalars_agree(t, type, wanted, got))
      return element_agrees(t, arena_printf(t->context->arena, "element %" PRId64 " of arg%d", i, index), type, wanted,
                            got);
  }
  return true;
}

static bool output_is_allowed(const Trial *t, const Outcome *actual) {
  int last = t->sample.arguments.count - 1;
  const Type *type = signature(t)->inputs[last]->element;
  for (int64_t i = 0; i < datum_elements(&actual->arguments[last]); i++) {
    Scalar bits = scalar_load(type, actual->arguments[last].data + i * type_bytes(type));
    double got = type_is_float(type) ? scalar_to_double(type, bits) : (double)bits;
    Interval allowed = t->sample.allowed[i];
    if (interval_contains(allowed, got)) continue;
    text_printf(t->report, "element %" PRId64 " is %.17g, not from %.17g to %.17g", i, got, allowed.least,
                allowed.most);
    return false;
  }
  return true;
}

static const char *complaint(const Outcome *outcome) { return outcome->returned ? "" : outcome->fault.message; }

// Where an array is too small, the compiled code must say so itself, rather than run into its end.
static bool outcome_agrees(const Trial *t, const Outcome *actual) {
  const Outcome *expected = &t->expected;
  if (!actual->returned || !expected->returned) {
    bool is_checked = strstr(complaint(actual), "but the program needs") || strstr(complaint(actual), "whose size is");
    // Plain loops may load what nothing uses, and then the fault goes with the load.
    if (!expected->returned && (is_checked || (actual->returned && !t->sample.program))) return true;
    text_printf(t->report, "it says \"%s\", and the interpreter \"%s\"", complaint(actual), complaint(expected));
    return false;
  }
  if (t->sample.allowed) return output_is_allowed(t, actual);
  for (int i = 0; i < signature(t)->input_count; i++)
    if (expected->arguments[i].data && !array_agrees(t, i, &expected->arguments[i], &actual->arguments[i]))
      return false;
  for (int i = 0; i < signature(t)->result_count; i++)
    if (!element_agrees(t, "a result", signature(t)->results[i], expected->results[i].scalar,
                        actual->results[i].scalar))
      return false;
  return true;
}

static Verdict judge(const Trial *t, const Op *module, const Jit *jit, const char *stage) {
  Outcome actual = run(t, module, jit);
  if (outcome_agrees(t, &actual)) return VERDICT_AGREES;
  text_printf(t->report, ", after %s\n", stage);
  return VERDICT_WRONG;
}

static Verdict report_errors(const Trial *t, Verdict verdict, const char *stage) {
  text_printf(t->report, "while %s: ", stage);
  VEC_EACH (diagnostic, *t->context->diags) diagnostic_render(t->report, diagnostic);
  return verdict;
}

static bool schedule(const Trial *t) {
  Arena *arena = t->context->arena;
  Map sizes = {.arena = arena};
  VEC_EACH (argument, op_body(op_body(t->module)->first)->arguments) {
    const Datum *datum = &t->sample.arguments.items[(*argument)->index];
    int64_t *typical = ARENA_NEW(arena, int64_t, datum->rank + 1);
    if ((*argument)->type->kind == TYPE_INDEX) typical[0] = datum->scalar * t->typical_scale;
    for (int dim = 0; dim < datum->rank; dim++) typical[dim] = datum->sizes[dim] * t->typical_scale;
    if (t->typical_scale && (datum->data || (*argument)->type->kind == TYPE_INDEX)) map_put(&sizes, *argument, typical);
  }
  ScheduleOptions options = {.machine = t->codegen.machine,
                             .typical_sizes = &sizes,
                             .serves_classes = t->typical_scale > 1,
                             .candidate = t->candidate};
  int messages = t->context->diags->count; // A warning would say that the verifier refused the schedule.
  return schedule_auto(t->context, t->module, &options) && t->context->diags->count == messages &&
         verify_module(t->context, t->module);
}

static Verdict judge_machine_code(Trial *t) {
  Text object = {.arena = t->context->arena};
  const Op *function = op_body(t->module)->first;
  t->codegen.jit_entry = symbol_name(function);
  Jit *jit = codegen_emit(t->context, t->module, &t->codegen, &object)
                 ? jit_load(t->context, t->context->arena, jit_state_create(t->context, 0, false), function, &object, 1)
                 : NULL;
  return jit ? judge(t, t->module, jit, "code generation") : report_errors(t, VERDICT_BROKEN, "generating code");
}

static Op *copy_of_module(const Trial *t) {
  return op_clone(t->context, t->module, &(Map){.arena = t->context->arena});
}

// The defaults may be unable to complete decisions that are legal so far.
static bool is_legal(const Trial *t) {
  Op *copy = copy_of_module(t);
  if (!verify_module(t->context, t->module)) return false;
  if (t->sample.scatters && t->context->diags->count) return false; // It warns that the order may change.
  if (!t->sample.program) return true;
  const Plan *plan =
      complete_program(t->context, t->context->arena, op_collect(t->context->arena, copy, OP_PROGRAM).items[0]);
  return plan && (!t->codegen.machine.strict_fp || plan_check_strict_order(plan));
}

static Verdict judge_stages(Trial *t) {
  Context *context = t->context;
  const Machine *machine = &t->codegen.machine;
  t->module = parse_module(context, &t->source, (ParseOptions){0});
  if (!t->module || !verify_ops(context, t->module)) return report_errors(t, VERDICT_BROKEN, "parsing");
  const Op *written = copy_of_module(t);
  cut_into_stages(context, t->module);
  if (!is_legal(t)) return report_errors(t, t->has_decisions ? VERDICT_REFUSED : VERDICT_BROKEN, "verifying");
  t->expected = run(t, t->sample.allowed ? t->sample.module : written, NULL);
  if (!t->expected.returned) t->expected = run(t, t->module, NULL); // Stages drop what is unused, and its faults.
  if (!t->expected.returned) t->codegen.machine.check_bounds = true;
  if (t->sample.allowed && !outcome_agrees(t, &t->expected)) {
    text_add(t->report, ", in the interpreter\n");
    return VERDICT_WRONG;
  }
  if (!t->sample.program && (!import_structured(context, t->module, &(ScheduleOptions){.machine = *machine}) ||
                             !verify_module(context, t->module)))
    return report_errors(t, VERDICT_BROKEN, "raising");
  if (!t->sample.program && t->expected.returned && judge(t, t->module, NULL, "raising") != VERDICT_AGREES)
    return VERDICT_WRONG;
  if (t->is_scheduled && !schedule(t)) return report_errors(t, VERDICT_BROKEN, "scheduling");
  if (!emit_loops(context, t->module, machine) || !verify_ops(context, t->module))
    return report_errors(t, VERDICT_BROKEN, "emitting loops");
  Op *watched = copy_of_module(t);
  watch_for_races(context, op_body(watched)->first);
  Verdict verdict = judge(t, watched, NULL, "emitting loops");
  if (verdict != VERDICT_AGREES || context->waived_rules) return verdict;
  optimize_loops(context, t->module, machine);
  if (!verify_ops(context, t->module)) return report_errors(t, VERDICT_BROKEN, "optimizing loops");
  verdict = judge(t, t->module, NULL, "optimizing loops");
  return verdict == VERDICT_AGREES && t->uses_jit ? judge_machine_code(t) : verdict;
}

Verdict trial_run(Arena *arena, uint64_t seed, const TrialOptions *options, Text *report) {
  Trial t = {.report = report};
  trial_begin(&t, arena, seed, options);
  return judge_stages(&t);
}

static void describe_argument(Text *out, int index, const Type *type, const Datum *datum) {
  text_printf(out, " arg%d=", index);
  if (datum->data)
    text_add(out, datum->rank ? "random:" : "random");
  else if (type_is_float(type))
    text_printf(out, "%g", scalar_to_double(type, datum->scalar));
  else
    text_printf(out, "%" PRId64, type->bits == 1 ? -datum->scalar : datum->scalar);
  for (int dim = 0; dim < datum->rank; dim++) text_printf(out, "%s%" PRId64, dim ? "x" : "", datum->sizes[dim]);
}

void trial_describe(Arena *arena, uint64_t seed, const TrialOptions *options, Text *out) {
  Trial t = {0};
  trial_begin(&t, arena, seed, options);
  const Machine *machine = &t.codegen.machine;
  text_printf(out,
              "// Seed %" PRIu64 ": %d-bit vectors, %" PRId64 " bytes of L1, typical sizes times %" PRId64
              ", candidate %d.\n",
              seed, machine->vector_bits, machine->l1_bytes, t.typical_scale, t.candidate);
  text_printf(out, "// check: --schedule %s --fp %s", t.is_scheduled ? "auto" : "naive",
              machine->strict_fp ? "strict" : "relaxed");
  if (!machine->check_bounds) text_add(out, " --no-check-bounds");
  if (machine->threads) text_printf(out, " --threads %d", machine->threads);
  for (int i = 0; i < t.sample.arguments.count; i++)
    describe_argument(out, i, signature(&t)->inputs[i], &t.sample.arguments.items[i]);
  text_printf(out, "\n%s", t.sample.notation && !t.has_decisions ? t.sample.notation : t.source.text);
}
