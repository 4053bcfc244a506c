#include "api/job.h"

#include "sair/support/cancel.h"

#include <string.h>

void sair_cancel_when(bool (*should_stop)(void *data), void *data) { cancel_when(should_stop, data); }

static void deliver_warnings(const Diagnostics *diags, const SairOptions *options) {
  if (!diags->count || !options || !options->warn) return;
  SairError *warnings;
  fail_with(&warnings, diags->items, diags->count);
  options->warn(warnings, options->listener);
  sair_error_free(warnings);
}

static bool run_in(Arena *arena, Job *job, void *data, const SairOptions *options, SairError **error) {
  jmp_buf escape;
  switch (setjmp(escape)) {
  case ESCAPE_OUT_OF_MEMORY: return fail_out_of_memory(error);
  case ESCAPE_CANCELLED: return fail_at(error, NOWHERE, CANCELLED_MESSAGE);
  }
  arena_set_cancellable_escape(arena, &escape);
  Context *context = context_create(arena);
  bool succeeded = job(context, data);
  arena_set_escape(arena, NULL);
  if (succeeded) deliver_warnings(context->diags, options);
  return succeeded || fail_with(error, context->diags->items, context->diags->count);
}

Arena *job_run_and_keep(Job *job, void *data, const SairOptions *options, SairError **error) {
  Arena *arena = arena_create();
  if (arena ? run_in(arena, job, data, options, error) : fail_out_of_memory(error)) return arena;
  arena_destroy(arena);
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
