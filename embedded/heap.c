// Allocates the arrays of a call. Each block starts with a header that links it into the call's list, so that after a
// fault, however deep and on whichever thread, the entry point frees them all.
//
// A large temporary lies in a workspace: pages that the kernel keeps between calls, so that they need not be faulted in
// again. Workspaces are mapped directly, since freeing a large block from `malloc` changes how `malloc` treats the
// whole process.
#include "embedded/embedded.h"
#include "sair/support/support.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>

// Workspaces

enum { HUGE_PAGE_BYTES = 2 << 20 };
enum { MAX_WASTE = 4 }; // A workspace serves arrays down to this fraction of its size.

typedef struct {
  char *start; // Null if there is no memory.
  size_t bytes;
} Pages;

// One word describes a workspace, so that slots need no lock, which a `fork` could find held.
typedef union {
  struct {
    uint64_t first_page : 36, page_count : 18, thread : 10; // Linux maps nothing above 2^48 unless it is asked to.
  };
  uint64_t word;
} WorkspaceSlot;
static_assert(MAX_KEPT_BYTES / PAGE_BYTES < 1 << 18 && MAX_THREADS <= 1 << 10, "these must fit a slot");

static WorkspaceSlot read_slot(Workspaces *workspaces, int index) {
  return (WorkspaceSlot){.word = workspaces->slots[index]};
}
static size_t slot_bytes(WorkspaceSlot slot) { return (size_t)slot.page_count * PAGE_BYTES; }

// Takes the pages out of a slot. There are none if another thread was first.
static Pages empty_slot(Workspaces *workspaces, int index) {
  WorkspaceSlot slot = {.word = atomic_exchange(&workspaces->slots[index], 0)};
  return (Pages){(char *)((uintptr_t)slot.first_page * PAGE_BYTES), slot_bytes(slot)};
}

static void unmap(Pages pages) {
  if (pages.start) munmap(pages.start, pages.bytes);
}

void workspaces_clear(Workspaces *workspaces) {
  for (int i = 0; i < workspaces->slots_used; i++) unmap(empty_slot(workspaces, i));
}

// Huge pages spare most page faults and TLB misses. Rounding up spares an array that grows a new mapping each time.
static Pages map(size_t bytes) {
  bool is_huge = bytes >= 2 * HUGE_PAGE_BYTES;
  size_t unit = is_huge ? HUGE_PAGE_BYTES : PAGE_BYTES;
  while (!is_huge && 8 * unit <= bytes) unit *= 2;
  bytes = (bytes + unit - 1) & -unit;
  char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return (Pages){0};
  if (is_huge) madvise(start, bytes, MADV_HUGEPAGE);
  return (Pages){start, bytes};
}

// How badly a workspace suits a request. Best is one that this thread used last, since its cache may still hold it.
// Next comes another thread's, and last one that is too small, which a new mapping will replace.
static size_t misfit(WorkspaceSlot slot, size_t bytes, int thread) {
  size_t size = slot_bytes(slot);
  if (size / MAX_WASTE > bytes || size < bytes / MAX_WASTE) return SIZE_MAX;
  if (size < bytes) return 2 * (size_t)MAX_KEPT_BYTES + bytes - size;
  return (slot.thread == (unsigned)thread ? 0 : MAX_KEPT_BYTES) + size - bytes;
}

static int best_slot(Workspaces *workspaces, size_t bytes, int thread) {
  int best = -1;
  size_t least = SIZE_MAX;
  for (int i = 0; i < workspaces->slots_used; i++) {
    size_t found = misfit(read_slot(workspaces, i), bytes, thread);
    if (found < least) least = found, best = i;
  }
  return best;
}

// Returns at least `bytes`, for the thread of this number.
static Pages workspaces_take(Workspaces *workspaces, size_t bytes, int thread) {
  Pages pages = {0};
  for (int best; !pages.start && bytes <= MAX_KEPT_BYTES && (best = best_slot(workspaces, bytes, thread)) >= 0;)
    pages = empty_slot(workspaces, best);
  if (pages.bytes >= bytes) return pages;
  unmap(pages);
  if ((pages = map(bytes)).start) return pages;
  workspaces_clear(workspaces);
  return map(bytes);
}

// Returns the index of the free slot that it filled, or -1.
static int fill_slot(Workspaces *workspaces, WorkspaceSlot slot) {
  for (int i = 0; i < WORKSPACE_SLOTS; i++) {
    if (workspaces->slots[i] || !atomic_compare_exchange_strong(&workspaces->slots[i], &(uint64_t){0}, slot.word))
      continue;
    for (int used = workspaces->slots_used; used <= i;)
      if (atomic_compare_exchange_weak(&workspaces->slots_used, &used, i + 1)) break;
    return i;
  }
  return -1;
}

// Unmaps the largest workspaces, the newest last, until their total is within the limit.
static void trim(Workspaces *workspaces, int newest) {
  for (;;) {
    size_t total = 0, most = 0;
    int largest = newest;
    for (int i = 0; i < workspaces->slots_used; i++) {
      size_t bytes = slot_bytes(read_slot(workspaces, i));
      total += bytes;
      if (i != newest && bytes > most) most = bytes, largest = i;
    }
    if (total <= MAX_KEPT_BYTES) return;
    unmap(empty_slot(workspaces, largest));
  }
}

static void workspaces_give(Workspaces *workspaces, Pages pages, int thread) {
  WorkspaceSlot slot = {.first_page = (uintptr_t)pages.start / PAGE_BYTES, pages.bytes / PAGE_BYTES, thread};
  int index = pages.bytes <= MAX_KEPT_BYTES ? fill_slot(workspaces, slot) : -1;
  if (index < 0)
    unmap(pages);
  else
    trim(workspaces, index);
}

static Workspaces own;

static void clear_own(void) { workspaces_clear(&own); }
// In a shared library, `dlclose` runs the handler too.
static void clear_own_at_exit(void) { atexit(clear_own); }

Workspaces *workspaces_own(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, clear_own_at_exit);
  return &own;
}

// Blocks

enum { MIN_WORKSPACE_BYTES = 16 << 10, MIN_HUGE_BYTES = 4 << 20 };

typedef struct HeapBlock {
  struct HeapBlock *next, **link;
  uint64_t seal;           // Tells our blocks from memory that somebody else allocated.
  struct HeapBlock *older; // The block of the previous run of a `memref.alloca`.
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
  *(volatile uint64_t *)&block->seal = 0; // The compiler must not drop this store before a `free`.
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
