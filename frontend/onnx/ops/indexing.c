// Gathers and scatters: ops that read or write where the data say. A negative index counts from the end. One that is
// still out of range is a fault, as for any `tensor.extract` or `tensor.insert`.
#include "frontend/onnx/ops/internal.h"

static Tensor *gather(Tensor *x, int axis, Tensor *indices) {
  Number count = size(x, axis);
  if (!rank(indices)) {
    Number index = index_scalar(indices);
    require(less(index, count), "index {0} is out of bounds for dimension %d, whose size is {1}", axis);
    require(at_most(minus(count), index), "index {1} is out of bounds for dimension %d, whose least is {0}", axis);
    return tensor_pick(x, axis, wrapped(index, count));
  }
  Numbers i = loops_over(x->shape), j = loops_over(indices->shape);
  Numbers loops = numbers_join(numbers_join(numbers_part(i, 0, axis), j), numbers_part(i, axis + 1, rank(x)));
  return tabulate(x->element, loops, at(x, numbers_with(i, axis, wrapped(at(indices, j), count))));
}

static Tensor *import_gather(OnnxNode *n) {
  return gather(input(n, 0), axis_attribute(n, 0, rank(input(n, 0))), integer_input(n, 1));
}

// A vector gives one row.
static Tensor *import_feature_extractor(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 1, MAX_RANK), *indices = integer_input(n, 1);
  if (rank(x) == 1) x = tensor_reshape(x, NUMBERS(number_index(n->t, 1), size(x, 0)));
  return gather(x, rank(x) - 1, tensor_flatten(indices));
}

// The loops over the gathered or scattered elements, and the subscripts into the data at each of their points.
typedef struct {
  Numbers loops, place;
} IndexedElements;

// For `GatherElements` and `ScatterElements`: an index replaces the subscript along one axis.
static IndexedElements element_places(const OnnxNode *n) {
  Tensor *x = input(n, 0), *indices = integer_input(n, 1);
  int axis = axis_attribute(n, 0, rank(x));
  Numbers i = loops_over(ranked_input(n, 1, rank(x), rank(x))->shape);
  for (int dim = 0; dim < rank(x); dim++)
    if (dim != axis)
      require(at_most(size(indices, dim), size(x, dim)), "dimension %d has {0} indices, but only {1} elements", dim);
  return (IndexedElements){i, numbers_with(i, axis, wrapped(at(indices, i), size(x, axis)))};
}

// For `GatherND` and `ScatterND`: the last dimension of the indices holds subscripts for the dimensions after the
// batch.
static IndexedElements slice_places(const OnnxNode *n) {
  Tensor *x = input(n, 0), *indices = integer_input(n, 1);
  int64_t batch = integer(n, "batch_dims", 0), depth;
  if (!number_as_integer(size(indices, -1), &depth) || batch < 0 || batch >= rank(indices) || depth > rank(x) - batch)
    refuse(n->t, "cannot index %s by %s", tensor_spelling(x), tensor_spelling(indices));
  Numbers rows = loops_over(numbers_without(indices->shape, rank(indices) - 1)),
          place = numbers_part(rows, 0, (int)batch);
  for (int dim = 0; dim < batch; dim++) require_equal(size(x, dim), size(indices, dim), "sizes of the batch");
  for (int k = 0; k < depth; k++) {
    Number index = at(indices, numbers_insert(rows, rows.count, number_index(n->t, k)));
    numbers_push(&place, wrapped(index, size(x, place.count)));
  }
  Numbers rest = loops_over(numbers_part(x->shape, place.count, rank(x)));
  return (IndexedElements){numbers_join(rows, rest), numbers_join(place, rest)};
}

enum { BY_ELEMENT, BY_SLICE };
static IndexedElements places_of(const OnnxNode *n) {
  return n->op->variant == BY_SLICE ? slice_places(n) : element_places(n);
}

static Tensor *import_gather_places(OnnxNode *n) {
  IndexedElements places = places_of(n);
  return tabulate(input(n, 0)->element, places.loops, at(input(n, 0), places.place));
}

