// NumPy's `.npy` format: a magic string, a version, a Python dict that describes the array, and the elements.
#pragma once

#include "include/sair.h"

#include <stdio.h>

// Reads the `size` bytes of `stream`, or all of them if `size` is negative. `name` is for messages.
bool npy_read(FILE *stream, int64_t size, const char *name, SairArray *array, SairError **error);

// What precedes the elements of `array` in row-major order.
typedef struct {
  char bytes[512];
  size_t size;
} NpyHeader;
NpyHeader npy_header(const SairArray *array);
