// Element-wise ops on integers, and the dispatch of the others. No operand makes one trap or give poison: it may run on
// lanes that nobody uses. Where MLIR leaves a result open, it is the interpreter's.
#include "codegen/instructions.h"

#include <assert.h>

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

static Ir power(Translator *t, const Type *type, Ir base, Ir exponent) {
  base = ir_resize(t, base, t->i64, true);
  exponent = ir_resize(t, exponent, t->i64, true);
  return ir_resize(t, ir_call_per_lane(t, "sair.power", IR_LIST(base, exponent)), llvm_type(t, type), true);
}

static Ir compute_integer(Translator *t, OpKind kind, const Type *type, Ir *x) {
  Ir never_poison = LLVMConstNull(t->i1);
  switch (kind) {
  case OP_ADDI: return ir_binary(t, LLVMAdd, x[0], x[1]);
  case OP_SUBI: return ir_binary(t, LLVMSub, x[0], x[1]);
  case OP_MULI: return ir_binary(t, LLVMMul, x[0], x[1]);
  case OP_ANDI: return ir_binary(t, LLVMAnd, x[0], x[1]);
  case OP_ORI: return ir_binary(t, LLVMOr, x[0], x[1]);
  case OP_XORI: return ir_binary(t, LLVMXor, x[0], x[1]);
  case OP_MINSI: return IR_INTRINSIC(t, "llvm.smin", x[0], x[1]);
  case OP_MAXSI: return IR_INTRINSIC(t, "llvm.smax", x[0], x[1]);
  case OP_MINUI: return IR_INTRINSIC(t, "llvm.umin", x[0], x[1]);
  case OP_MAXUI: return IR_INTRINSIC(t, "llvm.umax", x[0], x[1]);
  case OP_ABSI: return IR_INTRINSIC(t, "llvm.abs", x[0], never_poison);
  case OP_CTLZ: return IR_INTRINSIC(t, "llvm.ctlz", x[0], never_poison);
  case OP_CTTZ: return IR_INTRINSIC(t, "llvm.cttz", x[0], never_poison);
  case OP_CTPOP: return IR_INTRINSIC(t, "llvm.ctpop", x[0]);
  case OP_IPOWI: return power(t, type, x[0], x[1]);
  case OP_SHLI:
  case OP_SHRSI:
  case OP_SHRUI: return shift(t, kind, type->bits, x[0], x[1]);
  case OP_DIVUI:
  case OP_REMUI:
  case OP_CEILDIVUI: return divide_unsigned(t, kind, x[0], x[1]);
  default:
    assert(op_infos[kind].traits & MAY_FAIL);
    // In one bit, 1 is -1.
    if (type->bits == 1) return kind == OP_REMSI ? ir_int_like(t, x[0], 0) : x[0];
    return divide_signed(t, kind, x[0], x[1]);
  }
}

Ir compute(Translator *t, OpKind kind, const Type *type, Ir *operands, int count) {
  if (type_is_float(type)) return compute_float(t, kind, type, operands, count);
  return compute_integer(t, kind, type, operands);
}

Ir translate_elementwise(Translator *t, const Op *op) {
  static const LLVMIntPredicate predicates[] = {LLVMIntEQ,  LLVMIntNE,  LLVMIntSLT, LLVMIntSLE, LLVMIntSGT,
                                                LLVMIntSGE, LLVMIntULT, LLVMIntULE, LLVMIntUGT, LLVMIntUGE};
  Ir *x = operand_irs(t, op, 0, op->operand_count);
  const Type *from = type_element(op_operand(op, 0)->type), *to = type_element(op_result(op, 0)->type);
  Ir dot = op->kind == OP_ADDI || op->kind == OP_FMA ? multiply_words(t, op, x[0]) : NULL;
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
