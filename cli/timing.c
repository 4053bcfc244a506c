#include "cli/timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Each of these additions waits for the one before, and so takes one cycle.
double clock_rate(void) {
  enum { ROUNDS = 20, ADDITIONS = 1 << 20 };
  double best = INFINITY;
  for (int round = 0; round < ROUNDS; round++) {
    double start = seconds_now();
    uint64_t sum = 0, step = 1;
#pragma GCC unroll 16
    for (int i = 0; i < ADDITIONS; i++) {
      __asm__ volatile("" : "+r"(sum), "+r"(step));
      sum += step;
    }
    best = fmin(best, seconds_now() - start);
  }
  return ADDITIONS / best;
}

Duration duration(double seconds) {
  static const char *const units[] = {"s", "ms", "us", "ns"};
  int unit = 0;
  for (; seconds < 0.9995 && unit < 3; unit++) seconds *= 1000;
  Duration text;
  snprintf(text.chars, sizeof text, "%.3g %s", seconds, units[unit]);
  return text;
}

double outcome_time(Outcome *outcome, const SairKernel *kernel, int64_t calls) {
  double start = seconds_now();
  for (int64_t done = 0; done < calls; done++) {
    if (!outcome_call(outcome, kernel)) return -1;
    for (int i = 0; i < outcome->signature->result_count; i++) {
      free(outcome->results[i].allocated);
      outcome->results[i].allocated = NULL;
    }
  }
  return seconds_now() - start;
}

static int compare_seconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Short calls are timed in batches, since reading the clock would cost as much as they do.
bool outcome_sample_times(Outcome *outcome, const SairKernel *kernel, double seconds, Timing *timing) {
  enum { FEWEST_SAMPLES = 3, MOST_SAMPLES = 1000 };
  double samples[MOST_SAMPLES], end = seconds_now() + seconds;
  int count = 0;
  int64_t batch = 1;
  *timing = (Timing){0};
  while (count < MOST_SAMPLES && (count < FEWEST_SAMPLES || seconds_now() < end)) {
    double elapsed = outcome_time(outcome, kernel, batch);
    if (elapsed < 0) return false;
    timing->calls += batch;
    samples[count++] = elapsed / (double)batch;
    if (elapsed < seconds / MOST_SAMPLES) batch *= 2;
  }
  qsort(samples, count, sizeof *samples, compare_seconds);
  timing->best = samples[0];
  timing->median = samples[count / 2];
  return true;
}

bool task_time(const Task *task, const SairKernel *kernel, double seconds, Timing *timing) {
  Outcome outcome;
  bool succeeded = outcome_prepare(task, true, &outcome) && outcome_sample_times(&outcome, kernel, seconds, timing);
  outcome_free(&outcome);
  return succeeded;
}
