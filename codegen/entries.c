// The exported entries of a function. The checked one owns the state of the call; the two of MLIR's conventions call
// it, and abort if it fails. They get their names last, when it is known which names the object has to import.
#include "codegen/conventions.h"
#include "sair/dialects/calling.h"

#include <string.h>

static Ir begin_entry(Translator *t, Frame *frame, const Op *func, Convention convention) {
  static const char *const prefixes[] = {"", C_INTERFACE_PREFIX, CHECKED_PREFIX};
  Ir entry = declare_entry(t, func_type(func), convention, "sair.entry");
  const char *name = arena_printf(t->arena, "%s%s", prefixes[convention], symbol_name(func));
  bool is_cold = convention != CONVENTION_CHECKED || map_get(&t->coordinators, func);
  VEC_PUSH(t->arena, &t->exports, (Export){entry, func, name, convention == CONVENTION_DEFAULT, is_cold});
  ir_mark_function(t, entry, "noinline");
  frame_begin(t, frame, entry);
  t->op = func;
  return entry;
}

// C reads a whole byte for a `bool`.
static void store_results(Translator *t, const Type *type, Ir room, const Ir *results) {
  for (int i = 0; i < type->result_count; i++) {
    Ir outside = value_to_outside(t, type->results[i], results[i], true);
    if (LLVMTypeOf(outside) == t->i1) outside = ir_resize(t, outside, t->i8, false);
    if (type->result_count > 1)
      ir_store_field(t, outside_results_type(t, type), room, i, outside);
    else
      LLVMBuildStore(t->builder, outside, room);
  }
}

// Puts the call of `sair.end` before the return of a block.
static void end_call(Translator *t, LLVMBasicBlockRef way_out) {
  Ir ret = LLVMGetBasicBlockTerminator(way_out);
  LLVMPositionBuilderBefore(t->builder, ret);
  CALL_SUPPORT(t, "sair.end", t->frame->state, LLVMGetOperand(ret, 0));
}

static Ir define_checked_entry(Translator *t, const Op *func) {
  const Type *type = func_type(func);
  Frame frame = {0};
  Ir entry = begin_entry(t, &frame, func, CONVENTION_CHECKED);
  LLVMSetVisibility(entry, LLVMProtectedVisibility); // The other entries must reach this one, and no namesake.
  frame.state = frame_slot(t, LLVMGetTypeByName2(t->llvm, "state"));
  CALL_SUPPORT(t, "sair.begin", frame.state, LLVMGetParam(entry, 0));

  Ir *arguments = ARENA_NEW(t->arena, Ir, type->input_count);
  for (int i = 0, next = type->result_count ? 2 : 1; i < type->input_count; i++)
    arguments[i] = value_to_inside(t, type->inputs[i], take_parameter(t, &next, CONVENTION_CHECKED, type->inputs[i]));
  Ir *results = call_body(t, func, arguments, ir_index(t, MAX_CALL_STACK_BYTES));
  if (type->result_count) store_results(t, type, LLVMGetParam(entry, 1), results);
  LLVMBuildBr(t->builder, frame.exit);
  frame_end(t);
  if (t->allocates) {
    end_call(t, frame.exit);
    end_call(t, frame.unwind);
  }
  return entry;
}

static void define_aborting_entry(Translator *t, const Op *func, Convention convention, Ir checked) {
  const Type *type = func_type(func);
  Frame frame = {0};
  Ir entry = begin_entry(t, &frame, func, convention);

  bool has_room = returns_through_pointer(type, convention);
  LLVMTypeRef returned = outside_results_type(t, type);
  Ir fault = frame_slot(t, LLVMGetTypeByName2(t->llvm, "fault"));
  IrList passed = {0};
  VEC_PUSH(t->arena, &passed, fault);
  if (type->result_count) VEC_PUSH(t->arena, &passed, has_room ? LLVMGetParam(entry, 0) : frame_slot(t, returned));
  for (int i = 0, next = has_room; i < type->input_count; i++) {
    if (convention == CONVENTION_DEFAULT)
      pass_argument(t, &passed, CONVENTION_CHECKED, take_parameter(t, &next, convention, type->inputs[i]));
    else
      VEC_PUSH(t->arena, &passed, LLVMGetParam(entry, next++));
  }
  Ir status = ir_call(t, checked, passed.items, passed.count);
  LLVMBasicBlockRef after = ir_if_begin(t, ir_compare_int(t, LLVMIntNE, status, 0));
  CALL_SUPPORT(t, "sair.abort", ir_string(t, func->loc.source ? func->loc.source->name : ""), fault);
  ir_if_end(t, after);
  LLVMBuildRet(t->builder, type->result_count && !has_room ? ir_load(t, returned, passed.items[1]) : NULL);

  LLVMDeleteBasicBlock(frame.exit);
  ir_enter(t, frame.entry);
  LLVMBuildBr(t->builder, frame.start);
}

void define_entries(Translator *t, const Op *func, bool is_for_jit) {
  Ir checked = define_checked_entry(t, func);
  if (is_for_jit) return;
  define_aborting_entry(t, func, CONVENTION_C_INTERFACE, checked);
  define_aborting_entry(t, func, CONVENTION_DEFAULT, checked);
}

static bool is_taken(Translator *t, const char *name) {
  // LLVM's back end may call these for any copy or loop.
  if (!strcmp(name, "memcpy") || !strcmp(name, "memmove") || !strcmp(name, "memset")) return true;
  return map_get(&t->imports, intern_string(t->context, name)) ||
         LLVMGetNamedFunction(t->module, literal_symbol(t, name)) ||
         LLVMGetNamedGlobal(t->module, literal_symbol(t, name));
}

// The prefixed names go first. Where the bare name is taken, the function has only those.
bool finish_entries(Translator *t, bool is_for_jit) {
  for (int bare = 0; bare < 2; bare++) {
    VEC_EACH (entry, t->exports) {
      if (entry->is_bare != bare) continue;
      // It has been tidied by now. The back end has little to gain, and is much faster so.
      if (entry->is_cold) ir_mark_function(t, entry->function, "optnone");
      const char *name = literal_symbol(t, entry->name);
      if (!is_taken(t, entry->name) && (is_for_jit || !symbol_is_reserved(entry->name))) {
        LLVMSetValueName2(entry->function, name, strlen(name));
      } else if (bare) {
        diag_warning(t->context->diags, entry->func->loc,
                     "the compiled code needs the name '%s' for something else, so call this one as '%s%s'",
                     entry->name, C_INTERFACE_PREFIX, entry->name);
        LLVMDeleteFunction(entry->function);
      } else {
        return diag_error(t->context->diags, entry->func->loc,
                          "cannot export '%s': the object needs that name for something else", entry->name);
      }
    }
  }
  return true;
}
