// An entry is a file that is named after its key, and starts with a hash of that key and the rest. It is renamed into
// place, and needs no lock. The entries are spread over buckets, each of which drops its least recently used ones when
// it is full, so that adding one lists only a small part of the cache.
//   $SAIR_CACHE/code-1000/1f/3b9a…      where 1000 is the user, who alone may enter
#include "runtime/store.h"

#include "sair/support/support.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUCKETS = 32, BUCKET_BYTES = 8 << 20, BLOCK_BYTES = 4096, NAME_BYTES = 16 };

// The library

// The linker has put a hash of the whole library in a note.
static bool add_build_id(const struct dl_phdr_info *library, const ElfW(Phdr) * segment, Hasher *hasher) {
  const char *at = (const char *)(library->dlpi_addr + segment->p_vaddr); // NOLINT(performance-no-int-to-ptr)
  for (const char *end = at + segment->p_memsz; segment->p_align == 4 && at < end;) {
    const ElfW(Nhdr) *note = (const void *)at;
    const char *contents = at + sizeof *note + round_up(note->n_namesz, 4);
    if (note->n_type == NT_GNU_BUILD_ID && !strcmp(at + sizeof *note, "GNU")) {
      hasher_add(hasher, contents, note->n_descsz);
      return true;
    }
    at = contents + round_up(note->n_descsz, 4);
  }
  return false;
}

static int identify_library(struct dl_phdr_info *library, size_t size, void *hasher) {
  (void)size;
  const ElfW(Phdr) *first = library->dlpi_phdr, *end = first + library->dlpi_phnum;
  bool is_ours = false;
  for (const ElfW(Phdr) *segment = first; segment < end; segment++)
    is_ours |=
        segment->p_type == PT_LOAD && (uintptr_t)store_open - library->dlpi_addr - segment->p_vaddr < segment->p_memsz;
  for (const ElfW(Phdr) *segment = first; is_ours && segment < end; segment++)
    if (segment->p_type == PT_NOTE && add_build_id(library, segment, hasher)) return true;
  return false;
}

// The folder

static char *cache_path(Arena *arena) {
  const char *own = secure_getenv("SAIR_CACHE"), *caches = secure_getenv("XDG_CACHE_HOME");
  const char *home = secure_getenv("HOME");
  unsigned user = geteuid();
  if (own) return *own ? arena_printf(arena, "%s/code-%u", own, user) : NULL;
  if (caches && *caches == '/') return arena_printf(arena, "%s/sair/code-%u", caches, user);
  return home && *home == '/' ? arena_printf(arena, "%s/.cache/sair/code-%u", home, user) : NULL;
}

static void make_folders(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(path, S_IRWXU);
  }
  mkdir(path, S_IRWXU);
}

// Entries are run as code, so a folder that another user could fill is not used.
static int open_private_folder(char *path) {
  if (access(path, F_OK) != 0) make_folders(path);
  int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  struct stat status;
  if (folder < 0 || (!fstat(folder, &status) && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))))
    return folder;
  close(folder);
  return -1;
}

static void close_descriptor(void *descriptor) {
  if (*(int *)descriptor >= 0) close(*(int *)descriptor);
}

const Store *store_open(Arena *arena) {
  Store *store = ARENA_COPY(arena, Store, &(Store){.folder = -1}, 1);
  arena_on_destroy(arena, close_descriptor, &store->folder);
  char *path = cache_path(arena);
  Hasher hasher = hasher_make();
  if (path && dl_iterate_phdr(identify_library, &hasher)) store->folder = open_private_folder(path);
  store->source = hasher_finish(&hasher);
  return store;
}

// Entries

typedef struct {
  Digest key;
  char bucket[3], path[4 + 2 * NAME_BYTES];
} Place;

static Place place_of(const Store *store, const Digest *key) {
  Hasher hasher = hasher_make();
  HASHER_ADD(&hasher, store->source);
  HASHER_ADD(&hasher, *key);
  Place place = {.key = hasher_finish(&hasher)};
  snprintf(place.bucket, sizeof place.bucket, "%02x", place.key.bytes[NAME_BYTES] % BUCKETS);
  char *at = stpcpy(stpcpy(place.path, place.bucket), "/");
  for (int i = 0; i < NAME_BYTES; i++) at += snprintf(at, 3, "%02x", place.key.bytes[i]);
  return place;
}

