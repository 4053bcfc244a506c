// Types flow up from names, and down into literals. `infer` leaves a term untyped if only literals decide it, and
// `settle` later gives it the type of its neighbour or its target.
#include "frontend/literals.h"
#include "frontend/notation/tree.h"
#include "sair/ir/spelling.h"

#include <math.h>

#define TYPE_ERROR(t, term, ...) diag_error((t)->context->diags, (term)->loc, __VA_ARGS__)

static bool infer(Typer *t, Term *term);
static bool settle(Typer *t, Term *term, const Type *type);

static const char *name_of(Typer *t, const Type *type) { return type_spelling(t->context, type); }

// The operands that have the type of an untyped term.
static int first_alike(const Term *term) {
  return term->kind == TERM_CHOICE ? 1 : term->kind == TERM_ACCESS ? term->count : 0;
}

static bool looks_like_float(const Term *term) {
  if (term->kind == TERM_LITERAL) return term->literal.is_float;
  if (term->kind == TERM_OPERATION && !term->operation.on_integers) return true;
  for (int i = first_alike(term); i < term->count; i++)
    if (looks_like_float(term->operands[i])) return true;
  return term->fallback && looks_like_float(term->fallback);
}

static const Type *default_type(Typer *t, const Term *term) {
  if (term->type) return term->type;
  return looks_like_float(term) ? t->default_float : type_index(t->context);
}

static bool settle_literal(Typer *t, Term *term, const Type *type) {
  Number number = term->literal;
  if (number.is_float && !type_is_float(type))
    return TYPE_ERROR(t, term, "this is a float, but %s is needed", name_of(t, type));
  if (number.is_hex && type_is_float(type))
    return TYPE_ERROR(t, term, "this is an integer, but %s is needed", name_of(t, type));
  number.is_float = type_is_float(type);
  if (!number.digits)
    term->bits = scalar_from_double(type, INFINITY);
  else if (!number_to_scalar(t->context, &number, type, &term->bits))
    return false;
  bool has_wrapped = !number.is_float && !number.is_hex && !number.negative && type->bits > 1 && term->bits < 0;
  return !has_wrapped || TYPE_ERROR(t, term, "this number does not fit in %s, which is signed", name_of(t, type));
}

static bool check_operation(Typer *t, const Term *term, const Type *type) {
  const Operation *operation = &term->operation;
  OpKind kind = type_is_float(type) ? operation->on_floats : operation->on_integers;
  if (!kind)
    return TYPE_ERROR(t, term, "'%s' needs %s, but has %s", operation->spelling,
                      type_is_float(type) ? "integers" : "floats", name_of(t, type));
  bool is_logical =
      kind == OP_ANDI || kind == OP_ORI || kind == OP_XORI || (kind == OP_CMPI && operation->int_predicate <= CMPI_NE);
  return type->bits > 1 || is_logical ||
         TYPE_ERROR(t, term, "'%s' needs numbers, but has truth values; convert them, as in 'i32(a < b)'",
                    operation->spelling);
}

static bool settle(Typer *t, Term *term, const Type *type) {
  if (term->type) return true;
  term->type = type;
  if (term->kind == TERM_LITERAL) return settle_literal(t, term, type);
  for (int i = first_alike(term); i < term->count; i++)
    if (!settle(t, term->operands[i], type)) return false;
  if (term->kind == TERM_ACCESS) return !term->fallback || settle(t, term->fallback, type);
  return term->kind == TERM_CHOICE || check_operation(t, term, type);
}

// The type that the operands share, if any has one.
static bool unify(Typer *t, const Term *term, const char *what, const Type **type) {
  *type = NULL;
  for (int i = first_alike(term); i < term->count; i++) {
    const Type *own = term->operands[i]->type;
    if (own && *type && own != *type)
      return TYPE_ERROR(t, term, "'%s' needs operands of one type, but has %s and %s; convert one, as in '%s(x)'", what,
                        name_of(t, *type), name_of(t, own), name_of(t, type_is_float(own) ? own : *type));
    if (own) *type = own;
  }
  return true;
}

