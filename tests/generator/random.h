// A small generator of random numbers (SplitMix64), so that a seed means the same everywhere.
// Draw at most once in an expression: C leaves the order of evaluation open.
#pragma once

#include "sair/support/support.h"

typedef struct {
  uint64_t state;
} Random;

// From 0 up to, but without, `count`.
static inline int random_below(Random *random, int count) {
  uint64_t bits = random->state += UINT64_C(0x9E3779B97F4A7C15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return (int)((bits ^ bits >> 31) % (uint64_t)count);
}

static inline int random_between(Random *random, int least, int greatest) {
  return least + random_below(random, greatest - least + 1);
}

static inline bool random_chance(Random *random, int percent) { return random_below(random, 100) < percent; }

#define RANDOM_PICK(random, Type, ...) ((Type[]){__VA_ARGS__}[random_below(random, COUNT_OF(((Type[]){__VA_ARGS__})))])
