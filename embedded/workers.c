// Each worker has a word that says how things stand between it and its employer, and there is no lock:
//   IDLE or ASLEEP ─employer→ OFFERED ─worker→ WORKING ─employer tires of spinning→ AWAITED ─worker→ IDLE
//                             OFFERED ─employer has finished alone→ IDLE
#include "embedded/workers.h"

#include "embedded/stack.h"
#include "sair/support/support.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { IDLE, ASLEEP, OFFERED, WORKING, AWAITED };
enum { SPIN_NANOSECONDS = 200 * 1000, RETRY_NANOSECONDS = 1000 * 1000 * 1000, PAUSES_PER_LOOK_AT_CLOCK = 64 };

typedef struct {
  _Alignas(CACHE_LINE_BYTES) atomic_int state;
  _Atomic(Task *) task; // Not null while it is hired. Only its employer uses the fields below.
  bool is_started;
  pthread_t thread;
} Worker;

typedef struct {
  pthread_once_t once;
  Worker *workers; // By number.
  _Atomic Allowance allowance;
  atomic_bool allowance_is_known;
  atomic_int bell; // Sleepers wait for it to change, so that one system call wakes many.
  _Atomic int64_t retry_time;
} Pool;

// Each object has one of these in a section, and all that are linked together use the first. So they share threads,
// though none exports a name. The number changes with the structs that such objects pass to each other.
#define POOL_SECTION "sair_pool_1"
static Pool own_pool __attribute__((section(POOL_SECTION)));
extern Pool first_pool __asm__("__start_" POOL_SECTION) __attribute__((weak, visibility("hidden")));

static Pool *the_pool(void) { return &first_pool ? &first_pool : &own_pool; }

// Waiting

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// On AArch64, the like instruction does nothing on most cores.
static void pause_processor(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// False once it has spun for long enough. One who `yields` lets any other thread go first.
static bool spin(Wait *wait, bool yields) {
  pause_processor();
  if (++wait->pauses < PAUSES_PER_LOOK_AT_CLOCK) return true;
  int64_t now = nanoseconds();
  if (!wait->end) wait->end = now + SPIN_NANOSECONDS;
  if (now > wait->end) return false;
  wait->pauses = 0;
  if (yields) sched_yield();
  return true;
}

// Whether `state` stopped being `value` within a short while.
static bool spin_while(const atomic_int *state, int value, bool yields) {
  for (Wait wait = {0}; *state == value;)
    if (!spin(&wait, yields)) return false;
  return true;
}

bool wait_briefly(Wait *wait) {
  if (spin(wait, true)) return true;
  wait->pauses = PAUSES_PER_LOOK_AT_CLOCK;
  nanosleep(&(struct timespec){.tv_nsec = SPIN_NANOSECONDS / 4}, NULL);
  return false;
}

static bool change(atomic_int *state, int from, int to) { return atomic_compare_exchange_strong(state, &from, to); }

static uint32_t bell_bit(int number) { return UINT32_C(1) << number % 32; }

static void futex(atomic_int *word, int operation, int value, const struct timespec *timeout, uint32_t bits) {
  syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, timeout, NULL, bits);
}

static void ring_bell(Pool *pool, uint32_t bits) {
  pool->bell++;
  futex(&pool->bell, FUTEX_WAKE_BITSET, INT_MAX, NULL, bits);
}

// The worker's side

static void accept_offer(Pool *pool, int number) {
  atomic_int *state = &pool->workers[number].state;
  while (!change(state, OFFERED, WORKING)) {
    if (spin_while(state, IDLE, true) || !change(state, IDLE, ASLEEP)) continue;
    for (int rung = pool->bell; *state == ASLEEP; rung = pool->bell)
      futex(&pool->bell, FUTEX_WAIT_BITSET, rung, NULL, bell_bit(number));
  }
}

