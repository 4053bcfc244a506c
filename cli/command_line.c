// Parses the command line by the table of options. A row says which commands take the option, how to read its value,
// and which field of `CommandLine` gets it, so a new option is a row here and a field there.
#include "cli/command_line.h"

#include "cli/process.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name) offsetof(CommandLine, name)

// clang-format off
const CommandOption command_options[] = {
  {"-o", "FILE", COMPILE | OPT | TUNE, PATH, FIELD(output), "where to write"},
  {"--out", "OUT.npz", RUN, PATH, FIELD(output), "save the outputs; a .npy file takes the only one"},
  {"--header", "OUT.h", COMPILE, PATH, FIELD(header), "also write a header for C and C++"},
  {"--prefix", "NAME_", COMPILE, TEXT, FIELD(options.prefix), "put this before each function's name"},
  {"--expect", "WANT.npz", CHECK, PATH, FIELD(expect), "the right outputs; by default, the interpreter's"},
  {"--rtol", "R", CHECK | TUNE, NUMBER, FIELD(rtol), "relative tolerance; by default it suits the element type"},
  {"--atol", "A", CHECK | TUNE, NUMBER, FIELD(atol), "absolute tolerance; by default, R times the size of like elements"},
  {"--json", NULL, BENCH, FLAG, FIELD(json), "print the times as JSON"},
  {"--profile", NULL, BENCH, FLAG, FIELD(profile), "also time each loop nest, or each layer of a model"},
  {"--report", NULL, TUNE, FLAG, FIELD(report), "list each candidate's estimated and measured time"},
  {"--dot", NULL, EXPLAIN, FLAG, FIELD(dot), "draw the operations and loops for Graphviz"},
  {"--budget", "SECONDS", TUNE, NUMBER, FIELD(budget), "how long to search; default 10"},
  {"--entry", "NAME", ALL, TEXT, FIELD(options.entry), "the function; default main, else the only public one"},
  {"--inputs", "IN.npz", ALL, PATH, FIELD(inputs), "take arguments from an archive, by name"},
  {"--seed", "N", ALL, SEED, FIELD(seed), "for random arrays; default 0"},
  {"--threads", "N|all", ALL, THREADS, FIELD(options.threads), "default all, but 1 for compile"},
  {"--fp", "relaxed|strict", ALL, CHOICE, FIELD(options.strict_fp), "strict gives the interpreter's bits"},
  {"--schedule", "auto|naive", ALL & ~(OPT | TUNE), CHOICE, FIELD(options.naive), "naive is one plain loop nest for each operation"},
  {"--engine", "jit|interpreter", RUN | CHECK | BENCH, CHOICE, FIELD(options.interpret), "what runs the function"},
  {"--check-bounds", NULL, ALL, FLAG, FIELD(options.check_bounds), "check accesses at computed indices; the default"},
  {"--no-check-bounds", NULL, ALL, FLAG, FIELD(options.no_check_bounds), "omit the checks: a bad index may reach any memory"},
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
  {0},
};
// clang-format on

static _Noreturn void wrong_value(const CommandOption *option, const char *value, const char *expected) {
  usage_error("%s is '%s'; expected %s", option->name, value, expected);
}

static bool parse_choice(const CommandOption *option, const char *value) {
  const char *bar = strchr(option->value, '|');
  size_t first_size = bar - option->value;
  if (strcmp(value, bar + 1) == 0) return true;
  if (strlen(value) != first_size || strncmp(value, option->value, first_size) != 0)
    wrong_value(option, value, option->value);
  return false;
}

static double parse_number(const CommandOption *option, const char *value) {
  char *end;
  double number = strtod(value, &end);
  if (end == value || *end || !isfinite(number) || number < 0) wrong_value(option, value, "a number, 0 or more");
  return number;
}

static uint64_t parse_count(const CommandOption *option, const char *value, uint64_t least, uint64_t most,
                            const char *expected) {
  char *end;
  errno = 0;
  uint64_t count = strtoull(value, &end, 10);
  if (*value < '0' || *value > '9' || *end || errno || count < least || count > most)
    wrong_value(option, value, expected);
  return count;
}

static int parse_threads(const CommandOption *option, const char *value) {
  char expected[32];
  snprintf(expected, sizeof expected, "1 to %d, or all", SAIR_MAX_THREADS);
  return strcmp(value, "all") == 0 ? 0 : (int)parse_count(option, value, 1, SAIR_MAX_THREADS, expected);
}

