#include "api/job.h"

#include <string.h>

Arena *job_run_and_keep(Job *job, void *data, SairError **error) {
  Arena *arena = arena_create();
  jmp_buf escape;
  if (arena) {
    arena_set_escape(arena, &escape);
    if (setjmp(escape) == 0) {
      Context *context = context_create(arena);
      bool succeeded = job(context, data);
      arena_set_escape(arena, NULL);
      if (succeeded) return arena;
      fail_with(error, context->diags->items, context->diags->count);
      arena_destroy(arena);
      return NULL;
    }
  }
  arena_destroy(arena);
  fail_out_of_memory(error);
  return NULL;
}

bool job_run(Job *job, void *data, SairError **error) {
  Arena *arena = job_run_and_keep(job, data, error);
  arena_destroy(arena);
  return arena != NULL;
}

bool job_export_text(Context *context, const Text *text, char **copy) {
  *copy = strdup(text_string(text));
  return *copy || diag_error(context->diags, NOWHERE, "out of memory");
}
