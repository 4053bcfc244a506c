// What a parameter's type admits. The compiled function sees only bits, so these functions see to it that a value keeps
// its meaning on the way in and out.
//
// Once it is lowered, a function takes and gives only real numbers. Its caller still sees complex ones, so a call is
// translated:
//   f(z: c64, X: c64[n])      →      f(z_re: f32, z_im: f32, X: f32[n, 2])
#include "api/program.h"

#include <math.h>
#include <stdlib.h>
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

// Complex parameters

static bool is_complex_scalar(const SairParameter *parameter) {
  return element_is_complex(parameter->element) && !parameter->is_array;
}

static SairParameter parameter_of_parts(Arena *arena, SairParameter parameter) {
  if (!element_is_complex(parameter.element)) return parameter;
  parameter.element = element_of_part(parameter.element);
  parameter.bits /= 2;
  if (!parameter.is_array || parameter.rank == SAIR_UNRANKED) return parameter;
  int64_t *sizes = ARENA_NEW(arena, int64_t, parameter.rank + 1);
  for (int dim = 0; dim <= parameter.rank; dim++) sizes[dim] = dim < parameter.rank ? parameter.sizes[dim] : 2;
  parameter.sizes = sizes;
  parameter.rank++;
  return parameter;
}

const FunctionInfo *function_of_parts(Arena *arena, const FunctionInfo *whole) {
  const SairSignature *signature = &whole->signature;
  VEC(SairParameter) arguments = {0}, results = {0};
  VEC(Location) locs = {0};
  VEC(bool) has_pairs = {0};
  bool has_complex = false;
  for (int i = 0; i < signature->argument_count + signature->result_count; i++) {
    bool is_result = i >= signature->argument_count;
    const SairParameter *parameter =
        is_result ? &signature->results[i - signature->argument_count] : &signature->arguments[i];
    has_complex |= element_is_complex(parameter->element);
    for (int part = 0; part <= is_complex_scalar(parameter); part++) {
      VEC_PUSH(arena, is_result ? &results : &arguments, parameter_of_parts(arena, *parameter));
      if (!is_result) VEC_PUSH(arena, &locs, whole->argument_locs[i]);
      VEC_PUSH(arena, &has_pairs, element_is_complex(parameter->element));
    }
  }
  if (!has_complex) return NULL;
  FunctionInfo *parts = ARENA_COPY(arena, FunctionInfo, whole, 1);
  parts->signature = (SairSignature){signature->name, arguments.count, results.count, arguments.items, results.items};
  parts->argument_locs = locs.items;
  parts->has_pairs = has_pairs.items;
  return parts;
}

// A real number serves as a complex one, whose imaginary part is 0.
static SairArray scalar_part(const SairArray *given, int part) {
  static const double zero = 0;
  if (!element_is_complex(given->element)) return part ? sair_array_view(SAIR_F64, (void *)&zero, 0, NULL) : *given;
  SairElement element = element_of_part(given->element);
  return sair_array_view(element, given->data ? (char *)given->data + part * element_bytes(element) : NULL, 0, NULL);
}

void arguments_split(const SairSignature *whole, const SairArray *arguments, SairArray *parts) {
  for (int i = 0; i < whole->argument_count; i++) {
    const SairParameter *parameter = &whole->arguments[i];
    if (is_complex_scalar(parameter)) *parts++ = scalar_part(&arguments[i], 0);
    *parts++ = is_complex_scalar(parameter)             ? scalar_part(&arguments[i], 1)
               : element_is_complex(parameter->element) ? array_of_parts(&arguments[i])
                                                        : arguments[i];
  }
}

static SairArray array_join(const SairParameter *parameter, SairArray parts) {
  parts.rank -= element_is_complex(parameter->element);
  parts.element = parameter->element;
  return parts;
}

// Frees the parts. The result is absent if there is no memory for it.
static SairArray scalar_join(const SairParameter *parameter, const SairArray *parts, SairError **error) {
  SairArray whole = sair_array_view(parameter->element, NULL, 0, NULL);
  bool is_allocated = sair_array_allocate(&whole, error);
  size_t bytes = element_bytes(parts->element);
  for (int part = 0; part < 2; part++) {
    if (is_allocated) memcpy((char *)whole.data + part * bytes, parts[part].data, bytes);
    free(parts[part].allocated);
  }
  return is_allocated ? whole : (SairArray){0};
}

bool outcome_join(const SairSignature *whole, const SairArray *parts, SairArray *arguments, SairArray *results,
                  SairError **error) {
  const SairArray *next = parts;
  for (int i = 0; i < whole->argument_count; i++) next += 1 + is_complex_scalar(&whole->arguments[i]);
  bool joined = true;
  for (int i = 0; i < whole->result_count; next += 1 + is_complex_scalar(&whole->results[i++])) {
    const SairParameter *result = &whole->results[i];
    results[i] =
        is_complex_scalar(result) ? scalar_join(result, next, joined ? error : NULL) : array_join(result, *next);
    joined &= results[i].element != SAIR_ABSENT;
  }
  for (int i = 0; i < whole->argument_count; parts += 1 + is_complex_scalar(&whole->arguments[i++])) {
    if (arguments[i].element != SAIR_ABSENT) continue;
    if (joined)
      arguments[i] = array_join(&whole->arguments[i], *parts);
    else
      free(parts->allocated);
  }
  for (int i = 0; !joined && i < whole->result_count; i++) {
    free(results[i].allocated);
    results[i] = (SairArray){0};
  }
  return joined;
}
