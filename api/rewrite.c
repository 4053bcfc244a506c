// Text to text, through passes of the caller's choice.
#include "api/job.h"
#include "api/pipeline.h"
#include "lowering/passes.h"
#include "runtime/room.h"

typedef struct {
  const SairRewrite *request;
  Source source;
  Compilation compilation;
  char *text;
} Rewriting;

static bool rewrite_text(Context *context, void *data) {
  Rewriting *rewriting = data;
  const SairRewrite *request = rewriting->request;
  Compilation *c = &rewriting->compilation;
  ParseOptions options = {request->allow_unregistered, request->begin, request->end,
                          .entry = c->entry ? c->entry->signature.name : NULL};
  if (!compilation_begin(c, context, source_read(context, &rewriting->source, options))) return false;
  // The notation stands for Sair, and its loops are only the way there.
  if (source_is_notation(context, &rewriting->source)) {
    if (!compilation_import(c)) return false;
    clean_up(context, c->module);
  }
  for (int i = 0; i < request->pass_count; i++)
    if (!compilation_run(c, request->passes[i])) return false;
  Text text = {.arena = context->arena};
  print_module(context, &text, c->module, request->print_generic);
  return job_export_text(context, &text, &rewriting->text);
}

static bool check_part(const SairRewrite *rewrite, SairError **error) {
  size_t end = rewrite->end ? rewrite->end : rewrite->size;
  return (rewrite->begin <= end && end <= rewrite->size) ||
         fail_at(error, NOWHERE, "bytes %zu to %zu are no part of a text of %zu", rewrite->begin, end, rewrite->size);
}

char *sair_rewrite(const SairRewrite *rewrite, const SairOptions *options, SairError **error) {
  if (!room_check(rewrite->reserved, sizeof rewrite->reserved, "SairRewrite", error)) return NULL;
  Rewriting rewriting = {rewrite, .source = {rewrite->name ? rewrite->name : "<text>", rewrite->text, rewrite->size}};
  if (!source_check_size(&rewriting.source, error) || !check_part(rewrite, error)) return NULL;
  SairProgram *program = NULL; // Only to say which function the options speak of.
  if (options && (options->entry || options->typical)) {
    program = sair_program_parse(rewrite->name, rewrite->text, rewrite->size, error);
    if (!program) return NULL;
  }
  if (compilation_configure(&rewriting.compilation, program, options, error))
    job_run(rewrite_text, &rewriting, options, error);
  sair_program_free(program);
  return rewriting.text;
}
