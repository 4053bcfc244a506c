// The arrays of a call. Each block starts with a header that links it into the call's list, so that after a fault,
// however deep and on whichever thread, the entry frees them all.
#include "embedded/workspaces.h"

#include <assert.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MIN_WORKSPACE_BYTES = 16 << 10, MIN_HUGE_BYTES = 4 << 20 };

typedef struct HeapBlock {
  struct HeapBlock *next, **link;
  uint64_t seal;           // Tells it from memory that somebody else allocated.
  struct HeapBlock *older; // The previous run of a `memref.alloca`.
  size_t bytes;            // With this header.
  bool is_temporary, is_workspace;
} HeapBlock;
static_assert(sizeof(HeapBlock) == BLOCK_HEADER_BYTES, "generated code leaves this much room");

static uint64_t seal(const Call *call, const HeapBlock *block) {
  return (uintptr_t)block * UINT64_C(0x9E3779B97F4A7C15) ^ (uintptr_t)call;
}

static void lock(Call *call) {
  while (atomic_flag_test_and_set_explicit(&call->heap_lock, memory_order_acquire)) sched_yield();
}

static void unlock(Call *call) { atomic_flag_clear_explicit(&call->heap_lock, memory_order_release); }

static void track(Call *call, HeapBlock *block) {
  block->seal = seal(call, block);
  block->link = &call->blocks;
  lock(call);
  block->next = call->blocks;
  if (block->next) block->next->link = &block->next;
  call->blocks = block;
  unlock(call);
}

static void untrack(Call *call, HeapBlock *block) {
  *(volatile uint64_t *)&block->seal = 0; // It must not outlast a `free`.
  lock(call);
  *block->link = block->next;
  if (block->next) block->next->link = block->link;
  unlock(call);
}

// Workspaces start at different places in their first page, or equal indices would all fall into one set of the cache.
static HeapBlock *block_in_workspace(const Thread *thread, size_t bytes) {
  Pages pages = workspaces_take(thread->call->workspaces, bytes + PAGE_BYTES, thread->number);
  if (!pages.start) return NULL;
  size_t shift = (uintptr_t)pages.start * UINT64_C(0x9E3779B97F4A7C15) >> 58 << 6;
  HeapBlock *block = (HeapBlock *)(pages.start + shift);
  *block = (HeapBlock){.bytes = pages.bytes - shift, .is_workspace = true};
  return block;
}

static HeapBlock *block_from_malloc(size_t bytes) {
  HeapBlock *block = malloc(bytes);
  if (!block) return NULL;
  *block = (HeapBlock){.bytes = bytes};
  if (bytes >= MIN_HUGE_BYTES) madvise((char *)block - (uintptr_t)block % PAGE_BYTES, bytes, MADV_HUGEPAGE);
  return block;
}

static void block_free(const Thread *thread, HeapBlock *block) {
  untrack(thread->call, block);
  size_t shift = (uintptr_t)block % PAGE_BYTES;
  if (block->is_workspace)
    workspaces_give(thread->call->workspaces, (Pages){(char *)block - shift, block->bytes + shift}, thread->number);
  else
    free(block);
}

static void *refuse(Thread *thread, int64_t place, const char *format, int64_t shown) {
  call_report(thread, format, place, shown, 0, 0);
  return NULL;
}

void *heap_allocate(Thread *thread, int64_t place, int64_t least, int64_t bytes, int64_t slack, Owner owner) {
  if (least < 0) return refuse(thread, place, "cannot allocate an array of size %lld", least);
  if (bytes < 0) return refuse(thread, place, "cannot allocate this array: its size overflows", 0);
  size_t size = (size_t)bytes + slack;
  bool is_workspace = owner == OWNER_CALL && size >= MIN_WORKSPACE_BYTES;
  HeapBlock *block = is_workspace ? block_in_workspace(thread, size) : block_from_malloc(size);
  if (!block) return refuse(thread, place, "out of memory: cannot allocate %lld bytes", bytes);
  block->is_temporary = owner == OWNER_CALL;
  if (owner != OWNER_UNKNOWN) track(thread->call, block);
  return block;
}

void heap_release(Thread *thread, void *allocated, const void *aligned) {
  HeapBlock *block = allocated;
  bool has_header = block && (uintptr_t)aligned >= (uintptr_t)block + sizeof *block;
  if (has_header && block->seal == seal(thread->call, block))
    block_free(thread, block);
  else
    free(allocated);
}

static bool is_alive(const HeapBlock *block, void *const *roots, int root_count) {
  for (int i = 0; i < root_count; i++)
    if ((uintptr_t)roots[i] - (uintptr_t)block <= block->bytes) return true;
  return false;
}

void *heap_renew(Thread *thread, int64_t place, int64_t least, int64_t bytes, int64_t slack, HeapBlock **list,
                 void *const *roots, int root_count) {
  for (HeapBlock **link = list, *block; root_count >= 0 && (block = *link);) {
    if (is_alive(block, roots, root_count)) {
      link = &block->older;
    } else if (least >= 0 && bytes >= 0 && (size_t)bytes + slack <= block->bytes) {
      return block;
    } else {
      *link = block->older;
      block_free(thread, block);
    }
  }
  HeapBlock *block = heap_allocate(thread, place, least, bytes, slack, OWNER_CALL);
  if (!block) return NULL;
  block->older = *list;
  return *list = block;
}

void heap_drop(Thread *thread, HeapBlock *list) {
  for (HeapBlock *older; list; list = older) {
    older = list->older;
    block_free(thread, list);
  }
}

void heap_finish(Thread *thread, int status) {
  for (HeapBlock *block; (block = thread->call->blocks);) {
    if (status || block->is_temporary)
      block_free(thread, block);
    else
      untrack(thread->call, block);
  }
}
