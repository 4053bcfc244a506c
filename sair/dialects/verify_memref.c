// The rules of the `memref` dialect. Compiled code trusts the static strides and offset in a type, so the type of each
// view is held against the layout that the view really has.
#include "sair/dialects/standard.h"
#include "sair/dialects/verifier.h"

enum { LARGEST_ALIGNMENT = 1 << 16 };

static bool check_memref(Verifier *v, const Op *op, const Type *type) {
  return type->kind == TYPE_MEMREF || op_error(v, op, "needs a memref, but has %s", spelled(v, type));
}

static bool check_alignment(Verifier *v, const Op *op) {
  if (!check_optional_int_attr(v, op, "alignment", 0, LARGEST_ALIGNMENT)) return false;
  int64_t alignment = op_int_attr(op, "alignment", 0);
  return !(alignment & (alignment - 1)) || op_error(v, op, "needs an alignment that is a power of two");
}

static bool check_default_layout(Verifier *v, const Op *op, const Type *type) {
  const Type *plain = type_memref(v->context, type->element, type->sizes, (int)type->rank);
  bool is_plain = type->offset == 0;
  for (int dim = 0; type->strides && dim < type->rank; dim++)
    is_plain &= type->strides[dim] != DYNAMIC && type->strides[dim] == memref_stride(plain, dim);
  return is_plain || op_error(v, op, "supports only the row-major layout, but has %s", spelled(v, type));
}

static bool verify_alloc(Verifier *v, const Op *op) {
  const Type *type = op->results[0].type;
  return check_ranked(v, op, type, TYPE_MEMREF) && check_default_layout(v, op, type) &&
         check_count(v, op, "dynamic sizes", op->operand_count, type_dynamic_size_count(type)) &&
         check_indices(v, op, segment_from(op, 0)) && check_alignment(v, op);
}

static bool verify_dealloc(Verifier *v, const Op *op) { return check_memref(v, op, op_operand(op, 0)->type); }

bool check_access(Verifier *v, const Op *op, int trailing_count) {
  const Type *type = access_memref(op)->type;
  Segment indices = segment_from(op, access_memref_position(op) + 1);
  indices.count -= trailing_count;
  TypeKind kind = op->kind == OP_VECTOR_GATHER && type->kind == TYPE_TENSOR ? TYPE_TENSOR : TYPE_MEMREF;
  return check_ranked(v, op, type, kind) && check_count(v, op, "indices", indices.count, type->rank) &&
         check_indices(v, op, indices);
}

static bool verify_load_or_store(Verifier *v, const Op *op) {
  const Value *element = op->result_count ? op->results : op_operand(op, 0);
  return check_access(v, op, 0) && check_type(v, op, "a value", element->type, access_memref(op)->type->element);
}

static bool verify_prefetch(Verifier *v, const Op *op) {
  return check_access(v, op, 0) && check_int_attr(v, op, "isWrite", -1, 0) &&
         check_int_attr(v, op, "isDataCache", -1, 0) && check_int_attr(v, op, "localityHint", 0, 3);
}

static bool check_index_results(Verifier *v, const Op *op, int first) {
  for (int i = first; i < op->result_count; i++)
    if (!check_type(v, op, "a result", op->results[i].type, type_index(v->context))) return false;
  return true;
}

static bool verify_index_query(Verifier *v, const Op *op) {
  return check_memref(v, op, op_operand(op, 0)->type) && check_index_results(v, op, 0);
}

static bool verify_dim(Verifier *v, const Op *op) {
  const Type *type = op_operand(op, 0)->type;
  if (!check_memref(v, op, type) || !check_indices(v, op, segment_from(op, 1)) || !check_index_results(v, op, 0))
    return false;
  Scalar dim = 0;
  value_constant(op_operand(op, 1), &dim);
  if (type->rank == UNRANKED || (dim >= 0 && dim < type->rank)) return true;
  return op_error(v, op, "asks for a dimension that %s does not have", spelled(v, type));
}

static bool check_compatible(Verifier *v, const Op *op, const Type *a, const Type *b) {
  return check_memref(v, op, a) && check_memref(v, op, b) && check_shapes_agree(v, op, a, b);
}

static bool verify_copy(Verifier *v, const Op *op) {
  return check_compatible(v, op, op_operand(op, 0)->type, op_operand(op, 1)->type);
}

// What an op says of its result's layout: one stride for each dimension of the result.
typedef struct {
  int64_t strides[MAX_RANK], offset;
} StridedLayout;

