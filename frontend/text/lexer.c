// The lexer of MLIR text and of index notation. Each function reads one token at the cursor, and then skips the blanks
// and comments after it. The source need not end in a zero byte, so all reads go through `ahead`.
#include "frontend/text/lexer.h"

#include <stdlib.h>
#include <string.h>

enum { QUOTED_TOKEN_BYTES = 40 };

// These stand in for <ctype.h>, which obeys the locale of the host process.
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool starts_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
static bool continues_word(char c) { return starts_word(c) || is_digit(c) || c == '$' || c == '.'; }

int hex_digit(char digit) {
  if (is_digit(digit)) return digit - '0';
  if (digit >= 'a' && digit <= 'f') return digit - 'a' + 10;
  return digit >= 'A' && digit <= 'F' ? digit - 'A' + 10 : -1;
}

// The byte that lies `skip` bytes after the cursor, or 0 past the end.
static char ahead(const Lexer *lexer, size_t skip) {
  return skip < (size_t)(lexer->end - lexer->at) ? lexer->at[skip] : '\0';
}

static bool ends_line(char c) { return c == '\n' || c == '\r'; }

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f'; }

static void skip_to_line_end(Lexer *lexer) {
  while (!lex_at_end(lexer) && !ends_line(*lexer->at)) lexer->at++;
}

static void skip_blanks(Lexer *lexer) {
  for (char c; (c = lex_peek(lexer));) {
    if (ends_line(c)) {
      lexer->at += c == '\r' && ahead(lexer, 1) == '\n' ? 2 : 1;
      lexer->line_start = lexer->at;
      lexer->line++;
    } else if (is_blank(c)) {
      lexer->at++;
    } else if ((c == '/' && ahead(lexer, 1) == '/') || (c == '#' && lexer->has_hash_comments)) {
      skip_to_line_end(lexer);
    } else {
      return;
    }
  }
}

Lexer lexer_make(Context *context, const Source *source, size_t begin, size_t end) {
  Lexer lexer = {context, source, source->text + begin, source->text + end, source->text, .line = 1};
  for (const char *newline; (newline = memchr(lexer.line_start, '\n', lexer.at - lexer.line_start)); lexer.line++)
    lexer.line_start = newline + 1;
  if (end - begin >= 3 && memcmp(lexer.at, "\xEF\xBB\xBF", 3) == 0) lexer.at += 3;
  skip_blanks(&lexer);
  return lexer;
}

void lex_allow_hash_comments(Lexer *lexer) {
  lexer->has_hash_comments = true;
  skip_blanks(lexer);
}

bool lex_trailing_comment(const Lexer *lexer, Lexer *comment) {
  *comment = *lexer;
  comment->at = lexer->previous_end;
  while (is_blank(lex_peek(comment))) comment->at++;
  if (!lex_sees(comment, "//")) return false;
  comment->line = lexer->previous_line;
  for (comment->line_start = comment->at; comment->line_start > lexer->source->text; comment->line_start--)
    if (ends_line(comment->line_start[-1])) break;
  Lexer line_end = *comment;
  skip_to_line_end(&line_end);
  comment->end = line_end.at;
  return true;
}

Location lex_location(const Lexer *lexer) {
  return (Location){lexer->source, lexer->line, (int)min_int(lexer->at - lexer->line_start + 1, INT32_MAX)};
}

void lex_advance(Lexer *lexer, size_t size) {
  arena_step(lexer->context->arena);
  lexer->at += size;
  lexer->previous_line = lexer->line;
  lexer->previous_end = lexer->at;
  skip_blanks(lexer);
}

bool lex_sees(const Lexer *lexer, const char *token) {
  size_t size = 0;
  for (; token[size]; size++)
    if (ahead(lexer, size) != token[size]) return false;
  return !continues_word(token[size - 1]) || token[size - 1] == '.' || !continues_word(ahead(lexer, size));
}

