// The `memref` ops. A `tensor` op that has a counterpart among them, such as `tensor.extract`, takes the same step.
#include "runtime/interpreter/instructions.h"

#include <inttypes.h>
#include <string.h>

static void run_alloc(Interpreter *in, const Instruction *self) {
  int64_t sizes[MAX_RANK];
  operand_scalars(in, self, 0, type_dynamic_size_count(result_type(self)), sizes);
  MemoryOrigin origin = self->op->kind == OP_ALLOC ? ORIGIN_HEAP : ORIGIN_AUTOMATIC;
  return_array(in, self, array_of_type(in, result_type(self), sizes, origin));
}

static void run_dealloc(Interpreter *in, const Instruction *self) { array_deallocate(in, operand(in, self, 0).array); }

static void run_load(Interpreter *in, const Instruction *self) {
  const StridedView *view = operand_view(in, self, 0);
  int64_t indices[MAX_RANK];
  operand_scalars(in, self, 1, view->rank, indices);
  register_copy(in, self->results.items[0], (self->is_total ? total_load : view_load)(in, view, indices));
}

static void run_store(Interpreter *in, const Instruction *self) {
  const StridedView *view = operand_view(in, self, 1);
  int64_t indices[MAX_RANK];
  operand_scalars(in, self, 2, view->rank, indices);
  (self->is_total ? total_store : view_store)(in, view, indices, operand(in, self, 0));
}

static void run_dim(Interpreter *in, const Instruction *self) {
  const StridedView *view = operand_view(in, self, 0);
  int64_t dim = operand(in, self, 1).scalar;
  if (dim < 0 || dim >= view->rank) fail(in, "an array of rank %d has no dimension %" PRId64, view->rank, dim);
  return_scalar(in, self, view->sizes[dim]);
}

static void run_rank(Interpreter *in, const Instruction *self) {
  return_scalar(in, self, operand_view(in, self, 0)->rank);
}

static void run_nothing(Interpreter *in, const Instruction *self) { (void)in, (void)self; }

static void run_copy(Interpreter *in, const Instruction *self) {
  view_copy(in, operand_view(in, self, 1), operand_view(in, self, 0));
}

static void run_cast(Interpreter *in, const Instruction *self) {
  view_check_type(in, operand_view(in, self, 0), result_type(self));
  registers_pass(in, self->results.items, self->operands.items, 1);
}

static void run_slice(Interpreter *in, const Instruction *self) {
  const StridedView *whole = operand_view(in, self, 0);
  StridedView part = operand_part(in, self, whole, result_type(self));
  // The type of a `gml_st` tile of a memref leaves out its strides, and so do those of the tile's parts.
  if (view_has_layout(whole, op_source(self->op)->type)) view_check_type(in, &part, result_type(self));
  return_part(in, self, &part);
}

static void run_reinterpret_cast(Interpreter *in, const Instruction *self) {
  IndexBox layout = operand_box(in, self);
  StridedView view = *operand_view(in, self, 0);
  view.rank = (int)result_type(self)->rank;
  view.offset = layout.offsets[0];
  memcpy(view.sizes, layout.sizes, sizeof view.sizes);
  memcpy(view.strides, layout.strides, sizeof view.strides);
  for (int dim = 0; dim < view.rank; dim++)
    if (view.sizes[dim] < 0) fail(in, "an array cannot have the sizes %s", spell_indices(in, view.sizes, view.rank));
  return_reshaped(in, self, &view);
}

static void run_byte_view(Interpreter *in, const Instruction *self) {
  const StridedView *bytes = operand_view(in, self, 0);
  const Type *type = result_type(self);
  int64_t shift = operand(in, self, 1).scalar, sizes[MAX_RANK];
  for (int dim = 0, next = 2; dim < type->rank; dim++)
    sizes[dim] = type->sizes[dim] == DYNAMIC ? operand(in, self, next++).scalar : type->sizes[dim];
  StridedView view = view_row_major(in, type->element, sizes, (int)type->rank);
  view_check(in, bytes);
  if (shift < 0 || shift > bytes->sizes[0] || view_count(&view) > (bytes->sizes[0] - shift) / type_bytes(view.element))
    fail(in, "a view of sizes %s at byte %" PRId64 " is out of bounds for %" PRId64 " bytes",
         spell_indices(in, sizes, view.rank), shift, bytes->sizes[0]);
  view.buffer = buffer_retype(in, bytes->buffer, shift, view.element, view_count(&view));
  return_array(in, self, array_adopt(in, &view));
}

static void run_expand_shape(Interpreter *in, const Instruction *self) {
  const StridedView *source = operand_view(in, self, 0);
  const Attr *groups = op_attr(self->op, "reassociation");
  int64_t sizes[MAX_RANK];
  StridedView view =
      view_row_major(in, source->element, sizes, operand_list(in, self, "static_output_shape", 1, sizes));
  view.buffer = source->buffer;
  view.offset = source->offset;
  for (int dim = 0, first = 0; dim < groups->count; first += groups->items[dim++]->count) {
    StridedView group = view_row_major(in, source->element, sizes + first, groups->items[dim]->count);
    if (view_count(&group) != source->sizes[dim])
      fail(in, "a dimension of size %" PRId64 " cannot be expanded to the sizes %s", source->sizes[dim],
           spell_indices(in, group.sizes, group.rank));
    for (int i = 0; i < group.rank; i++)
      view.strides[first + i] = (int64_t)((uint64_t)group.strides[i] * source->strides[dim]);
  }
  return_reshaped(in, self, &view);
}

