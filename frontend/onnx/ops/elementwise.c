// Arithmetic, logic, comparisons and conversions. An op that is one scalar operator or one `math` op is only a row at
// the end of this file. Any other is a formula on the elements of its inputs, and a row.
#include "frontend/onnx/ops/internal.h"

#include <float.h>
#include <math.h>

enum { MAX_OPERANDS = 16 }; // The most inputs that one formula reads.

static Numbers broadcast_loops(const OnnxNode *n) {
  Numbers shape = {0};
  for (int k = 0; k < n->input_count; k++) shape = shape_broadcast(shape, input(n, k)->shape);
  return loops_over(shape);
}

static Number element_of(const OnnxNode *n, int position, Numbers loops) {
  check_same_element(input(n, 0), input(n, position));
  return at_broadcast(input(n, position), loops);
}

Tensor *import_elementwise(OnnxNode *n) {
  Numbers i = broadcast_loops(n);
  Number inputs[MAX_OPERANDS];
  for (int k = 0; k < n->input_count; k++) inputs[k] = element_of(n, k, i);
  Number result = n->op->formula(n, inputs);
  return tabulate(number_element(result) == BOOL ? BOOL : input(n, 0)->element, i, result);
}

// As `import_elementwise`, but 16-bit floats stay unrounded from one such op to the next.
static Tensor *import_arithmetic(OnnxNode *n) {
  Numbers i = broadcast_loops(n);
  Number inputs[MAX_OPERANDS];
  for (int k = 0; k < n->input_count; k++) {
    check_same_element(input(n, 0), input(n, k));
    inputs[k] = at_broadcast(unrounded_input(n, k), i);
  }
  Number result = n->op->formula(n, inputs);
  return give_unrounded(n, input(n, 0)->element, tabulate(number_element(result), i, result));
}

// The row's variant is an OpKind.
static Number function(const OnnxNode *n, const Number *x) {
  return n->input_count == 1 ? apply(n->op->variant, x[0]) : apply2(n->op->variant, x[0], x[1]);
}
// The row's variant is a ScalarOperator.
static Number operation(const OnnxNode *n, const Number *x) {
  return number_operate(n->op->variant, OPERAND(x[0]), OPERAND(x[1]));
}

// An integer is whole already.
static Number rounding(const OnnxNode *n, const Number *x) {
  return elements[number_element(x[0])].is_float ? function(n, x) : x[0];
}

// Early opsets take integers too.
static Number error_function(const OnnxNode *n, const Number *x) { return function(n, (Number[]){as_float(x[0])}); }

static Number magnitude(UNUSED const OnnxNode *n, const Number *x) { return absolute(x[0]); }
static Number negation(UNUSED const OnnxNode *n, const Number *x) { return minus(x[0]); }
static Number complement(UNUSED const OnnxNode *n, const Number *x) { return inverse(x[0]); }
static Number reciprocal(UNUSED const OnnxNode *n, const Number *x) { return divide(1, x[0]); }
static Number nan_test(UNUSED const OnnxNode *n, const Number *x) { return is_nan(x[0]); }

static Number sign(const OnnxNode *n, const Number *x) {
  return choose(less(0, x[0]), 1, choose(less(x[0], 0), number_integer(n->t, number_element(x[0]), -1), x[0]));
}

static Number infinity_test(const OnnxNode *n, const Number *x) {
  Number high = both(equal(x[0], INFINITY), integer(n, "detect_positive", 1));
  return either(high, both(equal(x[0], -INFINITY), integer(n, "detect_negative", 1)));
}

// Without `fmod`, the result has the divisor's sign.
static Number modulus(const OnnxNode *n, const Number *x) {
  Number rest = modulo(x[0], x[1]);
  if (integer(n, "fmod", 0)) return rest;
  Number differs = either(both(less(rest, 0), less(0, x[1])), both(less(0, rest), less(x[1], 0)));
  rest = choose(differs, add(rest, x[1]), rest);
  return elements[number_element(rest)].is_float ? apply2(OP_COPYSIGN, rest, x[1]) : rest;
}

