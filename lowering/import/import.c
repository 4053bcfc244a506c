// From linalg, tensors and `affine` to Sair. Stretches of ops on tensors become graphs, and the other tensors get
// buffers, generously. Programs then keep in memory only what outlives them.
#include "lowering/import/import.h"

#include "lowering/graph/passes.h"
#include "lowering/passes.h"
#include "lowering/pipeline/taps.h"
#include "lowering/prepare/prepare.h"
#include "lowering/raise/raise.h"
#include "lowering/recurrences/recurrences.h"

static bool needs_import(const Op *module) {
  WALK_OPS (op, module)
    if (op->kind >= OP_LINALG_GENERIC || op_mentions_tensor(op)) return true;
  return false;
}

bool import_buffers(Context *context, Arena *scratch, Op *module, const Machine *machine) {
  if (!needs_import(module)) return true;
  if (!import_gml_st(context, module)) return false;
  lower_affine(context, scratch, module);
  shorten_lifetimes(scratch, module);
  mark_local_buffers(context, scratch, module);
  if (!decompose_tensor_ops(context, scratch, module)) return false;
  GraphList graphs = machine ? read_graphs(context, scratch, module, machine) : (GraphList){0};
  remake_cheap_tensors(context, scratch, module);
  if (!bufferize(context, scratch, module)) return false;
  emit_graphs(context, scratch, module, graphs);
  return true;
}

bool import_structured(Context *context, Op *module, const ScheduleOptions *options) {
  const Machine *machine = &options->machine;
  Arena *scratch = arena_child(context->arena);
  bool is_structured = needs_import(module), is_relaxed = !machine->strict_fp;
  bool imported = import_buffers(context, scratch, module, machine);
  if (imported) {
    GraphList graphs = read_statement_graphs(context, scratch, module, machine);
    emit_graphs(context, scratch, module, graphs);
    is_structured |= graphs.count;
    unroll_taps_of_stencils(context, module);
    normalize_loops(context, module, options);
    unroll_short_axes(context, module);
    sink_scatter_inputs(context, module);
    tabulate_columns(context, module);
    restructure_recurrences(context, module, machine);
    if (is_relaxed) block_totals(context, scratch, module, NULL);
    OpList plain_loops = is_structured ? form_programs(context, scratch, module) : (OpList){0};
    if (is_relaxed) block_totals(context, scratch, module, &plain_loops);
    raise_loops(context, module);
  }
  arena_destroy(scratch);
  return imported;
}
