// `SairArray`, the strided view in which clients pass and get arrays: reading its elements, measuring and copying it,
// finding overlaps, and describing it in messages. Strides count bytes, and may be zero or negative.
#include "runtime/runtime.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_ARRAY_BYTES = 4 << 20 };

// Elements

static const Type element_types[] = {
    [SAIR_BOOL] = {.kind = TYPE_INTEGER, .bits = 1},   [SAIR_I8] = {.kind = TYPE_INTEGER, .bits = 8},
    [SAIR_I16] = {.kind = TYPE_INTEGER, .bits = 16},   [SAIR_I32] = {.kind = TYPE_INTEGER, .bits = 32},
    [SAIR_I64] = {.kind = TYPE_INTEGER, .bits = 64},   [SAIR_F16] = {.kind = TYPE_F16, .bits = 16},
    [SAIR_BF16] = {.kind = TYPE_BF16, .bits = 16},     [SAIR_F32] = {.kind = TYPE_F32, .bits = 32},
    [SAIR_F64] = {.kind = TYPE_F64, .bits = 64},       [SAIR_C64] = {.kind = TYPE_COMPLEX, .bits = 64},
    [SAIR_C128] = {.kind = TYPE_COMPLEX, .bits = 128},
};

const Type *element_type(SairElement element) { return &element_types[element]; }

SairElement element_of_type(const Type *scalar) {
  TypeKind kind = scalar->kind == TYPE_INDEX ? TYPE_INTEGER : scalar->kind;
  for (SairElement element = SAIR_BOOL; element <= SAIR_C128; element++)
    if (element_type(element)->kind == kind && element_type(element)->bits >= scalar->bits) return element;
  return SAIR_ABSENT;
}

Scalar element_load(const SairArray *array, const void *address) {
  const Type *type = element_type(array->element);
  if (array->element == SAIR_BOOL) return *(const char *)address != 0;
  Scalar bits = scalar_load(type, address);
  return array->is_unsigned ? (Scalar)zero_extend(bits, type->bits) : bits;
}

long double element_value(const SairArray *array, const void *address) {
  _Static_assert(LDBL_MANT_DIG >= 64, "no integer may be rounded");
  if (element_is_complex(array->element))
    return hypotl(element_part(array, address, 0), element_part(array, address, 1));
  const Type *type = element_type(array->element);
  Scalar bits = element_load(array, address);
  if (type_is_float(type)) return scalar_to_double(type, bits);
  return array->is_unsigned ? (long double)(uint64_t)bits : (long double)bits;
}

long double element_part(const SairArray *array, const void *address, int part) {
  if (!element_is_complex(array->element)) return part ? 0 : element_value(array, address);
  const Type *type = element_type(element_of_part(array->element));
  return scalar_to_double(type, scalar_load(type, (const char *)address + (ptrdiff_t)part * type_bytes(type)));
}

SairArray array_of_parts(const SairArray *array) {
  if (!element_is_complex(array->element) || array->rank < 0 || array->rank >= SAIR_MAX_RANK) return (SairArray){0};
  SairArray parts = *array;
  parts.element = element_of_part(array->element);
  parts.sizes[parts.rank] = 2;
  parts.strides[parts.rank++] = element_bytes(parts.element);
  return parts;
}

// Layouts and copies

bool array_is_valid(const SairArray *array) {
  if (array->element < SAIR_BOOL || array->element > SAIR_C128 || array->rank < 0 || array->rank > SAIR_MAX_RANK)
    return false;
  for (int dim = 0; dim < array->rank; dim++)
    if (array->sizes[dim] < 0) return false;
  return reserved_is_zero(array->reserved, sizeof array->reserved);
}

bool array_check(const SairArray *array, SairError **error) {
  return reserved_check(array->reserved, sizeof array->reserved, "SairArray", error) &&
         (array_is_valid(array) || fail_at(error, NOWHERE, "an array is absent, or not valid"));
}

int64_t array_bytes(const SairArray *array) {
  // Sizes of 0 count as 1 here, so that the strides of an empty array cannot overflow either.
  int64_t bytes = element_bytes(array->element);
  bool is_empty = false;
  for (int dim = 0; dim < array->rank; dim++) {
    if (array->sizes[dim] < 0 || __builtin_mul_overflow(bytes, max_int(array->sizes[dim], 1), &bytes)) return -1;
    is_empty |= !array->sizes[dim];
  }
  return is_empty ? 0 : bytes;
}

bool array_is_empty(const SairArray *array) {
  for (int dim = 0; dim < array->rank; dim++)
    if (array->sizes[dim] == 0) return true;
  return false;
}

void array_set_row_major(SairArray *array) {
  uint64_t stride = element_bytes(array->element);
  for (int dim = array->rank - 1; dim >= 0; dim--) {
    array->strides[dim] = (int64_t)stride;
    stride *= array->sizes[dim];
  }
}

bool array_is_row_major(const SairArray *array) {
  int64_t stride = element_bytes(array->element);
  for (int dim = array->rank - 1; dim >= 0; dim--) {
    if (array->sizes[dim] > 1 && array->strides[dim] != stride) return false;
    stride *= array->sizes[dim];
  }
  return true;
}

