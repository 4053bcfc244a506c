// The parser resolves names and gives types in one pass, but three things depend on text that comes later. They are
// found by skimming tokens, which reports nothing: the parser meets any mistake in its turn.
//   sweep(A, B)                          may come before `def sweep`
//   count = 0                            is a variable if `count += 1` follows, and else names a literal
//   sum[r](X[i + r]) where r in 0..3     gives `r` its range after its use
#include "frontend/notation/reader.h"

#include <string.h>

const char *lex_plain_name(Lexer *lexer) {
  size_t size = 0, longest = lex_word_size(lexer, 0);
  // MLIR's words hold these too, but `i..n` is three tokens.
  while (size < longest && !strchr(".$", lexer->at[size])) size++;
  if (!size) return NULL;
  const char *name = intern_bytes(lexer->context, lexer->at, size);
  lex_advance(lexer, size);
  return name;
}

bool open_bracket(Reader *r, const char *bracket) {
  r->open_brackets++;
  return lex_accept(r->lexer, bracket) || refuse_token(r, arena_printf(r->arena, "'%s'", bracket));
}

bool close_bracket(Reader *r, const char *bracket) {
  r->open_brackets--;
  return lex_accept(r->lexer, bracket) || refuse_token(r, arena_printf(r->arena, "'%s'", bracket));
}

bool sees_name_before(const Lexer *lexer, const char *token) {
  Lexer ahead = *lexer;
  return lex_plain_name(&ahead) && lex_sees(&ahead, token);
}

bool sees_equals_sign(const Lexer *lexer, size_t skip) {
  size_t left = (size_t)(lexer->end - lexer->at);
  return skip < left && lexer->at[skip] == '=' && (skip + 1 == left || lexer->at[skip + 1] != '=');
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

// The first assignment to a name in some block.
typedef struct {
  const char *place;
  const bool *is_block_open;
} Sighting;

typedef struct {
  File *file;
  Map sightings;
  VEC(bool *) open_blocks; // The signature counts as one.
} Survey;

static void open_block(Survey *s) {
  VEC_PUSH(s->file->arena, &s->open_blocks, ARENA_COPY(s->file->arena, bool, &(bool){true}, 1));
}

static void close_block(Survey *s) {
  if (s->open_blocks.count) *VEC_POP(&s->open_blocks) = false;
}

static void sight_assignment(Survey *s, const char *name, const char *place) {
  const Sighting *first = map_get(&s->sightings, name);
  if (first && *first->is_block_open)
    map_put(&s->file->reassigned, first->place, name);
  else if (s->open_blocks.count)
    map_put(&s->sightings, name,
            ARENA_COPY(s->file->arena, Sighting, (&(Sighting){place, VEC_LAST(s->open_blocks)}), 1));
}

static void sight_def(Survey *s, const Lexer *start, Lexer *lexer) {
  const char *name = lex_plain_name(lexer);
  if (!map_get(&s->file->definitions, name))
    map_put(&s->file->definitions, name, ARENA_COPY(s->file->arena, Routine, &(Routine){.start = *start}, 1));
  while (s->open_blocks.count) close_block(s);
  open_block(s);
}

void survey_file(File *file, Lexer lexer) {
  Survey s = {file, .sightings = {.arena = file->arena}};
  while (!lex_at_end(&lexer)) {
    Lexer start = lexer;
    const char *name = lex_plain_name(&lexer);
    if (!name) {
      if (lex_sees(&lexer, "{")) open_block(&s);
      if (lex_sees(&lexer, "}")) close_block(&s);
      lex_advance(&lexer, 1);
    } else if (strcmp(name, "def") == 0 && s.open_blocks.count < 2 && sees_name_before(&lexer, "(")) {
      sight_def(&s, &start, &lexer);
    } else if (s.open_blocks.count == 1 ? lex_sees(&lexer, ":") : sees_assignment(&lexer)) {
      sight_assignment(&s, name, start.at);
      accept_update(&lexer, &(const Operation *){0});
    }
  }
}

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

bool begin_where(Reader *r) {
  Where *where = &r->where;
  *where = (Where){.ranges = {.arena = r->arena}, .end = *r->lexer};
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

bool end_where(Reader *r) {
  const Where *where = &r->where;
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
