// One table of options drives both the parser and the help.
#include "cli/command_line.h"

#include "cli/process.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
  FLAG,
  TEXT,
  CHOICE, // One of two words, of which the second sets a flag.
  NUMBER,
  SEED,
  THREADS,
  PASS,
} OptionKind;

typedef struct {
  const char *name, *value;
  unsigned commands;
  OptionKind kind;
  size_t target; // The offset of a field of the command line, or a pass.
  const char *help;
} Option;

#define FIELD(name) offsetof(CommandLine, name)

// clang-format off
static const Option options[] = {
  {"-o", "FILE", COMPILE | OPT | TUNE, TEXT, FIELD(output), "where to write"},
  {"--out", "OUT.npz", RUN, TEXT, FIELD(output), "save the outputs; a .npy file takes the only one"},
  {"--header", "OUT.h", COMPILE, TEXT, FIELD(header), "also write a header for C and C++"},
  {"--prefix", "NAME_", COMPILE, TEXT, FIELD(options.prefix), "put this before each function's name"},
  {"--expect", "WANT.npz", CHECK, TEXT, FIELD(expect), "the right outputs; by default, the interpreter's"},
  {"--rtol", "R", CHECK | TUNE, NUMBER, FIELD(rtol), "relative tolerance; by default it suits the element type"},
  {"--atol", "A", CHECK | TUNE, NUMBER, FIELD(atol), "absolute tolerance; by default, R times the size of like elements"},
  {"--json", NULL, BENCH, FLAG, FIELD(json), "print the times as JSON"},
  {"--profile", NULL, BENCH, FLAG, FIELD(profile), "also time each loop nest, or each layer of a model"},
  {"--report", NULL, TUNE, FLAG, FIELD(report), "list each candidate's estimated and measured time"},
  {"--dot", NULL, EXPLAIN, FLAG, FIELD(dot), "draw the operations and loops for Graphviz"},
  {"--budget", "SECONDS", TUNE, NUMBER, FIELD(budget), "how long to search; default 10"},
  {"--entry", "NAME", ALL, TEXT, FIELD(options.entry), "the function; default main, else the only public one"},
  {"--inputs", "IN.npz", ALL, TEXT, FIELD(inputs), "take arguments from an archive, by name"},
  {"--seed", "N", ALL, SEED, FIELD(seed), "for random arrays; default 0"},
  {"--threads", "N|all", ALL, THREADS, FIELD(options.threads), "default all, but 1 for compile"},
  {"--fp", "relaxed|strict", ALL, CHOICE, FIELD(options.strict_fp), "strict gives the interpreter's bits"},
  {"--schedule", "auto|naive", ALL & ~(OPT | TUNE), CHOICE, FIELD(options.naive), "naive is one plain loop nest for each operation"},
  {"--engine", "jit|interpreter", RUN | CHECK | BENCH, CHOICE, FIELD(options.interpret), "what runs the function"},
  {"--check-bounds", NULL, ALL, FLAG, FIELD(options.check_bounds), "check accesses at computed indices; the default"},
  {"--no-check-bounds", NULL, ALL, FLAG, FIELD(options.no_check_bounds), "do not: a bad index may then touch any memory"},
  {"--perf-map", NULL, CALLING, FLAG, FIELD(options.perf_map), "name the compiled code for perf"},
  {"--verify-each", NULL, ALL & ~OPT, FLAG, FIELD(options.verify_each), "verify the program after every pass"},
  {"--target", "TRIPLE", FOR_ANY_CPU, TEXT, FIELD(options.target), "such as aarch64-linux-gnu; default this machine's"},
  {"--cpu", "NAME[,NAME...]", FOR_ANY_CPU, TEXT, FIELD(options.cpu), "such as x86-64-v3; of several, the best runs"},
  {"--separate-weights", NULL, OPT, FLAG, FIELD(separate_weights), "put large constants in FILE.npz beside -o FILE, as for a model"},
  {"--no-weights", NULL, OPT, FLAG, FIELD(no_weights), "only name large constants, as for a model without -o"},
  {"--split-input-file", NULL, OPT, FLAG, FIELD(split_input_file), "treat the parts between '// -----' lines separately"},
  {"--verify-diagnostics", NULL, OPT, FLAG, FIELD(verify_diagnostics), "demand the errors that 'expected-error' comments state"},
  {"--allow-unregistered-dialect", NULL, OPT, FLAG, FIELD(allow_unregistered), "accept unknown operations in generic form"},
  {"--mlir-print-op-generic", NULL, OPT, FLAG, FIELD(print_generic), "print operations in generic form"},
  {"--canonicalize", NULL, OPT, PASS, SAIR_CANONICALIZE, "pass: fold, and remove what is unused"},
  {"--convert-gml-st-to-sair", NULL, OPT, PASS, SAIR_IMPORT_GML_ST, "pass: gml_st to loops around Sair"},
  {"--convert-linalg-to-sair", NULL, OPT, PASS, SAIR_IMPORT_LINALG, "pass: linalg and tensors to Sair and memrefs"},
  {"--sair-lower-map-reduce", NULL, OPT, PASS, SAIR_LOWER_MAP_REDUCE, "pass: map_reduce to fby, map and proj_last"},
  {"--sair-default-lowering-attributes", NULL, OPT, PASS, SAIR_SCHEDULE_NAIVE, "pass: write the naive schedule"},
  {"--sair-auto-schedule", NULL, OPT, PASS, SAIR_SCHEDULE_AUTO, "pass: write the automatic schedule"},
  {"--convert-sair-to-loop", NULL, OPT, PASS, SAIR_EMIT_LOOPS, "pass: Sair to scalar loops"},
  {"--sair-optimize-loops", NULL, OPT, PASS, SAIR_OPTIMIZE_LOOPS, "pass: vectorise and unroll those loops"},
};
// clang-format on
#define FOR_EACH_OPTION(option) \
  for (const Option *option = options; option < options + sizeof options / sizeof *options; option++)

