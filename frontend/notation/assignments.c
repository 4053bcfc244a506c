// Assignments. The first to a name defines a temporary, so its subscripts are plain indices, which give it its shape.
// On the left of an array that exists any integer expression will do, and each unknown name in it is an index.
//   T[i, j in 0..i] = …        H[X[i]] += 1        taps = [1, 2, 1]
#include "frontend/notation/reader.h"
#include "sair/ir/ir.h"

static const char assignment_sign[] = "'=', or an update such as '+='";

static bool add_assignment(Reader *r, Stmt statement, Statements *list) {
  if (!type_statement(&r->typer, &statement)) return false;
  if (!statement.target->array->constant) VEC_PUSH(r->arena, list, statement);
  return true;
}

bool add_definition(Reader *r, Array *scalar, Term *value, Statements *list) {
  Term *target = term_make(r, (Term){TERM_ACCESS, scalar->loc, .array = scalar});
  return add_assignment(r, (Stmt){STATEMENT_ASSIGN, scalar->loc, value, .target = target, .defines = true}, list);
}

static bool refuse_missing_array(Reader *r, const char *name, Location loc) {
  if (map_get(&r->ended, name)) return refuse_undefined(r, name, loc);
  return READ_ERROR(r, loc, "'%s' does not exist yet; define all of it first, as in '%s[i in 0..n] = 0.0'", name, name);
}

static bool sees_new_index(const Reader *r) {
  Lexer ahead = *r->lexer;
  const char *name = lex_plain_name(&ahead);
  const Invariant *invariant = name ? map_get(&r->invariants, name) : NULL;
  if (name && lex_sees(&ahead, "in")) return true;
  return name && !(invariant && invariant->is_counter) && (lex_sees(&ahead, ",") || lex_sees(&ahead, "]"));
}

static bool read_new_target(Reader *r, const char *name, const Lexer *start) {
  Term *target = r->target;
  if (statement_sees(r, "[")) {
    open_bracket(r, "[");
    for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
      if (!sees_new_index(r)) return refuse_missing_array(r, name, target->loc);
      if (!read_index(r)) return false;
      target->operands[target->count++] = term_of_index(r, r->innermost, r->innermost->loc);
    }
    if (!close_bracket(r, "]")) return false;
  }
  Array *array = r->assigned = r->defined = target->array = declare_temporary(r, name, target->loc);
  array->is_reassigned = map_get(&r->file->reassigned, start->at);
  for (; array->rank < target->count; array->rank++) array->dims[array->rank] = target->operands[array->rank]->index;
  return true;
}

// `Y[n] = …` for `Y: f32[n]` can only be a mistake.
static bool check_is_not_the_size(Reader *r, const Term *subscript, const Array *array, int dim) {
  if (subscript->kind != TERM_INVARIANT || subscript->invariant != array->dims[dim]->size) return true;
  const char *size = subscript->invariant->name;
  return READ_ERROR(
      r, subscript->loc,
      "'%s' is the size of this dimension, so it is past the end; write '%s - 1' for the last element, or "
      "an index of another name for all of them",
      size, size);
}

static bool read_existing_target(Reader *r, Array *array) {
  Term *target = r->target;
  r->assigned = target->array = array;
  r->declaring = DECLARING_INDICES;
  if (statement_sees(r, "[") && !read_subscripts(r, target)) return false;
  r->declaring = DECLARING_NOTHING;
  if (target->count != array->rank) return refuse_subscripts(r, array, target->loc, "indices");
  for (int dim = 0; dim < array->rank; dim++)
    if (!check_is_not_the_size(r, target->operands[dim], array, dim)) return false;
  if (array->constant) return READ_ERROR(r, target->loc, "'%s' is a scalar, so it takes no brackets", array->name);
  return note_written(r, array, target->loc);
}

