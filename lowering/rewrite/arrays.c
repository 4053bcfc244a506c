// Builders for whole arrays: their sizes, allocations, slices and reshapes. A size is traced back to the op that set
// it, so that equal sizes become one value, and checks between them fold away.
//   %T = memref.alloc(%n);  memref.dim %T, 0   →   %n
#include "lowering/rewrite/arrays.h"

#include "sair/analysis/analysis.h"

Value *build_mixed(Builder *b, Mixed mixed) { return mixed.value ? mixed.value : build_index(b, mixed.constant); }

static bool mixed_equal(Mixed a, Mixed b) {
  int64_t distance;
  if (a.value && b.value) return value_distance(a.value, b.value, &distance) && distance == 0;
  if (a.value || b.value) return a.value ? value_equals(a.value, b.constant) : value_equals(b.value, a.constant);
  return a.constant == b.constant;
}

bool slices_equal(const Slice *a, const Slice *b) {
  for (int dim = 0; dim < a->rank; dim++)
    if (!mixed_equal(a->offsets[dim], b->offsets[dim]) || !mixed_equal(a->sizes[dim], b->sizes[dim]) ||
        !mixed_equal(a->strides[dim], b->strides[dim]))
      return false;
  return true;
}

Value *allocated_size(const Value *memref, int dim) {
  int position = 0;
  for (int i = 0; i < dim; i++) position += memref->type->sizes[i] == DYNAMIC;
  return op_operand(memref->op, position);
}

// A size is `mixed` if `array` is null. Otherwise nothing more is known than that it is a dimension of `array`.
typedef struct {
  Mixed mixed;
  Value *array;
  int dim;
} KnownSize;

static Mixed subview_size(const Op *subview, int dim) {
  Slice slice = op_slice(subview);
  uint32_t dropped = slice_dropped_dims(&slice, op_result(subview, 0)->type);
  for (int i = 0; i <= dim; i++) dim += (int)(dropped >> i & 1);
  return slice.sizes[dim];
}

static KnownSize known_size(Value *array, int dim) {
  while (array->type->sizes[dim] == DYNAMIC && value_is(array, OP_MEMREF_CAST) &&
         op_source(array->op)->type->rank != UNRANKED)
    array = op_source(array->op);
  if (array->type->sizes[dim] != DYNAMIC) return (KnownSize){.mixed = mixed_constant(array->type->sizes[dim])};
  if (value_is(array, OP_SUBVIEW)) return (KnownSize){.mixed = subview_size(array->op, dim)};
  if (value_is(array, OP_EXPAND_SHAPE)) {
    Mixed sizes[MAX_RANK];
    mixed_list_read(array->op, "static_output_shape", 1, sizes);
    return (KnownSize){.mixed = sizes[dim]};
  }
  if (!value_is(array, OP_ALLOC)) return (KnownSize){.array = array, .dim = dim};
  return (KnownSize){.mixed = mixed_dynamic(allocated_size(array, dim))};
}

Value *build_size(Builder *b, Value *array, int dim) {
  KnownSize size = known_size(array, dim);
  if (!size.array) return build_mixed(b, size.mixed);
  if (size.array->type->kind == TYPE_MEMREF) return build_dim(b, size.array, dim);
  Value *operands[] = {size.array, build_index(b, dim)};
  return op_result(build_simple(b, OP_TENSOR_DIM, operands, 2, type_index(b->context)), 0);
}

// Sees through a `memref.dim`.
static KnownSize size_behind(Mixed size) {
  Scalar dim;
  if (!size.value || !value_is(size.value, OP_DIM) || !value_constant(dim_index(size.value->op), &dim))
    return (KnownSize){.mixed = size};
  return (KnownSize){.array = op_source(size.value->op), .dim = (int)dim};
}