static Tensor *scatter_with(Tensor *x, IndexedElements places, ScalarOperator op, Number update) {
  Number previous = previous_element(x);
  Number combined = number_operate(op, OPERAND(previous), OPERAND(convert(number_element(previous), update)));
  return scatter(x, places.loops, places.place, previous, combined);
}

// The old element is one of the terms of the mean. Integers round down.
static Tensor *scatter_mean(Tensor *x, IndexedElements places, Number update) {
  bool is_float = elements[x->element].is_float;
  Number one = number_index(x->t, 1);
  Tensor *sums = scatter_with(tensor_convert(is_float ? F64 : INDEX, x), places, SCALAR_ADD, update);
  Tensor *counts = scatter_with(tensor_fill(sums->element, x->shape, one), places, SCALAR_ADD, one);
  Numbers i = loops_over(x->shape);
  return tabulate(x->element, i, divide(at(sums, i), at(counts, i)));
}

static Tensor *import_scatter(OnnxNode *n) {
  static const ScalarOperator reductions[] = {SCALAR_ADD, SCALAR_MUL, SCALAR_MAX, SCALAR_MIN};
  IndexedElements places = places_of(n);
  Tensor *x = input(n, 0), *updates = ranked_input(n, 2, places.loops.count, places.loops.count);
  check_same_element(x, updates);
  for (int dim = 0; dim < rank(updates); dim++)
    require_equal(loop_extent(places.loops.items[dim]), size(updates, dim), "numbers of places and updates");
  Number update = at(updates, places.loops);
  int reduction = choice(n, "reduction", "none add mul max min mean") - 1;
  if (reduction < 0) return scatter(x, places.loops, places.place, NULL, update);
  if (reduction == COUNT_OF(reductions)) return scatter_mean(x, places, update);
  return scatter_with(
      x, places, x->element == BOOL && reductions[reduction] == SCALAR_ADD ? SCALAR_OR : reductions[reduction], update);
}

static Tensor *import_tensor_scatter(OnnxNode *n) {
  Tensor *cache = input(n, 0), *update = ranked_input(n, 1, rank(cache), rank(cache));
  check_same_element(cache, update);
  int axis = axis_attribute(n, -2, rank(cache));
  if (!axis) refuse(n->t, "cannot update along the batch");
  for (int dim = 0; dim < rank(cache); dim++)
    if (dim != axis) require_equal(size(cache, dim), size(update, dim), "sizes off the axis");
  Numbers i = loops_over(update->shape);
  Number position = i.items[axis];
  if (optional_input(n, 2)) position = add(position, convert(INDEX, AT(integer_input(n, 2), i.items[0])));
  if (choice(n, "mode", "linear circular")) position = modulo(position, size(cache, axis));
  return scatter(cache, i, numbers_with(i, axis, position), NULL, at(update, i));
}

// Negative indices count from the end only from opset 11 on.
static Tensor *import_one_hot(OnnxNode *n) {
  Tensor *indices = input(n, 0), *values = input(n, 2);
  require(equal(numbers_product(n->t, values->shape), 2), "needs 2 values, but has {0}");
  values = tensor_reshape(values, NUMBERS(number_index(n->t, 2)));
  Numbers i = loops_over(indices->shape);
  Number depth = index_scalar(input(n, 1)), j = loop_over(depth), index = convert(INDEX, at(indices, i));
  Number is_hot = equal(n->opset < 11 ? index : wrapped(index, depth), j);
  return tabulate(values->element, numbers_insert(i, axis_attribute(n, -1, rank(indices) + 1), j),
                  choose(is_hot, tensor_entry(values, 1), tensor_entry(values, 0)));
}

