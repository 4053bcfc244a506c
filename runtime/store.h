// The cache on disk: bytes by key, shared by the processes of one user. It never fails; at worst it has nothing.
#pragma once

#include "runtime/digest.h"
#include "sair/support/support.h"

typedef struct {
  int folder;    // Negative if the cache is off.
  Digest source; // Of this very build of the library, whose entries no other takes.
} Store;

// As the environment says now. It is closed when `arena` ends, and any number of threads may use it.
const Store *store_open(Arena *arena);
// Appends the entry to `out`, if there is one and it is sound.
bool store_find(const Store *store, const Digest *key, Text *out);
void store_add(const Store *store, const Digest *key, const Text *bytes);
