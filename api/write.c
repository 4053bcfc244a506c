// Compiling ahead of time: a file of code, and its C header.
#include "api/job.h"
#include "api/pipeline.h"
#include "runtime/output_file.h"

#include <string.h>

typedef struct {
  const SairProgram *program;
  Compilation compilation;
  bool wants_header;
  Text code, header;
} Writing;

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

static bool compile_files(Context *context, void *data) {
  Writing *writing = data;
  Compilation *c = &writing->compilation;
  if (!compilation_begin(c, context, program_read(context, writing->program)) || !compilation_import(c) ||
      !compilation_schedule(c) || !compilation_lower(c))
    return false;
  writing->code.arena = writing->header.arena = context->arena;
  if (writing->wants_header) codegen_header(context, c->module, &c->codegen.machine, &writing->header);
  return codegen_emit(context, c->module, &c->codegen, &writing->code);
}

static bool draft(OutputFile *file, const char *path, const Text *text, SairError **error) {
  return output_open(file, path, error) && output_write(file, text->chars, text->size, error);
}

static bool check_apart(const OutputFile *code, const OutputFile *header, SairError **error) {
  return !outputs_collide(code, header) ||
         fail_at(error, IN_FILE(header->path), "this file cannot hold both the code and the header; name another");
}

// Neither file is replaced unless both could be written.
static bool save_files(const Writing *writing, const char *path, const char *header_path, SairError **error) {
  OutputFile code = {0}, header = {0};
  bool saved = draft(&code, path, &writing->code, error);
  if (saved && header_path)
    saved = draft(&header, header_path, &writing->header, error) && check_apart(&code, &header, error) &&
            output_commit(&header, error);
  saved = saved && output_commit(&code, error);
  output_close(&code);
  output_close(&header);
  return saved;
}

bool sair_program_write(const SairProgram *program, const SairOptions *options, const char *path,
                        const char *header_path, SairError **error) {
  Writing writing = {.program = program, .wants_header = header_path != NULL};
  if (!choose_format(path, &writing.compilation.codegen.format, error) ||
      !compilation_configure(&writing.compilation, program, options, error))
    return false;
  Arena *arena = job_run_and_keep(compile_files, &writing, options, error);
  bool saved = arena && save_files(&writing, path, header_path, error);
  arena_destroy(arena);
  return saved;
}
