// `//` starts a comment, but in Python it divides. To tell which was meant, the comment is read as if it were a
// divisor:
//   Y[i] = X[i] // 2                    an error
//   Y[i] = X[i] // 2 would be too much  a comment
#include "frontend/notation/reader.h"

// A trial gives indices ranges, so it gets copies of those in scope.
static Index *copy_scope(Arena *arena, const Index *innermost) {
  if (!innermost) return NULL;
  Index *copy = ARENA_COPY(arena, Index, innermost, 1);
  copy->outer = copy_scope(arena, innermost->outer);
  return copy;
}

static bool accept_separator(Lexer *lexer) {
  return lex_accept(lexer, ",") || lex_accept(lexer, ":") || lex_accept(lexer, "..");
}

static bool continues_expression(Reader *r) {
  Lexer *lexer = r->lexer;
  bool is_in_brackets = r->open_brackets, is_in_list = is_in_brackets || r->open_lists;
  Term *term;
  do
    if (!read_term(r, &term)) return false;
  while (is_in_list && accept_separator(lexer) && !lex_at_end(lexer));
  if (is_in_brackets) return lex_at_end(lexer) || lex_sees(lexer, ")") || lex_sees(lexer, "]");
  return lex_at_end(lexer) || lex_sees(lexer, "}") || lex_sees(lexer, "{") || sees_where(lexer);
}

bool check_trailing_comment(Reader *r) {
  Lexer comment;
  if (r->is_in_comment || r->tried_comment == r->lexer->previous_end) return true;
  r->tried_comment = r->lexer->previous_end;
  if (!lex_trailing_comment(r->lexer, &comment)) return true;
  Location loc = lex_location(&comment);
  lex_advance(&comment, 2);

  Reader trial = *r;
  trial.lexer = &comment;
  trial.innermost = copy_scope(r->arena, r->innermost);
  trial.numbers = (Map){.arena = r->arena};
  trial.kernel = &(Kernel){0};
  trial.is_in_comment = true;
  trial.declaring = DECLARING_NOTHING;
  int reported = r->context->diags->count;
  bool continues = continues_expression(&trial);
  r->context->diags->count = reported;
  return !continues || READ_ERROR(r, loc,
                                  "'//' starts a comment, but this one reads as a division; divide with '/', "
                                  "or start the comment with '#'");
}