char *array_at(const SairArray *array, const int64_t *index) {
  int64_t offset = 0;
  for (int dim = 0; dim < array->rank; dim++) offset += index[dim] * array->strides[dim];
  return (char *)array->data + offset;
}

ByteSpan array_span(const SairArray *array) {
  if (array_is_empty(array)) return (ByteSpan){0, 0};
  ByteSpan span = {0, element_bytes(array->element)};
  for (int dim = 0; dim < array->rank; dim++) {
    int64_t reach, *side = array->strides[dim] < 0 ? &span.begin : &span.end;
    if (__builtin_mul_overflow(array->sizes[dim] - 1, array->strides[dim], &reach) ||
        __builtin_add_overflow(*side, reach, side))
      return (ByteSpan){0, INT64_MAX};
  }
  return span;
}

// Where `bytes` is a constant, each copy compiles to one move.
static inline void copy_row(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                            size_t bytes) {
  for (int64_t i = 0; i < count; i++) memcpy(to + i * to_stride, from + i * from_stride, bytes);
}

void array_copy(const SairArray *to, const SairArray *from) {
  if (array_is_empty(from)) return;
  int bytes = element_bytes(from->element), last = from->rank - 1;
  if (array_is_row_major(to) && array_is_row_major(from)) {
    memcpy(to->data, from->data, array_bytes(from));
    return;
  }
  int64_t index[SAIR_MAX_RANK] = {0}, count = from->sizes[last];
  int64_t to_stride = to->strides[last], from_stride = from->strides[last];
  do {
    char *target = array_at(to, index), *source = array_at(from, index);
    if (to_stride == bytes && from_stride == bytes)
      memcpy(target, source, count * bytes);
    else if (bytes == 4)
      copy_row(target, to_stride, source, from_stride, count, 4);
    else if (bytes == 8)
      copy_row(target, to_stride, source, from_stride, count, 8);
    else
      copy_row(target, to_stride, source, from_stride, count, bytes);
  } while (index_advance(index, from->sizes, last));
}

SairArray sair_array_view(SairElement element, void *data, int rank, const int64_t *sizes) {
  if (element < SAIR_BOOL || element > SAIR_C128 || rank < 0 || rank > SAIR_MAX_RANK) return (SairArray){0};
  SairArray array = {.element = element, .rank = rank, .data = data};
  for (int dim = 0; dim < rank; dim++) array.sizes[dim] = sizes[dim];
  array_set_row_major(&array);
  return array;
}

// Overlap. Strides mostly settle it. Where they do not, the bytes in question are marked one by one.

// The addresses that lie in the spans of both arrays.
static ByteSpan common_span(const SairArray *a, const SairArray *b) {
  ByteSpan of_a = array_span(a), of_b = array_span(b);
  intptr_t at_a = (intptr_t)a->data, at_b = (intptr_t)b->data;
  return (ByteSpan){max_int(at_a + of_a.begin, at_b + of_b.begin), min_int(at_a + of_a.end, at_b + of_b.end)};
}

// Gives `mark` to the bytes of `array` that lie in `window`. Returns whether one of them had a mark among `taken`.
static bool mark_bytes(const SairArray *array, ByteSpan window, char *marks, char mark, char taken) {
  FOR_EACH_INDEX (index, array) {
    intptr_t first = (intptr_t)array_at(array, index), end = min_int(first + element_bytes(array->element), window.end);
    for (intptr_t at = max_int(first, window.begin); at < end; at++) {
      if (marks[at - window.begin] & taken) return true;
      marks[at - window.begin] = mark;
    }
  }
  return false;
}

bool arrays_overlap(const SairArray *a, const SairArray *b) {
  ByteSpan window = common_span(a, b);
  if (window.begin >= window.end) return false;
  char *marks = calloc(window.end - window.begin, 1);
  bool overlap = !marks || mark_bytes(a, window, marks, 1, 0) || mark_bytes(b, window, marks, 2, 1);
  free(marks);
  return overlap;
}

// Whether each dimension steps over all that the shorter strides reach, as in any slice of a transposed array.
static bool strides_nest(const SairArray *array) {
  for (int dim = 0; dim < array->rank; dim++) {
    int64_t step = llabs(array->strides[dim]), reach = element_bytes(array->element);
    for (int other = 0; other < array->rank; other++)
      if (other != dim && llabs(array->strides[other]) <= step)
        reach += (array->sizes[other] - 1) * llabs(array->strides[other]);
    if (array->sizes[dim] > 1 && step < reach) return false;
  }
  return true;
}

bool array_overlaps_itself(const SairArray *array) {
  if (array_is_empty(array) || strides_nest(array)) return false;
  ByteSpan window = common_span(array, array);
  char *marks = calloc(window.end - window.begin, 1);
  bool overlap = !marks || mark_bytes(array, window, marks, 1, 1);
  free(marks);
  return overlap;
}

// Labels and summaries

