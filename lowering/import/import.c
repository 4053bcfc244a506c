// From linalg, tensors and `affine` to Sair. Tensors get buffers first, generously; programs then keep in memory only
// what outlives them, so that one mechanism fuses ops on tensors and ops on memrefs.
#include "lowering/import/import.h"

#include "lowering/passes.h"

static bool needs_import(const Op *module) {
  WALK_OPS (op, module)
    if (op->kind >= OP_LINALG_GENERIC || op_mentions_tensor(op)) return true;
  return false;
}

static bool import_module(Context *context, Arena *scratch, Op *module) {
  lower_affine(context, scratch, module);
  shorten_lifetimes(scratch, module);
  mark_local_buffers(context, scratch, module);
  if (!decompose_tensor_ops(context, scratch, module)) return false;
  remake_cheap_tensors(context, scratch, module);
  if (!bufferize(context, scratch, module)) return false;
  form_programs(context, scratch, module);
  return true;
}

bool import_structured(Context *context, Op *module) {
  if (!needs_import(module)) return true;
  Arena *scratch = arena_child(context->arena);
  bool imported = import_gml_st(context, module) && import_module(context, scratch, module);
  arena_destroy(scratch);
  return imported;
}
