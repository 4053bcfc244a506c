// Gives each term a type, and each literal a value. Types flow up from names, and down into literals. `infer` leaves a
// term untyped if only literals decide its type, and `settle` later gives it the type of its neighbour or its target. A
// term that has neither is computed in 64 bits.
//   Y[i] = X[i] * (1.0 / 3)      `infer` finds f32 for X[i]; `settle` computes 1.0 / 3 in f64, and rounds it to f32
#include "frontend/notation/tree.h"

#include <math.h>
#include <string.h>

#define TYPE_ERROR(t, loc, ...) diag_error((t)->context->diags, loc, __VA_ARGS__)

static bool infer(Typer *t, Term *term);
static bool settle(Typer *t, Term *term, const ScalarType *type);

const ScalarType *scalar_type(Context *context, const char *name) {
  static const char *const unsigned_names[] = {"u8", "u16", "u32", "u64"};
  ScalarType type = {.ir = scalar_type_named(context, name)};
  for (int i = 0; i < COUNT_OF(unsigned_names); i++)
    if (strcmp(name, unsigned_names[i]) == 0) type.ir = type_integer(context, 8 << i);
  if (strcmp(name, "c64") == 0) type.ir = type_complex(context, type_float(context, TYPE_F32));
  if (strcmp(name, "c128") == 0) type.ir = type_complex(context, type_float(context, TYPE_F64));
  if (!type.ir) return NULL;
  type.name = intern_string(context, name);
  return intern_bytes(context, &type, sizeof type);
}

static const ScalarType *named(const Typer *t, const char *name) { return scalar_type(t->context, name); }

// Literals. A literal is kept as the number that was written, and is rounded once, when it gets a type.

bool literal_read(Lexer *lexer, Arena *arena, UntypedLiteral *literal) {
  NumberLiteral number;
  if (!lex_number(lexer, &number)) return false;
  *literal = (UntypedLiteral){.is_float = number.is_float, .is_hex = number.is_hex, .is_negative = number.negative};
  literal->is_huge = !number.is_float && !number_magnitude(&number, &literal->magnitude);
  if (number.is_hex) return true;
  literal->real = copysign(decimal_to_double(arena, number.digits, number.size), number.negative ? -1 : 1);
  return isfinite(literal->real) ||
         diag_error(lexer->context->diags, number.loc, "this number does not fit in any type; infinity is 'inf'");
}

// The number that a typed literal stands for. Its type is signed, or a float.
static UntypedLiteral literal_of(const Term *term) {
  Scalar bits = term->bits;
  if (type_is_float(term->type->ir))
    return (UntypedLiteral){.is_float = true, .real = scalar_to_double(term->type->ir, bits)};
  return (UntypedLiteral){
      .is_negative = bits < 0, .magnitude = bits < 0 ? -(uint64_t)bits : (uint64_t)bits, .real = (double)bits};
}

static bool settle_float(Diagnostics *diags, Term *term, const ScalarType *type) {
  const UntypedLiteral *literal = &term->literal;
  if (literal->is_hex) return diag_error(diags, term->loc, "this is an integer, but %s is needed", type->name);
  term->bits = scalar_from_double(type->ir, literal->real);
  double rounded = scalar_to_double(type->ir, term->bits);
  if (rounded == 0 && literal->real != 0)
    diag_warning(diags, term->loc, "this number is too small for %s, and rounds to 0", type->name);
  return !isfinite(literal->real) || isfinite(rounded) ||
         diag_error(diags, term->loc, "this number does not fit in %s; compute in a wider type, as in '%s(x)'",
                    type->name, isfinite((float)literal->real) ? "f32" : "f64");
}

// A hexadecimal number gives the bits, so it may set the sign of a signed type.
static bool settle_integer(Diagnostics *diags, Term *term, const ScalarType *type) {
  const UntypedLiteral *literal = &term->literal;
  if (literal->is_float) return diag_error(diags, term->loc, "this is a float, but %s is needed", type->name);
  int bits = type->ir->bits;
  bool is_unsigned = type_family(type) == FAMILY_UNSIGNED;
  uint64_t all_ones = zero_extend(UINT64_MAX, bits), magnitude = literal->magnitude;
  uint64_t most = literal->is_negative                          ? (is_unsigned ? 0 : all_ones / 2 + 1)
                  : is_unsigned || literal->is_hex || bits == 1 ? all_ones
                                                                : all_ones / 2;
  term->bits = sign_extend(literal->is_negative ? -magnitude : magnitude, bits);
  if (!literal->is_huge && magnitude <= most) return true;
  const char *reason = literal->is_negative ? (is_unsigned ? ", which is unsigned" : "")
                                            : (!literal->is_huge && magnitude <= all_ones ? ", which is signed" : "");
  return diag_error(diags, term->loc, "this number does not fit in %s%s", type->name, reason);
}

