// Sums that cancel by chance are spread evenly around zero, so up to the size of their terms, each binade holds as many
// of them as all below it. An element takes the scale of larger ones only as far as that goes on:
//   binade   2^-3  2^-2  2^-1  1   2   4   …   2^30
//   count     5     11    20   38  61  30  0   9000    the small ones have the scale 8, whatever lies beyond
// No scale exceeds the median magnitude, and up to 1 that median needs no such evidence: `1 + tanh(x)` cancels too.
#include "runtime/scales.h"

#include "runtime/array.h"
#include "sair/support/support.h"

#include <math.h>
#include <stdlib.h>

enum {
  BINS = 128,     // In a binade: as many as `bf16` has values there.
  SURPRISE = 12,  // Chance explains nothing that is less likely than e to the minus this.
  LEAST_FALL = 4, // A smaller change of density may be the shape of the distribution.
  TAIL = 6,       // An exact zero may be a clamped sum if others lie this many binades below their scale.
};

static int binade_of(double value) { return ilogb(value) - LEAST_EXPONENT; }
static double binade_end(int binade) { return fmin(ldexp(2, binade + LEAST_EXPONENT), DBL_MAX); }

static int compare_counts(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

// A value that repeats fills one bin, so no bin counts for much more than the median one.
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

// The last binade that holds elements before their density falls below that of the `count` up to `first`. The test is
// Chernoff's bound on a Poisson count.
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

bool scales_measure(Scales *scales, const SairArray *array) {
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

double scale_of(const Scales *scales, double element) {
  return element == 0 ? scales->of_zero : scales->of_binade[binade_of(element)];
}
