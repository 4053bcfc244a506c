// `sair tune` times the scheduler's candidates, each compiled from the very text that it would write. The first is what
// the program gets anyway, so it is both the reference for results and the time to beat.
#include "cli/commands.h"
#include "cli/process.h"
#include "cli/timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE = 32 };                // So many candidates in a row that are nothing new end the search.
enum { REMATCHES = 3 };                // Of the first and the fastest, before a report compares them.
static const double clear_gain = 0.98; // A smaller one may be noise.

// A candidate that was something new.
typedef struct {
  int number;
  char *text;
  double seconds; // The least that it took; 0 if it has a flaw.
  const char *flaw;
} Trial;

typedef struct {
  int trial;
  SairProgram *program;
  SairKernel *kernel;
  double seconds;
} Candidate;

typedef struct {
  const Task *task;
  Trial *trials;
  int count;
  Candidate best;
  Outcome reference;
  SairMember *weights;
  char *weights_file; // Null if the text goes to no file.
  double start, first_seconds;
} Search;

static double elapsed(const Search *search) { return seconds_now() - search->start; }

static void show_progress(const Search *search) {
  static const char bar[] = "##############################";
  int width = sizeof bar - 1, done = (int)(width * fmin(elapsed(search) / search->task->line->budget, 1));
  if (isatty(STDERR_FILENO))
    fprintf(stderr, "\r[%-*.*s] %d tried, best %s\33[K", width, done, bar, search->count,
            duration(search->best.seconds).chars);
}

// All candidates name the same weights.
static char *schedule(Search *search, int number, SairError **error) {
  static const SairPass passes[] = {SAIR_IMPORT_GML_ST, SAIR_IMPORT_LINALG, SAIR_SCHEDULE_AUTO};
  const Task *task = search->task;
  SairRewrite rewrite = {.program = task->program,
                         .weights = search->weights ? NULL : &search->weights,
                         .weights_file = search->weights_file,
                         .passes = passes,
                         .pass_count = sizeof passes / sizeof *passes};
  SairOptions options = task->options;
  options.candidate = number;
  options.warn = NULL;
  return sair_rewrite(&rewrite, &options, error);
}

// Takes `text`, and returns whether it is new.
static bool remember(Search *search, int number, char *text) {
  for (int i = 0; i < search->count; i++) {
    if (strcmp(search->trials[i].text, text) != 0) continue;
    free(text);
    return false;
  }
  search->trials = allocated(reallocarray(search->trials, search->count + 1, sizeof(Trial)));
  search->trials[search->count++] = (Trial){.number = number, .text = text};
  return true;
}

static bool candidate_load(const Search *search, Candidate *candidate, SairError **error) {
  const Task *task = search->task;
  const char *text = search->trials[candidate->trial].text;
  candidate->program = sair_program_parse_with(task->line->output ? task->line->output : "<tuned>", text, strlen(text),
                                               search->weights, error);
  candidate->kernel = candidate->program ? sair_kernel_compile(candidate->program, &task->options, error) : NULL;
  return candidate->kernel != NULL;
}

static void candidate_free(const Candidate *candidate) {
  sair_kernel_free(candidate->kernel);
  sair_program_free(candidate->program);
}

static bool candidate_time(const Search *search, Candidate *candidate) {
  Timing timing;
  if (!task_time(search->task, candidate->kernel, fmin(search->task->line->budget / 100, 0.1), &timing)) return false;
  Trial *trial = &search->trials[candidate->trial];
  candidate->seconds = timing.best;
  if (trial->seconds == 0 || timing.best < trial->seconds) trial->seconds = timing.best;
  return true;
}

static bool candidate_is_right(const Search *search, const Candidate *candidate) {
  const CommandLine *line = search->task->line;
  Outcome outcome = {0};
  bool is_right = task_call(search->task, candidate->kernel, true, &outcome);
  for (const SairMember *got = outcome.outputs, *want = search->reference.outputs; is_right && got->name; got++, want++)
    is_right = sair_array_compare(got->name, &got->array, &want->array, line->rtol, line->atol, NULL);
  outcome_free(&outcome);
  return is_right;
}

// A machine's speed drifts, so a winner must also win a rematch.
static bool candidate_wins(Search *search, Candidate *candidate) {
  Candidate rival = search->best;
  return candidate_time(search, candidate) && candidate->seconds < clear_gain * rival.seconds &&
         candidate_time(search, &rival) && candidate_time(search, candidate) &&
         candidate->seconds < clear_gain * fmin(rival.seconds, search->best.seconds);
}

