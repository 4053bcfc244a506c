// The checks from which the rules of the dialects are put together. Each reports at the op, and says what it needs and
// what it has.
#include "sair/dialects/verifier.h"

#include "sair/dialects/linalg.h"

#include <inttypes.h>
#include <string.h>

bool op_error(Verifier *v, const Op *op, const char *format, ...) {
  Text message = {.arena = v->scratch};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  return diag_error(v->context->diags, op->loc, "'%s' %s", op->name, text_string(&message));
}

bool check_type(Verifier *v, const Op *op, const char *what, const Type *actual, const Type *expected) {
  return actual == expected ||
         op_error(v, op, "needs %s of type %s, but has %s", what, spelled(v, expected), spelled(v, actual));
}

bool check_count(Verifier *v, const Op *op, const char *what, int64_t actual, int64_t expected) {
  return actual == expected || op_error(v, op, "needs %s, but has %" PRId64, counted(v, expected, what), actual);
}

bool check_ranked(Verifier *v, const Op *op, const Type *type, TypeKind kind) {
  const char *noun = kind == TYPE_VECTOR ? "vector" : kind == TYPE_MEMREF ? "ranked memref" : "ranked tensor";
  return (type->kind == kind && type->rank != UNRANKED) ||
         op_error(v, op, "needs a %s, but has %s", noun, spelled(v, type));
}

bool check_indices(Verifier *v, const Op *op, Segment operands) {
  for (int i = 0; i < operands.count; i++)
    if (!check_type(v, op, "an operand", op_operand(op, operands.first + i)->type, type_index(v->context)))
      return false;
  return true;
}

bool check_single(Verifier *v, const Op *op, int segment) {
  int count = op_segment(op, segment).count;
  return count == 1 || op_error(v, op, "needs one operand in group %d, but has %d", segment, count);
}

static const char *attr_kind_noun(AttrKind kind) {
  switch (kind) {
  case ATTR_UNIT: return "a unit";
  case ATTR_SCALAR: return "a number";
  case ATTR_STRING: return "a string";
  case ATTR_SYMBOL: return "a symbol";
  case ATTR_TYPE: return "a type";
  case ATTR_ARRAY: return "a list";
  case ATTR_DICT: return "a dictionary";
  case ATTR_INTS: return "an 'array<...>'";
  case ATTR_DENSE: return "a 'dense<...>'";
  case ATTR_AFFINE_MAP: return "an affine map";
  case ATTR_AFFINE_SET: return "an affine set";
  case ATTR_SHAPE: return "a '#sair.shape<...>'";
  case ATTR_MAPPING: return "a '#sair.mapping<...>'";
  default: return "an attribute of its dialect";
  }
}

bool check_attr(Verifier *v, const Op *op, const char *name, AttrKind kind) {
  const Attr *attr = op_attr(op, name);
  return (attr && attr->kind == kind) || op_error(v, op, "needs the attribute '%s' as %s", name, attr_kind_noun(kind));
}

bool check_optional_attr(Verifier *v, const Op *op, const char *name, AttrKind kind) {
  return !op_attr(op, name) || check_attr(v, op, name, kind);
}

bool attr_is_int_within(const Attr *attr, int64_t least, int64_t most) {
  return attr && attr->kind == ATTR_SCALAR && type_is_integer(attr->type) && attr->integer >= least &&
         attr->integer <= most;
}

bool check_int_attr(Verifier *v, const Op *op, const char *name, int64_t least, int64_t most) {
  if (attr_is_int_within(op_attr(op, name), least, most)) return true;
  if (most == INT64_MAX) return op_error(v, op, "needs '%s' to be an integer of at least %" PRId64, name, least);
  return op_error(v, op, "needs '%s' to be an integer from %" PRId64 " to %" PRId64, name, least, most);
}

bool check_optional_int_attr(Verifier *v, const Op *op, const char *name, int64_t least, int64_t most) {
  return !op_attr(op, name) || check_int_attr(v, op, name, least, most);
}

static bool is_one_of(const char *word, size_t size, const char *const *words) {
  for (; *words; words++)
    if (strlen(*words) == size && memcmp(*words, word, size) == 0) return true;
  return false;
}

static bool is_enum(const Attr *attr, const char *prefix, const char *const *words) {
  if (attr->kind != ATTR_OPAQUE || strncmp(attr->string, prefix, strlen(prefix)) != 0) return false;
  const char *at = attr->string + strlen(prefix);
  for (char separator = '<'; *at == separator; separator = ',') {
    at += 1 + (at[1] == ' ');
    size_t size = strcspn(at, ",>");
    if (!is_one_of(at, size, words)) return false;
    at += size;
  }
  return *at == '>';
}

bool check_optional_enum(Verifier *v, const Op *op, const char *name, const char *prefix, const char *const *words) {
  const Attr *attr = op_attr(op, name);
  return !attr || is_enum(attr, prefix, words) ||
         op_error(v, op, "does not support %s as its '%s'", attr_spelling(v->context, attr), name);
}

