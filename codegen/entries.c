// The exported entries of a function. Each processor's version sets up the state of the call, and calls the body. The
// checked entry chooses among the versions, unless there is nothing to choose. The entries of MLIR's two conventions
// call the checked one, and abort if it fails:
//   f, _mlir_ciface_f  ─→  _sair_checked_f  ─→  a version for each processor  ─→  sair.body.f
// The entries get their names last, when it is known which names the object has to import.
#include "codegen/instructions.h"

#include <string.h>

// The processor's name only tunes the code, so LLVM can use no instruction beyond the features that we check.
void target_new_functions(Translator *t, const Target *target) {
  const char *features = target_spell_features(t->arena, target);
  Ir function = t->last_targeted ? LLVMGetNextFunction(t->last_targeted) : LLVMGetFirstFunction(t->module);
  for (; function; function = LLVMGetNextFunction(function)) {
    t->last_targeted = function;
    if (LLVMIsDeclaration(function)) continue;
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", target->architecture->baseline_cpu);
    LLVMAddTargetDependentFunctionAttr(function, "target-features", features);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", target->cpu);
  }
}

static Ir begin_entry(Translator *t, FunctionFrame *frame, const Op *func, Convention convention) {
  static const char *const prefixes[] = {"", C_INTERFACE_PREFIX, CHECKED_PREFIX, [CONVENTION_JIT] = CHECKED_PREFIX};
  Ir entry = declare_entry(t, func, convention, arena_printf(t->arena, "sair.entry.%s", symbol_name(func)));
  if (convention == CONVENTION_VERSION) {
    LLVMSetLinkage(entry, LLVMInternalLinkage);
  } else {
    const char *name = arena_printf(t->arena, "%s%s%s", prefixes[convention], t->prefix, symbol_name(func));
    VEC_PUSH(t->arena, &t->exports, (ExportedSymbol){entry, func, name, convention == CONVENTION_DEFAULT});
  }
  // The other entries must reach this one, even if another library defines the same name.
  if (convention == CONVENTION_CHECKED) LLVMSetVisibility(entry, LLVMProtectedVisibility);
  ir_mark_function(t, entry, "noinline");
  frame->op = t->op = func;
  frame_begin(t, frame, entry);
  return entry;
}

// Finishes an entry that has built its own returns, and only prepares and makes calls.
static void end_wrapper(Translator *t) {
  LLVMDeleteBasicBlock(t->frame->exit);
  ir_enter(t, t->frame->entry);
  LLVMBuildBr(t->builder, t->frame->start);
  VEC_PUSH(t->arena, &t->cold_functions, t->frame->function);
}

// Call before each parameter or result that an entry copies, so that hundreds of them make no single basic block.
static void cut_long_list(Translator *t, int position) {
  enum { MAX_IN_BLOCK = 32 };
  if (position && position % MAX_IN_BLOCK == 0) ir_cut_block(t);
}

// C reads a whole byte for a `bool`, so an `i1` is extended.
static void store_results(Translator *t, const Type *type, Ir room, const Ir *results) {
  for (int i = 0; i < type->result_count; i++) {
    cut_long_list(t, i);
    Ir outside = value_to_outside(t, type->results[i], results[i], true);
    if (LLVMTypeOf(outside) == t->i1) outside = ir_resize(t, outside, t->i8, false);
    if (type->result_count > 1)
      ir_store_field(t, outside_results_type(t, type), room, i, outside);
    else
      LLVMBuildStore(t->builder, outside, room);
  }
}

static Ir zeroed_slot(Translator *t, size_t bytes) {
  Ir slot = frame_slot(t, LLVMArrayType2(t->i64, bytes / sizeof(int64_t)));
  for (size_t at = 0; at < bytes; at += sizeof(int64_t))
    LLVMBuildStore(t->builder, ir_index(t, 0), ir_bytes_on(t, slot, at));
  return slot;
}

static Ir bound_by_jit(Translator *t, const char *name) { return LLVMAddGlobal(t->module, t->i8, name); }