static const char arguments_help[] =
    "\nArguments, named as in the program:\n"
    "  n=17  alpha=0.5  flag=true          a scalar\n"
    "  A=a.npy                             an array from a NumPy file\n"
    "  A=random:64x32  C=zeros:64x32       a generated array; leave out the shape if the type gives it\n"
    "  I=random:64:0..32                   random values from a range, its end excluded\n";

static _Noreturn void show_commands(const Command *commands) {
  printf("sair %s compiles array programs (Sair, linalg, index notation) and ONNX models to fast machine code.\n\n"
         "Usage: sair COMMAND FILE [ARGS] [OPTIONS]      (FILE may be - for standard input)\n\nCommands:\n",
         sair_version());
  for (const Command *command = commands; command->name; command++) printf("  %-9s%s\n", command->name, command->job);
  printf("%s\nExamples:\n", arguments_help);
  for (const Command *command = commands; command->name; command++)
    printf("%.*s\n", (int)strcspn(command->examples, "\n"), command->examples);
  printf("\n'sair COMMAND --help' lists its options. The exit status is 0 for success, 1 for a refused program or\n"
         "input or a failed check, and 2 for a wrong command line.\n");
  exit(process_finish(true));
}

static _Noreturn void show_help(const Command *command) {
  printf("Usage: sair %s %s [OPTIONS]\n%s\n%s\nOptions:\n", command->name, command->operands, command->job,
         arguments_help);
  FOR_EACH_OPTION (option)
    if (option->commands & command->kind)
      printf("  %s %-*s%s\n", option->name, 35 - (int)strlen(option->name), option->value ? option->value : "",
             option->help);
  printf("\nExamples:\n%s\n", command->examples);
  exit(process_finish(true));
}

void usage_error(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report_with(format, arguments);
  va_end(arguments);
  fputs("Try 'sair --help'.\n", stderr);
  exit(STATUS_USAGE);
}

static _Noreturn void wrong_value(const Option *option, const char *value, const char *expected) {
  usage_error("%s is '%s'; expected %s", option->name, value, expected);
}

static bool parse_choice(const Option *option, const char *value) {
  const char *bar = strchr(option->value, '|');
  size_t first_size = bar - option->value;
  if (strcmp(value, bar + 1) == 0) return true;
  if (strlen(value) != first_size || strncmp(value, option->value, first_size) != 0)
    wrong_value(option, value, option->value);
  return false;
}

static double parse_number(const Option *option, const char *value) {
  char *end;
  double number = strtod(value, &end);
  if (end == value || *end || !isfinite(number) || number < 0) wrong_value(option, value, "a number, 0 or more");
  return number;
}

static uint64_t parse_count(const Option *option, const char *value, uint64_t least, uint64_t most,
                            const char *expected) {
  char *end;
  errno = 0;
  uint64_t count = strtoull(value, &end, 10);
  if (*value < '0' || *value > '9' || *end || errno || count < least || count > most)
    wrong_value(option, value, expected);
  return count;
}

static int parse_threads(const Option *option, const char *value) {
  char expected[32];
  snprintf(expected, sizeof expected, "1 to %d, or all", SAIR_MAX_THREADS);
  return strcmp(value, "all") == 0 ? 0 : (int)parse_count(option, value, 1, SAIR_MAX_THREADS, expected);
}

static void add_pass(CommandLine *line, SairPass pass) {
  line->passes[line->pass_count++] = pass;
  // What gml_st's loops hold is linalg.
  if (pass == SAIR_IMPORT_GML_ST) line->passes[line->pass_count++] = SAIR_IMPORT_LINALG;
}

