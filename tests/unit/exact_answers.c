// What sair/index relies on in isl: its answers at the edges, and its silence when it runs into the cap on operations.
#include "sair/index/index.h"
#include "tests/unit/fixture.h"

#include <isl/ctx.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static unsigned long lower_cap; // 0 leaves the product's own.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names.
void __real_isl_ctx_set_max_operations(isl_ctx *isl, unsigned long cap);
void __wrap_isl_ctx_set_max_operations(isl_ctx *isl, unsigned long cap) {
  __real_isl_ctx_set_max_operations(isl, lower_cap ? lower_cap : cap);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// Each variable is the address of its own definition.
static int flat_depth(const IndexSpace *space, const void *variable) {
  (void)space, (void)variable;
  return 0;
}

static void own_definition(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  (void)space;
  *definition = *(const VariableDefinition *)variable;
}

static const IndexSpace plain = {.depth = flat_depth, .define = own_definition};

static Linear multiple(const VariableDefinition *variable, int64_t coefficient, int64_t constant) {
  return (Linear){constant, 1, {{{variable}, coefficient}}};
}

static Range range_of_multiple(const VariableDefinition *variable, int64_t coefficient) {
  Linear sum = multiple(variable, coefficient, 0);
  return exact_range(&plain, &sum);
}

static bool range_is(Range range, int64_t least, int64_t greatest) {
  return range.least == least && range.greatest == greatest;
}

// max(i mod 12, 2), for i in 3, 9, 15, … below 100, is 3 or 9.
static Range range_of_a_remainder(void) {
  VariableDefinition i = {VARIABLE_INDEX, ANY_INTEGER, .step = 6, .left = {.constant = 3}, .right = {.constant = 100}};
  VariableDefinition rest = {VARIABLE_REMAINDER, ANY_INTEGER, .left = linear_variable(&i), .right = {.constant = 12}};
  VariableDefinition most = {VARIABLE_MAX, ANY_INTEGER, .left = linear_variable(&rest), .right = {.constant = 2}};
  return range_of_multiple(&most, 1);
}

static void a_bound_beyond_64_bits_is_no_bound(void **state) {
  (void)state;
  VariableDefinition x = {.range = {-(INT64_C(1) << 40), 5}}, any = {.range = ANY_INTEGER};
  assert_true(range_is(range_of_multiple(&x, 1 << 22), -(INT64_C(1) << 62), 5 << 22));
  assert_true(range_is(range_of_multiple(&x, 1 << 24), INT64_MIN, 5 << 24));
  assert_true(range_is(range_of_multiple(&x, INT64_MIN), INT64_MIN, INT64_MAX));
  assert_true(range_is(range_of_multiple(&any, 1), INT64_MIN, INT64_MAX));
}

static void facts_that_no_integer_meets_give_an_empty_range(void **state) {
  (void)state;
  VariableDefinition x = {.range = ANY_INTEGER};
  Linear third[] = {multiple(&x, 3, -1), multiple(&x, -3, 2)}; // 1 ≤ 3x ≤ 2
  IndexSpace space = {flat_depth, own_definition, third, COUNT_OF(third)};
  assert_true(exact_is_empty(&space));
  assert_true(range_is_empty(exact_range(&space, third)));
}

// A choice is a union of two sets, and isl's optimum must ignore one that has no integer point, whichever comes first.
static void an_impossible_case_of_a_choice_does_not_count(void **state) {
  (void)state;
  VariableDefinition x = {.range = {10, 20}}, y = {.range = {0, 100}};
  Linear sum = multiple(&x, 3, 0);
  linear_add_term(&sum, &y, 5);
  for (int side = 0; side < 2; side++) {
    VariableDefinition choice = {VARIABLE_CHOICE, .range = {29, 32}};
    choice.operands[side] = linear_constant(32);
    choice.operands[!side] = sum;
    Linear facts[] = {multiple(&choice, 1, -31)}; // 3x + 5y is 30, 33, …, but never 31 or 32.
    IndexSpace space = {flat_depth, own_definition, facts, COUNT_OF(facts)};
    Linear whole = linear_variable(&choice), negated = multiple(&choice, -1, 0);
    assert_true(range_is(exact_range(&space, &whole), 32, 32));
    assert_true(range_is(exact_range(&space, &negated), -32, -32));
  }
}

static void wherever_the_cap_is_reached_the_answer_is_unknown_and_nothing_is_printed(void **state) {
  (void)state;
  FILE *printed = tmpfile();
  int own_stderr = dup(STDERR_FILENO);
  dup2(fileno(printed), STDERR_FILENO);
  Range range = ANY_INTEGER;
  for (lower_cap = 1; range_is(range, INT64_MIN, INT64_MAX) && lower_cap < 10000; lower_cap++)
    range = range_of_a_remainder();
  dup2(own_stderr, STDERR_FILENO);
  close(own_stderr);
  assert_true(lower_cap > 100);
  lower_cap = 0;
  assert_true(range_is(range, 3, 9));
  assert_int_equal(lseek(fileno(printed), 0, SEEK_END), 0);
  fclose(printed);
}

static void *ask_many_times(void *all_right) {
  for (int i = 0; i < 50; i++) *(bool *)all_right &= range_is(range_of_a_remainder(), 3, 9);
  return NULL;
}

static void threads_may_ask_at_once(void **state) {
  (void)state;
  pthread_t threads[4];
  bool all_right[] = {true, true, true, true};
  for (int i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, ask_many_times, &all_right[i]);
  for (int i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < COUNT_OF(threads); i++) assert_true(all_right[i]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bound_beyond_64_bits_is_no_bound),
      cmocka_unit_test(facts_that_no_integer_meets_give_an_empty_range),
      cmocka_unit_test(an_impossible_case_of_a_choice_does_not_count),
      cmocka_unit_test(wherever_the_cap_is_reached_the_answer_is_unknown_and_nothing_is_printed),
      cmocka_unit_test(threads_may_ask_at_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