static void check_stack(Translator *t) {
  Ir bytes = ir_index(t, t->largest_frame_bytes + t->small_frames_bytes);
  LLVMBuildStore(t->builder, CALL_SUPPORT(t, "sair.stack_limit", bytes), THREAD_FIELD(t, stack_limit));
  fault_unless(t, frame_has_stack(t), "this thread has too little stack left for a function that takes {0} bytes",
               &bytes, 1);
}

static void begin_call(Translator *t, Ir fault) {
  Ir call = zeroed_slot(t, sizeof(Call));
  t->frame->thread = zeroed_slot(t, sizeof(Thread));
  LLVMBuildStore(t->builder, call, THREAD_FIELD(t, call));
  LLVMBuildStore(t->builder, fault, ir_bytes_on(t, call, offsetof(Call, fault)));
  if (t->allocates) {
    Ir workspaces =
        t->is_for_jit ? bound_by_jit(t, WORKSPACES_SYMBOL) : call_support(t, "sair.workspaces_own", NULL, 0);
    LLVMBuildStore(t->builder, workspaces, ir_bytes_on(t, call, offsetof(Call, workspaces)));
  }
  if (t->is_for_jit) {
    LLVMBuildStore(t->builder, bound_by_jit(t, SHOULD_STOP_SYMBOL), ir_bytes_on(t, call, offsetof(Call, should_stop)));
    LLVMBuildStore(t->builder, ir_index(t, FULL_FUEL), THREAD_FIELD(t, fuel));
  }
  if (t->checks_stack) check_stack(t);
}

// Frees what the call still holds, just before `way_out` returns.
static void end_call(Translator *t, LLVMBasicBlockRef way_out) {
  Ir ret = LLVMGetBasicBlockTerminator(way_out);
  LLVMPositionBuilderBefore(t->builder, ret);
  CALL_SUPPORT(t, "sair.heap_finish", t->frame->thread, LLVMGetOperand(ret, 0));
}

static Ir constant_table(Translator *t, const char *name, Ir *items, int count) {
  Ir contents = LLVMConstArray2(LLVMTypeOf(items[0]), items, count);
  Ir table = LLVMAddGlobal(t->module, LLVMTypeOf(contents), name);
  LLVMSetInitializer(table, contents);
  LLVMSetLinkage(table, LLVMPrivateLinkage);
  LLVMSetGlobalConstant(table, true);
  return table;
}

// A constant `Layout` of embedded/.
static Ir table_of_layout(Translator *t, const Type *type) {
  const int64_t head[] = {type->rank, type->strides != NULL, type->offset};
  IrList words = {0};
  for (int i = 0; i < COUNT_OF(head); i++) VEC_PUSH(t->arena, &words, ir_index(t, head[i]));
  for (int dim = 0; dim < type->rank; dim++) VEC_PUSH(t->arena, &words, ir_index(t, type->sizes[dim]));
  for (int dim = 0; type->strides && dim < type->rank; dim++)
    VEC_PUSH(t->arena, &words, ir_index(t, type->strides[dim]));
  return constant_table(t, "sair.layout", words.items, words.count);
}

// Checks the descriptor that `parameter` points to against its type. Under the JIT, the library has done that.
static void check_descriptor(Translator *t, const Value *argument, const Type *type, int parameter) {
  if (t->is_for_jit || type->kind != TYPE_MEMREF || type->rank == UNRANKED) return;
  Ir entry = t->frame->function, name = ir_string(t, memref_name(t, argument));
  unwind_if(t, CALL_SUPPORT(t, "sair.descriptor_check", LLVMGetParam(entry, 0), fault_place(t), name,
                            LLVMGetParam(entry, parameter), table_of_layout(t, type)));
}

