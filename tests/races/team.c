// Stands in for the OpenMP runtime, with plain threads, whose starts and joins ThreadSanitizer understands.
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 3 };

typedef struct {
  void (*worker)(void *);
  void *record;
  int number;
} Member;

static _Thread_local int own_number;

static void *serve(void *data) {
  const Member *member = data;
  own_number = member->number;
  member->worker(member->record);
  return NULL;
}

// NOLINTNEXTLINE(readability-identifier-naming)
void GOMP_parallel(void (*worker)(void *), void *record, unsigned wanted, unsigned flags) {
  (void)wanted, (void)flags;
  pthread_t threads[THREADS];
  Member members[THREADS];
  for (int i = 0; i < THREADS; i++) {
    members[i] = (Member){worker, record, i};
    pthread_create(&threads[i], NULL, serve, &members[i]);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  puts("a team ran");
}

int omp_get_thread_num(void) { return own_number; }
int omp_get_num_threads(void) { return THREADS; }
int omp_pause_resource_all(int kind) { return (void)kind, 0; }
