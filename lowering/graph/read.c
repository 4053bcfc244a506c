// Turns a subgraph into a graph. Each linalg op becomes a node, a slice or an insertion becomes a move, and a reshape
// only gives an array other sizes. Tensors that other ops still need become results of the placeholder call.
//   %t = tensor.expand_shape %x … into 12x32;   %y = linalg.exp ins(%t)      →      Y[h, d] = exp(X[12, 32][h, d])
// Each op leaves its checks behind. So all faults of sizes come before the graph runs, and name the op that the user
// wrote.
#include "lowering/graph/read.h"

#include "lowering/checks/checks.h"
#include "lowering/rewrite/rewrite.h"

// A tensor of the subgraph: an array, seen in one shape.
typedef struct {
  GraphArray *array;
  int rank;
  const Extent *sizes[MAX_RANK]; // The values of their symbols dominate the tensor.
  bool is_alone;                 // No other tensor has the same array.
} GraphTensor;

typedef struct {
  Graph *graph;
  Builder b;      // For checks. It stands before the op that is being read.
  Map tensors;    // From a value to its `GraphTensor`.
  Map extents;    // From an index value to its symbol.
  Map constants;  // From an attribute to its array.
  ValueList seen; // The values that have a tensor, each after the values that it comes from.
  Map unchecked;  // The symbols that may be negative.
  Map answers;    // From each erased `tensor.dim` to its replacement.
} GraphReader;

static const GraphTensor *read_tensor(GraphReader *r, Value *value);
static void read_view(GraphReader *r, Op *op);

// Sizes

static bool extents_are_equal(GraphReader *r, const Extent *a, const Extent *b) {
  Graph *graph = r->graph;
  return extent_resolve(graph->context, &graph->symbols, a) == extent_resolve(graph->context, &graph->symbols, b);
}

static const Extent *new_symbol(GraphReader *r, Value *value) {
  return extent_of_new_symbol(r->graph->context, r->graph->arena, &r->graph->symbols, value);
}

// The extent of an index value: a number, a size of a known tensor, or else a new symbol.
static const Extent *read_extent(GraphReader *r, Value *value) {
  Scalar number;
  int dim;
  while (value_is(value, OP_INDEX_CAST) && value_is(op_source(value->op), OP_INDEX_CAST) &&
         op_source(value->op)->type->bits == 64)
    value = op_source(op_source(value->op)->op);
  if (value_constant(value, &number) && number > 0 && number <= INT32_MAX) return extent_of(r->b.context, number);
  Value *asked = value->op && op_asks_size(value->op, &dim) ? op_source(value->op) : NULL;
  if (asked && (map_get(&r->tensors, asked) || !asked->op)) return read_tensor(r, asked)->sizes[dim];
  if (!map_get(&r->extents, value)) {
    map_put(&r->extents, value, new_symbol(r, value));
    map_put(&r->unchecked, map_get(&r->extents, value), value);
  }
  return map_get(&r->extents, value);
}

// Whether the sign of `size` has yet to be checked. The caller must then check it, since it counts as checked from here
// on.
static bool may_be_negative(GraphReader *r, const Extent *size) {
  bool may_be = map_get(&r->unchecked, size);
  map_put(&r->unchecked, size, NULL);
  return may_be;
}

static const Extent *read_mixed(GraphReader *r, Mixed mixed) {
  return mixed.value ? read_extent(r, mixed.value) : extent_of(r->b.context, mixed.constant);
}

// Tensors

static void build_extents(GraphReader *r, const GraphTensor *tensor, Value **values) {
  for (int dim = 0; dim < tensor->rank; dim++) values[dim] = graph_build_extent(&r->b, r->graph, tensor->sizes[dim]);
}

// Records `tensor` as the meaning of `value`. Static sizes of the value's type override the tensor's own.
static GraphTensor *define_tensor(GraphReader *r, Value *value, GraphTensor tensor) {
  tensor.rank = (int)value->type->rank;
  for (int dim = 0; dim < tensor.rank; dim++) {
    if (value->type->sizes[dim] == DYNAMIC) continue;
    const Extent *typed = extent_of(r->b.context, value->type->sizes[dim]);
    if (tensor.sizes[dim]) extents_equate(r->b.context, &r->graph->symbols, tensor.sizes[dim], typed);
    tensor.sizes[dim] = typed;
  }
  GraphTensor *defined = ARENA_COPY(r->graph->arena, GraphTensor, &tensor, 1);
  map_put(&r->tensors, value, defined);
  VEC_PUSH(r->graph->arena, &r->seen, value);
  return defined;
}

