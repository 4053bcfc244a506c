// Owns LLVM's objects for one compilation, and runs the two steps in which LLVM works alone: a short pipeline of
// passes, since the loops arrive optimised, and the writing of code.
//
// LLVM cannot be interrupted in a step. So if the caller may cancel, the step runs on another thread, which the caller
// can leave behind, and which releases the backend when it ends. LLVM's fatal errors become ordinary ones.
#include "codegen/backend.h"
#include "embedded/embedded.h"

#include <stdlib.h>

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Transforms/PassBuilder.h>

#define PIPELINE "always-inline,function(sroa,early-cse,simplifycfg,adce),globaldce"

struct Backend {
  Arena *arena;
  atomic_int owners; // Counts the arena, and the thread that runs a step.
  void (*step)(Backend *backend);
  CodeFormat format;

  LLVMTargetMachineRef target_machine;
  LLVMContextRef llvm;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMMemoryBufferRef output;
  char *text;
  char *error_message; // The first error that LLVM reported.
  jmp_buf escape;
  bool is_broken; // LLVM was left in mid-step, so its objects cannot be freed.
};

static void backend_release(Backend *backend) {
  if (!backend || --backend->owners) return;
  LLVMDisposeMessage(backend->text);
  LLVMDisposeMessage(backend->error_message);
  if (!backend->is_broken) {
    LLVMDisposeMemoryBuffer(backend->output);
    LLVMDisposeBuilder(backend->builder);
    LLVMContextDispose(backend->llvm);
    LLVMDisposeTargetMachine(backend->target_machine);
  }
  free(backend);
}

static void release_held(void *holder) { backend_release(*(Backend **)holder); }

// Without a handler, LLVM prints an error and exits.
static void record_error(LLVMDiagnosticInfoRef info, void *data) {
  Backend *backend = data;
  if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !backend->error_message)
    backend->error_message = LLVMGetDiagInfoDescription(info);
}

Backend *backend_create(Arena *arena, const Target *target) {
  Backend **holder = ARENA_NEW(arena, Backend *, 1);
  arena_on_destroy(arena, release_held, holder);
  Backend *backend = *holder = calloc(1, sizeof *backend);
  if (!backend) arena_escape(arena, ESCAPE_OUT_OF_MEMORY);
  backend->arena = arena;
  backend->owners = 1;
  forks_hold();
  backend->target_machine = target_create_machine(target);
  backend->llvm = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(backend->llvm, record_error, backend);
  backend->builder = LLVMCreateBuilderInContext(backend->llvm);
  backend->module = LLVMModuleCreateWithNameInContext("sair.module", backend->llvm);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(backend->target_machine);
  LLVMSetTarget(backend->module, target->triple);
  LLVMSetModuleDataLayout(backend->module, layout);
  LLVMDisposeTargetData(layout);
  forks_release();
  return backend;
}

LLVMModuleRef backend_module(const Backend *backend) { return backend->module; }
LLVMBuilderRef backend_builder(const Backend *backend) { return backend->builder; }
const char *backend_error(const Backend *backend) { return backend->error_message; }

// Running a step

// After a fatal error, LLVM ends the process unless the handler jumps away. The handler takes no argument of ours.
static _Thread_local Backend *running_backend;

static void escape_from_llvm(const char *reason) {
  Backend *backend = running_backend;
  if (!backend) return;
  if (!backend->error_message) backend->error_message = LLVMCreateMessage(reason);
  backend->is_broken = true;
  longjmp(backend->escape, 1);
}

static void install_escape(void) { LLVMInstallFatalErrorHandler(escape_from_llvm); }

static void *run_step_and_release(void *data) {
  static pthread_once_t installed = PTHREAD_ONCE_INIT;
  forks_hold();
  pthread_once(&installed, install_escape);
  Backend *backend = running_backend = data;
  if (!setjmp(backend->escape)) backend->step(backend);
  running_backend = NULL;
  forks_release();
  backend_release(backend);
  return NULL;
}

static bool run_step(Backend *backend, void (*step)(Backend *)) {
  backend->step = step;
  backend->owners++;
  pthread_t thread;
  if (!cancel_is_possible() || !thread_start(&thread, run_step_and_release, backend)) {
    run_step_and_release(backend);
  } else if (!join_unless_cancelled(thread)) {
    pthread_detach(thread);
    arena_escape(backend->arena, ESCAPE_CANCELLED);
  }
  return !backend->error_message;
}

// The steps

static void optimize(Backend *backend) {
  char *message;
  if (LLVMVerifyModule(backend->module, LLVMReturnStatusAction, &message)) {
    backend->error_message = message;
    return;
  }
  LLVMDisposeMessage(message);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(backend->module, PIPELINE, backend->target_machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (error) backend->error_message = LLVMCreateMessage("the pass pipeline is invalid");
  LLVMConsumeError(error);
}

static void write_output(Backend *backend) {
  LLVMCodeGenFileType type = backend->format == CODE_ASSEMBLY ? LLVMAssemblyFile : LLVMObjectFile;
  if (backend->format == CODE_LLVM_TEXT)
    backend->text = LLVMPrintModuleToString(backend->module);
  else if (backend->format == CODE_LLVM_BITCODE)
    backend->output = LLVMWriteBitcodeToMemoryBuffer(backend->module);
  else
    LLVMTargetMachineEmitToMemoryBuffer(backend->target_machine, backend->module, type, &backend->error_message,
                                        &backend->output);
}

bool backend_optimize(Backend *backend) { return run_step(backend, optimize); }

bool backend_write(Backend *backend, CodeFormat format, Text *out) {
  backend->format = format;
  if (!run_step(backend, write_output)) return false;
  if (backend->text)
    text_add(out, backend->text);
  else
    text_add_bytes(out, LLVMGetBufferStart(backend->output), LLVMGetBufferSize(backend->output));
  return true;
}
