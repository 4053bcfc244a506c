// The IR of a graph: making accesses and nodes, keeping them in canonical form, and answering questions about them.
// Every edit of an operand goes through here, so the read count of each array stays right while a step runs.
#include "lowering/graph/nodes.h"

#include "sair/analysis/analysis.h"

#include <math.h>
#include <string.h>

// Subscripts and accesses

Subscript subscript_of_loop(const GraphNode *node, int loop) {
  Subscript dim = {.size = node->extents[loop]};
  dim.steps[loop] = 1;
  return dim;
}

LoopSet subscript_loops(const Subscript *dim) {
  LoopSet loops = 0;
  for (int loop = 0; loop < MAX_RANK; loop++) loops |= dim->steps[loop] ? loop_set(loop) : 0;
  return loops;
}

int subscript_loop(const GraphNode *node, const Subscript *dim) {
  LoopSet loops = subscript_loops(dim);
  if (__builtin_popcount(loops) != 1 || dim->offset || dim->shift) return -1;
  int loop = __builtin_ctz(loops);
  return dim->steps[loop] == 1 && dim->size == node->extents[loop] ? loop : -1;
}

GraphAccess access_make(Graph *graph, const Subscript *dims, int rank) {
  return (GraphAccess){rank, ARENA_COPY(graph->arena, Subscript, dims, rank)};
}

GraphAccess access_of_loops(Graph *graph, const GraphNode *node, const int *loops, int rank) {
  Subscript dims[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) dims[dim] = subscript_of_loop(node, loops[dim]);
  return access_make(graph, dims, rank);
}

LoopSet access_loops(GraphAccess access) {
  LoopSet loops = 0;
  for (int dim = 0; dim < access.rank; dim++) loops |= subscript_loops(&access.dims[dim]);
  return loops;
}

GraphAccess access_of_all_loops(Graph *graph, const GraphNode *node) {
  int loops[MAX_RANK];
  for (int loop = 0; loop < node->loop_count; loop++) loops[loop] = loop;
  return access_of_loops(graph, node, loops, node->loop_count);
}

double access_stride(GraphAccess access, int loop) {
  double stride = 0;
  for (int dim = 0; dim < access.rank; dim++)
    stride = stride * extent_guess(access.dims[dim].size) + (double)access.dims[dim].steps[loop];
  return fabs(stride);
}

int access_innermost_loop(GraphAccess access, LoopSet loops) {
  int innermost = -1;
  FOR_EACH_LOOP (loop, loops & access_loops(access))
    if (innermost < 0 || access_stride(access, loop) <= access_stride(access, innermost)) innermost = loop;
  return innermost;
}

bool access_is_plain(const GraphNode *node, GraphAccess access) {
  for (int dim = 0; dim < access.rank; dim++)
    if (subscript_loop(node, &access.dims[dim]) < 0) return false;
  return __builtin_popcount(access_loops(access)) == access.rank;
}

bool access_is_static(GraphAccess access) {
  for (int dim = 0; dim < access.rank; dim++)
    if (access.dims[dim].size->count || access.dims[dim].shift) return false;
  return true;
}

bool accesses_equal(GraphAccess a, GraphAccess b) {
  return a.rank == b.rank && (!a.rank || !memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims));
}

bool accesses_have_one_shape(GraphAccess a, GraphAccess b) {
  for (int dim = 0; a.rank == b.rank && dim < a.rank; dim++)
    if (a.dims[dim].size != b.dims[dim].size) return false;
  return a.rank == b.rank;
}

double access_elements(GraphAccess access) {
  double elements = 1;
  for (int dim = 0; dim < access.rank; dim++) elements *= extent_guess(access.dims[dim].size);
  return elements;
}

// Making and editing nodes

static void count_read(const GraphOperand *operand, int change) {
  if (operand->array && operand->role != ROLE_OUTPUT) operand->array->read_count += change;
}

GraphNode *node_create(Graph *graph, const char *name, Location loc) {
  Op *body = op_create(graph->context, &(OpState){.kind = OP_LINALG_GENERIC, .loc = loc, .region_count = 1});
  block_append(graph->context, body->regions);
  return ARENA_COPY(graph->arena, GraphNode, (&(GraphNode){name, loc, .body = body}), 1);
}

