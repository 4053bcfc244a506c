// Growable arrays in an arena. A zeroed one is empty.
//   VEC(Op *) stack = {0};
//   VEC_PUSH(scratch, &stack, op);
//   VEC_EACH(entry, stack) visit(*entry);
#pragma once

#include "sair/support/arena.h"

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
