// The parser resolves names and gives types in one pass, but three things depend on text that comes later. This file
// finds them by skimming tokens. Skimming reports no errors, since the parser meets any mistake in its turn.
//   sweep(A, B)                          may come before `def sweep`
//   count = 0                            is a variable if `count += 1` follows, and else names a literal
//   sum[r](X[i + r]) where r in 0..3     gives `r` its range after its use
#include "frontend/notation/parser.h"

#include <string.h>

// Tokens

const char *lex_plain_name(Lexer *lexer) {
  size_t size = 0, longest = lex_word_size(lexer, 0);
  // MLIR's words hold these too, but `i..n` is three tokens.
  while (size < longest && !strchr(".$", lexer->at[size])) size++;
  if (!size) return NULL;
  const char *name = intern_bytes(lexer->context, lexer->at, size);
  lex_advance(lexer, size);
  return name;
}

bool sees_name_before(const Lexer *lexer, const char *token) {
  Lexer ahead = *lexer;
  return lex_plain_name(&ahead) && lex_sees(&ahead, token);
}

bool sees_equals_sign(const Lexer *lexer, size_t skip) {
  size_t left = (size_t)(lexer->end - lexer->at);
  return skip < left && lexer->at[skip] == '=' && (skip + 1 == left || lexer->at[skip + 1] != '=');
}

bool accept_update(Lexer *lexer, const Operation **update) {
  static const char *const spellings[] = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "max", "min"};
  for (int i = 0; i < COUNT_OF(spellings); i++) {
    size_t size = strlen(spellings[i]);
    if (!lex_sees(lexer, spellings[i]) || !sees_equals_sign(lexer, size)) continue;
    *update = find_update(spellings[i]);
    lex_advance(lexer, size + 1);
    return true;
  }
  return false;
}

bool sees_assignment(const Lexer *lexer) {
  Lexer ahead = *lexer;
  const Operation *update;
  return sees_equals_sign(lexer, 0) || (!starts_line(lexer) && accept_update(&ahead, &update));
}

bool sees_where(const Lexer *lexer) {
  Lexer ahead = *lexer;
  return lex_accept(&ahead, "where") && sees_name_before(&ahead, "in");
}

// The `def`s of a file, and the scalars that are assigned again

// The first assignment to a name in some block. A parameter's declaration counts as one.
typedef struct {
  const char *place;
  const bool *is_block_open;
} FirstAssignment;

typedef struct {
  NotationFile *file;
  Map first_assignments; // By name.
  VEC(bool *) open_blocks; // The signature counts as one.
} FileScan;

static void open_block(FileScan *s) {
  VEC_PUSH(s->file->arena, &s->open_blocks, ARENA_COPY(s->file->arena, bool, &(bool){true}, 1));
}

static void close_block(FileScan *s) {
  if (s->open_blocks.count) *VEC_POP(&s->open_blocks) = false;
}

static void note_assignment(FileScan *s, const char *name, const char *place) {
  const FirstAssignment *first = map_get(&s->first_assignments, name);
  if (first && *first->is_block_open)
    map_put(&s->file->reassigned, first->place, name);
  else if (s->open_blocks.count)
    map_put(&s->first_assignments, name,
            ARENA_COPY(s->file->arena, FirstAssignment, (&(FirstAssignment){place, VEC_LAST(s->open_blocks)}), 1));
}

static void note_def(FileScan *s, const Lexer *start, Lexer *lexer) {
  const char *name = lex_plain_name(lexer);
  if (!map_get(&s->file->definitions, name))
    map_put(&s->file->definitions, name, ARENA_COPY(s->file->arena, DefText, &(DefText){.start = *start}, 1));
  while (s->open_blocks.count) close_block(s);
  open_block(s);
}

void scan_file(NotationFile *file, Lexer lexer) {
  FileScan s = {file, .first_assignments = {.arena = file->arena}};
  while (!lex_at_end(&lexer)) {
    Lexer start = lexer;
    const char *name = lex_plain_name(&lexer);
    if (!name) {
      if (lex_sees(&lexer, "{")) open_block(&s);
      if (lex_sees(&lexer, "}")) close_block(&s);
      lex_advance(&lexer, 1);
    } else if (strcmp(name, "def") == 0 && s.open_blocks.count < 2 && sees_name_before(&lexer, "(")) {
      note_def(&s, &start, &lexer);
    } else if (s.open_blocks.count == 1 ? lex_sees(&lexer, ":") : sees_assignment(&lexer)) {
      note_assignment(&s, name, start.at);
      accept_update(&lexer, &(const Operation *){0});
    }
  }
}

// The `where` of a statement

// Steps to the end of an expression's line, or to a brace, a `where` or, if so asked, a comma outside all brackets.
static void skim(Lexer *lexer, bool stops_at_comma) {
  int brackets = 0;
  for (bool is_complete = false; !lex_at_end(lexer);) {
    char c = lex_peek(lexer);
    if (c == '{' || c == '}') return;
    if (brackets <= 0 && is_complete && (starts_line(lexer) || sees_where(lexer) || (stops_at_comma && c == ',')))
      return;
    brackets += (c == '(' || c == '[') - (c == ')' || c == ']');
    const char *name = lex_plain_name(lexer);
    bool is_range = lex_sees(lexer, "..");
    if (!name) lex_advance(lexer, is_range ? 2 : 1);
    is_complete = name ? strcmp(name, "else") != 0 : !is_range && (strchr(")].", c) || (c >= '0' && c <= '9'));
  }
}

bool begin_where(NotationParser *r) {
  WhereClause *where = &r->where;
  *where = (WhereClause){.ranges = {.arena = r->arena}, .end = *r->lexer};
  Lexer *ahead = &where->end;
  skim(ahead, false);
  if (!sees_where(ahead)) return true;
  where->start = ahead->at;
  lex_accept(ahead, "where");
  do {
    ListedRange range = {.loc = lex_location(ahead)};
    if (!sees_name_before(ahead, "in")) return lex_expected(ahead, "a range such as 'i in 0..n'");
    range.name = lex_plain_name(ahead);
    if (where_lists(r, range.name)) return READ_ERROR(r, range.loc, "'%s' is given two ranges", range.name);
    lex_accept(ahead, "in");
    range.start = *ahead;
    skim(ahead, true);
    range.end = ahead->at;
    VEC_PUSH(r->arena, &where->list, ARENA_COPY(r->arena, ListedRange, &range, 1));
    map_put(&where->ranges, range.name, VEC_LAST(where->list));
  } while (lex_accept(ahead, ","));
  return true;
}

bool end_where(NotationParser *r) {
  const WhereClause *where = &r->where;
  if (!where->start) return true;
  if (r->lexer->at != where->start) return refuse_token(r, "an operator, or 'where'");
  VEC_EACH (range, where->list) {
    const char *name = (*range)->name;
    if ((*range)->is_used) continue;
    if (map_get(&r->invariants, name) || map_get(&r->arrays, name))
      return READ_ERROR(r, (*range)->loc, "'%s' is a value here, and no index; give the index another name", name);
    return READ_ERROR(r, (*range)->loc, "this statement has no index '%s' that needs a range", name);
  }
  *r->lexer = where->end;
  return true;
}
