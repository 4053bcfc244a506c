// A group that reads overlapping windows cannot take values from their producer, but the two can run in one loop over
// strips of rows. The array between them then holds only the rows that one strip's windows reach.
//   for s { P[u, x, c] = Σ_k X[4·s + u, x, k] · A[k, c]  over u in 0..6;   Y[4·s + y, x, c] = Σ_r P[y + r, x, c] · B[r,
//   c] }
// Neighbouring strips both compute the rows that they have in common, so threads share nothing.
#pragma once

#include "lowering/graph/axes.h"
#include "lowering/graph/strips.h"

// What was a group before: one that writes a part of the array, or the one that reads it.
typedef struct {
  GraphNodeList nodes;
  int loops[MAX_GROUP_NODES][MAX_RANK]; // Of each node, along the array's first dimensions; -1 for a single row.
  int64_t first_row, row_count;         // Those that a producer writes. Both are 0 if its strips are the reader's.
} WindowPart;

typedef struct WindowStrips {
  const Array *array;
  Strips strips;                  // Of the reader's loops.
  const Extent *counts[MAX_RANK]; // Of strips, along each of those loops.
  int64_t stride, offset, span; // Strip `s` holds `span` rows of the array, from `offset + stride · length · s` on.
  VEC(WindowPart) parts;                      // The reader is the last.
} WindowStrips;

// The rows of one part that one strip takes.
typedef struct {
  const Extent *first, *count;
  const Extent *place; // Where a producer puts the first of them in the strip. Null stands for 0.
} StripRows;

// A copy of a part's node that runs over these rows, of the strip with these indices.
GraphNode *node_within_window_strip(Graph *graph, const WindowStrips *windows, const WindowPart *part, int place,
                                    const Extent *const *indices, StripRows rows);