static bool read_target(Reader *r, const char *name, const Lexer *start) {
  Location loc = lex_location(start);
  r->target = term_make(r, (Term){TERM_ACCESS, .loc = loc});
  r->target->operands = ARENA_NEW(r->arena, Term *, MAX_RANK);
  Array *array = map_get(&r->arrays, name);
  const Invariant *invariant = map_get(&r->invariants, name);
  if (array) return read_existing_target(r, array);
  if (!invariant) return read_new_target(r, name, start);
  if (invariant->is_counter)
    return READ_ERROR(r, loc, "'%s' counts its loop, so it cannot be assigned; for other steps, use 'while'", name);
  if (lex_sees(r->lexer, "[")) return READ_ERROR(r, loc, "'%s' is not an array", name);
  if (invariant->is_parameter) return refuse_token(r, assignment_sign);
  return READ_ERROR(r, loc, "'%s' is a size, so it cannot be assigned; copy it, as in 'rest = %s'", name, name);
}

typedef struct {
  Array *array;
  VEC(Term *) elements;
} Table;

// The first row at each level gives the table its sizes.
static bool read_row(Reader *r, Table *table, int dim) {
  Array *array = table->array;
  Location loc = lex_location(r->lexer);
  if (dim == MAX_RANK) return READ_ERROR(r, loc, "an array can have at most %d dimensions", MAX_RANK);
  if (!open_bracket(r, "[")) return false;
  if (!table->elements.count) array->rank = dim + 1 + lex_sees(r->lexer, "[");
  int64_t count = 0;
  do {
    Term *element = NULL;
    if (!(dim + 1 < array->rank ? read_row(r, table, dim + 1) : read_term(r, &element))) return false;
    if (element) VEC_PUSH(r->arena, &table->elements, element);
    count++;
  } while (lex_accept(r->lexer, ",") && !lex_sees(r->lexer, "]"));
  if (!array->dims[dim]) array->dims[dim] = plain_dimension(r, number_as_size(r, count));
  int64_t first = array->dims[dim]->size->number;
  return close_bracket(r, "]") &&
         (count == first || READ_ERROR(r, loc, "this row has %s, but the first has %lld",
                                       count_spelling(r->context, count, "entries"), (long long)first));
}

static bool read_table(Reader *r, Term **term) {
  Location loc = lex_location(r->lexer);
  Table table = {.array = r->defined};
  if (!table.array || table.array->rank)
    return READ_ERROR(r, loc, "a table defines a new name; write 'table = [...]', and then read 'table[i]'");
  map_put(&r->arrays, table.array->name, NULL);
  if (!read_row(r, &table, 0)) return false;
  map_put(&r->arrays, table.array->name, table.array);
  table.array->table = *term = term_make(r, (Term){TERM_TABLE, loc, .count = table.elements.count,
                                                   .operands = table.elements.items, .operation = {"[...]"}});
  return true;
}

static bool read_assignment_sign(Reader *r, Stmt *statement) {
  const char *name = r->assigned->name;
  if (accept_update(r->lexer, &statement->update)) {
    if (!r->defined) return true;
    return r->defined->rank || map_get(&r->ended, name)
               ? refuse_missing_array(r, name, statement->loc)
               : READ_ERROR(r, statement->loc, "'%s' has no value yet; give it one first, as in '%s = 0.0'", name,
                            name);
  }
  if (sees_equals_sign(r->lexer, 0)) return lex_expect(r->lexer, "=");
  const char *advice = r->target->count ? "" : advise_on_name(name);
  return *advice ? READ_ERROR(r, statement->loc, "there is no '%s'%s", name, advice) : refuse_token(r, assignment_sign);
}

bool read_assignment(Reader *r, const char *name, const Lexer *start, Statements *list) {
  const Array *existing = map_get(&r->arrays, name);
  bool is_first = existing && !existing->is_assigned;
  r->lone_value = (LoneValue){0};
  if (!read_target(r, name, start) || !fix_target_ranges(r)) return false;
  Stmt statement = {STATEMENT_ASSIGN, r->target->loc, .index = r->innermost, .target = r->target,
                    .defines = r->defined};
  note_subscripts(r, r->target);
  if (!read_assignment_sign(r, &statement) ||
      !(lex_sees(r->lexer, "[") ? read_table(r, &statement.value) : read_term(r, &statement.value)) || !end_line(r))
    return false;
  if (is_first) note_first_assignment(r, &statement, start);
  return close_indices(r, __builtin_popcount(indices_up_to(statement.index))) && add_assignment(r, statement, list);
}
