// Makes attributes and affine maps, and reads dictionaries and dense elements. Each constructor fills in a struct and
// interns its bytes, so equal attributes are one object.
#include "sair/ir/attr.h"

#include <stdlib.h>
#include <string.h>

// Affine maps

const AffineExpr *affine_leaf(Context *context, AffineKind kind, int64_t value) {
  return intern_bytes(context, &(AffineExpr){.kind = kind, .value = value}, sizeof(AffineExpr));
}

const AffineExpr *affine_binary(Context *context, AffineKind kind, const AffineExpr *left, const AffineExpr *right) {
  AffineExpr expr = {.kind = kind, .depth = 1 + (int)max_int(left->depth, right->depth), .left = left, .right = right};
  return intern_bytes(context, &expr, sizeof expr);
}

const AffineMap *affine_map(Context *context, int dim_count, int symbol_count, const AffineExpr *const *results,
                            int count) {
  AffineMap map = {dim_count, symbol_count, count, INTERN_ARRAY(context, results, count)};
  return intern_bytes(context, &map, sizeof map);
}

// Attributes

_Static_assert(sizeof(Attr) == 5 * sizeof(int64_t), "interning compares bytes, so an Attr has no padding");

static const Attr *attr_intern(Context *context, Attr attr) { return intern_bytes(context, &attr, sizeof attr); }

const Attr *attr_unit(Context *context) { return attr_intern(context, (Attr){.kind = ATTR_UNIT}); }

const Attr *attr_scalar(Context *context, const Type *type, Scalar bits) {
  bits = type_is_integer(type) ? sign_extend(bits, type->bits) : (Scalar)zero_extend(bits, type->bits);
  return attr_intern(context, (Attr){.kind = ATTR_SCALAR, .type = type, .integer = bits});
}

const Attr *attr_i64(Context *context, int64_t value) { return attr_scalar(context, type_integer(context, 64), value); }

const Attr *attr_text(Context *context, AttrKind kind, const char *bytes, size_t size) {
  return attr_intern(context,
                     (Attr){.kind = kind, .integer = (int64_t)size, .string = intern_bytes(context, bytes, size)});
}

const Attr *attr_string(Context *context, const char *string) {
  return attr_text(context, ATTR_STRING, string, strlen(string));
}

const Attr *attr_symbol(Context *context, const char *name) {
  return attr_text(context, ATTR_SYMBOL, name, strlen(name));
}

const Attr *attr_type(Context *context, const Type *type) {
  return attr_intern(context, (Attr){.kind = ATTR_TYPE, .type = type});
}

const Attr *attr_array(Context *context, const Attr *const *items, int count) {
  return attr_intern(context, (Attr){.kind = ATTR_ARRAY, .count = count, .items = INTERN_ARRAY(context, items, count)});
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const NamedAttr *)a)->name, ((const NamedAttr *)b)->name);
}

enum { FEW_ENTRIES = 16 }; // A dictionary of this size is put together on the stack, not in the arena.

const Attr *attr_dict(Context *context, const NamedAttr *entries, int count) {
  NamedAttr few[FEW_ENTRIES], *kept = count <= FEW_ENTRIES ? few : ARENA_NEW(context->arena, NamedAttr, count);
  int kept_count = 0;
  for (int i = 0; i < count; i++)
    if (entries[i].value) kept[kept_count++] = (NamedAttr){intern_string(context, entries[i].name), entries[i].value};
  qsort(kept, kept_count, sizeof *kept, compare_names);
  return attr_intern(
      context, (Attr){.kind = ATTR_DICT, .count = kept_count, .entries = INTERN_ARRAY(context, kept, kept_count)});
}

const Attr *attr_ints(Context *context, const Type *element, const int64_t *ints, int count) {
  return attr_intern(
      context, (Attr){.kind = ATTR_INTS, .count = count, .type = element, .ints = INTERN_ARRAY(context, ints, count)});
}

const Attr *attr_i64s(Context *context, const int64_t *ints, int count) {
  return attr_ints(context, type_integer(context, 64), ints, count);
}

// Elements that are all equal are stored as a splat, so that each constant has one form.
static size_t stored_size(const Type *shaped, const char *bytes, size_t size) {
  size_t element_size = type_bytes(shaped->element);
  return size > element_size && !memcmp(bytes, bytes + element_size, size - element_size) ? element_size : size;
}

static bool is_large(const Type *shaped, size_t size) {
  return size >= LARGE_CONSTANT_BYTES && shaped->kind != TYPE_VECTOR;
}

