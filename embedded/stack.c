// Knowing where a stack ends turns a deep recursion from a crash into a fault.
#include "embedded/stack.h"

#include "sair/support/support.h"

#include <signal.h>

enum { LIBRARY_FRAME_BYTES = 16 << 10 }; // For spilled registers, and for what the code calls in the C library.

// Asking is slow: for the main thread, the C library reads a file.
static uintptr_t stack_bottom(void) {
  static _Thread_local void *bottom;
  pthread_attr_t attributes;
  if (!bottom && !pthread_getattr_np(pthread_self(), &attributes)) {
    pthread_attr_getstack(&attributes, &bottom, &(size_t){0});
    pthread_attr_destroy(&attributes);
  }
  return (uintptr_t)bottom;
}

uintptr_t stack_limit(int64_t frame_bytes) {
  uintptr_t here = (uintptr_t)__builtin_frame_address(0), bottom = stack_bottom();
  uintptr_t allowed = here - MAX_CALL_STACK_BYTES, possible = bottom + frame_bytes + LIBRARY_FRAME_BYTES;
  // A coroutine's stack lies elsewhere, and its size is not known.
  return here < bottom || allowed > possible ? allowed : possible;
}

bool stack_is_ample(void) { return (uintptr_t)__builtin_frame_address(0) - stack_limit(0) >= MAX_CALL_STACK_BYTES; }

bool thread_start(pthread_t *thread, void *(*run)(void *), void *data) {
  static const int own_doing[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPIPE};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof own_doing / sizeof *own_doing; i++) sigdelset(&blocked, own_doing[i]);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 * (size_t)MAX_CALL_STACK_BYTES);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  int error = pthread_create(thread, &attributes, run, data);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return !error;
}
