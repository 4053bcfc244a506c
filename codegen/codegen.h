// From the loop IR to machine code, through LLVM. The loops arrive scheduled and vectorised, so the translation is
// direct, and LLVM mainly selects instructions and allocates registers. A step that returns false has recorded an
// error.
#pragma once

#include "sair/ir/ir.h"

typedef struct Architecture Architecture;

typedef struct {
  const Architecture *architecture;
  const char *triple, *cpu; // As LLVM names them.
  uint32_t features;        // The optional instructions that the code may use; see embedded/embedded.h.
} Target;

// A null `triple` is the host's. A null `cpu` is the host's if `triple` is null too, and otherwise the baseline;
// "native" is the host's, where it has that architecture. Describes the processor in `machine`, which is zero but for
// the user's choices.
bool target_select(Context *context, const char *triple, const char *cpu, Target *target, Machine *machine);

typedef enum { CODE_OBJECT, CODE_SHARED_LIBRARY, CODE_ASSEMBLY, CODE_LLVM_TEXT, CODE_LLVM_BITCODE } CodeFormat;

// For a profile: `before` and `after` give some ops a number, which a thread stores in its cell as it passes them.
typedef struct {
  Map before, after;
  void *cells; // In this process: a cache line for each thread, which starts with an `int32_t`.
} Probes;

typedef struct {
  Target target;
  Machine machine;
  CodeFormat format;
  // For the JIT: only this function's checked entry is exported, and only what it reaches is compiled. If null, each
  // public function gets all three entries.
  const char *jit_entry;
  bool is_part;         // That function is a group of a graph, which another object declares and calls.
  const char *prefix;   // Goes before the name of each exported function and global. May be null.
  const Probes *probes; // For the JIT. May be null.
} CodegenOptions;

// A file is written as runs of bytes, which last as long as the context, so that weights need not be copied.
typedef struct {
  const char *bytes;
  size_t size;
} FilePiece;
typedef VEC(FilePiece) FilePieces;

// Appends the bytes of a file to `out`. `module` holds only loop IR; its ops may be moved.
bool codegen_emit(Context *context, Op *module, const CodegenOptions *options, Text *out);
// The same for several versions of one program, each lowered for its own processor, the best first. Their options
// differ only in the processor. A call runs the first version that its processor allows.
bool codegen_emit_versions(Context *context, Op *const *modules, const CodegenOptions *options, int count,
                           FilePieces *out);

// Appends a header, valid as C and as C++, that declares the entries of the same lowered `module`.
void codegen_header(Context *context, const Op *module, const char *prefix, Text *out);

// A name that C leaves free, made from a file's: `models/3d-net.v2.onnx` gives `model_3d_net_v2`.
const char *c_name_for_file(Arena *arena, const char *path);
