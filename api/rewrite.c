// `sair_rewrite`, which is behind `sair opt`: parses a text or clones a program, runs the passes that the caller chose,
// and prints the result.
#include "api/job.h"
#include "api/pipeline.h"
#include "sair/analysis/analysis.h"

#include <stdlib.h>

typedef struct {
  const SairRewrite *request;
  Source source;
  Compilation compilation;
  char *text;
} Rewriting;

static Op *read_module(Context *context, const Rewriting *rewriting) {
  const SairRewrite *request = rewriting->request;
  const FunctionInfo *entry = rewriting->compilation.entry;
  ParseOptions options = {request->allow_unregistered, request->begin, request->end,
                          .entry = entry ? entry->signature.name : NULL};
  Op *module = request->program ? program_clone(context, request->program, entry)
                                : source_parse(context, &rewriting->source, options);
  return module && verify_module(context, module) ? module : NULL;
}

static bool print_result(Context *context, Rewriting *rewriting) {
  const SairRewrite *request = rewriting->request;
  bool are_apart = request->separate_weights || (request->program && request->program->has_weights_apart);
  Resources resources = {.names.arena = context->arena};
  Text text = {.arena = context->arena};
  print_module_with(context, &text, rewriting->compilation.module,
                    (PrintOptions){request->print_generic, true, are_apart ? &resources : NULL});
  if (resources.list.count && request->weights_file) print_weights_file(&text, request->weights_file);
  if (!job_export_text(context, &text, &rewriting->text)) return false;
  if (request->weights) *request->weights = weights_export(context, &resources);
  return true;
}

static bool rewrite_text(Context *context, void *data) {
  Rewriting *rewriting = data;
  const SairRewrite *request = rewriting->request;
  Compilation *c = &rewriting->compilation;
  c->is_imported = request->program && request->program->is_imported;
  if (!compilation_begin(c, context, read_module(context, rewriting))) return false;
  // Index notation stands for Sair. The plain loops that its front end makes are only the way there, so they are
  // imported at once.
  if (request->program ? request->program->is_notation : source_is_notation(context, &rewriting->source)) {
    if (!compilation_import(c)) return false;
    clean_up(context, c->module);
  }
  for (int i = 0; i < request->pass_count; i++)
    if (!compilation_run(c, request->passes[i])) return false;
  return print_result(context, rewriting);
}

static bool check_part(const SairRewrite *rewrite, SairError **error) {
  size_t end = rewrite->end ? rewrite->end : rewrite->size;
  return (rewrite->begin <= end && end <= rewrite->size) ||
         fail_at(error, NOWHERE, "bytes %zu to %zu are no part of a text of %zu", rewrite->begin, end, rewrite->size);
}

char *sair_rewrite(const SairRewrite *rewrite, const SairOptions *options, SairError **error) {
  if (!reserved_check(rewrite->reserved, sizeof rewrite->reserved, "SairRewrite", error)) return NULL;
  Rewriting rewriting = {rewrite, .source = {rewrite->name ? rewrite->name : "<text>", rewrite->text, rewrite->size}};
  if (!source_check_size(&rewriting.source, error) || !check_part(rewrite, error)) return NULL;
  SairProgram *program = NULL; // Parsed only to find the function that the options speak of.
  if (!rewrite->program && options && (options->entry || options->typical)) {
    program = sair_program_parse(rewrite->name, rewrite->text, rewrite->size, error);
    if (!program) return NULL;
  }
  bool succeeded =
      compilation_configure(&rewriting.compilation, rewrite->program ? rewrite->program : program, options, error) &&
      job_run(rewrite_text, &rewriting, options, error);
  sair_program_free(program);
  if (!succeeded) free(rewriting.text);
  return succeeded ? rewriting.text : NULL;
}
