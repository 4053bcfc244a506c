// Blocks, loops and branches. A name that a block defines ends with it, and a scalar from outside that it assigns is
// carried out.
//   for NAME in RANGE { … }      while TERM { … }      if TERM { … } else { … }      NAME(ARGUMENT, …)
#include "frontend/notation/reader.h"
#include "sair/ir/ir.h"

#include <string.h>

static bool read_statement(Reader *r, Statements *list);

Array *declare_temporary(Reader *r, const char *name, Location loc) {
  Array *array = ARENA_NEW(r->arena, Array, 1);
  *array = (Array){.name = name, .loc = loc, .is_assigned = true, .block_depth = block_depth_of(r)};
  map_put(&r->arrays, name, array);
  VEC_PUSH(r->arena, &r->temporaries, array);
  VEC_PUSH(r->arena, &r->in_scope, array);
  return array;
}

bool note_written(Reader *r, Array *array, Location loc) {
  if (array->bounded_temporary && !array->bounded_temporary->has_ended)
    return READ_ERROR(r, loc, "'%s' cannot change, since the range of '%s' reads it", array->name,
                      array->bounded_temporary->name);
  array->is_assigned = array->is_reassigned = true;
  map_put(&r->lone_values, array, NULL);
  r->kernel->has_outputs |= array->is_parameter;
  if (!array_is_variable(array)) return true;
  for (Scope *s = r->scope; s && s->depth > array->block_depth && !map_get(&s->carried, array); s = s->outer) {
    map_put(&s->carried, array, array);
    VEC_PUSH(r->arena, &s->statement->carried, array);
  }
  return true;
}

static bool read_statements(Reader *r, Statements *list) {
  if (!open_bracket(r, "{")) return false;
  r->open_brackets--;
  while (!lex_sees(r->lexer, "}") && !lex_sees(r->lexer, "return"))
    if (!read_statement(r, list)) return false;
  return true;
}

static bool read_block(Reader *r, Statements *list) {
  int outside = r->in_scope.count;
  if (!read_statements(r, list)) return false;
  if (lex_sees(r->lexer, "return"))
    return READ_ERROR(
        r, lex_location(r->lexer),
        "'return' goes only on the last line; assign a variable here and return that, or use 'c ? a : b'");
  while (r->in_scope.count > outside) {
    Array *array = VEC_POP(&r->in_scope);
    array->has_ended = true;
    map_put(&r->arrays, array->name, NULL);
    map_put(&r->ended, array->name, array);
  }
  return lex_expect(r->lexer, "}");
}

// The counter hides a size or a scalar of its name.
static bool read_for(Reader *r, Stmt *loop) {
  Location loc = lex_location(r->lexer);
  const char *name = read_name(r);
  if (!name || !lex_accept(r->lexer, "in")) return lex_expected(r->lexer, "a loop such as 'for i in 0..n { ... }'");
  Invariant *invariant = map_get(&r->invariants, name);
  Array *array = map_get(&r->arrays, name);
  if ((invariant && invariant->is_counter) || (array && !array_is_variable(array)))
    return READ_ERROR(r, loc, "'%s' is already in use; give this loop's counter another name", name);
  loop->index = ARENA_COPY(r->arena, Index, (&(Index){.name = name, .loc = loc}), 1);
  if (!read_range(r, loop->index) || !end_where(r)) return false;
  loop->counter = ARENA_NEW(r->arena, Invariant, 1);
  *loop->counter = (Invariant){.name = name, .loc = loc, .type = loop->index->lower->type, .is_counter = true};
  map_put(&r->invariants, name, loop->counter);
  map_put(&r->arrays, name, NULL);
  if (!read_block(r, &loop->body)) return false;
  map_put(&r->invariants, name, invariant);
  map_put(&r->arrays, name, array);
  return true;
}

static bool read_conditional_block(Reader *r, Stmt *statement) {
  Term *term;
  if (!read_term(r, &term) || !end_where(r)) return false;
  statement->value = as_condition(r, term->loc, term);
  return type_term(&r->typer, statement->value) && read_block(r, &statement->body);
}

// Memory may change by many routes, so any read of it counts.
static bool may_change(const Term *term, const Map *carried) {
  if (term->kind == TERM_ARRAY || term->kind == TERM_REDUCTION) return true;
  if (term->kind == TERM_ACCESS) return !array_is_variable(term->array) || map_get(carried, term->array);
  for (int i = 0; i < term->count; i++)
    if (may_change(term->operands[i], carried)) return true;
  return false;
}

