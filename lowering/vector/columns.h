// Transfers of one block whose lanes each touch the element after that of the transfer before.
//   A[%l, %i],  A[%l, %i + 1],  A[%l, %i + 2]
#pragma once

#include "lowering/vector/access.h"

enum { MAX_COLUMNS = 16 };

typedef struct {
  int count;
  MemoryAccess items[MAX_COLUMNS];
} Columns;

// Whether the next element of each lane's row lies right after it.
bool may_have_neighbours(const MemoryAccess *access);
// Adds to the first column, up to `most` in all. Reads may then move up to the first, and writes down to the last.
void find_columns(Arena *arena, Columns *columns, int most);
