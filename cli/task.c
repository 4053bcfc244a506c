#include "cli/task.h"

#include "cli/arguments.h"
#include "cli/process.h"
#include "cli/timing.h"

#include <stdlib.h>
#include <string.h>

// Such a text may hold several programs, or none that is valid.
static bool rewrites_text(const CommandLine *line) {
  return line->split_input_file || line->verify_diagnostics || line->allow_unregistered;
}

static bool task_read(Task *task, bool needs_entry) {
  const CommandLine *line = task->line;
  SourceFile *file = &task->file;
  if ((rewrites_text(line) || !strcmp(line->file, "-")) && !source_file_read(line->file, file)) return false;
  task->rewrites_text = rewrites_text(line);
  if (task->rewrites_text && !needs_entry) return true;
  SairError *error;
  task->program = file->text ? sair_program_parse(file->name, file->text, file->size, &error)
                             : sair_program_load(line->file, &error);
  return task->program || report_error(error);
}

static bool task_take_arguments(Task *task, bool is_calling) {
  SairError *error;
  task->signature = sair_program_signature(task->program, task->line->options.entry, &error);
  if (!task->signature) return report_error(error);
  task->options.typical = task->arguments = allocate(task->signature->argument_count, sizeof(SairArray));
  return arguments_read(task->line, task->signature, is_calling, task->arguments);
}

// `opt` shows the program as it is, and the interpreter judges it so.
static bool task_prepare(const Task *task) {
  const CommandLine *line = task->line;
  SairError *error;
  return line->command->kind == OPT || (line->command->kind == CHECK && !line->expect) ||
         sair_program_prepare(task->program, &task->options, &error) || report_error(error);
}

static bool task_open(Task *task) {
  const CommandLine *line = task->line;
  bool is_calling = line->command->kind & CALLING;
  bool needs_entry = is_calling || line->assignment_count || line->inputs;
  double start = seconds_now();
  if (!check_inputs_are_spared(line) || !task_read(task, needs_entry)) return false;
  task->parse_seconds = seconds_now() - start;
  if (needs_entry && !task_take_arguments(task, is_calling)) return false;
  start = seconds_now();
  bool is_prepared = task_prepare(task);
  task->parse_seconds += seconds_now() - start;
  return is_prepared;
}

bool task_execute(const CommandLine *line) {
  Task task = {.line = line, .options = line->options};
  task.options.warn = report_warnings;
  task.options.progress = report_progress;
  bool succeeded = task_open(&task) && line->command->execute(&task);
  if (task.signature) arrays_free(task.arguments, task.signature->argument_count);
  sair_program_free(task.program);
  free(task.file.text);
  return succeeded;
}

SairKernel *task_compile(const Task *task, const SairOptions *options) {
  SairError *error;
  SairKernel *kernel = sair_kernel_compile(task->program, options, &error);
  if (!kernel) report_error(error);
  return kernel;
}

bool outcome_call(const Outcome *outcome, const SairKernel *kernel) {
  SairError *error;
  process_set_calling(true);
  bool succeeded = sair_kernel_call(kernel, outcome->arguments, outcome->results, &error);
  process_set_calling(false);
  return succeeded || report_error(error);
}

bool outcome_prepare(const Task *task, bool keeps_arguments, Outcome *outcome) {
  const SairSignature *signature = task->signature;
  *outcome = (Outcome){signature, allocate(signature->argument_count, sizeof(SairArray)),
                       allocate(signature->result_count, sizeof(SairArray)),
                       allocate(signature->argument_count + signature->result_count + 1, sizeof(SairMember))};
  for (int i = 0; i < signature->argument_count; i++) {
    SairArray *argument = &outcome->arguments[i];
    *argument = task->arguments[i];
    argument->allocated = NULL;
    SairError *error;
    if (keeps_arguments && signature->arguments[i].is_output && !sair_array_clone(argument, argument, &error))
      return report_error(error);
  }
  return true;
}

SairArray outcome_argument(const Outcome *outcome, int index) {
  SairArray array = outcome->arguments[index];
  if (array.may_be_bf16 && outcome->signature->arguments[index].element == SAIR_BF16) array.element = SAIR_BF16;
  return array;
}

bool task_call(const Task *task, const SairKernel *kernel, bool keeps_arguments, Outcome *outcome) {
  if (!outcome_prepare(task, keeps_arguments, outcome) || !outcome_call(outcome, kernel)) return false;
  const SairSignature *signature = task->signature;
  SairMember *output = outcome->outputs;
  for (int i = 0; i < signature->argument_count; i++) {
    const SairParameter *parameter = &signature->arguments[i];
    if (!parameter->is_output) continue;
    *output++ = (SairMember){(char *)parameter->name, outcome_argument(outcome, i)};
  }
  for (int i = 0; i < signature->result_count; i++)
    *output++ = (SairMember){(char *)signature->results[i].name, outcome->results[i]};
  return true;
}

bool task_compile_and_call(const Task *task, const SairOptions *options, bool keeps_arguments, Outcome *outcome) {
  SairKernel *kernel = task_compile(task, options);
  bool succeeded = kernel && task_call(task, kernel, keeps_arguments, outcome);
  sair_kernel_free(kernel);
  return succeeded;
}

void outcome_free(Outcome *outcome) {
  if (!outcome->signature) return;
  arrays_free(outcome->arguments, outcome->signature->argument_count);
  arrays_free(outcome->results, outcome->signature->result_count);
  free(outcome->outputs);
}
