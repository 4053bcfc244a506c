// Errors as the library's clients get them: diagnostics, copied out of the context that made them.
#pragma once

#include "include/sair.h"
#include "sair/support/support.h"

// Each sets `*error` unless `error` is null, and returns false.
bool fail_with(SairError **error, const Diagnostic *diagnostics, int count);
__attribute__((format(printf, 3, 4))) bool fail_at(SairError **error, Location loc, const char *format, ...);
bool fail_out_of_memory(SairError **error);

#define NOWHERE ((Location){0})
// A whole file, as the location of a message.
#define IN_FILE(path) ((Location){.source = &(Source){.name = (path)}})
