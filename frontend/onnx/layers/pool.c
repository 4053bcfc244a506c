// Pools: a reduction over each window of each channel, or over the whole image.
#include "frontend/onnx/layers/windows.h"

enum { MOST_RANK = 2 + (MAX_RANK - 2) / 2 };

typedef struct {
  Tensor *x;
  Window w;
  Numbers loops, taps; // Of the output, and within a window.
  Numbers read;        // In the padded image.
} Pool;

static Pool pool_of(const Node *n, Tensor *x) {
  bool is_global = n->op->variant == GLOBAL_POOL;
  Pool p = {.x = x, .w = window_over(n, image_of(x), is_global ? image_of(x) : kernel_shape(n, rank(x) - 2))};
  Numbers planes = loops_over(numbers_part(x->shape, 0, 2)), places = loops_over(p.w.places);
  p.loops = numbers_join(planes, places);
  p.taps = loops_over(p.w.taps);
  p.read = numbers_join(planes, is_global ? p.taps : window_reads(&p.w, places, p.taps));
  return p;
}

static Number pool_element(const Pool *p, Number padding) { return at(window_pad(&p->w, p->x, padding), p->read); }

// Where the first greatest element lies in the whole input. A NaN is the greatest.
static Tensor *winning_positions(const Node *n, const Pool *p, Number value) {
  int axes = p->taps.count;
  bool by_columns = integer(n, "storage_order", 0);
  Number position = add(mul(p->loops.items[0], size(p->x, 1)), p->loops.items[1]);
  Number is_inside = number_integer(n->t, BOOL, 1);
  for (int i = 0; i < axes; i++) {
    int axis = by_columns ? axes - 1 - i : i;
    Number subscript = sub(p->read.items[2 + axis], p->w.before.items[axis]);
    is_inside = both(is_inside, lies_within(subscript, p->w.image.items[axis]));
    position = add(mul(position, p->w.image.items[axis]), subscript);
  }
  Number best = accumulator_from(zero_of(p->x)), winner = accumulator_from(number_integer(n->t, I64, -1));
  Number is_greater = either(less(best, value), both(is_nan(value), inverse(is_nan(best))));
  Number wins = both(is_inside, either(less(winner, 0), is_greater));
  Fold folds[] = {{.accumulator = best, .next = choose(wins, value, best)},
                  {.accumulator = winner, .next = choose(wins, convert(I64, position), winner)}};
  fold(p->loops, p->taps, folds, 2);
  return folds[1].result;
}

static Tensor *import_max_pool(Node *n) {
  Pool p = pool_of(n, ranked_input(n, 0, 3, MOST_RANK));
  Number value = pool_element(&p, number_lowest(n->t, computed(p.x)));
  if (wants_output(n, 1)) set_output(n, 1, winning_positions(n, &p, value));
  return reduce(p.x->element, p.loops, MAXIMUM, p.taps, value);
}

// How many taps of a window lie in the image, or in the image and its stated padding.
static Number counted_taps(const Pool *p, int axis, bool counts_padding) {
  const Window *w = &p->w;
  Number place = p->loops.items[2 + axis], start = mul(place, w->strides[axis]), taps = w->taps.items[axis];
  Number low = w->before.items[axis], high = add(low, w->image.items[axis]);
  if (counts_padding) low = number_index(p->x->t, 0), high = add(high, w->after.items[axis]);
  Number dilation = number_index(p->x->t, w->dilations[axis]);
  Number count =
      sub(minimum(divide_up(sub(high, start), dilation), taps), maximum(divide_up(sub(low, start), dilation), 0));
  if (known_equal(count, taps)) return convert(computed(p->x), taps);
  return AT(tabulate(computed(p->x), NUMBERS(place), maximum(count, 1)), place);
}

Tensor *average_pool(const Node *n, Tensor *x) {
  Pool p = pool_of(n, x);
  Tensor *sums = reduce(computed(x), p.loops, ADD, p.taps, pool_element(&p, zero_of(x)));
  Number count = number_real(n->t, computed(x), 1);
  for (int axis = 0; axis < p.taps.count; axis++)
    count = mul(count, counted_taps(&p, axis, integer(n, "count_include_pad", 0)));
  return tabulate(x->element, p.loops, divide(at(sums, p.loops), count));
}

static Tensor *import_average_pool(Node *n) { return average_pool(n, ranked_floats(n, 0, 3, MOST_RANK)); }

static Tensor *import_lp_pool(Node *n) {
  Pool p = pool_of(n, ranked_floats(n, 0, 3, MOST_RANK));
  double power = (double)positive_integer(n, "p", 2);
  Number term = apply2(OP_POWF, absolute(pool_element(&p, zero_of(p.x))), power);
  Tensor *sums = reduce(computed(p.x), p.loops, ADD, p.taps, term);
  return tabulate(p.x->element, p.loops, apply2(OP_POWF, at(sums, p.loops), 1 / power));
}

static Tensor *import_max_unpool(Node *n) {
  Tensor *x = ranked_floats(n, 0, 3, MOST_RANK), *positions = input(n, 1);
  require_shape(positions, x->shape, "the indices");
  Numbers taps = kernel_shape(n, rank(x) - 2), i = loops_over(x->shape);
  Numbers shape = optional_input(n, 2)
                      ? index_input(n, 2)
                      : numbers_after(size(x, 0), size(x, 1), window_under(n, image_of(x), taps).image);
  if (shape.count != rank(x)) refuse(n->t, "needs %d sizes for its output, but has %d", rank(x), shape.count);
  Tensor *zeros = tensor_reshape(tensor_fill(x->element, shape, zero_of(x)), NUMBERS(numbers_product(n->t, shape)));
  return tensor_reshape(scatter(zeros, i, NUMBERS(index_at(positions, i)), NULL, at(x, i)), shape);
}

#define WINDOW "auto_pad kernel_shape pads strides"

const OnnxOp onnx_pool_ops[] = {
    {"MaxPool", 8, import_max_pool, .inputs = {1, 1}, .more_outputs = 1, .attributes = WINDOW " storage_order"},
    {"MaxPool", 10, import_max_pool, .inputs = {1, 1}, .more_outputs = 1,
     .attributes = WINDOW " storage_order ceil_mode dilations"},
    {"AveragePool", 7, import_average_pool, .inputs = {1, 1}, .attributes = WINDOW " count_include_pad"},
    {"AveragePool", 10, import_average_pool, .inputs = {1, 1}, .attributes = WINDOW " count_include_pad ceil_mode"},
    {"AveragePool", 19, import_average_pool, .inputs = {1, 1},
     .attributes = WINDOW " count_include_pad ceil_mode dilations"},
    {"LpPool", 2, import_lp_pool, .inputs = {1, 1}, .attributes = WINDOW " p"},
    {"LpPool", 18, import_lp_pool, .inputs = {1, 1}, .attributes = WINDOW " p ceil_mode dilations"},
    {"GlobalMaxPool", 1, import_max_pool, .inputs = {1, 1}, .variant = GLOBAL_POOL},
    {"GlobalAveragePool", 1, import_average_pool, .inputs = {1, 1}, .variant = GLOBAL_POOL},
    {"GlobalLpPool", 2, import_lp_pool, .inputs = {1, 1}, .attributes = "p", .variant = GLOBAL_POOL},
    {"MaxUnpool", 9, import_max_unpool, .inputs = {2, 3}, .attributes = "kernel_shape pads strides"},
    {0},
};
