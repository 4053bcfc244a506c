// Packs the constant operand of a product at load. The columns are cut into panels as wide as a register tile, and a
// panel holds all that one column of tiles reads, in the order of reading.
//   Y[i, n] += X[i, k] · W[n, k]      →      P[p, k, c] = W[16·p + c, k];      Y[i, p, c] += X[i, k] · P[p, k, c]
// The width depends on the machine and the columns alone, and the rows of a tile are still the scheduler's choice. So
// one layout serves every version of a kernel, from one row to thousands.
#include "lowering/checks/checks.h"
#include "lowering/graph/steps.h"

enum { LEAST_PACKED_ELEMENTS = 256, MOST_TILE_ROWS = 8 };

typedef struct {
  Graph *graph;
  GraphNodeList nodes;
  Map packed; // The packed arrays so far, by `packing_key`.
} PanelPacker;

// The loads for each multiply-add, in the largest tile that is `registers` wide.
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

// The loop along which the output is contiguous, if its extent is static; or -1.
static int column_loop(const GraphNode *node) {
  GraphAccess output = node_output(node)->access;
  int loop = output.rank ? subscript_loop(node, &output.dims[output.rank - 1]) : -1;
  return loop >= 0 && !node->extents[loop]->count ? loop : -1;
}

// Whether the input is a constant that varies along the columns and the sum, and whose packed copy would repeat no
// element.
static bool is_weights(const GraphNode *node, const GraphOperand *input, int columns) {
  LoopSet loops = access_loops(input->access);
  if (input->role != ROLE_ELEMENT || !input->array->is_constant || !(loops & loop_set(columns)) ||
      !(loops & node->reduced))
    return false;
  return operand_is_static(node, input) && node_points(node, loops) <= access_elements(input->access);
}

// Whether the node is a product in which large enough weights meet an input that all columns share.
static bool wants_panels(const GraphNode *node, int columns) {
  bool has_weights = false, has_rows = false;
  for (int i = node_first_input(node); i < node->operands.count; i++) {
    const GraphOperand *input = &node->operands.items[i];
    LoopSet loops = access_loops(input->access);
    has_weights |= is_weights(node, input, columns) && node_points(node, loops) >= LEAST_PACKED_ELEMENTS;
    has_rows |= input->role == ROLE_WHOLE || ((loops & node->reduced) && !(loops & loop_set(columns)));
  }
  return has_weights && has_rows;
}

// Whether some weights are not contiguous along the columns, as those of a depthwise convolution with channels last
// are.
static bool has_strided_weights(const GraphNode *node, int columns) {
  FOR_EACH_READ (input, node)
    if (is_weights(node, input, columns) && access_stride(input->access, columns) > 1) return true;
  return false;
}

// Identifies a packed copy, so that layers that share their weights share the panels too.
static const void *packing_key(Context *context, const GraphNode *move) {
  const GraphOperand *source = node_move_source(move);
  GraphAccess from = source->access, to = node_output(move)->access;
  const void *parts[] = {source->array, INTERN_ARRAY(context, from.dims, from.rank),
                         INTERN_ARRAY(context, to.dims, to.rank)};
  return INTERN_ARRAY(context, parts, COUNT_OF(parts));
}

// The access by whose strides the scheduler will order the reduced loops; one without loops if they must keep their
// order.
static GraphAccess leading_access(const Graph *graph, const GraphNode *node) {
  if (graph->machine->strict_fp && type_is_float(node_output(node)->array->element)) return (GraphAccess){0};
  FOR_EACH_READ (input, node)
    if (input->role == ROLE_ELEMENT && !input->array->is_constant && !(node->reduced & ~access_loops(input->access)))
      return input->access;
  return (GraphAccess){0};
}

