// The literals of MLIR, read once their type is known: keys, numbers, dense elements and resources. Nothing here reads
// a type or an attribute, so both of those grammars can build on it.
#include "frontend/mlir/grammar/parser_internal.h"

#include <string.h>

bool parse_key(Parser *p, const char *what, const char **key) {
  if (!sees(p, "\"")) return (*key = lex_word(&p->lexer)) || lex_expected(&p->lexer, what);
  Location loc = here(p);
  Text text = {.arena = p->scratch};
  if (!lex_string(&p->lexer, &text)) return false;
  *key = intern_string(p->context, text_string(&text));
  return (text.size && strlen(*key) == text.size) || PARSE_ERROR(p, loc, "a name cannot be empty, or hold a zero byte");
}

bool charge_expansion(Parser *p, int64_t bytes, Location loc) {
  p->expansion_budget -= bytes;
  return p->expansion_budget >= 0 ||
         PARSE_ERROR(p, loc, "aliases expand to more than %d times the size of the file", MAX_ALIAS_EXPANSION);
}

bool parse_int_list(Parser *p, Int64List *ints) {
  if (!expect(p, "[")) return false;
  if (consume(p, "]")) return true;
  do {
    int64_t value;
    if (!lex_integer(&p->lexer, &value)) return false;
    VEC_PUSH(p->scratch, ints, value);
  } while (consume(p, ","));
  return expect(p, "]");
}

// Numbers and dense elements

bool parse_scalar(Parser *p, const Type *type, Scalar *scalar) {
  if (type->bits == 1 && (sees(p, "true") || sees(p, "false"))) {
    *scalar = *lex_word(&p->lexer) == 't' ? -1 : 0;
    return true;
  }
  NumberLiteral number;
  return lex_number(&p->lexer, &number) && number_to_scalar(p->context, &number, type, scalar);
}

bool parse_scalar_into(Parser *p, const Type *type, Text *bytes) {
  Scalar scalar = 0, stored;
  if (!parse_scalar(p, type, &scalar)) return false;
  scalar_store(type, &stored, scalar);
  text_add_bytes(bytes, (const char *)&stored, type_bytes(type));
  return true;
}

// A scalar, or `(re, im)` for a complex number.
static bool parse_element_into(Parser *p, const Type *type, Text *bytes) {
  if (!type_is_complex(type)) return parse_scalar_into(p, type, bytes);
  return expect(p, "(") && parse_scalar_into(p, type->element, bytes) && expect(p, ",") &&
         parse_scalar_into(p, type->element, bytes) && expect(p, ")");
}

// Appends the elements of dimensions `dim` and beyond.
static bool parse_nested_lists(Parser *p, const Type *type, int dim, Text *bytes) {
  if (dim == type->rank) return parse_element_into(p, type->element, bytes);
  Location loc = here(p);
  int64_t count = 0;
  if (!expect(p, "[")) return false;
  for (bool more = !sees(p, "]"); more; more = consume(p, ","), count++)
    if (!parse_nested_lists(p, type, dim + 1, bytes)) return false;
  return expect(p, "]") && (count == type->sizes[dim] ||
                            PARSE_ERROR(p, loc, "this list has %lld entries, but %s needs %lld", (long long)count,
                                        type_spelling(p->context, type), (long long)type->sizes[dim]));
}

// "0x0A0B"
static bool parse_hex_string(Parser *p, Text *bytes) {
  Location loc = here(p);
  const char *digits;
  size_t size;
  if (!lex_raw_string(&p->lexer, &digits, &size)) return false;
  bool ok = size >= 2 && size % 2 == 0 && memcmp(digits, "0x", 2) == 0;
  *bytes = (Text){bytes->arena, ARENA_NEW(bytes->arena, char, size / 2 + 1), 0, size / 2 + 1};
  for (size_t i = 2; ok && i < size; i += 2) {
    int high = hex_digit(digits[i]), low = hex_digit(digits[i + 1]);
    ok = high >= 0 && low >= 0;
    bytes->chars[bytes->size++] = (char)(16 * high + low);
  }
  return ok || PARSE_ERROR(p, loc, "expected '0x' and two hexadecimal digits for each byte");
}

// In a hexadecimal string, MLIR packs eight `i1` to a byte. One byte of all zeros or all ones is a splat.
static void unpack_bits(Text *bytes, int64_t count) {
  if ((int64_t)bytes->size != ceil_div(count, 8)) return;
  char *unpacked = ARENA_NEW(bytes->arena, char, count);
  for (int64_t i = 0; i < count; i++) unpacked[i] = (char)((bytes->chars[i / 8] >> (i % 8)) & 1);
  *bytes = (Text){bytes->arena, unpacked, count, count};
}

// `bytes` holds every element, or one element that stands for all of them.
static bool make_dense(Parser *p, const Type *type, char *bytes, size_t size, Location loc, const Attr **attr) {
  const Type *element = type->element;
  size_t element_size = type_bytes(element), expected = type_element_count(type) * element_size;
  if (size != expected && size != element_size)
    return PARSE_ERROR(p, loc, "the data has %zu bytes, but %s needs %zu", size, type_spelling(p->context, type),
                       expected);
  if ((size_t)element->bits != 8 * element_size) // Clear the padding, so that equal elements are equal bytes.
    for (size_t i = 0; i < size; i += element_size) scalar_store(element, bytes + i, scalar_load(element, bytes + i));
  *attr = attr_dense(p->context, type, bytes, size);
  return true;
}

