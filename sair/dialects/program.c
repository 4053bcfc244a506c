// Reads, edits and builds Sair ops. An op's operands, `mapping_array`, `shape`, segment sizes and result types must all
// agree, so every edit of its domain or inputs goes through this file.
#include "sair/dialects/program.h"

#include <string.h>

static bool has_second_part(OpKind kind) {
  return kind == OP_MAP_REDUCE || kind == OP_FBY || kind == OP_PROJ_LAST || kind == OP_PROJ_ANY ||
         kind == OP_FROM_MEMREF || kind == OP_TO_MEMREF;
}

bool has_parallel_results(OpKind kind) { return kind == OP_MAP_REDUCE || kind == OP_PROJ_LAST || kind == OP_PROJ_ANY; }

bool has_shape_attr(OpKind kind) {
  return has_parallel_results(kind) || kind == OP_MAP || kind == OP_TO_MEMREF || kind == OP_STORE_TO_MEMREF;
}

static bool has_inputs(OpKind kind) {
  return kind != OP_FROM_SCALAR && kind != OP_STATIC_RANGE && kind != OP_PLACEHOLDER;
}

int input_count(const Op *op) {
  const Attr *mappings = has_inputs(op->kind) ? op_attr(op, "mapping_array") : NULL;
  return mappings ? mappings->count : 0;
}

int domain_rank(const Op *op) { return op->kind == OP_FROM_SCALAR ? 0 : op->operand_count - input_count(op); }

int domain_parallel_rank(const Op *op) { return has_second_part(op->kind) ? op_segment(op, 0).count : domain_rank(op); }

const Shape *domain_shape(Context *context, const Op *op) {
  if (has_shape_attr(op->kind)) return op_attr(op, "shape")->shape;
  if (op->kind == OP_EXIT) return shape_make(context, NULL, 0);
  if (op->kind != OP_SAIR_FREE) return op->results[0].type->shape;
  Input freed = op_input(op, 0);
  return shape_accessed(context, freed.value->type->shape, mapping_invert(context, freed.mapping), NULL);
}

Input op_input(const Op *op, int index) {
  const Attr *mappings = op_attr(op, "mapping_array");
  const Attr *entry = mappings->items[index];
  return (Input){op_operand(op, op->operand_count - mappings->count + index),
                 entry->kind == ATTR_MAPPING ? entry->mapping : NULL};
}

void op_set_input(Context *context, Op *op, int index, Input input) {
  use_set(&op->operands[domain_rank(op) + index], input.value);
  if (op_input(op, index).mapping == input.mapping) return;
  const Attr *old = op_attr(op, "mapping_array");
  const Attr **mappings = ARENA_COPY(context->arena, const Attr *, old->items, old->count);
  mappings[index] = attr_mapping(context, input.mapping);
  op_set_attr(context, op, "mapping_array", attr_array(context, mappings, old->count));
}

Domain op_domain(Context *context, const Op *op) {
  return (Domain){op_operand_values(context->arena, op, 0), domain_parallel_rank(op), domain_shape(context, op)};
}

Domain domain_of_ranges(Context *context, Value *const *ranges, int rank, int parallel_rank) {
  ShapeDim *dims = ARENA_NEW(context->arena, ShapeDim, rank);
  for (int dim = 0; dim < rank; dim++) dims[dim] = shape_independent_dim(context, ranges[dim]->type, dim);
  return (Domain){ARENA_COPY(context->arena, Value *, ranges, rank), parallel_rank, shape_make(context, dims, rank)};
}

Input input_identity(Context *context, Value *value, int user_rank) {
  return (Input){value, mapping_identity(context, user_rank, (int)value->type->shape->rank)};
}

static OpState with_inputs(Context *context, OpState state, Domain domain, const Input *inputs, int count) {
  int rank = (int)domain.shape->rank;
  Value **operands = ARENA_NEW(context->arena, Value *, rank + count);
  const Attr **mappings = ARENA_NEW(context->arena, const Attr *, count);
  for (int dim = 0; dim < rank; dim++) operands[dim] = domain.ranges[dim];
  for (int i = 0; i < count; i++) {
    operands[rank + i] = inputs[i].value;
    mappings[i] = attr_mapping(context, mapping_resize(context, inputs[i].mapping, rank));
  }
  state.operands = operands;
  state.operand_count = rank + count;
  state.attrs = dict_set(context, state.attrs, "mapping_array", attr_array(context, mappings, count));
  return state;
}

