// Integer powers, by squaring. A negative power is 0, unless the base is 1 or -1.
#include "embedded/embedded.h"

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  for (uint64_t square = base, bits = exponent; bits; square *= square, bits >>= 1)
    if (bits & 1) result *= square;
  return (int64_t)result;
}
