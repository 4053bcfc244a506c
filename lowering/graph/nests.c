// A node becomes one `linalg.generic`, and a reduction one more before it, which copies the init. Each op means what it
// says when they run one by one, so the result is right however the import then cuts them into programs.
#include "lowering/graph/nests.h"

#include "lowering/graph/steps.h"
#include "lowering/graph/strips.h"
#include "lowering/graph/windows.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

typedef struct {
  ValueList memrefs;
  VEC(const AffineMap *) maps;
  LoopSet sized; // The loops whose extent is the size of an operand.
} Operands;

static void add_memref(Arena *arena, Operands *operands, Value *memref, const AffineMap *map) {
  VEC_PUSH(arena, &operands->memrefs, memref);
  VEC_PUSH(arena, &operands->maps, map);
  for (int dim = 0; dim < map->count; dim++)
    if (map->results[dim]->kind == AFFINE_DIM) operands->sized |= loop_set((int)map->results[dim]->value);
}

static void add_views(Scope *scope, const GraphNode *node, int first, int end, Role role, Operands *operands) {
  for (int i = first; i < end; i++) {
    if (node->operands.items[i].role != role) continue;
    const AffineMap *map;
    Value *view = scope_view(scope, node, &node->operands.items[i], &map);
    add_memref(scope->graph->arena, operands, view, map);
  }
}

// Linalg takes the extents of loops from arrays. Nothing reads this one, so it is gone once programs are formed.
static Value *add_extents(Scope *scope, const GraphNode *node, LoopSet loops, Operands *operands) {
  Context *context = scope->b.context;
  int64_t dims[MAX_RANK], shape[MAX_RANK];
  Value *sizes[MAX_RANK];
  int rank = 0, dynamic = 0;
  FOR_EACH_LOOP (loop, loops) {
    dims[rank] = loop;
    if ((shape[rank++] = extent_size(node->extents[loop])) == DYNAMIC)
      sizes[dynamic++] = scope_extent(scope, node->extents[loop]);
  }
  Value *memref = build_alloc(&scope->b, OP_ALLOC, type_memref(context, type_integer(context, 1), shape, rank), sizes);
  add_memref(scope->graph->arena, operands, memref, map_of_dims(context, node->loop_count, dims, rank));
  return memref;
}

static Value *build_position(Scope *scope, Builder *b, GraphAccess access) {
  Value *position = build_index(b, 0);
  for (const Subscript *dim = access.dims; dim != access.dims + access.rank; dim++) {
    if (dim != access.dims) position = build_binary(b, OP_MULI, position, scope_extent(scope, dim->size));
    FOR_EACH_LOOP (loop, subscript_loops(dim))
      position = build_binary(b, OP_ADDI, position,
                              build_binary_int(b, OP_MULI, build_linalg_index(b, loop), dim->steps[loop]));
    if (dim->shift) position = build_binary(b, OP_ADDI, position, scope_extent(scope, dim->shift));
    position = build_binary_int(b, OP_ADDI, position, dim->offset);
  }
  return position;
}

// The scope's builder stands before `generic`, and `b` inside it.
static void build_body(Scope *scope, Builder *b, const GraphNode *node, Op *generic) {
  Map copies = {.arena = scope->graph->arena};
  for (int i = 0; node->reduced && i < node->output_count; i++)
    map_put(&copies, node_argument(node, node->output_count + i),
            linalg_argument(generic, destination_input_count(generic) + i));
  for (int i = node_first_input(node), next = 0; i < node->operands.count; i++) {
    const Operand *operand = &node->operands.items[i];
    map_put(&copies, node_argument(node, i),
            operand->role == ROLE_ELEMENT    ? linalg_argument(generic, next++)
            : operand->role == ROLE_SCALAR   ? scope_scalar(scope, operand->scalar)
            : operand->role == ROLE_POSITION ? build_position(scope, b, operand->access)
                                             : scope_view(scope, node, operand, NULL));
  }
  FOR_EACH_OP (op, op_body(node->body)) build_clone(b, op, &copies);
  WALK_OPS (op, generic)
    if (op->kind == OP_TENSOR_EXTRACT) op_set_kind(op, OP_LOAD);
}

