// The threads of the pool. A caller hires idle ones, offers them a task, and takes the offer back when it has run out
// of work. So it waits only for a worker that has begun, and never for one that the system has not let run.
#pragma once

#include "embedded/allowance.h"
#include "embedded/embedded.h"

#include <fenv.h>

// What a caller offers. Workers run it under the caller's affinity and floating-point environment.
typedef struct Task {
  void (*run)(struct Task *task, int number); // Workers count from 1.
  int size;                                   // The threads that it is for, with the caller.
  int hired;
  cpu_set_t mask;
  fenv_t floats;
} Task;

// A wait for something that another thread is working towards. It starts zeroed.
typedef struct {
  int pauses;
  int64_t end; // Of the time for which it spins.
} Wait;
// Spins for a moment. Once the wait has been long, it sleeps instead, and returns false: a time to poll.
bool wait_briefly(Wait *wait);

// The environment and the cgroup's quota are read for the first task. This has them read again for the next.
void workers_review_allowance(void);

// Sets the task's size to `threads`, or if that is 0, to as many as the caller may use; but to no more than `most`.
void task_prepare(Task *task, int threads, int64_t most);
// Offers it to each worker that it is for, and that is free. It may be repeated, to get those that were not.
void task_offer(Task *task);
// Returns once no worker runs it, or ever will. The caller polls meanwhile.
void task_finish(Task *task, Thread *caller);
