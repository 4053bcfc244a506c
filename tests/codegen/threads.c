// Sees which of three threads runs each iteration of threads.mlir.
#include "code.h"

#include <assert.h>
#include <sys/wait.h>
#include <unistd.h>

static void check_blocks(int64_t depth, int second_start, int third_start) {
  int32_t cells[20] = {0};
  SairMemref_2d_i32 matrix = sair_memref_2d_i32(cells, 4, 5);
  _mlir_ciface_blocks(&matrix, depth);
  for (int i = 0; i < 20; i++) assert(cells[i] == 1 + (i >= second_start) + (i >= third_start));
}

int main(void) {
  check_blocks(1, 20, 20);
  check_blocks(10000, 6, 13);

  int32_t rows[100] = {0};
  turns(rows, rows, 0, 100, 1);
  for (int i = 0; i < 100; i++) assert(rows[i] == i % 3);

  pid_t child = fork();
  alarm(60);
  check_blocks(10000, 6, 13);
  int status = 0;
  assert(!child || (wait(&status) == child && status == 0));
}
