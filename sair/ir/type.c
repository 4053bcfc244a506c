#include "sair/ir/type.h"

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
