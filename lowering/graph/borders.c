// Removes the copies of pads and concatenations. Until this step, a pad is a fill and a copy. The fill shrinks to the
// border, and the array that was copied becomes a part of the padded array, so its producer writes it there.
//   A[x] = Σ …;   P[u] = 0;   P[1 + x] = A[x];   … A[x]      →      P[0] = P[n + 1] = 0;   P[1 + x] = Σ …;   … P[1 + x]
#include "lowering/graph/steps.h"

enum { LEAST_SPARED_ELEMENTS = 2048 }; // Filling fewer elements takes less time than starting another node.

// Borders

// Whether the node writes a dense box of elements, whose first corner is static.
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
  return node->output_count == 1 && !node_has_hidden_loop(node);
}

// Restricts a fill that runs over all of dimension `dim` to `count` elements, from `first + shift` on.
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

// Adds fills for what lies before and after the box along one dimension, and restricts `rest` to the box there. An
// empty box passes its checks wherever it lies, so its ends are clamped.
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

// Adds fills for all that `part` leaves unwritten. Fails if the part is small, or is no box.
static bool add_border(Graph *graph, const GraphNode *fill, const GraphNode *part, GraphNodeList *nodes) {
  GraphAccess box = node_output(part)->access;
  if (!writes_box(part) || node_points(part, node_parallel_loops(part)) < LEAST_SPARED_ELEMENTS) return false;
  GraphOperand operands[] = {*node_output(fill), *node_fill_value(fill)};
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
    bool starts_pad = writers.count == 2 && writers.items[0] == node && node_fill_value(node) && !node->runs_at_load &&
                      node->operands.count == 2 && access_is_plain(node, node_output(node)->access);
    if (!starts_pad || !add_border(graph, node, writers.items[1], &nodes)) VEC_PUSH(graph->arena, &nodes, node);
  }
  graph->nodes = nodes;
  graph_refresh(graph);
}

// Parts

// Finds the least and the greatest value of a subscript. Fails if they are not static.
static bool find_reach(const GraphNode *node, const Subscript *dim, int64_t reach[2]) {
  reach[0] = reach[1] = dim->offset;
  FOR_EACH_LOOP (loop, subscript_loops(dim)) {
    if (node->extents[loop]->count) return false;
    reach[dim->steps[loop] > 0] += dim->steps[loop] * (node->extents[loop]->factor - 1);
  }
  return !dim->shift;
}

// Whether two writers of one array are sure to write different elements.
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

// The part's writers run earlier than the move does, so the other writers of the whole array must not overwrite them.
// Either those are all fills, which can be hoisted, or they write elsewhere. Only in the first case is the whole array
// complete in time for the part's other readers.
static bool may_move_in(const GraphNode *move, const GraphArray *part) {
  GraphNodeList writers = node_output(move)->array->writers;
  bool follows_fills = VEC_LAST(writers) == move, is_apart = part->read_count == 1;
  VEC_EACH (writer, writers) {
    if (*writer == move) continue;
    follows_fills = follows_fills && node_fill_value(*writer);
    is_apart = is_apart && write_apart(*writer, move);
  }
  return follows_fills || is_apart;
}

// The temporary that the node copies whole, row by row, into a part of another array; or null.
static GraphArray *copied_part(const GraphNode *node) {
  const GraphOperand *source = node_copies_rows(node) ? node_move_source(node) : NULL;
  if (!source || !source->array || !access_is_plain(node, source->access) ||
      access_loops(source->access) != node_loops(node) || node_has_hidden_loop(node))
    return NULL;
  bool is_temporary = source->array->writers.count && !source->array->is_constant && !source->array->result;
  return is_temporary && !access_is_plain(node, node_output(node)->access) ? source->array : NULL;
}

static void replace_writer(Graph *graph, GraphArray *whole, const GraphNode *move, GraphNodeList replacements) {
  GraphNodeList writers = {0};
  VEC_EACH (writer, whole->writers)
    for (int i = 0; i < (*writer == move ? replacements.count : 1); i++)
      VEC_PUSH(graph->arena, &writers, *writer == move ? replacements.items[i] : *writer);
  whole->writers = writers;
}

// Undoes what `move_in` has changed in one node.
static void restore(ArrayUse use, const GraphNode *before, GraphOperand operand) {
  node_set_operand(use.node, use.operand, operand);
  *use.node = *before;
}

// Redirects every use of `part` through the reverse of the move, and erases the move. If one use cannot be redirected,
// none is.
static void move_in(Graph *graph, const Map *uses, GraphNode *move, const GraphArray *part) {
  GraphArray *whole = node_output(move)->array;
  ArrayUseList own = {0};
  VEC_EACH (use, *(ArrayUseList *)map_get(uses, part))
    if (use->node != move && !use->node->is_erased) VEC_PUSH(graph->arena, &own, *use);
  GraphNode reverse = *move, *before = ARENA_NEW(graph->arena, GraphNode, own.count);
  GraphOperand *replaced = ARENA_NEW(graph->arena, GraphOperand, own.count);
  reverse.operands.items = (GraphOperand[]){*node_move_source(move), *node_output(move)};
  reverse.operands.count = 2;
  for (int i = 0; i < own.count; i++) {
    ArrayUse use = own.items[i];
    before[i] = *use.node;
    replaced[i] = *used_operand(use);
    OperandRole role = replaced[i].role;
    const GraphOperand *operands =
        role == ROLE_WHOLE ? NULL : translate_operands(graph, use.node, use.operand, reverse);
    if (!operands) {
      while (i--) restore(own.items[i], &before[i], replaced[i]);
      return;
    }
    node_set_operand(use.node, use.operand, (GraphOperand){role, whole, .access = operands[1].access});
  }
  VEC_EACH (use, own) VEC_PUSH(graph->arena, (ArrayUseList *)map_get(uses, whole), *use);
  node_erase(move);
  replace_writer(graph, whole, move, part->writers);
}

// Records the fills that the array starts with. They may run before all its other writers. That stays so when the array
// becomes a part of another, whose earlier writers are then such fills too, or write elsewhere.
static void note_first_fills(Map *first_fills, const GraphArray *array) {
  VEC_EACH (writer, array->writers) {
    if (!node_fill_value(*writer)) return;
    map_put(first_fills, *writer, *writer);
  }
}

// Moves those fills before the first writer of their array.
static void hoist_fills(Graph *graph, Map *first_fills) {
  GraphNodeList nodes = {0};
  Map is_begun = {.arena = graph->arena};
  VEC_EACH (node, graph->nodes) {
    if ((*node)->is_erased) continue;
    for (int i = 0; i < (*node)->output_count; i++) {
      const GraphArray *array = (*node)->operands.items[i].array;
      if (map_get(&is_begun, array)) continue;
      map_put(&is_begun, array, array);
      note_first_fills(first_fills, array);
      VEC_EACH (writer, array->writers)
        if (map_get(first_fills, *writer)) VEC_PUSH(graph->arena, &nodes, *writer);
    }
    if (!map_get(first_fills, *node)) VEC_PUSH(graph->arena, &nodes, *node);
  }
  graph->nodes = nodes;
}

void place_parts(Graph *graph) {
  shrink_fills(graph);
  Map uses = graph_array_uses(graph), first_fills = {.arena = graph->arena};
  VEC_EACH (node, graph->nodes) {
    const GraphArray *part = copied_part(*node);
    if (!part || !may_move_in(*node, part)) continue;
    note_first_fills(&first_fills, part);
    move_in(graph, &uses, *node, part);
  }
  hoist_fills(graph, &first_fills);
  graph_refresh(graph);
}