static bool read_while(Reader *r, Stmt *loop) {
  if (!read_conditional_block(r, loop)) return false;
  if (!may_change(loop->value, &r->scope->carried))
    diag_warning(r->context->diags, loop->loc,
                 "nothing in this loop changes its condition, so once begun it never ends");
  return true;
}

static bool read_if(Reader *r, Stmt *branch) {
  if (!read_conditional_block(r, branch)) return false;
  Lexer ahead = *r->lexer;
  if (!lex_accept(&ahead, "else") || sees_assignment(&ahead) || lex_sees(&ahead, "[")) return true;
  *r->lexer = ahead;
  return lex_sees(r->lexer, "if") ? read_statement(r, &branch->otherwise) : read_block(r, &branch->otherwise);
}

static bool read_compound(Reader *r, Stmt *statement) {
  Scope scope = {r->scope, statement, block_depth_of(r) + 1, {.arena = r->arena}};
  if (!lex_enter(r->lexer)) return false;
  r->scope = &scope;
  bool is_read = statement->kind == STATEMENT_FOR  ? read_for(r, statement)
                 : statement->kind == STATEMENT_IF ? read_if(r, statement)
                                                   : read_while(r, statement);
  r->scope = scope.outer;
  return lex_leave(r->lexer, is_read);
}

// From after the first word. A keyword is a name like any other before `=` and `[`.
static StatementKind kind_of_statement(const Reader *r, const char *word) {
  if (sees_assignment(r->lexer) || statement_sees(r, "[")) return STATEMENT_ASSIGN;
  if (strcmp(word, "for") == 0) return STATEMENT_FOR;
  if (strcmp(word, "while") == 0) return STATEMENT_WHILE;
  if (strcmp(word, "if") == 0) return STATEMENT_IF;
  return statement_sees(r, "(") ? STATEMENT_CALL : STATEMENT_ASSIGN;
}

static bool begin_statement(Reader *r) {
  r->target = NULL;
  r->assigned = r->defined = NULL;
  return begin_where(r);
}

bool end_line(Reader *r) {
  return end_where(r) &&
         (starts_line(r->lexer) || lex_sees(r->lexer, "}") || refuse_token(r, "an operator, or the end of the line"));
}

static bool read_statement(Reader *r, Statements *list) {
  if (!begin_statement(r)) return false;
  Lexer start = *r->lexer;
  const char *word = read_name(r);
  if (!word) return refuse_token(r, "a statement, or '}'");
  Stmt statement = {kind_of_statement(r, word), .loc = lex_location(&start)};
  if (statement.kind == STATEMENT_ASSIGN) return read_assignment(r, word, &start, list);
  bool is_read = statement.kind == STATEMENT_CALL ? read_call_for_outputs(r, word, statement.loc, &statement.value) &&
                                                        type_term(&r->typer, statement.value) && end_line(r)
                                                  : read_compound(r, &statement);
  VEC_PUSH(r->arena, list, statement);
  return is_read;
}

// Each result is a statement that defines a scalar.
static bool read_return(Reader *r) {
  Location loc = lex_location(r->lexer);
  Kernel *kernel = r->kernel;
  int count = 0;
  if (!begin_statement(r)) return false;
  for (bool more = lex_accept(r->lexer, "return"); more; more = lex_accept(r->lexer, ",")) {
    if (count == kernel->result_types.count)
      return READ_ERROR(r, loc, "this returns more than the %s that '%s' declares after '->'%s",
                        count_spelling(r->context, count, "results"), kernel->name,
                        count ? "" : "; declare a scalar, as in '-> f32', or assign an array parameter");
    Array *result = ARENA_NEW(r->arena, Array, 1);
    *result = (Array){.name = "result", .loc = lex_location(r->lexer), .element = kernel->result_types.items[count++]};
    r->open_lists = count < kernel->result_types.count;
    Term *value;
    if (!read_term(r, &value) || !add_definition(r, result, value, &kernel->statements)) return false;
  }
  return count == kernel->result_types.count
             ? end_where(r)
             : READ_ERROR(r, loc, "'%s' must return %s", kernel->name,
                          count_spelling(r->context, kernel->result_types.count, "results"));
}

bool read_body(Reader *r) {
  return read_statements(r, &r->kernel->statements) && read_return(r) &&
         (lex_accept(r->lexer, "}") || refuse_token(r, "'}'"));
}
