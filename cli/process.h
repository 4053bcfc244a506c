// How the process speaks and ends: with a message and a status, never with a signal.
#pragma once

#include <sair.h>
#include <stdarg.h>

enum { STATUS_SUCCESS, STATUS_REFUSED, STATUS_USAGE };

// Turns faults, Ctrl-C, `kill` and a closed pipe into a message and status 1.
void process_start(void);
void process_handle(int signal, void (*handler)(int));
// The exit status, once standard output has been written.
int process_finish(bool succeeded);
// Has `malloc` take its next megabytes from huge pages. It is no good for timing calls, since `free` keeps more.
void process_reserve_heap(void);

// While this is set, a fault is the program's doing and not the compiler's.
void process_set_calling(bool is_calling);
// From now on, the first Ctrl-C only sets what `process_was_interrupted` returns.
void process_defer_interrupt(void);
bool process_was_interrupted(void);

void report_warnings(const SairError *warnings, void *unused);
// On a terminal, once a compilation has taken a while.
void report_progress(int done, int total, void *unused);
// These write to standard error, and return false. The first one frees the error.
bool report_error(SairError *error);
__attribute__((format(printf, 1, 2))) bool report(const char *format, ...);
__attribute__((format(printf, 1, 0))) bool report_with(const char *format, va_list arguments);

// Both end the process if memory has run out. What `allocate` gives is zeroed.
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *allocated(void *block);
