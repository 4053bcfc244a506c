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
static const double clear_gain = 0.98; // A smaller one may be noise.

typedef struct {
  const char *text;
  SairProgram *program;
  SairKernel *kernel;
  double seconds;
} Candidate;

typedef struct {
  const Task *task;
  char **texts; // Of all candidates so far.
  int count;
  Candidate best;
  Outcome reference;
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

static char *schedule(const Task *task, int number, SairError **error) {
  static const SairPass passes[] = {SAIR_IMPORT_GML_ST, SAIR_IMPORT_LINALG, SAIR_SCHEDULE_AUTO};
  SairRewrite rewrite = {.name = task->file.name,
                         .text = task->file.text,
                         .size = task->file.size,
                         .passes = passes,
                         .pass_count = sizeof passes / sizeof *passes};
  SairOptions options = task->options;
  options.candidate = number;
  options.warn = NULL;
  return sair_rewrite(&rewrite, &options, error);
}

// Takes `text`, and returns whether it is new.
static bool remember(Search *search, char *text) {
  for (int i = 0; i < search->count; i++) {
    if (strcmp(search->texts[i], text) != 0) continue;
    free(text);
    return false;
  }
  search->texts = (char **)allocated(reallocarray((void *)search->texts, search->count + 1, sizeof text));
  search->texts[search->count++] = text;
  return true;
}

static bool candidate_load(const Task *task, Candidate *candidate, SairError **error) {
  candidate->program = sair_program_parse(task->line->output, candidate->text, strlen(candidate->text), error);
  candidate->kernel = candidate->program ? sair_kernel_compile(candidate->program, &task->options, error) : NULL;
  return candidate->kernel != NULL;
}

static void candidate_free(const Candidate *candidate) {
  sair_kernel_free(candidate->kernel);
  sair_program_free(candidate->program);
}

static bool candidate_time(const Task *task, Candidate *candidate) {
  Timing timing;
  if (!task_time(task, candidate->kernel, fmin(task->line->budget / 100, 0.1), &timing)) return false;
  candidate->seconds = timing.best;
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
  const Task *task = search->task;
  Candidate rival = search->best;
  return candidate_time(task, candidate) && candidate->seconds < clear_gain * rival.seconds &&
         candidate_time(task, &rival) && candidate_time(task, candidate) &&
         candidate->seconds < clear_gain * fmin(rival.seconds, search->best.seconds);
}

static void try_candidate(Search *search, const char *text) {
  Candidate candidate = {.text = text};
  if (candidate_load(search->task, &candidate, NULL) && candidate_is_right(search, &candidate) &&
      candidate_wins(search, &candidate)) {
    candidate_free(&search->best);
    search->best = candidate;
  } else {
    candidate_free(&candidate);
  }
}

static bool search_begin(Search *search) {
  const Task *task = search->task;
  SairError *error;
  char *text = schedule(task, 0, &error);
  if (!text) return report_error(error);
  remember(search, text);
  search->best.text = text;
  // The reference comes from the user's own text, so that a fault points into it.
  if (!task_compile_and_call(task, &task->options, true, &search->reference)) return false;
  if (!candidate_load(task, &search->best, &error)) return report_error(error);
  if (!candidate_time(task, &search->best)) return false;
  search->first_seconds = search->best.seconds;
  return true;
}

static void search_on(Search *search) {
  process_defer_interrupt(); // There is a best to write now.
  for (int number = 1, last_new = 0; number - last_new <= PATIENCE; number++) {
    if (process_was_interrupted() || elapsed(search) >= search->task->line->budget) break;
    show_progress(search);
    char *text = schedule(search->task, number, NULL);
    if (!text || !remember(search, text)) continue;
    last_new = number;
    try_candidate(search, text);
  }
  if (isatty(STDERR_FILENO)) fputs("\r\33[K", stderr);
}

bool command_tune(const Task *task) {
  Search search = {.task = task, .start = seconds_now()};
  bool succeeded = search_begin(&search);
  if (succeeded) search_on(&search);
  succeeded = succeeded && write_text(task->line->output, search.best.text);
  if (succeeded)
    fprintf(strcmp(task->line->output, "-") == 0 ? stderr : stdout, "tried %d schedule%s: a call took %s, and now %s\n",
            search.count, search.count == 1 ? "" : "s", duration(search.first_seconds).chars,
            duration(search.best.seconds).chars);
  candidate_free(&search.best);
  outcome_free(&search.reference);
  for (int i = 0; i < search.count; i++) free(search.texts[i]);
  free((void *)search.texts);
  return succeeded;
}
