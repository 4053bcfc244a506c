// The dict is parsed as the literal that NumPy writes, and never evaluated; nor is a pickle ever opened.
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "runtime/npy.h"

#include "runtime/array.h"
#include "runtime/error.h"
#include "runtime/labels.h"
#include "runtime/output_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a '<' is taken for the host's byte order");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, HEADER_ALIGNMENT = 64, LONGEST_DICT = 1 << 20 };

typedef struct {
  const char *code;
  SairElement element;
  bool is_unsigned;
} Dtype;

static const Dtype dtypes[] = {
    {"b1", SAIR_BOOL, false}, {"i1", SAIR_I8, false},    {"i2", SAIR_I16, false},  {"i4", SAIR_I32, false},
    {"i8", SAIR_I64, false},  {"u1", SAIR_I8, true},     {"u2", SAIR_I16, true},   {"u4", SAIR_I32, true},
    {"u8", SAIR_I64, true},   {"f2", SAIR_F16, false},   {"f4", SAIR_F32, false},  {"f8", SAIR_F64, false},
    {"c8", SAIR_C64, false},  {"c16", SAIR_C128, false}, {"V2", SAIR_BF16, false}, // What NumPy saves for `bfloat16`.
                                                                                   // It loads that as opaque bytes, so
                                                                                   // we write "u2".
};

typedef struct {
  const char *at; // In the dict.
  char descr[32];
  bool has_order, has_shape, is_fortran;
  SairArray array;
} Header;

static bool accept(Header *header, const char *token) {
  while (isspace((unsigned char)*header->at)) header->at++;
  if (strncmp(header->at, token, strlen(token)) != 0) return false;
  header->at += strlen(token);
  return true;
}

static bool parse_string(Header *header, char *out, size_t room) {
  if (!accept(header, "'") && !accept(header, "\"")) return false;
  const char *end = strchr(header->at, header->at[-1]);
  if (!end) return false;
  snprintf(out, room, "%.*s", (int)(end - header->at), header->at);
  header->at = end + 1;
  return true;
}

// Counts the sizes past the largest rank too, for the message.
static bool parse_shape(Header *header) {
  SairArray *array = &header->array;
  if (!accept(header, "(")) return false;
  for (array->rank = 0; !accept(header, ")"); array->rank++) {
    if (!isdigit((unsigned char)*header->at)) return false;
    char *end;
    int64_t size = strtoll(header->at, &end, 10);
    if (array->rank < SAIR_MAX_RANK) array->sizes[array->rank] = size;
    header->at = end;
    accept(header, "L"); // From Python 2.
    if (!accept(header, ",") && *header->at != ')') return false;
  }
  return header->has_shape = true;
}

static bool parse_entry(Header *header) {
  char key[32];
  if (!parse_string(header, key, sizeof key) || !accept(header, ":")) return false;
  if (strcmp(key, "descr") == 0) return parse_string(header, header->descr, sizeof header->descr);
  if (strcmp(key, "shape") == 0) return parse_shape(header);
  if (strcmp(key, "fortran_order") != 0) return false;
  header->is_fortran = accept(header, "True");
  return header->has_order = header->is_fortran || accept(header, "False");
}

static bool parse_dict(Header *header) {
  if (!accept(header, "{")) return false;
  while (!accept(header, "}"))
    if (!parse_entry(header) || (!accept(header, ",") && *header->at != '}')) return false;
  return *header->descr && header->has_order && header->has_shape;
}

static bool resolve_dtype(Header *header) {
  const char *code = header->descr + (strchr("<>|=", *header->descr) != NULL);
  for (const Dtype *dtype = dtypes; dtype < dtypes + COUNT_OF(dtypes); dtype++) {
    if (strcmp(code, dtype->code) != 0) continue;
    header->array.element = dtype->element;
    header->array.is_unsigned = dtype->is_unsigned;
    header->array.may_be_bf16 = dtype->element == SAIR_I16 && dtype->is_unsigned;
    return true;
  }
  return false;
}

static bool understand_dict(Header *header, Location loc, SairError **error) {
  if (!parse_dict(header))
    return fail_at(error, loc,
                   *header->at == '[' ? "the array holds records; expected booleans, integers or floats"
                                      : "the NumPy header is damaged");
  if (!resolve_dtype(header)) {
    if (strchr(header->descr, 'O'))
      return fail_at(error, loc, "the array holds Python objects, which are never loaded");
    for (char *at = header->descr; *at; at++) *at = isprint((unsigned char)*at) ? *at : '?';
    return fail_at(
        error, loc,
        "the array has dtype '%s'; expected booleans, integers or floats of up to 64 bits, or complex numbers",
        header->descr);
  }
  if (header->array.rank > SAIR_MAX_RANK)
    return fail_at(error, loc, "the array has %d dimensions; the limit is %d", header->array.rank, SAIR_MAX_RANK);
  return array_bytes(&header->array) >= 0 || fail_at(error, loc, "the array's size overflows");
}

