// One copy of each distinct run of bytes, so that equal contents have equal addresses.
#pragma once

#include "sair/support/arena.h"

typedef struct Interner {
  Arena *arena;
  const struct Interner *base; // If not null, what it holds is not added here.
  struct InternedBytes *entries;
  size_t count, capacity;
} Interner;

// The copy is aligned for any scalar, and a zero byte follows it.
const void *interner_add(Interner *interner, const void *bytes, size_t size);
