// Evaluates element-wise ops, for the folder and the interpreter. The rows of sair/ops/scalar_ops.h give each op's
// value as an expression; this file has the helpers that those call, and turns the rows into `switch`es.
// Where MLIR leaves a value open (a shift by the width or more, a float that does not fit its integer), a row picks
// one, since such an op may run on data that nobody uses.
#include "sair/dialects/evaluate.h"

#include "sair/dialects/standard.h"

#include <tgmath.h>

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

typedef enum { TOWARDS_ZERO, UPWARDS, DOWNWARDS } QuotientRounding;

// The least integer divided by -1 wraps.
static uint64_t quotient(int64_t a, int64_t b, QuotientRounding rounding) {
  if (b == -1) return -(uint64_t)a;
  if (rounding == TOWARDS_ZERO || a % b == 0) return a / b;
  bool is_negative = (a < 0) != (b < 0);
  return rounding == UPWARDS ? a / b + !is_negative : a / b - is_negative;
}

static uint64_t leading_zeros(uint64_t a, uint64_t bits) { return a ? __builtin_clzll(a) - (64 - bits) : bits; }
static uint64_t trailing_zeros(uint64_t a, uint64_t bits) { return a ? (uint64_t)__builtin_ctzll(a) : bits; }

static uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1, square = base;
  for (uint64_t rest = exponent; rest; rest >>= 1, square *= square)
    if (rest & 1) power *= square;
  return power;
}

// Floats

// Rounds `nearest + error` to odd. A narrower type then rounds from that as it would from the exact value.
static double round_to_odd(double nearest, double error) {
  bool is_odd = scalar_from_double(&(Type){.kind = TYPE_F64, .bits = 64}, nearest) & 1;
  return error == 0 || is_odd || !isfinite(nearest) ? nearest : nextafter(nearest, copysign(INFINITY, error));
}

static double multiply_add(const Type *type, double a, double b, double c) {
  if (type->kind == TYPE_F64) return fma(a, b, c);
  // The product is exact, and Knuth's two-sum gives the error of the sum.
  double product = a * b, sum = product + c, from_c = sum - product;
  return round_to_odd(sum, (product - (sum - from_c)) + (c - from_c));
}