GraphNode *node_create_like(Graph *graph, const GraphNode *model, LoopSet loops, GraphOperand output) {
  GraphNode *node = node_create(graph, model->name, model->loc);
  node->loop_count = model->loop_count;
  node->output_count = 1;
  for (int loop = 0; loop < node->loop_count; loop++)
    node->extents[loop] = loops & loop_set(loop) ? model->extents[loop] : extent_of(graph->context, 1);
  node_add_operand(graph, node, output, output.array->element);
  return node;
}

GraphNode *node_clone(Graph *graph, const GraphNode *node) {
  GraphNode *clone = ARENA_COPY(graph->arena, GraphNode, node, 1);
  clone->operands.items = ARENA_COPY(graph->arena, GraphOperand, node->operands.items, node->operands.capacity);
  clone->body = op_clone(graph->context, node->body, &(Map){.arena = graph->arena});
  VEC_EACH (operand, clone->operands) count_read(operand, 1);
  return clone;
}

GraphNode node_over_shape(const GraphNode *origin, GraphAccess shape) {
  GraphNode node = {origin->name, origin->loc, .loop_count = shape.rank};
  for (int dim = 0; dim < shape.rank; dim++) node.extents[dim] = shape.dims[dim].size;
  return node;
}

GraphNode *node_of_move(Graph *graph, const GraphNode *model, GraphOperand output, GraphOperand source) {
  GraphNode *node = node_create_like(graph, model, access_loops(output.access), output);
  Value *element = node_add_operand(graph, node, source, output.array->element);
  Builder b = builder_at_end(graph->context, op_body(node->body), node->loc);
  build_simple(&b, OP_LINALG_YIELD, &element, 1, NULL);
  node_canonicalize(graph, node);
  return node;
}

GraphNode *node_of_binary(Graph *graph, const GraphNode *model, GraphOperand output, OpKind kind, GraphOperand left,
                          GraphOperand right) {
  GraphNode *node = node_create_like(graph, model, access_loops(output.access), output);
  Value *first = node_add_operand(graph, node, left, output.array->element);
  Builder b = builder_at_end(graph->context, op_body(node->body), node->loc);
  Value *element = build_binary(&b, kind, first, node_add_operand(graph, node, right, output.array->element));
  build_simple(&b, OP_LINALG_YIELD, &element, 1, NULL);
  node_canonicalize(graph, node);
  return node;
}

Value *node_add_operand(Graph *graph, GraphNode *node, GraphOperand operand, const Type *type) {
  VEC_PUSH(graph->arena, &node->operands, operand);
  count_read(&operand, 1);
  return block_add_argument(graph->context, op_body(node->body), type);
}

void node_set_operand(GraphNode *node, int index, GraphOperand operand) {
  count_read(&node->operands.items[index], -1);
  count_read(&operand, 1);
  node->operands.items[index] = operand;
}

void node_yield_instead(GraphNode *node, Value *value) {
  use_set(block_yielded_use(op_body(node->body), 0), value);
  FOR_EACH_OP_REVERSED (op, op_body(node->body))
    if (op_has(op, PURE) && op->result_count && !op_is_used(op)) op_erase(op);
}

void node_erase(GraphNode *node) {
  VEC_EACH (operand, node->operands) count_read(operand, -1);
  node->is_erased = true;
}

// Canonical form

static void erase_operand(GraphNode *node, int index) {
  GraphOperand *operand = &node->operands.items[index];
  count_read(operand, -1);
  memmove(operand, operand + 1, (size_t)(--node->operands.count - index) * sizeof *operand);
  block_erase_argument(op_body(node->body), index);
}

