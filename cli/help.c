// Everything that `sair` says about itself: `--help`, the manual page, and the completions for bash and zsh. Each is a
// different spelling of the tables of commands and options. One row of the options becomes:
//
//   help      --fp relaxed|strict    strict gives the interpreter's bits
//   manual    \fB\-\-fp\fR \fIrelaxed|strict\fR
//   bash      --fp) words='relaxed strict' ;;
//   zsh       '--fp=[strict gives the interpreter'\''s bits]:relaxed|strict:(relaxed strict)'
#include "cli/command_line.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  const char *term, *meaning;
} HelpRow;

static const char purpose[] =
    "compiles array programs (Sair, linalg, index notation) and ONNX models to fast machine code";

static const HelpRow argument_forms[] = {
    {"n=17  alpha=0.5  flag=true", "a scalar"},
    {"A=a.npy", "an array from a NumPy file"},
    {"A=random:64x32  C=zeros:64x32", "a generated array; leave out the shape if the type gives it"},
    {"I=random:64:0..32", "random values from a range, its end excluded"},
    {"batch=32", "a typical size, by its name in the types; only for compile, opt and explain"},
    {0},
};

static const HelpRow general_options[] = {
    {"--help", "list the commands; after a command, its options"},
    {"--version", "print the version"},
    {"--manual", "print the manual page, for man -l -"},
    {"--completion", "print the completions for a shell: bash or zsh"},
    {0},
};

static const HelpRow exit_statuses[] = {
    {"0", "success"},
    {"1", "a refused program or input, or a failed check"},
    {"2", "a wrong command line"},
    {0},
};

static const HelpRow environment_variables[] = {
    {"SAIR_CACHE", "the folder that keeps compiled code; if it is empty, nothing is kept"},
    {"OMP_NUM_THREADS", "how many threads 'all' stands for"},
    {0},
};

#define FOR_EACH_HELP_ROW(row, rows) for (const HelpRow *row = (rows); row->term; row++)

// Prints `text`, with `replacements[i]` in place of each `special[i]`.
static void print_escaped(const char *text, const char *special, const char *const *replacements) {
  for (; *text; text++) {
    const char *found = strchr(special, *text);
    if (found)
      fputs(replacements[found - special], stdout);
    else
      putchar(*text);
  }
}

// --help

enum { TERM_COLUMNS = 36 };

static void print_rows(const char *heading, const HelpRow *rows) {
  printf("\n%s:\n", heading);
  FOR_EACH_HELP_ROW (row, rows) printf("  %-*s%s\n", TERM_COLUMNS, row->term, row->meaning);
}

static void print_argument_forms(void) { print_rows("Arguments, named as in the program", argument_forms); }

static void print_overview(const Command *commands) {
  printf("sair %s %s.\n\n", sair_version(), purpose);
  printf("Usage: sair COMMAND FILE [ARGS] [OPTIONS]      (FILE may be - for standard input)\n\nCommands:\n");
  FOR_EACH_COMMAND (command, commands) printf("  %-9s%s\n", command->name, command->summary);
  print_argument_forms();
  printf("\nExamples:\n");
  FOR_EACH_COMMAND (command, commands) printf("%.*s\n", (int)strcspn(command->examples, "\n"), command->examples);
  print_rows("In place of a command", general_options);
  print_rows("Exit status", exit_statuses);
}

static void print_command_help(const Command *command) {
  printf("Usage: sair %s %s [OPTIONS]\n%s\n", command->name, command->operands, command->summary);
  print_argument_forms();
  printf("\nOptions:\n");
  FOR_EACH_OPTION (option)
    if (option->commands & command->kind)
      printf("  %s %-*s%s\n", option->name, TERM_COLUMNS - 1 - (int)strlen(option->name),
             option->value ? option->value : "", option->help);
  printf("\nExamples:\n%s\n", command->examples);
}

// The manual page