static Tensor *import_reverse_sequence(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 2, MAX_RANK), *lengths = integer_input(n, 1);
  int batch = checked_axis(n, integer(n, "batch_axis", 1), 2), time = checked_axis(n, integer(n, "time_axis", 0), 2);
  if (batch == time) refuse(n->t, "needs different axes for the batch and the time");
  require_equal(size(x, batch), size(lengths, 0), "sizes of the batch");
  Numbers i = loops_over(x->shape);
  Number step = i.items[time], length = convert(INDEX, AT(lengths, i.items[batch]));
  Number is_reversed = either(less(step, length), less(length, 0)); // A negative length then reads out of range.
  return tabulate(x->element, i, at(x, numbers_with(i, time, choose(is_reversed, sub(sub(length, 1), step), step))));
}

// The loop has no branch: every position is written, and the next one overwrites it unless its flag is set.
Tensor *true_positions(Tensor *flags) {
  TensorBuilder *t = flags->t;
  Number length = size(flags, 0), i = loop_over(length);
  if (number_is(AT(flags, i), true)) return tabulate(I64, NUMBERS(i), i);
  Tensor *state[] = {tensor_empty(t, I64, flags->shape), tensor_scalar(INDEX, number_index(t, 0))};
  TensorLoop steps = {.carried = state, .count = 2};
  repeat_begin(&steps, length);
  Number count = tensor_only(state[1]);
  state[0] = tensor_set(state[0], NUMBERS(count), steps.index);
  state[1] = tensor_scalar(INDEX, add(count, convert(INDEX, AT(flags, steps.index))));
  repeat_end(&steps);
  return tensor_narrow(state[0], 0, number_index(t, 0), tensor_only(state[1]));
}

static Tensor *import_non_zero(OnnxNode *n) {
  Tensor *x = input(n, 0), *positions = true_positions(tensor_flatten(tensor_convert(BOOL, x)));
  Number row = loop_over(number_index(n->t, rank(x))), k = loop_over(size(positions, 0));
  Number rest = convert(INDEX, AT(positions, k)), subscript = rest;
  for (int dim = rank(x) - 1; dim > 0; dim--) {
    Number count = maximum(size(x, dim), 1);
    subscript = choose(at_most(row, dim), modulo(rest, count), subscript);
    rest = divide(rest, count);
  }
  return tabulate(I64, NUMBERS(row, k), choose(equal(row, 0), rest, subscript));
}

static Tensor *import_compress(OnnxNode *n) {
  Tensor *x = has_attribute(n, "axis") ? input(n, 0) : tensor_flatten(input(n, 0));
  return gather(x, axis_attribute(n, 0, rank(x)), true_positions(tensor_convert(BOOL, ranked_input(n, 1, 1, 1))));
}

const OnnxOp onnx_indexing_ops[] = {
    {"Gather", 1, import_gather, .inputs = {2, 2}, .attributes = "axis"},
    {"GatherElements", 11, import_gather_places, .inputs = {2, 2}, .attributes = "axis", .variant = BY_ELEMENT},
    {"GatherND", 11, import_gather_places, .inputs = {2, 2}, .attributes = "batch_dims", .variant = BY_SLICE},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, import_feature_extractor, .inputs = {2, 2}},
    {"Scatter", 9, import_scatter, .inputs = {3, 3}, .attributes = "axis", .variant = BY_ELEMENT},
    {"ScatterElements", 11, import_scatter, .inputs = {3, 3}, .attributes = "axis reduction", .variant = BY_ELEMENT},
    {"ScatterND", 11, import_scatter, .inputs = {3, 3}, .attributes = "reduction", .variant = BY_SLICE},
    {"TensorScatter", 24, import_tensor_scatter, .inputs = {2, 3}, .attributes = "axis mode"},
    {"OneHot", 9, import_one_hot, .inputs = {3, 3}, .attributes = "axis"},
    {"ReverseSequence", 10, import_reverse_sequence, .inputs = {2, 2}, .attributes = "batch_axis time_axis"},
    {"NonZero", 9, import_non_zero, .inputs = {1, 1}},
    {"Compress", 9, import_compress, .inputs = {2, 2}, .attributes = "axis"},
    {0},
};
