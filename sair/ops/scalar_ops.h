// The `arith`, `math` and `complex` dialects. An element-wise op is one row here, and needs nothing elsewhere:
//   X(KIND, "name", syntax, types, traits, value, code)
// `traits` are those that the op has beside PURE and ELEMENTWISE.
// `value` is a C expression for one element. sair/dialects/evaluate.c compiles it for the folder and the interpreter.
// `code` is what codegen emits:
//   INSTRUCTION(Add)        LLVM's binary instruction of that name
//   INTRINSIC("llvm.smin")  a call of that intrinsic
//   LIBM("exp")             a call of `exp` or `expf` for each lane
//   CUSTOM                  a sequence that codegen spells out
#pragma once

// clang-format off
// The operands are `a` and `b` as signed numbers, and `ua` and `ub` as unsigned ones. The value wraps to their `bits`.
// An op that MAY_FAIL is not evaluated where `b` is 0.
#define INTEGER_OPS(X) \
  X(ADDI,       "arith.addi",       SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, ua + ub,                          INSTRUCTION(Add)) \
  X(MULI,       "arith.muli",       SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, ua * ub,                          INSTRUCTION(Mul)) \
  X(ANDI,       "arith.andi",       SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, ua & ub,                          INSTRUCTION(And)) \
  X(ORI,        "arith.ori",        SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, ua | ub,                          INSTRUCTION(Or)) \
  X(XORI,       "arith.xori",       SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, ua ^ ub,                          INSTRUCTION(Xor)) \
  X(MINSI,      "arith.minsi",      SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, a < b ? a : b,                    INTRINSIC("llvm.smin")) \
  X(MAXSI,      "arith.maxsi",      SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, a > b ? a : b,                    INTRINSIC("llvm.smax")) \
  X(MINUI,      "arith.minui",      SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, ua < ub ? ua : ub,                INTRINSIC("llvm.umin")) \
  X(MAXUI,      "arith.maxui",      SYNTAX_BINARY, TYPES_INTEGER, COMMUTES, ua > ub ? ua : ub,                INTRINSIC("llvm.umax")) \
  X(SUBI,       "arith.subi",       SYNTAX_BINARY, TYPES_INTEGER, 0,        ua - ub,                          INSTRUCTION(Sub)) \
  X(SHLI,       "arith.shli",       SYNTAX_BINARY, TYPES_INTEGER, 0,        ub < bits ? ua << ub : 0,         CUSTOM) \
  X(SHRSI,      "arith.shrsi",      SYNTAX_BINARY, TYPES_INTEGER, 0,        a >> (ub < bits ? ub : bits - 1), CUSTOM) \
  X(SHRUI,      "arith.shrui",      SYNTAX_BINARY, TYPES_INTEGER, 0,        ub < bits ? ua >> ub : 0,         CUSTOM) \
  X(DIVSI,      "arith.divsi",      SYNTAX_BINARY, TYPES_INTEGER, MAY_FAIL, quotient(a, b, TOWARDS_ZERO),     CUSTOM) \
  X(DIVUI,      "arith.divui",      SYNTAX_BINARY, TYPES_INTEGER, MAY_FAIL, ua / ub,                          CUSTOM) \
  X(REMSI,      "arith.remsi",      SYNTAX_BINARY, TYPES_INTEGER, MAY_FAIL, b == -1 ? 0 : a % b,              CUSTOM) \
  X(REMUI,      "arith.remui",      SYNTAX_BINARY, TYPES_INTEGER, MAY_FAIL, ua % ub,                          CUSTOM) \
  X(CEILDIVSI,  "arith.ceildivsi",  SYNTAX_BINARY, TYPES_INTEGER, MAY_FAIL, quotient(a, b, UPWARDS),          CUSTOM) \
  X(CEILDIVUI,  "arith.ceildivui",  SYNTAX_BINARY, TYPES_INTEGER, MAY_FAIL, ua / ub + (ua % ub != 0),         CUSTOM) \
  X(FLOORDIVSI, "arith.floordivsi", SYNTAX_BINARY, TYPES_INTEGER, MAY_FAIL, quotient(a, b, DOWNWARDS),        CUSTOM) \
  X(ABSI,       "math.absi",        SYNTAX_UNARY,  TYPES_INTEGER, 0,        a < 0 ? -ua : ua,                 CUSTOM) \
  X(CTLZ,       "math.ctlz",        SYNTAX_UNARY,  TYPES_INTEGER, 0,        leading_zeros(ua, bits),          CUSTOM) \
  X(CTTZ,       "math.cttz",        SYNTAX_UNARY,  TYPES_INTEGER, 0,        trailing_zeros(ua, bits),         CUSTOM) \
  X(CTPOP,      "math.ctpop",       SYNTAX_UNARY,  TYPES_INTEGER, 0,        __builtin_popcountll(ua),         INTRINSIC("llvm.ctpop")) \
  X(IPOWI,      "math.ipowi",       SYNTAX_BINARY, TYPES_INTEGER, 0,        integer_power(a, b),              CUSTOM)

