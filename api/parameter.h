// What a parameter's type admits. The function sees only bits, so these see to it that a value keeps its meaning.
#pragma once

#include "runtime/runtime.h"

// Whether an array has the parameter's element, signedness and shape.
bool parameter_takes(const SairParameter *parameter, const SairArray *array);
// Converts the first element of `given`, and returns whether it fits. A float may be rounded, but not to infinity.
bool parameter_convert(const SairParameter *parameter, const SairArray *given, Scalar *scalar);
// A row-major array of the parameter's element and signedness.
SairArray parameter_view(const SairParameter *parameter, void *data, int rank, const int64_t *sizes);
// The type of `array`, in the syntax in which the parameter's was written.
ArrayLabel parameter_label(const SairParameter *parameter, const SairArray *array);

// An integer such as `i4` fills only a part of its element.
static inline bool parameter_is_narrow(const SairParameter *parameter) {
  return parameter->element != SAIR_BOOL && parameter->bits < 8 * element_bytes(parameter->element);
}
// Fills the rest of each such element of an output with its sign, or with zeros.
void parameter_extend(const SairParameter *parameter, const SairArray *output);
