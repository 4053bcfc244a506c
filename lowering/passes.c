// The passes that span several folders, each as the list of its steps.
#include "lowering/passes.h"

#include "lowering/graph/graph.h"
#include "lowering/pipeline/pipeline.h"
#include "lowering/prepare/prepare.h"
#include "lowering/raise/raise.h"
#include "lowering/recurrences/recurrences.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/schedule.h"

static bool needs_import(const Op *module) {
  WALK_OPS (op, module)
    if (op->kind >= OP_LINALG_GENERIC || op_mentions_tensor(op)) return true;
  return false;
}

// Subgraphs of ops on tensors become graphs, and the other tensors get buffers, generously. Without a machine, no
// graphs are formed.
static bool import_buffers(Context *context, Arena *scratch, Op *module, const Machine *machine) {
  if (!needs_import(module)) return true;
  if (!import_gml_st(context, module)) return false;
  lower_affine(context, scratch, module);
  shorten_lifetimes(scratch, module);
  mark_local_buffers(context, scratch, module);
  if (!decompose_tensor_ops(context, scratch, module)) return false;
  GraphList graphs = machine ? read_graphs(context, scratch, module, machine) : (GraphList){0};
  rematerialize_cheap_tensors(context, scratch, module);
  if (!bufferize(context, scratch, module)) return false;
  emit_graphs(context, scratch, module, graphs);
  return true;
}

bool lower_complex(Context *context, Op *module) {
  if (!module_has_complex(module)) return true;
  cut_into_stages(context, module);
  Arena *scratch = arena_child(context->arena);
  expand_complex_splats(context, scratch, module);
  bool lowered = import_buffers(context, scratch, module, NULL) && split_complex(context, scratch, module);
  arena_destroy(scratch);
  return lowered;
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
    separate_windows(context, module, machine);
    unroll_taps_of_stencils(context, module);
    normalize_loops(context, module, options);
    unroll_short_axes(context, module, machine);
    fold_totals_into_rows(context, module, machine);
    sink_scatter_inputs(context, module);
    tabulate_columns(context, module);
    restructure_recurrences(context, module, machine);
    if (is_relaxed) block_totals(context, scratch, module, NULL);
    OpList plain_loops = is_structured ? form_programs(context, scratch, module) : (OpList){0};
    if (is_relaxed) block_totals(context, scratch, module, &plain_loops);
    raise_loops(context, module, machine);
  }
  arena_destroy(scratch);
  return imported;
}

bool schedule_auto(Context *context, Op *module, const ScheduleOptions *options) {
  Map sizes = spread_typical_sizes(context, module, options->typical_sizes);
  choose_alternatives(context, module, &sizes);
  clean_up(context, module); // Sizes that are equal become one value.
  narrow_integers(context, module);
  survey_calls(context, module);
  ScheduleOptions spread = *options;
  spread.typical_sizes = &sizes;
  OpList chosen = choose_pipelines(context, module, &spread);
  if (!schedule_programs(context, module, &spread)) return false;
  dissolve_refused(context, chosen);
  if (chosen.count) remove_dead_code(context, module); // Users read and edit the result.
  return true;
}
