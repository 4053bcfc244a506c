#include "api/parameter.h"

#include <math.h>
#include <string.h>

bool parameter_takes(const SairParameter *parameter, const SairArray *array) {
  if (!array_holds(array, parameter->element) || array_bytes(array) < 0) return false;
  if (parameter->signedness == (array->is_unsigned ? SAIR_SIGNED : SAIR_UNSIGNED)) return false;
  if (parameter->rank != SAIR_UNRANKED && parameter->rank != array->rank) return false;
  for (int dim = 0; dim < parameter->rank; dim++)
    if (parameter->sizes[dim] != SAIR_DYNAMIC && parameter->sizes[dim] != array->sizes[dim]) return false;
  return true;
}

static bool convert_to_float(const SairParameter *parameter, const SairArray *given, Scalar *scalar) {
  const Type *type = element_type(parameter->element);
  if (array_holds(given, parameter->element)) {
    *scalar = scalar_load(type, given->data);
    return true;
  }
  double value = (double)element_value(given, given->data);
  *scalar = scalar_from_double(type, value);
  return !isfinite(value) || isfinite(scalar_to_double(type, *scalar));
}

static bool convert_to_integer(const SairParameter *parameter, const SairArray *given, Scalar *scalar) {
  if (type_is_float(element_type(given->element))) return false;
  Scalar value = element_load(given, given->data);
  *scalar = sign_extend(value, parameter->bits);
  if (value < 0 && !given->is_unsigned) return parameter->signedness != SAIR_UNSIGNED && value == *scalar;
  int magnitude_bits = parameter->bits - (parameter->signedness == SAIR_SIGNED);
  return (uint64_t)value == zero_extend(value, magnitude_bits);
}

bool parameter_convert(const SairParameter *parameter, const SairArray *given, Scalar *scalar) {
  bool is_float = type_is_float(element_type(parameter->element));
  return (is_float ? convert_to_float : convert_to_integer)(parameter, given, scalar);
}

SairArray parameter_view(const SairParameter *parameter, void *data, int rank, const int64_t *sizes) {
  SairArray view = sair_array_view(parameter->element, data, rank, sizes);
  view.is_unsigned = parameter->signedness == SAIR_UNSIGNED;
  return view;
}

ArrayLabel parameter_label(const SairParameter *parameter, const SairArray *array) {
  return strchr(parameter->type, '<') ? array_type_label(array) : array_notation_label(array);
}

void parameter_extend(const SairParameter *parameter, const SairArray *output) {
  if (!parameter_is_narrow(parameter)) return;
  FOR_EACH_INDEX (index, output) {
    char *address = array_at(output, index);
    Scalar bits = element_load(output, address);
    bits = output->is_unsigned ? (Scalar)zero_extend(bits, parameter->bits) : sign_extend(bits, parameter->bits);
    scalar_store(element_type(output->element), address, bits);
  }
}
