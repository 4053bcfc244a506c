// The steps of codegen, in order. Each processor's version of the module is translated into one LLVM module: only the
// functions and globals that an exported function reaches. The module then gets its entries, and LLVM optimises and
// writes it. Last, the functions of embedded/ that it calls are linked in, unless the JIT will bind them.
#include "codegen/instructions.h"

#include <string.h>

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>

static Translator *translator_create(Context *context, Arena *arena, Backend *backend, const CodegenOptions *options) {
  Translator *t = ARENA_NEW(arena, Translator, 1);
  LLVMContextRef llvm = LLVMGetModuleContext(backend_module(backend));
  *t = (Translator){.context = context, .arena = arena, .llvm = llvm};
  t->definitions = t->globals = t->called = t->callers = t->coordinators = t->strings = t->alias_tags = t->moved =
      t->fuel_costs = t->dominances = (Map){.arena = arena};
  t->translate_op = translate_op;
  t->architecture = options->target.architecture;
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

// Translating

enum { UNCHECKED_FRAME_BYTES = 8 << 10 }; // Any thread has this much stack left.

static void define_body(Translator *t, const Op *func) {
  Ir function = map_get(&t->definitions, func);
  FunctionFrame frame = {.op = func,
                         .thread = LLVMGetParam(function, PARAMETER_THREAD),
                         .op_count = ops_inside(t, func),
                         .has_long_set_up = has_long_set_up(func)};
  frame_begin(t, &frame, function);
  VEC_EACH (argument, op_body(func)->arguments)
    bind_ir(t, *argument, LLVMGetParam(function, LEADING_PARAMETERS + (*argument)->index));
  if (only_coordinates(t, func)) map_put(&t->coordinators, func, func);
  if (map_get(&t->called, func) && !is_small(t, func)) burn_for_pass(t, func);
  translate_region(t, &func->regions[0]);
  frame_end(t);
  int64_t bytes = frame.stack_bytes + frame.outlined_bytes;
  if (is_small(t, func))
    t->small_frames_bytes = min_int(t->small_frames_bytes + bytes, MAX_CALL_STACK_BYTES / 16);
  else
    t->largest_frame_bytes = max_int(t->largest_frame_bytes, bytes);
  // An entry checks the stack before it calls a function with a large frame.
  t->checks_stack |= bytes > UNCHECKED_FRAME_BYTES;
  if (frame.stack_bytes <= UNCHECKED_FRAME_BYTES && (!map_get(&t->called, func) || is_small(t, func)))
    ir_mark_function(t, function, "alwaysinline");
}

static void reach_function(Translator *t, Op *func, OpList *reached) {
  if (is_part(t, func) && !map_get(&t->definitions, func)) map_put(&t->definitions, func, declare_part(t, func));
  if (func_is_external(func) || map_get(&t->definitions, func)) return;
  map_put(&t->definitions, func, func);
  VEC_PUSH(t->arena, reached, func);
}

// Adds to `functions` all that they call, declares each, and defines the globals that they use or are public.
static bool reach_symbols(Translator *t, OpList *functions) {
  GlobalBytes global_bytes = {0};
  FOR_EACH_OP (op, op_body(t->module_op))
    if (op->kind == OP_GLOBAL && !t->is_for_jit && symbol_is_public(op) && !is_imported(op) &&
        !reach_global(t, op, &global_bytes))
      return false;
  for (int i = 0; i < functions->count; i++) {
    const Op *func = functions->items[i];
    if (!check_translatable(t->context, func)) return false;
    map_put(&t->definitions, func, declare_body(t, func));
    WALK_OPS (op, func) {
      if (op->kind != OP_CALL && op->kind != OP_GET_GLOBAL) continue;
      Op *symbol = referenced_by(&t->symbols, op);
      if (is_imported(symbol) && symbol_is_reserved(symbol_name(symbol)))
        return diag_error(t->context->diags, symbol->loc,
                          "cannot import '%s': the object needs that name for something else", symbol_name(symbol));
      if (op->kind == OP_CALL) {
        map_put(&t->called, symbol, op);
        map_put(&t->callers, func, op);
        reach_function(t, symbol, functions);
      } else if (!map_get(&t->definitions, symbol) && !reach_global(t, symbol, &global_bytes)) {
        return false;
      }
    }
  }
  return true;
}

// Translates one version, and lists in `exported` the functions that need entries.
static bool translate_module(Translator *t, Op *module, const char *jit_entry, OpList *exported) {
  IdCounts counts = op_number(module);
  t->module_op = module;
  t->op_count = counts.ops;
  t->bindings = ARENA_NEW(t->arena, ValueBinding, counts.values);
  t->symbols = module_symbols(t->arena, module);

  OpList functions = {0};
  FOR_EACH_OP (op, op_body(module))
    if (op->kind == OP_FUNC && (jit_entry ? !strcmp(symbol_name(op), jit_entry) : symbol_is_public(op)))
      reach_function(t, op, &functions);
  *exported = functions;
  survey_lifetimes(t, exported);
  if (!reach_symbols(t, &functions)) return false;
  VEC_EACH (func, functions) define_body(t, *func);
  return true;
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

// Writing

// Gives a definition of embedded/ a name that is ours alone, and makes it `linkonce`, so that it is linked only if it
// is used.
static void prepare_definition(Translator *t, Ir definition) {
  if (LLVMIsDeclaration(definition)) return;
  const char *name = arena_printf(t->arena, SUPPORT_PREFIX "%s", LLVMGetValueName2(definition, &(size_t){0}));
  LLVMSetValueName2(definition, name, strlen(name));
  if (LLVMGetLinkage(definition) == LLVMExternalLinkage) LLVMSetLinkage(definition, LLVMLinkOnceODRLinkage);
}

// Assembly and LLVM IR get the functions of embedded/ from bitcode. An object gets them ready compiled, which is
// faster.
static bool link_support_bitcode(Translator *t) {
  const char *start = t->architecture->embedded_bitcode, *end = t->architecture->embedded_bitcode_end;
  LLVMModuleRef support;
  LLVMMemoryBufferRef bytes = LLVMCreateMemoryBufferWithMemoryRange(start, end - start, "support", false);
  if (LLVMGetBitcodeModuleInContext2(t->llvm, bytes, &support)) return false; // The reader takes over the buffer.
  for (Ir ir = LLVMGetFirstFunction(support); ir; ir = LLVMGetNextFunction(ir)) prepare_definition(t, ir);
  for (Ir ir = LLVMGetFirstGlobal(support); ir; ir = LLVMGetNextGlobal(ir)) prepare_definition(t, ir);
  if (LLVMLinkModules2(t->module, support)) return false;
  for (Ir ir = LLVMGetFirstFunction(t->module); ir; ir = LLVMGetNextFunction(ir))
    if (LLVMGetLinkage(ir) == LLVMLinkOnceODRLinkage) LLVMSetLinkage(ir, LLVMInternalLinkage);
  return true;
}

// Several passes of LLVM's back end are quadratic in a function's blocks. Long functions have had their nests outlined,
// so this many blocks can only be the checks of straight-line code, which runs once and has little to gain from those
// passes.
static void count_huge_functions_as_cold(Translator *t) {
  enum { MAX_OPTIMIZED_BLOCKS = 2048 };
  for (Ir function = LLVMGetFirstFunction(t->module); function; function = LLVMGetNextFunction(function)) {
    if (LLVMCountBasicBlocks(function) <= MAX_OPTIMIZED_BLOCKS) continue;
    ir_mark_function(t, function, "noinline");
    VEC_PUSH(t->arena, &t->cold_functions, function);
  }
}

// The passes have tidied the cold functions by now. The back end has little to gain on them, and is much faster this
// way.
static void skip_optimizing_cold_functions(Translator *t) {
  VEC_EACH (function, t->cold_functions) {
    ir_mark_function(t, *function, "optnone");
    demote_long_lived_values(t, *function);
  }
}

static bool report_llvm_error(Context *context, const Backend *backend) {
  return diag_error(context->diags, (Location){0}, "internal error: LLVM says: %s", backend_error(backend));
}

static bool has_externals(const Op *module) {
  WALK_OPS (op, module)
    if (op->kind == OP_VECTOR_PRINT || is_imported(op)) return true;
  return false;
}

static bool emit(Context *context, Arena *scratch, Op *const *modules, const CodegenOptions *options, int count,
                 FilePieces *out) {
  Backend *backend = backend_create(scratch, &options->target);
  Translator *t = translator_create(context, scratch, backend, options);
  if (!translate(t, modules, options, count)) return false;
  if (!backend_optimize(backend) || (!t->is_for_jit && !t->is_object && !link_support_bitcode(t)))
    return report_llvm_error(context, backend);
  count_huge_functions_as_cold(t);
  skip_optimizing_cold_functions(t);
  if (!finish_entries(t)) return false;
  bool is_whole = t->is_for_jit || !t->is_object;
  Text file = {.arena = context->arena}, code = {.arena = scratch};
  if (!backend_write(backend, options->format, is_whole ? &file : &code)) return report_llvm_error(context, backend);
  if (!is_whole)
    link_objects(scratch, &code, t->architecture->embedded_object, SUPPORT_PREFIX, t->weights_bytes, &file);
  FilePieces object = {0}, *pieces = options->format == CODE_SHARED_LIBRARY ? &object : out;
  VEC_PUSH(context->arena, pieces, (FilePiece){file.chars, file.size});
  append_weights(t, context->arena, pieces);
  return pieces == out || link_shared_library(context, &options->target, has_externals(modules[0]), &object, out);
}

bool codegen_emit_versions(Context *context, Op *const *modules, const CodegenOptions *options, int count,
                           FilePieces *out) {
  Arena *scratch = arena_child(context->arena);
  bool succeeded = emit(context, scratch, modules, options, count, out);
  arena_destroy(scratch);
  return succeeded;
}

bool codegen_emit(Context *context, Op *module, const CodegenOptions *options, Text *out) {
  FilePieces pieces = {0};
  if (!codegen_emit_versions(context, &module, options, 1, &pieces)) return false;
  VEC_EACH (piece, pieces) text_add_bytes(out, piece->bytes, piece->size);
  return true;
}
