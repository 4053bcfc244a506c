// A slot says all about its pages in one word, so that there is no lock for a `fork` to find held.
#include "embedded/workspaces.h"

#include "sair/support/support.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };
enum { MAX_WASTE = 4 }; // A workspace serves arrays down to this fraction of its size.

typedef union {
  struct {
    uint64_t first_page : 36, page_count : 18, thread : 10; // Linux maps nothing above 2^48 unless it is asked to.
  };
  uint64_t word;
} Slot;
static_assert(MAX_KEPT_BYTES / PAGE_BYTES < 1 << 18 && MAX_THREADS <= 1 << 10, "these must fit a slot");

static Slot read_slot(Workspaces *workspaces, int index) { return (Slot){.word = workspaces->slots[index]}; }
static size_t slot_bytes(Slot slot) { return (size_t)slot.page_count * PAGE_BYTES; }

// Nothing, if another thread was first.
static Pages empty_slot(Workspaces *workspaces, int index) {
  Slot slot = {.word = atomic_exchange(&workspaces->slots[index], 0)};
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

// Lower is better: the thread's own, another's, and last one that is too small, which a new one will replace.
static size_t misfit(Slot slot, size_t bytes, int thread) {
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

Pages workspaces_take(Workspaces *workspaces, size_t bytes, int thread) {
  Pages pages = {0};
  for (int best; !pages.start && bytes <= MAX_KEPT_BYTES && (best = best_slot(workspaces, bytes, thread)) >= 0;)
    pages = empty_slot(workspaces, best);
  if (pages.bytes >= bytes) return pages;
  unmap(pages);
  if ((pages = map(bytes)).start) return pages;
  workspaces_clear(workspaces);
  return map(bytes);
}

static int keep(Workspaces *workspaces, Slot slot) {
  for (int i = 0; i < WORKSPACE_SLOTS; i++) {
    if (workspaces->slots[i] || !atomic_compare_exchange_strong(&workspaces->slots[i], &(uint64_t){0}, slot.word))
      continue;
    for (int used = workspaces->slots_used; used <= i;)
      if (atomic_compare_exchange_weak(&workspaces->slots_used, &used, i + 1)) break;
    return i;
  }
  return -1;
}

// Unmaps the largest others until the whole is within the limit.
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

void workspaces_give(Workspaces *workspaces, Pages pages, int thread) {
  Slot slot = {.first_page = (uintptr_t)pages.start / PAGE_BYTES, pages.bytes / PAGE_BYTES, thread};
  int index = pages.bytes <= MAX_KEPT_BYTES ? keep(workspaces, slot) : -1;
  if (index < 0)
    unmap(pages);
  else
    trim(workspaces, index);
}

static Workspaces own;

static void clear_own(void) { workspaces_clear(&own); }
// In a shared library, `dlclose` runs it too.
static void clear_own_at_exit(void) { atexit(clear_own); }

Workspaces *workspaces_own(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, clear_own_at_exit);
  return &own;
}
