// Functions, globals and calls. Only what an exported function reaches is translated, and under an internal name, so
// that no name of the user's can be taken for the C library's.
//   func.func @f(%a: f32) -> f32   →   define internal i32 @sair.body.f(ptr %thread, ptr %results, float %a)
#include "codegen/instructions.h"
#include "codegen/lifetimes.h"
#include "codegen/names.h"
#include "sair/dialects/dialects.h"

#include <inttypes.h>
#include <string.h>

Op *referenced_symbol(Translator *t, const Op *op) {
  return map_get(&t->symbols, intern_string(t->context, op_attr(op, op->kind == OP_CALL ? "callee" : "name")->string));
}

bool is_imported(const Op *op) {
  return op->kind == OP_FUNC ? func_is_external(op) : op->kind == OP_GLOBAL && !op_attr(op, "initial_value");
}

// Globals

static const Type *global_type(const Op *global) { return op_attr(global, "type")->type; }

static Ir global_contents(Translator *t, const Attr *dense, int64_t bytes) {
  if (dense->kind != ATTR_DENSE || !bytes || (dense_is_splat(dense) && !dense_element(dense, 0)))
    return LLVMConstNull(LLVMArrayType2(t->i8, bytes));
  if (dense->integer == bytes) return LLVMConstStringInContext2(t->llvm, dense->bytes, bytes, true);
  Arena *scratch = arena_child(t->arena);
  char *repeated = ARENA_NEW(scratch, char, bytes);
  for (int64_t i = 0; i < bytes; i += dense->integer) memcpy(repeated + i, dense->bytes, dense->integer);
  Ir contents = LLVMConstStringInContext2(t->llvm, repeated, bytes, true);
  arena_destroy(scratch);
  return contents;
}

// One without an initial value is defined elsewhere.
static Ir define_global(Translator *t, const Op *op, int64_t bytes) {
  const Attr *initial = op_attr(op, "initial_value");
  if (!initial) return LLVMAddGlobal(t->module, t->i8, literal_symbol(t, symbol_name(op)));
  if (t->is_for_jit && op_attr(op, MARK_SHARED))
    return LLVMAddGlobal(t->module, t->i8,
                         arena_printf(t->arena, SHARED_PREFIX "%" PRId64 ".%" PRId64 ".%" PRId64,
                                      op_int_attr(op, MARK_SHARED, 0), bytes, array_alignment(op)));
  Ir contents = global_contents(t, initial, bytes);
  Ir global = LLVMAddGlobal(t->module, LLVMTypeOf(contents), arena_printf(t->arena, "sair.data.%s", symbol_name(op)));
  LLVMSetInitializer(global, contents);
  if (t->is_for_jit || !symbol_is_public(op))
    LLVMSetLinkage(global, LLVMInternalLinkage);
  else
    VEC_PUSH(t->arena, &t->exports,
             (Export){global, op, arena_printf(t->arena, "%s%s", t->prefix, symbol_name(op)), true});
  LLVMSetAlignment(global, array_alignment(op));
  // Zeros take no room in the file, unless they are constant.
  LLVMSetGlobalConstant(global, op_attr(op, "constant") && !LLVMIsNull(contents));
  return global;
}

// What the globals reached so far take.
typedef struct {
  int64_t bytes, splat_bytes;
} Footprint;

static bool is_nonzero_splat(const Attr *initial) {
  return initial && initial->kind == ATTR_DENSE && dense_is_splat(initial) && dense_element(initial, 0);
}

static bool add_to_footprint(Translator *t, const Op *op, int64_t count, int64_t size, Footprint *footprint) {
  if (count == DYNAMIC || count > (MAX_GLOBAL_BYTES - footprint->bytes) / size)
    return diag_error(t->context->diags, op->loc, "with '@%s', the globals take more than %d MiB", symbol_name(op),
                      MAX_GLOBAL_BYTES >> 20);
  footprint->bytes += count * size;
  if (count && is_nonzero_splat(op_attr(op, "initial_value"))) footprint->splat_bytes += count * size;
  if (footprint->splat_bytes > MAX_SPLAT_BYTES)
    return diag_error(
        t->context->diags, op->loc,
        "with this one, the constants that repeat a value take more than %d MiB; fill an array at run time instead",
        MAX_SPLAT_BYTES >> 20);
  return true;
}

