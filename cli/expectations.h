// Comments that state the diagnostics a text should get, as in MLIR's tests:
//   // expected-error @+1 {{part of the message}}
#pragma once

#include "cli/files.h"

// Whether the diagnostics of `error`, which may be null, are those that the bytes from `begin` to `end` expect.
// Reports each difference, but ignores notes that nothing expects.
bool expectations_check(const SourceFile *file, size_t begin, size_t end, const SairError *error);
