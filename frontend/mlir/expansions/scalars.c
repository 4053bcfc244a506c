// Element-wise ops, on scalars, vectors and tensors alike.
//   math.isinf %x      →      arith.cmpf oeq, |%x|, ∞
#include "frontend/mlir/expansions/building.h"

#include <float.h>
#include <math.h>

static const Type *flags_like(Context *context, const Type *type) {
  return type_with_element(context, type, type_integer(context, 1));
}

// The op has `count` operands of one type, whose elements are floats if `floats` is set, and else integers.
static bool check_operands(Verifier *v, const Op *op, int count, int results, bool floats) {
  if (!check_counts(v, op, count, results)) return false;
  const Type *type = op_source(op)->type, *element = type_element(type);
  if (type->kind == TYPE_MEMREF || type->rank == UNRANKED || !(floats ? type_is_float : type_is_integer)(element))
    return op_error(v, op, "needs %s, but has %s", floats ? "floats" : "integers", spelled(v, type));
  for (int i = 1; i < count; i++)
    if (!check_type(v, op, "an operand", operand_type(op, i), type)) return false;
  return true;
}

static bool check_results(Verifier *v, const Op *op, const Type *first, const Type *second) {
  return check_type(v, op, "a result", result_type(op), first) &&
         (!second || check_type(v, op, "a result", op->results[1].type, second));
}

// A constant of the type and the sizes of `model`, which may be a tensor whose sizes are dynamic.
static Value *build_like(Builder *b, Value *model, Scalar bits) {
  const Type *type = model->type;
  if (!type_dynamic_size_count(type)) return build_constant(b, type, bits);
  Value *operands[1 + MAX_RANK] = {build_constant(b, type->element, bits)};
  int count = 1;
  for (int dim = 0; dim < type->rank; dim++)
    if (type->sizes[dim] == DYNAMIC) operands[count++] = build_extent(b, model, dim);
  return build_simple(b, OP_TENSOR_SPLAT, operands, count, type)->results;
}

static Value *build_with(Builder *b, OpKind kind, Value *left, Scalar right) {
  return build_binary(b, kind, left, build_like(b, left, right));
}

static bool parse_one(Parser *p, OpDraft *op) { return parse_uniform(p, op, 1); }
static bool parse_pair(Parser *p, OpDraft *op) { return parse_uniform(p, op, 2); }
static bool parse_wide_sum(Parser *p, OpDraft *op) { return parse_one(p, op) && parse(p, ", %T", &op->results); }

// The results are the sum and its carry.
static bool expand_wide_sum(Verifier *v, Op *op) {
  if (!check_operands(v, op, 2, 2, false) ||
      !check_results(v, op, op_lhs(op)->type, flags_like(v->context, op_lhs(op)->type)))
    return false;
  Builder b = builder_before(v->context, op);
  Value *sum = build_binary(&b, OP_ADDI, op_lhs(op), op_rhs(op));
  op_replace(op, (Value *[]){sum, build_compare(&b, CMPI_ULT, sum, op_lhs(op))});
  return true;
}

// The upper 64 bits of a product of 64-bit factors, by long multiplication in digits of 32 bits. Only the upper digits
// can have a sign, so `shift` says whether the factors are signed.
static Value *build_high_word(Builder *b, Value *x, Value *y, OpKind shift) {
  Value *x_low = build_with(b, OP_ANDI, x, UINT32_MAX), *x_high = build_with(b, shift, x, 32);
  Value *y_low = build_with(b, OP_ANDI, y, UINT32_MAX), *y_high = build_with(b, shift, y, 32);
  Value *carry = build_with(b, OP_SHRUI, build_binary(b, OP_MULI, x_low, y_low), 32);
  Value *first = build_binary(b, OP_ADDI, build_binary(b, OP_MULI, x_high, y_low), carry);
  carry = build_with(b, OP_ANDI, first, UINT32_MAX);
  Value *second = build_binary(b, OP_ADDI, build_binary(b, OP_MULI, x_low, y_high), carry);
  Value *high = build_binary(b, OP_MULI, x_high, y_high);
  high = build_binary(b, OP_ADDI, high, build_with(b, shift, first, 32));
  return build_binary(b, OP_ADDI, high, build_with(b, shift, second, 32));
}

