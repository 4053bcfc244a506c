// Each of the library's allocations fails in turn. Every entry point must then end with an error, and, as the
// sanitized run checks, leak nothing. The linker sends the library's calls of `calloc` here.
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static const char text[] = "def norms(X: f32[m, n], Y: f32[m]) -> f32 {\n"
                           "  Y[i] = sum[j](X[i, j] * X[i, j])\n"
                           "  top = max[i](Y[i])\n"
                           "  return top\n"
                           "}";
static int64_t countdown; // The allocation that takes it to 0 fails.

// NOLINTBEGIN(readability-identifier-naming)
void *__real_calloc(size_t count, size_t size);

// LLVM aborts when an allocation fails. It asks for many small entries, where we ask for one block.
void *__wrap_calloc(size_t count, size_t size) {
  return count == 1 && size >= 32 && --countdown == 0 ? NULL : __real_calloc(count, size);
}
// NOLINTEND(readability-identifier-naming)

typedef bool Attempt(const SairProgram *program, SairError **error);

static void fail_each_allocation(void **state) {
  Attempt *attempt = (Attempt *)*state;
  SairProgram *program = sair_program_parse("norms.ix", text, strlen(text), NULL);
  int64_t failing = 0;
  for (bool has_failed = true; has_failed;) {
    SairError *error = NULL;
    countdown = ++failing;
    bool succeeded = attempt(program, &error);
    has_failed = countdown <= 0;
    countdown = 0;
    assert_int_equal(succeeded, !has_failed);
    if (has_failed) assert_non_null(strstr(sair_error_message(error), "out of memory"));
    sair_error_free(error);
  }
  assert_true(failing > 1);
  sair_program_free(program);
}

static bool parsing(const SairProgram *program, SairError **error) {
  (void)program;
  SairProgram *parsed = sair_program_parse("norms.ix", text, strlen(text), error);
  sair_program_free(parsed);
  return parsed;
}

// The input is transposed and the output absent, so that the call allocates too.
static bool compile_and_call(const SairProgram *program, const SairOptions *options, SairError **error) {
  float x[] = {1, 2, 3, 4};
  SairArray top = {0}, arguments[2] = {{SAIR_F32, .rank = 2, .data = x, .sizes = {2, 2}, .strides = {4, 8}}};
  SairKernel *kernel = sair_kernel_compile(program, options, error);
  bool succeeded = kernel && sair_kernel_call(kernel, arguments, &top, error);
  if (succeeded) assert_true(*(float *)top.data == 20);
  free(arguments[1].allocated);
  free(top.allocated);
  sair_kernel_free(kernel);
  return succeeded;
}

static bool compiling(const SairProgram *program, SairError **error) { return compile_and_call(program, NULL, error); }

static bool interpreting(const SairProgram *program, SairError **error) {
  return compile_and_call(program, &(SairOptions){.interpret = true}, error);
}

static bool writing(const SairProgram *program, SairError **error) {
  bool succeeded = sair_program_write(program, &(SairOptions){.naive = true}, "norms.o", "norms.h", error);
  assert_int_equal(unlink("norms.o") == 0, succeeded);
  assert_int_equal(unlink("norms.h") == 0, succeeded);
  return succeeded;
}

static bool explaining(const SairProgram *program, SairError **error) {
  char *explanation = sair_program_explain(program, NULL, false, error);
  bool succeeded = explanation != NULL;
  free(explanation);
  return succeeded;
}

static bool saving_and_loading(const SairProgram *program, SairError **error) {
  (void)program;
  float x[] = {1, 2, 3};
  SairMember members[] = {{"odd", {SAIR_F32, .rank = 1, .data = x, .sizes = {2}, .strides = {8}}}, {0}};
  SairMember *loaded = sair_archive_save("odd.npz", members, error) ? sair_archive_load("odd.npz", error) : NULL;
  if (loaded) assert_true(((float *)loaded->array.data)[1] == 3);
  sair_archive_free(loaded);
  unlink("odd.npz");
  return loaded;
}

#define SURVIVES(attempt) {#attempt "_survives_each_failed_allocation", fail_each_allocation, .initial_state = attempt}

int main(void) {
  const struct CMUnitTest tests[] = {SURVIVES(parsing), SURVIVES(compiling),  SURVIVES(interpreting),
                                     SURVIVES(writing), SURVIVES(explaining), SURVIVES(saving_and_loading)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
