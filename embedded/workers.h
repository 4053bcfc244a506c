// What the parallel loops need of the pool's threads, and what the pool needs of the process's limits.
#pragma once

#include "embedded/embedded.h"

#include <fenv.h>

// Work that a caller offers to the workers. They run it under the caller's affinity and floating-point environment.
typedef struct TeamTask {
  void (*run)(struct TeamTask *task, int number); // Workers are numbered from 1.
  int size;                                       // The threads that it is meant for, the caller included.
  int reserved;                                   // The workers that have been offered it.
  cpu_set_t mask;
  fenv_t floats;
} TeamTask;

// Sets the task's size to `threads`, or if that is 0, to as many as the caller may use; but to no more than `most`.
void task_prepare(TeamTask *task, Call *call, int threads, int64_t most);
// Offers the task to each of its workers that is free. A later offer reaches the workers that were busy.
void task_offer(TeamTask *task);
// Withdraws the offers, and returns once no worker runs the task. The caller polls meanwhile.
void task_finish(TeamTask *task, Thread *caller);

// A wait for something that another thread is working towards. It starts zeroed.
typedef struct {
  int pauses;
  int64_t start; // In nanoseconds.
} SpinWait;
// Spins for a moment. Once the wait has been long, it sleeps instead, and returns false: a time to poll.
bool wait_briefly(SpinWait *wait);

// The mask of the calling thread; empty if it cannot be read.
void affinity_read(cpu_set_t *mask);
int threads_within(ThreadLimits limits, const cpu_set_t *mask);
