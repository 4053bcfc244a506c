// What one compilation owns: its IR, its interned types and attributes, and its messages.
#pragma once

#include "sair/support/support.h"

typedef struct {
  Arena *arena;
  Diagnostics *diags;
  Interner interner;
  Map blobs; // The `BlobRef` of each blob that its attributes refer to.
  VEC(BlobRef *) holds;             // The same references, as a list.
  Map function_effects;  // The effects of each function, by name; see sair/analysis/effects.h.
  uint64_t waived_rules; // A bit for each `DecisionRule` that a test has switched off.
} Context;

// Lives as long as `arena`.
Context *context_create(Arena *arena);
// Lets a fresh context share the types and attributes of `base`, which must outlive it and change no more. Ops of
// `base` can then be cloned into it, by any number of threads at once.
void context_extend(Context *context, const Context *base);

void context_retain(Context *context, Blob *blob);
// Lets go of a blob early. No op that refers to it may be used again.
void context_release(Context *context, Blob *blob);

// Equal contents give one address. A struct passed here must have no padding, and only interned pointers.
const void *intern_bytes(Context *context, const void *bytes, size_t size);
const char *intern_string(Context *context, const char *string);
#define INTERN_ARRAY(context, items, count) intern_bytes(context, items, (size_t)(count) * sizeof *(items))
