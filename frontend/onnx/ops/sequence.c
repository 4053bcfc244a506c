// Ops on sequences and optional values. An optional is either its value or nothing, so which of the two it is must be
// known at import.
#include "frontend/onnx/ops/internal.h"

static const TensorSequence *sequence_input(const OnnxNode *n, int position) {
  OnnxValue item = value_input(n, position);
  if (!item.sequence) refuse(n->t, "needs a sequence, but has %s", tensor_spelling(item.tensor));
  return item.sequence;
}

// The input of an op that goes through a whole list, whose length therefore counts toward the limit on a model's size.
static const TensorSequence *walked_input(const OnnxNode *n) {
  const TensorSequence *s = sequence_input(n, 0);
  int64_t length;
  if (s->kind == SEQUENCE_LIST && number_as_integer(s->length, &length)) count_parts(n->source->scope->im, length);
  return s;
}

// Sets the output, and returns the null that an op then returns.
static Tensor *give(OnnxNode *n, const TensorSequence *sequence) {
  set_value_output(n, 0, (OnnxValue){.sequence = sequence});
  return NULL;
}

static Tensor *give_list(OnnxNode *n, Element element, Tensor *const *items, int count) {
  count_parts(n->source->scope->im, count);
  return give(n, sequence_of_list(n->t, n->arena, element, items, count));
}

static Tensor *import_identity(OnnxNode *n) {
  set_value_output(n, 0, value_input(n, 0));
  return NULL;
}

static Tensor *import_has_element(OnnxNode *n) {
  OnnxValue item = n->input_count ? n->source->inputs[0] : (OnnxValue){0};
  return tensor_scalar(BOOL, number_integer(n->t, BOOL, item.tensor || item.sequence));
}

static Tensor *import_empty(OnnxNode *n) { return give_list(n, element_attribute(n, "dtype", F32), NULL, 0); }

static Tensor *import_construct(OnnxNode *n) {
  Tensor **items = ARENA_NEW(n->arena, Tensor *, n->input_count);
  for (int k = 0; k < n->input_count; k++) items[k] = input(n, k);
  return give_list(n, input(n, 0)->element, items, n->input_count);
}

static Tensor *import_length(OnnxNode *n) { return tensor_scalar(I64, sequence_input(n, 0)->length); }

// `room` is 1 where the place after the last counts too.
static Number checked_position(const TensorSequence *s, Number position, int room) {
  require(less(position, add(s->length, room)), "position {0} is out of range; expected less than {1}");
  require(at_most(minus(s->length), position), "position {1} is out of range; expected at least {0}");
  return wrapped(position, s->length);
}

static Tensor *import_at(OnnxNode *n) {
  const TensorSequence *s = is_constant(input(n, 1)) ? sequence_input(n, 0) : walked_input(n);
  return sequence_at(n->arena, s, checked_position(s, index_scalar(integer_input(n, 1)), 0));
}

// Gives the sequence with `item`, or with nothing if that is null, in the place of `removed` items at `position`.
static Tensor *give_spliced(OnnxNode *n, const TensorSequence *s, Number position, int removed, Tensor *item) {
  int count;
  int64_t known;
  Tensor **items = number_as_integer(position, &known) ? sequence_items(n->arena, s, &count) : NULL;
  if (items) {
    VEC(Tensor *) list = {0};
    for (int i = 0; i <= count; i++) {
      if (i == known && item) VEC_PUSH(n->arena, &list, item);
      if (i < count && !(i == known && removed)) VEC_PUSH(n->arena, &list, items[i]);
    }
    return give_list(n, s->element, list.items, list.count);
  }
  Tensor *stack = sequence_stacked(n->arena, s), *parts[3] = {tensor_narrow(stack, 0, number_index(n->t, 0), position)};
  Number next = add(position, removed);
  if (item) parts[1] = tensor_reshape(item, numbers_insert(item->shape, 0, number_index(n->t, 1)));
  parts[item ? 2 : 1] = tensor_narrow(stack, 0, next, sub(s->length, next));
  stack = tensor_concat(parts, item ? 3 : 2, 0);
  return give(n, sequence_of_stack(n->arena, stack, size(stack, 0)));
}

