// Finds the values that emitted ops need for the graph's scalars, sizes and arrays. In the function of a group, an
// outer value becomes an argument when it is first needed.
//
// An access becomes a view that has a dimension for each of its loops, so that Sair sees a plain mapping. Only the
// subscripts of windows, which overlap, stay sums.
//   X[i, 768 + 64·h + d]  of  [n, 2304]      →      memref<?x12x64xf32, strided<[2304, 64, 1], offset: 768>>
#include "lowering/graph/emit.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

#include <stdlib.h>

EmitScope scope_create(Graph *graph, ModuleEmitter *emitter, Builder b, EmitScope *caller) {
  Map map = {.arena = graph->arena};
  return (EmitScope){graph, emitter, b, caller, .arguments = map, .values = map, .memrefs = map, .shapes = map};
}

// Functions and globals

const Attr *new_symbol_name(ModuleEmitter *emitter, const char *stem) {
  const char *name = NULL;
  for (size_t number = emitter->symbols.count; !name || map_get(&emitter->symbols, name); number++)
    name = intern_string(emitter->context, arena_printf(emitter->arena, "%s_%zu", stem, number));
  map_put(&emitter->symbols, name, name);
  return attr_string(emitter->context, name);
}

Op *add_private_function(ModuleEmitter *emitter, const char *mark, Location loc) {
  Context *context = emitter->context;
  Builder b = builder_at_end(context, op_body(emitter->module), loc);
  Op *func = build_op(&b, (OpState){.kind = OP_FUNC, .region_count = 1});
  op_set_attr(context, func, "sym_visibility", attr_string(context, "private"));
  op_set_attr(context, func, "function_type", attr_type(context, type_function(context, NULL, 0, NULL, 0)));
  op_set_attr(context, func, mark, attr_unit(context));
  b = builder_at_end(context, block_append(context, func->regions), loc);
  build_simple(&b, OP_RETURN, NULL, 0, NULL);
  return func;
}

static const Type *static_type(Context *context, const GraphOperand *operand) {
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < operand->access.rank; dim++) sizes[dim] = extent_size(operand->access.dims[dim].size);
  return type_memref(context, operand->array->element, sizes, operand->access.rank);
}

static Op *add_global(ModuleEmitter *emitter, const GraphOperand *operand, Location loc) {
  Context *context = emitter->context;
  Builder b = builder_at_start(context, op_body(emitter->module), loc);
  const Attr *elements = operand->array->constant;
  if (elements) return build_global(&b, new_symbol_name(emitter, "constant")->string, elements, true);
  Op *global = build_simple(&b, OP_GLOBAL, NULL, 0, NULL);
  op_set_attr(context, global, "sym_name", new_symbol_name(emitter, "computed"));
  op_set_attr(context, global, "sym_visibility", attr_string(context, "private"));
  op_set_attr(context, global, "type", attr_type(context, static_type(context, operand)));
  op_set_attr(context, global, "initial_value", attr_unit(context));
  op_set_attr(context, global, MARK_COMPUTED, attr_unit(context));
  return global;
}

static Value *build_constant_memory(EmitScope *scope, const GraphOperand *operand) {
  ModuleEmitter *emitter = scope->emitter;
  const void *key = operand->array->constant ? (const void *)operand->array->constant : operand->array;
  if (!map_get(&emitter->globals, key)) map_put(&emitter->globals, key, add_global(emitter, operand, scope->b.loc));
  const Op *global = map_get(&emitter->globals, key);
  return build_get_global(&scope->b, attr_symbol(emitter->context, symbol_name(global)), op_attr(global, "type")->type);
}

// Scalars

// Adds an argument to the group's function, for which the caller passes `value`.
static Value *pass_argument(EmitScope *scope, Value *value) {
  VEC_PUSH(scope->graph->arena, &scope->passed, value);
  Block *entry = scope->b.block;
  while (block_parent(entry)->kind != OP_FUNC) entry = block_parent(entry)->block;
  return block_add_argument(scope->b.context, entry, value->type);
}

