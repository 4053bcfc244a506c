// Files that appear whole or not at all. The bytes go to a draft with no name, which not even a killed process leaves
// behind, and the draft then takes the target's place. From when it has a name until the file is closed, the thread
// holds back the signals that ask a process to end.
#pragma once

#include "include/sair.h"

#include <limits.h>
#include <signal.h>

typedef struct {
  const char *path;
  bool is_open;
  int descriptor;
  char target[PATH_MAX];     // `path` made canonical; empty for a device or a stream, which is written directly.
  char draft[PATH_MAX + 64]; // Empty while the draft has no name.
  sigset_t held;             // The signals that were not blocked before.
} OutputFile;

bool output_open(OutputFile *file, const char *path, SairError **error);
// Whether the two would take the same place.
bool outputs_collide(const OutputFile *a, const OutputFile *b);
bool output_write(OutputFile *file, const void *bytes, size_t size, SairError **error);
bool output_commit(OutputFile *file, SairError **error);
// Drops a draft that was not committed. Accepts a zeroed file, and one that failed to open.
void output_close(OutputFile *file);
