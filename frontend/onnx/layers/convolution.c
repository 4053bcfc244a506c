// Convolutions of any rank. A group is one more loop, whose channels are found by an affine subscript:
//   Y[b, g, m, o] = Σ_{c, r} X[b, g·C + c, o·stride + r·dilation] · W[g·M + m, c, r]
#include "frontend/onnx/layers/interpolation.h"
#include "frontend/onnx/layers/windows.h"

// Each axis of an image takes up to three loops.
enum { MOST_AXES = (MAX_RANK - 4) / 3, MOST_RANK = 2 + MOST_AXES };

static Number group_loop(const Node *n) { return loop_over(number_index(n->t, positive_integer(n, "group", 1))); }

// The loops `g` and `m` of the output's channels, and `c` of those that each reads.
typedef struct {
  Number g, m, c;
} Channels;

static Channels channels_of(const Node *n, const Tensor *x, const Tensor *filter) {
  Number g = group_loop(n), groups = loop_extent(g);
  require_equal(size(x, 1), mul(size(filter, 1), groups), "numbers of channels in the image and the filter");
  return (Channels){g, loop_over(exact_share(size(filter, 0), groups, "filters")), loop_over(size(filter, 1))};
}

static Number in_group(Number group, Number member) { return add(mul(group, loop_extent(member)), member); }

Tensor *convolve(const Node *n, Element element, Tensor *x, Tensor *weights) {
  if (rank(x) < 3 || rank(x) > MOST_RANK || rank(weights) != rank(x))
    refuse(n->t, "needs an image and a filter of one rank from 3 to %d, but has %s and %s", MOST_RANK,
           tensor_spelling(x), tensor_spelling(weights));
  Window w = window_over(n, image_of(x), filter_taps(n, weights));
  Channels k = channels_of(n, x, weights);
  // A plain convolution has no loop over groups, and a depthwise one none within them, so neither needs a reshape.
  bool has_groups = !number_is(loop_extent(k.g), 1), has_members = !has_groups || !number_is(loop_extent(k.m), 1);
  Number b = loop_over(size(x, 0)), g = has_groups ? k.g : number_index(n->t, 0);
  Numbers places = loops_over(w.places), taps = loops_over(w.taps);
  Number pixel = at(window_pad(&w, x, zero_of(x)), numbers_after(b, in_group(g, k.c), window_reads(&w, places, taps)));
  Number weight = at(weights, numbers_after(has_members ? in_group(g, k.m) : g, k.c, taps));
  Numbers loops = numbers_join(numbers_select(NUMBERS(b, k.g, k.m), 1 | has_groups << 1 | has_members << 2), places);
  Tensor *sums =
      reduce(element, loops, ADD, numbers_insert(taps, 0, k.c), mul(convert(element, pixel), convert(element, weight)));
  return has_groups && has_members ? join_dimensions(sums, 1) : sums;
}

static Tensor *with_bias(const Node *n, int position, Tensor *sums) {
  Tensor *x = input(n, 0), *bias = optional_like(n, position, x, NUMBERS(size(sums, 1)), "the bias");
  if (!bias) return tensor_convert(x->element, sums);
  Numbers i = loops_over(sums->shape);
  return tabulate(x->element, i, add(at(sums, i), AT(bias, i.items[1])));
}

static Tensor *filter_input(const Node *n) {
  Tensor *x = ranked_floats(n, 0, 3, MOST_RANK), *filter = ranked_input(n, 1, rank(x), rank(x));
  check_same_element(x, filter);
  return filter;
}

Tensor *import_conv(Node *n) {
  Tensor *filter = filter_input(n);
  return with_bias(n, 2, convolve(n, computed(filter), input(n, 0), filter));
}

// One product gives what each pixel adds through each tap, so no zeros are multiplied.
static Tensor *import_conv_transpose(Node *n) {
  Tensor *filter = filter_input(n), *x = input(n, 0);
  Window w = window_under(n, image_of(x), filter_taps(n, filter));
  Number channels = require_equal(size(x, 1), size(filter, 0), "numbers of channels in the image and the filter");
  Number b = loop_over(size(x, 0)), g = group_loop(n), m = loop_over(size(filter, 1));
  Number c = loop_over(exact_share(channels, loop_extent(g), "channels"));
  Numbers taps = loops_over(w.taps), places = loops_over(w.places);
  Number term =
      mul(at(x, numbers_after(b, in_group(g, c), places)), at(filter, numbers_after(in_group(g, c), m, taps)));
  Numbers loops = numbers_join(NUMBERS(b, g, m), numbers_join(taps, places));
  return with_bias(n, 2, window_fold(&w, join_dimensions(reduce(computed(x), loops, ADD, NUMBERS(c), term), 1)));
}

static Tensor *import_col2im(Node *n) {
  Tensor *x = ranked_input(n, 0, 3, 3);
  Numbers image = index_input(n, 1), taps = index_input(n, 2);
  if (image.count != taps.count || !taps.count || taps.count > MOST_AXES)
    refuse(n->t, "needs an image and a block of one rank from 1 to %d, but has %d and %d", MOST_AXES, image.count,
           taps.count);
  Window w = window_over(n, image, taps);
  require_equal(size(x, 2), numbers_product(n->t, w.places), "numbers of blocks in the input and the image");
  Number channels = exact_share(size(x, 1), numbers_product(n->t, taps), "rows");
  return window_fold(&w, tensor_reshape(x, numbers_after(size(x, 0), channels, numbers_join(taps, w.places))));
}

