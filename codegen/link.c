// Links an object into a shared library, with the system's C compiler. The files live in a private directory, which
// goes with the scratch arena however the step ends.
#include "codegen/link.h"

#include "codegen/target.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  char *directory, *object, *library, *log;
} Files;

static void remove_files(void *data) {
  const Files *files = data;
  const char *paths[] = {files->object, files->library, files->log, files->directory};
  for (int i = 0; i < COUNT_OF(paths); i++)
    if (paths[i]) (void)remove(paths[i]);
}

static Files *create_files(Arena *arena) {
  const char *parent = getenv("TMPDIR");
  Files *files = ARENA_NEW(arena, Files, 1);
  char *pattern = arena_printf(arena, "%s/sair-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
  arena_on_destroy(arena, remove_files, files);
  files->directory = mkdtemp(pattern);
  if (!files->directory) return NULL;
  files->object = arena_printf(arena, "%s/code.o", files->directory);
  files->library = arena_printf(arena, "%s/code.so", files->directory);
  files->log = arena_printf(arena, "%s/log", files->directory);
  return files;
}

static bool write_file(const char *path, const Text *bytes) {
  FILE *file = fopen(path, "wbe");
  if (!file) return false;
  bool is_whole = fwrite(bytes->chars, 1, bytes->size, file) == bytes->size;
  return fclose(file) == 0 && is_whole;
}

static bool read_file(const char *path, Text *out) {
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  char chunk[1 << 14];
  while (!feof(file) && !ferror(file)) text_add_bytes(out, chunk, fread(chunk, 1, sizeof chunk, file));
  bool is_whole = !ferror(file);
  return fclose(file) == 0 && is_whole;
}

// Returns an `errno` if the command cannot start.
static int run(const char *const *command, const char *log, bool *succeeded) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child;
  int error = posix_spawnp(&child, command[0], &actions, NULL, (char *const *)command, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) return error;
  int status = 0; // It stays so if the process ignores its children; the library's absence then tells.
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  *succeeded = status == 0;
  return 0;
}

static const char *const *link_command(Arena *arena, const Target *target, LinkNeeds needs, const Files *files) {
  const char *cross = target_is_x86(target) ? "x86_64-linux-gnu-gcc" : "aarch64-linux-gnu-gcc";
  const char *command[12] = {target_is_host_architecture(target) ? "cc" : cross,
                             "-shared",
                             files->object,
                             "-o",
                             files->library,
                             "-Wl,-Bsymbolic,--as-needed",
                             "-lm"};
  int count = 7;
  if (!needs.has_externals) command[count++] = "-Wl,-z,defs";
  if (needs.uses_threads) {
    command[count++] = "-l:libgomp.so.1";
    command[count++] = "-Wl,-z,nodelete"; // Unloading libgomp would crash its waiting threads.
  }
  return ARENA_COPY(arena, const char *, command, count + 1);
}

static bool link_in(Arena *scratch, Diagnostics *diags, const Target *target, LinkNeeds needs, const Text *object,
                    Text *out) {
  const Location nowhere = {0};
  const Files *files = create_files(scratch);
  if (!files || !write_file(files->object, object))
    return diag_error(diags, nowhere, "cannot write a temporary file for the linker: %s", strerror(errno));
  const char *const *command = link_command(scratch, target, needs, files);
  bool succeeded = false;
  int error = run(command, files->log, &succeeded);
  if (error)
    return diag_error(diags, nowhere, "cannot run '%s', which links shared libraries: %s", command[0], strerror(error));
  if (succeeded && read_file(files->library, out)) return true;
  Text log = {.arena = scratch};
  read_file(files->log, &log);
  return diag_error(diags, nowhere, "'%s' could not link the shared library:\n%s", command[0], text_string(&log));
}

bool link_shared_library(Context *context, const Target *target, LinkNeeds needs, const Text *object, Text *out) {
  Arena *scratch = arena_child(context->arena);
  bool succeeded = link_in(scratch, context->diags, target, needs, object, out);
  arena_destroy(scratch);
  return succeeded;
}
