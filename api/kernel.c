#include "api/kernel.h"

#include "api/explain.h"
#include "api/job.h"
#include "api/profile.h"
#include "lowering/passes.h"
#include "sair/dialects/calling.h"
#include "sair/dialects/standard.h"

#include <stdlib.h>

// Versions

// Shared globals are the same in all versions, and may be large.
static const char *spell_schedule(const Compilation *c) {
  Text text = {.arena = c->context->arena};
  FOR_EACH_OP (op, op_body(c->module))
    if (op->kind != OP_GLOBAL || !op_attr(op, MARK_SHARED)) print_module(c->context, &text, op, false);
  return text_string(&text);
}

// It keeps nothing of the context.
static const Version *compile_version(const SairKernel *kernel, Compilation *c, const char *schedule) {
  Context *context = c->context;
  if (!compilation_lower(c)) return NULL;
  const Op *func = function_op(context, c->entry, c->module);
  if (c->options.profile) c->codegen.probes = profile_place_probes(c->options.profile, context, c->module);
  c->codegen.format = CODE_OBJECT;
  c->codegen.jit_entry = symbol_name(func);
  Text object = {.arena = context->arena};
  if (!codegen_emit(context, c->module, &c->codegen, &object)) return NULL;
  Arena *arena = arena_child(context->arena);
  Version *version = ARENA_NEW(arena, Version, 1);
  *version =
      (Version){arena, arena_printf(arena, "%s", schedule), jit_load(context, arena, kernel->state, func, &object)};
  if (!version->jit) return NULL;
  arena_detach(arena);
  return version;
}

// `c` has imported the program. Threads that race here may each compile, but none waits for another.
static Lease lease_schedule(const SairKernel *kernel, Compilation *c) {
  if (!compilation_schedule(c)) return (Lease){0};
  const char *schedule = spell_schedule(c);
  Lease lease = cache_find_schedule(kernel->cache, schedule);
  const Version *version = lease.version ? NULL : compile_version(kernel, c, schedule);
  return version ? cache_add_version(kernel->cache, version) : lease;
}

typedef struct {
  const SairKernel *kernel;
  const uint64_t *class_words;
  Lease lease;
} Request;

static bool serve_class(Context *context, void *data) {
  Request *request = data;
  const SairKernel *kernel = request->kernel;
  Compilation c = kernel->settings;
  c.class_words = request->class_words;
  if (!compilation_begin(&c, context, program_read(context, kernel->program, c.entry)) || !compilation_import(&c))
    return false;
  jit_mark_shared(context, c.module);
  request->lease = lease_schedule(kernel, &c);
  return request->lease.version;
}

Lease kernel_lease(const SairKernel *kernel, const uint64_t *class_words, SairError **error) {
  Request request = {kernel, class_words, cache_find_class(kernel->cache, class_words)};
  if (!request.lease.version && job_run(serve_class, &request, NULL, error))
    cache_add_class(kernel->cache, class_words, request.lease);
  return request.lease;
}

char *kernel_explain(const SairKernel *kernel, const uint64_t *class_words, bool as_graph, SairError **error) {
  uint64_t *latest = calloc(kernel->classifier.words + 1, sizeof *latest);
  if (!latest) return fail_out_of_memory(error), NULL;
  Compilation c = kernel->settings;
  c.class_words = !class_words && kernel->cache && cache_latest_class(kernel->cache, latest) ? latest : class_words;
  char *text = compilation_explain(&c, kernel->program, as_graph, error);
  free(latest);
  return text;
}

// Kernels

typedef struct {
  const SairProgram *program;
  Compilation compilation;
  SairKernel *kernel;
} Loading;

// Compiling one version at once finds all that is wrong with the text. Where sizes are open, it is the one for empty
// arrays, whose loops are plain and quick to compile.
static bool load_first_version(SairKernel *kernel, Compilation *c) {
  Context *context = c->context;
  kernel->state = jit_state_create(context, jit_mark_shared(context, c->module), c->options.perf_map);
  kernel->cache = cache_create(context->arena, kernel->classifier.words);
  c->classifier = &kernel->classifier;
  c->class_words = ARENA_NEW(context->arena, uint64_t, kernel->classifier.words);
  Lease lease = lease_schedule(kernel, c);
  lease_end(lease);
  return lease.version;
}

static bool load_kernel(Context *context, void *data) {
  Loading *loading = data;
  Compilation *c = &loading->compilation;
  SairKernel *kernel = loading->kernel = ARENA_NEW(context->arena, SairKernel, 1);
  if (!compilation_begin(c, context, program_read(context, loading->program, c->entry))) return false;
  if (!(c->options.interpret ? lower_complex(context, c->module) : compilation_import(c))) return false;
  const Op *func = function_op(context, c->entry, c->module);
  *kernel = (SairKernel){context->arena, loading->program, c->entry->parts ? c->entry->parts : c->entry,
                         func,           func_type(func),  .settings = *c};
  kernel->sizes = size_equations(context, func);
  kernel->classifier = classifier_create(context, func, c->options.typical, !c->options.naive && !c->options.interpret);
  // The caller's pointers need not outlast this.
  SairOptions *kept = &kernel->settings.options;
  kept->entry = kept->prefix = NULL;
  kept->typical = NULL;
  kept->warn = NULL;
  kernel->settings.classifier = &kernel->classifier;
  return c->options.interpret || load_first_version(kernel, c);
}

SairKernel *sair_kernel_compile(const SairProgram *program, const SairOptions *options, SairError **error) {
  Loading loading = {.program = program};
  Compilation *c = &loading.compilation;
  if (!compilation_configure(c, program, options, error)) return NULL;
  c->options.target = c->options.cpu = NULL;
  c->entry = program_entry(program, c->options.entry, error);
  return c->entry && job_run_and_keep(load_kernel, &loading, options, error) ? loading.kernel : NULL;
}

void sair_kernel_free(SairKernel *kernel) {
  if (kernel) arena_destroy(kernel->arena);
}
