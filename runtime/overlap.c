// Strides mostly settle it. Where they do not, the bytes in question are marked one by one.
#include "runtime/overlap.h"

#include "runtime/array.h"
#include "sair/support/support.h"

#include <stdlib.h>

// The addresses that lie in the spans of both arrays.
static ByteSpan common_span(const SairArray *a, const SairArray *b) {
  ByteSpan of_a = array_span(a), of_b = array_span(b);
  intptr_t at_a = (intptr_t)a->data, at_b = (intptr_t)b->data;
  return (ByteSpan){max_int(at_a + of_a.begin, at_b + of_b.begin), min_int(at_a + of_a.end, at_b + of_b.end)};
}

// Gives `mark` to the bytes of `array` that lie in `window`, and returns whether one had a mark among `taken`.
static bool mark_bytes(const SairArray *array, ByteSpan window, char *marks, char mark, char taken) {
  FOR_EACH_INDEX (index, array) {
    intptr_t first = (intptr_t)array_at(array, index), end = min_int(first + element_bytes(array->element), window.end);
    for (intptr_t at = max_int(first, window.begin); at < end; at++) {
      if (marks[at - window.begin] & taken) return true;
      marks[at - window.begin] = mark;
    }
  }
  return false;
}

bool arrays_overlap(const SairArray *a, const SairArray *b) {
  ByteSpan window = common_span(a, b);
  if (window.begin >= window.end) return false;
  char *marks = calloc(window.end - window.begin, 1);
  bool overlap = !marks || mark_bytes(a, window, marks, 1, 0) || mark_bytes(b, window, marks, 2, 1);
  free(marks);
  return overlap;
}

// Whether each dimension steps over all that the shorter strides reach, as in any slice of a transposed array.
static bool strides_nest(const SairArray *array) {
  for (int dim = 0; dim < array->rank; dim++) {
    int64_t step = llabs(array->strides[dim]), reach = element_bytes(array->element);
    for (int other = 0; other < array->rank; other++)
      if (other != dim && llabs(array->strides[other]) <= step)
        reach += (array->sizes[other] - 1) * llabs(array->strides[other]);
    if (array->sizes[dim] > 1 && step < reach) return false;
  }
  return true;
}

bool array_overlaps_itself(const SairArray *array) {
  if (array_is_empty(array) || strides_nest(array)) return false;
  ByteSpan window = common_span(array, array);
  char *marks = calloc(window.end - window.begin, 1);
  bool overlap = !marks || mark_bytes(array, window, marks, 1, 1);
  free(marks);
  return overlap;
}
