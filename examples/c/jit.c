// Compiles a kernel at run time through libsair, and calls it.
#include <sair.h>
#include <stdio.h>
#include <string.h>

static const char text[] = "def row_sums(X: f64[m, n], Sums: f64[m]) { Sums[i] = sum[j](X[i, j]) }";

int main(void) {
  double x[2][3] = {{1, 2, 3}, {4, 5, 6}}, sums[2];
  SairArray arguments[] = {sair_array_view(SAIR_F64, x, 2, (int64_t[]){2, 3}),
                           sair_array_view(SAIR_F64, sums, 1, (int64_t[]){2})};

  SairError *error = NULL;
  SairProgram *program = sair_program_parse("row_sums", text, strlen(text), &error);
  SairKernel *kernel = program ? sair_kernel_compile(program, NULL, &error) : NULL;
  bool succeeded = kernel && sair_kernel_call(kernel, arguments, NULL, &error);
  if (succeeded)
    printf("%g %g\n", sums[0], sums[1]);
  else
    fprintf(stderr, "%s\n", sair_error_message(error));

  sair_error_free(error);
  sair_kernel_free(kernel);
  sair_program_free(program);
  return !succeeded;
}
