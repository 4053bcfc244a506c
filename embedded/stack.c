// Where the calling thread's stack ends, so that a deep recursion is a fault and not a crash.
#include "embedded/embedded.h"
#include "sair/support/limits.h"

#include <pthread.h>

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
