// From an imported module to loaded code, for one class of calls.
#pragma once

#include "api/kernel.h"

// The kernel may have a version with the same schedule already. There is none after an error.
// Threads that race here may each compile, but none waits for another.
Lease lease_version(const SairKernel *kernel, Compilation *c);
