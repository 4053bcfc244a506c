// Emits groups as linalg on memrefs. A node becomes one `linalg.generic`. A reduction gets one more before it, which
// copies the init.
//   Y[i] = 0 + Σ_k X[i, k]      →      linalg.generic outs(%Y) { yield 0 };   linalg.generic ins(%X) outs(%Y) { addf }
// The ops are right when they run one by one, so it does not matter to the result how the import cuts them into
// programs.
#include "lowering/graph/emit.h"

#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"

// Nodes

// The operands of a `linalg.generic` that is being built.
typedef struct {
  ValueList memrefs;
  VEC(const AffineMap *) maps;
  LoopSet sized; // The loops whose extent is the size of an operand.
} GenericOperands;

static void add_memref(Arena *arena, GenericOperands *operands, Value *memref, const AffineMap *map) {
  VEC_PUSH(arena, &operands->memrefs, memref);
  VEC_PUSH(arena, &operands->maps, map);
  for (int dim = 0; dim < map->count; dim++)
    if (map->results[dim]->kind == AFFINE_DIM) operands->sized |= loop_set((int)map->results[dim]->value);
}

static void add_views(EmitScope *scope, const GraphNode *node, int first, int end, OperandRole role,
                      GenericOperands *operands) {
  for (int i = first; i < end; i++) {
    if (node->operands.items[i].role != role) continue;
    const AffineMap *map;
    Value *view = scope_view(scope, node, &node->operands.items[i], &map);
    add_memref(scope->graph->arena, operands, view, map);
  }
}