// Prints `text` between two pieces of markup. Unescaped, roff would set a hyphen or a curly quote, which no shell
// takes.
static void print_roff(const char *before, const char *text, const char *after) {
  fputs(before, stdout);
  print_escaped(text, "-'\\", (const char *const[]){"\\-", "\\(aq", "\\e"});
  fputs(after, stdout);
}

static void print_manual_rows(const HelpRow *rows) {
  FOR_EACH_HELP_ROW (row, rows) {
    print_roff(".TP\n\\fB", row->term, "\\fR\n");
    print_roff("\\&", row->meaning, "\n");
  }
}

static void print_manual_option(const CommandOption *option, const Command *commands) {
  print_roff(".TP\n\\fB", option->name, "\\fR");
  if (option->value) print_roff(" \\fI", option->value, "\\fR");
  if (option->commands != ALL) {
    const char *separator = "  (";
    FOR_EACH_COMMAND (command, commands) {
      if (!(option->commands & command->kind)) continue;
      print_roff(separator, command->name, "");
      separator = ", ";
    }
    putchar(')');
  }
  print_roff("\n\\&", option->help, "\n");
}

static void print_manual(const Command *commands) {
  print_roff(".TH SAIR 1 \"\" sair \"User Commands\"\n.nh\n.ad l\n.SH NAME\nsair \\- ", purpose, "\n.SH SYNOPSIS\n");
  FOR_EACH_COMMAND (command, commands) {
    print_roff("\\fBsair ", command->name, "\\fR ");
    print_roff("", command->operands, " [OPTIONS]\n.br\n");
  }
  printf(".SH DESCRIPTION\nFILE holds index notation, MLIR text or an ONNX model, and \\- is standard input.\n");
  FOR_EACH_COMMAND (command, commands) print_manual_rows((HelpRow[]){{command->name, command->summary}, {0}});
  printf(".SH ARGUMENTS\nAn argument goes by its name in the program. A command that calls the function needs them "
         "all, outputs too.\nFor the other commands they only give typical sizes.\n");
  print_manual_rows(argument_forms);
  printf(".SH OPTIONS\nAn option serves every command, unless it names some. Passes run in the order given.\n");
  FOR_EACH_OPTION (option) print_manual_option(option, commands);
  printf(".SS In place of a command\n");
  print_manual_rows(general_options);
  printf(".SH EXIT STATUS\n");
  print_manual_rows(exit_statuses);
  printf(".SH ENVIRONMENT\n");
  print_manual_rows(environment_variables);
  printf(".SH EXAMPLES\n.nf\n");
  FOR_EACH_COMMAND (command, commands) print_roff("", command->examples, "\n");
  printf(".fi\n.SH SEE ALSO\nThe whole manual and the examples are in \\fIshare/doc/sair\\fR of the installation.\n");
}

// Completions

// The words that a shell can offer for the option's value: "relaxed strict", or "all" for "N|all".
static void print_literal_values(const CommandOption *option) {
  const char *bar = strchr(option->value, '|');
  if (!bar) return;
  if (islower((unsigned char)*option->value)) printf("%.*s ", (int)(bar - option->value), option->value);
  fputs(bar + 1, stdout);
}

static void print_command_names(const Command *commands) {
  FOR_EACH_COMMAND (command, commands) printf("%s ", command->name);
}

