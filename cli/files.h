// The program's text, and text that the command writes. A function that returns false has reported why.
#pragma once

#include "cli/command_line.h"

typedef struct {
  const char *name;
  char *text; // Ends with a zero byte that `size` does not count.
  size_t size;
} SourceFile;

bool source_file_read(const char *path, SourceFile *file);
// To standard output if `path` is null or "-".
bool write_text(const char *path, const char *text);
// The name, in its own folder, of the archive that holds the weights of the text at `path`, for `free`. Null if that is
// no file.
char *weights_name(const char *path);
// Writes the text to the command's output, and before it the weights if there are any.
bool write_program(const CommandLine *line, const char *text, const SairMember *weights);
// Whether no output of the command is one of its inputs.
bool check_inputs_are_spared(const CommandLine *line);

// Whether `path`, which may be null, is that of a `.npy` file.
bool names_one_array(const char *path);
// Such a file suits only a function with one output.
bool check_outputs_fit(const SairSignature *signature, const char *path);
