// The clock, and how long a kernel takes.
#pragma once

#include "cli/task.h"

double seconds_now(void);
// Of this processor, in cycles a second, as it runs now.
double clock_rate(void);
// Such as "12.5 ms".
typedef struct {
  char chars[32];
} Duration;
Duration duration(double seconds);

// Seconds for one call.
typedef struct {
  double best, median;
  int64_t calls;
} Timing;
// The seconds that so many calls take together; negative if one failed.
double outcome_time(Outcome *outcome, const SairKernel *kernel, int64_t calls);
// These call the kernel over and over for about `seconds`.
bool outcome_sample_times(Outcome *outcome, const SairKernel *kernel, double seconds, Timing *timing);
bool task_time(const Task *task, const SairKernel *kernel, double seconds, Timing *timing);
