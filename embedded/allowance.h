// How many threads the process may use. The scheduler plans by the same rule that the pool runs by.
#pragma once

#include <sched.h>

// What seldom changes, and is slow to find out. A field is 0 where nothing is set.
typedef struct {
  _Alignas(8) int requested; // By OMP_NUM_THREADS.
  int quota;                 // Processors' worth of time.
} Allowance;

Allowance allowance_read(void);
// For the calling thread. Fills in its affinity mask, which is empty if that is unknown.
int allowance_threads(Allowance allowance, cpu_set_t *mask);
// The tightest quota of a cgroup of the process, or of one above that, rounded up. `proc` is as /proc/self.
int cgroup_quota(const char *proc);
