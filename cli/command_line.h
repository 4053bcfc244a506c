// The commands and options of `sair`, and a command line after parsing. One table of options drives the parser, the
// help, the manual page and the shells' completions, so they cannot disagree.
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

// Sets of commands: those that call the function, and those that only compile it and so accept any target.
enum { CALLING = RUN | CHECK | BENCH | TUNE, FOR_ANY_CPU = COMPILE | OPT | EXPLAIN, ALL = CALLING | FOR_ANY_CPU };

typedef struct CommandTask CommandTask;

typedef struct {
  CommandKind kind;
  const char *name, *operands, *summary;
  const char *examples;                     // Indented command lines.
  bool (*execute)(const CommandTask *task); // Returns false once it has reported an error.
} Command;

typedef enum {
  FLAG,
  TEXT,
  PATH,
  CHOICE, // One of two words. The second word sets a flag.
  NUMBER,
  SEED,
  THREADS,
  PASS,
} OptionKind;

typedef struct {
  const char *name;
  const char *value; // As the help shows it, or null. Between bars, a word in lower case stands for itself: "N|all".
  unsigned commands; // The set of commands that take the option.
  OptionKind kind;
  size_t target; // The offset of the field of `CommandLine` that it sets, or the `SairPass` that it adds.
  const char *help;
} CommandOption;

// Both tables end with a row whose name is null.
extern const CommandOption command_options[];
#define FOR_EACH_OPTION(option) for (const CommandOption *option = command_options; option->name; option++)
#define FOR_EACH_COMMAND(command, commands) for (const Command *command = (commands); command->name; command++)

// What a command line may ask for in place of running a command.
typedef enum { NO_HELP, HELP_USAGE, HELP_VERSION, HELP_MANUAL, HELP_BASH_COMPLETION, HELP_ZSH_COMPLETION } HelpKind;

typedef struct {
  HelpKind help;
  const Command *command; // Null if the help is about the whole of `sair`.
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

// A wrong command line ends the process with status 2.
void command_line_parse(CommandLine *line, const Command *commands, int count, char **words);
void command_line_free(CommandLine *line);
// Whether `opt` works on the file's text itself, which may then hold several programs, or no valid one.
bool command_line_rewrites_text(const CommandLine *line);

// Prints what `line->help` names on standard output.
void help_print(const CommandLine *line, const Command *commands);
