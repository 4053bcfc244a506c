// Reads and writes NumPy's files. A `.npy` file is a magic string, a version, a Python dict that describes the array,
// and the elements. A `.npz` archive is a zip file with a member `NAME.npy` for each array.
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
// The dict is parsed as the literal that NumPy writes, and never evaluated; nor is a pickle ever opened.
#include "runtime/runtime.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

// Single arrays

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a '<' is taken for the host's byte order");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, HEADER_ALIGNMENT = 64, LONGEST_DICT = 1 << 20 };

typedef struct {
  const char *code;
  SairElement element;
  bool is_unsigned;
} Dtype;

// NumPy saves `bfloat16` as "V2", but loads that as opaque bytes, so we write "u2" instead.
static const Dtype dtypes[] = {
    {"b1", SAIR_BOOL, false}, {"i1", SAIR_I8, false},    {"i2", SAIR_I16, false},  {"i4", SAIR_I32, false},
    {"i8", SAIR_I64, false},  {"u1", SAIR_I8, true},     {"u2", SAIR_I16, true},   {"u4", SAIR_I32, true},
    {"u8", SAIR_I64, true},   {"f2", SAIR_F16, false},   {"f4", SAIR_F32, false},  {"f8", SAIR_F64, false},
    {"c8", SAIR_C64, false},  {"c16", SAIR_C128, false}, {"V2", SAIR_BF16, false},
};

typedef struct {
  const char *at; // In the dict.
  char descr[32];
  bool has_order, has_shape, is_fortran;
  SairArray array;
} NpyParser;

static bool accept(NpyParser *parser, const char *token) {
  while (isspace((unsigned char)*parser->at)) parser->at++;
  if (strncmp(parser->at, token, strlen(token)) != 0) return false;
  parser->at += strlen(token);
  return true;
}

static bool parse_string(NpyParser *parser, char *out, size_t room) {
  if (!accept(parser, "'") && !accept(parser, "\"")) return false;
  const char *end = strchr(parser->at, parser->at[-1]);
  if (!end) return false;
  snprintf(out, room, "%.*s", (int)(end - parser->at), parser->at);
  parser->at = end + 1;
  return true;
}

// Counts the sizes past the largest rank too, for the message.
static bool parse_shape(NpyParser *parser) {
  SairArray *array = &parser->array;
  if (!accept(parser, "(")) return false;
  for (array->rank = 0; !accept(parser, ")"); array->rank++) {
    if (!isdigit((unsigned char)*parser->at)) return false;
    char *end;
    int64_t size = strtoll(parser->at, &end, 10);
    if (array->rank < SAIR_MAX_RANK) array->sizes[array->rank] = size;
    parser->at = end;
    accept(parser, "L"); // From Python 2.
    if (!accept(parser, ",") && *parser->at != ')') return false;
  }
  return parser->has_shape = true;
}

static bool parse_entry(NpyParser *parser) {
  char key[32];
  if (!parse_string(parser, key, sizeof key) || !accept(parser, ":")) return false;
  if (strcmp(key, "descr") == 0) return parse_string(parser, parser->descr, sizeof parser->descr);
  if (strcmp(key, "shape") == 0) return parse_shape(parser);
  if (strcmp(key, "fortran_order") != 0) return false;
  parser->is_fortran = accept(parser, "True");
  return parser->has_order = parser->is_fortran || accept(parser, "False");
}

static bool parse_dict(NpyParser *parser) {
  if (!accept(parser, "{")) return false;
  while (!accept(parser, "}"))
    if (!parse_entry(parser) || (!accept(parser, ",") && *parser->at != '}')) return false;
  return *parser->descr && parser->has_order && parser->has_shape;
}

static bool resolve_dtype(NpyParser *parser) {
  const char *code = parser->descr + (strchr("<>|=", *parser->descr) != NULL);
  for (const Dtype *dtype = dtypes; dtype < dtypes + COUNT_OF(dtypes); dtype++) {
    if (strcmp(code, dtype->code) != 0) continue;
    parser->array.element = dtype->element;
    parser->array.is_unsigned = dtype->is_unsigned;
    parser->array.may_be_bf16 = dtype->element == SAIR_I16 && dtype->is_unsigned;
    return true;
  }
  return false;
}

static bool interpret_dict(NpyParser *parser, Location loc, SairError **error) {
  if (!parse_dict(parser))
    return fail_at(error, loc,
                   *parser->at == '[' ? "the array holds records; expected booleans, integers or floats"
                                      : "the NumPy header is damaged");
  if (!resolve_dtype(parser)) {
    if (strchr(parser->descr, 'O'))
      return fail_at(error, loc, "the array holds Python objects, which are never loaded");
    for (char *at = parser->descr; *at; at++) *at = isprint((unsigned char)*at) ? *at : '?';
    return fail_at(
        error, loc,
        "the array has dtype '%s'; expected booleans, integers or floats of up to 64 bits, or complex numbers",
        parser->descr);
  }
  if (parser->array.rank > SAIR_MAX_RANK)
    return fail_at(error, loc, "the array has %d dimensions; the limit is %d", parser->array.rank, SAIR_MAX_RANK);
  return array_bytes(&parser->array) >= 0 || fail_at(error, loc, "the array's size overflows");
}

