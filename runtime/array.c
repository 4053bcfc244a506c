#include "runtime/array.h"

#include "runtime/error.h"
#include "sair/support/integers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_LINE_BYTES = 64, HUGE_ARRAY_BYTES = 4 << 20 };

static const struct {
  const char *name;
  Type type;
  int digits; // Enough to tell any two values apart.
} elements[] = {
    [SAIR_BOOL] = {"i1", {.kind = TYPE_INTEGER, .bits = 1}, 0},
    [SAIR_I8] = {"i8", {.kind = TYPE_INTEGER, .bits = 8}, 0},
    [SAIR_I16] = {"i16", {.kind = TYPE_INTEGER, .bits = 16}, 0},
    [SAIR_I32] = {"i32", {.kind = TYPE_INTEGER, .bits = 32}, 0},
    [SAIR_I64] = {"i64", {.kind = TYPE_INTEGER, .bits = 64}, 0},
    [SAIR_F16] = {"f16", {.kind = TYPE_F16, .bits = 16}, 5},
    [SAIR_BF16] = {"bf16", {.kind = TYPE_BF16, .bits = 16}, 4},
    [SAIR_F32] = {"f32", {.kind = TYPE_F32, .bits = 32}, 9},
    [SAIR_F64] = {"f64", {.kind = TYPE_F64, .bits = 64}, 17},
};

const Type *element_type(SairElement element) { return &elements[element].type; }

SairElement element_of_type(const Type *scalar) {
  TypeKind kind = scalar->kind == TYPE_INDEX ? TYPE_INTEGER : scalar->kind;
  for (SairElement element = SAIR_BOOL; element <= SAIR_F64; element++)
    if (element_type(element)->kind == kind && element_type(element)->bits >= scalar->bits) return element;
  return SAIR_ABSENT;
}

Scalar element_load(const SairArray *array, const void *address) {
  const Type *type = element_type(array->element);
  if (array->element == SAIR_BOOL) return *(const char *)address != 0;
  Scalar bits = scalar_load(type, address);
  return array->is_unsigned ? (Scalar)zero_extend(bits, type->bits) : bits;
}

double element_to_double(const SairArray *array, const void *address) {
  const Type *type = element_type(array->element);
  Scalar bits = element_load(array, address);
  if (type_is_float(type)) return scalar_to_double(type, bits);
  return array->is_unsigned ? (double)(uint64_t)bits : (double)bits;
}

