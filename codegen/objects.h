// Joining ELF objects.
#pragma once

#include "sair/support/support.h"

#define WEIGHTS_SYMBOL "sair.weights"

// Writes `object` with those sections of `library` that it needs, which then are private to it. It knows the library's
// `f` as `prefix` + `f`. Both come from LLVM, for the same target.
// Unless `weights_bytes` is 0, the caller appends so many bytes to the file, and they become WEIGHTS_SYMBOL.
void object_absorb(Arena *arena, const Text *object, const void *library, const char *prefix, int64_t weights_bytes,
                   Text *out);