// A tensor with the sizes of `model`, and a new array.
static GraphTensor tensor_like(GraphReader *r, const GraphTensor *model, const Value *value) {
  GraphTensor tensor = *model;
  tensor.array = graph_add_array(r->graph, value->type->element, value->name);
  tensor.is_alone = true;
  return tensor;
}

// The tensor's element at the subscripts `dims`, whose sizes are filled in.
static GraphOperand tensor_element(GraphReader *r, const GraphTensor *tensor, Subscript *dims) {
  for (int dim = 0; dim < tensor->rank; dim++) dims[dim].size = tensor->sizes[dim];
  return (GraphOperand){ROLE_ELEMENT, tensor->array, .access = access_make(r->graph, dims, tensor->rank)};
}

// Adds a node that copies `source` to `target`, with a loop for each dimension of `shape`.
static void add_move(GraphReader *r, const Op *op, const GraphTensor *shape, GraphOperand target, GraphOperand source) {
  GraphNode model = {op->name, op->loc, .loop_count = shape->rank};
  for (int dim = 0; dim < shape->rank; dim++) model.extents[dim] = shape->sizes[dim];
  target.role = ROLE_OUTPUT;
  VEC_PUSH(r->graph->arena, &r->graph->nodes, node_of_move(r->graph, &model, target, source));
}

static GraphOperand all_elements(GraphReader *r, const GraphTensor *tensor) {
  Subscript dims[MAX_RANK] = {0};
  for (int dim = 0; dim < tensor->rank; dim++) dims[dim].steps[dim] = 1;
  return tensor_element(r, tensor, dims);
}

static GraphTensor read_filled(GraphReader *r, const Op *op, const GraphTensor *model, Value *scalar) {
  GraphTensor tensor = tensor_like(r, model, op->results);
  add_move(r, op, &tensor, all_elements(r, &tensor), (GraphOperand){ROLE_SCALAR, .scalar = scalar});
  return tensor;
}

// The elements of a `tensor.empty` are unspecified, so they may be zeros. The fill is dropped if nothing reads it.
static void read_empty(GraphReader *r, Op *op) {
  const Type *type = op->results->type;
  GraphTensor tensor = {.rank = (int)type->rank};
  bool needs_check = false;
  for (int dim = 0, next = 0; dim < type->rank; dim++) {
    tensor.sizes[dim] =
        read_mixed(r, (Mixed){type->sizes[dim] == DYNAMIC ? op_operand(op, next++) : NULL, type->sizes[dim]});
    needs_check |= may_be_negative(r, tensor.sizes[dim]);
  }
  if (needs_check) {
    Value *sizes[MAX_RANK];
    build_extents(r, &tensor, sizes);
    build_size_checks(&r->b, type, sizes);
  }
  define_tensor(r, op->results, read_filled(r, op, &tensor, build_constant(&r->b, type->element, 0)));
}

static void read_constant(GraphReader *r, Op *op) {
  const Attr *elements = op_attr(op, "value");
  GraphArray *array = map_get(&r->constants, elements);
  if (!array) {
    map_put(&r->constants, elements, array = graph_add_array(r->graph, op->results->type->element, op->results->name));
    array->constant = elements;
    array->is_constant = true;
    r->graph->constant_elements += type_element_count(op->results->type);
  }
  define_tensor(r, op->results, (GraphTensor){.array = array});
}

// An input's sizes are taken where it is defined, so that they dominate every tensor that comes from it.
static void read_input(GraphReader *r, Value *value) {
  GraphTensor tensor = {.array = graph_add_array(r->graph, value->type->element, value->name)};
  tensor.array->input = value;
  Builder b =
      value->op ? builder_after(r->b.context, value->op) : builder_at_start(r->b.context, value->block, r->b.loc);
  for (int dim = 0; dim < value->type->rank; dim++)
    if (value->type->sizes[dim] == DYNAMIC) tensor.sizes[dim] = new_symbol(r, build_size(&b, value, dim));
  define_tensor(r, value, tensor);
}