static void emit_nest(Scope *scope, const GraphNode *node) {
  Context *context = scope->b.context;
  Operands operands = {.sized = access_loops(node_output(node)->access)};
  add_views(scope, node, node_first_input(node), node->operands.count, ROLE_ELEMENT, &operands);
  LoopSet unsized = node_loops(node) & ~operands.sized;
  Value *extents = unsized ? add_extents(scope, node, unsized, &operands) : NULL;
  int input_count = operands.memrefs.count;
  add_views(scope, node, 0, node->output_count, ROLE_OUTPUT, &operands);

  Builder b = scope->b;
  Op *generic =
      build_generic_begin(&b, node->name, operands.memrefs.items, operands.memrefs.count, operands.maps.items);
  generic->is_in_bounds = true; // The checks came before the graph.
  op_set_segments(context, generic, (int64_t[]){input_count, node->output_count}, 2);
  const char *name = node_output(node)->array->name;
  if (name && !scope->caller) op_set_attr(context, generic, MARK_NAME, attr_string(context, name));
  Op *next = scope->b.before;
  scope->b.before = generic;
  build_body(scope, &b, node, generic);
  scope->b.before = next;
  if (extents) build_simple(&scope->b, OP_DEALLOC, &extents, 1, NULL);
}

static void emit_node(Scope *scope, const GraphNode *node) {
  scope->b.loc = node->loc;
  for (int i = 0; node->reduced && i < node->output_count; i++) {
    Operand output = node->operands.items[i], init = node->operands.items[node->output_count + i];
    if (!init.array || init.array->home != output.array->home)
      emit_nest(scope, node_of_move(scope->graph, node, output, init));
  }
  emit_nest(scope, node);
}

// If it was allocated in the present block.
static void free_array(Scope *scope, const Operand *operand) {
  const Array *home = operand->array ? operand->array->home : NULL;
  Value *memory = home && !home->result ? map_get(&scope->memrefs, home) : NULL;
  if (!memory || !value_is(memory, OP_ALLOC) || memory->op->block != scope->b.block) return;
  build_simple(&scope->b, OP_DEALLOC, &memory, 1, NULL);
  map_put(&scope->memrefs, home, NULL);
}

// Those that end with the node.
static void free_arrays(Scope *scope, const GraphNode *node) {
  VEC_EACH (operand, node->operands)
    if (operand->array && operand->array->home->last_toucher == node) free_array(scope, operand);
}

// A size that the present loop gives.
static const Extent *new_symbol(Scope *scope, Value *value) {
  map_put(&scope->values, value, value);
  return extent_of_new_symbol(scope->b.context, scope->graph->arena, &scope->graph->symbols, value);
}

// One loop counts all strips, of which there are `counts` along each of their dimensions. Returns that loop, with the
// index along each dimension as a new symbol.
static Op *begin_strips(Scope *scope, const Strips *strips, const Extent *const *counts, const Extent **indices) {
  Builder *b = &scope->b;
  Value *zero = build_index(b, 0), *one = build_index(b, 1), *count = one, *sizes[MAX_RANK];
  for (int dim = 0; dim < strips->rank; dim++)
    count = build_binary(b, OP_MULI, count, sizes[dim] = scope_extent(scope, counts[dim]));
  Op *loop = strips->are_parallel ? build_parallel_begin(b, &zero, &count, &one, 1)
                                  : build_for_begin(b, zero, count, one, NULL, 0);
  op_set_attr(b->context, loop, MARK_STRIPS, attr_unit(b->context));
  scope->values = (Map){.arena = scope->graph->arena};
  Value *rest = block_argument(op_body(loop), 0);
  for (int dim = strips->rank - 1; dim >= 0; dim--) {
    indices[dim] = new_symbol(scope, dim ? build_binary(b, OP_REMUI, rest, sizes[dim]) : rest);
    if (dim) rest = build_binary(b, OP_DIVUI, rest, sizes[dim]);
  }
  return loop;
}

