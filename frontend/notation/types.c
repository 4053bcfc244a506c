// Types flow up from names, and down into literals. `infer` leaves a term untyped if only literals decide it, and
// `settle` later gives it the type of its neighbour or its target. What has neither is computed in 64 bits.
#include "frontend/notation/tree.h"
#include "sair/dialects/dialects.h"

#include <string.h>

#define TYPE_ERROR(t, loc, ...) diag_error((t)->context->diags, loc, __VA_ARGS__)

static bool infer(Typer *t, Term *term);
static bool settle(Typer *t, Term *term, const ScalarType *type);

static const ScalarType *named(const Typer *t, const char *name) { return scalar_type(t->context, name); }

// The operands that have the type of an untyped term.
static int first_alike(const Term *term) {
  return term->kind == TERM_CHOICE ? 1 : term->kind == TERM_ACCESS ? term->count : 0;
}

// What an untyped term holds, which hints at its type.
typedef enum {
  HOLDS_FLOAT = 1 << 0,         // A fraction, or a function of floats.
  HOLDS_BITS = 1 << 1,          // A hexadecimal number, or an operator on integers.
  HOLDS_NAMED_INTEGER = 1 << 2, // As `k` is after `k = 7`.
  HOLDS_OPERATION = 1 << 3,     // So it is more than a choice among literals.
  HOLDS_DIVISION = 1 << 4,
  HOLDS_REDUCTION = 1 << 5,
  HOLDS_FORMULA = 1 << 6, // Such as `exp`, which must give a literal what it gives an equal element.
  HOLDS_COMPLEX = 1 << 7,
} Hint;

static unsigned operation_hints(const Operation *operation) {
  const OpKind *kinds = operation->kinds;
  if (kinds[FAMILY_FLOAT] == OP_COMPLEX_CREATE || (kinds[FAMILY_COMPLEX] && !kinds[FAMILY_FLOAT]))
    return HOLDS_OPERATION | HOLDS_FLOAT | HOLDS_COMPLEX;
  return HOLDS_OPERATION | (kinds[FAMILY_SIGNED] ? 0 : HOLDS_FLOAT) | (kinds[FAMILY_FLOAT] ? 0 : HOLDS_BITS) |
         (kinds[FAMILY_FLOAT] == OP_DIVF ? HOLDS_DIVISION : 0) |
         (kind_has_formula(kinds[FAMILY_FLOAT]) ? HOLDS_FORMULA : 0);
}

static unsigned own_hints(const Term *term) {
  unsigned hints = 0;
  switch (term->kind) {
  case TERM_LITERAL:
    if (term->literal.is_float) return HOLDS_FLOAT;
    return (term->literal.is_hex ? HOLDS_BITS : 0) | (term->holds_name ? HOLDS_NAMED_INTEGER : 0);
  case TERM_ACCESS: return term->array->is_open ? HOLDS_FLOAT : 0;
  case TERM_OPERATION: return operation_hints(&term->operation);
  case TERM_REDUCTION: return HOLDS_OPERATION | HOLDS_REDUCTION;
  case TERM_CHAIN:
    for (int i = 1; i < term->count; i++) hints |= operation_hints(term->links[i - 1].operation);
    return hints;
  default: return 0;
  }
}

static unsigned hints_of(const Term *term) {
  unsigned hints = own_hints(term);
  for (int i = first_alike(term); i < term->count; i++) hints |= hints_of(term->operands[i]);
  return term->fallback ? hints | hints_of(term->fallback) : hints;
}

static const ScalarType *widest_type(const Typer *t, const Term *term) {
  unsigned hints = hints_of(term);
  return named(t, hints & HOLDS_COMPLEX ? "c128" : hints & HOLDS_FLOAT ? "f64" : "index");
}

static const ScalarType *part_of(const Typer *t, const ScalarType *complex) {
  return named(t, complex->ir->bits == 64 ? "f32" : "f64");
}

static bool makes_complex(const Term *term) { return term->operation.kinds[FAMILY_FLOAT] == OP_COMPLEX_CREATE; }

