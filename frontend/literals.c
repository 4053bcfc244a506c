#include "frontend/literals.h"

#include "sair/ir/ir.h"

#include <stdlib.h>
#include <string.h>

const Type *scalar_type_named(Context *context, const char *name) {
  static const char *const floats[] = {"f16", "bf16", "f32", "f64"};
  for (int i = 0; i < COUNT_OF(floats); i++)
    if (strcmp(name, floats[i]) == 0) return type_float(context, TYPE_F16 + i);
  if (strcmp(name, "index") == 0) return type_index(context);
  if (name[0] != 'i' || name[1] < '1' || name[1] > '9') return NULL;
  char *end;
  long bits = strtol(name + 1, &end, 10);
  return !*end && bits <= 64 ? type_integer(context, (int)bits) : NULL;
}

static bool number_to_float(Context *context, const Number *number, const Type *type, Scalar *scalar) {
  if (!number->is_float)
    return diag_error(context->diags, number->loc, "a literal of type %s needs a decimal point",
                      type_spelling(context, type));
  double magnitude = decimal_to_double(context->arena, number->digits, number->size);
  *scalar = scalar_from_double(type, number->negative ? -magnitude : magnitude);
  return true;
}

bool number_to_scalar(Context *context, const Number *number, const Type *type, Scalar *scalar) {
  if (type_is_float(type) && !number->is_hex) return number_to_float(context, number, type, scalar);
  if (number->is_float)
    return diag_error(context->diags, number->loc, "expected an integer of type %s", type_spelling(context, type));
  uint64_t magnitude, most = zero_extend(UINT64_MAX, type->bits);
  if (number->negative) most = type_is_float(type) ? 0 : most / 2 + 1;
  if (!number_magnitude(number, &magnitude) || magnitude > most)
    return diag_error(context->diags, number->loc, "this number does not fit in %s", type_spelling(context, type));
  *scalar =
      type_is_float(type) ? (Scalar)magnitude : sign_extend(number->negative ? -magnitude : magnitude, type->bits);
  return true;
}
