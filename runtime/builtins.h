// The functions that a program may declare and call without defining them: those of MLIR's runner libraries.
// They write to standard output in MLIR's formats. The interpreter and compiled code call the same ones.
#pragma once

#include "sair/ir/ir.h"

#include <stdint.h>

typedef void (*BuiltinAddress)(void);

// Takes its arguments in MLIR's default convention, or in the C interface if `name` starts with `_mlir_ciface_`.
// Null if there is no such function.
BuiltinAddress builtin_address(const char *name);
// The type that a declaration of `name` must have, as MLIR spells it, where a tensor counts as a memref.
// Null if there is no such function.
const char *builtin_type(const char *name);
// Whether a declaration of `name` may have this function type.
bool builtin_accepts(Arena *scratch, const char *name, const Type *type);

// As `vector.print` shows one element.
void print_scalar(const Type *type, Scalar value);
