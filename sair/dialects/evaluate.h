// What each element-wise op computes. The folder and the interpreter share it.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  OpKind kind;
  int predicate;                          // Of a comparison.
  const Type *operand_type, *result_type; // Scalar types; `operand_type` is that of the last operand.
} Calculation;

// What an ELEMENTWISE op computes for each element.
Calculation calculation_of(const Op *op);
// False where the result is undefined, as for a division by zero.
bool calculation_evaluate(const Calculation *calculation, const Scalar *operands, Scalar *result);

// Whether compiled code may compute the op by an inline formula, whose last bit may differ from libm's. Such an op is
// never folded, so that a constant gets the same result as data.
static inline bool kind_has_formula(OpKind kind) { return (op_infos[kind].traits & APPROXIMATED) || kind == OP_RSQRT; }
