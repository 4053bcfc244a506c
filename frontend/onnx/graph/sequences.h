// Sequences of tensors. No sequence exists at run time. It is a list that the importer knows, or a view of the tensor
// that it was split from, or, if it grows in a loop, the first rows of a stack: a tensor with one more dimension.
#pragma once

#include "frontend/tensors/tensors.h"

typedef enum { SEQUENCE_LIST, SEQUENCE_SPLIT, SEQUENCE_STACK } SequenceKind;

// Immutable.
typedef struct {
  SequenceKind kind;
  Element element;
  Number length;
  struct TensorList *list; // The sequence is its first `length` items, so longer sequences may share it.
  Tensor *whole;           // The tensor that was split, or the stack.
  // Only for a split.
  int axis;
  Number chunk; // The length of an item along the axis; null if each item is one slice, without that axis.
} TensorSequence;

const TensorSequence *sequence_of_list(TensorBuilder *t, Arena *arena, Element element, Tensor *const *items,
                                       int count);
const TensorSequence *sequence_of_split(Arena *arena, Tensor *whole, int axis, Number chunk);
const TensorSequence *sequence_of_stack(Arena *arena, Tensor *stack, Number length);

// `position` lies in the sequence.
Tensor *sequence_at(Arena *arena, const TensorSequence *sequence, Number position);
const TensorSequence *sequence_append(Arena *arena, const TensorSequence *sequence, Tensor *item);
// Returns the items and sets `*count`, if the length is a constant and small enough to list. Else returns null.
Tensor **sequence_items(Arena *arena, const TensorSequence *sequence, int *count);
// All the items, along a new first dimension. The sequence must not be an empty list.
Tensor *sequence_stacked(Arena *arena, const TensorSequence *sequence);
static inline bool sequence_lacks_shape(const TensorSequence *s) {
  return s->kind == SEQUENCE_LIST && number_is(s->length, 0);
}
