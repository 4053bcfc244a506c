// Makes types by interning, and converts scalars between their 64-bit form, memory and `double`.
#include "sair/ir/type.h"

#include <math.h>
#include <string.h>

// Types

_Static_assert(sizeof(Type) == 13 * sizeof(int64_t), "interning compares bytes, so a Type has no padding");

const Type *type_intern(Context *context, Type type) {
  int64_t rank = type.rank > 0 ? type.rank : 0;
  type.sizes = INTERN_ARRAY(context, type.sizes, rank);
  if (type.strides) type.strides = INTERN_ARRAY(context, type.strides, rank);
  if (type.kind == TYPE_FUNCTION) {
    type.inputs = INTERN_ARRAY(context, type.inputs, type.input_count);
    type.results = INTERN_ARRAY(context, type.results, type.result_count);
  }
  if (type.text) type.text = intern_string(context, type.text);
  return intern_bytes(context, &type, sizeof type);
}

const Type *type_integer(Context *context, int bits) {
  return type_intern(context, (Type){.kind = TYPE_INTEGER, .bits = bits});
}

const Type *type_index(Context *context) { return type_intern(context, (Type){.kind = TYPE_INDEX, .bits = 64}); }

const Type *type_float(Context *context, TypeKind kind) {
  static const int bits[] = {[TYPE_F16] = 16, [TYPE_BF16] = 16, [TYPE_F32] = 32, [TYPE_F64] = 64};
  return type_intern(context, (Type){.kind = kind, .bits = bits[kind]});
}

const Type *type_complex(Context *context, const Type *part) {
  return type_intern(context, (Type){.kind = TYPE_COMPLEX, .bits = 2 * part->bits, .element = part});
}

const Type *type_vector(Context *context, const Type *element, int64_t lanes) {
  return type_intern(context, (Type){.kind = TYPE_VECTOR, .element = element, .rank = 1, .sizes = &lanes});
}

const Type *type_memref(Context *context, const Type *element, const int64_t *sizes, int rank) {
  return type_intern(context, (Type){.kind = TYPE_MEMREF, .element = element, .rank = rank, .sizes = sizes});
}

const Type *type_strided_memref(Context *context, const Type *element, const int64_t *sizes, int rank,
                                const int64_t *strides, int64_t offset) {
  Type type = *type_memref(context, element, sizes, rank);
  type.strides = INTERN_ARRAY(context, strides, rank);
  type.offset = offset;
  return type_intern(context, type);
}

const Type *type_tensor(Context *context, const Type *element, const int64_t *sizes, int rank) {
  return type_intern(context, (Type){.kind = TYPE_TENSOR, .element = element, .rank = rank, .sizes = sizes});
}

const Type *type_function(Context *context, const Type *const *inputs, int input_count, const Type *const *results,
                          int result_count) {
  return type_intern(context, (Type){.kind = TYPE_FUNCTION,
                                     .inputs = inputs,
                                     .input_count = input_count,
                                     .results = results,
                                     .result_count = result_count});
}

const Type *type_static_range(Context *context, int64_t bound, int64_t step) {
  return type_intern(
      context, (Type){.kind = TYPE_STATIC_RANGE, .shape = shape_make(context, NULL, 0), .bound = bound, .step = step});
}

const Type *type_dyn_range(Context *context, const Shape *dependencies) {
  return type_intern(context, (Type){.kind = TYPE_DYN_RANGE, .shape = dependencies});
}

const Type *type_value(Context *context, const Shape *shape, const Type *element) {
  return type_intern(context, (Type){.kind = TYPE_VALUE, .shape = shape, .element = element});
}

const Shape *shape_make(Context *context, const ShapeDim *dims, int rank) {
  Shape shape = {rank, INTERN_ARRAY(context, dims, rank)};
  return intern_bytes(context, &shape, sizeof shape);
}

const Type *type_with_element(Context *context, const Type *type, const Type *element) {
  if (!type_is_shaped(type)) return element;
  Type changed = *type;
  changed.element = element;
  return type_intern(context, changed);
}

int type_bytes(const Type *number) {
  int bytes = 1;
  while (8 * bytes < number->bits) bytes *= 2;
  return bytes;
}

static int64_t size_product(const Type *shaped, int first_dim) {
  int64_t product = 1;
  for (int dim = first_dim; dim < shaped->rank; dim++)
    if (shaped->sizes[dim] == DYNAMIC || __builtin_mul_overflow(product, shaped->sizes[dim], &product)) return DYNAMIC;
  return product;
}

int64_t type_element_count(const Type *shaped) { return shaped->rank == UNRANKED ? DYNAMIC : size_product(shaped, 0); }

int type_dynamic_size_count(const Type *shaped) {
  int count = 0;
  for (int dim = 0; dim < shaped->rank; dim++) count += shaped->sizes[dim] == DYNAMIC;
  return count;
}

int64_t memref_stride(const Type *memref, int dim) {
  return memref->strides ? memref->strides[dim] : size_product(memref, dim + 1);
}

// Scalars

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
} FloatBits;

typedef union {
  Scalar bits;
  double value;
} DoubleBits;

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
  DoubleBits magnitude = {.value = INFINITY};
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
    Scalar payload = (DoubleBits){.value = value}.bits >> (DOUBLE_FRACTION_BITS - format.fraction_bits) & (one - 1);
    return sign | infinity | one / 2 | payload;
  }
  // Count units in the last place. A carry out of the fraction lands in the exponent, where it belongs.
  int least_exponent = 1 - format.bias,
      exponent = value == 0 ? least_exponent : (int)max_int(ilogb(value), least_exponent);
  int64_t units = llrint(ldexp(fabs(value), format.fraction_bits - exponent));
  return sign | min_int((exponent - least_exponent) * one + units, infinity);
}

double scalar_to_double(const Type *type, Scalar scalar) {
  if (type->kind == TYPE_F64) return (DoubleBits){.bits = scalar}.value;
  if (type->kind == TYPE_F32) return (FloatBits){.bits = (uint32_t)scalar}.value;
  return short_to_double(short_format(type), scalar);
}

Scalar scalar_from_double(const Type *type, double value) {
  if (type->kind == TYPE_F64) return (DoubleBits){.value = value}.bits;
  if (type->kind == TYPE_F32) return (FloatBits){.value = (float)value}.bits;
  return short_from_double(short_format(type), value);
}