// `abs`, `re` and `im`.
static bool makes_real(const Term *term) {
  return op_infos[term->operation.kinds[FAMILY_COMPLEX]].types == TYPES_COMPLEX_TO_FLOAT;
}

static Term *converted(Typer *t, Term *operand, const ScalarType *type) {
  Term conversion = {TERM_CONVERSION,
                     operand->loc,
                     type,
                     .depth = operand->depth,
                     .count = 1,
                     .operands = ARENA_COPY(t->arena, Term *, &operand, 1),
                     .mentions = operand->mentions,
                     .holds_name = operand->holds_name};
  literal_fold(t->context, &conversion);
  return ARENA_COPY(t->arena, Term, &conversion, 1);
}

static bool is_product(const Term *term) {
  for (int i = 1; term->kind == TERM_CHAIN && i < term->count; i++)
    if (term->links[i - 1].operation->kinds[FAMILY_FLOAT] != OP_MULF) return false;
  return term->kind == TERM_CHAIN;
}

// A sum or product of 16-bit floats is rounded once, at its end:
//   sum[k](A[k] * B[k])   →   f16(sum[k](f32(A[k]) * f32(B[k])))
static void widen_reduction(Typer *t, Term *reduction) {
  const ScalarType *narrow = reduction->type, *wide = named(t, "f32");
  OpKind kind = reduction->operation.kinds[type_family(narrow)];
  if (narrow->ir->bits != 16 || (kind != OP_ADDF && kind != OP_MULF)) return;
  Term *element = reduction->operands[0];
  if (is_product(element)) {
    for (int i = 0; i < element->count; i++) element->operands[i] = converted(t, element->operands[i], wide);
    element->type = wide;
  } else {
    reduction->operands[0] = converted(t, element, wide);
  }
  reduction->type = wide;
  *reduction = *converted(t, ARENA_COPY(t->arena, Term, reduction, 1), narrow);
}

static bool check_operation(Typer *t, const Operation *operation, Location loc, const ScalarType *type) {
  OpKind kind = operation->kinds[type_family(type)];
  if (kind == OP_COMPLEX_CREATE && type->ir->bits == 16)
    return TYPE_ERROR(t, loc, "'complex' needs f32 or f64, but has %s; convert it with 'f32(...)'", type->name);
  if (!kind && type_is_complex(type->ir))
    return TYPE_ERROR(t, loc, "'%s' needs real numbers, but has %s; take 'abs(z)', 're(z)' or 'im(z)'",
                      operation->spelling, type->name);
  if (!kind)
    return TYPE_ERROR(t, loc, "'%s' needs %s, but has %s%s", operation->spelling,
                      operation->kinds[FAMILY_FLOAT]    ? "floats"
                      : operation->kinds[FAMILY_SIGNED] ? "integers"
                                                        : "complex numbers",
                      type->name,
                      operation->kinds[FAMILY_FLOAT]          ? "; convert it, as in 'f32(x)'"
                      : strcmp(operation->spelling, "^") == 0 ? "; a power is 'pow(x, y)'"
                                                              : "");
  bool is_logical = kind == OP_ANDI || kind == OP_ORI || kind == OP_XORI ||
                    (kind == OP_CMPI && operation->predicates[FAMILY_SIGNED] <= CMPI_NE);
  return type->ir->bits > 1 || is_logical ||
         TYPE_ERROR(t, loc, "'%s' needs numbers, but has truth values; convert them, as in 'i32(a < b)'",
                    operation->spelling);
}

// Types the operands of an operation, a chain, a choice or a reduction.
static bool settle_operands(Typer *t, Term *term, const ScalarType *type) {
  for (int i = first_alike(term); i < term->count; i++)
    if (!settle(t, term->operands[i], type)) return false;
  if (term->kind == TERM_CHOICE || term->kind == TERM_TABLE) return true;
  if (term->kind != TERM_CHAIN) return check_operation(t, &term->operation, term->loc, type);
  for (const Link *link = term->links; link < term->links + term->count - 1; link++)
    if (!check_operation(t, link->operation, link->loc, type)) return false;
  return true;
}

