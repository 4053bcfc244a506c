// The pipeline: one row for each pass, in the order in which a compilation runs them. The passes themselves are in
// lowering/; see lowering/passes.h for what each takes and leaves.
#include "api/pipeline.h"

#include "sair/analysis/analysis.h"

// Each of these hands a pass the parts of the compilation that it needs.

static bool run_import_gml_st(Compilation *c) { return import_gml_st(c->context, c->module); }

static bool run_import(Compilation *c) {
  if (c->is_imported) return true;
  if (!lower_complex(c->context, c->module)) return false;
  compilation_assume_sizes(c);
  ScheduleOptions options = compilation_schedule_options(c);
  if (!import_structured(c->context, c->module, &options) || !compute_constants(c)) return false;
  c->is_final |= module_has_groups(c->module);
  return true;
}

static bool run_schedule(Compilation *c) {
  compilation_assume(c);
  ScheduleOptions options = compilation_schedule_options(c);
  return schedule_auto(c->context, c->module, &options);
}

static bool run_emit_loops(Compilation *c) { return emit_loops(c->context, c->module, &c->codegen.machine); }

static bool run_optimize_loops(Compilation *c) {
  optimize_loops(c->context, c->module, &c->codegen.machine);
  return true;
}

static bool run_canonicalize(Compilation *c) {
  canonicalize_module(c->context, c->module);
  return true;
}

static bool run_lower_map_reduce(Compilation *c) {
  lower_map_reduce(c->context, c->module);
  return true;
}

static bool run_complete_decisions(Compilation *c) { return complete_decisions(c->context, c->module); }

// The list

typedef enum { PHASE_IMPORT, PHASE_SCHEDULE, PHASE_LOWER, ON_REQUEST } CompilationPhase;

enum {
  NEEDS_REALS = 1 << 0,     // The pass knows no complex numbers, so a module that has some is imported first.
  ALWAYS_VERIFIED = 1 << 1, // Its result is verified even without `verify_each`.
};

typedef struct {
  CompilationPhase phase;
  SairPass number;
  bool (*run)(Compilation *c);
  const char *activity; // For the message if it breaks the module.
  int traits;
} PipelinePass;

// The scheduler's decisions are always judged, as a user's are.
// clang-format off
static const PipelinePass passes[] = {
  {PHASE_IMPORT,   SAIR_IMPORT_GML_ST,    run_import_gml_st,      "importing gml_st",     0},
  {PHASE_IMPORT,   SAIR_IMPORT_LINALG,    run_import,             "importing linalg",     0},
  {PHASE_SCHEDULE, SAIR_SCHEDULE_AUTO,    run_schedule,           "scheduling",           NEEDS_REALS | ALWAYS_VERIFIED},
  {PHASE_LOWER,    SAIR_EMIT_LOOPS,       run_emit_loops,         "emitting loops",       NEEDS_REALS},
  {PHASE_LOWER,    SAIR_OPTIMIZE_LOOPS,   run_optimize_loops,     "optimizing loops",     NEEDS_REALS},
  {ON_REQUEST,     SAIR_CANONICALIZE,     run_canonicalize,       "canonicalizing",       0},
  {ON_REQUEST,     SAIR_LOWER_MAP_REDUCE, run_lower_map_reduce,   "lowering reductions",  0},
  {ON_REQUEST,     SAIR_SCHEDULE_NAIVE,   run_complete_decisions, "completing decisions", NEEDS_REALS},
};
// clang-format on

// Running

static bool run_pass(Compilation *c, const PipelinePass *pass) {
  cut_into_stages(c->context, c->module); // No pass takes a program with affine operands.
  if (pass->traits & NEEDS_REALS && module_has_complex(c->module) && !compilation_import(c)) return false;
  if (!pass->run(c)) return false;
  bool must_verify = c->options.verify_each || pass->traits & ALWAYS_VERIFIED;
  if (!must_verify || verify_module(c->context, c->module)) return true;
  return diag_note(c->context->diags, NOWHERE, "this is a bug in the compiler: it broke the program while %s",
                   pass->activity);
}

static bool run_phase(Compilation *c, CompilationPhase phase) {
  for (int i = 0; i < COUNT_OF(passes); i++)
    if (passes[i].phase == phase && !run_pass(c, &passes[i])) return false;
  return true;
}

bool compilation_import(Compilation *c) { return c->is_imported || run_phase(c, PHASE_IMPORT); }
bool compilation_schedule(Compilation *c) { return c->options.naive || run_phase(c, PHASE_SCHEDULE); }
bool compilation_lower(Compilation *c) { return run_phase(c, PHASE_LOWER); }

bool compilation_run(Compilation *c, SairPass pass) {
  for (int i = 0; i < COUNT_OF(passes); i++)
    if (passes[i].number == pass) return run_pass(c, &passes[i]);
  return diag_error(c->context->diags, NOWHERE, "there is no pass number %d", pass);
}