// What each tap reads at each place: `[batch, channel, tap, places…]`.
static Tensor *deformed_columns(const Node *n, const Window *w, Tensor *x) {
  Number groups = number_index(n->t, positive_integer(n, "offset_group", 1)), taps = numbers_product(n->t, w->taps);
  Number b = loop_over(size(x, 0)), g = loop_over(groups), c = loop_over(exact_share(size(x, 1), groups, "channels"));
  Number tap = loop_over(taps), row = in_group(g, tap), rows = mul(groups, taps);
  int axes = w->taps.count;
  Tensor *offsets = input(n, 2), *mask = optional_like(n, 4, x, numbers_after(size(x, 0), rows, w->places), "the mask");
  optional_like(n, 2, x, numbers_after(size(x, 0), mul(rows, axes), w->places), "the offsets");
  Numbers places = loops_over(w->places), point = window_reads(w, places, subscripts_of(tap, w->taps));
  for (int axis = 0; axis < axes; axis++)
    point.items[axis] = add(convert(computed(x), sub(point.items[axis], w->before.items[axis])),
                            at(offsets, numbers_after(b, add(mul(row, axes), axis), places)));
  Number value = interpolate(x, NUMBERS(b, in_group(g, c)), point, LINEAR, ZEROS);
  if (mask) value = mul(value, at(mask, numbers_after(b, row, places)));
  return join_dimensions(tabulate(computed(x), numbers_join(NUMBERS(b, g, c, tap), places), value), 1);
}

static Tensor *import_deform_conv(Node *n) {
  Tensor *filter = filter_input(n), *x = input(n, 0);
  Window w = window_over(n, image_of(x), filter_taps(n, filter));
  Channels k = channels_of(n, x, filter);
  Tensor *columns = deformed_columns(n, &w, x);
  filter = tensor_reshape(filter, NUMBERS(size(filter, 0), size(filter, 1), size(columns, 2)));
  Number b = loop_over(size(x, 0)), tap = loop_over(size(columns, 2));
  Numbers places = loops_over(w.places);
  Number term = mul(at(columns, numbers_join(NUMBERS(b, in_group(k.g, k.c), tap), places)),
                    AT(filter, in_group(k.g, k.m), k.c, tap));
  Tensor *sums = reduce(computed(x), numbers_join(NUMBERS(b, k.g, k.m), places), ADD, NUMBERS(k.c, tap), term);
  return with_bias(n, 3, join_dimensions(sums, 1));
}

// A depthwise convolution of a stream, which is given and gives back the samples that its window still covers.
static Tensor *import_causal_conv(Node *n) {
  Tensor *x = ranked_floats(n, 0, 3, 3), *filter = filter_input(n);
  Numbers i = loops_over(x->shape);
  Number r = loop_over(size(filter, 2)), one = number_index(n->t, 1);
  require_shape(filter, NUMBERS(size(x, 1), one, size(filter, 2)), "the filter");
  require(less(0, size(filter, 2)), "has a window of size {1}");
  int64_t dilation = positive_integer(n, "dilation", 1);
  Numbers history = numbers_with(x->shape, 2, mul(sub(size(filter, 2), 1), dilation));
  Tensor *past = optional_like(n, 3, x, history, "the past state");
  Tensor *all = tensor_concat((Tensor *[]){past ? past : tensor_fill(x->element, history, zero_of(x)), x}, 2, 2);
  set_output(n, 1, tensor_narrow(all, 2, size(x, 2), history.items[2]));
  Number term = mul(at(all, numbers_with(i, 2, add(i.items[2], mul(r, dilation)))),
                    AT(filter, i.items[1], number_index(n->t, 0), r));
  Tensor *y = with_bias(n, 2, reduce(computed(x), i, ADD, NUMBERS(r), term));
  if (!choice(n, "activation", "none silu swish")) return y;
  return tabulate(x->element, i, mul(at(y, i), sigmoid(at(y, i))));
}

#define WINDOW "dilations group kernel_shape pads strides"

const OnnxOp onnx_convolution_ops[] = {
    {"Conv", 1, import_conv, .inputs = {2, 3}, .attributes = WINDOW " auto_pad"},
    {"ConvTranspose", 1, import_conv_transpose, .inputs = {2, 3},
     .attributes = WINDOW " auto_pad output_padding output_shape"},
    {"DeformConv", 19, import_deform_conv, .inputs = {3, 5}, .attributes = WINDOW " offset_group"},
    {"Col2Im", 18, import_col2im, .inputs = {3, 3}, .attributes = "dilations pads strides"},
    {"CausalConvWithState", 27, import_causal_conv, .inputs = {2, 4}, .more_outputs = 1, .attributes = "activation"},
    {"CausalConvWithState", 29, import_causal_conv, .inputs = {2, 4}, .more_outputs = 1,
     .attributes = "activation dilation"},
    {0},
};