// The operands are `a`, `b` and `c`, and the value is rounded to their `type`. They are `double`s for `f64` and
// otherwise `float`s, and <tgmath.h> picks the function to match.
#define FLOAT_OPS(X) \
  X(ADDF,      "arith.addf",     SYNTAX_BINARY,  TYPES_FLOAT, COMMUTES,     a + b,                       INSTRUCTION(FAdd)) \
  X(MULF,      "arith.mulf",     SYNTAX_BINARY,  TYPES_FLOAT, COMMUTES,     a * b,                       INSTRUCTION(FMul)) \
  X(MINIMUMF,  "arith.minimumf", SYNTAX_BINARY,  TYPES_FLOAT, COMMUTES,     minimum(a, b),               CUSTOM) \
  X(MAXIMUMF,  "arith.maximumf", SYNTAX_BINARY,  TYPES_FLOAT, COMMUTES,     maximum(a, b),               CUSTOM) \
  X(MINNUMF,   "arith.minnumf",  SYNTAX_BINARY,  TYPES_FLOAT, COMMUTES,     minimum_number(a, b),        CUSTOM) \
  X(MAXNUMF,   "arith.maxnumf",  SYNTAX_BINARY,  TYPES_FLOAT, COMMUTES,     maximum_number(a, b),        CUSTOM) \
  X(SUBF,      "arith.subf",     SYNTAX_BINARY,  TYPES_FLOAT, 0,            a - b,                       INSTRUCTION(FSub)) \
  X(DIVF,      "arith.divf",     SYNTAX_BINARY,  TYPES_FLOAT, 0,            a / b,                       INSTRUCTION(FDiv)) \
  X(REMF,      "arith.remf",     SYNTAX_BINARY,  TYPES_FLOAT, 0,            fmod(a, b),                  LIBM("fmod")) \
  X(CEIL,      "math.ceil",      SYNTAX_UNARY,   TYPES_FLOAT, 0,            ceil(a),                     INTRINSIC("llvm.ceil")) \
  X(FLOOR,     "math.floor",     SYNTAX_UNARY,   TYPES_FLOAT, 0,            floor(a),                    INTRINSIC("llvm.floor")) \
  X(ROUND,     "math.round",     SYNTAX_UNARY,   TYPES_FLOAT, 0,            round(a),                    INTRINSIC("llvm.round")) \
  X(ROUNDEVEN, "math.roundeven", SYNTAX_UNARY,   TYPES_FLOAT, 0,            nearbyint(a),                INTRINSIC("llvm.roundeven")) \
  X(TRUNC,     "math.trunc",     SYNTAX_UNARY,   TYPES_FLOAT, 0,            trunc(a),                    INTRINSIC("llvm.trunc")) \
  X(SQRT,      "math.sqrt",      SYNTAX_UNARY,   TYPES_FLOAT, 0,            sqrt(a),                     INTRINSIC("llvm.sqrt")) \
  X(RSQRT,     "math.rsqrt",     SYNTAX_UNARY,   TYPES_FLOAT, 0,            1 / sqrt(a),                 CUSTOM) \
  X(CBRT,      "math.cbrt",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, cbrt(a),                     LIBM("cbrt")) \
  X(EXP,       "math.exp",       SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, exp(a),                      LIBM("exp")) \
  X(EXP2,      "math.exp2",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, exp2(a),                     LIBM("exp2")) \
  X(EXPM1,     "math.expm1",     SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, expm1(a),                    LIBM("expm1")) \
  X(LOG,       "math.log",       SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, log(a),                      LIBM("log")) \
  X(LOG2,      "math.log2",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, log2(a),                     LIBM("log2")) \
  X(LOG10,     "math.log10",     SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, log10(a),                    LIBM("log10")) \
  X(LOG1P,     "math.log1p",     SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, log1p(a),                    LIBM("log1p")) \
  X(SIN,       "math.sin",       SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, sin(a),                      LIBM("sin")) \
  X(COS,       "math.cos",       SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, cos(a),                      LIBM("cos")) \
  X(TAN,       "math.tan",       SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, tan(a),                      LIBM("tan")) \
  X(ASIN,      "math.asin",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, asin(a),                     LIBM("asin")) \
  X(ACOS,      "math.acos",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, acos(a),                     LIBM("acos")) \
  X(ATAN,      "math.atan",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, atan(a),                     LIBM("atan")) \
  X(SINH,      "math.sinh",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, sinh(a),                     LIBM("sinh")) \
  X(COSH,      "math.cosh",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, cosh(a),                     LIBM("cosh")) \
  X(TANH,      "math.tanh",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, tanh(a),                     LIBM("tanh")) \
  X(ASINH,     "math.asinh",     SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, asinh(a),                    LIBM("asinh")) \
  X(ACOSH,     "math.acosh",     SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, acosh(a),                    LIBM("acosh")) \
  X(ATANH,     "math.atanh",     SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, atanh(a),                    LIBM("atanh")) \
  X(ERF,       "math.erf",       SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, erf(a),                      LIBM("erf")) \
  X(ERFC,      "math.erfc",      SYNTAX_UNARY,   TYPES_FLOAT, APPROXIMATED, erfc(a),                     LIBM("erfc")) \
  X(ATAN2,     "math.atan2",     SYNTAX_BINARY,  TYPES_FLOAT, APPROXIMATED, atan2(a, b),                 LIBM("atan2")) \
  X(POWF,      "math.powf",      SYNTAX_BINARY,  TYPES_FLOAT, APPROXIMATED, pow(a, b),                   LIBM("pow")) \
  X(FMA,       "math.fma",       SYNTAX_TERNARY, TYPES_FLOAT, 0,            multiply_add(type, a, b, c), INTRINSIC("llvm.fma"))

