// Short names for LLVM's instructions, calls, branches and counted loops. Each builds at the translator's position.
#pragma once

#include "codegen/translator.h"

// Expands to an array and its length.
#define IR_LIST(...) (Ir[]){__VA_ARGS__}, COUNT_OF(((Ir[]){__VA_ARGS__}))

static inline Ir ir_index(Translator *t, int64_t value) { return LLVMConstInt(t->i64, value, true); }
static inline Ir ir_i32(Translator *t, int64_t value) { return LLVMConstInt(t->i32, value, true); }
bool ir_equals(Ir ir, int64_t value);
// The number of lanes, or 0 for a scalar.
int ir_lanes(Ir ir);
LLVMTypeRef ir_element_type(Ir ir);
// `element`, or a vector of it as long as `model`.
LLVMTypeRef ir_type_like(Ir model, LLVMTypeRef element);
// A constant, or a splat, of the type of `model`.
Ir ir_int_like(Translator *t, Ir model, int64_t value);
Ir ir_float_like(Translator *t, Ir model, double value);
Ir ir_splat(Translator *t, Ir scalar, int lanes);
// The vector 0, 1, 2, … of this integer type.
Ir ir_iota(Translator *t, LLVMTypeRef element, int lanes);
// `b` may be null.
Ir ir_shuffle(Translator *t, Ir a, Ir b, const int64_t *choices, int64_t count);
// `count` lanes from `first` on, which start again at the end of the vector.
Ir ir_slice(Translator *t, Ir vector, int64_t first, int64_t count);
Ir ir_string(Translator *t, const char *string);

static inline Ir ir_binary(Translator *t, LLVMOpcode opcode, Ir a, Ir b) {
  return LLVMBuildBinOp(t->builder, opcode, a, b, "");
}
static inline Ir ir_binary_int(Translator *t, LLVMOpcode opcode, Ir a, int64_t b) {
  return ir_binary(t, opcode, a, ir_int_like(t, a, b));
}
static inline Ir ir_compare(Translator *t, LLVMIntPredicate predicate, Ir a, Ir b) {
  return LLVMBuildICmp(t->builder, predicate, a, b, "");
}
static inline Ir ir_compare_int(Translator *t, LLVMIntPredicate predicate, Ir a, int64_t b) {
  return ir_compare(t, predicate, a, ir_int_like(t, a, b));
}
static inline Ir ir_compare_floats(Translator *t, LLVMRealPredicate predicate, Ir a, Ir b) {
  return LLVMBuildFCmp(t->builder, predicate, a, b, "");
}
static inline Ir ir_is_nan(Translator *t, Ir x) { return ir_compare_floats(t, LLVMRealUNO, x, x); }
static inline Ir ir_select(Translator *t, Ir condition, Ir a, Ir b) {
  return LLVMBuildSelect(t->builder, condition, a, b, "");
}
// These casts take the element that is wanted, and keep the number of lanes.
static inline Ir ir_cast(Translator *t, LLVMOpcode opcode, Ir ir, LLVMTypeRef element) {
  return LLVMBuildCast(t->builder, opcode, ir, ir_type_like(ir, element), "");
}
static inline Ir ir_resize(Translator *t, Ir ir, LLVMTypeRef element, bool is_signed) {
  return LLVMBuildIntCast2(t->builder, ir, ir_type_like(ir, element), is_signed, "");
}
static inline Ir ir_field(Translator *t, Ir aggregate, int index) {
  return LLVMBuildExtractValue(t->builder, aggregate, index, "");
}
static inline Ir ir_load(Translator *t, LLVMTypeRef type, Ir address) {
  return LLVMBuildLoad2(t->builder, type, address, "");
}
static inline Ir ir_element_at(Translator *t, LLVMTypeRef type, Ir base, Ir index) {
  return LLVMBuildGEP2(t->builder, type, base, &index, 1, "");
}
static inline Ir ir_bytes_on(Translator *t, Ir base, size_t bytes) {
  return ir_element_at(t, t->i8, base, ir_index(t, (int64_t)bytes));
}
static inline Ir ir_load_field(Translator *t, LLVMTypeRef type, Ir record, int field) {
  return ir_load(t, LLVMStructGetTypeAtIndex(type, field), LLVMBuildStructGEP2(t->builder, type, record, field, ""));
}
static inline void ir_store_field(Translator *t, LLVMTypeRef type, Ir record, int field, Ir ir) {
  LLVMBuildStore(t->builder, ir, LLVMBuildStructGEP2(t->builder, type, record, field, ""));
}
// These two fold an operand of 0 or 1.
Ir ir_add(Translator *t, Ir a, Ir b);
Ir ir_mul(Translator *t, Ir a, Ir b);
// The number of iterations of a loop, whose step is positive.
Ir ir_trip_count(Translator *t, Ir lower, Ir upper, Ir step);

