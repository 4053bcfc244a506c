// What each element-wise op computes. `f16` and `bf16` compute in `f32`, which is wide enough that rounding the result
// gives the correctly rounded sum, product, quotient or root. Where MLIR leaves a value open (a shift by the width or
// more, a float that does not fit its integer), this picks one, since such an op may run on data that nobody uses.
#include "sair/dialects/evaluate.h"

#include "sair/dialects/standard.h"
#include "sair/support/support.h"

#include <assert.h>
#include <math.h>

Calculation calculation_of(const Op *op) {
  return (Calculation){
      .kind = op->kind,
      .predicate = op_infos[op->kind].syntax == SYNTAX_COMPARE ? compare_predicate(op) : 0,
      .operand_type = type_element(op_operand(op, op->operand_count - 1)->type),
      .result_type = type_element(op_result(op, 0)->type),
  };
}

// Integers

static bool compare_integers(IntPredicate predicate, int64_t a, int64_t b) {
  // Sign extension keeps the unsigned order too.
  uint64_t unsigned_a = a, unsigned_b = b;
  switch (predicate) {
  case CMPI_EQ: return a == b;
  case CMPI_NE: return a != b;
  case CMPI_SLT: return a < b;
  case CMPI_SLE: return a <= b;
  case CMPI_SGT: return a > b;
  case CMPI_SGE: return a >= b;
  case CMPI_ULT: return unsigned_a < unsigned_b;
  case CMPI_ULE: return unsigned_a <= unsigned_b;
  case CMPI_UGT: return unsigned_a > unsigned_b;
  case CMPI_UGE: return unsigned_a >= unsigned_b;
  }
  return false;
}

// `b` is not 0. The least integer divided by -1 wraps.
static uint64_t divide(OpKind kind, int64_t a, int64_t b, int bits) {
  uint64_t unsigned_a = zero_extend(a, bits), unsigned_b = zero_extend(b, bits);
  if (kind == OP_DIVUI) return unsigned_a / unsigned_b;
  if (kind == OP_REMUI) return unsigned_a % unsigned_b;
  if (kind == OP_CEILDIVUI) return unsigned_a / unsigned_b + (unsigned_a % unsigned_b != 0);
  if (b == -1) return kind == OP_REMSI ? 0 : -unsigned_a;
  int64_t quotient = a / b, remainder = a % b;
  bool is_negative = (a < 0) != (b < 0);
  if (kind == OP_CEILDIVSI) return quotient + (remainder && !is_negative);
  if (kind == OP_FLOORDIVSI) return quotient - (remainder && is_negative);
  return kind == OP_REMSI ? remainder : quotient;
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1, square = base;
  for (uint64_t rest = exponent; rest; rest >>= 1, square *= square)
    if (rest & 1) power *= square;
  return power;
}

// The caller wraps the result to `bits`.
static uint64_t evaluate_integer(OpKind kind, const Scalar *x, int bits) {
  uint64_t a = zero_extend(x[0], bits);
  switch (kind) {
  case OP_ADDI: return a + x[1];
  case OP_SUBI: return a - x[1];
  case OP_MULI: return a * x[1];
  case OP_ANDI: return a & x[1];
  case OP_ORI: return a | x[1];
  case OP_XORI: return a ^ x[1];
  case OP_MINSI: return min_int(x[0], x[1]);
  case OP_MAXSI: return max_int(x[0], x[1]);
  case OP_MINUI: return compare_integers(CMPI_ULT, x[0], x[1]) ? x[0] : x[1];
  case OP_MAXUI: return compare_integers(CMPI_UGT, x[0], x[1]) ? x[0] : x[1];
  case OP_SHLI: return compare_integers(CMPI_ULT, x[1], bits) ? a << x[1] : 0;
  case OP_SHRUI: return compare_integers(CMPI_ULT, x[1], bits) ? a >> x[1] : 0;
  case OP_SHRSI: return x[0] >> (compare_integers(CMPI_ULT, x[1], bits) ? x[1] : bits - 1);
  case OP_ABSI: return x[0] < 0 ? -a : a;
  case OP_CTLZ: return a ? __builtin_clzll(a) - (64 - bits) : bits;
  case OP_CTTZ: return a ? __builtin_ctzll(a) : bits;
  case OP_CTPOP: return __builtin_popcountll(a);
  case OP_IPOWI: return integer_power(x[0], x[1]);
  default: assert(op_infos[kind].traits & MAY_FAIL); return divide(kind, x[0], x[1], bits);
  }
}