static bool infer_operation(Typer *t, Term *term) {
  const Type *type;
  if (!unify(t, term, term->kind == TERM_CHOICE ? "?:" : term->operation.spelling, &type)) return false;
  bool compares = term->operation.on_integers == OP_CMPI;
  if (!type && !compares) return true;
  if (!settle(t, term, type ? type : default_type(t, term))) return false;
  if (compares) term->type = term->kind == TERM_REDUCTION ? type_index(t->context) : type_integer(t->context, 1);
  return true;
}

// The element of a temporary is unknown in its own statement, unless a typed `else` tells.
static bool infer_access(Typer *t, Term *term) {
  for (int i = 0; i < term->count; i++)
    if (!type_position(t, &term->operands[i])) return false;
  Term *fallback = term->fallback;
  if (fallback && !infer(t, fallback)) return false;
  const Type *type = term->array->element ? term->array->element : fallback ? fallback->type : NULL;
  if (!type) return true;
  return settle(t, term, type) && (!fallback || fallback->type == type ||
                                   TYPE_ERROR(t, fallback, "'%s' holds %s, but this is %s", term->array->name,
                                              name_of(t, type), name_of(t, fallback->type)));
}

static bool infer(Typer *t, Term *term) {
  if (term->kind == TERM_ACCESS) return infer_access(t, term);
  for (int i = 0; i < term->count; i++)
    if (!infer(t, term->operands[i])) return false;
  if (term->kind != TERM_CONVERSION) return !term->count || infer_operation(t, term);
  Term *operand = term->operands[0];
  bool takes_type = type_is_float(term->type) || (term->type->bits > 1 && !looks_like_float(operand));
  return settle(t, operand, takes_type ? term->type : default_type(t, operand));
}

bool type_position(Typer *t, Term **term) {
  const Type *index = type_index(t->context);
  Term *position = *term;
  if (!infer(t, position) || !settle(t, position, index)) return false;
  if (!type_is_integer(position->type))
    return TYPE_ERROR(t, position, "a subscript or bound must be an integer, but this is %s",
                      name_of(t, position->type));
  if (position->type == index) return true;
  Term conversion = {TERM_CONVERSION, position->loc, index, .count = 1,
                     .operands = ARENA_COPY(t->arena, Term *, term, 1)};
  *term = ARENA_COPY(t->arena, Term, &conversion, 1);
  return true;
}

static bool check_own_reads(Typer *t, const Term *term, const Array *array) {
  if (term->array == array && term->type != array->element)
    return TYPE_ERROR(t, term, "'%s' holds %s, but is used here as %s; give it a type, as in 'else %s(0)'", array->name,
                      name_of(t, array->element), name_of(t, term->type), name_of(t, array->element));
  for (int i = 0; i < term->count; i++)
    if (!check_own_reads(t, term->operands[i], array)) return false;
  const Index *index = term->index;
  for (int i = 0; i < term->index_count; i++, index = index->outer)
    if (!check_own_reads(t, index->lower, array) || !check_own_reads(t, index->upper, array)) return false;
  return !term->fallback || check_own_reads(t, term->fallback, array);
}

bool type_statement(Typer *t, Statement *statement) {
  Array *array = statement->target->array;
  Term *value = statement->value;
  if (!infer(t, value)) return false;
  if (!array->element) array->element = default_type(t, value);
  statement->target->type = array->element;
  if (!settle(t, value, array->element)) return false;
  if (value->type != array->element)
    return TYPE_ERROR(t, statement->target, "'%s' holds %s, but is given %s; convert it with '%s(...)'", array->name,
                      name_of(t, array->element), name_of(t, value->type), name_of(t, array->element));
  return check_own_reads(t, value, array);
}
