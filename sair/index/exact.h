// Exact answers to the questions that the range prover leaves open, such as those of coupled subscripts, strides and
// remainders. They come from isl, which takes a hundred times as long, so ask only where the answer matters. isl has a
// cap on its operations, and past that the answer is the safe one.
#pragma once

#include "sair/index/space.h"

// Whether no point satisfies the definitions and the facts of the space.
bool exact_is_empty(const IndexSpace *space);
// Whether `sum` is never negative. It tries range.h first.
bool exact_is_nonnegative(const IndexSpace *space, const Linear *sum);
Range exact_range(const IndexSpace *space, const Linear *sum);