Ir define_version(Translator *t, const Op *func) {
  const Type *type = entry_type(t, func);
  Convention convention = t->is_for_jit ? CONVENTION_JIT : t->chooses_version ? CONVENTION_VERSION : CONVENTION_CHECKED;
  FunctionFrame frame = {0};
  Ir entry = begin_entry(t, &frame, func, convention);
  if (map_get(&t->coordinators, func)) VEC_PUSH(t->arena, &t->cold_functions, entry);
  begin_call(t, LLVMGetParam(entry, 0));

  Ir *arguments = ARENA_NEW(t->arena, Ir, type->input_count);
  for (int i = 0, next = t->is_for_jit ? 0 : 1 + !!type->result_count; i < type->input_count; i++) {
    check_descriptor(t, block_argument(op_body(func), i), type->inputs[i], next);
    arguments[i] = value_to_inside(t, type->inputs[i], take_parameter(t, &next, convention, type->inputs[i]));
  }
  Ir *results = call_body(t, func, arguments);
  if (type->result_count) store_results(t, type, LLVMGetParam(entry, 1), results);
  LLVMBuildBr(t->builder, frame.exit);
  frame_end(t);
  if (t->allocates) {
    end_call(t, frame.exit);
    end_call(t, frame.unwind);
  }
  return entry;
}

// A part continues its caller's call, with the same thread state. It checks the stack itself, since only it knows how
// much it takes.
void define_part(Translator *t, const Op *func) {
  Ir part = declare_part(t, func);
  FunctionFrame frame = {.op = t->op = func, .thread = LLVMGetParam(part, 0)};
  frame_begin(t, &frame, part);
  if (t->checks_stack) {
    Ir callers_limit = ir_load(t, t->i64, THREAD_FIELD(t, stack_limit));
    check_stack(t);
    LLVMBuildStore(t->builder, callers_limit, THREAD_FIELD(t, stack_limit));
  }
  Ir *parameters = ARENA_NEW(t->arena, Ir, LLVMCountParams(part));
  LLVMGetParams(part, parameters);
  unwind_if(t, ir_call(t, map_get(&t->definitions, func), parameters, (int)LLVMCountParams(part)));
  LLVMBuildBr(t->builder, frame.exit);
  frame_end(t);
}

static Ir table_of_needs(Translator *t, const CodegenOptions *options, int count) {
  Ir *needs = ARENA_NEW(t->arena, Ir, count);
  for (int i = 0; i < count; i++) needs[i] = ir_i32(t, options[i].target.features);
  return constant_table(t, "sair.needs", needs, count);
}

static Ir define_chooser(Translator *t, const Op *func, const Ir *versions, const CodegenOptions *options, int count) {
  FunctionFrame frame = {0};
  Ir entry = begin_entry(t, &frame, func, CONVENTION_CHECKED);
  IrList passed = {0};
  for (unsigned i = 0; i < LLVMCountParams(entry); i++)
    pass_argument(t, &passed, CONVENTION_VERSION, LLVMGetParam(entry, i));
  Ir choice = CALL_SUPPORT(t, "sair.processor_choose", passed.items[0], fault_place(t),
                           table_of_needs(t, options, count), ir_i32(t, count));
  for (int i = 0; i < count; i++) {
    LLVMBasicBlockRef otherwise = ir_if_begin(t, ir_compare_int(t, LLVMIntEQ, choice, i));
    LLVMBuildRet(t->builder, ir_call(t, versions[i], passed.items, passed.count));
    ir_enter(t, otherwise);
  }
  LLVMBuildRet(t->builder, ir_i32(t, 1));
  end_wrapper(t);
  return entry;
}

