// The corners of scalar arithmetic, where a plausible implementation is off by a bit.
#include "sair/dialects/dialects.h"
#include "tests/unit/fixture.h"

#include <math.h>

static const Type i1 = {.kind = TYPE_INTEGER, .bits = 1}, i8 = {.kind = TYPE_INTEGER, .bits = 8},
                  i64 = {.kind = TYPE_INTEGER, .bits = 64}, f16 = {.kind = TYPE_F16, .bits = 16},
                  bf16 = {.kind = TYPE_BF16, .bits = 16}, f32 = {.kind = TYPE_F32, .bits = 32},
                  f64 = {.kind = TYPE_F64, .bits = 64};

static Scalar evaluate(Calculation calculation, Scalar a, Scalar b, Scalar c) {
  Scalar result = 0;
  assert_true(calculation_evaluate(&calculation, (Scalar[]){a, b, c}, &result));
  return result;
}

static Scalar binary(OpKind kind, const Type *type, Scalar a, Scalar b) {
  return evaluate((Calculation){kind, 0, type, type}, a, b, 0);
}

static Scalar cast(OpKind kind, const Type *from, const Type *to, Scalar value) {
  return evaluate((Calculation){kind, 0, from, to}, value, 0, 0);
}

static Scalar single(double value) { return scalar_from_double(&f32, value); }

static void every_byte_division_rounds_as_its_name_says(void **state) {
  (void)state;
  for (int a = INT8_MIN; a <= INT8_MAX; a++) {
    for (int b = INT8_MIN; b <= INT8_MAX; b += b == -1 ? 2 : 1) {
      double exact = (double)a / b, exact_unsigned = (double)(uint8_t)a / (uint8_t)b;
      assert_int_equal(binary(OP_DIVSI, &i8, a, b), (int8_t)(int)exact);
      assert_int_equal(binary(OP_FLOORDIVSI, &i8, a, b), (int8_t)(int)floor(exact));
      assert_int_equal(binary(OP_CEILDIVSI, &i8, a, b), (int8_t)(int)ceil(exact));
      assert_int_equal(binary(OP_CEILDIVUI, &i8, a, b), (int8_t)(int)ceil(exact_unsigned));
      assert_int_equal(binary(OP_REMSI, &i8, a, b), a % b);
      assert_int_equal(binary(OP_REMUI, &i8, a, b), (int8_t)((uint8_t)a % (uint8_t)b));
    }
  }
}

static void only_division_by_zero_fails(void **state) {
  (void)state;
  Scalar result;
  assert_false(calculation_evaluate(&(Calculation){OP_REMUI, 0, &i8, &i8}, (Scalar[]){1, 0}, &result));
  assert_int_equal(binary(OP_DIVSI, &i64, INT64_MIN, -1), INT64_MIN);
  assert_int_equal(binary(OP_REMSI, &i64, INT64_MIN, -1), 0);
  assert_int_equal(binary(OP_SHLI, &i8, 1, 8), 0);
  assert_int_equal(binary(OP_SHRSI, &i8, -128, -1), -1);
  assert_int_equal(cast(OP_FPTOSI, &f32, &i8, single(1e9)), INT8_MAX);
  assert_int_equal(cast(OP_FPTOSI, &f32, &i64, single(-1e30)), INT64_MIN);
  assert_int_equal(cast(OP_FPTOUI, &f32, &i64, single(NAN)), 0);
}

static void integers_keep_to_their_width(void **state) {
  (void)state;
  assert_int_equal(binary(OP_ADDI, &i1, -1, -1), 0);
  assert_int_equal(binary(OP_SHRUI, &i8, -1, 1), 127);
  assert_int_equal(binary(OP_MAXUI, &i8, -1, 127), -1);
  assert_int_equal(binary(OP_CTLZ, &i8, 1, 0), 7);
  assert_int_equal(binary(OP_CTPOP, &i8, -1, 0), 8);
  assert_int_equal(binary(OP_IPOWI, &i8, -1, -3), -1);
  assert_int_equal(cast(OP_EXTUI, &i1, &i8, -1), 1);
  assert_int_equal(cast(OP_UITOFP, &i1, &f32, -1), single(1));
  assert_int_equal(cast(OP_SITOFP, &i1, &f32, -1), single(-1));
}

// Each exact value lies just above a tie of the narrow type, and a wider type would round it onto that tie.
static void narrow_results_are_rounded_once(void **state) {
  (void)state;
  const int64_t big = INT64_C(1) << 60;
  assert_int_equal(cast(OP_SITOFP, &i64, &f32, big + (big >> 24) + 1), single(0x1.000002p60));
  assert_int_equal(cast(OP_SITOFP, &i64, &bf16, big + (big >> 8) + 1), scalar_from_double(&bf16, 0x1.02p60));
  assert_int_equal(cast(OP_TRUNCF, &f64, &f16, scalar_from_double(&f64, 1 + 0x1p-11 + 0x1p-40)), 0x3C01);
  Scalar factor = scalar_from_double(&bf16, 1.0625), tiny = scalar_from_double(&bf16, 0x1p-100);
  assert_int_equal(evaluate((Calculation){OP_FMA, 0, &bf16, &bf16}, factor, factor, tiny),
                   scalar_from_double(&bf16, 1.1328125));
}

static void extrema_order_zeros_and_treat_nan_by_their_kind(void **state) {
  (void)state;
  Scalar zero = single(0), negative_zero = single(-0.0), one = single(1), nan = single(NAN);
  for (int swap = 0; swap < 2; swap++) {
    assert_int_equal(binary(OP_MINIMUMF, &f32, swap ? zero : negative_zero, swap ? negative_zero : zero),
                     negative_zero);
    assert_int_equal(binary(OP_MAXIMUMF, &f32, swap ? zero : negative_zero, swap ? negative_zero : zero), zero);
    assert_int_equal(binary(OP_MAXIMUMF, &f32, swap ? nan : one, swap ? one : nan), nan);
    assert_int_equal(binary(OP_MINNUMF, &f32, swap ? nan : one, swap ? one : nan), one);
  }
}

static void nan_satisfies_exactly_the_unordered_predicates(void **state) {
  (void)state;
  for (int predicate = CMPF_FALSE; predicate <= CMPF_TRUE; predicate++)
    assert_int_equal(evaluate((Calculation){OP_CMPF, predicate, &f32, &i1}, single(NAN), single(1), 0),
                     predicate >= CMPF_UEQ ? -1 : 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_byte_division_rounds_as_its_name_says),
      cmocka_unit_test(only_division_by_zero_fails),
      cmocka_unit_test(integers_keep_to_their_width),
      cmocka_unit_test(narrow_results_are_rounded_once),
      cmocka_unit_test(extrema_order_zeros_and_treat_nan_by_their_kind),
      cmocka_unit_test(nan_satisfies_exactly_the_unordered_predicates),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
