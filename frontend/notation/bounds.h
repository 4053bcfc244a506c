// Whether subscripts stay inside their arrays. Every access is checked, but as early as can be: by proof, else once on
// entry, else at each point. Only the last kind costs time.
#pragma once

#include "frontend/notation/tree.h"

// Sets the access's `may_be_low` and `may_be_high` to what cannot be proved.
void prove_bounds(Term *access);
// Whether `subscript` is `index` plus a constant.
bool is_offset_from(const Term *subscript, const Index *index, int64_t *offset);
bool is_below(const Term *subscript, const Index *index);

// `subscript predicate bound` must hold. In the message, `{0}` and `{1}` stand for the two.
typedef struct {
  IntPredicate predicate;
  const Term *bound;
  const char *message;
} BoundCheck;

// The checks that one subscript still needs. Returns their number.
int list_bound_checks(Arena *arena, const Term *access, int dim, BoundCheck checks[static 2]);

// These build checks at the function's entry, and clear the access's bits for what they cover. They fail if a check can
// never pass.
// Each dimension that an index without a written range selects by itself is at least as long as that range.
bool require_lengths(Builder *entry, Term *access);
// For an access that runs at every point of these indices: its linear subscripts are inside at their extremes.
bool require_extremes(Builder *entry, Term *access, Index *const *indices, int count);
