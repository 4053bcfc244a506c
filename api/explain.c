// The entry points that explain a compilation. Each takes a module as far as its schedule, while the scheduler records
// its reasons and estimates; explain/ then puts those into words.
#include "api/explain/explain.h"
#include "api/job.h"
#include "api/pipeline.h"

typedef struct {
  const SairProgram *program;
  Compilation compilation;
  bool as_graph;
  char *text;
  double seconds;
} ExplainRequest;

static Map *map_create(Arena *arena) { return ARENA_COPY(arena, Map, &(Map){.arena = arena}, 1); }

static bool schedule(Context *context, ExplainRequest *request, ScheduledModule *scheduled) {
  Compilation *c = &request->compilation;
  c->estimates = map_create(context->arena);
  if (!compilation_begin_with(c, context, request->program) || !compilation_import(c) || !compilation_schedule(c))
    return false;
  *scheduled = (ScheduledModule){context,
                                 c->module,
                                 compilation_schedule_options(c),
                                 c->codegen.target.cpu,
                                 c->entry ? c->entry->signature.name : NULL,
                                 c->options.naive};
  return true;
}

static bool explain(Context *context, void *data) {
  ExplainRequest *request = data;
  request->compilation.reasons = map_create(context->arena);
  ScheduledModule scheduled;
  Text out = {.arena = context->arena};
  return schedule(context, request, &scheduled) && explain_module(&scheduled, request->as_graph, &out) &&
         job_export_text(context, &out, &request->text);
}

char *compilation_explain(const Compilation *c, const SairProgram *program, bool as_graph, SairError **error) {
  ExplainRequest request = {program, *c, .as_graph = as_graph};
  job_run(explain, &request, &c->options, error);
  return request.text;
}

char *sair_program_explain(const SairProgram *program, const SairOptions *options, bool as_graph, SairError **error) {
  Compilation c = {0};
  return compilation_configure(&c, program, options, error) ? compilation_explain(&c, program, as_graph, error) : NULL;
}

static bool estimate(Context *context, void *data) {
  ExplainRequest *request = data;
  ScheduledModule scheduled;
  if (!schedule(context, request, &scheduled)) return false;
  request->seconds = estimate_seconds(&scheduled, function_op(context, request->compilation.entry, scheduled.module));
  return true;
}

bool sair_program_estimate(const SairProgram *program, const SairOptions *options, double *seconds, SairError **error) {
  ExplainRequest request = {.program = program};
  Compilation *c = &request.compilation;
  if (!compilation_configure(c, program, options, error)) return false;
  c->entry = program_entry(program, c->options.entry, error);
  if (!c->entry || !job_run(estimate, &request, options, error)) return false;
  *seconds = request.seconds;
  return true;
}
