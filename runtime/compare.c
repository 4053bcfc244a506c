// Compares two arrays within a tolerance, and names the first and the worst element that differ.
#include "runtime/array.h"
#include "runtime/error.h"
#include "runtime/labels.h"
#include "runtime/scales.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static double default_rtol(SairElement element) {
  switch (element_of_part(element)) {
  case SAIR_BF16: return 3e-2;
  case SAIR_F16: return 5e-3;
  case SAIR_F32: return 1e-4;
  default: return 1e-11;
  }
}

typedef struct {
  const SairArray *got, *want;
  double rtol, atol;
  const Scales *scales; // If not null, `rtol` times an element's scale stands for `atol`.
} Comparison;

static double tolerance(const Comparison *c, double want) {
  return (c->scales ? c->rtol * scale_of(c->scales, want) : c->atol) + c->rtol * fabs(want);
}

static bool floats_agree(const Comparison *c, double got, double want) {
  if (isnan(got) || isnan(want)) return isnan(got) && isnan(want);
  const Type *type = element_type(element_of_part(c->got->element));
  if (c->rtol == 0 && c->atol == 0) return scalar_from_double(type, got) == scalar_from_double(type, want);
  if (isinf(got) || isinf(want)) return got == scalar_to_double(type, scalar_from_double(type, want));
  return fabs(got - want) <= tolerance(c, want);
}

// A small part may be as far off as the large one, unless some part is not finite.
static double complex_distance(const Comparison *c, const char *got, const char *want) {
  long double distance = 0, magnitude = element_value(c->want, want);
  bool parts_agree = true;
  for (int part = 0; part < 2; part++) {
    long double found = element_part(c->got, got, part), wanted = element_part(c->want, want, part);
    parts_agree &= type_is_integer(element_type(c->got->element)) ? found == wanted
                                                                  : floats_agree(c, (double)found, (double)wanted);
    distance = hypotl(distance, found - wanted);
  }
  bool is_exact = c->rtol == 0 && c->atol == 0;
  if (parts_agree || (!is_exact && isfinite((double)magnitude) && distance <= tolerance(c, (double)magnitude)))
    return -1;
  return isnan(distance) ? INFINITY : (double)distance;
}

// How far apart the two elements are, or a negative number if they agree.
static double distance_at(const Comparison *c, const int64_t *index) {
  if (element_is_complex(c->got->element) || element_is_complex(c->want->element))
    return complex_distance(c, array_at(c->got, index), array_at(c->want, index));
  long double got = element_value(c->got, array_at(c->got, index));
  long double want = element_value(c->want, array_at(c->want, index));
  if (type_is_float(element_type(c->got->element)) ? floats_agree(c, (double)got, (double)want) : got == want)
    return -1;
  return isnan(got - want) ? INFINITY : (double)fabsl(got - want);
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
  SairArray found = *got, wanted = *want;
  if (got->element != want->element && array_holds(got, SAIR_BF16) && array_holds(want, SAIR_BF16))
    found.element = wanted.element = SAIR_BF16;
  Comparison c = {&found, &wanted, rtol < 0 ? default_rtol(found.element) : rtol, fmax(atol, 0), NULL};
  Scales scales;
  if (atol < 0 && !type_is_integer(element_type(found.element))) {
    if (!scales_measure(&scales, &wanted)) return fail_out_of_memory(error);
    c.scales = &scales;
  }
  return compare_elements(name, &c, error);
}
