// CMocka, and a fresh context as the state of each test.
#pragma once

#include "sair/ir/ir.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static inline int create_context(void **state) {
  *state = context_create(arena_create());
  return 0;
}

static inline int destroy_context(void **state) {
  arena_destroy(((Context *)*state)->arena);
  return 0;
}

#define CONTEXT_TEST(test) cmocka_unit_test_setup_teardown(test, create_context, destroy_context)

// The same numbers on every run, from 0 to before `end`.
static inline int random_below(unsigned *seed, int end) { return rand_r(seed) % end; }
