// The notation's arithmetic as `arith` and `math` ops. Most operations are one op, which the type's family selects.
#include "frontend/notation/operations.h"
#include "sair/dialects/dialects.h"

#include <math.h>

static int64_t largest_signed(const Type *type) { return (int64_t)(zero_extend(UINT64_MAX, type->bits) >> 1); }

// Moves a remainder that has the dividend's sign to the divisor's side of zero.
static Value *floor_remainder(Builder *b, Value *remainder, Value *divisor) {
  bool is_float = type_is_float(divisor->type);
  int below = is_float ? (int)CMPF_OLT : (int)CMPI_SLT, above = is_float ? (int)CMPF_OGT : (int)CMPI_SGT;
  Value *zero = build_constant(b, divisor->type, 0);
  Value *is_negative = build_compare(b, below, remainder, zero),
        *is_positive = build_compare(b, above, remainder, zero);
  Value *is_opposite = build_select(b, build_compare(b, below, divisor, zero), is_positive, is_negative);
  Value *moved = build_binary(b, is_float ? OP_ADDF : OP_ADDI, remainder, divisor);
  Value *floored = build_select(b, is_opposite, moved, remainder);
  return is_float ? build_binary(b, OP_COPYSIGN, floored, divisor) : floored;
}

// `math.ipowi` reads its exponent as signed. In w bits, powers from the w-th on repeat every 2^(w - 2), so an
// exponent's top bit can move down by one.
static Value *unsigned_exponent(Builder *b, Value *exponent) {
  int64_t largest = largest_signed(exponent->type);
  Value *moved = build_binary_int(b, OP_ANDI, build_binary_int(b, OP_SHRUI, exponent, 1), largest / 2 + 1);
  return build_binary(b, OP_ORI, build_binary_int(b, OP_ANDI, exponent, largest), moved);
}

static Value *integer_power(Builder *b, Family family, Value *base, Value *exponent) {
  if (family == FAMILY_UNSIGNED) return build_binary(b, OP_IPOWI, base, unsigned_exponent(b, exponent));
  build_check(b, CMPI_SGE, exponent, build_constant(b, exponent->type, 0),
              "'pow' of integers has the negative exponent {0}; convert them to floats");
  return build_binary(b, OP_IPOWI, base, exponent);
}

Value *emit_operation(Builder *b, const Operation *operation, const ScalarType *type, Value *const *operands,
                      int count) {
  Family family = type_family(type);
  OpKind kind = operation->kinds[family];
  if (family == FAMILY_COMPLEX || kind == OP_COMPLEX_CREATE)
    return build_complex_op(b, kind, operands[0], count > 1 ? operands[1] : NULL);
  if (operation_compares(operation)) return build_compare(b, operation->predicates[family], operands[0], operands[1]);
  if (kind == OP_SUBI && count == 1) return build_binary(b, kind, build_constant(b, type->ir, 0), operands[0]);
  if (kind == OP_ABSI && family == FAMILY_UNSIGNED) return operands[0];
  if (kind == OP_IPOWI) return integer_power(b, family, operands[0], operands[1]);
  Value *result = build_elementwise(b, kind, operands, count, type->ir, NULL);
  return operation->is_floored && family != FAMILY_UNSIGNED ? floor_remainder(b, result, operands[1]) : result;
}

// A truth value is 0 or 1, and any number but 0 is true.
Value *emit_conversion(Builder *b, Value *value, const ScalarType *from, const ScalarType *to) {
  bool is_float = type_is_float(from->ir);
  if (type_is_complex(from->ir) && to->ir->bits == 1)
    return build_complex_op(b, OP_COMPLEX_NEQ, value, build_constant(b, from->ir, 0));
  if (from != to && to->ir->bits == 1)
    return build_compare(b, is_float ? (int)CMPF_UNE : (int)CMPI_NE, value, build_constant(b, from->ir, 0));
  return build_conversion(b, value, to->ir,
                          from->ir->bits == 1 || type_family(is_float ? to : from) == FAMILY_UNSIGNED);
}

// An integer that is the greater, the better `x` is. Every NaN has the greatest, and the two zeros have the same.
// Comparing these takes a few more ops than comparing floats, but none of them waits for the previous element.
static Value *rank_float(Builder *b, Value *x, bool is_least_best) {
  const Type *type = type_integer(b->context, x->type->bits);
  Value *magnitude = build_binary_int(b, OP_ANDI, build_cast(b, OP_BITCAST, x, type), largest_signed(type));
  magnitude = build_binary_int(b, OP_MINSI, magnitude, scalar_from_double(x->type, INFINITY) + 1);
  Value *is_behind_zero = build_compare(b, is_least_best ? CMPF_OGT : CMPF_OLT, x, build_float(b, x->type, 0));
  return build_binary(b, OP_XORI, magnitude, build_cast(b, OP_EXTSI, is_behind_zero, type));
}

// What `argmax` or `argmin` starts from: a key that no element is worse than.
static Value *worst_key(Builder *b, const Operation *operation, const ScalarType *element) {
  Family family = type_family(element);
  const Type *type = family == FAMILY_FLOAT ? type_integer(b->context, element->ir->bits) : element->ir;
  switch (family == FAMILY_FLOAT ? CMPI_SGT : operation->predicates[family]) {
  case CMPI_SGT: return build_constant(b, type, ~largest_signed(type));
  case CMPI_SLT: return build_constant(b, type, largest_signed(type));
  case CMPI_UGT: return build_constant(b, type, 0);
  default: return build_constant(b, type, -1);
  }
}

Accumulators emit_identity(Builder *b, const Term *reduction, Value *start) {
  const ScalarType *element = reduction->operands[0]->type;
  const Operation *operation = &reduction->operation;
  if (reduces_to_position(reduction)) return (Accumulators){{worst_key(b, operation, element), start}, 2};
  const Type *type = element->ir;
  Scalar identity = 0;
  switch (operation->kinds[type_family(element)]) {
  case OP_MULI: identity = 1; break;
  case OP_MAXSI: identity = ~largest_signed(type); break;
  case OP_MINSI: identity = largest_signed(type); break;
  case OP_MINUI: identity = -1; break;
  case OP_MULF:
  case OP_COMPLEX_MUL: return (Accumulators){{build_float(b, type, 1)}, 1};
  case OP_MAXIMUMF: identity = scalar_from_double(type, -INFINITY); break;
  case OP_MINIMUMF: identity = scalar_from_double(type, INFINITY); break;
  default: break;
  }
  return (Accumulators){{build_constant(b, type, identity)}, 1};
}

Accumulators emit_accumulation(Builder *b, const Term *reduction, Accumulators so_far, Value *element) {
  const ScalarType *type = reduction->operands[0]->type;
  const Operation *operation = &reduction->operation;
  Value *best = so_far.values[0];
  if (!reduces_to_position(reduction))
    return (Accumulators){{emit_operation(b, operation, type, (Value *[]){best, element}, 2)}, 1};
  Family family = type_family(type);
  if (family == FAMILY_FLOAT) element = rank_float(b, element, operation->predicates[family] == CMPF_OLT);
  Value *wins = build_compare(b, family == FAMILY_FLOAT ? CMPI_SGT : operation->predicates[family], element, best);
  so_far.values[0] = build_select(b, wins, element, best);
  so_far.values[1] = build_select(b, wins, reduction->index->coordinate, so_far.values[1]);
  return so_far;
}
