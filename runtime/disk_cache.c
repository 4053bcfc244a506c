// The cache of compiled code on disk. An entry is a file that is named after its key, and starts with a checksum of the
// key and the contents. It is renamed into place, so it needs no lock. The entries are spread over buckets, each of
// which drops its least recently used entries when it is full, so that adding one lists only a small part of the cache.
//   $SAIR_CACHE/code-1000/1f/3b9a…      where 1000 is the user, who alone may enter
#include "runtime/runtime.h"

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

// Digests

Hasher hasher_make(void) {
  Hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  return hasher;
}

void hasher_add(Hasher *hasher, const void *bytes, size_t size) {
  llvm_blake3_hasher_update(hasher, &size, sizeof size);
  llvm_blake3_hasher_update(hasher, bytes, size);
}

Digest hasher_finish(Hasher *hasher) {
  Digest digest;
  llvm_blake3_hasher_finalize(hasher, digest.bytes, sizeof digest.bytes);
  return digest;
}

bool digests_equal(const Digest *a, const Digest *b) { return !memcmp(a->bytes, b->bytes, sizeof a->bytes); }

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
    is_ours |= segment->p_type == PT_LOAD &&
               (uintptr_t)disk_cache_open - library->dlpi_addr - segment->p_vaddr < segment->p_memsz;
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

const DiskCache *disk_cache_open(Arena *arena) {
  DiskCache *cache = ARENA_COPY(arena, DiskCache, &(DiskCache){.folder = -1}, 1);
  arena_on_destroy(arena, close_descriptor, &cache->folder);
  char *path = cache_path(arena);
  Hasher hasher = hasher_make();
  if (path && dl_iterate_phdr(identify_library, &hasher)) cache->folder = open_private_folder(path);
  cache->library = hasher_finish(&hasher);
  return cache;
}

// Entries

// Where an entry lies, relative to the cache's folder.
typedef struct {
  Digest key;
  char bucket[3], path[4 + 2 * NAME_BYTES];
} EntryPath;

static EntryPath entry_path_of(const DiskCache *cache, const Digest *key) {
  Hasher hasher = hasher_make();
  HASHER_ADD(&hasher, cache->library);
  HASHER_ADD(&hasher, *key);
  EntryPath entry_path = {.key = hasher_finish(&hasher)};
  snprintf(entry_path.bucket, sizeof entry_path.bucket, "%02x", entry_path.key.bytes[NAME_BYTES] % BUCKETS);
  char *at = stpcpy(stpcpy(entry_path.path, entry_path.bucket), "/");
  for (int i = 0; i < NAME_BYTES; i++) at += snprintf(at, 3, "%02x", entry_path.key.bytes[i]);
  return entry_path;
}

static Digest checksum_of(const EntryPath *entry_path, const char *bytes, size_t size) {
  Hasher hasher = hasher_make();
  HASHER_ADD(&hasher, entry_path->key);
  hasher_add(&hasher, bytes, size);
  return hasher_finish(&hasher);
}

static bool read_entry(Arena *scratch, int file, const EntryPath *entry_path, Text *out) {
  struct stat status;
  Digest checksum;
  if (fstat(file, &status) || !S_ISREG(status.st_mode) || status.st_size > BUCKET_BYTES ||
      read(file, &checksum, sizeof checksum) != sizeof checksum)
    return false;
  size_t size = max_int(status.st_size - (off_t)sizeof checksum, 0);
  char *bytes = ARENA_NEW(scratch, char, size);
  if (read(file, bytes, size) != (ssize_t)size) return false;
  Digest expected = checksum_of(entry_path, bytes, size);
  if (!digests_equal(&checksum, &expected)) return false;
  futimens(file, NULL);
  text_add_bytes(out, bytes, size);
  return true;
}

bool disk_cache_find(const DiskCache *cache, const Digest *key, Text *out) {
  if (cache->folder < 0) return false;
  EntryPath entry_path = entry_path_of(cache, key);
  Arena *scratch = arena_child(out->arena);
  int *file = ARENA_COPY(scratch, int, &(int){-1}, 1);
  arena_on_destroy(scratch, close_descriptor, file);
  *file = openat(cache->folder, entry_path.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  bool is_found = *file >= 0 && read_entry(scratch, *file, &entry_path, out);
  arena_destroy(scratch);
  return is_found;
}

// Making room

typedef struct {
  const char *name;
  double used; // The time of its last use.
  int64_t bytes;
} BucketFile;

static int compare_files(const void *a, const void *b) {
  return (((const BucketFile *)a)->used < ((const BucketFile *)b)->used) -
         (((const BucketFile *)a)->used > ((const BucketFile *)b)->used);
}

static void close_listing(void *listing) {
  if (*(DIR **)listing) closedir(*(DIR **)listing);
}

// Evicts from the entry's bucket until `bytes` more fit. A draft that a killed process left is evicted like any entry.
static void make_room(Arena *scratch, const DiskCache *cache, const EntryPath *entry_path, int64_t bytes) {
  DIR **listing = ARENA_NEW(scratch, DIR *, 1);
  arena_on_destroy(scratch, close_listing, (void *)listing);
  mkdirat(cache->folder, entry_path->bucket, S_IRWXU);
  int bucket = openat(cache->folder, entry_path->bucket, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (bucket >= 0 && !(*listing = fdopendir(bucket))) close(bucket);
  VEC(BucketFile) files = {0};
  for (const struct dirent *entry; *listing && (entry = readdir(*listing));) {
    struct stat status;
    if (fstatat(bucket, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) || S_ISDIR(status.st_mode)) continue;
    double used = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
    VEC_PUSH(scratch, &files, (BucketFile){arena_printf(scratch, "%s", entry->d_name), used, status.st_size});
  }
  if (files.count) qsort(files.items, files.count, sizeof(BucketFile), compare_files);
  VEC_EACH (file, files)
    if ((bytes += round_up(min_int(file->bytes, BUCKET_BYTES), BLOCK_BYTES)) > BUCKET_BYTES)
      unlinkat(bucket, file->name, 0);
}

// Writing past the process's limit on the size of files would raise a signal.
static bool may_write(int64_t bytes) {
  struct rlimit limit;
  return bytes <= BUCKET_BYTES && !getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)bytes <= limit.rlim_cur;
}

void disk_cache_add(const DiskCache *cache, const Digest *key, const Text *bytes) {
  int64_t size = round_up((int64_t)(sizeof(Digest) + bytes->size), BLOCK_BYTES);
  if (cache->folder < 0 || !may_write(size)) return;
  EntryPath entry_path = entry_path_of(cache, key);
  Arena *scratch = arena_child(bytes->arena);
  make_room(scratch, cache, &entry_path, size);
  const char *draft = arena_printf(scratch, "%s.%d", entry_path.path, (int)gettid());
  Digest checksum = checksum_of(&entry_path, bytes->chars, bytes->size);
  int file = openat(cache->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file >= 0) {
    bool is_written = write(file, &checksum, sizeof checksum) == sizeof checksum &&
                      write(file, bytes->chars, bytes->size) == (ssize_t)bytes->size;
    if (close(file) || !is_written || renameat(cache->folder, draft, cache->folder, entry_path.path))
      unlinkat(cache->folder, draft, 0);
  }
  arena_destroy(scratch);
}
