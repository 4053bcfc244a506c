// The grammar of types. A memref's layout, however it is written, is stored as strides and an offset.
#include "frontend/mlir/grammar/grammar.h"
#include "sair/ir/ir.h"

#include <string.h>

bool parse_types(Parser *p, TypeList *types) {
  do {
    const Type *type;
    if (!parse_type(p, &type)) return false;
    VEC_PUSH(p->scratch, types, type);
  } while (consume(p, ","));
  return true;
}

static bool parse_types_in_parentheses(Parser *p, TypeList *types) {
  return expect(p, "(") && (consume(p, ")") || parse(p, "%T )", types));
}

bool parse_result_types(Parser *p, TypeList *types) {
  if (sees(p, "(")) return parse_types_in_parentheses(p, types);
  const Type *type;
  if (!parse_type(p, &type)) return false;
  VEC_PUSH(p->scratch, types, type);
  return true;
}

bool parse_arrow_types(Parser *p, TypeList *types) { return !consume(p, "->") || parse_result_types(p, types); }

bool parse_function_type(Parser *p, TypeList *inputs, TypeList *results) {
  return parse_types_in_parentheses(p, inputs) && expect(p, "->") && parse_result_types(p, results);
}

bool parse_type_of(Parser *p, TypeKind kind, const char *what, const Type **type) {
  Location loc = here(p);
  if (!parse_type(p, type)) return false;
  return (*type)->kind == kind ||
         PARSE_ERROR(p, loc, "expected %s, but found %s", what, type_spelling(p->context, *type));
}

// The `x` after a size is the start of a word, so it is no token.
static bool consume_times(Parser *p) {
  if (lex_peek(&p->lexer) != 'x') return false;
  lex_advance(&p->lexer, 1);
  return true;
}

static bool sees_size(const Parser *p) { return sees(p, "?") || (lex_sees_number(&p->lexer) && !sees(p, "-")); }

static bool parse_size(Parser *p, Int64List *sizes) {
  if (sizes->count == MAX_RANK) return PARSE_ERROR(p, here(p), "a type can have at most %d dimensions", MAX_RANK);
  int64_t size = 0;
  if (consume(p, "?"))
    size = DYNAMIC;
  else if (lex_peek(&p->lexer) == '0' && lex_word_size(&p->lexer, 1)) // `0xf32` is no hexadecimal number.
    lex_advance(&p->lexer, 1);
  else if (!lex_integer(&p->lexer, &size))
    return false;
  VEC_PUSH(p->scratch, sizes, size);
  return true;
}

// 4x?x, or *x
static bool parse_sizes(Parser *p, Type *type) {
  if (type->kind != TYPE_VECTOR && consume(p, "*")) {
    type->rank = UNRANKED;
    return consume_times(p) || lex_expected(&p->lexer, "'x'");
  }
  if (sees(p, "[")) return PARSE_ERROR(p, here(p), "scalable vectors are not supported");
  Int64List sizes = {0};
  while (sees_size(p))
    if (!parse_size(p, &sizes) || !(consume_times(p) || lex_expected(&p->lexer, "'x'"))) return false;
  type->rank = sizes.count;
  type->sizes = sizes.items;
  return true;
}

static bool parse_stride(Parser *p, int64_t *stride) {
  *stride = DYNAMIC;
  return consume(p, "?") || lex_integer(&p->lexer, stride);
}

static bool parse_strides(Parser *p, Type *type) {
  Location loc = here(p);
  int64_t *strides = ARENA_NEW(p->scratch, int64_t, MAX_RANK + 1), count = 0;
  if (!expect(p, "[")) return false;
  for (bool more = !sees(p, "]"); more && count <= type->rank; more = consume(p, ","))
    if (!parse_stride(p, &strides[count++])) return false;
  if (count != type->rank)
    return PARSE_ERROR(p, loc, "expected %s, one for each dimension",
                       count_spelling(p->context, type->rank, "strides"));
  type->strides = strides;
  return expect(p, "]");
}

// strided<[8, 1], offset: ?>
static bool parse_strided_layout(Parser *p, Type *type) {
  return parse(p, "strided <") && parse_strides(p, type) &&
         (!consume(p, ",") || (parse(p, "offset :") && parse_stride(p, &type->offset))) && expect(p, ">");
}