bool slice_is_whole(const Slice *slice, Value *memref) {
  for (int dim = 0; dim < slice->rank; dim++) {
    KnownSize whole = known_size(memref, dim), part = size_behind(slice->sizes[dim]);
    if (!whole.array) whole = size_behind(whole.mixed);
    if (whole.array != part.array || whole.dim != part.dim || !mixed_equal(whole.mixed, part.mixed)) return false;
    if (!mixed_equal(slice->offsets[dim], mixed_constant(0)) || slice->strides[dim].constant != 1) return false;
  }
  return true;
}

void build_sizes(Builder *b, Value *array, Value **sizes) {
  for (int dim = 0; dim < array->type->rank; dim++) sizes[dim] = build_size(b, array, dim);
}

Value *build_list_entry(Builder *b, Value *const *list, int count, Value *position) {
  Value *entry = build_index(b, 0);
  for (int i = 0; i < count; i++)
    entry = build_select(b, build_compare(b, CMPI_EQ, position, build_index(b, i)), list[i], entry);
  return entry;
}

const Type *buffer_type(Context *context, const Type *type) {
  return type->kind == TYPE_TENSOR ? type_memref(context, type->element, type->sizes, (int)type->rank) : type;
}

// Uses only those of `sizes` that `type` leaves dynamic.
static Value *build_unchecked(Builder *b, const Type *type, Value *const *sizes) {
  Value *dynamic[MAX_RANK];
  int count = 0;
  for (int dim = 0; dim < type->rank; dim++)
    if (type->sizes[dim] == DYNAMIC) dynamic[count++] = sizes[dim];
  if (type->kind == TYPE_MEMREF) return build_alloc(b, OP_ALLOC, type, dynamic);
  return op_result(build_simple(b, OP_TENSOR_EMPTY, dynamic, count, type), 0);
}

void build_size_checks(Builder *b, const Type *type, Value *const *sizes) {
  for (int dim = 0; dim < type->rank; dim++) {
    if (type->sizes[dim] != DYNAMIC)
      build_check(b, CMPI_EQ, sizes[dim], build_index(b, type->sizes[dim]),
                  "dimension %d of the result has {0} elements, but its type says {1}", dim);
    else if (!value_is_nonnegative(sizes[dim]))
      build_check(b, CMPI_SGE, sizes[dim], build_index(b, 0), "dimension %d of the result has the negative size {0}",
                  dim);
  }
}

Value *build_uninitialized(Builder *b, const Type *type, Value *const *sizes) {
  build_size_checks(b, type, sizes);
  return build_unchecked(b, type, sizes);
}

Value *build_uninitialized_like(Builder *b, const Type *type, Value *model) {
  Value *sizes[MAX_RANK];
  build_sizes(b, model, sizes);
  return build_unchecked(b, type, sizes);
}

Op *build_global(Builder *b, const char *name, const Attr *dense, bool is_constant) {
  Context *context = b->context;
  Op *global = build_simple(b, OP_GLOBAL, NULL, 0, NULL);
  op_set_attr(context, global, "sym_name", attr_string(context, name));
  op_set_attr(context, global, "sym_visibility", attr_string(context, "private"));
  op_set_attr(context, global, "type", attr_type(context, buffer_type(context, dense->type)));
  op_set_attr(context, global, "initial_value", dense);
  op_set_attr(context, global, "constant", is_constant ? attr_unit(context) : NULL);
  return global;
}

Value *build_get_global(Builder *b, const Attr *symbol, const Type *tensor) {
  Op *get = build_simple(b, OP_GET_GLOBAL, NULL, 0, buffer_type(b->context, tensor));
  op_set_attr(b->context, get, "name", symbol);
  return op_result(get, 0);
}

Slice build_whole_slice(Builder *b, Value *array) {
  Slice slice = {.rank = (int)array->type->rank};
  for (int dim = 0; dim < slice.rank; dim++) {
    int64_t size = array->type->sizes[dim];
    slice.sizes[dim] = size == DYNAMIC ? mixed_dynamic(build_size(b, array, dim)) : mixed_constant(size);
    slice.strides[dim] = mixed_constant(1);
  }
  return slice;
}

