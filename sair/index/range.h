// The least and greatest value of a sum, under the bounds of its loops and the facts of its space. Every answer is
// safe, though not always the tightest, and takes a bounded time.
//   i + j - n    for  i in 0..n,  j in 0..min(n - i, 8)      is at most -1
#pragma once

#include "sair/index/space.h"

int64_t range_least(const IndexSpace *space, const Linear *sum);
int64_t range_greatest(const IndexSpace *space, const Linear *sum);
static inline Range range_of(const IndexSpace *space, const Linear *sum) {
  return (Range){range_least(space, sum), range_greatest(space, sum)};
}
// These two are quicker, since they stop at the first bound that is good enough.
bool range_is_at_least(const IndexSpace *space, const Linear *sum, int64_t least);
bool range_is_at_most(const IndexSpace *space, const Linear *sum, int64_t greatest);

// Takes the constant and the variables of this depth or more out of `sum`, and returns the range that they add to it.
Range range_split_off(const IndexSpace *space, Linear *sum, int depth);

// The code before a loop nest, where a bound may be any expression of the variables that exist by then.
typedef struct Preheader Preheader;
struct Preheader {
  int depth; // Of the shallowest variable that does not exist yet.
  // A new variable outside: a minimum, maximum, product or floored quotient, which does not wrap. Null if it cannot be.
  const void *(*make)(Preheader *outside, const VariableDefinition *definition);
  // Adds a run-time test that `sum` is at most `greatest`, which the bound then relies on. False if it cannot.
  bool (*assume)(Preheader *outside, const Linear *sum, int64_t greatest);
};

// Finds a sum outside the nest that `sum` never exceeds: for `i + r` above, perhaps `min(n, m) + 1`.
bool range_bound_outside(Arena *arena, const IndexSpace *space, Preheader *outside, const Linear *sum, Linear *bound);
