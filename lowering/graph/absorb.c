// Puts a producer in the place of the operand that reads it.
//   T[j, i] = X[i, j];   Y[a, b] = exp(T[a + 1, b])      →      Y[a, b] = exp(X[b, a + 1])
// A move costs its reader nothing, so every reader takes it. The fuser decides about any other map.
#include "lowering/graph/absorb.h"

#include "lowering/fuser/fuser.h"
#include "lowering/graph/factors.h"
#include "lowering/graph/steps.h"
#include "lowering/graph/strips.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum { MAX_BODY_OPS = 96, MAX_OPERANDS = 32 };

// Adds `step` times `term`. False if a subscript cannot say that.
static bool add_multiple(Context *context, Subscript *sum, const Subscript *term, int64_t step) {
  if (term->shift && (sum->shift || !(sum->shift = extent_product(context, term->shift, &(Extent){.factor = step}))))
    return false;
  FOR_EACH_LOOP (loop, subscript_loops(term))
    if ((sum->steps[loop] = dynamic_sum(sum->steps[loop], dynamic_product(term->steps[loop], step))) == DYNAMIC)
      return false;
  return (sum->offset = dynamic_sum(sum->offset, dynamic_product(term->offset, step))) != DYNAMIC;
}

// Says an operand of the producer in the loops of the reader, whose access has the shape of the producer's output.
static bool translate(Graph *graph, const GraphNode *producer, GraphAccess read, Operand *operand) {
  Subscript dims[MAX_RANK];
  GraphAccess written = node_output(producer)->access;
  for (int i = 0; i < operand->access.rank; i++) {
    const Subscript *dim = &operand->access.dims[i];
    dims[i] = (Subscript){dim->size, dim->shift, dim->offset, {0}};
    for (int own = 0; own < written.rank; own++) {
      int64_t step = dim->steps[subscript_loop(producer, &written.dims[own])];
      if (step && !add_multiple(graph->context, &dims[i], &read.dims[own], step)) return false;
    }
  }
  operand->access = access_make(graph, dims, operand->access.rank);
  return true;
}

Operand *translate_operands(Graph *graph, GraphNode *reader, int index, GraphNode producer) {
  GraphNode cut = *reader;
  if (!operands_align(graph, &cut, index, &producer, 0)) return NULL;
  Operand *operands = ARENA_COPY(graph->arena, Operand, producer.operands.items, producer.operands.count);
  for (int i = 1; i < producer.operands.count; i++)
    if (!translate(graph, &producer, cut.operands.items[index].access, &operands[i])) return NULL;
  *reader = cut;
  return operands;
}

static bool absorb_move(Graph *graph, GraphNode *reader, int index) {
  const Operand *operand = &reader->operands.items[index];
  const GraphNode *move = operand->role == ROLE_ELEMENT ? array_producer(operand->array, NULL) : NULL;
  const Operand *sources = move && node_moved(move) ? translate_operands(graph, reader, index, *move) : NULL;
  if (sources) node_set_operand(reader, index, sources[node_yielded(move, 0)->index]);
  return sources;
}

void absorb_moves(Graph *graph) {
  VEC_EACH (node, graph->nodes) {
    node_drop_unused_outputs(graph, *node);
    for (int i = (*node)->output_count; i < (*node)->operands.count; i++) absorb_move(graph, *node, i);
    node_tidy(graph, *node);
  }
  graph_survey(graph);
}

static int count_ops(const GraphNode *node) {
  int count = 0;
  WALK_OPS (op, node->body) count++;
  return count;
}

// Whether the reader is the only one, and takes each element once.
static bool reads_once(const GraphNode *reader, const Operand *operand) {
  return operand->array->read_count == 1 && !operand->array->result && access_is_plain(reader, operand->access) &&
         access_loops(operand->access) == node_loops(reader);
}

// A map that may fault must run at all its points, and a move that remains is there to change a layout.
static bool may_absorb(const GraphNode *reader, const Operand *operand, const GraphNode *map) {
  if (map->reduced || map->output_count != 1 || map->runs_at_load != reader->runs_at_load) return false;
  const Operand *stripped = node_stripped_operand(map);
  if (stripped && (stripped->array->strips->rows || reader->reduced || node_stripped_operand(reader))) return false;
  if (reader->operands.count + map->operands.count > MAX_OPERANDS || count_ops(reader) + count_ops(map) > MAX_BODY_OPS)
    return false;
  return reads_once(reader, operand) || (!stripped && !node_moved(map) && !node_may_fault(map));
}

static Inlining describe_inlining(const GraphNode *reader, const Operand *operand, const GraphNode *map) {
  const Array *array = operand->array;
  Inlining inlining = {.elements = node_points(map, node_loops(map)),
                       .evaluations = node_points(reader, node_loops(reader)),
                       .element_bytes = type_bytes(array->element),
                       .work = op_work(map->body),
                       .is_stored_anyway = array->read_count > 1 || array->result};
  // The register tile of a reduction shares what its points have in common.
  inlining.loads = reader->reduced ? fmin(inlining.evaluations, inlining.elements) : inlining.evaluations;
  FOR_EACH_READ (source, map) {
    if (source->role != ROLE_ELEMENT || access_loops(source->access) != node_loops(map)) continue;
    inlining.source_bytes += lane_bytes(type_bytes(source->array->element));
    // The map could run in the loops that compute this source, and the source would then never be stored.
    inlining.is_stored_anyway |= source->array->writers.count && inlining.evaluations > inlining.elements;
  }
  return inlining;
}

static bool absorb_map(Graph *graph, GraphNode *reader, int index) {
  const Operand *operand = &reader->operands.items[index];
  Array *array = operand->array;
  GraphNode *map = operand->role == ROLE_ELEMENT ? array_producer(array, NULL) : NULL;
  if (!map || !may_absorb(reader, operand, map)) return false;
  Inlining inlining = describe_inlining(reader, operand, map);
  if (!fusion_pays(price_inlining(graph->machine, &inlining))) return false;
  const Operand *operands = translate_operands(graph, reader, index, *map);
  if (!operands) return false;
  if (node_moved(reader)) reader->name = map->name, reader->loc = map->loc;
  Map copies = {.arena = graph->arena};
  for (int i = 1; i < map->operands.count; i++)
    map_put(&copies, node_argument(map, i), node_add_operand(graph, reader, operands[i], node_argument(map, i)->type));
  Builder b = builder_at_start(graph->context, op_body(reader->body), map->loc);
  FOR_EACH_OP (op, op_body(map->body))
    if (op->next) build_clone(&b, op, &copies);
  value_replace_uses(node_argument(reader, index), value_copy(&copies, node_yielded(map, 0)));
  node_tidy(graph, reader);
  if (!array->read_count && !array->result) node_erase(map);
  return true;
}

// Readers go first, so that each body is copied once, and both sides of a diamond arrive before its top.
void absorb_maps(Graph *graph) {
  for (int at = graph->nodes.count - 1; at >= 0; at--) {
    GraphNode *node = graph->nodes.items[at];
    for (int i = node_first_input(node); !node->is_erased && i < node->operands.count;)
      i = absorb_map(graph, node, i) ? node_first_input(node) : i + 1;
  }
  graph_survey(graph);
}