Value *scope_scalar(EmitScope *scope, Value *outer) {
  const Graph *graph = scope->graph;
  bool is_constant = value_is(outer, OP_CONSTANT);
  if (map_get(&scope->values, outer) == outer) return outer; // A loop of the group defines it.
  if (!is_constant && !scope->caller) return graph_outer_value(graph, outer);
  const void *key = is_constant ? (const void *)op_attr(outer->op, "value") : outer;
  Map *known = is_constant ? &scope->values : &scope->arguments;
  if (!map_get(known, key))
    map_put(known, key,
            is_constant ? build_clone(&scope->b, outer->op, &(Map){.arena = graph->arena})->results
                        : pass_argument(scope, scope_scalar(scope->caller, outer)));
  return map_get(known, key);
}

Value *scope_extent(EmitScope *scope, const Extent *extent) {
  if (map_get(&scope->values, extent)) return map_get(&scope->values, extent);
  bool is_passed = scope->only_static && extent != scope->only_static;
  Value *product =
      is_passed ? pass_argument(scope, scope_extent(scope->caller, extent)) : build_index(&scope->b, extent->factor);
  for (int i = 0; !is_passed && i < extent->count; i++)
    product = build_binary(&scope->b, OP_MULI,
                           scope_scalar(scope, scope->graph->symbols.items[extent->symbols[i]].value), product);
  map_put(&scope->values, extent, product);
  return product;
}

// Memory

static Mixed mixed_of(Value *value) {
  Scalar constant;
  return value_constant(value, &constant) ? mixed_constant(constant) : mixed_dynamic(value);
}

// The memory of the operand's array as a memref of one dynamic dimension, which is how a group's function takes it.
static Value *build_flat(EmitScope *scope, const GraphOperand *operand) {
  Value *memory = scope_memory(scope, operand);
  const Type *flat = type_memref(scope->b.context, memory->type->element, (int64_t[]){DYNAMIC}, 1);
  if (memory->type == flat) return memory;
  if (map_get(&scope->values, memory)) return map_get(&scope->values, memory);
  Slice all = {1, .sizes = {mixed_dynamic(build_element_count(&scope->b, memory))}, .strides = {mixed_constant(1)}};
  map_put(&scope->values, memory, build_reinterpretation(&scope->b, memory, flat, &all));
  return map_get(&scope->values, memory);
}

static Value *build_allocation(EmitScope *scope, const GraphOperand *operand) {
  const GraphArray *base = operand->array->base;
  const Type *type =
      base->result ? op_result(scope->graph->call, base->result->index)->type : static_type(scope->b.context, operand);
  const Extent **extents = ARENA_NEW(scope->graph->arena, const Extent *, type->rank);
  Value *sizes[MAX_RANK];
  for (int dim = 0, count = 0; dim < type->rank; dim++) {
    extents[dim] = base->result ? base->result->sizes[dim] : operand->access.dims[dim].size;
    if (type->sizes[dim] == DYNAMIC) sizes[count++] = scope_extent(scope, extents[dim]);
  }
  map_put(&scope->shapes, base, extents);
  return build_alloc(&scope->b, OP_ALLOC, type, sizes);
}

static Value *find_input(EmitScope *scope, const GraphArray *input) {
  map_put(&scope->shapes, input, input->sizes);
  return scope_scalar(scope, input->input);
}

Value *scope_memory(EmitScope *scope, const GraphOperand *operand) {
  GraphArray *base = operand->array->base;
  Value *memory = map_get(&scope->memrefs, base);
  if (memory) return memory;
  if (scope->caller && !base->is_local)
    memory = pass_argument(scope, build_flat(scope->caller, operand));
  else if (base->input)
    memory = find_input(scope, base);
  else if (base->is_constant && !base->is_local)
    memory = build_constant_memory(scope, operand);
  else
    memory = build_allocation(scope, operand);
  if (!memory->name) memory->name = base->name;
  map_put(&scope->memrefs, base, memory);
  return memory;
}

// Views

// One dimension of a view: `size` steps along dimension `dim` of the access.
typedef struct {
  const Extent *size;
  int64_t step;
  int dim, is_window;
} AccessViewDim;

typedef struct {
  int rank;
  AccessViewDim dims[MAX_RANK];
  const AffineExpr *indices[MAX_RANK]; // Into the view, from the node's loops.
  Subscript starts[MAX_RANK];          // Where the view starts, in each dimension of the access.
  bool is_whole;                       // The view is the whole array, in row-major order.
} AccessView;