static void try_latest(Search *search) {
  Candidate candidate = {.trial = search->count - 1};
  const char *flaw = !candidate_load(search, &candidate, NULL) ? "does not compile"
                     : !candidate_is_right(search, &candidate) ? "gives other results"
                                                               : NULL;
  search->trials[candidate.trial].flaw = flaw;
  if (!flaw && candidate_wins(search, &candidate)) {
    candidate_free(&search->best);
    search->best = candidate;
  } else {
    candidate_free(&candidate);
  }
}

static bool search_begin(Search *search) {
  const Task *task = search->task;
  SairError *error;
  char *text = schedule(search, 0, &error);
  if (!text) return report_error(error);
  remember(search, 0, text);
  // The reference comes from the user's own text, so that a fault points into it.
  if (!task_compile_and_call(task, &task->options, true, &search->reference)) return false;
  if (!candidate_load(search, &search->best, &error)) return report_error(error);
  if (!candidate_time(search, &search->best)) return false;
  search->first_seconds = search->best.seconds;
  return true;
}

static void search_on(Search *search) {
  process_defer_interrupt(); // There is a best to write now.
  for (int number = 1, last_new = 0; number - last_new <= PATIENCE; number++) {
    if (process_was_interrupted() || elapsed(search) >= search->task->line->budget) break;
    show_progress(search);
    char *text = schedule(search, number, NULL);
    if (!text || !remember(search, number, text)) continue;
    last_new = number;
    try_latest(search);
  }
  if (isatty(STDERR_FILENO)) fputs("\r\33[K", stderr);
}

static const Trial *fastest_trial(const Search *search) {
  const Trial *fastest = search->trials;
  for (const Trial *trial = search->trials; trial < search->trials + search->count; trial++)
    if (trial->seconds > 0 && trial->seconds < fastest->seconds) fastest = trial;
  return fastest;
}

// The least of many timings is lucky, so the first candidate gets more chances too, in turns with the fastest.
static void hold_rematches(const Search *search) {
  Candidate first = {0}, fastest = {.trial = (int)(fastest_trial(search) - search->trials)};
  bool goes_on = fastest.trial && candidate_load(search, &first, NULL) && candidate_load(search, &fastest, NULL);
  for (int i = 0; goes_on && i < REMATCHES && !process_was_interrupted(); i++)
    goes_on = candidate_time(search, &first) && candidate_time(search, &fastest);
  candidate_free(&first);
  candidate_free(&fastest);
}

static void print_trial(const Search *search, const Trial *trial, FILE *out) {
  SairOptions options = search->task->options;
  options.candidate = trial->number;
  options.warn = NULL;
  double estimate;
  bool has_estimate = sair_program_estimate(search->task->program, &options, &estimate, NULL) && estimate > 0;
  fprintf(out, "%9d  %9s  ", trial->number, has_estimate ? duration(estimate).chars : "none");
  if (trial->seconds > 0)
    fprintf(out, "%9s  %9.2f\n", duration(trial->seconds).chars, trial->seconds / fastest_trial(search)->seconds);
  else
    fprintf(out, "%s\n", trial->flaw ? trial->flaw : "failed");
}

static void print_report(const Search *search, FILE *out) {
  hold_rematches(search);
  fprintf(out, "%9s  %9s  %9s  %9s\n", "candidate", "estimated", "measured", "over best");
  for (int i = 0; i < search->count; i++) print_trial(search, &search->trials[i], out);
  const Trial *first = search->trials, *fastest = fastest_trial(search);
  fprintf(out, "regret %.3f: the model's choice takes %s, and candidate %d takes %s\n",
          first->seconds / fastest->seconds, duration(first->seconds).chars, fastest->number,
          duration(fastest->seconds).chars);
}

bool command_tune(const Task *task) {
  const char *path = task->line->output;
  FILE *out = path && strcmp(path, "-") == 0 ? stderr : stdout;
  Search search = {.task = task, .weights_file = weights_name(path), .start = seconds_now()};
  bool succeeded = search_begin(&search);
  if (succeeded) search_on(&search);
  succeeded = succeeded && (!path || write_program(task->line, search.trials[search.best.trial].text,
                                                   search.weights_file ? search.weights : NULL));
  if (succeeded && task->line->report) print_report(&search, out);
  if (succeeded && path)
    fprintf(out, "tried %d schedule%s: a call took %s, and now %s\n", search.count, search.count == 1 ? "" : "s",
            duration(search.first_seconds).chars, duration(search.best.seconds).chars);
  candidate_free(&search.best);
  outcome_free(&search.reference);
  for (int i = 0; i < search.count; i++) free(search.trials[i].text);
  free(search.trials);
  free(search.weights_file);
  sair_archive_free(search.weights);
  return succeeded;
}
