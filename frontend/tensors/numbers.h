// Scalar expressions: the sizes of tensors, their subscripts, and the formulas of their elements. Making one builds no
// op, so calls nest freely, and an operand may be a C number, which takes the type of the other.
//   divide(1, add(1, apply(OP_EXP, minus(x))))          add(divide(sub(height, 3), stride), 1)
// Numbers are interned and simplified as they are made, so `==` compares them. Those of type INDEX are exact sums
// (sair/index): `(n + 1) - 1` is `n`, `6·n·m / (2·m)` is `3·n`, and `min(n, n + 1)` is `n`.
#pragma once

#include "sair/dialects/dialects.h"

typedef struct TensorBuilder TensorBuilder;
typedef const struct NumberNode *Number;

// Records an error at the builder's location, and abandons the whole function: it jumps, as a lack of memory does.
// Whatever follows refuses operands that do not suit it, so a formula needs no error handling.
__attribute__((format(printf, 2, 3))) _Noreturn void refuse(TensorBuilder *t, const char *format, ...);

// Integers of 2 and 4 bits take a byte each.
typedef enum { BOOL, I2, I4, I8, I16, I32, I64, U2, U4, U8, U16, U32, U64, F16, BF16, F32, F64, INDEX } Element;

typedef struct {
  const char *name;
  int bits;
  bool is_float, is_unsigned;
  Element computed; // What a tensor's elements are read as: F32 for the short floats, and a byte for what is less.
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
// Whether `x` is this constant. Of a condition, `number_is(c, true)` says that it is proved.
bool number_is(Number x, int64_t value);

// As a cast in C, but a float saturates, and NaN gives the integer 0.
Number convert(Element element, Number x);
// An `arith` or `math` op of one or two operands of one type, such as OP_EXP or OP_POWF.
Number apply(OpKind kind, Number x);
Number minus(Number x);
Number absolute(Number x);
Number inverse(Number bits); // Not.
Number is_nan(Number x);
// The same bits, as another element of the same width.
Number reinterpret(Element element, Number x);

typedef struct {
  Number number; // Null for a C number.
  bool is_real;
  int64_t integer;
  double real;
} Operand;
static inline Operand operand_number(Number x) { return (Operand){.number = x}; }
static inline Operand operand_integer(int64_t x) { return (Operand){.integer = x}; }
static inline Operand operand_real(double x) { return (Operand){.is_real = true, .real = x}; }
#define OPERAND(x) \
  _Generic((x), Number: operand_number, double: operand_real, float: operand_real, default: operand_integer)(x)

typedef enum { ADD, SUB, MUL, DIVIDE, MODULO, MINIMUM, MAXIMUM, AND, OR, XOR, EQUAL, LESS, AT_MOST } Operator;
// At least one operand is a Number.
Number number_operate(Operator op, Operand left, Operand right);
Number number_apply(OpKind kind, Operand left, Operand right);
Number number_choose(Number condition, Operand if_true, Operand if_false, bool is_lazy);

// NOLINTBEGIN(readability-identifier-naming): these are functions that take any type, like those of <tgmath.h>.
#define add(a, b) number_operate(ADD, OPERAND(a), OPERAND(b))
#define sub(a, b) number_operate(SUB, OPERAND(a), OPERAND(b))
#define mul(a, b) number_operate(MUL, OPERAND(a), OPERAND(b))
// Integers round toward zero. An INDEX rounds down, and its divisor must be positive. `modulo` is what remains.
#define divide(a, b) number_operate(DIVIDE, OPERAND(a), OPERAND(b))
#define modulo(a, b) number_operate(MODULO, OPERAND(a), OPERAND(b))
// These pass a NaN on.
#define minimum(a, b) number_operate(MINIMUM, OPERAND(a), OPERAND(b))
#define maximum(a, b) number_operate(MAXIMUM, OPERAND(a), OPERAND(b))
#define clamp(x, low, high) minimum(maximum(x, low), high)
#define both(a, b) number_operate(AND, OPERAND(a), OPERAND(b))
#define either(a, b) number_operate(OR, OPERAND(a), OPERAND(b))
// These are false for a NaN.
#define equal(a, b) number_operate(EQUAL, OPERAND(a), OPERAND(b))
#define less(a, b) number_operate(LESS, OPERAND(a), OPERAND(b))
#define at_most(a, b) number_operate(AT_MOST, OPERAND(a), OPERAND(b))
#define apply2(kind, a, b) number_apply(kind, OPERAND(a), OPERAND(b))
// If both choices are C numbers, the result is an INDEX. `choose` computes both; `guarded` only the one that it takes,
// so the other may read outside a tensor.
#define choose(condition, a, b) number_choose(condition, OPERAND(a), OPERAND(b), false)
#define guarded(condition, a, b) number_choose(condition, OPERAND(a), OPERAND(b), true)
// NOLINTEND(readability-identifier-naming)

// Of an INDEX by a positive one.
Number divide_up(Number dividend, Number divisor);

// A shape, some loops, or the subscripts of an element.
typedef struct {
  int count;
  Number items[MAX_RANK];
} Numbers;
#define NUMBERS(...) ((Numbers){(int)(sizeof((Number[]){__VA_ARGS__}) / sizeof(Number)), {__VA_ARGS__}})
#define NO_NUMBERS ((Numbers){0})

void numbers_push(Numbers *list, Number x);
Numbers numbers_join(Numbers head, Numbers tail);
// From `begin` to before `end`.
Numbers numbers_part(Numbers list, int begin, int end);
// With the item at `position` replaced, with one more before it, or without it.
Numbers numbers_with(Numbers list, int position, Number x);
Numbers numbers_insert(Numbers list, int position, Number x);
Numbers numbers_without(Numbers list, int position);
// Those whose bit of `set` is 1.
Numbers numbers_select(Numbers list, uint32_t set);
Numbers numbers_repeat(Number x, int count);
Number numbers_product(TensorBuilder *t, Numbers list);

// Checks. One that is known to hold builds nothing, and one that is known to fail refuses. Any other is a fault at run
// time, and what follows may rely on it. The numbers must not depend on a formula's loops.
// `{0}` and `{1}` in the message stand for the two sides of `condition`, if that is a comparison of integers.
__attribute__((format(printf, 2, 3))) void require(Number condition, const char *format, ...);
// Returns the simpler of the two. `what` completes "needs equal …", as in "numbers of channels".
Number require_equal(Number a, Number b, const char *what);
// Whether they are the same, or have been required to be.
bool known_equal(Number a, Number b);

// Builds the ops that compute `x`, unless they exist.
Value *number_value(Number x);
Number number_of_value(TensorBuilder *t, Element element, Value *value);
// Computes `x` here, and not where it is first needed. Reading a tensor after it has been updated would cost a copy.
Number number_now(Number x);
// False once the loop or branch that defines a part of it has ended.
bool number_is_visible(Number x);
