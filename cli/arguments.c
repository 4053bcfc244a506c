// Turns the `NAME=VALUE` words of a command line, and the archive of `--inputs`, into the function's arguments:
//
//   alpha=0.5             a scalar, parsed as the parameter's type asks
//   A=a.npy               an array from a file
//   I=random:64:0..32     a generated array, with its shape and the range of its values
//   batch=32              a size that the arguments' types name, where only typical sizes are wanted
//
// This file only reads the values. The library checks that they suit the function.
#include "cli/process.h"
#include "cli/task.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  const SairParameter *parameter;
  const char *value;
  uint64_t seed;
  bool needs_data;
} ArgumentText;

// Complex numbers count as floats here.
static bool is_float(SairElement element) { return element >= SAIR_F16; }

static bool make_scalar(SairArray scalar, SairArray *argument) {
  SairError *error;
  return sair_array_clone(&scalar, argument, &error) || report_error(error);
}

static bool parse_integer(const char *text, SairArray *scalar) {
  char *end;
  errno = 0;
  int base = strchr(text, 'x') ? 16 : 10;
  int64_t value = *text == '-' ? strtoll(text, &end, base) : (int64_t)strtoull(text, &end, base);
  *(int64_t *)scalar->data = value;
  scalar->is_unsigned = *text != '-' && value < 0;
  return end != text && !*end && !errno && !isspace((unsigned char)*text); // strtoull would negate " -1".
}

// The number may be rounded, but not to infinity.
static bool parse_float(const char *text, double *real) {
  char *end;
  errno = 0;
  *real = strtod(text, &end);
  return end != text && !*end && !(errno && isinf(*real));
}

// Parses `2`, `-3j` or `1.5+2j`, with `i` or `j`, and perhaps in the parentheses that Python prints.
static bool parse_complex(const char *text, double parts[2]) {
  const char *closer = *text == '(' ? ")" : "";
  text += strlen(closer);
  parts[0] = parts[1] = 0;
  for (int part = 0; part < 2 && (!part || *text == '+' || *text == '-'); part++) {
    char *end;
    errno = 0;
    double value = strtod(text, &end);
    bool is_imaginary = *end == 'j' || *end == 'i';
    if (end == text || (errno && isinf(value)) || (part && !is_imaginary)) return false;
    parts[part = is_imaginary] = value;
    text = end + is_imaginary;
  }
  return strcmp(text, closer) == 0;
}

static bool read_scalar(const ArgumentText *a, SairArray *argument) {
  const SairParameter *parameter = a->parameter;
  double real, parts[2];
  int64_t integer = strcmp(a->value, "true") == 0;
  SairArray scalar = sair_array_view(SAIR_I64, &integer, 0, NULL);
  if (parameter->element >= SAIR_C64) {
    if (parse_complex(a->value, parts)) return make_scalar(sair_array_view(SAIR_C128, parts, 0, NULL), argument);
  } else if (is_float(parameter->element)) {
    if (parse_float(a->value, &real)) return make_scalar(sair_array_view(SAIR_F64, &real, 0, NULL), argument);
  } else if (integer || strcmp(a->value, "false") == 0 || parse_integer(a->value, &scalar)) {
    return make_scalar(scalar, argument);
  }
  return report("argument '%s' is '%s'; expected a value of type %s", parameter->name, a->value, parameter->type);
}

// A model takes its scalars as tensors of rank 0. The library converts scalars but never arrays, so the number is
// narrowed to the element type here.
static bool read_rank_zero(const ArgumentText *a, SairArray *argument) {
  const SairParameter *parameter = a->parameter;
  if (!read_scalar(a, argument)) return false;
  if (parameter->element == SAIR_F32) {
    double wide = *(double *)argument->data;
    *(float *)argument->data = (float)wide;
    if (isinf((float)wide) && !isinf(wide)) return report("argument '%s' does not fit f32", parameter->name);
  } else if (!is_float(parameter->element)) {
    int64_t bits = *(int64_t *)argument->data; // On a little-endian machine, narrowing moves no bytes.
    long double value = argument->is_unsigned ? (long double)(uint64_t)bits : (long double)bits;
    argument->is_unsigned = parameter->signedness == SAIR_UNSIGNED;
    bool has_sign = !argument->is_unsigned && parameter->element != SAIR_BOOL;
    long double end = ldexpl(1, parameter->bits - has_sign);
    if (value >= end || value < (has_sign ? -end : 0))
      return report("argument '%s' is %s, which does not fit %s", parameter->name, a->value, parameter->type);
  } else {
    return true;
  }
  argument->element = parameter->element;
  return true;
}

