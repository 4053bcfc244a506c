// Reads the ops that make or view a tensor. Each leaves its checks behind, so all faults of sizes come before the graph
// runs, and speak of what the user wrote.
#include "lowering/graph/tensors.h"

#include "lowering/checks/checks.h"
#include "lowering/rewrite/rewrite.h"

// Sizes

Value *build_read_extent(Builder *b, const Graph *graph, const Extent *extent) {
  Value *product = build_index(b, extent->factor);
  for (int i = 0; i < extent->count; i++)
    product = build_binary(b, OP_MULI, graph->symbols.items[extent->symbols[i]].value, product);
  return product;
}

bool extents_are_equal(Reader *r, const Extent *a, const Extent *b) {
  Graph *graph = r->graph;
  return extent_resolve(graph->context, &graph->symbols, a) == extent_resolve(graph->context, &graph->symbols, b);
}

static const Extent *new_symbol(Reader *r, Value *value) {
  return extent_of_new_symbol(r->graph->context, r->graph->arena, &r->graph->symbols, value);
}

const Extent *read_extent(Reader *r, Value *value) {
  Scalar number;
  int dim;
  while (value_is(value, OP_INDEX_CAST) && value_is(op_operand(value->op, 0), OP_INDEX_CAST) &&
         op_operand(value->op, 0)->type->bits == 64)
    value = op_operand(op_operand(value->op, 0)->op, 0);
  if (value_constant(value, &number) && number > 0 && number <= INT32_MAX) return extent_of(r->b.context, number);
  Value *asked = value->op && op_asks_size(value->op, &dim) ? op_operand(value->op, 0) : NULL;
  if (asked && (map_get(&r->tensors, asked) || !asked->op)) return read_tensor(r, asked)->sizes[dim];
  if (!map_get(&r->extents, value)) {
    map_put(&r->extents, value, new_symbol(r, value));
    map_put(&r->unchecked, map_get(&r->extents, value), value);
  }
  return map_get(&r->extents, value);
}

// Whether `size` has yet to be checked for its sign. It counts as checked from here on.
static bool may_be_negative(Reader *r, const Extent *size) {
  bool may_be = map_get(&r->unchecked, size);
  map_put(&r->unchecked, size, NULL);
  return may_be;
}

static const Extent *read_mixed(Reader *r, Mixed mixed) {
  return mixed.value ? read_extent(r, mixed.value) : extent_of(r->b.context, mixed.constant);
}

// Tensors

static void build_extents(Reader *r, const GraphTensor *tensor, Value **values) {
  for (int dim = 0; dim < tensor->rank; dim++) values[dim] = build_read_extent(&r->b, r->graph, tensor->sizes[dim]);
}

