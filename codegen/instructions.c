// A thin layer over LLVM's builder, so that the translation reads like the code that it emits: constants and splats,
// calls, annotations, stack slots, branches and counted loops.
#include "codegen/instructions.h"

#include <assert.h>
#include <string.h>

bool ir_equals(Ir ir, int64_t value) { return LLVMIsAConstantInt(ir) && LLVMConstIntGetSExtValue(ir) == value; }

int ir_lanes(Ir ir) {
  LLVMTypeRef type = LLVMTypeOf(ir);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 0;
}

LLVMTypeRef ir_type_like(Ir model, LLVMTypeRef element) {
  return ir_lanes(model) ? LLVMVectorType(element, ir_lanes(model)) : element;
}

LLVMTypeRef ir_element_type(Ir ir) { return ir_lanes(ir) ? LLVMGetElementType(LLVMTypeOf(ir)) : LLVMTypeOf(ir); }

Ir ir_int_like(Translator *t, Ir model, int64_t value) {
  return ir_splat(t, LLVMConstInt(ir_element_type(model), value, true), ir_lanes(model));
}

Ir ir_float_like(Translator *t, Ir model, double value) {
  return ir_splat(t, LLVMConstReal(ir_element_type(model), value), ir_lanes(model));
}

Ir ir_splat(Translator *t, Ir scalar, int lanes) {
  if (!lanes) return scalar;
  Ir nothing = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), lanes));
  Ir first = LLVMBuildInsertElement(t->builder, nothing, scalar, ir_index(t, 0), "");
  return LLVMBuildShuffleVector(t->builder, first, nothing, LLVMConstNull(LLVMVectorType(t->i32, lanes)), "");
}

Ir ir_iota(Translator *t, LLVMTypeRef element, int lanes) {
  Ir *numbers = ARENA_NEW(t->arena, Ir, lanes);
  for (int i = 0; i < lanes; i++) numbers[i] = LLVMConstInt(element, i, false);
  return LLVMConstVector(numbers, lanes);
}

Ir ir_shuffle(Translator *t, Ir a, Ir b, const int64_t *choices, int64_t count) {
  Ir *mask = ARENA_NEW(t->arena, Ir, count);
  for (int64_t i = 0; i < count; i++) mask[i] = ir_i32(t, choices[i]);
  return LLVMBuildShuffleVector(t->builder, a, b ? b : LLVMGetPoison(LLVMTypeOf(a)), LLVMConstVector(mask, count), "");
}

Ir ir_slice(Translator *t, Ir vector, int64_t first, int64_t count) {
  int64_t *choices = ARENA_NEW(t->arena, int64_t, count);
  for (int64_t i = 0; i < count; i++) choices[i] = (first + i) % ir_lanes(vector);
  return count == ir_lanes(vector) && !first ? vector : ir_shuffle(t, vector, NULL, choices, count);
}

Ir ir_string(Translator *t, const char *string) {
  string = intern_string(t->context, string);
  Ir global = map_get(&t->strings, string);
  if (!global) map_put(&t->strings, string, global = LLVMBuildGlobalString(t->builder, string, "sair.text"));
  return global;
}

Ir ir_add(Translator *t, Ir a, Ir b) {
  if (ir_equals(a, 0)) return b;
  return ir_equals(b, 0) ? a : ir_binary(t, LLVMAdd, a, b);
}

Ir ir_mul(Translator *t, Ir a, Ir b) {
  if (ir_equals(a, 0) || ir_equals(b, 1)) return a;
  return ir_equals(b, 0) || ir_equals(a, 1) ? b : ir_binary(t, LLVMMul, a, b);
}

Ir ir_trip_count(Translator *t, Ir lower, Ir upper, Ir step) {
  Ir last = ir_binary_int(t, LLVMSub, ir_binary(t, LLVMSub, upper, lower), 1);
  Ir count = ir_binary_int(t, LLVMAdd, ir_binary(t, LLVMUDiv, last, step), 1);
  return ir_select(t, ir_compare(t, LLVMIntSLT, lower, upper), count, ir_int_like(t, count, 0));
}

// Calls

