// The little that compiled code needs at run time. It goes into each object, so that users link no library of ours.
//
// Each call has a state on its entry's stack. The first fault claims the record there. The call's heap blocks form a
// ring through that state, so that after a fault, however deep and on whichever thread, the entry frees them all.
#include "codegen/instructions.h"
#include "sair/dialects/calling.h"

#include <assert.h>

#include <llvm-c/IRReader.h>

static_assert(FAULT_MESSAGE_BYTES == 512, "the IR below spells this size");

// LLVM's syntax needs no line breaks, so it can be written as it is, with C's comments.
#define LLVM_IR(...) #__VA_ARGS__

// clang-format off
static const char support_ir[] = LLVM_IR(
  // Both start as a link of the ring: the previous one, then the next.
  %state = type {ptr, ptr, ptr, i32, i32} // …, the fault record, whether there was a fault, a lock on the ring.
  %block = type {ptr, ptr, i64}           // …, a seal that tells it from memory that the caller allocated.
  %fault = type {i32, i32, [512 x i8]}

  declare ptr @malloc(i64)
  declare void @free(ptr)
  declare i32 @madvise(ptr, i64, i32)
  declare i32 @snprintf(ptr, i64, ptr, ...)
  declare i32 @dprintf(i32, ptr, ...)
  declare void @abort()
  declare i32 @pthread_atfork(ptr, ptr, ptr)
  declare void @GOMP_parallel(ptr, ptr, i32, i32)
  declare i32 @omp_get_thread_num()
  declare i32 @omp_get_num_threads()
  declare i32 @omp_pause_resource_all(i32)

  // Faults

  define internal void @sair.begin(ptr %state, ptr %fault) alwaysinline {
    %ring = insertvalue %state zeroinitializer, ptr %state, 0
    %closed = insertvalue %state %ring, ptr %state, 1
    %whole = insertvalue %state %closed, ptr %fault, 2
    store %state %whole, ptr %state
    ret void
  }

  // Inside another parallel loop, a thread may be reporting a fault just now.
  define internal i32 @sair.status(ptr %state) alwaysinline {
    %failed = getelementptr %state, ptr %state, i32 0, i32 3
    %status = load atomic i32, ptr %failed monotonic, align 4
    ret i32 %status
  }

  // `place` holds the line and the column.
  define internal void @sair.report(ptr %state, ptr %format, i64 %place, i64 %a, i64 %b, i64 %c) cold noinline optnone {
    %failed = getelementptr %state, ptr %state, i32 0, i32 3
    %before = atomicrmw xchg ptr %failed, i32 1 monotonic
    %is_first = icmp eq i32 %before, 0
    br i1 %is_first, label %write, label %done
  write:
    %field = getelementptr %state, ptr %state, i32 0, i32 2
    %fault = load ptr, ptr %field
    store i64 %place, ptr %fault, align 4
    %message = getelementptr %fault, ptr %fault, i32 0, i32 2
    call i32 (ptr, i64, ptr, ...) @snprintf(ptr %message, i64 512, ptr %format, i64 %a, i64 %b, i64 %c)
    br label %done
  done:
    ret void
  }

  @sair.diagnostic = private constant [21 x i8] c"%s:%d:%d: error: %s\0A\00"

  define internal void @sair.abort(ptr %file, ptr %fault) alwaysinline {
    %line = load i32, ptr %fault
    %field = getelementptr %fault, ptr %fault, i32 0, i32 1
    %column = load i32, ptr %field
    %message = getelementptr %fault, ptr %fault, i32 0, i32 2
    call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @sair.diagnostic, ptr %file, i32 %line, i32 %column, ptr %message)
    call void @abort()
    unreachable
  }

  // The heap

  define internal void @sair.lock(ptr %state) alwaysinline {
    %lock = getelementptr %state, ptr %state, i32 0, i32 4
    br label %spin
  spin:
    %before = atomicrmw xchg ptr %lock, i32 1 acquire
    %was_free = icmp eq i32 %before, 0
    br i1 %was_free, label %held, label %spin
  held:
    ret void
  }

  define internal void @sair.unlock(ptr %state) alwaysinline {
    %lock = getelementptr %state, ptr %state, i32 0, i32 4
    store atomic i32 0, ptr %lock release, align 4
    ret void
  }

  define internal void @sair.join(ptr %first, ptr %second) alwaysinline {
    %next = getelementptr %block, ptr %first, i32 0, i32 1
    store ptr %second, ptr %next
    store ptr %first, ptr %second
    ret void
  }

  define internal i64 @sair.seal(ptr %state, ptr %block) alwaysinline {
    %owner = ptrtoint ptr %state to i64
    %address = ptrtoint ptr %block to i64
    %mixed = mul i64 %address, u0x9E3779B97F4A7C15
    %seal = xor i64 %mixed, %owner
    ret i64 %seal
  }

  @sair.heap_is_warm = internal global i32 0

  // glibc hands large blocks back to the kernel, and each call would fault their pages in again. Once it has seen a
  // block of some size freed, up to 32 MiB, it keeps twice that much. A cache of our own would hold as much for each
  // object, where this holds it once for the process; and unlike `mallopt`, it yields to thresholds that the host set.
  define internal void @sair.warm_heap() alwaysinline {
    %before = atomicrmw xchg ptr @sair.heap_is_warm, i32 1 monotonic
    %is_first = icmp eq i32 %before, 0
    br i1 %is_first, label %warm, label %done
  warm:
    %block = call ptr @malloc(i64 u0x1F00000) nobuiltin
    call void @free(ptr %block) nobuiltin
    br label %done
  done:
    ret void
  }

  @sair.negative = private constant [38 x i8] c"cannot allocate an array of size %lld\00"
  @sair.overflow = private constant [47 x i8] c"cannot allocate this array: its size overflows\00"
  @sair.exhausted = private constant [42 x i8] c"out of memory: cannot allocate %lld bytes\00"

  // Null after a fault. `least` is the least of the array's sizes; `slack` is room for the header and for alignment.
  define internal ptr @sair.allocate(ptr %state, i64 %place, i64 %least, i64 %size, i64 %slack) noinline optnone {
  start:
    %is_negative = icmp slt i64 %least, 0
    br i1 %is_negative, label %fail, label %measure
  measure:
    %overflows = icmp slt i64 %size, 0
    br i1 %overflows, label %fail, label %prepare
  fail:
    %format = phi ptr [@sair.negative, %start], [@sair.overflow, %measure], [@sair.exhausted, %allocate]
    %shown = phi i64 [%least, %start], [%size, %measure], [%size, %allocate]
    call void @sair.report(ptr %state, ptr %format, i64 %place, i64 %shown, i64 undef, i64 undef)
    ret ptr null
  prepare:
    %bytes = add i64 %size, %slack
    %is_large = icmp uge i64 %bytes, u0x10000
    br i1 %is_large, label %warm, label %allocate
  warm:
    call void @sair.warm_heap()
    br label %allocate
  allocate:
    %block = call ptr @malloc(i64 %bytes)
    %has_failed = icmp eq ptr %block, null
    br i1 %has_failed, label %fail, label %link
  link:
    %seal = call i64 @sair.seal(ptr %state, ptr %block)
    %seal_field = getelementptr %block, ptr %block, i32 0, i32 2
    store i64 %seal, ptr %seal_field
    call void @sair.lock(ptr %state)
    %last = load ptr, ptr %state
    call void @sair.join(ptr %last, ptr %block)
    call void @sair.join(ptr %block, ptr %state)
    call void @sair.unlock(ptr %state)
    %is_huge = icmp uge i64 %bytes, u0x400000
    br i1 %is_huge, label %advise, label %done
  advise: // MADV_HUGEPAGE: far fewer page faults and TLB misses.
    %page = call ptr @llvm.ptrmask.p0.i64(ptr %block, i64 -4096)
    call i32 @madvise(ptr %page, i64 %bytes, i32 14)
    br label %done
  done:
    ret ptr %block
  }

  // Frees any memref. Only one with room for a header before its elements can be in the ring.
  define internal void @sair.release(ptr %state, ptr %block, ptr %aligned) noinline optnone {
    %header_end = getelementptr %block, ptr %block, i32 1
    %has_room = icmp uge ptr %aligned, %header_end
    %exists = icmp ne ptr %block, null
    %may_be_ours = and i1 %has_room, %exists
    br i1 %may_be_ours, label %inspect, label %free
  inspect:
    %seal = call i64 @sair.seal(ptr %state, ptr %block)
    %seal_field = getelementptr %block, ptr %block, i32 0, i32 2
    %found = load i64, ptr %seal_field
    %is_ours = icmp eq i64 %found, %seal
    br i1 %is_ours, label %unlink, label %free
  unlink:
    store volatile i64 0, ptr %seal_field
    call void @sair.lock(ptr %state)
    %previous = load ptr, ptr %block
    %next_field = getelementptr %block, ptr %block, i32 0, i32 1
    %next = load ptr, ptr %next_field
    call void @sair.join(ptr %previous, ptr %next)
    call void @sair.unlock(ptr %state)
    br label %free
  free:
    call void @free(ptr %block)
    ret void
  }

  // Frees a block of ours, or null.
  define internal void @sair.drop(ptr %state, ptr %block) alwaysinline {
    %header_end = getelementptr %block, ptr %block, i32 1
    call void @sair.release(ptr %state, ptr %block, ptr %header_end)
    ret void
  }

  // The blocks that are left go to the caller, or after a fault, back to the heap.
  define internal void @sair.end(ptr %state, i32 %status) alwaysinline {
  start:
    %first_field = getelementptr %state, ptr %state, i32 0, i32 1
    %first = load ptr, ptr %first_field
    %has_failed = icmp ne i32 %status, 0
    br label %test
  test:
    %block = phi ptr [%first, %start], [%next, %visit]
    %is_end = icmp eq ptr %block, %state
    br i1 %is_end, label %done, label %visit
  visit:
    %next_field = getelementptr %block, ptr %block, i32 0, i32 1
    %next = load ptr, ptr %next_field
    %seal_field = getelementptr %block, ptr %block, i32 0, i32 2
    store volatile i64 0, ptr %seal_field
    %unwanted = select i1 %has_failed, ptr %block, ptr null
    call void @free(ptr %unwanted)
    br label %test
  done:
    ret void
  }

  // Threads

  @sair.is_fork_safe = internal global i32 0

  // A child process would wait for ever for its parent's threads, so they are dismissed before a fork.
  define internal void @sair.before_fork() noinline optnone {
    call i32 @omp_pause_resource_all(i32 1)
    ret void
  }

  // With 0 threads, OpenMP chooses how many; with 1, it is not involved.
  define internal void @sair.run(ptr %worker, ptr %record, i32 %threads) noinline optnone {
    %is_alone = icmp eq i32 %threads, 1
    br i1 %is_alone, label %alone, label %team
  alone:
    call i32 %worker(ptr %record)
    ret void
  team:
    %before = atomicrmw xchg ptr @sair.is_fork_safe, i32 1 monotonic
    %is_first = icmp eq i32 %before, 0
    br i1 %is_first, label %register, label %run
  register:
    call i32 @pthread_atfork(ptr @sair.before_fork, ptr null, ptr null)
    br label %run
  run:
    call void @GOMP_parallel(ptr %worker, ptr %record, i32 %threads, i32 0)
    ret void
  }

  // Arithmetic

  // By squaring. A negative power is 0, unless the base is 1 or -1.
  define internal i64 @sair.power(i64 %base, i64 %exponent) {
  start:
    %is_negative = icmp slt i64 %exponent, 0
    %magnitude = call i64 @llvm.abs.i64(i64 %base, i1 false)
    %shrinks = icmp ne i64 %magnitude, 1
    %vanishes = and i1 %is_negative, %shrinks
    %initial = select i1 %vanishes, i64 0, i64 1
    br label %step
  step:
    %power = phi i64 [%initial, %start], [%next_power, %step]
    %square = phi i64 [%base, %start], [%next_square, %step]
    %bits = phi i64 [%exponent, %start], [%next_bits, %step]
    %is_set = trunc i64 %bits to i1
    %factor = select i1 %is_set, i64 %square, i64 1
    %next_power = mul i64 %power, %factor
    %next_square = mul i64 %square, %square
    %next_bits = lshr i64 %bits, 1
    %is_last = icmp eq i64 %next_bits, 0
    br i1 %is_last, label %done, label %step
  done:
    ret i64 %next_power
  }
);
// clang-format on

LLVMModuleRef support_module(LLVMContextRef llvm) {
  LLVMMemoryBufferRef text =
      LLVMCreateMemoryBufferWithMemoryRange(support_ir, sizeof support_ir - 1, "sair.module", true);
  LLVMModuleRef module = NULL;
  LLVMParseIRInContext(llvm, text, &module, NULL); // Takes the buffer.
  assert(module);
  return module;
}

Ir call_support(Translator *t, const char *name, Ir *arguments, int count) {
  return ir_call(t, LLVMGetNamedFunction(t->module, name), arguments, count);
}
