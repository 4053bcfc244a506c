// Makes faults.mlir fail in each way, and counts the blocks that stay allocated. It ends with a call that aborts.
#include "code.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 200 };
static atomic_int live, allocations, failing = -1;

void *__real_malloc(size_t size);
void __real_free(void *block);

void *__wrap_malloc(size_t size) {
  void *block = allocations++ == failing ? NULL : __real_malloc(size);
  live += block != NULL;
  return block;
}

void __wrap_free(void *block) {
  live -= block != NULL;
  __real_free(block);
}

static void expect_fault(int64_t size, int64_t bad, const char *text) {
  SairFault fault;
  SairMemref_2d_index result;
  assert(_sair_checked_churn(&fault, &result, size, bad) == 1);
  assert(strstr(fault.message, text) && fault.line > 0 && fault.column > 0 && live == 0);
}

int main(void) {
  SairMemref_2d_index result;
  _mlir_ciface_churn(&result, SIZE, -1);
  assert(live == 1 && result.aligned[SIZE * SIZE - 1] == SIZE - 1);
  assert(allocations < SIZE + 10); // A thread keeps its row.
  free(result.allocated);

  expect_fault(SIZE, SIZE - 1, "199 is not above 199");
  expect_fault(-1, -1, "size -1");
  expect_fault(INT64_C(1) << 32, -1, "overflows");
  expect_fault(INT64_C(1) << 29, -1, "out of memory");
  for (failing = 0; failing < SIZE; failing++) {
    allocations = 0;
    expect_fault(SIZE, -1, "out of memory");
  }
  failing = -1;
  _mlir_ciface_churn(&result, SIZE, 40);
}