// Bash splits `--fp=str` into three words. Where the function offers nothing, `-o default` has bash offer files.
static void print_bash_completion(const Command *commands) {
  printf("# Completions for sair. In ~/.bashrc: source <(sair --completion bash)\n"
         "_sair() {\n"
         "  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
         "  if [[ $current == = ]]; then\n"
         "    current=\n"
         "  elif [[ $previous == = ]]; then\n"
         "    previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "  fi\n"
         "  case $COMP_CWORD,$previous in\n"
         "  1,*) words='");
  print_command_names(commands);
  printf("help");
  FOR_EACH_HELP_ROW (row, general_options) printf(" %s", row->term);
  printf("' ;;\n  2,help) words='");
  print_command_names(commands);
  printf("' ;;\n  2,--completion) words='bash zsh' ;;\n");
  FOR_EACH_OPTION (option) {
    if (!option->value || option->kind == PATH) continue;
    printf("  *,%s) words='", option->name);
    print_literal_values(option);
    printf("' ;;\n");
  }
  printf("  *)\n    [[ $current == -* ]] || return 0\n    case ${COMP_WORDS[1]} in\n");
  FOR_EACH_COMMAND (command, commands) {
    printf("    %s) words='--help", command->name);
    FOR_EACH_OPTION (option)
      if (option->commands & command->kind) printf(" %s", option->name);
    printf("' ;;\n");
  }
  printf("    esac ;;\n"
         "  esac\n"
         "  compopt +o default +o bashdefault\n"
         "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -o default -o bashdefault -F _sair sair\n");
}

// Prints `text` for use inside single quotes, in a specification of `_arguments` or `_describe`.
static void print_zsh(const char *text) {
  print_escaped(text, "'[]:\\", (const char *const[]){"'\\''", "\\[", "\\]", "\\:", "\\\\"});
}

static void print_zsh_option(const CommandOption *option) {
  printf("    '%s%s%s[", option->kind == PASS ? "*" : "", option->name, option->value ? "=" : ""); // A pass may repeat.
  print_zsh(option->help);
  printf("]");
  if (option->value) {
    printf(":");
    print_zsh(option->value);
    printf(option->kind == PATH ? ":_files" : ":(");
    print_literal_values(option);
    if (option->kind != PATH) printf(")");
  }
  printf("'\n");
}

static void print_zsh_row(const char *term, const char *meaning) {
  printf("    '%s:", term);
  print_zsh(meaning);
  printf("'\n");
}

// The text serves both as a file in `fpath`, where zsh runs it as the body of `_sair`, and as a script to source.
static void print_zsh_completion(const Command *commands) {
  printf("#compdef sair\n"
         "# Completions for sair. In ~/.zshrc, after compinit: source <(sair --completion zsh)\n"
         "_sair_argument() { compset -P '*=' && _files }\n"
         "_sair() {\n"
         "  local -a options commands=(\n");
  FOR_EACH_COMMAND (command, commands) print_zsh_row(command->name, command->summary);
  printf("  ) others=(\n");
  print_zsh_row("help", "Lists the options of a command");
  FOR_EACH_HELP_ROW (row, general_options) print_zsh_row(row->term, row->meaning);
  printf("  )\n"
         "  case $CURRENT,$words[2] in\n"
         "  2,*) _describe command commands -- others; return ;;\n"
         "  3,help) _describe command commands; return ;;\n"
         "  3,--completion) compadd bash zsh; return ;;\n");
  FOR_EACH_COMMAND (command, commands) {
    printf("  *,%s) options=(\n", command->name);
    FOR_EACH_OPTION (option)
      if (option->commands & command->kind) print_zsh_option(option);
    printf("  ) ;;\n");
  }
  printf("  *) return 1 ;;\n"
         "  esac\n"
         "  shift words\n"
         "  (( CURRENT-- ))\n"
         "  _arguments -S $options '--help[list the options]' '1:program:_files' '*:argument:_sair_argument'\n"
         "}\n"
         "if [[ $funcstack[1] == _sair ]]; then _sair \"$@\"; else compdef _sair sair; fi\n");
}

void help_print(const CommandLine *line, const Command *commands) {
  switch (line->help) {
  case NO_HELP: break;
  case HELP_USAGE: line->command ? print_command_help(line->command) : print_overview(commands); break;
  case HELP_VERSION: printf("sair %s\n", sair_version()); break;
  case HELP_MANUAL: print_manual(commands); break;
  case HELP_BASH_COMPLETION: print_bash_completion(commands); break;
  case HELP_ZSH_COMPLETION: print_zsh_completion(commands); break;
  }
}
