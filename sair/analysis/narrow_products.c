#include "sair/analysis/narrow_products.h"

#include "sair/dialects/standard.h"
#include "sair/support/integers.h"

enum { DEPTH = 4 };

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

bool multiplies_halves(const Op *product) {
  return type_element(product->results->type)->bits == 32 && signed_bits(op_operand(product, 0), DEPTH) <= 16 &&
         signed_bits(op_operand(product, 1), DEPTH) <= 16;
}

bool multiplies_bytes(const Op *product) {
  const Op *left = op_operand(product, 0)->op, *right = op_operand(product, 1)->op;
  return multiplies_halves(product) && left && right && left->kind == right->kind &&
         (left->kind == OP_EXTSI || left->kind == OP_EXTUI) && source_bits(left) == 8 && source_bits(right) == 8;
}
