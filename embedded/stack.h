// Threads' stacks: how much is left of this one's, and new threads that have enough.
#pragma once

#include "embedded/embedded.h"

#include <pthread.h>

// Whether calls on this thread may take all the stack that our limit allows.
bool stack_is_ample(void);
// Starts a thread whose stack is ample. It hears only of signals that it causes itself, so that the host's own threads
// get those that are meant for the process.
bool thread_start(pthread_t *thread, void *(*run)(void *), void *data);