static const struct {
  const char *name;
  int digits; // Enough to tell any two floats apart.
} elements[] = {
    [SAIR_BOOL] = {"i1", 0},  [SAIR_I8] = {"i8", 0},   [SAIR_I16] = {"i16", 0},   [SAIR_I32] = {"i32", 0},
    [SAIR_I64] = {"i64", 0},  [SAIR_F16] = {"f16", 5}, [SAIR_BF16] = {"bf16", 4}, [SAIR_F32] = {"f32", 9},
    [SAIR_F64] = {"f64", 17}, [SAIR_C64] = {"c64", 0}, [SAIR_C128] = {"c128", 0},
};

// As Python writes it: `1.5-2j`.
static ArrayLabel complex_label(SairElement element, const char *address) {
  SairArray part = {.element = element_of_part(element)};
  ArrayLabel label = element_label(&part, address), im = element_label(&part, address + element_bytes(part.element));
  if (*im.chars != '-') strcat(label.chars, "+");
  strcat(strcat(label.chars, im.chars), "j");
  return label;
}

ArrayLabel element_label(const SairArray *array, const void *address) {
  if (element_is_complex(array->element)) return complex_label(array->element, address);
  ArrayLabel label;
  const Type *type = element_type(array->element);
  Scalar bits = element_load(array, address);
  if (array->element == SAIR_BOOL) {
    snprintf(label.chars, sizeof label, "%s", bits ? "true" : "false");
  } else if (!type_is_float(type)) {
    snprintf(label.chars, sizeof label, array->is_unsigned ? "%" PRIu64 : "%" PRId64, bits);
  } else { // Uses more than six digits only if six would read back as another value.
    int most = elements[array->element].digits;
    for (int digits = (int)min_int(most, 6); digits <= most; digits++) {
      snprintf(label.chars, sizeof label, "%.*g", digits, scalar_to_double(type, bits));
      if (scalar_from_double(type, strtod(label.chars, NULL)) == bits) break;
    }
  }
  return label;
}

static ArrayLabel element_name(const SairArray *array) {
  ArrayLabel label;
  strcpy(label.chars, elements[array->element].name);
  if (array->is_unsigned && *label.chars == 'i') *label.chars = 'u';
  return label;
}

ArrayLabel array_type_label(const SairArray *array) {
  ArrayLabel label;
  char *end = label.chars;
  for (int dim = 0; dim < array->rank; dim++) end += sprintf(end, "%" PRId64 "x", array->sizes[dim]);
  strcpy(end, element_name(array).chars);
  return label;
}

ArrayLabel array_notation_label(const SairArray *array) {
  ArrayLabel label = element_name(array);
  if (array->rank) strcat(label.chars, index_label(array->sizes, array->rank).chars);
  return label;
}

ArrayLabel index_label(const int64_t *index, int rank) {
  ArrayLabel label = {"["};
  char *end = label.chars + 1;
  for (int dim = 0; dim < rank; dim++) end += sprintf(end, "%s%" PRId64, dim ? ", " : "", index[dim]);
  *end = ']';
  return label;
}

enum { MOST_LISTED = 8 }; // A larger array is summarised.

static void list_elements(FILE *out, const SairArray *array) {
  const char *separator = "";
  if (array->rank) fputs("[", out);
  FOR_EACH_INDEX (index, array) {
    fprintf(out, "%s%s", separator, element_label(array, array_at(array, index)).chars);
    separator = ", ";
  }
  if (array->rank) fputs("]", out);
}

static void summarize_elements(FILE *out, const SairArray *array) {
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
  (is_short ? list_elements : summarize_elements)(out, array);
  fclose(out);
  return text;
}

// Allocating

// The first write to a large block is ten times faster in huge pages.
static void ask_for_huge_pages(char *block, size_t bytes) {
  size_t to_page = -(uintptr_t)block % (size_t)getpagesize();
  if (bytes >= HUGE_ARRAY_BYTES) madvise(block + to_page, bytes - to_page, MADV_HUGEPAGE);
}

bool array_allocate_strided(SairArray *array, SairError **error) {
  ByteSpan span = array_span(array);
  size_t bytes = (size_t)span.end - (size_t)span.begin;
  char *block = array_bytes(array) >= 0 && bytes < PTRDIFF_MAX / 2 ? calloc(1, bytes + CACHE_LINE_BYTES) : NULL;
  if (!block) return fail_at(error, NOWHERE, "out of memory for an array of %s", array_type_label(array).chars);
  ask_for_huge_pages(block, bytes);
  array->allocated = block;
  array->data = block + -(uintptr_t)block % CACHE_LINE_BYTES - span.begin;
  return true;
}

bool sair_array_allocate(SairArray *array, SairError **error) {
  if (!array_check(array, error)) return false;
  array_set_row_major(array);
  return array_allocate_strided(array, error);
}

bool sair_array_clone(const SairArray *array, SairArray *clone, SairError **error) {
  SairArray copy = *array;
  if (!sair_array_allocate(&copy, error)) return false;
  array_copy(&copy, array);
  *clone = copy;
  return true;
}
