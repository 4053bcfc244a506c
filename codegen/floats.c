// Element-wise ops on floats. `f16` and `bf16` compute in `f32`. A wider value reaches them by rounding to odd first,
// which keeps in its last bit whether anything was lost, so that the second rounding gives what one alone would.
#include "codegen/instructions.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <string.h>

static bool is_short(const Type *type) { return type->bits == 16; }

// To `f32`, unless it is an `f64`.
static Ir widen(Translator *t, const Type *type, Ir x) {
  if (type->kind == TYPE_F16) return ir_cast(t, LLVMFPExt, x, t->f32);
  if (type->kind != TYPE_BF16) return x;
  return ir_cast(t, LLVMBitCast, ir_binary_int(t, LLVMShl, ir_resize(t, x, t->i32, false), 16), t->f32);
}

static Ir widen_fully(Translator *t, const Type *type, Ir x) {
  return type->kind == TYPE_F64 ? x : ir_cast(t, LLVMFPExt, widen(t, type, x), t->f64);
}

// The inverse of `widen`, to nearest even.
static Ir narrow(Translator *t, const Type *type, Ir x) {
  if (type->kind == TYPE_F16) return ir_cast(t, LLVMFPTrunc, x, llvm_type(t, type));
  if (type->kind != TYPE_BF16) return x;
  Ir bits = ir_cast(t, LLVMBitCast, x, t->i32);
  Ir is_odd = ir_binary_int(t, LLVMAnd, ir_binary_int(t, LLVMLShr, bits, 16), 1);
  Ir rounded = ir_add(t, ir_binary_int(t, LLVMAdd, bits, 0x7FFF), is_odd);
  Ir quiet = ir_binary_int(t, LLVMOr, bits, 0x400000);
  Ir chosen = ir_select(t, ir_is_nan(t, x), quiet, rounded);
  return ir_resize(t, ir_binary_int(t, LLVMLShr, chosen, 16), llvm_type(t, type), false);
}

// Given the float nearest to an exact value, the odd one of the two around that value.
static Ir make_odd(Translator *t, Ir nearest, LLVMTypeRef integer, Ir is_inexact, Ir is_too_large) {
  Ir bits = ir_cast(t, LLVMBitCast, nearest, integer);
  bits = ir_binary(t, LLVMSub, bits, ir_resize(t, is_too_large, integer, false));
  bits = ir_binary(t, LLVMOr, bits, ir_resize(t, is_inexact, integer, false));
  return LLVMBuildBitCast(t->builder, bits, LLVMTypeOf(nearest), "");
}

// The inverse of `widen_fully`.
static Ir narrow_fully(Translator *t, const Type *type, Ir x) {
  if (type->kind == TYPE_F64) return x;
  Ir single = ir_cast(t, LLVMFPTrunc, x, t->f32);
  if (!is_short(type)) return single;
  Ir back = ir_cast(t, LLVMFPExt, single, t->f64), magnitude = IR_INTRINSIC(t, "llvm.fabs", x);
  Ir is_too_large = ir_compare_floats(t, LLVMRealOGT, IR_INTRINSIC(t, "llvm.fabs", back), magnitude);
  return narrow(t, type, make_odd(t, single, t->i32, ir_compare_floats(t, LLVMRealONE, back, x), is_too_large));
}

// The product is exact in `f64`, and Knuth's two-sum gives the error of the sum.
static Ir short_fma(Translator *t, const Type *type, Ir *x) {
  Ir a = widen_fully(t, type, x[0]), b = widen_fully(t, type, x[1]), c = widen_fully(t, type, x[2]);
  Ir product = ir_binary(t, LLVMFMul, a, b), sum = ir_binary(t, LLVMFAdd, product, c);
  Ir from_c = ir_binary(t, LLVMFSub, sum, product);
  Ir lost = ir_binary(t, LLVMFSub, product, ir_binary(t, LLVMFSub, sum, from_c));
  Ir error = ir_binary(t, LLVMFAdd, lost, ir_binary(t, LLVMFSub, c, from_c));
  Ir zero = LLVMConstNull(LLVMTypeOf(sum)), is_inexact = ir_compare_floats(t, LLVMRealONE, error, zero);
  Ir is_too_large = ir_compare_floats(t, LLVMRealOLT, ir_binary(t, LLVMFMul, error, sum), zero);
  return narrow_fully(t, type, make_odd(t, sum, t->i64, is_inexact, is_too_large));
}