// Linalg takes the extents of loops from its operands, so loops that no operand spans get a dummy array. Nothing reads
// that array, and it is gone once programs are formed.
static Value *add_extents(EmitScope *scope, const GraphNode *node, LoopSet loops, GenericOperands *operands) {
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

static Value *build_position(EmitScope *scope, Builder *b, GraphAccess access) {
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

// Copies the node's body into `generic`. The scope's builder stands before that op, and `b` inside it.
static void build_body(EmitScope *scope, Builder *b, const GraphNode *node, Op *generic) {
  Map copies = {.arena = scope->graph->arena};
  for (int i = 0; node->reduced && i < node->output_count; i++)
    map_put(&copies, node_accumulator(node, i), linalg_argument(generic, destination_input_count(generic) + i));
  for (int i = node_first_input(node), next = 0; i < node->operands.count; i++) {
    const GraphOperand *operand = &node->operands.items[i];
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

static void emit_nest(EmitScope *scope, const GraphNode *node) {
  Context *context = scope->b.context;
  GenericOperands operands = {.sized = access_loops(node_output(node)->access)};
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

static void emit_node(EmitScope *scope, const GraphNode *node) {
  scope->b.loc = node->loc;
  for (int i = 0; node->reduced && i < node->output_count; i++) {
    GraphOperand output = node->operands.items[i], init = node->operands.items[node->output_count + i];
    if (!init.array || init.array->base != output.array->base)
      emit_nest(scope, node_of_move(scope->graph, node, output, init));
  }
  emit_nest(scope, node);
}

// Frees the operand's array, if it was allocated in the present block and is no result.
static void free_array(EmitScope *scope, const GraphOperand *operand) {
  const GraphArray *base = operand->array ? operand->array->base : NULL;
  Value *memory = base && !base->result ? map_get(&scope->memrefs, base) : NULL;
  if (!memory || !value_is(memory, OP_ALLOC) || memory->op->block != scope->b.block) return;
  build_simple(&scope->b, OP_DEALLOC, &memory, 1, NULL);
  map_put(&scope->memrefs, base, NULL);
}

// Frees the arrays whose last user is `node`.
static void free_arrays(EmitScope *scope, const GraphNode *node) {
  VEC_EACH (operand, node->operands)
    if (operand->array && operand->array->base->last_user == node) free_array(scope, operand);
}

// Loops over strips

// A symbol for a value that the present loop computes.
static const Extent *new_symbol(EmitScope *scope, Value *value) {
  map_put(&scope->values, value, value);
  return extent_of_new_symbol(scope->b.context, scope->graph->arena, &scope->graph->symbols, value);
}

// Begins one loop over all strips, of which there are `counts` along each dimension. Sets `indices` to new symbols for
// the strip's index along each dimension.
static Op *begin_strips(EmitScope *scope, const Strips *strips, const Extent *const *counts, const Extent **indices) {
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

static void end_strips(EmitScope *scope, Op *loop, Map outer_values) {
  if (loop->kind == OP_PARALLEL)
    build_parallel_end(&scope->b, loop);
  else
    build_for_end(&scope->b, loop, NULL);
  scope->values = outer_values;
}

// The length of the strip with this index, or null if all strips are equally long.
static const Extent *build_strip_length(EmitScope *scope, const Strips *strips, const Extent *index) {
  if (!strips->rows) return NULL;
  Builder *b = &scope->b;
  Value *done = build_binary_int(b, OP_MULI, scope_extent(scope, index), strips->length);
  Value *length =
      build_binary_int(b, OP_MINSI, build_binary(b, OP_SUBI, scope_extent(scope, strips->rows), done), strips->length);
  return new_symbol(scope, length);
}

static void emit_strips(EmitScope *scope, const NodeGroup *group) {
  Graph *graph = scope->graph;
  VEC_EACH (node, group->nodes)
    VEC_EACH (operand, (*node)->operands)
      if (operand->array && !operand->array->strips) scope_memory(scope, operand);
  Map outside = scope->values;
  const Extent *counts[MAX_RANK], *indices[MAX_RANK];
  const GraphOperand *stripped = node_strip_operand(group->nodes.items[0]);
  for (int dim = 0; dim < stripped->array->strips->rank; dim++) counts[dim] = stripped->access.dims[dim].size;
  Op *loop = begin_strips(scope, stripped->array->strips, counts, indices);
  const Extent *length = build_strip_length(scope, stripped->array->strips, indices[stripped->array->strips->rank - 1]);
  VEC_EACH (node, group->nodes) {
    GraphNode *inner = node_within_strip(graph, *node, indices, length);
    group_join_loops(graph, &(NodeGroup){.nodes = {&inner, 1, 1}});
    emit_node(scope, inner);
    free_arrays(scope, *node);
  }
  end_strips(scope, loop, outside);
}

static Value *build_clamped(Builder *b, Value *value, int64_t greatest) {
  return build_binary_int(b, OP_MINSI, build_binary_int(b, OP_MAXSI, value, 0), greatest);
}

// The rows that a part computes for the strip with this index. A writer computes those of its rows that the strip's
// windows reach, which may be none.
static StripRows build_strip_rows(EmitScope *scope, const WindowStrips *windows, const WindowPart *part,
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

static void emit_window_strips(EmitScope *scope, const WindowStrips *windows) {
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

// Loops over blocks of keys, and whole groups

static void define_symbol(EmitScope *scope, const Extent *symbol, Value *value) {
  scope->graph->symbols.items[symbol->symbols[0]].value = value;
  map_put(&scope->values, value, value);
}

static void emit_blocks(EmitScope *scope, const NodeGroup *group) {
  const KeyBlocks *blocks = group->blocks;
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

static void emit_nodes(EmitScope *scope, const NodeGroup *group) {
  bool has_strips = node_strip_operand(group->nodes.items[0]);
  if (has_strips) emit_strips(scope, group);
  const KeyBlocks *blocks = group->blocks;
  for (int place = 0; place < group->nodes.count; place++) {
    if (blocks && place == blocks->first) emit_blocks(scope, group);
    if (!has_strips && (!blocks || place < blocks->first || place >= blocks->end))
      emit_node(scope, group->nodes.items[place]);
    free_arrays(scope, group->nodes.items[place]);
  }
}

static void emit_plain(EmitScope *scope, GraphNodeList nodes) {
  VEC_EACH (node, nodes) emit_node(scope, *node);
  VEC_EACH (node, nodes)
    VEC_EACH (operand, (*node)->operands) free_array(scope, operand);
}

// Emits an online softmax beside its plain form. Both give the results for any number of keys, so the scheduler keeps
// only the one that suits the sizes of its calls.
static void emit_alternatives(EmitScope *scope, const NodeGroup *group) {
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

// Arrays that outlive a loop of the group are allocated before it.
void emit_group(EmitScope *scope, const NodeGroup *group) {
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

// Groups as functions

enum { LEAST_SHARED_POINTS = 1024 }; // A node with fewer points that runs at load is interpreted.

// The encoding of a function, from which equal functions are recognised.
typedef struct {
  Arena *arena;
  VEC(uintptr_t) words;
  Map numbers; // Values are numbered in the order of their definitions.
} FunctionKey;

static void encode_word(FunctionKey *s, uintptr_t word) { VEC_PUSH(s->arena, &s->words, word); }

static void encode_definition(FunctionKey *s, const Value *value) {
  map_put_int(&s->numbers, value, (int64_t)s->numbers.count + 1);
  encode_word(s, (uintptr_t)value->type);
}

// The key of an op that may fault includes its location, since the message names that.
static void encode_op(FunctionKey *s, const Op *op) {
  const uintptr_t head[] = {op->kind, (uintptr_t)op->attrs, op->operand_count, op->result_count, op->region_count};
  for (int i = 0; i < COUNT_OF(head); i++) encode_word(s, head[i]);
  if (linalg_enclosing(op) && op_own_effects(op)) {
    const uintptr_t place[] = {(uintptr_t)op->loc.source, op->loc.line, op->loc.column, op->is_in_bounds};
    for (int i = 0; i < COUNT_OF(place); i++) encode_word(s, place[i]);
  }
  for (int i = 0; i < op->operand_count; i++) encode_word(s, map_get_int(&s->numbers, op_operand(op, i)));
  for (int i = 0; i < op->result_count; i++) encode_definition(s, op_result(op, i));
  FOR_EACH_CHILD_BLOCK (block, op) {
    encode_word(s, block->arguments.count);
    VEC_EACH (argument, block->arguments) encode_definition(s, *argument);
    FOR_EACH_OP (inner, block) encode_op(s, inner);
    encode_word(s, OP_KIND_COUNT + block_region);
  }
}

// Returns the same address for all functions that do the same.
static const void *function_key(const EmitScope *scope, const Op *func) {
  const ModuleEmitter *emitter = scope->emitter;
  Arena *scratch = arena_child(emitter->arena);
  FunctionKey encoding = {scratch, .numbers.arena = scratch};
  encode_op(&encoding, func);
  VEC_EACH (value, scope->passed)
    if (scope->graph->has_symbolic_weights && (*value)->type->kind == TYPE_INDEX)
      encode_word(&encoding, (uintptr_t)*value);
  const void *key = INTERN_ARRAY(emitter->context, encoding.words.items, encoding.words.count);
  arena_destroy(scratch);
  return key;
}

// The node with the most points, whose location a profile shows for the group.
static const GraphNode *main_node(const NodeGroup *group) {
  const GraphNode *main = group->nodes.items[0];
  VEC_EACH (node, group->nodes)
    if (node_points(*node, node_loops(*node)) > node_points(main, node_loops(main))) main = *node;
  return main;
}

// Copies, fills and packings at load gain little from static sizes, so they take their sizes as arguments and share
// functions. A short row stays static, since it would otherwise be all remainder loop. Returns the extent that stays
// static, which is 1 if the row is long; or null if all sizes stay.
static const Extent *only_static_extent(Graph *graph, const NodeGroup *group) {
  const GraphNode *node = group->nodes.items[0];
  if (group->nodes.count > 1 || node->reduced || !node->loop_count) return NULL;
  if (node->runs_at_load ? node_points(node, node_loops(node)) < LEAST_SHARED_POINTS : !node_copies_rows(node))
    return NULL;
  VEC_EACH (operand, node->operands)
    if (operand->role == ROLE_WHOLE || (operand->array && operand->array->base->is_local)) return NULL;
  const GraphOperand *output = node_output(node);
  const Extent *row = node->extents[access_innermost_loop(output->access, node_loops(node))];
  int64_t longest = graph->machine->vector_registers / 4 * graph_lanes(graph, output->array->element);
  return extent_guess(row) <= (double)longest ? row : extent_of(graph->context, 1);
}

// A group's function takes flat arrays and dynamic sizes, in the order in which it needs them. So it says nothing of
// which layer it is, and two layers of one form give the same function.
void call_group(EmitScope *caller, NodeGroup *group) {
  ModuleEmitter *emitter = caller->emitter;
  Context *context = emitter->context;
  group_join_loops(caller->graph, group);
  caller->b.loc = main_node(group)->loc;
  Op *func = add_private_function(emitter, MARK_GROUP, caller->b.loc);
  EmitScope scope = scope_create(caller->graph, emitter, builder_at_end(context, op_body(func), func->loc), caller);
  scope.only_static = only_static_extent(caller->graph, group);
  emit_group(&scope, group);

  const void *key = function_key(&scope, func);
  if (map_get(&emitter->functions, key)) {
    op_erase(func);
    func = map_get(&emitter->functions, key);
  } else {
    const Type **types = value_types(emitter->arena, scope.passed.items, scope.passed.count);
    op_set_attr(context, func, "function_type",
                attr_type(context, type_function(context, types, scope.passed.count, NULL, 0)));
    op_set_attr(context, func, "sym_name", new_symbol_name(emitter, "group"));
    map_put(&emitter->functions, key, func);
  }
  Op *call = build_simple(&caller->b, OP_CALL, scope.passed.items, scope.passed.count, NULL);
  op_set_attr(context, call, "callee", attr_symbol(context, symbol_name(func)));
}