// Makes the node read a copy of its input `index`, whose dimensions are the parallel loops, the reduced loops, and last
// the columns.
static void pack_input(PanelPacker *p, GraphNode *node, int index, int columns) {
  Graph *graph = p->graph;
  GraphOperand input = node->operands.items[index];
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
  GraphOperand panels = {ROLE_OUTPUT, .access = access_of_loops(graph, node, order, rank)};
  if (accesses_equal(panels.access, input.access)) return;
  panels.array = graph_add_array(graph, input.array->element, input.array->name);
  GraphNode *move = node_of_move(graph, node, panels, input);
  move->runs_at_load = panels.array->is_constant = true;
  const void *key = packing_key(graph->context, move);
  if (!map_get(&p->packed, key)) {
    map_put(&p->packed, key, panels.array);
    VEC_PUSH(graph->arena, &p->nodes, move);
  }
  node_set_operand(node, index, (GraphOperand){ROLE_ELEMENT, map_get(&p->packed, key), .access = panels.access});
}

static void pack_node(PanelPacker *p, GraphNode *node, int columns) {
  for (int i = node_first_input(node); i < node->operands.count; i++)
    if (is_weights(node, &node->operands.items[i], columns)) pack_input(p, node, i, columns);
  VEC_PUSH(p->graph->arena, &p->nodes, node);
}

// Splits the columns into panels. The columns that are left over go to a node of their own.
static void pack_product(PanelPacker *p, GraphNode *node, int columns) {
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
  PanelPacker p = {graph, .packed.arena = graph->arena};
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
  graph_refresh(graph);
}

// Tables that are also weights

enum { MAX_PARTS = 2 }; // The panels, and the columns that fill none.

// A move that packs a contiguous run of a table's elements.
typedef struct {
  const GraphNode *move;
  int64_t first, count;
  int64_t strides[MAX_RANK]; // Of the move's loops, in the table.
} PackedRun;

typedef struct {
  int count;
  PackedRun parts[MAX_PARTS];
  int64_t end; // The parts hold all of the table's elements before this position.
} PackedTable;

// Fails unless the move's loops visit each element of one run once, in some order.
static bool find_run(const GraphNode *move, PackedRun *part) {
  GraphAccess source = node_move_source(move)->access;
  *part = (PackedRun){move, .count = 1};
  int64_t stride = 1;
  for (int dim = source.rank - 1; dim >= 0; stride *= source.dims[dim--].size->factor) {
    part->first += stride * source.dims[dim].offset;
    for (int loop = 0; loop < move->loop_count; loop++) part->strides[loop] += stride * source.dims[dim].steps[loop];
  }
  LoopSet left = node_loops(move);
  for (int round = 0; round < move->loop_count; round++)
    FOR_EACH_LOOP (loop, left) {
      if (part->strides[loop] != part->count) continue;
      part->count *= move->extents[loop]->factor;
      left &= ~loop_set(loop);
    }
  return !left;
}

// Records a move at load that packs the next run of its source.
static void note_move(Graph *graph, Map *copies, const GraphNode *move) {
  const GraphOperand *source = move->runs_at_load ? node_move_source(move) : NULL;
  PackedRun part;
  if (!source || !source->array || array_producer(node_output(move)->array, NULL) != move || !find_run(move, &part))
    return;
  if (!map_get(copies, source->array)) map_put(copies, source->array, ARENA_NEW(graph->arena, PackedTable, 1));
  PackedTable *copy = map_get(copies, source->array);
  if (copy->count == MAX_PARTS || part.first != copy->end) return;
  copy->parts[copy->count++] = part;
  copy->end += part.count;
}

// Gives the node the packed run as a tensor to extract from.
static Value *add_part(Graph *graph, GraphNode *node, const PackedRun *part) {
  GraphOperand whole = *node_output(part->move);
  Subscript dims[MAX_RANK];
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < whole.access.rank; dim++) {
    dims[dim] = (Subscript){.size = whole.access.dims[dim].size};
    sizes[dim] = dims[dim].size->factor;
  }
  whole = (GraphOperand){ROLE_WHOLE, whole.array, .access = access_make(graph, dims, whole.access.rank)};
  return node_add_operand(graph, node, whole,
                          type_tensor(graph->context, whole.array->element, sizes, whole.access.rank));
}

