// The shapes of outputs that a caller leaves out. A function implies equations between its arguments' sizes:
//   %m = memref.dim %A, %c0 …   %rows = sair.dyn_range %sm …   sair.to_memref %sC memref[d0:%rows, …]
// says that C has as many rows as A. A wrong guess is harmless, since the function checks its arguments anyway.
#pragma once

#include "runtime/runtime.h"

typedef VEC(struct SizeEquation) SizeEquations;

// They refer to a copy of `func`, so they outlast its lowering.
SizeEquations size_equations(Context *context, const Op *func);
// Fills in those sizes of `arguments` that are SAIR_DYNAMIC, as far as they follow from the rest.
void size_equations_solve(const SizeEquations *equations, const Datum *scalars, SairArray *arguments);