static const char *library_name(Translator *t, const char *name, const Type *type) {
  return intern_string(t->context, type->kind == TYPE_F64 ? name : arena_printf(t->arena, "%sf", name));
}

// LLVM's `minnum` may return either zero; the interpreter's puts -0 first.
static Ir extremum_of_numbers(Translator *t, bool is_least, Ir *x) {
  if (!t->machine->strict_fp) return IR_INTRINSIC(t, is_least ? "llvm.minnum" : "llvm.maxnum", x[0], x[1]);
  Ir a = ir_select(t, ir_is_nan(t, x[0]), x[1], x[0]), b = ir_select(t, ir_is_nan(t, x[1]), x[0], x[1]);
  return extremum(t, is_least, a, b);
}

bool calls_library(OpKind kind) {
  return kind == OP_REMF || (op_infos[kind].traits & APPROXIMATED) || kind == OP_FPOWI;
}

static Ir call_library(Translator *t, OpKind kind, const Type *type, Ir *x, int count) {
  assert(calls_library(kind));
  const char *name = op_infos[kind].name + strlen("math.");
  if (kind == OP_REMF || kind == OP_POWF) name = kind == OP_REMF ? "fmod" : "pow";
  return ir_call_per_lane(t, library_name(t, name, type), x, count);
}

static Ir compute_widened(Translator *t, OpKind kind, const Type *type, Ir *x, int count) {
  switch (kind) {
  case OP_ADDF: return ir_binary(t, LLVMFAdd, x[0], x[1]);
  case OP_SUBF: return ir_binary(t, LLVMFSub, x[0], x[1]);
  case OP_MULF: return ir_binary(t, LLVMFMul, x[0], x[1]);
  case OP_DIVF: return ir_binary(t, LLVMFDiv, x[0], x[1]);
  case OP_NEGF: return LLVMBuildFNeg(t->builder, x[0], "");
  case OP_ABSF: return IR_INTRINSIC(t, "llvm.fabs", x[0]);
  case OP_COPYSIGN: return IR_INTRINSIC(t, "llvm.copysign", x[0], x[1]);
  case OP_MINIMUMF:
  case OP_MAXIMUMF: return extremum(t, kind == OP_MINIMUMF, x[0], x[1]);
  case OP_MINNUMF:
  case OP_MAXNUMF: return extremum_of_numbers(t, kind == OP_MINNUMF, x);
  case OP_CEIL: return IR_INTRINSIC(t, "llvm.ceil", x[0]);
  case OP_FLOOR: return IR_INTRINSIC(t, "llvm.floor", x[0]);
  case OP_ROUND: return IR_INTRINSIC(t, "llvm.round", x[0]);
  case OP_ROUNDEVEN: return IR_INTRINSIC(t, "llvm.roundeven", x[0]);
  case OP_TRUNC: return IR_INTRINSIC(t, "llvm.trunc", x[0]);
  case OP_FMA: return IR_INTRINSIC(t, "llvm.fma", x[0], x[1], x[2]);
  case OP_SQRT: return IR_INTRINSIC(t, "llvm.sqrt", x[0]);
  case OP_RSQRT: return reciprocal_root(t, x[0]);
  default: return call_library(t, kind, type, x, count);
  }
}

Ir compute_float(Translator *t, OpKind kind, const Type *type, Ir *operands, int count) {
  if (kind == OP_FMA && is_short(type)) return short_fma(t, type, operands);
  Ir widened[3] = {0};
  for (int i = 0; i < count; i++) widened[i] = widen(t, type, operands[i]);
  return narrow(t, type, compute_widened(t, kind, type, widened, count));
}

