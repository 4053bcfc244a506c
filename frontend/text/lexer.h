// A cursor over source text. There is no list of tokens: MLIR's tokens depend on their context (`4x?xf32`), so the
// parser asks for what it expects. Between calls the cursor rests on the first byte of a token, or at the end.
#pragma once

#include "sair/ir/ir.h"

// A copy of the lexer is a bookmark: assign it back to rewind.
typedef struct {
  Context *context;
  const Source *source;
  const char *at, *end, *line_start;
  int line;
  int previous_line;        // Where the last token ended,
  const char *previous_end; // and at which byte.
  int depth, deepest;       // How deeply rules are nested now, and at most; see `lex_enter`.
  bool has_hash_comments;
} Lexer;

// A literal as written, before a type gives it a value.
typedef struct {
  Location loc;
  const char *digits; // After the sign and any `0x`.
  size_t size;
  bool negative, is_hex, is_float;
} NumberLiteral;

// Reads the bytes of `source` from `begin` up to `end`.
Lexer lexer_make(Context *context, const Source *source, size_t begin, size_t end);
// From here on `#` starts a comment, as `//` does.
void lex_allow_hash_comments(Lexer *lexer);
// Whether a `//` comment comes right after the last token. If so, `*comment` rests on it, and ends with its line.
bool lex_trailing_comment(const Lexer *lexer, Lexer *comment);
Location lex_location(const Lexer *lexer);
static inline bool lex_at_end(const Lexer *lexer) { return lexer->at == lexer->end; }
// The next byte, or 0 at the end.
static inline char lex_peek(const Lexer *lexer) { return lex_at_end(lexer) ? '\0' : *lexer->at; }
// Steps over `size` bytes of one line, and the blanks and comments after them.
void lex_advance(Lexer *lexer, size_t size);

// `token` is punctuation or a word. A word matches only a whole word.
bool lex_sees(const Lexer *lexer, const char *token);
bool lex_accept(Lexer *lexer, const char *token);
bool lex_expect(Lexer *lexer, const char *token);
// Reports "expected WHAT, but found …" at the cursor, and returns false.
bool lex_expected(const Lexer *lexer, const char *what);

// The length of the bare identifier `skip` bytes ahead, or 0 if there is none.
size_t lex_word_size(const Lexer *lexer, size_t skip);
// A bare identifier, interned. Null, with no error, if there is none.
const char *lex_word(Lexer *lexer);
// The interned name after a sigil, as in `%x`, `^bb0`, `#map` and `!type`.
bool lex_name(Lexer *lexer, char sigil, const char **name);
// Decodes the escapes of a string literal into `out`.
bool lex_string(Lexer *lexer, Text *out);
// Gives the bytes between the quotes of a string literal, without decoding them.
bool lex_raw_string(Lexer *lexer, const char **bytes, size_t *size);
// The value of a hexadecimal digit, or -1.
int hex_digit(char digit);
bool lex_sees_number(const Lexer *lexer);
bool lex_number(Lexer *lexer, NumberLiteral *number);
// False if the digits of an integer do not fit 64 bits.
bool number_magnitude(const NumberLiteral *number, uint64_t *magnitude);
bool lex_integer(Lexer *lexer, int64_t *value);
// Steps over an opening bracket, its contents and its closing bracket. If `out` is not null, it receives that text.
bool lex_skip_brackets(Lexer *lexer, Text *out);

// Steps over one word, string, bracketed group or other byte.
bool lex_skip_token(Lexer *lexer);

// A recursive rule calls `lex_enter` first, which refuses to nest deeper than MAX_NESTING, and `lex_leave` last.
bool lex_enter(Lexer *lexer);
// Returns `result`.
static inline bool lex_leave(Lexer *lexer, bool result) { return lexer->depth--, result; }

// `f32`, `i8`, `index` and so on; null for any other name.
const Type *scalar_type_named(Context *context, const char *name);
// The value of a literal in a scalar type. As in MLIR, an integer may fit as signed or as unsigned, a hexadecimal float
// gives its bits, and a decimal one is rounded to `f64` first.
bool number_to_scalar(Context *context, const NumberLiteral *number, const Type *type, Scalar *scalar);
