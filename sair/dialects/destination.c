#include "sair/dialects/destination.h"

#include "sair/dialects/linalg.h"

bool op_has_destination(const Op *op) {
  switch (op->kind) {
  case OP_LINALG_SOFTMAX:
  case OP_TENSOR_INSERT:
  case OP_INSERT_SLICE:
  case OP_TENSOR_PACK:
  case OP_TENSOR_UNPACK:
  case OP_COPY_TO_DESTINATION:
  case OP_VECTOR_TRANSFER_WRITE: return true;
  default: return op_is_linalg(op);
  }
}

Segment destination_inits(const Op *op) {
  if (op->kind == OP_LINALG_GENERIC) return op_segment(op, 1);
  if (op->kind == OP_LINALG_REDUCE) return (Segment){op->operand_count / 2, op->operand_count / 2};
  return (Segment){op_is_linalg(op) ? op->operand_count - 1 : 1, 1};
}