static bool read_bytes(FILE *stream, void *bytes, size_t size, Location loc, SairError **error) {
  if (fread(bytes, 1, size, stream) == size) return true;
  if (!ferror(stream)) return fail_at(error, loc, "the NumPy file ends too soon");
  return fail_at(error, loc, "cannot read this file: %m");
}

static bool read_header(FILE *stream, Header *header, Location loc, SairError **error) {
  unsigned char start[MAGIC_BYTES + 2];
  if (!read_bytes(stream, start, sizeof start, loc, error)) return false;
  if (memcmp(start, "PK", 2) == 0) return fail_at(error, loc, "this is an archive; expected a NumPy .npy file");
  if (memcmp(start, magic, MAGIC_BYTES) != 0) return fail_at(error, loc, "this is not a NumPy .npy file");
  int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return fail_at(error, loc, "the NumPy format has version %d; expected 1 to 3", version);
  uint32_t length = 0;
  if (!read_bytes(stream, &length, version == 1 ? 2 : 4, loc, error)) return false;
  if (length > LONGEST_DICT) return fail_at(error, loc, "the NumPy header is damaged");
  char *dict = calloc(1, length + 1);
  if (!dict) return fail_out_of_memory(error);
  header->at = dict;
  bool understood = read_bytes(stream, dict, length, loc, error) && understand_dict(header, loc, error);
  free(dict);
  return understood;
}

static void swap_bytes(char *data, int64_t size, int width) {
  for (char *element = data; element < data + size; element += width)
    for (char *low = element, *high = element + width - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
}

static void set_column_major(SairArray *array) {
  int64_t stride = element_bytes(array->element);
  for (int dim = 0; dim < array->rank; dim++) {
    array->strides[dim] = stride;
    stride *= array->sizes[dim];
  }
}

bool npy_read(FILE *stream, int64_t size, const char *name, SairArray *array, SairError **error) {
  Location loc = IN_FILE(name);
  Header header = {0};
  if (!read_header(stream, &header, loc, error)) return false;
  SairArray *loaded = &header.array;
  int64_t bytes = array_bytes(loaded);
  if (size >= 0 && bytes > size)
    return fail_at(error, loc, "the NumPy file ends too soon: %s takes %" PRId64 " bytes",
                   array_type_label(loaded).chars, bytes);
  if (!sair_array_allocate(loaded, error)) return false;
  if (!read_bytes(stream, loaded->data, bytes, loc, error)) {
    free(loaded->allocated);
    return false;
  }
  if (*header.descr == '>') swap_bytes(loaded->data, bytes, element_bytes(element_of_part(loaded->element)));
  if (header.is_fortran) set_column_major(loaded);
  *array = *loaded;
  return true;
}

bool sair_array_load(const char *path, SairArray *array, SairError **error) {
  FILE *stream = fopen(path, "rbe");
  if (!stream) return fail_at(error, IN_FILE(path), "cannot read this file: %m");
  struct stat status;
  bool is_sized = fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode);
  bool loaded = npy_read(stream, is_sized ? status.st_size : -1, path, array, error);
  fclose(stream);
  return loaded;
}

static const char *dtype_code(const SairArray *array) {
  if (array->element == SAIR_BF16) return "u2";
  const char *code = NULL;
  for (const Dtype *dtype = dtypes; dtype < dtypes + COUNT_OF(dtypes); dtype++)
    if (dtype->element == array->element && (!code || array->is_unsigned)) code = dtype->code;
  return code;
}

NpyHeader npy_header(const SairArray *array) {
  enum { DICT_START = MAGIC_BYTES + 4 };
  NpyHeader header;
  char *end = header.bytes + DICT_START;
  end += sprintf(end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                 element_bytes(array->element) > 1 ? '<' : '|', dtype_code(array));
  for (int dim = 0; dim < array->rank; dim++) end += sprintf(end, "%" PRId64 ", ", array->sizes[dim]);
  end += sprintf(end, "), }");
  while ((end + 1 - header.bytes) % HEADER_ALIGNMENT) *end++ = ' ';
  *end++ = '\n';
  header.size = end - header.bytes;
  uint16_t version_and_length[] = {1, (uint16_t)(header.size - DICT_START)};
  memcpy(header.bytes, magic, MAGIC_BYTES);
  memcpy(header.bytes + MAGIC_BYTES, version_and_length, sizeof version_and_length);
  return header;
}

bool sair_array_save(const char *path, const SairArray *array, SairError **error) {
  if (!array_check(array, error)) return false;
  SairArray row_major = *array;
  row_major.allocated = NULL;
  if (!array_is_row_major(array) && !sair_array_clone(array, &row_major, error)) return false;
  NpyHeader header = npy_header(array);
  OutputFile file;
  bool saved = output_open(&file, path, error) && output_write(&file, header.bytes, header.size, error) &&
               output_write(&file, row_major.data, array_bytes(array), error) && output_commit(&file, error);
  output_close(&file);
  free(row_major.allocated);
  return saved;
}
