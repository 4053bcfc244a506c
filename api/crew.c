#include "api/crew.h"

#include "api/job.h"
#include "embedded/allowance.h"
#include "embedded/stack.h"

#include <malloc.h>

enum { MOST_WORKERS = 32 }; // Each takes some tens of megabytes.

typedef struct Crew Crew;

typedef struct {
  const Crew *crew;
  int index;
  bool has_succeeded;
  Context *context; // Kept only for its messages.
} Outcome;

struct Crew {
  const Context *base;
  const SairOptions *options;
  Task *task;
  void *data;
  int count;
  Outcome *outcomes;
  bool may_be_cancelled;
  atomic_int next, done;
  atomic_bool has_failed, is_cancelled;
};

static bool attempt(Context *context, void *data) {
  Outcome *outcome = data;
  context_extend(context, outcome->crew->base);
  outcome->has_succeeded = outcome->crew->task(context, outcome->crew->data, outcome->index);
  if (context->diags->count) outcome->context = context;
  return true;
}

// Tasks start in order, so all before one that fails do run.
static void work(Crew *crew) {
  for (int index; !crew->has_failed && !crew->is_cancelled && (index = crew->next++) < crew->count; crew->done++) {
    Outcome *outcome = &crew->outcomes[index];
    *outcome = (Outcome){crew, .index = index};
    Arena *arena = job_run_and_keep(attempt, outcome, NULL, NULL);
    if (!outcome->context) arena_destroy(arena);
    if (!outcome->has_succeeded) crew->has_failed = true;
  }
}

static bool is_cancelled(void *data) { return ((Crew *)data)->is_cancelled; }

static void *work_apart(void *data) {
  Crew *crew = data;
  cancel_when(crew->may_be_cancelled ? is_cancelled : NULL, crew);
  work(crew);
  return NULL;
}

static void report_progress(const Crew *crew, int done) {
  if (crew->options->progress && crew->count > 1) crew->options->progress(done, crew->count, crew->options->listener);
}

// OMP_NUM_THREADS is about the program's loops, so it does not count here.
static int worker_count(int tasks) {
  cpu_set_t mask;
  int cores = allowance_threads((Allowance){.quota = cgroup_quota("/proc/self")}, &mask);
  return (int)min_int(min_int(cores, tasks), MOST_WORKERS);
}

static void supervise(Crew *crew) {
  pthread_t threads[MOST_WORKERS];
  int started = 0;
  report_progress(crew, 0);
  for (int wanted = worker_count(crew->count); started < wanted && thread_start(&threads[started], work_apart, crew);)
    started++;
  if (!started) work(crew);
  for (int i = 0; i < started; i++) {
    while (!join_for_a_while(threads[i])) {
      if (cancel_is_requested()) crew->is_cancelled = true;
      report_progress(crew, (int)min_int(crew->done, crew->count - 1));
    }
  }
  report_progress(crew, crew->count);
}

static void free_outcomes(void *data) {
  const Crew *crew = data;
  for (int i = 0; i < crew->count; i++)
    if (crew->outcomes[i].context) arena_destroy(crew->outcomes[i].context->arena);
}

static bool pass_on_messages(Context *context, const Outcome *outcome) {
  if (!outcome->has_succeeded && !outcome->context) arena_escape(context->arena, ESCAPE_OUT_OF_MEMORY);
  for (int i = 0; outcome->context && i < outcome->context->diags->count; i++) {
    Diagnostic message = outcome->context->diags->items[i];
    message.message = arena_printf(context->arena, "%s", message.message);
    VEC_PUSH(context->arena, context->diags, message);
  }
  return outcome->has_succeeded;
}

bool crew_run(Context *context, const SairOptions *options, Task *task, void *data, int count) {
  if (!count) return true;
  Arena *scratch = arena_child(context->arena);
  Crew *crew = ARENA_NEW(scratch, Crew, 1);
  *crew = (Crew){context,
                 options,
                 task,
                 data,
                 count,
                 ARENA_NEW(scratch, Outcome, count),
                 .may_be_cancelled = cancel_is_possible()};
  arena_on_destroy(scratch, free_outcomes, crew);
  // Each thread has a heap of its own, so what the import has freed is of no use to the workers, nor theirs to calls.
  malloc_trim(0);
  supervise(crew);
  malloc_trim(0);
  if (crew->is_cancelled) arena_escape(scratch, ESCAPE_CANCELLED);
  bool succeeded = true;
  for (int i = 0; succeeded && i < count; i++) succeeded = pass_on_messages(context, &crew->outcomes[i]);
  arena_destroy(scratch);
  return succeeded;
}