static Digest seal_of(const Place *place, const char *bytes, size_t size) {
  Hasher hasher = hasher_make();
  HASHER_ADD(&hasher, place->key);
  hasher_add(&hasher, bytes, size);
  return hasher_finish(&hasher);
}

static bool read_entry(Arena *scratch, int file, const Place *place, Text *out) {
  struct stat status;
  Digest seal;
  if (fstat(file, &status) || !S_ISREG(status.st_mode) || status.st_size > BUCKET_BYTES ||
      read(file, &seal, sizeof seal) != sizeof seal)
    return false;
  size_t size = max_int(status.st_size - (off_t)sizeof seal, 0);
  char *bytes = ARENA_NEW(scratch, char, size);
  if (read(file, bytes, size) != (ssize_t)size) return false;
  Digest expected = seal_of(place, bytes, size);
  if (!digests_equal(&seal, &expected)) return false;
  futimens(file, NULL);
  text_add_bytes(out, bytes, size);
  return true;
}

bool store_find(const Store *store, const Digest *key, Text *out) {
  if (store->folder < 0) return false;
  Place place = place_of(store, key);
  Arena *scratch = arena_child(out->arena);
  int *file = ARENA_COPY(scratch, int, &(int){-1}, 1);
  arena_on_destroy(scratch, close_descriptor, file);
  *file = openat(store->folder, place.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  bool is_found = *file >= 0 && read_entry(scratch, *file, &place, out);
  arena_destroy(scratch);
  return is_found;
}

// Making room

typedef struct {
  const char *name;
  double used; // When it last was.
  int64_t bytes;
} File;

static int compare_files(const void *a, const void *b) {
  return (((const File *)a)->used < ((const File *)b)->used) - (((const File *)a)->used > ((const File *)b)->used);
}

static void close_listing(void *listing) {
  if (*(DIR **)listing) closedir(*(DIR **)listing);
}

// The draft of a process that was killed goes the same way.
static void make_room(Arena *scratch, const Store *store, const Place *place, int64_t bytes) {
  DIR **listing = ARENA_NEW(scratch, DIR *, 1);
  arena_on_destroy(scratch, close_listing, (void *)listing);
  mkdirat(store->folder, place->bucket, S_IRWXU);
  int bucket = openat(store->folder, place->bucket, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (bucket >= 0 && !(*listing = fdopendir(bucket))) close(bucket);
  VEC(File) files = {0};
  for (const struct dirent *entry; *listing && (entry = readdir(*listing));) {
    struct stat status;
    if (fstatat(bucket, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) || S_ISDIR(status.st_mode)) continue;
    double used = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
    VEC_PUSH(scratch, &files, (File){arena_printf(scratch, "%s", entry->d_name), used, status.st_size});
  }
  if (files.count) qsort(files.items, files.count, sizeof(File), compare_files);
  VEC_EACH (file, files)
    if ((bytes += round_up(min_int(file->bytes, BUCKET_BYTES), BLOCK_BYTES)) > BUCKET_BYTES)
      unlinkat(bucket, file->name, 0);
}

// Writing past the process's limit would raise a signal.
static bool may_write(int64_t bytes) {
  struct rlimit limit;
  return bytes <= BUCKET_BYTES && !getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)bytes <= limit.rlim_cur;
}

void store_add(const Store *store, const Digest *key, const Text *bytes) {
  int64_t size = round_up((int64_t)(sizeof(Digest) + bytes->size), BLOCK_BYTES);
  if (store->folder < 0 || !may_write(size)) return;
  Place place = place_of(store, key);
  Arena *scratch = arena_child(bytes->arena);
  make_room(scratch, store, &place, size);
  const char *draft = arena_printf(scratch, "%s.%d", place.path, (int)gettid());
  Digest seal = seal_of(&place, bytes->chars, bytes->size);
  int file = openat(store->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file >= 0) {
    bool is_written = write(file, &seal, sizeof seal) == sizeof seal &&
                      write(file, bytes->chars, bytes->size) == (ssize_t)bytes->size;
    if (close(file) || !is_written || renameat(store->folder, draft, store->folder, place.path))
      unlinkat(store->folder, draft, 0);
  }
  arena_destroy(scratch);
}
