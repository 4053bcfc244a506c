// Scalar expressions: the sizes of tensors, their subscripts, and the formulas of their elements. Making a Number
// builds no op, so calls nest freely. An operand may be a C number, which takes the type of the other operand.
//   divide(1, add(1, apply(OP_EXP, minus(x))))          add(divide(sub(height, 3), stride), 1)
// Numbers are interned and simplified as they are made, so `==` compares them. Numbers of type INDEX are exact sums
// (sair/index): `(n + 1) - 1` is `n`, `6·n·m / (2·m)` is `3·n`, and `min(n, n + 1)` is `n`.
#pragma once

#include "sair/dialects/dialects.h"

typedef struct TensorBuilder TensorBuilder;
typedef const struct NumberNode *Number;

// Records an error at the builder's location, and abandons the whole function by a jump, as a lack of memory does.
// Every function in this folder refuses operands that do not suit it, so a formula needs no error handling.
__attribute__((format(printf, 2, 3))) _Noreturn void refuse(TensorBuilder *t, const char *format, ...);

// Integers of 2 and 4 bits take a byte each.
typedef enum { BOOL, I2, I4, I8, I16, I32, I64, U2, U4, U8, U16, U32, U64, F16, BF16, F32, F64, INDEX } Element;

typedef struct {
  const char *name;
  int bits;
  bool is_float, is_unsigned;
  Element computed; // What a tensor's elements are read as: F32 for 16-bit floats, and a byte for narrower integers.
} ElementInfo;
extern const ElementInfo elements[INDEX + 1];
const Type *element_ir_type(TensorBuilder *t, Element element);

Number number_index(TensorBuilder *t, int64_t value);
Number number_integer(TensorBuilder *t, Element element, int64_t value);
Number number_real(TensorBuilder *t, Element element, double value);
// For floats these are the infinities.
Number number_lowest(TensorBuilder *t, Element element);
Number number_highest(TensorBuilder *t, Element element);

TensorBuilder *number_builder(Number x);
Element number_element(Number x);
// Whether `x` is a constant integer or boolean; if so, sets `*value`. True is 1.
bool number_as_integer(Number x, int64_t *value);
// Whether `x` is any constant; if so, sets `*value`.
bool number_as_real(Number x, double *value);
// Whether `x` is this constant. For a condition, `number_is(c, true)` says that it is proved.
bool number_is(Number x, int64_t value);

// As a cast in C, but a float saturates, and NaN gives the integer 0.
Number convert(Element element, Number x);
// An `arith` or `math` op of one or two operands of one type, such as OP_EXP or OP_POWF.
Number apply(OpKind kind, Number x);
Number minus(Number x);
Number absolute(Number x);
Number inverse(Number bits); // The bitwise complement, and so the negation of a BOOL.
Number is_nan(Number x);
// The same bits, as another element of the same width.
Number reinterpret(Element element, Number x);

// A Number or a C number, as the macros below accept them.
typedef struct {
  Number number; // Null for a C number.
  bool is_real;
  int64_t integer;
  double real;
} NumberOperand;
static inline NumberOperand operand_number(Number x) { return (NumberOperand){.number = x}; }
static inline NumberOperand operand_integer(int64_t x) { return (NumberOperand){.integer = x}; }
static inline NumberOperand operand_real(double x) { return (NumberOperand){.is_real = true, .real = x}; }
#define OPERAND(x) \
  _Generic((x), Number: operand_number, double: operand_real, float: operand_real, default: operand_integer)(x)

// At least one operand is a Number.
Number number_operate(ScalarOperator op, NumberOperand left, NumberOperand right);
Number number_apply(OpKind kind, NumberOperand left, NumberOperand right);
Number number_choose(Number condition, NumberOperand if_true, NumberOperand if_false, bool is_lazy);

