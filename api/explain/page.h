// Lays an explanation out in 100 columns: source lines in the margin, the tree, and reasons beside it. A reason is
// spelled out once; if it applies again, it gets a number.
//         for i, up to 6 times, unrolled by 6        // gives the most arithmetic for each load [1]
//    3      C[i, j] = 0
//         for i, up to 6 times, unrolled by 6        // [1]
#pragma once

#include "sair/ir/ir.h"

// A depth for headings, which start in the margin.
enum { HEADING = -1 };

typedef struct {
  int depth;
  int line; // In the source, or 0.
  const char *text;
  const char *reasons; // Null, or clauses with "; " between them.
} Row;

typedef struct {
  Context *context;
  VEC(Row) rows;
} Page;

static inline void page_add(Page *page, Row row) { VEC_PUSH(page->context->arena, &page->rows, row); }
void page_write(const Page *page, Text *out);

// Such as "1.5 KiB" and "12.5 ms".
const char *bytes_label(Arena *arena, double bytes);
const char *seconds_label(Arena *arena, double seconds);