// Parses `64x32`.
static bool parse_shape(const char **text, SairArray *array) {
  for (array->rank = 0; array->rank < SAIR_MAX_RANK && isdigit((unsigned char)**text); ++*text) {
    char *end;
    array->sizes[array->rank++] = strtoll(*text, &end, 10);
    *text = end;
    if (*end != 'x') return true;
  }
  return false;
}

// A `long double` holds any 64-bit integer exactly.
typedef struct {
  long double low, high;
} RandomRange;

// Parses `-1..2.5`.
static bool parse_range(const char *text, RandomRange *range) {
  const char *dots = strstr(text, "..");
  if (!dots || dots == text) return false;
  char *low_end, *high_end;
  range->low = strtold(text, &low_end); // This may take the first dot for a decimal point.
  range->high = strtold(dots + 2, &high_end);
  return low_end >= dots && high_end != dots + 2 && !*high_end && range->low < range->high;
}

static RandomRange default_range(const SairParameter *parameter) {
  if (is_float(parameter->element)) return (RandomRange){-1, 1};
  bool is_unsigned = parameter->signedness == SAIR_UNSIGNED || parameter->element == SAIR_BOOL;
  long double high = fminl(100, ldexpl(1, parameter->bits - !is_unsigned));
  return (RandomRange){is_unsigned ? 0 : -high, high};
}

static bool randomize(const ArgumentText *a, RandomRange range, SairArray *array) {
  const SairParameter *parameter = a->parameter;
  double low = (double)range.low, high = (double)range.high;
  if (!is_float(array->element)) { // The library takes the bounds as doubles, which must not round outward.
    if (low < range.low) low = nextafter(low, INFINITY);
    if (high > range.high) high = nextafter(high, -INFINITY);
    if (parameter->signedness == SAIR_SIGNLESS && array->element != SAIR_BOOL)
      array->is_unsigned = high > ldexp(1, parameter->bits - 1);
  }
  return sair_array_randomize(array, a->seed, low, high) ||
         report("argument '%s' is '%s', a range that does not fit %s", parameter->name, a->value, parameter->type);
}

static bool take_shape_of_type(const SairParameter *parameter, SairArray *array) {
  *array = sair_array_view(parameter->element, NULL, parameter->rank, parameter->sizes);
  for (int dim = 0; dim < array->rank; dim++)
    if (array->sizes[dim] == SAIR_DYNAMIC) return false;
  return array->element != SAIR_ABSENT;
}

// `rest` is what follows the generator's name: `[:SHAPE][:RANGE]`.
static bool generate_array(const ArgumentText *a, const char *rest, bool is_random, SairArray *argument) {
  const SairParameter *parameter = a->parameter;
  SairArray array = {.element = parameter->element};
  RandomRange range = default_range(parameter);
  bool has_shape = *rest && !(is_random && parse_range(rest + 1, &range));
  if (has_shape) {
    rest++;
    if (!parse_shape(&rest, &array) || (*rest && !(is_random && *rest == ':' && parse_range(rest + 1, &range))))
      return report("argument '%s' is '%s'; expected a form such as zeros:64x32, random:64x32 or random:64:0..10",
                    parameter->name, a->value);
  } else if (!take_shape_of_type(parameter, &array)) {
    return report("argument '%s' needs a shape, as in random:64x32, since %s does not give one", parameter->name,
                  parameter->type);
  }
  *argument = array;
  argument->is_unsigned = parameter->signedness == SAIR_UNSIGNED;
  if (!a->needs_data) return true;
  SairError *error;
  if (!sair_array_allocate(argument, &error)) return report_error(error);
  return !is_random || randomize(a, range, argument);
}

