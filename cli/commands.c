// The commands that are a few calls of the library each.
#include "cli/commands.h"

#include "cli/process.h"

#include <stdio.h>
#include <stdlib.h>

static bool present_outputs(const SairMember *outputs, const char *path) {
  SairError *error;
  if (names_one_array(path)) return sair_array_save(path, &outputs->array, &error) || report_error(error);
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
  bool succeeded = check_outputs_fit(task->signature, task->line->output) &&
                   task_compile_and_call(task, &task->options, false, &outcome) &&
                   present_outputs(outcome.outputs, task->line->output);
  outcome_free(&outcome);
  return succeeded;
}

bool command_compile(const Task *task) {
  SairError *error;
  process_reserve_heap();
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