static void end_strips(Scope *scope, Op *loop, Map outer_values) {
  if (loop->kind == OP_PARALLEL)
    build_parallel_end(&scope->b, loop);
  else
    build_for_end(&scope->b, loop, NULL);
  scope->values = outer_values;
}

// Null if all strips are equally long.
static const Extent *build_strip_length(Scope *scope, const Strips *strips, const Extent *index) {
  if (!strips->rows) return NULL;
  Builder *b = &scope->b;
  Value *done = build_binary_int(b, OP_MULI, scope_extent(scope, index), strips->length);
  Value *length =
      build_binary_int(b, OP_MINSI, build_binary(b, OP_SUBI, scope_extent(scope, strips->rows), done), strips->length);
  return new_symbol(scope, length);
}

static void emit_strips(Scope *scope, const Group *group) {
  Graph *graph = scope->graph;
  VEC_EACH (node, group->nodes)
    VEC_EACH (operand, (*node)->operands)
      if (operand->array && !operand->array->strips) scope_memory(scope, operand);
  Map outside = scope->values;
  const Extent *counts[MAX_RANK], *indices[MAX_RANK];
  const Operand *stripped = node_stripped_operand(group->nodes.items[0]);
  for (int dim = 0; dim < stripped->array->strips->rank; dim++) counts[dim] = stripped->access.dims[dim].size;
  Op *loop = begin_strips(scope, stripped->array->strips, counts, indices);
  const Extent *length = build_strip_length(scope, stripped->array->strips, indices[stripped->array->strips->rank - 1]);
  VEC_EACH (node, group->nodes) {
    GraphNode *inner = node_within_strip(graph, *node, indices, length);
    group_join_loops(graph, &(Group){.nodes = {&inner, 1, 1}});
    emit_node(scope, inner);
    free_arrays(scope, *node);
  }
  end_strips(scope, loop, outside);
}

static Value *build_clamped(Builder *b, Value *value, int64_t greatest) {
  return build_binary_int(b, OP_MINSI, build_binary_int(b, OP_MAXSI, value, 0), greatest);
}

// The rows that a part computes for the strip with this index. A producer takes those that the strip's windows reach.
static StripRows build_strip_rows(Scope *scope, const WindowStrips *windows, const WindowPart *part,
                                  const Extent *index) {
  Builder *b = &scope->b;
  const Extent *length = extent_of(b->context, windows->strips.length);
  if (!part->row_count) return (StripRows){extent_product(b->context, index, length), length, NULL};
  Value *top = build_binary_int(b, OP_MULI, scope_extent(scope, index), windows->stride * length->factor);
  top = build_binary_int(b, OP_ADDI, top, windows->offset - part->first_row);
  Value *skipped = build_binary_int(b, OP_MAXSI, top, 0);
  Value *end = build_binary_int(b, OP_MINSI, build_binary_int(b, OP_ADDI, top, windows->span), part->row_count);
  StripRows rows;
  rows.first = new_symbol(scope, build_clamped(b, top, part->row_count - 1));
  rows.count = new_symbol(scope, build_clamped(b, build_binary(b, OP_SUBI, end, skipped), windows->span));
  rows.place = new_symbol(scope, build_clamped(b, build_binary(b, OP_SUBI, skipped, top), windows->span - 1));
  return rows;
}

