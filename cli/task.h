// What the commands share: the files that they read and write, the program with its arguments, and calls of it.
// A function here that returns false or null has already reported why.
#pragma once

#include "cli/command_line.h"

// Files

typedef struct {
  const char *name;
  char *text; // Ends with a zero byte that `size` does not count.
  size_t size;
} SourceFile;

bool source_file_read(const char *path, SourceFile *file);
// Writes to standard output if `path` is null or "-".
bool write_text(const char *path, const char *text);
// The name of the archive for the weights of a program that is written to `path`: "tuned.sair.npz" for
// "out/tuned.sair". The caller frees it. It is null, without an error, if `path` is no regular file.
char *weights_name(const char *path);
// Writes the weights, if there are any, and then the text to the command's output.
bool write_program(const CommandTask *task, const char *text, const SairMember *weights);
// Refuses a command whose output would overwrite one of its inputs, among them the files of the program's weights.
bool check_inputs_are_spared(const CommandTask *task);
// Whether `path`, which may be null, ends in `.npy`.
bool names_one_array(const char *path);
// Refuses a `.npy` file for a function that does not have exactly one output.
bool check_outputs_fit(const SairSignature *signature, const char *path);

// Arguments

// Fills in `arguments`, which has an absent array for each argument of the signature. A call needs them all. Without
// `for_calling` they only give typical sizes: any may be left out, and generated arrays get no data.
bool arguments_read(const CommandLine *line, const SairSignature *signature, bool for_calling, SairArray *arguments);

// Tasks

// A command line, with the program and the arguments that it names.
struct CommandTask {
  const CommandLine *line;
  SourceFile file;                // Empty if the library has read the file itself.
  SairProgram *program;           // Null if `opt` rewrites the text itself and has no arguments.
  const SairSignature *signature; // Null if the command neither calls the function nor has arguments for it.
  SairArray *arguments;
  SairOptions options; // With the arguments as typical sizes.
  double parse_seconds;
};

// Reads what the command line names, and executes the command on it.
bool task_execute(const CommandLine *line);
SairKernel *task_compile(const CommandTask *task, const SairOptions *options);

// Calls

// The arguments and results of a call of the task's function.
typedef struct {
  const SairSignature *signature;
  SairArray *arguments, *results;
  SairMember *outputs; // Views of the written arguments, then of the results. The list ends with a null name.
} Invocation;

// With `keeps_arguments`, the call gets copies of the arrays that it may write. Free it even after a failure.
bool invocation_prepare(const CommandTask *task, bool keeps_arguments, Invocation *invocation);
// An argument with the element type that the function sees, since a NumPy file holds `bf16` as integers.
SairArray invocation_argument(const Invocation *invocation, int index);
void invocation_free(Invocation *invocation);

// Prepares the invocation, calls the kernel once, and lists the outputs.
bool task_call(const CommandTask *task, const SairKernel *kernel, bool keeps_arguments, Invocation *invocation);
bool task_compile_and_call(const CommandTask *task, const SairOptions *options, bool keeps_arguments,
                           Invocation *invocation);

// Timing

typedef struct {
  double best, median; // The seconds of one call.
  int64_t calls;
} Timing;

// The seconds that so many calls take together; negative if one of them failed.
double invocation_time(Invocation *invocation, const SairKernel *kernel, int64_t calls);
// These two call the kernel over and over for about `seconds`.
bool invocation_sample_times(Invocation *invocation, const SairKernel *kernel, double seconds, Timing *timing);
bool task_time(const CommandTask *task, const SairKernel *kernel, double seconds, Timing *timing);

// A time as text, such as "12.5 ms".
typedef struct {
  char chars[32];
} Duration;
Duration duration(double seconds);

// The commands that have a file of their own

bool command_check(const CommandTask *task);
bool command_opt(const CommandTask *task);
bool command_bench(const CommandTask *task);
bool command_tune(const CommandTask *task);
