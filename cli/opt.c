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

static bool rewrite_part(const Task *task, size_t begin, size_t end, FILE *out) {
  const CommandLine *line = task->line;
  SairRewrite rewrite = {task->file.name,  task->file.text,          task->file.size,    begin, end, line->passes,
                         line->pass_count, line->allow_unregistered, line->print_generic};
  SairOptions options = task->options;
  options.verify_each = true;
  SairError *error = NULL;
  char *text = sair_rewrite(&rewrite, &options, &error);
  if (text) fputs(text, out);
  free(text);
  if (!line->verify_diagnostics) return !error || report_error(error);
  bool is_expected = expectations_check(&task->file, begin, end, error);
  sair_error_free(error);
  return is_expected;
}

bool command_opt(const Task *task) {
  char *text = NULL;
  size_t size, begin = 0;
  FILE *out = allocated(open_memstream(&text, &size));
  bool succeeded = true;
  do {
    size_t end = task->line->split_input_file ? part_end(&task->file, begin) : task->file.size;
    if (begin) fprintf(out, "%s\n", separator);
    succeeded &= rewrite_part(task, begin, end, out);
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
