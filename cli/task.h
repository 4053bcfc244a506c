// What the commands share: a program with its arguments, and calls of it. A function that fails has reported why.
#pragma once

#include "cli/files.h"

struct Task {
  const CommandLine *line;
  SourceFile file;                // Empty if the library has read it.
  bool rewrites_text;             // `opt` takes that text, which may hold several programs.
  SairProgram *program;           // Then this is null, unless there are arguments.
  const SairSignature *signature; // Null if the command needs no entry, and none was implied.
  SairArray *arguments;
  SairOptions options; // With the arguments as typical sizes.
  double parse_seconds;
};

// Reads what the command line names, and executes the command on it.
bool task_execute(const CommandLine *line);

// A kernel's arguments and results after a call.
typedef struct {
  const SairSignature *signature;
  SairArray *arguments, *results;
  SairMember *outputs; // Views of the written arguments, then of the results. The last has no name.
} Outcome;

// With `keeps_arguments`, a call gets copies of those that it may write. Free the outcome even after a failure.
bool outcome_prepare(const Task *task, bool keeps_arguments, Outcome *outcome);
bool outcome_call(const Outcome *outcome, const SairKernel *kernel);
// As the function reads it: a file gives `bf16` as integers.
SairArray outcome_argument(const Outcome *outcome, int index);
void outcome_free(Outcome *outcome);

SairKernel *task_compile(const Task *task, const SairOptions *options);
// Prepares the outcome, calls the kernel, and lists the outputs.
bool task_call(const Task *task, const SairKernel *kernel, bool keeps_arguments, Outcome *outcome);
bool task_compile_and_call(const Task *task, const SairOptions *options, bool keeps_arguments, Outcome *outcome);
