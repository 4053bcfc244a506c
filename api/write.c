// Compiling ahead of time: a file of code, and its C header. The module is compiled once for each processor that is
// named, and the file holds all those versions.
#include "api/job.h"
#include "api/pipeline.h"

#include <string.h>

typedef struct {
  const SairProgram *program;
  Compilation compilation;
  bool wants_header;
  FilePieces code;
  Text header;
} WriteRequest;

static bool choose_format(const char *path, CodeFormat *format, SairError **error) {
  static const char *const extensions[] = {[CODE_OBJECT] = ".o",
                                           [CODE_SHARED_LIBRARY] = ".so",
                                           [CODE_ASSEMBLY] = ".s",
                                           [CODE_LLVM_TEXT] = ".ll",
                                           [CODE_LLVM_BITCODE] = ".bc"};
  const char *extension = strrchr(path, '.');
  for (int i = 0; extension && i < COUNT_OF(extensions); i++) {
    *format = (CodeFormat)i;
    if (strcmp(extension, extensions[i]) == 0) return true;
  }
  return fail_at(error, IN_FILE(path), "the name does not say what to write; expected .o, .so, .s, .ll or .bc");
}

static bool check_prefix(const char *prefix, SairError **error) {
  static const char letters[] = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  if (!prefix || (!prefix[strspn(prefix, letters)] && !strspn(prefix, "0123456789"))) return true;
  return fail_at(error, NOWHERE, "the prefix '%s' cannot start a name in C; expected letters, digits and '_'", prefix);
}

typedef VEC(Compilation) CompilationList;

// Keeps the versions in order, with the most features first. Of processors with equal features, the first one named
// serves all.
static void add_version(Arena *arena, CompilationList *versions, const Compilation *c) {
  uint32_t features = c->codegen.target.features;
  VEC_EACH (other, *versions)
    if (other->codegen.target.features == features) return;
  VEC_PUSH(arena, versions, *c);
  for (Compilation *at = &VEC_LAST(*versions); at > versions->items && at[-1].codegen.target.features < features;
       at--) {
    at[0] = at[-1];
    at[-1] = *c;
  }
}

static bool begin_versions(Context *context, const WriteRequest *writing, CompilationList *versions) {
  const char *cpus = writing->compilation.options.cpu;
  char *rest = cpus ? arena_printf(context->arena, "%s", cpus) : NULL;
  do {
    Compilation c = writing->compilation;
    c.options.cpu = strsep(&rest, ",");
    if (!compilation_begin_with(&c, context, writing->program)) return false;
    add_version(context->arena, versions, &c);
  } while (rest);
  return true;
}

static bool compile_files(Context *context, void *data) {
  WriteRequest *writing = data;
  CompilationList versions = {0};
  if (!begin_versions(context, writing, &versions)) return false;
  Op **modules = ARENA_NEW(context->arena, Op *, versions.count);
  CodegenOptions *options = ARENA_NEW(context->arena, CodegenOptions, versions.count);
  for (int i = 0; i < versions.count; i++) {
    Compilation *c = &versions.items[i];
    int warnings = context->diags->count;
    if (!compilation_import(c) || !compilation_schedule(c) || !compilation_lower(c)) return false;
    if (i) context->diags->count = warnings; // The first version has given the warnings.
    modules[i] = c->module;
    options[i] = c->codegen;
  }
  writing->header.arena = context->arena;
  if (writing->wants_header) codegen_header(context, modules[0], options->prefix, &writing->header);
  return codegen_emit_versions(context, modules, options, versions.count, &writing->code);
}

static bool write_draft(OutputFile *file, const char *path, const FilePiece *pieces, int count, SairError **error) {
  bool is_written = output_open(file, path, error);
  for (int i = 0; is_written && i < count; i++) is_written = output_write(file, pieces[i].bytes, pieces[i].size, error);
  return is_written;
}

static bool check_apart(const OutputFile *code, const OutputFile *header, SairError **error) {
  return !outputs_collide(code, header) ||
         fail_at(error, IN_FILE(header->path), "this file cannot hold both the code and the header; name another");
}

// Neither file is replaced unless both could be written.
static bool save_files(const WriteRequest *writing, const char *path, const char *header_path, SairError **error) {
  OutputFile code = {0}, header = {0};
  bool saved = write_draft(&code, path, writing->code.items, writing->code.count, error);
  if (saved && header_path)
    saved = write_draft(&header, header_path, &(FilePiece){writing->header.chars, writing->header.size}, 1, error) &&
            check_apart(&code, &header, error) && output_commit(&header, error);
  saved = saved && output_commit(&code, error);
  output_close(&code);
  output_close(&header);
  return saved;
}

bool sair_program_write(const SairProgram *program, const SairOptions *options, const char *path,
                        const char *header_path, SairError **error) {
  WriteRequest writing = {.program = program, .wants_header = header_path != NULL};
  if (!choose_format(path, &writing.compilation.codegen.format, error) ||
      !compilation_configure(&writing.compilation, program, options, error) ||
      !check_prefix(writing.compilation.options.prefix, error))
    return false;
  writing.compilation.codegen.prefix = writing.compilation.options.prefix;
  Arena *arena = job_run_and_keep(compile_files, &writing, options, error);
  bool saved = arena && save_files(&writing, path, header_path, error);
  arena_destroy(arena);
  return saved;
}
