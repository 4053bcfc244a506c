// How long work learns that its caller wants it to stop. Each thread may have a function that says so.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#define CANCELLED_MESSAGE "cancelled"
enum { CANCEL_PERIOD_NANOSECONDS = 100 * 1000 * 1000 };

// For the calling thread. Null means never.
void cancel_when(bool (*should_stop)(void *), void *data);
bool cancel_is_possible(void);
// Asks that function at most once in a period, and otherwise takes a few nanoseconds.
bool cancel_is_requested(void);
// Joins `thread` if it ends within half a period.
bool join_for_a_while(pthread_t thread);
// Joins `thread`, unless the caller cancels first.
bool join_unless_cancelled(pthread_t thread);
