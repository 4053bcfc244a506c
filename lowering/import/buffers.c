#include "lowering/import/buffers.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

enum { NEVER = -1 };

bool insert_replaces_all(const Op *insert, const Tensor *whole) {
  Slice slice = op_slice(insert);
  return op_operand(insert, 0)->type->rank == slice.rank && slice_is_whole(&slice, whole->memref);
}

// A size is known without the elements, and so is a result that replaces them all.
static bool reads_elements(Context *context, const Tensor *tensor, const Use *use) {
  const Op *user = use->owner;
  if (user->kind == OP_INSERT_SLICE) return use_index(use) == 0 || !insert_replaces_all(user, tensor);
  return op_is_linalg(user) ? linalg_needs_elements(context, user, use_index(use)) : !op_asks_shape(user);
}

static void note_read(Tensor *tensor, const Use *use, const Op *reader) {
  if (reader->id < tensor->last_read) {
    tensor->prior_read = (int)max_int(tensor->prior_read, reader->id);
    return;
  }
  tensor->is_captured = reader != use->owner || (tensor->is_captured && reader->id == tensor->last_read);
  tensor->prior_read = tensor->last_read;
  tensor->last_read = reader->id;
  tensor->last_use = use;
}

static void touch(TensorBuffer *buffer, Op *op) {
  for (; buffer; buffer = buffer->lender)
    if (!buffer->last_toucher || buffer->last_toucher->id < op->id) buffer->last_toucher = op;
}

static void add_tensor(TensorBuffer *buffer, const Tensor *tensor) {
  for (; buffer; buffer = buffer->lender) {
    const Tensor *earlier = tensor;
    if (!buffer->latest || tensor->last_read > buffer->latest->last_read) {
      earlier = buffer->latest;
      buffer->latest = tensor;
    }
    if (earlier) buffer->rival_read = (int)max_int(buffer->rival_read, earlier->last_read);
  }
}

Tensor *tensor_bind(Bufferizer *z, Value *value, const Block *scope, Value *memref, TensorBuffer *buffer) {
  Tensor *tensor = ARENA_NEW(z->scratch, Tensor, 1);
  Op *maker = value->op && value->op->block == scope ? value->op : NULL;
  *tensor = (Tensor){.memref = memref, .buffer = buffer, .last_read = maker ? maker->id : NEVER, .prior_read = NEVER};
  if (maker) touch(buffer, maker);
  FOR_EACH_USE (use, value) {
    Op *user = ancestor_in(scope, use->owner);
    if (!user) continue;
    if (!op_asks_shape(use->owner)) touch(buffer, user);
    if (reads_elements(z->context, tensor, use)) note_read(tensor, use, user);
  }
  add_tensor(buffer, tensor);
  map_put(&z->tensors, value, tensor);
  return tensor;
}

Tensor *tensor_bind_alias(Bufferizer *z, Value *value, Value *memref, const Tensor *source) {
  Tensor *tensor = tensor_bind(z, value, value_block(value), memref, source->buffer);
  tensor->is_whole = source->is_whole;
  tensor->repeats = source->repeats;
  return tensor;
}

TensorBuffer *buffer_make(Bufferizer *z, Block *writer, TensorBuffer *lender) {
  TensorBuffer buffer = {.writer = writer, .lender = lender, .rival_read = NEVER};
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

void tensor_lend(Bufferizer *z, Value *value, Block *scope, const Tensor *source) {
  tensor_bind(z, value, scope, source->memref, buffer_make(z, scope, source->buffer));
}

Tensor *tensor_allocate(Bufferizer *z, Op *user, Value *memref) {
  Tensor *tensor = ARENA_NEW(z->scratch, Tensor, 1);
  *tensor = (Tensor){.memref = memref, .buffer = owned_buffer(z, user->block, memref), .is_whole = true};
  touch(tensor->buffer, user);
  return tensor;
}

Tensor *tensor_allocate_like(Bufferizer *z, Op *user, Value *model) {
  Builder b = builder_before(z->context, user);
  const Type *type = type_memref(z->context, model->type->element, model->type->sizes, (int)model->type->rank);
  Value *memref = build_uninitialized_like(&b, type, model);
  memref->name = model->name;
  return tensor_allocate(z, user, memref);
}

Tensor *tensor_copy(Bufferizer *z, Op *user, const Tensor *source) {
  Value *from = source->memref;
  if (from->type->rank == UNRANKED && value_is(from, OP_MEMREF_CAST)) from = op_operand(from->op, 0);
  if (from->type->rank == UNRANKED) {
    diag_error(z->context->diags, user->loc, "'%s' needs a copy of a tensor whose rank is unknown", user->name);
    z->failed = true;
    return tensor_allocate(z, user, from);
  }
  Tensor *copy = tensor_allocate_like(z, user, from);
  Builder b = builder_before(z->context, user);
  build_assignment(&b, user->name, from, copy->memref);
  if (from != source->memref) copy->memref = build_cast(&b, OP_MEMREF_CAST, copy->memref, source->memref->type);
  return copy;
}

const Tensor *tensor_contiguous(Bufferizer *z, Op *user, const Tensor *source) {
  return source->memref->type->strides ? tensor_copy(z, user, source) : source;
}

int tensor_rival_read(const Tensor *tensor) {
  const TensorBuffer *buffer = tensor->buffer;
  return buffer->latest == tensor ? buffer->rival_read : buffer->latest->last_read;
}

bool tensor_is_dead_after(const Tensor *tensor, const Op *op) {
  return tensor->buffer->writer == op->block && !tensor->repeats && tensor->buffer->latest->last_read <= op->id;
}

bool tensor_is_expendable(const Tensor *tensor, const Op *op) {
  return tensor_is_dead_after(tensor, op) && tensor_rival_read(tensor) < op->id;
}

bool tensor_is_captured_by(const Tensor *tensor, const Op *op) {
  return tensor->is_captured && tensor->last_read == op->id;
}

static const TensorBuffer *root_buffer(const TensorBuffer *buffer) {
  while (buffer->lender) buffer = buffer->lender;
  return buffer;
}

bool tensors_share_memory(const Tensor *a, const Tensor *b) { return root_buffer(a->buffer) == root_buffer(b->buffer); }

void tensor_give_away(Bufferizer *z, Use *use) {
  const Tensor *tensor = tensor_of(z, use->value);
  Op *op = use->owner;
  bool can_be_spared = tensor->buffer->owned && tensor->is_whole && tensor_is_expendable(tensor, op) &&
                       !tensor_is_captured_by(tensor, op);
  if (!can_be_spared) tensor = tensor_copy(z, op, tensor);
  tensor->buffer->owned = NULL;
  tensor->buffer->writer = NULL;
  use_set(use, tensor->memref);
}

void buffers_release(Bufferizer *z, Block *block, int first) {
  while (z->owned.count > first) {
    TensorBuffer *buffer = VEC_POP(&z->owned);
    if (!buffer->owned) continue;
    Op *last = buffer->last_toucher ? ancestor_in(block, buffer->last_toucher) : NULL;
    Builder b = !last                 ? builder_at_start(z->context, block, buffer->owned->loc)
                : last == block->last ? builder_before(z->context, last)
                                      : builder_after(z->context, last);
    build_simple(&b, OP_DEALLOC, &buffer->owned, 1, NULL);
  }
}
