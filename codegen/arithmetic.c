// Element-wise ops, on scalars and vectors. Most are one instruction, intrinsic or call of libm, as their row in
// sair/ops says; the others are spelled out here. No operand makes an op trap or give poison, since it may run on lanes
// that nobody uses. Where MLIR leaves a result open, it is the interpreter's:
//   arith.shli %x, %n : i32      →      select (icmp ule %n, 31), (shl %x, %n), 0
#include "codegen/instructions.h"

#include <assert.h>
#include <float.h>
#include <math.h>

// The rows

// The last column of an op's row. All is zero for CUSTOM, where this file spells the op out.
typedef struct {
  LLVMOpcode opcode;
  const char *intrinsic, *libm;
} ElementwiseCode;

// clang-format off
#define INSTRUCTION(name) {.opcode = LLVM##name}
#define INTRINSIC(name) {.intrinsic = (name)}
#define LIBM(name) {.libm = (name)}
#define CUSTOM {0}
// clang-format on
#define AS_CODE(kind, name, syntax, types, traits, value, code) [OP_##kind] = code,
static const ElementwiseCode codes[OP_KIND_COUNT] = {ELEMENTWISE_OPS(AS_CODE)};

bool calls_library(OpKind kind) { return codes[kind].libm || kind == OP_FPOWI; }

// Floats have been widened to at least `f32`.
static Ir compute_from_row(Translator *t, OpKind kind, const Type *type, Ir *x, int count) {
  const ElementwiseCode *code = &codes[kind];
  if (code->opcode) return ir_binary(t, code->opcode, x[0], x[1]);
  if (code->intrinsic) return ir_simple_intrinsic(t, code->intrinsic, x, count);
  assert(code->libm && "an op whose code is CUSTOM needs a case in this file");
  return ir_call_per_lane(t, arena_printf(t->arena, "%s%s", code->libm, type->kind == TYPE_F64 ? "" : "f"), x, count);
}

// Floats. `f16` and `bf16` compute in `f32`. A wider value reaches them by rounding to odd first, which keeps in its
// last bit whether anything was lost, so that the second rounding gives what a single one would.

static bool is_short(const Type *type) { return type->bits == 16; }

// Extends a 16-bit float to `f32`, and leaves any other as it is.
static Ir widen(Translator *t, const Type *type, Ir x) {
  if (type->kind == TYPE_F16) return ir_cast(t, LLVMFPExt, x, t->f32);
  if (type->kind != TYPE_BF16) return x;
  return ir_cast(t, LLVMBitCast, ir_binary_int(t, LLVMShl, ir_resize(t, x, t->i32, false), 16), t->f32);
}

// Extends any float to `f64`.
static Ir widen_fully(Translator *t, const Type *type, Ir x) {
  return type->kind == TYPE_F64 ? x : ir_cast(t, LLVMFPExt, widen(t, type, x), t->f64);
}

// The inverse of `widen`. It rounds to nearest, ties to even.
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

// Given the float nearest to an exact value, returns the odd one of the two floats around that value.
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

// LLVM's `minnum` may return either zero; the interpreter's puts -0 first.
static Ir extremum_of_numbers(Translator *t, bool is_least, Ir *x) {
  if (!t->machine->strict_fp) return IR_INTRINSIC(t, is_least ? "llvm.minnum" : "llvm.maxnum", x[0], x[1]);
  Ir a = ir_select(t, ir_is_nan(t, x[0]), x[1], x[0]), b = ir_select(t, ir_is_nan(t, x[1]), x[0], x[1]);
  return extremum(t, is_least, a, b);
}

static Ir compute_widened(Translator *t, OpKind kind, const Type *type, Ir *x, int count) {
  switch (kind) {
  case OP_NEGF: return LLVMBuildFNeg(t->builder, x[0], "");
  case OP_MINIMUMF:
  case OP_MAXIMUMF: return extremum(t, kind == OP_MINIMUMF, x[0], x[1]);
  case OP_MINNUMF:
  case OP_MAXNUMF: return extremum_of_numbers(t, kind == OP_MINNUMF, x);
  case OP_RSQRT: return reciprocal_root(t, x[0]);
  default: return compute_from_row(t, kind, type, x, count);
  }
}

static Ir compute_float(Translator *t, OpKind kind, const Type *type, Ir *operands, int count) {
  if (kind == OP_FMA && is_short(type)) return short_fma(t, type, operands);
  Ir widened[3] = {0};
  for (int i = 0; i < count; i++) widened[i] = widen(t, type, operands[i]);
  return narrow(t, type, compute_widened(t, kind, type, widened, count));
}