// Looks through a transparent op. Any other tensor that has not been read yet is an input.
static const GraphTensor *read_tensor(GraphReader *r, Value *value) {
  if (map_get(&r->tensors, value)) return map_get(&r->tensors, value);
  Op *op = value->op;
  Location loc = r->b.loc;
  r->b.loc = value->loc;
  if (!op || !op_is_transparent(op))
    read_input(r, value);
  else if (op->kind == OP_CONSTANT)
    read_constant(r, op);
  else if (op->kind == OP_TENSOR_EMPTY)
    read_empty(r, op);
  else if (filled_scalar(op))
    define_tensor(r, value, read_filled(r, op, read_tensor(r, destination_init(op, 0)), filled_scalar(op)));
  else
    read_view(r, op);
  r->b.loc = loc;
  return map_get(&r->tensors, value);
}

// Views

// The product of `sizes`, or a new symbol if an extent cannot hold it.
static const Extent *multiply(GraphReader *r, Op *op, const Extent *const *sizes, int count) {
  const Extent *product = extent_of(r->b.context, 1);
  for (int i = 0; product && i < count; i++) product = extent_product(r->b.context, product, sizes[i]);
  if (product) return product;
  Builder b = builder_before(r->b.context, op);
  Value *value = build_index(&b, 1);
  for (int i = 0; i < count; i++) value = build_binary(&b, OP_MULI, value, graph_build_extent(&b, r->graph, sizes[i]));
  return new_symbol(r, value);
}

static void read_collapse(GraphReader *r, Op *op, const GraphTensor *source, GraphTensor *tensor) {
  const Attr *groups = op_attr(op, "reassociation");
  bool needs_check = false;
  for (int group = 0, dim = 0; group < groups->count; dim += groups->items[group++]->count) {
    tensor->sizes[group] = multiply(r, op, source->sizes + dim, groups->items[group]->count);
    needs_check |=
        op->results->type->sizes[group] != DYNAMIC && !extent_is(tensor->sizes[group], op->results->type->sizes[group]);
  }
  if (!needs_check) return;
  Value *sizes[MAX_RANK];
  build_extents(r, source, sizes);
  build_group_checks(&r->b, op, sizes, op->results);
}

static void read_expansion(GraphReader *r, Op *op, const GraphTensor *source, GraphTensor *tensor) {
  const Attr *groups = op_attr(op, "reassociation");
  Mixed shape[MAX_RANK];
  int rank = mixed_list_read(op, "static_output_shape", 1, shape);
  bool needs_check = false;
  for (int dim = 0; dim < rank; dim++) {
    tensor->sizes[dim] = read_mixed(r, shape[dim]);
    needs_check |=
        may_be_negative(r, tensor->sizes[dim]) || (shape[dim].value && op->results->type->sizes[dim] != DYNAMIC);
  }
  for (int group = 0, dim = 0; group < groups->count; dim += groups->items[group++]->count) {
    const Extent *product = multiply(r, op, tensor->sizes + dim, groups->items[group]->count);
    needs_check |= !extents_are_equal(r, product, source->sizes[group]);
    extents_equate(r->b.context, &r->graph->symbols, product, source->sizes[group]);
  }
  if (!needs_check) return;
  Value *sizes[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) sizes[dim] = build_mixed(&r->b, shape[dim]);
  build_size_checks(&r->b, op->results->type, sizes);
  build_group_checks(&r->b, op, sizes, op_source(op));
}

static void check_cast(GraphReader *r, const Op *op, const GraphTensor *source) {
  const int64_t *sizes = op->results->type->sizes;
  for (int dim = 0; dim < source->rank; dim++) {
    if (sizes[dim] == DYNAMIC || extent_is(source->sizes[dim], sizes[dim])) continue;
    Value *size = graph_build_extent(&r->b, r->graph, source->sizes[dim]);
    build_check(&r->b, CMPI_EQ, size, build_index(&r->b, sizes[dim]), "'%s' needs {1} elements in %s, which has {0}",
                op->name, dimension_phrase(r->b.context, op_source(op), dim, "its source"));
  }
}