GraphTensor *define_tensor(Reader *r, Value *value, GraphTensor tensor) {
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

GraphTensor tensor_like(Reader *r, const GraphTensor *model, const Value *value) {
  GraphTensor tensor = *model;
  tensor.array = graph_add_array(r->graph, value->type->element, value->name);
  tensor.is_alone = true;
  return tensor;
}

Operand tensor_element(Reader *r, const GraphTensor *tensor, Subscript *dims) {
  for (int dim = 0; dim < tensor->rank; dim++) dims[dim].size = tensor->sizes[dim];
  return (Operand){ROLE_ELEMENT, tensor->array, .access = access_make(r->graph, dims, tensor->rank)};
}

void add_move(Reader *r, const Op *op, const GraphTensor *shape, Operand target, Operand source) {
  GraphNode model = {op->name, op->loc, .loop_count = shape->rank};
  for (int dim = 0; dim < shape->rank; dim++) model.extents[dim] = shape->sizes[dim];
  target.role = ROLE_OUTPUT;
  VEC_PUSH(r->graph->arena, &r->graph->nodes, node_of_move(r->graph, &model, target, source));
}

Operand all_elements(Reader *r, const GraphTensor *tensor) {
  Subscript dims[MAX_RANK] = {0};
  for (int dim = 0; dim < tensor->rank; dim++) dims[dim].steps[dim] = 1;
  return tensor_element(r, tensor, dims);
}

static GraphTensor read_filled(Reader *r, const Op *op, const GraphTensor *model, Value *scalar) {
  GraphTensor tensor = tensor_like(r, model, op->results);
  add_move(r, op, &tensor, all_elements(r, &tensor), (Operand){ROLE_SCALAR, .scalar = scalar});
  return tensor;
}

// Its elements are unspecified. Zeros cost nothing where nobody reads them.
static void read_empty(Reader *r, Op *op) {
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

static void read_constant(Reader *r, Op *op) {
  const Attr *elements = op_attr(op, "value");
  Array *array = map_get(&r->constants, elements);
  if (!array) {
    map_put(&r->constants, elements, array = graph_add_array(r->graph, op->results->type->element, op->results->name));
    array->constant = elements;
    array->is_constant = true;
    r->graph->constant_elements += type_element_count(op->results->type);
  }
  define_tensor(r, op->results, (GraphTensor){.array = array});
}

// Its sizes are asked for where it is defined, so that they serve every tensor that comes from it.
static void read_input(Reader *r, Value *value) {
  GraphTensor tensor = {.array = graph_add_array(r->graph, value->type->element, value->name)};
  tensor.array->input = value;
  Builder b =
      value->op ? builder_after(r->b.context, value->op) : builder_at_start(r->b.context, value->block, r->b.loc);
  for (int dim = 0; dim < value->type->rank; dim++)
    if (value->type->sizes[dim] == DYNAMIC) tensor.sizes[dim] = new_symbol(r, build_size(&b, value, dim));
  define_tensor(r, value, tensor);
}

const GraphTensor *read_tensor(Reader *r, Value *value) {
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

static const Extent *multiply(Reader *r, Op *op, const Extent *const *sizes, int count) {
  const Extent *product = extent_of(r->b.context, 1);
  for (int i = 0; product && i < count; i++) product = extent_product(r->b.context, product, sizes[i]);
  if (product) return product;
  Builder b = builder_before(r->b.context, op);
  Value *value = build_index(&b, 1);
  for (int i = 0; i < count; i++) value = build_binary(&b, OP_MULI, value, build_read_extent(&b, r->graph, sizes[i]));
  return new_symbol(r, value);
}

static void read_collapse(Reader *r, Op *op, const GraphTensor *source, GraphTensor *tensor) {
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

static void read_expansion(Reader *r, Op *op, const GraphTensor *source, GraphTensor *tensor) {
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
  build_group_checks(&r->b, op, sizes, op_operand(op, 0));
}

static void check_cast(Reader *r, const Op *op, const GraphTensor *source) {
  const int64_t *sizes = op->results->type->sizes;
  for (int dim = 0; dim < source->rank; dim++) {
    if (sizes[dim] == DYNAMIC || extent_is(source->sizes[dim], sizes[dim])) continue;
    Value *size = build_read_extent(&r->b, r->graph, source->sizes[dim]);
    build_check(&r->b, CMPI_EQ, size, build_index(&r->b, sizes[dim]), "'%s' needs {1} elements in %s, which has {0}",
                op->name, dimension_phrase(r->b.context, op_operand(op, 0), dim, "its source"));
  }
}

// The elements of `whole` that the slice of `op` selects, over the dimensions of `part`, whose sizes it fills in.
static Operand read_slice(Reader *r, const Op *op, Value *whole, const Type *type, GraphTensor *part) {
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

void read_view(Reader *r, Op *op) {
  const GraphTensor *source = read_tensor(r, op_operand(op, 0));
  GraphTensor tensor = *source;
  tensor.is_alone = false;
  if (op->kind == OP_TENSOR_CAST) check_cast(r, op, source);
  if (op->kind == OP_TENSOR_COLLAPSE_SHAPE) read_collapse(r, op, source, &tensor);
  if (op->kind == OP_TENSOR_EXPAND_SHAPE) read_expansion(r, op, source, &tensor);
  if (op->kind == OP_EXTRACT_SLICE) {
    tensor = tensor_like(r, source, op->results);
    Operand selected = read_slice(r, op, op_operand(op, 0), op->results->type, &tensor);
    add_move(r, op, &tensor, all_elements(r, &tensor), selected);
  }
  define_tensor(r, op->results, tensor);
}

static bool is_read_once(const Value *tensor) {
  int dim, count = 0;
  FOR_EACH_USE (use, tensor) count += !op_asks_size(use->owner, &dim);
  return count == 1;
}

// The part is one more writer of the destination's array, or of a copy if that is needed elsewhere.
void read_insertion(Reader *r, Op *op) {
  Value *into = op_operand(op, 1);
  const GraphTensor *part = read_tensor(r, op_operand(op, 0)), *whole = read_tensor(r, into);
  GraphTensor tensor = *whole, place = {0};
  if (value_is(into, OP_TENSOR_EMPTY) || !whole->is_alone || whole->array->read_count || !is_read_once(into)) {
    tensor = tensor_like(r, whole, op->results);
    if (!value_is(into, OP_TENSOR_EMPTY)) add_move(r, op, &tensor, all_elements(r, &tensor), all_elements(r, whole));
  }
  Operand target = read_slice(r, op, into, op_operand(op, 0)->type, &place);
  target.array = tensor.array;
  tensor.array->name = op->results->name;
  for (int dim = 0; dim < part->rank; dim++) {
    if (extents_are_equal(r, part->sizes[dim], place.sizes[dim])) continue;
    Value *size = build_read_extent(&r->b, r->graph, part->sizes[dim]);
    build_check(&r->b, CMPI_EQ, size, build_read_extent(&r->b, r->graph, place.sizes[dim]),
                "%s has {0} elements, but its destination has {1}",
                dimension_phrase(r->b.context, op_operand(op, 0), dim, "the source"));
    extents_equate(r->b.context, &r->graph->symbols, part->sizes[dim], place.sizes[dim]);
  }
  add_move(r, op, part, target, all_elements(r, part));
  define_tensor(r, op->results, tensor);
}
