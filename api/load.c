// Loads a program: reads a file, or takes bytes from memory, and gives them to the front end that they are for. A
// program keeps no file open and no page mapped, so what becomes of the file afterwards changes nothing.
#include "api/job.h"
#include "api/program.h"
#include "codegen/codegen.h"
#include "sair/analysis/analysis.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 16 << 20 }; // The caller may cancel between two reads.
enum { IR_VERSION_TAG = 8 };    // A model's first byte, which starts no text.
enum { LARGE_TEXT_BYTES = 1 << 20, KEPT_DIGITS = 128 };

typedef struct {
  Source source;
  BlobRef *file;      // The bytes of `source`, if they were read from a file.
  const char *folder; // That file's folder, or null.
  const SairMember *weights;
  SairProgram *program;
} ProgramLoad;

#define TOO_LONG "the program is longer than the limit of %d GiB"

bool source_check_size(const Source *source, SairError **error) {
  return source->size <= MAX_TEXT_BYTES || fail_at(error, IN_FILE(source->name), TOO_LONG, MAX_TEXT_BYTES >> 30);
}

static bool is_model(const ProgramLoad *loading, const Source *source) {
  const char *extension = loading->folder ? strrchr(source->name, '.') : NULL;
  return (extension && !strcasecmp(extension, ".onnx")) || (source->size && source->text[0] == IR_VERSION_TAG);
}

// Only the first byte of `source` need have been read.
static bool check_size(Context *context, const ProgramLoad *loading, const Source *source) {
  Location loc = {.source = ARENA_COPY(context->arena, Source, &(Source){.name = source->name}, 1)};
  if (!is_model(loading, source))
    return source->size <= MAX_TEXT_BYTES || diag_error(context->diags, loc, TOO_LONG, MAX_TEXT_BYTES >> 30);
  return source->size <= MAX_MODEL_BYTES ||
         diag_error(context->diags, loc, "a model's file cannot be longer than 2 GiB; save it with external data");
}

// Files

static void close_file(void *descriptor) { close(*(int *)descriptor); }

// Returns how many bytes it read, which is `size` unless the file ends, or -1.
static ssize_t read_up_to(Arena *arena, int descriptor, char *bytes, size_t size) {
  size_t done = 0;
  for (ssize_t count = 1; count && done < size; done += max_int(count, 0)) {
    if (cancel_is_requested()) arena_escape(arena, ESCAPE_CANCELLED);
    count = read(descriptor, bytes + done, min_int((int64_t)(size - done), READ_BYTES));
    if (count < 0 && errno != EINTR) return -1;
  }
  return (ssize_t)done;
}

static bool cannot_read(Context *context, const char *path) {
  return diag_error(context->diags, NOWHERE, "cannot read '%s': %s", path, strerror(errno));
}

// A pipe does not tell its length, so the room is doubled until some is left over.
static bool read_contents(Context *context, ProgramLoad *loading, int descriptor) {
  Source *source = &loading->source;
  struct stat status;
  char first = 0;
  if (fstat(descriptor, &status) != 0) return cannot_read(context, source->name);
  bool has_length = S_ISREG(status.st_mode) && status.st_size && pread(descriptor, &first, 1, 0) == 1;
  if (has_length && !check_size(context, loading, &(Source){source->name, &first, status.st_size})) return false;
  for (size_t room = has_length ? status.st_size : 1 << 16;; room *= 2) {
    BlobRef *larger = blob_create(context->arena, room);
    if (loading->file) {
      memcpy(larger->blob->bytes, source->text, source->size);
      blob_release(loading->file);
    }
    loading->file = larger;
    source->text = larger->blob->bytes;
    ssize_t count = read_up_to(context->arena, descriptor, larger->blob->bytes + source->size, room - source->size);
    if (count < 0) return cannot_read(context, source->name);
    source->size += count;
    if (has_length || source->size < room) return true;
    if (!check_size(context, loading, source)) return false;
  }
}

static bool read_file(Context *context, ProgramLoad *loading) {
  const char *path = loading->source.name, *slash = strrchr(path, '/');
  loading->folder = slash ? arena_printf(context->arena, "%.*s", (int)max_int(slash - path, 1), path) : ".";
  Arena *scratch = arena_child(context->arena);
  int *descriptor = ARENA_COPY(scratch, int, &(int){-1}, 1);
  arena_on_destroy(scratch, close_file, descriptor);
  *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
  bool is_read = *descriptor >= 0 ? read_contents(context, loading, *descriptor) : cannot_read(context, path);
  arena_destroy(scratch);
  return is_read;
}

// Models