static Number shift(const OnnxNode *n, const Number *x) {
  if (!has_attribute(n, "direction")) refuse(n->t, "needs the attribute 'direction'");
  return number_operate(choice(n, "direction", "RIGHT LEFT") ? SCALAR_SHL : SCALAR_SHR, OPERAND(x[0]), OPERAND(x[1]));
}

// The exponent has a type of its own. Squares and cubes are products, which are exact where `pow` may not be.
static Tensor *import_pow(OnnxNode *n) {
  Numbers i = broadcast_loops(n);
  Number base = at_broadcast(input(n, 0), i), exponent = at_broadcast(input(n, 1), i);
  if (number_is(exponent, 2) || number_is(exponent, 3))
    return tabulate(input(n, 0)->element, i, mul(number_is(exponent, 2) ? base : mul(base, base), base));
  Element element = number_element(base);
  if (!elements[element].is_float) element = elements[number_element(exponent)].is_float ? F64 : I64;
  Number power = number_operate(SCALAR_POW, OPERAND(convert(element, base)), OPERAND(convert(element, exponent)));
  return tabulate(input(n, 0)->element, i, power);
}

static Tensor *import_where(OnnxNode *n) {
  check_same_element(input(n, 1), input(n, 2));
  Numbers i = broadcast_loops(n);
  Number condition = at_broadcast(input(n, 0), i), if_true = at_broadcast(input(n, 1), i);
  return tabulate(input(n, 1)->element, i, choose(condition, if_true, at_broadcast(input(n, 2), i)));
}

// A long list of inputs is combined in several steps, which keeps each formula shallow.
static Number combine_inputs(const OnnxNode *n, Numbers i) {
  Number total = element_of(n, 0, i);
  for (int k = 1; k < n->input_count; k++) {
    if (k % MAX_OPERANDS == 0) total = at(tabulate(number_element(total), i, total), i);
    total = operation(n, (Number[]){total, element_of(n, k, i)});
  }
  return total;
}

static Tensor *import_variadic(OnnxNode *n) {
  Numbers i = broadcast_loops(n);
  return tabulate(input(n, 0)->element, i, combine_inputs(n, i));
}

static Tensor *import_mean(OnnxNode *n) {
  Numbers i = broadcast_loops(n);
  return tabulate(input(n, 0)->element, i, divide(combine_inputs(n, i), n->input_count));
}

static Tensor *import_clip(OnnxNode *n) {
  Tensor *x = input(n, 0);
  Numbers i = loops_over(x->shape);
  Number y = at(x, i);
  if (n->opset < 11) return tabulate(x->element, i, clamp(y, real(n, "min", -FLT_MAX), real(n, "max", FLT_MAX)));
  if (optional_input(n, 1)) y = maximum(y, tensor_only(input(n, 1)));
  if (optional_input(n, 2)) y = minimum(y, tensor_only(input(n, 2)));
  return tabulate(x->element, i, y);
}

static Element target_element(const OnnxNode *n) {
  if (!required_integer(n, "to")) refuse(n->t, "needs a data type as the attribute 'to'");
  return element_attribute(n, "to", F32);
}

// The other attributes concern only floats of 8 bits.
static Tensor *import_cast(OnnxNode *n) { return tensor_convert(target_element(n), input(n, 0)); }
static Tensor *import_cast_like(OnnxNode *n) { return tensor_convert(input(n, 1)->element, input(n, 0)); }

static Tensor *import_bit_cast(OnnxNode *n) {
  Tensor *x = input(n, 0);
  Numbers i = loops_over(x->shape);
  Element to = target_element(n);
  Number bits = convert(x->element == BOOL ? U8 : x->element, at(x, i));
  return tabulate(to, i, reinterpret(to == BOOL ? U8 : to, bits));
}

// The row of a `math` op of `count` operands, of an operator that keeps its result unrounded, and of any other
// operator.
#define FUNCTION(name, since, count, kind) \
  {name, since, import_arithmetic, {count, count}, .variant = (kind), .formula = function}

#define ARITHMETIC(name, op) {name, 7, import_arithmetic, {2, 2}, .variant = (op), .formula = operation}
#define OPERATOR(name, since, op) FORMULA(name, since, 2, operation, .variant = (op))

