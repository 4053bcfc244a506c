// The public interface, as a C program uses it.
#include <malloc.h>
#include <pthread.h>
#include <sair.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static const char scale[] = "def scale(by: f32, X: f32[n], Y: f32[n]) -> f32 {\n"
                            "  Y[i] = by * X[i]\n"
                            "  total = sum[i](Y[i])\n"
                            "  return total\n"
                            "}";

typedef struct {
  SairProgram *program;
  SairKernel *kernel, *interpreted;
} Compiled;

static int compile_scale(void **state) {
  static Compiled compiled;
  compiled.program = sair_program_parse("scale.ix", scale, strlen(scale), NULL);
  if (!compiled.program) return 1;
  compiled.kernel = sair_kernel_compile(compiled.program, NULL, NULL);
  compiled.interpreted = sair_kernel_compile(compiled.program, &(SairOptions){.interpret = true}, NULL);
  *state = &compiled;
  return !compiled.kernel || !compiled.interpreted;
}

static int free_scale(void **state) {
  Compiled *compiled = *state;
  sair_kernel_free(compiled->kernel);
  sair_kernel_free(compiled->interpreted);
  sair_program_free(compiled->program);
  return 0;
}

// Leaves the output out, and gives the factor as an integer.
static bool scales_rightly(const SairKernel *kernel, int64_t by) {
  float x[] = {1, 2, 3};
  SairArray total,
      arguments[3] = {sair_array_view(SAIR_I64, &by, 0, NULL), sair_array_view(SAIR_F32, x, 1, &(int64_t){3})};
  if (!sair_kernel_call(kernel, arguments, &total, NULL)) return false;
  const float *y = arguments[2].data;
  bool is_right = arguments[2].sizes[0] == 3 && y[2] == 3.0f * by && *(float *)total.data == 6.0f * by;
  free(arguments[2].allocated);
  free(total.allocated);
  return is_right;
}

static void a_signature_tells_inputs_from_outputs(void **state) {
  const SairSignature *signature = sair_program_signature(((Compiled *)*state)->program, NULL, NULL);
  assert_string_equal(signature->name, "scale");
  assert_int_equal(signature->argument_count, 3);
  const SairParameter *by = &signature->arguments[0], *x = by + 1, *y = by + 2;
  assert_true(!by->is_array && by->element == SAIR_F32);
  assert_true(x->is_array && !x->is_output && x->rank == 1 && x->sizes[0] == SAIR_DYNAMIC);
  assert_true(y->is_output);
  assert_string_equal(signature->results[0].name, "result0");
}

static void an_absent_output_is_allocated(void **state) {
  assert_true(scales_rightly(((Compiled *)*state)->kernel, 2));
}

static void an_invalid_array_is_refused(void **state) {
  float by = 1;
  SairArray total, arguments[3] = {sair_array_view(SAIR_F32, &by, 0, NULL), {.element = SAIR_F32, .rank = 99}};
  SairError *error;
  assert_false(sair_kernel_call(((Compiled *)*state)->kernel, arguments, &total, &error));
  assert_string_equal(sair_error_diagnostic(error, 0)->message, "argument 'X' is not a valid array");
  assert_int_equal(arguments[2].element, SAIR_ABSENT);
  sair_error_free(error);
}

static void no_function_trusts_an_array(void **state) {
  SairArray wrong[] = {{0}, {.element = 77}, {SAIR_F32, .rank = 99}, {SAIR_F32, .rank = 1, .sizes = {-1}}};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
    SairArray *array = &wrong[i], typical[] = {*array, *array, *array};
    assert_false(sair_array_allocate(array, NULL) || sair_array_clone(array, array, NULL) ||
                 sair_array_compare("A", array, array, 0, 0, NULL) ||
                 sair_archive_save("wrong.npz", (SairMember[]){{"A", *array}, {0}}, NULL));
    assert_false(sair_array_randomize(array, 0, 0, 1));
    char *summary = sair_array_summary(array);
    char *explanation =
        sair_program_explain(((Compiled *)*state)->program, &(SairOptions){.typical = typical}, false, NULL);
    assert_string_equal(summary, "no array");
    assert_non_null(explanation);
    free(summary);
    free(explanation);
  }
}

static bool takes(const char *text, SairArray argument) {
  SairProgram *program = sair_program_parse(NULL, text, strlen(text), NULL);
  SairKernel *kernel = sair_kernel_compile(program, &(SairOptions){.interpret = true}, NULL);
  bool is_taken = sair_kernel_call(kernel, &argument, NULL, NULL);
  sair_kernel_free(kernel);
  sair_program_free(program);
  return is_taken;
}

static void unsigned_integers_are_neither_signed_ones_nor_bf16(void **state) {
  (void)state;
  const char *floats = "func.func @f(%x: tensor<bf16>) { return }";
  SairArray number = sair_array_view(SAIR_I16, &(uint16_t){40000}, 0, NULL), loaded = {0};
  number.is_unsigned = true;
  assert_true(takes("func.func @f(%x: tensor<i16>) { return }", number));
  assert_false(takes("func.func @f(%x: tensor<i16> {sair.signed}) { return }", number));
  assert_false(takes("func.func @f(%x: i16 {sair.signed}) { return }", number));
  assert_true(takes("func.func @f(%x: i32 {sair.signed}) { return }", number));
  assert_false(takes(floats, number));
  // A file has no other way to hold them.
  assert_true(sair_array_save("bits.npy", &number, NULL) && sair_array_load("bits.npy", &loaded, NULL));
  assert_true(takes(floats, loaded));
  free(loaded.allocated);
  assert_int_equal(unlink("bits.npy"), 0);
}

