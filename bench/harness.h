// Times a compiled kernel beside its peer, in turns, after checking that they agree. Prints both times in seconds.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 9, ALIGNMENT = 64 };
static const double round_seconds = 0.004;

// Small integers, so that sums are exact in any order.
#define RANDOM_ARRAY(Element, name, count)                                                           \
  Element *name = aligned_alloc(ALIGNMENT, ((count) * sizeof(Element) / ALIGNMENT + 1) * ALIGNMENT); \
  for (long i = 0; i < (count); i++) (name)[i] = (Element)(random() % 9 - 4)

#define REQUIRE_AGREEMENT(ours, theirs, count)                                                               \
  for (long i = 0; i < (count); i++) {                                                                       \
    double a = (double)(ours)[i], b = (double)(theirs)[i];                                                   \
    if (!(fabs(a - b) <= 1e-4 * fabs(b))) return fprintf(stderr, "element %ld is %g, not %g\n", i, a, b), 1; \
  }

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Lowers `best` to the time of one call, measured over batches long enough for the clock.
#define TIME_ROUND(best, call)                                              \
  for (double end = now() + round_seconds, start; (start = now()) < end;) { \
    long calls = (best) < 1e-5 ? 100 : 1;                                   \
    for (long i = 0; i < calls; i++) call;                                  \
    (best) = fmin(best, (now() - start) / (double)calls);                   \
  }

#define RACE(ours, theirs)                       \
  double our_time = 1e9, their_time = 1e9;       \
  for (int round = 0; round < ROUNDS; round++) { \
    TIME_ROUND(our_time, ours)                   \
    TIME_ROUND(their_time, theirs)               \
  }                                              \
  printf("%g %g\n", our_time, their_time)
