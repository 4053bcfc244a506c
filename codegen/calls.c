// Calls, within the module and across its edge.
//
// Inside, every function has one private convention and an internal name, so that no name of the user's can be taken
// for the C library's:
//   func.func @f(%a: f32) -> f32   →   define internal i32 @sair.body.f(ptr %thread, ptr %results, float %a)
// Entries and external functions follow MLIR's conventions, so values change their form as they cross to and from C.
#include "codegen/instructions.h"

#include <string.h>

// The conventions of C

static bool is_unranked(const Type *type) { return type->kind == TYPE_MEMREF && type->rank == UNRANKED; }

static LLVMTypeRef outside_type(Translator *t, const Type *type) {
  if (is_unranked(type)) return LLVMStructTypeInContext(t->llvm, (LLVMTypeRef[]){t->i64, t->ptr}, 2, false);
  // A `bf16` travels in a vector register, as an `f16` does, whose type LLVM can move without a library.
  return type->kind == TYPE_BF16 ? LLVMHalfTypeInContext(t->llvm) : llvm_type(t, type);
}

LLVMTypeRef outside_results_type(Translator *t, const Type *function) {
  if (!function->result_count) return t->no_type;
  LLVMTypeRef *fields = ARENA_NEW(t->arena, LLVMTypeRef, function->result_count);
  for (int i = 0; i < function->result_count; i++) fields[i] = outside_type(t, function->results[i]);
  return function->result_count == 1 ? fields[0]
                                     : LLVMStructTypeInContext(t->llvm, fields, function->result_count, false);
}

static bool returns_through_pointer(const Type *function, Convention convention) {
  if (convention == CONVENTION_DEFAULT || !function->result_count) return false;
  return convention != CONVENTION_C_INTERFACE || function->result_count > 1 ||
         function->results[0]->kind == TYPE_MEMREF;
}

// LLVM would return so many results through a hidden pointer on any target. An entry declares that pointer itself,
// which is the same to its caller, and spares LLVM a copy that takes it quadratic time.
static bool has_hidden_room(const Type *function, Convention convention) {
  enum { MAX_RESULT_REGISTERS = 16 };
  return convention == CONVENTION_DEFAULT && function->result_count > MAX_RESULT_REGISTERS;
}

bool entry_takes_room(const Type *function, Convention convention) {
  return returns_through_pointer(function, convention) || has_hidden_room(function, convention);
}

// The number of fields of a struct or an array; 0 for a scalar or a vector.
static int part_count(LLVMTypeRef type) {
  if (LLVMGetTypeKind(type) == LLVMArrayTypeKind) return (int)LLVMGetArrayLength2(type);
  return LLVMGetTypeKind(type) == LLVMStructTypeKind ? (int)LLVMCountStructElementTypes(type) : 0;
}

static LLVMTypeRef part_type(LLVMTypeRef type, int index) {
  return LLVMGetTypeKind(type) == LLVMArrayTypeKind ? LLVMGetElementType(type) : LLVMStructGetTypeAtIndex(type, index);
}

static bool is_passed_in_memory(LLVMTypeRef type, Convention convention) {
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) return convention == CONVENTION_VERSION;
  return part_count(type) && convention != CONVENTION_DEFAULT;
}

bool is_unsigned_at(const Op *func, const char *list, int index) {
  const Attr *attrs = op_attr(func, list);
  return attrs && index < attrs->count &&
         (dict_get(attrs->items[index], "llvm.zeroext") || dict_get(attrs->items[index], "sair.unsigned"));
}

// C expects a narrow integer to arrive extended. Returns the attribute that says how, or null for another type.
static LLVMAttributeRef extension(Translator *t, const Op *func, const char *list, int index, LLVMTypeRef type) {
  if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) >= 32) return NULL;
  const Attr *attrs = op_attr(func, list);
  bool is_signed = attrs && index < attrs->count && dict_get(attrs->items[index], "llvm.signext");
  return ir_attribute(t, is_signed || (type != t->i1 && !is_unsigned_at(func, list, index)) ? "signext" : "zeroext", 0);
}

