// The sizes of a graph. Each is a number times sizes that only the run knows, so that a reshape can be told from its
// factors alone.
//   384 · batch · length      over      32      is      12 · batch · length
#pragma once

#include "sair/dialects/dialects.h"

// Interned, so `==` compares them.
typedef struct {
  int64_t factor; // Positive, unless it is a shift.
  int64_t count;
  int32_t symbols[MAX_RANK]; // In rising order.
} Extent;

typedef struct {
  Value *value;
  const Extent *equal; // What a check has found it to be, or null.
} Symbol;

typedef VEC(Symbol) Symbols;

const Extent *extent_of(Context *context, int64_t number);
const Extent *extent_of_new_symbol(Context *context, Arena *arena, Symbols *symbols, Value *value);
static inline bool extent_is(const Extent *extent, int64_t number) {
  return !extent->count && extent->factor == number;
}
// As a type has it.
static inline int64_t extent_size(const Extent *extent) { return extent->count ? DYNAMIC : extent->factor; }
// For estimates. A size that is not known counts as large.
double extent_guess(const Extent *extent);

// Null if it is too large to hold.
const Extent *extent_product(Context *context, const Extent *a, const Extent *b);
// Null unless `part` is plainly a factor of `whole`.
const Extent *extent_quotient(Context *context, const Extent *whole, const Extent *part);

// The same size, in the symbols that stand for all their equals.
const Extent *extent_resolve(Context *context, Symbols *symbols, const Extent *extent);
// Takes note that the two are equal, if that defines a symbol.
void extents_equate(Context *context, Symbols *symbols, const Extent *a, const Extent *b);