// NOLINTBEGIN(readability-identifier-naming): these are functions that take any type, like those of <tgmath.h>.
#define add(a, b) number_operate(SCALAR_ADD, OPERAND(a), OPERAND(b))
#define sub(a, b) number_operate(SCALAR_SUB, OPERAND(a), OPERAND(b))
#define mul(a, b) number_operate(SCALAR_MUL, OPERAND(a), OPERAND(b))
// Integers round toward zero. An INDEX rounds down, and its divisor must be positive. `modulo` is what remains.
#define divide(a, b) number_operate(SCALAR_DIV, OPERAND(a), OPERAND(b))
#define modulo(a, b) number_operate(SCALAR_REM, OPERAND(a), OPERAND(b))
// These pass a NaN on.
#define minimum(a, b) number_operate(SCALAR_MIN, OPERAND(a), OPERAND(b))
#define maximum(a, b) number_operate(SCALAR_MAX, OPERAND(a), OPERAND(b))
#define clamp(x, low, high) minimum(maximum(x, low), high)
#define both(a, b) number_operate(SCALAR_AND, OPERAND(a), OPERAND(b))
#define either(a, b) number_operate(SCALAR_OR, OPERAND(a), OPERAND(b))
// These are false for a NaN.
#define equal(a, b) number_operate(SCALAR_EQ, OPERAND(a), OPERAND(b))
#define less(a, b) number_operate(SCALAR_LT, OPERAND(a), OPERAND(b))
#define at_most(a, b) number_operate(SCALAR_LE, OPERAND(a), OPERAND(b))
#define apply2(kind, a, b) number_apply(kind, OPERAND(a), OPERAND(b))
// If both choices are C numbers, the result is an INDEX. `choose` computes both; `guarded` only the one that it takes,
// so the other may read outside a tensor.
#define choose(condition, a, b) number_choose(condition, OPERAND(a), OPERAND(b), false)
#define guarded(condition, a, b) number_choose(condition, OPERAND(a), OPERAND(b), true)
// NOLINTEND(readability-identifier-naming)

// The quotient of two of type INDEX, rounded up. The divisor must be positive.
Number divide_up(Number dividend, Number divisor);
static inline Number square(Number x) { return mul(x, x); }
// `x` if it is a float, and else its value as an F64.
static inline Number as_float(Number x) { return elements[number_element(x)].is_float ? x : convert(F64, x); }
// Whether `position` is in [0, count).
static inline Number lies_within(Number position, Number count) {
  return both(at_most(0, position), less(position, count));
}

// A shape, some loops, or the subscripts of an element.
typedef struct {
  int count;
  Number items[MAX_RANK];
} Numbers;
#define NUMBERS(...) ((Numbers){(int)(sizeof((Number[]){__VA_ARGS__}) / sizeof(Number)), {__VA_ARGS__}})
#define NO_NUMBERS ((Numbers){0})

void numbers_push(Numbers *list, Number x);
Numbers numbers_join(Numbers head, Numbers tail);
// The items from `begin` to before `end`.
Numbers numbers_part(Numbers list, int begin, int end);
// These return a copy of the list: with the item at `position` replaced, with `x` before it, or without it.
Numbers numbers_with(Numbers list, int position, Number x);
Numbers numbers_insert(Numbers list, int position, Number x);
Numbers numbers_without(Numbers list, int position);
// The items whose bit of `set` is 1.
Numbers numbers_select(Numbers list, uint32_t set);
Numbers numbers_repeat(Number x, int count);
Number numbers_product(TensorBuilder *t, Numbers list);

// Checks. A condition that is known to hold builds nothing, and one that is known to fail refuses. Any other is tested
// at run time, and later numbers are simplified with it. The numbers must not depend on a formula's loops.
// `{0}` and `{1}` in the message stand for the two sides of `condition`, if that is a comparison of integers.
__attribute__((format(printf, 2, 3))) void require(Number condition, const char *format, ...);
// Returns the simpler of the two. `what` completes "needs equal …", as in "numbers of channels".
Number require_equal(Number a, Number b, const char *what);
// Whether the two numbers are the same, or have been required to be.
bool known_equal(Number a, Number b);

// Builds the ops that compute `x`, unless they exist.
Value *number_value(Number x);
Number number_of_value(TensorBuilder *t, Element element, Value *value);
// Computes `x` here, and not where it is first needed. A read that came after an update of its tensor would cost a
// copy of the tensor.
Number number_now(Number x);
// False once the loop or branch that defines a part of `x` has ended.
bool number_is_visible(Number x);