static void emit_window_strips(Scope *scope, const WindowStrips *windows) {
  Map outside = scope->values;
  const Extent *indices[MAX_RANK];
  Op *loop = begin_strips(scope, &windows->strips, windows->counts, indices);
  VEC_EACH (part, windows->parts) {
    StripRows rows = build_strip_rows(scope, windows, part, indices[windows->strips.rank - 1]);
    for (int place = 0; place < part->nodes.count; place++) {
      emit_node(scope, node_within_window_strip(scope->graph, windows, part, place, indices, rows));
      free_arrays(scope, part->nodes.items[place]);
    }
  }
  end_strips(scope, loop, outside);
}

static void define_symbol(Scope *scope, const Extent *symbol, Value *value) {
  scope->graph->symbols.items[symbol->symbols[0]].value = value;
  map_put(&scope->values, value, value);
}

static void emit_blocks(Scope *scope, const Group *group) {
  const Blocks *blocks = group->blocks;
  GraphNode *const *first = group->nodes.items + blocks->first, *const *end = group->nodes.items + blocks->end;
  Builder *b = &scope->b;
  Value *keys = scope_extent(scope, blocks->keys), *length = build_index(b, blocks->length);
  Op *loop = build_for_begin(b, build_index(b, 0), keys, length, NULL, 0);
  Map outside = scope->values;
  scope->values = (Map){.arena = scope->graph->arena};
  define_symbol(scope, blocks->start, for_index(loop));
  if (blocks->count->count)
    define_symbol(scope, blocks->count,
                  build_binary(b, OP_MINSI, build_binary(b, OP_SUBI, keys, for_index(loop)), length));
  for (GraphNode *const *node = first; node < end; node++) {
    emit_node(scope, *node);
    free_arrays(scope, *node);
  }
  build_for_end(b, loop, NULL);
  scope->values = outside;
}

static void emit_nodes(Scope *scope, const Group *group) {
  bool has_strips = node_stripped_operand(group->nodes.items[0]);
  if (has_strips) emit_strips(scope, group);
  const Blocks *blocks = group->blocks;
  for (int place = 0; place < group->nodes.count; place++) {
    if (blocks && place == blocks->first) emit_blocks(scope, group);
    if (!has_strips && (!blocks || place < blocks->first || place >= blocks->end))
      emit_node(scope, group->nodes.items[place]);
    free_arrays(scope, group->nodes.items[place]);
  }
}

static void emit_plain(Scope *scope, GraphNodeList nodes) {
  VEC_EACH (node, nodes) emit_node(scope, *node);
  VEC_EACH (node, nodes)
    VEC_EACH (operand, (*node)->operands) free_array(scope, operand);
}

// Both arms give the results for any length, so the scheduler keeps only the one that suits the sizes of its calls.
static void emit_alternatives(Scope *scope, const Group *group) {
  Builder *b = &scope->b;
  Value *keys = scope_extent(scope, group->blocks->keys);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_SLE, keys, build_index(b, LEAST_BLOCKS * group->blocks->length)),
                              NULL, 0);
  op_set_attr(b->context, branch, MARK_ALTERNATIVES, attr_unit(b->context));
  Map outside = scope->values;
  scope->values = (Map){.arena = scope->graph->arena};
  emit_plain(scope, group->blocks->plain);
  build_else(b, branch, NULL);
  scope->values = (Map){.arena = scope->graph->arena};
  emit_nodes(scope, group);
  build_if_end(b, branch, NULL);
  scope->values = outside;
  VEC_EACH (node, group->nodes) free_arrays(scope, *node);
}

void emit_group(Scope *scope, const Group *group) {
  for (int place = 0; (group->blocks || group->windows) && place < group->nodes.count; place++)
    VEC_EACH (operand, group->nodes.items[place]->operands)
      if (operand->array && !operand->array->is_local) scope_memory(scope, operand);
  if (group->windows) {
    emit_window_strips(scope, group->windows);
    VEC_EACH (node, group->nodes) free_arrays(scope, *node);
  } else {
    (group->blocks && group->blocks->plain.count ? emit_alternatives : emit_nodes)(scope, group);
  }
}
