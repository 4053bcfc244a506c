// The tables of a kernel's versions, with versions that hold no code.
#include "api/kernel.h"

#include <cmocka.h>
#include <pthread.h>
#include <string.h>

static atomic_int alive;

static void count_release(void *data) {
  (void)data;
  alive--;
}

// Its schedule is its number.
static const Version *version_create(uint64_t number) {
  Arena *arena = arena_create();
  alive++;
  arena_on_destroy(arena, count_release, NULL);
  Version *version = ARENA_COPY(arena, Version, &(Version){.arena = arena}, 1);
  memcpy(version->schedule.bytes, &number, sizeof number);
  return version;
}

static uint64_t number_of(VersionRef ref) {
  uint64_t number;
  memcpy(&number, ref.version->schedule.bytes, sizeof number);
  return number;
}

static VersionRef serve(VersionTable *table, uint64_t number) {
  uint64_t words[] = {number % 7, number};
  VersionRef ref = versions_find_class(table, words);
  if (ref.version) return ref;
  ref = versions_add(table, version_create(number));
  versions_add_class(table, words, ref);
  return ref;
}

static void classes_of_one_schedule_share_its_version(void **state) {
  (void)state;
  Arena *arena = arena_create();
  VersionTable *table = versions_create(arena, 2);
  version_release(serve(table, 5));
  assert_null(versions_find_schedule(table, &(Digest){{6}}).version);
  VersionRef shared = versions_find_schedule(table, &(Digest){{5}});
  versions_add_class(table, (uint64_t[]){1, 8}, shared);
  version_release(shared);
  VersionRef found = serve(table, 8);
  assert_ptr_equal(found.version, shared.version);
  version_release(found);
  assert_int_equal(alive, 1);
  arena_destroy(arena);
  assert_int_equal(alive, 0);
}

static void old_versions_go_unless_they_are_in_use(void **state) {
  (void)state;
  Arena *arena = arena_create();
  VersionTable *table = versions_create(arena, 2);
  VersionRef refs[MAX_VERSIONS + 1] = {serve(table, 0)};
  for (int number = 1; number < 5000; number++) version_release(serve(table, number));
  assert_int_equal(alive, MAX_VERSIONS);
  assert_null(versions_find_class(table, (uint64_t[]){1, 1}).version);
  // With every berth in use, one more version still serves its call.
  for (int number = 1; number <= MAX_VERSIONS; number++) refs[number] = serve(table, number);
  for (int number = 0; number <= MAX_VERSIONS; number++) {
    assert_int_equal(number_of(refs[number]), number);
    version_release(refs[number]);
  }
  assert_int_equal(alive, MAX_VERSIONS);
  arena_destroy(arena);
  assert_int_equal(alive, 0);
}

static void *serve_many(void *table) {
  for (uint64_t i = 0; i < 50000; i++) {
    uint64_t number = i % 3 ? i % 5 : i * i % 3001;
    VersionRef ref = serve(table, number);
    bool is_right = number_of(ref) == number;
    version_release(ref);
    if (!is_right) return NULL;
  }
  return table;
}

static void threads_get_their_own_class_while_others_are_forgotten(void **state) {
  (void)state;
  Arena *arena = arena_create();
  VersionTable *table = versions_create(arena, 2);
  pthread_t threads[4];
  for (int i = 0; i < COUNT_OF(threads); i++) assert_int_equal(pthread_create(&threads[i], NULL, serve_many, table), 0);
  for (int i = 0; i < COUNT_OF(threads); i++) {
    void *outcome;
    pthread_join(threads[i], &outcome);
    assert_non_null(outcome);
  }
  assert_in_range(alive, 1, MAX_VERSIONS);
  arena_destroy(arena);
  assert_int_equal(alive, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(classes_of_one_schedule_share_its_version),
                                     cmocka_unit_test(old_versions_go_unless_they_are_in_use),
                                     cmocka_unit_test(threads_get_their_own_class_while_others_are_forgotten)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
