// `sair_program_prepare`. Importing a graph packs its weights, and depends on no call. So the imported module can take
// the place of the program's own, whose weights are then freed.
#include "api/job.h"
#include "api/pipeline.h"

#include <string.h>

static void note_blob(Blob *blob, void *found) { *(Blob **)found = blob; }

static bool has_weights(const SairProgram *program) {
  Blob *found = NULL;
  visit_blobs(program->module, note_blob, (void *)&found);
  return found;
}

static void destroy_arena(void *arena) { arena_destroy(arena); }

// The new context extends the old one, which keeps only its types, attributes and signatures.
static bool prepare(Context *context, void *data) {
  Compilation *c = data;
  SairProgram *program = c->consumed;
  if (!compilation_begin_with(c, context, program) || !compilation_import(c)) return false;
  if (!c->is_final) return true;
  context_hold_only(context, c->module);
  program_give_up(program);
  arena_on_destroy(context->arena, destroy_arena, program->context->arena);
  program->context = context;
  program->module = c->module;
  program->warnings = *context->diags;
  program->is_imported = true;
  program->is_relaxed = !c->codegen.machine.strict_fp;
  program->is_unchecked = !c->codegen.machine.check_bounds;
  return true;
}

bool sair_program_prepare(SairProgram *program, const SairOptions *options, SairError **error) {
  Compilation c = {.consumed = program};
  if (!compilation_configure(&c, program, options, error)) return false;
  if (c.options.interpret || program->is_notation || program->is_imported) return true;
  if (program->module && !has_weights(program)) return true;
  const char *comma = c.options.cpu ? strrchr(c.options.cpu, ',') : NULL;
  if (comma) c.options.cpu = comma + 1; // Several processors share one layout, that of the last.
  Arena *arena = job_run_and_keep(prepare, &c, NULL, error);
  if (!c.is_final) arena_destroy(arena);
  return arena;
}
