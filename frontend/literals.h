// What MLIR text and index notation spell alike: the names of scalar types, and numbers.
#pragma once

#include "frontend/lexer.h"
#include "sair/ir/ir.h"

// `f32`, `i8`, `index` and so on; null for any other name.
const Type *scalar_type_named(Context *context, const char *name);
// The value of a literal in a scalar type. As in MLIR, an integer may fit as signed or as unsigned, a hexadecimal float
// gives its bits, and a decimal one is rounded to `f64` first.
bool number_to_scalar(Context *context, const Number *number, const Type *type, Scalar *scalar);
