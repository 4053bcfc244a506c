// Sees which threads run the iterations of threads.mlir, and in what state. The arguments name a scene, and say how
// many threads must take part. It is linked with two objects, and with `pthread_create` and `sched_getaffinity`
// wrapped.
#define _GNU_SOURCE
#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void grid(long m, long n);
void other_grid(long m, long n);
void two_grids(long m, long n);

enum { ROWS = 37, COLUMNS = 29, CALLERS = 4 };
static const char *scene;
static atomic_int visits[ROWS * COLUMNS], round_number, present, awaited, created, masks_read, worker_id;
static pthread_t caller;
static cpu_set_t caller_mask;
static int caller_rounding;

static int is(const char *name) { return !strcmp(scene, name); }

static void *never_start(void *unused) {
  while (!unused) pause();
  return unused;
}

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *data);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *data) {
  created++;
  if (is("stalled")) return __real_pthread_create(thread, attributes, never_start, NULL);
  return is("refused") ? 1 : __real_pthread_create(thread, attributes, run, data);
}

int __real_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask);
int __wrap_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask) {
  masks_read++;
  return __real_sched_getaffinity(thread, size, mask);
}

static void check_worker(void) {
  worker_id = gettid();
  sigset_t blocked;
  cpu_set_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  sched_getaffinity(0, sizeof mask, &mask);
  assert(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGUSR1) && !sigismember(&blocked, SIGSEGV));
  assert(CPU_EQUAL(&mask, &caller_mask));
  volatile float tiny = 1e-20F;
  assert((1 + tiny > 1) == (caller_rounding == FE_UPWARD));
}

// Each thread's first iteration waits for the others, so that all take part however busy the machine is.
void visit(long number) {
  static _Thread_local int seen;
  visits[number]++;
  if (seen == round_number) return;
  seen = round_number;
  if (!pthread_equal(pthread_self(), caller)) check_worker();
  for (present++; present < awaited;) sched_yield();
}

static void check_round(void (*function)(long, long), int rows, int threads) {
  round_number++;
  present = 0;
  awaited = threads;
  caller = pthread_self();
  caller_rounding = fegetround();
  sched_getaffinity(0, sizeof caller_mask, &caller_mask);
  function(rows, COLUMNS);
  assert(present == threads);
  for (int i = 0; i < ROWS * COLUMNS; i++) assert(atomic_exchange(&visits[i], 0) == (i < rows * COLUMNS));
}

static void keep_to_one_processor(void) {
  cpu_set_t mask = {0};
  CPU_SET(sched_getcpu(), &mask);
  assert(!sched_setaffinity(0, sizeof mask, &mask));
}

static void *call_often(void *unused) {
  for (int i = 0; i < 100; i++) (i % 2 ? grid : other_grid)(ROWS, COLUMNS);
  return unused;
}

static void call_from_many(void) {
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++) __real_pthread_create(&callers[i], NULL, call_often, NULL);
  for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
  for (int i = 0; i < ROWS * COLUMNS; i++) assert(visits[i] == 100 * CALLERS);
}

// The alarm ends the test if the worker spins for ever.
static void await_sleeping_worker(void) {
  char path[64], state = 0;
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", worker_id);
  while (worker_id && state != 'S') {
    FILE *file = fopen(path, "r");
    assert(file && fscanf(file, "%*s (sair) %c", &state) == 1);
    fclose(file);
  }
}

// The first parallel loop reads files, but a pending request to cancel the thread must not end the call there.
static void call_while_cancelled(void) {
  keep_to_one_processor();
  atexit(abort);
  pthread_cancel(pthread_self());
  check_round(grid, ROWS, 1);
  _exit(0);
}

static void check_in_child(int threads) {
  pid_t child = fork();
  alarm(60);
  check_round(grid, ROWS, threads);
  if (!child) exit(0);
  int status;
  assert(wait(&status) == child && status == 0);
}

int main(int count, char **words) {
  assert(count == 3);
  scene = words[1];
  int threads = (int)strtol(words[2], NULL, 10);
  alarm(60);
  if (is("crowd")) {
    call_from_many();
    assert(created == threads - 1);
    return 0;
  }
  if (is("two_loops")) {
    two_grids(ROWS, COLUMNS);
    return masks_read != 1 || created != threads - 1;
  }
  if (is("cancelled")) call_while_cancelled();
  if (is("pinned")) keep_to_one_processor();
  check_round(grid, 1, 1);
  assert(!created);
  check_round(grid, ROWS, threads);
  if (is("stalled") || is("refused")) _exit(!created);

  fesetround(FE_UPWARD);
  keep_to_one_processor();
  await_sleeping_worker();
  check_round(other_grid, ROWS, threads);
  assert(created == threads - 1);
  check_in_child(threads);
}
