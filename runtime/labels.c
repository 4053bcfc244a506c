#include "runtime/labels.h"

#include "runtime/array.h"
#include "sair/support/support.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  int digits; // Enough to tell any two floats apart.
} elements[] = {
    [SAIR_BOOL] = {"i1", 0},  [SAIR_I8] = {"i8", 0},   [SAIR_I16] = {"i16", 0},   [SAIR_I32] = {"i32", 0},
    [SAIR_I64] = {"i64", 0},  [SAIR_F16] = {"f16", 5}, [SAIR_BF16] = {"bf16", 4}, [SAIR_F32] = {"f32", 9},
    [SAIR_F64] = {"f64", 17}, [SAIR_C64] = {"c64", 0}, [SAIR_C128] = {"c128", 0},
};

// As Python writes it: `1.5-2j`.
static Label complex_label(SairElement element, const char *address) {
  SairArray part = {.element = element_of_part(element)};
  Label label = element_label(&part, address), im = element_label(&part, address + element_bytes(part.element));
  if (*im.chars != '-') strcat(label.chars, "+");
  strcat(strcat(label.chars, im.chars), "j");
  return label;
}

Label element_label(const SairArray *array, const void *address) {
  if (element_is_complex(array->element)) return complex_label(array->element, address);
  Label label;
  const Type *type = element_type(array->element);
  Scalar bits = element_load(array, address);
  if (array->element == SAIR_BOOL) {
    snprintf(label.chars, sizeof label, "%s", bits ? "true" : "false");
  } else if (!type_is_float(type)) {
    snprintf(label.chars, sizeof label, array->is_unsigned ? "%" PRIu64 : "%" PRId64, bits);
  } else { // More than the usual digits only if those would read back as another value.
    int most = elements[array->element].digits;
    for (int digits = (int)min_int(most, 6); digits <= most; digits++) {
      snprintf(label.chars, sizeof label, "%.*g", digits, scalar_to_double(type, bits));
      if (scalar_from_double(type, strtod(label.chars, NULL)) == bits) break;
    }
  }
  return label;
}

static Label element_name(const SairArray *array) {
  Label label;
  strcpy(label.chars, elements[array->element].name);
  if (array->is_unsigned && *label.chars == 'i') *label.chars = 'u';
  return label;
}

Label array_type_label(const SairArray *array) {
  Label label;
  char *end = label.chars;
  for (int dim = 0; dim < array->rank; dim++) end += sprintf(end, "%" PRId64 "x", array->sizes[dim]);
  strcpy(end, element_name(array).chars);
  return label;
}

Label array_notation_label(const SairArray *array) {
  Label label = element_name(array);
  if (array->rank) strcat(label.chars, index_label(array->sizes, array->rank).chars);
  return label;
}

Label index_label(const int64_t *index, int rank) {
  Label label = {"["};
  char *end = label.chars + 1;
  for (int dim = 0; dim < rank; dim++) end += sprintf(end, "%s%" PRId64, dim ? ", " : "", index[dim]);
  *end = ']';
  return label;
}

enum { MOST_LISTED = 8 }; // A larger array is summed up.

static void list_elements(FILE *out, const SairArray *array) {
  const char *separator = "";
  if (array->rank) fputs("[", out);
  FOR_EACH_INDEX (index, array) {
    fprintf(out, "%s%s", separator, element_label(array, array_at(array, index)).chars);
    separator = ", ";
  }
  if (array->rank) fputs("]", out);
}

static void sum_up_elements(FILE *out, const SairArray *array) {
  long double least = INFINITY, most = -INFINITY, sum = 0;
  int64_t numbers = 0, nans = 0;
  FOR_EACH_INDEX (index, array) {
    long double value = element_value(array, array_at(array, index));
    if (isnan(value)) {
      nans++;
      continue;
    }
    if (value < least) least = value;
    if (value > most) most = value;
    sum += value;
    numbers++;
  }
  int digits = type_is_integer(element_type(array->element)) ? 20 : 6;
  if (numbers && element_is_complex(array->element)) fputs("magnitudes: ", out);
  if (numbers)
    fprintf(out, "min %.*Lg, mean %Lg, max %.*Lg%s", digits, least, sum / numbers, digits, most, nans ? ", " : "");
  if (nans) fprintf(out, "%" PRId64 " NaN", nans);
}

char *sair_array_summary(const SairArray *array) {
  if (!array_is_valid(array)) return strdup("no array");
  char *text = NULL;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  if (!out) return NULL;
  bool is_short = array_bytes(array) / element_bytes(array->element) <= MOST_LISTED;
  fprintf(out, "%s%s", array_type_label(array).chars, is_short ? " = " : ", ");
  (is_short ? list_elements : sum_up_elements)(out, array);
  fclose(out);
  return text;
}
