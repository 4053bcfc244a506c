// The quota of a cgroup, read from a tree of files that stands for /proc and /sys.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "embedded/embedded.h"

static int enter_scratch(void **state) {
  *state = mkdtemp(strdup("/tmp/sair-limits-XXXXXX"));
  return chdir(*state);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static int leave_scratch(void **state) {
  int error = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(*state);
  return error;
}

static void put(const char *path, const char *text) {
  for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
    char *folder = strndup(path, slash - path);
    mkdir(folder, 0700);
    free(folder);
  }
  FILE *file = fopen(path, "w");
  fputs(text, file);
  fclose(file);
}

static void the_tightest_group_above_the_process_counts(void **state) {
  (void)state;
  put("self/cgroup", "0::/a/b/c\n");
  put("self/mountinfo", "1 0 0:1 / proc rw - proc proc rw\n2 0 0:2 / sys\\040fs rw shared:9 - cgroup2 cgroup2 rw\n");
  put("sys fs/a/b/c/cpu.max", "max 100000\n");
  assert_int_equal(cgroup_quota("self"), 0);
  put("sys fs/a/b/cpu.max", "800000 100000\n");
  put("sys fs/a/cpu.max", "125000 50000\n");
  put("sys fs/elsewhere/cpu.max", "1000 100000\n");
  assert_int_equal(cgroup_quota("self"), 3);
  put("sys fs/cpu.max", "20000 100000\n");
  assert_int_equal(cgroup_quota("self"), 1);
}

static void version_1_is_found_in_a_container_that_sees_only_its_own_part(void **state) {
  (void)state;
  put("self/cgroup", "5:cpuset:/box/job\n4:cpuacct,cpu:/box/job\n0::/\n");
  put("self/mountinfo", "1 0 0:1 /box sets rw - cgroup cgroup rw,cpuset\n"
                        "2 0 0:2 /bo other rw - cgroup cgroup rw,cpuacct,cpu\n"
                        "3 0 0:2 /box times rw - cgroup cgroup rw,cpuacct,cpu\n");
  const char *const quotas[][2] = {{"sets", "1\n"}, {"other", "1\n"}, {"times", "400000\n"}, {"times/job", "-1\n"}};
  for (size_t i = 0; i < sizeof quotas / sizeof *quotas; i++) {
    char path[64];
    snprintf(path, sizeof path, "%s/cpu.cfs_quota_us", quotas[i][0]);
    put(path, quotas[i][1]);
    snprintf(path, sizeof path, "%s/cpu.cfs_period_us", quotas[i][0]);
    put(path, "100000\n");
  }
  assert_int_equal(cgroup_quota("self"), 4);
}

static void files_that_are_missing_or_cut_short_set_no_quota(void **state) {
  (void)state;
  assert_int_equal(cgroup_quota("self"), 0);
  put("self/cgroup", "\n0\n1:cpu\n1:cpu:/\n0::/");
  put("self/mountinfo", "\n - \n1 - cgroup2\n1 0 0:1 / x - cgroup\n1 0 0:1 / x\\0 rw - cgroup2 c rw");
  assert_int_equal(cgroup_quota("self"), 0);
}

static void a_request_outweighs_the_quota_which_outweighs_the_mask(void **state) {
  (void)state;
  cpu_set_t mask;
  assert_int_equal(usable_threads((ThreadLimits){.requested = 77, .quota = 1}, &mask), 77);
  assert_int_equal(usable_threads((ThreadLimits){.quota = 1}, &mask), 1);
  assert_int_equal(usable_threads((ThreadLimits){.quota = 1024}, &mask), CPU_COUNT(&mask));
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_SCRATCH(the_tightest_group_above_the_process_counts),
      IN_SCRATCH(version_1_is_found_in_a_container_that_sees_only_its_own_part),
      IN_SCRATCH(files_that_are_missing_or_cut_short_set_no_quota),
      cmocka_unit_test(a_request_outweighs_the_quota_which_outweighs_the_mask),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
