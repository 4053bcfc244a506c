// A hash table from pointers to pointers. It cannot be iterated, so no address ever decides an order.
// Interned strings, types and attributes serve as keys like any other pointer.
//   Map copies = {.arena = scratch};
#pragma once

#include "sair/support/arena.h"

typedef struct {
  Arena *arena;
  struct MapEntry *entries;
  size_t count, capacity;
} Map;

// Null if `key` is absent.
void *map_get(const Map *map, const void *key);
// `key` is not null. Putting a null value removes the key.
void map_put(Map *map, const void *key, const void *value);

// The same table with integers as values: 0 if `key` is absent.
int64_t map_get_int(const Map *map, const void *key);
void map_put_int(Map *map, const void *key, int64_t value);
