// A task is a command line with its program and arguments loaded. This file loads it for the command, and gives the
// commands their ways to use it: compile the function, call it, and time it.
#include "cli/task.h"

#include "cli/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Frees the arrays and their list.
static void arrays_free(SairArray *arrays, int count) {
  for (int i = 0; arrays && i < count; i++) free(arrays[i].allocated);
  free(arrays);
}

static bool task_read(CommandTask *task, bool needs_entry) {
  const CommandLine *line = task->line;
  SourceFile *file = &task->file;
  bool rewrites_text = command_line_rewrites_text(line);
  if ((rewrites_text || strcmp(line->file, "-") == 0) && !source_file_read(line->file, file)) return false;
  if (rewrites_text && !needs_entry) return true;
  SairError *error;
  task->program = file->text ? sair_program_parse(file->name, file->text, file->size, &error)
                             : sair_program_load(line->file, &error);
  return task->program || report_error(error);
}

static bool task_take_arguments(CommandTask *task, bool is_calling) {
  SairError *error;
  task->signature = sair_program_signature(task->program, task->line->options.entry, &error);
  if (!task->signature) return report_error(error);
  task->options.typical = task->arguments = allocate(task->signature->argument_count, sizeof(SairArray));
  return arguments_read(task->line, task->signature, is_calling, task->arguments);
}

// Preparing folds and packs the constants in place, to save memory. `opt` must print the program as it was written, and
// `check` must give the interpreter that same program, so both skip this step.
static bool task_prepare(const CommandTask *task) {
  const CommandLine *line = task->line;
  SairError *error;
  return line->command->kind == OPT || (line->command->kind == CHECK && !line->expect) ||
         sair_program_prepare(task->program, &task->options, &error) || report_error(error);
}

static bool task_open(CommandTask *task) {
  const CommandLine *line = task->line;
  bool is_calling = line->command->kind & CALLING;
  bool needs_entry = is_calling || line->assignment_count || line->inputs;
  double start = seconds_now();
  if (!task_read(task, needs_entry) || !check_inputs_are_spared(task)) return false;
  task->parse_seconds = seconds_now() - start;
  if (needs_entry && !task_take_arguments(task, is_calling)) return false;
  start = seconds_now();
  bool is_prepared = task_prepare(task);
  task->parse_seconds += seconds_now() - start;
  return is_prepared;
}

bool task_execute(const CommandLine *line) {
  CommandTask task = {.line = line, .options = line->options};
  task.options.warn = report_warnings;
  task.options.progress = report_progress;
  bool succeeded = task_open(&task) && line->command->execute(&task);
  if (task.signature) arrays_free(task.arguments, task.signature->argument_count);
  sair_program_free(task.program);
  free(task.file.text);
  return succeeded;
}

SairKernel *task_compile(const CommandTask *task, const SairOptions *options) {
  SairError *error;
  SairKernel *kernel = sair_kernel_compile(task->program, options, &error);
  if (!kernel) report_error(error);
  return kernel;
}

// Calls

static bool invocation_call(const Invocation *invocation, const SairKernel *kernel) {
  SairError *error;
  process_set_calling(true);
  bool succeeded = sair_kernel_call(kernel, invocation->arguments, invocation->results, &error);
  process_set_calling(false);
  return succeeded || report_error(error);
}

bool invocation_prepare(const CommandTask *task, bool keeps_arguments, Invocation *invocation) {
  const SairSignature *signature = task->signature;
  *invocation = (Invocation){signature, allocate(signature->argument_count, sizeof(SairArray)),
                             allocate(signature->result_count, sizeof(SairArray)),
                             allocate(signature->argument_count + signature->result_count + 1, sizeof(SairMember))};
  for (int i = 0; i < signature->argument_count; i++) {
    SairArray *argument = &invocation->arguments[i];
    *argument = task->arguments[i];
    argument->allocated = NULL;
    SairError *error;
    if (keeps_arguments && signature->arguments[i].is_output && !sair_array_clone(argument, argument, &error))
      return report_error(error);
  }
  return true;
}

SairArray invocation_argument(const Invocation *invocation, int index) {
  SairArray array = invocation->arguments[index];
  if (array.may_be_bf16 && invocation->signature->arguments[index].element == SAIR_BF16) array.element = SAIR_BF16;
  return array;
}

bool task_call(const CommandTask *task, const SairKernel *kernel, bool keeps_arguments, Invocation *invocation) {
  if (!invocation_prepare(task, keeps_arguments, invocation) || !invocation_call(invocation, kernel)) return false;
  const SairSignature *signature = task->signature;
  SairMember *output = invocation->outputs;
  for (int i = 0; i < signature->argument_count; i++) {
    const SairParameter *parameter = &signature->arguments[i];
    if (!parameter->is_output) continue;
    *output++ = (SairMember){(char *)parameter->name, invocation_argument(invocation, i)};
  }
  for (int i = 0; i < signature->result_count; i++)
    *output++ = (SairMember){(char *)signature->results[i].name, invocation->results[i]};
  return true;
}

bool task_compile_and_call(const CommandTask *task, const SairOptions *options, bool keeps_arguments,
                           Invocation *invocation) {
  SairKernel *kernel = task_compile(task, options);
  bool succeeded = kernel && task_call(task, kernel, keeps_arguments, invocation);
  sair_kernel_free(kernel);
  return succeeded;
}

void invocation_free(Invocation *invocation) {
  if (!invocation->signature) return;
  arrays_free(invocation->arguments, invocation->signature->argument_count);
  arrays_free(invocation->results, invocation->signature->result_count);
  free(invocation->outputs);
}

// Timing

Duration duration(double seconds) {
  static const char *const units[] = {"s", "ms", "us", "ns"};
  int unit = 0;
  for (; seconds < 0.9995 && unit < 3; unit++) seconds *= 1000;
  Duration text;
  snprintf(text.chars, sizeof text, "%.3g %s", seconds, units[unit]);
  return text;
}

double invocation_time(Invocation *invocation, const SairKernel *kernel, int64_t calls) {
  double start = seconds_now();
  for (int64_t done = 0; done < calls; done++) {
    if (!invocation_call(invocation, kernel)) return -1;
    for (int i = 0; i < invocation->signature->result_count; i++) {
      free(invocation->results[i].allocated);
      invocation->results[i].allocated = NULL;
    }
  }
  return seconds_now() - start;
}

static int compare_seconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Short calls are timed in batches, since reading the clock would cost as much as they do.
bool invocation_sample_times(Invocation *invocation, const SairKernel *kernel, double seconds, Timing *timing) {
  enum { FEWEST_SAMPLES = 3, MOST_SAMPLES = 1000 };
  double samples[MOST_SAMPLES], end = seconds_now() + seconds;
  int count = 0;
  int64_t batch = 1;
  *timing = (Timing){0};
  while (count < MOST_SAMPLES && (count < FEWEST_SAMPLES || seconds_now() < end)) {
    double elapsed = invocation_time(invocation, kernel, batch);
    if (elapsed < 0) return false;
    timing->calls += batch;
    samples[count++] = elapsed / (double)batch;
    if (elapsed < seconds / MOST_SAMPLES) batch *= 2;
  }
  qsort(samples, count, sizeof *samples, compare_seconds);
  timing->best = samples[0];
  timing->median = samples[count / 2];
  return true;
}

bool task_time(const CommandTask *task, const SairKernel *kernel, double seconds, Timing *timing) {
  Invocation invocation;
  bool succeeded =
      invocation_prepare(task, true, &invocation) && invocation_sample_times(&invocation, kernel, seconds, timing);
  invocation_free(&invocation);
  return succeeded;
}
