// Runs a `sair.program`: each group of nodes in turn, over its whole domain.
#include "runtime/interpreter/sair/values.h"

#include <stdlib.h>
#include <string.h>

static Walk result_domain(const Node *node) { return (Walk){node, 0, node->result_rank, 1}; }

static void run_node(Run *run, const Node *node) {
  // One that is not static has been replaced wherever it was used.
  if (node->kind == OP_PLACEHOLDER && node->results->type->kind == TYPE_DYN_RANGE) return;
  run->in->op = node->instruction->op;
  Walk walk = result_domain(node);
  Point point;
  FOR_EACH_POINT(run, &walk, &point) node_evaluate(run, node, &point);
}

// A turn is a list of integers: the group's clocks, the node's place in the group, and the point's positions.
typedef VEC(int64_t) Turns;

static int compare_turns(const void *left, const void *right, void *length) {
  const int64_t *a = left, *b = right;
  for (int i = 0; i < *(int *)length; i++)
    if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
  return 0;
}

static void add_turns(Run *run, const Group *group, int place, int rank, Turns *turns) {
  const Node *node = group->nodes.items[place];
  Walk walk = result_domain(node);
  Point point = {0};
  FOR_EACH_POINT(run, &walk, &point) {
    for (int i = 0; i < group->clock_count; i++) VEC_PUSH(run->arena, turns, point.positions[node->clocks[i]]);
    VEC_PUSH(run->arena, turns, place);
    for (int dim = 0; dim < rank; dim++) VEC_PUSH(run->arena, turns, point.positions[dim]);
  }
}

// At each step of a cycle, each of its nodes with effects runs over all that it has to do in that step.
static void take_turns(Run *run, const Group *group) {
  int rank = 0;
  VEC_EACH (node, group->nodes)
    if ((*node)->result_rank > rank) rank = (*node)->result_rank;
  Turns turns = {0};
  for (int place = 0; place < group->nodes.count; place++)
    if (group->nodes.items[place]->has_effects) add_turns(run, group, place, rank, &turns);
  int length = group->clock_count + 1 + rank;
  if (turns.count) qsort_r(turns.items, turns.count / length, length * sizeof(int64_t), compare_turns, &length);
  for (int start = 0; start < turns.count; start += length) {
    const int64_t *place = turns.items + start + group->clock_count;
    Point point;
    memcpy(point.positions, place + 1, rank * sizeof(int64_t));
    node_evaluate(run, group->nodes.items[*place], &point);
  }
}

static void run_group(Run *run, const Group *group) {
  if (group->clock_count) take_turns(run, group);
  // Nodes with effects go first, so that nothing else on their cycle demands their elements out of order.
  VEC_EACH (node, group->nodes)
    if ((*node)->has_effects) run_node(run, *node);
  VEC_EACH (node, group->nodes)
    if (!(*node)->has_effects) run_node(run, *node);
  VEC_EACH (node, group->nodes) node_finish(run, *node);
  VEC_EACH (node, group->last_read) node_release(run, *node);
}

static void run_program(Interpreter *in, const Instruction *self) {
  const Graph *graph = self->detail;
  Run run = run_begin(in, graph);
  run.results = self->results.items;
  VEC_EACH (group, graph->groups) run_group(&run, *group);
  run_end(&run);
}

Step *decode_sair(Decoder *decoder, Instruction *instruction) {
  if (instruction->op->kind != OP_PROGRAM) return NULL;
  instruction->detail = graph_build(decoder_interpreter(decoder), instruction->blocks[0]);
  return run_program;
}
