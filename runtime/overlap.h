// Whether arrays share memory.
#pragma once

#include "include/sair.h"

// Whether the bytes from the first element to the last of one array meet those of the other.
bool array_spans_meet(const SairArray *a, const SairArray *b);
// Whether the two share a byte, which interleaved arrays do not. Says yes if it lacks the memory to tell.
bool arrays_overlap(const SairArray *a, const SairArray *b);
// The same of two elements of one array.
bool array_overlaps_itself(const SairArray *array);
