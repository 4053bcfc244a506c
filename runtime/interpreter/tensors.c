// The ops that make tensors, and those that move them to and from memory. A tensor is a value: an op that updates one
// gets a copy, unless it holds the only reference.
#include "runtime/interpreter/instructions.h"

#include <inttypes.h>

// Creates the result, whose dynamic sizes are the operands from `first` on.
static const StridedView *create_result(Interpreter *in, const Instruction *self, int first) {
  int64_t sizes[MAX_RANK];
  operand_scalars(in, self, first, type_dynamic_size_count(result_type(self)), sizes);
  ArrayObject *result = array_of_type(in, result_type(self), sizes, ORIGIN_AUTOMATIC);
  return_array(in, self, result);
  return &result->view;
}

// Creates the result with computed sizes, which must agree with its type.
static const StridedView *create_sized_result(Interpreter *in, const Instruction *self, const int64_t *sizes) {
  ArrayObject *result = array_create(in, result_type(self)->element, sizes, (int)result_type(self)->rank);
  view_check_type(in, &result->view, result_type(self));
  return_array(in, self, result);
  return &result->view;
}

static void run_insert(Interpreter *in, const Instruction *self) {
  const StridedView *result = operand_destination(in, self, 1, 0);
  int64_t indices[MAX_RANK];
  operand_scalars(in, self, 2, result->rank, indices);
  view_store(in, result, indices, operand(in, self, 0));
}

static void run_insert_slice(Interpreter *in, const Instruction *self) {
  StridedView part = operand_part(in, self, operand_destination(in, self, 1, 0), op_source(self->op)->type);
  view_copy(in, &part, operand_view(in, self, 0));
}

static void run_from_elements(Interpreter *in, const Instruction *self) {
  const StridedView *result = create_result(in, self, 0);
  for (int i = 0; i < self->operands.count; i++) view_store_at(in, result, i, operand(in, self, i));
}

static void run_splat(Interpreter *in, const Instruction *self) {
  view_fill(in, create_result(in, self, 1), operand(in, self, 0));
}

// Sets an element to what the op's body yields for its indices.
static void generate_element(Interpreter *in, const Instruction *self, const StridedView *result,
                             const int64_t *indices) {
  const DecodedBlock *body = self->blocks[0];
  for (int dim = 0; dim < result->rank; dim++) in->slots[body->arguments.items[dim].slot].scalar = indices[dim];
  view_store(in, result, indices, in->slots[run_block(in, body)->results.items[0].slot]);
}

static void run_generate(Interpreter *in, const Instruction *self) {
  const StridedView *result = create_result(in, self, 0);
  FOR_EACH_ELEMENT (at, result) generate_element(in, self, result, at);
}

static int64_t add_sizes(Interpreter *in, int64_t a, int64_t b) {
  int64_t sum;
  if (a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum))
    fail(in, "a size of %" PRId64 " cannot grow by %" PRId64, a, b);
  return sum;
}

static void run_pad(Interpreter *in, const Instruction *self) {
  const StridedView *source = operand_view(in, self, 0);
  Padding padding = pad_amounts(self->op);
  int64_t low[MAX_RANK], high[MAX_RANK], sizes[MAX_RANK], inner[MAX_RANK];
  operand_mixed(in, self, padding.low, source->rank, low);
  operand_mixed(in, self, padding.high, source->rank, high);
  for (int dim = 0; dim < source->rank; dim++)
    sizes[dim] = add_sizes(in, add_sizes(in, source->sizes[dim], low[dim]), high[dim]);
  const StridedView *result = create_sized_result(in, self, sizes);
  FOR_EACH_ELEMENT (at, result) {
    for (int dim = 0; dim < source->rank; dim++) inner[dim] = at[dim] - low[dim];
    if (view_contains(source, inner))
      view_store(in, result, at, view_load(in, source, inner));
    else
      generate_element(in, self, result, at);
  }
}

static void run_concat(Interpreter *in, const Instruction *self) {
  int dim = (int)op_int_attr(self->op, "dim", 0);
  StridedView whole = *operand_view(in, self, 0);
  for (int i = 1; i < self->operands.count; i++)
    whole.sizes[dim] = add_sizes(in, whole.sizes[dim], operand_view(in, self, i)->sizes[dim]);
  StridedView part = *create_sized_result(in, self, whole.sizes);
  for (int i = 0; i < self->operands.count; i++) {
    part.sizes[dim] = operand_view(in, self, i)->sizes[dim];
    view_copy(in, &part, operand_view(in, self, i));
    part.offset += part.sizes[dim] * part.strides[dim];
  }
}

static void run_reshape(Interpreter *in, const Instruction *self) {
  const StridedView *source = operand_view(in, self, 0), *shape = operand_view(in, self, 1);
  int64_t sizes[MAX_RANK];
  FOR_EACH_ELEMENT (dim, shape) sizes[*dim] = view_load(in, shape, dim).scalar;
  StridedView view = view_row_major(in, source->element, sizes, (int)shape->sizes[0]);
  if (view_count(&view) != view_count(source))
    fail(in, "a tensor of sizes %s cannot be reshaped to %s", spell_indices(in, source->sizes, source->rank),
         spell_indices(in, view.sizes, view.rank));
  view.buffer = source->buffer;
  return_reshaped(in, self, &view);
}

