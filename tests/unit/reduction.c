// Which folds are recognised as reductions, and with what identity.
#include "frontend/frontend.h"
#include "sair/analysis/analysis.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

// `body` computes %r and %s from the accumulators %a and %b, the input %x, and the coordinate %i. `T` is `type`.
static const Reduction *recognise(void **state, const char *type, const char *body) {
  Context *context = context_create(*state);
  const char *text = arena_printf(*state,
                                  "!T = %s\n"
                                  "func.func @f(%%init: !T) { sair.program {\n"
                                  "  %%v = sair.from_scalar %%init : !sair.value<(), !T>\n"
                                  "  %%range = sair.static_range : !sair.static_range<8>\n"
                                  "  %%out:2 = sair.map_reduce %%v, %%v reduce[d0:%%range] %%v {\n"
                                  "  ^bb0(%%i: index, %%a: !T, %%b: !T, %%x: !T):\n"
                                  "    %s\n"
                                  "    sair.return %%r, %s : !T, !T\n"
                                  "  } : #sair.shape<d0:static_range<8>>, (!T) -> (!T, !T)\n"
                                  "  sair.exit }\n"
                                  "  func.return }\n",
                                  type, body, strstr(body, "%s =") ? "%s" : "%b");
  Op *module =
      parse_module(context, ARENA_COPY(*state, Source, &((Source){"test", text, strlen(text)}), 1), (ParseOptions){0});
  assert_non_null(module);
  assert_true(verify_ops(context, module));
  return reductions_find(*state, op_collect(*state, module, OP_MAP_REDUCE).items[0], NULL);
}

static void assert_plain(const Reduction *reduction, OpKind combine, Scalar identity) {
  assert_int_equal(reduction->kind, REDUCTION_PLAIN);
  assert_int_equal(reduction->combine, combine);
  assert_int_equal(reduction->identity, identity);
}

enum { F32_MINUS_INFINITY = 0xFF800000, F32_MINUS_ZERO = 0x80000000 };

static void every_spelling_of_a_float_sum_starts_at_minus_zero(void **state) {
  static const char *const bodies[] = {
      "%r = arith.addf %x, %a : !T",
      "%r = arith.subf %a, %x : !T",
      "%r = math.fma %x, %x, %a : !T",
      "%t = arith.addf %a, %x : !T  %r = arith.subf %t, %x : !T",
      "%c = arith.cmpf ord, %x, %x : !T  %t = arith.addf %a, %x : !T  %r = arith.select %c, %t, %a : !T",
      ("%c = arith.cmpf ord, %x, %x : !T\n"
       "%r = scf.if %c -> !T { %t = arith.addf %a, %x : !T  scf.yield %t : !T } else { scf.yield %a : !T }")};
  for (int i = 0; i < COUNT_OF(bodies); i++) assert_plain(recognise(state, "f32", bodies[i]), OP_ADDF, F32_MINUS_ZERO);
}

static void an_integer_identity_has_the_width_of_its_type(void **state) {
  assert_plain(recognise(state, "i8", "%r = arith.maxsi %a, %x : !T"), OP_MAXSI, -128);
  assert_plain(recognise(state, "i16", "%r = arith.minsi %a, %x : !T"), OP_MINSI, 32767);
  assert_plain(recognise(state, "index", "%r = arith.minui %a, %x : !T"), OP_MINUI, -1);
  assert_plain(recognise(state, "i1", "%r = arith.muli %a, %x : !T"), OP_MULI, -1);
  assert_plain(recognise(state, "i32", "%c = arith.cmpi ult, %a, %x : !T  %r = arith.select %c, %x, %a : !T"), OP_MAXUI,
               0);
}

static void a_float_maximum_keeps_its_rule_for_nan(void **state) {
  assert_plain(recognise(state, "f32", "%r = arith.maximumf %a, %x : !T"), OP_MAXIMUMF, F32_MINUS_INFINITY);
  const Reduction *skipping = recognise(state, "f32", "%r = arith.maxnumf %a, %x : !T");
  assert_true(isnan(scalar_to_double(skipping->type, skipping->identity)));
  const Reduction *compared =
      recognise(state, "f32", "%c = arith.cmpf uge, %a, %x : !T  %r = arith.select %c, %a, %x : !T");
  assert_plain(compared, OP_MAXNUMF, F32_MINUS_INFINITY);
  assert_true(compared->by_comparison);
}

static void a_fold_that_depends_on_order_is_not_recognised(void **state) {
  static const char *const bodies[] = {
      "%r = arith.subf %x, %a : !T",
      "%r = arith.addf %a, %a : !T",
      "%r = math.fma %a, %x, %x : !T",
      "%t = arith.mulf %a, %x : !T  %r = arith.addf %t, %x : !T",
      "%r = arith.addf %a, %x : !T  %s = arith.addf %b, %r : !T",
      "%c = arith.cmpf ord, %x, %x : !T  %t = arith.addf %a, %x : !T  %r = arith.select %c, %t, %x : !T",
      "%c = arith.cmpf olt, %a, %x : !T  %t = arith.addf %a, %x : !T  %r = arith.select %c, %t, %a : !T",
      "%c = arith.cmpf ogt, %a, %x : !T  %r = arith.select %c, %a, %x : !T"}; // A NaN erases what came before.
  for (int i = 0; i < COUNT_OF(bodies); i++) assert_int_equal(recognise(state, "f32", bodies[i])->kind, REDUCTION_NONE);
}

static void an_arg_max_knows_which_tie_wins(void **state) {
  const Reduction *first = recognise(state, "index",
                                     "%c = arith.cmpi sgt, %x, %a : !T\n"
                                     "%r = arith.select %c, %x, %a : !T  %s = arith.select %c, %i, %b : !T");
  assert_int_equal(first[0].kind, REDUCTION_KEY);
  assert_int_equal(first[1].kind, REDUCTION_PAYLOAD);
  assert_false(first->last_tie_wins);
  const Reduction *last = recognise(state, "index",
                                    "%c = arith.cmpi sgt, %a, %x : !T\n"
                                    "%r = arith.select %c, %a, %x : !T  %s = arith.select %c, %b, %i : !T");
  assert_int_equal(last->combine, OP_MAXSI);
  assert_true(last->last_tie_wins);
}

static void counting_new_maxima_is_no_arg_max(void **state) {
  const Reduction *found = recognise(state, "index",
                                     "%c = arith.cmpi sgt, %x, %a : !T  %t = arith.addi %b, %i : !T\n"
                                     "%r = arith.select %c, %x, %a : !T  %s = arith.select %c, %t, %b : !T");
  assert_int_equal(found->kind, REDUCTION_NONE);
}

static int make_arena(void **state) { return !(*state = arena_create()); }

static int free_arena(void **state) {
  arena_destroy(*state);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_spelling_of_a_float_sum_starts_at_minus_zero),
      cmocka_unit_test(an_integer_identity_has_the_width_of_its_type),
      cmocka_unit_test(a_float_maximum_keeps_its_rule_for_nan),
      cmocka_unit_test(a_fold_that_depends_on_order_is_not_recognised),
      cmocka_unit_test(an_arg_max_knows_which_tie_wins),
      cmocka_unit_test(counting_new_maxima_is_no_arg_max),
  };
  return cmocka_run_group_tests(tests, make_arena, free_arena);
}
