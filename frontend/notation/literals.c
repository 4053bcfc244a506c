// The values of literals. A literal is kept as the number that was written, and is rounded once, when it gets a type.
#include "frontend/notation/operations.h"
#include "sair/ir/ir.h"

#include <math.h>

bool literal_read(Lexer *lexer, Arena *arena, Literal *literal) {
  Number number;
  if (!lex_number(lexer, &number)) return false;
  *literal = (Literal){.is_float = number.is_float, .is_hex = number.is_hex, .is_negative = number.negative};
  literal->is_huge = !number.is_float && !number_magnitude(&number, &literal->magnitude);
  if (number.is_hex) return true;
  literal->real = copysign(decimal_to_double(arena, number.digits, number.size), number.negative ? -1 : 1);
  return isfinite(literal->real) ||
         diag_error(lexer->context->diags, number.loc, "this number does not fit in any type; infinity is 'inf'");
}

Literal literal_of(const Term *term) {
  Scalar bits = term->bits;
  if (type_is_float(term->type->ir)) return (Literal){.is_float = true, .real = scalar_to_double(term->type->ir, bits)};
  return (Literal){
      .is_negative = bits < 0, .magnitude = bits < 0 ? -(uint64_t)bits : (uint64_t)bits, .real = (double)bits};
}

static bool settle_float(Diagnostics *diags, Term *term, const ScalarType *type) {
  const Literal *literal = &term->literal;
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
  const Literal *literal = &term->literal;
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

bool literal_settle(Context *context, Term *term, const ScalarType *type) {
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

// The builder folds as it builds, so the term means here just what it would mean at run time.
void literal_fold(Context *context, Term *term) {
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
