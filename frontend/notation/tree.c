#include "frontend/notation/tree.h"

#include <string.h>

const ScalarType *scalar_type(Context *context, const char *name) {
  static const char *const unsigned_names[] = {"u8", "u16", "u32", "u64"};
  ScalarType type = {.ir = scalar_type_named(context, name)};
  for (int i = 0; i < COUNT_OF(unsigned_names); i++)
    if (strcmp(name, unsigned_names[i]) == 0) type.ir = type_integer(context, 8 << i);
  if (strcmp(name, "c64") == 0) type.ir = type_complex(context, type_float(context, TYPE_F32));
  if (strcmp(name, "c128") == 0) type.ir = type_complex(context, type_float(context, TYPE_F64));
  if (!type.ir) return NULL;
  type.name = intern_string(context, name);
  return intern_bytes(context, &type, sizeof type);
}

int list_indices(Index *innermost, IndexSet set, Index **list) {
  int count = __builtin_popcount(set), left = count;
  for (Index *index = innermost; left; index = index->outer)
    if (set & index_bit(index)) list[--left] = index;
  return count;
}

IndexSet reduced_indices(const Term *reduction) {
  IndexSet end = index_bit(reduction->index) << 1;
  return end - (end >> reduction->index_count);
}

const char *describe_length(Arena *arena, const Array *array, int dim, const char *count) {
  if (array->rank > 2) return arena_printf(arena, "%s entries along dimension %d", count, dim);
  return arena_printf(arena, "%s %s", count, array->rank == 1 ? "elements" : dim ? "columns" : "rows");
}
