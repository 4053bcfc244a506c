#include "lowering/graph/passes.h"

#include "lowering/graph/functions.h"
#include "lowering/graph/load.h"
#include "lowering/graph/nests.h"
#include "lowering/graph/read.h"
#include "lowering/graph/steps.h"
#include "lowering/graph/workspace.h"

// Fewer groups stay in their function, where a pipeline may still join them, and arguments are read as they lie.
enum { LEAST_CALLED_GROUPS = 8 };

GraphList read_graphs(Context *context, Arena *scratch, Op *module, const Machine *machine) {
  GraphList graphs = {0};
  int public_count = 0;
  FOR_EACH_OP (func, op_body(module))
    public_count += func->kind == OP_FUNC && !func_is_external(func) && symbol_is_public(func);
  FOR_EACH_OP (func, op_body(module)) {
    StretchList stretches = func->kind == OP_FUNC ? find_stretches(context, scratch, func) : (StretchList){0};
    VEC_EACH (stretch, stretches) {
      Graph graph = {context, scratch, .machine = machine};
      graph.always_runs =
          public_count == 1 && symbol_is_public(func) && (*stretch)->ops.items[0]->block == op_body(func);
      VEC_PUSH(scratch, &graphs, ARENA_COPY(scratch, Graph, &graph, 1));
      graph_read(VEC_LAST(graphs), *stretch);
    }
  }
  return graphs;
}

static void rewrite(Graph *graph) {
  absorb_moves(graph);
  factor_scales(graph);
  find_constants(graph);
  factor_zero_points(graph);
  absorb_maps(graph);
  simplify_requantizations(graph);
  defer_divisions(graph);
  choose_layouts(graph);
  make_words(graph);
  minimize_filters(graph);
  pack_panels(graph);
  share_tables(graph);
  absorb_maps(graph);
  simplify_requantizations(graph);
  tabulate_requantizations(graph);
  place_parts(graph);
  form_groups(graph);
  run_long_softmaxes(graph);
  fuse_windows(graph);
  plan_storage(graph);
}

static void emit_run(Linker *linker, Graph *graph) {
  Scope scope = scope_create(graph, linker, builder_before(linker->context, graph->call), NULL);
  int count = 0;
  VEC_EACH (group, graph->groups) count += !group_runs_at_load(*group);
  Value *workspace = count >= LEAST_CALLED_GROUPS ? build_workspace(&scope) : NULL;
  VEC_EACH (group, graph->groups) {
    if (group_runs_at_load(*group)) continue;
    if (count >= LEAST_CALLED_GROUPS)
      call_group(&scope, *group);
    else
      emit_group(&scope, *group);
  }
  if (workspace) build_simple(&scope.b, OP_DEALLOC, &workspace, 1, NULL);
  VEC_EACH (entry, graph->arrays) {
    const Array *array = *entry;
    if (!array->result || array->home != array) continue;
    Value *result = op_result(graph->call, array->result->index), *memory = map_get(&scope.memrefs, array);
    memory->name = result->name;
    value_replace_uses(result, memory);
  }
  op_erase(graph->call);
}

void emit_graphs(Context *context, Arena *scratch, Op *module, GraphList graphs) {
  if (!graphs.count) return;
  Linker linker = {context, scratch, module, module_symbols(scratch, module), {.arena = scratch}, {.arena = scratch},
                   NULL};
  VEC_EACH (graph, graphs) {
    rewrite(*graph);
    call_at_load(&linker, *graph);
    emit_run(&linker, *graph);
  }
}