// These work on bits: their operands differ in type from their result, or they must keep the payload of a NaN. The
// operands are the `Scalar`s in `x`, the last of which has the type `from`. The value is cut to the type `to`.
#define MIXED_OPS(X) \
  X(SELECT,       "arith.select",       SYNTAX_CUSTOM,  TYPES_CUSTOM,           0, x[0] ? x[1] : x[2],                          CUSTOM) \
  X(CMPI,         "arith.cmpi",         SYNTAX_COMPARE, TYPES_INTEGER,          0, compare_integers(predicate, x[0], x[1]),     CUSTOM) \
  X(CMPF,         "arith.cmpf",         SYNTAX_COMPARE, TYPES_FLOAT,            0, compare_floats(predicate, from, x[0], x[1]), CUSTOM) \
  X(NEGF,         "arith.negf",         SYNTAX_UNARY,   TYPES_FLOAT,            0, x[0] ^ sign_bit(to),                         CUSTOM) \
  X(ABSF,         "math.absf",          SYNTAX_UNARY,   TYPES_FLOAT,            0, x[0] & ~sign_bit(to),                        INTRINSIC("llvm.fabs")) \
  X(COPYSIGN,     "math.copysign",      SYNTAX_BINARY,  TYPES_FLOAT,            0, copy_sign(to, x[0], x[1]),                   INTRINSIC("llvm.copysign")) \
  X(FPOWI,        "math.fpowi",         SYNTAX_CUSTOM,  TYPES_CUSTOM,           0, float_power(to, x[0], x[1]),                 CUSTOM) \
  X(EXTSI,        "arith.extsi",        SYNTAX_CAST,    TYPES_WIDER_INTEGER,    0, x[0],                                        CUSTOM) \
  X(EXTUI,        "arith.extui",        SYNTAX_CAST,    TYPES_WIDER_INTEGER,    0, zero_extend(x[0], from->bits),               CUSTOM) \
  X(TRUNCI,       "arith.trunci",       SYNTAX_CAST,    TYPES_NARROWER_INTEGER, 0, x[0],                                        CUSTOM) \
  X(EXTF,         "arith.extf",         SYNTAX_CAST,    TYPES_WIDER_FLOAT,      0, resize_float(x[0], from, to),                CUSTOM) \
  X(TRUNCF,       "arith.truncf",       SYNTAX_CAST,    TYPES_NARROWER_FLOAT,   0, resize_float(x[0], from, to),                CUSTOM) \
  X(SITOFP,       "arith.sitofp",       SYNTAX_CAST,    TYPES_INTEGER_TO_FLOAT, 0, integer_to_float(x[0], from, to, SIGNED),    CUSTOM) \
  X(UITOFP,       "arith.uitofp",       SYNTAX_CAST,    TYPES_INTEGER_TO_FLOAT, 0, integer_to_float(x[0], from, to, UNSIGNED),  CUSTOM) \
  X(FPTOSI,       "arith.fptosi",       SYNTAX_CAST,    TYPES_FLOAT_TO_INTEGER, 0, float_to_integer(x[0], from, to, SIGNED),    CUSTOM) \
  X(FPTOUI,       "arith.fptoui",       SYNTAX_CAST,    TYPES_FLOAT_TO_INTEGER, 0, float_to_integer(x[0], from, to, UNSIGNED),  CUSTOM) \
  X(INDEX_CAST,   "arith.index_cast",   SYNTAX_CAST,    TYPES_INDEX_CAST,       0, x[0],                                        CUSTOM) \
  X(INDEX_CASTUI, "arith.index_castui", SYNTAX_CAST,    TYPES_INDEX_CAST,       0, zero_extend(x[0], from->bits),               CUSTOM) \
  X(BITCAST,      "arith.bitcast",      SYNTAX_CAST,    TYPES_SAME_WIDTH,       0, x[0],                                        CUSTOM)