static void a_part_must_lie_in_its_text(void **state) {
  (void)state;
  assert_null(sair_rewrite(&(SairRewrite){.text = "  ", .size = 2, .end = 3}, NULL, NULL));
  assert_null(sair_rewrite(&(SairRewrite){.text = "  ", .size = 2, .begin = 3}, NULL, NULL));
}

static void a_text_need_not_end_in_a_zero_byte(void **state) {
  (void)state;
  const char text[] = {'\n', ' ', '%'};
  SairError *error;
  assert_null(sair_program_parse("cut", text, sizeof text, &error));
  assert_int_equal(sair_error_diagnostic(error, 0)->line, 2);
  assert_null(sair_error_diagnostic(error, 1));
  assert_memory_equal(sair_error_message(error), "cut:2:", 6);
  sair_error_free(error);
}

static void options_out_of_range_are_refused(void **state) {
  const SairProgram *program = ((Compiled *)*state)->program;
  assert_null(sair_kernel_compile(program, &(SairOptions){.threads = -1}, NULL));
  assert_null(sair_kernel_compile(program, &(SairOptions){.threads = SAIR_MAX_THREADS + 1}, NULL));
  assert_null(sair_kernel_compile(program, &(SairOptions){.candidate = -1}, NULL));
}

static bool compiles_and_scales(const SairProgram *program, SairOptions options, const SairKernel *shared) {
  SairKernel *own = sair_kernel_compile(program, &options, NULL);
  bool is_right = own != NULL;
  for (int by = 0; is_right && by < 100; by++) is_right = scales_rightly(own, by) && scales_rightly(shared, by);
  sair_kernel_free(own);
  return is_right;
}

static void *compile_and_call(void *shared) {
  const Compiled *compiled = shared;
  SairProgram *own = sair_program_parse("own.ix", scale, strlen(scale), NULL);
  char *explanation = sair_program_explain(compiled->program, NULL, false, NULL);
  bool is_right = own && explanation && compiles_and_scales(own, (SairOptions){0}, compiled->kernel) &&
                  compiles_and_scales(compiled->program, (SairOptions){.threads = 1}, compiled->kernel) &&
                  compiles_and_scales(compiled->program, (SairOptions){.interpret = true}, compiled->interpreted) &&
                  sair_program_write(compiled->program, NULL, "shared.o", "/dev/null", NULL);
  free(explanation);
  sair_program_free(own);
  return is_right ? shared : NULL;
}

static void threads_share_a_program_and_a_kernel(void **state) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) assert_int_equal(pthread_create(&threads[i], NULL, compile_and_call, *state), 0);
  for (int i = 0; i < 4; i++) {
    void *outcome;
    pthread_join(threads[i], &outcome);
    assert_non_null(outcome);
  }
  assert_int_equal(unlink("shared.o"), 0);
}

static size_t bytes_in_use_after(int kernels, const SairProgram *program) {
  for (int i = 0; i < kernels; i++) sair_kernel_free(sair_kernel_compile(program, &(SairOptions){.naive = true}, NULL));
  return mallinfo2().uordblks;
}

static void compiling_over_and_over_takes_no_more_memory(void **state) {
  const SairProgram *program = ((Compiled *)*state)->program;
  size_t warm = bytes_in_use_after(50, program);
  assert_in_range(bytes_in_use_after(200, program), 0, warm + 200 * 1024); // malloc's caches are still filling.
}

static void a_prepared_program_refuses_stricter_options(void **state) {
  (void)state;
  static const char text[] = "func.func @main(%x: tensor<4096xf32>) -> tensor<4096xf32> {\n"
                             "  %w = arith.constant dense_resource<w> : tensor<4096xf32>\n"
                             "  %v = linalg.mul ins(%w, %w : tensor<4096xf32>, tensor<4096xf32>)\n"
                             "                  outs(%w : tensor<4096xf32>) -> tensor<4096xf32>\n"
                             "  %y = linalg.add ins(%x, %v : tensor<4096xf32>, tensor<4096xf32>)\n"
                             "                  outs(%x : tensor<4096xf32>) -> tensor<4096xf32>\n"
                             "  return %y : tensor<4096xf32>\n"
                             "}";
  static float w[4096] = {1, 2};
  SairMember weights[] = {{"w", sair_array_view(SAIR_F32, w, 1, &(int64_t){4096})}, {0}};
  SairProgram *program = sair_program_parse_with("weighted", text, strlen(text), weights, NULL);
  assert_non_null(program);
  SairOptions lax = {.no_check_bounds = true};
  assert_true(sair_program_prepare(program, &lax, NULL));
  assert_null(sair_kernel_compile(program, &(SairOptions){.no_check_bounds = true, .strict_fp = true}, NULL));
  assert_null(sair_kernel_compile(program, NULL, NULL));
  SairKernel *kernel = sair_kernel_compile(program, &lax, NULL);
  assert_non_null(kernel);
  sair_kernel_free(kernel);
  sair_program_free(program);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_signature_tells_inputs_from_outputs),
      cmocka_unit_test(an_absent_output_is_allocated),
      cmocka_unit_test(an_invalid_array_is_refused),
      cmocka_unit_test(no_function_trusts_an_array),
      cmocka_unit_test(unsigned_integers_are_neither_signed_ones_nor_bf16),
      cmocka_unit_test(a_part_must_lie_in_its_text),
      cmocka_unit_test(a_text_need_not_end_in_a_zero_byte),
      cmocka_unit_test(options_out_of_range_are_refused),
      cmocka_unit_test(a_prepared_program_refuses_stricter_options),
      cmocka_unit_test(compiling_over_and_over_takes_no_more_memory),
      cmocka_unit_test(threads_share_a_program_and_a_kernel),
  };
  return cmocka_run_group_tests(tests, compile_scale, free_scale);
}
