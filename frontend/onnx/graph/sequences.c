// Sequences of tensors, in the three forms that sequences.h describes. An op keeps the form that it is given where it
// can, and otherwise turns a list or a split into a stack.
#include "frontend/onnx/graph/sequences.h"

enum { MAX_LISTED_SLICES = 1024 };

typedef struct TensorList {
  Tensor **items;
  int count, capacity;
} TensorList;

static const TensorSequence *sequence_make(Arena *arena, TensorSequence sequence) {
  return ARENA_COPY(arena, TensorSequence, &sequence, 1);
}

const TensorSequence *sequence_of_list(TensorBuilder *t, Arena *arena, Element element, Tensor *const *items,
                                       int count) {
  TensorList *list = ARENA_NEW(arena, TensorList, 1);
  for (int i = 0; i < count; i++) {
    if (items[i]->element != element)
      refuse(t, "cannot put %s into a sequence of %s", tensor_spelling(items[i]), elements[element].name);
    VEC_PUSH(arena, list, items[i]);
  }
  return sequence_make(arena, (TensorSequence){SEQUENCE_LIST, element, number_index(t, count), .list = list});
}

const TensorSequence *sequence_of_split(Arena *arena, Tensor *whole, int axis, Number chunk) {
  Number length = chunk ? divide_up(size(whole, axis), chunk) : size(whole, axis);
  return sequence_make(arena, (TensorSequence){SEQUENCE_SPLIT, whole->element, length, .whole = whole, axis, chunk});
}

const TensorSequence *sequence_of_stack(Arena *arena, Tensor *stack, Number length) {
  return sequence_make(arena, (TensorSequence){SEQUENCE_STACK, stack->element, length, .whole = stack});
}

Tensor *sequence_at(Arena *arena, const TensorSequence *s, Number position) {
  int64_t known;
  if (s->kind == SEQUENCE_LIST && number_as_integer(position, &known)) return s->list->items[known];
  if (s->kind == SEQUENCE_LIST) return tensor_pick(sequence_stacked(arena, s), 0, position);
  if (!s->chunk) return tensor_pick(s->whole, s->axis, position);
  Number offset = mul(position, s->chunk);
  return tensor_narrow(s->whole, s->axis, offset, minimum(s->chunk, sub(size(s->whole, s->axis), offset)));
}

Tensor **sequence_items(Arena *arena, const TensorSequence *s, int *count) {
  int64_t length;
  if (!number_as_integer(s->length, &length) || (s->kind != SEQUENCE_LIST && length > MAX_LISTED_SLICES)) return NULL;
  Tensor **items = ARENA_NEW(arena, Tensor *, length);
  for (*count = 0; *count < length; ++*count)
    items[*count] = sequence_at(arena, s, number_index(number_builder(s->length), *count));
  return items;
}

Tensor *sequence_stacked(Arena *arena, const TensorSequence *s) {
  TensorBuilder *t = number_builder(s->length);
  if (s->kind == SEQUENCE_STACK) return tensor_narrow(s->whole, 0, number_index(t, 0), s->length);
  if (s->kind == SEQUENCE_SPLIT && !s->chunk) return move_dimension(s->whole, s->axis, 0);
  if (s->kind == SEQUENCE_SPLIT) {
    require(equal(modulo(size(s->whole, s->axis), s->chunk), 0), "needs the tensors of the sequence to have one shape");
    Numbers shape = numbers_insert(numbers_with(s->whole->shape, s->axis, s->chunk), s->axis, s->length);
    return move_dimension(tensor_reshape(s->whole, shape), s->axis, 0);
  }
  if (sequence_lacks_shape(s)) refuse(t, "needs the shape of the tensors in a sequence that is empty");
  int count;
  Tensor **rows = sequence_items(arena, s, &count);
  for (int i = 0; i < count; i++)
    rows[i] = tensor_reshape(rows[i], numbers_insert(rows[i]->shape, 0, number_index(t, 1)));
  return tensor_concat(rows, count, 0);
}

// A full stack doubles in size. An empty stack takes its shape from the first item.
static Tensor *stack_with_room(Tensor *stack, Number length, const Tensor *item) {
  TensorBuilder *t = stack->t;
  Number is_full = at_most(size(stack, 0), length);
  if (number_is(is_full, false)) return stack;
  Tensor *result = NULL;
  TensorBranch growth = {.results = &result, .count = 1};
  branch_begin(&growth, is_full);
  result = tensor_empty(t, stack->element, numbers_insert(item->shape, 0, add(mul(length, 2), 1)));
  Numbers old = numbers_insert(item->shape, 0, length), zeros = numbers_repeat(number_index(t, 0), rank(stack));
  for (int dim = 1; dim < rank(stack); dim++) old.items[dim] = minimum(old.items[dim], size(stack, dim));
  result = tensor_place(result, zeros, tensor_slice(stack, zeros, old, NO_NUMBERS));
  branch_else(&growth);
  result = stack;
  branch_end(&growth);
  return result;
}

static const TensorSequence *stack_append(Arena *arena, Tensor *stack, Number length, Tensor *item) {
  if (rank(item) != rank(stack) - 1 || item->element != stack->element)
    refuse(item->t, "cannot stack %s on %s", tensor_spelling(item), tensor_spelling(stack));
  for (int dim = 0; dim < rank(item); dim++)
    require(equal(choose(less(length, 1), size(item, dim), size(stack, dim + 1)), size(item, dim)),
            "needs the tensors that a loop collects to have one shape, but has the sizes {0} and {1}");
  Tensor *roomy = stack_with_room(stack, length, item);
  return sequence_of_stack(arena, tensor_put(roomy, 0, length, item), add(length, 1));
}

const TensorSequence *sequence_append(Arena *arena, const TensorSequence *s, Tensor *item) {
  if (s->kind == SEQUENCE_STACK) return stack_append(arena, s->whole, s->length, item);
  TensorSequence longer = *s;
  if (s->kind != SEQUENCE_LIST || !number_is(s->length, s->list->count)) {
    int count;
    Tensor **items = sequence_items(arena, s, &count);
    if (!items) return stack_append(arena, sequence_stacked(arena, s), s->length, item);
    longer = *sequence_of_list(item->t, arena, s->element, items, count);
  }
  if (item->element != s->element)
    refuse(item->t, "cannot put %s into a sequence of %s", tensor_spelling(item), elements[s->element].name);
  VEC_PUSH(arena, longer.list, item);
  longer.length = add(s->length, 1);
  return sequence_make(arena, longer);
}
