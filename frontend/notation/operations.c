// The notation's operators, functions and reductions: how they are spelled, and the ops that they become. Most are one
// op, which sair/dialects/arithmetic.h selects by the operands' type. Every op of `math` is a function under its own
// name, and needs no row here.
#include "frontend/notation/tree.h"

#include <math.h>
#include <string.h>

// Spellings

#define NONE OP_UNREGISTERED
#define SHARED(name) .overloads = &scalar_overloads[SCALAR_##name]
// The ops for signed integers, unsigned integers, floats and complex numbers.
#define OWN(...)                    \
  .overloads = &(const Overloads) { \
    .kinds = { __VA_ARGS__ }        \
  }

// clang-format off
const Infix infixes[] = {
    {{.spelling = "||"}, 1},   {{.spelling = "&&"}, 2},
    {{"|",  SHARED(OR)},  3},  {{"^",  SHARED(XOR)}, 4},  {{"&", SHARED(AND)}, 5},
    {{"==", SHARED(EQ)},  6},  {{"!=", SHARED(NE)},  6},
    {{"<<", SHARED(SHL)}, 8},  {{">>", SHARED(SHR)}, 8},
    {{"<=", SHARED(LE)},  7},  {{">=", SHARED(GE)},  7},  {{"<", SHARED(LT)},  7},  {{">", SHARED(GT)}, 7},
    {{"+",  SHARED(ADD)}, 9},  {{"-",  SHARED(SUB)}, 9},
    {{"*",  SHARED(MUL)}, 10}, {{"/",  SHARED(DIV)}, 10}, {{"%", SHARED(REM)}, 10},
    {{0}, 0},
};
// clang-format on

const Operation negation = {"-", OWN(OP_SUBI, OP_SUBI, OP_NEGF, OP_COMPLEX_NEG)};
// `clamp(x, low, high)` is `clamp_high(clamp_low(x, low), high)`.
const Operation clamp_low = {"clamp", SHARED(MAX)}, clamp_high = {"clamp", SHARED(MIN)};

static const Operation functions[] = {
    {"max", SHARED(MAX)},
    {"min", SHARED(MIN)},
    {"pow", SHARED(POW)},
    {"mod", SHARED(REM), .is_floored = true},
    {"abs", OWN(OP_ABSI, OP_ABSI, OP_ABSF, OP_COMPLEX_ABS)},
    {"complex", OWN(NONE, NONE, OP_COMPLEX_CREATE)},
    {"re", OWN(NONE, NONE, NONE, OP_COMPLEX_RE)},
    {"im", OWN(NONE, NONE, NONE, OP_COMPLEX_IM)},
    {"conj", OWN(NONE, NONE, NONE, OP_COMPLEX_CONJ)},
};

// A reduction by a comparison gives the position of the element that wins it.
static const Operation reductions[] = {
    {"sum", SHARED(ADD)}, {"prod", SHARED(MUL)},  {"max", SHARED(MAX)},
    {"min", SHARED(MIN)}, {"argmax", SHARED(GT)}, {"argmin", SHARED(LT)},
};

static const Operation *find_operation(const Operation *table, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (strcmp(table[i].spelling, name) == 0) return &table[i];
  return NULL;
}

const Operation *find_function(Arena *arena, const char *name) {
  if (strcmp(name, "clamp") == 0) return &clamp_high;
  const Operation *listed = find_operation(functions, COUNT_OF(functions), name);
  Overloads overloads;
  if (listed || !find_math_overloads(name, &overloads)) return listed;
  Operation function = {name, .overloads = ARENA_COPY(arena, Overloads, &overloads, 1)};
  return ARENA_COPY(arena, Operation, &function, 1);
}

const Operation *find_reduction(const char *name) { return find_operation(reductions, COUNT_OF(reductions), name); }

const Operation *find_update(const char *spelling) {
  for (const Infix *infix = infixes; infix->precedence; infix++)
    if (strcmp(infix->operation.spelling, spelling) == 0) return &infix->operation;
  return find_operation(functions, COUNT_OF(functions), spelling);
}

