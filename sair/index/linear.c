// Arithmetic on sums. Terms keep the order in which they were added, and every step checks for overflow.
#include "sair/index/linear.h"

#include <string.h>

static int find_term(const Linear *linear, const void *variable) {
  int i = 0;
  while (i < linear->count && linear->terms[i].variable != variable) i++;
  return i;
}

int64_t linear_coefficient(const Linear *linear, const void *variable) {
  int i = find_term(linear, variable);
  return i < linear->count ? linear->terms[i].coefficient : 0;
}

int64_t linear_remove(Linear *linear, const void *variable) {
  int i = find_term(linear, variable);
  if (i == linear->count) return 0;
  int64_t coefficient = linear->terms[i].coefficient;
  linear->count--;
  memmove(&linear->terms[i], &linear->terms[i + 1], (size_t)(linear->count - i) * sizeof(LinearTerm));
  return coefficient;
}

bool linear_add_term(Linear *sum, const void *variable, int64_t coefficient) {
  int i = find_term(sum, variable);
  if (i < sum->count && __builtin_add_overflow(sum->terms[i].coefficient, coefficient, &coefficient)) return false;
  if (coefficient == 0) {
    linear_remove(sum, variable);
    return true;
  }
  if (i == MAX_LINEAR_TERMS) return false;
  sum->count += i == sum->count;
  sum->terms[i] = (LinearTerm){{variable}, coefficient};
  return true;
}

bool linear_add_constant(Linear *sum, int64_t constant) {
  if (__builtin_add_overflow(sum->constant, constant, &constant)) return false;
  sum->constant = constant;
  return true;
}

bool linear_add(Linear *sum, const Linear *addend, int64_t scale) {
  Linear result;
  linear_copy(&result, sum);
  int64_t scaled;
  if (__builtin_mul_overflow(addend->constant, scale, &scaled) || !linear_add_constant(&result, scaled)) return false;
  FOR_EACH_TERM (term, addend)
    if (__builtin_mul_overflow(term->coefficient, scale, &scaled) || !linear_add_term(&result, term->variable, scaled))
      return false;
  linear_copy(sum, &result);
  return true;
}

bool linear_difference(const Linear *left, const Linear *right, int64_t constant, Linear *difference) {
  Linear result;
  linear_copy(&result, left);
  if (!linear_add(&result, right, -1) || !linear_add_constant(&result, constant)) return false;
  linear_copy(difference, &result);
  return true;
}

bool linear_distance(const Linear *from, const Linear *to, int64_t *distance) {
  if (from->count != to->count) return false;
  FOR_EACH_TERM (term, from)
    if (linear_coefficient(to, term->variable) != term->coefficient) return false;
  return !__builtin_sub_overflow(to->constant, from->constant, distance);
}

bool linear_equals(const Linear *a, const Linear *b) {
  int64_t distance;
  return linear_distance(a, b, &distance) && distance == 0;
}
