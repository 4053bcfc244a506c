// Parameters, their sizes, and the types of results.
//   (steps: index, X: f32[n, 3], Y: f32[(n + 1) / 2]) -> (f32, index)
#include "frontend/notation/reader.h"

static bool read_type(Reader *r, const ScalarType **type) {
  Lexer start = *r->lexer;
  const char *name = read_name(r);
  *type = name ? scalar_type(r->context, name) : NULL;
  return *type || lex_expected(&start, "a type such as 'f32', 'i32', 'u8' or 'index'");
}

static Invariant *declare_invariant(Reader *r, const char *name, const ScalarType *type, Location loc) {
  Invariant *invariant = ARENA_NEW(r->arena, Invariant, 1);
  *invariant = (Invariant){.name = name, .loc = loc, .type = type};
  map_put(&r->invariants, name, invariant);
  return invariant;
}

Invariant *size_named(Reader *r, const char *name, Location loc) {
  Invariant *size = map_get(&r->invariants, name);
  if (size) return size;
  VEC_PUSH(r->arena, &r->sizes, size = declare_invariant(r, name, scalar_type(r->context, "index"), loc));
  size->is_mentioned = r->declaring == DECLARING_SIZES;
  return size;
}

static bool read_named_size(Reader *r, Invariant **size) {
  Location loc = lex_location(r->lexer);
  const char *name = read_name(r);
  *size = size_named(r, name, loc);
  (*size)->is_size = true;
  return (!map_get(&r->arrays, name) && (*size)->type == scalar_type(r->context, "index")) ||
         READ_ERROR(r, loc, "'%s' cannot be a size, since it is a parameter of another type than 'index'", name);
}

static bool check_formula(Reader *r, const Term *term) {
  if (term->kind == TERM_ACCESS || term->kind == TERM_REDUCTION || term->kind == TERM_CALL ||
      (term->type && !type_is_integer(term->type->ir)))
    return READ_ERROR(r, term->loc, "a size may only compute with other sizes, 'index' parameters and integers");
  for (int i = 0; i < term->count; i++)
    if (!check_formula(r, term->operands[i])) return false;
  return true;
}

// The tokens from `lexer` up to `end`, with one blank for each gap.
static const char *spell_formula(Lexer lexer, const char *end) {
  Text text = {.arena = lexer.context->arena};
  for (; lexer.at < end; lex_advance(&lexer, 1))
    text_printf(&text, "%s%c", text.size && lexer.at != lexer.previous_end ? " " : "", *lexer.at);
  return intern_string(lexer.context, text_string(&text));
}

static bool read_size(Reader *r, Invariant **size) {
  Lexer start = *r->lexer;
  if (sees_name_before(r->lexer, ",") || sees_name_before(r->lexer, "]")) return read_named_size(r, size);
  if (lex_sees(r->lexer, "?") || lex_sees(r->lexer, ":"))
    return lex_expected(r->lexer, "a size: a name such as 'n', a number, or a formula");
  Term *formula;
  r->declaring = DECLARING_SIZES;
  if (!read_term(r, &formula) || !check_formula(r, formula) || !type_position(&r->typer, &formula)) return false;
  r->declaring = DECLARING_NOTHING;
  if (formula->kind == TERM_LITERAL)
    return formula->bits >= 0 ? !!(*size = number_as_size(r, formula->bits))
                              : READ_ERROR(r, lex_location(&start), "a size cannot be negative");
  const char *spelling = spell_formula(start, r->lexer->at);
  *size = map_get(&r->invariants, spelling);
  if (!*size) *size = declare_invariant(r, spelling, formula->type, lex_location(&start));
  (*size)->formula = formula;
  (*size)->is_size = true;
  return true;
}

