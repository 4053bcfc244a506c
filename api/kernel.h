// A kernel is a function that is ready to call, through the interpreter or as machine code. The code comes in
// *versions*: a call of a new class has the function scheduled for that class, and compiled if the schedule is new too.
#pragma once

#include "api/pipeline.h"

#include <stdatomic.h>

// ---- version_table.c

enum { MAX_VERSIONS = 128 };

// One compiled schedule of a function.
typedef struct {
  Arena *arena;    // Its own.
  Digest schedule; // A digest of the scheduled module.
  Jit *jit;
} Version;

// A counted reference to a version, which is not unloaded until the reference is released.
typedef struct {
  const Version *version;   // Null for no version.
  struct VersionSlot *slot; // Null if the table had no room, so that the holder owns the version.
} VersionRef;

typedef struct VersionTable VersionTable;

// The table frees its versions when `arena` ends. Any number of threads may use it at once.
VersionTable *versions_create(Arena *arena, int class_words);
VersionRef versions_find_class(VersionTable *table, const uint64_t *words);
VersionRef versions_find_schedule(VersionTable *table, const Digest *schedule);
// The table takes `version` over.
VersionRef versions_add(VersionTable *table, const Version *version);
// Records that this version serves the class.
void versions_add_class(VersionTable *table, const uint64_t *words, VersionRef ref);
// Gives the class that was last found or added. False if there is none.
bool versions_latest_class(VersionTable *table, uint64_t *words);
void version_release(VersionRef ref);

// ---- sizes.c

typedef VEC(struct SizeEquation) SizeEquations;

// The equations refer to a copy of `func`, so they outlast its lowering.
SizeEquations size_equations(Context *context, const Op *func);
// Fills in the sizes of `arguments` that are SAIR_DYNAMIC, as far as they follow from the rest.
void size_equations_solve(const SizeEquations *equations, const Datum *scalars, SairArray *arguments);

// ---- profile.c

// Records the arithmetic of the latest version. `c` is imported, and not yet scheduled.
void profile_count_work(SairProfile *profile, const Compilation *c);
// Adds the sites of a lowered module to the profile. The probes last as long as the context.
const Probes *profile_place_probes(SairProfile *profile, Context *context, const Op *module);

// ---- version.c and kernel.c

struct SairKernel {
  Arena *arena;
  const SairProgram *program;
  const FunctionInfo *function; // It has real parameters only; `settings.entry` is what the caller sees.
  const Op *func;               // For the interpreter.
  const Type *type;             // Its memrefs say how the arguments lie, unless a version says otherwise.
  SizeEquations sizes;
  Compilation settings; // What each version starts from. The machine is as it was when the kernel was made.
  Classifier classifier;
  JitState *state;
  _Atomic int64_t *compilations;
  VersionTable *versions; // Null for the interpreter.
};

// Takes an imported module to loaded code, unless the kernel has a version with the same schedule already. Threads that
// race here may each compile, but none waits for another. There is no version after an error.
VersionRef version_build(const SairKernel *kernel, Compilation *c);
// Finds or builds the version for a class. There is no version after an error.
VersionRef kernel_version_for(const SairKernel *kernel, const uint64_t *class_words, SairError **error);
// Explains the version for a class, or if that is null, the version of the latest call.
char *kernel_explain(const SairKernel *kernel, const uint64_t *class_words, bool as_graph, SairError **error);
