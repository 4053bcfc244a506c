// `sair opt` rewrites a file, or each of its parts.
#include "cli/commands.h"
#include "cli/expectations.h"
#include "cli/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char separator[] = "// -----";

// A part ends before the next line, after its own first, that starts with the separator.
static size_t part_end(const SourceFile *file, size_t begin) {
  const char *end = file->text + file->size;
  for (const char *at = file->text + begin; (at = memchr(at, '\n', end - at));) {
    const char *first = ++at;
    first += strspn(first, " \t");
    if (strncmp(first, separator, strlen(separator)) == 0 && first[strlen(separator)] != '-') return at - file->text;
  }
  return file->size;
}

typedef struct {
  const SourceFile *file;
  size_t begin, end;
  bool is_judged, is_expected;
} Part;

// A part gets warnings, or an error, or neither.
static void judge_diagnostics(const SairError *diagnostics, void *listener) {
  Part *part = listener;
  if (!part->is_judged) part->is_expected = expectations_check(part->file, part->begin, part->end, diagnostics);
  part->is_judged = true;
}

static SairRewrite describe_rewrite(const CommandLine *line) {
  return (SairRewrite){.passes = line->passes,
                       .pass_count = line->pass_count,
                       .allow_unregistered = line->allow_unregistered,
                       .print_generic = line->print_generic,
                       .separate_weights = line->separate_weights || line->no_weights};
}

static bool rewrite_program(const Task *task) {
  const CommandLine *line = task->line;
  SairMember *weights = NULL;
  char *beside = line->no_weights ? NULL : weights_name(line->output);
  SairRewrite rewrite = describe_rewrite(line);
  rewrite.program = task->program;
  rewrite.weights_file = beside;
  rewrite.weights = beside ? &weights : NULL;
  SairOptions options = task->options;
  options.verify_each = true;
  SairError *error;
  char *text = sair_rewrite(&rewrite, &options, &error);
  bool succeeded = text ? write_program(line, text, weights) : report_error(error);
  sair_archive_free(weights);
  free(beside);
  free(text);
  return succeeded;
}

static bool rewrite_part(const Task *task, Part part, FILE *out) {
  const CommandLine *line = task->line;
  SairRewrite rewrite = describe_rewrite(line);
  rewrite.name = task->file.name;
  rewrite.text = task->file.text;
  rewrite.size = task->file.size;
  rewrite.begin = part.begin;
  rewrite.end = part.end;
  SairOptions options = task->options;
  options.verify_each = true;
  options.listener = &part;
  if (line->verify_diagnostics) options.warn = judge_diagnostics;
  SairError *error = NULL;
  char *text = sair_rewrite(&rewrite, &options, &error);
  if (text) fputs(text, out);
  free(text);
  if (!line->verify_diagnostics) return !error || report_error(error);
  judge_diagnostics(error, &part);
  sair_error_free(error);
  return part.is_expected;
}

bool command_opt(const Task *task) {
  if (!task->rewrites_text) return rewrite_program(task);
  char *text = NULL;
  size_t size, begin = 0;
  FILE *out = allocated(open_memstream(&text, &size));
  bool succeeded = true;
  do {
    size_t end = task->line->split_input_file ? part_end(&task->file, begin) : task->file.size;
    if (begin) fprintf(out, "%s\n", separator);
    succeeded &= rewrite_part(task, (Part){&task->file, begin, end, false, false}, out);
    begin = end;
  } while (begin < task->file.size);
  bool is_whole = !ferror(out);
  is_whole &= fclose(out) == 0 && text;
  // The parts that passed are worth seeing, but not worth replacing a file for.
  if (!is_whole)
    succeeded = report("out of memory");
  else if (succeeded || !task->line->output)
    succeeded &= write_text(task->line->output, text);
  free(text);
  return succeeded;
}