static bool read_sizes(Reader *r, Array *array) {
  int64_t bytes = type_bytes(array->element->ir);
  open_bracket(r, "[");
  for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
    Invariant *size = NULL;
    if (array->rank == MAX_RANK) return READ_ERROR(r, array->loc, "an array can have at most %d dimensions", MAX_RANK);
    if (!read_size(r, &size)) return false;
    if (size->number && __builtin_mul_overflow(bytes, size->number, &bytes))
      return READ_ERROR(r, array->loc, "the size of '%s' in bytes does not fit in 64 bits", array->name);
    array->dims[array->rank++] = plain_dimension(r, size);
  }
  return close_bracket(r, "]");
}

// `places` holds where the earlier parameters stand in the text, by name.
static bool read_parameter(Reader *r, Map *places) {
  Parameter parameter = {.loc = lex_location(r->lexer)};
  const char *place = r->lexer->at, *name = read_name(r);
  const ScalarType *type;
  if (!name) return lex_expected(r->lexer, "the name of a parameter");
  if (!lex_accept(r->lexer, ":"))
    return lex_expected(r->lexer,
                        arena_printf(r->arena, "':' and a type, as in '%s: f32' or '%s: f32[n]'", name, name));
  if (!read_type(r, &type)) return false;

  // An `index` may be the size of an earlier array.
  Invariant *size = map_get(&r->invariants, name);
  if (map_get(places, name) || (size && (type != size->type || lex_sees(r->lexer, "["))))
    return READ_ERROR(r, parameter.loc, "'%s' is declared twice", name);
  map_put(places, name, place);
  if (lex_sees(r->lexer, "[")) {
    parameter.array = ARENA_NEW(r->arena, Array, 1);
    *parameter.array = (Array){.name = name, .loc = parameter.loc, .element = type, .is_parameter = true};
    map_put(&r->arrays, name, parameter.array);
    if (!read_sizes(r, parameter.array)) return false;
  } else {
    parameter.scalar = size ? size : declare_invariant(r, name, type, parameter.loc);
    parameter.scalar->is_parameter = true;
  }
  VEC_PUSH(r->arena, &r->kernel->parameters, parameter);
  return true;
}

static bool check_sizes_have_values(Reader *r) {
  VEC_EACH (size, r->sizes) {
    const char *name = (*size)->name;
    if (!(*size)->is_size && !(*size)->is_parameter)
      return READ_ERROR(r, (*size)->loc, "nothing gives '%s' a value; use it as a size by itself, or add '%s: index'",
                        name, name);
  }
  return true;
}

// A scalar parameter that is assigned is a variable, which starts from the argument.
static bool copy_assigned_scalars(Reader *r, const Map *places) {
  VEC_EACH (parameter, r->kernel->parameters) {
    Invariant *scalar = parameter->scalar;
    if (!scalar || !map_get(&r->file->reassigned, map_get(places, scalar->name))) continue;
    Array *copy = declare_temporary(r, scalar->name, parameter->loc);
    copy->is_reassigned = scalar->is_mentioned = true;
    if (!add_definition(r, copy, term_of_invariant(r, scalar, parameter->loc), &r->kernel->statements)) return false;
  }
  return true;
}

bool read_signature(Reader *r) {
  Map places = {.arena = r->arena};
  if (!lex_expect(r->lexer, "(")) return false;
  for (bool more = !lex_sees(r->lexer, ")"); more; more = lex_accept(r->lexer, ",") && !lex_sees(r->lexer, ")"))
    if (!read_parameter(r, &places)) return false;
  if (!lex_expect(r->lexer, ")") || !check_sizes_have_values(r) || !copy_assigned_scalars(r, &places)) return false;
  if (!lex_accept(r->lexer, "->")) return true;
  bool is_list = lex_accept(r->lexer, "(");
  do {
    const ScalarType *type;
    if (!read_type(r, &type)) return false;
    if (lex_sees(r->lexer, "["))
      return READ_ERROR(r, lex_location(r->lexer), "a result is a scalar; make an array a parameter, and assign it");
    VEC_PUSH(r->arena, &r->kernel->result_types, type);
  } while (lex_accept(r->lexer, ","));
  return !is_list || lex_expect(r->lexer, ")");
}
