// The ranges of a module's integers, followed from the elements that it reads through bodies, Sair values, sums over
// static ranges and temporaries. Those of a Sair value or of a memref are those of its elements.
//   T[y, x] = i32(X[y, x]) + 2 · i32(X[y + 1, x])      holds 0 to 765, if X holds bytes without a sign
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  Map ranges;
  Map unseen_writes; // Of each temporary that is only loaded and stored, plus 1.
} IntegerRanges;

IntegerRanges integer_ranges_find(Arena *arena, Op *module);
// Read as signed.
Range integer_range(const IntegerRanges *found, const Value *value);
void integer_range_set(IntegerRanges *found, const Value *value, Range range);

static inline bool range_fits_signed(Range range, int bits) {
  return range.least >= -(INT64_C(1) << (bits - 1)) && range.greatest < INT64_C(1) << (bits - 1);
}
static inline bool range_fits_unsigned(Range range, int bits) {
  return range.least >= 0 && range.greatest < INT64_C(1) << bits;
}
Range range_union(Range a, Range b);

// The scalar of a scalar, a memref, or a Sair value of either.
const Type *innermost_element(const Type *type);
// Adds to `names` the values that are `alloc` under another name, in programs and their bodies. False if it has other
// uses than loads, stores and the boundaries of programs.
bool temporary_find_names(Arena *arena, Value *alloc, ValueList *names);
