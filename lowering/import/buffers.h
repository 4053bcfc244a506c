// The bookkeeping of bufferization: where each tensor lies, until when it is read, and who may overwrite or free it.
//
// Ops are rewritten in text order, and time is an op's id. A read inside a nested region counts at the op that holds
// the region, so a loop reads what it captures "until its end". A buffer has at most one block that may overwrite it,
// which an op there may do once no tensor in the buffer will be read again. A block may lend a buffer, or a slice of it
// that is sure to be replaced, to another writer.
#pragma once

#include "sair/dialects/dialects.h"

typedef struct TensorBuffer TensorBuffer;

typedef struct {
  Value *memref; // With the sizes of the tensor's type, and any layout.
  TensorBuffer *buffer;
  bool is_whole; // All of an allocation, in row-major order.
  bool repeats;  // Several indices may name one element, so it cannot be written.
  int last_read, prior_read;
  const Use *last_use; // The read at `last_read`; null if there is none.
  bool is_captured;    // It is read inside a region at `last_read`.
  TensorBuffer *lent_slice;
} Tensor;

struct TensorBuffer {
  Value *owned;  // The memref that the writer must free or give away; null if that is not its job.
  Block *writer; // May be null.
  TensorBuffer *lender;
  const Tensor *latest; // Of its tensors, the one that is read last.
  int rival_read;       // The last read of any other.
  Op *last_toucher;     // Null before the first op of the block.
};

typedef VEC(TensorBuffer *) TensorBufferList;

typedef struct {
  Context *context;
  Arena *scratch;
  Map tensors;            // By the value that is, or was, of tensor type.
  TensorBufferList owned; // By the blocks that are being rewritten, outermost first.
  OpList replaced;        // Ops that only mark their time now, and are erased in the end.
  Map symbols, constants; // The names in use, and the global for each dense attribute.
  bool failed;
} Bufferizer;

// A buffer that nobody has to free. Both parts may be null.
TensorBuffer *buffer_make(Bufferizer *z, Block *writer, TensorBuffer *lender);

// Null if `value` was never a tensor.
static inline Tensor *tensor_of(const Bufferizer *z, const Value *value) { return map_get(&z->tensors, value); }
// Places `value` in `memref`, for its uses inside `scope`. It must not have gained uses since ops were numbered.
Tensor *tensor_bind(Bufferizer *z, Value *value, const Block *scope, Value *memref, TensorBuffer *buffer);
// Places `value` in the buffer of `source`, whose elements it names one to one.
Tensor *tensor_bind_alias(Bufferizer *z, Value *value, Value *memref, const Tensor *source);
// Gives `value`, a result or an argument, the type of a memref that its block owns.
void tensor_adopt(Bufferizer *z, Value *value);
// Places `value` in a loan of the buffer of `source`, which `scope` may overwrite.
void tensor_lend(Bufferizer *z, Value *value, Block *scope, const Tensor *source);

// A tensor in a new buffer, which lives at least until `user`. Its elements are unspecified.
Tensor *tensor_allocate(Bufferizer *z, Op *user, Value *memref);
Tensor *tensor_allocate_like(Bufferizer *z, Op *user, Value *model);
Tensor *tensor_copy(Bufferizer *z, Op *user, const Tensor *source);
// `source`, or a copy if its layout is not row-major.
const Tensor *tensor_contiguous(Bufferizer *z, Op *user, const Tensor *source);

// Whether nothing of `whole`, the destination of a `tensor.insert_slice`, is left in the result.
bool insert_replaces_all(const Op *insert, const Tensor *whole);
// The last read of any other tensor in its buffer.
int tensor_rival_read(const Tensor *tensor);
// Whether `op` may overwrite the tensor, if its own reads of that tensor can bear it.
bool tensor_is_expendable(const Tensor *tensor, const Op *op);
// Whether no tensor in its buffer is read after `op`, which may overwrite the buffer.
bool tensor_is_dead_after(const Tensor *tensor, const Op *op);
bool tensor_is_captured_by(const Tensor *tensor, const Op *op);
bool tensors_share_memory(const Tensor *a, const Tensor *b);
// Makes the operand an allocation that passes to a new owner: the tensor's own if it can be spared, or else a copy.
void tensor_give_away(Bufferizer *z, Use *use);

// Frees what the innermost block still owns, from entry `first` of `z->owned` on, each buffer after its last use.
void buffers_release(Bufferizer *z, Block *block, int first);
