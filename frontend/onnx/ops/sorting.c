// Ops that put things in order: `TopK`, `Unique` and `NonMaxSuppression`. A heap keeps the first `k` of `n` positions,
// in time  n log k.  Equal keys go by their positions, so the order is total and the sort is stable.
#include "frontend/onnx/ops/internal.h"

// How two positions compare: by `keys[row…, position]`, or by the rows `keys[position, …]` from left to right.
typedef struct {
  Tensor *keys;
  Numbers row;
  bool is_descending;
} SortOrder;

// A NaN is greater than all else.
static Number is_less(Number a, Number b) {
  return elements[number_element(a)].is_float ? either(less(a, b), both(is_nan(b), inverse(is_nan(a)))) : less(a, b);
}

// The sign of `a - b`, as an I8.
static Number sign_of(Number a, Number b) { return sub(convert(I8, is_less(b, a)), convert(I8, is_less(a, b))); }

static Number compare(const SortOrder *o, Number a, Number b) {
  Numbers rest = loops_over(numbers_part(o->keys->shape, o->row.count + 1, rank(o->keys)));
  Number keys[2];
  for (int i = 0; i < 2; i++) {
    Number position = convert(INDEX, i == o->is_descending ? a : b);
    keys[i] = at(o->keys, numbers_join(numbers_join(o->row, NUMBERS(position)), rest));
  }
  if (!rest.count) return sign_of(keys[0], keys[1]);
  Number so_far = accumulator_from(number_integer(o->keys->t, I8, 0));
  TensorFold first_difference = {.accumulator = so_far,
                                 .next = choose(equal(so_far, 0), sign_of(keys[0], keys[1]), so_far)};
  fold(NO_NUMBERS, rest, &first_difference, 1);
  return tensor_only(first_difference.result);
}

static Number precedes(const SortOrder *o, Number a, Number b) {
  Number sign = compare(o, a, b);
  return either(less(sign, 0), both(equal(sign, 0), less(a, b)));
}

// Puts `item` into the heap at `hole`, and sinks it within the first `count` entries. Does nothing unless `is_wanted`.
// The root of the heap is the position that comes last in the order.
static Tensor *sift(const SortOrder *o, Tensor *heap, Number count, Number hole, Number item, Number is_wanted) {
  enum { HEAP, HOLE, IS_SINKING };
  Tensor *carried[] = {heap, tensor_scalar(I64, convert(I64, hole)), tensor_scalar(BOOL, number_now(is_wanted))};
  TensorLoop loop = {.carried = carried, .count = 3};
  item = number_now(item);
  while_begin(&loop, heap->t);
  while_test(&loop, tensor_only(carried[IS_SINKING]));
  heap = carried[HEAP];
  hole = convert(INDEX, tensor_only(carried[HOLE]));
  Number first = add(mul(hole, 2), 1), left = minimum(first, sub(count, 1)),
         right = minimum(add(first, 1), sub(count, 1));
  Number takes_right = number_now(precedes(o, AT(heap, left), AT(heap, right)));
  Number child = number_now(choose(takes_right, AT(heap, right), AT(heap, left)));
  Number sinks = number_now(both(less(first, count), precedes(o, item, child)));
  carried[HEAP] = tensor_set(heap, NUMBERS(hole), choose(sinks, child, item));
  carried[HOLE] = tensor_scalar(I64, convert(I64, add(first, convert(INDEX, takes_right))));
  carried[IS_SINKING] = tensor_scalar(BOOL, sinks);
  repeat_end(&loop);
  return carried[HEAP];
}

