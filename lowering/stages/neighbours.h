// An affine operand as a load in the body of its op.
#pragma once

#include "sair/dialects/dialects.h"

// An array that holds a Sair value. All of these are defined outside the program.
typedef struct {
  Value *memref;
  Value *lowers[MAX_RANK], *sizes[MAX_RANK]; // Of the value. The element at `lowers` is the memref's first.
  bool has_spare[MAX_RANK]; // The memref may be longer than the value, so its own bounds are not enough.
} Box;

// `boxes` has an entry for each input of `op`, which is null for those that have a mapping.
void load_affine_operands(Context *context, Op *op, const Box *const *boxes);
