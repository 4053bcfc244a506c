// The type `Watch`, which tells whether a range of memory has been written, by whatever means. The PyTorch backend uses
// it to notice changed weights.
//
// Reading all weights at each call would cost as much as a step of a language model. So Linux marks the whole pages of
// a range, and a write clears its page's mark without a signal. Only the two ends are read, and compared by a hash:
//   |  hashed  |  marked  |  marked  |  marked  |  hashed  |
// Where Linux marks nothing (before 6.7, or in a container that forbids `userfaultfd`), the whole range is hashed. All
// of this runs under the GIL.
#include "python/native/native.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// These repeat <linux/fs.h> and <linux/userfaultfd.h>, whose installed versions may be older than the running kernel.
typedef struct {
  uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages, inverted, required, any_of, returned;
} PageScan;
#define SCAN_PAGES _IOWR('f', 16, PageScan)
enum { SCAN_ONLY_MARKABLE = 1 << 1, PAGE_WAS_WRITTEN = 1 << 1, MARK_UNPOPULATED = 1 << 13, MARK_SILENTLY = 1 << 15 };

enum { FEWEST_PAGES = 4 }; // Fewer pages are hashed faster than Linux answers.

typedef struct Watch {
  PyObject_HEAD const char *start, *end;
  const char *marked_start, *marked_end; // Both `end` if nothing is marked.
  uint64_t hash;
  bool was_written;
  struct Watch *next, **link;
} Watch;

static Watch *watches;
static int marker = -1, page_map = -1;

// Mixing is invertible, so a change of one word always changes the hash.
static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ hash >> 29;
}

static uint64_t hash_bytes(uint64_t hash, const char *start, const char *end) {
  enum { LANES = 8 };
  uint64_t lanes[LANES] = {0}, word;
  for (; end - start >= (ptrdiff_t)sizeof lanes; start += sizeof lanes)
#pragma GCC unroll 8
    for (int i = 0; i < LANES; i++) {
      memcpy(&word, start + i * sizeof word, sizeof word);
      lanes[i] = mix(lanes[i], word);
    }
  for (int i = 0; i < LANES; i++) hash = mix(hash, lanes[i]);
  for (; start < end; start++) hash = mix(hash, (unsigned char)*start);
  return hash;
}

static uint64_t hash_unmarked(const Watch *watch) {
  return hash_bytes(hash_bytes(0, watch->start, watch->marked_start), watch->marked_end, watch->end);
}

// The scan also fails for pages that were unmapped meanwhile, which counts as a write.
static void read_marks(Watch *watch) {
  if (watch->was_written || watch->marked_start == watch->marked_end) return;
  uint64_t region[3];
  PageScan scan = {.size = sizeof scan,
                   .flags = SCAN_ONLY_MARKABLE,
                   .start = (uintptr_t)watch->marked_start,
                   .end = (uintptr_t)watch->marked_end,
                   .regions = (uintptr_t)region,
                   .region_count = 1,
                   .required = PAGE_WAS_WRITTEN,
                   .returned = PAGE_WAS_WRITTEN};
  watch->was_written = ioctl(page_map, SCAN_PAGES, &scan) != 0;
}

static void close_files(void) {
  if (marker >= 0) close(marker);
  if (page_map >= 0) close(page_map);
  marker = page_map = -1;
}

// The child of a `fork` has no marks, and its descriptors would refer to its parent's memory.
static void forget_marks(void) {
  close_files();
  for (Watch *watch = watches; watch; watch = watch->next) watch->was_written |= watch->marked_start < watch->end;
}

static bool open_files(void) {
  if (marker >= 0) return true;
  marker = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
  page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  struct uffdio_api api = {.api = UFFD_API, .features = MARK_UNPOPULATED | MARK_SILENTLY};
  if (marker < 0 || page_map < 0 || ioctl(marker, UFFDIO_API, &api) != 0) close_files();
  return marker >= 0;
}

static void mark_pages(Watch *watch) {
  uintptr_t page = sysconf(_SC_PAGESIZE);
  const char *start = watch->start + -(uintptr_t)watch->start % page, *end = watch->end - (uintptr_t)watch->end % page;
  if (end - start < (ptrdiff_t)(FEWEST_PAGES * page) || !open_files()) return;
  // New marks would hide earlier writes from the other watches.
  for (Watch *other = watches; other; other = other->next)
    if (other->marked_start < end && start < other->marked_end) read_marks(other);
  struct uffdio_register pages = {.range = {(uintptr_t)start, end - start}, .mode = UFFDIO_REGISTER_MODE_WP};
  struct uffdio_writeprotect marks = {.range = pages.range, .mode = UFFDIO_WRITEPROTECT_MODE_WP};
  if (ioctl(marker, UFFDIO_REGISTER, &pages) != 0 || ioctl(marker, UFFDIO_WRITEPROTECT, &marks) != 0) return;
  watch->marked_start = start;
  watch->marked_end = end;
}

static PyObject *watch_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(named)) {
  PyObject *address;
  Py_ssize_t size;
  int is_shared;
  if (!PyArg_ParseTuple(arguments, "Onp", &address, &size, &is_shared)) return NULL;
  const char *start = PyLong_AsVoidPtr(address);
  Watch *watch = PyErr_Occurred() ? NULL : (Watch *)PyType_GenericAlloc(type, 0);
  if (!watch) return NULL;
  watch->start = start;
  watch->end = watch->marked_start = watch->marked_end = start + size;
  if (!is_shared) mark_pages(watch); // A write by another process clears no mark here.
  watch->hash = hash_unmarked(watch);
  watch->next = watches;
  watch->link = &watches;
  if (watches) watches->link = &watch->next;
  watches = watch;
  return (PyObject *)watch;
}

// The pages stay marked, since other watches may read them. Each mark costs the next write one minor fault.
static void watch_free(PyObject *object) {
  Watch *watch = (Watch *)object;
  *watch->link = watch->next;
  if (watch->next) watch->next->link = watch->link;
  PyTypeObject *type = Py_TYPE(object);
  PyObject_Free(object);
  Py_DECREF(type);
}

static PyObject *watch_was_written(PyObject *object, PyObject *Py_UNUSED(nothing)) {
  Watch *watch = (Watch *)object;
  read_marks(watch);
  watch->was_written = watch->was_written || hash_unmarked(watch) != watch->hash;
  return PyBool_FromLong(watch->was_written);
}

bool watch_add_type(PyObject *module) {
  static PyMethodDef methods[] = {
      {"was_written", watch_was_written, METH_NOARGS, "The caller must know that the memory still exists."}, {0}};
  static PyType_Slot slots[] = {{Py_tp_new, watch_new}, {Py_tp_dealloc, watch_free}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {"sair._native.Watch", sizeof(Watch), 0, Py_TPFLAGS_DEFAULT, slots};
  if (pthread_atfork(NULL, NULL, forget_marks) != 0) return PyErr_NoMemory();
  PyObject *type = PyType_FromSpec(&spec);
  bool is_added = type && PyModule_AddObjectRef(module, "Watch", type) == 0;
  Py_XDECREF(type);
  return is_added;
}
