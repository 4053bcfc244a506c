// How the library runs the compiler.
//
// A *job* is the boundary between a public entry point and the compiler. It has a fresh context, a landing place for
// the jump that follows a failed allocation or a request to stop, and a stack that is large enough. Its diagnostics
// become a `SairError`.
//
// A job may run *tasks*, each a job of its own, on all cores. Its own thread then only waits: it reports progress, and
// passes on a request to stop.
#include "api/job.h"
#include "embedded/embedded.h"

#include <malloc.h>
#include <string.h>

// Jobs

void sair_cancel_when(bool (*should_stop)(void *data), void *data) { cancel_when(should_stop, data); }

static void deliver_warnings(const Diagnostics *diags, const SairOptions *options) {
  if (!diags->count || !options || !options->warn) return;
  SairError *warnings;
  fail_with(&warnings, diags->items, diags->count);
  options->warn(warnings, options->listener);
  sair_error_free(warnings);
}

// One run of a job, which may be on another thread than its caller's.
typedef struct {
  Job *job;
  void *data;
  SairError **error;
  Arena *arena;
  Context *context; // Set once the job has succeeded.
  bool may_be_cancelled;
  atomic_bool is_cancelled;
} JobRun;

static bool run_here(JobRun *run) {
  jmp_buf escape;
  switch (setjmp(escape)) {
  case ESCAPE_OUT_OF_MEMORY: return fail_out_of_memory(run->error);
  case ESCAPE_CANCELLED: return fail_at(run->error, NOWHERE, CANCELLED_MESSAGE);
  }
  arena_set_cancellable_escape(run->arena, &escape);
  Context *context = context_create(run->arena);
  bool succeeded = run->job(context, run->data);
  arena_set_escape(run->arena, NULL);
  if (succeeded) run->context = context;
  return succeeded || fail_with(run->error, context->diags->items, context->diags->count);
}

static bool job_is_cancelled(void *data) { return ((JobRun *)data)->is_cancelled; }

static void *run_on_own_thread(void *data) {
  JobRun *run = data;
  cancel_when(run->may_be_cancelled ? job_is_cancelled : NULL, run);
  run_here(run);
  return NULL;
}

// The parser, the passes and LLVM all recurse, so if the caller's stack is small, another thread does the work.
static bool run_with_ample_stack(JobRun *run) {
  pthread_t thread;
  if (stack_is_ample() || !thread_start(&thread, run_on_own_thread, run)) return run_here(run);
  if (!join_unless_cancelled(thread)) {
    run->is_cancelled = true; // The job may still finish first.
    pthread_join(thread, NULL);
  }
  return run->context;
}

Arena *job_run_and_keep(Job *job, void *data, const SairOptions *options, SairError **error) {
  JobRun run = {job, data, error, arena_create(), .may_be_cancelled = cancel_is_possible()};
  if (run.arena ? run_with_ample_stack(&run) : fail_out_of_memory(error)) {
    deliver_warnings(run.context->diags, options);
    return run.arena;
  }
  arena_destroy(run.arena);
  return NULL;
}

bool job_run(Job *job, void *data, const SairOptions *options, SairError **error) {
  Arena *arena = job_run_and_keep(job, data, options, error);
  arena_destroy(arena);
  return arena != NULL;
}

bool job_export_text(Context *context, const Text *text, char **copy) {
  *copy = strdup(text_string(text));
  return *copy || diag_error(context->diags, NOWHERE, "out of memory");
}

// Tasks

enum { MOST_WORKERS = 32 }; // Each takes some tens of megabytes.

typedef struct TaskPool TaskPool;

typedef struct {
  const TaskPool *pool;
  int index;
  bool has_succeeded;
  Context *context; // Kept only if it holds messages.
} TaskResult;

struct TaskPool {
  const Context *base;
  const SairOptions *options;
  CompileTask *task;
  void *data;
  int count;
  TaskResult *results;
  bool may_be_cancelled;
  atomic_int next, done;
  atomic_bool has_failed, is_cancelled;
};

static bool run_task(Context *context, void *data) {
  TaskResult *result = data;
  context_extend(context, result->pool->base);
  result->has_succeeded = result->pool->task(context, result->pool->data, result->index);
  if (context->diags->count) result->context = context;
  return true;
}

