// Weights in files beside the model. A model may come from a stranger, so a file is read only if its real path lies in
// the model's folder. A model that is a symbolic link has two folders, its own and its target's: Hugging Face's cache
// keeps both the model and its data as links into one folder of files.
#include "frontend/onnx/importer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// The latest, which stays open since the next tensor is likely to lie in it too.
typedef struct DataFile {
  const char *location;
  int descriptor;
  uint64_t size;
} DataFile;

static void close_file(void *data) {
  DataFile *file = data;
  if (file->descriptor >= 0) close(file->descriptor);
  *file = (DataFile){.descriptor = -1};
}

static bool lies_in(const char *path, const char *folder, size_t length) {
  return strncmp(path, folder, length) == 0 && (path[length] == '/' || !strcmp(folder, "/"));
}

static bool lies_with_model(Importer *im, const char *path) {
  char real[PATH_MAX];
  const char *folder = im->file->folder, *slash = strrchr(im->file->name, '/');
  if (realpath(folder, real) && lies_in(path, real, strlen(real))) return true;
  const char *model = arena_printf(im->arena, "%s/%s", folder, slash ? slash + 1 : im->file->name);
  return realpath(model, real) && lies_in(path, real, strrchr(real, '/') - real);
}

static bool climbs(const char *location) {
  for (const char *dots = location; (dots = strstr(dots, "..")); dots++)
    if ((dots == location || dots[-1] == '/') && (!dots[2] || dots[2] == '/')) return true;
  return false;
}

static _Noreturn void refuse_file(Importer *im, const char *location, const char *reason) {
  refuse(im->t, "cannot read the external data '%.200s': %s", location, reason);
}

static const DataFile *open_file(Importer *im, const char *location) {
  if (!im->data_file) {
    im->data_file = ARENA_COPY(im->arena, DataFile, &(DataFile){.descriptor = -1}, 1);
    arena_on_destroy(im->arena, close_file, im->data_file);
  }
  DataFile *file = im->data_file;
  if (file->location && !strcmp(file->location, location)) return file;
  close_file(file);
  if (!im->file->folder) refuse_file(im, location, "the model was not read from a file");
  char path[PATH_MAX];
  if (*location == '/' || climbs(location)) refuse_file(im, location, "it lies outside the model's folder");
  if (!realpath(arena_printf(im->arena, "%s/%s", im->file->folder, location), path))
    refuse_file(im, location, strerror(errno));
  if (!lies_with_model(im, path)) refuse_file(im, location, "it is a link that leads outside the model's folder");
  struct stat status;
  // Opening a pipe would wait for its writer.
  file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file->descriptor < 0 || fstat(file->descriptor, &status)) refuse_file(im, location, strerror(errno));
  if (!S_ISREG(status.st_mode)) refuse_file(im, location, "it is not a plain file");
  file->location = location;
  file->size = status.st_size;
  return file;
}

static const char *entry_of(const Onnx__Tensor *tensor, const char *key) {
  for (size_t i = 0; i < tensor->n_external_data; i++)
    if (!strcmp(tensor->external_data[i]->key, key)) return tensor->external_data[i]->value;
  return NULL;
}

static uint64_t number_of(Importer *im, const Onnx__Tensor *tensor, const char *key, uint64_t absent) {
  enum { MAX_DIGITS = 18 };
  const char *text = entry_of(tensor, key);
  if (!text) return absent;
  size_t digits = strspn(text, "0123456789");
  if (!digits || digits > MAX_DIGITS || text[digits])
    refuse(im->t, "the external data of '%.200s' has the %s '%.30s'; expected a number", tensor->name, key, text);
  return strtoull(text, NULL, 10);
}

BlobHold *read_external_data(Importer *im, const Onnx__Tensor *tensor, size_t size) {
  const char *location = entry_of(tensor, "location");
  if (!location || !*location) refuse(im->t, "the external data of '%.200s' has no location", tensor->name);
  uint64_t offset = number_of(im, tensor, "offset", 0), length = number_of(im, tensor, "length", size);
  if (length != size)
    refuse(im->t, "the tensor '%.200s' has %" PRIu64 " bytes, but its shape needs %zu", tensor->name, length, size);
  const DataFile *file = open_file(im, location);
  if (offset > file->size || size > file->size - offset)
    refuse(im->t, "the tensor '%.200s' needs %zu bytes from offset %" PRIu64 " on, but '%.200s' has only %" PRIu64,
           tensor->name, size, offset, location, file->size);
  BlobHold *hold = blob_create(im->arena, size);
  for (size_t done = 0; done < size;) {
    ssize_t count = pread(file->descriptor, hold->blob->bytes + done, size - done, (off_t)(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) refuse_file(im, location, count ? strerror(errno) : "it has become shorter");
    done += count;
  }
  return hold;
}