static bool reach_global(Translator *t, const Op *op, Footprint *footprint) {
  if (lies_in_weights(t, op)) return reach_weights(t, op);
  int64_t count = type_element_count(global_type(op)), size = element_bytes(global_type(op)->element);
  bool takes_room = !op_attr(op, MARK_SHARED) || !t->is_for_jit || !global_weights(op);
  if (takes_room && !add_to_footprint(t, op, count, size, footprint)) return false;
  const char *name = intern_string(t->context, symbol_name(op));
  if (!map_get(&t->globals, name)) map_put(&t->globals, name, define_global(t, op, count * size));
  map_put(&t->definitions, op, map_get(&t->globals, name));
  return true;
}

// It is not allocated, so a caller may pass `allocated` to `free` as for any other result.
void translate_get_global(Translator *t, const Op *op) {
  const Op *symbol = referenced_symbol(t, op);
  Ir global = lies_in_weights(t, symbol) ? weights_address(t, symbol) : map_get(&t->definitions, symbol);
  bind_memref(t, op_result(op, 0), (Memref){.allocated = LLVMConstNull(t->ptr), .aligned = global});
}

// Functions

enum { PARAMETER_THREAD, PARAMETER_RESULTS, LEADING_PARAMETERS };
enum { UNCHECKED_FRAME_BYTES = 8 << 10 }; // Any thread has this much stack left.

static LLVMTypeRef results_type(Translator *t, const Op *func) {
  return llvm_struct(t, func_type(func)->results, func_type(func)->result_count);
}

static LLVMTypeRef body_type(Translator *t, const Op *func) {
  const Type *type = func_type(func);
  int count = LEADING_PARAMETERS + type->input_count;
  LLVMTypeRef *parameters = ARENA_NEW(t->arena, LLVMTypeRef, count);
  parameters[PARAMETER_THREAD] = parameters[PARAMETER_RESULTS] = t->ptr;
  for (int i = 0; i < type->input_count; i++) parameters[LEADING_PARAMETERS + i] = llvm_type(t, type->inputs[i]);
  return LLVMFunctionType(t->i32, parameters, count, false);
}

static Ir declare_body(Translator *t, const Op *func) {
  return ir_internal_function(t, arena_printf(t->arena, "sair.body.%s", symbol_name(func)), body_type(t, func));
}

bool is_part(const Translator *t, const Op *func) {
  return t->is_for_jit && func_is_external(func) && op_attr(func, MARK_GROUP);
}

Ir declare_part(Translator *t, const Op *func) {
  return LLVMAddFunction(t->module, arena_printf(t->arena, PART_PREFIX "%s", symbol_name(func)), body_type(t, func));
}

// Whether `func`, with all that it calls, has no more ops than are left in `budget`. A recursive one never has.
static bool fits(Translator *t, const Op *func, int *budget) {
  *budget -= 1 + ops_inside(t, func);
  if (*budget < 0 || is_part(t, func)) return false;
  WALK_OPS (op, func)
    if (op->kind == OP_CALL && !fits(t, referenced_symbol(t, op), budget)) return false;
  return true;
}

bool is_small(Translator *t, const Op *func) { return fits(t, func, &(int){MAX_INLINED_CALL_OPS}); }

bool calls_group(Translator *t, const Op *op) {
  const Op *callee = op->kind == OP_CALL ? referenced_symbol(t, op) : NULL;
  return callee && op_attr(callee, MARK_GROUP) && !is_small(t, callee) && !map_get(&t->callers, callee);
}

