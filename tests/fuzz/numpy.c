// Any bytes, as a `.npy` file and as an archive: they are refused with a message, or load as arrays that can be read.
#include <assert.h>
#include <sair.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void inspect(const SairArray *array) {
  SairArray clone;
  if (!sair_array_clone(array, &clone, NULL)) return;
  free(sair_array_summary(array));
  bool is_equal = sair_array_compare("clone", &clone, array, -1, -1, NULL);
  assert(is_equal);
  free(clone.allocated);
}

static void expect_message(SairError *error) {
  assert(*sair_error_message(error));
  sair_error_free(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) { // NOLINT(readability-identifier-naming)
  int file = memfd_create("input", 0);
  if (file < 0 || write(file, bytes, size) != (ssize_t)size) abort();
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);

  SairError *error;
  SairArray array = {0};
  if (sair_array_load(path, &array, &error))
    inspect(&array);
  else
    expect_message(error);
  free(array.allocated);

  SairMember *members = sair_archive_load(path, &error);
  if (!members) expect_message(error);
  for (const SairMember *member = members; member && member->name; member++) inspect(&member->array);
  sair_archive_free(members);
  return close(file);
}
