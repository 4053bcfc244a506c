// The tables of a kernel's versions, with versions that hold no code.
#include "api/cache.h"

#include <pthread.h>
#include <string.h>

#include <cmocka.h>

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

static uint64_t number_of(Lease lease) {
  uint64_t number;
  memcpy(&number, lease.version->schedule.bytes, sizeof number);
  return number;
}

static Lease serve(Cache *cache, uint64_t number) {
  uint64_t words[] = {number % 7, number};
  Lease lease = cache_find_class(cache, words);
  if (lease.version) return lease;
  lease = cache_add_version(cache, version_create(number));
  cache_add_class(cache, words, lease);
  return lease;
}

static void classes_of_one_schedule_share_its_version(void **state) {
  (void)state;
  Arena *arena = arena_create();
  Cache *cache = cache_create(arena, 2);
  lease_end(serve(cache, 5));
  assert_null(cache_find_schedule(cache, &(Digest){{6}}).version);
  Lease shared = cache_find_schedule(cache, &(Digest){{5}});
  cache_add_class(cache, (uint64_t[]){1, 8}, shared);
  lease_end(shared);
  Lease found = serve(cache, 8);
  assert_ptr_equal(found.version, shared.version);
  lease_end(found);
  assert_int_equal(alive, 1);
  arena_destroy(arena);
  assert_int_equal(alive, 0);
}

static void old_versions_go_unless_they_are_leased(void **state) {
  (void)state;
  Arena *arena = arena_create();
  Cache *cache = cache_create(arena, 2);
  Lease leases[MAX_VERSIONS + 1] = {serve(cache, 0)};
  for (int number = 1; number < 5000; number++) lease_end(serve(cache, number));
  assert_int_equal(alive, MAX_VERSIONS);
  assert_null(cache_find_class(cache, (uint64_t[]){1, 1}).version);
  // With every berth in use, one more version still serves its call.
  for (int number = 1; number <= MAX_VERSIONS; number++) leases[number] = serve(cache, number);
  for (int number = 0; number <= MAX_VERSIONS; number++) {
    assert_int_equal(number_of(leases[number]), number);
    lease_end(leases[number]);
  }
  assert_int_equal(alive, MAX_VERSIONS);
  arena_destroy(arena);
  assert_int_equal(alive, 0);
}

static void *serve_many(void *cache) {
  for (uint64_t i = 0; i < 50000; i++) {
    uint64_t number = i % 3 ? i % 5 : i * i % 3001;
    Lease lease = serve(cache, number);
    bool is_right = number_of(lease) == number;
    lease_end(lease);
    if (!is_right) return NULL;
  }
  return cache;
}

static void threads_get_their_own_class_while_others_are_forgotten(void **state) {
  (void)state;
  Arena *arena = arena_create();
  Cache *cache = cache_create(arena, 2);
  pthread_t threads[4];
  for (int i = 0; i < COUNT_OF(threads); i++) assert_int_equal(pthread_create(&threads[i], NULL, serve_many, cache), 0);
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
                                     cmocka_unit_test(old_versions_go_unless_they_are_leased),
                                     cmocka_unit_test(threads_get_their_own_class_while_others_are_forgotten)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
