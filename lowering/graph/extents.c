// Arithmetic on extents, and the equalities among their symbols. Each check that two sizes are equal may define one
// symbol in terms of others, as in a union-find whose links carry a factor:
//   assert n == 12 · m      →      n · length  resolves to  12 · m · length
#include "lowering/graph/extents.h"

#include "lowering/fuser/fuser.h"

#include <math.h>

static const Extent *intern_extent(Context *context, const Extent *extent) {
  return intern_bytes(context, extent, sizeof *extent);
}

const Extent *extent_of(Context *context, int64_t number) {
  return intern_extent(context, &(Extent){.factor = number});
}

const Extent *extent_of_new_symbol(Context *context, Arena *arena, SizeSymbolList *symbols, Value *value) {
  VEC_PUSH(arena, symbols, (SizeSymbol){value, NULL});
  return intern_extent(context, &(Extent){1, 1, {symbols->count - 1}});
}

double extent_guess(const Extent *extent) { return (double)extent->factor * pow(GUESSED_SIZE, (double)extent->count); }

const Extent *extent_product(Context *context, const Extent *a, const Extent *b) {
  Extent product = {.factor = dynamic_product(a->factor, b->factor)};
  if (product.factor == DYNAMIC || a->count + b->count > MAX_RANK) return NULL;
  for (int i = 0, j = 0; i < a->count || j < b->count;) {
    bool takes_a = j == b->count || (i < a->count && a->symbols[i] < b->symbols[j]);
    product.symbols[product.count++] = takes_a ? a->symbols[i++] : b->symbols[j++];
  }
  return intern_extent(context, &product);
}

const Extent *extent_quotient(Context *context, const Extent *whole, const Extent *part) {
  if (whole->factor % part->factor) return NULL;
  Extent quotient = {.factor = whole->factor / part->factor};
  int matched = 0;
  for (int i = 0; i < whole->count; i++) {
    if (matched < part->count && part->symbols[matched] == whole->symbols[i])
      matched++;
    else
      quotient.symbols[quotient.count++] = whole->symbols[i];
  }
  return matched == part->count ? intern_extent(context, &quotient) : NULL;
}

const Extent *extent_resolve(Context *context, SizeSymbolList *symbols, const Extent *extent) {
  if (!extent->count) return extent;
  const Extent *resolved = extent_of(context, extent->factor);
  for (int i = 0; resolved && i < extent->count; i++) {
    SizeSymbol *symbol = &symbols->items[extent->symbols[i]];
    if (symbol->equal) symbol->equal = extent_resolve(context, symbols, symbol->equal);
    resolved = extent_product(context, resolved, symbol->equal ? symbol->equal : &(Extent){1, 1, {extent->symbols[i]}});
  }
  return resolved ? resolved : extent;
}

// Solves `lone == other` for the only symbol of `lone`. A symbol on both sides does not cancel, since it may be zero.
static bool define_by_equality(Context *context, SizeSymbolList *symbols, const Extent *lone, const Extent *other) {
  if (lone->count != 1 || symbols->items[lone->symbols[0]].equal) return false;
  for (int i = 0; i < other->count; i++)
    if (other->symbols[i] == lone->symbols[0] || symbols->items[other->symbols[i]].equal) return false;
  SizeSymbol *symbol = &symbols->items[lone->symbols[0]];
  symbol->equal = extent_quotient(context, other, &(Extent){.factor = lone->factor});
  return symbol->equal;
}

void extents_equate(Context *context, SizeSymbolList *symbols, const Extent *a, const Extent *b) {
  a = extent_resolve(context, symbols, a);
  b = extent_resolve(context, symbols, b);
  bool is_later = a->count == 1 && (b->count != 1 || a->symbols[0] > b->symbols[0]);
  if (!define_by_equality(context, symbols, is_later ? a : b, is_later ? b : a))
    define_by_equality(context, symbols, is_later ? b : a, is_later ? a : b);
}
