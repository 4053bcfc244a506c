// Writes types and attributes in MLIR's syntax. What is written parses back to the same object, floats included.
#include "sair/ir/spelling.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_ELEMENT_LIST = 100, DOUBLE_DIGITS = 17 };

// The host process may have chosen a locale with a decimal comma.
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }
static void leave_c_locale(locale_t previous) {
  locale_t ours = uselocale(previous);
  if (ours != previous) freelocale(ours);
}

double decimal_to_double(Arena *arena, const char *digits, size_t size) {
  char small[64];
  char *text = memcpy(size < sizeof small ? small : ARENA_NEW(arena, char, size + 1), digits, size);
  text[size] = '\0';
  locale_t previous = enter_c_locale();
  double value = strtod(text, NULL);
  leave_c_locale(previous);
  return value;
}

// The fewest digits that read back as the same bits.
static void spell_float(Text *out, const Type *type, Scalar bits) {
  double value = scalar_to_double(type, bits);
  if (!isfinite(value)) {
    text_printf(out, "0x%0*" PRIX64, type->bits / 4, (uint64_t)bits);
    return;
  }
  char digits[32];
  locale_t previous = enter_c_locale();
  int precision = fabs(value) >= 1 && fabs(value) < 1e9 ? (int)log10(fabs(value)) + 1 : 1;
  do snprintf(digits, sizeof digits, "%.*g", precision, value);
  while (scalar_from_double(type, strtod(digits, NULL)) != bits && ++precision <= DOUBLE_DIGITS);
  leave_c_locale(previous);
  int mantissa = (int)strcspn(digits, "e");
  text_printf(out, "%.*s%s%s", mantissa, digits, strchr(digits, '.') ? "" : ".0", digits + mantissa);
}

void spell_scalar(Text *out, const Type *type, Scalar bits) {
  if (type_is_float(type))
    spell_float(out, type, bits);
  else if (type->bits == 1)
    text_add(out, bits ? "true" : "false");
  else
    text_printf(out, "%" PRId64, bits);
}

static void spell_size(Text *out, int64_t size) {
  if (size == DYNAMIC)
    text_add(out, "?");
  else
    text_printf(out, "%" PRId64, size);
}

static void spell_sizes(Text *out, const int64_t *sizes, int64_t count, const char *separator) {
  for (int64_t i = 0; i < count; i++) {
    if (i) text_add(out, separator);
    spell_size(out, sizes[i]);
  }
}

void spell_string(Text *out, const char *bytes, size_t size) {
  text_add(out, "\"");
  for (size_t i = 0; i < size; i++) {
    unsigned char byte = (unsigned char)bytes[i];
    if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
      text_printf(out, "\\%02X", byte);
    else
      text_add_bytes(out, bytes + i, 1);
  }
  text_add(out, "\"");
}

void spell_name(Text *out, const char *name) {
  size_t plain = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789$.");
  if (!name[plain] && !strchr("0123456789$.", name[0]))
    text_add(out, name);
  else
    spell_string(out, name, strlen(name));
}

static void spell_expr(Text *out, const Expr *expr);

static void spell_exprs(Text *out, const Expr *const *exprs, int count) {
  for (int i = 0; i < count; i++) {
    if (i) text_add(out, ", ");
    spell_expr(out, exprs[i]);
  }
}

static void spell_expr(Text *out, const Expr *expr) {
  switch (expr->kind) {
  case EXPR_DIM: text_printf(out, "d%d", expr->dim); break;
  case EXPR_NONE: text_add(out, "none"); break;
  case EXPR_UNKNOWN: text_add(out, "?"); break;
  case EXPR_STRIPE:
  case EXPR_UNSTRIPE:
    text_add(out, expr->kind == EXPR_STRIPE ? "stripe(" : "unstripe(");
    spell_exprs(out, expr->operands, expr->operand_count);
    text_add(out, ", [");
    spell_sizes(out, expr->factors, expr->factor_count, ", ");
    text_add(out, "])");
  }
}

void spell_access(Text *out, const Mapping *mapping) {
  if (!mapping->count) return;
  text_add(out, "(");
  spell_exprs(out, mapping->exprs, mapping->count);
  text_add(out, ")");
}

static void spell_static_range(Text *out, const Type *range) {
  text_printf(out, "static_range<%" PRId64, range->bound);
  if (range->step != 1) text_printf(out, ", %" PRId64, range->step);
  text_add(out, ">");
}