static Tensor *import_insert(OnnxNode *n) {
  const TensorSequence *s = sequence_input(n, 0);
  if (!optional_input(n, 2)) return give(n, sequence_append(n->arena, s, input(n, 1)));
  return give_spliced(n, s, checked_position(s, index_scalar(integer_input(n, 2)), 1), 0, input(n, 1));
}

static Tensor *import_erase(OnnxNode *n) {
  const TensorSequence *s = sequence_input(n, 0);
  Number position = optional_input(n, 1) ? index_scalar(integer_input(n, 1)) : number_index(n->t, -1);
  return give_spliced(n, s, checked_position(s, position, 0), 1, NULL);
}

static Tensor *import_split(OnnxNode *n) {
  Tensor *x = input(n, 0);
  int axis = axis_attribute(n, 0, rank(x));
  if (!optional_input(n, 1))
    return give(n, sequence_of_split(n->arena, x, axis, integer(n, "keepdims", 1) ? number_index(n->t, 1) : NULL));
  Tensor *lengths = integer_input(n, 1);
  if (!rank(lengths)) {
    require(less(0, index_scalar(lengths)), "needs a positive length, but has {1}");
    return give(n, sequence_of_split(n->arena, x, axis, index_scalar(lengths)));
  }
  int count = settings_count(n, 1, MAX_SETTINGS);
  Tensor **items = ARENA_NEW(n->arena, Tensor *, count);
  Number total = number_index(n->t, 0), offset = total;
  for (int k = 0; k < count; k++) total = add(total, index_entry(lengths, k));
  require(equal(total, size(x, axis)), "the parts have {0} elements in all, but the axis has {1}");
  for (int k = 0; k < count; offset = add(offset, index_entry(lengths, k++)))
    items[k] = tensor_narrow(x, axis, offset, index_entry(lengths, k));
  return give_list(n, x->element, items, count);
}

static Tensor *import_concat(OnnxNode *n) {
  const TensorSequence *s = walked_input(n);
  bool adds_axis = integer(n, "new_axis", 0);
  int64_t given = required_integer(n, "axis");
  require(less(0, s->length), "needs a sequence that is not empty");
  int count;
  Tensor **items = adds_axis || s->kind == SEQUENCE_STACK ? NULL : sequence_items(n->arena, s, &count);
  if (items) return tensor_concat(items, count, checked_axis(n, given, rank(items[0])));
  Tensor *stack = sequence_stacked(n->arena, s);
  Numbers i = loops_over(stack->shape), shape = numbers_without(stack->shape, 0);
  int axis = checked_axis(n, given, shape.count + adds_axis);
  Tensor *y = tabulate(s->element, numbers_insert(numbers_without(i, 0), axis, i.items[0]), at(stack, i));
  return adds_axis ? y : tensor_reshape(y, numbers_with(shape, axis, mul(shape.items[axis], s->length)));
}

const OnnxOp onnx_sequence_ops[] = {
    {"Identity", 1, import_identity, .inputs = {1, 1}},
    {"Optional", 15, import_identity, .inputs = {0, 1}, .attributes = "type"},
    {"OptionalGetElement", 15, import_identity, .inputs = {1, 1}},
    {"OptionalHasElement", 15, import_has_element, .inputs = {0, 1}},
    {"SequenceEmpty", 11, import_empty, .attributes = "dtype"},
    {"SequenceConstruct", 11, import_construct, .inputs = {1, MANY}},
    {"SequenceLength", 11, import_length, .inputs = {1, 1}},
    {"SequenceAt", 11, import_at, .inputs = {2, 2}},
    {"SequenceInsert", 11, import_insert, .inputs = {2, 3}},
    {"SequenceErase", 11, import_erase, .inputs = {1, 2}},
    {"SplitToSequence", 11, import_split, .inputs = {1, 2}, .attributes = "axis keepdims"},
    {"ConcatFromSequence", 11, import_concat, .inputs = {1, 1}, .attributes = "axis new_axis"},
    {0},
};
