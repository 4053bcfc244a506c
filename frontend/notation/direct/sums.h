// Integer terms as the sums of sair/index, which then answers all questions about ranges and dependences.
#pragma once

#include "frontend/notation/tree.h"
#include "sair/index/space.h"

// The variables of one kernel.
typedef struct {
  Context *context;
  Arena *arena;
  Map variables; // By index, by invariant, or by interned definition.
} Sums;

// What a sum's variables point at.
typedef struct {
  VariableKind kind;
  Division division;
  Range range;
  const Linear *left, *right;
  int depth;
} Variable;

// It has no facts.
extern const Space notation_space;

// A sum that equals a measured `index` term, unless the sum leaves 64 bits.
Linear sum_of_term(Sums *sums, const Term *term);
// The value of a bound, wrapped round or not. If `subscripts` are given, they stand for the indices in it.
Linear sum_of_bound(Sums *sums, const Term *bound, Term *const *subscripts);
const Variable *variable_of_index(Sums *sums, const Index *index);
