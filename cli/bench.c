// `sair bench` times compilation and calls. With `--profile` it then compiles a second kernel, which records the loop
// nest that it is in, and a timer signal samples that record. Recording slows the kernel a little, so a nest's time is
// reported as its share of the samples times the time of the plain kernel.
#include "cli/process.h"
#include "cli/task.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

enum { SAMPLE_MICROSECONDS = 503 }; // A prime, so that samples do not keep step with calls.
enum { TABLE_COLUMNS = 100 };
static const double timing_seconds = 0.5, profile_seconds = 1;

typedef struct {
  double compile_seconds, hertz;
  Timing plain, sampled;
  SairProfile *profile;
} Benchmark;

static SairProfile *volatile sampled_profile;

static void take_sample(int signal) {
  (void)signal;
  SairProfile *profile = sampled_profile;
  if (profile) sair_profile_sample(profile);
}

// Starts the timer that samples `profile`, or stops it if `profile` is null.
static void set_sampling(SairProfile *profile) {
  struct timeval period = {.tv_usec = profile ? SAMPLE_MICROSECONDS : 0};
  sampled_profile = profile;
  process_handle(SIGALRM, take_sample);
  setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

// The processor's present speed in cycles a second. Each addition waits for the one before, and so takes one cycle.
static double clock_rate(void) {
  enum { ROUNDS = 20, ADDITIONS = 1 << 20 };
  double best = INFINITY;
  for (int round = 0; round < ROUNDS; round++) {
    double start = seconds_now();
    uint64_t sum = 0, step = 1;
#pragma GCC unroll 16
    for (int i = 0; i < ADDITIONS; i++) {
      __asm__ volatile("" : "+r"(sum), "+r"(step));
      sum += step;
    }
    best = fmin(best, seconds_now() - start);
  }
  return ADDITIONS / best;
}

static bool time_plainly(const CommandTask *task, Benchmark *benchmark) {
  double start = seconds_now();
  SairKernel *kernel = task_compile(task, &task->options);
  benchmark->compile_seconds = task->parse_seconds + seconds_now() - start;
  bool timed = kernel && task_time(task, kernel, timing_seconds, &benchmark->plain);
  sair_kernel_free(kernel);
  return timed;
}

// The first call may compile, and takes the page faults of fresh memory, so it is not sampled.
static bool time_with_samples(const CommandTask *task, Benchmark *benchmark) {
  SairError *error;
  SairOptions options = task->options;
  options.warn = NULL;
  options.profile = benchmark->profile = sair_profile_create(&error);
  if (!options.profile) return report_error(error);
  SairKernel *kernel = task_compile(task, &options);
  Invocation invocation = {0};
  bool timed = kernel && invocation_prepare(task, true, &invocation) && invocation_time(&invocation, kernel, 1) >= 0;
  set_sampling(options.profile);
  timed = timed && invocation_sample_times(&invocation, kernel, profile_seconds, &benchmark->sampled);
  set_sampling(NULL);
  benchmark->hertz = clock_rate();
  invocation_free(&invocation);
  sair_kernel_free(kernel);
  return timed;
}

// The share of the machine's peak speed that the nest reaches.
static double peak_share(const Benchmark *benchmark, const SairNest *nest) {
  return nest->least_cycles / benchmark->hertz / (nest->share * benchmark->plain.median);
}

// The bytes of the UTF-8 character at `at`, or 0 if it is malformed, overlong, a surrogate or beyond U+10FFFF.
static int utf8_size(const unsigned char *at) {
  static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  if (*at < 0x80) return 1;
  if (*at < 0xC0 || *at >= 0xF8) return 0;
  int size = 2 + (*at >= 0xE0) + (*at >= 0xF0);
  uint32_t code = *at & (0x7F >> size);
  for (int i = 1; i < size; i++) {
    if ((at[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3F);
  }
  return code >= least[size] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? size : 0;
}

// JSON must be UTF-8, but a comment in a source line may be in any encoding. Its stray bytes become U+FFFD.
static void print_json_string(const char *text) {
  putchar('"');
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    int size = utf8_size(at);
    if (!size || *at == '"' || *at == '\\' || *at < ' ')
      printf("\\u%04x", size ? *at : 0xFFFD);
    else
      fwrite(at, 1, size, stdout);
    at += size ? size : 1;
  }
  putchar('"');
}

static void print_json(const Benchmark *benchmark) {
  const Timing *plain = &benchmark->plain;
  printf("{\"compile_seconds\": %.6g, \"best_seconds\": %.6g, \"median_seconds\": %.6g, \"calls\": %" PRId64,
         benchmark->compile_seconds, plain->best, plain->median, plain->calls);
  if (benchmark->profile) {
    printf(", \"profiled_seconds\": %.6g, \"nests\": [", benchmark->sampled.median);
    const SairNest *nest;
    for (int i = 0; (nest = sair_profile_nest(benchmark->profile, i)); i++) {
      printf("%s{\"line\": %d, \"last_line\": %d, \"name\": ", i ? ", " : "", nest->line, nest->last_line);
      print_json_string(nest->name);
      printf(", \"source\": ");
      print_json_string(nest->source + strspn(nest->source, " \t"));
      printf(", \"share\": %.6g, \"seconds\": %.6g", nest->share, nest->share * plain->median);
      printf(", \"operations\": %.0f, \"peak_share\": %.6g}", nest->operations, peak_share(benchmark, nest));
    }
    printf("]");
  }
  printf("}\n");
}

// Prints the line without its indent, cut to `room` columns.
static void print_source_line(const char *at, int room) {
  at += strspn(at, " \t");
  int length = 0;
  while (length <= room && at[length] >= ' ' && at[length] <= '~') length++;
  printf("%.*s%s", length > room ? room - 3 : length, at, length > room ? "..." : "");
}

static const char outside_loops[] = "(the call, and what is in no loop)";

typedef struct {
  char chars[32];
} LineRangeText;

static LineRangeText lines_of(const SairNest *nest) {
  LineRangeText lines = {""};
  if (nest->line)
    snprintf(lines.chars, sizeof lines, nest->last_line > nest->line ? "%d-%d" : "%d", nest->line, nest->last_line);
  return lines;
}

static void print_layers(const Benchmark *benchmark) {
  printf("%6s  %9s  %8s  %7s  %-9s  %s\n", "share", "time", "Gop/s", "of peak", "nodes", "layer");
  const SairNest *nest;
  for (int i = 0; (nest = sair_profile_nest(benchmark->profile, i)); i++) {
    double seconds = nest->share * benchmark->plain.median;
    printf("%5.1f%%  %9s  ", 100 * nest->share, duration(seconds).chars);
    if (nest->operations > 0)
      printf("%8.1f  %6.0f%%  ", nest->operations / seconds / 1e9, 100 * peak_share(benchmark, nest));
    else
      printf("%8s  %7s  ", "", "");
    printf("%-9s  %s\n", lines_of(nest).chars, nest->line ? nest->source : outside_loops);
  }
}

static void print_nests(const Benchmark *benchmark) {
  printf("%6s  %9s  %-9s  %-16s  %s\n", "share", "time", "lines", "writes", "source");
  const SairNest *nest;
  for (int i = 0; (nest = sair_profile_nest(benchmark->profile, i)); i++) {
    int column = printf("%5.1f%%  %9s  %-9s  %-16.32s  ", 100 * nest->share,
                        duration(nest->share * benchmark->plain.median).chars, lines_of(nest).chars, nest->name);
    if (nest->line)
      print_source_line(nest->source, TABLE_COLUMNS - column);
    else
      fputs(outside_loops, stdout);
    printf("\n");
  }
}

static void print_profile(const Benchmark *benchmark) {
  printf("profile  %s in the median while it was sampled\n\n", duration(benchmark->sampled.median).chars);
  bool has_nodes = false;
  for (int i = 0; sair_profile_nest(benchmark->profile, i); i++)
    has_nodes |= sair_profile_nest(benchmark->profile, i)->is_node;
  (has_nodes ? print_layers : print_nests)(benchmark);
}

static void print_table(const Benchmark *benchmark) {
  const Timing *plain = &benchmark->plain;
  printf("compile  %s\ncall     %s at best, %s in the median, over %" PRId64 " calls\n",
         duration(benchmark->compile_seconds).chars, duration(plain->best).chars, duration(plain->median).chars,
         plain->calls);
  if (benchmark->profile) print_profile(benchmark);
}

bool command_bench(const CommandTask *task) {
  Benchmark benchmark = {0};
  bool timed = time_plainly(task, &benchmark) && (!task->line->profile || time_with_samples(task, &benchmark));
  if (timed && task->line->json)
    print_json(&benchmark);
  else if (timed)
    print_table(&benchmark);
  sair_profile_free(benchmark.profile);
  return timed;
}