// An op with the operands and mappings of `domain` and `inputs`; the rest is as `state` has it.
static Op *build_with_inputs(Builder *b, OpState state, Domain domain, const Input *inputs, int count) {
  return build_op(b, with_inputs(b->context, state, domain, inputs, count));
}

static void set_segments(Context *context, Op *op, int64_t parallel) {
  int64_t rank = domain_rank(op), second = rank - parallel, inputs = input_count(op), inits = op->result_count;
  switch (op->kind) {
  case OP_MAP:
  case OP_SAIR_ALLOC: op_set_segments(context, op, (int64_t[]){rank, inputs}, 2); break;
  case OP_MAP_REDUCE: op_set_segments(context, op, (int64_t[]){parallel, second, inits, inputs - inits}, 4); break;
  case OP_DYN_RANGE: op_set_segments(context, op, (int64_t[]){rank, inputs - 1, 1}, 3); break;
  default:
    if (has_second_part(op->kind)) op_set_segments(context, op, (int64_t[]){parallel, second, 1, 1}, 2 + (int)inputs);
  }
}

static void set_operands(Context *context, Op *op, Domain domain, const Input *inputs, int count) {
  OpState state = with_inputs(context, (OpState){.attrs = op->attrs}, domain, inputs, count);
  op_set_operands(context, op, state.operands, state.operand_count);
  op->attrs = state.attrs;
  set_segments(context, op, domain.parallel_rank);
}

void op_set_domain(Context *context, Op *op, Domain domain, const Input *inputs) {
  set_operands(context, op, domain, inputs, input_count(op));
  if (has_shape_attr(op->kind)) op_set_attr(context, op, "shape", attr_shape(context, domain.shape));
  const Shape *shape =
      has_parallel_results(op->kind) ? shape_prefix(context, domain.shape, domain.parallel_rank) : domain.shape;
  for (Value *result = op->results; result < op->results + op->result_count; result++)
    result->type = type_value(context, shape, result->type->element);
}

// Leaves out input number `erased`, and appends `added` unless it is null.
static void edit_inputs(Context *context, Op *map, int erased, const Input *added) {
  VEC(Input) inputs = {0};
  for (int i = 0; i < input_count(map); i++)
    if (i != erased) VEC_PUSH(context->arena, &inputs, op_input(map, i));
  if (added) VEC_PUSH(context->arena, &inputs, *added);
  set_operands(context, map, op_domain(context, map), inputs.items, inputs.count);
}

Value *map_add_input(Context *context, Op *map, Input input) {
  edit_inputs(context, map, -1, &input);
  return block_add_argument(context, op_body(map), input.value->type->element);
}

void map_erase_input(Context *context, Op *map, int index) {
  block_erase_argument(op_body(map), domain_rank(map) + index);
  edit_inputs(context, map, index, NULL);
}

static void add_body(Context *context, Op *op) {
  Block *body = block_append(context, &op->regions[0]);
  for (int dim = 0; dim < domain_rank(op); dim++) block_add_argument(context, body, type_index(context));
  for (int i = 0; i < input_count(op); i++) block_add_argument(context, body, op_input(op, i).value->type->element);
}

Op *build_domain_op(Builder *b, OpKind kind, Domain domain, const Input *inputs, int input_count,
                    const Type *const *elements, int result_count) {
  Context *context = b->context;
  const Shape *result_shape =
      has_parallel_results(kind) ? shape_prefix(context, domain.shape, domain.parallel_rank) : domain.shape;
  const Type **types = ARENA_NEW(context->arena, const Type *, result_count);
  for (int i = 0; i < result_count; i++) types[i] = type_value(context, result_shape, elements[i]);
  OpState state = {.kind = kind,
                   .result_types = types,
                   .result_count = result_count,
                   .region_count = kind == OP_MAP || kind == OP_MAP_REDUCE};
  Op *op = build_with_inputs(b, state, domain, inputs, input_count);
  set_segments(context, op, domain.parallel_rank);
  if (has_shape_attr(kind)) op_set_attr(context, op, "shape", attr_shape(context, domain.shape));
  if (op->region_count) add_body(context, op);
  return op;
}

Op *build_program(Builder *b, const Type *const *result_types, int count) {
  Op *program = build_op(
      b, (OpState){.kind = OP_PROGRAM, .result_types = result_types, .result_count = count, .region_count = 1});
  block_append(b->context, &program->regions[0]);
  return program;
}