bool lex_accept(Lexer *lexer, const char *token) {
  if (!lex_sees(lexer, token)) return false;
  lex_advance(lexer, strlen(token));
  return true;
}

bool lex_expect(Lexer *lexer, const char *token) {
  return lex_accept(lexer, token) || lex_expected(lexer, arena_printf(lexer->context->arena, "'%s'", token));
}

// Returns the bytes of the next character if it has several, and else 0. A pasted minus sign or a no-break space looks
// right to the user, so a message must give its code.
static int decode_utf_8(const Lexer *lexer, unsigned *code) {
  unsigned char first = (unsigned char)lex_peek(lexer);
  int size = first < 0xC2 || first > 0xF4 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  *code = first & (0x7F >> size);
  for (int i = 1; i < size; i++) {
    if ((ahead(lexer, i) & 0xC0) != 0x80) return 0;
    *code = *code << 6 | (ahead(lexer, i) & 0x3F);
  }
  return size;
}

static const char *describe_next(const Lexer *lexer) {
  Arena *arena = lexer->context->arena;
  unsigned char first = (unsigned char)lex_peek(lexer);
  if (lex_at_end(lexer)) return "the end of the input";
  if (first == '\033') return "a terminal's colour code";
  unsigned code;
  int bytes = decode_utf_8(lexer, &code);
  if (bytes) return arena_printf(arena, "the character '%.*s' (U+%04X)", bytes, lexer->at, code);
  if (first < ' ' || first > '~') return arena_printf(arena, "the byte 0x%02X", first);
  int size = 1;
  if (continues_word((char)first) || strchr("%@#!^", first))
    while (size < QUOTED_TOKEN_BYTES && continues_word(ahead(lexer, size))) size++;
  return arena_printf(arena, "'%.*s'", size, lexer->at);
}

bool lex_expected(const Lexer *lexer, const char *what) {
  return diag_error(lexer->context->diags, lex_location(lexer), "expected %s, but found %s", what,
                    describe_next(lexer));
}

size_t lex_word_size(const Lexer *lexer, size_t skip) {
  if (!starts_word(ahead(lexer, skip))) return 0;
  size_t size = 1;
  while (continues_word(ahead(lexer, skip + size))) size++;
  return size;
}

const char *lex_word(Lexer *lexer) {
  size_t size = lex_word_size(lexer, 0);
  if (!size) return NULL;
  const char *word = intern_bytes(lexer->context, lexer->at, size);
  lex_advance(lexer, size);
  return word;
}

bool lex_name(Lexer *lexer, char sigil, const char **name) {
  size_t size = 0;
  if (lex_peek(lexer) == sigil)
    while (continues_word(ahead(lexer, 1 + size)) || (ahead(lexer, 1 + size) == '-' && ahead(lexer, 2 + size) != '>'))
      size++;
  if (!size) return lex_expected(lexer, arena_printf(lexer->context->arena, "a name such as '%cx'", sigil));
  *name = intern_bytes(lexer->context, lexer->at + 1, size);
  lex_advance(lexer, 1 + size);
  return true;
}

// Gives the bytes of the string literal at the cursor, with its quotes.
static bool measure_string(const Lexer *lexer, size_t *size) {
  for (size_t i = 1; ahead(lexer, i) && !ends_line(ahead(lexer, i)); i++) {
    if (lexer->at[i] == '\\' && !ends_line(ahead(lexer, i + 1))) {
      i++;
    } else if (lexer->at[i] == '"') {
      *size = i + 1;
      return true;
    }
  }
  return diag_error(lexer->context->diags, lex_location(lexer), "this string has no closing quote on its line");
}

bool lex_raw_string(Lexer *lexer, const char **bytes, size_t *size) {
  size_t quoted = 2;
  if (lex_peek(lexer) != '"') return lex_expected(lexer, "a string");
  if (!measure_string(lexer, &quoted)) return false;
  *bytes = lexer->at + 1;
  *size = quoted - 2;
  lex_advance(lexer, quoted);
  return true;
}