static bool compare_floats(FloatPredicate predicate, const Type *type, Scalar left, Scalar right) {
  double a = scalar_to_double(type, left), b = scalar_to_double(type, right);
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

// The four extrema of IEEE 754: -0 is below +0, and a NaN wins in the first two and loses in the others.
static bool is_below(double a, double b) { return a == b ? signbit(a) : a < b; }
static double minimum(double a, double b) { return isnan(a) || is_below(a, b) ? a : b; }
static double maximum(double a, double b) { return isnan(a) || is_below(b, a) ? a : b; }
static double minimum_number(double a, double b) { return !isnan(a) && (isnan(b) || is_below(a, b)) ? a : b; }
static double maximum_number(double a, double b) { return !isnan(a) && (isnan(b) || is_below(b, a)) ? a : b; }

static Scalar sign_bit(const Type *type) { return (Scalar)(UINT64_C(1) << (type->bits - 1)); }

static Scalar copy_sign(const Type *type, Scalar magnitude, Scalar sign) {
  return (magnitude & ~sign_bit(type)) | (sign & sign_bit(type));
}

static Scalar float_power(const Type *type, Scalar base, int64_t exponent) {
  return scalar_from_double(type, pow(scalar_to_double(type, base), (double)exponent));
}

// Conversions

typedef enum { UNSIGNED, SIGNED } CastSignedness;

static Scalar resize_float(Scalar x, const Type *from, const Type *to) {
  return scalar_from_double(to, scalar_to_double(from, x));
}

static Scalar integer_to_float(Scalar x, const Type *from, const Type *to, CastSignedness signedness) {
  bool is_negative = signedness == SIGNED && x < 0;
  uint64_t magnitude = is_negative ? -(uint64_t)x : zero_extend(x, from->bits);
  // Both halves are exact, so the error of their sum is too.
  double high = (double)(magnitude & ~(uint64_t)UINT32_MAX), low = (uint32_t)magnitude, value = high + low;
  if (to->kind != TYPE_F64) value = round_to_odd(value, low - (value - high));
  return scalar_from_double(to, is_negative ? -value : value);
}

// Saturates, and gives 0 for NaN.
static uint64_t float_to_integer(Scalar x, const Type *from, const Type *to, CastSignedness signedness) {
  int digits = to->bits - (signedness == SIGNED);
  uint64_t largest = digits ? UINT64_MAX >> (64 - digits) : 0;
  double value = scalar_to_double(from, x), limit = ldexp(1.0, digits);
  if (isnan(value)) return 0;
  if (value >= limit) return largest;
  if (value >= 0) return (uint64_t)value;
  if (signedness == UNSIGNED) return 0;
  return value <= -limit ? ~largest : (uint64_t)(int64_t)value;
}

// The rows

#define AS_LABEL(kind, ...) case OP_##kind:
#define AS_RETURN(kind, name, syntax, types, traits, value, code) \
  case OP_##kind: return value;

static int arity(OpKind kind) { return syntax_arity(op_infos[kind].syntax); }

static uint64_t evaluate_integers(OpKind kind, const Type *type, const Scalar *x) {
  int64_t a = x[0], b = arity(kind) > 1 ? x[1] : 0;
  uint64_t ua = zero_extend(a, type->bits), ub = zero_extend(b, type->bits), bits = type->bits;
  switch (kind) {
    INTEGER_OPS(AS_RETURN)
  default: return 0;
  }
}

static double evaluate_doubles(OpKind kind, const Type *type, double a, double b, double c) {
  switch (kind) {
    FLOAT_OPS(AS_RETURN)
  default: return 0;
  }
}

// An `f32` is wide enough that rounding its sum, product, quotient or root to 16 bits gives the correctly rounded one.
static double evaluate_singles(OpKind kind, const Type *type, float a, float b, float c) {
  switch (kind) {
    FLOAT_OPS(AS_RETURN)
  default: return 0;
  }
}

static Scalar evaluate_floats(OpKind kind, const Type *type, const Scalar *x) {
  double v[3] = {0};
  for (int i = 0; i < arity(kind); i++) v[i] = scalar_to_double(type, x[i]);
  if (type->kind == TYPE_F64) return scalar_from_double(type, evaluate_doubles(kind, type, v[0], v[1], v[2]));
  return scalar_from_double(type, evaluate_singles(kind, type, (float)v[0], (float)v[1], (float)v[2]));
}

static uint64_t evaluate_bits(OpKind kind, int predicate, const Type *from, const Type *to, const Scalar *x) {
  switch (kind) {
    INTEGER_OPS(AS_LABEL) return evaluate_integers(kind, to, x);
    FLOAT_OPS(AS_LABEL) return evaluate_floats(kind, to, x);
    MIXED_OPS(AS_RETURN)
  default: return 0;
  }
}

Calculation calculation_of(const Op *op) {
  return (Calculation){
      .kind = op->kind,
      .predicate = op_infos[op->kind].syntax == SYNTAX_COMPARE ? compare_predicate(op) : 0,
      .operand_type = type_element(op_operand(op, op->operand_count - 1)->type),
      .result_type = type_element(op_result(op, 0)->type),
  };
}

bool calculation_evaluate(const Calculation *calculation, const Scalar *operands, Scalar *result) {
  const Type *to = calculation->result_type;
  if (op_infos[calculation->kind].traits & MAY_FAIL && operands[1] == 0) return false;
  uint64_t bits = evaluate_bits(calculation->kind, calculation->predicate, calculation->operand_type, to, operands);
  *result = type_is_integer(to) ? sign_extend(bits, to->bits)
                                : (Scalar)(type_is_float(to) ? zero_extend(bits, to->bits) : bits);
  return true;
}
