// Types, and the scalars of those types. Types are immutable and interned, so `==` compares them.
#pragma once

#include "sair/ir/mapping.h"

// A size, stride or offset that is known only at run time.
#define DYNAMIC INT64_MIN
enum { UNRANKED = -1 };

typedef enum {
  TYPE_INTEGER,
  TYPE_INDEX,
  TYPE_F16,
  TYPE_BF16,
  TYPE_F32,
  TYPE_F64,
  TYPE_COMPLEX,
  TYPE_VECTOR,
  TYPE_MEMREF,
  TYPE_TENSOR,
  TYPE_FUNCTION,
  TYPE_STATIC_RANGE,
  TYPE_DYN_RANGE,
  TYPE_VALUE,
  TYPE_TILE,
  TYPE_POINT,
  TYPE_OPAQUE, // Of a dialect that we do not know, kept as text.
} TypeKind;

typedef struct Type Type;

// One dimension of a Sair domain. `dependency` maps the earlier dimensions (its domain rank is this one's position)
// to the domain of the op that defines the range; it has no entries for an independent dimension.
typedef struct {
  const Type *range;
  const Mapping *dependency;
} ShapeDim;

typedef struct {
  int64_t rank;
  const ShapeDim *dims;
} Shape;

// The fields that a kind does not use are zero.
struct Type {
  TypeKind kind;
  int bits;               // Of a number. `index` has 64.
  const Type *element;    // Of a vector, memref, tensor or Sair value; the parts of a complex number.
  int64_t rank;           // Of a vector, memref, tensor or tile; may be UNRANKED.
  const int64_t *sizes;   // One for each dimension.
  const int64_t *strides; // Of a memref, in elements; null for the row-major default.
  int64_t offset;         // Of a memref with strides.
  const Shape *shape;     // The domain of a Sair value, or what a range depends on.
  int64_t bound, step;    // Of a static range.
  int input_count, result_count;
  const Type *const *inputs, *const *results; // Of a function.
  const char *text; // The spelling of an opaque type; in the parser, also of `ui8` and the like.
};

// Interns the arrays of `type` as well.
const Type *type_intern(Context *context, Type type);

const Type *type_integer(Context *context, int bits);
const Type *type_index(Context *context);
const Type *type_float(Context *context, TypeKind kind);
const Type *type_complex(Context *context, const Type *part);
const Type *type_vector(Context *context, const Type *element, int64_t lanes);
const Type *type_memref(Context *context, const Type *element, const int64_t *sizes, int rank);
const Type *type_strided_memref(Context *context, const Type *element, const int64_t *sizes, int rank,
                                const int64_t *strides, int64_t offset);
const Type *type_tensor(Context *context, const Type *element, const int64_t *sizes, int rank);
const Type *type_function(Context *context, const Type *const *inputs, int input_count, const Type *const *results,
                          int result_count);
const Type *type_static_range(Context *context, int64_t bound, int64_t step);
const Type *type_dyn_range(Context *context, const Shape *dependencies);
const Type *type_value(Context *context, const Shape *shape, const Type *element);
const Shape *shape_make(Context *context, const ShapeDim *dims, int rank);

static inline bool type_is_integer(const Type *type) { return type->kind == TYPE_INTEGER || type->kind == TYPE_INDEX; }
static inline bool type_is_float(const Type *type) { return type->kind >= TYPE_F16 && type->kind <= TYPE_F64; }
static inline bool type_is_scalar(const Type *type) { return type->kind <= TYPE_F64; }
static inline bool type_is_complex(const Type *type) { return type->kind == TYPE_COMPLEX; }
// A complex number is no scalar: it does not fit a `Scalar`, and only the stages before lowering/complex meet it.
static inline bool type_is_number(const Type *type) { return type->kind <= TYPE_COMPLEX; }
static inline bool type_can_be_part(const Type *type) { return type->kind == TYPE_F32 || type->kind == TYPE_F64; }
// The type of a complex number's parts; any other type is its own.
static inline const Type *type_part(const Type *type) { return type_is_complex(type) ? type->element : type; }
static inline bool type_is_shaped(const Type *type) { return type->kind >= TYPE_VECTOR && type->kind <= TYPE_TENSOR; }
static inline bool type_is_range(const Type *type) {
  return type->kind == TYPE_STATIC_RANGE || type->kind == TYPE_DYN_RANGE;
}
// The element of a vector, memref or tensor; any other type is its own.
static inline const Type *type_element(const Type *type) { return type_is_shaped(type) ? type->element : type; }

// Arithmetic on sizes that may be DYNAMIC. A result that overflows is DYNAMIC too.
static inline int64_t dynamic_sum(int64_t a, int64_t b) {
  return a == DYNAMIC || b == DYNAMIC || __builtin_add_overflow(a, b, &a) ? DYNAMIC : a;
}
static inline int64_t dynamic_product(int64_t a, int64_t b) {
  if (!a || !b) return 0;
  return a == DYNAMIC || b == DYNAMIC || __builtin_mul_overflow(a, b, &a) ? DYNAMIC : a;
}
static inline bool sizes_compatible(int64_t a, int64_t b) { return a == b || a == DYNAMIC || b == DYNAMIC; }

// `type` with another element. A scalar is its own element.
const Type *type_with_element(Context *context, const Type *type, const Type *element);
// The room that a number takes in memory: a power of two, and a byte for `i1`.
int type_bytes(const Type *number);
// The product of the sizes, or DYNAMIC if one is unknown or the product overflows.
int64_t type_element_count(const Type *shaped);
int type_dynamic_size_count(const Type *shaped);
// The stride of a ranked memref's dimension, or DYNAMIC.
int64_t memref_stride(const Type *memref, int dim);

// Scalars

// The bits of a scalar: an integer sign-extended from its width (so `true` is -1), a float zero-extended.
typedef int64_t Scalar;

// In memory an `i1` is a byte that holds 0 or 1.
Scalar scalar_load(const Type *type, const void *address);
void scalar_store(const Type *type, void *address, Scalar scalar);
// Exact for every float type.
double scalar_to_double(const Type *type, Scalar scalar);
// Rounds once, to nearest even.
Scalar scalar_from_double(const Type *type, double value);
