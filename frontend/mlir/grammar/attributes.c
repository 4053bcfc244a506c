// The grammar of types, attributes and their aliases, which refer to each other: an attribute may be a type, and a
// memref's layout is an attribute. An attribute of a dialect that we do not know is kept as text.
#include "frontend/mlir/grammar/parser_internal.h"

#include <string.h>

// Aliases

// `#name = …` or `!name = …`.
typedef struct {
  const Attr *value; // A type is wrapped in an ATTR_TYPE.
  Lexer definition;  // Rests on the value.
  int64_t size;      // The bytes of text that the alias stands for, with all aliases inside it expanded.
  int depth;         // How deeply that text nests.
} AliasDefinition;

bool parse_alias_definition(Parser *p) {
  Location loc = here(p);
  char sigil = lex_peek(&p->lexer);
  Map *aliases = sigil == '!' ? &p->type_aliases : &p->attr_aliases;
  const char *name;
  if (!lex_name(&p->lexer, sigil, &name) || !expect(p, "=")) return false;
  if (map_get(aliases, name)) return PARSE_ERROR(p, loc, "'%c%s' is defined twice", sigil, name);
  if (sigil == '!') consume(p, "type"); // As it was written until 2022.

  AliasDefinition *alias = ARENA_NEW(p->scratch, AliasDefinition, 1);
  int64_t budget = p->expansion_budget;
  p->lexer.deepest = 0;
  alias->definition = p->lexer;
  if (!(sigil == '!' ? parse_attr_of(p, ATTR_TYPE, "a type", &alias->value) : parse_attr(p, &alias->value)))
    return false;
  alias->size = (p->lexer.at - alias->definition.at) + (budget - p->expansion_budget);
  alias->depth = p->lexer.deepest;
  map_put(aliases, name, alias);
  return true;
}

// Looks `name` up in one of the parser's two tables, and charges this use to the limits on expansion and nesting.
static bool use_alias(Parser *p, const Map *aliases, const char *name, Location loc, const AliasDefinition **alias) {
  char sigil = aliases == &p->type_aliases ? '!' : '#';
  *alias = map_get(aliases, name);
  if (!*alias) return PARSE_ERROR(p, loc, "'%c%s' is not defined", sigil, name);
  int depth = p->lexer.depth + (*alias)->depth;
  p->lexer.deepest = (int)max_int(p->lexer.deepest, depth);
  if (depth > MAX_NESTING) return PARSE_ERROR(p, loc, "'%c%s' nests more than %d deep", sigil, name, MAX_NESTING);
  return charge_expansion(p, (*alias)->size, loc);
}

// Types

// Appends `sigil`, `name` and any `<…>` that follows them, as the text of an opaque type or attribute.
static bool parse_opaque(Parser *p, const char *sigil, const char *name, Text *text) {
  text_printf(text, "%s%s", sigil, name);
  return !sees(p, "<") || lex_skip_brackets(&p->lexer, text);
}

bool parse_types(Parser *p, TypeList *types) {
  do {
    const Type *type;
    if (!parse_type(p, &type)) return false;
    VEC_PUSH(p->scratch, types, type);
  } while (consume(p, ","));
  return true;
}

static bool parse_types_in_parentheses(Parser *p, TypeList *types) {
  return expect(p, "(") && (consume(p, ")") || (parse_types(p, types) && expect(p, ")")));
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

// The `x` after a size would start a word, as in `4xf32`, so the lexer cannot take it as a token.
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
  return expect(p, "strided") && expect(p, "<") && parse_strides(p, type) &&
         (!consume(p, ",") || (expect(p, "offset") && expect(p, ":") && parse_stride(p, &type->offset))) &&
         expect(p, ">");
}

// Adds `scale * expr` to the strides and the offset. Returns false if `expr` is not linear in the dimensions.
//   d0 * 8 + d1 + s0      gives the strides [8, 1] and a dynamic offset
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

// No kind of attribute holds strides, so an alias of them is read again from its definition.
static bool parse_strided_alias(Parser *p, const AliasDefinition *alias, Type *type) {
  Lexer use = p->lexer;
  p->lexer = alias->definition;
  bool ok = parse_strided_layout(p, type);
  p->lexer = use;
  return ok;
}

// A processor has one memory, so a memory space is dropped. Other attributes of unknown dialects could be layouts.
static bool is_memory_space(const Attr *attr) {
  if (attr->kind != ATTR_OPAQUE)
    return attr->kind == ATTR_SCALAR || attr->kind == ATTR_STRING || attr->kind == ATTR_DICT;
  return strstr(attr->string, "space") || strstr(attr->string, "storage_class") ||
         strstr(attr->string, "descriptor_type");
}

