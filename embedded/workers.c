// Keeps the process's one pool of worker threads. A caller reserves idle workers, offers them a task, and withdraws the
// offer when it has run out of work. So it waits only for a worker that has begun, and never for one that the system
// has not let run. Between tasks a worker spins for a moment, so the same team stays awake through the loops of a call,
// and then it sleeps.
//
// There is no lock. One word holds each worker's state:
//   IDLE or ASLEEP ─caller→ OFFERED ─worker→ WORKING ─caller stops spinning→ AWAITED ─worker→ IDLE
//                           OFFERED ─caller has finished alone→ IDLE
#include "embedded/workers.h"

#include "sair/support/support.h"

#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { IDLE, ASLEEP, OFFERED, WORKING, AWAITED };
enum { PAUSES_PER_LOOK_AT_CLOCK = 64 };
// Times, in nanoseconds.
enum {
  SPIN_TIME = 200 * 1000,          // Before a waiting thread sleeps.
  ALERT_TIME = 25 * 1000,          // Before an idle worker starts to yield, which makes it slower to see an offer.
  RETRY_TIME = 1000 * 1000 * 1000, // Before we ask again for a thread that the system has refused.
};

typedef struct {
  _Alignas(CACHE_LINE_BYTES) atomic_int state;
  _Atomic(TeamTask *) task; // Not null while it is reserved. Only the caller that reserved it uses the next fields.
  bool is_started;
  pthread_t thread;
} Worker;

typedef struct {
  pthread_once_t once;
  Worker *workers; // By number.
  _Atomic ThreadLimits limits;
  atomic_bool limits_are_known;
  atomic_int wake_count; // Sleepers wait for it to change, so that one system call wakes many.
  _Atomic int64_t retry_time;
} WorkerPool;

// Each object file has a pool in this section, and all that are linked together use the first. So they share threads,
// though none exports a name. The number changes with the structs that such objects pass to each other.
#define POOL_SECTION "sair_pool_1"
static WorkerPool own_pool __attribute__((section(POOL_SECTION)));
extern WorkerPool first_pool __asm__("__start_" POOL_SECTION) __attribute__((weak, visibility("hidden")));

static WorkerPool *the_pool(void) { return &first_pool ? &first_pool : &own_pool; }

// Waiting

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// On AArch64, the matching instruction does nothing on most cores.
static void pause_processor(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// False once the wait has lasted for SPIN_TIME. From `yield_time` on, any other thread may run first.
static bool spin(SpinWait *wait, int64_t yield_time) {
  pause_processor();
  if (++wait->pauses < PAUSES_PER_LOOK_AT_CLOCK) return true;
  int64_t now = nanoseconds();
  if (!wait->start) wait->start = now;
  if (now - wait->start > SPIN_TIME) return false;
  wait->pauses = 0;
  if (now - wait->start >= yield_time) sched_yield();
  return true;
}

// Whether `state` stopped being `value` within SPIN_TIME.
static bool spin_while(const atomic_int *state, int value, int64_t yield_time) {
  for (SpinWait wait = {0}; *state == value;)
    if (!spin(&wait, yield_time)) return false;
  return true;
}

static void futex(atomic_int *word, int operation, int value, const struct timespec *timeout, uint32_t bits) {
  syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, timeout, NULL, bits);
}

// It sleeps on a futex, since `nanosleep` is a cancellation point: the caller's stack would go while workers use it.
bool wait_briefly(SpinWait *wait) {
  if (spin(wait, 0)) return true;
  wait->pauses = PAUSES_PER_LOOK_AT_CLOCK;
  atomic_int unchanging = 0;
  futex(&unchanging, FUTEX_WAIT, 0, &(struct timespec){.tv_nsec = SPIN_TIME / 4}, 0);
  return false;
}

static bool change(atomic_int *state, int from, int to) { return atomic_compare_exchange_strong(state, &from, to); }

static uint32_t wake_bit(int number) { return UINT32_C(1) << number % 32; }

static void wake_workers(WorkerPool *pool, uint32_t bits) {
  pool->wake_count++;
  futex(&pool->wake_count, FUTEX_WAKE_BITSET, INT_MAX, NULL, bits);
}

// The worker's side

static void accept_offer(WorkerPool *pool, int number) {
  atomic_int *state = &pool->workers[number].state;
  while (!change(state, OFFERED, WORKING)) {
    if (spin_while(state, IDLE, ALERT_TIME) || !change(state, IDLE, ASLEEP)) continue;
    for (int count = pool->wake_count; *state == ASLEEP; count = pool->wake_count)
      futex(&pool->wake_count, FUTEX_WAIT_BITSET, count, NULL, wake_bit(number));
  }
}

