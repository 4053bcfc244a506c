// `sair check` compares every output with what a judge gives: a file, or the interpreter.
#include "cli/commands.h"
#include "cli/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A file may also state that an input stays as it is.
static const SairParameter *find_parameter(const Outcome *outcome, const char *name, SairArray *array) {
  const SairSignature *signature = outcome->signature;
  for (int i = 0; i < signature->result_count; i++) {
    *array = outcome->results[i];
    if (strcmp(signature->results[i].name, name) == 0) return &signature->results[i];
  }
  for (int i = 0; i < signature->argument_count; i++) {
    *array = outcome_argument(outcome, i);
    if (strcmp(signature->arguments[i].name, name) == 0) return &signature->arguments[i];
  }
  return NULL;
}

// A signless integer has two readings. It takes that of a judge of its own width, and else the one that agrees.
static void choose_signedness(SairArray *got, const SairArray *want) {
  if (got->element < SAIR_I8 || got->element > SAIR_I64) return;
  SairArray other = *got;
  other.is_unsigned = !got->is_unsigned;
  if (got->element == want->element ? other.is_unsigned == want->is_unsigned
                                    : sair_array_compare("", &other, want, 0, 0, NULL))
    *got = other;
}

static bool check_output(const Outcome *outcome, const SairMember *want, const char *judge, const CommandLine *line) {
  SairArray got;
  const SairParameter *parameter = find_parameter(outcome, want->name, &got);
  if (!parameter)
    return report("%s holds '%s', which is not an output of '%s'", judge, want->name, outcome->signature->name);
  if (parameter->signedness == SAIR_SIGNLESS) choose_signedness(&got, &want->array);
  SairError *error;
  if (!sair_array_compare(want->name, &got, &want->array, line->rtol, line->atol, &error)) return report_error(error);
  printf("%s agrees with %s\n", want->name, judge);
  return true;
}

static bool check_is_judged(const char *output, const SairMember *wanted, const char *judge) {
  for (const SairMember *want = wanted; want->name; want++)
    if (strcmp(want->name, output) == 0) return true;
  return report("%s lacks the output '%s', so that cannot be checked", judge, output);
}

static bool check_outcome(const Outcome *outcome, const SairMember *wanted, const char *judge,
                          const CommandLine *line) {
  bool agrees = true;
  for (const SairMember *want = wanted; want->name; want++) agrees &= check_output(outcome, want, judge, line);
  for (const SairMember *output = outcome->outputs; output->name; output++)
    agrees &= check_is_judged(output->name, wanted, judge);
  if (agrees && !wanted->name) printf("'%s' ran, and has no outputs to compare\n", outcome->signature->name);
  return agrees;
}

static bool check_against(const Task *task, const SairMember *wanted, const char *judge) {
  Outcome outcome = {0};
  bool agrees = task_compile_and_call(task, &task->options, false, &outcome) &&
                check_outcome(&outcome, wanted, judge, task->line);
  outcome_free(&outcome);
  return agrees;
}

static bool check_against_array(const Task *task, const char *path) {
  const SairSignature *signature = task->signature;
  SairMember wanted[2] = {0};
  SairError *error;
  if (!check_outputs_fit(signature, path)) return false;
  if (!sair_array_load(path, &wanted->array, &error)) return report_error(error);
  const SairParameter *output = signature->result_count ? signature->results : signature->arguments;
  while (!signature->result_count && !output->is_output) output++;
  wanted->name = (char *)output->name;
  bool agrees = check_against(task, wanted, path);
  free(wanted->array.allocated);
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

static bool check_against_interpreter(const Task *task) {
  SairOptions interpreting = task->options;
  interpreting.interpret = true;
  interpreting.warn = NULL; // The second compilation repeats them.
  Outcome reference = {0};
  bool agrees = task_compile_and_call(task, &interpreting, true, &reference) &&
                check_against(task, reference.outputs, "the interpreter");
  outcome_free(&reference);
  return agrees;
}

bool command_check(const Task *task) {
  const char *path = task->line->expect;
  if (!path) return check_against_interpreter(task);
  return names_one_array(path) ? check_against_array(task, path) : check_against_archive(task, path);
}
