#include "sair/support/interner.h"

#include <string.h>

typedef struct InternedBytes {
  const void *bytes;
  size_t size;
  uint64_t hash;
} InternedBytes;

static uint64_t hash_bytes(const char *bytes, size_t size) {
  uint64_t hash = size;
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    if (size - at >= sizeof word)
      memcpy(&word, bytes + at, sizeof word);
    else
      memcpy(&word, bytes + at, size - at);
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 29;
  }
  return hash;
}

// The entry that equals `key`, or the empty one where it belongs.
static InternedBytes *find(const Interner *interner, InternedBytes key) {
  for (size_t slot = key.hash;; slot++) {
    InternedBytes *entry = &interner->entries[slot & (interner->capacity - 1)];
    if (!entry->bytes) return entry;
    if (entry->hash == key.hash && entry->size == key.size && !memcmp(entry->bytes, key.bytes, key.size)) return entry;
  }
}

static void grow(Interner *interner) {
  Interner old = *interner;
  size_t capacity = old.capacity ? 2 * old.capacity : 1024;
  interner->entries = ARENA_NEW(interner->arena, InternedBytes, capacity);
  interner->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].bytes) *find(interner, old.entries[i]) = old.entries[i];
}

const void *interner_add(Interner *interner, const void *bytes, size_t size) {
  static const int64_t nothing = 0; // Most lists of an expression or a type are empty.
  if (!size) return &nothing;
  InternedBytes key = {bytes, size, hash_bytes(bytes, size)};
  for (const Interner *base = interner->base; base; base = base->base) {
    const void *shared = base->count ? find(base, key)->bytes : NULL;
    if (shared) return shared;
  }
  if (2 * interner->count >= interner->capacity) grow(interner);
  InternedBytes *entry = find(interner, key);
  if (entry->bytes) return entry->bytes;
  key.bytes = memcpy(arena_alloc(interner->arena, size + 1, 1, _Alignof(int64_t)), key.bytes, size);
  *entry = key;
  interner->count++;
  return key.bytes;
}
