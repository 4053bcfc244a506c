// Links an object into a shared library, with the system's C compiler.
#pragma once

#include "codegen/codegen.h"

typedef struct {
  bool uses_threads;
  bool has_externals; // The program leaves some names for the process that loads it to define.
} LinkNeeds;

// Appends the bytes of the library to `out`.
bool link_shared_library(Context *context, const Target *target, LinkNeeds needs, const Text *object, Text *out);