// The first `k` positions in the order. It makes a heap of `k`, passes the rest through that, and then sorts the heap.
static Tensor *first_positions(const SortOrder *o, Number k) {
  TensorBuilder *t = o->keys->t;
  Number i = loop_over(k), zero = number_index(t, 0), always = number_integer(t, BOOL, 1);
  Number count = size(o->keys, o->row.count), parents = divide(k, 2);
  Tensor *heap = tabulate(I64, NUMBERS(i), i);
  TensorLoop loop = {.carried = &heap, .count = 1};
  repeat_begin(&loop, parents);
  Number parent = sub(sub(parents, 1), loop.index);
  heap = sift(o, heap, k, parent, convert(I64, parent), always);
  repeat_end(&loop);
  if (!known_equal(k, count) && !number_is(k, 0)) {
    repeat_begin(&loop, choose(less(0, k), sub(count, k), 0));
    Number item = convert(I64, add(k, loop.index));
    heap = sift(o, heap, k, zero, item, precedes(o, item, AT(heap, zero)));
    repeat_end(&loop);
  }
  repeat_begin(&loop, maximum(sub(k, 1), 0));
  Number last = sub(sub(k, 1), loop.index), item = number_now(AT(heap, last));
  heap = sift(o, tensor_set(heap, NUMBERS(last), AT(heap, zero)), last, zero, item, always);
  repeat_end(&loop);
  return heap;
}

static Tensor *sorted_positions(Tensor *keys, bool is_descending) {
  return first_positions(&(SortOrder){.keys = keys, .is_descending = is_descending}, size(keys, 0));
}

// Gathers the rows `x[positions[i], …]`.
static Tensor *take(Tensor *x, Tensor *positions) {
  Numbers i = loops_over(numbers_with(x->shape, 0, size(positions, 0)));
  return tabulate(x->element, i, at(x, numbers_with(i, 0, index_at(positions, NUMBERS(i.items[0])))));
}

// The results are always sorted, which `sorted = 0` allows.
static Tensor *import_top_k(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 1, MAX_RANK);
  int axis = axis_attribute(n, -1, rank(x)), last = rank(x) - 1;
  Number k = n->opset < 10 ? number_index(n->t, required_integer(n, "k")) : single_index(n, 1, NULL);
  require(at_most(0, k), "asks for {1} elements");
  require(at_most(k, size(x, axis)), "asks for {0} elements of {1}");
  Numbers others = numbers_without(x->shape, axis);
  Number rows = numbers_product(n->t, others);
  SortOrder o = {tensor_reshape(move_dimension(x, axis, last), NUMBERS(rows, size(x, axis))),
                 .is_descending = integer(n, "largest", 1)};
  Tensor *positions = tensor_empty(n->t, I64, NUMBERS(rows, k));
  TensorLoop loop = {.carried = &positions, .count = 1};
  repeat_begin(&loop, rows);
  o.row = NUMBERS(loop.index);
  positions = tensor_put(positions, 0, loop.index, first_positions(&o, k));
  repeat_end(&loop);
  positions = move_dimension(tensor_reshape(positions, numbers_join(others, NUMBERS(k))), last, axis);
  set_output(n, 1, positions);
  Numbers i = loops_over(positions->shape);
  return tabulate(x->element, i, at(x, numbers_with(i, axis, index_at(positions, i))));
}

// In the sorted order, where each run of equal things begins.
static Tensor *run_starts(Tensor *things, Tensor *order) {
  Tensor *is_start = tensor_empty(things->t, BOOL, order->shape);
  TensorLoop loop = {.carried = &is_start, .count = 1};
  repeat_begin(&loop, size(order, 0));
  Number sign = compare(&(SortOrder){.keys = things}, AT(order, maximum(sub(loop.index, 1), 0)), AT(order, loop.index));
  is_start = tensor_set(is_start, NUMBERS(loop.index), either(equal(loop.index, 0), less(sign, 0)));
  repeat_end(&loop);
  return true_positions(is_start);
}