// Tasks start in order, so every task before one that fails does run.
static void take_tasks(TaskPool *pool) {
  for (int index; !pool->has_failed && !pool->is_cancelled && (index = pool->next++) < pool->count; pool->done++) {
    TaskResult *result = &pool->results[index];
    *result = (TaskResult){pool, .index = index};
    Arena *arena = job_run_and_keep(run_task, result, NULL, NULL);
    if (!result->context) arena_destroy(arena);
    if (!result->has_succeeded) pool->has_failed = true;
  }
}

static bool pool_is_cancelled(void *data) { return ((TaskPool *)data)->is_cancelled; }

static void *run_worker(void *data) {
  TaskPool *pool = data;
  cancel_when(pool->may_be_cancelled ? pool_is_cancelled : NULL, pool);
  take_tasks(pool);
  return NULL;
}

static void report_progress(const TaskPool *pool, int done) {
  if (pool->options->progress && pool->count > 1) pool->options->progress(done, pool->count, pool->options->listener);
}

// OMP_NUM_THREADS is about the compiled program's loops, so it does not count here.
static int worker_count(int tasks) {
  cpu_set_t mask;
  int cores = usable_threads((ThreadLimits){.quota = cgroup_quota("/proc/self")}, &mask);
  return (int)min_int(min_int(cores, tasks), MOST_WORKERS);
}

static void supervise(TaskPool *pool) {
  pthread_t threads[MOST_WORKERS];
  int started = 0;
  report_progress(pool, 0);
  for (int wanted = worker_count(pool->count); started < wanted && thread_start(&threads[started], run_worker, pool);)
    started++;
  if (!started) take_tasks(pool);
  for (int i = 0; i < started; i++) {
    while (!join_for_a_while(threads[i])) {
      if (cancel_is_requested()) pool->is_cancelled = true;
      report_progress(pool, (int)min_int(pool->done, pool->count - 1));
    }
  }
  report_progress(pool, pool->count);
}

static void free_results(void *data) {
  const TaskPool *pool = data;
  for (int i = 0; i < pool->count; i++)
    if (pool->results[i].context) arena_destroy(pool->results[i].context->arena);
}

static bool pass_on_messages(Context *context, const TaskResult *result) {
  if (!result->has_succeeded && !result->context) arena_escape(context->arena, ESCAPE_OUT_OF_MEMORY);
  for (int i = 0; result->context && i < result->context->diags->count; i++) {
    Diagnostic message = result->context->diags->items[i];
    message.message = arena_printf(context->arena, "%s", message.message);
    VEC_PUSH(context->arena, context->diags, message);
  }
  return result->has_succeeded;
}

bool tasks_run(Context *context, const SairOptions *options, CompileTask *task, void *data, int count) {
  if (!count) return true;
  Arena *scratch = arena_child(context->arena);
  TaskPool *pool = ARENA_NEW(scratch, TaskPool, 1);
  *pool = (TaskPool){context,
                     options,
                     task,
                     data,
                     count,
                     ARENA_NEW(scratch, TaskResult, count),
                     .may_be_cancelled = cancel_is_possible()};
  arena_on_destroy(scratch, free_results, pool);
  // Each thread allocates from a heap of its own, so memory that the import has freed is of no use to the workers, nor
  // theirs to later calls. It is returned to the system instead.
  malloc_trim(0);
  supervise(pool);
  malloc_trim(0);
  if (pool->is_cancelled) arena_escape(scratch, ESCAPE_CANCELLED);
  bool succeeded = true;
  for (int i = 0; succeeded && i < count; i++) succeeded = pass_on_messages(context, &pool->results[i]);
  arena_destroy(scratch);
  return succeeded;
}

// A cancelled job may leave a thread behind in LLVM, so no destructor may run at `exit`. The library's link sends
// their registrations here; see CMakeLists.txt.
// NOLINTNEXTLINE(readability-identifier-naming): the linker looks for this name.
int __wrap___cxa_atexit(void (*destructor)(void *), void *object, void *library) {
  (void)destructor, (void)object, (void)library;
  return 0;
}