const Type *subview_type(Context *context, const Type *memref, const Slice *slice, const Type *part) {
  uint32_t dropped = slice_dropped_dims(slice, part);
  int64_t strides[MAX_RANK], offset = memref->offset;
  for (int dim = 0, kept = 0; dim < slice->rank; dim++) {
    int64_t stride = memref_stride(memref, dim);
    offset = dynamic_sum(offset, dynamic_product(stride, slice->offsets[dim].constant));
    if (!(dropped >> dim & 1)) strides[kept++] = dynamic_product(stride, slice->strides[dim].constant);
  }
  return type_strided_memref(context, memref->element, part->sizes, (int)part->rank, strides, offset);
}

// The operands and attributes of an op whose lists mix constants with values, as those of a slice do.
typedef struct {
  Value *operands[2 + 3 * MAX_RANK];
  int count;
  const Attr *attrs;
} ListedOperands;

// Returns the number of operands that the list adds.
static int add_mixed_list(Context *context, ListedOperands *listed, const char *name, const Mixed *list, int count) {
  int64_t entries[MAX_RANK];
  int before = listed->count;
  for (int i = 0; i < count; i++) {
    entries[i] = list[i].constant;
    if (list[i].value) listed->operands[listed->count++] = list[i].value;
  }
  listed->attrs = dict_set(context, listed->attrs, name, attr_ints(context, type_integer(context, 64), entries, count));
  return listed->count - before;
}

static Op *build_listed(Builder *b, OpKind kind, const ListedOperands *listed, const Type *result_or_null) {
  Op *op = build_simple(b, kind, listed->operands, listed->count, result_or_null);
  op->attrs = listed->attrs;
  return op;
}

// `listed` starts with the op's array operands.
static Op *build_sliced(Builder *b, OpKind kind, ListedOperands listed, const Slice *slice,
                        const Type *result_or_null) {
  int64_t segments[5] = {1, 1};
  int count = listed.count;
  segments[count++] = add_mixed_list(b->context, &listed, "static_offsets", slice->offsets,
                                     kind == OP_REINTERPRET_CAST ? 1 : slice->rank);
  segments[count++] = add_mixed_list(b->context, &listed, "static_sizes", slice->sizes, slice->rank);
  segments[count++] = add_mixed_list(b->context, &listed, "static_strides", slice->strides, slice->rank);
  Op *op = build_listed(b, kind, &listed, result_or_null);
  op_set_segments(b->context, op, segments, count);
  return op;
}

Value *build_slice(Builder *b, Value *array, const Slice *slice, const Type *part) {
  ListedOperands listed = {.operands = {array}, .count = 1};
  if (array->type->kind == TYPE_TENSOR) return op_result(build_sliced(b, OP_EXTRACT_SLICE, listed, slice, part), 0);
  Op *subview = build_sliced(b, OP_SUBVIEW, listed, slice, subview_type(b->context, array->type, slice, part));
  subview->is_in_bounds = true;
  return op_result(subview, 0);
}

Value *build_reinterpretation(Builder *b, Value *memref, const Type *type, const Slice *layout) {
  Op *view = build_sliced(b, OP_REINTERPRET_CAST, (ListedOperands){.operands = {memref}, .count = 1}, layout, type);
  view->is_in_bounds = true;
  return op_result(view, 0);
}

Op *build_insert_slice(Builder *b, OpKind kind, Value *part, Value *whole, const Slice *slice) {
  ListedOperands listed = {.operands = {part, whole}, .count = 2};
  return build_sliced(b, kind, listed, slice, kind == OP_INSERT_SLICE ? whole->type : NULL);
}

