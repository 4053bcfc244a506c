// The grammar of functions and statements.
//   def NAME(PARAMETER, …) -> TYPE { TARGET[INDEX, …] = TERM … return TERM }
#include "frontend/notation/reader.h"
#include "sair/ir/spelling.h"

#include <string.h>

const char *read_name(Reader *r) {
  size_t size = 0, longest = lex_word_size(r->lexer, 0);
  // MLIR's words hold these too, but `i..n` is three tokens.
  while (size < longest && !strchr(".$", r->lexer->at[size])) size++;
  if (!size) return NULL;
  const char *name = intern_bytes(r->context, r->lexer->at, size);
  lex_advance(r->lexer, size);
  return name;
}

static bool starts_line(const Reader *r) { return r->lexer->line != r->lexer->previous_line; }

bool statement_goes_on(const Reader *r) { return r->open_brackets || !starts_line(r); }
bool statement_sees(const Reader *r, const char *token) { return statement_goes_on(r) && lex_sees(r->lexer, token); }

bool open_bracket(Reader *r, const char *bracket) { return r->open_brackets++, lex_expect(r->lexer, bracket); }
bool close_bracket(Reader *r, const char *bracket) { return r->open_brackets--, lex_expect(r->lexer, bracket); }

static bool read_type(Reader *r, const ScalarType **type) {
  Lexer start = *r->lexer;
  const char *name = read_name(r);
  *type = name ? scalar_type(r->context, name) : NULL;
  return *type || lex_expected(&start, "a type such as 'f32', 'i32', 'u8' or 'index'");
}

static Invariant *declare_invariant(Reader *r, const char *name, const ScalarType *type) {
  Invariant *invariant = ARENA_NEW(r->arena, Invariant, 1);
  *invariant = (Invariant){.name = name, .type = type};
  map_put(&r->invariants, name, invariant);
  return invariant;
}

static bool read_size(Reader *r, Invariant **size) {
  Location loc = lex_location(r->lexer);
  const char *name = read_name(r);
  int64_t number;
  if (!name) {
    if (!lex_sees_number(r->lexer) || lex_sees(r->lexer, "-"))
      return lex_expected(r->lexer, "a size: a name or a number");
    return lex_integer(r->lexer, &number) && (*size = number_as_size(r, number));
  }
  const ScalarType *index = scalar_type(r->context, "index");
  *size = map_get(&r->invariants, name);
  if (map_get(&r->arrays, name) || (*size && (*size)->type != index))
    return READ_ERROR(r, loc, "'%s' cannot be a size, since it is a parameter of another type than 'index'", name);
  if (!*size) *size = declare_invariant(r, name, index);
  (*size)->is_size = true;
  return true;
}

static Array *declare_array(Reader *r, const char *name, Location loc) {
  Array *array = ARENA_NEW(r->arena, Array, 1);
  *array = (Array){.name = name, .loc = loc};
  map_put(&r->arrays, name, array);
  return array;
}

static bool read_sizes(Reader *r, Array *array) {
  int64_t bytes = type_bytes(array->element->ir);
  for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
    Invariant *size = NULL;
    if (array->rank == MAX_RANK) return READ_ERROR(r, array->loc, "an array can have at most %d dimensions", MAX_RANK);
    if (!read_size(r, &size)) return false;
    if (size->number && __builtin_mul_overflow(bytes, size->number, &bytes))
      return READ_ERROR(r, array->loc, "the size of '%s' in bytes does not fit in 64 bits", array->name);
    array->dims[array->rank++] = plain_dimension(r, size);
  }
  return lex_expect(r->lexer, "]");
}

// `seen` holds the names of the earlier parameters.
static bool read_parameter(Reader *r, Map *seen) {
  Parameter parameter = {.loc = lex_location(r->lexer)};
  const char *name = read_name(r);
  const ScalarType *type;
  if (!name) return lex_expected(r->lexer, "the name of a parameter");
  if (!lex_expect(r->lexer, ":") || !read_type(r, &type)) return false;

  // An `index` may be the size of an earlier array.
  Invariant *size = map_get(&r->invariants, name);
  if (map_get(seen, name) || (size && (type != size->type || lex_sees(r->lexer, "["))))
    return READ_ERROR(r, parameter.loc, "'%s' is declared twice", name);
  map_put(seen, name, name);
  if (lex_accept(r->lexer, "[")) {
    parameter.array = declare_array(r, name, parameter.loc);
    parameter.array->element = type;
    parameter.array->is_parameter = true;
    if (!read_sizes(r, parameter.array)) return false;
  } else {
    parameter.scalar = size ? size : declare_invariant(r, name, type);
  }
  VEC_PUSH(r->arena, &r->kernel->parameters, parameter);
  return true;
}

static bool read_signature(Reader *r) {
  Map seen = {.arena = r->arena};
  if (!lex_expect(r->lexer, "(")) return false;
  for (bool more = !lex_sees(r->lexer, ")"); more; more = lex_accept(r->lexer, ",") && !lex_sees(r->lexer, ")"))
    if (!read_parameter(r, &seen)) return false;
  if (!lex_expect(r->lexer, ")")) return false;
  if (!lex_accept(r->lexer, "->")) return true;
  bool is_list = lex_accept(r->lexer, "(");
  do {
    const ScalarType *type;
    if (!read_type(r, &type)) return false;
    VEC_PUSH(r->arena, &r->kernel->result_types, type);
  } while (lex_accept(r->lexer, ","));
  return !is_list || lex_expect(r->lexer, ")");
}

static bool read_target_indices(Reader *r, Term *target) {
  if (!statement_sees(r, "[")) return true;
  open_bracket(r, "[");
  for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
    if (!read_index(r)) return false;
    target->operands[target->count++] = term_of_index(r, r->innermost, r->innermost->loc);
  }
  return close_bracket(r, "]");
}

