// The part of codegen that knows nothing of our IR: processors, LLVM's own steps, linking, and the names of symbols.
#pragma once

#include "codegen/codegen.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

// ---- names.c

// Whether the first `size` bytes of `word` are an item of `list`, whose items are separated by spaces or commas.
bool list_has(const char *list, const char *word, size_t size);
// Whether an object file has another use for this name.
bool symbol_is_reserved(const char *name);
// Whether a definition under this name would replace one of the C library's, or of the compiler's own support.
bool symbol_is_in_c_library(const char *name);
static inline bool is_alphanumeric(char c) { return (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z'); }
// Whether the name has only letters, digits and `_`.
bool is_word(const char *name);
// Whether a header can declare a function of this name, whatever else C, C++ and their library declare.
bool name_is_free_in_c(const char *name);

// ---- target.c

// Processors that we compile for alike.
typedef struct {
  uint32_t features; // They have at least these. The host belongs to the first family whose features it has.
  const char *cpus;  // As LLVM names them, separated by spaces.
} CpuFamily;

// All that codegen knows of an architecture, apart from the special instructions of intrinsics.c.
struct Architecture {
  const char *triple;
  const char *spellings; // The first words that a triple may have, with spaces between. Messages use the first.
  const char *title;     // For messages.
  const char *llvm_name;
  void (*start_llvm)(void);
  const CpuFamily *families;                             // The most features first. The last has no names.
  void (*describe)(uint32_t features, Machine *machine); // Sets what such a processor has, in a zeroed machine.
  const char *baseline_cpu, *baseline_features;          // The processor that has no optional feature, and what it has.
  const char *cross_linker;                              // The C compiler that links for it on another architecture.
  int max_weights_mib;                                   // In one object; 0 for no limit.
  const char *embedded_object;                           // embedded/, compiled for it.
  const char *embedded_bitcode, *embedded_bitcode_end;
};

// The caller disposes of the result.
LLVMTargetMachineRef target_create_machine(const Target *target);
bool target_is_host_architecture(const Target *target);
bool target_is_x86(const Target *target);
// Such as "+sse2,+avx,+fma".
const char *target_spell_features(Arena *arena, const Target *target);

// ---- backend.c

// What LLVM holds for one compilation.
typedef struct Backend Backend;

// The backend is released with `arena`, and so also after a jump out of the compilation.
Backend *backend_create(Arena *arena, const Target *target);
LLVMModuleRef backend_module(const Backend *backend);
LLVMBuilderRef backend_builder(const Backend *backend);
bool backend_optimize(Backend *backend);
// Appends to `out`. A shared library is written as its object.
bool backend_write(Backend *backend, CodeFormat format, Text *out);
// LLVM's message, after one of those two steps or anything else that it was asked to do has failed.
const char *backend_error(const Backend *backend);

// ---- link.c

#define WEIGHTS_SYMBOL "sair.weights"

// Writes `object` with the sections of `library` that it needs, which become private to it. The object refers to the
// library's `f` as `prefix` + `f`. Both come from LLVM, for the same target. Unless `weights_bytes` is 0, the caller
// appends that many bytes to the file, and they become WEIGHTS_SYMBOL.
void link_objects(Arena *arena, const Text *object, const void *library, const char *prefix, int64_t weights_bytes,
                  Text *out);
// Appends the bytes of a shared library to `out`. With `has_externals`, it may leave names for the process to define.
bool link_shared_library(Context *context, const Target *target, bool has_externals, const FilePieces *object,
                         FilePieces *out);