static bool check_layout(Verifier *v, const Op *op, StridedLayout layout) {
  const Type *type = op->results[0].type;
  bool agrees = sizes_compatible(type->offset, layout.offset);
  for (int dim = 0; dim < type->rank; dim++)
    agrees &= type->sizes[dim] == 1 || sizes_compatible(memref_stride(type, dim), layout.strides[dim]);
  if (agrees) return true;
  const Type *real =
      type_strided_memref(v->context, type->element, type->sizes, (int)type->rank, layout.strides, layout.offset);
  return check_type(v, op, "a result", type, real);
}

static bool verify_cast(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type;
  if (!check_compatible(v, op, from, to)) return false;
  if (from->rank == UNRANKED || to->rank == UNRANKED) return true;
  StridedLayout layout = {.offset = from->offset};
  for (int dim = 0; dim < from->rank; dim++) layout.strides[dim] = memref_stride(from, dim);
  return check_layout(v, op, layout);
}

static bool check_ranked_view(Verifier *v, const Op *op) {
  return check_ranked(v, op, op_operand(op, 0)->type, TYPE_MEMREF) &&
         check_ranked(v, op, op->results[0].type, TYPE_MEMREF);
}

static bool verify_subview(Verifier *v, const Op *op) {
  const Type *whole = op_operand(op, 0)->type, *part = op->results[0].type;
  if (!check_single(v, op, 0) || !check_ranked_view(v, op) || !check_slice(v, op, 1, whole, part)) return false;
  const int64_t *offsets = op_attr(op, "static_offsets")->ints, *sizes = op_attr(op, "static_sizes")->ints,
                *steps = op_attr(op, "static_strides")->ints;
  StridedLayout layout = {.offset = whole->offset};
  for (int dim = 0, kept = 0; dim < whole->rank; dim++) {
    int64_t stride = memref_stride(whole, dim);
    layout.offset = dynamic_sum(layout.offset, dynamic_product(offsets[dim], stride));
    if (kept < part->rank && part->sizes[kept] == sizes[dim])
      layout.strides[kept++] = dynamic_product(steps[dim], stride);
  }
  if (!part->strides && layout.offset == DYNAMIC)
    return op_error(v, op, "starts at an offset that is not static, so its type needs 'offset: ?'");
  return check_layout(v, op, layout);
}

// The list gives the sizes of the result.
static bool check_result_sizes(Verifier *v, const Op *op, const char *name, Segment operands) {
  const Type *type = op->results[0].type;
  if (!check_mixed_list(v, op, name, type->rank, operands)) return false;
  for (int dim = 0; dim < type->rank; dim++) {
    int64_t size = op_attr(op, name)->ints[dim];
    if (!sizes_compatible(size, type->sizes[dim]) || (size < 0 && size != DYNAMIC))
      return op_error(v, op, "has sizes that are not those of %s", spelled(v, type));
  }
  return true;
}

static bool verify_reinterpret_cast(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type;
  if (!check_single(v, op, 0) || !check_memref(v, op, from) || !check_ranked(v, op, to, TYPE_MEMREF) ||
      !check_type(v, op, "elements", to->element, from->element) ||
      !check_mixed_list(v, op, "static_offsets", 1, op_segment(op, 1)) ||
      !check_result_sizes(v, op, "static_sizes", op_segment(op, 2)) ||
      !check_mixed_list(v, op, "static_strides", to->rank, op_segment(op, 3)))
    return false;
  StridedLayout layout = {.offset = op_attr(op, "static_offsets")->ints[0]};
  for (int dim = 0; dim < to->rank; dim++) layout.strides[dim] = op_attr(op, "static_strides")->ints[dim];
  return check_layout(v, op, layout);
}

static bool verify_byte_view(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type;
  if (!check_ranked_view(v, op)) return false;
  if (from->rank != 1 || from->element != type_integer(v->context, 8) || !type_is_number(to->element))
    return op_error(v, op, "reads one dimension of i8 as numbers, but has %s and %s", spelled(v, from), spelled(v, to));
  return check_default_layout(v, op, from) && check_default_layout(v, op, to) &&
         check_count(v, op, "dynamic sizes", op->operand_count - 2, type_dynamic_size_count(to)) &&
         check_indices(v, op, segment_from(op, 1));
}

static bool verify_expand_shape(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type;
  if (!check_ranked_view(v, op) || !check_reassociation(v, op, to, from) ||
      !check_result_sizes(v, op, "static_output_shape", segment_from(op, 1)))
    return false;
  const Attr *groups = op_attr(op, "reassociation");
  StridedLayout layout = {.offset = from->offset};
  for (int group = groups->count, dim = (int)to->rank; group--;) {
    int64_t stride = memref_stride(from, group);
    for (int i = 0; i < groups->items[group]->count; i++) {
      layout.strides[--dim] = stride;
      stride = dynamic_product(stride, to->sizes[dim]);
    }
  }
  return check_layout(v, op, layout);
}

