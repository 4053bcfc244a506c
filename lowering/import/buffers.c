// Tracks who reads, overwrites and frees each buffer during bufferization. bufferize.h explains the rules.
#include "lowering/import/bufferize.h"
#include "lowering/rewrite/rewrite.h"

enum { NEVER = -1 };

bool insert_replaces_all(const Op *insert, const BufferedTensor *whole) {
  Slice slice = op_slice(insert);
  return op_source(insert)->type->rank == slice.rank && slice_is_whole(&slice, whole->memref);
}

// Neither a query of a size nor an op that replaces every element reads the elements.
static bool reads_elements(Context *context, const BufferedTensor *tensor, const Use *use) {
  const Op *user = use->owner;
  if (user->kind == OP_INSERT_SLICE) return use == op_source_use(user) || !insert_replaces_all(user, tensor);
  return op_is_linalg(user) ? linalg_needs_elements(context, user, use_index(use)) : !op_asks_shape(user);
}

// Records a read by `use`, which is in `reader` or in one of its regions.
static void note_read(BufferedTensor *tensor, const Use *use, const Op *reader) {
  if (reader->id < tensor->last_read) {
    tensor->prior_read = (int)max_int(tensor->prior_read, reader->id);
    return;
  }
  tensor->is_captured = reader != use->owner || (tensor->is_captured && reader->id == tensor->last_read);
  tensor->prior_read = tensor->last_read;
  tensor->last_read = reader->id;
  tensor->last_use = use;
}

// Keeps the buffer, and those that it is part of, allocated until `op`.
static void keep_until(TensorBuffer *buffer, Op *op) {
  for (; buffer; buffer = buffer->parent)
    if (!buffer->last_user || buffer->last_user->id < op->id) buffer->last_user = op;
}

static void add_tensor(TensorBuffer *buffer, const BufferedTensor *tensor) {
  for (; buffer; buffer = buffer->parent) {
    const BufferedTensor *earlier = tensor;
    if (!buffer->latest || tensor->last_read > buffer->latest->last_read) {
      earlier = buffer->latest;
      buffer->latest = tensor;
    }
    if (earlier) buffer->other_read = (int)max_int(buffer->other_read, earlier->last_read);
  }
}

BufferedTensor *tensor_bind(Bufferizer *z, Value *value, const Block *scope, Value *memref, TensorBuffer *buffer) {
  BufferedTensor *tensor = ARENA_NEW(z->scratch, BufferedTensor, 1);
  Op *maker = value->op && value->op->block == scope ? value->op : NULL;
  *tensor =
      (BufferedTensor){.memref = memref, .buffer = buffer, .last_read = maker ? maker->id : NEVER, .prior_read = NEVER};
  if (maker) keep_until(buffer, maker);
  FOR_EACH_USE (use, value) {
    Op *user = ancestor_in(scope, use->owner);
    if (!user) continue;
    if (!op_asks_shape(use->owner)) keep_until(buffer, user);
    if (reads_elements(z->context, tensor, use)) note_read(tensor, use, user);
  }
  add_tensor(buffer, tensor);
  map_put(&z->tensors, value, tensor);
  return tensor;
}

BufferedTensor *tensor_bind_alias(Bufferizer *z, Value *value, Value *memref, const BufferedTensor *source) {
  BufferedTensor *tensor = tensor_bind(z, value, value_block(value), memref, source->buffer);
  tensor->is_whole = source->is_whole;
  tensor->repeats = source->repeats;
  return tensor;
}

TensorBuffer *buffer_make(Bufferizer *z, Block *writer, TensorBuffer *parent) {
  TensorBuffer buffer = {.writer = writer, .parent = parent, .other_read = NEVER};
  return ARENA_COPY(z->scratch, TensorBuffer, &buffer, 1);
}

static TensorBuffer *owned_buffer(Bufferizer *z, Block *owner, Value *memref) {
  TensorBuffer *buffer = buffer_make(z, owner, NULL);
  buffer->owned = memref;
  VEC_PUSH(z->scratch, &z->owned, buffer);
  return buffer;
}

void tensor_adopt(Bufferizer *z, Value *value) {
  tensor_bind(z, value, value_block(value), value, owned_buffer(z, value_block(value), value))->is_whole = true;
  value->type = buffer_type(z->context, value->type);
}

