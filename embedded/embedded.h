// The run-time support of compiled code: faults, arrays on the heap, parallel loops, and the check of the processor.
//
// This folder needs only the C library, and is built twice. One copy is part of our library, and serves all kernels
// that the JIT loads into a process. The other is built for each target, and an object file carries the functions of
// it that it uses. Generated code knows a function `f` as `sair.f`, and reaches the fields of these structs by offset.
#pragma once

#include "sair/dialects/dialects.h"

#include <pthread.h>
#include <sched.h>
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

enum { WORKSPACE_SLOTS = 512 };

// The large blocks that a kernel keeps between calls. It is empty when zeroed, and threads may share it.
typedef struct {
  atomic_int slots_used;
  _Atomic uint64_t slots[WORKSPACE_SLOTS];
} Workspaces;

// The state of one call of an entry point. It lies on the entry's stack, zeroed but for its first three fields.
typedef struct {
  FaultRecord *fault;
  Workspaces *workspaces;
  bool (*should_stop)(void); // May be null.
  struct HeapBlock *blocks;  // The arrays that a fault would have to free.
  atomic_int has_failed;
  atomic_flag heap_lock;
  bool knows_affinity; // The first parallel loop reads the caller's mask, which then holds for the whole call.
  cpu_set_t affinity;
} Call;

// One thread's part in a call. Every generated function takes it.
typedef struct {
  Call *call;
  int64_t fuel;          // Roughly, the instructions that the thread may run before it polls.
  uintptr_t stack_limit; // Set only if the code checks its depth.
  int number;            // 0 for the caller.
  bool is_in_team;       // It is inside a parallel loop, so an inner one runs serially.
  struct Share *share;   // Its iteration of the innermost parallel loop, if that loop is ordered.
} Thread;

// Faults (call.c)

enum { FULL_FUEL = 1 << 24 };

// A place holds the line in its low half, and the column in its high half.
static inline void fault_locate(FaultRecord *fault, int64_t place) {
  fault->line = (int32_t)place;
  fault->column = (int32_t)(place >> 32);
}
// Records the call's first fault.
void call_report(Thread *thread, const char *format, int64_t place, int64_t a, int64_t b, int64_t c);
_Noreturn void call_abort(const char *file, const FaultRecord *fault);
// Returns new fuel, or 0 if the call was cancelled, or has failed on another thread.
int64_t call_poll(Thread *thread);

#define ANY_WORD INT64_MIN // As DYNAMIC in a type.

// What a memref's type fixes.
typedef struct {
  int64_t rank, has_strides, offset;
  int64_t words[]; // The sizes, and then the strides if it has them; if not, it is row-major.
} DescriptorLayout;

// Returns 1 after a fault. A stride that no index can multiply may be anything.
int descriptor_check(FaultRecord *fault, int64_t place, const char *name, const int64_t *given,
                     const DescriptorLayout *layout);

// The lowest address at which this thread may start a function that takes `frame_bytes`.
uintptr_t stack_limit(int64_t frame_bytes);
// Whether calls on this thread may take all the stack that our limit allows.
bool stack_is_ample(void);

// Arrays (heap.c)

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
// Returns a block for one more run of a `memref.alloca`, whose earlier blocks are in `*list`. A block that none of the
// `roots` points into is dead, and is reused or freed. With a negative count of roots, all blocks are alive.
void *heap_renew(Thread *thread, int64_t place, int64_t least, int64_t bytes, int64_t slack, struct HeapBlock **list,
                 void *const *roots, int root_count);
// Frees the blocks of a `memref.alloca` when its function returns.
void heap_drop(Thread *thread, struct HeapBlock *list);
// Ends a call. The arrays that are left pass to the caller; after a fault, they are freed.
void heap_finish(Thread *thread, int status);

// The workspaces of an object file, which are unmapped when it is unloaded.
Workspaces *workspaces_own(void);
void workspaces_clear(Workspaces *workspaces);

// Parallel loops (parallel.c)

// The iterations that a thread has claimed.
typedef struct Share {
  int64_t begin, end;
  struct ParallelLoop *loop;
  int64_t position; // In an ordered loop: the last position that this iteration awaited.
  int64_t cleared;  // The furthest position that the previous iteration was seen to finish.
} Share;

typedef enum {
  SHARING_EVEN,
  SHARING_UNEVEN,  // Some iterations take much longer than others.
  SHARING_ORDERED, // One iteration at a time, in order, each paced by the one before.
} Sharing;

// Runs its share, and each further share that `pool_claim` then gives it. Returns 1 after a fault, and otherwise 0.
typedef int LoopBody(Thread *thread, void *record, Share *share);