Ir ir_call(Translator *t, Ir function, Ir *arguments, int count);
// Calls a function that the linker finds, whose parameters have the types of the arguments.
Ir ir_call_import(Translator *t, const char *name, LLVMTypeRef result, Ir *arguments, int count);
Ir ir_intrinsic(Translator *t, const char *name, LLVMTypeRef *overloads, int overload_count, Ir *arguments, int count);
// For an intrinsic that is overloaded on the type of its first argument.
Ir ir_simple_intrinsic(Translator *t, const char *name, Ir *arguments, int count);
// Calls an intrinsic that is overloaded on the type of its first argument.
#define IR_INTRINSIC(t, name, ...) ir_simple_intrinsic(t, name, IR_LIST(__VA_ARGS__))
// Calls a pure scalar function on each lane of the arguments. Its result has the type of the first.
Ir ir_call_per_lane(Translator *t, const char *name, Ir *arguments, int count);

// Calls a function of embedded/. The JIT binds it to the library's own copy, and an object gets one linked in.
Ir call_support(Translator *t, const char *name, Ir *arguments, int count);
#define CALL_SUPPORT(t, name, ...) call_support(t, name, IR_LIST(__VA_ARGS__))
// The address of a field of the `Thread` that runs the current function.
#define THREAD_FIELD(t, field) ir_bytes_on(t, (t)->frame->thread, offsetof(Thread, field))

LLVMMetadataRef ir_metadata_string(Translator *t, const char *string);
void ir_set_metadata(Translator *t, Ir instruction, const char *kind, LLVMMetadataRef node);
// Says how many times a conditional branch is taken for each time that it is not.
void ir_set_odds(Translator *t, Ir branch, int odds);
LLVMAttributeRef ir_attribute(Translator *t, const char *name, uint64_t value);
void ir_mark_function(Translator *t, Ir function, const char *attribute);
Ir ir_internal_function(Translator *t, const char *name, LLVMTypeRef type);

static inline LLVMBasicBlockRef ir_here(Translator *t) { return LLVMGetInsertBlock(t->builder); }
static inline void ir_enter(Translator *t, LLVMBasicBlockRef block) { LLVMPositionBuilderAtEnd(t->builder, block); }
// A new block, right after the current one.
LLVMBasicBlockRef ir_block(Translator *t, const char *name);
// LLVM's back end takes quadratic time over a basic block. This ends one with a jump that costs no instruction, and
// that no pass removes.
void ir_cut_block(Translator *t);
// A stack slot of the current function.
Ir frame_slot(Translator *t, LLVMTypeRef type);

Ir ir_phi(Translator *t, LLVMBasicBlockRef block, LLVMTypeRef type);
// Gives `phi` its value for the edge from the current block.
void ir_incoming(Translator *t, Ir phi, Ir ir);

// What is built between these two runs if `condition` holds.
LLVMBasicBlockRef ir_if_begin(Translator *t, Ir condition);
void ir_if_end(Translator *t, LLVMBasicBlockRef after);

// A loop that tests before its first iteration and after each one.
typedef struct {
  Ir index, upper;
  LLVMBasicBlockRef before, body, last, after;
} IrLoop;
IrLoop ir_loop_begin(Translator *t, Ir lower, Ir upper);
void ir_loop_end(Translator *t, IrLoop *loop, Ir step);
