// Which ops on tensors make a graph.
#pragma once

#include "lowering/graph/graph.h"

// Ops of one block that can all wait for the last of them: no other op among them needs their elements.
typedef struct {
  OpList ops;
  Map members;
} Stretch;

typedef VEC(Stretch *) StretchList;

// What a graph can hold: as the shape and elements of an array, and as a step or an offset.
bool is_plain_tensor(const Type *type);
static inline bool is_small(int64_t number) { return number >= -INT32_MAX && number <= INT32_MAX; }

// The stretches inside `func` that gain from being a graph.
StretchList find_stretches(Context *context, Arena *arena, Op *func);
// An op that a graph looks through without taking it, since it makes or views a tensor at no cost.
bool op_is_transparent(const Op *op);
// Whether `op` asks for one size of a tensor; if so, sets `*dim`.
bool op_asks_size(const Op *op, int *dim);
