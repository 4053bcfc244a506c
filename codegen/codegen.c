// Translates a module, tidies the result, and has LLVM write it. The loops arrive optimised, so LLVM's pipeline is
// short.
#include "codegen/instructions.h"
#include "codegen/link.h"
#include "codegen/target.h"

#include <pthread.h>

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Transforms/PassBuilder.h>

#define PIPELINE "always-inline,function(sroa,early-cse,simplifycfg,adce),globaldce"

// What LLVM owns. It is released with the scratch arena, so also when memory runs out.
typedef struct {
  Translator translator;
  LLVMTargetMachineRef target_machine;
  LLVMMemoryBufferRef output;
  char *message;   // The last text that LLVM returned.
  char *complaint; // The first error that it reported.
  jmp_buf escape;
  bool is_abandoned; // LLVM was left in mid-step, so its objects cannot be freed.
} Backend;

static void backend_release(void *data) {
  Backend *backend = data;
  LLVMDisposeMessage(backend->message);
  LLVMDisposeMessage(backend->complaint);
  if (backend->is_abandoned) return;
  LLVMDisposeMemoryBuffer(backend->output);
  LLVMDisposeBuilder(backend->translator.builder);
  LLVMContextDispose(backend->translator.llvm);
  LLVMDisposeTargetMachine(backend->target_machine);
}

// Without a handler, LLVM prints an error and exits.
static void record_complaint(LLVMDiagnosticInfoRef info, void *data) {
  Backend *backend = data;
  if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !backend->complaint)
    backend->complaint = LLVMGetDiagInfoDescription(info);
}

// After a fatal error, LLVM ends the process unless the handler jumps away. The handler takes no argument of ours.
static _Thread_local Backend *writing_backend;

static void escape_from_llvm(const char *reason) {
  Backend *backend = writing_backend;
  if (!backend) return;
  if (!backend->complaint) backend->complaint = LLVMCreateMessage(reason);
  backend->is_abandoned = true;
  longjmp(backend->escape, 1);
}

static void install_escape(void) { LLVMInstallFatalErrorHandler(escape_from_llvm); }

static Backend *backend_create(Context *context, Arena *arena, const CodegenOptions *options) {
  Backend *backend = ARENA_NEW(arena, Backend, 1);
  arena_on_destroy(arena, backend_release, backend);
  LLVMContextRef llvm = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(llvm, record_complaint, backend);
  Translator *t = &backend->translator;
  *t = (Translator){.context = context, .arena = arena, .machine = &options->machine, .llvm = llvm};
  t->definitions = t->called = t->coordinators = t->imports = t->strings = t->alias_tags = t->moved =
      (Map){.arena = arena};
  t->is_x86 = target_is_x86(&options->target);
  t->module = support_module(llvm);
  t->builder = LLVMCreateBuilderInContext(llvm);
  t->i1 = LLVMInt1TypeInContext(llvm);
  t->i8 = LLVMInt8TypeInContext(llvm);
  t->i32 = LLVMInt32TypeInContext(llvm);
  t->i64 = LLVMInt64TypeInContext(llvm);
  t->f32 = LLVMFloatTypeInContext(llvm);
  t->f64 = LLVMDoubleTypeInContext(llvm);
  t->ptr = LLVMPointerTypeInContext(llvm, 0);
  t->no_type = LLVMVoidTypeInContext(llvm);
  LLVMContextSetDiscardValueNames(llvm, options->format != CODE_LLVM_TEXT);

  backend->target_machine = target_create_machine(&options->target);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(backend->target_machine);
  LLVMSetTarget(t->module, options->target.triple);
  LLVMSetModuleDataLayout(t->module, layout);
  LLVMDisposeTargetData(layout);
  return backend;
}

static bool blame_llvm(Backend *backend, const char *message) {
  return diag_error(backend->translator.context->diags, (Location){0}, "internal error: LLVM says: %s", message);
}

// So that LLVM IR that we write compiles for the same processor elsewhere.
static void record_target(Translator *t, const Target *target) {
  for (Ir function = LLVMGetFirstFunction(t->module); function; function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function)) continue;
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", target->cpu);
    if (*target->features) LLVMAddTargetDependentFunctionAttr(function, "target-features", target->features);
  }
}

static bool optimize(Backend *backend) {
  Translator *t = &backend->translator;
  if (LLVMVerifyModule(t->module, LLVMReturnStatusAction, &backend->message))
    return blame_llvm(backend, backend->message);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(t->module, PIPELINE, backend->target_machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (!error) return true;
  LLVMConsumeError(error);
  return blame_llvm(backend, "the pass pipeline is invalid");
}

// Any failure leaves a complaint.
static void run_back_end(Backend *backend, LLVMCodeGenFileType type) {
  static pthread_once_t installed = PTHREAD_ONCE_INIT;
  pthread_once(&installed, install_escape);
  writing_backend = backend;
  if (!setjmp(backend->escape))
    LLVMTargetMachineEmitToMemoryBuffer(backend->target_machine, backend->translator.module, type, &backend->complaint,
                                        &backend->output);
  writing_backend = NULL;
}

static bool write_output(Backend *backend, CodeFormat format, Text *out) {
  LLVMModuleRef module = backend->translator.module;
  LLVMDisposeMessage(backend->message);
  backend->message = NULL;
  if (format == CODE_LLVM_TEXT) {
    text_add(out, backend->message = LLVMPrintModuleToString(module));
    return true;
  }
  if (format == CODE_LLVM_BITCODE)
    backend->output = LLVMWriteBitcodeToMemoryBuffer(module);
  else
    run_back_end(backend, format == CODE_ASSEMBLY ? LLVMAssemblyFile : LLVMObjectFile);
  if (backend->complaint) return blame_llvm(backend, backend->complaint);
  text_add_bytes(out, LLVMGetBufferStart(backend->output), LLVMGetBufferSize(backend->output));
  return true;
}

static LinkNeeds link_needs(Translator *t) {
  LinkNeeds needs = {.uses_threads = LLVMGetNamedFunction(t->module, "GOMP_parallel") != NULL};
  WALK_OPS (op, t->module_op) needs.has_externals |= op->kind == OP_VECTOR_PRINT || is_imported(op);
  return needs;
}

static bool emit(Backend *backend, Op *module, const CodegenOptions *options, Text *out) {
  Translator *t = &backend->translator;
  if (!translate_module(t, module, options->jit_entry) || !optimize(backend) ||
      !finish_entries(t, options->jit_entry != NULL))
    return false;
  if (options->format == CODE_LLVM_TEXT || options->format == CODE_LLVM_BITCODE) record_target(t, &options->target);
  if (options->format != CODE_SHARED_LIBRARY) return write_output(backend, options->format, out);
  Text object = {.arena = t->arena};
  LinkNeeds needs = link_needs(t);
  return write_output(backend, CODE_OBJECT, &object) &&
         link_shared_library(t->context, &options->target, needs, &object, out);
}

bool codegen_emit(Context *context, Op *module, const CodegenOptions *options, Text *out) {
  Arena *scratch = arena_child(context->arena);
  bool succeeded = emit(backend_create(context, scratch, options), module, options, out);
  arena_destroy(scratch);
  return succeeded;
}