typedef VEC(LLVMTypeRef) LlvmTypeList;

static void add_parameters(Translator *t, LlvmTypeList *parameters, Convention convention, LLVMTypeRef type) {
  if (part_count(type) && convention == CONVENTION_DEFAULT)
    for (int i = 0; i < part_count(type); i++) add_parameters(t, parameters, convention, part_type(type, i));
  else
    VEC_PUSH(t->arena, parameters, is_passed_in_memory(type, convention) ? t->ptr : type);
}

const Type *entry_type(Translator *t, const Op *func) {
  return t->is_for_jit ? func_type(func) : func_outside_type(t->context, func);
}

Ir declare_entry(Translator *t, const Op *func, Convention convention, const char *name) {
  const Type *function = entry_type(t, func);
  if (convention == CONVENTION_JIT)
    return LLVMAddFunction(t->module, name,
                           LLVMFunctionType(t->i32, (LLVMTypeRef[]){t->ptr, t->ptr, t->ptr}, 3, false));
  LlvmTypeList parameters = {0};
  LLVMTypeRef result = outside_results_type(t, function);
  if (entry_takes_room(function, convention)) {
    VEC_PUSH(t->arena, &parameters, t->ptr);
    result = t->no_type;
  }
  if (convention == CONVENTION_CHECKED || convention == CONVENTION_VERSION) {
    VEC_PUSH(t->arena, &parameters, t->ptr);
    result = t->i32;
  }
  for (int i = 0; i < function->input_count; i++)
    add_parameters(t, &parameters, convention, outside_type(t, function->inputs[i]));
  Ir entry = LLVMAddFunction(t->module, name, LLVMFunctionType(result, parameters.items, parameters.count, false));
  LLVMAttributeRef extended = extension(t, func, "res_attrs", 0, result);
  if (extended) LLVMAddAttributeAtIndex(entry, LLVMAttributeReturnIndex, extended);
  if (has_hidden_room(function, convention)) {
    unsigned sret = LLVMGetEnumAttributeKindForName("sret", strlen("sret"));
    LLVMAddAttributeAtIndex(entry, 1, LLVMCreateTypeAttribute(t->llvm, sret, outside_results_type(t, function)));
  }
  return entry;
}

void pass_argument(Translator *t, IrList *arguments, Convention convention, Ir outside) {
  LLVMTypeRef type = LLVMTypeOf(outside);
  if (is_passed_in_memory(type, convention)) {
    VEC_PUSH(t->arena, arguments, frame_slot(t, type));
    LLVMBuildStore(t->builder, outside, VEC_LAST(*arguments));
  } else if (part_count(type)) {
    for (int i = 0; i < part_count(type); i++) pass_argument(t, arguments, convention, ir_field(t, outside, i));
  } else {
    VEC_PUSH(t->arena, arguments, outside);
  }
}

static Ir take_parts(Translator *t, int *next, LLVMTypeRef type) {
  if (!part_count(type)) return LLVMGetParam(t->frame->function, (*next)++);
  Ir whole = LLVMGetPoison(type);
  for (int i = 0; i < part_count(type); i++)
    whole = LLVMBuildInsertValue(t->builder, whole, take_parts(t, next, part_type(type, i)), i, "");
  return whole;
}

// Loads field by field, so that LLVM can drop the fields that are not needed.
static Ir load_parts(Translator *t, LLVMTypeRef type, Ir address) {
  if (!part_count(type)) return ir_load(t, type, address);
  Ir whole = LLVMGetPoison(type);
  for (int i = 0; i < part_count(type); i++) {
    Ir part = LLVMBuildGEP2(t->builder, type, address, IR_LIST(ir_i32(t, 0), ir_i32(t, i)), "");
    whole = LLVMBuildInsertValue(t->builder, whole, load_parts(t, part_type(type, i), part), i, "");
  }
  return whole;
}

