// Nobody sees how a temporary lies. A map that has absorbed a transposition would read along one loop and write along
// another, so it writes as it reads, and its readers take the transposition instead.
//   T[d, j] = K[j, d] · c;   S[i, j] += Q[i, d] · T[d, j]      →      T[j, d] = K[j, d] · c;   … T[j, d]
#include "lowering/graph/factors.h"
#include "lowering/graph/steps.h"

enum { MAX_READERS = 16 };

// The reads of one array.
typedef struct {
  Node *node;
  int operand;
} Read;
typedef VEC(Read) ReadList;

// The input that has all the loops of a map, if the others that do are contiguous along the same one; or null.
static const Operand *leading_input(const Node *map) {
  const Operand *leading = NULL;
  FOR_EACH_READ(input, map) {
    Access access = input->access;
    if (input->role != ROLE_ELEMENT || access_loops(access) != node_loops(map)) continue;
    if (!leading) leading = input;
    if (subscript_loops(&access.dims[access.rank - 1]) !=
        subscript_loops(&leading->access.dims[leading->access.rank - 1]))
      return NULL;
  }
  return leading;
}

// Fails if a later read would cut what an earlier one has settled.
static bool align_reads(Graph *graph, Node *producer, ReadList reads) {
  for (int round = 0; round < 2; round++)
    VEC_EACH (read, reads)
      if (read->node->operands.items[read->operand].role != ROLE_ELEMENT ||
          !operands_align(graph, read->node, read->operand, producer, 0))
        return false;
  VEC_EACH (read, reads)
    if (!accesses_have_one_shape(read->node->operands.items[read->operand].access, node_output(producer)->access))
      return false;
  return true;
}

static void permute(Graph *graph, Operand *operand, const int *order) {
  Subscript dims[MAX_RANK];
  for (int dim = 0; dim < operand->access.rank; dim++) dims[dim] = operand->access.dims[order[dim]];
  operand->access = access_make(graph, dims, operand->access.rank);
}

static void follow_input(Graph *graph, Node *map, ReadList reads) {
  Access written = node_output(map)->access, leading = leading_input(map)->access;
  if (subscript_loops(&written.dims[written.rank - 1]) & subscript_loops(&leading.dims[leading.rank - 1])) return;
  if (!align_reads(graph, map, reads) || !leading_input(map)) return;
  written = node_output(map)->access;
  leading = leading_input(map)->access;
  int order[MAX_RANK], count = 0;
  LoopSet placed = 0;
  for (int dim = 0; dim < leading.rank; dim++)
    for (int own = 0; own < written.rank; own++) {
      LoopSet loop = subscript_loops(&written.dims[own]) & subscript_loops(&leading.dims[dim]) & ~placed;
      if (loop) order[count++] = own;
      placed |= loop;
    }
  permute(graph, node_output(map), order);
  VEC_EACH (read, reads) permute(graph, &read->node->operands.items[read->operand], order);
}

void follow_layouts(Graph *graph) {
  Map reads = {.arena = graph->arena};
  VEC_EACH (node, graph->nodes)
    for (int i = (*node)->output_count; i < (*node)->operands.count; i++) {
      const Array *array = (*node)->operands.items[i].array;
      if (!array) continue;
      if (!map_get(&reads, array)) map_put(&reads, array, ARENA_NEW(graph->arena, ReadList, 1));
      VEC_PUSH(graph->arena, (ReadList *)map_get(&reads, array), (Read){*node, i});
    }
  VEC_EACH (entry, graph->nodes) {
    Node *map = *entry;
    const Array *array = node_output(map)->array;
    if (map->reduced || map->output_count > 1 || map->loop_count < 2 || map->runs_at_load || node_moved(map)) continue;
    if (array_producer(array, NULL) && !array->result && array->read_count && array->read_count <= MAX_READERS &&
        leading_input(map))
      follow_input(graph, map, *(ReadList *)map_get(&reads, array));
  }
}