#define ELEMENTWISE_OPS(X) INTEGER_OPS(X) FLOAT_OPS(X) MIXED_OPS(X)

#define CONSTANT_OP(X) X(CONSTANT, "arith.constant", SYNTAX_CUSTOM, TYPES_CUSTOM, PURE)

// These are not ELEMENTWISE, since lowering/complex replaces them before anything is folded or evaluated.
#define COMPLEX_OPS(X) \
  X(COMPLEX_CONSTANT, "complex.constant", SYNTAX_CUSTOM, TYPES_CUSTOM,             PURE) \
  X(COMPLEX_BITCAST,  "complex.bitcast",  SYNTAX_CAST,   TYPES_CUSTOM,             PURE) \
  X(COMPLEX_CREATE,   "complex.create",   SYNTAX_BINARY, TYPES_FLOAT_TO_COMPLEX,   PURE) \
  X(COMPLEX_RE,       "complex.re",       SYNTAX_UNARY,  TYPES_COMPLEX_TO_FLOAT,   PURE) \
  X(COMPLEX_IM,       "complex.im",       SYNTAX_UNARY,  TYPES_COMPLEX_TO_FLOAT,   PURE) \
  X(COMPLEX_ABS,      "complex.abs",      SYNTAX_UNARY,  TYPES_COMPLEX_TO_FLOAT,   PURE) \
  X(COMPLEX_ANGLE,    "complex.angle",    SYNTAX_UNARY,  TYPES_COMPLEX_TO_FLOAT,   PURE) \
  X(COMPLEX_EQ,       "complex.eq",       SYNTAX_BINARY, TYPES_COMPLEX_TO_BOOLEAN, PURE) \
  X(COMPLEX_NEQ,      "complex.neq",      SYNTAX_BINARY, TYPES_COMPLEX_TO_BOOLEAN, PURE) \
  X(COMPLEX_ADD,      "complex.add",      SYNTAX_BINARY, TYPES_COMPLEX,            PURE) \
  X(COMPLEX_SUB,      "complex.sub",      SYNTAX_BINARY, TYPES_COMPLEX,            PURE) \
  X(COMPLEX_MUL,      "complex.mul",      SYNTAX_BINARY, TYPES_COMPLEX,            PURE) \
  X(COMPLEX_DIV,      "complex.div",      SYNTAX_BINARY, TYPES_COMPLEX,            PURE) \
  X(COMPLEX_POW,      "complex.pow",      SYNTAX_BINARY, TYPES_COMPLEX,            PURE) \
  X(COMPLEX_ATAN2,    "complex.atan2",    SYNTAX_BINARY, TYPES_COMPLEX,            PURE) \
  X(COMPLEX_NEG,      "complex.neg",      SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_CONJ,     "complex.conj",     SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_SIGN,     "complex.sign",     SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_SQRT,     "complex.sqrt",     SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_RSQRT,    "complex.rsqrt",    SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_EXP,      "complex.exp",      SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_EXPM1,    "complex.expm1",    SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_LOG,      "complex.log",      SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_LOG1P,    "complex.log1p",    SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_SIN,      "complex.sin",      SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_COS,      "complex.cos",      SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_TAN,      "complex.tan",      SYNTAX_UNARY,  TYPES_COMPLEX,            PURE) \
  X(COMPLEX_TANH,     "complex.tanh",     SYNTAX_UNARY,  TYPES_COMPLEX,            PURE)

#define SCALAR_OPS(X) CONSTANT_OP(X) ELEMENTWISE_OPS(X) COMPLEX_OPS(X)
// clang-format on
