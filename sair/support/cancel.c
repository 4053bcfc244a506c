#include "sair/support/cancel.h"

#include <stdint.h>
#include <time.h>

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
