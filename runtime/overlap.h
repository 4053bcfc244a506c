// Whether arrays share memory.
#pragma once

#include "include/sair.h"

// Whether the two share a byte, which interleaved arrays do not. Says yes if it lacks the memory to tell.
bool arrays_overlap(const SairArray *a, const SairArray *b);
// The same of two elements of one array.
bool array_overlaps_itself(const SairArray *array);