// The narrowest float type that holds both. `first` may be null.
static const ScalarType *wider_float(const Typer *t, const ScalarType *first, const ScalarType *second) {
  if (!first || first == second || first->ir->bits < second->ir->bits) return second;
  return first->ir->bits > second->ir->bits ? first : named(t, "f32");
}

// A temporary has no element yet while the ranges in its own statement are typed.
static bool settle_access(Typer *t, Term *access, const ScalarType *type) {
  Array *array = access->array;
  if (array->is_open && !type_is_float(type->ir))
    return TYPE_ERROR(t, access->loc, "'%s' holds floats, but %s is needed", array->name, type->name);
  if (array->is_open || !array->element) array->element = wider_float(t, array->element, type);
  access->type = type;
  return !access->fallback || settle(t, access->fallback, type);
}

// Arithmetic on literals is done in 64 bits. Then its result must fit, and is rounded once, as a literal is.
static bool settle_constant(Typer *t, Term *term, const ScalarType *type) {
  if (!settle(t, term, named(t, type_is_float(type->ir) ? "f64" : "index"))) return false;
  if (term->kind != TERM_LITERAL) { // It is a fault, such as `1 / 0`.
    *term = *converted(t, ARENA_COPY(t->arena, Term, term, 1), type);
    return true;
  }
  term->literal = literal_of(term);
  return literal_settle(t->context, term, type);
}

// The type of an operation whose operands have this one.
static const ScalarType *result_type(const Typer *t, const Term *term, const ScalarType *operands) {
  if (operation_compares(&term->operation)) return named(t, term->kind == TERM_REDUCTION ? "index" : "i1");
  if (!operands) return NULL;
  if (makes_complex(term)) return named(t, operands->ir->bits == 64 ? "c128" : "c64");
  return type_is_complex(operands->ir) && makes_real(term) ? part_of(t, operands) : operands;
}

static bool settle_operation(Typer *t, Term *term, const ScalarType *operands) {
  term->type = result_type(t, term, operands);
  if (!settle_operands(t, term, operands)) return false;
  if (operation_compares(&term->operation) || term->kind == TERM_TABLE) return true;
  if (term->kind == TERM_REDUCTION)
    widen_reduction(t, term);
  else
    literal_fold(t->context, term);
  return true;
}

// Real literals are computed as real, and then converted.
static bool settle_complex(Typer *t, Term *term, const ScalarType *type) {
  if (hints_of(term) & HOLDS_COMPLEX) return settle_operation(t, term, makes_complex(term) ? part_of(t, type) : type);
  if (!settle(t, term, part_of(t, type))) return false;
  *term = *converted(t, ARENA_COPY(t->arena, Term, term, 1), type);
  return true;
}

static bool settle(Typer *t, Term *term, const ScalarType *type) {
  if (term->type) return true;
  if (type_is_complex(type->ir)) return settle_complex(t, term, type);
  if (term->kind == TERM_LITERAL) return literal_settle(t->context, term, type);
  if (term->kind == TERM_ACCESS) return settle_access(t, term, type);
  if (makes_complex(term)) return TYPE_ERROR(t, term->loc, "this is a complex number, but %s is needed", type->name);
  unsigned foreign = HOLDS_BITS | HOLDS_COMPLEX | (type_is_float(type->ir) ? HOLDS_FORMULA : HOLDS_FLOAT);
  if (term->is_constant && type->ir->bits > 1 && type->ir->bits < 64 && !(hints_of(term) & foreign))
    return settle_constant(t, term, type);
  return settle_operation(t, term, type);
}

// Of two types that differ, the one to convert the other to.
static const ScalarType *richer_type(const ScalarType *first, const ScalarType *second) {
  if (type_is_integer(first->ir) && type_is_integer(second->ir))
    return second->ir->bits > first->ir->bits ? second : first;
  return type_family(first) > type_family(second) ? first : second;
}

