// Signals, messages and memory for the command. The library puts each output file in place whole or not at all, so a
// signal handler has nothing to tidy: it writes its message and exits.
#include "cli/process.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { STATUS_SUCCESS, STATUS_REFUSED, STATUS_USAGE };

static const char out_of_memory[] = "sair: error: out of memory\n";
static volatile sig_atomic_t is_calling, defers_interrupt, was_interrupted;

static _Noreturn void leave_with(const char *message) {
  (void)!write(STDERR_FILENO, message, strlen(message));
  _exit(STATUS_REFUSED);
}

static void on_fault(int signal) {
  if (signal == SIGABRT && errno == ENOMEM) leave_with(out_of_memory); // LLVM aborts when memory runs out.
  if (!is_calling) leave_with("sair: internal error: the compiler crashed, which is a bug\n");
  if (signal != SIGSEGV && signal != SIGBUS) leave_with("sair: error: the function crashed\n");
  leave_with("sair: error: the function touched memory outside its arrays, or overflowed the stack\n"
             "sair: note: unless --no-check-bounds let an index stray, --engine interpreter may find the cause\n");
}

// Ignoring SIGPIPE would leave a function that prints without end running.
static void on_closed_pipe(int signal) {
  (void)signal;
  leave_with("sair: error: cannot write: the pipe is closed\n");
}

// Other threads pass the signal on to the main thread, which blocks it while an output file is being put in place.
static void on_interrupt(int signal) {
  if (gettid() != getpid())
    tgkill(getpid(), getpid(), signal);
  else if (signal == SIGINT && defers_interrupt && !was_interrupted)
    was_interrupted = true;
  else
    leave_with("sair: error: interrupted\n");
}

void process_handle(int signal, void (*handler)(int)) {
  sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
}

void process_start(void) {
  static char stack[1 << 16]; // The fault may be an overflow of the usual stack.
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
  static const int interrupts[] = {SIGHUP, SIGINT, SIGTERM};
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) process_handle(faults[i], on_fault);
  for (size_t i = 0; i < sizeof interrupts / sizeof *interrupts; i++) {
    struct sigaction before;
    sigaction(interrupts[i], NULL, &before);
    // A signal that the parent had us ignore, as for a background job, stays ignored.
    if (before.sa_handler != SIG_IGN) process_handle(interrupts[i], on_interrupt);
  }
  process_handle(SIGPIPE, on_closed_pipe);
  process_handle(SIGXFSZ, SIG_IGN);
}

// A small compilation would spend a twentieth of its time in the page faults of small pages.
void process_reserve_heap(void) {
  enum { HUGE_PAGE_BYTES = 2 << 20, RESERVED_BYTES = 16 << 20 };
  static char *volatile skipped; // An unused block that pads the heap to the boundary of a huge page.
  mallopt(M_MMAP_THRESHOLD, RESERVED_BYTES);
  mallopt(M_TOP_PAD, RESERVED_BYTES);
  char *end = sbrk(0), *start = end + -(uintptr_t)end % HUGE_PAGE_BYTES;
  if (!skipped) skipped = malloc(mallinfo2().keepcost + (start - end));
  madvise(start, RESERVED_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

int process_finish(bool succeeded) {
  if (fflush(stdout) != 0 || ferror(stdout)) succeeded = report("cannot write to standard output: %m");
  return succeeded ? STATUS_SUCCESS : STATUS_REFUSED;
}

void process_set_calling(bool calling) { is_calling = calling; }
void process_defer_interrupt(void) { defers_interrupt = true; }
bool process_was_interrupted(void) { return was_interrupted; }

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void report_warnings(const SairError *warnings, void *unused) {
  (void)unused;
  const char *message = sair_error_message(warnings), *severity = sair_error_diagnostic(warnings, 0)->severity;
  bool names_a_file = strcspn(message, ":") != strlen(severity) || strncmp(message, severity, strlen(severity)) != 0;
  fflush(stdout);
  fprintf(stderr, "%s%s\n", names_a_file ? "" : "sair: ", message);
}

void report_progress(int done, int total, void *unused) {
  static const double delay_seconds = 0.5;
  static double start;
  static bool is_shown;
  (void)unused;
  if (start == 0) start = seconds_now();
  if (done < total && seconds_now() - start > delay_seconds && (is_shown = isatty(STDERR_FILENO)))
    fprintf(stderr, "\rcompiling: %d of %d parts\33[K", done, total);
  if (done < total) return;
  if (is_shown) fputs("\r\33[K", stderr);
  start = 0;
  is_shown = false;
}

bool report_error(SairError *error) {
  report_warnings(error, NULL);
  sair_error_free(error);
  return false;
}

__attribute__((format(printf, 1, 0))) static void print_error(const char *format, va_list arguments) {
  fputs("sair: error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("\n", stderr);
}

bool report(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_error(format, arguments);
  va_end(arguments);
  return false;
}

void usage_error(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_error(format, arguments);
  va_end(arguments);
  fputs("Try 'sair --help'.\n", stderr);
  exit(STATUS_USAGE);
}

void *allocated(void *block) {
  if (!block) leave_with(out_of_memory);
  return block;
}

void *allocate(size_t count, size_t size) { return allocated(calloc(count ? count : 1, size)); }