// Floats

// Rounds `nearest + error` to odd. A narrower type then rounds from that as it would from the exact value.
static double round_to_odd(double nearest, double error) {
  bool is_odd = scalar_from_double(&(Type){.kind = TYPE_F64, .bits = 64}, nearest) & 1;
  return error == 0 || is_odd || !isfinite(nearest) ? nearest : nextafter(nearest, copysign(INFINITY, error));
}

static double fused_multiply_add(const Type *type, double a, double b, double c) {
  if (type->kind == TYPE_F64) return fma(a, b, c);
  // The product is exact, and Knuth's two-sum gives the error of the sum.
  double product = a * b, sum = product + c, from_c = sum - product;
  return round_to_odd(sum, (product - (sum - from_c)) + (c - from_c));
}

static bool compare_floats(FloatPredicate predicate, double a, double b) {
  switch (predicate) {
  case CMPF_FALSE: return false;
  case CMPF_OEQ: return a == b;
  case CMPF_OGT: return a > b;
  case CMPF_OGE: return a >= b;
  case CMPF_OLT: return a < b;
  case CMPF_OLE: return a <= b;
  case CMPF_ONE: return islessgreater(a, b);
  case CMPF_ORD: return !isunordered(a, b);
  case CMPF_UEQ: return !islessgreater(a, b);
  case CMPF_UGT: return !(a <= b);
  case CMPF_UGE: return !(a < b);
  case CMPF_ULT: return !(a >= b);
  case CMPF_ULE: return !(a > b);
  case CMPF_UNE: return a != b;
  case CMPF_UNO: return isunordered(a, b);
  case CMPF_TRUE: return true;
  }
  return false;
}

// -0 is below +0. NaN wins in `minimumf` and `maximumf`, and loses in `minnumf` and `maxnumf`.
static double extremum(OpKind kind, double a, double b) {
  bool nan_wins = kind == OP_MINIMUMF || kind == OP_MAXIMUMF, wants_less = kind == OP_MINIMUMF || kind == OP_MINNUMF;
  if (isunordered(a, b)) return (bool)isnan(a) == nan_wins ? a : b;
  bool is_less = a == b ? signbit(a) : a < b;
  return is_less == wants_less ? a : b;
}

// Calls the function of the C library for `double`, or the one for `float`.
#define LIBM(name, ...) (type->kind == TYPE_F64 ? name(__VA_ARGS__) : name##f(__VA_ARGS__))

// NOLINTBEGIN(bugprone-narrowing-conversions): the arguments of the `float` functions were widened from floats.
static double unary_float(OpKind kind, const Type *type, double a) {
  switch (kind) {
  case OP_CEIL: return ceil(a);
  case OP_FLOOR: return floor(a);
  case OP_ROUND: return round(a);
  case OP_ROUNDEVEN: return nearbyint(a);
  case OP_TRUNC: return trunc(a);
  case OP_SQRT: return sqrt(a);
  case OP_RSQRT: return 1 / LIBM(sqrt, a);
  case OP_CBRT: return LIBM(cbrt, a);
  case OP_EXP: return LIBM(exp, a);
  case OP_EXP2: return LIBM(exp2, a);
  case OP_EXPM1: return LIBM(expm1, a);
  case OP_LOG: return LIBM(log, a);
  case OP_LOG2: return LIBM(log2, a);
  case OP_LOG10: return LIBM(log10, a);
  case OP_LOG1P: return LIBM(log1p, a);
  case OP_SIN: return LIBM(sin, a);
  case OP_COS: return LIBM(cos, a);
  case OP_TAN: return LIBM(tan, a);
  case OP_ASIN: return LIBM(asin, a);
  case OP_ACOS: return LIBM(acos, a);
  case OP_ATAN: return LIBM(atan, a);
  case OP_SINH: return LIBM(sinh, a);
  case OP_COSH: return LIBM(cosh, a);
  case OP_TANH: return LIBM(tanh, a);
  case OP_ASINH: return LIBM(asinh, a);
  case OP_ACOSH: return LIBM(acosh, a);
  case OP_ATANH: return LIBM(atanh, a);
  case OP_ERF: return LIBM(erf, a);
  default: assert(kind == OP_ERFC); return LIBM(erfc, a);
  }
}