// Returns the access to `whole` that the slice of `op` makes, with a loop for each dimension of `part`, and fills in
// the sizes of `part`.
static GraphOperand read_slice(GraphReader *r, const Op *op, Value *whole, const Type *type, GraphTensor *part) {
  Slice slice = op_slice(op);
  build_slice_check(&r->b, op->name, whole, &slice);
  uint32_t dropped = slice_dropped_dims(&slice, type);
  Subscript dims[MAX_RANK] = {0};
  part->rank = 0;
  for (int dim = 0; dim < slice.rank; dim++) {
    Mixed offset = slice.offsets[dim], step = slice.strides[dim];
    if (!offset.value || value_constant(offset.value, &offset.constant))
      dims[dim].offset = offset.constant;
    else
      dims[dim].shift = read_extent(r, offset.value);
    if (dropped >> dim & 1) continue;
    if (step.value) value_constant(step.value, &step.constant);
    dims[dim].steps[part->rank] = step.constant;
    part->sizes[part->rank++] = read_mixed(r, slice.sizes[dim]);
  }
  return tensor_element(r, read_tensor(r, whole), dims);
}

// Reads a reshape, a cast or a slice.
static void read_view(GraphReader *r, Op *op) {
  const GraphTensor *source = read_tensor(r, op_source(op));
  GraphTensor tensor = *source;
  tensor.is_alone = false;
  if (op->kind == OP_TENSOR_CAST) check_cast(r, op, source);
  if (op->kind == OP_TENSOR_COLLAPSE_SHAPE) read_collapse(r, op, source, &tensor);
  if (op->kind == OP_TENSOR_EXPAND_SHAPE) read_expansion(r, op, source, &tensor);
  if (op->kind == OP_EXTRACT_SLICE) {
    tensor = tensor_like(r, source, op->results);
    GraphOperand selected = read_slice(r, op, op_source(op), op->results->type, &tensor);
    add_move(r, op, &tensor, all_elements(r, &tensor), selected);
  }
  define_tensor(r, op->results, tensor);
}

static bool is_read_once(const Value *tensor) {
  int dim, count = 0;
  FOR_EACH_USE (use, tensor) count += !op_asks_size(use->owner, &dim);
  return count == 1;
}

// An insertion becomes one more writer of the destination's array, or of a copy if the old elements are needed
// elsewhere.
static void read_insertion(GraphReader *r, Op *op) {
  Value *into = op_destination(op);
  const GraphTensor *part = read_tensor(r, op_source(op)), *whole = read_tensor(r, into);
  GraphTensor tensor = *whole, place = {0};
  if (value_is(into, OP_TENSOR_EMPTY) || !whole->is_alone || whole->array->read_count || !is_read_once(into)) {
    tensor = tensor_like(r, whole, op->results);
    if (!value_is(into, OP_TENSOR_EMPTY)) add_move(r, op, &tensor, all_elements(r, &tensor), all_elements(r, whole));
  }
  GraphOperand target = read_slice(r, op, into, op_source(op)->type, &place);
  target.array = tensor.array;
  tensor.array->name = op->results->name;
  for (int dim = 0; dim < part->rank; dim++) {
    if (extents_are_equal(r, part->sizes[dim], place.sizes[dim])) continue;
    Value *size = graph_build_extent(&r->b, r->graph, part->sizes[dim]);
    build_check(&r->b, CMPI_EQ, size, graph_build_extent(&r->b, r->graph, place.sizes[dim]),
                "%s has {0} elements, but its destination has {1}",
                dimension_phrase(r->b.context, op_source(op), dim, "the source"));
    extents_equate(r->b.context, &r->graph->symbols, part->sizes[dim], place.sizes[dim]);
  }
  add_move(r, op, part, target, all_elements(r, part));
  define_tensor(r, op->results, tensor);
}

// The checks of a linalg op

static const char *place_phrase(const GraphReader *r, const Op *op, OperandDim place) {
  return dimension_phrase(r->b.context, op_operand(op, place.operand), place.dim,
                          arena_printf(r->graph->arena, "operand %d", place.operand));
}

static const Extent *size_at(GraphReader *r, const Op *op, OperandDim place) {
  return read_tensor(r, op_operand(op, place.operand))->sizes[place.dim];
}