static Ir compare_floats(Translator *t, FloatPredicate predicate, const Type *type, Ir a, Ir b) {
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

static Ir raise_to_integer(Translator *t, const Type *type, Ir base, Ir exponent) {
  base = widen_fully(t, type, base);
  exponent = ir_cast(t, LLVMSIToFP, exponent, t->f64);
  return narrow_fully(t, type, ir_call_per_lane(t, "pow", IR_LIST(base, exponent)));
}

// Conversions

// Rounds an `i64` that an `f64` cannot hold to odd, at its eleventh bit.
static Ir fit_double(Translator *t, Ir x, bool is_signed) {
  const int64_t exact = INT64_C(1) << 53, low = 0x7FF;
  Ir sticky = ir_binary_int(t, LLVMAdd, ir_binary_int(t, LLVMAnd, x, low), low);
  Ir rounded = ir_binary_int(t, LLVMAnd, ir_binary(t, LLVMOr, x, sticky), ~low);
  Ir magnitude = is_signed ? IR_INTRINSIC(t, "llvm.abs", x, LLVMConstNull(t->i1)) : x;
  return ir_select(t, ir_compare_int(t, LLVMIntULT, magnitude, exact), x, rounded);
}

// Before AVX-512, x86 converts 64-bit integers lane by lane. But they mostly fit 32 bits, which it converts as a
// vector.
static bool prefers_words(const Translator *t, Ir x, const Type *integer) {
  return t->is_x86 && !t->machine->has_mask_registers && integer->bits == 64 && ir_lanes(x) > 2;
}

// What is built next runs unless `fits` holds in all lanes. Returns the phi that merges `common` with the rare result.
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

// x86 has no conversion that saturates, and LLVM emulates one lane by lane. This clamps to the floats that fit, and
// mends the result where the largest integer is not one of them. LLVM packs 8- and 16-bit results with saturation.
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

static Ir convert_float(Translator *t, OpKind kind, const Type *from, const Type *to, Ir operand) {
  if (kind == OP_SITOFP || kind == OP_UITOFP) return float_from_integer(t, from, to, operand, kind == OP_SITOFP);
  if (type_is_integer(to)) return integer_from_float(t, to, widen(t, from, operand), kind == OP_FPTOSI);
  if (from->kind == TYPE_F64) return narrow_fully(t, to, operand);
  return to->kind == TYPE_F64 ? widen_fully(t, from, operand) : narrow(t, to, widen(t, from, operand));
}

// Integers

static Ir shift(Translator *t, OpKind kind, int bits, Ir value, Ir distance) {
  Ir is_within = ir_compare_int(t, LLVMIntULE, distance, bits - 1);
  if (kind == OP_SHRSI)
    return ir_binary(t, LLVMAShr, value, ir_select(t, is_within, distance, ir_int_like(t, value, bits - 1)));
  Ir shifted = ir_binary(t, kind == OP_SHLI ? LLVMShl : LLVMLShr, value, distance);
  return ir_select(t, is_within, shifted, ir_int_like(t, value, 0));
}

static Ir divide_unsigned(Translator *t, OpKind kind, Ir a, Ir b) {
  b = ir_select(t, ir_compare_int(t, LLVMIntEQ, b, 0), ir_int_like(t, b, 1), b);
  if (kind != OP_CEILDIVUI) return ir_binary(t, kind == OP_DIVUI ? LLVMUDiv : LLVMURem, a, b);
  Ir quotient = ir_binary(t, LLVMUDiv, a, b);
  Ir is_inexact = ir_compare_int(t, LLVMIntNE, ir_binary(t, LLVMURem, a, b), 0);
  return ir_add(t, quotient, LLVMBuildZExtOrBitCast(t->builder, is_inexact, LLVMTypeOf(a), ""));
}

// The processor traps on a divisor of 0, and on the least integer divided by -1. Both become divisions by 1.
static Ir divide_signed(Translator *t, OpKind kind, Ir a, Ir b) {
  Ir zero = ir_int_like(t, a, 0), negates = ir_compare_int(t, LLVMIntEQ, b, -1);
  if (!LLVMIsNull(negates)) a = ir_select(t, negates, ir_binary(t, LLVMSub, zero, a), a);
  b = ir_select(t, ir_binary(t, LLVMOr, negates, ir_compare(t, LLVMIntEQ, b, zero)), ir_int_like(t, b, 1), b);
  if (kind == OP_DIVSI || kind == OP_REMSI) return ir_binary(t, kind == OP_DIVSI ? LLVMSDiv : LLVMSRem, a, b);

  Ir quotient = ir_binary(t, LLVMSDiv, a, b);
  Ir is_inexact = ir_compare(t, LLVMIntNE, ir_binary(t, LLVMSRem, a, b), zero);
  Ir was_cut = ir_compare(t, kind == OP_CEILDIVSI ? LLVMIntSGE : LLVMIntSLT, ir_binary(t, LLVMXor, a, b), zero);
  Ir correction = LLVMBuildZExtOrBitCast(t->builder, ir_binary(t, LLVMAnd, is_inexact, was_cut), LLVMTypeOf(a), "");
  return ir_binary(t, kind == OP_CEILDIVSI ? LLVMAdd : LLVMSub, quotient, correction);
}

static Ir integer_power(Translator *t, const Type *type, Ir base, Ir exponent) {
  base = ir_resize(t, base, t->i64, true);
  exponent = ir_resize(t, exponent, t->i64, true);
  return ir_resize(t, ir_call_per_lane(t, "sair.power", IR_LIST(base, exponent)), llvm_type(t, type), true);
}

static Ir compute_integer(Translator *t, OpKind kind, const Type *type, Ir *x, int count) {
  Ir never_poison = LLVMConstNull(t->i1);
  switch (kind) {
  case OP_ABSI: return IR_INTRINSIC(t, "llvm.abs", x[0], never_poison);
  case OP_CTLZ: return IR_INTRINSIC(t, "llvm.ctlz", x[0], never_poison);
  case OP_CTTZ: return IR_INTRINSIC(t, "llvm.cttz", x[0], never_poison);
  case OP_IPOWI: return integer_power(t, type, x[0], x[1]);
  case OP_SHLI:
  case OP_SHRSI:
  case OP_SHRUI: return shift(t, kind, type->bits, x[0], x[1]);
  case OP_DIVUI:
  case OP_REMUI:
  case OP_CEILDIVUI: return divide_unsigned(t, kind, x[0], x[1]);
  case OP_DIVSI:
  case OP_REMSI:
  case OP_CEILDIVSI:
  case OP_FLOORDIVSI:
    // In one bit, the only divisor is -1, and negating changes nothing.
    if (type->bits == 1) return kind == OP_REMSI ? ir_int_like(t, x[0], 0) : x[0];
    return divide_signed(t, kind, x[0], x[1]);
  default: return compute_from_row(t, kind, type, x, count);
  }
}

// The dispatch

Ir compute(Translator *t, OpKind kind, const Type *type, Ir *operands, int count) {
  if (type_is_float(type)) return compute_float(t, kind, type, operands, count);
  return compute_integer(t, kind, type, operands, count);
}

Ir translate_elementwise(Translator *t, const Op *op) {
  static const LLVMIntPredicate predicates[] = {LLVMIntEQ,  LLVMIntNE,  LLVMIntSLT, LLVMIntSLE, LLVMIntSGT,
                                                LLVMIntSGE, LLVMIntULT, LLVMIntULE, LLVMIntUGT, LLVMIntUGE};
  Ir *x = operand_irs(t, op, 0, op->operand_count);
  const Type *from = type_element(op_source(op)->type), *to = type_element(op_result(op, 0)->type);
  Ir dot = op->kind == OP_ADDI || op->kind == OP_FMA ? dot_product(t, op, x[0]) : NULL;
  if (dot) return dot;
  Ir words = op->kind == OP_EXTUI || op->kind == OP_UITOFP ? extend_shuffled_bytes(t, op) : NULL;
  if (words) return op->kind == OP_EXTUI ? words : ir_cast(t, LLVMSIToFP, words, t->f32);
  switch (op->kind) {
  case OP_SELECT: return ir_select(t, x[0], x[1], x[2]);
  case OP_ADDI: return add_integers(t, op, x[0], x[1]);
  case OP_MULI: return multiply_integers(t, op, x[0], x[1]);
  case OP_CMPI: return ir_compare(t, predicates[compare_predicate(op)], x[0], x[1]);
  case OP_CMPF: return compare_floats(t, compare_predicate(op), from, x[0], x[1]);
  case OP_FPOWI: return raise_to_integer(t, to, x[0], x[1]);
  case OP_BITCAST: return ir_cast(t, LLVMBitCast, x[0], llvm_type(t, to));
  case OP_EXTSI:
  case OP_TRUNCI:
  case OP_INDEX_CAST: return ir_resize(t, x[0], llvm_type(t, to), true);
  case OP_EXTUI:
  case OP_INDEX_CASTUI: return ir_resize(t, x[0], llvm_type(t, to), false);
  default:
    if (op_infos[op->kind].syntax == SYNTAX_CAST) return convert_float(t, op->kind, from, to, x[0]);
    return compute(t, op->kind, to, x, op->operand_count);
  }
}
