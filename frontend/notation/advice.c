// What to say to someone who writes Python, NumPy, C or MATLAB out of habit.
#include "frontend/notation/reader.h"

#include <string.h>

// `spellings` is a list, with a blank before and after each.
typedef struct {
  const char *spellings, *advice;
} Habit;

static const Habit names[] = {
    {" range ", "; write a range as '0..n'"},
    {" len size shape ", "; name the size in the signature, as in 'X: f32[n]'"},
    {" break continue ", "; put the test into the condition of a 'while', or the rest of the body under an 'if'"},
    {" elif elseif ", "; write 'else if'"},
    {" else ", " here; it goes after the '}' of an 'if', or after a read as in 'X[i - 1] else 0'"},
    {" let var const auto ", "; just assign the name, as in 'x = 0.0'"},
    {" def ", " inside another; is a '}' missing?"},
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

static const struct {
  const char *token, *advice;
} tokens[] = {
    {"*", "a power is 'pow(x, y)'"},
    {"and", "write '&&'"},
    {"or", "write '||'"},
    {"if", "a choice is 'c ? a : b'"},
    {"for", "indices need no loop; give a range with 'where i in 0..n'"},
    {"where", "a range is written 'where i in 0..n'"},
    {"step", "a range has no step; write '2 * i' for every second element"},
    {"by", "a range has no step; write '2 * i' for every second element"},
    {"..", "a range belongs to an index, as in 'i in 0..n', and has no step"},
    {"@", "a product is 'sum[k](A[i, k] * B[k, j])'"},
    {";", "each statement has a line of its own, and no ';'"},
    {"++", "write '+= 1'"},
    {"=", "to compare, write '=='"},
    {":", "a block goes between '{' and '}', a temporary takes its type from its value, and there are no slices"},
    {"[", "subscripts share one pair of brackets, as in 'A[i, j]', and a table is a statement of its own"},
    {"+", "a statement ends with its line, unless a bracket is open"},
    {"-", "a statement ends with its line, unless a bracket is open"},
};

const char *advise_on_name(const char *name) {
  size_t size = strlen(name);
  for (const Habit *habit = names; habit < names + COUNT_OF(names); habit++)
    for (const char *at = habit->spellings; (at = strstr(at + 1, name));)
      if (at[-1] == ' ' && at[size] == ' ') return habit->advice;
  return "";
}

bool refuse_undefined(Reader *r, const char *name, Location loc) {
  const Array *ended = map_get(&r->ended, name);
  if (ended) {
    READ_ERROR(r, loc, "'%s' has ended with its block; to keep it, assign it before the block too", name);
    return diag_note(r->context->diags, ended->loc, "'%s' is first assigned here", name);
  }
  const char *advice = advise_on_name(name);
  if (!*advice && r->open_brackets && !lex_sees(r->lexer, "[") &&
      (lex_sees(r->lexer, "]") || r->innermost || strlen(name) == 1))
    advice = arena_printf(
        r->arena, "; an index must come earlier on the left side, or in a reduction such as 'sum[%s](...)'", name);
  return READ_ERROR(r, loc, "'%s' is not defined%s", name, advice);
}

bool refuse_token(Reader *r, const char *expected) {
  lex_expected(r->lexer, expected);
  Diagnostic *error = &r->context->diags->items[r->context->diags->count - 1];
  for (int i = 0; i < COUNT_OF(tokens); i++) {
    if (!lex_sees(r->lexer, tokens[i].token)) continue;
    error->message = arena_printf(r->context->diags->arena, "%s; %s", error->message, tokens[i].advice);
    break;
  }
  return false;
}
