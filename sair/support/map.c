#include "sair/support/map.h"

typedef struct MapEntry {
  const void *key;
  union {
    const void *pointer;
    int64_t integer;
  };
} MapEntry;

// The entry of `key`, or the empty one where it belongs.
static MapEntry *find(const Map *map, const void *key) {
  arena_step(map->arena); // A pass may look things up for a long time, and allocate nothing.
  size_t slot = ((uintptr_t)key * 0x9E3779B97F4A7C15U) >> 32;
  for (;; slot++) {
    MapEntry *entry = &map->entries[slot & (map->capacity - 1)];
    if (!entry->key || entry->key == key) return entry;
  }
}

static void grow(Map *map) {
  Map old = *map;
  size_t capacity = old.capacity ? 2 * old.capacity : 16;
  map->entries = ARENA_NEW(map->arena, MapEntry, capacity);
  map->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key) *find(map, old.entries[i].key) = old.entries[i];
}

static MapEntry *find_or_add(Map *map, const void *key) {
  if (2 * map->count >= map->capacity) grow(map);
  MapEntry *entry = find(map, key);
  map->count += !entry->key;
  entry->key = key;
  return entry;
}

void *map_get(const Map *map, const void *key) { return map->count ? (void *)find(map, key)->pointer : NULL; }
void map_put(Map *map, const void *key, const void *value) { find_or_add(map, key)->pointer = value; }
int64_t map_get_int(const Map *map, const void *key) { return map->count ? find(map, key)->integer : 0; }
void map_put_int(Map *map, const void *key, int64_t value) { find_or_add(map, key)->integer = value; }
