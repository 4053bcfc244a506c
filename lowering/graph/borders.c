// A pad is a fill and a copy until here. The fill shrinks to the border, and the array that is copied moves into its
// place, so that its producer writes it there. The parts of a concatenation move likewise.
//   A[x] = Σ …;   P[u] = 0;   P[1 + x] = A[x];   … A[x]      →      P[0] = P[n + 1] = 0;   P[1 + x] = Σ …;   … P[1 + x]
#include "lowering/graph/absorb.h"
#include "lowering/graph/derived.h"
#include "lowering/graph/factors.h"
#include "lowering/graph/steps.h"

enum { LEAST_SPARED_ELEMENTS = 2048 }; // Fewer are filled sooner than another node starts.

// Borders

// Whether the node writes every element between two corners, the first of which is known.
static bool writes_box(const GraphNode *node) {
  GraphAccess box = node_output(node)->access;
  LoopSet seen = 0;
  for (const Subscript *dim = box.dims; dim != box.dims + box.rank; dim++) {
    LoopSet loops = subscript_loops(dim);
    int loop = loops ? __builtin_ctz(loops) : 0;
    if (loops && ((loops & seen) || loops != loop_set(loop) || dim->steps[loop] != 1)) return false;
    if (dim->shift || dim->offset < 0) return false;
    seen |= loops;
  }
  return node->output_count == 1;
}

// Has a node that runs over all of dimension `dim` run over `count` elements, from `first + shift` on.
static void narrow_fill(Graph *graph, GraphNode *fill, int dim, int64_t first, const Extent *shift,
                        const Extent *count) {
  node_narrow_loop(graph, fill, dim, first, 1);
  fill->extents[dim] = count;
  GraphAccess *access = &node_output(fill)->access;
  Subscript *dims = ARENA_COPY(graph->arena, Subscript, access->dims, access->rank);
  dims[dim].shift = shift;
  access->dims = dims;
}

static void add_fill(Graph *graph, const GraphNode *side, GraphNodeList *nodes) {
  if (node_points(side, node_loops(side)) > 0)
    VEC_PUSH(graph->arena, nodes, node_of_move(graph, side, side->operands.items[0], side->operands.items[1]));
}

// Takes from `rest` what lies before and after the box along one dimension. A box that is empty passes its checks
// wherever it lies, so its ends are clamped.
static void add_sides(Graph *graph, GraphNode *rest, int dim, int64_t first, const Extent *count,
                      GraphNodeList *nodes) {
  const Extent *size = rest->extents[dim], *start = derive_with(graph, OP_MINSI, size, first);
  const Extent *end = derive_extent(graph, OP_MINSI, size, derive_with(graph, OP_ADDI, count, first));
  GraphNode before = *rest, after = *rest;
  narrow_fill(graph, &before, dim, 0, NULL, first ? start : extent_of(graph->context, 0));
  narrow_fill(graph, &after, dim, end->count ? 0 : end->factor, end->count ? end : NULL,
              derive_extent(graph, OP_SUBI, size, end));
  narrow_fill(graph, rest, dim, first, NULL, derive_extent(graph, OP_SUBI, end, start));
  add_fill(graph, &before, nodes);
  add_fill(graph, &after, nodes);
}

// Adds the fills of all that `part` leaves, unless it cannot tell what that is.
static bool add_border(Graph *graph, const GraphNode *fill, const GraphNode *part, GraphNodeList *nodes) {
  GraphAccess box = node_output(part)->access;
  if (!writes_box(part) || node_points(part, node_parallel_loops(part)) < LEAST_SPARED_ELEMENTS) return false;
  Operand operands[] = {*node_output(fill), *node_filled(fill)};
  GraphNode rest = node_over_shape(fill, box);
  operands[0].access = access_of_all_loops(graph, &rest);
  rest.operands.items = operands;
  rest.operands.count = COUNT_OF(operands);
  for (int dim = 0; dim < box.rank; dim++) {
    LoopSet loop = subscript_loops(&box.dims[dim]);
    if (subscript_loop(part, &box.dims[dim]) < 0)
      add_sides(graph, &rest, dim, box.dims[dim].offset,
                loop ? part->extents[__builtin_ctz(loop)] : extent_of(graph->context, 1), nodes);
  }
  return true;
}

static void shrink_fills(Graph *graph) {
  GraphNodeList nodes = {0};
  VEC_EACH (entry, graph->nodes) {
    GraphNode *node = *entry;
    GraphNodeList writers = node_output(node)->array->writers;
    bool starts_pad = writers.count == 2 && writers.items[0] == node && node_filled(node) && !node->runs_at_load &&
                      node->operands.count == 2 && access_is_plain(node, node_output(node)->access);
    if (!starts_pad || !add_border(graph, node, writers.items[1], &nodes)) VEC_PUSH(graph->arena, &nodes, node);
  }
  graph->nodes = nodes;
  graph_survey(graph);
}

// Parts

