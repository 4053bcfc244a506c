#include "sair/support/vec.h"

#include <limits.h>
#include <string.h>

void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
  if (count < *capacity) return items;
  // A count that `int` cannot hold is exhaustion like any other.
  size_t grown = count > INT_MAX / 2 ? SIZE_MAX : count ? 2 * (size_t)count : 4;
  void *larger = arena_alloc(arena, grown, item_size, _Alignof(max_align_t));
  *capacity = (int)grown;
  return count ? memcpy(larger, items, count * item_size) : larger;
}
