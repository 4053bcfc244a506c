// A function that is ready to call, through the interpreter or as machine code. The code comes in versions: a call of a
// new class has the function scheduled for that, and compiled if the schedule is new too.
#pragma once

#include "api/cache.h"
#include "api/pipeline.h"
#include "api/sizes.h"

struct SairKernel {
  Arena *arena;
  const SairProgram *program;
  const Function *function; // With real parameters only; `settings.entry` is what the caller sees.
  const Op *func;           // For the interpreter.
  const Type *type;         // Its memrefs say how the arguments lie, unless a version says otherwise.
  SizeEquations sizes;
  Compilation settings; // What each version starts from. The machine is as it was when the kernel was made.
  Classifier classifier;
  JitState *state;
  _Atomic int64_t *compilations;
  Cache *cache; // Null for the interpreter.
};

// The version for a class. There is none after an error.
Lease kernel_lease(const SairKernel *kernel, const uint64_t *class_words, SairError **error);
// For a class, or else that of the latest call.
char *kernel_explain(const SairKernel *kernel, const uint64_t *class_words, bool as_graph, SairError **error);
