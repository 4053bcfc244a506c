// The loop IR has no op for a dot product of narrow numbers. So the passes spell one with shifts, products and sums
// that any target can run, and codegen matches that spelling to pick the processor's instruction. Each builder here
// stands beside its matcher.
//   sum + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16)      is `vpmaddwd` and an addition
#include "sair/analysis/narrow_products.h"

enum { MAX_FACTOR_DEPTH = 4, BYTE = 8, HALF = 16, HIGH_HALF = -(1 << HALF) };

// Marks the last `math.fma` of a dot product, and promises that it meets nothing subnormal.
#define MARK_NORMAL "sair.normal"

// Marks the last of four products of bytes, and promises that no signed byte lies beyond ±SMALL_BYTE.
#define MARK_SMALL "sair.small"

static int source_bits(const Op *cast) { return type_element(op_source(cast)->type)->bits; }

static int signed_bits(const Value *value, int depth) {
  Scalar constant;
  if (value_constant(value, &constant)) return 64 - __builtin_clrsbll(constant);
  const Op *op = value->op;
  if (!op || !depth) return 32;
  switch (op->kind) {
  case OP_EXTSI: return source_bits(op);
  case OP_EXTUI: return source_bits(op) + 1;
  case OP_VECTOR_BROADCAST: return signed_bits(op_source(op), depth - 1);
  case OP_ADDI:
  case OP_SUBI: return 1 + (int)max_int(signed_bits(op_lhs(op), depth - 1), signed_bits(op_rhs(op), depth - 1));
  case OP_SELECT:
    return (int)max_int(signed_bits(select_true(op), depth - 1), signed_bits(select_false(op), depth - 1));
  default: return 32;
  }
}

int integer_bits(const Value *value) { return signed_bits(value, MAX_FACTOR_DEPTH); }

bool multiplies_halves(const Op *product) {
  return type_element(product->results->type)->bits == 32 && fits_half(op_lhs(product)) && fits_half(op_rhs(product));
}

