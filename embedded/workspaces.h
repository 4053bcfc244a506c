// The large blocks that a kernel keeps between uses, so that their pages need not be faulted in again. They are
// mapped directly, since freeing a large block from `malloc` changes how that treats the whole process.
#pragma once

#include "embedded/embedded.h"

enum { WORKSPACE_SLOTS = 512 };

// Zeroed, it is empty. Any number of threads may use it at once.
struct Workspaces {
  atomic_int slots_used;
  _Atomic uint64_t slots[WORKSPACE_SLOTS];
};

typedef struct {
  char *start; // Null if there is no memory.
  size_t bytes;
} Pages;

// At least `bytes`: if possible, what the thread of this number gave back, which its cache may still hold.
Pages workspaces_take(Workspaces *workspaces, size_t bytes, int thread);
void workspaces_give(Workspaces *workspaces, Pages pages, int thread);
void workspaces_clear(Workspaces *workspaces);
