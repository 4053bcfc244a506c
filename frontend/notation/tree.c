#include "frontend/notation/tree.h"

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

Index *statement_innermost(const Statement *statement) {
  const Term *target = statement->target;
  return target->count ? target->operands[target->count - 1]->index : NULL;
}

bool array_is_plain(const Array *array) {
  for (int dim = 0; dim < array->rank; dim++)
    if (!array->dims[dim]->size) return false;
  return true;
}

const char *describe_length(Arena *arena, const Array *array, int dim, const char *count) {
  if (array->rank > 2) return arena_printf(arena, "%s entries along dimension %d", count, dim);
  return arena_printf(arena, "%s %s", count, array->rank == 1 ? "elements" : dim ? "columns" : "rows");
}