Ir compare_floats(Translator *t, FloatPredicate predicate, const Type *type, Ir a, Ir b) {
  static const LLVMRealPredicate predicates[] = {LLVMRealPredicateFalse,
                                                 LLVMRealOEQ,
                                                 LLVMRealOGT,
                                                 LLVMRealOGE,
                                                 LLVMRealOLT,
                                                 LLVMRealOLE,
                                                 LLVMRealONE,
                                                 LLVMRealORD,
                                                 LLVMRealUEQ,
                                                 LLVMRealUGT,
                                                 LLVMRealUGE,
                                                 LLVMRealULT,
                                                 LLVMRealULE,
                                                 LLVMRealUNE,
                                                 LLVMRealUNO,
                                                 LLVMRealPredicateTrue};
  a = widen(t, type, a);
  return ir_compare_floats(t, predicates[predicate], a, widen(t, type, b));
}

Ir raise_to_integer(Translator *t, const Type *type, Ir base, Ir exponent) {
  base = widen_fully(t, type, base);
  exponent = ir_cast(t, LLVMSIToFP, exponent, t->f64);
  return narrow_fully(t, type, ir_call_per_lane(t, "pow", IR_LIST(base, exponent)));
}

// Rounds an `i64` that an `f64` cannot hold to odd, at its eleventh bit.
static Ir fit_double(Translator *t, Ir x, bool is_signed) {
  const int64_t exact = INT64_C(1) << 53, low = 0x7FF;
  Ir sticky = ir_binary_int(t, LLVMAdd, ir_binary_int(t, LLVMAnd, x, low), low);
  Ir rounded = ir_binary_int(t, LLVMAnd, ir_binary(t, LLVMOr, x, sticky), ~low);
  Ir magnitude = is_signed ? IR_INTRINSIC(t, "llvm.abs", x, LLVMConstNull(t->i1)) : x;
  return ir_select(t, ir_compare_int(t, LLVMIntULT, magnitude, exact), x, rounded);
}

// Before AVX-512, x86 converts 64-bit integers lane by lane. But they mostly fit 32 bits, which it does at once.
static bool prefers_words(const Translator *t, Ir x, const Type *integer) {
  return t->is_x86 && !t->machine->has_mask_registers && integer->bits == 64 && ir_lanes(x) > 2;
}

// What is built next runs unless all lanes fit. Returns the phi that `common` and its result go to.
static Ir rare_case_begin(Translator *t, Ir fits, Ir common) {
  enum { ODDS = 1000 };
  LLVMBasicBlockRef after = ir_block(t, "converted"), rare = ir_block(t, "wide");
  Ir phi = ir_phi(t, after, LLVMTypeOf(common)), all_fit = IR_INTRINSIC(t, "llvm.vector.reduce.and", fits);
  ir_incoming(t, phi, common);
  ir_set_odds(t, LLVMBuildCondBr(t->builder, all_fit, after, rare), ODDS);
  ir_enter(t, rare);
  return phi;
}

static Ir rare_case_end(Translator *t, Ir phi, Ir rare) {
  ir_incoming(t, phi, rare);
  ir_if_end(t, LLVMGetInstructionParent(phi));
  return phi;
}

static Ir float_from_words(Translator *t, const Type *to, Ir x) {
  Ir high = ir_binary_int(t, LLVMAnd, ir_binary_int(t, LLVMAdd, x, INT64_C(1) << 31), -(INT64_C(1) << 32));
  Ir fits = ir_compare_int(t, LLVMIntEQ, high, 0);
  Ir phi = rare_case_begin(t, fits, ir_cast(t, LLVMSIToFP, ir_resize(t, x, t->i32, true), llvm_type(t, to)));
  return rare_case_end(t, phi, ir_cast(t, LLVMSIToFP, x, llvm_type(t, to)));
}

