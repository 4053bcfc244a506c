// The rules that several dialects of arrays share: lists of indices, slices, reshapes and destinations.
#include "sair/dialects/destination.h"
#include "sair/dialects/verifier.h"

#include <inttypes.h>

bool check_mixed_list(Verifier *v, const Op *op, const char *name, int64_t count, Segment operands) {
  if (!check_attr(v, op, name, ATTR_INTS)) return false;
  const Attr *list = op_attr(op, name);
  int dynamic = 0;
  for (int i = 0; i < list->count; i++) dynamic += list->ints[i] == DYNAMIC;
  if (list->count != count)
    return op_error(v, op, "needs %s in '%s', but has %d", counted(v, count, "entries"), name, list->count);
  if (dynamic != operands.count)
    return op_error(v, op, "needs %s for '%s', but has %d", counted(v, dynamic, "values"), name, operands.count);
  return check_type(v, op, "a list", list->type, type_integer(v->context, 64)) && check_indices(v, op, operands);
}

static bool check_slice_dim(Verifier *v, const Op *op, int dim, int64_t extent) {
  int64_t offset = op_attr(op, "static_offsets")->ints[dim], size = op_attr(op, "static_sizes")->ints[dim],
          stride = op_attr(op, "static_strides")->ints[dim];
  if ((offset < 0 && offset != DYNAMIC) || (size < 0 && size != DYNAMIC))
    return op_error(v, op, "cannot have a negative offset or size");
  if (offset == DYNAMIC || size < 1 || stride == DYNAMIC || extent == DYNAMIC) return true;
  __int128 last = offset + (__int128)(size - 1) * stride;
  return (offset < extent && last >= 0 && last < extent) ||
         op_error(v, op, "leaves dimension %d, whose size is %" PRId64, dim, extent);
}

bool check_slice(Verifier *v, const Op *op, int first_segment, const Type *whole, const Type *part) {
  if (!check_mixed_list(v, op, "static_offsets", whole->rank, op_segment(op, first_segment)) ||
      !check_mixed_list(v, op, "static_sizes", whole->rank, op_segment(op, first_segment + 1)) ||
      !check_mixed_list(v, op, "static_strides", whole->rank, op_segment(op, first_segment + 2)) ||
      !check_type(v, op, "elements", part->element, whole->element))
    return false;
  const int64_t *sizes = op_attr(op, "static_sizes")->ints;
  int kept = 0;
  bool fits = true;
  for (int dim = 0; dim < whole->rank; dim++) {
    if (!check_slice_dim(v, op, dim, whole->sizes[dim])) return false;
    if (kept < part->rank && part->sizes[kept] == sizes[dim])
      kept++;
    else
      fits &= sizes[dim] == 1;
  }
  return (fits && kept == part->rank) || op_error(v, op, "has sizes that are not those of %s", spelled(v, part));
}

// `*next` is the dimension of `expanded` at which the group must start.
static bool check_group(Verifier *v, const Op *op, const Attr *group, const Type *expanded, int64_t size, int *next) {
  int64_t product = 1;
  for (int i = 0; group->kind == ATTR_ARRAY && i < group->count; i++, ++*next) {
    if (*next == expanded->rank || !attr_is_int_within(group->items[i], *next, *next))
      return op_error(v, op, "needs groups that list each dimension of %s, in order", spelled(v, expanded));
    product = dynamic_product(product, expanded->sizes[*next]);
  }
  if (group->kind != ATTR_ARRAY || !group->count) return op_error(v, op, "needs groups that are lists of dimensions");
  return sizes_compatible(product, size) ||
         op_error(v, op, "groups %s into a dimension of %" PRId64, counted(v, product, "elements"), size);
}

bool check_reassociation(Verifier *v, const Op *op, const Type *expanded, const Type *collapsed) {
  if (!check_attr(v, op, "reassociation", ATTR_ARRAY)) return false;
  const Attr *groups = op_attr(op, "reassociation");
  if (!check_count(v, op, "groups", groups->count, collapsed->rank) ||
      !check_type(v, op, "elements", collapsed->element, expanded->element))
    return false;
  if (!groups->count) return type_element_count(expanded) == 1 || op_error(v, op, "can drop only dimensions of size 1");
  int next = 0;
  for (int i = 0; i < groups->count; i++)
    if (!check_group(v, op, groups->items[i], expanded, collapsed->sizes[i], &next)) return false;
  return check_count(v, op, "dimensions in its groups", next, expanded->rank);
}

bool shapes_compatible(const Type *a, const Type *b) {
  if (a->element != b->element) return false;
  if (a->rank == UNRANKED || b->rank == UNRANKED) return true;
  for (int dim = 0; dim < a->rank && dim < b->rank; dim++)
    if (!sizes_compatible(a->sizes[dim], b->sizes[dim])) return false;
  return a->rank == b->rank;
}

bool check_shapes_agree(Verifier *v, const Op *op, const Type *a, const Type *b) {
  return shapes_compatible(a, b) ||
         op_error(v, op, "needs elements and sizes that agree, but has %s and %s", spelled(v, a), spelled(v, b));
}

bool check_destination(Verifier *v, const Op *op) {
  Segment inits = destination_inits(op);
  if (!inits.count) return op_error(v, op, "needs an operand in 'outs'");
  TypeKind kind = op_operand(op, inits.first)->type->kind == TYPE_MEMREF ? TYPE_MEMREF : TYPE_TENSOR;
  for (int i = 0; i < inits.count; i++)
    if (!check_ranked(v, op, destination_init(op, i)->type, kind)) return false;
  if (!check_count(v, op, "results", op->result_count, kind == TYPE_TENSOR ? inits.count : 0)) return false;
  for (int i = 0; i < op->result_count; i++)
    if (!check_type(v, op, "a result", op_result(op, i)->type, destination_init(op, i)->type)) return false;
  return true;
}

bool check_distinct_dims(Verifier *v, const Op *op, const char *name, int64_t rank) {
  if (!check_attr(v, op, name, ATTR_INTS)) return false;
  const Attr *dims = op_attr(op, name);
  uint32_t seen = 0;
  for (int i = 0; i < dims->count; i++) {
    int64_t dim = dims->ints[i];
    if (dim < 0 || dim >= rank || (seen >> dim & 1))
      return op_error(v, op, "needs different dimensions below %" PRId64 " in '%s', but has %" PRId64, rank, name, dim);
    seen |= 1U << dim;
  }
  return true;
}
