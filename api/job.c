#include "api/job.h"

#include "embedded/stack.h"

#include <string.h>

void sair_cancel_when(bool (*should_stop)(void *data), void *data) { cancel_when(should_stop, data); }

static void deliver_warnings(const Diagnostics *diags, const SairOptions *options) {
  if (!diags->count || !options || !options->warn) return;
  SairError *warnings;
  fail_with(&warnings, diags->items, diags->count);
  options->warn(warnings, options->listener);
  sair_error_free(warnings);
}

typedef struct {
  Job *job;
  void *data;
  SairError **error;
  Arena *arena;
  Context *context; // Set once the job has succeeded.
  bool may_be_cancelled;
  atomic_bool is_cancelled;
} Attempt;

static bool attempt_here(Attempt *attempt) {
  jmp_buf escape;
  switch (setjmp(escape)) {
  case ESCAPE_OUT_OF_MEMORY: return fail_out_of_memory(attempt->error);
  case ESCAPE_CANCELLED: return fail_at(attempt->error, NOWHERE, CANCELLED_MESSAGE);
  }
  arena_set_cancellable_escape(attempt->arena, &escape);
  Context *context = context_create(attempt->arena);
  bool succeeded = attempt->job(context, attempt->data);
  arena_set_escape(attempt->arena, NULL);
  if (succeeded) attempt->context = context;
  return succeeded || fail_with(attempt->error, context->diags->items, context->diags->count);
}

static bool is_cancelled(void *data) { return ((Attempt *)data)->is_cancelled; }

static void *stand_in_for_caller(void *data) {
  Attempt *attempt = data;
  cancel_when(attempt->may_be_cancelled ? is_cancelled : NULL, attempt);
  attempt_here(attempt);
  return NULL;
}

// The parser, the passes and LLVM all recurse, so a caller with a small stack has another thread do the work.
static bool attempt_with_ample_stack(Attempt *attempt) {
  pthread_t thread;
  if (stack_is_ample() || !thread_start(&thread, stand_in_for_caller, attempt)) return attempt_here(attempt);
  if (!join_unless_cancelled(thread)) {
    attempt->is_cancelled = true; // It may still finish first.
    pthread_join(thread, NULL);
  }
  return attempt->context;
}

Arena *job_run_and_keep(Job *job, void *data, const SairOptions *options, SairError **error) {
  Attempt attempt = {job, data, error, arena_create(), .may_be_cancelled = cancel_is_possible()};
  if (attempt.arena ? attempt_with_ample_stack(&attempt) : fail_out_of_memory(error)) {
    deliver_warnings(attempt.context->diags, options);
    return attempt.arena;
  }
  arena_destroy(attempt.arena);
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
