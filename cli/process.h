// How the process reports and ends: always with a message and an exit status, and never by a signal.
#pragma once

#include <sair.h>

// Turns faults, Ctrl-C, `kill` and a closed pipe into a message and status 1.
void process_start(void);
void process_handle(int signal, void (*handler)(int));
// Flushes standard output, and returns the exit status.
int process_finish(bool succeeded);
// Has `malloc` take its next megabytes from huge pages. That would distort the timing of calls, since `free` then
// returns less memory to the system.
void process_reserve_heap(void);

// While this is set, a fault is blamed on the user's program and not on the compiler.
void process_set_calling(bool is_calling);
// From now on, the first Ctrl-C only sets the flag that `process_was_interrupted` returns.
void process_defer_interrupt(void);
bool process_was_interrupted(void);

// Callbacks for `SairOptions`. Progress shows only on a terminal, once a compilation has taken a while.
void report_warnings(const SairError *warnings, void *unused);
void report_progress(int done, int total, void *unused);
// These two write an error to standard error, and return false. `report_error` also frees the error.
bool report_error(SairError *error);
__attribute__((format(printf, 1, 2))) bool report(const char *format, ...);
// Reports a wrong command line, and exits with status 2.
__attribute__((format(printf, 1, 2))) _Noreturn void usage_error(const char *format, ...);

// Both end the process if memory has run out. `allocate` returns zeroed memory, and `allocated` checks another's.
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *allocated(void *block);

double seconds_now(void); // On the monotonic clock.
