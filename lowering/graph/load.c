// A weight and what is made of it are both in memory for a moment, and what is made may be larger. So the largest go
// first, before the others have grown.
#include "lowering/graph/load.h"

#include "lowering/graph/functions.h"
#include "sair/dialects/dialects.h"

#include <math.h>
#include <stdlib.h>

// Groups that pass arrays to each other make a chain, and keep their order.
typedef struct Step {
  Group *group;
  struct Step *same; // Null in the one that stands for its chain.
  double elements;   // The most that a node of the chain writes.
} Step;

static Step *chain_of(Step *step) {
  for (; step->same; step = step->same)
    if (step->same->same) step->same = step->same->same;
  return step;
}

static void join_chains(Step *a, Step *b) {
  a = chain_of(a);
  b = chain_of(b);
  if (a == b) return;
  b->same = a;
  a->elements = fmax(a->elements, b->elements);
}

static int compare_steps(const void *left, const void *right) {
  Step *a = *(Step *const *)left, *b = *(Step *const *)right;
  const Step *first = chain_of(a), *second = chain_of(b);
  if (first == second) return a->group->position - b->group->position;
  if (first->elements != second->elements) return first->elements > second->elements ? -1 : 1;
  return first->group->position - second->group->position;
}

void call_at_load(Linker *linker, Graph *graph) {
  VEC(Step *) steps = {0};
  Map touchers = {.arena = graph->arena};
  VEC_EACH (group, graph->groups) {
    if (!group_runs_at_load(*group)) continue;
    Step *step = ARENA_COPY(graph->arena, Step, &(Step){.group = *group}, 1);
    VEC_PUSH(graph->arena, &steps, step);
    VEC_EACH (node, (*group)->nodes)
      step->elements = fmax(step->elements, node_points(*node, node_parallel_loops(*node)));
    VEC_EACH (node, (*group)->nodes)
      VEC_EACH (operand, (*node)->operands) {
        if (!operand->array || operand->array->constant) continue;
        if (map_get(&touchers, operand->array)) join_chains(map_get(&touchers, operand->array), step);
        map_put(&touchers, operand->array, step);
      }
  }
  if (!steps.count) return;
  qsort((void *)steps.items, steps.count, sizeof *steps.items, compare_steps);
  Context *context = linker->context;
  if (!linker->load) {
    linker->load = linker_add_function(linker, MARK_AT_LOAD, graph->call->loc);
    op_set_attr(context, linker->load, "sym_name", linker_name(linker, "load"));
  }
  Scope scope = scope_create(graph, linker, builder_at_end(context, op_body(linker->load), graph->call->loc), NULL);
  VEC_EACH (step, steps) call_group(&scope, (*step)->group);
}
