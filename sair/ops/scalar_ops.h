// The `arith`, `math` and `complex` dialects.
#pragma once

// clang-format off
#define ARITH_OPS(X) \
  X(CONSTANT,     "arith.constant",     SYNTAX_CUSTOM,  TYPES_CUSTOM,           PURE) \
  X(SELECT,       "arith.select",       SYNTAX_CUSTOM,  TYPES_CUSTOM,           PURE | ELEMENTWISE) \
  X(ADDI,         "arith.addi",         SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(MULI,         "arith.muli",         SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(ANDI,         "arith.andi",         SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(ORI,          "arith.ori",          SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(XORI,         "arith.xori",         SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(MINSI,        "arith.minsi",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(MAXSI,        "arith.maxsi",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(MINUI,        "arith.minui",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(MAXUI,        "arith.maxui",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | COMMUTES) \
  X(SUBI,         "arith.subi",         SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE) \
  X(SHLI,         "arith.shli",         SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE) \
  X(SHRSI,        "arith.shrsi",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE) \
  X(SHRUI,        "arith.shrui",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE) \
  X(DIVSI,        "arith.divsi",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | MAY_FAIL) \
  X(DIVUI,        "arith.divui",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | MAY_FAIL) \
  X(REMSI,        "arith.remsi",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | MAY_FAIL) \
  X(REMUI,        "arith.remui",        SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | MAY_FAIL) \
  X(CEILDIVSI,    "arith.ceildivsi",    SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | MAY_FAIL) \
  X(CEILDIVUI,    "arith.ceildivui",    SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | MAY_FAIL) \
  X(FLOORDIVSI,   "arith.floordivsi",   SYNTAX_BINARY,  TYPES_INTEGER,          PURE | ELEMENTWISE | MAY_FAIL) \
  X(ADDF,         "arith.addf",         SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE | COMMUTES) \
  X(MULF,         "arith.mulf",         SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE | COMMUTES) \
  X(MINIMUMF,     "arith.minimumf",     SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE | COMMUTES) \
  X(MAXIMUMF,     "arith.maximumf",     SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE | COMMUTES) \
  X(MINNUMF,      "arith.minnumf",      SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE | COMMUTES) \
  X(MAXNUMF,      "arith.maxnumf",      SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE | COMMUTES) \
  X(SUBF,         "arith.subf",         SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE) \
  X(DIVF,         "arith.divf",         SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE) \
  X(REMF,         "arith.remf",         SYNTAX_BINARY,  TYPES_FLOAT,            PURE | ELEMENTWISE) \
  X(NEGF,         "arith.negf",         SYNTAX_UNARY,   TYPES_FLOAT,            PURE | ELEMENTWISE) \
  X(CMPI,         "arith.cmpi",         SYNTAX_COMPARE, TYPES_INTEGER,          PURE | ELEMENTWISE) \
  X(CMPF,         "arith.cmpf",         SYNTAX_COMPARE, TYPES_FLOAT,            PURE | ELEMENTWISE) \
  X(EXTSI,        "arith.extsi",        SYNTAX_CAST,    TYPES_WIDER_INTEGER,    PURE | ELEMENTWISE) \
  X(EXTUI,        "arith.extui",        SYNTAX_CAST,    TYPES_WIDER_INTEGER,    PURE | ELEMENTWISE) \
  X(TRUNCI,       "arith.trunci",       SYNTAX_CAST,    TYPES_NARROWER_INTEGER, PURE | ELEMENTWISE) \
  X(EXTF,         "arith.extf",         SYNTAX_CAST,    TYPES_WIDER_FLOAT,      PURE | ELEMENTWISE) \
  X(TRUNCF,       "arith.truncf",       SYNTAX_CAST,    TYPES_NARROWER_FLOAT,   PURE | ELEMENTWISE) \
  X(SITOFP,       "arith.sitofp",       SYNTAX_CAST,    TYPES_INTEGER_TO_FLOAT, PURE | ELEMENTWISE) \
  X(UITOFP,       "arith.uitofp",       SYNTAX_CAST,    TYPES_INTEGER_TO_FLOAT, PURE | ELEMENTWISE) \
  X(FPTOSI,       "arith.fptosi",       SYNTAX_CAST,    TYPES_FLOAT_TO_INTEGER, PURE | ELEMENTWISE) \
  X(FPTOUI,       "arith.fptoui",       SYNTAX_CAST,    TYPES_FLOAT_TO_INTEGER, PURE | ELEMENTWISE) \
  X(INDEX_CAST,   "arith.index_cast",   SYNTAX_CAST,    TYPES_INDEX_CAST,       PURE | ELEMENTWISE) \
  X(INDEX_CASTUI, "arith.index_castui", SYNTAX_CAST,    TYPES_INDEX_CAST,       PURE | ELEMENTWISE) \
  X(BITCAST,      "arith.bitcast",      SYNTAX_CAST,    TYPES_SAME_WIDTH,       PURE | ELEMENTWISE)

#define MATH_OPS(X) \
  X(ABSI,      "math.absi",      SYNTAX_UNARY,   TYPES_INTEGER, PURE | ELEMENTWISE) \
  X(CTLZ,      "math.ctlz",      SYNTAX_UNARY,   TYPES_INTEGER, PURE | ELEMENTWISE) \
  X(CTTZ,      "math.cttz",      SYNTAX_UNARY,   TYPES_INTEGER, PURE | ELEMENTWISE) \
  X(CTPOP,     "math.ctpop",     SYNTAX_UNARY,   TYPES_INTEGER, PURE | ELEMENTWISE) \
  X(IPOWI,     "math.ipowi",     SYNTAX_BINARY,  TYPES_INTEGER, PURE | ELEMENTWISE) \
  X(ABSF,      "math.absf",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(CEIL,      "math.ceil",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(FLOOR,     "math.floor",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(ROUND,     "math.round",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(ROUNDEVEN, "math.roundeven", SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(TRUNC,     "math.trunc",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(SQRT,      "math.sqrt",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(RSQRT,     "math.rsqrt",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(CBRT,      "math.cbrt",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(EXP,       "math.exp",       SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(EXP2,      "math.exp2",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(EXPM1,     "math.expm1",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(LOG,       "math.log",       SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(LOG2,      "math.log2",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(LOG10,     "math.log10",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(LOG1P,     "math.log1p",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(SIN,       "math.sin",       SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(COS,       "math.cos",       SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(TAN,       "math.tan",       SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ASIN,      "math.asin",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ACOS,      "math.acos",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ATAN,      "math.atan",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(SINH,      "math.sinh",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(COSH,      "math.cosh",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(TANH,      "math.tanh",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ASINH,     "math.asinh",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ACOSH,     "math.acosh",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ATANH,     "math.atanh",     SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ERF,       "math.erf",       SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ERFC,      "math.erfc",      SYNTAX_UNARY,   TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(ATAN2,     "math.atan2",     SYNTAX_BINARY,  TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(POWF,      "math.powf",      SYNTAX_BINARY,  TYPES_FLOAT,   PURE | ELEMENTWISE | APPROXIMATED) \
  X(COPYSIGN,  "math.copysign",  SYNTAX_BINARY,  TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(FMA,       "math.fma",       SYNTAX_TERNARY, TYPES_FLOAT,   PURE | ELEMENTWISE) \
  X(FPOWI,     "math.fpowi",     SYNTAX_CUSTOM,  TYPES_CUSTOM,  PURE | ELEMENTWISE)

// Not ELEMENTWISE: lowering/complex replaces them before anything is folded or evaluated.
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

#define SCALAR_OPS(X) ARITH_OPS(X) MATH_OPS(X) COMPLEX_OPS(X)
// clang-format on