static void add_pass(CommandLine *line, SairPass pass) {
  line->passes[line->pass_count++] = pass;
  // The bodies of gml_st's loops hold linalg ops, which need importing too.
  if (pass == SAIR_IMPORT_GML_ST) line->passes[line->pass_count++] = SAIR_IMPORT_LINALG;
}

static void set_value(CommandLine *line, const CommandOption *option, const char *value) {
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

static const CommandOption *find_option(const Command *command, const char *word) {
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

// Returns the last word that the option takes up: its name, or its value.
static char **parse_option(CommandLine *line, char **word) {
  const CommandOption *option = find_option(line->command, *word);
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

static const Command *find_command(const Command *commands, const char *word) {
  FOR_EACH_COMMAND (command, commands)
    if (strcmp(command->name, word) == 0) return command;
  usage_error("unknown command '%s'", word);
}

static HelpKind parse_shell(const char *shell) {
  if (shell && strcmp(shell, "bash") == 0) return HELP_BASH_COMPLETION;
  if (shell && strcmp(shell, "zsh") == 0) return HELP_ZSH_COMPLETION;
  usage_error("--completion needs a shell: bash or zsh");
}

// The first word is a command, or asks for some kind of help.
static void parse_first_word(CommandLine *line, const Command *commands, char **words) {
  const char *word = words[0];
  if (!word) usage_error("no command is given");
  if (strcmp(word, "help") == 0 && words[1]) {
    parse_first_word(line, commands, words + 1);
    if (!line->help) line->help = HELP_USAGE;
  } else if (strcmp(word, "help") == 0 || asks_for_help(word)) {
    line->help = HELP_USAGE;
  } else if (strcmp(word, "--version") == 0) {
    line->help = HELP_VERSION;
  } else if (strcmp(word, "--manual") == 0) {
    line->help = HELP_MANUAL;
  } else if (strcspn(word, "=") == strlen("--completion") &&
             strncmp(word, "--completion", strlen("--completion")) == 0) {
    line->help = parse_shell(strchr(word, '=') ? strchr(word, '=') + 1 : words[1]);
  } else {
    line->command = find_command(commands, word);
  }
}

bool command_line_rewrites_text(const CommandLine *line) {
  return line->split_input_file || line->verify_diagnostics || line->allow_unregistered;
}

static bool is_dash(const char *path) { return path && strcmp(path, "-") == 0; }

static void check_files(const CommandLine *line) {
  const Command *command = line->command;
  if (!line->file) usage_error("'sair %s' needs a FILE", command->name);
  if (!line->output && !line->report && command->kind & (COMPILE | TUNE))
    usage_error("'sair %s' needs -o", command->name);
  if (command->kind & (RUN | COMPILE) && (is_dash(line->output) || is_dash(line->header)))
    usage_error("'sair %s' cannot write to '-'; name a file", command->name);
  if (line->separate_weights &&
      (!line->output || is_dash(line->output) || line->no_weights || command_line_rewrites_text(line)))
    usage_error("--separate-weights needs -o FILE and one whole program, and excludes --no-weights");
  if (line->output && line->header && strcmp(line->output, line->header) == 0)
    usage_error("-o and --header both name '%s'", line->header);
}

void command_line_parse(CommandLine *line, const Command *commands, int count, char **words) {
  *line = (CommandLine){.rtol = -1, .atol = -1, .budget = 10};
  parse_first_word(line, commands, words + 1);
  if (line->help) return;
  line->options.threads = line->command->kind == COMPILE ? 1 : 0; // 0 stands for all.
  line->assignments = allocate(count, sizeof *line->assignments);
  line->passes = allocate(2 * (size_t)count, sizeof *line->passes);
  bool options_ended = false;
  for (char **word = words + 2; *word && !line->help; word++) {
    if (options_ended || **word != '-' || is_dash(*word))
      parse_operand(line, *word);
    else if (strcmp(*word, "--") == 0)
      options_ended = true;
    else if (asks_for_help(*word))
      line->help = HELP_USAGE;
    else
      word = parse_option(line, word);
  }
  if (line->help) return;
  check_files(line);
  if (line->profile && line->options.interpret) usage_error("--profile times compiled code, not the interpreter");
  if (line->options.strict_fp && !line->expect && line->rtol < 0) line->rtol = 0; // Both sides must give the same bits.
}

void command_line_free(CommandLine *line) {
  free((void *)line->assignments);
  free(line->passes);
}
