// `sair tune` times the scheduler's candidate schedules, and writes the fastest into the program. Each candidate is
// compiled from the very text that would be written, so the timing holds for that file. Candidate 0 is the schedule
// that the program gets anyway: it gives both the reference results and the time to beat.
#include "cli/process.h"
#include "cli/task.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DUPLICATES = 32 };         // The search ends after so many candidates in a row repeat earlier ones.
enum { EXTRA_TIMINGS = 3 };            // Rounds for the first and the fastest candidate, before a report compares them.
static const double clear_gain = 0.98; // A candidate must take less than this share of the best time, to beat noise.

// The record of a distinct candidate, which is kept for the whole search.
typedef struct {
  int number;
  char *text;
  double seconds; // Its best time; 0 if it has a flaw.
  const char *flaw;
} TuningTrial;

// A trial, compiled.
typedef struct {
  int trial;
  SairProgram *program;
  SairKernel *kernel;
  double seconds;
} CompiledTrial;

typedef struct {
  const CommandTask *task;
  TuningTrial *trials;
  int count;
  CompiledTrial best;
  Invocation reference;
  SairMember *weights;
  char *weights_file; // Null if the text goes to no file.
  double start, first_seconds;
} Tuner;

static double elapsed(const Tuner *tuner) { return seconds_now() - tuner->start; }

static void show_progress(const Tuner *tuner) {
  static const char bar[] = "##############################";
  int width = sizeof bar - 1, done = (int)(width * fmin(elapsed(tuner) / tuner->task->line->budget, 1));
  if (isatty(STDERR_FILENO))
    fprintf(stderr, "\r[%-*.*s] %d tried, best %s\33[K", width, done, bar, tuner->count,
            duration(tuner->best.seconds).chars);
}

// Returns the program's text with the schedule of this candidate. All candidates name the same weights, so only the
// first call collects them.
static char *schedule(Tuner *tuner, int number, SairError **error) {
  static const SairPass passes[] = {SAIR_IMPORT_GML_ST, SAIR_IMPORT_LINALG, SAIR_SCHEDULE_AUTO};
  const CommandTask *task = tuner->task;
  SairRewrite rewrite = {.program = task->program,
                         .weights = tuner->weights ? NULL : &tuner->weights,
                         .weights_file = tuner->weights_file,
                         .passes = passes,
                         .pass_count = sizeof passes / sizeof *passes};
  SairOptions options = task->options;
  options.candidate = number;
  options.warn = NULL;
  return sair_rewrite(&rewrite, &options, error);
}

// Takes over `text`. Adds a trial for it and returns true, unless an earlier trial has the same text.
static bool add_trial(Tuner *tuner, int number, char *text) {
  for (int i = 0; i < tuner->count; i++) {
    if (strcmp(tuner->trials[i].text, text) != 0) continue;
    free(text);
    return false;
  }
  tuner->trials = allocated(reallocarray(tuner->trials, tuner->count + 1, sizeof(TuningTrial)));
  tuner->trials[tuner->count++] = (TuningTrial){.number = number, .text = text};
  return true;
}

static bool candidate_load(const Tuner *tuner, CompiledTrial *candidate, SairError **error) {
  const CommandTask *task = tuner->task;
  const char *text = tuner->trials[candidate->trial].text;
  candidate->program = sair_program_parse_with(task->line->output ? task->line->output : "<tuned>", text, strlen(text),
                                               tuner->weights, error);
  candidate->kernel = candidate->program ? sair_kernel_compile(candidate->program, &task->options, error) : NULL;
  return candidate->kernel != NULL;
}

static void candidate_free(const CompiledTrial *candidate) {
  sair_kernel_free(candidate->kernel);
  sair_program_free(candidate->program);
}

static bool candidate_time(const Tuner *tuner, CompiledTrial *candidate) {
  Timing timing;
  if (!task_time(tuner->task, candidate->kernel, fmin(tuner->task->line->budget / 100, 0.1), &timing)) return false;
  TuningTrial *trial = &tuner->trials[candidate->trial];
  candidate->seconds = timing.best;
  if (trial->seconds == 0 || timing.best < trial->seconds) trial->seconds = timing.best;
  return true;
}

static bool candidate_is_right(const Tuner *tuner, const CompiledTrial *candidate) {
  const CommandLine *line = tuner->task->line;
  Invocation invocation = {0};
  bool is_right = task_call(tuner->task, candidate->kernel, true, &invocation);
  for (const SairMember *got = invocation.outputs, *want = tuner->reference.outputs; is_right && got->name;
       got++, want++)
    is_right = sair_array_compare(got->name, &got->array, &want->array, line->rtol, line->atol, NULL);
  invocation_free(&invocation);
  return is_right;
}

// A machine's speed drifts, so a candidate that seems faster is timed again, right after the best so far.
static bool candidate_wins(Tuner *tuner, CompiledTrial *candidate) {
  CompiledTrial rival = tuner->best;
  return candidate_time(tuner, candidate) && candidate->seconds < clear_gain * rival.seconds &&
         candidate_time(tuner, &rival) && candidate_time(tuner, candidate) &&
         candidate->seconds < clear_gain * fmin(rival.seconds, tuner->best.seconds);
}