// What follows `name` in `value`, or null if `value` is not of that generator.
static const char *after_generator(const char *value, const char *name) {
  size_t size = strlen(name);
  return strncmp(value, name, size) == 0 && (value[size] == ':' || !value[size]) ? value + size : NULL;
}

static bool read_value(const ArgumentText *a, SairArray *argument) {
  const char *random = after_generator(a->value, "random"), *zeros = after_generator(a->value, "zeros");
  if (random || zeros) return generate_array(a, random ? random : zeros, random != NULL, argument);
  if (!a->parameter->is_array && !names_one_array(a->value)) return read_scalar(a, argument);
  if (!a->parameter->rank && !names_one_array(a->value) && access(a->value, F_OK) != 0)
    return read_rank_zero(a, argument);
  SairError *error;
  if (sair_array_load(a->value, argument, &error)) return true;
  report_error(error);
  fprintf(stderr, "sair: note: it was given for argument '%s', which is %s\n", a->parameter->name, a->parameter->type);
  return false;
}

static int find_argument(const SairSignature *signature, const char *name, size_t size) {
  for (int i = 0; i < signature->argument_count; i++)
    if (strncmp(signature->arguments[i].name, name, size) == 0 && !signature->arguments[i].name[size]) return i;
  return -1;
}

static bool note_signature(const SairSignature *signature) {
  fprintf(stderr, "sair: note: the function is %s(", signature->name);
  for (int i = 0; i < signature->argument_count; i++)
    fprintf(stderr, "%s%s: %s", i ? ", " : "", signature->arguments[i].name, signature->arguments[i].type);
  fputs(")\n", stderr);
  return false;
}

// The name of one size in a parameter's type, as `k` is of dimension 1 in `f32[m, k]`. It is no string by itself.
typedef struct {
  const char *chars;
  size_t length; // 0 for a size without a name: a number, a formula or `?`.
} SizeName;

static SizeName size_name(const SairParameter *parameter, int dim) {
  const char *at = parameter->type + strcspn(parameter->type, "[<");
  if (*at != '[') return (SizeName){at, 0};
  for (int depth = 0; dim && *at; dim -= *at == ',' && !depth) {
    at++;
    depth += (*at == '(') - (*at == ')');
  }
  if (*at) at += 1 + strspn(at + 1, " ");
  size_t length = 0;
  while (isalpha((unsigned char)at[length]) || at[length] == '_' || (length && isdigit((unsigned char)at[length])))
    length++;
  return (SizeName){at, at[length] == ',' || at[length] == ']' ? length : 0};
}

static bool same_name(SizeName a, SizeName b) {
  return a.length && a.length == b.length && strncmp(a.chars, b.chars, a.length) == 0;
}

static SizeName name_in_word(const char *word) { return (SizeName){word, strcspn(word, "=")}; }

// Whether a `NAME=VALUE` word is for a size, and not for an argument.
static bool names_a_size(const SairSignature *signature, const char *word) {
  SizeName name = name_in_word(word);
  if (find_argument(signature, name.chars, name.length) >= 0) return false;
  for (int i = 0; i < signature->argument_count; i++)
    for (int dim = 0; dim < signature->arguments[i].rank; dim++)
      if (same_name(size_name(&signature->arguments[i], dim), name)) return true;
  return false;
}

// Gives `size` to each dimension of this name that has none yet.
static void spread_size(const SairSignature *signature, SizeName name, int64_t size, SairArray *arguments) {
  for (int i = 0; i < signature->argument_count; i++) {
    const SairParameter *parameter = &signature->arguments[i];
    SairArray *array = &arguments[i];
    for (int dim = 0; dim < parameter->rank; dim++) {
      if (!same_name(size_name(parameter, dim), name)) continue;
      if (array->element == SAIR_ABSENT) {
        *array = (SairArray){.element = parameter->element, .rank = parameter->rank};
        memcpy(array->sizes, parameter->sizes, parameter->rank * sizeof *array->sizes);
      }
      if (array->sizes[dim] == SAIR_DYNAMIC) array->sizes[dim] = size;
    }
  }
}

