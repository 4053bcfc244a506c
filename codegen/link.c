// Links an object into a shared library, with the system's C compiler. The files exist only in memory, and the linker
// reaches them through /proc, so nothing is left to remove however the process ends.
#include "codegen/link.h"

#include "codegen/target.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  int object, script, library, log;
} Files;

static void close_files(void *data) {
  const Files *files = data;
  close(files->object);
  close(files->script);
  close(files->library);
  close(files->log);
}

// Never one of the standard streams, which the process may have closed, and which the linker gets anew.
static int create_file(void) {
  int first = memfd_create("sair", MFD_CLOEXEC);
  if (first < 0) return -1;
  int file = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  return file;
}

static const Files *create_files(Arena *arena) {
  Files *files = ARENA_COPY(arena, Files, &((Files){-1, -1, -1, -1}), 1);
  arena_on_destroy(arena, close_files, files);
  *files = (Files){create_file(), create_file(), create_file(), create_file()};
  return files->object >= 0 && files->script >= 0 && files->library >= 0 && files->log >= 0 ? files : NULL;
}

static bool write_piece(int file, Piece piece) {
  ssize_t count = 0;
  for (size_t done = 0; count >= 0 && done < piece.size; done += count)
    count = write(file, piece.bytes + done, piece.size - done);
  return count >= 0;
}

static void unmap(void *data) {
  const Piece *piece = data;
  if (piece->size) munmap((void *)piece->bytes, piece->size);
}

// It is empty if it cannot be had.
static Piece map_file(Arena *arena, int file) {
  Piece *piece = ARENA_NEW(arena, Piece, 1);
  arena_on_destroy(arena, unmap, piece);
  off_t size = lseek(file, 0, SEEK_END);
  void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  return *piece = bytes == MAP_FAILED ? (Piece){"", 0} : (Piece){bytes, size};
}

// Returns an `errno` if the command cannot start.
static int run(const char *const *command, const Files *files, bool *succeeded) {
  const int inherited[][2] = {{files->object, files->object},
                              {files->script, files->script},
                              {files->library, files->library},
                              {files->log, STDOUT_FILENO},
                              {files->log, STDERR_FILENO}};
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  for (int i = 0; !error && i < COUNT_OF(inherited); i++)
    error = posix_spawn_file_actions_adddup2(&actions, inherited[i][0], inherited[i][1]);
  pid_t child;
  if (!error) error = posix_spawnp(&child, command[0], &actions, NULL, (char *const *)command, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) return error;
  int status = 0; // It stays so if the process ignores its children; an empty library then tells.
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  *succeeded = status == 0;
  return 0;
}

static const char *const *link_command(Arena *arena, const Target *target, bool has_externals, const Files *files) {
  const char *cross = target_is_x86(target) ? "x86_64-linux-gnu-gcc" : "aarch64-linux-gnu-gcc";
  const char *command[10] = {target_is_host_architecture(target) ? "cc" : cross,
                             "-shared",
                             "-fuse-ld=bfd", // Other linkers make a file beside their output.
                             arena_printf(arena, "/proc/self/fd/%d", files->object),
                             arena_printf(arena, "-o/proc/self/fd/%d", files->library),
                             arena_printf(arena, "-Wl,--version-script=/proc/self/fd/%d", files->script),
                             "-Wl,-Bsymbolic-functions,--as-needed",
                             "-lm"};
  int count = 8;
  if (!has_externals) command[count++] = "-Wl,-z,defs";
  return ARENA_COPY(arena, const char *, command, count + 1);
}

static bool link_in(Context *context, Arena *scratch, const Target *target, bool has_externals, const Pieces *object,
                    Pieces *out) {
  static const char script[] = "{ local: __start_*; };"; // The linker lists the start of a section, even a hidden one.
  const Location nowhere = {0};
  Diagnostics *diags = context->diags;
  const Files *files = create_files(scratch);
  bool is_written = files && write_piece(files->script, (Piece){script, strlen(script)});
  VEC_EACH (piece, *object) is_written = is_written && write_piece(files->object, *piece);
  if (!is_written)
    return diag_error(diags, nowhere, "cannot write a temporary file for the linker: %s", strerror(errno));
  const char *const *command = link_command(scratch, target, has_externals, files);
  bool succeeded = false;
  int error = run(command, files, &succeeded);
  if (error)
    return diag_error(diags, nowhere, "cannot run '%s', which links shared libraries: %s", command[0], strerror(error));
  VEC_PUSH(context->arena, out, map_file(context->arena, files->library));
  if (succeeded && VEC_LAST(*out).size) return true;
  Piece log = map_file(scratch, files->log);
  return diag_error(diags, nowhere, "'%s' could not link the shared library:\n%.*s", command[0], (int)log.size,
                    log.bytes);
}

bool link_shared_library(Context *context, const Target *target, bool has_externals, const Pieces *object,
                         Pieces *out) {
  Arena *scratch = arena_child(context->arena);
  bool succeeded = link_in(context, scratch, target, has_externals, object, out);
  arena_destroy(scratch);
  return succeeded;
}