// Sets the `bits` of a literal to its value in `type`. It is an error if the type cannot hold it.
static bool literal_settle(Context *context, Term *term, const ScalarType *type) {
  term->type = type;
  return type_is_float(type->ir) ? settle_float(context->diags, term, type)
                                 : settle_integer(context->diags, term, type);
}

static Value *build_operand(Builder *b, const Term *term, int i) {
  return build_constant(b, term->operands[i]->type->ir, term->operands[i]->bits);
}

static Value *build_on_literals(Builder *b, const Term *term) {
  const ScalarType *type = term->operands[0]->type;
  Value *operands[3] = {build_operand(b, term, 0)};
  if (term->kind == TERM_CONVERSION) return emit_conversion(b, operands[0], type, term->type);
  if (term->kind == TERM_CHOICE) return build_operand(b, term, term->operands[0]->bits ? 1 : 2);
  for (int i = 1; i < term->count; i++) {
    operands[term->links ? 1 : i] = build_operand(b, term, i);
    if (term->links) operands[0] = emit_operation(b, term->links[i - 1].operation, type, operands, 2);
  }
  return term->links ? operands[0] : emit_operation(b, &term->operation, type, operands, term->count);
}

// Turns a typed operation on literals into a literal, unless it would fault. It builds the ops in a scratch block,
// where the builder folds them, so the term means just what it would mean at run time.
static void literal_fold(Context *context, Term *term) {
  if (type_is_complex(term->type->ir)) return;
  for (int i = 0; i < term->count; i++)
    if (term->operands[i]->kind != TERM_LITERAL) return;
  Region nowhere = {0};
  Builder b = builder_at_end(context, block_append(context, &nowhere), term->loc);
  Value *value = build_on_literals(&b, term);
  FOR_EACH_OP (op, b.block)
    if (op->kind != OP_CONSTANT) return;
  *term = (Term){TERM_LITERAL, term->loc, term->type, .holds_name = term->holds_name};
  value_constant(value, &term->bits);
}

// Hints

// The first of the operands that have the term's own type. The condition of a choice, and subscripts, do not.
static int first_same_typed(const Term *term) {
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
} TypeHint;

static unsigned operation_hints(const Operation *operation) {
  const OpKind *kinds = operation->overloads->kinds;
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
  for (int i = first_same_typed(term); i < term->count; i++) hints |= hints_of(term->operands[i]);
  return term->fallback ? hints | hints_of(term->fallback) : hints;
}

static const ScalarType *widest_type(const Typer *t, const Term *term) {
  unsigned hints = hints_of(term);
  return named(t, hints & HOLDS_COMPLEX ? "c128" : hints & HOLDS_FLOAT ? "f64" : "index");
}

// Settling: from the context down

static const ScalarType *part_of(const Typer *t, const ScalarType *complex) {
  return named(t, complex->ir->bits == 64 ? "f32" : "f64");
}

static bool makes_complex(const Term *term) {
  return operation_kind(&term->operation, FAMILY_FLOAT) == OP_COMPLEX_CREATE;
}

// Whether the operation takes a complex number to a real one, as `abs`, `re` and `im` do.
static bool makes_real(const Term *term) {
  return op_infos[operation_kind(&term->operation, FAMILY_COMPLEX)].types == TYPES_COMPLEX_TO_FLOAT;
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
    if (operation_kind(term->links[i - 1].operation, FAMILY_FLOAT) != OP_MULF) return false;
  return term->kind == TERM_CHAIN;
}

