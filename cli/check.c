// `sair check` calls the function, and compares each output with a reference: an array in the file of `--expect`, or
// else what the interpreter computes from the same arguments.
#include "cli/process.h"
#include "cli/task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Finds a result or any argument by its name. An expected file may hold an input too, to state that it is unchanged.
static const SairParameter *find_parameter(const Invocation *invocation, const char *name, SairArray *array) {
  const SairSignature *signature = invocation->signature;
  for (int i = 0; i < signature->result_count; i++) {
    *array = invocation->results[i];
    if (strcmp(signature->results[i].name, name) == 0) return &signature->results[i];
  }
  for (int i = 0; i < signature->argument_count; i++) {
    *array = invocation_argument(invocation, i);
    if (strcmp(signature->arguments[i].name, name) == 0) return &signature->arguments[i];
  }
  return NULL;
}

// A signless integer can be read as signed or as unsigned. If the reference has the same width, `got` takes its
// signedness. Otherwise `got` takes whichever reading makes the two equal.
static void choose_signedness(SairArray *got, const SairArray *want) {
  if (got->element < SAIR_I8 || got->element > SAIR_I64) return;
  SairArray other = *got;
  other.is_unsigned = !got->is_unsigned;
  if (got->element == want->element ? other.is_unsigned == want->is_unsigned
                                    : sair_array_compare("", &other, want, 0, 0, NULL))
    *got = other;
}

static bool check_output(const Invocation *invocation, const SairMember *want, const char *source,
                         const CommandLine *line) {
  SairArray got;
  const SairParameter *parameter = find_parameter(invocation, want->name, &got);
  if (!parameter)
    return report("%s holds '%s', which is not an output of '%s'", source, want->name, invocation->signature->name);
  if (parameter->signedness == SAIR_SIGNLESS) choose_signedness(&got, &want->array);
  SairError *error;
  if (!sair_array_compare(want->name, &got, &want->array, line->rtol, line->atol, &error)) return report_error(error);
  printf("%s agrees with %s\n", want->name, source);
  return true;
}

static bool check_has_reference(const char *output, const SairMember *wanted, const char *source) {
  for (const SairMember *want = wanted; want->name; want++)
    if (strcmp(want->name, output) == 0) return true;
  return report("%s lacks the output '%s', so that cannot be checked", source, output);
}

static bool check_invocation(const Invocation *invocation, const SairMember *wanted, const char *source,
                             const CommandLine *line) {
  bool agrees = true;
  for (const SairMember *want = wanted; want->name; want++) agrees &= check_output(invocation, want, source, line);
  for (const SairMember *output = invocation->outputs; output->name; output++)
    agrees &= check_has_reference(output->name, wanted, source);
  if (agrees && !wanted->name) printf("'%s' ran, and has no outputs to compare\n", invocation->signature->name);
  return agrees;
}

static bool check_against(const CommandTask *task, const SairMember *wanted, const char *source) {
  Invocation invocation = {0};
  bool agrees = task_compile_and_call(task, &task->options, false, &invocation) &&
                check_invocation(&invocation, wanted, source, task->line);
  invocation_free(&invocation);
  return agrees;
}

static bool check_against_array(const CommandTask *task, const char *path) {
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

static bool check_against_archive(const CommandTask *task, const char *path) {
  SairError *error;
  SairMember *wanted = sair_archive_load(path, &error);
  if (!wanted) return report_error(error);
  bool agrees = wanted->name ? check_against(task, wanted, path) : report("%s holds no array", path);
  sair_archive_free(wanted);
  return agrees;
}

static bool check_against_interpreter(const CommandTask *task) {
  SairOptions interpreting = task->options;
  interpreting.interpret = true;
  interpreting.warn = NULL; // The second compilation repeats them.
  Invocation reference = {0};
  bool agrees = task_compile_and_call(task, &interpreting, true, &reference) &&
                check_against(task, reference.outputs, "the interpreter");
  invocation_free(&reference);
  return agrees;
}

bool command_check(const CommandTask *task) {
  const char *path = task->line->expect;
  if (!path) return check_against_interpreter(task);
  return names_one_array(path) ? check_against_array(task, path) : check_against_archive(task, path);
}
