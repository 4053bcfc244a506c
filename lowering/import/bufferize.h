// What the two halves of bufferization call in each other: the ops on elements, and the ops that steer.
#pragma once

#include "lowering/import/buffers.h"
#include "sair/dialects/dialects.h"

// False if `op` is no loop, branch, call or terminator.
bool bufferize_control(Bufferizer *z, Op *op);
// The block owns those of its tensor arguments that have no place yet.
void bufferize_block(Bufferizer *z, Block *block);

// Where `op` may update the tensor of an operand: in place if `may_share`, or else in a new buffer.
const Tensor *bufferize_destination(Bufferizer *z, Use *use, bool may_share);
// Whether `part` already lies at this slice of `whole`.
bool lies_at_slice(const Tensor *part, const Tensor *whole, const Slice *slice);
// Copies `part`, the source of `insert`, to its slice of `whole`.
void build_slice_write(Builder *b, const Op *insert, const Tensor *part, Value *whole);
