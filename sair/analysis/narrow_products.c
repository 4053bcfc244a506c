#include "sair/analysis/narrow_products.h"

#include "sair/dialects/standard.h"
#include "sair/support/integers.h"

enum { DEPTH = 4, HALF = 16, HIGH_HALF = -(1 << HALF) };

// On the last `math.fma` of a dot product, as the promise that it meets nothing subnormal.
#define MARK_NORMAL "sair.normal"

static int source_bits(const Op *cast) { return type_element(op_operand(cast, 0)->type)->bits; }

// How many bits an `i32` needs, with its sign.
static int signed_bits(const Value *value, int depth) {
  Scalar constant;
  if (value_constant(value, &constant)) return 64 - __builtin_clrsbll(constant);
  const Op *op = value->op;
  if (!op || !depth) return 32;
  switch (op->kind) {
  case OP_EXTSI: return source_bits(op);
  case OP_EXTUI: return source_bits(op) + 1;
  case OP_VECTOR_BROADCAST: return signed_bits(op_operand(op, 0), depth - 1);
  case OP_ADDI:
  case OP_SUBI:
  case OP_SELECT: {
    int left = signed_bits(op_operand(op, op->operand_count - 2), depth - 1);
    return (int)max_int(left, signed_bits(op_operand(op, op->operand_count - 1), depth - 1)) + (op->kind != OP_SELECT);
  }
  default: return 32;
  }
}

bool fits_half(const Value *value) { return signed_bits(value, DEPTH) <= 16; }

bool multiplies_halves(const Op *product) {
  return type_element(product->results->type)->bits == 32 && fits_half(op_operand(product, 0)) &&
         fits_half(op_operand(product, 1));
}

bool multiplies_bytes(const Op *product) {
  const Op *left = op_operand(product, 0)->op, *right = op_operand(product, 1)->op;
  return multiplies_halves(product) && left && right && left->kind == right->kind &&
         (left->kind == OP_EXTSI || left->kind == OP_EXTUI) && source_bits(left) == 8 && source_bits(right) == 8;
}

Value *build_pair(Builder *b, Value *low, Value *high) {
  if (!type_is_float(low->type)) {
    low = build_binary_int(b, OP_ANDI, low, ~HIGH_HALF);
    return build_binary(b, OP_ORI, low, build_binary_int(b, OP_SHLI, high, HALF));
  }
  const Type *word = type_integer(b->context, 32);
  low = build_binary_int(b, OP_SHRUI, build_cast(b, OP_BITCAST, low, word), HALF);
  return build_binary(b, OP_ORI, low, build_cast(b, OP_BITCAST, high, word));
}

static Value *build_half(Builder *b, const Type *type, Value *pair, bool is_high) {
  if (!is_high) pair = build_binary_int(b, OP_SHLI, pair, HALF);
  if (!type_is_float(type)) return build_binary_int(b, OP_SHRSI, pair, HALF);
  return build_cast(b, OP_BITCAST, is_high ? build_binary_int(b, OP_ANDI, pair, HIGH_HALF) : pair, type);
}

// The high halves come first, as in `vdpbf16ps`.
Value *build_dot(Builder *b, Value *sum, Value *left, Value *right) {
  const Type *type = sum->type;
  Value *products[2];
  for (int is_high = 1; is_high >= 0; is_high--) {
    Value *x = build_half(b, type, left, is_high), *y = build_half(b, type, right, is_high);
    if (type_is_float(type))
      sum = build_simple(b, OP_FMA, (Value *[]){x, y, sum}, 3, type)->results;
    else
      products[is_high] = build_binary(b, OP_MULI, x, y);
  }
  if (!type_is_float(type)) return build_binary(b, OP_ADDI, sum, build_binary(b, OP_ADDI, products[0], products[1]));
  op_set_attr(b->context, sum->op, MARK_NORMAL, attr_unit(b->context));
  return sum;
}

// The first operand of `value`, if that is an op of this kind whose second operand is `constant`.
static const Value *beneath(const Value *value, OpKind kind, Scalar constant) {
  return value && value_is(value, kind) && value_equals(op_operand(value->op, 1), constant) ? op_operand(value->op, 0)
                                                                                            : NULL;
}

static const Value *pair_of_half(const Value *half, bool is_high) {
  if (value_is(half, OP_VECTOR_BROADCAST)) half = op_operand(half->op, 0);
  bool is_float = type_is_float(type_element(half->type));
  if (is_float && !value_is(half, OP_BITCAST)) return NULL;
  half = is_float ? op_operand(half->op, 0) : beneath(half, OP_SHRSI, HALF);
  return !is_high ? beneath(half, OP_SHLI, HALF) : is_float ? beneath(half, OP_ANDI, HIGH_HALF) : half;
}

bool match_dot(const Op *op, Dot *dot) {
  bool is_float = op->kind == OP_FMA;
  if ((is_float ? !op_attr(op, MARK_NORMAL) : op->kind != OP_ADDI) || type_element(op->results->type)->bits != 32)
    return false;
  const Op *low = is_float ? op : op_operand(op, 0)->op, *high = op_operand(op, is_float ? 2 : 1)->op;
  OpKind kind = is_float ? OP_FMA : OP_MULI;
  if (!low || !high || low->kind != kind || high->kind != kind) return false;
  dot->sum = is_float ? op_operand(high, 2) : NULL;
  for (int side = 0; side < 2; side++) {
    dot->pairs[side] = pair_of_half(op_operand(low, side), false);
    if (!dot->pairs[side] || dot->pairs[side] != pair_of_half(op_operand(high, side), true)) return false;
  }
  return true;
}
