// A test, before a loop nest, which shows that some of its assertions hold at every point. It may fail although they
// do.
//   for %i = 0 to %n { for %j = 0 to %i { cf.assert (%i + %j <u %size) } }      →      2·%n - 3 < %size
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  Builder b; // Before `loop`.
  Arena *arena;
  const Op *loop;
  Value *holds;
  ValueList inputs; // What the test computes with.
  Map is_input, heights, copies;
} CornerTest;

CornerTest corner_test_begin(Context *context, Arena *arena, Op *loop);
// Whether `value` is the same throughout the loop.
bool corner_test_is_invariant(CornerTest *test, const Value *value);
// False, with the test as it was, if nothing that is known before the loop bounds the assertion's operands.
bool corner_test_add(CornerTest *test, const Op *assertion);
Value *corner_test_end(CornerTest *test);
