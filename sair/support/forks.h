// LLVM has locks of its own, and builds tables on first use. The child of a `fork` in the midst of either would hang
// when it next compiles, so a `fork` waits for the threads that are inside LLVM.
#pragma once

// Between the two, a thread must not call the host, which may be waiting in `fork`; an arena's allocation can. They
// do not nest.
void forks_hold(void);
void forks_release(void);