// Lists the loops of `dim` by falling steps. Returns their number, or -1 if two points may give the same index.
static int order_terms(const GraphNode *node, const Subscript *dim, int *loops) {
  int count = 0;
  FOR_EACH_LOOP (loop, subscript_loops(dim)) {
    int at = count++;
    for (; at && llabs(dim->steps[loops[at - 1]]) < llabs(dim->steps[loop]); at--) loops[at] = loops[at - 1];
    loops[at] = loop;
  }
  for (int i = 1; i < count; i++) {
    int64_t span = dynamic_product(llabs(dim->steps[loops[i]]), extent_size(node->extents[loops[i]]));
    if (span == DYNAMIC || span > llabs(dim->steps[loops[i - 1]])) return -1;
  }
  return count;
}

static const AffineExpr *affine_of(Context *context, const Subscript *dim) {
  const AffineExpr *sum = NULL;
  FOR_EACH_LOOP (loop, subscript_loops(dim)) {
    const AffineExpr *term = affine_leaf(context, AFFINE_DIM, loop);
    if (dim->steps[loop] != 1)
      term = affine_binary(context, AFFINE_MUL, term, affine_leaf(context, AFFINE_CONSTANT, dim->steps[loop]));
    sum = sum ? affine_binary(context, AFFINE_ADD, sum, term) : term;
  }
  return dim->offset ? affine_binary(context, AFFINE_ADD, sum, affine_leaf(context, AFFINE_CONSTANT, dim->offset))
                     : sum;
}

// Whether a map reads the last dimension at a small stride, as one that separates even and odd elements does. Its
// vectors can be loaded whole and shuffled, but not through a view that leaves the other elements out.
static bool skips_neighbours(const GraphNode *node, const GraphOperand *operand, int dim) {
  const Subscript *last = &operand->access.dims[dim];
  LoopSet loops = subscript_loops(last);
  if (node->reduced || operand->role != ROLE_ELEMENT || dim + 1 < operand->access.rank ||
      __builtin_popcount(loops) != 1)
    return false;
  int64_t step = last->steps[__builtin_ctz(loops)];
  return step > 1 && step <= SHUFFLED_STRIDE;
}

static void describe_view(Context *context, const GraphNode *node, const GraphOperand *operand, AccessView *view) {
  *view = (AccessView){.is_whole = true};
  for (int i = 0; i < operand->access.rank; i++) {
    const Subscript *dim = &operand->access.dims[i];
    int loops[MAX_RANK],
        count = operand->role == ROLE_WHOLE || skips_neighbours(node, operand, i) ? -1 : order_terms(node, dim, loops);
    if (view->rank + count + operand->access.rank - i - 1 > MAX_RANK) count = -1;
    view->starts[i] = (Subscript){dim->size, dim->shift, count < 0 ? 0 : dim->offset, {0}};
    view->is_whole &= count < 0 ? !dim->shift : subscript_loop(node, dim) >= 0;
    if (count < 0) {
      view->indices[view->rank] = affine_of(context, dim);
      view->dims[view->rank++] = (AccessViewDim){dim->size, 1, i, true};
    }
    for (int term = 0; term < count; term++) {
      view->indices[view->rank] = affine_leaf(context, AFFINE_DIM, loops[term]);
      view->dims[view->rank++] = (AccessViewDim){node->extents[loops[term]], dim->steps[loops[term]], i, false};
    }
  }
}

