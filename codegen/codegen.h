// From the loop IR to machine code, through LLVM. A step that returns false has recorded an error.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  const char *triple, *cpu; // As LLVM names them.
  uint32_t features;        // Those of embedded/processor.h that the code may use.
} Target;

// A null `triple` is the host's. A null `cpu` is the host's if `triple` is null too, and otherwise the baseline;
// "native" is the host's, where it has that architecture.
// Describes the processor in `machine`, and leaves the user's choices there as they are.
bool target_select(Context *context, const char *triple, const char *cpu, Target *target, Machine *machine);

typedef enum { CODE_OBJECT, CODE_SHARED_LIBRARY, CODE_ASSEMBLY, CODE_LLVM_TEXT, CODE_LLVM_BITCODE } CodeFormat;

// For a profile: `before` and `after` give some ops a number, which a thread stores in its cell as it passes there.
typedef struct {
  Map before, after;
  void *cells; // In this process: a cache line for each thread, which starts with an `int32_t`.
} Probes;

typedef struct {
  Target target;
  Machine machine;
  CodeFormat format;
  // For the JIT: only this function's checked entry is exported, and only what it reaches is compiled.
  // If null, each public function gets all three entries.
  const char *jit_entry;
  bool is_part;         // That function is a group, which another object declares and calls.
  const char *prefix;   // Goes before the name of each exported function and global. May be null.
  const Probes *probes; // For the JIT. May be null.
} CodegenOptions;

// A file, as runs of bytes that last as long as the context.
typedef struct {
  const char *bytes;
  size_t size;
} Piece;
typedef VEC(Piece) Pieces;

// Appends the bytes of a file to `out`. `module` holds only loop IR; its ops may be moved.
bool codegen_emit(Context *context, Op *module, const CodegenOptions *options, Text *out);
// The same, without copying the weights, for versions of one program, each lowered for its own processor, the best
// first. The options differ only in that. A call runs the first version that the processor allows.
bool codegen_emit_versions(Context *context, Op *const *modules, const CodegenOptions *options, int count, Pieces *out);

// Appends a header, valid as C and as C++, that declares the entries of the same lowered `module`.
void codegen_header(Context *context, const Op *module, const char *prefix, Text *out);