// Takes an argument from the JIT's list of addresses, where an integer fills a whole word.
static Ir take_listed(Translator *t, int index, const Type *type) {
  Ir address = ir_load(t, t->ptr, ir_element_at(t, t->ptr, LLVMGetLastParam(t->frame->function), ir_index(t, index)));
  if (type_is_integer(type)) return ir_resize(t, ir_load(t, t->i64, address), outside_type(t, type), true);
  return load_parts(t, outside_type(t, type), address);
}

Ir take_parameter(Translator *t, int *next, Convention convention, const Type *type) {
  if (convention == CONVENTION_JIT) return take_listed(t, (*next)++, type);
  LLVMTypeRef outside = outside_type(t, type);
  if (!is_passed_in_memory(outside, convention)) return take_parts(t, next, outside);
  return load_parts(t, outside, LLVMGetParam(t->frame->function, (*next)++));
}

// Unranked memrefs

static Ir descriptor_word(Translator *t, Ir descriptor, Ir skipped, int word) {
  return ir_element_at(t, t->i64, descriptor, ir_add(t, skipped, ir_index(t, word)));
}

// All sizes are stored before any stride, which overwrites those past the rank.
static Ir describe_unranked(Translator *t, const Type *type, Ir inside, bool outlives) {
  MemrefParts memref = memref_unpack(t, type, inside);
  LLVMTypeRef room = descriptor_type(t, MAX_RANK);
  Ir descriptor = outlives ? ir_call_import(t, "malloc", t->ptr, IR_LIST(LLVMSizeOf(room))) : frame_slot(t, room);
  if (outlives) fault_unless(t, LLVMBuildIsNotNull(t->builder, descriptor, ""), "out of memory", NULL, 0);
  Ir head[] = {memref.allocated, memref.aligned, memref.offset}, none = ir_index(t, 0);
  for (int i = 0; i < COUNT_OF(head); i++) LLVMBuildStore(t->builder, head[i], descriptor_word(t, descriptor, none, i));
  int count = LLVMIsAConstantInt(memref.rank) ? (int)LLVMConstIntGetSExtValue(memref.rank) : MAX_RANK;
  for (int dim = 0; dim < count; dim++)
    LLVMBuildStore(t->builder, memref.sizes[dim], descriptor_word(t, descriptor, none, DESCRIPTOR_SIZES + dim));
  for (int dim = 0; dim < count; dim++)
    LLVMBuildStore(t->builder, memref.strides[dim],
                   descriptor_word(t, descriptor, memref.rank, DESCRIPTOR_SIZES + dim));
  Ir outside = LLVMBuildInsertValue(t->builder, LLVMGetPoison(outside_type(t, type)), memref.rank, 0, "");
  return LLVMBuildInsertValue(t->builder, outside, descriptor, 1, "");
}

// A size or a stride. It is 1 past the rank, where the descriptor has ended.
static Ir load_extent(Translator *t, Ir descriptor, Ir rank, Ir skipped, int dim) {
  Ir exists = ir_compare_int(t, LLVMIntSGT, rank, dim);
  Ir address = ir_select(t, exists, descriptor_word(t, descriptor, skipped, DESCRIPTOR_SIZES + dim), descriptor);
  return ir_select(t, exists, ir_load(t, t->i64, address), ir_index(t, 1));
}

static Ir read_unranked(Translator *t, const Type *type, Ir outside) {
  Ir rank = ir_field(t, outside, 0), descriptor = ir_field(t, outside, 1);
  fault_unless(t, ir_compare_int(t, LLVMIntULE, rank, MAX_RANK), "an array has rank {0}, but the limit is {1}",
               IR_LIST(rank, ir_index(t, MAX_RANK)));
  Ir head = ir_load(t, descriptor_type(t, 0), descriptor);
  MemrefParts memref = memref_unpack(t, &(Type){.kind = TYPE_MEMREF}, head);
  memref.rank = rank;
  for (int dim = 0; dim < MAX_RANK; dim++) {
    memref.sizes[dim] = load_extent(t, descriptor, rank, ir_index(t, 0), dim);
    memref.strides[dim] = load_extent(t, descriptor, rank, rank, dim);
  }
  return memref_pack(t, type, &memref);
}

