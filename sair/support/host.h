// How long work yields to the process that hosts the library, which may cancel it or call `fork` in its midst.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// Cancelling. Each thread may register a function that says whether its caller wants the work to stop.

#define CANCELLED_MESSAGE "cancelled"
enum { CANCEL_PERIOD_NANOSECONDS = 100 * 1000 * 1000 };

// Registers the calling thread's function. With null, its work is never cancelled.
void cancel_when(bool (*should_stop)(void *), void *data);
bool cancel_is_possible(void);
// Calls that function at most once in a period, and otherwise takes a few nanoseconds.
bool cancel_is_requested(void);
// Joins `thread` if it ends within half a period.
bool join_for_a_while(pthread_t thread);
// Joins `thread`, unless the caller cancels first.
bool join_unless_cancelled(pthread_t thread);

// Forks. LLVM has locks of its own, and builds tables on first use. The child of a `fork` in the midst of either would
// hang when it next compiles, so a `fork` waits for the threads that are inside LLVM.

// A `fork` waits while any thread is between these two calls, which do not nest. In between, a thread must not call
// into the host, which may be waiting in `fork`; note that an arena's allocation may poll the host.
void forks_hold(void);
void forks_release(void);
