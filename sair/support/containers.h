// Containers that live in an arena: arrays, hash tables, strings and an interner. None is ever freed by itself.
#pragma once

#include "sair/support/arena.h"

#include <stdarg.h>

// Growable arrays in an arena. A zeroed one is empty.
//   VEC(Op *) stack = {0};
//   VEC_PUSH(scratch, &stack, op);
//   VEC_EACH(entry, stack) visit(*entry);

#define VEC(Item)        \
  struct {               \
    Item *items;         \
    int count, capacity; \
  }

// Returns `items`, or a larger copy if it has no room for one more.
void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size);

// Evaluates the item first, so the item's expression may itself push to `vec`.
#define VEC_PUSH(arena, vec, ...)                                                                    \
  do {                                                                                               \
    __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                               \
    (vec)->items = vec_reserve(arena, (vec)->items, (vec)->count, &(vec)->capacity, sizeof pushed_); \
    (vec)->items[(vec)->count++] = pushed_;                                                          \
  } while (0)
#define VEC_POP(vec) ((vec)->items[--(vec)->count])
#define VEC_LAST(vec) ((vec).items[(vec).count - 1])
// `item` points at each element in turn. The body must not push to `vec`.
#define VEC_EACH(item, vec) \
  for (__typeof__(*(vec).items) *item = (vec).items; item && item < (vec).items + (vec).count; item++)

// A hash table from pointers to pointers. It cannot be iterated, so no address ever decides an order.
// Interned strings, types and attributes serve as keys like any other pointer.
//   Map copies = {.arena = scratch};

typedef struct {
  Arena *arena;
  struct MapEntry *entries;
  size_t count, capacity;
} Map;

// Null if `key` is absent.
void *map_get(const Map *map, const void *key);
// `key` is not null. Putting a null value removes the key.
void map_put(Map *map, const void *key, const void *value);

// A map may hold integers instead. An absent key gives 0.
int64_t map_get_int(const Map *map, const void *key);
void map_put_int(Map *map, const void *key, int64_t value);

// A string that grows in an arena.
//   Text text = {.arena = arena};

typedef struct {
  Arena *arena;
  char *chars;
  size_t size, capacity;
} Text;

void text_add_bytes(Text *text, const char *bytes, size_t size);
void text_add(Text *text, const char *string);
__attribute__((format(printf, 2, 3))) void text_printf(Text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_vprintf(Text *text, const char *format, va_list arguments);

static inline const char *text_string(const Text *text) { return text->chars ? text->chars : ""; }

// One copy of each distinct run of bytes, so that equal contents have equal addresses.

typedef struct Interner {
  Arena *arena;
  const struct Interner *base; // Searched first, and never changed. May be null.
  struct InternedBytes *entries;
  size_t count, capacity;
} Interner;

// The copy is aligned for any scalar, and a zero byte follows it.
const void *interner_add(Interner *interner, const void *bytes, size_t size);