static void spell_shape(Text *out, const Shape *shape) {
  if (!shape->rank) text_add(out, "()");
  for (int i = 0; i < shape->rank; i++) {
    text_printf(out, "%sd%d:", i ? " x " : "", i);
    if (shape->dims[i].range->kind == TYPE_STATIC_RANGE) {
      spell_static_range(out, shape->dims[i].range);
    } else {
      text_add(out, "dyn_range");
      spell_access(out, shape->dims[i].dependency);
    }
  }
}

static void spell_shaped_type(Text *out, const char *keyword, const Type *type) {
  text_printf(out, "%s<%s", keyword, type->rank == UNRANKED ? "*" : "");
  spell_sizes(out, type->sizes, type->rank, "x");
  if (type->rank) text_add(out, "x");
  spell_type(out, type->element);
  if (type->strides) {
    text_add(out, ", strided<[");
    spell_sizes(out, type->strides, type->rank, ", ");
    text_add(out, type->offset ? "], offset: " : "]");
    if (type->offset) spell_size(out, type->offset);
    text_add(out, ">");
  }
  text_add(out, ">");
}

static void spell_types(Text *out, const Type *const *types, int count, bool in_parentheses) {
  if (in_parentheses) text_add(out, "(");
  for (int i = 0; i < count; i++) {
    if (i) text_add(out, ", ");
    spell_type(out, types[i]);
  }
  if (in_parentheses) text_add(out, ")");
}

void spell_type(Text *out, const Type *type) {
  switch (type->kind) {
  case TYPE_INTEGER: text_printf(out, "%.1si%d", type->text ? type->text : "", type->bits); break;
  case TYPE_INDEX: text_add(out, "index"); break;
  case TYPE_F16: text_add(out, "f16"); break;
  case TYPE_BF16: text_add(out, "bf16"); break;
  case TYPE_F32: text_add(out, "f32"); break;
  case TYPE_F64: text_add(out, "f64"); break;
  case TYPE_COMPLEX: text_printf(out, "complex<f%d>", type->element->bits); break;
  case TYPE_VECTOR: spell_shaped_type(out, "vector", type); break;
  case TYPE_MEMREF: spell_shaped_type(out, "memref", type); break;
  case TYPE_TENSOR: spell_shaped_type(out, "tensor", type); break;
  case TYPE_POINT: text_add(out, "!gml_st.point"); break;
  case TYPE_OPAQUE: text_add(out, type->text); break;
  case TYPE_FUNCTION:
    spell_types(out, type->inputs, type->input_count, true);
    text_add(out, " -> ");
    spell_types(out, type->results, type->result_count,
                type->result_count != 1 || type->results[0]->kind == TYPE_FUNCTION);
    break;
  case TYPE_STATIC_RANGE:
    text_add(out, "!sair.");
    spell_static_range(out, type);
    break;
  case TYPE_DYN_RANGE:
    text_add(out, "!sair.dyn_range");
    if (!type->shape->rank) break;
    text_add(out, "<");
    spell_shape(out, type->shape);
    text_add(out, ">");
    break;
  case TYPE_VALUE:
    text_add(out, "!sair.value<");
    spell_shape(out, type->shape);
    text_add(out, ", ");
    spell_type(out, type->element);
    text_add(out, ">");
    break;
  case TYPE_TILE:
    text_add(out, "!gml_st.tile<");
    spell_sizes(out, type->sizes, type->rank, "x");
    text_add(out, ">");
  }
}

static bool is_negative_constant(const AffineExpr *expr) {
  return expr->kind == AFFINE_CONSTANT && expr->value < 0 && expr->value != INT64_MIN;
}

static bool is_negation(const AffineExpr *expr) {
  return expr->kind == AFFINE_MUL && expr->right->kind == AFFINE_CONSTANT && expr->right->value == -1 &&
         expr->left->kind != AFFINE_CONSTANT;
}

typedef enum { AMONG_SUMS, AMONG_PRODUCTS, AS_FACTOR } AffineContext;