static void set_value(CommandLine *line, const Option *option, const char *value) {
  void *field = (char *)line + option->target;
  switch (option->kind) {
  case CHOICE: *(bool *)field = parse_choice(option, value); break;
  case NUMBER: *(double *)field = parse_number(option, value); break;
  case SEED: *(uint64_t *)field = parse_count(option, value, 0, UINT64_MAX, "a whole number"); break;
  case THREADS: *(int *)field = parse_threads(option, value); break;
  default: *(const char **)field = value;
  }
}

static const char *without_dashes(const char *word) { return word + (word[1] == '-' ? 2 : 1); }

static const Option *find_option(const Command *command, const char *word) {
  const char *name = without_dashes(word);
  size_t size = strcspn(name, "=");
  FOR_EACH_OPTION (option) {
    const char *known = without_dashes(option->name);
    if (strlen(known) != size || strncmp(known, name, size) != 0) continue;
    if (!(option->commands & command->kind)) usage_error("'sair %s' does not take %s", command->name, option->name);
    return option;
  }
  usage_error("unknown option '%s'", word);
}

// Returns the last word that it used.
static char **parse_option(CommandLine *line, char **word) {
  const Option *option = find_option(line->command, *word);
  const char *equals = strchr(*word, '=');
  if (option->value) {
    if (!equals && !word[1]) usage_error("%s needs a value: %s", option->name, option->value);
    set_value(line, option, equals ? equals + 1 : *++word);
  } else if (equals) {
    usage_error("%s takes no value", option->name);
  } else if (option->kind == PASS) {
    add_pass(line, (SairPass)option->target);
  } else {
    *((bool *)line + option->target) = true;
  }
  return word;
}

static void parse_operand(CommandLine *line, char *word) {
  if (!line->file)
    line->file = word;
  else if (*word != '=' && strchr(word, '='))
    line->assignments[line->assignment_count++] = word;
  else
    usage_error("unexpected '%s'; an argument is given as NAME=VALUE", word);
}

static bool asks_for_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

static const Command *find_command(const Command *commands, char **words) {
  const char *word = *words;
  if (!word) usage_error("no command is given");
  if (strcmp(word, "help") == 0 && words[1]) show_help(find_command(commands, words + 1));
  if (asks_for_help(word) || strcmp(word, "help") == 0) show_commands(commands);
  if (strcmp(word, "--version") == 0) {
    printf("sair %s\n", sair_version());
    exit(process_finish(true));
  }
  for (const Command *command = commands; command->name; command++)
    if (strcmp(command->name, word) == 0) return command;
  usage_error("unknown command '%s'", word);
}

static bool is_dash(const char *path) { return path && strcmp(path, "-") == 0; }

static void check_files(const CommandLine *line) {
  const Command *command = line->command;
  if (!line->file) usage_error("'sair %s' needs a FILE", command->name);
  if (!line->output && !line->report && command->kind & (COMPILE | TUNE))
    usage_error("'sair %s' needs -o", command->name);
  if (command->kind & (RUN | COMPILE) && (is_dash(line->output) || is_dash(line->header)))
    usage_error("'sair %s' cannot write to '-'; name a file", command->name);
  bool is_in_parts = line->split_input_file || line->verify_diagnostics || line->allow_unregistered;
  if (line->separate_weights && (!line->output || is_dash(line->output) || line->no_weights || is_in_parts))
    usage_error("--separate-weights needs -o FILE and one whole program, and excludes --no-weights");
  if (line->output && line->header && strcmp(line->output, line->header) == 0)
    usage_error("-o and --header both name '%s'", line->header);
}

void command_line_parse(CommandLine *line, const Command *commands, int count, char **words) {
  *line = (CommandLine){.command = find_command(commands, words + 1), .rtol = -1, .atol = -1, .budget = 10};
  line->options.threads = line->command->kind == COMPILE;
  line->assignments = allocate(count, sizeof *line->assignments);
  line->passes = allocate(2 * (size_t)count, sizeof *line->passes);
  bool options_ended = false;
  for (char **word = words + 2; *word; word++) {
    if (options_ended || **word != '-' || is_dash(*word))
      parse_operand(line, *word);
    else if (strcmp(*word, "--") == 0)
      options_ended = true;
    else if (asks_for_help(*word))
      show_help(line->command);
    else
      word = parse_option(line, word);
  }
  check_files(line);
  if (line->profile && line->options.interpret) usage_error("--profile times compiled code, not the interpreter");
  if (line->options.strict_fp && !line->expect && line->rtol < 0) line->rtol = 0; // Both sides must give the same bits.
}

void command_line_free(CommandLine *line) {
  free((void *)line->assignments);
  free(line->passes);
}
