// Loaded code in a long-lived process: unloading, concurrent calls, and forks.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/codegen.h"
#include "frontend/frontend.h"
#include "runtime/runtime.h"
#include "sair/dialects/dialects.h"

// Returns n - 1, by way of a temporary that threads fill.
static const char program[] = "func.func @last(%n: index) -> index {\n"
                              "  %c0 = arith.constant 0 : index\n"
                              "  %c1 = arith.constant 1 : index\n"
                              "  %A = memref.alloc(%n) : memref<?xindex>\n"
                              "  scf.parallel (%i) = (%c0) to (%n) step (%c1) {\n"
                              "    memref.store %i, %A[%i] : memref<?xindex>\n"
                              "  }\n"
                              "  %end = arith.subi %n, %c1 : index\n"
                              "  %last = memref.load %A[%end] : memref<?xindex>\n"
                              "  memref.dealloc %A : memref<?xindex>\n"
                              "  return %last : index\n"
                              "}\n";
enum { SHARED_SIZE = 1 << 18 };

static Jit *compile(Arena *arena) {
  static const Source source = {"last.mlir", program, sizeof program - 1};
  Context *context = context_create(arena);
  Op *module = parse_module(context, &source, (ParseOptions){0});
  CodegenOptions options = {.machine = {.threads = 2}, .jit_entry = "last"};
  Text object = {.arena = arena};
  assert_true(target_select(context, NULL, NULL, &options.target, &options.machine));
  assert_true(codegen_emit(context, module, &options, &object));
  return jit_load(context, context->arena, jit_state_create(context, 0, false), op_body(module)->first, &object, 1);
}

static bool gives_last(const Jit *jit, int64_t n) {
  Datum result;
  return jit_call(jit, &(Datum){.scalar = n}, &result, &(Fault){0}) && result.scalar == n - 1;
}

static void compile_and_call(int rounds) {
  for (int i = 0; i < rounds; i++) {
    Arena *arena = arena_create();
    assert_true(gives_last(compile(arena), SHARED_SIZE));
    arena_destroy(arena);
  }
}

static void compiling_and_freeing_does_not_grow_the_heap(void **state) {
  (void)state;
  enum { ROUNDS = 60, CACHED_BYTES = 240 << 10 }; // glibc counts the free blocks that it caches as used.
  compile_and_call(2);
  size_t before = mallinfo2().uordblks;
  compile_and_call(ROUNDS);
  assert_true(mallinfo2().uordblks <= before + CACHED_BYTES);
}

static void *call_often(void *jit) {
  for (int64_t n = 1; n < 2000; n++) {
    Fault fault;
    if (!gives_last(jit, n % 500 ? n : SHARED_SIZE) || jit_call(jit, &(Datum){.scalar = -n}, &(Datum){0}, &fault))
      return NULL;
    if (strtoll(strrchr(fault.message, ' '), NULL, 10) != -n || fault.loc.line != 4) return NULL;
  }
  return jit;
}

static void concurrent_calls_get_their_own_results_and_faults(void **state) {
  (void)state;
  Arena *arena = arena_create();
  Jit *jit = compile(arena);
  pthread_t threads[4];
  for (int i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, call_often, jit);
  for (int i = 0; i < COUNT_OF(threads); i++) {
    void *outcome;
    pthread_join(threads[i], &outcome);
    assert_ptr_equal(outcome, jit);
  }
  arena_destroy(arena);
}

static void a_child_has_threads_after_its_parent_used_and_unloaded_code(void **state) {
  (void)state;
  compile_and_call(1);
  Arena *arena = arena_create();
  Jit *jit = compile(arena);
  if (!fork()) {
    alarm(60);
    _exit(!gives_last(jit, SHARED_SIZE));
  }
  int status;
  wait(&status);
  assert_int_equal(status, 0);
  arena_destroy(arena);
}

static void a_fatal_error_of_llvm_is_only_an_error(void **state) {
  (void)state;
#if defined __SANITIZE_ADDRESS__ || !defined __x86_64__
  skip(); // LLVM's objects are abandoned, which counts as a leak.
#endif
  static const char text[] = "func.func @f(%x: vector<16xf32>) -> vector<16xf32> {\n"
                             "  %r = math.rsqrt %x : vector<16xf32>\n"
                             "  return %r : vector<16xf32>\n"
                             "}\n";
  Arena *arena = arena_create();
  Context *context = context_create(arena);
  CodegenOptions options = {0};
  assert_true(target_select(context, NULL, "x86-64", &options.target, &options.machine));
  options.machine.vector_bits = 512; // Asks for an instruction that the processor lacks.
  const Source source = {"f.mlir", text, sizeof text - 1};
  assert_false(
      codegen_emit(context, parse_module(context, &source, (ParseOptions){0}), &options, &(Text){.arena = arena}));
  assert_non_null(strstr(context->diags->items[0].message, "LLVM says"));
  arena_destroy(arena);
  compile_and_call(1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(compiling_and_freeing_does_not_grow_the_heap),
      cmocka_unit_test(concurrent_calls_get_their_own_results_and_faults),
      cmocka_unit_test(a_child_has_threads_after_its_parent_used_and_unloaded_code),
      cmocka_unit_test(a_fatal_error_of_llvm_is_only_an_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
