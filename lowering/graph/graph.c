// The life of a graph, from top to bottom: it is read, rewritten by a fixed list of steps, and emitted. No step depends
// on the sizes of a call, and each takes time linear in the graph.
#include "lowering/graph/graph.h"

#include "lowering/graph/emit.h"
#include "lowering/graph/read.h"
#include "lowering/graph/steps.h"

// A graph with fewer groups is emitted in place. There a pipeline may still fuse its groups, and they can read
// arguments at any strides.
enum { LEAST_CALLED_GROUPS = 8 };

GraphList read_graphs(Context *context, Arena *scratch, Op *module, const Machine *machine) {
  GraphList graphs = {0};
  int public_count = 0;
  FOR_EACH_OP (func, op_body(module))
    public_count += func->kind == OP_FUNC && !func_is_external(func) && symbol_is_public(func);
  FOR_EACH_OP (func, op_body(module)) {
    TensorSubgraphList subgraphs =
        func->kind == OP_FUNC ? find_subgraphs(context, scratch, func) : (TensorSubgraphList){0};
    VEC_EACH (subgraph, subgraphs) {
      Graph graph = {context, scratch, .machine = machine};
      graph.always_runs =
          public_count == 1 && symbol_is_public(func) && (*subgraph)->ops.items[0]->block == op_body(func);
      VEC_PUSH(scratch, &graphs, ARENA_COPY(scratch, Graph, &graph, 1));
      graph_read(VEC_LAST(graphs), *subgraph);
    }
  }
  return graphs;
}

static void rewrite(Graph *graph) {
  inline_moves(graph);
  factor_scales(graph);
  find_constants(graph);
  factor_zero_points(graph);
  inline_maps(graph);
  simplify_requantizations(graph);
  defer_divisions(graph);
  choose_layouts(graph);
  pack_words(graph);
  apply_winograd(graph);
  pack_panels(graph);
  share_tables(graph);
  inline_maps(graph);
  simplify_requantizations(graph);
  tabulate_requantizations(graph);
  place_parts(graph);
  form_groups(graph);
  make_softmaxes_online(graph);
  fuse_windows(graph);
  plan_storage(graph);
}

// Replaces the placeholder by the groups that run at each call.
static void emit_graph_call(ModuleEmitter *emitter, Graph *graph) {
  EmitScope scope = scope_create(graph, emitter, builder_before(emitter->context, graph->call), NULL);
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
    const GraphArray *array = *entry;
    if (!array->result || array->base != array) continue;
    Value *result = op_result(graph->call, array->result->index), *memory = map_get(&scope.memrefs, array);
    memory->name = result->name;
    value_replace_uses(result, memory);
  }
  op_erase(graph->call);
}

void emit_graphs(Context *context, Arena *scratch, Op *module, GraphList graphs) {
  if (!graphs.count) return;
  ModuleEmitter emitter = {
      context, scratch, module, module_symbols(scratch, module), {.arena = scratch}, {.arena = scratch}, NULL};
  VEC_EACH (graph, graphs) {
    rewrite(*graph);
    call_at_load(&emitter, *graph);
    emit_graph_call(&emitter, *graph);
  }
}