Label element_label(const SairArray *array, const void *address) {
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

Label array_type_label(const SairArray *array) {
  Label label;
  char *end = label.chars;
  for (int dim = 0; dim < array->rank; dim++) end += sprintf(end, "%" PRId64 "x", array->sizes[dim]);
  bool is_unsigned = array->is_unsigned && type_is_integer(element_type(array->element));
  sprintf(end, "%s%s", is_unsigned ? "u" : "", elements[array->element].name);
  return label;
}

Label index_label(const int64_t *index, int rank) {
  Label label = {"["};
  char *end = label.chars + 1;
  for (int dim = 0; dim < rank; dim++) end += sprintf(end, "%s%" PRId64, dim ? ", " : "", index[dim]);
  *end = ']';
  return label;
}

bool array_is_valid(const SairArray *array) {
  if (array->element < SAIR_BOOL || array->element > SAIR_F64 || array->rank < 0 || array->rank > SAIR_MAX_RANK)
    return false;
  for (int dim = 0; dim < array->rank; dim++)
    if (array->sizes[dim] < 0) return false;
  return true;
}

bool array_check(const SairArray *array, SairError **error) {
  return array_is_valid(array) || fail_at(error, NOWHERE, "an array is absent, or not valid");
}

int64_t array_bytes(const SairArray *array) {
  // Sizes of 0 count as 1 here, so that the strides of an empty array cannot overflow either.
  int64_t bytes = element_bytes(array->element);
  for (int dim = 0; dim < array->rank; dim++)
    if (array->sizes[dim] < 0 || __builtin_mul_overflow(bytes, max_int(array->sizes[dim], 1), &bytes)) return -1;
  return array_is_empty(array) ? 0 : bytes;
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

bool index_advance(int64_t *index, const int64_t *sizes, int rank) {
  for (int dim = rank - 1; dim >= 0; dim--) {
    if (++index[dim] < sizes[dim]) return true;
    index[dim] = 0;
  }
  return false;
}

// The bytes that an array reaches, as offsets from its data. It is too long to exist if they overflow.
typedef struct {
  int64_t begin, end;
} Span;

static Span array_span(const SairArray *array) {
  if (array_is_empty(array)) return (Span){0, 0};
  Span span = {0, element_bytes(array->element)};
  for (int dim = 0; dim < array->rank; dim++) {
    int64_t reach, *side = array->strides[dim] < 0 ? &span.begin : &span.end;
    if (__builtin_mul_overflow(array->sizes[dim] - 1, array->strides[dim], &reach) ||
        __builtin_add_overflow(*side, reach, side))
      return (Span){0, INT64_MAX};
  }
  return span;
}

// The addresses that lie in the spans of both arrays.
static Span common_span(const SairArray *a, const SairArray *b) {
  Span of_a = array_span(a), of_b = array_span(b);
  intptr_t at_a = (intptr_t)a->data, at_b = (intptr_t)b->data;
  return (Span){max_int(at_a + of_a.begin, at_b + of_b.begin), min_int(at_a + of_a.end, at_b + of_b.end)};
}

bool array_spans_meet(const SairArray *a, const SairArray *b) {
  Span common = common_span(a, b);
  return common.begin < common.end;
}

// Gives `mark` to the bytes of `array` that lie in `window`, and returns whether one had a mark among `taken`.
static bool mark_bytes(const SairArray *array, Span window, char *marks, char mark, char taken) {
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
  Span window = common_span(a, b);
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
  Span window = common_span(array, array);
  char *marks = calloc(window.end - window.begin, 1);
  bool overlap = !marks || mark_bytes(array, window, marks, 1, 1);
  free(marks);
  return overlap;
}

// With a constant `bytes`, each copy is one move.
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

// First touching a large block is ten times faster in huge pages.
static void ask_for_huge_pages(char *block, size_t bytes) {
  size_t to_page = -(uintptr_t)block % (size_t)getpagesize();
  if (bytes >= HUGE_ARRAY_BYTES) madvise(block + to_page, bytes - to_page, MADV_HUGEPAGE);
}

bool array_allocate_strided(SairArray *array, SairError **error) {
  Span span = array_span(array);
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

SairArray sair_array_view(SairElement element, void *data, int rank, const int64_t *sizes) {
  if (element < SAIR_BOOL || element > SAIR_F64 || rank < 0 || rank > SAIR_MAX_RANK) return (SairArray){0};
  SairArray array = {.element = element, .rank = rank, .data = data};
  for (int dim = 0; dim < rank; dim++) array.sizes[dim] = sizes[dim];
  array_set_row_major(&array);
  return array;
}

bool sair_array_clone(const SairArray *array, SairArray *clone, SairError **error) {
  SairArray copy = *array;
  if (!sair_array_allocate(&copy, error)) return false;
  array_copy(&copy, array);
  *clone = copy;
  return true;
}

// SplitMix64, scaled to [0, 1).
static double next_fraction(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

void sair_array_randomize(const SairArray *array, uint64_t seed, double low, double high) {
  if (!array_is_valid(array)) return;
  const Type *type = element_type(array->element);
  FOR_EACH_INDEX (index, array) {
    double value = low + (high - low) * next_fraction(&seed);
    Scalar bits = type_is_float(type) ? scalar_from_double(type, value) : llrint(floor(value));
    scalar_store(type, array_at(array, index), bits);
  }
}