// Makes dimension `dim` of `view` run over the dimensions of `source` from `first` to before `end`.
static void merge_dims(Interpreter *in, StridedView *view, int dim, const StridedView *source, int first, int end) {
  uint64_t size = 1, stride = source->strides[end - 1];
  for (int inner = end - 1; inner >= first; size *= source->sizes[inner--]) {
    if (source->sizes[inner] == 1) continue;
    if (size == 1) stride = source->strides[inner];
    if ((uint64_t)source->strides[inner] != size * stride && view_count(source))
      fail(in, "dimensions %d to %d of a memref with sizes %s and strides %s cannot be merged", first, end - 1,
           spell_indices(in, source->sizes, source->rank), spell_indices(in, source->strides, source->rank));
  }
  view->sizes[dim] = (int64_t)size;
  view->strides[dim] = (int64_t)stride;
}

static void run_collapse_shape(Interpreter *in, const Instruction *self) {
  const StridedView *source = operand_view(in, self, 0);
  const Attr *groups = op_attr(self->op, "reassociation");
  StridedView view = *source;
  view.rank = groups->count;
  for (int dim = 0, first = 0; dim < groups->count; first += groups->items[dim++]->count)
    merge_dims(in, &view, dim, source, first, first + groups->items[dim]->count);
  return_reshaped(in, self, &view);
}

static void run_extract_strided_metadata(Interpreter *in, const Instruction *self) {
  const StridedView *view = operand_view(in, self, 0);
  return_array(in, self, array_of_view(in, &(StridedView){.buffer = view->buffer, .element = view->element}));
  const Register *result = self->results.items + 1;
  register_move(in, *result++, (RuntimeValue){view->offset});
  for (int dim = 0; dim < view->rank; dim++) register_move(in, *result++, (RuntimeValue){view->sizes[dim]});
  for (int dim = 0; dim < view->rank; dim++) register_move(in, *result++, (RuntimeValue){view->strides[dim]});
}

static void run_extract_pointer(Interpreter *in, const Instruction *self) {
  return_scalar(in, self, (intptr_t)operand_view(in, self, 0)->buffer->bytes);
}

static void run_get_global(Interpreter *in, const Instruction *self) {
  register_copy(in, self->results.items[0], (RuntimeValue){.array = (ArrayObject *)self->detail});
}

static ArrayObject *create_global(Interpreter *in, const Op *global) {
  const Attr *initial = op_attr(global, "initial_value");
  if (!initial) fail(in, "the global '@%s' is declared but not defined", symbol_name(global));
  ArrayObject *array = initial->kind == ATTR_DENSE
                           ? array_of_dense(in, initial)
                           : array_of_type(in, op_attr(global, "type")->type, NULL, ORIGIN_AUTOMATIC);
  if (!op_attr(global, "constant")) return array_unshare(in, array);
  array->view.buffer->is_read_only = true;
  return array;
}

static Step *decode_get_global(Decoder *decoder, Instruction *instruction) {
  Interpreter *in = decoder->in;
  const Op *global = decoder_symbol(decoder, instruction->op, "name");
  if (!map_get(&in->globals, global)) map_put(&in->globals, global, create_global(in, global));
  instruction->detail = map_get(&in->globals, global);
  return run_get_global;
}

Step *decode_memref(Decoder *decoder, Instruction *instruction) {
  switch (instruction->op->kind) {
  case OP_ALLOC:
  case OP_ALLOCA:
  case OP_TENSOR_EMPTY: return run_alloc;
  case OP_DEALLOC: return run_dealloc;
  case OP_LOAD:
  case OP_TENSOR_EXTRACT: return run_load;
  case OP_STORE: return run_store;
  case OP_DIM:
  case OP_TENSOR_DIM: return run_dim;
  case OP_RANK:
  case OP_TENSOR_RANK: return run_rank;
  case OP_PREFETCH:
  case OP_DEALLOC_TENSOR: return run_nothing;
  case OP_MEMREF_COPY: return run_copy;
  case OP_MEMREF_CAST:
  case OP_TENSOR_CAST: return run_cast;
  case OP_SUBVIEW:
  case OP_EXTRACT_SLICE: return run_slice;
  case OP_REINTERPRET_CAST: return run_reinterpret_cast;
  case OP_BYTE_VIEW: return run_byte_view;
  case OP_EXPAND_SHAPE:
  case OP_TENSOR_EXPAND_SHAPE: return run_expand_shape;
  case OP_COLLAPSE_SHAPE:
  case OP_TENSOR_COLLAPSE_SHAPE: return run_collapse_shape;
  case OP_EXTRACT_STRIDED_METADATA: return run_extract_strided_metadata;
  case OP_EXTRACT_POINTER: return run_extract_pointer;
  case OP_GET_GLOBAL: return decode_get_global(decoder, instruction);
  default: return NULL;
  }
}