// If the scope takes its sizes as arguments, the caller computes the offset and the strides of a partial view.
static Value *build_view(EmitScope *scope, Value *memory, const AccessView *view, int access_rank) {
  EmitScope *placer = scope->only_static && !view->is_whole ? scope->caller : scope;
  Builder *b = &placer->b;
  Value *strides[MAX_RANK], *stride = build_index(b, 1), *offset = build_index(b, 0);
  for (int dim = access_rank - 1; dim >= 0; dim--) {
    const Subscript *start = &view->starts[dim];
    Value *first = build_binary_int(b, OP_ADDI, start->shift ? scope_extent(placer, start->shift) : build_index(b, 0),
                                    start->offset);
    offset = build_binary(b, OP_ADDI, offset, build_binary(b, OP_MULI, first, strides[dim] = stride));
    if (dim) stride = build_binary(b, OP_MULI, stride, scope_extent(placer, start->size));
  }
  Slice slice = {view->rank, .offsets = {mixed_of(placer == scope ? offset : pass_argument(scope, offset))}};
  int64_t sizes[MAX_RANK], steps[MAX_RANK];
  for (int i = 0; i < view->rank; i++) {
    const AccessViewDim *dim = &view->dims[i];
    const Subscript *start = &view->starts[dim->dim];
    Value *size = scope_extent(scope, dim->size);
    if (start->shift && dim->is_window)
      size = build_binary(&scope->b, OP_SUBI, size, scope_extent(scope, start->shift));
    slice.sizes[i] = mixed_of(size);
    stride = build_binary_int(b, OP_MULI, strides[dim->dim], dim->step);
    slice.strides[i] = mixed_of(placer == scope || value_equals(stride, 1) ? stride : pass_argument(scope, stride));
    sizes[i] = slice.sizes[i].constant;
    steps[i] = slice.strides[i].constant;
  }
  const Type *element = memory->type->element;
  const Type *type =
      view->is_whole ? type_memref(b->context, element, sizes, view->rank)
                     : type_strided_memref(b->context, element, sizes, view->rank, steps, slice.offsets[0].constant);
  Value *memref = build_reinterpretation(&scope->b, memory, type, &slice);
  if (!view->is_whole) op_set_attr(b->context, memref->op, MARK_ONE_TO_ONE, attr_unit(b->context));
  memref->name = memory->name;
  return memref;
}

// Whether the memory has the view's shape already, apart from dimensions of size 1. If so, the view gains those
// dimensions.
static bool is_shaped_as(const EmitScope *scope, const GraphOperand *operand, const Value *memory, AccessView *view) {
  const GraphArray *base = operand->array->base;
  const Extent *const *sizes = map_get(&scope->shapes, base);
  if (!sizes || !view->is_whole) return false;
  const AffineExpr *indices[MAX_RANK];
  int own = 0;
  for (int dim = 0; dim < memory->type->rank; dim++) {
    bool is_next = own < view->rank && sizes[dim] == view->dims[own].size;
    if (!is_next && (memory->type->sizes[dim] != 1 || operand->role == ROLE_WHOLE)) return false;
    indices[dim] = is_next ? view->indices[own++] : affine_leaf(scope->b.context, AFFINE_CONSTANT, 0);
  }
  if (own < view->rank) return false;
  view->rank = (int)memory->type->rank;
  for (int dim = 0; dim < view->rank; dim++) view->indices[dim] = indices[dim];
  return true;
}

// Whether a reduction reads weights of a model whose constants overflow L2, so that each call fetches them anew.
static bool misses_cache(const Graph *graph, const GraphNode *node, const GraphArray *array) {
  return array->is_constant && node->reduced && !node->runs_at_load &&
         graph->constant_elements * type_bytes(array->element) > graph->machine->l2_bytes;
}

Value *scope_view(EmitScope *scope, const GraphNode *node, const GraphOperand *operand, const AffineMap **map) {
  Context *context = scope->b.context;
  Value *memory = scope_memory(scope, operand);
  AccessView view;
  describe_view(context, node, operand, &view);
  if (!is_shaped_as(scope, operand, memory, &view)) {
    const void *parts[] = {memory, INTERN_ARRAY(context, view.dims, view.rank),
                           INTERN_ARRAY(context, view.starts, operand->access.rank)};
    const void *key = INTERN_ARRAY(context, parts, COUNT_OF(parts));
    if (!map_get(&scope->values, key))
      map_put(&scope->values, key, build_view(scope, memory, &view, operand->access.rank));
    memory = map_get(&scope->values, key);
    if (misses_cache(scope->graph, node, operand->array))
      op_set_attr(context, memory->op, MARK_COLD, attr_unit(context));
  }
  if (operand->role != ROLE_WHOLE) *map = affine_map(context, node->loop_count, 0, view.indices, view.rank);
  return memory;
}