const OnnxOp onnx_elementwise_ops[] = {
    ARITHMETIC("Add", SCALAR_ADD),
    ARITHMETIC("Sub", SCALAR_SUB),
    ARITHMETIC("Mul", SCALAR_MUL),
    ARITHMETIC("Div", SCALAR_DIV),
    OPERATOR("And", 7, SCALAR_AND),
    OPERATOR("Or", 7, SCALAR_OR),
    OPERATOR("Xor", 7, SCALAR_XOR),
    OPERATOR("BitwiseAnd", 18, SCALAR_AND),
    OPERATOR("BitwiseOr", 18, SCALAR_OR),
    OPERATOR("BitwiseXor", 18, SCALAR_XOR),
    OPERATOR("Equal", 7, SCALAR_EQ),
    OPERATOR("Less", 7, SCALAR_LT),
    OPERATOR("LessOrEqual", 12, SCALAR_LE),
    OPERATOR("Greater", 7, SCALAR_GT),
    OPERATOR("GreaterOrEqual", 12, SCALAR_GE),
    FORMULA("Mod", 10, 2, modulus, .attributes = "fmod"),
    FORMULA("BitShift", 11, 2, shift, .attributes = "direction"),

    FUNCTION("Sqrt", 6, 1, OP_SQRT),
    FUNCTION("Exp", 6, 1, OP_EXP),
    FUNCTION("Expm1", 29, 1, OP_EXPM1),
    FUNCTION("Log", 6, 1, OP_LOG),
    FUNCTION("Log1p", 29, 1, OP_LOG1P),
    FUNCTION("Sin", 7, 1, OP_SIN),
    FUNCTION("Cos", 7, 1, OP_COS),
    FUNCTION("Tan", 7, 1, OP_TAN),
    FUNCTION("Asin", 7, 1, OP_ASIN),
    FUNCTION("Acos", 7, 1, OP_ACOS),
    FUNCTION("Atan", 7, 1, OP_ATAN),
    FUNCTION("Sinh", 9, 1, OP_SINH),
    FUNCTION("Cosh", 9, 1, OP_COSH),
    FUNCTION("Tanh", 6, 1, OP_TANH),
    FUNCTION("Asinh", 9, 1, OP_ASINH),
    FUNCTION("Acosh", 9, 1, OP_ACOSH),
    FUNCTION("Atanh", 9, 1, OP_ATANH),
    FORMULA("Erf", 9, 1, error_function, .variant = OP_ERF),
    FORMULA("Floor", 6, 1, rounding, .variant = OP_FLOOR),
    FORMULA("Ceil", 6, 1, rounding, .variant = OP_CEIL),
    FORMULA("Round", 11, 1, rounding, .variant = OP_ROUNDEVEN),
    FORMULA("Abs", 6, 1, magnitude),
    FORMULA("Neg", 6, 1, negation),
    FORMULA("Not", 1, 1, complement),
    FORMULA("BitwiseNot", 18, 1, complement),
    FORMULA("Reciprocal", 6, 1, reciprocal),
    FORMULA("Sign", 9, 1, sign),
    FORMULA("IsNaN", 9, 1, nan_test),
    FORMULA("IsInf", 10, 1, infinity_test, .attributes = "detect_negative detect_positive"),

    {"Pow", 7, import_pow, .inputs = {2, 2}},
    {"Where", 9, import_where, .inputs = {3, 3}},
    {"Sum", 6, import_variadic, .inputs = {1, MANY}, .variant = SCALAR_ADD},
    {"Max", 6, import_variadic, .inputs = {1, MANY}, .variant = SCALAR_MAX},
    {"Min", 6, import_variadic, .inputs = {1, MANY}, .variant = SCALAR_MIN},
    {"Mean", 6, import_mean, .inputs = {1, MANY}, .variant = SCALAR_ADD},
    {"Clip", 6, import_clip, .inputs = {1, 1}, .attributes = "min max"},
    {"Clip", 11, import_clip, .inputs = {1, 3}},
    {"Cast", 6, import_cast, .inputs = {1, 1}, .attributes = "to saturate round_mode"},
    {"CastLike", 15, import_cast_like, .inputs = {2, 2}, .attributes = "saturate round_mode"},
    {"BitCast", 26, import_bit_cast, .inputs = {1, 1}, .attributes = "to"},
    {0},
};
