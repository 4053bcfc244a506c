#include "api/kernel.h"

#include "api/job.h"
#include "api/pipeline.h"
#include "sair/dialects/standard.h"

typedef struct {
  const SairProgram *program;
  Compilation compilation;
  SairKernel *kernel;
} Loading;

static bool load_machine_code(Compilation *c, SairKernel *kernel) {
  Context *context = c->context;
  if (!compilation_schedule(c) || !compilation_lower(c)) return false;
  kernel->func = function_op(context, c->entry, c->module);
  c->codegen.format = CODE_OBJECT;
  c->codegen.jit_entry = symbol_name(kernel->func);
  Text object = {.arena = context->arena};
  if (!codegen_emit(context, c->module, &c->codegen, &object)) return false;
  kernel->jit = jit_load(context, kernel->func, &object, c->options.perf_map);
  return kernel->jit != NULL;
}

static bool load_kernel(Context *context, void *data) {
  Loading *loading = data;
  Compilation *c = &loading->compilation;
  SairKernel *kernel = loading->kernel = ARENA_NEW(context->arena, SairKernel, 1);
  if (!compilation_begin(c, context, program_read(context, loading->program))) return false;
  if (!c->options.interpret && !compilation_import(c)) return false;
  const Op *func = function_op(context, c->entry, c->module);
  *kernel = (SairKernel){context->arena, c->entry, func, func_type(func), .sizes = size_equations(context, func)};
  kernel->strict_fp = c->options.strict_fp;
  return c->options.interpret || load_machine_code(c, kernel);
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