static bool read_size(const CommandLine *line, int position, const SairSignature *signature, SairArray *arguments) {
  SizeName name = name_in_word(line->assignments[position]);
  for (int i = 0; i < position; i++)
    if (same_name(name_in_word(line->assignments[i]), name))
      usage_error("size '%.*s' is given twice", (int)name.length, name.chars);
  const char *text = name.chars + name.length + 1;
  int64_t size;
  if (!parse_integer(text, &(SairArray){.data = &size}) || size < 0)
    return report("size '%.*s' is '%s'; expected an integer, 0 or more", (int)name.length, name.chars, text);
  spread_size(signature, name, size, arguments);
  return true;
}

// The arrays that were left out take their typical sizes by name: from a word such as `m=64`, or else from an argument.
static bool complete_sizes(const CommandLine *line, const SairSignature *signature, SairArray *arguments) {
  for (int i = 0; i < line->assignment_count; i++)
    if (names_a_size(signature, line->assignments[i]) && !read_size(line, i, signature, arguments)) return false;
  for (int i = 0; i < signature->argument_count; i++) {
    const SairParameter *parameter = &signature->arguments[i];
    const SairArray *given = &arguments[i];
    if (given->element == SAIR_ABSENT) continue;
    if (!parameter->is_array && given->element == SAIR_I64 && given->data && *(int64_t *)given->data >= 0)
      spread_size(signature, (SizeName){parameter->name, strlen(parameter->name)}, *(int64_t *)given->data, arguments);
    for (int dim = 0; dim < parameter->rank; dim++)
      if (given->sizes[dim] != SAIR_DYNAMIC)
        spread_size(signature, size_name(parameter, dim), given->sizes[dim], arguments);
  }
  return true;
}

static bool read_assignment(const CommandLine *line, const char *word, const SairSignature *signature, bool needs_data,
                            SairArray *arguments) {
  int size = (int)strcspn(word, "="), index = find_argument(signature, word, size);
  // The name of a model's input may itself contain '=', so try the later ones too.
  for (const char *end = word + size; index < 0 && (end = strchr(end + 1, '='));)
    if ((index = find_argument(signature, word, end - word)) >= 0) size = (int)(end - word);
  if (index < 0 && names_a_size(signature, word))
    return !needs_data || report("there is no argument '%.*s'; a call takes that size from its arrays", size, word);
  if (index < 0) return report("there is no argument '%.*s'", size, word) || note_signature(signature);
  if (arguments[index].element != SAIR_ABSENT) usage_error("argument '%.*s' is given twice", size, word);
  // Each argument has a random sequence of its own, whatever other arguments are given.
  ArgumentText a = {&signature->arguments[index], word + size + 1, line->seed ^ (uint64_t)index << 48, needs_data};
  return read_value(&a, &arguments[index]);
}

// Members that name no argument are ignored, so that one function's outputs can be another's inputs.
static bool read_archive(const char *path, const SairSignature *signature, SairArray *arguments) {
  SairError *error;
  SairMember *members = sair_archive_load(path, &error);
  if (!members) return report_error(error);
  for (SairMember *member = members; member->name; member++) {
    int index = find_argument(signature, member->name, strlen(member->name));
    if (index < 0 || arguments[index].element != SAIR_ABSENT) continue;
    arguments[index] = member->array;
    member->array.allocated = NULL;
  }
  sair_archive_free(members);
  return true;
}

bool arguments_read(const CommandLine *line, const SairSignature *signature, bool for_calling, SairArray *arguments) {
  for (int i = 0; i < line->assignment_count; i++)
    if (!read_assignment(line, line->assignments[i], signature, for_calling, arguments)) return false;
  if (line->inputs && !read_archive(line->inputs, signature, arguments)) return false;
  for (int i = 0; i < signature->argument_count; i++) {
    const SairParameter *parameter = &signature->arguments[i];
    bool is_absent = arguments[i].element == SAIR_ABSENT;
    if (for_calling && is_absent)
      return report("argument '%s' is missing; expected %s", parameter->name, parameter->type) ||
             note_signature(signature);
    if (!for_calling && !is_absent && parameter->rank != SAIR_UNRANKED && arguments[i].rank != parameter->rank)
      return report("argument '%s' has rank %d, expected %s", parameter->name, arguments[i].rank, parameter->type);
  }
  return for_calling || complete_sizes(line, signature, arguments);
}
