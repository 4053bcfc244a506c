// The containers all grow by doubling, and leave their old storage in the arena. Both hash tables use linear probing.
#include "sair/support/containers.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

// Arrays

void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
  if (count < *capacity) return items;
  // A count that `int` cannot hold is exhaustion like any other.
  size_t grown = count > INT_MAX / 2 ? SIZE_MAX : count ? 2 * (size_t)count : 4;
  void *larger = arena_alloc(arena, grown, item_size, _Alignof(max_align_t));
  *capacity = (int)grown;
  return count ? memcpy(larger, items, count * item_size) : larger;
}

// Maps

typedef struct MapEntry {
  const void *key;
  union {
    const void *pointer;
    int64_t integer;
  };
} MapEntry;

// The entry of `key`, or the empty one where it belongs.
static MapEntry *map_find(const Map *map, const void *key) {
  arena_step(map->arena); // A pass may look things up for a long time, and allocate nothing.
  size_t slot = ((uintptr_t)key * 0x9E3779B97F4A7C15U) >> 32;
  for (;; slot++) {
    MapEntry *entry = &map->entries[slot & (map->capacity - 1)];
    if (!entry->key || entry->key == key) return entry;
  }
}

static void map_grow(Map *map) {
  Map old = *map;
  size_t capacity = old.capacity ? 2 * old.capacity : 16;
  map->entries = ARENA_NEW(map->arena, MapEntry, capacity);
  map->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key) *map_find(map, old.entries[i].key) = old.entries[i];
}

static MapEntry *map_find_or_add(Map *map, const void *key) {
  if (2 * map->count >= map->capacity) map_grow(map);
  MapEntry *entry = map_find(map, key);
  map->count += !entry->key;
  entry->key = key;
  return entry;
}

void *map_get(const Map *map, const void *key) { return map->count ? (void *)map_find(map, key)->pointer : NULL; }
void map_put(Map *map, const void *key, const void *value) { map_find_or_add(map, key)->pointer = value; }
int64_t map_get_int(const Map *map, const void *key) { return map->count ? map_find(map, key)->integer : 0; }
void map_put_int(Map *map, const void *key, int64_t value) { map_find_or_add(map, key)->integer = value; }

// Strings

// Lengthens the text by `size` bytes and returns them. A zero byte follows.
static char *extend(Text *text, size_t size) {
  if (text->size + size >= text->capacity) {
    size_t capacity = 2 * (text->size + size) + 64;
    text->chars = memcpy(ARENA_NEW(text->arena, char, capacity), text_string(text), text->size);
    text->capacity = capacity;
  }
  text->size += size;
  text->chars[text->size] = '\0';
  return text->chars + text->size - size;
}

void text_add_bytes(Text *text, const char *bytes, size_t size) {
  if (size) memcpy(extend(text, size), bytes, size);
}

void text_add(Text *text, const char *string) { text_add_bytes(text, string, strlen(string)); }

void text_vprintf(Text *text, const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  vsnprintf(extend(text, size), size + 1, format, arguments);
}

void text_printf(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(text, format, arguments);
  va_end(arguments);
}

// The interner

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
static InternedBytes *interner_find(const Interner *interner, InternedBytes key) {
  for (size_t slot = key.hash;; slot++) {
    InternedBytes *entry = &interner->entries[slot & (interner->capacity - 1)];
    if (!entry->bytes) return entry;
    if (entry->hash == key.hash && entry->size == key.size && !memcmp(entry->bytes, key.bytes, key.size)) return entry;
  }
}

static void interner_grow(Interner *interner) {
  Interner old = *interner;
  size_t capacity = old.capacity ? 2 * old.capacity : 1024;
  interner->entries = ARENA_NEW(interner->arena, InternedBytes, capacity);
  interner->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].bytes) *interner_find(interner, old.entries[i]) = old.entries[i];
}

const void *interner_add(Interner *interner, const void *bytes, size_t size) {
  static const int64_t nothing = 0; // Most lists of an expression or a type are empty.
  if (!size) return &nothing;
  InternedBytes key = {bytes, size, hash_bytes(bytes, size)};
  for (const Interner *base = interner->base; base; base = base->base) {
    const void *shared = base->count ? interner_find(base, key)->bytes : NULL;
    if (shared) return shared;
  }
  if (2 * interner->count >= interner->capacity) interner_grow(interner);
  InternedBytes *entry = interner_find(interner, key);
  if (entry->bytes) return entry->bytes;
  key.bytes = memcpy(arena_alloc(interner->arena, size + 1, 1, _Alignof(int64_t)), key.bytes, size);
  *entry = key;
  interner->count++;
  return key.bytes;
}
