// `sair bench` times compilation and calls. With `--profile` it then calls a kernel that says where it is, and a timer
// samples that; the shares divide the time of the plain kernel.
#include "cli/commands.h"
#include "cli/process.h"
#include "cli/timing.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

enum { SAMPLE_MICROSECONDS = 503, WIDTH = 100 }; // A prime, so that samples do not keep step with calls.
static const double timing_seconds = 0.5, profile_seconds = 1;

typedef struct {
  double compiling, hertz;
  Timing plain, sampled;
  SairProfile *profile;
} Measures;

static SairProfile *volatile sampled_profile;

static void take_sample(int signal) {
  (void)signal;
  SairProfile *profile = sampled_profile;
  if (profile) sair_profile_sample(profile);
}

// Null stops it.
static void sample(SairProfile *profile) {
  struct timeval period = {.tv_usec = profile ? SAMPLE_MICROSECONDS : 0};
  sampled_profile = profile;
  process_handle(SIGALRM, take_sample);
  setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

static bool time_plainly(const Task *task, Measures *measures) {
  double start = seconds_now();
  SairKernel *kernel = task_compile(task, &task->options);
  measures->compiling = task->parse_seconds + seconds_now() - start;
  bool timed = kernel && task_time(task, kernel, timing_seconds, &measures->plain);
  sair_kernel_free(kernel);
  return timed;
}

// The first call may compile, and touches its memory for the first time, so it is not sampled.
static bool time_with_samples(const Task *task, Measures *measures) {
  SairError *error;
  SairOptions options = task->options;
  options.warn = NULL;
  options.profile = measures->profile = sair_profile_create(&error);
  if (!options.profile) return report_error(error);
  SairKernel *kernel = task_compile(task, &options);
  Outcome outcome = {0};
  bool timed = kernel && outcome_prepare(task, true, &outcome) && outcome_time(&outcome, kernel, 1) >= 0;
  sample(options.profile);
  timed = timed && outcome_sample_times(&outcome, kernel, profile_seconds, &measures->sampled);
  sample(NULL);
  measures->hertz = clock_rate();
  outcome_free(&outcome);
  sair_kernel_free(kernel);
  return timed;
}

// The share of the machine's peak that it reaches.
static double peak_share(const Measures *measures, const SairNest *nest) {
  return nest->least_cycles / measures->hertz / (nest->share * measures->plain.median);
}

static void print_json_string(const char *text) {
  putchar('"');
  for (; *text; text++) printf(*text == '"' || *text == '\\' || (unsigned char)*text < ' ' ? "\\u%04x" : "%c", *text);
  putchar('"');
}

static void print_json(const Measures *measures) {
  const Timing *plain = &measures->plain;
  printf("{\"compile_seconds\": %.6g, \"best_seconds\": %.6g, \"median_seconds\": %.6g, \"calls\": %" PRId64,
         measures->compiling, plain->best, plain->median, plain->calls);
  if (measures->profile) {
    printf(", \"profiled_seconds\": %.6g, \"nests\": [", measures->sampled.median);
    const SairNest *nest;
    for (int i = 0; (nest = sair_profile_nest(measures->profile, i)); i++) {
      printf("%s{\"line\": %d, \"last_line\": %d, \"name\": ", i ? ", " : "", nest->line, nest->last_line);
      print_json_string(nest->name);
      printf(", \"source\": ");
      print_json_string(nest->source + strspn(nest->source, " \t"));
      printf(", \"share\": %.6g, \"seconds\": %.6g", nest->share, nest->share * plain->median);
      printf(", \"operations\": %.0f, \"peak_share\": %.6g}", nest->operations, peak_share(measures, nest));
    }
    printf("]");
  }
  printf("}\n");
}

// Without its indent, and cut to `room` columns.
static void print_source_line(const char *at, int room) {
  at += strspn(at, " \t");
  int length = 0;
  while (length <= room && at[length] >= ' ' && at[length] <= '~') length++;
  printf("%.*s%s", length > room ? room - 3 : length, at, length > room ? "..." : "");
}

static const char outside_loops[] = "(the call, and what is in no loop)";

typedef struct {
  char chars[32];
} Lines;

static Lines lines_of(const SairNest *nest) {
  Lines lines = {""};
  if (nest->line)
    snprintf(lines.chars, sizeof lines, nest->last_line > nest->line ? "%d-%d" : "%d", nest->line, nest->last_line);
  return lines;
}

static void print_layers(const Measures *measures) {
  printf("%6s  %9s  %8s  %7s  %-9s  %s\n", "share", "time", "Gop/s", "of peak", "nodes", "layer");
  const SairNest *nest;
  for (int i = 0; (nest = sair_profile_nest(measures->profile, i)); i++) {
    double seconds = nest->share * measures->plain.median;
    printf("%5.1f%%  %9s  ", 100 * nest->share, duration(seconds).chars);
    if (nest->operations > 0)
      printf("%8.1f  %6.0f%%  ", nest->operations / seconds / 1e9, 100 * peak_share(measures, nest));
    else
      printf("%8s  %7s  ", "", "");
    printf("%-9s  %s\n", lines_of(nest).chars, nest->line ? nest->source : outside_loops);
  }
}

static void print_nests(const Measures *measures) {
  printf("%6s  %9s  %-9s  %-16s  %s\n", "share", "time", "lines", "writes", "source");
  const SairNest *nest;
  for (int i = 0; (nest = sair_profile_nest(measures->profile, i)); i++) {
    int column = printf("%5.1f%%  %9s  %-9s  %-16.32s  ", 100 * nest->share,
                        duration(nest->share * measures->plain.median).chars, lines_of(nest).chars, nest->name);
    if (nest->line)
      print_source_line(nest->source, WIDTH - column);
    else
      fputs(outside_loops, stdout);
    printf("\n");
  }
}

static void print_profile(const Measures *measures) {
  printf("profile  %s in the median while it was sampled\n\n", duration(measures->sampled.median).chars);
  bool has_nodes = false;
  for (int i = 0; sair_profile_nest(measures->profile, i); i++)
    has_nodes |= sair_profile_nest(measures->profile, i)->is_node;
  (has_nodes ? print_layers : print_nests)(measures);
}

static void print_table(const Measures *measures) {
  const Timing *plain = &measures->plain;
  printf("compile  %s\ncall     %s at best, %s in the median, over %" PRId64 " calls\n",
         duration(measures->compiling).chars, duration(plain->best).chars, duration(plain->median).chars, plain->calls);
  if (measures->profile) print_profile(measures);
}

bool command_bench(const Task *task) {
  Measures measures = {0};
  bool timed = time_plainly(task, &measures) && (!task->line->profile || time_with_samples(task, &measures));
  if (timed && task->line->json)
    print_json(&measures);
  else if (timed)
    print_table(&measures);
  sair_profile_free(measures.profile);
  return timed;
}