bool multiplies_bytes(const Op *product) {
  const Op *left = op_lhs(product)->op, *right = op_rhs(product)->op;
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

Value *build_pair_as_number(Builder *b, Value *pair) {
  return build_binary_int(b, OP_ADDI, build_binary_int(b, OP_XORI, pair, -INT16_MIN), INT16_MIN);
}

Value *build_number_as_pair(Builder *b, Value *number) {
  return build_binary_int(b, OP_XORI, build_binary_int(b, OP_ADDI, number, -INT16_MIN), -INT16_MIN);
}

Value *build_widened_pair(Builder *b, Value *bytes) {
  Value *both = build_cast(b, OP_EXTSI, bytes, type_integer(b->context, 32));
  Value *low = build_binary_int(b, OP_SHRSI, build_binary_int(b, OP_SHLI, both, HALF + BYTE), HALF + BYTE);
  return build_pair(b, low, build_binary_int(b, OP_SHRSI, both, BYTE));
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

// The left side of `value`, if that is an op of this kind with `constant` on the right; else null.
static const Value *match_with_constant(const Value *value, OpKind kind, Scalar constant) {
  return value && value_is(value, kind) && value_equals(op_rhs(value->op), constant) ? op_lhs(value->op) : NULL;
}

const Value *match_widened_pair(const Value *pair) {
  if (!value_is(pair, OP_ORI) || type_element(pair->type)->bits != 32) return NULL;
  const Value *both = match_with_constant(match_with_constant(op_rhs(pair->op), OP_SHLI, HALF), OP_SHRSI, BYTE);
  const Value *low =
      match_with_constant(match_with_constant(op_lhs(pair->op), OP_ANDI, ~HIGH_HALF), OP_SHRSI, HALF + BYTE);
  bool matches = both && both == match_with_constant(low, OP_SHLI, HALF + BYTE) && value_is(both, OP_EXTSI);
  return matches && source_bits(both->op) == HALF ? op_source(both->op) : NULL;
}

static const Value *pair_of_half(const Value *half, bool is_high) {
  if (value_is(half, OP_VECTOR_BROADCAST)) half = op_source(half->op);
  bool is_float = type_is_float(type_element(half->type));
  if (is_float && !value_is(half, OP_BITCAST)) return NULL;
  half = is_float ? op_source(half->op) : match_with_constant(half, OP_SHRSI, HALF);
  return !is_high   ? match_with_constant(half, OP_SHLI, HALF)
         : is_float ? match_with_constant(half, OP_ANDI, HIGH_HALF)
                    : half;
}

bool match_dot(const Op *op, Dot *dot) {
  bool is_float = op->kind == OP_FMA;
  if ((is_float ? !op_attr(op, MARK_NORMAL) : op->kind != OP_ADDI) || type_element(op->results->type)->bits != 32)
    return false;
  const Op *low = is_float ? op : op_lhs(op)->op, *high = (is_float ? fma_addend(op) : op_rhs(op))->op;
  OpKind kind = is_float ? OP_FMA : OP_MULI;
  if (!low || !high || low->kind != kind || high->kind != kind) return false;
  dot->sum = is_float ? fma_addend(high) : NULL;
  for (int side = 0; side < 2; side++) {
    dot->pairs[side] = pair_of_half(op_operand(low, side), false);
    if (!dot->pairs[side] || dot->pairs[side] != pair_of_half(op_operand(high, side), true)) return false;
  }
  return true;
}

// The shift that brings a byte of this side down from the top of its word.
static OpKind widening_shift(QuadKind kind, int side) {
  return kind == QUADS_SIGNED || (kind != QUADS_UNSIGNED && side) ? OP_SHRSI : OP_SHRUI;
}

static Value *build_byte(Builder *b, Value *quad, int place, OpKind shift) {
  return build_binary_int(b, shift, build_binary_int(b, OP_SHLI, quad, (int64_t)BYTE * (3 - place)), HALF + BYTE);
}

Value *build_quad_dot(Builder *b, Value *sum, Value *left, Value *right, QuadKind kind) {
  Value *total = NULL;
  for (int place = 0; place < 4; place++) {
    Value *x = build_byte(b, left, place, widening_shift(kind, 0));
    Value *product = build_binary(b, OP_MULI, x, build_byte(b, right, place, widening_shift(kind, 1)));
    total = total ? build_binary(b, OP_ADDI, total, product) : product;
  }
  if (kind == QUADS_SMALL) op_set_attr(b->context, op_rhs(total->op)->op, MARK_SMALL, attr_unit(b->context));
  return build_binary(b, OP_ADDI, sum, total);
}

static const Value *quad_of_byte(const Value *byte, int place, OpKind shift) {
  if (value_is(byte, OP_VECTOR_BROADCAST)) byte = op_source(byte->op);
  const Value *raised = match_with_constant(byte, shift, HALF + BYTE);
  return place == 3 ? raised : match_with_constant(raised, OP_SHLI, (int64_t)BYTE * (3 - place));
}

// Fills in the quads, if `total` is their four products for `dot->kind`.
static bool match_quads(const Value *total, QuadDot *dot) {
  for (int place = 3; place >= 0; place--) {
    if (place && !value_is(total, OP_ADDI)) return false;
    const Value *product = place ? op_rhs(total->op) : total;
    if (!value_is(product, OP_MULI)) return false;
    for (int side = 0; side < 2; side++) {
      const Value *quad = quad_of_byte(op_operand(product->op, side), place, widening_shift(dot->kind, side));
      if (!quad || (place < 3 && quad != dot->quads[side])) return false;
      dot->quads[side] = quad;
    }
    total = op_lhs(total->op);
  }
  return true;
}

bool match_quad_dot(const Op *op, QuadDot *dot) {
  for (int held = 0; op->kind == OP_ADDI && type_element(op->results->type)->bits == 32 && held < 2; held++)
    for (dot->kind = QUADS_UNSIGNED; dot->kind <= QUADS_MIXED; dot->kind++) {
      const Value *total = op_operand(op, !held);
      if (!match_quads(total, dot)) continue;
      dot->sum = op_operand(op, held);
      if (op_attr(op_rhs(total->op)->op, MARK_SMALL)) dot->kind = QUADS_SMALL;
      return true;
    }
  return false;
}

bool holds_dot(const Op *op) {
  WALK_OPS (inner, op)
    if (match_dot(inner, &(Dot){0}) || match_quad_dot(inner, &(QuadDot){0})) return true;
  return false;
}
