// The state of one call into the interpreter. A fault jumps straight back to that call, which frees every object.
#pragma once

#include "runtime/datum.h"
#include "sair/ir/ir.h"

typedef struct Object Object;
typedef struct Array Array;
typedef struct Tile Tile;

// One run-time value. Its type says whether it is a scalar or an object; an object that was never set is null.
typedef union {
  Scalar scalar;
  Object *object;
  Array *array;
  Tile *tile;
} Slot;

typedef struct {
  Context *context; // The call's own, whose arena holds the decoded program.
  Object *objects;  // All that are alive.
  Map globals;      // From a `memref.global` to its Array, and from a global tensor to its Slot.
  Slot *slots;      // Of the function that is running.
  const Op *op;     // The op that is running, which a fault points at.
  bool sums_widely;
  Map totals; // The ops that keep wide sums in memory; and the Remainder of each init of an `scf.while`.
  int call_depth;
  uintptr_t stack_limit; // No block starts below it.
  unsigned steps;
  Fault *fault;
  jmp_buf escape;
} Interpreter;

// Ends the call with a fault at the current op.
__attribute__((format(printf, 2, 3))) _Noreturn void fail(Interpreter *in, const char *format, ...);
// Every loop counts its steps, so that the caller can stop it.
static inline void count_step(Interpreter *in) {
  if (++in->steps % 256 == 0 && cancel_is_requested()) fail(in, CANCELLED_MESSAGE);
}
// Whatever recurses into a region or a call asks for this first.
static inline void check_stack(Interpreter *in) {
  if ((uintptr_t)__builtin_frame_address(0) < in->stack_limit)
    fail(in, "regions and calls are nested too deeply for this thread's stack");
}
// Such as "[3, 4]", for a message.
const char *spell_indices(Interpreter *in, const int64_t *indices, int count);