bool lex_string(Lexer *lexer, Text *out) {
  Location loc = lex_location(lexer);
  const char *bytes = NULL;
  size_t size = 0;
  if (!lex_raw_string(lexer, &bytes, &size)) return false;
  for (size_t i = 0; i < size; i++) {
    char c = bytes[i];
    if (c == '\\') {
      c = bytes[++i];
      if (c == 'n' || c == 't')
        c = c == 'n' ? '\n' : '\t';
      else if (hex_digit(c) >= 0 && hex_digit(bytes[i + 1]) >= 0)
        c = (char)(16 * hex_digit(c) + hex_digit(bytes[++i]));
      else if (c != '"' && c != '\\')
        return diag_error(lexer->context->diags, loc, "this string has an unknown escape sequence");
    }
    text_add_bytes(out, &c, 1);
  }
  return true;
}

bool lex_sees_number(const Lexer *lexer) { return is_digit(ahead(lexer, lex_peek(lexer) == '-')); }

static size_t skip_digits(const Lexer *lexer, size_t i) {
  while (is_digit(ahead(lexer, i))) i++;
  return i;
}

// `i` is the end of the leading digits. Two dots start no fraction, since they are a range in index notation.
static size_t skip_fraction_and_exponent(const Lexer *lexer, size_t i) {
  if (ahead(lexer, i) == '.' && ahead(lexer, i + 1) != '.') i = skip_digits(lexer, i + 1);
  if (ahead(lexer, i) != 'e' && ahead(lexer, i) != 'E') return i;
  size_t exponent = i + 1 + (ahead(lexer, i + 1) == '+' || ahead(lexer, i + 1) == '-');
  return is_digit(ahead(lexer, exponent)) ? skip_digits(lexer, exponent) : i;
}

bool lex_number(Lexer *lexer, NumberLiteral *number) {
  *number = (NumberLiteral){.loc = lex_location(lexer), .negative = lex_peek(lexer) == '-'};
  if (!lex_sees_number(lexer)) return lex_expected(lexer, "a number");
  size_t first = number->negative, last = skip_digits(lexer, first);
  if (ahead(lexer, first) == '0' && ahead(lexer, first + 1) == 'x' && hex_digit(ahead(lexer, first + 2)) >= 0) {
    number->is_hex = true;
    for (last = first += 2; hex_digit(ahead(lexer, last)) >= 0;) last++;
  } else {
    size_t digits_end = last;
    last = skip_fraction_and_exponent(lexer, last);
    number->is_float = last != digits_end;
  }
  number->digits = lexer->at + first;
  number->size = last - first;
  lex_advance(lexer, last);
  return true;
}

bool number_magnitude(const NumberLiteral *number, uint64_t *magnitude) {
  *magnitude = 0;
  for (size_t i = 0; i < number->size; i++)
    if (__builtin_mul_overflow(*magnitude, number->is_hex ? 16 : 10, magnitude) ||
        __builtin_add_overflow(*magnitude, hex_digit(number->digits[i]), magnitude))
      return false;
  return true;
}

bool lex_integer(Lexer *lexer, int64_t *value) {
  Lexer start = *lexer;
  NumberLiteral number = {0};
  uint64_t magnitude;
  if (!lex_sees_number(lexer) || !lex_number(lexer, &number) || number.is_float)
    return lex_expected(&start, "an integer");
  if (!number_magnitude(&number, &magnitude) || magnitude > (uint64_t)INT64_MAX + number.negative)
    return diag_error(lexer->context->diags, number.loc, "this integer does not fit in 64 bits");
  *value = (int64_t)(number.negative ? -magnitude : magnitude);
  return true;
}