// Complex memrefs

static bool is_complex_memref(const Type *type) { return type->kind == TYPE_MEMREF && type_is_complex(type->element); }

// Only the rank of this type is used.
static Type type_of_parts(const Type *type) {
  return (Type){.kind = TYPE_MEMREF, .rank = is_unranked(type) ? UNRANKED : type->rank + 1};
}

// `shift` turns a count of complex numbers into a count of parts, or back.
static void convert_units(Translator *t, MemrefParts *memref, int rank, LLVMOpcode shift) {
  memref->offset = LLVMBuildBinOp(t->builder, shift, memref->offset, ir_index(t, 1), "");
  for (int dim = 0; dim < rank; dim++)
    memref->strides[dim] = LLVMBuildBinOp(t->builder, shift, memref->strides[dim], ir_index(t, 1), "");
}

static Ir join_parts(Translator *t, const Type *type, Ir inside) {
  Type parts = type_of_parts(type);
  MemrefParts memref = memref_unpack(t, &parts, inside);
  memref.rank = ir_add(t, memref.rank, ir_index(t, -1));
  convert_units(t, &memref, stored_rank(type), LLVMAShr);
  return memref_pack(t, type, &memref);
}

static Ir split_parts(Translator *t, const Type *type, Ir whole) {
  Type parts = type_of_parts(type);
  MemrefParts memref = memref_unpack(t, type, whole);
  if (is_unranked(type))
    fault_unless(t, ir_compare_int(t, LLVMIntULT, memref.rank, MAX_RANK),
                 "a complex array has rank {0}, but the limit is {1}", IR_LIST(memref.rank, ir_index(t, MAX_RANK - 1)));
  convert_units(t, &memref, stored_rank(type), LLVMShl);
  for (int dim = 0; dim < stored_rank(&parts); dim++) {
    Ir is_last = ir_compare_int(t, LLVMIntEQ, memref.rank, dim), two = ir_index(t, 2), one = ir_index(t, 1);
    memref.sizes[dim] = dim < stored_rank(type) ? ir_select(t, is_last, two, memref.sizes[dim]) : two;
    memref.strides[dim] = dim < stored_rank(type) ? ir_select(t, is_last, one, memref.strides[dim]) : one;
  }
  memref.rank = ir_add(t, memref.rank, ir_index(t, 1));
  return memref_pack(t, &parts, &memref);
}

Ir value_to_outside(Translator *t, const Type *type, Ir inside, bool outlives) {
  if (is_complex_memref(type)) inside = join_parts(t, type, inside);
  if (is_unranked(type)) return describe_unranked(t, type, inside, outlives);
  return type->kind == TYPE_BF16 ? ir_cast(t, LLVMBitCast, inside, outside_type(t, type)) : inside;
}

Ir value_to_inside(Translator *t, const Type *type, Ir outside) {
  if (is_unranked(type)) outside = read_unranked(t, type, outside);
  if (is_complex_memref(type)) return split_parts(t, type, outside);
  return type->kind == TYPE_BF16 ? ir_cast(t, LLVMBitCast, outside, llvm_type(t, type)) : outside;
}

// External functions

const char *literal_symbol(Translator *t, const char *name) {
  return *name == '\1' || !strncmp(name, "llvm.", 5) ? arena_printf(t->arena, "\1%s", name) : name;
}

