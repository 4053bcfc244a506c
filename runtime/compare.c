// Compares two arrays within a tolerance, and names the first and the worst element that differ.
//
// A sum that cancels has errors of the size of its terms, so the default absolute tolerance of an element is relative
// to its *scale*: the size of the terms that it may have been summed from, judged by the array alone. Sums that cancel
// by chance are spread evenly around zero, so up to the size of their terms, each binade holds as many of them as all
// the binades below it. An element takes the scale of larger elements only as far as that doubling goes on:
//   binade   2^-3  2^-2  2^-1  1   2   4   …   2^30
//   count     5     11    20   38  61  30  0   9000    the small ones have the scale 8, whatever lies beyond
// No scale exceeds the median magnitude. Up to 1, that median needs no such evidence, since `1 + tanh(x)` cancels too.
#include "runtime/runtime.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Scales

enum {
  BINS = 128,     // In one binade: as many as `bf16` has values there.
  SURPRISE = 12,  // A fall whose probability is below e to the minus this is taken to be real.
  LEAST_FALL = 4, // A smaller change of density may be the shape of the distribution.
  TAIL = 6,       // An exact zero may be a clamped sum if others lie this many binades below their scale.
};

// A binade is the magnitudes from one power of two up to the next.
enum { LEAST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG, BINADES = DBL_MAX_EXP - LEAST_EXPONENT };

typedef struct {
  double of_zero, of_binade[BINADES];
} ElementScales;

static int binade_of(double value) { return ilogb(value) - LEAST_EXPONENT; }
static double binade_end(int binade) { return fmin(ldexp(2, binade + LEAST_EXPONENT), DBL_MAX); }

static int compare_counts(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

// A value that repeats fills one bin, and says nothing of the density. So no bin counts for much more than the median
// bin.
static int64_t count_without_repeats(int64_t *bins) {
  qsort(bins, BINS, sizeof *bins, compare_counts);
  int64_t count = 0;
  for (int bin = 0; bin < BINS; bin++) count += min_int(bins[bin], 1 + 4 * bins[BINS / 2]);
  return count;
}

static bool count_by_binade(const SairArray *array, int64_t *counts) {
  int64_t(*bins)[BINS] = calloc(BINADES, sizeof *bins);
  if (!bins) return false;
  FOR_EACH_INDEX (index, array) {
    double magnitude = fabs((double)element_value(array, array_at(array, index)));
    if (!isfinite(magnitude) || magnitude == 0) continue;
    int binade = binade_of(magnitude), exponent;
    bins[binade][(int)(frexp(magnitude, &exponent) * 2 * BINS) - BINS]++;
    counts[binade]++;
  }
  for (int binade = 0; binade < BINADES; binade++)
    if (counts[binade]) counts[binade] = count_without_repeats(bins[binade]);
  free(bins);
  return true;
}

// There are `count` elements up to the binade `first`. Returns the last binade that holds elements before their density
// falls below that. The test is Chernoff's bound on a Poisson count.
static int reach_from(const int64_t *counts, int first, int64_t count) {
  int reach = first;
  int64_t total = count;
  for (int binade = first + 1; binade < BINADES; binade++) {
    total += counts[binade];
    double fall = ldexp((double)count / (double)total, binade - first);
    if (fall >= LEAST_FALL && (double)count * (log(fall) - 1 + 1 / fall) >= SURPRISE) break;
    if (counts[binade]) reach = binade;
  }
  return reach;
}

// Returns false if memory runs out.
static bool scales_measure(ElementScales *scales, const SairArray *array) {
  int64_t counts[BINADES] = {0}, total = 0;
  if (!count_by_binade(array, counts)) return false;
  for (int binade = 0; binade < BINADES; binade++) total += counts[binade];
  int median = 0;
  for (int64_t below = counts[0]; 2 * below < total;) below += counts[++median];
  double least = fmin(binade_end(median), 1);
  scales->of_zero = 0;
  for (int binade = BINADES - 1, reach = median; binade >= 0; total -= counts[binade--]) {
    if (!counts[binade]) continue;
    reach = (int)min_int(reach, reach_from(counts, binade, total));
    scales->of_binade[binade] = fmax(binade_end(reach), least);
    scales->of_zero = reach - binade >= TAIL ? scales->of_binade[binade] : least;
  }
  return true;
}

// `element` is a finite element of the measured array.
static double scale_of(const ElementScales *scales, double element) {
  return element == 0 ? scales->of_zero : scales->of_binade[binade_of(element)];
}

// Comparing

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
  const ElementScales *scales; // If not null, `rtol` times an element's scale stands for `atol`.
} ArrayComparison;

static double tolerance(const ArrayComparison *c, double want) {
  return (c->scales ? c->rtol * scale_of(c->scales, want) : c->atol) + c->rtol * fabs(want);
}

static bool floats_agree(const ArrayComparison *c, double got, double want) {
  if (isnan(got) || isnan(want)) return isnan(got) && isnan(want);
  const Type *type = element_type(element_of_part(c->got->element));
  if (c->rtol == 0 && c->atol == 0) return scalar_from_double(type, got) == scalar_from_double(type, want);
  if (isinf(got) || isinf(want)) return got == scalar_to_double(type, scalar_from_double(type, want));
  return fabs(got - want) <= tolerance(c, want);
}

// As `distance_at`. The tolerance is relative to the magnitude, so a small part may be as far off as the large one,
// unless some part is not finite.
static double complex_distance(const ArrayComparison *c, const char *got, const char *want) {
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
static double distance_at(const ArrayComparison *c, const int64_t *index) {
  if (element_is_complex(c->got->element) || element_is_complex(c->want->element))
    return complex_distance(c, array_at(c->got, index), array_at(c->want, index));
  long double got = element_value(c->got, array_at(c->got, index));
  long double want = element_value(c->want, array_at(c->want, index));
  if (type_is_float(element_type(c->got->element)) ? floats_agree(c, (double)got, (double)want) : got == want)
    return -1;
  return isnan(got - want) ? INFINITY : (double)fabsl(got - want);
}

static bool compare_elements(const char *name, const ArrayComparison *c, SairError **error) {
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
  ArrayComparison c = {&found, &wanted, rtol < 0 ? default_rtol(found.element) : rtol, fmax(atol, 0), NULL};
  ElementScales scales;
  if (atol < 0 && !type_is_integer(element_type(found.element))) {
    if (!scales_measure(&scales, &wanted)) return fail_out_of_memory(error);
    c.scales = &scales;
  }
  return compare_elements(name, &c, error);
}