// The type that the operands share, if any has one.
static bool unify(Typer *t, const Term *term, const ScalarType **type) {
  *type = NULL;
  for (int i = first_alike(term); i < term->count; i++) {
    const ScalarType *own = term->operands[i]->type;
    if (own && *type && own != *type) {
      Link link = term->kind == TERM_CHAIN ? term->links[i - 1] : (Link){&term->operation, term->loc};
      return TYPE_ERROR(t, link.loc, "'%s' needs operands of one type, but has %s and %s; convert one, as in '%s(x)'",
                        term->kind == TERM_CHOICE ? "?:" : link.operation->spelling, (*type)->name, own->name,
                        richer_type(*type, own)->name);
    }
    if (own) *type = own;
  }
  return true;
}

// The type of untyped operands, if what the term is used as cannot tell.
static const ScalarType *default_operands(const Typer *t, const Term *term) {
  bool is_lost = operation_compares(&term->operation) || (makes_real(term) && (hints_of(term) & HOLDS_COMPLEX));
  return is_lost ? widest_type(t, term) : NULL;
}

static bool infer_operation(Typer *t, Term *term) {
  const ScalarType *type;
  if (!unify(t, term, &type)) return false;
  if (!type) type = default_operands(t, term);
  return !type || settle_operation(t, term, type);
}

static const ScalarType *known_element(const Array *array) { return array->is_open ? NULL : array->element; }

static bool type_subscripts(Typer *t, Term *access) {
  for (int dim = 0; dim < access->count; dim++) {
    bool is_written_out = access->operands[dim]->kind == TERM_LITERAL && !access->operands[dim]->holds_name;
    if (!type_position(t, &access->operands[dim])) return false;
    const Invariant *size = access->array->dims[dim]->size;
    const Term *subscript = access->operands[dim];
    if (is_written_out && size && size->name && subscript->bits < 0 && !access->fallback)
      return TYPE_ERROR(t, subscript->loc,
                        "a negative subscript does not count from the end; write '%s - 1' for the last element",
                        size->name);
  }
  return true;
}

static bool infer_access(Typer *t, Term *term) {
  if (!type_subscripts(t, term)) return false;
  Term *fallback = term->fallback;
  if (fallback && !infer(t, fallback)) return false;
  const ScalarType *type = known_element(term->array);
  if (!type && fallback) type = fallback->type;
  if (!type) return true;
  return (term->type || settle_access(t, term, type)) &&
         (!fallback || fallback->type == type ||
          TYPE_ERROR(t, fallback->loc, "'%s' holds %s, but this is %s", term->array->name, type->name,
                     fallback->type->name));
}

// The type in which to compute an untyped term that is then converted. Only a choice among literals, which loses
// nothing by it, takes the narrow type itself:  i8(sum[k](X[k] > 0 ? 1 : 0) / 4)  counts in 64 bits.
static const ScalarType *type_before_conversion(const Typer *t, const Term *term, const ScalarType *to) {
  unsigned hints = hints_of(term);
  bool is_choice = !(hints & HOLDS_OPERATION);
  if (hints & HOLDS_COMPLEX) return named(t, "c128");
  if (type_is_complex(to->ir)) to = part_of(t, to);
  if (!type_is_float(to->ir)) {
    if (hints & HOLDS_FLOAT) return named(t, "f64");
    return to->ir->bits == 64 || (is_choice && to->ir->bits > 1 && !(hints & HOLDS_NAMED_INTEGER)) ? to
                                                                                                   : named(t, "index");
  }
  if (is_choice && !(hints & HOLDS_BITS)) return to;
  return named(t, hints & HOLDS_FLOAT || !(hints & (HOLDS_BITS | HOLDS_NAMED_INTEGER)) ? "f64" : "index");
}