// The operand's access without its dimensions of size 1, and with the loops `kept` renumbered from 0.
static GraphAccess without_units(Graph *graph, const GraphOperand *operand, LoopSet kept, LoopSet all) {
  Subscript dims[MAX_RANK];
  int rank = 0;
  for (const Subscript *dim = operand->access.dims;
       rank < MAX_RANK && dim != operand->access.dims + operand->access.rank; dim++) {
    if (extent_is(dim->size, 1) && operand->role != ROLE_WHOLE) continue;
    dims[rank] = (Subscript){dim->size, dim->shift, dim->offset, {0}};
    int place = 0;
    FOR_EACH_LOOP (loop, kept) dims[rank].steps[place++] = dim->steps[loop];
    rank++;
  }
  return rank == operand->access.rank && kept == all ? operand->access : access_make(graph, dims, rank);
}

static void drop_units(Graph *graph, GraphNode *node) {
  LoopSet all = node_loops(node), kept = 0, reduced = node->reduced;
  node->loop_count = 0;
  node->reduced = 0;
  FOR_EACH_LOOP (loop, all) {
    if (extent_is(node->extents[loop], 1)) continue;
    kept |= loop_set(loop);
    if (reduced & loop_set(loop)) node->reduced |= loop_set(node->loop_count);
    node->extents[node->loop_count++] = node->extents[loop];
  }
  VEC_EACH (operand, node->operands)
    if (operand->access.rank) operand->access = without_units(graph, operand, kept, all);
}

static bool read_alike(const GraphNode *node, int first, int second) {
  const GraphOperand *a = &node->operands.items[first], *b = &node->operands.items[second];
  return a->role == b->role && a->array == b->array && a->scalar == b->scalar && accesses_equal(a->access, b->access) &&
         node_argument(node, first)->type == node_argument(node, second)->type;
}

void node_canonicalize(Graph *graph, GraphNode *node) {
  drop_units(graph, node);
  for (int i = node->operands.count - 1; i >= node_first_input(node); i--) {
    for (int other = node_first_input(node); other < i && node_argument(node, i)->first_use; other++)
      if (read_alike(node, i, other)) value_replace_uses(node_argument(node, i), node_argument(node, other));
    if (!node_argument(node, i)->first_use) erase_operand(node, i);
  }
}

// Whether `value` may affect anything but the yielded value number `output`.
static bool feeds_others(Graph *graph, const GraphNode *node, const Value *value, int output) {
  Map depends = {.arena = graph->arena};
  map_put(&depends, value, value);
  WALK_OPS (op, node->body)
    for (int i = 0; i < op->operand_count; i++) {
      if (!map_get(&depends, op_operand(op, i)) || (op == op_body(node->body)->last && i == output)) continue;
      if (!op_has(op, ELEMENTWISE) || op_own_effects(op)) return true;
      map_put(&depends, op->results, op);
    }
  return false;
}

static void drop_output(Graph *graph, GraphNode *node, int output) {
  Op *yield = op_body(node->body)->last;
  Value **yielded = op_operand_values(graph->arena, yield, 0);
  memmove(yielded + output, yielded + output + 1, (size_t)(node->output_count - 1 - output) * sizeof *yielded);
  op_set_operands(graph->context, yield, yielded, node->output_count - 1);
  FOR_EACH_OP_REVERSED (op, op_body(node->body))
    if (op_has(op, ELEMENTWISE) && !op_own_effects(op) && !op_is_used(op)) op_erase(op);
  if (node->reduced && node_accumulator(node, output)->first_use) {
    Value *accumulator = node_accumulator(node, output);
    Builder b = builder_at_start(graph->context, op_body(node->body), node->loc);
    value_replace_uses(accumulator, build_constant(&b, accumulator->type, 0));
  }
  if (node->reduced) erase_operand(node, node->output_count + output);
  erase_operand(node, output);
  node->output_count--;
}

void node_drop_unused_outputs(Graph *graph, GraphNode *node) {
  for (int i = node->output_count - 1; i >= 0 && node->output_count > 1; i--) {
    const GraphArray *array = node->operands.items[i].array;
    if (array->read_count || array->result) continue;
    if (!node->reduced || !feeds_others(graph, node, node_accumulator(node, i), i)) drop_output(graph, node, i);
  }
}

// Questions about nodes

double node_points(const GraphNode *node, LoopSet loops) {
  double points = 1;
  FOR_EACH_LOOP (loop, loops & node_loops(node)) points *= extent_guess(node->extents[loop]);
  return points;
}

