// The order of the nodes: depth first in text order, each after what it uses and after every smaller `sequence`.
// The nodes that have a `sequence` are sorted once, and one cursor runs along them, so those edges cost linear time.
#include "sair/analysis/stages.h"
#include "sair/support/support.h"

#include <stdlib.h>

typedef enum { UNSEEN, ON_PATH, DONE } Progress;

typedef struct {
  Node *node;
  int next_operand; // Past the last, the node waits for smaller `sequence` numbers.
} Step;

typedef struct {
  Plan *plan;
  Progress *progress; // By the node's place in the text.
  VEC(Step) path;
  NodeList numbered; // Those with a `sequence`, in ascending order.
  int numbered_done;
  NodeList order;
} Walk;

static void cut_cycles(const Plan *plan) {
  IntList *edges = ARENA_NEW(plan->arena, IntList, plan->nodes.count);
  VEC_EACH (node, plan->nodes)
    FOR_EACH_OPERAND (read, *node) VEC_PUSH(plan->arena, &edges[(*node)->id], read_producer(read)->id);
  const int *components = components_number(plan->arena, edges, plan->nodes.count);
  VEC_EACH (node, plan->nodes) {
    if ((*node)->kind != OP_FBY) continue;
    Read *value = node_value(*node);
    value->is_cut =
        (*node)->op->kind == OP_MAP_REDUCE || components[(*node)->id] == components[read_producer(value)->id];
  }
}

static int compare_sequences(const void *left, const void *right) {
  const Node *a = *(Node *const *)left, *b = *(Node *const *)right;
  if (a->decisions.sequence != b->decisions.sequence) return a->decisions.sequence < b->decisions.sequence ? -1 : 1;
  return a->id - b->id;
}

// The inputs come first, then the dimensions, then the nodes with a smaller `sequence`. Null once all are done.
static Node *next_predecessor(Walk *walk, Step *step) {
  const Node *node = step->node;
  for (; step->next_operand < node->input_count + node->rank; step->next_operand++) {
    int i = step->next_operand;
    const Read *read = i < node->input_count ? &node->inputs[i] : &node->dims[i - node->input_count];
    if (!read->is_cut && walk->progress[read_producer(read)->id] != DONE) return read_producer(read);
  }
  for (; node->decisions.has_sequence; walk->numbered_done++) {
    Node *earliest = walk->numbered.items[walk->numbered_done];
    if (walk->progress[earliest->id] == DONE) continue;
    return earliest->decisions.sequence < node->decisions.sequence ? earliest : NULL;
  }
  return NULL;
}

// The path ends in a cycle back to `start`. Blames a node on it that waits for a smaller `sequence`.
static bool report_cycle(const Walk *walk, const Node *start) {
  const Node *awaited = start;
  for (const Step *step = &VEC_LAST(walk->path);; awaited = step->node, step--) {
    const Node *node = step->node;
    if (step->next_operand == node->input_count + node->rank) {
      NODE_ERROR(walk->plan, node, "%s is sequenced after %s, which needs it first", node_name(walk->plan, node),
                 node_name(walk->plan, awaited));
      return NODE_NOTE(walk->plan, awaited, "this has the smaller 'sequence'");
    }
    if (node == start) return NODE_ERROR(walk->plan, node, "%s is its own source", node_name(walk->plan, node));
  }
}

static void finish(Walk *walk, Node *node) {
  Plan *plan = walk->plan;
  walk->progress[node->id] = DONE;
  VEC_PUSH(plan->arena, &walk->order, node);
  if (node_computes(node)) {
    node->sequence = plan->sequence.count;
    VEC_PUSH(plan->arena, &plan->sequence, node);
    return;
  }
  node->sequence = -1;
  FOR_EACH_OPERAND (read, node)
    if (!read->is_cut && read_producer(read)->sequence > node->sequence) node->sequence = read_producer(read)->sequence;
}

static bool visit(Walk *walk, Node *root) {
  Node *next = walk->progress[root->id] == UNSEEN ? root : NULL;
  while (next) {
    if (walk->progress[next->id] == ON_PATH) return report_cycle(walk, next);
    walk->progress[next->id] = ON_PATH;
    VEC_PUSH(walk->plan->arena, &walk->path, (Step){next, 0});
    for (next = NULL; !next && walk->path.count;) {
      next = next_predecessor(walk, &VEC_LAST(walk->path));
      if (!next) finish(walk, VEC_POP(&walk->path).node);
    }
  }
  return true;
}

bool plan_order(Plan *plan) {
  cut_cycles(plan);
  Walk walk = {.plan = plan, .progress = ARENA_NEW(plan->arena, Progress, plan->nodes.count)};
  VEC_EACH (node, plan->nodes)
    if ((*node)->decisions.has_sequence) VEC_PUSH(plan->arena, &walk.numbered, *node);
  if (walk.numbered.count) qsort(walk.numbered.items, (size_t)walk.numbered.count, sizeof(Node *), compare_sequences);

  VEC_EACH (node, plan->nodes)
    if (node_computes(*node) && !visit(&walk, *node)) return false;
  VEC_EACH (node, plan->nodes)
    if (!visit(&walk, *node)) return false;
  plan->nodes = walk.order;
  for (int i = 0; i < plan->nodes.count; i++) plan->nodes.items[i]->id = i;
  return true;
}