// A sum or product of 16-bit floats is rounded once, at its end:
//   sum[k](A[k] * B[k])   →   f16(sum[k](f32(A[k]) * f32(B[k])))
static void widen_reduction(Typer *t, Term *reduction) {
  const ScalarType *narrow = reduction->type, *wide = named(t, "f32");
  OpKind kind = operation_kind(&reduction->operation, type_family(narrow));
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

// Refuses an operation that is not defined on operands of this type.
static bool check_operation(Typer *t, const Operation *operation, Location loc, const ScalarType *type) {
  OpKind kind = operation_kind(operation, type_family(type));
  if (kind == OP_COMPLEX_CREATE && type->ir->bits == 16)
    return TYPE_ERROR(t, loc, "'complex' needs f32 or f64, but has %s; convert it with 'f32(...)'", type->name);
  if (!kind && type_is_complex(type->ir))
    return TYPE_ERROR(t, loc, "'%s' needs real numbers, but has %s; take 'abs(z)', 're(z)' or 'im(z)'",
                      operation->spelling, type->name);
  if (!kind)
    return TYPE_ERROR(t, loc, "'%s' needs %s, but has %s%s", operation->spelling,
                      operation_kind(operation, FAMILY_FLOAT)    ? "floats"
                      : operation_kind(operation, FAMILY_SIGNED) ? "integers"
                                                                 : "complex numbers",
                      type->name,
                      operation_kind(operation, FAMILY_FLOAT) ? "; convert it, as in 'f32(x)'"
                      : strcmp(operation->spelling, "^") == 0 ? "; a power is 'pow(x, y)'"
                                                              : "");
  bool is_logical = kind == OP_ANDI || kind == OP_ORI || kind == OP_XORI ||
                    (kind == OP_CMPI && operation->overloads->predicates[FAMILY_SIGNED] <= CMPI_NE);
  return type->ir->bits > 1 || is_logical ||
         TYPE_ERROR(t, loc, "'%s' needs numbers, but has truth values; convert them, as in 'i32(a < b)'",
                    operation->spelling);
}

// Types the operands of an operation, a chain, a choice or a reduction.
static bool settle_operands(Typer *t, Term *term, const ScalarType *type) {
  for (int i = first_same_typed(term); i < term->count; i++)
    if (!settle(t, term->operands[i], type)) return false;
  if (term->kind == TERM_CHOICE || term->kind == TERM_TABLE) return true;
  if (term->kind != TERM_CHAIN) return check_operation(t, &term->operation, term->loc, type);
  for (const ChainLink *link = term->links; link < term->links + term->count - 1; link++)
    if (!check_operation(t, link->operation, link->loc, type)) return false;
  return true;
}

// The narrowest float type that holds both. `first` may be null.
static const ScalarType *wider_float(const Typer *t, const ScalarType *first, const ScalarType *second) {
  if (!first || first == second || first->ir->bits < second->ir->bits) return second;
  return first->ir->bits > second->ir->bits ? first : named(t, "f32");
}

// An open temporary widens to the type of each read. While the ranges in its own statement are typed, a temporary has
// no element at all.
static bool settle_access(Typer *t, Term *access, const ScalarType *type) {
  ArrayDecl *array = access->array;
  if (array->is_open && !type_is_float(type->ir))
    return TYPE_ERROR(t, access->loc, "'%s' holds floats, but %s is needed", array->name, type->name);
  if (array->is_open || !array->element) array->element = wider_float(t, array->element, type);
  access->type = type;
  return !access->fallback || settle(t, access->fallback, type);
}

// Arithmetic on literals is done in 64 bits. Then its result must fit, and is rounded once, as a literal is.
static bool settle_constant(Typer *t, Term *term, const ScalarType *type) {
  if (!settle(t, term, named(t, type_is_float(type->ir) ? "f64" : "index"))) return false;
  if (term->kind != TERM_LITERAL) { // It did not fold, so it is a fault such as `1 / 0`.
    *term = *converted(t, ARENA_COPY(t->arena, Term, term, 1), type);
    return true;
  }
  term->literal = literal_of(term);
  return literal_settle(t->context, term, type);
}

// The type of an operation whose operands have the type `operands`, which may be null.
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

// Gives `type` to a term that has none.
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

// Inference: from the names up

// Of two types that differ, the one that a message suggests converting to.
static const ScalarType *richer_type(const ScalarType *first, const ScalarType *second) {
  if (type_is_integer(first->ir) && type_is_integer(second->ir))
    return second->ir->bits > first->ir->bits ? second : first;
  return type_family(first) > type_family(second) ? first : second;
}

// Finds the type that the operands share. It is null if none of them has a type.
static bool unify(Typer *t, const Term *term, const ScalarType **type) {
  *type = NULL;
  for (int i = first_same_typed(term); i < term->count; i++) {
    const ScalarType *own = term->operands[i]->type;
    if (own && *type && own != *type) {
      ChainLink link = term->kind == TERM_CHAIN ? term->links[i - 1] : (ChainLink){&term->operation, term->loc};
      return TYPE_ERROR(t, link.loc, "'%s' needs operands of one type, but has %s and %s; convert one, as in '%s(x)'",
                        term->kind == TERM_CHOICE ? "?:" : link.operation->spelling, (*type)->name, own->name,
                        richer_type(*type, own)->name);
    }
    if (own) *type = own;
  }
  return true;
}

// The type of untyped operands, where the type of the result says nothing about them, as for a comparison. Else null.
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

static const ScalarType *known_element(const ArrayDecl *array) { return array->is_open ? NULL : array->element; }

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

// An open temporary takes the first float type that it is assigned or passed as.
static void close_array(ArrayDecl *array, const ScalarType *type) {
  if (!array->is_open || !type || !type_is_float(type->ir)) return;
  array->element = type;
  array->is_open = false;
}

static bool check_array_argument(Typer *t, const Term *call, const Term *argument, const ArrayDecl *parameter) {
  ArrayDecl *array = argument->array;
  close_array(array, parameter->element);
  return known_element(array) == parameter->element ||
         TYPE_ERROR(t, argument->loc, "'%s' holds %s, but the parameter '%s' of '%s' holds %s", array->name,
                    array->is_open ? "floats" : array->element->name, parameter->name, call->callee->name,
                    parameter->element->name);
}

static bool infer_call(Typer *t, Term *call) {
  for (int i = 0; i < call->count; i++) {
    const DefParameter *parameter = &call->callee->parameters.items[i];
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

// Types all parts of the term that a name decides.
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

// Statements

// The type that `infer` will find, or null. A temporary needs its type before that, for the reads in its own statement.
static const ScalarType *predict_type(const Typer *t, const Term *term) {
  if (term->type) return term->type;
  if (term->kind == TERM_ACCESS)
    return known_element(term->array) || !term->fallback ? known_element(term->array) : predict_type(t, term->fallback);
  const ScalarType *type = NULL;
  for (int i = first_same_typed(term); !type && i < term->count; i++) type = predict_type(t, term->operands[i]);
  return result_type(t, term, type ? type : default_operands(t, term));
}

// Makes a scalar a name for its literal value, as in `rate = 0.3`. `half = 1 / 2` stays a variable of type `index`, so
// that its 0 is never taken for a float.
static bool name_constant(Typer *t, ArrayDecl *array, Term *value) {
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
  const ArrayDecl *array = statement->target->array;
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

// Chooses the element of a temporary from its first value.
static void define_element(Typer *t, ArrayDecl *array, const Term *value) {
  array->element = predict_type(t, value);
  if (!array->element && (hints_of(value) & HOLDS_COMPLEX)) array->element = named(t, "c128");
  array->is_open = !array->element && (hints_of(value) & HOLDS_FLOAT);
  array->is_counted = !array->element && !array->is_open;
  if (array->is_counted) array->element = named(t, "index");
}

// After `total = 0`, the mistake in `total += X[k]` is the first statement's.
static bool check_counted(Typer *t, const Stmt *statement) {
  const ArrayDecl *array = statement->target->array;
  const ScalarType *given = statement->value->type ? statement->value->type : widest_type(t, statement->value);
  if (!array->is_counted || given == array->element) return true;
  TYPE_ERROR(t, statement->loc,
             "'%s' starts from an integer literal, so it holds index, but is given %s; start it as in '%s(0)'",
             array->name, given->name, given->name);
  return diag_note(t->context->diags, array->loc, "'%s' starts here", array->name);
}

static bool type_assignment(Typer *t, Stmt *statement) {
  ArrayDecl *array = statement->target->array;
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
  ArrayDecl *array = target->array;
  if (statement->defines && !array->element) {
    if (!array->rank && !array->is_reassigned && value->is_constant && !name_constant(t, array, value)) return false;
    if (array->constant) return true;
    define_element(t, array, value);
  }
  return type_subscripts(t, target) && type_assignment(t, statement);
}

// Goes backwards, since typing a statement settles its reads of earlier temporaries, which may widen those.
bool type_open_statements(Typer *t, const StmtList *statements) {
  for (int i = statements->count; i--;) {
    Stmt *statement = &statements->items[i];
    if (!type_open_statements(t, &statement->otherwise) || !type_open_statements(t, &statement->body)) return false;
    if (!statement->is_open) continue;
    ArrayDecl *array = statement->target->array;
    close_array(array, array->element ? array->element : named(t, "f64"));
    if (!settle_value(t, statement)) return false;
  }
  return true;
}