double node_cycles(const Graph *graph, const GraphNode *node) {
  int work = holds_dot(node->body) ? costs.dot.instructions : op_work(node->body);
  return node_points(node, node_loops(node)) * work * costs.issue /
         (double)graph_lanes(graph, node_output(node)->array->element);
}

double operand_bytes(const GraphNode *node, const GraphOperand *operand, LoopSet loops) {
  return type_bytes(operand->array->element) *
         fmin(node_points(node, access_loops(operand->access) & loops), access_elements(operand->access));
}

bool node_may_fault(const GraphNode *node) {
  WALK_OPS (op, node->body)
    if (op_own_effects(op)) return true;
  return false;
}

bool node_has_hidden_loop(const GraphNode *node) {
  FOR_EACH_LOOP (loop, node_parallel_loops(node) & ~access_loops(node_output(node)->access))
    if (node->extents[loop]->count) return true;
  return false;
}

const GraphOperand *node_move_source(const GraphNode *node) {
  const Block *body = op_body(node->body);
  if (node->reduced || node->output_count != 1 || body->first != body->last) return NULL;
  const GraphOperand *source = &node->operands.items[node_yielded(node, 0)->index];
  return source->role == ROLE_ELEMENT || source->role == ROLE_SCALAR ? source : NULL;
}

const GraphOperand *node_fill_value(const GraphNode *node) {
  const GraphOperand *source = node_move_source(node);
  return source && source->role == ROLE_SCALAR ? source : NULL;
}

bool node_copies_rows(const GraphNode *node) {
  const GraphOperand *source = node_move_source(node);
  int row = source ? access_innermost_loop(node_output(node)->access, node_loops(node)) : -1;
  return row >= 0 && access_stride(node_output(node)->access, row) == 1 &&
         (source->role == ROLE_SCALAR || access_stride(source->access, row) == 1);
}

bool operand_is_static(const GraphNode *node, const GraphOperand *operand) {
  FOR_EACH_LOOP (loop, access_loops(operand->access))
    if (node->extents[loop]->count) return false;
  return access_is_static(operand->access);
}

bool node_reuses(const GraphNode *node, const GraphOperand *operand) {
  LoopSet loops = access_loops(operand->access);
  return operand->role == ROLE_ELEMENT && (loops & node->reduced) && (node_parallel_loops(node) & ~loops);
}

// Matching the values of a body

GraphOperand *operand_of(const GraphNode *node, const Value *value) {
  return value->block == op_body(node->body) ? &node->operands.items[value->index] : NULL;
}

GraphArray *array_of(const GraphNode *node, const Value *value) {
  const GraphOperand *operand = operand_of(node, value);
  return operand && operand->role == ROLE_ELEMENT && value->index >= node_first_input(node) ? operand->array : NULL;
}

bool is_zero(const GraphNode *node, const Value *value) {
  const GraphOperand *operand = operand_of(node, value);
  return value_equals(operand && operand->scalar ? operand->scalar : value, 0);
}

Value *term_of(const GraphNode *node, OpKind kind) {
  if (!node || !node->reduced || node->output_count != 1) return NULL;
  const Op *link = node_yielded(node, 0)->op;
  const Use *use = value_only_use(node_accumulator(node, 0));
  return link && link->kind == kind && use && use->owner == link ? op_operand(link, !use_index(use)) : NULL;
}

Value *summed_term(const GraphNode *node) {
  Value *term = term_of(node, OP_ADDF);
  return term && is_zero(node, node_accumulator(node, 0)) ? term : NULL;
}

// Arrays and the graph

GraphArray *graph_add_array(Graph *graph, const Type *element, const char *name) {
  GraphArray *array = ARENA_COPY(graph->arena, GraphArray, (&(GraphArray){.element = element, .name = name}), 1);
  VEC_PUSH(graph->arena, &graph->arrays, array);
  return array;
}

GraphNode *array_producer(const GraphArray *array, int *output) {
  GraphNode *node = array && array->writers.count == 1 ? array->writers.items[0] : NULL;
  for (int i = 0; node && i < node->output_count; i++) {
    if (node->operands.items[i].array != array) continue;
    if (output) *output = i;
    return access_is_plain(node, node->operands.items[i].access) && !node_has_hidden_loop(node) ? node : NULL;
  }
  return NULL;
}