static bool infer_conversion(Typer *t, Term *term) {
  Term *operand = term->operands[0];
  bool is_rounded_constant = operand->is_constant && type_is_float(term->type->ir);
  if (!operand->type && !settle(t, operand, type_before_conversion(t, operand, term->type))) return false;
  if (type_is_complex(operand->type->ir) && !type_is_complex(term->type->ir) && term->type->ir->bits > 1)
    return TYPE_ERROR(t, term->loc, "%s cannot be converted to %s; take 'abs(z)', 're(z)' or 'im(z)'",
                      operand->type->name, term->type->name);
  literal_fold(t->context, term);
  if (!is_rounded_constant || term->kind != TERM_LITERAL) return true;
  term->literal = literal_of(operand); // Unlike data, it must fit.
  return literal_settle(t->context, term, term->type);
}

// A temporary of float literals takes the first float type that it is assigned or passed as.
static void close_array(Array *array, const ScalarType *type) {
  if (!array->is_open || !type || !type_is_float(type->ir)) return;
  array->element = type;
  array->is_open = false;
}

static bool check_array_argument(Typer *t, const Term *call, const Term *argument, const Array *parameter) {
  Array *array = argument->array;
  close_array(array, parameter->element);
  return known_element(array) == parameter->element ||
         TYPE_ERROR(t, argument->loc, "'%s' holds %s, but the parameter '%s' of '%s' holds %s", array->name,
                    array->is_open ? "floats" : array->element->name, parameter->name, call->callee->name,
                    parameter->element->name);
}

static bool infer_call(Typer *t, Term *call) {
  for (int i = 0; i < call->count; i++) {
    const Parameter *parameter = &call->callee->parameters.items[i];
    Term *argument = call->operands[i];
    if (parameter->array) {
      if (!check_array_argument(t, call, argument, parameter->array)) return false;
      continue;
    }
    const ScalarType *type = parameter->scalar->type;
    if (!infer(t, argument) || !settle(t, argument, type)) return false;
    if (argument->type != type)
      return TYPE_ERROR(t, argument->loc,
                        "the parameter '%s' of '%s' is %s, but is given %s; convert it with '%s(...)'",
                        parameter->scalar->name, call->callee->name, type->name, argument->type->name, type->name);
  }
  return true;
}

bool type_term(Typer *t, Term *term) { return infer(t, term); }

static bool infer(Typer *t, Term *term) {
  if (term->kind == TERM_ACCESS) return infer_access(t, term);
  if (term->kind == TERM_CALL) return infer_call(t, term);
  for (int i = 0; i < term->count; i++)
    if (!infer(t, term->operands[i])) return false;
  return term->kind == TERM_CONVERSION ? infer_conversion(t, term) : !term->count || infer_operation(t, term);
}

bool type_position(Typer *t, Term **term) {
  Term *position = *term;
  const ScalarType *index = named(t, "index");
  if (!infer(t, position) || !settle(t, position, index)) return false;
  if (!type_is_integer(position->type->ir))
    return TYPE_ERROR(t, position->loc,
                      "a subscript or bound must be an integer, but this is %s; convert it with 'index(...)'",
                      position->type->name);
  if (position->type != index) *term = converted(t, position, index);
  return true;
}

// What `infer` will find, if anything. A temporary needs its type before that, for the reads in its own statement.
static const ScalarType *foresee(const Typer *t, const Term *term) {
  if (term->type) return term->type;
  if (term->kind == TERM_ACCESS)
    return known_element(term->array) || !term->fallback ? known_element(term->array) : foresee(t, term->fallback);
  const ScalarType *type = NULL;
  for (int i = first_alike(term); !type && i < term->count; i++) type = foresee(t, term->operands[i]);
  return result_type(t, term, type ? type : default_operands(t, term));
}

// `rate = 0.3` names a literal. `half = 1 / 2` does not: it is the `index` 0, which no float can be mistaken for.
static bool name_constant(Typer *t, Array *array, Term *value) {
  unsigned hints = hints_of(value);
  if ((hints & (HOLDS_DIVISION | HOLDS_FLOAT)) == HOLDS_DIVISION) return true;
  if ((hints & HOLDS_COMPLEX) || ((hints & HOLDS_FLOAT) && (hints & HOLDS_FORMULA))) return true;
  if (value->kind != TERM_LITERAL) {
    if (!settle(t, value, widest_type(t, value))) return false;
    if (value->kind != TERM_LITERAL) return true;
    value->literal = literal_of(value);
  }
  array->constant = value;
  return true;
}

