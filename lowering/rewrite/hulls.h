// What can be said of a value inside a loop before the loop starts.
//   for %i = 0 to %n { %w = min(8, %n - %i) }      the greatest %w is min(8, %n - 0)
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  const Op *loop;
  Builder b; // Before it.
  Map copies;
} Hulls;

// Each returns null if it cannot tell. The bounds are of an `index`, and hold unless its arithmetic wraps round.
Value *hull_exact(Hulls *hulls, Value *value);
Value *hull_least(Hulls *hulls, Value *value);
Value *hull_greatest(Hulls *hulls, Value *value);
