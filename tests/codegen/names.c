// Calls the functions of names.mlir, beside the C library's own.
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/select.h>

#include "code.h"

int main(void) {
  assert(_mlir_ciface_tanf(1) == tanf(1));
  assert(_mlir_ciface_free(4) == 8 && _mlir_ciface_select(3) == 6);
  assert(_mlir_ciface_class(1) == 1 && _mlir_ciface_NULL(2) == 2);
  assert(sair_mlir_ciface_llvm_2Etrap(3) == 3 && sair_mlir_ciface_a_20b_2A_2F(4) == 4);
}