bool check_body(Verifier *v, const Op *op, int region, OpKind terminator) {
  const Block *block = op->regions[region].first;
  if (!block || block->next) return op_error(v, op, "needs a body of one block");
  return (block->last && block->last->kind == terminator) ||
         op_error(v, op, "needs a body that ends in '%s'", op_infos[terminator].name);
}

bool check_arguments(Verifier *v, const Op *op, const Block *block, int index_count, Segment operands) {
  if (!check_count(v, op, "block arguments", block->arguments.count, index_count + operands.count)) return false;
  for (int i = 0; i < block->arguments.count; i++) {
    const Type *type =
        i < index_count ? type_index(v->context) : op_operand(op, operands.first + i - index_count)->type;
    if (!check_type(v, op, "a block argument", block_argument(block, i)->type, type)) return false;
  }
  return true;
}

bool check_result_types(Verifier *v, const Op *op, Segment operands, const Op *owner) {
  if (operands.count != owner->result_count)
    return op_error(v, op, "needs %s, one for each result of '%s', but has %d",
                    counted(v, owner->result_count, "values"), owner->name, operands.count);
  for (int i = 0; i < operands.count; i++)
    if (!check_type(v, op, "an operand", op_operand(op, operands.first + i)->type, owner->results[i].type))
      return false;
  return true;
}

bool check_yielding_body(Verifier *v, const Op *op, int region) {
  if (!check_body(v, op, region, OP_YIELD)) return false;
  const Op *yield = op->regions[region].first->last;
  return check_result_types(v, yield, segment_from(yield, 0), op);
}

bool check_arm(Verifier *v, const Op *op, int region) {
  return check_yielding_body(v, op, region) && check_arguments(v, op, op->regions[region].first, 0, (Segment){0});
}

bool check_parent(Verifier *v, const Op *op, OpKind parent) {
  return (op_parent(op) && op_parent(op)->kind == parent) ||
         op_error(v, op, "belongs directly in a '%s'", op_infos[parent].name);
}

bool check_symbol(Verifier *v, const Op *op) {
  static const char *const visibilities[] = {"public", "private", "nested", NULL};
  if (!check_parent(v, op, OP_MODULE) || !check_attr(v, op, "sym_name", ATTR_STRING) ||
      !check_optional_attr(v, op, "sym_visibility", ATTR_STRING))
    return false;
  const Attr *name = op_attr(op, "sym_name"), *visibility = op_attr(op, "sym_visibility");
  if (!name->integer || strlen(name->string) != (size_t)name->integer)
    return op_error(v, op, "needs a name that is not empty, and holds no zero byte");
  return !visibility || is_one_of(visibility->string, visibility->integer, visibilities) ||
         op_error(v, op, "must be \"public\", \"private\" or \"nested\"");
}

const Op *find_symbol(Verifier *v, const Op *op, const char *name, OpKind kind) {
  if (!check_attr(v, op, name, ATTR_SYMBOL)) return NULL;
  const char *symbol = intern_string(v->context, op_attr(op, name)->string);
  const Op *found = map_get(&v->symbols, symbol);
  if (found && found->kind == kind) return found;
  op_error(v, op, "names '@%s', but there is no '%s' of that name", symbol, op_infos[kind].name);
  return NULL;
}

static bool check_row_count(Verifier *v, const Op *op, const char *what, int actual, int row) {
  if (row >= 0) return check_count(v, op, what, actual, row);
  return actual >= AT_LEAST(row) ||
         op_error(v, op, "needs at least %s, but has %d", counted(v, AT_LEAST(row), what), actual);
}

bool check_sizes_add_up(Verifier *v, const Op *op, const char *name, int count, int total) {
  if (!check_attr(v, op, name, ATTR_INTS)) return false;
  const Attr *sizes = op_attr(op, name);
  int64_t left = total;
  for (int i = 0; i < sizes->count && left >= 0; i++) left = sizes->ints[i] < 0 ? -1 : left - sizes->ints[i];
  return (sizes->count == count && left == 0) ||
         op_error(v, op, "needs %d '%s' that add up to its %s", count, name, counted(v, total, "operands"));
}

bool check_rule(Verifier *v, const Op *op, const OpRule *rule) {
  return check_row_count(v, op, "operands", op->operand_count, rule->operands) &&
         check_row_count(v, op, "results", op->result_count, rule->results) &&
         check_row_count(v, op, "regions", op->region_count, rule->regions) &&
         check_row_count(v, op, "successors", op->successor_count, rule->successors) &&
         (!rule->segments || check_sizes_add_up(v, op, "operandSegmentSizes", rule->segments, op->operand_count)) &&
         (!rule->verify || rule->verify(v, op));
}

// Rules that several dialects of arrays share: lists of indices, slices, reshapes and destinations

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