static void *serve(void *data) {
  Pool *pool = the_pool();
  Worker *self = data;
  int number = (int)(self - pool->workers);
  cpu_set_t mask = {0};
  pthread_setname_np(pthread_self(), "sair");
  for (;;) {
    accept_offer(pool, number);
    Task *task = self->task;
    if (!task->run) return NULL;
    if (!CPU_EQUAL(&mask, &task->mask)) sched_setaffinity(0, sizeof mask, memcpy(&mask, &task->mask, sizeof mask));
    fesetenv(&task->floats);
    task->run(task, number);
    if (atomic_exchange(&self->state, IDLE) == AWAITED) futex(&self->state, FUTEX_WAKE, 1, NULL, 0);
  }
}

// The pool's life

static bool hire(Worker *worker, Task *task) {
  return !worker->task && atomic_compare_exchange_strong(&worker->task, &(Task *){NULL}, task);
}

// The code may be about to be unloaded. A worker that is hired then serves a thread that `exit` does not wait for.
// The others stay hired for good, so that any later call runs alone.
static void dismiss_workers(void) {
  static Task leave;
  Pool *pool = the_pool();
  for (int number = 1; number < MAX_THREADS; number++) {
    Worker *worker = &pool->workers[number];
    if (!hire(worker, &leave) || !worker->is_started) continue;
    worker->state = OFFERED;
    ring_bell(pool, bell_bit(number));
    pthread_join(worker->thread, NULL);
  }
}

void workers_review_allowance(void) { the_pool()->allowance_is_known = false; }

// A child has none of its parent's threads, and may set other limits before its first call.
static void forget_workers(void) {
  Pool *pool = the_pool();
  for (Worker *worker = pool->workers; worker < pool->workers + MAX_THREADS; worker++)
    if (worker->task || worker->is_started) memset(worker, 0, sizeof *worker);
  workers_review_allowance();
}

// In a shared library, `dlclose` runs the one handler and removes the other.
static void open_pool(void) {
  static Worker workers[MAX_THREADS];
  the_pool()->workers = workers;
  pthread_atfork(NULL, NULL, forget_workers);
  atexit(dismiss_workers);
}

static bool start(Pool *pool, Worker *worker) {
  if (worker->is_started) return true;
  if (nanoseconds() < pool->retry_time) return false;
  worker->is_started = thread_start(&worker->thread, serve, worker);
  if (!worker->is_started) pool->retry_time = nanoseconds() + RETRY_NANOSECONDS;
  return worker->is_started;
}

// The employer's side

static Allowance known_allowance(Pool *pool) {
  if (pool->allowance_is_known) return pool->allowance;
  Allowance allowance = pool->allowance = allowance_read();
  pool->allowance_is_known = true;
  return allowance;
}

void task_prepare(Task *task, int threads, int64_t most) {
  Pool *pool = the_pool();
  pthread_once(&pool->once, open_pool);
  threads = allowance_threads(threads ? (Allowance){.requested = threads} : known_allowance(pool), &task->mask);
  task->size = threads < most ? threads : (int)most;
  task->hired = 0;
  fegetenv(&task->floats);
}

void task_offer(Task *task) {
  Pool *pool = the_pool();
  uint32_t sleepers = 0;
  for (int number = 1; number < task->size && task->hired < task->size - 1; number++) {
    Worker *worker = &pool->workers[number];
    if (!hire(worker, task)) continue;
    if (!start(pool, worker)) {
      worker->task = NULL;
      break;
    }
    task->hired++;
    if (atomic_exchange(&worker->state, OFFERED) == ASLEEP) sleepers |= bell_bit(number);
  }
  if (sleepers) ring_bell(pool, sleepers);
}

static void await(atomic_int *state, Thread *caller) {
  if (spin_while(state, WORKING, false) || !change(state, WORKING, AWAITED)) return;
  while (*state == AWAITED) {
    futex(state, FUTEX_WAIT, AWAITED, &(struct timespec){.tv_nsec = CANCEL_PERIOD_NANOSECONDS / 2}, 0);
    call_poll(caller);
  }
}

void task_finish(Task *task, Thread *caller) {
  Worker *workers = the_pool()->workers;
  for (int number = 1; number < task->size; number++)
    if (workers[number].task == task && change(&workers[number].state, OFFERED, IDLE)) workers[number].task = NULL;
  for (int number = 1; number < task->size; number++) {
    if (workers[number].task != task) continue;
    await(&workers[number].state, caller);
    workers[number].task = NULL;
  }
}
