// Fills an array with random values that lie in the range that was asked for, and are the same on every machine.
#include "runtime/runtime.h"

#include <math.h>

enum { FRACTION_BITS = 53 };

// SplitMix64, as the numerator of a fraction in [0, 1).
static uint64_t next_fraction(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return (bits ^ bits >> 31) >> (64 - FRACTION_BITS);
}

static bool randomize_integers(const SairArray *array, uint64_t seed, double first, double end) {
  const Type *type = element_type(array->element);
  double span = ldexp(1, type->bits), least = array->is_unsigned || array->element == SAIR_BOOL ? 0 : -span / 2;
  if (first < least || first >= end || end > least + span) return false;
  __int128 count = (__int128)end - (__int128)first;
  FOR_EACH_INDEX (index, array)
    scalar_store(type, array_at(array, index),
                 (Scalar)((__int128)first + (count * next_fraction(&seed) >> FRACTION_BITS)));
  return true;
}

static double rounded(const Type *type, double value) {
  return scalar_to_double(type, scalar_from_double(type, value));
}

// `value` is representable in `type`. Returns the next such value above it.
static double successor(const Type *type, double value) {
  return scalar_to_double(type, value == 0 ? 1 : scalar_from_double(type, value) + (value > 0 ? 1 : -1));
}

// Rounding to the element's type could carry a value out of the range, so each is clamped to the floats inside it.
static bool randomize_floats(const SairArray *array, uint64_t seed, double low, double high) {
  const Type *type = element_type(element_of_part(array->element));
  double least = rounded(type, low), most = rounded(type, high);
  if (!isfinite(most - least)) return false;
  if (least < low) least = successor(type, least);
  if (most >= high) most = -successor(type, -most);
  if (least > most) return false;
  FOR_EACH_INDEX (index, array)
    for (int offset = 0; offset < element_bytes(array->element); offset += type_bytes(type)) {
      double value = low + (high - low) * ldexp((double)next_fraction(&seed), -FRACTION_BITS);
      scalar_store(type, array_at(array, index) + offset, scalar_from_double(type, fmin(fmax(value, least), most)));
    }
  return true;
}

bool sair_array_randomize(const SairArray *array, uint64_t seed, double low, double high) {
  if (!array_is_valid(array) || !(low < high)) return false;
  return type_is_float(element_type(element_of_part(array->element)))
             ? randomize_floats(array, seed, low, high)
             : randomize_integers(array, seed, ceil(low), ceil(high));
}