static Ir float_from_integer(Translator *t, const Type *from, const Type *to, Ir x, bool is_signed) {
  LLVMOpcode opcode = is_signed ? LLVMSIToFP : LLVMUIToFP;
  if (!is_short(to) && is_signed && prefers_words(t, x, from)) return float_from_words(t, to, x);
  if (!is_short(to)) return ir_cast(t, opcode, x, llvm_type(t, to));
  // What an `f32` would round is infinite as an `f16` anyway.
  if (from->bits <= 24 || to->kind == TYPE_F16) return narrow(t, to, ir_cast(t, opcode, x, t->f32));
  if (from->bits > 53) x = fit_double(t, ir_resize(t, x, t->i64, is_signed), is_signed);
  return narrow_fully(t, to, ir_cast(t, opcode, x, t->f64));
}

// x86 has no conversion that saturates, and LLVM's stand-in goes lane by lane. This clamps to the floats that fit, and
// mends the result where the largest integer is not one of them. LLVM packs bytes and halves with saturation.
static Ir clamp_and_convert(Translator *t, const Type *to, Ir x, bool is_signed) {
  int digits = to->bits - is_signed, precision = ir_element_type(x) == t->f64 ? DBL_MANT_DIG : FLT_MANT_DIG;
  double limit = ldexp(1, digits);
  Ir least = ir_float_like(t, x, is_signed ? -limit : 0);
  Ir most = ir_float_like(t, x, limit - ldexp(1, digits > precision ? digits - precision : 0));
  Ir fitting = ir_select(t, ir_compare_floats(t, LLVMRealOGT, x, least), x, least);
  fitting = ir_select(t, ir_compare_floats(t, LLVMRealOLT, fitting, most), fitting, most);
  if (is_signed) fitting = ir_select(t, ir_is_nan(t, x), ir_float_like(t, x, 0), fitting);
  if (to->bits == 8 || to->bits == 16)
    return ir_cast(t, is_signed ? LLVMFPToSI : LLVMFPToUI, fitting, llvm_type(t, to));
  Ir result = ir_cast(t, digits % 32 || !digits ? LLVMFPToSI : LLVMFPToUI, fitting, to->bits <= 32 ? t->i32 : t->i64);
  if (digits > precision) {
    Ir largest = ir_int_like(t, result, (int64_t)(UINT64_MAX >> (64 - digits)));
    result = ir_select(t, ir_compare_floats(t, LLVMRealOGT, x, most), largest, result);
  }
  return ir_resize(t, result, llvm_type(t, to), is_signed);
}

static Ir words_from_float(Translator *t, const Type *to, Ir x) {
  Ir fits = ir_compare_floats(t, LLVMRealOLT, IR_INTRINSIC(t, "llvm.fabs", x), ir_float_like(t, x, 0x1p31));
  Ir phi = rare_case_begin(t, fits, ir_resize(t, ir_cast(t, LLVMFPToSI, x, t->i32), t->i64, true));
  return rare_case_end(t, phi, clamp_and_convert(t, to, x, true));
}

// A float that does not fit saturates, and NaN gives 0.
static Ir integer_from_float(Translator *t, const Type *to, Ir x, bool is_signed) {
  Ir packed = !is_signed && (to->bits == 8 || to->bits == 16) ? pack_floats(t, x, to->bits) : NULL;
  if (packed) return packed;
  if (is_signed && prefers_words(t, x, to)) return words_from_float(t, to, x);
  if (t->is_x86 || to->bits < 32) return clamp_and_convert(t, to, x, is_signed);
  LLVMTypeRef overloads[] = {ir_type_like(x, llvm_type(t, to)), LLVMTypeOf(x)};
  return ir_intrinsic(t, is_signed ? "llvm.fptosi.sat" : "llvm.fptoui.sat", overloads, 2, &x, 1);
}

Ir convert_float(Translator *t, OpKind kind, const Type *from, const Type *to, Ir operand) {
  if (kind == OP_SITOFP || kind == OP_UITOFP) return float_from_integer(t, from, to, operand, kind == OP_SITOFP);
  if (type_is_integer(to)) return integer_from_float(t, to, widen(t, from, operand), kind == OP_FPTOSI);
  if (from->kind == TYPE_F64) return narrow_fully(t, to, operand);
  return to->kind == TYPE_F64 ? widen_fully(t, from, operand) : narrow(t, to, widen(t, from, operand));
}
