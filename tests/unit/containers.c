// The arena and the containers in it, against plain arrays.
#include "sair/support/support.h"
#include "tests/unit/fixture.h"

#include <string.h>

static Arena *arena_of(void **state) { return ((Context *)*state)->arena; }

static void allocations_are_zeroed_aligned_and_apart(void **state) {
  enum { COUNT = 300 };
  unsigned seed = 1;
  char *blocks[COUNT];
  int sizes[COUNT];
  for (int i = 0; i < COUNT; i++) {
    size_t alignment = (size_t)1 << random_below(&seed, 7);
    sizes[i] = random_below(&seed, i % 10 ? 100 : 20000);
    blocks[i] = arena_alloc(arena_of(state), sizes[i], 1, alignment);
    assert_int_equal((uintptr_t)blocks[i] % alignment, 0);
    for (int at = 0; at < sizes[i]; at++) assert_int_equal(blocks[i][at], 0);
    memset(blocks[i], i % 100, sizes[i]);
  }
  for (int i = 0; i < COUNT; i++)
    for (int at = 0; at < sizes[i]; at++) assert_int_equal(blocks[i][at], i % 100);
}

static void children_end_in_any_order(void **state) {
  Arena *first = arena_child(arena_of(state)), *middle = arena_child(arena_of(state));
  Arena *last = arena_child(arena_of(state));
  const char *kept = arena_printf(arena_child(first), "%d", 42);
  arena_destroy(middle);
  arena_destroy(last);
  assert_string_equal(kept, "42");
}

static void exhaustion_in_a_child_jumps_to_the_escape_of_the_root(void **state) {
  jmp_buf escape;
  arena_set_escape(arena_of(state), &escape);
  if (setjmp(escape)) return;
  ARENA_NEW(arena_child(arena_of(state)), int64_t, SIZE_MAX / 4);
  fail_msg("the allocation returned");
}

static void a_vec_may_push_its_own_items(void **state) {
  VEC(int) numbers = {0};
  VEC_PUSH(arena_of(state), &numbers, 0);
  for (int i = 1; i < 1000; i++) VEC_PUSH(arena_of(state), &numbers, VEC_LAST(numbers) + 1);
  int expected = 0;
  VEC_EACH (number, numbers) assert_int_equal(*number, expected++);
  assert_int_equal(VEC_POP(&numbers), 999);
  assert_int_equal(numbers.count, 999);
}

static void a_map_agrees_with_an_array(void **state) {
  enum { KEYS = 2000 };
  unsigned seed = 2;
  int64_t expected[KEYS] = {0};
  Map map = {.arena = arena_of(state)};
  for (int step = 0; step < 20 * KEYS; step++) {
    int64_t *key = &expected[random_below(&seed, KEYS)];
    assert_int_equal(map_get_int(&map, key), *key);
    *key = random_below(&seed, 4) - 1;
    map_put_int(&map, key, *key);
  }
}

static void interned_bytes_are_one_object_exactly_when_equal(void **state) {
  enum { LENGTHS = 3000 };
  static const char zeros[LENGTHS];
  const void *first[LENGTHS];
  for (int size = 0; size < LENGTHS; size++) first[size] = intern_bytes(*state, zeros, size);
  for (int size = 1; size < LENGTHS; size++) {
    assert_ptr_equal(intern_bytes(*state, zeros + LENGTHS - size, size), first[size]);
    assert_ptr_not_equal(first[size], first[size - 1]);
  }
}

static void text_keeps_all_that_is_added_while_it_grows(void **state) {
  Text text = {.arena = arena_of(state)};
  assert_string_equal(text_string(&text), "");
  for (int i = 0; i < 1000; i++) text_printf(&text, "%04d", i);
  assert_int_equal(strlen(text_string(&text)), 4000);
  for (size_t i = 0; i < 1000; i++) assert_memory_equal(text.chars + 4 * i, arena_printf(text.arena, "%04zu", i), 4);
}

enum { VERTICES = 12 };

static void close_transitively(bool reaches[VERTICES][VERTICES]) {
  for (int via = 0; via < VERTICES; via++)
    for (int from = 0; from < VERTICES; from++)
      for (int to = 0; to < VERTICES; to++) reaches[from][to] |= from == to || (reaches[from][via] && reaches[via][to]);
}

static void components_are_mutual_reachability_in_dependency_order(void **state) {
  for (unsigned seed = 0, round = 0; round < 500; round++) {
    IntList edges[VERTICES] = {0};
    bool reaches[VERTICES][VERTICES] = {0};
    for (int count = random_below(&seed, 2 * VERTICES); count; count--) {
      int from = random_below(&seed, VERTICES), to = random_below(&seed, VERTICES);
      VEC_PUSH(arena_of(state), &edges[from], to);
      reaches[from][to] = true;
    }
    close_transitively(reaches);
    Components components = components_find(arena_of(state), edges, VERTICES);
    int place[VERTICES] = {0};
    for (int i = 0; i < components.count; i++)
      VEC_EACH (vertex, components.items[i]) place[*vertex] = i;
    for (int a = 0; a < VERTICES; a++) {
      for (int b = 0; b < VERTICES; b++) {
        assert_int_equal(place[a] == place[b], reaches[a][b] && reaches[b][a]);
        assert_true(!reaches[a][b] || place[b] <= place[a]);
      }
    }
  }
}

static void a_long_cycle_needs_no_deep_stack(void **state) {
  enum { LENGTH = 500000 };
  IntList *edges = ARENA_NEW(arena_of(state), IntList, LENGTH);
  for (int i = 0; i < LENGTH; i++) VEC_PUSH(arena_of(state), &edges[i], (i + 1) % LENGTH);
  assert_int_equal(components_find(arena_of(state), edges, LENGTH).count, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CONTEXT_TEST(allocations_are_zeroed_aligned_and_apart),
      CONTEXT_TEST(children_end_in_any_order),
      CONTEXT_TEST(exhaustion_in_a_child_jumps_to_the_escape_of_the_root),
      CONTEXT_TEST(a_vec_may_push_its_own_items),
      CONTEXT_TEST(a_map_agrees_with_an_array),
      CONTEXT_TEST(interned_bytes_are_one_object_exactly_when_equal),
      CONTEXT_TEST(text_keeps_all_that_is_added_while_it_grows),
      CONTEXT_TEST(components_are_mutual_reachability_in_dependency_order),
      CONTEXT_TEST(a_long_cycle_needs_no_deep_stack),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
