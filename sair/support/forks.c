#include "sair/support/forks.h"

#include <pthread.h>

// Threads that compile are its readers. They must not starve a `fork`.
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void) { pthread_rwlock_wrlock(&gate); }
static void reset_in_child(void) { gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; }

// As the library loads, since a `fork` that has begun ignores handlers that are added later.
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, forks_release, reset_in_child);
}

void forks_hold(void) { pthread_rwlock_rdlock(&gate); }
void forks_release(void) { pthread_rwlock_unlock(&gate); }