void tensor_bind_in_place(Bufferizer *z, Value *value, Block *scope, const BufferedTensor *source) {
  tensor_bind(z, value, scope, source->memref, buffer_make(z, scope, source->buffer));
}

BufferedTensor *tensor_allocate(Bufferizer *z, Op *user, Value *memref) {
  BufferedTensor *tensor = ARENA_NEW(z->scratch, BufferedTensor, 1);
  *tensor = (BufferedTensor){.memref = memref, .buffer = owned_buffer(z, user->block, memref), .is_whole = true};
  keep_until(tensor->buffer, user);
  return tensor;
}

BufferedTensor *tensor_allocate_like(Bufferizer *z, Op *user, Value *model) {
  Builder b = builder_before(z->context, user);
  const Type *type = type_memref(z->context, model->type->element, model->type->sizes, (int)model->type->rank);
  Value *memref = build_uninitialized_like(&b, type, model);
  memref->name = model->name;
  return tensor_allocate(z, user, memref);
}

BufferedTensor *tensor_copy(Bufferizer *z, Op *user, const BufferedTensor *source) {
  Value *from = source->memref;
  if (from->type->rank == UNRANKED && value_is(from, OP_MEMREF_CAST)) from = op_source(from->op);
  if (from->type->rank == UNRANKED) {
    diag_error(z->context->diags, user->loc, "'%s' needs a copy of a tensor whose rank is unknown", user->name);
    z->failed = true;
    return tensor_allocate(z, user, from);
  }
  BufferedTensor *copy = tensor_allocate_like(z, user, from);
  Builder b = builder_before(z->context, user);
  build_assignment(&b, user->name, from, copy->memref);
  if (from != source->memref) copy->memref = build_cast(&b, OP_MEMREF_CAST, copy->memref, source->memref->type);
  return copy;
}

const BufferedTensor *tensor_contiguous(Bufferizer *z, Op *user, const BufferedTensor *source) {
  return source->memref->type->strides ? tensor_copy(z, user, source) : source;
}

int tensor_other_read(const BufferedTensor *tensor) {
  const TensorBuffer *buffer = tensor->buffer;
  return buffer->latest == tensor ? buffer->other_read : buffer->latest->last_read;
}

bool tensor_is_dead_after(const BufferedTensor *tensor, const Op *op) {
  return tensor->buffer->writer == op->block && !tensor->repeats && tensor->buffer->latest->last_read <= op->id;
}

bool tensor_may_be_overwritten(const BufferedTensor *tensor, const Op *op) {
  return tensor_is_dead_after(tensor, op) && tensor_other_read(tensor) < op->id;
}

bool tensor_is_captured_by(const BufferedTensor *tensor, const Op *op) {
  return tensor->is_captured && tensor->last_read == op->id;
}

static const TensorBuffer *root_buffer(const TensorBuffer *buffer) {
  while (buffer->parent) buffer = buffer->parent;
  return buffer;
}

bool tensors_share_memory(const BufferedTensor *a, const BufferedTensor *b) {
  return root_buffer(a->buffer) == root_buffer(b->buffer);
}

void tensor_pass_ownership(Bufferizer *z, Use *use) {
  const BufferedTensor *tensor = tensor_of(z, use->value);
  Op *op = use->owner;
  bool is_needless = tensor->buffer->owned && tensor->is_whole && tensor_may_be_overwritten(tensor, op) &&
                     !tensor_is_captured_by(tensor, op);
  if (!is_needless) tensor = tensor_copy(z, op, tensor);
  tensor->buffer->owned = NULL;
  tensor->buffer->writer = NULL;
  use_set(use, tensor->memref);
}

void buffers_release(Bufferizer *z, Block *block, int first) {
  while (z->owned.count > first) {
    TensorBuffer *buffer = VEC_POP(&z->owned);
    if (!buffer->owned) continue;
    Op *last = buffer->last_user ? ancestor_in(block, buffer->last_user) : NULL;
    Builder b = !last                 ? builder_at_start(z->context, block, buffer->owned->loc)
                : last == block->last ? builder_before(z->context, last)
                                      : builder_after(z->context, last);
    build_simple(&b, OP_DEALLOC, &buffer->owned, 1, NULL);
  }
}
