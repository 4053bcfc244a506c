// What to say to someone who writes Python, NumPy, C or MATLAB out of habit. The parser calls these functions only once
// it has found an error, and they add the notation's own spelling to the message.
//   Y[i] = X[i] ** 2      …; a power is 'pow(x, y)'
#include "frontend/notation/parser.h"

#include <string.h>

// `spellings` is a list, with a blank before and after each.
typedef struct {
  const char *spellings, *advice;
} ForeignNames;

static const ForeignNames names[] = {
    {" range ", "; write a range as '0..n'"},
    {" len size shape ", "; name the size in the signature, as in 'X: f32[n]'"},
    {" break continue ", "; put the test into the condition of a 'while', or the rest of the body under an 'if'"},
    {" elif elseif ", "; write 'else if'"},
    {" else ", " here; it goes after the '}' of an 'if', or after a read as in 'X[i - 1] else 0'"},
    {" let var const auto ", "; just assign the name, as in 'x = 0.0'"},
    {" def ", " inside another; is a '}' missing?"},
    {" reverse ", " here; it goes before a range, as in 'i in reverse 0..n'"},
    {" not ", "; write '!'"},
    {" True False ", "; write 'true' or 'false'"},
    {" zeros ones empty zeros_like full ", "; define an array by its elements, as in 'T[i in 0..n] = 0.0'"},
    {" float double int float32 float64 int32 ", "; the types are 'f32', 'f64', 'i32', 'u8', 'index' and their kin"},
    {" maximum minimum fmax fmin ", "; write 'max' or 'min'"},
    {" clip ", "; write 'clamp'"},
    {" where select ", "; write 'c ? a : b'"},
    {" mean dot matmul norm ", "; write it with a reduction, as in 'sum[k](A[k] * B[k])'"},
    {" any all ", "; write 'max[k](i32(c)) > 0' for any, or 'min[k](i32(c)) > 0' for all"},
    {" real imag ", "; write 're' or 'im'"},
    {" np numpy math ", "; functions need no prefix"},
    {" print printf ", "; return a scalar, or assign an output"},
};

// The first row that fits is used. A row with `expected` fits only if the parser expected that.
static const struct {
  const char *token, *advice, *expected;
} tokens[] = {
    {"*", "a power is 'pow(x, y)'", "an expression"},
    {"and", "write ','", "another range"},
    {"and", "write '&&'", ""},
    {"or", "write '||'", ""},
    {"if", "a choice is 'c ? a : b'", ""},
    {"for", "indices need no loop; give a range with 'where i in 0..n'", ""},
    {"where", "it gives ranges, as in 'where i in 0..n'; for a condition, write 'c ? a : b'", ""},
    {"step", "a range has no step, so write '2 * i' for every second element", ""},
    {"by", "a range has no step, so write '2 * i' for every second element", ""},
    {"..", "a range belongs to an index, as in 'i in 0..n', and has no step", ""},
    {".", "there are no methods; write 're(z)', or 'A[j, i]' for a transpose", ""},
    {"@", "a product is 'sum[k](A[i, k] * B[k, j])'", ""},
    {";", "each statement has a line of its own, and no ';'", ""},
    {"++", "write '+= 1'", ""},
    {"=", "to compare, write '=='", ""},
    {",", "each counter needs a 'for' of its own", "'{'"},
    {",", "a statement assigns one name", "'='"},
    {":", "a block goes between '{' and '}'", "'{'"},
    {":", "a name takes the type of its value, as in 'x = f32(0)'", "'='"},
    {":", "there are no slices, so write an index, as in 'X[i]'", "an expression"},
    {"[", "subscripts share one pair of brackets, and a table is a statement of its own", ""},
    {"+", "a statement ends with its line, unless a bracket is open", "a statement"},
    {"-", "a statement ends with its line, unless a bracket is open", "a statement"},
    {"*", "a statement ends with its line, unless a bracket is open", "a statement"},
};

const char *advise_on_name(const char *name) {
  size_t size = strlen(name);
  for (const ForeignNames *habit = names; habit < names + COUNT_OF(names); habit++)
    for (const char *at = habit->spellings; (at = strstr(at + 1, name));)
      if (at[-1] == ' ' && at[size] == ' ') return habit->advice;
  return "";
}

bool refuse_undefined(NotationParser *r, const char *name, Location loc) {
  const ArrayDecl *ended = map_get(&r->ended, name);
  if (ended) {
    READ_ERROR(r, loc, "'%s' has ended with its block; to keep it, assign it before the block too", name);
    return diag_note(r->context->diags, ended->loc, "'%s' is first assigned here", name);
  }
  const char *advice = advise_on_name(name);
  if (!*advice && r->open_brackets && strlen(name) == 1 && !lex_sees(r->lexer, "["))
    advice = arena_printf(
        r->arena, "; an index must come earlier on the left side, or in a reduction such as 'sum[%s](...)'", name);
  return READ_ERROR(r, loc, "'%s' is not defined%s", name, advice);
}

static const char *advise_on_token(const Lexer *lexer, const char *expected) {
  bool follows_digit = lexer->at == lexer->previous_end && lexer->at[-1] >= '0' && lexer->at[-1] <= '9';
  if (follows_digit && (lex_sees(lexer, "i") || lex_sees(lexer, "j")))
    return "write '2 * i' for a product, or 'complex(0, 2)' for an imaginary number";
  for (int i = 0; i < COUNT_OF(tokens); i++)
    if (lex_sees(lexer, tokens[i].token) && strstr(expected, tokens[i].expected)) return tokens[i].advice;
  return NULL;
}

bool refuse_token(NotationParser *r, const char *expected) {
  Diagnostics *diags = r->context->diags;
  const char *advice = advise_on_token(r->lexer, expected);
  lex_expected(r->lexer, expected);
  if (advice) VEC_LAST(*diags).message = arena_printf(diags->arena, "%s; %s", VEC_LAST(*diags).message, advice);
  return false;
}