// What follows a comma in a memref type. A layout, however it is written, is stored as strides and an offset.
static bool parse_layout_or_space(Parser *p, Type *type) {
  Location loc = here(p);
  if (type->rank != UNRANKED && sees(p, "strided")) return parse_strided_layout(p, type);
  if (type->rank != UNRANKED && consume(p, "offset")) // As it was written until 2022.
    return expect(p, ":") && parse_stride(p, &type->offset) && expect(p, ",") && expect(p, "strides") &&
           expect(p, ":") && parse_strides(p, type);
  const AliasDefinition *alias =
      map_get(&p->attr_aliases, intern_bytes(p->context, p->lexer.at + sees(p, "#"), lex_word_size(&p->lexer, 1)));
  const Attr *attr;
  if (!parse_attr(p, &attr)) return false;
  if (type->rank != UNRANKED && alias && lex_sees(&alias->definition, "strided"))
    return parse_strided_alias(p, alias, type);
  if (attr->kind == ATTR_AFFINE_MAP) return apply_layout_map(p, attr->affine_map, loc, type);
  return is_memory_space(attr) || PARSE_ERROR(p, loc, "expected strides, an affine map or a memory space");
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

// `type` has its kind and its sizes already, and starts at `loc`.
static bool parse_element_type(Parser *p, Type *type, Location loc) {
  Location element_loc = here(p);
  if (!parse_type(p, &type->element)) return false;
  const Type *element = type->element;
  bool holds_memrefs = type->kind == TYPE_MEMREF && element->kind == TYPE_MEMREF && element->rank != UNRANKED;
  bool holds_vectors = type->kind == TYPE_MEMREF && element->kind == TYPE_VECTOR && type->rank != UNRANKED;
  bool holds_complex = type->kind != TYPE_VECTOR && type_is_complex(element);
  if (holds_vectors && type->rank + element->rank > MAX_RANK)
    return PARSE_ERROR(p, loc, "a type can have at most %d dimensions, with those of its vectors", MAX_RANK);
  p->pending->has_rich_types |= holds_vectors;
  return type_is_scalar(element) || holds_memrefs || holds_vectors || holds_complex ||
         PARSE_ERROR(p, element_loc, "%s is not supported as an element type", type_spelling(p->context, element));
}

// What follows `memref`, `tensor` or `vector`.
static bool parse_shaped_type(Parser *p, TypeKind kind, Location loc, const Type **result) {
  Type type = {.kind = kind};
  if (!expect(p, "<") || !parse_sizes(p, &type) || !parse_element_type(p, &type, loc)) return false;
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
  if (!(expect(p, "<") && parse_type(p, &part) && expect(p, ">"))) return false;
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

// What follows `!sair.NAME`. `name` includes the dialect.
static bool parse_sair_type(Parser *p, const char *name, Location loc, const Type **type) {
  const Shape *shape = shape_make(p->context, NULL, 0);
  const Type *element;
  if (strcmp(name, "sair.static_range") == 0) return parse_static_range(p, type);
  if (strcmp(name, "sair.dyn_range") == 0)
    return (!consume(p, "<") || (parse_shape(p, &shape) && expect(p, ">"))) &&
           (*type = type_dyn_range(p->context, shape));
  if (strcmp(name, "sair.value") == 0)
    return expect(p, "<") && parse_shape(p, &shape) && expect(p, ",") && parse_type(p, &element) && expect(p, ">") &&
           (*type = type_value(p->context, shape, element));
  if (strcmp(name, "sair.range") == 0) return refuse_old_range(p, loc);
  return PARSE_ERROR(p, loc, "Sair has no type '!%s'", name);
}

static bool parse_dialect_type(Parser *p, const Type **type) {
  Location loc = here(p);
  const char *name;
  if (!lex_name(&p->lexer, '!', &name)) return false;
  if (strncmp(name, "sair.", strlen("sair.")) == 0) return parse_sair_type(p, name, loc, type);
  if (strcmp(name, "gml_st.tile") == 0) return parse_tile_type(p, type);
  if (strcmp(name, "gml_st.point") == 0) return (*type = type_intern(p->context, (Type){.kind = TYPE_POINT}));
  if (!strchr(name, '.') && !sees(p, "<")) {
    const AliasDefinition *alias;
    return use_alias(p, &p->type_aliases, name, loc, &alias) && (*type = alias->value->type);
  }
  if (!p->options.allow_unregistered) return PARSE_ERROR(p, loc, "the type '!%s' is not supported", name);
  Text text = {.arena = p->scratch};
  if (!parse_opaque(p, "!", name, &text)) return false;
  *type = type_intern(p->context, (Type){.kind = TYPE_OPAQUE, .text = intern_string(p->context, text.chars)});
  return true;
}

// `ui8` and `si8` keep their names until the whole file is read. Returns null for any other kind of name.
static const Type *integer_with_signedness(Parser *p, const char *name) {
  const Type *signless = name[0] == 'u' || name[0] == 's' ? scalar_type_named(p->context, name + 1) : NULL;
  if (!signless || signless->kind != TYPE_INTEGER || name[1] != 'i') return NULL;
  p->pending->has_rich_types = true;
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

// Attributes

bool parse_location(Parser *p) { return !consume(p, "loc") || lex_skip_brackets(&p->lexer, NULL); }

static bool parse_opaque_attr(Parser *p, const char *sigil, const char *name, const Attr **attr) {
  Text text = {.arena = p->scratch};
  return parse_opaque(p, sigil, name, &text) && (*attr = attr_text(p->context, ATTR_OPAQUE, text.chars, text.size));
}

static bool parse_dialect_attr(Parser *p, const Attr **attr) {
  Location loc = here(p);
  const char *name;
  if (!lex_name(&p->lexer, '#', &name)) return false;
  if (strncmp(name, "sair.", strlen("sair.")) == 0) return parse_sair_attr(p, name, loc, attr);
  if (strchr(name, '.') || sees(p, "<")) return parse_opaque_attr(p, "#", name, attr);
  const AliasDefinition *alias;
  return use_alias(p, &p->attr_aliases, name, loc, &alias) && (*attr = alias->value);
}

bool parse_dict(Parser *p, NamedAttrList *entries) {
  if (!expect(p, "{")) return false;
  for (bool more = !sees(p, "}"); more; more = consume(p, ",")) {
    NamedAttr entry = {.value = attr_unit(p->context)};
    if (!parse_key(p, "the name of an attribute", &entry.name)) return false;
    bool has_value = consume(p, "=") || consume(p, ":"); // The colon is from 2019.
    if (has_value && !parse_attr(p, &entry.value)) return false;
    VEC_PUSH(p->scratch, entries, entry);
  }
  return expect(p, "}");
}

bool make_dict(Parser *p, NamedAttrList entries, Location loc, const Attr **dict) {
  *dict = attr_dict(p->context, entries.items, entries.count);
  const NamedAttr *sorted = (*dict)->entries;
  for (int i = 1; i < entries.count; i++)
    if (sorted[i - 1].name == sorted[i].name)
      return PARSE_ERROR(p, loc, "the attribute '%s' is given twice", sorted[i].name);
  return true;
}

static bool parse_array(Parser *p, const Attr **attr) {
  AttrList items = {0};
  for (bool more = !sees(p, "]"); more; more = consume(p, ",")) {
    const Attr *item;
    if (!parse_attr(p, &item)) return false;
    VEC_PUSH(p->scratch, &items, item);
  }
  *attr = attr_array(p->context, items.items, items.count);
  return expect(p, "]");
}

static bool parse_scalar_type(Parser *p, const Type **type) {
  Location loc = here(p);
  return parse_type(p, type) && (type_is_scalar(*type) || PARSE_ERROR(p, loc, "a number cannot have the type %s",
                                                                      type_spelling(p->context, *type)));
}

// <i32: 1, 2>
static bool parse_ints(Parser *p, const Attr **attr) {
  const Type *element;
  Int64List ints = {0};
  if (!expect(p, "<") || !parse_scalar_type(p, &element)) return false;
  for (bool more = consume(p, ":"); more; more = consume(p, ",")) {
    Scalar scalar;
    if (!parse_scalar(p, element, &scalar)) return false;
    VEC_PUSH(p->scratch, &ints, scalar);
  }
  *attr = attr_ints(p->context, element, ints.items, ints.count);
  return expect(p, ">");
}

static bool parse_number_attr(Parser *p, const Attr **attr) {
  NumberLiteral number;
  Scalar scalar;
  if (!lex_number(&p->lexer, &number)) return false;
  const Type *type = number.is_float ? type_float(p->context, TYPE_F64) : type_integer(p->context, 64);
  return (!consume(p, ":") || parse_scalar_type(p, &type)) && number_to_scalar(p->context, &number, type, &scalar) &&
         (*attr = attr_scalar(p->context, type, scalar));
}

static bool parse_string_attr(Parser *p, const Attr **attr) {
  Text text = {.arena = p->scratch};
  return lex_string(&p->lexer, &text) && (*attr = attr_text(p->context, ATTR_STRING, text_string(&text), text.size));
}

static bool parse_dense_type(Parser *p, const Type **type) {
  Location loc = here(p);
  if (!parse_type(p, type)) return false;
  return (type_is_shaped(*type) && type_is_number((*type)->element) && type_element_count(*type) != DYNAMIC) ||
         PARSE_ERROR(p, loc, "dense elements need a tensor or vector type of static size, but have %s",
                     type_spelling(p->context, *type));
}

// In 2019 the type came first: `tensor<2xf32>, [1.0, 2.0]> : tensor<2xf32>`.
static bool parse_dense_of_2019(Parser *p, const Attr **attr) {
  const Type *type, *repeated;
  if (!parse_dense_type(p, &type) || !expect(p, ",") || !parse_elements(p, type, attr)) return false;
  Location loc = here(p);
  return !consume(p, ":") ||
         (parse_type(p, &repeated) && (repeated == type || PARSE_ERROR(p, loc, "expected the type of the elements, %s",
                                                                       type_spelling(p->context, type))));
}

// What follows `dense`. The elements come before their type, so the lexer steps over them, and returns to them.
static bool parse_dense(Parser *p, const Attr **attr) {
  Lexer opening = p->lexer;
  if (!expect(p, "<")) return false;
  if (sees(p, "tensor") || sees(p, "vector")) return parse_dense_of_2019(p, attr);
  Lexer elements = p->lexer;
  p->lexer = opening;
  const Type *type;
  if (!lex_skip_brackets(&p->lexer, NULL) || !expect(p, ":") || !parse_dense_type(p, &type)) return false;
  Lexer after = p->lexer;
  p->lexer = elements;
  bool ok = parse_elements(p, type, attr);
  p->lexer = after;
  return ok;
}

// What follows `dense_resource`. The text gives the type only if `type` is null.
static bool parse_dense_resource(Parser *p, const Type *type, const Attr **attr) {
  Location loc = here(p);
  const char *name;
  return parse_resource_name(p, &name) && (type || (expect(p, ":") && parse_dense_type(p, &type))) &&
         load_resource(p, name, type, loc, attr);
}

bool parse_elements_of(Parser *p, const Type *type, const Attr **attr) {
  if (sees(p, "#")) return parse_attr(p, attr);
  if (consume(p, "dense_resource")) return parse_dense_resource(p, type, attr);
  return expect(p, "dense") && expect(p, "<") && parse_elements(p, type, attr);
}

static bool parse_any_attr(Parser *p, const Attr **attr) {
  Context *context = p->context;
  Location loc = here(p);
  const char *name;
  if (lex_sees_number(&p->lexer)) return parse_number_attr(p, attr);
  if (sees(p, "\"")) return parse_string_attr(p, attr);
  if (sees(p, "#")) return parse_dialect_attr(p, attr);
  if (consume(p, "[")) return parse_array(p, attr);
  if (consume(p, "@")) return parse_key(p, "the name of a symbol", &name) && (*attr = attr_symbol(context, name));
  if (consume(p, "unit")) return (*attr = attr_unit(context));
  if (consume(p, "true")) return (*attr = attr_scalar(context, type_integer(context, 1), -1));
  if (consume(p, "false")) return (*attr = attr_scalar(context, type_integer(context, 1), 0));
  if (consume(p, "array")) return parse_ints(p, attr);
  if (consume(p, "dense") || consume(p, "splat")) return parse_dense(p, attr);
  if (consume(p, "dense_resource")) return parse_dense_resource(p, NULL, attr);
  if (consume(p, "affine_set")) return expect(p, "<") && parse_affine_set(p, attr) && expect(p, ">");
  if (sees(p, "strided")) return parse_opaque_attr(p, "", lex_word(&p->lexer), attr);
  if (sees(p, "loc"))
    return parse_location(p) && (*attr = attr_text(context, ATTR_OPAQUE, "loc(unknown)", strlen("loc(unknown)")));
  if (sees(p, "sparse")) return PARSE_ERROR(p, loc, "'sparse' constants are not supported");
  if (sees(p, "{")) {
    NamedAttrList entries = {0};
    return parse_dict(p, &entries) && make_dict(p, entries, loc, attr);
  }
  if (consume(p, "affine_map")) {
    const AffineMap *map;
    return expect(p, "<") && parse_affine_map(p, &map) && expect(p, ">") && (*attr = attr_affine_map(context, map));
  }
  if (!sees(p, "!") && !sees(p, "(") && !lex_word_size(&p->lexer, 0)) return lex_expected(&p->lexer, "an attribute");
  const Type *type;
  return parse_type(p, &type) && (*attr = attr_type(context, type));
}

bool parse_attr(Parser *p, const Attr **attr) {
  return lex_enter(&p->lexer) && lex_leave(&p->lexer, parse_any_attr(p, attr));
}

bool parse_attr_of(Parser *p, AttrKind kind, const char *what, const Attr **attr) {
  Lexer start = p->lexer;
  return parse_attr(p, attr) && ((*attr)->kind == kind || lex_expected(&start, what));
}
