// What the files of bufferization share. Most of it is the bookkeeping in buffers.c: where each tensor lies, until when
// it is read, and who may overwrite or free it.
//
// Ops are rewritten in text order, and an op's id is its time. A read inside a region counts at the op that holds the
// region, so a loop reads what it captures until the loop ends.
//
// At most one block, the *writer*, may overwrite a buffer. An op of that block may do so once no tensor in the buffer
// will be read again. A region that updates a tensor in place gets a *child* buffer, which is the same memory with the
// region as its writer. So does a slice that is sure to be replaced.
#pragma once

#include "sair/dialects/dialects.h"

typedef struct TensorBuffer TensorBuffer;

// Where a tensor lies, and when it is read.
typedef struct {
  Value *memref; // With the sizes of the tensor's type, and any layout.
  TensorBuffer *buffer;
  bool is_whole;               // All of an allocation, in row-major order.
  bool repeats;                // Several indices may name one element, so it cannot be written.
  int last_read, prior_read;   // The times of the last two reads.
  const Use *last_use;         // The read at `last_read`; null if there is none.
  bool is_captured;            // The read at `last_read` is inside a region.
  TensorBuffer *updated_slice; // The child buffer of a slice that is being updated in place, or null.
} BufferedTensor;

struct TensorBuffer {
  Value *owned;                 // The memref that the writer must free or pass to a new owner; null if there is none.
  Block *writer;                // Null if nothing may overwrite it.
  TensorBuffer *parent;         // Null unless it is a child.
  const BufferedTensor *latest; // Of its tensors, the one that is read last.
  int other_read;               // The time of the last read of its other tensors.
  Op *last_user;                // The buffer is freed after this op; if it is null, at the start of the block.
};

typedef VEC(TensorBuffer *) TensorBufferList;

typedef struct {
  Context *context;
  Arena *scratch;
  Map tensors;            // By the value that is, or was, of tensor type.
  TensorBufferList owned; // By the blocks that are being rewritten, outermost first.
  OpList replaced;        // Rewritten ops. They stay until the function is done, since their ids tell the time.
  Map symbols, constants; // The names in use, and the global for each dense attribute.
  bool failed;
} Bufferizer;

// Makes a buffer that nobody has to free. `writer` and `parent` may be null.
TensorBuffer *buffer_make(Bufferizer *z, Block *writer, TensorBuffer *parent);

// Null if `value` was never a tensor.
static inline BufferedTensor *tensor_of(const Bufferizer *z, const Value *value) { return map_get(&z->tensors, value); }
// Places `value` in `memref`, for its uses inside `scope`. The value must not have gained uses since ops were numbered.
BufferedTensor *tensor_bind(Bufferizer *z, Value *value, const Block *scope, Value *memref, TensorBuffer *buffer);
// Places `value` in the buffer of `source`, whose elements it names one to one.
BufferedTensor *tensor_bind_alias(Bufferizer *z, Value *value, Value *memref, const BufferedTensor *source);
// Turns `value`, a result or a block argument, into a memref that its block owns.
void tensor_adopt(Bufferizer *z, Value *value);
// Places `value` in a child of the buffer of `source`, which `scope` may overwrite.
void tensor_bind_in_place(Bufferizer *z, Value *value, Block *scope, const BufferedTensor *source);

// A tensor in a new buffer, which lives at least until `user`. Its elements are unspecified.
BufferedTensor *tensor_allocate(Bufferizer *z, Op *user, Value *memref);
BufferedTensor *tensor_allocate_like(Bufferizer *z, Op *user, Value *model);
BufferedTensor *tensor_copy(Bufferizer *z, Op *user, const BufferedTensor *source);
// `source`, or a copy if its layout is not row-major.
const BufferedTensor *tensor_contiguous(Bufferizer *z, Op *user, const BufferedTensor *source);

// Whether nothing of `whole`, the destination of a `tensor.insert_slice`, is left in the result.
bool insert_replaces_all(const Op *insert, const BufferedTensor *whole);
// The time of the last read of any other tensor in the same buffer.
int tensor_other_read(const BufferedTensor *tensor);
// Whether `op` may overwrite the tensor. The caller checks that the op's own reads of the tensor allow it.
bool tensor_may_be_overwritten(const BufferedTensor *tensor, const Op *op);
// Whether the block of `op` is the writer of the tensor's buffer, and no tensor in that buffer is read after `op`.
bool tensor_is_dead_after(const BufferedTensor *tensor, const Op *op);
// Whether the tensor's last read is inside a region of `op`.
bool tensor_is_captured_by(const BufferedTensor *tensor, const Op *op);
bool tensors_share_memory(const BufferedTensor *a, const BufferedTensor *b);
// Passes the operand to a new owner. The operand becomes the tensor's own allocation if that is no longer needed, and
// otherwise a copy.
void tensor_pass_ownership(Bufferizer *z, Use *use);

// Frees what the innermost block still owns, from entry `first` of `z->owned` on, each buffer after its last use.
void buffers_release(Bufferizer *z, Block *block, int first);

// A tensor that goes straight to a distant block, where `argument` receives it. `branch` is a `cf.br` without a
// successor, just before the terminator of the block that the tensor leaves.
typedef struct {
  Op *branch;
  Value *argument;
  OpList exits; // The returns, and the branches to returning blocks, by which control may leave before it gets there.
} Shortcut;
typedef VEC(Shortcut) ShortcutList;

// branches.c: makes tensors go from block to block only as block arguments.
ShortcutList pass_tensors_by_branches(Context *context, Arena *scratch, Op *func);
// Once the tensors are memrefs, has the distant blocks use those directly.
void erase_shortcuts(Context *context, Arena *scratch, Op *func, ShortcutList shortcuts);
// A buffer that takes a shortcut, and the exits of that shortcut.
typedef struct {
  Value *memref;
  OpList exits;
} Bypass;
typedef VEC(Bypass) BypassList;
// exits.c: frees each buffer at its exits.
void free_at_exits(Context *context, Arena *scratch, Op *func, BypassList bypasses);