// The stride of `count` dimensions from `first` on, taken as one. False if they are known to leave gaps.
static bool merge_strides(const Type *type, int first, int count, int64_t *merged) {
  int64_t next = *merged = DYNAMIC;
  bool is_innermost = true;
  for (int dim = first + count; dim-- > first;) {
    if (type->sizes[dim] == 1) continue;
    int64_t stride = memref_stride(type, dim);
    if (!sizes_compatible(stride, next)) return false;
    if (is_innermost) *merged = stride;
    is_innermost = false;
    next = dynamic_product(stride, type->sizes[dim]);
  }
  return true;
}

static bool verify_collapse_shape(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type;
  if (!check_ranked_view(v, op) || !check_reassociation(v, op, from, op->results[0].type)) return false;
  const Attr *groups = op_attr(op, "reassociation");
  StridedLayout layout = {.offset = from->offset};
  for (int group = 0, first = 0; group < groups->count; first += groups->items[group++]->count)
    if (!merge_strides(from, first, groups->items[group]->count, &layout.strides[group]))
      return op_error(v, op, "cannot merge dimensions of %s that are not contiguous", spelled(v, from));
  return check_layout(v, op, layout);
}

static bool verify_strided_metadata(Verifier *v, const Op *op) {
  const Type *type = op_operand(op, 0)->type;
  return check_ranked(v, op, type, TYPE_MEMREF) &&
         check_count(v, op, "results", op->result_count, 2 + 2 * type->rank) &&
         check_type(v, op, "a base", op->results[0].type, type_memref(v->context, type->element, NULL, 0)) &&
         check_index_results(v, op, 1);
}

static bool verify_global(Verifier *v, const Op *op) {
  if (!check_parent(v, op, OP_MODULE) || !check_attr(v, op, "type", ATTR_TYPE) ||
      !check_optional_attr(v, op, "constant", ATTR_UNIT) || !check_alignment(v, op))
    return false;
  const Type *type = op_attr(op, "type")->type;
  if (!check_ranked(v, op, type, TYPE_MEMREF) || !check_default_layout(v, op, type)) return false;
  if (type_element_count(type) == DYNAMIC || !type_is_number(type->element))
    return op_error(v, op, "needs static sizes and scalar elements, but has %s", spelled(v, type));
  const Attr *value = op_attr(op, "initial_value");
  return !value || value->kind == ATTR_UNIT ||
         (check_attr(v, op, "initial_value", ATTR_DENSE) &&
          check_type(v, op, "a value", value->type,
                     type_tensor(v->context, type->element, type->sizes, (int)type->rank)));
}

static bool verify_get_global(Verifier *v, const Op *op) {
  const Op *global = find_symbol(v, op, "name", OP_GLOBAL);
  return global && check_type(v, op, "a result", op->results[0].type, op_attr(global, "type")->type);
}

const OpRule memref_rules[] = {
    {OP_ALLOC, verify_alloc, .operands = AT_LEAST(0), .results = 1, .segments = 2},
    {OP_ALLOCA, verify_alloc, .operands = AT_LEAST(0), .results = 1, .segments = 2},
    {OP_DEALLOC, verify_dealloc, .operands = 1},
    {OP_LOAD, verify_load_or_store, .operands = AT_LEAST(1), .results = 1},
    {OP_STORE, verify_load_or_store, .operands = AT_LEAST(2)},
    {OP_DIM, verify_dim, .operands = 2, .results = 1},
    {OP_RANK, verify_index_query, .operands = 1, .results = 1},
    {OP_PREFETCH, verify_prefetch, .operands = AT_LEAST(1)},
    {OP_MEMREF_COPY, verify_copy, .operands = 2},
    {OP_MEMREF_CAST, verify_cast, .operands = 1, .results = 1},
    {OP_SUBVIEW, verify_subview, .operands = AT_LEAST(1), .results = 1, .segments = 4},
    {OP_REINTERPRET_CAST, verify_reinterpret_cast, .operands = AT_LEAST(1), .results = 1, .segments = 4},
    {OP_BYTE_VIEW, verify_byte_view, .operands = AT_LEAST(2), .results = 1},
    {OP_EXPAND_SHAPE, verify_expand_shape, .operands = AT_LEAST(1), .results = 1},
    {OP_COLLAPSE_SHAPE, verify_collapse_shape, .operands = 1, .results = 1},
    {OP_EXTRACT_STRIDED_METADATA, verify_strided_metadata, .operands = 1, .results = AT_LEAST(2)},
    {OP_EXTRACT_POINTER, verify_index_query, .operands = 1, .results = 1},
    {OP_GLOBAL, verify_global, .operands = 0},
    {OP_GET_GLOBAL, verify_get_global, .results = 1},
    {0},
};
