// The command line, parsed. A wrong one ends the process with status 2.
#pragma once

#include <sair.h>

typedef enum {
  RUN = 1 << 0,
  CHECK = 1 << 1,
  COMPILE = 1 << 2,
  OPT = 1 << 3,
  BENCH = 1 << 4,
  EXPLAIN = 1 << 5,
  TUNE = 1 << 6,
} CommandKind;

// The commands that call the function, and those that only compile it.
enum { CALLING = RUN | CHECK | BENCH | TUNE, FOR_ANY_CPU = COMPILE | OPT | EXPLAIN, ALL = CALLING | FOR_ANY_CPU };

typedef struct Task Task;

typedef struct {
  CommandKind kind;
  const char *name, *operands, *job, *examples;
  bool (*execute)(const Task *task); // False once it has reported an error.
} Command;

typedef struct {
  const Command *command;
  const char *file;
  char **assignments; // NAME=VALUE
  int assignment_count;
  SairPass *passes;
  int pass_count;
  SairOptions options;
  const char *inputs, *output, *header, *expect;
  uint64_t seed;
  double rtol, atol; // Negative for the library's default.
  double budget;
  bool json, profile, report, dot, split_input_file, verify_diagnostics, allow_unregistered, print_generic;
  bool separate_weights, no_weights;
} CommandLine;

// `commands` ends with one whose name is null. Answers `--help` and `--version` itself, and then exits.
void command_line_parse(CommandLine *line, const Command *commands, int count, char **words);
void command_line_free(CommandLine *line);

__attribute__((format(printf, 1, 2))) _Noreturn void usage_error(const char *format, ...);