static double binary_float(OpKind kind, const Type *type, double a, double b) {
  switch (kind) {
  case OP_ADDF: return a + b;
  case OP_SUBF: return a - b;
  case OP_MULF: return a * b;
  case OP_DIVF: return a / b;
  case OP_REMF: return fmod(a, b);
  case OP_ATAN2: return LIBM(atan2, a, b);
  case OP_POWF: return LIBM(pow, a, b);
  default: assert(kind >= OP_MINIMUMF && kind <= OP_MAXNUMF); return extremum(kind, a, b);
  }
}
// NOLINTEND(bugprone-narrowing-conversions)

static double float_function(OpKind kind, const Scalar *x, const Type *type) {
  double a = scalar_to_double(type, x[0]);
  if (op_infos[kind].syntax == SYNTAX_UNARY) return unary_float(kind, type, a);
  double b = scalar_to_double(type, x[1]);
  return kind == OP_FMA ? fused_multiply_add(type, a, b, scalar_to_double(type, x[2])) : binary_float(kind, type, a, b);
}

// The ops on the sign leave all other bits alone, even those of a NaN.
static Scalar evaluate_float(OpKind kind, const Scalar *x, const Type *type) {
  Scalar sign = (Scalar)(UINT64_C(1) << (type->bits - 1));
  switch (kind) {
  case OP_NEGF: return x[0] ^ sign;
  case OP_ABSF: return x[0] & ~sign;
  case OP_COPYSIGN: return (x[0] & ~sign) | (x[1] & sign);
  default: return scalar_from_double(type, float_function(kind, x, type));
  }
}

// Conversions

static Scalar float_from_magnitude(const Type *type, uint64_t magnitude, bool is_negative) {
  // Both halves are exact, so the error of their sum is too.
  double high = (double)(magnitude & ~(uint64_t)UINT32_MAX), low = (uint32_t)magnitude, value = high + low;
  if (type->kind != TYPE_F64) value = round_to_odd(value, low - (value - high));
  return scalar_from_double(type, is_negative ? -value : value);
}

// Saturates, and gives 0 for NaN.
static uint64_t integer_from_float(double value, int bits, bool is_signed) {
  uint64_t largest = UINT64_MAX >> (64 - bits) >> is_signed;
  double limit = ldexp(1, bits - is_signed);
  if (isnan(value)) return 0;
  if (value >= limit) return largest;
  if (value >= 0) return (uint64_t)value;
  if (!is_signed) return 0;
  return value <= -limit ? ~largest : (uint64_t)(int64_t)value;
}

static Scalar convert(OpKind kind, Scalar x, const Type *from, const Type *to) {
  switch (kind) {
  case OP_EXTF:
  case OP_TRUNCF: return scalar_from_double(to, scalar_to_double(from, x));
  case OP_SITOFP: return float_from_magnitude(to, x < 0 ? -(uint64_t)x : (uint64_t)x, x < 0);
  case OP_UITOFP: return float_from_magnitude(to, zero_extend(x, from->bits), false);
  case OP_FPTOSI:
  case OP_FPTOUI:
    return sign_extend(integer_from_float(scalar_to_double(from, x), to->bits, kind == OP_FPTOSI), to->bits);
  case OP_EXTUI:
  case OP_INDEX_CASTUI: return sign_extend(zero_extend(x, from->bits), to->bits);
  default: return type_is_float(to) ? (Scalar)zero_extend(x, to->bits) : sign_extend(x, to->bits);
  }
}

static Scalar evaluate(const Calculation *calculation, const Scalar *x) {
  OpKind kind = calculation->kind;
  const Type *from = calculation->operand_type, *to = calculation->result_type;
  switch (kind) {
  case OP_SELECT: return x[0] ? x[1] : x[2];
  case OP_CMPI: return -(Scalar)compare_integers(calculation->predicate, x[0], x[1]);
  case OP_CMPF:
    return -(Scalar)compare_floats(calculation->predicate, scalar_to_double(from, x[0]), scalar_to_double(from, x[1]));
  case OP_FPOWI: return scalar_from_double(to, pow(scalar_to_double(to, x[0]), (double)x[1]));
  default:
    if (op_infos[kind].types == TYPES_FLOAT) return evaluate_float(kind, x, to);
    if (op_infos[kind].types == TYPES_INTEGER) return sign_extend(evaluate_integer(kind, x, to->bits), to->bits);
    return convert(kind, x[0], from, to);
  }
}

bool calculation_evaluate(const Calculation *calculation, const Scalar *operands, Scalar *result) {
  if (op_infos[calculation->kind].traits & MAY_FAIL && operands[1] == 0) return false;
  *result = evaluate(calculation, operands);
  return true;
}