static bool define_temporary(Reader *r, const char *name, Term *target) {
  Array *array = target->array = declare_array(r, name, target->loc);
  VEC_PUSH(r->arena, &r->temporaries, array);
  for (; array->rank < target->count; array->rank++) {
    Index *index = array->dims[array->rank] = target->operands[array->rank]->index;
    if (index->is_given &&
        !(check_temporary_range(r, name, index->lower) && check_temporary_range(r, name, index->upper)))
      return false;
  }
  return true;
}

static bool define_output(Reader *r, Term *target) {
  const Array *array = target->array;
  if (array->is_assigned) {
    READ_ERROR(r, target->loc, "'%s' is assigned twice", array->name);
    return diag_note(r->context->diags, array->loc, "the first assignment is here");
  }
  if (array->bounded_temporary)
    return READ_ERROR(r, target->loc, "'%s' cannot change, since the range of '%s' reads it", array->name,
                      array->bounded_temporary);
  if (target->count != array->rank)
    return READ_ERROR(r, target->loc, "'%s' takes %d %s", array->name, array->rank,
                      array->rank == 1 ? "index" : "indices");
  for (int dim = 0; dim < array->rank; dim++) inherit_range(r, array, target->operands, dim);
  return true;
}

// Returns the target, which has no array or indices yet.
static Term *begin_statement(Reader *r) {
  r->target = term_make(r, (Term){TERM_ACCESS, .loc = lex_location(r->lexer)});
  r->target->operands = ARENA_NEW(r->arena, Term *, MAX_RANK);
  return r->target;
}

static bool add_statement(Reader *r, Term *target) {
  Statement statement = {.target = target};
  note_subscripts(r, target);
  if (!read_term(r, &statement.value) || !close_indices(r, target->count) || !type_statement(&r->typer, &statement))
    return false;
  target->array->is_assigned = true;
  target->array->loc = target->loc;
  if (!target->array->constant) VEC_PUSH(r->arena, &r->kernel->statements, statement);
  return true;
}

static bool read_statement(Reader *r) {
  Term *target = begin_statement(r);
  const char *name = read_name(r);
  if (!name) return lex_expected(r->lexer, "a statement, or '}'");
  if (map_get(&r->invariants, name))
    return READ_ERROR(r, target->loc, "'%s' is a size or a scalar parameter, so it cannot be assigned", name);
  target->array = map_get(&r->arrays, name);
  return read_target_indices(r, target) &&
         (target->array ? define_output(r, target) : define_temporary(r, name, target)) && lex_expect(r->lexer, "=") &&
         add_statement(r, target) &&
         (starts_line(r) || lex_sees(r->lexer, "}") || lex_expected(r->lexer, "an operator, or the end of the line"));
}

// Each result is a statement that defines a scalar.
static bool read_return(Reader *r) {
  Location loc = lex_location(r->lexer);
  const Kernel *kernel = r->kernel;
  int count = 0;
  for (bool more = lex_accept(r->lexer, "return"); more; more = lex_accept(r->lexer, ",")) {
    if (count == kernel->result_types.count)
      return READ_ERROR(r, loc, "this returns more than the %s that '%s' declares after '->'",
                        count_spelling(r->context, count, "results"), kernel->name);
    Term *target = begin_statement(r);
    target->array = ARENA_NEW(r->arena, Array, 1);
    *target->array = (Array){.name = "result", .element = kernel->result_types.items[count++]};
    r->open_lists = count < kernel->result_types.count;
    if (!add_statement(r, target)) return false;
  }
  return count == kernel->result_types.count ||
         READ_ERROR(r, loc, "'%s' must return %s", kernel->name,
                    count_spelling(r->context, kernel->result_types.count, "results"));
}

static const Array *find_unmentioned_array(const Kernel *kernel) {
  VEC_EACH (parameter, kernel->parameters)
    if (parameter->array && !parameter->array->is_read && !parameter->array->is_assigned) return parameter->array;
  return NULL;
}

// A misspelt output is a temporary that nothing reads, beside a parameter that nothing mentions.
static bool check_temporaries_are_read(const Reader *r) {
  const Array *unmentioned = find_unmentioned_array(r->kernel);
  VEC_EACH (temporary, r->temporaries) {
    const Array *array = *temporary;
    if (array->is_read) continue;
    if (unmentioned) {
      READ_ERROR(r, array->loc,
                 "'%s' is a temporary that nothing reads, and the parameter '%s' is never used; is a name misspelt?",
                 array->name, unmentioned->name);
      return diag_note(r->context->diags, unmentioned->loc, "'%s' is declared here", unmentioned->name);
    }
    diag_warning(r->context->diags, array->loc, "'%s' is a temporary that nothing reads", array->name);
  }
  return true;
}

bool parse_kernel(Lexer *lexer, Arena *arena, Kernel *kernel) {
  Map empty = {.arena = arena};
  Reader r = {lexer, lexer->context, arena, kernel, {lexer->context, arena}, empty, empty, .numbers = empty};
  if (!lex_expect(lexer, "def")) return false;
  *kernel = (Kernel){.loc = lex_location(lexer)};
  if (!(kernel->name = read_name(&r))) return lex_expected(lexer, "the name of a function");
  if (!read_signature(&r) || !lex_expect(lexer, "{")) return false;
  while (!lex_sees(lexer, "}") && !lex_sees(lexer, "return"))
    if (!read_statement(&r)) return false;
  return read_return(&r) && lex_expect(lexer, "}") && check_temporaries_are_read(&r) &&
         type_open_statements(&r.typer, kernel);
}