Ir ir_call(Translator *t, Ir function, Ir *arguments, int count) {
  return LLVMBuildCall2(t->builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
}

Ir ir_call_import(Translator *t, const char *name, LLVMTypeRef result, Ir *arguments, int count) {
  LLVMTypeRef *parameters = ARENA_NEW(t->arena, LLVMTypeRef, count);
  for (int i = 0; i < count; i++) parameters[i] = LLVMTypeOf(arguments[i]);
  LLVMTypeRef type = LLVMFunctionType(result, parameters, count, false);
  Ir function = LLVMGetNamedFunction(t->module, name);
  if (!function) function = LLVMAddFunction(t->module, name, type);
  Ir call = LLVMBuildCall2(t->builder, type, function, arguments, count, "");
  // LLVM would fold `sinf` of a constant to other bits than the library's.
  LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, ir_attribute(t, "nobuiltin", 0));
  return call;
}

Ir ir_intrinsic(Translator *t, const char *name, LLVMTypeRef *overloads, int overload_count, Ir *arguments, int count) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  assert(id);
  return ir_call(t, LLVMGetIntrinsicDeclaration(t->module, id, overloads, overload_count), arguments, count);
}

Ir ir_simple_intrinsic(Translator *t, const char *name, Ir *arguments, int count) {
  return ir_intrinsic(t, name, (LLVMTypeRef[]){LLVMTypeOf(arguments[0])}, 1, arguments, count);
}

Ir call_support(Translator *t, const char *name, Ir *arguments, int count) {
  LLVMTypeRef result = NULL;
#define AS_TEST(function, type) \
  if (!strcmp(name, SUPPORT_PREFIX #function)) result = t->type;
  EMBEDDED_FUNCTIONS(AS_TEST)
  assert(result);
  return ir_call_import(t, name, result, arguments, count);
}

static Ir call_pure(Translator *t, const char *name, Ir *arguments, int count) {
  Ir call = ir_call_import(t, name, LLVMTypeOf(arguments[0]), arguments, count);
  LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, ir_attribute(t, "memory", 0));
  LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, ir_attribute(t, "nounwind", 0));
  LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, ir_attribute(t, "willreturn", 0));
  return call;
}

// This is a loop over lanes in memory. A separate call for each lane would spill the same vectors, and take longer to
// compile.
Ir ir_call_per_lane(Translator *t, const char *name, Ir *arguments, int count) {
  if (!ir_lanes(arguments[0])) return call_pure(t, name, arguments, count);
  LLVMTypeRef vector = LLVMTypeOf(arguments[0]), element = LLVMGetElementType(vector);
  Ir *slots = ARENA_NEW(t->arena, Ir, count), *lanes = ARENA_NEW(t->arena, Ir, count);
  for (int i = 0; i < count; i++) LLVMBuildStore(t->builder, arguments[i], slots[i] = frame_slot(t, vector));
  IrLoop loop = ir_loop_begin(t, ir_index(t, 0), ir_index(t, ir_lanes(arguments[0])));
  for (int i = 0; i < count; i++) lanes[i] = ir_load(t, element, ir_element_at(t, element, slots[i], loop.index));
  Ir result = call_pure(t, name, lanes, count);
  LLVMBuildStore(t->builder, result, ir_element_at(t, element, slots[0], loop.index));
  ir_loop_end(t, &loop, ir_index(t, 1));
  return ir_load(t, vector, slots[0]);
}

// Annotations, functions and blocks

LLVMMetadataRef ir_metadata_string(Translator *t, const char *string) {
  return LLVMMDStringInContext2(t->llvm, string, strlen(string));
}

void ir_set_metadata(Translator *t, Ir instruction, const char *kind, LLVMMetadataRef node) {
  LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(t->llvm, kind, strlen(kind)),
                  LLVMMetadataAsValue(t->llvm, node));
}

void ir_set_odds(Translator *t, Ir branch, int odds) {
  LLVMMetadataRef weights[] = {ir_metadata_string(t, "branch_weights"), LLVMValueAsMetadata(ir_i32(t, odds)),
                               LLVMValueAsMetadata(ir_i32(t, 1))};
  ir_set_metadata(t, branch, "prof", LLVMMDNodeInContext2(t->llvm, weights, COUNT_OF(weights)));
}

