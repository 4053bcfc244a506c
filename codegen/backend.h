// What LLVM holds for one compilation, and the steps in which it works alone. It cannot be interrupted in those, so a
// caller who may cancel has them run on another thread, and can leave that behind.
#pragma once

#include "codegen/codegen.h"

#include <llvm-c/Core.h>

typedef struct Backend Backend;

// It is released with `arena`, so also after a jump. One that was left behind releases itself when its step ends.
Backend *backend_create(Arena *arena, const Target *target);
LLVMModuleRef backend_module(const Backend *backend);
LLVMBuilderRef backend_builder(const Backend *backend);

// After a failure of either step, or of anything else that LLVM was asked to do, there is a complaint.
bool backend_optimize(Backend *backend);
// Appends to `out`. A shared library is written as its object.
bool backend_write(Backend *backend, CodeFormat format, Text *out);
const char *backend_complaint(const Backend *backend);