static Op *read_model(Context *context, ProgramLoad *loading, Map weights) {
  const Source *source = &loading->source;
  NodeNames *nodes = ARENA_NEW(context->arena, NodeNames, 1);
  *nodes = (NodeNames){.source = {source->name, "", 0}, .text.arena = context->arena};
  loading->program->source = &nodes->source;
  loading->program->has_weights_apart = true;
  BlobRef *given = loading->file;
  if (!given || given->blob->size != source->size) {
    loading->file = blob_create(context->arena, source->size);
    if (source->size) memcpy(loading->file->blob->bytes, source->text, source->size);
    if (given) blob_release(given);
  }
  ModelFile model = {source->name,        c_name_for_file(context->arena, source->name),
                     loading->file->blob, loading->folder,
                     .weights = weights,  .unsigned_weights.arena = context->arena};
  model.data_files = &loading->program->weight_files;
  for (const SairMember *member = loading->weights; member && member->name; member++) {
    VEC_PUSH(context->arena, &model.weight_names, member->name);
    if (member->array.is_unsigned) map_put(&model.unsigned_weights, intern_string(context, member->name), member);
  }
  return parse_onnx(context, &model, nodes);
}

// Texts

Op *source_parse(Context *context, const Source *source, ParseOptions options) {
  return source_is_notation(context, source) ? parse_notation(context, source, options)
                                             : parse_module(context, source, options);
}

// Copies the text, which messages quote. They never quote far into a string of digits, so in a large text such lines
// are cut short.
static void keep_text(Arena *arena, Source *source) {
  char *kept = ARENA_NEW(arena, char, source->size + 1); // What is not written takes no memory.
  size_t size = 0;
  for (const char *at = source->text, *end = at + source->size; at < end;) {
    const char *digits = source->size < LARGE_TEXT_BYTES ? NULL : memmem(at, end - at, "\"0x", strlen("\"0x"));
    const char *close = digits ? memchr(digits + 1, '"', end - digits - 1) : NULL, *stop = close ? close : end;
    bool is_cut = close && close - digits > 2 * LARGE_CONSTANT_BYTES && !memchr(digits, '\n', close - digits);
    size_t count = (is_cut ? digits + KEPT_DIGITS : stop) - at;
    memcpy(kept + size, at, count);
    size += count;
    for (at = stop; is_cut && at < end && *at != '\n' && *at != '\r';) at++;
  }
  *source = (Source){source->name, kept, size};
}

static Op *read_text(Context *context, ProgramLoad *loading, Map weights) {
  SairProgram *program = loading->program;
  Source *source = ARENA_COPY(context->arena, Source, &loading->source, 1);
  program->source = source;
  program->is_notation = source_is_notation(context, source);
  Location loc;
  const char *beside = program->is_notation || weights.count ? NULL : source_weights_file(context, source, &loc);
  if (beside && !weights_load(context, loading->folder, beside, loc, &weights)) return NULL;
  if (beside)
    VEC_PUSH(context->arena, &program->weight_files, arena_printf(context->arena, "%s/%s", loading->folder, beside));
  Op *module = source_parse(context, source, (ParseOptions){.keeps_callees = true, .weights = &weights});
  if (!module) return NULL; // The messages quote the text, so its bytes are not released.
  program->has_weights_apart = weights.count;
  // A text that comes with weights was generated, so messages name the model's nodes rather than its lines.
  const Source *nodes = loading->weights ? locate_at_nodes(context, source, module) : NULL;
  if (nodes) program->source = nodes;
  keep_text(context->arena, source);
  program->is_as_given = !nodes && !weights.count && source->size == loading->source.size;
  return module;
}

// Programs

static bool load(Context *context, void *data) {
  ProgramLoad *loading = data;
  loading->program = ARENA_NEW(context->arena, SairProgram, 1);
  loading->source.name = arena_printf(context->arena, "%s", loading->source.name);
  Map weights = {.arena = context->arena};
  if (!(loading->source.text ? check_size(context, loading, &loading->source) : read_file(context, loading)) ||
      !weights_take(context, loading->weights, &weights))
    return false;
  Op *module = (is_model(loading, &loading->source) ? read_model : read_text)(context, loading, weights);
  if (module && loading->file) blob_release(loading->file);
  loading->program->warnings = *context->diags;
  if (!module || !verify_module(context, module)) return false;
  program_adopt(loading->program, context, module);
  context_hold_only(context, module);
  return true;
}

static SairProgram *run_loading(ProgramLoad loading, SairError **error) {
  return job_run_and_keep(load, &loading, NULL, error) ? loading.program : NULL;
}

SairProgram *sair_program_load(const char *path, SairError **error) {
  return run_loading((ProgramLoad){.source.name = path}, error);
}

SairProgram *sair_program_parse_with(const char *name, const char *bytes, size_t size, const SairMember *weights,
                                     SairError **error) {
  return run_loading((ProgramLoad){{name ? name : "<text>", bytes ? bytes : "", size}, .weights = weights}, error);
}

SairProgram *sair_program_parse(const char *name, const char *text, size_t size, SairError **error) {
  return sair_program_parse_with(name, text, size, NULL, error);
}

const char *sair_program_text(const SairProgram *program, size_t *size) {
  *size = program->is_as_given ? program->source->size : 0;
  return program->is_as_given ? program->source->text : NULL;
}

const char *sair_program_weight_file(const SairProgram *program, int index) {
  return index >= 0 && index < program->weight_files.count ? program->weight_files.items[index] : NULL;
}
