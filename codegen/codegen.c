// Translates each processor's version of a module into one LLVM module, gives it entries, and has LLVM write it.
#include "codegen/backend.h"
#include "codegen/instructions.h"
#include "codegen/link.h"
#include "codegen/target.h"

static Translator *translator_create(Context *context, Arena *arena, Backend *backend, const CodegenOptions *options) {
  Translator *t = ARENA_NEW(arena, Translator, 1);
  LLVMContextRef llvm = LLVMGetModuleContext(backend_module(backend));
  *t = (Translator){.context = context, .arena = arena, .llvm = llvm};
  t->definitions = t->globals = t->called = t->callers = t->coordinators = t->strings = t->alias_tags = t->moved =
      t->stretches = t->dominances = (Map){.arena = arena};
  t->is_x86 = target_is_x86(&options->target);
  t->is_for_jit = options->jit_entry;
  t->is_object = options->format == CODE_OBJECT || options->format == CODE_SHARED_LIBRARY;
  t->probes = options->probes;
  t->prefix = options->prefix ? options->prefix : "";
  t->module = backend_module(backend);
  t->builder = backend_builder(backend);
  t->i1 = LLVMInt1TypeInContext(llvm);
  t->i8 = LLVMInt8TypeInContext(llvm);
  t->i32 = LLVMInt32TypeInContext(llvm);
  t->i64 = LLVMInt64TypeInContext(llvm);
  t->f32 = LLVMFloatTypeInContext(llvm);
  t->f64 = LLVMDoubleTypeInContext(llvm);
  t->ptr = LLVMPointerTypeInContext(llvm, 0);
  t->no_type = LLVMVoidTypeInContext(llvm);
  LLVMContextSetDiscardValueNames(llvm, options->format != CODE_LLVM_TEXT);
  return t;
}

// The processor's name only tunes the code, so LLVM can use no instruction beyond the features that we check.
void target_new_functions(Translator *t, const Target *target) {
  const char *features = target_spell_features(t->arena, target);
  Ir function = t->last_targeted ? LLVMGetNextFunction(t->last_targeted) : LLVMGetFirstFunction(t->module);
  for (; function; function = LLVMGetNextFunction(function)) {
    t->last_targeted = function;
    if (LLVMIsDeclaration(function)) continue;
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", target_baseline(target));
    LLVMAddTargetDependentFunctionAttr(function, "target-features", features);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", target->cpu);
  }
}

static bool translate(Translator *t, Op *const *modules, const CodegenOptions *options, int count) {
  t->chooses_version = !t->is_for_jit && (count > 1 || options->target.features);
  OpList exported;
  Ir *versions = NULL; // By function, and then by processor.
  for (int i = 0; i < count; i++) {
    t->machine = &options[i].machine;
    if (!translate_module(t, modules[i], options->jit_entry, &exported)) return false;
    if (!versions) versions = ARENA_NEW(t->arena, Ir, exported.count * count);
    if (options->is_part) define_part(t, exported.items[0]);
    for (int f = 0; !options->is_part && f < exported.count; f++)
      versions[f * count + i] = define_version(t, exported.items[f]);
    target_new_functions(t, &options[i].target);
  }
  for (int f = 0; !t->is_for_jit && f < exported.count; f++)
    define_entries(t, exported.items[f], &versions[f * count], options, count);
  return true;
}

// Several passes of the back end are quadratic in a function's blocks. So many are the checks of straight-line code,
// since long functions have had their nests split off, and code that runs once has little to gain from those passes.
static void hurry_through_vast_functions(Translator *t) {
  enum { MAX_OPTIMIZED_BLOCKS = 2048 };
  for (Ir function = LLVMGetFirstFunction(t->module); function; function = LLVMGetNextFunction(function)) {
    if (LLVMCountBasicBlocks(function) <= MAX_OPTIMIZED_BLOCKS) continue;
    ir_mark_function(t, function, "noinline");
    ir_mark_function(t, function, "optnone");
  }
}

static bool blame_llvm(Context *context, const Backend *backend) {
  return diag_error(context->diags, (Location){0}, "internal error: LLVM says: %s", backend_complaint(backend));
}

static bool has_externals(const Op *module) {
  WALK_OPS (op, module)
    if (op->kind == OP_VECTOR_PRINT || is_imported(op)) return true;
  return false;
}

static bool emit(Context *context, Arena *scratch, Op *const *modules, const CodegenOptions *options, int count,
                 Pieces *out) {
  Backend *backend = backend_create(scratch, &options->target);
  Translator *t = translator_create(context, scratch, backend, options);
  if (!translate(t, modules, options, count)) return false;
  if (!backend_optimize(backend) || (!t->is_for_jit && !t->is_object && !link_support_bitcode(t)))
    return blame_llvm(context, backend);
  if (!finish_entries(t)) return false;
  hurry_through_vast_functions(t);
  bool is_whole = t->is_for_jit || !t->is_object;
  Text file = {.arena = context->arena}, code = {.arena = scratch};
  if (!backend_write(backend, options->format, is_whole ? &file : &code)) return blame_llvm(context, backend);
  if (!is_whole) link_support_code(t, &code, &file);
  Pieces object = {0}, *pieces = options->format == CODE_SHARED_LIBRARY ? &object : out;
  VEC_PUSH(context->arena, pieces, (Piece){file.chars, file.size});
  append_weights(t, context->arena, pieces);
  return pieces == out || link_shared_library(context, &options->target, has_externals(modules[0]), &object, out);
}

bool codegen_emit_versions(Context *context, Op *const *modules, const CodegenOptions *options, int count,
                           Pieces *out) {
  Arena *scratch = arena_child(context->arena);
  bool succeeded = emit(context, scratch, modules, options, count, out);
  arena_destroy(scratch);
  return succeeded;
}

bool codegen_emit(Context *context, Op *module, const CodegenOptions *options, Text *out) {
  Pieces pieces = {0};
  if (!codegen_emit_versions(context, &module, options, 1, &pieces)) return false;
  VEC_EACH (piece, pieces) text_add_bytes(out, piece->bytes, piece->size);
  return true;
}