static Ir *call_external(Translator *t, const Op *func, const Ir *arguments) {
  const Type *type = func_outside_type(t->context, func);
  Convention convention = op_attr(func, "llvm.emit_c_interface") ? CONVENTION_C_INTERFACE : CONVENTION_DEFAULT;
  const char *prefix = convention == CONVENTION_DEFAULT ? "" : C_INTERFACE_PREFIX;
  const char *name = literal_symbol(t, arena_printf(t->arena, "%s%s", prefix, symbol_name(func)));
  LLVMTypeRef returned = outside_results_type(t, type);
  Ir room = returns_through_pointer(type, convention) ? frame_slot(t, returned) : NULL;

  IrList passed = {0};
  if (room) VEC_PUSH(t->arena, &passed, room);
  int *ends = ARENA_NEW(t->arena, int, type->input_count);
  for (int i = 0; i < type->input_count; i++) {
    pass_argument(t, &passed, convention, value_to_outside(t, type->inputs[i], arguments[i], false));
    ends[i] = passed.count;
  }
  Ir call = ir_call_import(t, name, room ? t->no_type : returned, passed.items, passed.count);
  for (int i = 0; i < type->input_count; i++) {
    LLVMAttributeRef extended = extension(t, func, "arg_attrs", i, LLVMTypeOf(arguments[i]));
    if (extended && type_is_integer(type->inputs[i])) LLVMAddCallSiteAttribute(call, ends[i], extended);
  }

  Ir packed = room ? ir_load(t, returned, room) : call, *results = ARENA_NEW(t->arena, Ir, type->result_count);
  for (int i = 0; i < type->result_count; i++) {
    Ir outside = type->result_count > 1 ? ir_field(t, packed, i) : packed;
    results[i] = value_to_inside(t, type->results[i], outside);
    if (is_unranked(type->results[i])) ir_call_import(t, "free", t->no_type, IR_LIST(ir_field(t, outside, 1)));
  }
  return results;
}

// Functions of the module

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

Ir declare_body(Translator *t, const Op *func) {
  return ir_internal_function(t, arena_printf(t->arena, "sair.body.%s", symbol_name(func)), body_type(t, func));
}

Ir declare_part(Translator *t, const Op *func) {
  return LLVMAddFunction(t->module, arena_printf(t->arena, PART_PREFIX "%s", symbol_name(func)), body_type(t, func));
}

void translate_return(Translator *t, const Op *op) {
  LLVMTypeRef type = results_type(t, op_parent(op));
  for (int i = 0; i < op->operand_count; i++)
    ir_store_field(t, type, LLVMGetParam(t->frame->function, PARAMETER_RESULTS), i, operand_ir(t, op, i));
  LLVMBuildBr(t->builder, t->frame->exit);
}

// LLVM promotes each stack slot by a search of the whole function. So the calls of one callee share a slot, and each
// clears it first, which ends the backward search.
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

// Faults before a recursion overflows the stack. A small callee is never part of a recursion.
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

// Waits for an earlier iteration of an ordered loop. Only the outermost parallel loop has threads to wait for.
static void translate_await(Translator *t, const Op *call) {
  const Op *loop = op_enclosing(call, OP_PARALLEL);
  if (t->machine->threads != 1 && loop && !op_enclosing(loop, OP_PARALLEL))
    unwind_if(t, CALL_SUPPORT(t, "sair.pool_await", t->frame->thread, value_ir(t, op_source(call))));
}

void translate_call(Translator *t, const Op *call) {
  const Op *callee = referenced_by(&t->symbols, call);
  if (op_attr(callee, MARK_AWAIT) && call->operand_count == 1 && op_source(call)->type->kind == TYPE_INDEX)
    translate_await(t, call);
  Ir *arguments = operand_irs(t, call, 0, call->operand_count);
  Ir *results = func_is_external(callee) && !is_part(t, callee) ? call_external(t, callee, arguments)
                                                                : call_internal(t, call, callee, arguments);
  for (int i = 0; i < call->result_count; i++) bind_ir(t, op_result(call, i), results[i]);
}
