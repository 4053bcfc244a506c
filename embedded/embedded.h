// What compiled code calls at run time. This folder needs only the C library, and is built twice: into our library,
// whose one copy serves all kernels of a process, and for each target, where an object carries the part that it uses.
// Generated code knows a function `f` as `sair.f`, and reaches the fields of these structs by their offsets.
#pragma once

#include "sair/dialects/dialects.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define SUPPORT_PREFIX "sair."

// Each function that generated code may call, and the LLVM type of its result.
#define EMBEDDED_FUNCTIONS(X) \
  X(call_report, no_type)     \
  X(call_abort, no_type)      \
  X(call_poll, i64)           \
  X(descriptor_check, i32)    \
  X(stack_limit, i64)         \
  X(heap_allocate, ptr)       \
  X(heap_release, no_type)    \
  X(heap_renew, ptr)          \
  X(heap_drop, no_type)       \
  X(heap_finish, no_type)     \
  X(workspaces_own, ptr)      \
  X(pool_run, i32)            \
  X(pool_claim, i32)          \
  X(pool_await, i32)          \
  X(processor_choose, i32)    \
  X(power, i64)

// The JIT binds these two for each kernel: its `Workspaces`, and the function for `should_stop`.
#define WORKSPACES_SYMBOL SUPPORT_PREFIX "workspaces"
#define SHOULD_STOP_SYMBOL SUPPORT_PREFIX "should_stop"

typedef struct Workspaces Workspaces;

// One call of an entry. It lies on the entry's stack, and starts zeroed but for its first three fields.
typedef struct {
  FaultRecord *fault;
  Workspaces *workspaces;
  bool (*should_stop)(void); // May be null.
  struct HeapBlock *blocks;  // All that it would have to free after a fault.
  atomic_int has_failed;
  atomic_flag heap_lock;
} Call;

// One thread's part in a call. Every generated function takes it.
typedef struct {
  Call *call;
  int64_t fuel;          // Roughly, the instructions that it may run before it polls.
  uintptr_t stack_limit; // Set if the code checks it.
  int number;            // 0 for the caller.
  bool is_in_team;
  struct Share *share; // Of the innermost parallel loop, if threads follow each other through it.
} Thread;

// call.c

enum { FULL_FUEL = 1 << 24 };

// A place holds the line, and above it the column.
static inline void fault_locate(FaultRecord *fault, int64_t place) {
  fault->line = (int32_t)place;
  fault->column = (int32_t)(place >> 32);
}
// Records the call's first fault.
void call_report(Thread *thread, const char *format, int64_t place, int64_t a, int64_t b, int64_t c);
_Noreturn void call_abort(const char *file, const FaultRecord *fault);
// Returns new fuel, or 0 if the call was cancelled, or has failed on another thread.
int64_t call_poll(Thread *thread);

// descriptors.c

#define ANY_WORD INT64_MIN // As DYNAMIC in a type.

// What a memref's type fixes.
typedef struct {
  int64_t rank, has_strides, offset;
  int64_t words[]; // The sizes, and then the strides if it has them; if not, it is row-major.
} Layout;

// Returns 1 after a fault. A stride that no index can multiply may be anything.
int descriptor_check(FaultRecord *fault, int64_t place, const char *name, const int64_t *given, const Layout *layout);

// stack.c

// The lowest address at which this thread may start a function that takes `frame_bytes`.
uintptr_t stack_limit(int64_t frame_bytes);

// heap.c

// Who frees an array.
typedef enum {
  OWNER_CALL,    // The call alone, so it may lie in a workspace.
  OWNER_CALLER,  // Perhaps the caller, with `free`.
  OWNER_UNKNOWN, // Perhaps an external function, with `free`, and without telling us.
} Owner;

// An array lies at least this far into its block.
enum { BLOCK_HEADER_BYTES = 48 };

// Null after a fault. `least` is the least of the array's sizes. `bytes` is negative if it overflowed, and does not
// count the `slack` for the header and for alignment.
void *heap_allocate(Thread *thread, int64_t place, int64_t least, int64_t bytes, int64_t slack, Owner owner);
// Frees any memref: one of ours, or one from `malloc`.
void heap_release(Thread *thread, void *allocated, const void *aligned);
// A block for one more run of a `memref.alloca`, whose earlier ones are in `*list`. Those that none of the `roots`
// points into are dead, and go; with a negative count, all are alive.
void *heap_renew(Thread *thread, int64_t place, int64_t least, int64_t bytes, int64_t slack, struct HeapBlock **list,
                 void *const *roots, int root_count);
void heap_drop(Thread *thread, struct HeapBlock *list);
// Ends a call. What is left goes to the caller, or after a fault, back to the heap.
void heap_finish(Thread *thread, int status);

// workspaces.c

// Those of an object. They go when it is unloaded.
Workspaces *workspaces_own(void);

// pool.c

// The iterations that a thread has claimed.
typedef struct Share {
  int64_t begin, end;
  struct Job *job;
  int64_t position; // In an ordered loop: the last that this iteration awaited.
  int64_t cleared;  // The furthest that the iteration before has been seen to finish.
} Share;

typedef enum {
  SHARING_EVEN,
  SHARING_UNEVEN,  // Some iterations take much longer than others.
  SHARING_ORDERED, // One iteration at a time, in order, each paced by the one before.
} Sharing;

// Runs its share, and each that `pool_claim` then gives it. Returns 1 after a fault, and otherwise 0.
typedef int LoopBody(Thread *thread, void *record, Share *share);

// Runs `total` iterations on up to `threads` threads; with 0, on as many as the caller may use. Returns as a body does.
int pool_run(Thread *thread, LoopBody *body, void *record, int64_t total, int threads, Sharing sharing);
// Whether there was another share to put in place of this one.
int pool_claim(Thread *thread, Share *share);
// As MARK_AWAIT says. Returns 1 if the call has failed, or was cancelled, meanwhile.
int pool_await(Thread *thread, int64_t position);

// processor.c

// The index of the first of these sets of features that the processor has. If it has none, -1 and a fault.
int processor_choose(FaultRecord *fault, int64_t place, const uint32_t *needs, int count);

// power.c

int64_t power(int64_t base, int64_t exponent);
