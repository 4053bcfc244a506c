// Arrays and their parts in words, for messages: `64x32xf32`, `f32[64, 32]`, `[3, 0]`, `0.25`.
#pragma once

#include "include/sair.h"

typedef struct {
  char chars[24 * SAIR_MAX_RANK];
} Label;
Label array_type_label(const SairArray *array);
Label array_notation_label(const SairArray *array);
Label index_label(const int64_t *index, int rank);
Label element_label(const SairArray *array, const void *address);
