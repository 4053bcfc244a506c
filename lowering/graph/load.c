// The work that a module does once, at load: every node that depends on constants alone. This file finds those nodes,
// and calls their groups from the load function.
//   W2[k, n] = W[n, k] · scale[n];   Y[i, n] += X[i, k] · W2[k, n]      →      W2 is a global, computed at load
#include "lowering/graph/emit.h"
#include "lowering/graph/steps.h"

#include <math.h>
#include <stdlib.h>

// Which nodes run at load

enum {
  MAX_GROWTH = 2,         // A result may be this many times as large as its sources,
  FEW_ELEMENTS = 1 << 14, // and have this many elements more.
};

// A node that makes much of little, as a broadcast or a mask does, runs at each call: its result would cost more memory
// than it saves time.
static bool may_run_at_load(const Graph *graph, const GraphNode *node) {
  for (int loop = 0; loop < node->loop_count; loop++)
    if (node->extents[loop]->count) return false;
  VEC_EACH (operand, node->operands)
    if (!access_is_static(operand->access) || (operand->role == ROLE_OUTPUT && operand->array->result)) return false;
  double sources = 0;
  FOR_EACH_READ (operand, node) {
    if (operand->scalar ? !value_is(operand->scalar, OP_CONSTANT) : operand->array && !operand->array->is_constant)
      return false;
    sources += operand->array ? access_elements(operand->access) : 0;
  }
  return node_points(node, node_parallel_loops(node)) <= MAX_GROWTH * sources + FEW_ELEMENTS &&
         (graph->always_runs || !node_may_fault(node));
}

// All writers of an array run at load, or none does. That is decided when `node` is the last of them.
static void settle_writers(GraphArray *array, const GraphNode *node, const Map *able) {
  if (VEC_LAST(array->writers) != node) return;
  VEC_EACH (writer, array->writers)
    if (!map_get(able, *writer)) return;
  VEC_EACH (writer, array->writers) (*writer)->runs_at_load = true;
  array->is_constant = true;
}

static bool shares_an_output(const GraphNode *node) {
  for (int i = 0; node->output_count > 1 && i < node->output_count; i++)
    if (node->operands.items[i].array->writers.count > 1) return true;
  return false;
}

void find_constants(Graph *graph) {
  if (graph->constant_elements < LEAST_LOADED_ELEMENTS) return;
  Map able = {.arena = graph->arena};
  VEC_EACH (entry, graph->nodes) {
    GraphNode *node = *entry;
    if (!shares_an_output(node) && may_run_at_load(graph, node)) map_put(&able, node, node);
    for (int i = 0; i < node->output_count; i++) settle_writers(node->operands.items[i].array, node, &able);
  }
}

// In which order

// A group that runs at load. Groups that pass arrays to each other form a chain, and keep their order.
typedef struct LoadStep {
  NodeGroup *group;
  struct LoadStep *same; // The union-find link; null in the step that stands for its chain.
  double elements;       // The largest output of any node in the chain.
} LoadStep;

static LoadStep *chain_root(LoadStep *step) {
  for (; step->same; step = step->same)
    if (step->same->same) step->same = step->same->same;
  return step;
}

static void join_chains(LoadStep *a, LoadStep *b) {
  a = chain_root(a);
  b = chain_root(b);
  if (a == b) return;
  b->same = a;
  a->elements = fmax(a->elements, b->elements);
}

// A weight and its packed form are both in memory for a moment, and the packed form may be larger. So the chains of the
// largest weights go first, before the others have grown.
static int compare_steps(const void *left, const void *right) {
  LoadStep *a = *(LoadStep *const *)left, *b = *(LoadStep *const *)right;
  const LoadStep *first = chain_root(a), *second = chain_root(b);
  if (first == second) return a->group->position - b->group->position;
  if (first->elements != second->elements) return first->elements > second->elements ? -1 : 1;
  return first->group->position - second->group->position;
}

void call_at_load(ModuleEmitter *emitter, Graph *graph) {
  VEC(LoadStep *) steps = {0};
  Map last_steps = {.arena = graph->arena};
  VEC_EACH (group, graph->groups) {
    if (!group_runs_at_load(*group)) continue;
    LoadStep *step = ARENA_COPY(graph->arena, LoadStep, &(LoadStep){.group = *group}, 1);
    VEC_PUSH(graph->arena, &steps, step);
    VEC_EACH (node, (*group)->nodes)
      step->elements = fmax(step->elements, node_points(*node, node_parallel_loops(*node)));
    VEC_EACH (node, (*group)->nodes)
      VEC_EACH (operand, (*node)->operands) {
        if (!operand->array || operand->array->constant) continue;
        if (map_get(&last_steps, operand->array)) join_chains(map_get(&last_steps, operand->array), step);
        map_put(&last_steps, operand->array, step);
      }
  }
  if (!steps.count) return;
  qsort((void *)steps.items, steps.count, sizeof *steps.items, compare_steps);
  Context *context = emitter->context;
  if (!emitter->load) {
    emitter->load = add_private_function(emitter, MARK_AT_LOAD, graph->call->loc);
    op_set_attr(context, emitter->load, "sym_name", new_symbol_name(emitter, "load"));
  }
  EmitScope scope =
      scope_create(graph, emitter, builder_at_end(context, op_body(emitter->load), graph->call->loc), NULL);
  VEC_EACH (step, steps) call_group(&scope, (*step)->group);
}