// Checks that a dimension that `loop` indexes directly has the loop's extent.
static void check_extent(GraphReader *r, const Linalg *linalg, OperandDim place, int loop) {
  OperandDim source = linalg_extent_source(linalg, loop);
  const Extent *size = size_at(r, linalg->op, place), *extent = size_at(r, linalg->op, source);
  if (extents_are_equal(r, size, extent)) return;
  Value *expected = graph_build_extent(&r->b, r->graph, extent);
  build_check(&r->b, CMPI_EQ, expected, graph_build_extent(&r->b, r->graph, size),
              "'%s' needs equal sizes, but %s has {0}, and %s has {1}", linalg->op->name,
              place_phrase(r, linalg->op, source), place_phrase(r, linalg->op, place));
  extents_equate(r->b.context, &r->graph->symbols, size, extent);
}

// Checks that the subscript `dim`, a sum of loops, stays inside its dimension.
static void check_reach(GraphReader *r, const Op *op, const GraphNode *node, OperandDim place, const Subscript *dim) {
  Builder *b = &r->b;
  Value *first = build_index(b, dim->offset);
  IndexReach reach = {first, first, graph_build_extent(b, r->graph, size_at(r, op, place)), build_bool(b, false)};
  for (int loop = 0; loop < node->loop_count; loop++) {
    if (!dim->steps[loop] && !node->extents[loop]->count) continue;
    Value *extent = graph_build_extent(b, r->graph, node->extents[loop]);
    reach.is_empty = build_binary(b, OP_ORI, reach.is_empty, build_compare(b, CMPI_EQ, extent, build_index(b, 0)));
    if (!dim->steps[loop]) continue;
    Value *last = build_binary_int(b, OP_ADDI, extent, -1), **end = dim->steps[loop] < 0 ? &reach.least : &reach.most;
    *end = build_binary(b, OP_ADDI, *end, build_checked_product(b, op->name, last, build_index(b, dim->steps[loop])));
  }
  build_reach_check(b, op->name, place_phrase(r, op, place), reach);
}

// Linalg ops

static GraphOperand read_operand(GraphReader *r, const Linalg *linalg, const GraphNode *node, int index) {
  Value *value = op_operand(linalg->op, index);
  if (value->type->kind != TYPE_TENSOR) return (GraphOperand){ROLE_SCALAR, .scalar = value};
  Subscript dims[MAX_RANK] = {0};
  for (int dim = 0; dim < value->type->rank; dim++) {
    const AffineExpr *expr = linalg->maps[index]->results[dim];
    Linear sum = linear_of_affine(expr);
    dims[dim].offset = sum.constant;
    FOR_EACH_TERM (term, &sum) dims[dim].steps[((const AffineExpr *)term->variable)->value] = term->coefficient;
    if (expr->kind == AFFINE_DIM)
      check_extent(r, linalg, (OperandDim){index, dim}, (int)expr->value);
    else
      check_reach(r, linalg->op, node, (OperandDim){index, dim}, &dims[dim]);
  }
  return tensor_element(r, read_tensor(r, value), dims);
}

static GraphOperand read_captured(GraphReader *r, Value *value) {
  if (value->type->kind != TYPE_TENSOR) return (GraphOperand){ROLE_SCALAR, .scalar = value};
  GraphOperand whole = tensor_element(r, read_tensor(r, value), (Subscript[MAX_RANK]){0});
  whole.role = ROLE_WHOLE;
  return whole;
}

// Moves size queries and a yielded constant out of the body. A fill is then seen to be a move, and the body needs no
// tensor just for its sizes.
static void hoist_from_body(GraphReader *r, Op *op) {
  OpList queries = op_collect(r->graph->arena, op, OP_TENSOR_DIM);
  int dim;
  VEC_EACH (query, queries) {
    op_asks_size(*query, &dim);
    const GraphTensor *tensor = read_tensor(r, op_source(*query));
    op_replace(*query, (Value *[]){graph_build_extent(&r->b, r->graph, tensor->sizes[dim])});
  }
  const Value *yielded = linalg_yielded(op, 0);
  if (value_is(yielded, OP_CONSTANT) && yielded->op->block == op_body(op)) op_move(yielded->op, op->block, op);
}