// Operators and functions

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

static Value *integer_power(Builder *b, ScalarFamily family, Value *base, Value *exponent) {
  if (family == FAMILY_UNSIGNED) return build_binary(b, OP_IPOWI, base, unsigned_exponent(b, exponent));
  build_check(b, CMPI_SGE, exponent, build_constant(b, exponent->type, 0),
              "'pow' of integers has the negative exponent {0}; convert them to floats");
  return build_binary(b, OP_IPOWI, base, exponent);
}

Value *emit_operation(Builder *b, const Operation *operation, const ScalarType *type, Value *const *operands,
                      int count) {
  ScalarFamily family = type_family(type);
  OpKind kind = operation_kind(operation, family);
  if (family == FAMILY_COMPLEX || kind == OP_COMPLEX_CREATE)
    return build_complex_op(b, kind, operands[0], count > 1 ? operands[1] : NULL);
  if (operation_compares(operation))
    return build_compare(b, operation->overloads->predicates[family], operands[0], operands[1]);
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

// Reductions

// Maps a float to an integer key that is greater when `x` is better. Every NaN has the greatest key, and the two zeros
// have the same. Comparing keys takes a few more ops than comparing floats, but none of those ops waits for the
// previous element.
static Value *rank_float(Builder *b, Value *x, bool is_least_best) {
  const Type *type = type_integer(b->context, x->type->bits);
  Value *magnitude = build_binary_int(b, OP_ANDI, build_cast(b, OP_BITCAST, x, type), largest_signed(type));
  magnitude = build_binary_int(b, OP_MINSI, magnitude, scalar_from_double(x->type, INFINITY) + 1);
  Value *is_behind_zero = build_compare(b, is_least_best ? CMPF_OGT : CMPF_OLT, x, build_float(b, x->type, 0));
  return build_binary(b, OP_XORI, magnitude, build_cast(b, OP_EXTSI, is_behind_zero, type));
}

// What `argmax` or `argmin` starts from: a key that no element is worse than.
static Value *worst_key(Builder *b, const Operation *operation, const ScalarType *element) {
  ScalarFamily family = type_family(element);
  const Type *type = family == FAMILY_FLOAT ? type_integer(b->context, element->ir->bits) : element->ir;
  ScalarOperator best = operation->overloads == &scalar_overloads[SCALAR_GT] ? SCALAR_MAX : SCALAR_MIN;
  OpKind combiner = family == FAMILY_FLOAT ? OP_MAXSI : scalar_overloads[best].kinds[family];
  return build_constant(b, type, combiner_identity(combiner, type));
}

Accumulators emit_identity(Builder *b, const Term *reduction, Value *start) {
  const ScalarType *element = reduction->operands[0]->type;
  const Operation *operation = &reduction->operation;
  if (reduces_to_position(reduction)) return (Accumulators){{worst_key(b, operation, element), start}, 2};
  Scalar empty = empty_reduction(operation_kind(operation, type_family(element)), element->ir);
  return (Accumulators){{build_constant(b, element->ir, empty)}, 1};
}

Accumulators emit_accumulation(Builder *b, const Term *reduction, Accumulators so_far, Value *element) {
  const ScalarType *type = reduction->operands[0]->type;
  const Operation *operation = &reduction->operation;
  Value *best = so_far.values[0];
  if (!reduces_to_position(reduction))
    return (Accumulators){{emit_operation(b, operation, type, (Value *[]){best, element}, 2)}, 1};
  ScalarFamily family = type_family(type);
  if (family == FAMILY_FLOAT) element = rank_float(b, element, operation->overloads->predicates[family] == CMPF_OLT);
  Value *wins =
      build_compare(b, family == FAMILY_FLOAT ? CMPI_SGT : operation->overloads->predicates[family], element, best);
  so_far.values[0] = build_select(b, wins, element, best);
  so_far.values[1] = build_select(b, wins, reduction->index->coordinate, so_far.values[1]);
  return so_far;
}
