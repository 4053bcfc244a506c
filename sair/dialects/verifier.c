// The checks from which the rules of the dialects are put together.
#include "sair/dialects/verifier.h"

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