static const Attr *dense_make(Context *context, const Type *shaped, const void *bytes, size_t size, Blob *blob) {
  if (blob) context_retain(context, blob);
  bytes = blob ? blob->bytes : intern_bytes(context, bytes, size);
  return attr_intern(
      context, (Attr){.kind = ATTR_DENSE, .type = shaped, .integer = (int64_t)size, .bytes = bytes, .blob = blob});
}

const Attr *attr_dense(Context *context, const Type *shaped, const void *bytes, size_t size) {
  size = stored_size(shaped, bytes, size);
  if (!is_large(shaped, size)) return dense_make(context, shaped, bytes, size, NULL);
  BlobRef *hold = blob_create(context->arena, size);
  const Attr *dense = dense_make(context, shaped, memcpy(hold->blob->bytes, bytes, size), size, hold->blob);
  blob_release(hold);
  return dense;
}

const Attr *attr_dense_blob(Context *context, const Type *shaped, Blob *blob) {
  size_t size = stored_size(shaped, blob->bytes, blob->size);
  return dense_make(context, shaped, blob->bytes, size, is_large(shaped, size) ? blob : NULL);
}

const Attr *dense_with_type(Context *context, const Attr *dense, const Type *shaped) {
  return dense->blob ? attr_dense_blob(context, shaped, dense->blob)
                     : attr_dense(context, shaped, dense->bytes, dense->integer);
}

const Attr *attr_splat(Context *context, const Type *shaped, Scalar element) {
  char bytes[sizeof element];
  scalar_store(shaped->element, bytes, element);
  return attr_dense(context, shaped, bytes, type_bytes(shaped->element));
}

const Attr *attr_affine_map(Context *context, const AffineMap *map) {
  return attr_intern(context, (Attr){.kind = ATTR_AFFINE_MAP, .affine_map = map});
}

const Attr *attr_affine_set(Context *context, const AffineMap *constraints, uint64_t equalities) {
  return attr_intern(context,
                     (Attr){.kind = ATTR_AFFINE_SET, .integer = (int64_t)equalities, .affine_map = constraints});
}

const Attr *attr_shape(Context *context, const Shape *shape) {
  return attr_intern(context, (Attr){.kind = ATTR_SHAPE, .shape = shape});
}

const Attr *attr_mapping(Context *context, const Mapping *mapping) {
  return attr_intern(context, (Attr){.kind = ATTR_MAPPING, .mapping = mapping});
}

const Attr *attr_mapping_expr(Context *context, const Expr *expr) {
  return attr_intern(context, (Attr){.kind = ATTR_MAPPING_EXPR, .expr = expr});
}

const Attr *attr_named_mapping(Context *context, const char *const *names, const Mapping *mapping) {
  int count = mapping->domain_rank;
  const char **interned = ARENA_NEW(context->arena, const char *, count);
  for (int i = 0; i < count; i++) interned[i] = intern_string(context, names[i]);
  return attr_intern(context, (Attr){.kind = ATTR_NAMED_MAPPING,
                                     .count = count,
                                     .mapping = mapping,
                                     .names = INTERN_ARRAY(context, interned, count)});
}

const Attr *attr_source(Context *context, AttrKind kind, int64_t number) {
  return attr_intern(context, (Attr){.kind = kind, .integer = number});
}

const Attr *dict_get(const Attr *dict, const char *name) {
  if (!dict) return NULL;
  const NamedAttr *entry =
      bsearch(&(NamedAttr){.name = name}, dict->entries, dict->count, sizeof *entry, compare_names);
  return entry ? entry->value : NULL;
}

const Attr *dict_set(Context *context, const Attr *dict, const char *name, const Attr *value) {
  int old_count = dict ? dict->count : 0, count = 0;
  NamedAttr few[FEW_ENTRIES];
  NamedAttr *entries = old_count < FEW_ENTRIES ? few : ARENA_NEW(context->arena, NamedAttr, old_count + 1);
  for (int i = 0; i < old_count; i++)
    if (strcmp(dict->entries[i].name, name) != 0) entries[count++] = dict->entries[i];
  entries[count++] = (NamedAttr){name, value};
  return attr_dict(context, entries, count);
}

bool dense_is_splat(const Attr *dense) { return dense->integer == type_bytes(dense->type->element); }

Scalar dense_element(const Attr *dense, int64_t index) {
  const Type *scalar = type_part(dense->type->element);
  int64_t offset = index * type_bytes(scalar);
  return scalar_load(scalar, (const char *)dense->bytes + (dense_is_splat(dense) ? offset % dense->integer : offset));
}