static void spell_affine_within(Text *out, const AffineExpr *expr, AffineContext context, LeafSpeller leaves) {
  static const char *const operators[] = {[AFFINE_ADD] = " + ",
                                          [AFFINE_MUL] = " * ",
                                          [AFFINE_FLOORDIV] = " floordiv ",
                                          [AFFINE_CEILDIV] = " ceildiv ",
                                          [AFFINE_MOD] = " mod "};
  if (!expr->left) {
    if (expr->kind == AFFINE_CONSTANT)
      text_printf(out, "%" PRId64, expr->value);
    else
      leaves.spell(out, expr, leaves.state);
    return;
  }
  AffineContext own = expr->kind == AFFINE_ADD ? AMONG_SUMS : AMONG_PRODUCTS;
  if (context > own) text_add(out, "(");
  spell_affine_within(out, expr->left, own, leaves);
  if (own == AMONG_SUMS && is_negative_constant(expr->right)) {
    text_printf(out, " - %" PRId64, -expr->right->value);
  } else {
    bool subtracts = own == AMONG_SUMS && is_negation(expr->right);
    text_add(out, subtracts ? " - " : operators[expr->kind]);
    spell_affine_within(out, subtracts ? expr->right->left : expr->right, own + 1, leaves);
  }
  if (context > own) text_add(out, ")");
}

void spell_affine_expr(Text *out, const AffineExpr *expr, LeafSpeller leaves) {
  spell_affine_within(out, expr, AMONG_SUMS, leaves);
}

static void spell_numbered_leaf(Text *out, const AffineExpr *leaf, const void *state) {
  (void)state;
  text_printf(out, "%c%" PRId64, leaf->kind == AFFINE_DIM ? 'd' : 's', leaf->value);
}

static void spell_affine_map(Text *out, const Attr *attr) {
  const AffineMap *map = attr->affine_map;
  bool is_set = attr->kind == ATTR_AFFINE_SET;
  text_add(out, is_set ? "affine_set<(" : "affine_map<(");
  for (int i = 0; i < map->dim_count; i++) text_printf(out, "%sd%d", i ? ", " : "", i);
  text_add(out, ")");
  for (int i = 0; i < map->symbol_count; i++) text_printf(out, "%ss%d", i ? ", " : "[", i);
  text_printf(out, "%s %s (", map->symbol_count ? "]" : "", is_set ? ":" : "->");
  for (int i = 0; i < map->count; i++) {
    if (i) text_add(out, ", ");
    spell_affine_expr(out, map->results[i], (LeafSpeller){spell_numbered_leaf, NULL});
    if (is_set) text_add(out, (uint64_t)attr->integer >> i & 1 ? " == 0" : " >= 0");
  }
  text_add(out, ")>");
}

static void spell_element(Text *out, const Attr *dense, int64_t index) {
  const Type *element = dense->type->element;
  if (!type_is_complex(element)) {
    spell_scalar(out, element, dense_element(dense, index));
    return;
  }
  for (int part = 0; part < 2; part++) {
    text_add(out, part ? ", " : "(");
    spell_float(out, element->element, dense_element(dense, 2 * index + part));
  }
  text_add(out, ")");
}

static void spell_nested_lists(Text *out, const Attr *dense, int dim, int64_t *next) {
  if (dim == dense->type->rank) {
    spell_element(out, dense, (*next)++);
    return;
  }
  text_add(out, "[");
  for (int64_t i = 0; i < dense->type->sizes[dim]; i++) {
    if (i) text_add(out, ", ");
    spell_nested_lists(out, dense, dim + 1, next);
  }
  text_add(out, "]");
}