// Adds `scale * expr` to the strides and the offset. False if it is not linear in the dimensions.
static bool add_layout_term(const AffineExpr *expr, int64_t scale, int64_t *strides, int64_t *offset) {
  switch (expr->kind) {
  case AFFINE_DIM: strides[expr->value] = dynamic_sum(strides[expr->value], scale); return true;
  case AFFINE_CONSTANT: *offset = dynamic_sum(*offset, dynamic_product(scale, expr->value)); return true;
  case AFFINE_SYMBOL: *offset = DYNAMIC; return true;
  case AFFINE_ADD:
    return add_layout_term(expr->left, scale, strides, offset) && add_layout_term(expr->right, scale, strides, offset);
  case AFFINE_MUL: {
    bool left_varies = affine_has_dim(expr->left);
    int64_t factor = 0;
    return add_layout_term(left_varies ? expr->right : expr->left, 1, strides, &factor) &&
           add_layout_term(left_varies ? expr->left : expr->right, dynamic_product(scale, factor), strides, offset);
  }
  default: return false;
  }
}

static bool is_identity(const AffineMap *map) {
  for (int i = 0; i < map->count; i++)
    if (map->results[i]->kind != AFFINE_DIM || map->results[i]->value != i) return false;
  return map->count == map->dim_count;
}

static bool apply_layout_map(Parser *p, const AffineMap *map, Location loc, Type *type) {
  if (map->dim_count != type->rank)
    return PARSE_ERROR(p, loc, "the layout has %s, but the memref has %d",
                       count_spelling(p->context, map->dim_count, "dimensions"), (int)type->rank);
  if (is_identity(map)) return true;
  int64_t *strides = ARENA_NEW(p->scratch, int64_t, type->rank);
  type->strides = strides;
  return (map->count == 1 && add_layout_term(map->results[0], 1, strides, &type->offset)) ||
         PARSE_ERROR(p, loc, "a layout that is not a set of strides is not supported");
}

// An attribute cannot hold strides, so an alias of them is read again where it is defined.
static bool parse_strided_alias(Parser *p, const Alias *alias, Type *type) {
  Lexer use = p->lexer;
  p->lexer = alias->definition;
  bool ok = parse_strided_layout(p, type);
  p->lexer = use;
  return ok;
}

static bool parse_layout_or_space(Parser *p, Type *type) {
  Location loc = here(p);
  if (type->rank != UNRANKED && sees(p, "strided")) return parse_strided_layout(p, type);
  if (type->rank != UNRANKED && consume(p, "offset")) // As it was written until 2022.
    return expect(p, ":") && parse_stride(p, &type->offset) && parse(p, ", strides :") && parse_strides(p, type);
  const Alias *alias =
      map_get(&p->attr_aliases, intern_bytes(p->context, p->lexer.at + sees(p, "#"), lex_word_size(&p->lexer, 1)));
  const Attr *attr;
  if (!parse_attr(p, &attr)) return false;
  if (type->rank != UNRANKED && alias && lex_sees(&alias->definition, "strided"))
    return parse_strided_alias(p, alias, type);
  if (attr->kind == ATTR_AFFINE_MAP) return apply_layout_map(p, attr->affine_map, loc, type);
  // A processor has one memory, so a memory space means nothing. The attribute of an unknown dialect could be a layout.
  bool is_space = attr->kind == ATTR_OPAQUE
                      ? strstr(attr->string, "space") || strstr(attr->string, "storage_class") ||
                            strstr(attr->string, "descriptor_type")
                      : attr->kind == ATTR_SCALAR || attr->kind == ATTR_STRING || attr->kind == ATTR_DICT;
  return is_space || PARSE_ERROR(p, loc, "expected strides, an affine map or a memory space");
}

static bool check_sizes(Parser *p, const Type *type, Location loc) {
  int64_t bytes = type_is_number(type->element) ? type_bytes(type->element) : 1;
  if (type->element->kind == TYPE_VECTOR)
    bytes = type_element_count(type->element) * type_bytes(type->element->element);
  for (int i = 0; i < type->rank; i++) {
    if (type->kind == TYPE_VECTOR && type->sizes[i] < 1)
      return PARSE_ERROR(p, loc, "the sizes of a vector must be static and positive");
    if (type->sizes[i] > 0 && __builtin_mul_overflow(bytes, type->sizes[i], &bytes))
      return PARSE_ERROR(p, loc, "the size of this type in bytes does not fit in 64 bits");
  }
  return type->kind != TYPE_VECTOR || type_element_count(type) <= MAX_VECTOR_ELEMENTS ||
         PARSE_ERROR(p, loc, "a vector can have at most %d elements", MAX_VECTOR_ELEMENTS);
}

