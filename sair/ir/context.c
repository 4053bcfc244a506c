// A context interns bytes, and keeps alive the blobs that its attributes refer to.
#include "sair/ir/context.h"

#include <assert.h>
#include <string.h>

Context *context_create(Arena *arena) {
  Diagnostics *diags = ARENA_NEW(arena, Diagnostics, 1);
  diags->arena = arena;
  Context *context = ARENA_NEW(arena, Context, 1);
  *context = (Context){.arena = arena, .diags = diags, .interner = {.arena = arena}, .blobs = {.arena = arena}};
  return context;
}

void context_extend(Context *context, const Context *base) {
  if (context == base || context->interner.base == &base->interner) return;
  assert(!context->interner.count && "what it has interned would have two addresses");
  context->interner.base = &base->interner;
}

void context_retain(Context *context, Blob *blob) {
  const BlobRef *hold = map_get(&context->blobs, blob);
  if (hold && hold->blob) return;
  VEC_PUSH(context->arena, &context->holds, blob_retain(context->arena, blob));
  map_put(&context->blobs, blob, VEC_LAST(context->holds));
}

void context_release(Context *context, Blob *blob) {
  BlobRef *hold = map_get(&context->blobs, blob);
  if (hold) blob_release(hold);
}

const void *intern_bytes(Context *context, const void *bytes, size_t size) {
  return interner_add(&context->interner, bytes, size);
}

const char *intern_string(Context *context, const char *string) {
  return intern_bytes(context, string, strlen(string));
}
