// Polls the host's cancel function at a limited rate, and makes `fork` wait by a readers-writer lock.
#include "sair/support/host.h"

#include <pthread.h>
#include <stdint.h>
#include <time.h>

// Cancelling

enum { SECOND = 1000 * 1000 * 1000 };

static _Thread_local struct {
  bool (*should_stop)(void *);
  void *data;
  int64_t due;
} watch;

void cancel_when(bool (*should_stop)(void *), void *data) {
  watch.should_stop = should_stop;
  watch.data = data;
}

bool cancel_is_possible(void) { return watch.should_stop; }

static int64_t coarse_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * SECOND + now.tv_nsec;
}

bool cancel_is_requested(void) {
  if (!watch.should_stop || coarse_nanoseconds() < watch.due) return false;
  watch.due = coarse_nanoseconds() + CANCEL_PERIOD_NANOSECONDS; // First, since `should_stop` may use the library.
  return watch.should_stop(watch.data);
}

bool join_for_a_while(pthread_t thread) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t later = now.tv_nsec + CANCEL_PERIOD_NANOSECONDS / 2;
  return !pthread_timedjoin_np(thread, NULL, &(struct timespec){now.tv_sec + later / SECOND, later % SECOND});
}

bool join_unless_cancelled(pthread_t thread) {
  while (!join_for_a_while(thread))
    if (cancel_is_requested()) return false;
  return true;
}

// Forks

// Threads that compile take this lock to read, and `fork` to write. Writers come first, so that a `fork` cannot starve.
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void) { pthread_rwlock_wrlock(&gate); }
static void reset_in_child(void) { gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; }

// This runs as the library loads, since a `fork` that has begun ignores handlers that are added later.
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, forks_release, reset_in_child);
}

void forks_hold(void) { pthread_rwlock_rdlock(&gate); }
void forks_release(void) { pthread_rwlock_unlock(&gate); }