Op *build_exit(Builder *b, Value *const *values, int count) {
  Input *inputs = ARENA_NEW(b->context->arena, Input, count);
  for (int i = 0; i < count; i++) inputs[i] = input_identity(b->context, values[i], 0);
  return build_domain_op(b, OP_EXIT, domain_of_ranges(b->context, NULL, 0, 0), inputs, count, NULL, 0);
}

Value *build_from_scalar(Builder *b, Value *scalar) {
  const Type *type = type_value(b->context, shape_make(b->context, NULL, 0), scalar->type);
  return op_result(build_simple(b, OP_FROM_SCALAR, &scalar, 1, type), 0);
}

Value *build_static_range(Builder *b, int64_t bound, int64_t step) {
  return op_result(build_simple(b, OP_STATIC_RANGE, NULL, 0, type_static_range(b->context, bound, step)), 0);
}

Value *build_dyn_range(Builder *b, Domain domain, const Input *bounds, int bound_count, int64_t step) {
  Context *context = b->context;
  const Type *type = type_dyn_range(context, domain.shape);
  Op *range = build_with_inputs(b, (OpState){.kind = OP_DYN_RANGE, .result_types = &type, .result_count = 1}, domain,
                                bounds, bound_count);
  set_segments(context, range, domain.parallel_rank);
  if (step != 1) op_set_attr(context, range, "step", attr_scalar(context, type_index(context), step));
  return op_result(range, 0);
}

Value *build_copy(Builder *b, Domain domain, Input input) {
  return op_result(build_domain_op(b, OP_COPY, domain, &input, 1, &input.value->type->element, 1), 0);
}

// Affine operands

const char *const border_names[] = {"fault", "clamp", "wrap"};

Border border_of(const Attr *attr) {
  Border border = BORDER_FAULT;
  while (attr && border < BORDER_GIVEN &&
         (attr->kind != ATTR_STRING || strcmp(attr->string, border_names[border]) != 0))
    border++;
  return border;
}

AffineRead op_affine_read(const Op *op, int input) {
  const Attr *entry = op_attr(op, "mapping_array")->items[input];
  if (entry->kind != ATTR_DICT) return (AffineRead){0};
  const Attr *border = dict_get(entry, "border");
  return (AffineRead){dict_get(entry, "subscripts")->affine_map, border_of(border), border};
}

const Attr *affine_read_attr(Context *context, AffineRead read) {
  const Attr *border = read.border == BORDER_GIVEN ? read.given : attr_string(context, border_names[read.border]);
  NamedAttr entries[] = {{"subscripts", attr_affine_map(context, read.subscripts)}, {"border", border}};
  return attr_dict(context, entries, COUNT_OF(entries));
}

bool program_has_affine_operands(const Op *program) {
  FOR_EACH_OP (op, op_body(program))
    for (int i = 0; i < input_count(op); i++)
      if (!op_input(op, i).mapping) return true;
  return false;
}

bool value_is_box(const Value *value) {
  if (value->type->kind != TYPE_VALUE || !type_is_number(value->type->element)) return false;
  for (int dim = 0; dim < value->type->shape->rank; dim++) {
    const Op *range = domain_range(value->op, dim)->op;
    if (domain_rank(range) || (range->kind == OP_DYN_RANGE ? dyn_range_step(range) : range->results->type->step) != 1)
      return false;
  }
  return true;
}

ProgramGraph program_graph(Arena *arena, const Op *program) {
  ProgramGraph graph = {.places = {.arena = arena}};
  FOR_EACH_OP (op, op_body(program)) {
    VEC_PUSH(arena, &graph.ops, op);
    map_put_int(&graph.places, op, graph.ops.count);
  }
  graph.needs = ARENA_NEW(arena, IntList, graph.ops.count);
  for (int place = 0; place < graph.ops.count; place++) {
    const Op *op = graph.ops.items[place];
    for (int i = 0; op->kind != OP_FROM_SCALAR && i < op->operand_count; i++)
      VEC_PUSH(arena, &graph.needs[place], graph_place(&graph, op_operand(op, i)->op));
    if (!op_is_projection(op)) continue;
    // Over an empty range, a projection gives the init of an `fby` that its operand feeds.
    FOR_EACH_USE (use, op_input(op, 0).value)
      if (use->owner->kind == OP_FBY && use_input_index(use) == 1)
        VEC_PUSH(arena, &graph.needs[place], graph_place(&graph, use->owner));
  }
  return graph;
}
