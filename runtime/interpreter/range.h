// The coordinates of a loop or of a Sair dimension: `lower`, `lower + step`, … below `upper`.
#pragma once

#include <stdint.h>

typedef struct {
  int64_t lower, upper, step, count;
} SteppedRange;

// `step` is positive. The bounds may lie further apart than `int64_t` can say.
static inline SteppedRange range_make(int64_t lower, int64_t upper, int64_t step) {
  uint64_t count = upper > lower ? ((uint64_t)upper - lower - 1) / step + 1 : 0;
  return (SteppedRange){lower, upper, step, count > INT64_MAX ? INT64_MAX : (int64_t)count};
}

static inline int64_t range_coordinate(const SteppedRange *range, int64_t position) {
  return (int64_t)(range->lower + (uint64_t)position * range->step);
}