// Checks the packed sizes. Sets `steps` to what one step of each outer dimension covers: a tile, or one element.
static void check_packing(Interpreter *in, const Instruction *self, const Packing *packing, const StridedView *plain,
                          const StridedView *packed, int64_t *steps) {
  StridedView expected = {.rank = packed->rank};
  int64_t *tiles = expected.sizes + packing->rank;
  operand_mixed(in, self, packing->sizes, packing->tile_count, tiles);
  for (int dim = 0; dim < packing->rank; dim++) steps[dim] = 1;
  for (int tile = 0; tile < packing->tile_count; tile++) {
    if (tiles[tile] <= 0) fail(in, "a tile cannot have the size %" PRId64, tiles[tile]);
    steps[packing->dims[tile]] = tiles[tile];
  }
  for (int dim = 0; dim < packing->rank; dim++)
    expected.sizes[dim] = ceil_div(plain->sizes[packing->outer[dim]], steps[packing->outer[dim]]);
  view_check_same_sizes(in, &expected, packed);
}

static void run_packing(Interpreter *in, const Instruction *self) {
  bool packs = self->op->kind == OP_TENSOR_PACK;
  const StridedView *source = operand_view(in, self, 0), *result = operand_destination(in, self, 1, 0);
  const StridedView *plain = packs ? source : result, *packed = packs ? result : source;
  Packing packing = op_packing(self->op);
  int64_t steps[MAX_RANK], indices[MAX_RANK];
  check_packing(in, self, &packing, plain, packed, steps);
  FOR_EACH_ELEMENT (at, packed) {
    for (int dim = 0; dim < packing.rank; dim++) indices[packing.outer[dim]] = at[dim] * steps[packing.outer[dim]];
    for (int tile = 0; tile < packing.tile_count; tile++) indices[packing.dims[tile]] += at[packing.rank + tile];
    bool exists = view_contains(plain, indices);
    if (packs)
      view_store(in, packed, at, exists || !packing.padding ? view_load(in, plain, indices) : operand(in, self, 2));
    else if (exists)
      view_store(in, plain, indices, view_load(in, packed, at));
  }
}

static void run_alloc_tensor(Interpreter *in, const Instruction *self) {
  Segment copy = op_segment(self->op, 1);
  if (copy.count)
    registers_pass(in, self->results.items, &self->operands.items[copy.first], 1);
  else
    create_result(in, self, 0);
}

static void run_conversion(Interpreter *in, const Instruction *self) {
  ArrayObject *copy = array_duplicate(in, operand_view(in, self, 0));
  if (self->op->kind == OP_TENSOR_TO_BUFFER) copy->view.buffer->origin = ORIGIN_HEAP;
  return_array(in, self, copy);
}

static void run_copy_to_destination(Interpreter *in, const Instruction *self) {
  view_copy(in, operand_destination(in, self, 1, 0), operand_view(in, self, 0));
}

static void run_global_load(Interpreter *in, const Instruction *self) {
  register_copy(in, self->results.items[0], *(const RuntimeValue *)self->detail);
}

static void run_global_store(Interpreter *in, const Instruction *self) {
  RuntimeValue *global = (RuntimeValue *)self->detail;
  object_release(global->object);
  *global = register_take(in, self->operands.items[0]);
}

static Step *decode_global_access(Decoder *decoder, Instruction *instruction) {
  Interpreter *in = decoder->in;
  const Op *global = decoder_symbol(decoder, instruction->op, "global");
  if (!map_get(&in->globals, global)) {
    RuntimeValue initial = {.array = array_of_dense(in, op_attr(global, "value"))};
    map_put(&in->globals, global, ARENA_COPY(decoder->arena, RuntimeValue, &initial, 1));
  }
  instruction->detail = map_get(&in->globals, global);
  return instruction->op->kind == OP_TENSOR_GLOBAL_LOAD ? run_global_load : run_global_store;
}

Step *decode_tensor(Decoder *decoder, Instruction *instruction) {
  switch (instruction->op->kind) {
  case OP_TENSOR_INSERT: return run_insert;
  case OP_INSERT_SLICE: return run_insert_slice;
  case OP_TENSOR_FROM_ELEMENTS: return run_from_elements;
  case OP_TENSOR_SPLAT: return run_splat;
  case OP_TENSOR_GENERATE: return run_generate;
  case OP_TENSOR_PAD: return run_pad;
  case OP_TENSOR_CONCAT: return run_concat;
  case OP_TENSOR_RESHAPE: return run_reshape;
  case OP_TENSOR_PACK:
  case OP_TENSOR_UNPACK: return run_packing;
  case OP_ALLOC_TENSOR: return run_alloc_tensor;
  case OP_BUFFER_TO_TENSOR:
  case OP_TENSOR_TO_BUFFER: return run_conversion;
  case OP_COPY_TO_DESTINATION: return run_copy_to_destination;
  case OP_TENSOR_GLOBAL_LOAD:
  case OP_TENSOR_GLOBAL_STORE: return decode_global_access(decoder, instruction);
  default: return NULL;
  }
}
