// Reads a program's text, writes the commands' text outputs, and refuses an output that would overwrite an input.
#include "cli/process.h"
#include "cli/task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Reading stops just past the limit on a text's size, so the library refuses the text and an endless input ends.
static bool read_all(FILE *stream, SourceFile *file) {
  for (size_t step = 1 << 16; !feof(stream) && file->size <= SAIR_MAX_TEXT_BYTES; step *= 2) {
    size_t room = step + 1;
    file->text = allocated(realloc(file->text, room + 1));
    file->size += fread(file->text + file->size, 1, room - file->size, stream);
    file->text[file->size] = '\0';
    if (ferror(stream)) return report("cannot read '%s': %m", file->name);
  }
  return true;
}

bool source_file_read(const char *path, SourceFile *file) {
  bool is_standard = strcmp(path, "-") == 0;
  *file = (SourceFile){.name = is_standard ? "<stdin>" : path};
  FILE *stream = is_standard ? stdin : fopen(path, "rb");
  if (!stream) return report("cannot read '%s': %m", path);
  bool succeeded = read_all(stream, file);
  if (!is_standard) fclose(stream);
  return succeeded;
}

bool write_text(const char *path, const char *text) {
  SairError *error;
  if (path && strcmp(path, "-") != 0) return sair_file_save(path, text, strlen(text), &error) || report_error(error);
  fputs(text, stdout);
  return true;
}

static char *weights_path(const char *path) {
  char *beside;
  return allocated(asprintf(&beside, "%s.npz", path) < 0 ? NULL : beside);
}

char *weights_name(const char *path) {
  struct stat status;
  if (!path || strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) return NULL;
  return weights_path(strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
}

static bool is_same_file(const char *a, const char *b) {
  struct stat of_a, of_b;
  return a && b && stat(a, &of_a) == 0 && stat(b, &of_b) == 0 && S_ISREG(of_a.st_mode) && of_a.st_dev == of_b.st_dev &&
         of_a.st_ino == of_b.st_ino;
}

static bool check_spares_inputs(const CommandTask *task, const char *output) {
  const CommandLine *line = task->line;
  bool is_input = is_same_file(output, line->file) || is_same_file(output, line->inputs);
  for (int i = 0; i < line->assignment_count; i++)
    is_input |= is_same_file(output, strchr(line->assignments[i], '=') + 1);
  for (int i = 0; task->program && sair_program_weight_file(task->program, i); i++)
    is_input |= is_same_file(output, sair_program_weight_file(task->program, i));
  return !is_input || report("'%s' is an input, so it cannot be written; name another file", output);
}

bool write_program(const CommandTask *task, const char *text, const SairMember *weights) {
  const CommandLine *line = task->line;
  SairError *error;
  char *beside = weights && weights->name ? weights_path(line->output) : NULL;
  bool is_saved = !beside || (check_spares_inputs(task, beside) &&
                              (sair_archive_save(beside, weights, &error) || report_error(error)));
  free(beside);
  return is_saved && write_text(line->output, text);
}

bool check_inputs_are_spared(const CommandTask *task) {
  return check_spares_inputs(task, task->line->output) && check_spares_inputs(task, task->line->header);
}

bool names_one_array(const char *path) {
  const char *extension = path ? strrchr(path, '.') : NULL;
  return extension && strcasecmp(extension, ".npy") == 0;
}

bool check_outputs_fit(const SairSignature *signature, const char *path) {
  int count = signature->result_count;
  for (int i = 0; i < signature->argument_count; i++) count += signature->arguments[i].is_output;
  return count == 1 || !names_one_array(path) ||
         report("'%s' has %d outputs, but '%s' is for one array; name a .npz archive", signature->name, count, path);
}
