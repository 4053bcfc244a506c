// Links an object into a shared library, with the system's C compiler.
#pragma once

#include "codegen/codegen.h"

// Appends the bytes of the library to `out`. With externals, it leaves names for the process that loads it to define.
bool link_shared_library(Context *context, const Target *target, bool has_externals, const Pieces *object, Pieces *out);
