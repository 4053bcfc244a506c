// Joining ELF objects.
#pragma once

#include "sair/support/text.h"

// Writes `object` with those sections of `library` that it needs, which then are private to it. It knows the library's
// `f` as `prefix` + `f`. Both come from LLVM, for the same target.
void object_absorb(Arena *arena, const Text *object, const void *library, const char *prefix, Text *out);
