// Ops as the statements of index notation that they stand for, whoever wrote them:
//   %p = arith.mulf %a, %b;  %s = arith.addf %sum, %p;  sair.return %s     →     C[i, j] += A[i, k] * B[k, j]
#pragma once

#include "api/explain/names.h"

typedef VEC(const char *) FormulaList;

// One statement for each result of a compute node, and for each store in its body.
FormulaList node_formulas(Names *names, const Node *node);
// The right side alone, of a result of a `map`.
const char *result_formula(Names *names, const Result *result);
// These are for what lies outside programs: a value, and a store, a call or a copy.
const char *value_formula(Context *context, const Value *value);
const char *effect_formula(Context *context, const Op *op);