// Measures the next piece of a bracketed text. `->`, `>=` and `<=` are one piece each, and count as no bracket.
static bool measure_piece(const Lexer *lexer, size_t *size) {
  if (lex_peek(lexer) == '"') return measure_string(lexer, size);
  if (!lex_peek(lexer)) return lex_expected(lexer, "text");
  *size = lex_sees(lexer, "->") || lex_sees(lexer, ">=") || lex_sees(lexer, "<=") ? 2 : 1;
  return true;
}

bool lex_skip_brackets(Lexer *lexer, Text *out) {
  static const char openers[] = "([{<", closers[] = ")]}>";
  const char *opener = lex_peek(lexer) ? strchr(openers, lex_peek(lexer)) : NULL;
  if (!opener) return lex_expected(lexer, "an opening bracket");
  Location loc = lex_location(lexer);
  for (int64_t open = 0; !lex_at_end(lexer);) {
    const char *piece = lexer->at;
    size_t size = 1;
    if (!measure_piece(lexer, &size)) return false;
    if (size == 1) open += (*piece == *opener) - (*piece == closers[opener - openers]);
    if (out) text_add_bytes(out, piece, size);
    lex_advance(lexer, size);
    if (!open) return true;
    if (out && lexer->at != piece + size) text_add(out, " ");
  }
  return diag_error(lexer->context->diags, loc, "this '%c' is never closed", *opener);
}

bool lex_skip_token(Lexer *lexer) {
  char c = lex_peek(lexer);
  if (lex_at_end(lexer)) return lex_expected(lexer, "more text");
  if (c == '(' || c == '[' || c == '{' || c == '<') return lex_skip_brackets(lexer, NULL);
  size_t size = lex_word_size(lexer, 0);
  if (!size && !measure_piece(lexer, &size)) return false;
  lex_advance(lexer, size);
  return true;
}

bool lex_enter(Lexer *lexer) {
  lexer->deepest = (int)max_int(lexer->deepest, ++lexer->depth);
  return lexer->depth <= MAX_NESTING ||
         diag_error(lexer->context->diags, lex_location(lexer), "this is nested more than %d deep", MAX_NESTING);
}

// Scalar types, and the values of numbers

const Type *scalar_type_named(Context *context, const char *name) {
  static const char *const floats[] = {"f16", "bf16", "f32", "f64"};
  for (int i = 0; i < COUNT_OF(floats); i++)
    if (strcmp(name, floats[i]) == 0) return type_float(context, TYPE_F16 + i);
  if (strcmp(name, "index") == 0) return type_index(context);
  if (name[0] != 'i' || name[1] < '1' || name[1] > '9') return NULL;
  char *end;
  long bits = strtol(name + 1, &end, 10);
  return !*end && bits <= 64 ? type_integer(context, (int)bits) : NULL;
}

static bool number_to_float(Context *context, const NumberLiteral *number, const Type *type, Scalar *scalar) {
  if (!number->is_float)
    return diag_error(context->diags, number->loc, "a literal of type %s needs a decimal point",
                      type_spelling(context, type));
  double magnitude = decimal_to_double(context->arena, number->digits, number->size);
  *scalar = scalar_from_double(type, number->negative ? -magnitude : magnitude);
  return true;
}

bool number_to_scalar(Context *context, const NumberLiteral *number, const Type *type, Scalar *scalar) {
  if (type_is_float(type) && !number->is_hex) return number_to_float(context, number, type, scalar);
  if (number->is_float)
    return diag_error(context->diags, number->loc, "expected an integer of type %s", type_spelling(context, type));
  uint64_t magnitude, most = zero_extend(UINT64_MAX, type->bits);
  if (number->negative) most = type_is_float(type) ? 0 : most / 2 + 1;
  if (!number_magnitude(number, &magnitude) || magnitude > most)
    return diag_error(context->diags, number->loc, "this number does not fit in %s", type_spelling(context, type));
  *scalar =
      type_is_float(type) ? (Scalar)magnitude : sign_extend(number->negative ? -magnitude : magnitude, type->bits);
  return true;
}
