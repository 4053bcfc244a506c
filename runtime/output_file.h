// Files that appear whole or not at all. The bytes go to a draft with no name, which not even a killed process leaves
// behind, and the draft then takes the target's place.
#pragma once

#include "include/sair.h"

#include <limits.h>

typedef struct {
  const char *path;
  bool is_open;
  int descriptor;
  char target[PATH_MAX];     // `path` with its links followed; empty for a device or a pipe, which is written directly.
  char draft[PATH_MAX + 64]; // Empty while the draft has no name.
} OutputFile;

bool output_open(OutputFile *file, const char *path, SairError **error);
bool output_write(OutputFile *file, const void *bytes, size_t size, SairError **error);
bool output_commit(OutputFile *file, SairError **error);
// Drops a draft that was not committed. Accepts a zeroed file, and one that failed to open.
void output_close(OutputFile *file);