// Reshapes from or to rank 1, by `tensor.expand_shape` or `tensor.collapse_shape`.
static Value *build_regrouping(Builder *b, Value *tensor, const Type *type, Value *const *sizes) {
  Context *context = b->context;
  if (tensor->type->rank == type->rank && tensor->type == type) return tensor;
  if (tensor->type->rank == type->rank) return op_result(build_simple(b, OP_TENSOR_CAST, &tensor, 1, type), 0);
  bool expands = tensor->type->rank < type->rank;
  int rank = (int)(expands ? type : tensor->type)->rank;
  const Attr *dims[MAX_RANK];
  Mixed shape[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) dims[dim] = attr_i64(context, dim);
  for (int dim = 0; expands && dim < rank; dim++)
    shape[dim] = type->sizes[dim] == DYNAMIC ? mixed_dynamic(sizes[dim]) : mixed_constant(type->sizes[dim]);
  const Attr *group = attr_array(context, dims, rank);
  const Attr *groups = attr_array(context, &group, tensor->type->rank && type->rank);
  ListedOperands listed = {{tensor}, 1, dict_set(context, NULL, "reassociation", groups)};
  if (expands) add_mixed_list(context, &listed, "static_output_shape", shape, rank);
  return op_result(build_listed(b, expands ? OP_TENSOR_EXPAND_SHAPE : OP_TENSOR_COLLAPSE_SHAPE, &listed, type), 0);
}

static const Type *flat_type(Context *context, const Type *type) {
  return type_tensor(context, type->element, (int64_t[]){type_element_count(type)}, 1);
}

Value *build_tensor_reshape(Builder *b, Value *tensor, const Type *type, Value *const *sizes) {
  Value *flat = build_regrouping(b, tensor, flat_type(b->context, tensor->type), sizes);
  flat = build_regrouping(b, flat, flat_type(b->context, type), sizes);
  return build_regrouping(b, flat, type, sizes);
}

Value *build_assignment(Builder *b, const char *name, Value *source, Value *init) {
  Op *generic = build_generic_begin(b, name, (Value *[]){source, init}, 2, NULL);
  if (type_is_number(source->type)) generic->kind = OP_LINALG_FILL;
  return build_generic_end(b, generic, linalg_argument(generic, 0));
}

Value *filled_scalar(const Op *op) {
  bool is_plain_fill = op && op->kind == OP_LINALG_FILL && op_body(op)->first == op_body(op)->last &&
                       linalg_yielded(op, 0) == linalg_argument(op, 0);
  return is_plain_fill && type_is_number(op_source(op)->type) ? op_source(op) : NULL;
}

static Value *build_affine_division(Builder *b, AffineKind kind, Value *left, Value *right) {
  Value *zero = build_index(b, 0);
  build_check(b, CMPI_SGT, right, zero, "an affine map divides by {0}, which is not positive");
  if (kind != AFFINE_MOD) return build_binary(b, kind == AFFINE_FLOORDIV ? OP_FLOORDIVSI : OP_CEILDIVSI, left, right);
  Value *remainder = build_binary(b, OP_REMSI, left, right);
  Value *is_negative = build_compare(b, CMPI_SLT, remainder, zero);
  return build_select(b, is_negative, build_binary(b, OP_ADDI, remainder, right), remainder);
}

Value *build_affine(Builder *b, const AffineExpr *expr, Value *const *operands, int dim_count) {
  if (expr->kind == AFFINE_CONSTANT) return build_index(b, expr->value);
  if (!expr->left) return operands[(expr->kind == AFFINE_SYMBOL ? dim_count : 0) + expr->value];
  Value *left = build_affine(b, expr->left, operands, dim_count);
  Value *right = build_affine(b, expr->right, operands, dim_count);
  if (expr->kind == AFFINE_ADD) return build_binary(b, OP_ADDI, left, right);
  return expr->kind == AFFINE_MUL ? build_binary(b, OP_MULI, left, right)
                                  : build_affine_division(b, expr->kind, left, right);
}