static void define_body(Translator *t, const Op *func) {
  Ir function = map_get(&t->definitions, func);
  Frame frame = {.op = func, .thread = LLVMGetParam(function, PARAMETER_THREAD), .op_count = ops_inside(t, func)};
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

void translate_return(Translator *t, const Op *op) {
  LLVMTypeRef type = results_type(t, op_parent(op));
  for (int i = 0; i < op->operand_count; i++)
    ir_store_field(t, type, LLVMGetParam(t->frame->function, PARAMETER_RESULTS), i, operand_ir(t, op, i));
  LLVMBuildBr(t->builder, t->frame->exit);
}

// LLVM promotes each slot by a search of the whole function. So the calls of one callee share theirs, and each clears
// it first, which ends the search backwards.
static Ir results_slot(Translator *t, const Op *callee) {
  Map *slots = &t->frame->results_slots;
  LLVMTypeRef packed = results_type(t, callee);
  if (!map_get(slots, callee)) map_put(slots, callee, frame_slot(t, packed));
  for (int i = 0; i < func_type(callee)->result_count; i++)
    ir_store_field(t, packed, map_get(slots, callee), i, LLVMGetUndef(LLVMStructGetTypeAtIndex(packed, i)));
  return map_get(slots, callee);
}

Ir *call_body(Translator *t, const Op *func, const Ir *arguments) {
  const Type *type = func_type(func);
  LLVMTypeRef packed = results_type(t, func);
  Ir *all = ARENA_NEW(t->arena, Ir, LEADING_PARAMETERS + type->input_count);
  all[PARAMETER_THREAD] = t->frame->thread;
  all[PARAMETER_RESULTS] = results_slot(t, func);
  for (int i = 0; i < type->input_count; i++) all[LEADING_PARAMETERS + i] = arguments[i];
  unwind_if(t, ir_call(t, map_get(&t->definitions, func), all, LEADING_PARAMETERS + type->input_count));
  Ir *results = ARENA_NEW(t->arena, Ir, type->result_count);
  for (int i = 0; i < type->result_count; i++) results[i] = ir_load_field(t, packed, all[PARAMETER_RESULTS], i);
  return results;
}

// Faults before a recursion overflows the stack. A small callee is no part of one.
static Ir *call_internal(Translator *t, const Op *call, const Op *callee, const Ir *arguments) {
  t->allocates |= is_part(t, callee);
  if (!is_small(t, callee) && !calls_group(t, call))
    fault_unless(t, frame_has_stack(t),
                 "calls are nested too deeply: they take over {0} MiB of stack, or all that this thread has",
                 IR_LIST(ir_index(t, MAX_CALL_STACK_BYTES >> 20)));
  if (burns_fuel(t, call)) fuel_hand_over(t);
  Ir *results = call_body(t, callee, arguments);
  if (burns_fuel(t, call)) fuel_take_back(t);
  return results;
}

void translate_call(Translator *t, const Op *call) {
  const Op *callee = referenced_symbol(t, call);
  if (op_attr(callee, MARK_AWAIT) && call->operand_count == 1 && op_operand(call, 0)->type->kind == TYPE_INDEX)
    translate_await(t, call);
  Ir *arguments = operand_irs(t, call, 0, call->operand_count);
  Ir *results = func_is_external(callee) && !is_part(t, callee) ? call_external(t, callee, arguments)
                                                                : call_internal(t, call, callee, arguments);
  for (int i = 0; i < call->result_count; i++) bind_ir(t, op_result(call, i), results[i]);
}

// The module

static void reach_function(Translator *t, Op *func, OpList *reached) {
  if (is_part(t, func) && !map_get(&t->definitions, func)) map_put(&t->definitions, func, declare_part(t, func));
  if (func_is_external(func) || map_get(&t->definitions, func)) return;
  map_put(&t->definitions, func, func);
  VEC_PUSH(t->arena, reached, func);
}

// Adds to `functions` all that they call, declares each, and defines the globals that they use or are public.
static bool reach_symbols(Translator *t, OpList *functions) {
  Footprint footprint = {0};
  FOR_EACH_OP (op, op_body(t->module_op))
    if (op->kind == OP_GLOBAL && !t->is_for_jit && symbol_is_public(op) && !is_imported(op) &&
        !reach_global(t, op, &footprint))
      return false;
  for (int i = 0; i < functions->count; i++) {
    const Op *func = functions->items[i];
    if (!check_translatable(t->context, func)) return false;
    map_put(&t->definitions, func, declare_body(t, func));
    WALK_OPS (op, func) {
      if (op->kind != OP_CALL && op->kind != OP_GET_GLOBAL) continue;
      Op *symbol = referenced_symbol(t, op);
      if (is_imported(symbol) && symbol_is_reserved(symbol_name(symbol)))
        return diag_error(t->context->diags, symbol->loc,
                          "cannot import '%s': the object needs that name for something else", symbol_name(symbol));
      if (op->kind == OP_CALL) {
        map_put(&t->called, symbol, op);
        map_put(&t->callers, func, op);
        reach_function(t, symbol, functions);
      } else if (!map_get(&t->definitions, symbol) && !reach_global(t, symbol, &footprint)) {
        return false;
      }
    }
  }
  return true;
}

bool translate_module(Translator *t, Op *module, const char *jit_entry, OpList *exported) {
  IdCounts counts = op_number(module);
  t->module_op = module;
  t->op_count = counts.ops;
  t->bindings = ARENA_NEW(t->arena, Binding, counts.values);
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