// Moves the body of `op` into the node. Each `linalg.index` and each captured value becomes an operand.
static void take_body(GraphReader *r, Op *op, GraphNode *node, Value *const *arguments) {
  Graph *graph = r->graph;
  Block *body = op_body(node->body);
  hoist_from_body(r, op);
  Builder b = builder_at_end(graph->context, body, op->loc);
  op_move(inline_block(&b, op_body(op), arguments), body, NULL);
  OpList positions = op_collect(graph->arena, node->body, OP_LINALG_INDEX);
  VEC_EACH (position, positions) {
    GraphOperand operand = {ROLE_POSITION,
                            .access = access_of_loops(graph, node, (int[]){linalg_index_loop(*position)}, 1)};
    op_replace(*position, (Value *[]){node_add_operand(graph, node, operand, (*position)->results->type)});
  }
  Map inner = {.arena = graph->arena};
  WALK_OPS (user, node->body)
    for (int i = 0; i < user->operand_count; i++) {
      Value *value = op_operand(user, i);
      if (op_defines_inside(node->body, value)) continue;
      if (!map_get(&inner, value))
        map_put(&inner, value, node_add_operand(graph, node, read_captured(r, value), value->type));
      use_set(&user->operands[i], map_get(&inner, value));
    }
}

static void read_nest(GraphReader *r, Op *op) {
  Graph *graph = r->graph;
  Linalg linalg = linalg_of(graph->context, op);
  GraphNode *node = node_create(graph, op->name, op->loc);
  node->loop_count = linalg.loop_count;
  node->output_count = op->result_count;
  for (int loop = 0; loop < linalg.loop_count; loop++)
    node->extents[loop] = size_at(r, op, linalg_extent_source(&linalg, loop));
  GraphOperand *operands = ARENA_NEW(graph->arena, GraphOperand, op->operand_count),
               *inits = operands + linalg.input_count;
  for (int i = 0; i < op->operand_count; i++) operands[i] = read_operand(r, &linalg, node, i);
  node->reduced = node_loops(node) & ~access_loops(inits->access);
  for (int i = 0; i < op->result_count; i++) {
    Value *result = op_result(op, i);
    GraphArray *array =
        define_tensor(r, result, tensor_like(r, read_tensor(r, destination_init(op, i)), result))->array;
    node_add_operand(graph, node, (GraphOperand){ROLE_OUTPUT, array, .access = inits[i].access}, array->element);
  }
  Value **arguments = ARENA_NEW(graph->arena, Value *, op->operand_count);
  for (int n = 0; n < op->operand_count; n++) {
    int i = (linalg.input_count + n) % op->operand_count;
    arguments[i] = node_add_operand(graph, node, operands[i], type_element(op_operand(op, i)->type));
  }
  take_body(r, op, node, arguments);
  VEC_PUSH(graph->arena, &graph->nodes, node);
}

// Lookups

typedef struct {
  GraphReader *reader;
  GraphNode *node;
} LookupMatcher;

// The outer scalar that a value of the body stands for, or else the value itself.
static Value *outer_value(const LookupMatcher *l, Value *value) {
  const GraphOperand *operand = operand_of(l->node, value);
  return operand && operand->scalar && value->index >= node_first_input(l->node) ? operand->scalar : value;
}

static bool is_number(const LookupMatcher *l, Value *value, Scalar number) {
  return value_equals(outer_value(l, value), number);
}

static bool is_size(const LookupMatcher *l, Value *value, const Extent *size) {
  value = outer_value(l, value);
  return !op_defines_inside(l->node->body, value) && extents_are_equal(l->reader, read_extent(l->reader, value), size);
}

static bool is_last_index(const LookupMatcher *l, Value *value, const Extent *size) {
  const Op *op = outer_value(l, value)->op;
  return op && (op->kind == OP_ADDI || op->kind == OP_SUBI) && is_number(l, op_rhs(op), op->kind == OP_ADDI ? -1 : 1) &&
         is_size(l, op_lhs(op), size);
}

static bool tests_for_one(const LookupMatcher *l, Value *value, const Extent *size) {
  const Op *op = outer_value(l, value)->op;
  return op && op->kind == OP_CMPI && compare_predicate(op) == CMPI_EQ && is_number(l, op_rhs(op), 1) &&
         is_size(l, op_lhs(op), size);
}

