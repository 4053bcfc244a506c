// A function that is ready to call, as machine code or through the interpreter.
#pragma once

#include "api/program.h"
#include "api/sizes.h"
#include "runtime/jit.h"

struct SairKernel {
  Arena *arena;
  const Function *function;
  const Op *func;   // As the engine runs it.
  const Type *type; // Of `func`, whose memrefs say what layouts it takes.
  Jit *jit;         // Null for the interpreter.
  SizeEquations sizes;
  bool strict_fp;
};
