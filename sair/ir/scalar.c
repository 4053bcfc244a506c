#include "sair/ir/scalar.h"

#include "sair/support/support.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow scalar is the first bytes of a wide one");

// Each case copies a fixed size, which compiles to one instruction instead of a call.
static inline void copy_scalar(const Type *type, void *to, const void *from) {
  if (type->bits > 32)
    memcpy(to, from, 8);
  else if (type->bits > 16)
    memcpy(to, from, 4);
  else if (type->bits > 8)
    memcpy(to, from, 2);
  else
    memcpy(to, from, 1);
}

Scalar scalar_load(const Type *type, const void *address) {
  uint64_t bits = 0;
  copy_scalar(type, &bits, address);
  return type_is_integer(type) ? sign_extend(bits, type->bits) : (Scalar)bits;
}

void scalar_store(const Type *type, void *address, Scalar scalar) {
  uint64_t bits = zero_extend(scalar, type->bits);
  copy_scalar(type, address, &bits);
}

typedef union {
  uint32_t bits;
  float value;
} Single;

typedef union {
  Scalar bits;
  double value;
} Double;

// The two 16-bit formats differ only in where the exponent ends and the fraction begins.
typedef struct {
  int fraction_bits, bias;
} ShortFormat;

enum { SHORT_SIGN = 0x8000, DOUBLE_FRACTION_BITS = 52 };

static ShortFormat short_format(const Type *type) {
  return type->kind == TYPE_F16 ? (ShortFormat){10, 15} : (ShortFormat){7, 127};
}

static double short_to_double(ShortFormat format, Scalar bits) {
  int64_t one = INT64_C(1) << format.fraction_bits, fraction = bits & (one - 1);
  int exponent = (int)(bits & ~SHORT_SIGN) >> format.fraction_bits;
  Double magnitude = {.value = INFINITY};
  if (exponent > 2 * format.bias)
    magnitude.bits |= fraction << (DOUBLE_FRACTION_BITS - format.fraction_bits);
  else if (exponent > 0)
    magnitude.value = ldexp((double)(one + fraction), exponent - format.bias - format.fraction_bits);
  else
    magnitude.value = ldexp((double)fraction, 1 - format.bias - format.fraction_bits);
  return bits & SHORT_SIGN ? -magnitude.value : magnitude.value;
}

static Scalar short_from_double(ShortFormat format, double value) {
  int64_t one = INT64_C(1) << format.fraction_bits, infinity = (2 * format.bias + 1) * one;
  Scalar sign = signbit(value) ? SHORT_SIGN : 0;
  if (isinf(value)) return sign | infinity;
  if (isnan(value)) {
    Scalar payload = (Double){.value = value}.bits >> (DOUBLE_FRACTION_BITS - format.fraction_bits) & (one - 1);
    return sign | infinity | one / 2 | payload;
  }
  // Count units in the last place. A carry out of the fraction lands in the exponent, where it belongs.
  int least_exponent = 1 - format.bias,
      exponent = value == 0 ? least_exponent : (int)max_int(ilogb(value), least_exponent);
  int64_t units = llrint(ldexp(fabs(value), format.fraction_bits - exponent));
  return sign | min_int((exponent - least_exponent) * one + units, infinity);
}

double scalar_to_double(const Type *type, Scalar scalar) {
  if (type->kind == TYPE_F64) return (Double){.bits = scalar}.value;
  if (type->kind == TYPE_F32) return (Single){.bits = (uint32_t)scalar}.value;
  return short_to_double(short_format(type), scalar);
}

Scalar scalar_from_double(const Type *type, double value) {
  if (type->kind == TYPE_F64) return (Double){.value = value}.bits;
  if (type->kind == TYPE_F32) return (Single){.value = (float)value}.bits;
  return short_from_double(short_format(type), value);
}
