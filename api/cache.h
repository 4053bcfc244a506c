// The versions that a kernel keeps, and which of them serves each class. Both tables have a fixed size, and forget the
// old to admit the new. Nobody ever waits for a place in them, so a signal handler or the child of a `fork` cannot
// hang.
#pragma once

#include "runtime/runtime.h"

#include <stdatomic.h>

enum { MAX_VERSIONS = 128 };

// One compiled schedule of a function.
typedef struct {
  Arena *arena;    // Its own.
  Digest schedule; // Of the scheduled program.
  Jit *jit;
} Version;

// A version that is not unloaded until it is given back.
typedef struct {
  const Version *version; // Null for none.
  struct Berth *berth;    // Null if the cache had no room, so that the holder owns the version.
} Lease;

typedef struct Cache Cache;

// It frees its versions when `arena` ends. Any number of threads may use it at once.
Cache *cache_create(Arena *arena, int class_words);

Lease cache_find_class(Cache *cache, const uint64_t *words);
Lease cache_find_schedule(Cache *cache, const Digest *schedule);
// Takes `version`.
Lease cache_add_version(Cache *cache, const Version *version);
void cache_add_class(Cache *cache, const uint64_t *words, Lease lease);
void lease_end(Lease lease);

// The class that was last found or added; false if there is none.
bool cache_latest_class(Cache *cache, uint64_t *words);
