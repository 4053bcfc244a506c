#include "lowering/vector/columns.h"

#include "lowering/rewrite/rewrite.h"

enum { SEARCH_LENGTH = 1000, MAX_PASSED_WRITES = 16 };

bool may_have_neighbours(const MemoryAccess *access) {
  return access->at && !access->fill && (!access->mask || prefix_length(access->mask)) &&
         access->type->element->bits >= 8 && memref_stride(access->memref->type, access_rank(access) - 1) == 1;
}

static bool is_next_column(Arena *arena, const Columns *columns, const MemoryAccess *access) {
  MemoryAccess expected = columns->items[0];
  Linear *at = ARENA_COPY(arena, Linear, expected.at, access_rank(&expected));
  at[access_rank(&expected) - 1].constant += columns->count;
  expected.at = at;
  return access->mask == expected.mask && access->writes == expected.writes && accesses_coincide(access, &expected);
}

static bool overlaps_any(const MemoryAccess *access, const MemoryAccess *others, int count) {
  for (int i = 0; i < count; i++)
    if (accesses_may_overlap(access, &others[i])) return true;
  return false;
}

// No column may pass what it depends on, or what guards it.
void find_columns(Arena *arena, Columns *columns, int most) {
  const MemoryAccess *first = &columns->items[0];
  AccessList passed = {0};
  Op *op = first->op->next;
  for (int i = 0; op && !op->region_count && i < SEARCH_LENGTH && columns->count < most; i++, op = op->next) {
    if (op->kind == OP_ASSERT || passed.count == MAX_PASSED_WRITES) return;
    if (!op_has(op, first->writes ? READS | WRITES : WRITES) && op->kind != first->op->kind) continue;
    MemoryAccess access = access_of(arena, op);
    if (is_next_column(arena, columns, &access)) {
      if (overlaps_any(&access, passed.items, passed.count)) return;
      columns->items[columns->count++] = access;
    } else if (first->writes) {
      if (overlaps_any(&access, columns->items, columns->count)) return;
    } else if (access.writes && memrefs_may_alias(first->memref, access.memref)) {
      VEC_PUSH(arena, &passed, access);
    }
  }
}
