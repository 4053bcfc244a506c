// The `sair` command, which is a client of the library's public header alone. This file has the table of commands, and
// the three that take only a few calls of the library: `run`, `compile` and `explain`.
#include "cli/process.h"
#include "cli/task.h"

#include <stdio.h>
#include <stdlib.h>

// Saves the outputs at `path`, or without one prints a line about each.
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

static bool command_run(const CommandTask *task) {
  Invocation invocation = {0};
  bool succeeded = check_outputs_fit(task->signature, task->line->output) &&
                   task_compile_and_call(task, &task->options, false, &invocation) &&
                   present_outputs(invocation.outputs, task->line->output);
  invocation_free(&invocation);
  return succeeded;
}

static bool command_compile(const CommandTask *task) {
  SairError *error;
  process_reserve_heap();
  return sair_program_write(task->program, &task->options, task->line->output, task->line->header, &error) ||
         report_error(error);
}

static bool command_explain(const CommandTask *task) {
  SairError *error;
  char *text = sair_program_explain(task->program, &task->options, task->line->dot, &error);
  if (!text) return report_error(error);
  fputs(text, stdout);
  free(text);
  return true;
}

static const Command commands[] = {
    {RUN, "run", "FILE [ARGS]", "Compiles and calls a function, and sums up or saves its outputs",
     "  sair run softmax.ix X=random:4x1000 Y=zeros:4x1000\n"
     "  sair run softmax.ix --inputs in.npz --out out.npz",
     command_run},
    {CHECK, "check", "FILE [ARGS]", "Compares a function's outputs with the interpreter's, or with an archive",
     "  sair check softmax.ix X=x.npy Y=zeros:4x1000\n"
     "  sair check softmax.ix --inputs in.npz --expect want.npz --rtol 1e-5",
     command_check},
    {COMPILE, "compile", "FILE [ARGS] -o OUT", "Writes a .o, .so, .s, .ll or .bc file; ARGS give typical sizes",
     "  sair compile softmax.ix -o softmax.o --header softmax.h\n"
     "  sair compile softmax.ix X=zeros:64x4096 -o softmax.so --cpu x86-64-v3 --threads all",
     command_compile},
    {OPT, "opt", "FILE [PASSES]", "Verifies a program, runs passes in the order given, and prints it",
     "  sair opt softmax.ix --sair-auto-schedule\n"
     "  sair opt softmax.ix --convert-sair-to-loop -o loops.mlir",
     command_opt},
    {BENCH, "bench", "FILE [ARGS]", "Times compilation and calls",
     "  sair bench softmax.ix X=random:4x1000 Y=zeros:4x1000 --threads 1\n"
     "  sair bench softmax.ix X=random:64x4096 Y=zeros:64x4096 --profile",
     command_bench},
    {EXPLAIN, "explain", "FILE [ARGS]", "Shows the loops and buffers that the compiler chooses, and why",
     "  sair explain softmax.ix X=zeros:64x4096\n"
     "  sair explain softmax.ix --dot",
     command_explain},
    {TUNE, "tune", "FILE [ARGS] -o TUNED.sair", "Times schedules, and writes the fastest into the program",
     "  sair tune softmax.ix X=random:64x4096 Y=zeros:64x4096 -o tuned.sair --budget 1\n"
     "  sair tune softmax.ix X=random:64x4096 Y=zeros:64x4096 --report --budget 1",
     command_tune},
    {0},
};

int main(int count, char **words) {
  process_start();
  CommandLine line;
  command_line_parse(&line, commands, count, words);
  if (line.help) help_print(&line, commands);
  bool succeeded = line.help || task_execute(&line);
  command_line_free(&line);
  return process_finish(succeeded);
}
