// Sequences of tensors. None exists at run time: one is a list that the importer knows, a view of the tensor that it
// was split from, or, where it grows in a loop, the first rows of a stack whose items all have one shape.
#pragma once

#include "frontend/tensors/tensors.h"

typedef enum { SEQUENCE_LIST, SEQUENCE_SPLIT, SEQUENCE_STACK } SequenceKind;

// Immutable.
typedef struct {
  SequenceKind kind;
  Element element;
  Number length;
  struct TensorList *list; // Of which it has the first `length`. Those that extend it may share it.
  Tensor *whole;           // What was split, or the stack.
  // Of a split.
  int axis;
  Number chunk; // Null if each item is one slice, without that axis.
} Sequence;

const Sequence *sequence_of_list(TensorBuilder *t, Arena *arena, Element element, Tensor *const *items, int count);
const Sequence *sequence_of_split(Arena *arena, Tensor *whole, int axis, Number chunk);
const Sequence *sequence_of_stack(Arena *arena, Tensor *stack, Number length);

// `position` lies in the sequence.
Tensor *sequence_at(Arena *arena, const Sequence *sequence, Number position);
const Sequence *sequence_append(Arena *arena, const Sequence *sequence, Tensor *item);
// Null unless its length is a constant, and small enough to list. If so, sets `*count`.
Tensor **sequence_items(Arena *arena, const Sequence *sequence, int *count);
// All its items, along a new first dimension. It must not be an empty list.
Tensor *sequence_stacked(Arena *arena, const Sequence *sequence);
static inline bool sequence_lacks_shape(const Sequence *s) {
  return s->kind == SEQUENCE_LIST && number_is(s->length, 0);
}
