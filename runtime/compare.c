// Compares two arrays within a tolerance, and names the first and the worst element that differ.
#include "runtime/array.h"
#include "runtime/error.h"
#include "runtime/labels.h"
#include "sair/support/integers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

// The power of two just above the median magnitude. A sum that cancels has errors of the size of its neighbours', so
// this scales the default absolute tolerance; unlike a mean, one huge element does not loosen it.
static double typical_magnitude(const SairArray *array) {
  enum { LEAST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG };
  int64_t counts[DBL_MAX_EXP - LEAST_EXPONENT] = {0}, total = 0;
  FOR_EACH_INDEX (index, array) {
    double value = element_to_double(array, array_at(array, index));
    if (!isfinite(value) || value == 0) continue;
    counts[ilogb(value) - LEAST_EXPONENT]++;
    total++;
  }
  int median = 0;
  for (int64_t below = counts[0]; 2 * below < total;) below += counts[++median];
  return total ? fmin(ldexp(2, median + LEAST_EXPONENT), DBL_MAX) : 0;
}

static double default_rtol(SairElement element) {
  switch (element) {
  case SAIR_BF16: return 3e-2;
  case SAIR_F16: return 5e-3;
  case SAIR_F32: return 1e-4;
  default: return 1e-11;
  }
}

typedef struct {
  const SairArray *got, *want;
  double rtol, atol;
} Comparison;

static bool floats_agree(const Comparison *c, double got, double want) {
  if (isnan(got) || isnan(want)) return isnan(got) && isnan(want);
  const Type *type = element_type(c->got->element);
  if (c->rtol == 0 && c->atol == 0) return scalar_from_double(type, got) == scalar_from_double(type, want);
  if (isinf(got) || isinf(want)) return got == scalar_to_double(type, scalar_from_double(type, want));
  return fabs(got - want) <= c->atol + c->rtol * fabs(want);
}

// Integers are signless, so that -1 and 255 are the same `i8`.
static bool integers_agree(const Comparison *c, Scalar got, Scalar want) {
  int bits = element_type(c->got->element)->bits;
  return want == sign_extend(got, bits) || want == (Scalar)zero_extend(got, bits);
}

// How far apart the two elements are, or a negative number if they agree.
static double distance_at(const Comparison *c, const int64_t *index) {
  const char *got_at = array_at(c->got, index), *want_at = array_at(c->want, index);
  double got = element_to_double(c->got, got_at), want = element_to_double(c->want, want_at);
  bool agree = got == want;
  if (type_is_float(element_type(c->got->element)))
    agree = floats_agree(c, got, want);
  else if (!type_is_float(element_type(c->want->element)))
    agree = integers_agree(c, element_load(c->got, got_at), element_load(c->want, want_at));
  if (agree) return -1;
  return isnan(got - want) ? INFINITY : fabs(got - want);
}

static bool compare_elements(const char *name, const Comparison *c, SairError **error) {
  int64_t first[SAIR_MAX_RANK] = {0}, worst[SAIR_MAX_RANK] = {0}, wrong = 0, total = 0;
  double farthest = -1;
  FOR_EACH_INDEX (index, c->got) {
    total++;
    double distance = distance_at(c, index);
    if (distance < 0) continue;
    if (!wrong++) memcpy(first, index, sizeof first);
    if (distance > farthest) memcpy(worst, index, sizeof worst);
    farthest = fmax(farthest, distance);
  }
  if (!wrong) return true;
  const SairArray *got = c->got, *want = c->want;
  return fail_at(error, NOWHERE,
                 "'%s' differs in %" PRId64 " of %" PRId64 " elements\n"
                 "  first at %s: got %s, expected %s\n"
                 "  worst at %s: got %s, expected %s",
                 name, wrong, total, index_label(first, got->rank).chars,
                 element_label(got, array_at(got, first)).chars, element_label(want, array_at(want, first)).chars,
                 index_label(worst, got->rank).chars, element_label(got, array_at(got, worst)).chars,
                 element_label(want, array_at(want, worst)).chars);
}

bool sair_array_compare(const char *name, const SairArray *got, const SairArray *want, double rtol, double atol,
                        SairError **error) {
  if (!array_check(got, error) || !array_check(want, error)) return false;
  if (got->rank != want->rank || memcmp(got->sizes, want->sizes, got->rank * sizeof *got->sizes) != 0)
    return fail_at(error, NOWHERE, "'%s' is %s, expected %s", name, array_type_label(got).chars,
                   array_type_label(want).chars);
  SairArray wanted = *want;
  if (got->element == SAIR_BF16 && array_holds(want, SAIR_BF16)) wanted.element = SAIR_BF16;
  Comparison c = {got, &wanted, rtol < 0 ? default_rtol(got->element) : rtol, atol};
  if (atol < 0) c.atol = c.rtol * typical_magnitude(&wanted);
  return compare_elements(name, &c, error);
}
