// The sizes of a graph. An extent is a number times symbols, which stand for sizes that only the run knows. In that
// form, the factors alone tell whether a reshape splits a dimension evenly:
//   384 · batch · length      over      32      is      12 · batch · length
#pragma once

#include "sair/dialects/dialects.h"

// Extents are interned, so `==` compares them.
typedef struct {
  int64_t factor;            // Positive, except in the shift of a subscript.
  int64_t count;             // Of symbols; 0 for a static size.
  int32_t symbols[MAX_RANK]; // Positions in the graph's list of symbols, in rising order.
} Extent;

typedef struct {
  Value *value;
  const Extent *equal; // The extent that a check has proved the symbol equal to, or null.
} SizeSymbol;

typedef VEC(SizeSymbol) SizeSymbolList;

const Extent *extent_of(Context *context, int64_t number);
const Extent *extent_of_new_symbol(Context *context, Arena *arena, SizeSymbolList *symbols, Value *value);
static inline bool extent_is(const Extent *extent, int64_t number) {
  return !extent->count && extent->factor == number;
}
// The size as a type states it: a number, or DYNAMIC.
static inline int64_t extent_size(const Extent *extent) { return extent->count ? DYNAMIC : extent->factor; }
// The size for estimates, in which each symbol counts as large.
double extent_guess(const Extent *extent);

// Returns null if the product overflows, or has too many symbols.
const Extent *extent_product(Context *context, const Extent *a, const Extent *b);
// Returns null unless `part` divides `whole` whatever the symbols are.
const Extent *extent_quotient(Context *context, const Extent *whole, const Extent *part);

// Replaces each symbol by what it is known to equal, so that equal sizes become one extent.
const Extent *extent_resolve(Context *context, SizeSymbolList *symbols, const Extent *extent);
// Records that two extents are equal, if the equation can be solved for one symbol.
void extents_equate(Context *context, SizeSymbolList *symbols, const Extent *a, const Extent *b);