static bool parse_elements_into(Parser *p, const Type *type, Text *bytes) {
  if (sees(p, "[")) return parse_nested_lists(p, type, 0, bytes);
  if (sees(p, ">")) return true;
  if (!sees(p, "\"")) return parse_nested_lists(p, type, (int)type->rank, bytes);
  if (!parse_hex_string(p, bytes)) return false;
  if (type->element->bits == 1) unpack_bits(bytes, type_element_count(type));
  return true;
}

bool parse_elements(Parser *p, const Type *type, const Attr **attr) {
  Location loc = here(p);
  Text bytes = {.arena = arena_child(p->scratch)};
  bool ok =
      parse_elements_into(p, type, &bytes) && expect(p, ">") && make_dense(p, type, bytes.chars, bytes.size, loc, attr);
  arena_destroy(bytes.arena);
  return ok;
}

// Resources. Their bytes stand at the end of the file, and each is decoded when it is first used:
//   dense_resource<w> : tensor<1xi16>      {-# dialect_resources: { builtin: { w: "0x020000000500" } } #-}
// The caller may also give them, in `ParseOptions.weights`.

enum { RESOURCE_HEADER_BYTES = 4 }; // A blob starts with its alignment.

typedef struct {
  Lexer blob;         // Rests on the hexadecimal string.
  const Attr *latest; // The blob as it was last decoded, so a weight that many ops use is decoded once.
  int64_t bytes;
} ResourceBlob;

bool skip_to_resources(Lexer *lexer) {
  while (!lex_at_end(lexer) && !lex_accept(lexer, "{-#"))
    if (lex_sees(lexer, "{") || lex_sees(lexer, "<"))
      lex_advance(lexer, 1);
    else if (!lex_skip_token(lexer))
      return false;
  return true;
}

// Finds each `name: "…"` in the `{-# … #-}` that ends the file.
static bool index_resources(Parser *p) {
  Lexer lexer = p->lexer;
  if (!skip_to_resources(&lexer)) return false;
  while (!lex_at_end(&lexer)) {
    const char *name = lex_word(&lexer), *quoted;
    size_t size;
    if (!name && lex_sees(&lexer, "\"")) {
      if (!lex_raw_string(&lexer, &quoted, &size)) return false;
      if (lex_sees(&lexer, ":")) name = intern_bytes(p->context, quoted, size);
    } else if (!name) {
      lex_advance(&lexer, 1);
    }
    if (name && lex_accept(&lexer, ":") && lex_sees(&lexer, "\""))
      map_put(&p->resources, name, ARENA_COPY(p->scratch, ResourceBlob, &(ResourceBlob){.blob = lexer}, 1));
  }
  return true;
}

static bool decode_resource(Parser *p, ResourceBlob *resource, const Type *type) {
  Lexer use = p->lexer;
  p->lexer = resource->blob;
  Location loc = here(p);
  Text bytes = {.arena = arena_child(p->scratch)};
  bool ok = parse_hex_string(p, &bytes) &&
            (bytes.size >= RESOURCE_HEADER_BYTES || PARSE_ERROR(p, loc, "a resource must start with its alignment")) &&
            make_dense(p, type, bytes.chars + RESOURCE_HEADER_BYTES, bytes.size - RESOURCE_HEADER_BYTES, loc,
                       &resource->latest);
  resource->bytes = (int64_t)bytes.size;
  arena_destroy(bytes.arena);
  p->lexer = use;
  return ok;
}

// Checks a weight that came from outside the text against the type of its use. Such an array has only NumPy's types,
// so a `bf16` may come as an integer, and a narrower integer than a byte must have its padding cleared.
static bool take_weight(Parser *p, const char *name, const Attr *given, const Type *type, Location loc,
                        const Attr **attr) {
  const Type *element = type->element, *found = given->type->element;
  bool is_bits = element->kind == TYPE_BF16 && type_is_integer(found);
  bool is_alike = found->kind == element->kind || (type_is_integer(found) && type_is_integer(element)) || is_bits;
  if (!is_alike || type_bytes(found) != type_bytes(element) ||
      type_element_count(given->type) != type_element_count(type))
    return PARSE_ERROR(p, loc, "the weight '%s' is %s, but is used as %s", name, type_spelling(p->context, given->type),
                       type_spelling(p->context, type));
  if (found->bits != element->bits)
    return make_dense(p, type, ARENA_COPY(p->scratch, char, given->bytes, given->integer), given->integer, loc, attr);
  *attr = dense_with_type(p->context, given, type);
  return true;
}

static const Attr *given_weight(const Parser *p, const char *name) {
  return p->options.weights ? map_get(p->options.weights, name) : NULL;
}

bool parse_resource_name(Parser *p, const char **name) {
  if (!expect(p, "<")) return false;
  Location loc = here(p);
  if (!parse_key(p, "the name of a resource", name)) return false;
  if (given_weight(p, *name)) return expect(p, ">");
  if (!p->resources.count && !index_resources(p)) return false;
  if (!map_get(&p->resources, *name)) return PARSE_ERROR(p, loc, "the file holds no data for the resource '%s'", *name);
  return expect(p, ">");
}

bool load_resource(Parser *p, const char *name, const Type *type, Location loc, const Attr **attr) {
  if (given_weight(p, name)) return take_weight(p, name, given_weight(p, name), type, loc, attr);
  ResourceBlob *resource = map_get(&p->resources, name);
  if (!resource->latest || resource->latest->type != type) {
    if (resource->latest && !charge_expansion(p, resource->bytes, loc)) return false;
    if (!decode_resource(p, resource, type)) return false;
  }
  *attr = resource->latest;
  return true;
}
