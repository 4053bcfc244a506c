// What each element-wise op computes. The folder and the interpreter share it.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  OpKind kind;
  int predicate;                          // Of a comparison.
  const Type *operand_type, *result_type; // Scalars; the first is that of the last operand.
} Calculation;

// Of an ELEMENTWISE op, for one element.
Calculation calculation_of(const Op *op);
// False where the result is undefined, as for a division by zero.
bool calculation_evaluate(const Calculation *calculation, const Scalar *operands, Scalar *result);

// Its value may differ from libm's in the last bit. So it is never folded: a constant gets the formula that data get.
static inline bool kind_has_formula(OpKind kind) { return (op_infos[kind].traits & APPROXIMATED) || kind == OP_RSQRT; }
