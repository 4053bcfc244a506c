// Attributes. They are immutable and interned, so `==` compares them. Only large dense elements are not compared by
// content: they refer to a blob.
#pragma once

#include "sair/ir/type.h"

// MLIR's affine maps are interned too. Their expressions are kept as written; `a - b` is `a + b * -1`.

typedef enum {
  AFFINE_CONSTANT,
  AFFINE_DIM,
  AFFINE_SYMBOL,
  AFFINE_ADD,
  AFFINE_MUL,
  AFFINE_FLOORDIV,
  AFFINE_CEILDIV,
  AFFINE_MOD,
} AffineKind;

typedef struct AffineExpr {
  AffineKind kind;
  int depth;     // Of the tree: 0 for a leaf.
  int64_t value; // A constant, or the position of a dimension or symbol.
  const struct AffineExpr *left, *right;
} AffineExpr;

typedef struct {
  int dim_count, symbol_count;
  int64_t count;
  const AffineExpr *const *results;
} AffineMap;

const AffineExpr *affine_leaf(Context *context, AffineKind kind, int64_t value);
const AffineExpr *affine_binary(Context *context, AffineKind kind, const AffineExpr *left, const AffineExpr *right);
const AffineMap *affine_map(Context *context, int dim_count, int symbol_count, const AffineExpr *const *results,
                            int count);

enum { LARGE_CONSTANT_BYTES = 1024 }; // From this size on, the elements of a tensor lie in a blob.

typedef enum {
  ATTR_UNIT,
  ATTR_SCALAR, // An integer, a boolean or a float.
  ATTR_STRING,
  ATTR_SYMBOL,
  ATTR_TYPE,
  ATTR_ARRAY,
  ATTR_DICT,
  ATTR_INTS,  // array<i32: 1, 2>
  ATTR_DENSE, // dense<…> : T
  ATTR_AFFINE_MAP,
  ATTR_AFFINE_SET, // Each result of `affine_map` is at least 0, or exactly 0 if its bit of `integer` is set.
  ATTR_SHAPE,
  ATTR_MAPPING,
  ATTR_MAPPING_EXPR,
  ATTR_NAMED_MAPPING,
  ATTR_INSTANCE,
  ATTR_COPY,
  ATTR_OPAQUE, // Kept as text: `#linalg.iterator_type<parallel>`, or of a dialect that we do not know.
} AttrKind;

typedef struct Attr Attr;

typedef struct {
  const char *name;
  const Attr *value;
} NamedAttr;

struct Attr {
  AttrKind kind;
  int count;        // Of `items`, `entries`, `ints` or `names`.
  const Type *type; // Of a scalar, of dense elements, of each of `ints`; the value of ATTR_TYPE.
  int64_t integer;  // A Scalar, the number of an instance or a copy, or the size of `string` or `bytes`.
  union {
    const char *string;
    const void *bytes; // Dense elements as they lie in memory, in row-major order. A splat holds just one.
    const Attr *const *items;
    const NamedAttr *entries; // Sorted by name.
    const int64_t *ints;
    const AffineMap *affine_map;
    const Shape *shape;
    const Mapping *mapping;
    const Expr *expr;
  };
  union {
    const char *const *names; // Of a named mapping: a loop for each dimension of `mapping`'s domain.
    Blob *blob;               // Of large dense elements: what `bytes` are. Null for small ones.
  };
};

const Attr *attr_unit(Context *context);
// Wraps an integer to the width of `type`.
const Attr *attr_scalar(Context *context, const Type *type, Scalar bits);
static inline const Attr *attr_bool(Context *context, bool value) {
  return attr_scalar(context, type_integer(context, 1), -(Scalar)value);
}
const Attr *attr_i64(Context *context, int64_t value);
// `kind` is ATTR_STRING, ATTR_SYMBOL or ATTR_OPAQUE.
const Attr *attr_text(Context *context, AttrKind kind, const char *bytes, size_t size);
const Attr *attr_string(Context *context, const char *string);
const Attr *attr_symbol(Context *context, const char *name);
const Attr *attr_type(Context *context, const Type *type);
const Attr *attr_array(Context *context, const Attr *const *items, int count);
// Sorts the entries by name, and leaves out those with a null value.
const Attr *attr_dict(Context *context, const NamedAttr *entries, int count);
const Attr *attr_ints(Context *context, const Type *element, const int64_t *ints, int count);
const Attr *attr_i64s(Context *context, const int64_t *ints, int count);
// Copies the bytes. The padding bits of each element are 0.
const Attr *attr_dense(Context *context, const Type *shaped, const void *bytes, size_t size);
// Like `attr_dense` for all the bytes of a blob, but without a copy: the context retains the blob if it needs them.
const Attr *attr_dense_blob(Context *context, const Type *shaped, Blob *blob);
// The bytes of `dense`, read as another type of the same size.
const Attr *dense_with_type(Context *context, const Attr *dense, const Type *shaped);
const Attr *attr_splat(Context *context, const Type *shaped, Scalar element);
const Attr *attr_affine_map(Context *context, const AffineMap *map);
const Attr *attr_affine_set(Context *context, const AffineMap *constraints, uint64_t equalities);
const Attr *attr_shape(Context *context, const Shape *shape);
const Attr *attr_mapping(Context *context, const Mapping *mapping);
const Attr *attr_mapping_expr(Context *context, const Expr *expr);
const Attr *attr_named_mapping(Context *context, const char *const *names, const Mapping *mapping);
// `kind` is ATTR_INSTANCE or ATTR_COPY.
const Attr *attr_source(Context *context, AttrKind kind, int64_t number);

// Null if `dict` is null, or lacks `name`.
const Attr *dict_get(const Attr *dict, const char *name);
// `dict`, which may be null, with one entry changed. A null `value` removes it.
const Attr *dict_set(Context *context, const Attr *dict, const char *name, const Attr *value);

bool dense_is_splat(const Attr *dense);
// For complex elements, `index` counts real and imaginary parts.
Scalar dense_element(const Attr *dense, int64_t index);
