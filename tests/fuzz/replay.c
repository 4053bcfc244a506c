// Stands in for libFuzzer in an ordinary build: feeds each file that it is given to one fuzzer, once.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size); // NOLINT(readability-identifier-naming)

int main(int count, char **paths) {
  for (int i = 1; i < count; i++) {
    struct stat status;
    FILE *file = fopen(paths[i], "rb");
    if (!file || fstat(fileno(file), &status) != 0) return EXIT_FAILURE;
    uint8_t *bytes = malloc(status.st_size); // No larger, so that AddressSanitizer sees a read past the end.
    size_t size = fread(bytes, 1, status.st_size, file);
    fclose(file);
    puts(paths[i]);
    LLVMFuzzerTestOneInput(bytes, size);
    free(bytes);
  }
  return EXIT_SUCCESS;
}
