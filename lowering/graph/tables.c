// Frees a table that is also the weights of a product, as tied embeddings are, by looking its elements up in the
// product's panels. The lookups are slower, but cost nothing beside the product.
//   W[row, k]   with   P[p, k, c] = W[16·p + c, k]      →      P[row / 16, k, row % 16]
#include "lowering/checks/checks.h"
#include "lowering/graph/steps.h"
#include "sair/dialects/dialects.h"

enum { MAX_PARTS = 2 }; // The panels, and the columns that fill none.

// A move that copies a run of the table's elements.
typedef struct {
  const GraphNode *move;
  int64_t first, count;
  int64_t strides[MAX_RANK]; // Of the move's loops, in the table.
} PackedRun;

typedef struct {
  int count;
  PackedRun parts[MAX_PARTS];
  int64_t end; // The parts hold all elements before this one.
} PackedTable;

// False unless the move's loops visit each element of one run once, in some order.
static bool find_run(const GraphNode *move, PackedRun *part) {
  GraphAccess source = node_moved(move)->access;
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

static void note_move(Graph *graph, Map *copies, const GraphNode *move) {
  const Operand *source = move->runs_at_load ? node_moved(move) : NULL;
  PackedRun part;
  if (!source || !source->array || array_producer(node_output(move)->array, NULL) != move || !find_run(move, &part))
    return;
  if (!map_get(copies, source->array)) map_put(copies, source->array, ARENA_NEW(graph->arena, PackedTable, 1));
  PackedTable *copy = map_get(copies, source->array);
  if (copy->count == MAX_PARTS || part.first != copy->end) return;
  copy->parts[copy->count++] = part;
  copy->end += part.count;
}

static Value *add_part(Graph *graph, GraphNode *node, const PackedRun *part) {
  Operand whole = *node_output(part->move);
  Subscript dims[MAX_RANK];
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < whole.access.rank; dim++) {
    dims[dim] = (Subscript){.size = whole.access.dims[dim].size};
    sizes[dim] = dims[dim].size->factor;
  }
  whole = (Operand){ROLE_WHOLE, whole.array, .access = access_make(graph, dims, whole.access.rank)};
  return node_add_operand(graph, node, whole,
                          type_tensor(graph->context, whole.array->element, sizes, whole.access.rank));
}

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
    if (node->operands.count > count) node_tidy(graph, node);
  }
  graph_survey(graph);
}
