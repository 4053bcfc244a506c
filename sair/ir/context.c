#include "sair/ir/context.h"

#include <string.h>

Context *context_create(Arena *arena) {
  Diagnostics *diags = ARENA_NEW(arena, Diagnostics, 1);
  diags->arena = arena;
  Context *context = ARENA_NEW(arena, Context, 1);
  *context = (Context){.arena = arena, .diags = diags, .interner = {.arena = arena}};
  return context;
}

const void *intern_bytes(Context *context, const void *bytes, size_t size) {
  return interner_add(&context->interner, bytes, size);
}

const char *intern_string(Context *context, const char *string) {
  return intern_bytes(context, string, strlen(string));
}
