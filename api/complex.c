#include "api/complex.h"

#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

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

const Function *function_of_parts(Arena *arena, const Function *whole) {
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
  Function *parts = ARENA_COPY(arena, Function, whole, 1);
  parts->signature = (SairSignature){signature->name, arguments.count, results.count, arguments.items, results.items};
  parts->argument_locs = locs.items;
  parts->has_pairs = has_pairs.items;
  return parts;
}

// A real number serves as a complex one.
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
