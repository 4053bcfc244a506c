// Files that appear whole or not at all. The bytes go to a draft with no name, which not even a killed process leaves
// behind, and the draft is then renamed to the target. From when the draft has a name until the file is closed, the
// thread blocks the signals that ask a process to end.
#include "runtime/runtime.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool cannot_write(const OutputFile *file, SairError **error) {
  return fail_at(error, IN_FILE(file->path), "cannot write this file: %m");
}

// The file `name` in the folder of `path`.
static void beside(const char *path, const char *name, char *out, size_t room) {
  const char *slash = strrchr(path, '/');
  snprintf(out, room, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

static void hold_signals(OutputFile *file) {
  static const int requests_to_end[] = {SIGHUP, SIGINT, SIGTERM};
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  for (int i = 0; i < COUNT_OF(requests_to_end); i++)
    if (!sigismember(&blocked, requests_to_end[i])) sigaddset(&file->held, requests_to_end[i]);
  pthread_sigmask(SIG_BLOCK, &file->held, NULL);
}

// The draft lies in the target's folder, since `rename` cannot leave a file system.
static void choose_draft_name(OutputFile *file) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  char name[64];
  snprintf(name, sizeof name, ".sair-%d-%ld", gettid(), now.tv_nsec);
  beside(file->target, name, file->draft, sizeof file->draft);
  hold_signals(file);
}

static int open_draft(OutputFile *file) {
  char folder[sizeof file->draft];
  beside(file->target, ".", folder, sizeof folder);
  // An unnamed file can be given a name only through /proc, and some file systems have no unnamed files.
  int descriptor = access("/proc/self/fd", F_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
  if (descriptor >= 0) return descriptor;
  choose_draft_name(file);
  return open(file->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

// `realpath` takes only a path that exists, so this resolves the folder and appends the name.
static bool resolve_new_target(OutputFile *file, const char *path) {
  char folder[PATH_MAX];
  beside(path, ".", folder, sizeof folder);
  if (!*path || !realpath(folder, file->target)) return false;
  size_t size = strlen(file->target), room = sizeof file->target - size;
  errno = ENAMETOOLONG;
  return (size_t)snprintf(file->target + size, room, "/%s", basename(path)) < room;
}

// The open descriptor that `path` stands for, or -1. /dev/stdout is a link to such a path.
static int named_descriptor(const char *path) {
  static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
  for (int i = 0; i < COUNT_OF(folders); i++) {
    if (strncmp(path, folders[i], strlen(folders[i])) != 0) continue;
    char *end;
    long number = strtol(path + strlen(folders[i]), &end, 10);
    if (isdigit((unsigned char)end[-1]) && !*end && number <= INT_MAX) return (int)number;
  }
  return -1;
}

// Replaces `path` by where its links lead, whether or not a file is there.
static bool follow_links(char path[PATH_MAX]) {
  for (int links = 0; links <= MAXSYMLINKS; links++) {
    char contents[PATH_MAX] = "", next[2 * PATH_MAX];
    if (named_descriptor(path) >= 0 || readlink(path, contents, sizeof contents - 1) < 0) return true;
    beside(*contents == '/' ? "" : path, contents, next, sizeof next);
    errno = ENAMETOOLONG;
    if (!memccpy(path, next, '\0', PATH_MAX)) return false;
  }
  errno = ELOOP;
  return false;
}

// A file behind a descriptor may hold what others wrote, so it is written through that descriptor, and not replaced.
static int open_descriptor(OutputFile *file) {
  char path[PATH_MAX];
  struct stat old;
  bool exists = stat(file->path, &old) == 0;
  if ((!exists && errno != ENOENT) || !memccpy(path, file->path, '\0', sizeof path) || !follow_links(path)) return -1;
  if (named_descriptor(path) >= 0) return fcntl(named_descriptor(path), F_DUPFD_CLOEXEC, 0);
  if (!exists) return resolve_new_target(file, path) ? open_draft(file) : -1;
  if (!S_ISREG(old.st_mode)) return open(file->path, O_WRONLY | O_CLOEXEC);
  if (access(path, W_OK) != 0 || !realpath(path, file->target)) return -1;
  int descriptor = open_draft(file);
  if (descriptor >= 0) fchmod(descriptor, old.st_mode & ACCESSPERMS);
  return descriptor;
}

bool output_open(OutputFile *file, const char *path, SairError **error) {
  *file = (OutputFile){.path = path};
  file->descriptor = open_descriptor(file);
  file->is_open = file->descriptor >= 0;
  return file->is_open || cannot_write(file, error);
}

bool outputs_collide(const OutputFile *a, const OutputFile *b) { return *a->target && !strcmp(a->target, b->target); }

bool output_write(OutputFile *file, const void *bytes, size_t size, SairError **error) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(file->descriptor, (const char *)bytes + done, size - done);
    if (count < 0 && errno != EINTR) return cannot_write(file, error);
    if (count > 0) done += count;
  }
  return true;
}

static bool name_draft(OutputFile *file) {
  char handle[32];
  snprintf(handle, sizeof handle, "/proc/self/fd/%d", file->descriptor);
  choose_draft_name(file);
  return linkat(AT_FDCWD, handle, AT_FDCWD, file->draft, AT_SYMLINK_FOLLOW) == 0;
}

// A network file system may report a full disk only when the file is closed.
static bool close_descriptor(OutputFile *file) {
  file->is_open = false;
  return close(file->descriptor) == 0;
}

bool output_commit(OutputFile *file, SairError **error) {
  if (!*file->target) return true;
  if ((!*file->draft && !name_draft(file)) || !close_descriptor(file) || rename(file->draft, file->target) != 0)
    return cannot_write(file, error);
  *file->draft = '\0';
  return true;
}

void output_close(OutputFile *file) {
  if (file->is_open) close_descriptor(file);
  if (*file->draft) unlink(file->draft);
  pthread_sigmask(SIG_UNBLOCK, &file->held, NULL);
}

bool sair_file_save(const char *path, const char *bytes, size_t size, SairError **error) {
  OutputFile file;
  bool saved =
      output_open(&file, path, error) && output_write(&file, bytes, size, error) && output_commit(&file, error);
  output_close(&file);
  return saved;
}