bool is_known_at_load(const Graph *graph, const GraphOperand *input) {
  return access_is_static(input->access) && input->array->is_constant &&
         graph->constant_elements >= LEAST_LOADED_ELEMENTS;
}

Map graph_array_uses(Graph *graph) {
  Map uses = {.arena = graph->arena};
  VEC_EACH (node, graph->nodes)
    for (int i = 0; i < (*node)->operands.count; i++) {
      const GraphArray *array = (*node)->operands.items[i].array;
      if (!array) continue;
      if (!map_get(&uses, array)) map_put(&uses, array, ARENA_NEW(graph->arena, ArrayUseList, 1));
      VEC_PUSH(graph->arena, (ArrayUseList *)map_get(&uses, array), (ArrayUse){*node, i});
    }
  return uses;
}

GraphOperand graph_constant(Graph *graph, const Type *type, Scalar bits) {
  Builder b = builder_before(graph->context, graph->call);
  return (GraphOperand){ROLE_SCALAR, .scalar = build_constant(&b, type, bits)};
}

int64_t graph_lanes(const Graph *graph, const Type *element) {
  return max_int(graph->machine->vector_bits / 8 / max_int(type_bytes(element), sizeof(float)), 1);
}

// A node is needed if something reads one of its outputs, or if it holds an assertion.
static bool is_needed(const GraphNode *node) {
  for (int i = 0; i < node->output_count; i++)
    if (node->operands.items[i].array->read_count || node->operands.items[i].array->result) return true;
  return op_holds(node->body, OP_ASSERT);
}

void graph_refresh(Graph *graph) {
  VEC_EACH (array, graph->arrays) (*array)->read_count = (*array)->writers.count = 0;
  for (int i = graph->nodes.count - 1; i >= 0; i--) {
    GraphNode *node = graph->nodes.items[i];
    node->is_erased = node->is_erased || !is_needed(node);
    VEC_EACH (operand, node->operands) count_read(operand, !node->is_erased);
  }
  int count = 0;
  VEC_EACH (node, graph->nodes) {
    if ((*node)->is_erased) continue;
    graph->nodes.items[count++] = *node;
    for (int i = 0; i < (*node)->output_count; i++)
      VEC_PUSH(graph->arena, &(*node)->operands.items[i].array->writers, *node);
  }
  graph->nodes.count = count;
}

// Sizes at run time

Value *graph_outer_value(const Graph *graph, Value *value) {
  int place = (int)map_get_int(&graph->call_places, value); // A derived size has no place.
  return place ? op_operand(graph->call, place - 1) : value;
}

// The placeholder does not keep constants alive, so a symbol that is a constant is built anew.
Value *graph_build_extent(Builder *b, const Graph *graph, const Extent *extent) {
  Value *product = build_index(b, extent->factor);
  for (int i = 0; i < extent->count; i++) {
    Value *symbol = graph->symbols.items[extent->symbols[i]].value;
    Scalar number;
    Value *size = value_constant(symbol, &number) ? build_index(b, number) : graph_outer_value(graph, symbol);
    product = build_binary(b, OP_MULI, size, product);
  }
  return product;
}

const Extent *derive_extent(Graph *graph, OpKind kind, const Extent *left, const Extent *right) {
  const void *parts[] = {&op_infos[kind], left, right}, *key = INTERN_ARRAY(graph->context, parts, COUNT_OF(parts));
  if (map_get(&graph->derived, key)) return map_get(&graph->derived, key);
  Builder b = builder_before(graph->context, graph->call);
  Value *first = graph_build_extent(&b, graph, left);
  Value *value = build_binary(&b, kind, first, right == left ? first : graph_build_extent(&b, graph, right));
  Scalar number;
  const Extent *extent = value == first ? left
                         : value_constant(value, &number)
                             ? extent_of(graph->context, number)
                             : extent_of_new_symbol(graph->context, graph->arena, &graph->symbols, value);
  map_put(&graph->derived, key, extent);
  return extent;
}
