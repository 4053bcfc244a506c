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
  double compiling;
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
  outcome_free(&outcome);
  sair_kernel_free(kernel);
  return timed;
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
      printf(", \"share\": %.6g, \"seconds\": %.6g}", nest->share, nest->share * plain->median);
    }
    printf("]");
  }
  printf("}\n");
}

// Without its indent, and cut to `room` columns.
static void print_source_line(const SourceFile *file, int line, int room) {
  const char *at = file->text, *end = at + file->size;
  for (; line > 1 && at < end; at++) line -= *at == '\n';
  while (at < end && (*at == ' ' || *at == '\t')) at++;
  int length = 0;
  while (length <= room && at + length < end && at[length] >= ' ' && at[length] <= '~') length++;
  printf("%.*s%s", length > room ? room - 3 : length, at, length > room ? "..." : "");
}

static void print_profile(const Task *task, const Measures *measures) {
  printf("profile  %s in the median while it was sampled\n\n", duration(measures->sampled.median).chars);
  printf("%6s  %9s  %-9s  %-16s  %s\n", "share", "time", "lines", "writes", "source");
  const SairNest *nest;
  for (int i = 0; (nest = sair_profile_nest(measures->profile, i)); i++) {
    char lines[32] = "";
    if (nest->line)
      snprintf(lines, sizeof lines, nest->last_line > nest->line ? "%d-%d" : "%d", nest->line, nest->last_line);
    int column = printf("%5.1f%%  %9s  %-9s  %-16.32s  ", 100 * nest->share,
                        duration(nest->share * measures->plain.median).chars, lines, nest->name);
    if (nest->line)
      print_source_line(&task->file, nest->line, WIDTH - column);
    else
      printf("(the call, and what is in no loop)");
    printf("\n");
  }
}

static void print_table(const Task *task, const Measures *measures) {
  const Timing *plain = &measures->plain;
  printf("compile  %s\ncall     %s at best, %s in the median, over %" PRId64 " calls\n",
         duration(measures->compiling).chars, duration(plain->best).chars, duration(plain->median).chars, plain->calls);
  if (measures->profile) print_profile(task, measures);
}

bool command_bench(const Task *task) {
  Measures measures = {0};
  bool timed = time_plainly(task, &measures) && (!task->line->profile || time_with_samples(task, &measures));
  if (timed && task->line->json)
    print_json(&measures);
  else if (timed)
    print_table(task, &measures);
  sair_profile_free(measures.profile);
  return timed;
}