static bool read_bytes(FILE *stream, void *bytes, size_t size, Location loc, SairError **error) {
  if (fread(bytes, 1, size, stream) == size) return true;
  if (!ferror(stream)) return fail_at(error, loc, "the NumPy file ends too soon");
  return fail_at(error, loc, "cannot read this file: %m");
}

static bool read_header(FILE *stream, NpyParser *parser, Location loc, SairError **error) {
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
  parser->at = dict;
  bool understood = read_bytes(stream, dict, length, loc, error) && interpret_dict(parser, loc, error);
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

// Reads the `size` bytes of `stream`, or all of them if `size` is negative. `name` is for messages.
static bool npy_read(FILE *stream, int64_t size, const char *name, SairArray *array, SairError **error) {
  Location loc = IN_FILE(name);
  NpyParser parser = {0};
  if (!read_header(stream, &parser, loc, error)) return false;
  SairArray *loaded = &parser.array;
  int64_t bytes = array_bytes(loaded);
  if (size >= 0 && bytes > size)
    return fail_at(error, loc, "the NumPy file ends too soon: %s takes %" PRId64 " bytes",
                   array_type_label(loaded).chars, bytes);
  if (!sair_array_allocate(loaded, error)) return false;
  if (!read_bytes(stream, loaded->data, bytes, loc, error)) {
    free(loaded->allocated);
    return false;
  }
  if (*parser.descr == '>') swap_bytes(loaded->data, bytes, element_bytes(element_of_part(loaded->element)));
  if (parser.is_fortran) set_column_major(loaded);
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

// What precedes the elements of an array in row-major order.
typedef struct {
  char bytes[512];
  size_t size;
} NpyHeader;

static NpyHeader npy_header(const SairArray *array) {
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

// Archives

static const char extension[] = ".npy";
// Every member is dated 1 January 1980, as in NumPy, so that equal arrays give equal files.
enum { FIRST_DOS_DATE = 1 << 5 | 1 };

static ssize_t read_zip_file(void *file, char *bytes, size_t size) {
  zip_int64_t count = zip_fread(file, bytes, size);
  if (count < 0) errno = EIO;
  return count;
}

// libzip checks a member's CRC only on reading past its end.
static bool read_to_end(FILE *stream) {
  char rest[512];
  while (!feof(stream) && !ferror(stream) && fread(rest, 1, sizeof rest, stream)) continue;
  return !ferror(stream);
}

static bool read_member(zip_file_t *file, int64_t size, const char *label, SairArray *array, SairError **error) {
  FILE *stream = fopencookie(file, "r", (cookie_io_functions_t){.read = read_zip_file});
  if (!stream) return fail_out_of_memory(error);
  SairError *refusal = NULL;
  bool loaded = npy_read(stream, size, label, array, &refusal) && read_to_end(stream);
  if (ferror(stream)) {
    fail_at(error, IN_FILE(label), "the archive is damaged: %s", zip_file_strerror(file));
  } else if (error && refusal) {
    *error = refusal;
    refusal = NULL;
  }
  sair_error_free(refusal);
  fclose(stream);
  return loaded;
}

static char *name_without_extension(const char *name) {
  const char *dot = strrchr(name, '.');
  return strndup(name, dot && strcmp(dot, extension) == 0 ? (size_t)(dot - name) : strlen(name));
}

static bool load_member(zip_t *archive, const char *path, int64_t index, SairMember *member, SairError **error) {
  zip_stat_t status;
  zip_file_t *file = zip_stat_index(archive, index, 0, &status) == 0 ? zip_fopen_index(archive, index, 0) : NULL;
  if (!file) return fail_at(error, IN_FILE(path), "cannot read this archive: %s", zip_strerror(archive));
  char label[PATH_MAX];
  snprintf(label, sizeof label, "%s(%s)", path, status.name);
  member->name = name_without_extension(status.name);
  bool loaded =
      member->name ? read_member(file, (int64_t)status.size, label, &member->array, error) : fail_out_of_memory(error);
  zip_fclose(file);
  return loaded;
}

static zip_t *open_archive(const char *path, SairError **error) {
  int code;
  zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
  if (archive) return archive;
  zip_error_t reason;
  zip_error_init_with_code(&reason, code);
  fail_at(error, IN_FILE(path), "cannot read this as a NumPy .npz archive: %s", zip_error_strerror(&reason));
  zip_error_fini(&reason);
  return NULL;
}

static void member_free(SairMember *member) {
  free(member->name);
  free(member->array.allocated);
  *member = (SairMember){0};
}

// Appending to a zip file can repeat a name. As in NumPy, the later member then replaces the first one.
static bool load_members(zip_t *archive, const char *path, SairMember *members, int64_t count, SairError **error) {
  bool loaded = true;
  for (int64_t i = 0; loaded && i < count; i++) {
    int64_t first = zip_name_locate(archive, zip_get_name(archive, i, 0), 0);
    SairMember *member = &members[first < 0 ? i : first];
    member_free(member);
    loaded = load_member(archive, path, i, member, error);
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++)
    if (members[i].name) members[kept++] = members[i];
  members[kept] = (SairMember){0};
  return loaded;
}

SairMember *sair_archive_load(const char *path, SairError **error) {
  zip_t *archive = open_archive(path, error);
  if (!archive) return NULL;
  int64_t count = zip_get_num_entries(archive, 0);
  SairMember *members = calloc(count + 1, sizeof *members);
  bool loaded = members ? load_members(archive, path, members, count, error) : fail_out_of_memory(error);
  zip_discard(archive);
  if (loaded) return members;
  sair_archive_free(members);
  return NULL;
}

void sair_archive_free(SairMember *members) {
  for (SairMember *member = members; member && member->name; member++) member_free(member);
  free(members);
}

// libzip reads a member's bytes only when the archive is closed, so they are kept here until then.
typedef struct {
  NpyHeader header;
  SairArray row_major;
} MemberContents;

static bool add_member(zip_t *archive, const SairMember *member, MemberContents *contents) {
  SairArray *array = &contents->row_major;
  *array = member->array;
  array->allocated = NULL;
  if (!array_is_row_major(array) && !sair_array_clone(&member->array, array, NULL)) return false;
  contents->header = npy_header(array);
  zip_buffer_fragment_t parts[] = {{(zip_uint8_t *)contents->header.bytes, contents->header.size},
                                   {array->data, array_bytes(array)}};
  char *name;
  if (asprintf(&name, "%s%s", member->name, extension) < 0) return false;
  zip_source_t *source = zip_source_buffer_fragment(archive, parts, parts[1].length ? 2 : 1, 0);
  int64_t index = source ? zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS | ZIP_FL_OVERWRITE) : -1;
  free(name);
  if (index < 0) zip_source_free(source);
  // Deflating floats takes thirty times as long, and saves little.
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, FIRST_DOS_DATE, 0) == 0;
}

// Builds the archive in `buffer`. All that can go wrong is a lack of memory.
static bool build_archive(zip_source_t *buffer, const SairMember *members, int count) {
  zip_t *archive = zip_open_from_source(buffer, ZIP_TRUNCATE, NULL);
  if (!archive) return false;
  zip_source_keep(buffer);
  MemberContents *contents = calloc(count, sizeof *contents);
  bool built = contents;
  for (int i = 0; built && i < count; i++) built = add_member(archive, &members[i], &contents[i]);
  built = built && zip_close(archive) == 0;
  if (!built) zip_discard(archive);
  for (int i = 0; contents && i < count; i++) free(contents[i].row_major.allocated);
  free(contents);
  return built;
}

static bool write_buffer(OutputFile *file, zip_source_t *buffer, SairError **error) {
  char bytes[1 << 16];
  zip_int64_t count;
  while ((count = zip_source_read(buffer, bytes, sizeof bytes)) > 0)
    if (!output_write(file, bytes, count, error)) return false;
  return count == 0 || fail_out_of_memory(error);
}

static bool write_archive(OutputFile *file, const SairMember *members, int count, SairError **error) {
  zip_source_t *buffer = zip_source_buffer_create(NULL, 0, 0, NULL);
  bool built = buffer && build_archive(buffer, members, count) && zip_source_open(buffer) == 0;
  bool written = built ? write_buffer(file, buffer, error) : fail_out_of_memory(error);
  zip_source_free(buffer);
  return written;
}

bool sair_archive_save(const char *path, const SairMember *members, SairError **error) {
  static const char empty_archive[22] = "PK\5\6"; // libzip would write nothing.
  int count = 0;
  for (; members[count].name; count++) {
    if (!array_check(&members[count].array, error)) return false;
    if (strlen(members[count].name) + strlen(extension) > UINT16_MAX)
      return fail_at(error, IN_FILE(path), "the name '%.40s...' is too long for an archive", members[count].name);
  }
  if (!count) return sair_file_save(path, empty_archive, sizeof empty_archive, error);
  OutputFile file;
  bool saved =
      output_open(&file, path, error) && write_archive(&file, members, count, error) && output_commit(&file, error);
  output_close(&file);
  return saved;
}
