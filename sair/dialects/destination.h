// Destination style: an op that says where its result goes. Its operands start with its inputs, then its inits.
//   %r = linalg.add ins(%a, %b : …) outs(%init : tensor<4xf32>)
// A memref init is updated in place. A tensor init never changes: the result that is tied to it is a new tensor, the
// init with the op's writes applied.
#pragma once

#include "sair/ir/ir.h"

// The linalg ops, inserts of elements, slices and vectors, packing, and `materialize_in_destination`.
bool op_has_destination(const Op *op);
// The inputs are the operands before these.
Segment destination_inits(const Op *op);
static inline int destination_input_count(const Op *op) { return destination_inits(op).first; }
static inline Value *destination_init(const Op *op, int index) {
  return op_operand(op, destination_input_count(op) + index);
}
// An op's inits are all tensors or all memrefs, so result N is tied to init N.
static inline Value *tied_init(const Value *result) { return destination_init(result->op, result->index); }