// A count must not wrap or overflow in a narrow target before it is scaled down.
static bool needs_wider_count(const Term *value, const ScalarType *element) {
  unsigned hints = hints_of(value), foreign = type_is_float(element->ir) ? HOLDS_BITS : HOLDS_FLOAT;
  return element->ir->bits > 1 && element->ir->bits < 32 && (hints & HOLDS_REDUCTION) && !(hints & foreign);
}

static bool settle_value(Typer *t, Stmt *statement) {
  const Array *array = statement->target->array;
  const ScalarType *element = statement->target->type = array->element;
  Term *value = statement->value;
  if (statement->update && !check_operation(t, statement->update, statement->loc, element)) return false;
  if (!value->type && needs_wider_count(value, element)) {
    statement->value = converted(t, value, element);
    return settle(t, value, named(t, type_is_float(element->ir) ? "f64" : "index"));
  }
  if (!settle(t, value, element)) return false;
  bool loses_part = type_is_complex(value->type->ir) && !type_is_complex(element->ir);
  return value->type == element ||
         TYPE_ERROR(t, statement->loc, "'%s' holds %s, but is given %s; convert it with '%s(...)'", array->name,
                    element->name, value->type->name, loses_part ? "re" : element->name);
}

static void define_element(Typer *t, Array *array, const Term *value) {
  array->element = foresee(t, value);
  if (!array->element && (hints_of(value) & HOLDS_COMPLEX)) array->element = named(t, "c128");
  array->is_open = !array->element && (hints_of(value) & HOLDS_FLOAT);
  array->is_counted = !array->element && !array->is_open;
  if (array->is_counted) array->element = named(t, "index");
}

// After `total = 0`, the mistake in `total += X[k]` is the first statement's.
static bool check_counted(Typer *t, const Stmt *statement) {
  const Array *array = statement->target->array;
  const ScalarType *given = statement->value->type ? statement->value->type : widest_type(t, statement->value);
  if (!array->is_counted || given == array->element) return true;
  TYPE_ERROR(t, statement->loc,
             "'%s' starts from an integer literal, so it holds index, but is given %s; start it as in '%s(0)'",
             array->name, given->name, given->name);
  return diag_note(t->context->diags, array->loc, "'%s' starts here", array->name);
}

static bool type_assignment(Typer *t, Stmt *statement) {
  Array *array = statement->target->array;
  Term *value = statement->value;
  if (!infer(t, value)) return false;
  if (!statement->defines && !check_counted(t, statement)) return false;
  if (!statement->defines) close_array(array, value->type);
  statement->is_open = array->is_open;
  if (!array->is_open) return settle_value(t, statement);
  return !value->type ||
         TYPE_ERROR(t, statement->loc, "'%s' starts as a float, but is given %s; start it as '%s(0)', or convert this",
                    array->name, value->type->name, value->type->name);
}

bool type_statement(Typer *t, Stmt *statement) {
  Term *target = statement->target, *value = statement->value;
  Array *array = target->array;
  if (statement->defines && !array->element) {
    if (!array->rank && !array->is_reassigned && value->is_constant && !name_constant(t, array, value)) return false;
    if (array->constant) return true;
    define_element(t, array, value);
  }
  return type_subscripts(t, target) && type_assignment(t, statement);
}

// Backwards, since a statement's type is one in which it reads earlier ones.
bool type_open_statements(Typer *t, const Statements *statements) {
  for (int i = statements->count; i--;) {
    Stmt *statement = &statements->items[i];
    if (!type_open_statements(t, &statement->otherwise) || !type_open_statements(t, &statement->body)) return false;
    if (!statement->is_open) continue;
    Array *array = statement->target->array;
    close_array(array, array->element ? array->element : named(t, "f64"));
    if (!settle_value(t, statement)) return false;
  }
  return true;
}
