// Finds how many threads the process may use: OMP_NUM_THREADS if it is set, and otherwise the processors in the
// affinity mask, capped by the CPU quotas of cgroups. The scheduler plans by the same rule that the pool runs by. The
// formats of the files are those of proc(5), and of the kernel's documents on cgroups.
#include "embedded/workers.h"
#include "sair/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// With `c`, reading is no cancellation point for POSIX threads, so a call is never abandoned with its arrays.
static FILE *open_in(const char *folder, const char *name) {
  char *path;
  if (asprintf(&path, "%s/%s", folder, name) < 0) return NULL;
  FILE *file = fopen(path, "rce");
  free(path);
  return file;
}

// The first two numbers in a file; 0 for one that is missing, or is a word such as "max".
static void read_numbers(const char *folder, const char *name, long *first, long *second) {
  char line[64] = "", *rest;
  FILE *file = open_in(folder, name);
  if (file && !fgets(line, sizeof line, file)) *line = '\0';
  if (file) fclose(file);
  *first = strtol(line, &rest, 10);
  *second = strtol(rest, NULL, 10);
}

// The lower of two limits, where 0 stands for none.
static int tighter(int limit, long other) {
  if (other > MAX_THREADS) other = MAX_THREADS;
  return other > 0 && (!limit || other < limit) ? (int)other : limit;
}

static long quota_in(const char *folder, bool is_unified) {
  long quota, period, unused;
  read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", &quota, &period);
  if (!is_unified && quota > 0) read_numbers(folder, "cpu.cfs_period_us", &period, &unused);
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

static bool names_cpu(char *list) {
  while (list)
    if (!strcmp(strsep(&list, ",\n"), "cpu")) return true;
  return false;
}

// A space in a path is written `\040`.
static char *unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; to++) {
    bool is_octal = *from == '\\' && strspn(from + 1, "01234567") >= 3;
    *to = is_octal ? (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')) : *from;
    from += is_octal ? 4 : 1;
  }
  *to = '\0';
  return path;
}

// The tightest quota from `group` up to the root of the mount that a line of mountinfo describes, or 0.
//   36 27 0:32 /ROOT /MOUNT/POINT rw,relatime - cgroup cgroup rw,cpu,cpuacct
static int quota_under_mount(char *line, const char *group, bool is_unified) {
  char *system = strstr(line, " - "), *fields[5];
  if (!system) return 0;
  *system = '\0';
  system += strlen(" - ");
  const char *type = strsep(&system, " ");
  strsep(&system, " ");
  if (strcmp(type, is_unified ? "cgroup2" : "cgroup") != 0 || (!is_unified && !names_cpu(system))) return 0;
  for (int i = 0; i < 5; i++) fields[i] = strsep(&line, " ");
  if (!fields[4]) return 0;

  const char *root = unescape(fields[3]), *point = unescape(fields[4]);
  size_t hidden = strcmp(root, "/") ? strlen(root) : 0;
  char *folder;
  if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/')) return 0;
  if (asprintf(&folder, "%s%s", point, group + hidden) < 0) return 0;
  int quota = 0;
  for (char *end = folder + strlen(folder); end; end = strrchr(folder + strlen(point), '/')) {
    *end = '\0';
    quota = tighter(quota, quota_in(folder, is_unified));
  }
  free(folder);
  return quota;
}

// The quota for a line of /proc/self/cgroup, which reads
//   4:cpu,cpuacct:/GROUP in version 1, and 0::/GROUP in version 2.
static int quota_of_membership(const char *proc, char *membership) {
  strsep(&membership, ":");
  char *controllers = strsep(&membership, ":"), *group = strsep(&membership, "\n"), *line = NULL;
  bool is_unified = group && !*controllers;
  FILE *mounts = is_unified || (group && names_cpu(controllers)) ? open_in(proc, "mountinfo") : NULL;
  if (!mounts) return 0;
  int quota = 0;
  for (size_t size = 0; getline(&line, &size, mounts) > 0;)
    quota = tighter(quota, quota_under_mount(line, group, is_unified));
  free(line);
  fclose(mounts);
  return quota;
}

int cgroup_quota(const char *proc) {
  FILE *memberships = open_in(proc, "cgroup");
  if (!memberships) return 0;
  int quota = 0;
  char *line = NULL;
  for (size_t size = 0; getline(&line, &size, memberships) > 0;)
    quota = tighter(quota, quota_of_membership(proc, line));
  free(line);
  fclose(memberships);
  return quota;
}

// In a list such as "4,2", the first number is for the outermost loop. Anything else is ignored, as OpenMP's runtimes
// do.
static int requested_threads(void) {
  const char *value = getenv("OMP_NUM_THREADS");
  char *rest;
  long count = strtol(value ? value : "", &rest, 10);
  rest += strspn(rest, " \t\n");
  return !*rest || *rest == ',' ? tighter(0, count) : 0;
}

ThreadLimits thread_limits_read(void) {
  int requested = requested_threads();
  return (ThreadLimits){requested, requested ? 0 : cgroup_quota("/proc/self")};
}

void affinity_read(cpu_set_t *mask) {
  if (sched_getaffinity(0, sizeof *mask, mask)) CPU_ZERO(mask);
}

int threads_within(ThreadLimits limits, const cpu_set_t *mask) {
  if (limits.requested) return limits.requested;
  int processors = CPU_COUNT(mask);
  int count = tighter(limits.quota, processors ? processors : sysconf(_SC_NPROCESSORS_ONLN));
  return count ? count : 1;
}

int usable_threads(ThreadLimits limits, cpu_set_t *mask) {
  affinity_read(mask);
  return threads_within(limits, mask);
}
