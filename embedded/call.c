// Ends a call early, with a fault in place of a crash. The first fault claims the call's record, and the other threads
// learn of it when they next poll. Two checks that need more than a few instructions are here too: of the descriptors
// that an object's caller passes, and of the room that is left on the stack.
#include "embedded/embedded.h"
#include "sair/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void call_report(Thread *thread, const char *format, int64_t place, int64_t a, int64_t b, int64_t c) {
  if (atomic_exchange(&thread->call->has_failed, 1)) return;
  FaultRecord *fault = thread->call->fault;
  fault_locate(fault, place);
  snprintf(fault->message, sizeof fault->message, format, (long long)a, (long long)b, (long long)c);
}

void call_abort(const char *file, const FaultRecord *fault) {
  if (fault->line && !fault->column)
    dprintf(STDERR_FILENO, "%s: error: node %d: %s\n", file, fault->line, fault->message);
  else
    dprintf(STDERR_FILENO, "%s:%d:%d: error: %s\n", file, fault->line, fault->column, fault->message);
  abort();
}

int64_t call_poll(Thread *thread) {
  const Call *call = thread->call;
  if (call->has_failed) return 0;
  if (thread->number || !call->should_stop || !call->should_stop()) return FULL_FUEL;
  call_report(thread, CANCELLED_MESSAGE, 0, 0, 0, 0);
  return 0;
}

// Descriptors. Compiled code relies on whatever a memref's type fixes, so the caller's descriptor must agree with it.

typedef struct {
  FaultRecord *fault;
  int64_t place;
  const char *name;
} CheckedArgument;

// Records a fault unless a word of the descriptor is as needed. `dim` is negative for the offset.
static bool differs(const CheckedArgument *argument, const char *what, int dim, int64_t given, int64_t needed) {
  if (needed == ANY_WORD || given == needed) return false;
  char field[32];
  snprintf(field, sizeof field, dim < 0 ? "%s" : "%s %d", what, dim);
  fault_locate(argument->fault, argument->place);
  snprintf(argument->fault->message, FAULT_MESSAGE_BYTES, "%s of %s is %lld, but its type needs %lld", field,
           argument->name, (long long)given, (long long)needed);
  return true;
}

// The product wraps round, as it does in compiled code.
static int64_t row_major_stride(const int64_t *sizes, int rank, int dim) {
  uint64_t stride = 1;
  while (++dim < rank) stride *= (uint64_t)sizes[dim];
  return (int64_t)stride;
}

int descriptor_check(FaultRecord *fault, int64_t place, const char *name, const int64_t *given,
                     const DescriptorLayout *layout) {
  const CheckedArgument argument = {fault, place, name};
  int rank = (int)layout->rank;
  const int64_t *sizes = given + DESCRIPTOR_SIZES, *strides = sizes + rank;
  bool is_empty = false;
  for (int dim = 0; dim < rank; dim++) {
    if (differs(&argument, "size", dim, sizes[dim], layout->words[dim])) return 1;
    is_empty |= !sizes[dim];
  }
  if (is_empty) return 0;
  for (int dim = 0; dim < rank; dim++) {
    int64_t needed = layout->has_strides ? layout->words[rank + dim] : row_major_stride(sizes, rank, dim);
    if (sizes[dim] != 1 && differs(&argument, "stride", dim, strides[dim], needed)) return 1;
  }
  return differs(&argument, "the offset", -1, given[DESCRIPTOR_OFFSET], layout->offset);
}

// The stack. Knowing where it ends turns a deep recursion from a crash into a fault.

enum { LIBRARY_FRAME_BYTES = 16 << 10 }; // For spilled registers, and for what the code calls in the C library.

// The answer is kept, since asking is slow: for the main thread, the C library reads a file.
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
