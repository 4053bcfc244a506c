// NumPy's `.npz` archives: zip files with a member `NAME.npy` for each array.
#include "runtime/array.h"
#include "runtime/error.h"
#include "runtime/npy.h"
#include "runtime/output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

static const char extension[] = ".npy";
enum {
  FIRST_DOS_DATE = 1 << 5 | 1
}; // 1 January 1980. As NumPy does, we date all members so: equal arrays give equal files.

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

// What a member is made of. libzip reads it only when the archive is closed.
typedef struct {
  NpyHeader header;
  SairArray row_major;
} Contents;

static bool add_member(zip_t *archive, const SairMember *member, Contents *contents) {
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
  Contents *contents = calloc(count, sizeof *contents);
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