LLVMAttributeRef ir_attribute(Translator *t, const char *name, uint64_t value) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  assert(kind);
  return LLVMCreateEnumAttribute(t->llvm, kind, value);
}

void ir_mark_function(Translator *t, Ir function, const char *attribute) {
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, ir_attribute(t, attribute, 0));
}

Ir ir_internal_function(Translator *t, const char *name, LLVMTypeRef type) {
  Ir function = LLVMAddFunction(t->module, name, type);
  LLVMSetLinkage(function, LLVMInternalLinkage);
  return function;
}

LLVMBasicBlockRef ir_block(Translator *t, const char *name) {
  LLVMBasicBlockRef block = LLVMCreateBasicBlockInContext(t->llvm, name);
  LLVMInsertExistingBasicBlockAfterInsertBlock(t->builder, block);
  return block;
}

void ir_cut_block(Translator *t) {
  LLVMTypeRef type = LLVMFunctionType(t->no_type, NULL, 0, false);
  Ir nothing = LLVMGetInlineAsm(type, "", 0, "", 0, true, false, LLVMInlineAsmDialectATT, false);
  LLVMBasicBlockRef rest = ir_block(t, "rest");
  LLVMBuildCallBr(t->builder, type, nothing, rest, NULL, 0, NULL, 0, NULL, 0, "");
  ir_enter(t, rest);
}

Ir frame_slot(Translator *t, LLVMTypeRef type) {
  LLVMBasicBlockRef here = ir_here(t);
  ir_enter(t, t->frame->entry);
  Ir slot = LLVMBuildAlloca(t->builder, type, "");
  ir_enter(t, here);
  return slot;
}

Ir ir_phi(Translator *t, LLVMBasicBlockRef block, LLVMTypeRef type) {
  LLVMBasicBlockRef here = ir_here(t);
  ir_enter(t, block);
  Ir phi = LLVMBuildPhi(t->builder, type, "");
  ir_enter(t, here);
  return phi;
}

void ir_incoming(Translator *t, Ir phi, Ir ir) { LLVMAddIncoming(phi, &ir, (LLVMBasicBlockRef[]){ir_here(t)}, 1); }

LLVMBasicBlockRef ir_if_begin(Translator *t, Ir condition) {
  LLVMBasicBlockRef after = ir_block(t, "end"), then = ir_block(t, "then");
  LLVMBuildCondBr(t->builder, condition, then, after);
  ir_enter(t, then);
  return after;
}

void ir_if_end(Translator *t, LLVMBasicBlockRef after) {
  LLVMBuildBr(t->builder, after);
  ir_enter(t, after);
}

IrLoop ir_loop_begin(Translator *t, Ir lower, Ir upper) {
  IrLoop loop = {.upper = upper, .before = ir_here(t), .after = ir_block(t, "done")};
  loop.body = ir_block(t, "loop");
  loop.index = ir_phi(t, loop.body, t->i64);
  ir_incoming(t, loop.index, lower);
  LLVMBuildCondBr(t->builder, ir_compare(t, LLVMIntSLT, lower, upper), loop.body, loop.after);
  ir_enter(t, loop.body);
  return loop;
}

void ir_loop_end(Translator *t, IrLoop *loop, Ir step) {
  // Only a huge step can carry an index that the loop really reaches past the largest integer.
  bool is_small = LLVMIsAConstantInt(step) && LLVMConstIntGetSExtValue(step) <= INT32_MAX;
  Ir next = (is_small ? LLVMBuildNSWAdd : LLVMBuildAdd)(t->builder, loop->index, step, "");
  Ir goes_on = is_small ? ir_compare(t, LLVMIntSLT, next, loop->upper)
                        : ir_compare(t, LLVMIntULT, step, ir_binary(t, LLVMSub, loop->upper, loop->index));
  ir_incoming(t, loop->index, next);
  loop->last = ir_here(t);
  LLVMBuildCondBr(t->builder, goes_on, loop->body, loop->after);
  ir_enter(t, loop->after);
}
