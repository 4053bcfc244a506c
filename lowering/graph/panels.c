// Packs the constant operand of a product at load. The columns are cut into panels as wide as a register tile, and a
// panel holds all that one column of tiles reads, in that order.
//   Y[i, n] += X[i, k] · W[n, k]      →      P[p, k, c] = W[16·p + c, k];      Y[i, p, c] += X[i, k] · P[p, k, c]
// The width depends on the machine alone, and the rows of a tile are still the scheduler's choice. So one layout
// serves every version of a kernel, from one row to thousands.
#include "lowering/graph/factors.h"
#include "lowering/graph/steps.h"
#include "sair/support/support.h"

enum { LEAST_PACKED_ELEMENTS = 256, MOST_TILE_ROWS = 8 };

typedef struct {
  Graph *graph;
  GraphNodeList nodes;
  Map packed; // The arrays so far, by what they hold.
} Packer;

// The loads for each multiply-add of the largest tile that is so many registers wide.
static double loads_per_product(const Machine *machine, int64_t registers) {
  int64_t rows = min_int((machine->vector_registers - registers - 1) / registers, MOST_TILE_ROWS);
  return 1 / (double)rows + 1 / (double)registers;
}

int64_t panel_width(const Graph *graph, const Type *accumulator, int64_t columns) {
  const Machine *machine = graph->machine;
  int64_t lanes = graph_lanes(graph, accumulator);
  int64_t usual = machine->vector_registers / 8;
  for (int64_t registers = usual; registers > 1; registers--)
    if (columns % (registers * lanes) == 0) return registers * lanes;
  bool may_widen = columns % ((usual + 1) * lanes) == 0 &&
                   loads_per_product(machine, usual + 1) <= loads_per_product(machine, usual);
  return (usual + may_widen) * lanes;
}

// The loop along which the output is contiguous, or -1.
static int column_loop(const GraphNode *node) {
  GraphAccess output = node_output(node)->access;
  int loop = output.rank ? subscript_loop(node, &output.dims[output.rank - 1]) : -1;
  return loop >= 0 && !node->extents[loop]->count ? loop : -1;
}

// Whether the input is a constant that has the columns, and which a packed copy would not repeat.
static bool is_weights(const GraphNode *node, const Operand *input, int columns) {
  LoopSet loops = access_loops(input->access);
  if (input->role != ROLE_ELEMENT || !input->array->is_constant || !(loops & loop_set(columns)) ||
      !(loops & node->reduced))
    return false;
  return operand_is_static(node, input) && node_points(node, loops) <= access_elements(input->access);
}

// A product: its weights meet another input that all columns share.
static bool wants_panels(const GraphNode *node, int columns) {
  bool has_weights = false, has_rows = false;
  for (int i = node_first_input(node); i < node->operands.count; i++) {
    const Operand *input = &node->operands.items[i];
    LoopSet loops = access_loops(input->access);
    has_weights |= is_weights(node, input, columns) && node_points(node, loops) >= LEAST_PACKED_ELEMENTS;
    has_rows |= input->role == ROLE_WHOLE || ((loops & node->reduced) && !(loops & loop_set(columns)));
  }
  return has_weights && has_rows;
}

// As a depthwise convolution has, once its channels go last.
static bool has_strided_weights(const GraphNode *node, int columns) {
  FOR_EACH_READ (input, node)
    if (is_weights(node, input, columns) && access_stride(input->access, columns) > 1) return true;
  return false;
}

// Layers that share their weights share the panels too.
static const void *packing_key(Context *context, const GraphNode *move) {
  const Operand *source = node_moved(move);
  GraphAccess from = source->access, to = node_output(move)->access;
  const void *parts[] = {source->array, INTERN_ARRAY(context, from.dims, from.rank),
                         INTERN_ARRAY(context, to.dims, to.rank)};
  return INTERN_ARRAY(context, parts, COUNT_OF(parts));
}

// The input that the scheduler orders the reduced loops by, if it may; else an access without loops.
static GraphAccess leading_access(const Graph *graph, const GraphNode *node) {
  if (graph->machine->strict_fp && type_is_float(node_output(node)->array->element)) return (GraphAccess){0};
  FOR_EACH_READ (input, node)
    if (input->role == ROLE_ELEMENT && !input->array->is_constant && !(node->reduced & ~access_loops(input->access)))
      return input->access;
  return (GraphAccess){0};
}

static void pack_input(Packer *p, GraphNode *node, int index, int columns) {
  Graph *graph = p->graph;
  Operand input = node->operands.items[index];
  LoopSet loops = access_loops(input.access) & ~loop_set(columns);
  int order[MAX_RANK], rank = 0;
  FOR_EACH_LOOP (loop, loops & ~node->reduced) order[rank++] = loop;
  GraphAccess leading = leading_access(graph, node);
  int first = rank;
  FOR_EACH_LOOP (loop, loops & node->reduced) {
    int at = rank++;
    for (; at > first && access_stride(leading, order[at - 1]) < access_stride(leading, loop); at--)
      order[at] = order[at - 1];
    order[at] = loop;
  }
  order[rank++] = columns;
  Operand panels = {ROLE_OUTPUT, .access = access_of_loops(graph, node, order, rank)};
  if (accesses_equal(panels.access, input.access)) return;
  panels.array = graph_add_array(graph, input.array->element, input.array->name);
  GraphNode *move = node_of_move(graph, node, panels, input);
  move->runs_at_load = panels.array->is_constant = true;
  const void *key = packing_key(graph->context, move);
  if (!map_get(&p->packed, key)) {
    map_put(&p->packed, key, panels.array);
    VEC_PUSH(graph->arena, &p->nodes, move);
  }
  node_set_operand(node, index, (Operand){ROLE_ELEMENT, map_get(&p->packed, key), .access = panels.access});
}

static void pack_node(Packer *p, GraphNode *node, int columns) {
  for (int i = node_first_input(node); i < node->operands.count; i++)
    if (is_weights(node, &node->operands.items[i], columns)) pack_input(p, node, i, columns);
  VEC_PUSH(p->graph->arena, &p->nodes, node);
}

// The columns that fill no panel go to a node of their own.
static void pack_product(Packer *p, GraphNode *node, int columns) {
  Graph *graph = p->graph;
  int64_t count = node->extents[columns]->factor;
  int64_t width = panel_width(graph, node_output(node)->array->element, count);
  int64_t left = count % width == 1 ? width + 1 : count % width;
  if (count - left < 2 * width || width == 1) {
    pack_node(p, node, columns);
    return;
  }
  GraphNode *rest = left ? node_clone(graph, node) : NULL;
  if (rest) {
    node_narrow_loop(graph, rest, columns, count - left, left);
    node_narrow_loop(graph, node, columns, 0, count - left);
  }
  pack_node(p, node, columns + node_split_loop(graph, node, columns, extent_of(graph->context, width)));
  if (rest) pack_node(p, rest, columns);
}

void pack_panels(Graph *graph) {
  if (graph->constant_elements < LEAST_LOADED_ELEMENTS) return;
  Packer p = {graph, .packed.arena = graph->arena};
  VEC_EACH (entry, graph->nodes) {
    GraphNode *node = *entry;
    int columns = node->reduced && !node->runs_at_load ? column_loop(node) : -1;
    if (columns >= 0 && wants_panels(node, columns))
      pack_product(&p, node, columns);
    else if (columns >= 0 && has_strided_weights(node, columns))
      pack_node(&p, node, columns);
    else
      VEC_PUSH(graph->arena, &p.nodes, node);
  }
  graph->nodes = p.nodes;
  graph_survey(graph);
}
