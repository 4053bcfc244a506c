// Inlines producers into their readers, so that no array lies between them.
//   T[j, i] = X[i, j];   Y[a, b] = exp(T[a + 1, b])      →      Y[a, b] = exp(X[b, a + 1])
// A move costs its reader nothing, so it is inlined wherever subscripts can express it. The fuser decides about other
// maps.
#include "lowering/graph/steps.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum { MAX_BODY_OPS = 96, MAX_OPERANDS = 32 };

// Moves

static bool inline_move(Graph *graph, GraphNode *reader, int index) {
  const GraphOperand *operand = &reader->operands.items[index];
  const GraphNode *move = operand->role == ROLE_ELEMENT ? array_producer(operand->array, NULL) : NULL;
  const GraphOperand *sources = move && node_move_source(move) ? translate_operands(graph, reader, index, *move) : NULL;
  if (sources) node_set_operand(reader, index, sources[node_yielded(move, 0)->index]);
  return sources;
}

void inline_moves(Graph *graph) {
  VEC_EACH (node, graph->nodes) {
    node_drop_unused_outputs(graph, *node);
    for (int i = (*node)->output_count; i < (*node)->operands.count; i++) inline_move(graph, *node, i);
    node_canonicalize(graph, *node);
  }
  graph_refresh(graph);
}

// Other maps

static int count_ops(const GraphNode *node) {
  int count = 0;
  WALK_OPS (op, node->body) count++;
  return count;
}

// Whether `reader` is the only reader of the operand's array, and takes each element exactly once.
static bool reads_once(const GraphNode *reader, const GraphOperand *operand) {
  return operand->array->read_count == 1 && !operand->array->result && access_is_plain(reader, operand->access) &&
         access_loops(operand->access) == node_loops(reader);
}

// Three kinds of map are inlined only if each element is read once. A map that may fault must run at all its points. A
// move that is still here changes a layout on purpose. A map of strips must stay within its strip.
static bool may_inline(const GraphNode *reader, const GraphOperand *operand, const GraphNode *map) {
  if (map->reduced || map->output_count != 1 || map->runs_at_load != reader->runs_at_load) return false;
  const GraphOperand *stripped = node_strip_operand(map);
  if (stripped && (stripped->array->strips->rows || reader->reduced || node_strip_operand(reader))) return false;
  if (reader->operands.count + map->operands.count > MAX_OPERANDS || count_ops(reader) + count_ops(map) > MAX_BODY_OPS)
    return false;
  return reads_once(reader, operand) || (!stripped && !node_move_source(map) && !node_may_fault(map));
}

static Inlining describe_inlining(const GraphNode *reader, const GraphOperand *operand, const GraphNode *map) {
  const GraphArray *array = operand->array;
  Inlining inlining = {.elements = node_points(map, node_loops(map)),
                       .evaluations = node_points(reader, node_loops(reader)),
                       .element_bytes = type_bytes(array->element),
                       .work = op_work(map->body),
                       .is_stored_anyway = array->read_count > 1 || array->result};
  // A reduction's register tile loads an element once for all the points that share it.
  inlining.loads = reader->reduced ? fmin(inlining.evaluations, inlining.elements) : inlining.evaluations;
  FOR_EACH_READ (source, map) {
    if (source->role != ROLE_ELEMENT || access_loops(source->access) != node_loops(map)) continue;
    inlining.source_bytes += lane_bytes(type_bytes(source->array->element));
    // Left alone, the map could join the loops that compute this source, and the source would never be stored.
    inlining.is_stored_anyway |= source->array->writers.count && inlining.evaluations > inlining.elements;
  }
  return inlining;
}

static bool inline_map(Graph *graph, GraphNode *reader, int index) {
  const GraphOperand *operand = &reader->operands.items[index];
  GraphArray *array = operand->array;
  GraphNode *map = operand->role == ROLE_ELEMENT ? array_producer(array, NULL) : NULL;
  if (!map || !may_inline(reader, operand, map)) return false;
  Inlining inlining = describe_inlining(reader, operand, map);
  if (!fusion_pays(price_inlining(graph->machine, &inlining))) return false;
  const GraphOperand *operands = translate_operands(graph, reader, index, *map);
  if (!operands) return false;
  if (node_move_source(reader)) { // A profile should name the op that does the work.
    reader->name = map->name;
    reader->loc = map->loc;
  }
  Map copies = {.arena = graph->arena};
  for (int i = 1; i < map->operands.count; i++)
    map_put(&copies, node_argument(map, i), node_add_operand(graph, reader, operands[i], node_argument(map, i)->type));
  Builder b = builder_at_start(graph->context, op_body(reader->body), map->loc);
  FOR_EACH_OP (op, op_body(map->body))
    if (op->next) build_clone(&b, op, &copies);
  value_replace_uses(node_argument(reader, index), value_copy(&copies, node_yielded(map, 0)));
  node_canonicalize(graph, reader);
  if (!array->read_count && !array->result) node_erase(map);
  return true;
}

// Readers go first, so that each body is copied once, and both sides of a diamond are inlined before its top.
void inline_maps(Graph *graph) {
  for (int at = graph->nodes.count - 1; at >= 0; at--) {
    GraphNode *node = graph->nodes.items[at];
    for (int i = node_first_input(node); !node->is_erased && i < node->operands.count;)
      i = inline_map(graph, node, i) ? node_first_input(node) : i + 1;
  }
  graph_refresh(graph);
}