// The loop that `index` equals, if that loop runs over all of `size`; or -1. The index may be guarded as `size == 1 ? 0
// : i` or as `min(i, size - 1)`.
static int whole_loop(const LookupMatcher *l, Value *index, const Extent *size) {
  const Op *op = index->op;
  if (op && op->kind == OP_SELECT && is_number(l, select_true(op), 0) && tests_for_one(l, select_condition(op), size))
    index = select_false(op);
  for (int side = 0; op && (op->kind == OP_MINSI || op->kind == OP_MINUI) && side < 2; side++)
    if (is_last_index(l, op_operand(op, side), size)) index = op_operand(op, !side);
  const GraphOperand *operand = operand_of(l->node, index);
  int loop = operand && operand->role == ROLE_POSITION ? subscript_loop(l->node, operand->access.dims) : -1;
  return loop >= 0 && extents_are_equal(l->reader, l->node->extents[loop], size) ? loop : -1;
}

static bool make_access(const LookupMatcher *l, Op *extract) {
  Graph *graph = l->reader->graph;
  GraphOperand whole = l->node->operands.items[access_memref(extract)->index];
  Subscript dims[MAX_RANK];
  for (int dim = 0; dim < whole.access.rank; dim++) {
    dims[dim] = whole.access.dims[dim];
    if (extent_is(dims[dim].size, 1) && is_number(l, access_index(extract, dim), 0)) continue;
    int loop = whole_loop(l, access_index(extract, dim), dims[dim].size);
    if (loop < 0) return false;
    dims[dim].steps[loop] = 1;
  }
  GraphOperand element = {ROLE_ELEMENT, whole.array, .access = access_make(graph, dims, whole.access.rank)};
  op_replace(extract, (Value *[]){node_add_operand(graph, l->node, element, extract->results->type)});
  return true;
}

// Turns each `tensor.extract` that only allows for a broadcast into an access, so that its producer can be fused. An
// exporter that cannot tell whether a size is 1 writes such lookups, and the checks often prove that the size is the
// loop's extent. So all checks must have been read.
//   tensor.extract %x[%i, min(%j, %n - 1)]   over j in 0..n      →      X[i, j]
static void read_plain_lookups(GraphReader *r, GraphNode *node) {
  bool has_changed = false;
  FOR_EACH_OP (op, op_body(node->body))
    has_changed |= op->kind == OP_TENSOR_EXTRACT && make_access(&(LookupMatcher){r, node}, op);
  FOR_EACH_OP_REVERSED (op, op_body(node->body))
    if (has_changed && op_has(op, PURE) && !op_effects(op) && !op_is_used(op)) op_erase(op);
}

// The graph

// Replaces each `tensor.dim` of `value` by its extent. Queries of an input stay, since they are what the symbols stand
// for.
static void answer_queries(GraphReader *r, const TensorSubgraph *subgraph, Value *value) {
  const GraphTensor *tensor = read_tensor(r, value);
  if (tensor->array->input == value ||
      (!map_get(&subgraph->members, value->op) && !type_dynamic_size_count(value->type)))
    return;
  int dim;
  FOR_EACH_USE (use, value) {
    if (!op_asks_size(use->owner, &dim)) continue;
    Builder b = builder_before(r->b.context, use->owner);
    Value *size = graph_build_extent(&b, r->graph, tensor->sizes[dim]);
    const Extent *symbol = map_get(&r->extents, use->owner->results);
    if (symbol) r->graph->symbols.items[symbol->symbols[0]].value = size;
    map_put(&r->answers, use->owner->results, size);
    op_replace(use->owner, &size);
  }
}

static bool is_used_outside(const TensorSubgraph *subgraph, const Value *value) {
  FOR_EACH_USE (use, value)
    if (!map_get(&subgraph->members, use->owner)) return true;
  return false;
}

static const Extent **resolved_sizes(Graph *graph, const GraphTensor *tensor) {
  const Extent **sizes = ARENA_NEW(graph->arena, const Extent *, tensor->rank);
  for (int dim = 0; dim < tensor->rank; dim++)
    sizes[dim] = extent_resolve(graph->context, &graph->symbols, tensor->sizes[dim]);
  return sizes;
}

// The ops after the graph own a result's memory, so a result that is an input, a constant or another result is copied.
static void add_result(GraphReader *r, const Value *value, int index) {
  GraphTensor *tensor = map_get(&r->tensors, value);
  if (tensor->array->input || tensor->array->constant || tensor->array->result) {
    GraphTensor copy = tensor_like(r, tensor, value);
    add_move(r, value->op, &copy, all_elements(r, &copy), all_elements(r, tensor));
    *tensor = copy;
  }
  tensor->array->result =
      ARENA_COPY(r->graph->arena, GraphResult, (&(GraphResult){index, resolved_sizes(r->graph, tensor)}), 1);
}

