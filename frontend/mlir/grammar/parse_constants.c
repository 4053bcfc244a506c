// Numbers and dense elements. A literal comes before its type, so it is stepped over, and read once the type is known.
#include "frontend/mlir/grammar/grammar.h"
#include "sair/ir/ir.h"

#include <string.h>

bool parse_scalar(Parser *p, const Type *type, Scalar *scalar) {
  if (type->bits == 1 && (sees(p, "true") || sees(p, "false"))) {
    *scalar = *lex_word(&p->lexer) == 't' ? -1 : 0;
    return true;
  }
  Number number;
  return lex_number(&p->lexer, &number) && number_to_scalar(p->context, &number, type, scalar);
}

bool parse_scalar_into(Parser *p, const Type *type, Text *bytes) {
  Scalar scalar = 0, stored;
  if (!parse_scalar(p, type, &scalar)) return false;
  scalar_store(type, &stored, scalar);
  text_add_bytes(bytes, (const char *)&stored, type_bytes(type));
  return true;
}

bool parse_dense_type(Parser *p, const Type **type) {
  Location loc = here(p);
  if (!parse_type(p, type)) return false;
  return (type_is_shaped(*type) && type_is_number((*type)->element) && type_element_count(*type) != DYNAMIC) ||
         PARSE_ERROR(p, loc, "dense elements need a tensor or vector type of static size, but have %s",
                     type_spelling(p->context, *type));
}

// A complex one is `(re, im)`.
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

bool parse_hex_string(Parser *p, Text *bytes) {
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

bool make_dense(Parser *p, const Type *type, char *bytes, size_t size, Location loc, const Attr **attr) {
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

// Up to and including the `>`.
static bool parse_elements(Parser *p, const Type *type, const Attr **attr) {
  Location loc = here(p);
  Text bytes = {.arena = arena_child(p->scratch)};
  bool ok =
      parse_elements_into(p, type, &bytes) && expect(p, ">") && make_dense(p, type, bytes.chars, bytes.size, loc, attr);
  arena_destroy(bytes.arena);
  return ok;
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

bool parse_dense(Parser *p, const Attr **attr) {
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

bool parse_elements_of(Parser *p, const Type *type, const Attr **attr) {
  if (sees(p, "#")) return parse_attr(p, attr);
  if (consume(p, "dense_resource")) return parse_dense_resource(p, type, attr);
  return parse(p, "dense <") && parse_elements(p, type, attr);
}
