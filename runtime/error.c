// Errors as the library's clients get them: diagnostics, copied out of the context that made them into an arena of
// their own. The error for a lack of memory is a constant, so that it can always be reported.
#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>

struct SairError {
  Arena *arena;
  const char *message;
  const SairDiagnostic *diagnostics;
  int count;
};

static const SairDiagnostic no_memory = {"error", 0, 0, "out of memory"};
static const SairError out_of_memory = {NULL, "error: out of memory", &no_memory, 1};

static SairError *error_build(Arena *arena, const Diagnostic *diagnostics, int count) {
  static const char *const severities[] = {"error", "warning", "note"};
  SairDiagnostic *parts = ARENA_NEW(arena, SairDiagnostic, count);
  Text text = {.arena = arena};
  for (int i = 0; i < count; i++) {
    const Diagnostic *d = &diagnostics[i];
    parts[i] =
        (SairDiagnostic){severities[d->severity], d->loc.line, d->loc.column, arena_printf(arena, "%s", d->message)};
    diagnostic_render(&text, d);
  }
  if (text.size) text.chars[text.size - 1] = '\0'; // The last newline.
  SairError *error = ARENA_NEW(arena, SairError, 1);
  *error = (SairError){arena, text_string(&text), parts, count};
  return error;
}

bool fail_out_of_memory(SairError **error) {
  if (error) *error = (SairError *)&out_of_memory;
  return false;
}

bool fail_with(SairError **error, const Diagnostic *diagnostics, int count) {
  if (!error) return false;
  Arena *arena = arena_create();
  if (!arena) return fail_out_of_memory(error);
  jmp_buf escape;
  if (setjmp(escape)) {
    arena_destroy(arena);
    return fail_out_of_memory(error);
  }
  arena_set_escape(arena, &escape);
  *error = error_build(arena, diagnostics, count);
  return false;
}

bool fail_at(SairError **error, Location loc, const char *format, ...) {
  char *message;
  va_list arguments;
  va_start(arguments, format);
  int size = vasprintf(&message, format, arguments);
  va_end(arguments);
  if (size < 0) return fail_out_of_memory(error);
  fail_with(error, &(Diagnostic){SEVERITY_ERROR, loc, message}, 1);
  free(message);
  return false;
}

bool reserved_check(const uint64_t *reserved, size_t bytes, const char *struct_name, SairError **error) {
  return reserved_is_zero(reserved, bytes) ||
         fail_at(error, NOWHERE, "a %s was not zeroed, or sets a field that libsair %s does not have yet", struct_name,
                 SAIR_VERSION);
}

const char *sair_error_message(const SairError *error) { return error->message; }

const SairDiagnostic *sair_error_diagnostic(const SairError *error, int index) {
  return index >= 0 && index < error->count ? &error->diagnostics[index] : NULL;
}

void sair_error_free(SairError *error) {
  if (error) arena_destroy(error->arena);
}
