// Making a kernel, and finding the version for a class of calls. Each version starts from a fresh clone of the program,
// or from the imported module where importing was costly and depended on no call.
#include "api/kernel.h"
#include "api/job.h"
#include "sair/dialects/dialects.h"

#include <stdlib.h>

static bool begin_with_entry(Compilation *c, Context *context, const SairProgram *program) {
  if (!compilation_begin_with(c, context, program)) return false;
  drop_unreached_functions(context, c->module, function_op(context, c->entry, c->module));
  return true;
}

// Versions

typedef struct {
  const SairKernel *kernel;
  const uint64_t *class_words;
  VersionRef ref;
} VersionRequest;

static bool serve_class(Context *context, void *data) {
  VersionRequest *request = data;
  const SairKernel *kernel = request->kernel;
  Compilation c = kernel->settings;
  c.class_words = request->class_words;
  if (!begin_with_entry(&c, context, kernel->program) || !compilation_import(&c)) return false;
  jit_mark_shared(context, c.module);
  request->ref = version_build(kernel, &c);
  return request->ref.version;
}

VersionRef kernel_version_for(const SairKernel *kernel, const uint64_t *class_words, SairError **error) {
  VersionRequest request = {kernel, class_words, versions_find_class(kernel->versions, class_words)};
  if (!request.ref.version && job_run(serve_class, &request, NULL, error))
    versions_add_class(kernel->versions, class_words, request.ref);
  return request.ref;
}

char *kernel_explain(const SairKernel *kernel, const uint64_t *class_words, bool as_graph, SairError **error) {
  uint64_t *latest = calloc(kernel->classifier.words + 1, sizeof *latest);
  if (!latest) return fail_out_of_memory(error), NULL;
  Compilation c = kernel->settings;
  c.class_words =
      !class_words && kernel->versions && versions_latest_class(kernel->versions, latest) ? latest : class_words;
  char *text = compilation_explain(&c, kernel->program, as_graph, error);
  free(latest);
  return text;
}

// Kernels

typedef struct {
  const SairProgram *program;
  Compilation compilation;
  SairKernel *kernel;
} KernelLoad;

// Compiling one version at once finds all that is wrong with the function. Where sizes are open, it is the version for
// empty arrays, whose loops are plain and quick to compile; but a large program waits for its first call.
static bool load_first_version(SairKernel *kernel, Compilation *c) {
  Context *context = c->context;
  kernel->state = jit_state_create(context, jit_mark_shared(context, c->module), c->options.perf_map);
  kernel->versions = versions_create(context->arena, kernel->classifier.words);
  if (kernel->classifier.is_coarse && kernel->classifier.has_open_sizes) return true;
  c->classifier = &kernel->classifier;
  c->class_words = ARENA_NEW(context->arena, uint64_t, kernel->classifier.words);
  VersionRef ref = version_build(kernel, c);
  if (ref.version && !kernel->classifier.has_open_sizes) versions_add_class(kernel->versions, c->class_words, ref);
  version_release(ref);
  return ref.version;
}

// Keeps the imported module as the program that later versions start from. The compilation at hand goes on with a copy.
static const SairProgram *keep_import(Compilation *c, const SairProgram *given) {
  SairProgram *program = ARENA_NEW(c->context->arena, SairProgram, 1);
  *program = (SairProgram){c->context, c->module, given->source, .is_imported = true};
  c->module = program_clone(c->context, program, NULL);
  return program;
}

static bool load_kernel(Context *context, void *data) {
  KernelLoad *loading = data;
  Compilation *c = &loading->compilation;
  SairKernel *kernel = loading->kernel = ARENA_NEW(context->arena, SairKernel, 1);
  if (!begin_with_entry(c, context, loading->program)) return false;
  if (!(c->options.interpret ? lower_complex(context, c->module) : compilation_import(c))) return false;
  const SairProgram *program = c->is_final ? keep_import(c, loading->program) : loading->program;
  const Op *func = function_op(context, c->entry, c->module);
  *kernel = (SairKernel){context->arena, program,         c->entry->parts ? c->entry->parts : c->entry,
                         func,           func_type(func), .settings = *c};
  kernel->compilations = ARENA_NEW(context->arena, _Atomic int64_t, 1);
  kernel->sizes = size_equations(context, func);
  kernel->classifier = classifier_create(context, func, c->options.typical, !c->options.naive && !c->options.interpret);
  // The caller's pointers need not outlast this call.
  SairOptions *kept = &kernel->settings.options;
  kept->entry = kept->prefix = NULL;
  kept->typical = NULL;
  kept->warn = NULL;
  kernel->settings.classifier = &kernel->classifier;
  return c->options.interpret || load_first_version(kernel, c);
}

SairKernel *sair_kernel_compile(const SairProgram *program, const SairOptions *options, SairError **error) {
  KernelLoad loading = {.program = program};
  Compilation *c = &loading.compilation;
  if (!compilation_configure(c, program, options, error)) return NULL;
  c->options.target = c->options.cpu = NULL;
  c->entry = program_entry(program, c->options.entry, error);
  return c->entry && job_run_and_keep(load_kernel, &loading, options, error) ? loading.kernel : NULL;
}

int64_t sair_kernel_compilations(const SairKernel *kernel) { return *kernel->compilations; }

void sair_kernel_free(SairKernel *kernel) {
  if (kernel) arena_destroy(kernel->arena);
}