static void *worker_main(void *data) {
  WorkerPool *pool = the_pool();
  Worker *self = data;
  int number = (int)(self - pool->workers);
  cpu_set_t mask = {0};
  pthread_setname_np(pthread_self(), "sair");
  for (;;) {
    accept_offer(pool, number);
    TeamTask *task = self->task;
    if (!task->run) return NULL;
    if (!CPU_EQUAL(&mask, &task->mask)) sched_setaffinity(0, sizeof mask, memcpy(&mask, &task->mask, sizeof mask));
    fesetenv(&task->floats);
    task->run(task, number);
    if (atomic_exchange(&self->state, IDLE) == AWAITED) futex(&self->state, FUTEX_WAKE, 1, NULL, 0);
  }
}

// Starting and stopping

bool thread_start(pthread_t *thread, void *(*run)(void *), void *data) {
  static const int synchronous[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPIPE};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof synchronous / sizeof *synchronous; i++) sigdelset(&blocked, synchronous[i]);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 * (size_t)MAX_CALL_STACK_BYTES);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  int error = pthread_create(thread, &attributes, run, data);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return !error;
}

static bool reserve(Worker *worker, TeamTask *task) {
  return !worker->task && atomic_compare_exchange_strong(&worker->task, &(TeamTask *){NULL}, task);
}

// Runs at exit, and before the code is unloaded. A worker that is reserved then belongs to a thread that `exit` does
// not wait for, and is left alone. The others stay reserved for good, so that any later call runs on one thread.
static void stop_workers(void) {
  static TeamTask leave;
  WorkerPool *pool = the_pool();
  for (int number = 1; number < MAX_THREADS; number++) {
    Worker *worker = &pool->workers[number];
    if (!reserve(worker, &leave) || !worker->is_started) continue;
    worker->state = OFFERED;
    wake_workers(pool, wake_bit(number));
    pthread_join(worker->thread, NULL);
  }
}

void workers_review_limits(void) { the_pool()->limits_are_known = false; }

// A forked child has none of its parent's threads, and may set other limits before its first call.
static void forget_workers(void) {
  WorkerPool *pool = the_pool();
  for (Worker *worker = pool->workers; worker < pool->workers + MAX_THREADS; worker++)
    if (worker->task || worker->is_started) memset(worker, 0, sizeof *worker);
  workers_review_limits();
}

// In a shared library, `dlclose` runs the exit handler and removes the fork handler.
static void open_pool(void) {
  static Worker workers[MAX_THREADS];
  the_pool()->workers = workers;
  pthread_atfork(NULL, NULL, forget_workers);
  atexit(stop_workers);
}

static bool start_worker(WorkerPool *pool, Worker *worker) {
  if (worker->is_started) return true;
  if (nanoseconds() < pool->retry_time) return false;
  worker->is_started = thread_start(&worker->thread, worker_main, worker);
  if (!worker->is_started) pool->retry_time = nanoseconds() + RETRY_TIME;
  return worker->is_started;
}

// The caller's side

static ThreadLimits known_limits(WorkerPool *pool) {
  if (pool->limits_are_known) return pool->limits;
  ThreadLimits limits = pool->limits = thread_limits_read();
  pool->limits_are_known = true;
  return limits;
}

void task_prepare(TeamTask *task, Call *call, int threads, int64_t most) {
  WorkerPool *pool = the_pool();
  pthread_once(&pool->once, open_pool);
  if (!call->knows_affinity) affinity_read(&call->affinity);
  call->knows_affinity = true;
  task->mask = call->affinity;
  if (!threads) threads = threads_within(known_limits(pool), &task->mask);
  task->size = threads < most ? threads : (int)most;
  task->reserved = 0;
  fegetenv(&task->floats);
}

void task_offer(TeamTask *task) {
  WorkerPool *pool = the_pool();
  uint32_t sleepers = 0;
  for (int number = 1; number < task->size && task->reserved < task->size - 1; number++) {
    Worker *worker = &pool->workers[number];
    if (!reserve(worker, task)) continue;
    if (!start_worker(pool, worker)) {
      worker->task = NULL;
      break;
    }
    task->reserved++;
    if (atomic_exchange(&worker->state, OFFERED) == ASLEEP) sleepers |= wake_bit(number);
  }
  if (sleepers) wake_workers(pool, sleepers);
}

static void await_worker(atomic_int *state, Thread *caller) {
  if (spin_while(state, WORKING, INT64_MAX) || !change(state, WORKING, AWAITED)) return;
  while (*state == AWAITED) {
    futex(state, FUTEX_WAIT, AWAITED, &(struct timespec){.tv_nsec = CANCEL_PERIOD_NANOSECONDS / 2}, 0);
    call_poll(caller);
  }
}

void task_finish(TeamTask *task, Thread *caller) {
  Worker *workers = the_pool()->workers;
  for (int number = 1; number < task->size; number++)
    if (workers[number].task == task && change(&workers[number].state, OFFERED, IDLE)) workers[number].task = NULL;
  for (int number = 1; number < task->size; number++) {
    if (workers[number].task != task) continue;
    await_worker(&workers[number].state, caller);
    workers[number].task = NULL;
  }
}