// Runs `total` iterations on up to `threads` threads; with 0, on as many as the caller may use. Returns as a body does.
int pool_run(Thread *thread, LoopBody *body, void *record, int64_t total, int threads, Sharing sharing);
// Replaces a finished share by the next. False if no iterations are left.
int pool_claim(Thread *thread, Share *share);
// In an ordered loop, waits until the previous iteration has finished `position`. Returns 1 if the call fails first.
int pool_await(Thread *thread, int64_t position);

// Threads (limits.c, workers.c)

// The limits on a process's threads, which seldom change and are slow to read. A field is 0 where none is set.
typedef struct {
  _Alignas(8) int requested; // By OMP_NUM_THREADS.
  int quota;                 // Processors' worth of time, by cgroups.
} ThreadLimits;

ThreadLimits thread_limits_read(void);
// How many threads the calling thread may use. Fills in its affinity mask, which is empty if it cannot be read.
int usable_threads(ThreadLimits limits, cpu_set_t *mask);
// The tightest quota of the process's cgroups and their ancestors, rounded up. `proc` is a folder like /proc/self.
int cgroup_quota(const char *proc);
// The pool reads the limits for its first parallel loop. This makes it read them again for the next.
void workers_review_limits(void);
// Starts a thread with an ample stack. It receives only the signals that it causes itself, so that signals for the
// process go to the host's own threads.
bool thread_start(pthread_t *thread, void *(*run)(void *), void *data);

// The processor (processor.c)

// The optional instructions that compiled code may use. LLVM is allowed no others, so only these need a check.
// Each has LLVM's name, and its bits in a word from `cpuid` or from the kernel's auxiliary vector.
#define X86_FEATURES(X)                         \
  X(SSE3, "sse3", C1, 0)                        \
  X(SSSE3, "ssse3", C1, 9)                      \
  X(SSE4_1, "sse4.1", C1, 19)                   \
  X(SSE4_2, "sse4.2", C1, 20)                   \
  X(POPCNT, "popcnt", C1, 23)                   \
  X(AVX, "avx", C1, 28)                         \
  X(F16C, "f16c", C1, 29)                       \
  X(FMA, "fma", C1, 12)                         \
  X(AVX2, "avx2", B7, 5)                        \
  X(BMI, "bmi", B7, 3)                          \
  X(BMI2, "bmi2", B7, 8)                        \
  X(MOVBE, "movbe", C1, 22)                     \
  X(AVXVNNI, "avxvnni", A7_1, 4)                \
  X(LZCNT, "lzcnt", C_EXTENDED, 5)              \
  X(AVX512F, "avx512f", B7, 16)                 \
  X(AVX512DQ, "avx512dq", B7, 17)               \
  X(AVX512CD, "avx512cd", B7, 28)               \
  X(AVX512BW, "avx512bw", B7, 30)               \
  X(AVX512VL, "avx512vl", B7, 31)               \
  X(AVX512VNNI, "avx512vnni", C7, 11)           \
  X(AVX512VBMI, "avx512vbmi", C7, 1)            \
  X(AVX512VBMI2, "avx512vbmi2", C7, 6)          \
  X(AVX512BITALG, "avx512bitalg", C7, 12)       \
  X(AVX512VPOPCNTDQ, "avx512vpopcntdq", C7, 14) \
  X(AVX512BF16, "avx512bf16", A7_1, 5)          \
  X(AVX512FP16, "avx512fp16", D7, 23)
#define ARM_FEATURES(X)                                         \
  X(FULLFP16, "fullfp16", AT_HWCAP, HWCAP_FPHP | HWCAP_ASIMDHP) \
  X(DOTPROD, "dotprod", AT_HWCAP, HWCAP_ASIMDDP)                \
  X(I8MM, "i8mm", AT_HWCAP2, HWCAP2_I8MM)

#define AS_FEATURE_NUMBER(name, ...) FEATURE_##name,
#define AS_FEATURE_BIT(name, ...) HAS_##name = 1 << FEATURE_##name,
enum { X86_FEATURES(AS_FEATURE_NUMBER) ARM_FEATURES(AS_FEATURE_NUMBER) FEATURE_COUNT };
enum { X86_FEATURES(AS_FEATURE_BIT) ARM_FEATURES(AS_FEATURE_BIT) };

const char *feature_name(int number);
// The features that this processor has, and that its operating system supports.
uint32_t processor_features(void);
// The index of the first of these sets of features that the processor has. If it has none, -1 and a fault.
int processor_choose(FaultRecord *fault, int64_t place, const uint32_t *needs, int count);

// Arithmetic (power.c)

int64_t power(int64_t base, int64_t exponent);
