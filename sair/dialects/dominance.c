// Dominators by the iteration of Cooper, Harvey and Kennedy, over blocks in postorder. The tree is then numbered so
// that each subtree is an interval, and a query is two comparisons.
#include "sair/dialects/dominance.h"

typedef struct DominatorNode {
  const Block *block;
  struct DominatorNode *parent; // The immediate dominator; the entry is its own.
  VEC(struct DominatorNode *) predecessors;
  int next_successor, postorder;
  int first, size, next_child; // The interval of its subtree, and where its next child's starts.
} DominatorNode;

typedef VEC(DominatorNode *) DominatorNodeList;

struct Dominance {
  Map nodes; // Of the blocks that control reaches.
};

static DominatorNode *add_node(Arena *arena, Dominance *dominance, const Block *block) {
  DominatorNode *node = ARENA_COPY(arena, DominatorNode, (&(DominatorNode){.block = block, .size = 1}), 1);
  map_put(&dominance->nodes, block, node);
  return node;
}

static DominatorNodeList list_in_postorder(Arena *arena, Dominance *dominance, const Block *entry) {
  DominatorNodeList order = {0}, path = {0};
  VEC_PUSH(arena, &path, add_node(arena, dominance, entry));
  while (path.count) {
    DominatorNode *node = VEC_LAST(path);
    const Op *terminator = node->block->last;
    if (terminator && node->next_successor < terminator->successor_count) {
      const Block *successor = terminator->successors[node->next_successor++];
      if (!map_get(&dominance->nodes, successor)) VEC_PUSH(arena, &path, add_node(arena, dominance, successor));
    } else {
      node->postorder = order.count;
      VEC_PUSH(arena, &order, VEC_POP(&path));
    }
  }
  return order;
}

// The deepest predecessors come first, so that a long chain of branches to one block is climbed once.
static void link_predecessors(Arena *arena, const Dominance *dominance, DominatorNodeList order) {
  VEC_EACH (node, order)
    for (int i = 0; i < (*node)->next_successor; i++) {
      DominatorNode *successor = map_get(&dominance->nodes, (*node)->block->last->successors[i]);
      VEC_PUSH(arena, &successor->predecessors, *node);
    }
}

static DominatorNode *common_ancestor(DominatorNode *a, DominatorNode *b) {
  while (a != b)
    if (a->postorder < b->postorder)
      a = a->parent;
    else
      b = b->parent;
  return a;
}

static bool update_parent(DominatorNode *node) {
  DominatorNode *parent = NULL, *old = node->parent;
  VEC_EACH (predecessor, node->predecessors)
    if ((*predecessor)->parent) parent = parent ? common_ancestor(*predecessor, parent) : *predecessor;
  node->parent = parent;
  return parent != old;
}

Dominance *dominance_compute(Arena *arena, const Region *region) {
  Dominance *dominance = ARENA_COPY(arena, Dominance, &(Dominance){.nodes = {.arena = arena}}, 1);
  DominatorNodeList order = list_in_postorder(arena, dominance, region->first);
  link_predecessors(arena, dominance, order);
  DominatorNode *entry = VEC_POP(&order);
  entry->parent = entry;
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = order.count; i--;) changed |= update_parent(order.items[i]);
  }
  VEC_EACH (node, order) (*node)->parent->size += (*node)->size;
  for (int i = order.count; i--;) {
    DominatorNode *node = order.items[i];
    node->first = node->next_child = node->parent->next_child + 1;
    node->parent->next_child += node->size;
  }
  return dominance;
}

bool block_dominates(const Dominance *dominance, const Block *a, const Block *b) {
  const DominatorNode *above = map_get(&dominance->nodes, a), *below = map_get(&dominance->nodes, b);
  return above && (!below || (above->first <= below->first && below->first < above->first + above->size));
}