// For each thing, the number of its run.
static Tensor *run_numbers(Tensor *order, Tensor *starts, Tensor *counts) {
  Tensor *numbers = tensor_empty(order->t, I64, order->shape);
  TensorLoop runs = {.carried = &numbers, .count = 1}, members = runs;
  repeat_begin(&runs, size(starts, 0));
  repeat_begin(&members, index_at(counts, NUMBERS(runs.index)));
  Number position = index_at(order, NUMBERS(add(index_at(starts, NUMBERS(runs.index)), members.index)));
  numbers = tensor_set(numbers, NUMBERS(position), convert(I64, runs.index));
  repeat_end(&members);
  repeat_end(&runs);
  return numbers;
}

static Tensor *import_unique(OnnxNode *n) {
  Tensor *x = input(n, 0);
  if (!has_attribute(n, "axis")) x = tensor_flatten(x);
  int axis = axis_attribute(n, 0, rank(x));
  Tensor *things = move_dimension(x, axis, 0), *order = sorted_positions(things, false),
         *starts = run_starts(things, order);
  Number run = loop_over(size(starts, 0)), end = at_or(starts, NUMBERS(add(run, 1)), convert(I64, size(order, 0)));
  Tensor *counts = tabulate(I64, NUMBERS(run), sub(end, AT(starts, run)));
  if (!integer(n, "sorted", 1)) {
    Tensor *by_appearance = sorted_positions(take(order, starts), false);
    starts = take(starts, by_appearance);
    counts = take(counts, by_appearance);
  }
  Tensor *firsts = take(order, starts);
  set_output(n, 1, firsts);
  if (wants_output(n, 2)) set_output(n, 2, run_numbers(order, starts, counts));
  set_output(n, 3, counts);
  return move_dimension(take(things, firsts), 0, axis);
}

// The boxes as `[batch, box, side, axis]`, where side 0 is the lower.
static Tensor *corners_of(const OnnxNode *n, Tensor *boxes) {
  Number two = number_index(n->t, 2);
  Numbers i = loops_over(NUMBERS(size(boxes, 0), size(boxes, 1), two, two));
  Number first = AT(boxes, i.items[0], i.items[1], i.items[3]),
         second = AT(boxes, i.items[0], i.items[1], add(i.items[3], 2));
  Number is_lower = equal(i.items[2], 0), half = mul(second, 0.5);
  return tabulate(F32, i,
                  integer(n, "center_point_box", 0) ? choose(is_lower, sub(first, half), add(first, half))
                                                    : choose(is_lower, minimum(first, second), maximum(first, second)));
}

// The intersection over the union of two boxes.
static Number overlap_of(Tensor *corners, Number batch, Number a, Number b) {
  TensorBuilder *t = corners->t;
  Number shared = number_real(t, F32, 1), areas[] = {shared, shared};
  for (int axis = 0; axis < 2; axis++) {
    Number low[2], high[2];
    for (int i = 0; i < 2; i++) {
      low[i] = AT(corners, batch, i ? b : a, number_index(t, 0), number_index(t, axis));
      high[i] = AT(corners, batch, i ? b : a, number_index(t, 1), number_index(t, axis));
      areas[i] = mul(areas[i], sub(high[i], low[i]));
    }
    shared = mul(shared, maximum(sub(minimum(high[0], high[1]), maximum(low[0], low[1])), 0));
  }
  return choose(less(0, shared), divide(shared, sub(add(areas[0], areas[1]), shared)), 0);
}

// The boxes of one class that pass the threshold, best first.
static Tensor *candidates_of(const OnnxNode *n, Tensor *scores) {
  Number i = loop_over(size(scores, 0));
  if (!optional_input(n, 4)) return sorted_positions(scores, true);
  Tensor *passed =
      true_positions(tabulate(BOOL, NUMBERS(i), less(convert(F32, tensor_only(float_input(n, 4))), AT(scores, i))));
  return take(passed, sorted_positions(take(scores, passed), true));
}

enum { CHOSEN, CHOSEN_COUNT, NEXT };