// Extracts from the packed run the element at the row-major `position` of the table.
static Value *build_lookup(Builder *b, const PackedRun *part, Value *tensor, Value *position) {
  GraphAccess written = node_output(part->move)->access;
  Value *indices[MAX_RANK], *within = build_binary_int(b, OP_ADDI, position, -part->first);
  for (int dim = 0; dim < written.rank; dim++) {
    Value *steps = build_binary_int(b, OP_DIVUI, within, part->strides[subscript_loop(part->move, &written.dims[dim])]);
    indices[dim] = build_binary_int(b, OP_REMUI, steps, written.dims[dim].size->factor);
  }
  Value *element = build_tensor_extract(b, tensor, indices);
  element->op->is_in_bounds = true;
  return element;
}

// Replaces a lookup in the table by one in `tensors`, its packed runs, and keeps its checks.
static void redirect(Graph *graph, Op *extract, const PackedTable *copy, Value *const *tensors) {
  Builder b = builder_before(graph->context, extract);
  Value *table = access_memref(extract), *position = build_index(&b, 0);
  for (int dim = 0; dim < table->type->rank; dim++) {
    if (!extract->is_in_bounds) build_index_check(&b, table, dim, access_index(extract, dim));
    position = build_binary_int(&b, OP_MULI, position, table->type->sizes[dim]);
    position = build_binary(&b, OP_ADDI, position, access_index(extract, dim));
  }
  if (copy->count == 1) {
    op_replace(extract, (Value *[]){build_lookup(&b, copy->parts, tensors[0], position)});
    return;
  }
  Value *is_in_first = build_compare(&b, CMPI_ULT, position, build_index(&b, copy->parts[0].count));
  Op *branch = build_if_begin(&b, is_in_first, &extract->results->type, 1);
  build_else(&b, branch, (Value *[]){build_lookup(&b, &copy->parts[0], tensors[0], position)});
  build_if_end(&b, branch, (Value *[]){build_lookup(&b, &copy->parts[1], tensors[1], position)});
  op_replace(extract, &branch->results);
}

static void look_up_in_copy(Graph *graph, GraphNode *node, int index, const PackedTable *copy) {
  Value *table = node_argument(node, index), *tensors[MAX_PARTS] = {0};
  if (!copy || copy->end != type_element_count(table->type) ||
      copy->end * type_bytes(table->type->element) < graph->machine->l2_bytes)
    return;
  table->name = node->operands.items[index].array->name;
  for (int i = 0; i < copy->count; i++) tensors[i] = add_part(graph, node, &copy->parts[i]);
  FOR_EACH_USE (use, table) redirect(graph, use->owner, copy, tensors);
}

// Frees a table that is also the weights of a product, as tied embeddings are, by looking its elements up in the
// product's panels. The lookups are slower, but cost nothing beside the product.
//   W[row, k]   with   P[p, k, c] = W[16·p + c, k]      →      P[row / 16, k, row % 16]
// A lookup may come before the product, so all nodes that run at load move to the front.
void share_tables(Graph *graph) {
  Map copies = {.arena = graph->arena};
  VEC_EACH (node, graph->nodes) note_move(graph, &copies, *node);
  GraphNodeList nodes = {0};
  for (int at_load = 1; at_load >= 0; at_load--)
    VEC_EACH (node, graph->nodes)
      if ((*node)->runs_at_load == at_load) VEC_PUSH(graph->arena, &nodes, *node);
  graph->nodes = nodes;
  VEC_EACH (entry, graph->nodes) {
    GraphNode *node = *entry;
    int count = node->operands.count;
    for (int i = 0; !node->runs_at_load && i < count; i++)
      if (node->operands.items[i].role == ROLE_WHOLE)
        look_up_in_copy(graph, node, i, map_get(&copies, node->operands.items[i].array));
    if (node->operands.count > count) node_canonicalize(graph, node);
  }
  graph_refresh(graph);
}