static bool parse_shaped_type(Parser *p, TypeKind kind, Location loc, const Type **result) {
  Type type = {.kind = kind};
  if (!expect(p, "<") || !parse_sizes(p, &type)) return false;
  Location element_loc = here(p);
  if (!parse_type(p, &type.element)) return false;
  bool holds_memrefs = kind == TYPE_MEMREF && type.element->kind == TYPE_MEMREF && type.element->rank != UNRANKED;
  bool holds_vectors = kind == TYPE_MEMREF && type.element->kind == TYPE_VECTOR && type.rank != UNRANKED;
  if (holds_vectors && type.rank + type.element->rank > MAX_RANK)
    return PARSE_ERROR(p, loc, "a type can have at most %d dimensions, with those of its vectors", MAX_RANK);
  p->has_rich_types |= holds_vectors;
  bool holds_complex = kind != TYPE_VECTOR && type_is_complex(type.element);
  if (!type_is_scalar(type.element) && !holds_memrefs && !holds_vectors && !holds_complex)
    return PARSE_ERROR(p, element_loc, "%s is not supported as an element type",
                       type_spelling(p->context, type.element));
  while (kind == TYPE_MEMREF && consume(p, ","))
    if (!parse_layout_or_space(p, &type)) return false;
  if (kind == TYPE_TENSOR && sees(p, ",")) return PARSE_ERROR(p, here(p), "tensor encodings are not supported");
  if (!expect(p, ">") || !check_sizes(p, &type, loc)) return false;
  *result = type_intern(p->context, type);
  return true;
}

// <f32>
static bool parse_complex_type(Parser *p, Location loc, const Type **type) {
  const Type *part;
  if (!parse(p, "< %t >", &part)) return false;
  return type_can_be_part(part) ? (*type = type_complex(p->context, part), true)
                                : PARSE_ERROR(p, loc, "the parts of a complex number must be f32 or f64, but are %s",
                                              type_spelling(p->context, part));
}

// <4x?>
static bool parse_tile_type(Parser *p, const Type **type) {
  Int64List sizes = {0};
  if (!expect(p, "<")) return false;
  for (bool more = sees_size(p); more; more = consume_times(p))
    if (!(sees_size(p) || lex_expected(&p->lexer, "a size")) || !parse_size(p, &sizes)) return false;
  *type = type_intern(p->context, (Type){.kind = TYPE_TILE, .rank = sizes.count, .sizes = sizes.items});
  return expect(p, ">");
}

static bool parse_dialect_type(Parser *p, const Type **type) {
  Location loc = here(p);
  const char *name;
  if (!lex_name(&p->lexer, '!', &name)) return false;
  if (strncmp(name, "sair.", strlen("sair.")) == 0) return parse_sair_type(p, name, loc, type);
  if (strcmp(name, "gml_st.tile") == 0) return parse_tile_type(p, type);
  if (strcmp(name, "gml_st.point") == 0) return (*type = type_intern(p->context, (Type){.kind = TYPE_POINT}));
  if (!strchr(name, '.') && !sees(p, "<")) {
    const Alias *alias;
    return use_alias(p, &p->type_aliases, name, loc, &alias) && (*type = alias->value->type);
  }
  if (!p->options.allow_unregistered) return PARSE_ERROR(p, loc, "the type '!%s' is not supported", name);
  Text text = {.arena = p->scratch};
  if (!parse_opaque(p, "!", name, &text)) return false;
  *type = type_intern(p->context, (Type){.kind = TYPE_OPAQUE, .text = intern_string(p->context, text.chars)});
  return true;
}

// `ui8` and `si8` keep their names until the whole file is read. Null for any other name.
static const Type *integer_with_signedness(Parser *p, const char *name) {
  const Type *signless = name[0] == 'u' || name[0] == 's' ? scalar_type_named(p->context, name + 1) : NULL;
  if (!signless || signless->kind != TYPE_INTEGER || name[1] != 'i') return NULL;
  p->has_rich_types = true;
  return type_intern(p->context, (Type){.kind = TYPE_INTEGER, .bits = signless->bits, .text = name});
}

static bool parse_any_type(Parser *p, const Type **type) {
  Location loc = here(p);
  if (sees(p, "!")) return parse_dialect_type(p, type);
  if (consume(p, "memref")) return parse_shaped_type(p, TYPE_MEMREF, loc, type);
  if (consume(p, "tensor")) return parse_shaped_type(p, TYPE_TENSOR, loc, type);
  if (consume(p, "vector")) return parse_shaped_type(p, TYPE_VECTOR, loc, type);
  if (consume(p, "complex")) return parse_complex_type(p, loc, type);
  if (sees(p, "(")) {
    TypeList inputs = {0}, results = {0};
    return parse_function_type(p, &inputs, &results) &&
           (*type = type_function(p->context, inputs.items, inputs.count, results.items, results.count));
  }
  const char *name = lex_word(&p->lexer);
  if (!name) return lex_expected(&p->lexer, "a type");
  *type = scalar_type_named(p->context, name);
  if (!*type) *type = integer_with_signedness(p, name);
  return *type || PARSE_ERROR(p, loc, "the type '%s' is not supported", name);
}

bool parse_type(Parser *p, const Type **type) {
  return lex_enter(&p->lexer) && lex_leave(&p->lexer, parse_any_type(p, type));
}