static void spell_hex_string(Text *out, const unsigned char *bytes, int64_t size) {
  static const char digits[] = "0123456789ABCDEF";
  text_add(out, "\"0x");
  for (int64_t i = 0; i < size; i++) text_add_bytes(out, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
  text_add(out, "\"");
}

void spell_elements(Text *out, const Attr *dense) {
  const Type *element = dense->type->element;
  int64_t count = type_element_count(dense->type), next = 0;
  text_add(out, "dense<");
  if (count && dense_is_splat(dense))
    spell_element(out, dense, 0);
  else if (count > LONGEST_ELEMENT_LIST && element->bits == 8 * type_bytes(element))
    spell_hex_string(out, dense->bytes, dense->integer);
  else if (count)
    spell_nested_lists(out, dense, 0, &next);
  text_add(out, ">");
}

void spell_item(Text *out, const Attr *attr) {
  if (attr->kind == ATTR_SCALAR && attr->type->kind == TYPE_INTEGER && attr->type->bits == 64)
    spell_scalar(out, attr->type, attr->integer);
  else
    spell_attr(out, attr);
}

static void spell_entries(Text *out, const Attr *dict) {
  for (int i = 0; i < dict->count; i++) {
    if (i) text_add(out, ", ");
    spell_name(out, dict->entries[i].name);
    if (dict->entries[i].value->kind == ATTR_UNIT) continue;
    text_add(out, " = ");
    spell_item(out, dict->entries[i].value);
  }
}

static void spell_named_mapping(Text *out, const Attr *attr) {
  text_add(out, "#sair.named_mapping<[");
  for (int i = 0; i < attr->mapping->domain_rank; i++) {
    text_printf(out, "%sd%d:", i ? ", " : "", i);
    spell_string(out, attr->names[i], strlen(attr->names[i]));
  }
  text_add(out, "] -> (");
  spell_exprs(out, attr->mapping->exprs, attr->mapping->count);
  text_add(out, ")>");
}

void spell_attr(Text *out, const Attr *attr) {
  switch (attr->kind) {
  case ATTR_UNIT: text_add(out, "unit"); break;
  case ATTR_STRING: spell_string(out, attr->string, attr->integer); break;
  case ATTR_TYPE: spell_type(out, attr->type); break;
  case ATTR_AFFINE_MAP:
  case ATTR_AFFINE_SET: spell_affine_map(out, attr); break;
  case ATTR_NAMED_MAPPING: spell_named_mapping(out, attr); break;
  case ATTR_INSTANCE: text_printf(out, "#sair.instance<%" PRId64 ">", attr->integer); break;
  case ATTR_COPY: text_printf(out, "#sair.copy<%" PRId64 ">", attr->integer); break;
  case ATTR_OPAQUE: text_add_bytes(out, attr->string, attr->integer); break;
  case ATTR_SCALAR:
    spell_scalar(out, attr->type, attr->integer);
    if (attr->type->bits == 1) break;
    text_add(out, " : ");
    spell_type(out, attr->type);
    break;
  case ATTR_SYMBOL:
    text_add(out, "@");
    spell_name(out, attr->string);
    break;
  case ATTR_ARRAY:
    text_add(out, "[");
    for (int i = 0; i < attr->count; i++) {
      if (i) text_add(out, ", ");
      spell_item(out, attr->items[i]);
    }
    text_add(out, "]");
    break;
  case ATTR_DICT:
    text_add(out, "{");
    spell_entries(out, attr);
    text_add(out, "}");
    break;
  case ATTR_INTS:
    text_add(out, "array<");
    spell_type(out, attr->type);
    for (int i = 0; i < attr->count; i++) {
      text_add(out, i ? ", " : ": ");
      spell_scalar(out, attr->type, attr->ints[i]);
    }
    text_add(out, ">");
    break;
  case ATTR_DENSE:
    spell_elements(out, attr);
    text_add(out, " : ");
    spell_type(out, attr->type);
    break;
  case ATTR_SHAPE:
    text_add(out, "#sair.shape<");
    spell_shape(out, attr->shape);
    text_add(out, ">");
    break;
  case ATTR_MAPPING:
    text_printf(out, "#sair.mapping<%d%s", attr->mapping->domain_rank, attr->mapping->count ? " : " : "");
    spell_exprs(out, attr->mapping->exprs, attr->mapping->count);
    text_add(out, ">");
    break;
  case ATTR_MAPPING_EXPR:
    text_add(out, "#sair.mapping_expr<");
    spell_expr(out, attr->expr);
    text_add(out, ">");
  }
}

#define DEFINE_SPELLING(noun, Noun)                                 \
  const char *noun##_spelling(Context *context, const Noun *noun) { \
    Text text = {.arena = context->arena};                          \
    spell_##noun(&text, noun);                                      \
    return text_string(&text);                                      \
  }

DEFINE_SPELLING(type, Type)
DEFINE_SPELLING(attr, Attr)
DEFINE_SPELLING(expr, Expr)

const char *count_spelling(Context *context, int64_t count, const char *plural) {
  static const char *const endings[][2] = {{"ices", "ex"}, {"ies", "y"}, {"s", ""}};
  for (const char *at = plural; count == 1 && *at; at++)
    for (int i = 0; i < COUNT_OF(endings); i++) {
      size_t size = strlen(endings[i][0]);
      if (strncmp(at, endings[i][0], size) == 0 && strchr(" ,", at[size]))
        return arena_printf(context->arena, "1 %.*s%s%s", (int)(at - plural), plural, endings[i][1], at + size);
    }
  return arena_printf(context->arena, "%" PRId64 " %s", count, plural);
}
