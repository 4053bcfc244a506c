// What a program that is already built relies on. New fields come out of `reserved`, and change no number here.
#include <link.h>
#include <sair.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define AT(Struct, field, offset) _Static_assert(offsetof(Struct, field) == (offset), #Struct "." #field " has moved")
#define TAKES(Struct, bytes) _Static_assert(sizeof(Struct) == (bytes), #Struct " has changed its size")

TAKES(SairArray, 320);
AT(SairArray, is_unsigned, 4);
AT(SairArray, may_be_bf16, 5);
AT(SairArray, rank, 8);
AT(SairArray, data, 16);
AT(SairArray, allocated, 24);
AT(SairArray, sizes, 32);
AT(SairArray, strides, 160);

TAKES(SairMember, 328);
AT(SairMember, array, 8);

TAKES(SairParameter, 80);
AT(SairParameter, type, 8);
AT(SairParameter, element, 16);
AT(SairParameter, is_array, 20);
AT(SairParameter, is_output, 21);
AT(SairParameter, rank, 24);
AT(SairParameter, sizes, 32);
AT(SairParameter, signedness, 40);
AT(SairParameter, bits, 44);

TAKES(SairOptions, 256);
AT(SairOptions, typical, 8);
AT(SairOptions, threads, 16);
AT(SairOptions, strict_fp, 20);
AT(SairOptions, naive, 21);
AT(SairOptions, candidate, 24);
AT(SairOptions, check_bounds, 28);
AT(SairOptions, verify_each, 29);
AT(SairOptions, interpret, 30);
AT(SairOptions, perf_map, 31);
AT(SairOptions, target, 32);
AT(SairOptions, cpu, 40);
AT(SairOptions, warn, 48);
AT(SairOptions, listener, 56);
AT(SairOptions, no_check_bounds, 64);
AT(SairOptions, prefix, 72);

TAKES(SairRewrite, 128);
AT(SairRewrite, text, 8);
AT(SairRewrite, size, 16);
AT(SairRewrite, begin, 24);
AT(SairRewrite, end, 32);
AT(SairRewrite, passes, 40);
AT(SairRewrite, pass_count, 48);
AT(SairRewrite, allow_unregistered, 52);
AT(SairRewrite, print_generic, 53);

AT(SairSignature, argument_count, 8);
AT(SairSignature, result_count, 12);
AT(SairSignature, arguments, 16);
AT(SairSignature, results, 24);

AT(SairDiagnostic, line, 8);
AT(SairDiagnostic, column, 12);
AT(SairDiagnostic, message, 16);

_Static_assert(SAIR_F64 == 9 && SAIR_UNSIGNED == 2 && SAIR_OPTIMIZE_LOOPS == 7, "a new value goes after the others");

#define LAST(array) ((array)[sizeof(array) / sizeof *(array) - 1])

static const char text[] = "def same(x: f32) -> f32 { return x }";

static void assert_is_from_the_future(bool succeeded, SairError **error) {
  assert_false(succeeded);
  assert_non_null(strstr(sair_error_message(*error), "does not have yet"));
  sair_error_free(*error);
}

// So a program that is built against a later header gets what it asks for, or an error.
static void a_field_that_this_library_lacks_is_refused(void **state) {
  (void)state;
  SairError *error;
  SairProgram *program = sair_program_parse("same.ix", text, strlen(text), NULL);
  SairOptions options = {0};
  LAST(options.reserved) = 1;
  assert_is_from_the_future(sair_kernel_compile(program, &options, &error), &error);
  assert_is_from_the_future(sair_program_explain(program, &options, false, &error), &error);
  assert_is_from_the_future(sair_program_write(program, &options, "same.o", NULL, &error), &error);
  assert_is_from_the_future(sair_rewrite(&(SairRewrite){.text = ""}, &options, &error), &error);
  assert_is_from_the_future(sair_rewrite(&(SairRewrite){.text = "", .reserved = {1}}, NULL, &error), &error);

  SairArray array = sair_array_view(SAIR_F32, &(float){1}, 0, NULL), result;
  LAST(array.reserved) = 1;
  assert_is_from_the_future(sair_array_save("x.npy", &array, &error), &error);
  assert_is_from_the_future(sair_archive_save("x.npz", (SairMember[]){{"x", array}, {0}}, &error), &error);
  SairKernel *kernel = sair_kernel_compile(program, &(SairOptions){.interpret = true}, NULL);
  assert_false(sair_kernel_call(kernel, &array, &result, NULL));
  sair_kernel_free(kernel);
  sair_program_free(program);
}

static int is_the_library(struct dl_phdr_info *object, size_t size, void *name) {
  (void)size;
  return strcmp(basename(object->dlpi_name), name) == 0;
}

// Programs that ask for libsair.so.0 have smaller structs, and must not get this library.
static void the_name_of_the_library_stands_for_this_layout(void **state) {
  (void)state;
  assert_true(dl_iterate_phdr(is_the_library, "libsair.so.1"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_field_that_this_library_lacks_is_refused),
      cmocka_unit_test(the_name_of_the_library_stands_for_this_layout),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