static void try_latest(Tuner *tuner) {
  CompiledTrial candidate = {.trial = tuner->count - 1};
  const char *flaw = !candidate_load(tuner, &candidate, NULL) ? "does not compile"
                     : !candidate_is_right(tuner, &candidate) ? "gives other results"
                                                              : NULL;
  tuner->trials[candidate.trial].flaw = flaw;
  if (!flaw && candidate_wins(tuner, &candidate)) {
    candidate_free(&tuner->best);
    tuner->best = candidate;
  } else {
    candidate_free(&candidate);
  }
}

static bool tuner_begin(Tuner *tuner) {
  const CommandTask *task = tuner->task;
  SairError *error;
  char *text = schedule(tuner, 0, &error);
  if (!text) return report_error(error);
  add_trial(tuner, 0, text);
  // The reference comes from the user's own text, so that a fault points into it.
  if (!task_compile_and_call(task, &task->options, true, &tuner->reference)) return false;
  if (!candidate_load(tuner, &tuner->best, &error)) return report_error(error);
  if (!candidate_time(tuner, &tuner->best)) return false;
  tuner->first_seconds = tuner->best.seconds;
  return true;
}

static void tuner_search(Tuner *tuner) {
  process_defer_interrupt(); // Ctrl-C now ends the search, and the best so far is written.
  for (int number = 1, last_new = 0; number - last_new <= MOST_DUPLICATES; number++) {
    if (process_was_interrupted() || elapsed(tuner) >= tuner->task->line->budget) break;
    show_progress(tuner);
    char *text = schedule(tuner, number, NULL);
    if (!text || !add_trial(tuner, number, text)) continue;
    last_new = number;
    try_latest(tuner);
  }
  if (isatty(STDERR_FILENO)) fputs("\r\33[K", stderr);
}

static const TuningTrial *fastest_trial(const Tuner *tuner) {
  const TuningTrial *fastest = tuner->trials;
  for (const TuningTrial *trial = tuner->trials; trial < tuner->trials + tuner->count; trial++)
    if (trial->seconds > 0 && trial->seconds < fastest->seconds) fastest = trial;
  return fastest;
}

// The fastest of many candidates has had some luck, which would overstate the regret. So it and the first candidate are
// timed a few more times, in turns.
static void retime_first_and_fastest(const Tuner *tuner) {
  CompiledTrial first = {0}, fastest = {.trial = (int)(fastest_trial(tuner) - tuner->trials)};
  bool goes_on = fastest.trial && candidate_load(tuner, &first, NULL) && candidate_load(tuner, &fastest, NULL);
  for (int i = 0; goes_on && i < EXTRA_TIMINGS && !process_was_interrupted(); i++)
    goes_on = candidate_time(tuner, &first) && candidate_time(tuner, &fastest);
  candidate_free(&first);
  candidate_free(&fastest);
}

static void print_trial(const Tuner *tuner, const TuningTrial *trial, FILE *out) {
  SairOptions options = tuner->task->options;
  options.candidate = trial->number;
  options.warn = NULL;
  double estimate;
  bool has_estimate = sair_program_estimate(tuner->task->program, &options, &estimate, NULL) && estimate > 0;
  fprintf(out, "%9d  %9s  ", trial->number, has_estimate ? duration(estimate).chars : "none");
  if (trial->seconds > 0)
    fprintf(out, "%9s  %9.2f\n", duration(trial->seconds).chars, trial->seconds / fastest_trial(tuner)->seconds);
  else
    fprintf(out, "%s\n", trial->flaw ? trial->flaw : "failed");
}

static void print_report(const Tuner *tuner, FILE *out) {
  retime_first_and_fastest(tuner);
  fprintf(out, "%9s  %9s  %9s  %9s\n", "candidate", "estimated", "measured", "over best");
  for (int i = 0; i < tuner->count; i++) print_trial(tuner, &tuner->trials[i], out);
  const TuningTrial *first = tuner->trials, *fastest = fastest_trial(tuner);
  fprintf(out, "regret %.3f: the model's choice takes %s, and candidate %d takes %s\n",
          first->seconds / fastest->seconds, duration(first->seconds).chars, fastest->number,
          duration(fastest->seconds).chars);
}

bool command_tune(const CommandTask *task) {
  const char *path = task->line->output;
  FILE *out = path && strcmp(path, "-") == 0 ? stderr : stdout;
  Tuner tuner = {.task = task, .weights_file = weights_name(path), .start = seconds_now()};
  bool succeeded = tuner_begin(&tuner);
  if (succeeded) tuner_search(&tuner);
  succeeded = succeeded && (!path || write_program(task, tuner.trials[tuner.best.trial].text,
                                                   tuner.weights_file ? tuner.weights : NULL));
  if (succeeded && task->line->report) print_report(&tuner, out);
  if (succeeded && path)
    fprintf(out, "tried %d schedule%s: a call took %s, and now %s\n", tuner.count, tuner.count == 1 ? "" : "s",
            duration(tuner.first_seconds).chars, duration(tuner.best.seconds).chars);
  candidate_free(&tuner.best);
  invocation_free(&tuner.reference);
  for (int i = 0; i < tuner.count; i++) free(tuner.trials[i].text);
  free(tuner.trials);
  free(tuner.weights_file);
  sair_archive_free(tuner.weights);
  return succeeded;
}