static void define_aborting_entry(Translator *t, const Op *func, Convention convention, Ir checked) {
  const Type *type = entry_type(t, func);
  FunctionFrame frame = {0};
  Ir entry = begin_entry(t, &frame, func, convention);

  bool has_room = entry_takes_room(type, convention);
  LLVMTypeRef returned = outside_results_type(t, type);
  Ir fault = frame_slot(t, LLVMArrayType2(t->i32, sizeof(FaultRecord) / sizeof(int32_t)));
  IrList passed = {0};
  VEC_PUSH(t->arena, &passed, fault);
  if (type->result_count) VEC_PUSH(t->arena, &passed, has_room ? LLVMGetParam(entry, 0) : frame_slot(t, returned));
  for (int i = 0, next = has_room; i < type->input_count; i++) {
    cut_long_list(t, i);
    if (convention == CONVENTION_DEFAULT)
      pass_argument(t, &passed, CONVENTION_CHECKED, take_parameter(t, &next, convention, type->inputs[i]));
    else
      VEC_PUSH(t->arena, &passed, LLVMGetParam(entry, next++));
  }
  Ir status = ir_call(t, checked, passed.items, passed.count);
  LLVMBasicBlockRef after = ir_if_begin(t, ir_compare_int(t, LLVMIntNE, status, 0));
  CALL_SUPPORT(t, "sair.call_abort", ir_string(t, func->loc.source ? func->loc.source->name : ""), fault);
  ir_if_end(t, after);
  LLVMBuildRet(t->builder, type->result_count && !has_room ? ir_load(t, returned, passed.items[1]) : NULL);
  end_wrapper(t);
}

static bool has_wide_vector(const Type *const *types, int count) {
  for (int i = 0; i < count; i++)
    if (types[i]->kind == TYPE_VECTOR && type_element_count(types[i]) * types[i]->element->bits > 128) return true;
  return false;
}

// The entries must run on any processor, so they use no optional feature. But the registers that carry a wide vector
// depend on the features, so entries with such a parameter are for the least processor of the object.
void define_entries(Translator *t, const Op *func, const Ir *versions, const CodegenOptions *options, int count) {
  Ir checked = t->chooses_version ? define_chooser(t, func, versions, options, count) : versions[0];
  define_aborting_entry(t, func, CONVENTION_C_INTERFACE, checked);
  define_aborting_entry(t, func, CONVENTION_DEFAULT, checked);
  const Type *type = func_type(func);
  Target target = options[count - 1].target;
  if (!has_wide_vector(type->inputs, type->input_count) && !has_wide_vector(type->results, type->result_count))
    target.features = 0;
  target_new_functions(t, &target);
}

// Names

static bool is_taken(Translator *t, const char *name) {
  return LLVMGetNamedFunction(t->module, literal_symbol(t, name)) ||
         LLVMGetNamedGlobal(t->module, literal_symbol(t, name)) || (!t->is_for_jit && symbol_is_reserved(name));
}

static void give_name(Translator *t, const ExportedSymbol *export) {
  const char *name = literal_symbol(t, export->name);
  LLVMSetValueName2(export->symbol, name, strlen(name));
}

static void name_bare_symbol(Translator *t, const ExportedSymbol *export) {
  bool is_global = export->op->kind == OP_GLOBAL, is_main = !strcmp(export->name, "main");
  bool is_of_c = symbol_is_in_c_library(export->name) || (is_global && is_main);
  if (!is_of_c && !is_taken(t, export->name)) {
    give_name(t, export);
    if (is_main) LLVMSetLinkage(export->symbol, LLVMWeakAnyLinkage); // A C program's own `main` wins.
    return;
  }
  const char *user = is_of_c ? "C uses" : "the compiled code needs";
  if (is_global) {
    diag_warning(t->context->diags, export->op->loc,
                 "%s the name '%s' for something else, so this global is not exported; a prefix would free it", user,
                 export->name);
    LLVMSetLinkage(export->symbol, LLVMInternalLinkage);
  } else {
    diag_warning(t->context->diags, export->op->loc, "%s the name '%s' for something else, so call this one as '%s%s'",
                 user, export->name, C_INTERFACE_PREFIX, export->name);
    LLVMDeleteFunction(export->symbol);
  }
}

// The prefixed names are given first. Where the bare name is taken, the function has only those.
bool finish_entries(Translator *t) {
  VEC_EACH (export, t->exports) {
    if (export->is_bare) continue;
    if (is_taken(t, export->name))
      return diag_error(t->context->diags, export->op->loc,
                        "cannot export '%s': the object needs that name for something else", export->name);
    give_name(t, export);
  }
  VEC_EACH (export, t->exports)
    if (export->is_bare) name_bare_symbol(t, export);
  return true;
}
