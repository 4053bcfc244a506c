// The commands that are a few calls of the library each.
#include "cli/commands.h"

#include "cli/process.h"
#include "cli/timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool present_outputs(const SairMember *outputs, const char *path) {
  SairError *error;
  if (path) return sair_archive_save(path, outputs, &error) || report_error(error);
  for (const SairMember *output = outputs; output->name; output++) {
    char *summary = allocated(sair_array_summary(&output->array));
    printf("%s: %s\n", output->name, summary);
    free(summary);
  }
  return true;
}

bool command_run(const Task *task) {
  Outcome outcome = {0};
  bool succeeded = task_compile_and_call(task, &task->options, false, &outcome) &&
                   present_outputs(outcome.outputs, task->line->output);
  outcome_free(&outcome);
  return succeeded;
}

// An archive may also state that an input stays as it is.
static const SairArray *find_array(const Outcome *outcome, const char *name) {
  for (const SairMember *output = outcome->outputs; output->name; output++)
    if (strcmp(output->name, name) == 0) return &output->array;
  for (int i = 0; i < outcome->signature->argument_count; i++)
    if (strcmp(outcome->signature->arguments[i].name, name) == 0) return &outcome->arguments[i];
  return NULL;
}

static bool check_output(const Outcome *outcome, const SairMember *want, const char *judge, const CommandLine *line) {
  const SairArray *got = find_array(outcome, want->name);
  if (!got) return report("%s holds '%s', which is not an output of '%s'", judge, want->name, outcome->signature->name);
  SairError *error;
  if (!sair_array_compare(want->name, got, &want->array, line->rtol, line->atol, &error)) return report_error(error);
  printf("%s agrees with %s\n", want->name, judge);
  return true;
}

static bool check_against(const Task *task, const SairMember *wanted, const char *judge) {
  Outcome outcome = {0};
  bool ran = task_compile_and_call(task, &task->options, false, &outcome), agrees = ran;
  for (const SairMember *want = wanted; ran && want->name; want++)
    agrees &= check_output(&outcome, want, judge, task->line);
  if (ran && !wanted->name) printf("'%s' ran, and has no outputs to compare\n", task->signature->name);
  outcome_free(&outcome);
  return agrees;
}

static bool check_against_archive(const Task *task, const char *path) {
  SairError *error;
  SairMember *wanted = sair_archive_load(path, &error);
  if (!wanted) return report_error(error);
  bool agrees = wanted->name ? check_against(task, wanted, path) : report("%s holds no array", path);
  sair_archive_free(wanted);
  return agrees;
}

bool command_check(const Task *task) {
  if (task->line->expect) return check_against_archive(task, task->line->expect);
  SairOptions interpreting = task->options;
  interpreting.interpret = true;
  interpreting.warn = NULL; // The second compilation repeats them.
  Outcome reference = {0};
  bool agrees = task_compile_and_call(task, &interpreting, true, &reference) &&
                check_against(task, reference.outputs, "the interpreter");
  outcome_free(&reference);
  return agrees;
}

bool command_compile(const Task *task) {
  SairError *error;
  return sair_program_write(task->program, &task->options, task->line->output, task->line->header, &error) ||
         report_error(error);
}

bool command_explain(const Task *task) {
  SairError *error;
  char *text = sair_program_explain(task->program, &task->options, task->line->dot, &error);
  if (!text) return report_error(error);
  fputs(text, stdout);
  free(text);
  return true;
}

bool command_bench(const Task *task) {
  double start = seconds_now();
  SairKernel *kernel = task_compile(task, &task->options);
  double compiling = task->parse_seconds + seconds_now() - start;
  Timing timing;
  bool timed = kernel && task_time(task, kernel, 0.5, &timing);
  sair_kernel_free(kernel);
  if (!timed) return false;
  if (task->line->json)
    printf("{\"compile_seconds\": %.6g, \"best_seconds\": %.6g, \"median_seconds\": %.6g, \"calls\": %" PRId64 "}\n",
           compiling, timing.best, timing.median, timing.calls);
  else
    printf("compile  %s\ncall     %s at best, %s in the median, over %" PRId64 " calls\n", duration(compiling).chars,
           duration(timing.best).chars, duration(timing.median).chars, timing.calls);
  return true;
}
