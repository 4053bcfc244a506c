// The one expression for an index: a constant plus multiples of variables. A variable is a loop index, a size, or the
// quotient, remainder, minimum or maximum of such sums; its space (space.h) says which.
//   4·i + min(j, n - 1) - 1      has the variables i and min(j, n - 1)
#pragma once

#include "sair/ir/ir.h"

enum { MAX_LINEAR_TERMS = 24 };

typedef struct {
  union {
    const void *variable; // Any even address that its space knows.
    Value *value;         // In the space of the IR.
  };
  int64_t coefficient; // Not zero.
} LinearTerm;

typedef struct {
  int64_t constant;
  int count;
  LinearTerm terms[MAX_LINEAR_TERMS]; // Of different variables.
} Linear;

#define FOR_EACH_TERM(term, linear) \
  for (const LinearTerm *term = (linear)->terms; term < (linear)->terms + (linear)->count; term++)

// These write only the terms in use, which seldom fill a tenth of the array.
static inline Linear linear_constant(int64_t constant) {
  Linear linear;
  linear.constant = constant;
  linear.count = 0;
  return linear;
}

static inline Linear linear_variable(const void *variable) {
  Linear linear = linear_constant(0);
  linear.terms[linear.count++] = (LinearTerm){{variable}, 1};
  return linear;
}

static inline void linear_copy(Linear *to, const Linear *from) {
  to->constant = from->constant;
  to->count = from->count;
  for (int i = 0; i < from->count; i++) to->terms[i] = from->terms[i];
}

// These add to `sum`. They return false, and leave it as it was, if a number overflows or the terms are too many.
bool linear_add(Linear *sum, const Linear *addend, int64_t scale);
bool linear_add_term(Linear *sum, const void *variable, int64_t coefficient);
bool linear_add_constant(Linear *sum, int64_t constant);
// Sets `*difference` to `left - right + constant`, and fails likewise.
bool linear_difference(const Linear *left, const Linear *right, int64_t constant, Linear *difference);

// Zero if `variable` has no term.
int64_t linear_coefficient(const Linear *linear, const void *variable);
// Removes the term of `variable`, and returns its coefficient.
int64_t linear_remove(Linear *linear, const void *variable);
// Whether `to - from` is a constant; if so, sets `*distance`.
bool linear_distance(const Linear *from, const Linear *to, int64_t *distance);
bool linear_equals(const Linear *a, const Linear *b);