// The results are the low and the high half of the product.
static bool expand_wide_product(Verifier *v, Op *op) {
  if (!check_operands(v, op, 2, 2, false) || !check_results(v, op, op_lhs(op)->type, op_lhs(op)->type)) return false;
  Builder b = builder_before(v->context, op);
  bool is_signed = op_is_named(op, "arith.mulsi_extended");
  const Type *type = result_type(op);
  int bits = type_element(type)->bits;
  const Type *wide = bits == 64 ? type : type_with_element(v->context, type, type_integer(v->context, 64));
  Value *x = build_cast(&b, is_signed ? OP_EXTSI : OP_EXTUI, op_lhs(op), wide);
  Value *y = build_cast(&b, is_signed ? OP_EXTSI : OP_EXTUI, op_rhs(op), wide);
  Value *low = build_binary(&b, OP_MULI, x, y), *high = bits < 64 ? build_with(&b, OP_SHRUI, low, bits) : NULL;
  if (bits > 32) {
    Value *word = build_high_word(&b, x, y, is_signed ? OP_SHRSI : OP_SHRUI);
    high = high ? build_binary(&b, OP_ORI, high, build_with(&b, OP_SHLI, word, 64 - bits)) : word;
  }
  low = build_cast(&b, OP_TRUNCI, low, type);
  op_replace(op, (Value *[]){low, build_cast(&b, OP_TRUNCI, high, type)});
  return true;
}

static bool parse_class_test(Parser *p, OpDraft *op) {
  if (!parse_one(p, op)) return false;
  op->results.items[0] = flags_like(p->context, op->results.items[0]);
  return true;
}

static Value *build_magnitude_test(Builder *b, FloatPredicate predicate, Value *x, double bound) {
  Value *magnitude = build_unary(b, OP_ABSF, x);
  return build_compare(b, predicate, magnitude, build_like(b, x, scalar_from_double(type_element(x->type), bound)));
}

static bool expand_class_test(Verifier *v, Op *op) {
  if (!check_operands(v, op, 1, 1, true) || !check_results(v, op, flags_like(v->context, op_source(op)->type), NULL))
    return false;
  Builder b = builder_before(v->context, op);
  Value *x = op_source(op);
  if (op_is_named(op, "math.isnan")) return replace_by(op, build_compare(&b, CMPF_UNO, x, x));
  if (op_is_named(op, "math.isinf")) return replace_by(op, build_magnitude_test(&b, CMPF_OEQ, x, INFINITY));
  Value *is_finite = build_magnitude_test(&b, CMPF_OLT, x, INFINITY);
  if (op_is_named(op, "math.isfinite")) return replace_by(op, is_finite);
  TypeKind kind = type_element(x->type)->kind;
  double least = kind == TYPE_F16 ? 0x1p-14 : kind == TYPE_F64 ? DBL_MIN : FLT_MIN;
  return replace_by(op, build_binary(&b, OP_ANDI, is_finite, build_magnitude_test(&b, CMPF_OGE, x, least)));
}

static bool expand_sincos(Verifier *v, Op *op) {
  if (!check_operands(v, op, 1, 2, true) || !check_results(v, op, op_source(op)->type, op_source(op)->type))
    return false;
  Builder b = builder_before(v->context, op);
  Value *sine = build_unary(&b, OP_SIN, op_source(op));
  op_replace(op, (Value *[]){sine, build_unary(&b, OP_COS, op_source(op))});
  return true;
}

NAMED_OPERAND(clamp_least, 1)
NAMED_OPERAND(clamp_most, 2)

// %x to [%least, %most] : T
static bool parse_clamp(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse(p, "%V to [ %V ]", &operands, &operands) && parse_one(p, op) &&
         add_operands(p, op, operands, op->results.items[0]);
}

static bool expand_clamp(Verifier *v, Op *op) {
  if (!check_operands(v, op, 3, 1, true) || !check_results(v, op, op_source(op)->type, NULL)) return false;
  Builder b = builder_before(v->context, op);
  Value *capped = build_binary(&b, OP_MINIMUMF, op_source(op), clamp_most(op));
  return replace_by(op, build_binary(&b, OP_MAXIMUMF, capped, clamp_least(op)));
}

const Syntax scalar_expansions[] = {
    {.other_name = "arith.addui_extended", .parse = parse_wide_sum, .expand = expand_wide_sum},
    {.other_name = "arith.mulsi_extended", .parse = parse_pair, .expand = expand_wide_product},
    {.other_name = "arith.mului_extended", .parse = parse_pair, .expand = expand_wide_product},
    {.other_name = "math.clampf", .parse = parse_clamp, .expand = expand_clamp},
    {.other_name = "math.isfinite", .parse = parse_class_test, .expand = expand_class_test},
    {.other_name = "math.isinf", .parse = parse_class_test, .expand = expand_class_test},
    {.other_name = "math.isnan", .parse = parse_class_test, .expand = expand_class_test},
    {.other_name = "math.isnormal", .parse = parse_class_test, .expand = expand_class_test},
    {.other_name = "math.sincos", .parse = parse_pair, .expand = expand_sincos},
    {0},
};