// Gives each input its final sizes, and returns the tensors that ops outside the subgraph need.
static ValueList find_inputs_and_results(GraphReader *r, const TensorSubgraph *subgraph) {
  ValueList results = {0};
  VEC_EACH (value, r->seen) {
    const GraphTensor *tensor = read_tensor(r, *value);
    if (tensor->array->input == *value) tensor->array->sizes = resolved_sizes(r->graph, tensor);
    if (!(*value)->op || !map_get(&subgraph->members, (*value)->op) || !is_used_outside(subgraph, *value)) continue;
    add_result(r, *value, results.count);
    VEC_PUSH(r->graph->arena, &results, *value);
  }
  return results;
}

static void resolve_sizes(Graph *graph, GraphNode *node) {
  for (int loop = 0; loop < node->loop_count; loop++)
    node->extents[loop] = extent_resolve(graph->context, &graph->symbols, node->extents[loop]);
  VEC_EACH (operand, node->operands) {
    Subscript *dims = ARENA_COPY(graph->arena, Subscript, operand->access.dims, operand->access.rank);
    for (int dim = 0; dim < operand->access.rank; dim++)
      dims[dim].size = extent_resolve(graph->context, &graph->symbols, dims[dim].size);
    operand->access.dims = dims;
  }
  node_canonicalize(graph, node);
}

// Makes `value` an operand of the placeholder, unless it is a constant or is one already.
static void pass_value(Graph *graph, const Map *answers, ValueList *operands, Value *value) {
  if (!value || value_is(value, OP_CONSTANT) || map_get(&graph->call_places, value)) return;
  Value *answer = value;
  while (map_get(answers, answer)) answer = map_get(answers, answer);
  VEC_PUSH(graph->arena, operands, answer);
  map_put_int(&graph->call_places, value, operands->count);
}

void graph_build_call(Graph *graph, Builder b, const Map *answers, ValueList results) {
  ValueList operands = {0};
  VEC_EACH (symbol, graph->symbols) pass_value(graph, answers, &operands, symbol->value);
  VEC_EACH (node, graph->nodes)
    FOR_EACH_READ (operand, *node)
      pass_value(graph, answers, &operands, operand->array ? operand->array->input : operand->scalar);
  graph->call = build_op(&b, (OpState){.kind = OP_CALL,
                                       .operands = operands.items,
                                       .operand_count = operands.count,
                                       .result_types = value_types(graph->arena, results.items, results.count),
                                       .result_count = results.count});
  for (int i = 0; i < results.count; i++) {
    op_result(graph->call, i)->name = results.items[i]->name;
    value_replace_uses(results.items[i], op_result(graph->call, i));
  }
}

static void read_op(GraphReader *r, Op *op) {
  r->b = builder_before(r->graph->context, op);
  if (op_is_linalg(op))
    read_nest(r, op);
  else if (op->kind == OP_INSERT_SLICE)
    read_insertion(r, op);
  else
    read_view(r, op);
}

// Erases the subgraph, and the transparent ops that nothing else uses.
static void erase_read_ops(GraphReader *r, const TensorSubgraph *subgraph) {
  VEC_EACH (op, subgraph->ops) op_erase(*op);
  while (r->seen.count) {
    Value *value = VEC_POP(&r->seen);
    if (!value->first_use && value->op && read_tensor(r, value)->array->input != value) op_erase(value->op);
  }
}

void graph_read(Graph *graph, const TensorSubgraph *subgraph) {
  Map map = {.arena = graph->arena};
  GraphReader r = {graph, .tensors = map, .extents = map, .constants = map, .unchecked = map, .answers = map};
  graph->call_places = graph->derived = map;
  VEC_EACH (op, subgraph->ops) read_op(&r, *op);
  VEC_EACH (node, graph->nodes) read_plain_lookups(&r, *node);
  VEC_EACH (value, r.seen) answer_queries(&r, subgraph, *value);
  ValueList results = find_inputs_and_results(&r, subgraph);
  VEC_EACH (node, graph->nodes) resolve_sizes(graph, *node);
  graph_refresh(graph);
  graph_build_call(graph, r.b, &r.answers, results);
  erase_read_ops(&r, subgraph);
}