// The least and the greatest index, or false if only the run knows them.
static bool find_reach(const GraphNode *node, const Subscript *dim, int64_t reach[2]) {
  reach[0] = reach[1] = dim->offset;
  FOR_EACH_LOOP (loop, subscript_loops(dim)) {
    if (node->extents[loop]->count) return false;
    reach[dim->steps[loop] > 0] += dim->steps[loop] * (node->extents[loop]->factor - 1);
  }
  return !dim->shift;
}

static bool write_apart(const GraphNode *first, const GraphNode *second) {
  GraphAccess a = node_output(first)->access, b = node_output(second)->access;
  if (first->output_count > 1 || !accesses_have_one_shape(a, b)) return false;
  int64_t own[2], other[2];
  for (int dim = 0; dim < a.rank; dim++)
    if (find_reach(first, &a.dims[dim], own) && find_reach(second, &b.dims[dim], other) &&
        (own[1] < other[0] || other[1] < own[0]))
      return true;
  return false;
}

// Its writers will run earlier than the move does. Fills can go before them, and then other readers can follow too.
static bool may_move_in(const GraphNode *move, const Array *part) {
  GraphNodeList writers = node_output(move)->array->writers;
  bool follows_fills = VEC_LAST(writers) == move, is_apart = part->read_count == 1;
  VEC_EACH (writer, writers) {
    if (*writer == move) continue;
    follows_fills = follows_fills && node_filled(*writer);
    is_apart = is_apart && write_apart(*writer, move);
  }
  return follows_fills || is_apart;
}

// The whole of a temporary, if the node copies that to a part of another array and keeps its rows.
static Array *copied_part(const GraphNode *node) {
  const Operand *source = node_copies_rows(node) ? node_moved(node) : NULL;
  if (!source || !source->array || !access_is_plain(node, source->access) ||
      access_loops(source->access) != node_loops(node))
    return NULL;
  bool is_temporary = source->array->writers.count && !source->array->is_constant && !source->array->result;
  return is_temporary && !access_is_plain(node, node_output(node)->access) ? source->array : NULL;
}

static void replace_writer(Graph *graph, Array *whole, const GraphNode *move, GraphNodeList replacements) {
  GraphNodeList writers = {0};
  VEC_EACH (writer, whole->writers)
    for (int i = 0; i < (*writer == move ? replacements.count : 1); i++)
      VEC_PUSH(graph->arena, &writers, *writer == move ? replacements.items[i] : *writer);
  whole->writers = writers;
}

// Puts back what `move_in` has changed of a node.
static void restore(GraphUse touch, const GraphNode *before, Operand operand) {
  node_set_operand(touch.node, touch.operand, operand);
  *touch.node = *before;
}

// The part is read and written through the reverse of the move, as if that were absorbed: by all nodes, or by none.
static void move_in(Graph *graph, const Map *touches, GraphNode *move, const Array *part) {
  Array *whole = node_output(move)->array;
  GraphUseList own = {0};
  VEC_EACH (touch, *(GraphUseList *)map_get(touches, part))
    if (touch->node != move && !touch->node->is_erased) VEC_PUSH(graph->arena, &own, *touch);
  GraphNode reverse = *move, *before = ARENA_NEW(graph->arena, GraphNode, own.count);
  Operand *replaced = ARENA_NEW(graph->arena, Operand, own.count);
  reverse.operands.items = (Operand[]){*node_moved(move), *node_output(move)};
  reverse.operands.count = 2;
  for (int i = 0; i < own.count; i++) {
    GraphUse touch = own.items[i];
    before[i] = *touch.node;
    replaced[i] = *touch_operand(touch);
    Role role = replaced[i].role;
    const Operand *operands = role == ROLE_WHOLE ? NULL : translate_operands(graph, touch.node, touch.operand, reverse);
    if (!operands) {
      while (i--) restore(own.items[i], &before[i], replaced[i]);
      return;
    }
    node_set_operand(touch.node, touch.operand, (Operand){role, whole, .access = operands[1].access});
  }
  VEC_EACH (touch, own) VEC_PUSH(graph->arena, (GraphUseList *)map_get(touches, whole), *touch);
  node_erase(move);
  replace_writer(graph, whole, move, part->writers);
}

// The fills that an array starts with go before its other writers.
static void hoist_fills(Graph *graph) {
  GraphNodeList nodes = {0};
  Map is_placed = {.arena = graph->arena};
  VEC_EACH (node, graph->nodes) {
    for (int i = 0; i < (*node)->output_count; i++)
      VEC_EACH (writer, (*node)->operands.items[i].array->writers) {
        if (!node_filled(*writer) || map_get(&is_placed, *writer)) break;
        map_put(&is_placed, *writer, *writer);
        VEC_PUSH(graph->arena, &nodes, *writer);
      }
    if (!map_get(&is_placed, *node)) VEC_PUSH(graph->arena, &nodes, *node);
  }
  graph->nodes = nodes;
}

void place_parts(Graph *graph) {
  shrink_fills(graph);
  Map touches = graph_touches(graph);
  VEC_EACH (node, graph->nodes) {
    const Array *part = copied_part(*node);
    if (part && may_move_in(*node, part)) move_in(graph, &touches, *node, part);
  }
  hoist_fills(graph);
  graph_survey(graph);
}
