// Interval arithmetic. Each operation widens its result by the error that docs/reference/numerics.md allows it.
#include "tests/generator/intervals.h"

#include "sair/support/support.h"

#include <float.h>
#include <string.h>

enum { FUNCTION_ULPS = 5 }; // The largest bound of any function, and the rounding of the reference.

static const Interval anything = {.is_anything = true};

static bool is_exact(Interval x) { return !x.is_anything && (x.least == x.most || isnan(x.least)); }
bool interval_is_finite(Interval x) { return !x.is_anything && isfinite(x.least) && isfinite(x.most); }

bool interval_contains(Interval x, double value) {
  return x.is_anything || (isnan(x.least) ? isnan(value) : x.least <= value && value <= x.most);
}

static double rounded(const Type *type, double value) { return type->kind == TYPE_F64 ? value : (float)value; }

static double neighbour(const Type *type, double value, float direction) {
  return type->kind == TYPE_F64 ? nextafter(value, direction) : nextafterf((float)value, direction);
}

static Interval widened(const Type *type, Interval x, int ulps) {
  for (int i = 0; i < ulps; i++) {
    x.least = neighbour(type, x.least, -INFINITY);
    x.most = neighbour(type, x.most, INFINITY);
  }
  return x;
}

// Rounding an `f32` result to `f64` first does no harm in these operations.
static double apply(const Type *type, OpKind kind, double a, double b) {
  switch (kind) {
  case OP_ADDF: return rounded(type, a + b);
  case OP_SUBF: return rounded(type, a - b);
  case OP_MULF: return rounded(type, a * b);
  case OP_DIVF: return rounded(type, a / b);
  default: return isunordered(a, b) ? NAN : fmax(a, b);
  }
}

// An interval does not know the sign of a zero, so it cannot divide by one.
Interval interval_binary(const Type *type, OpKind kind, Interval a, Interval b) {
  if (kind == OP_DIVF && interval_contains(b, 0)) return anything;
  if (is_exact(a) && is_exact(b)) return interval_exactly(apply(type, kind, a.least, b.least));
  if (!interval_is_finite(a) || !interval_is_finite(b)) return anything;
  Interval result = {INFINITY, -INFINITY, false};
  for (int corner = 0; corner < 4; corner++) {
    double value = apply(type, kind, corner & 1 ? a.least : a.most, corner & 2 ? b.least : b.most);
    result = (Interval){fmin(result.least, value), fmax(result.most, value), false};
  }
  return result;
}

static long double reciprocal_root(long double x) { return 1 / sqrtl(x); }

static const struct {
  const char *name;
  long double (*compute)(long double);
  bool is_periodic; // The others are monotonic.
} functions[] = {{"exp", expl, false},     {"exp2", exp2l, false}, {"expm1", expm1l, false},
                 {"log", logl, false},     {"log2", log2l, false}, {"log10", log10l, false},
                 {"log1p", log1pl, false}, {"sinh", sinhl, false}, {"tanh", tanhl, false},
                 {"erf", erfl, false},     {"atan", atanl, false}, {"rsqrt", reciprocal_root, false},
                 {"sin", sinl, true},      {"cos", cosl, true}};

const char *random_function_name(int draw) { return functions[draw % COUNT_OF(functions)].name; }

static Interval between(double a, double b) {
  return isnan(a) != isnan(b) ? anything : (Interval){fmin(a, b), fmax(a, b), false};
}

Interval interval_function(const Type *type, const char *name, Interval x) {
  if (x.is_anything) return x;
  if (!strcmp(name, "abs"))
    return between(interval_contains(x, 0) ? 0 : fmin(fabs(x.least), fabs(x.most)), fmax(fabs(x.least), fabs(x.most)));
  if (!strcmp(name, "sqrt")) return between(rounded(type, sqrt(x.least)), rounded(type, sqrt(x.most)));
  int at = 0;
  while (strcmp(functions[at].name, name) != 0) at++;
  if (functions[at].is_periodic && !is_exact(x)) return anything;
  if (functions[at].compute == reciprocal_root && interval_contains(x, 0)) return anything;
  double first = rounded(type, (double)functions[at].compute(x.least));
  double last = is_exact(x) ? first : rounded(type, (double)functions[at].compute(x.most));
  return widened(type, between(first, last), FUNCTION_ULPS);
}

// A result that overflows may lie anywhere beyond the largest float.
Interval interval_unrounded(const Type *type, Interval product) {
  return isinf(product.least) || isinf(product.most) ? anything : widened(type, product, 1);
}

static double saturated(int bits, double value) {
  return isnan(value) ? 0 : fmin(fmax(trunc(value), -ldexp(1, bits - 1)), ldexp(1, bits - 1) - 1);
}

Interval interval_as_integer(int bits, Interval x) {
  return x.is_anything ? x : between(saturated(bits, x.least), saturated(bits, x.most));
}

void interval_sum_add(IntervalSum *sum, Interval term) {
  sum->count++;
  if (interval_is_finite(term)) {
    sum->least += term.least;
    sum->most += term.most;
    sum->size += fmax(fabs(term.least), fabs(term.most));
  } else if (is_exact(term)) {
    sum->special += term.least;
  } else {
    sum->is_anything = true;
  }
}

// If some order of the terms overflows, nothing is known.
Interval interval_sum_result(const Type *type, const IntervalSum *sum, double roundings) {
  bool is_f64 = type->kind == TYPE_F64;
  if (sum->is_anything || sum->size > (is_f64 ? DBL_MAX : FLT_MAX) / 2) return anything;
  if (sum->special != 0) return interval_exactly(sum->special);
  long double own_error = (long double)sum->count * LDBL_EPSILON / 2;
  long double error = sum->size * (roundings * (is_f64 ? DBL_EPSILON : FLT_EPSILON) / 2 + own_error);
  return between(rounded(type, (double)(sum->least - error)), rounded(type, (double)(sum->most + error)));
}