// Appends the candidates that overlap no better one. Each is written to the next row, which is counted only if it
// stays.
static void suppress(const OnnxNode *n, Tensor *corners, Tensor *candidates, Numbers batch_and_class, Number most,
                     Tensor **carried) {
  Number first = number_now(convert(INDEX, tensor_only(carried[CHOSEN_COUNT])));
  Number limit = optional_input(n, 3) ? convert(F32, tensor_only(float_input(n, 3))) : zero_of(corners);
  carried[NEXT] = tensor_scalar(I64, number_integer(n->t, I64, 0));
  TensorLoop loop = {.carried = carried, .count = 3};
  while_begin(&loop, n->t);
  while_test(&loop, both(less(index_at(carried[NEXT], NO_NUMBERS), size(candidates, 0)),
                         less(sub(index_at(carried[CHOSEN_COUNT], NO_NUMBERS), first), most)));
  Number count = index_at(carried[CHOSEN_COUNT], NO_NUMBERS), i = loop_over(sub(count, first));
  Number box = index_at(candidates, NUMBERS(index_at(carried[NEXT], NO_NUMBERS)));
  Number better = index_at(carried[CHOSEN], NUMBERS(add(first, i), number_index(n->t, 2)));
  Tensor *is_hidden = reduce(BOOL, NO_NUMBERS, SCALAR_OR, NUMBERS(i),
                             less(limit, overlap_of(corners, batch_and_class.items[0], box, better)));
  for (int column = 0; column < 3; column++)
    carried[CHOSEN] = tensor_set(carried[CHOSEN], NUMBERS(count, number_index(n->t, column)),
                                 convert(I64, column < 2 ? batch_and_class.items[column] : box));
  carried[CHOSEN_COUNT] = tensor_scalar(I64, add(convert(I64, count), convert(I64, inverse(tensor_only(is_hidden)))));
  carried[NEXT] = tensor_scalar(I64, add(tensor_only(carried[NEXT]), 1));
  repeat_end(&loop);
}

static Tensor *import_non_max_suppression(OnnxNode *n) {
  Tensor *boxes = tensor_convert(F32, ranked_floats(n, 0, 3, 3)),
         *scores = tensor_convert(F32, ranked_floats(n, 1, 3, 3));
  require_shape(boxes, NUMBERS(size(scores, 0), size(scores, 2), number_index(n->t, 4)), "the boxes");
  Number zero = number_index(n->t, 0), most = clamp(single_index(n, 2, zero), 0, size(scores, 2));
  Tensor *corners = corners_of(n, boxes), *carried[3];
  carried[CHOSEN] =
      tensor_empty(n->t, I64, NUMBERS(add(mul(mul(size(scores, 0), size(scores, 1)), most), 1), number_index(n->t, 3)));
  carried[CHOSEN_COUNT] = tensor_scalar(I64, convert(I64, zero));
  TensorLoop batches = {.carried = carried, .count = 2}, classes = batches;
  repeat_begin(&batches, size(scores, 0));
  repeat_begin(&classes, size(scores, 1));
  Tensor *candidates = candidates_of(n, tensor_pick(tensor_pick(scores, 0, batches.index), 0, classes.index));
  suppress(n, corners, candidates, NUMBERS(batches.index, classes.index), most, carried);
  repeat_end(&classes);
  repeat_end(&batches);
  return tensor_narrow(carried[CHOSEN], 0, zero, index_at(carried[CHOSEN_COUNT], NO_NUMBERS));
}

const OnnxOp onnx_sorting_ops[] = {
    {"TopK", 1, import_top_k, .inputs = {1, 1}, .more_outputs = 1, .attributes = "axis k"},
    {"TopK", 10, import_top_k, .inputs = {2, 2}, .more_outputs = 1, .attributes = "axis"},
    {"TopK", 11, import_top_k, .inputs = {2, 2}, .more_outputs = 1, .attributes = "axis largest sorted"},
    {"Unique", 11, import_unique, .inputs = {1, 1}, .more_outputs = 3, .attributes = "axis sorted"},
    {"NonMaxSuppression", 10, import_non_max_suppression, .inputs = {2, 5}, .attributes = "center_point_box"},
    {0},
};
