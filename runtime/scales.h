// The size of the terms that an element of an array may have been summed from, judged by the array alone. A sum that
// cancels has errors of that size, so this scales the default absolute tolerance of a comparison.
#pragma once

#include "include/sair.h"

#include <float.h>

// A binade is the magnitudes from one power of two up to the next.
enum { LEAST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG, BINADES = DBL_MAX_EXP - LEAST_EXPONENT };

typedef struct {
  double of_zero, of_binade[BINADES];
} Scales;

// False if memory runs out.
bool scales_measure(Scales *scales, const SairArray *array);
// `element` is a finite one of the array.
double scale_of(const Scales *scales, double element);
