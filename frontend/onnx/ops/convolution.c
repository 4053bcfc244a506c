// Ops that slide a window over an image of any rank: convolutions and pools. Along each axis, tap `r` of the window at
// place `o` reads the element  o·stride + r·dilation - before.
#include "frontend/onnx/ops/internal.h"

// Windows

typedef struct {
  Numbers image;         // The sizes of the image, without its padding.
  Numbers taps;          // The sizes of the window.
  Numbers places;        // The number of its positions along each axis.
  Numbers before, after; // The padding.
  int64_t strides[MAX_RANK], dilations[MAX_RANK];
} SlidingWindow;

typedef enum { AS_GIVEN, VALID, SAME_UPPER, SAME_LOWER } AutoPad;

// Reads an attribute that has an entry for each axis or side. All entries are `least` if it is absent.
static void read_list(const OnnxNode *n, const char *name, int count, int64_t least, int64_t *items) {
  IntegerList given = integers(n, name);
  if (given.count && given.count != count)
    refuse(n->t, "needs %d entries in '%s', but has %d", count, name, given.count);
  for (int i = 0; i < count; i++) {
    items[i] = given.count ? given.items[i] : least;
    if (items[i] < least || items[i] > INT32_MAX)
      refuse(n->t, "needs '%s' from %" PRId64 " to %d, but has %" PRId64, name, least, INT32_MAX, items[i]);
  }
}

static Numbers read_sizes(const OnnxNode *n, const char *name, int count, int64_t least) {
  int64_t items[MAX_RANK];
  read_list(n, name, count, least, items);
  Numbers sizes = NO_NUMBERS;
  for (int i = 0; i < count; i++) numbers_push(&sizes, number_index(n->t, items[i]));
  return sizes;
}

static Numbers kernel_shape(const OnnxNode *n, int count) {
  if (!integers(n, "kernel_shape").count) refuse(n->t, "needs the attribute 'kernel_shape'");
  return read_sizes(n, "kernel_shape", count, 1);
}

// The sizes of a filter after its channels, which `kernel_shape` may repeat.
static Numbers filter_taps(const OnnxNode *n, const Tensor *filter) {
  Numbers taps = image_of(filter);
  if (!integers(n, "kernel_shape").count) return taps;
  Numbers stated = kernel_shape(n, taps.count);
  for (int i = 0; i < taps.count; i++)
    taps.items[i] = require_equal(taps.items[i], stated.items[i], "sizes of the filter and in 'kernel_shape'");
  return taps;
}

static AutoPad read_window(const OnnxNode *n, Numbers taps, SlidingWindow *w) {
  AutoPad rule = choice(n, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
  int64_t pads[2 * MAX_RANK];
  *w = (SlidingWindow){.taps = taps};
  read_list(n, "strides", taps.count, 1, w->strides);
  read_list(n, "dilations", taps.count, 1, w->dilations);
  read_list(n, "pads", 2 * taps.count, 0, pads);
  for (int i = 0; i < taps.count; i++) {
    if (rule != AS_GIVEN && (pads[i] || pads[taps.count + i])) refuse(n->t, "has both 'pads' and 'auto_pad'");
    require(less(0, taps.items[i]), "has a window of size {1}");
    numbers_push(&w->before, number_index(n->t, pads[i]));
    numbers_push(&w->after, number_index(n->t, pads[taps.count + i]));
  }
  return rule;
}

// The length of the window along one axis, with the gaps of its dilation.
static Number span(const SlidingWindow *w, int axis) {
  return add(mul(sub(w->taps.items[axis], 1), w->dilations[axis]), 1);
}

// The length from the first element that the window reads at its first place to the last that it reads at its last.
static Number reach(const SlidingWindow *w, int axis) {
  return add(mul(sub(w->places.items[axis], 1), w->strides[axis]), span(w, axis));
}

// Splits the padding that `auto_pad` calls for between the two sides.
static void share_padding(SlidingWindow *w, int axis, Number excess, AutoPad rule) {
  Number total = maximum(excess, 0), half = divide(total, 2);
  w->before.items[axis] = rule == SAME_UPPER ? half : sub(total, half);
  w->after.items[axis] = sub(total, w->before.items[axis]);
}

// The window of an op that is given the image.
static SlidingWindow window_over(const OnnxNode *n, Numbers image, Numbers taps) {
  SlidingWindow w;
  AutoPad rule = read_window(n, taps, &w);
  bool rounds_up = rule == AS_GIVEN && integer(n, "ceil_mode", 0);
  w.image = image;
  for (int axis = 0; axis < taps.count; axis++) {
    Number stride = number_index(n->t, w.strides[axis]), start = add(image.items[axis], w.before.items[axis]);
    Number padded = add(start, w.after.items[axis]), room = sub(padded, span(&w, axis));
    // No window may start in the padding at the end.
    Number places = rule >= SAME_UPPER ? divide_up(padded, stride)
                    : rounds_up        ? minimum(add(divide_up(room, stride), 1), divide_up(start, stride))
                                       : add(divide(room, stride), 1);
    require(less(0, places), "has a window that does not fit dimension %d of its padded image", axis + 2);
    numbers_push(&w.places, places);
    if (rule >= SAME_UPPER) share_padding(&w, axis, sub(reach(&w, axis), image.items[axis]), rule);
  }
  return w;
}

// The window of an op that undoes one, and so is given its places but not the image.
static SlidingWindow window_under(const OnnxNode *n, Numbers places, Numbers taps) {
  SlidingWindow w;
  AutoPad rule = read_window(n, taps, &w);
  bool is_stated = integers(n, "output_shape").count;
  Numbers extra = read_sizes(n, "output_padding", taps.count, 0), stated = read_sizes(n, "output_shape", taps.count, 0);
  w.places = places;
  for (int axis = 0; axis < taps.count; axis++) {
    Number whole = add(reach(&w, axis), extra.items[axis]);
    Number image = is_stated            ? stated.items[axis]
                   : rule >= SAME_UPPER ? mul(places.items[axis], w.strides[axis])
                                        : sub(whole, add(w.before.items[axis], w.after.items[axis]));
    require(at_most(0, image), "would have the size {1} in dimension %d", axis + 2);
    numbers_push(&w.image, image);
    if (is_stated || rule >= SAME_UPPER) share_padding(&w, axis, sub(whole, image), rule);
  }
  return w;
}

// The image `x`, with all the padding that the window reads.
static Tensor *window_pad(const SlidingWindow *w, Tensor *x, Number padding) {
  Number zero = number_index(x->t, 0);
  Numbers after = w->after;
  for (int axis = 0; axis < after.count; axis++) {
    Number needed = sub(reach(w, axis), add(w->image.items[axis], w->before.items[axis]));
    after.items[axis] = maximum(after.items[axis], needed);
  }
  return tensor_pad(x, numbers_after(zero, zero, w->before), numbers_after(zero, zero, after), padding);
}

// The subscripts into the padded image.
static Numbers window_reads(const SlidingWindow *w, Numbers places, Numbers taps) {
  Numbers reads = NO_NUMBERS;
  for (int axis = 0; axis < taps.count; axis++)
    numbers_push(&reads, add(mul(places.items[axis], w->strides[axis]), mul(taps.items[axis], w->dilations[axis])));
  return reads;
}

// The reverse of reading: sums `columns[batch, channel, taps…, places…]` where they lie in the image. It gathers, and
// does not scatter: element  q·stride + phase  of the padded image takes only the taps of its phase, each from a place
// just before `q`.
static Tensor *window_fold(const SlidingWindow *w, Tensor *columns) {
  TensorBuilder *t = columns->t;
  Numbers loops = loops_over(numbers_part(columns->shape, 0, 2)), shape = numbers_part(columns->shape, 0, 2);
  Numbers steps = NO_NUMBERS, taps = loops, places = NO_NUMBERS, kept = shape;
  Number is_tap = number_integer(t, BOOL, 1), zero = number_index(t, 0);
  for (int axis = 0; axis < w->taps.count; axis++) {
    int64_t dilation = w->dilations[axis], skip = dilation % w->strides[axis] ? 1 : dilation / w->strides[axis];
    Number stride = number_index(t, w->strides[axis]), phase = loop_over(stride);
    Number q = loop_over(divide_up(add(w->before.items[axis], w->image.items[axis]), stride));
    Number step = loop_over(divide_up(span(w, axis), mul(stride, skip)));
    Number offset = add(mul(step, mul(stride, skip)), phase);
    is_tap = both(is_tap, equal(modulo(offset, dilation), 0));
    loops = numbers_join(loops, NUMBERS(q, phase));
    numbers_push(&steps, step);
    numbers_push(&taps, divide(offset, dilation));
    numbers_push(&places, sub(q, mul(step, skip)));
    numbers_push(&shape, mul(loop_extent(q), stride));
  }
  Number term = choose(is_tap, at_or(columns, numbers_join(taps, places), zero_of(columns)), zero_of(columns));
  Tensor *padded = tensor_reshape(reduce(columns->element, loops, SCALAR_ADD, steps, term), shape);
  return tensor_slice(padded, numbers_after(zero, zero, w->before), numbers_join(kept, w->image), NO_NUMBERS);
}

// Convolutions. A group is one more loop, whose channels are found by an affine subscript:
//   Y[b, g, m, o] = Σ_{c, r} X[b, g·C + c, o·stride + r·dilation] · W[g·M + m, c, r]

// Each axis of an image takes up to three loops.
enum { MOST_AXES = (MAX_RANK - 4) / 3, MOST_RANK = 2 + MOST_AXES };

static Number group_loop(const OnnxNode *n) { return loop_over(number_index(n->t, positive_integer(n, "group", 1))); }

// The loops over the groups, over the output channels of a group, and over its input channels.
typedef struct {
  Number g, m, c;
} ChannelLoops;

static ChannelLoops channels_of(const OnnxNode *n, const Tensor *x, const Tensor *filter) {
  Number g = group_loop(n), groups = loop_extent(g);
  require_equal(size(x, 1), mul(size(filter, 1), groups), "numbers of channels in the image and the filter");
  return (ChannelLoops){g, loop_over(exact_share(size(filter, 0), groups, "filters")), loop_over(size(filter, 1))};
}

Tensor *convolve(const OnnxNode *n, Element element, Tensor *x, Tensor *weights) {
  if (rank(x) < 3 || rank(x) > MOST_RANK || rank(weights) != rank(x))
    refuse(n->t, "needs an image and a filter of one rank from 3 to %d, but has %s and %s", MOST_RANK,
           tensor_spelling(x), tensor_spelling(weights));
  SlidingWindow w = window_over(n, image_of(x), filter_taps(n, weights));
  ChannelLoops k = channels_of(n, x, weights);
  // A plain convolution has no loop over groups, and a depthwise one none within them, so neither needs a reshape.
  bool has_groups = !number_is(loop_extent(k.g), 1), has_members = !has_groups || !number_is(loop_extent(k.m), 1);
  Number b = loop_over(size(x, 0)), g = has_groups ? k.g : number_index(n->t, 0);
  Numbers places = loops_over(w.places), taps = loops_over(w.taps);
  Number pixel = at(window_pad(&w, x, zero_of(x)), numbers_after(b, nested(g, k.c), window_reads(&w, places, taps)));
  Number weight = at(weights, numbers_after(has_members ? nested(g, k.m) : g, k.c, taps));
  Numbers loops = numbers_join(numbers_select(NUMBERS(b, k.g, k.m), 1 | has_groups << 1 | has_members << 2), places);
  Tensor *sums = reduce(element, loops, SCALAR_ADD, numbers_insert(taps, 0, k.c),
                        mul(convert(element, pixel), convert(element, weight)));
  return has_groups && has_members ? join_dimensions(sums, 1) : sums;
}

static Tensor *with_bias(const OnnxNode *n, int position, Tensor *sums) {
  Tensor *x = input(n, 0), *bias = optional_like(n, position, x, NUMBERS(size(sums, 1)), "the bias");
  if (!bias) return tensor_convert(x->element, sums);
  Numbers i = loops_over(sums->shape);
  return tabulate(x->element, i, add(at(sums, i), AT(bias, i.items[1])));
}

static Tensor *filter_input(const OnnxNode *n) {
  Tensor *x = ranked_floats(n, 0, 3, MOST_RANK), *filter = ranked_input(n, 1, rank(x), rank(x));
  check_same_element(x, filter);
  return filter;
}

Tensor *import_conv(OnnxNode *n) {
  Tensor *filter = filter_input(n);
  return with_bias(n, 2, convolve(n, computed(filter), input(n, 0), filter));
}

// One product gives what each pixel adds through each tap, and `window_fold` sums those. So no zeros are multiplied.
static Tensor *import_conv_transpose(OnnxNode *n) {
  Tensor *filter = filter_input(n), *x = input(n, 0);
  SlidingWindow w = window_under(n, image_of(x), filter_taps(n, filter));
  Number channels = require_equal(size(x, 1), size(filter, 0), "numbers of channels in the image and the filter");
  Number b = loop_over(size(x, 0)), g = group_loop(n), m = loop_over(size(filter, 1));
  Number c = loop_over(exact_share(channels, loop_extent(g), "channels"));
  Numbers taps = loops_over(w.taps), places = loops_over(w.places);
  Number term = mul(at(x, numbers_after(b, nested(g, c), places)), at(filter, numbers_after(nested(g, c), m, taps)));
  Numbers loops = numbers_join(NUMBERS(b, g, m), numbers_join(taps, places));
  return with_bias(n, 2, window_fold(&w, join_dimensions(reduce(computed(x), loops, SCALAR_ADD, NUMBERS(c), term), 1)));
}

static Tensor *import_col2im(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 3, 3);
  Numbers image = index_input(n, 1), taps = index_input(n, 2);
  if (image.count != taps.count || !taps.count || taps.count > MOST_AXES)
    refuse(n->t, "needs an image and a block of one rank from 1 to %d, but has %d and %d", MOST_AXES, image.count,
           taps.count);
  SlidingWindow w = window_over(n, image, taps);
  require_equal(size(x, 2), numbers_product(n->t, w.places), "numbers of blocks in the input and the image");
  Number channels = exact_share(size(x, 1), numbers_product(n->t, taps), "rows");
  return window_fold(&w, tensor_reshape(x, numbers_after(size(x, 0), channels, numbers_join(taps, w.places))));
}

// What each tap reads at each place: `[batch, channel, tap, places…]`.
static Tensor *deformed_columns(const OnnxNode *n, const SlidingWindow *w, Tensor *x) {
  Number groups = number_index(n->t, positive_integer(n, "offset_group", 1)), taps = numbers_product(n->t, w->taps);
  Number b = loop_over(size(x, 0)), g = loop_over(groups), c = loop_over(exact_share(size(x, 1), groups, "channels"));
  Number tap = loop_over(taps), row = nested(g, tap), rows = mul(groups, taps);
  int axes = w->taps.count;
  Tensor *offsets = input(n, 2), *mask = optional_like(n, 4, x, numbers_after(size(x, 0), rows, w->places), "the mask");
  optional_like(n, 2, x, numbers_after(size(x, 0), mul(rows, axes), w->places), "the offsets");
  Numbers places = loops_over(w->places), point = window_reads(w, places, subscripts_of(tap, w->taps));
  for (int axis = 0; axis < axes; axis++)
    point.items[axis] = add(convert(computed(x), sub(point.items[axis], w->before.items[axis])),
                            at(offsets, numbers_after(b, add(mul(row, axes), axis), places)));
  Number value = interpolate(x, NUMBERS(b, nested(g, c)), point, LINEAR, ZEROS);
  if (mask) value = mul(value, at(mask, numbers_after(b, row, places)));
  return join_dimensions(tabulate(computed(x), numbers_join(NUMBERS(b, g, c, tap), places), value), 1);
}

static Tensor *import_deform_conv(OnnxNode *n) {
  Tensor *filter = filter_input(n), *x = input(n, 0);
  SlidingWindow w = window_over(n, image_of(x), filter_taps(n, filter));
  ChannelLoops k = channels_of(n, x, filter);
  Tensor *columns = deformed_columns(n, &w, x);
  filter = tensor_reshape(filter, NUMBERS(size(filter, 0), size(filter, 1), size(columns, 2)));
  Number b = loop_over(size(x, 0)), tap = loop_over(size(columns, 2));
  Numbers places = loops_over(w.places);
  Number term =
      mul(at(columns, numbers_join(NUMBERS(b, nested(k.g, k.c), tap), places)), AT(filter, nested(k.g, k.m), k.c, tap));
  Tensor *sums = reduce(computed(x), numbers_join(NUMBERS(b, k.g, k.m), places), SCALAR_ADD, NUMBERS(k.c, tap), term);
  return with_bias(n, 3, join_dimensions(sums, 1));
}

// A depthwise convolution of a signal that comes in pieces. The state holds the samples that the window still covers.
static Tensor *import_causal_conv(OnnxNode *n) {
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
  Tensor *y = with_bias(n, 2, reduce(computed(x), i, SCALAR_ADD, NUMBERS(r), term));
  if (!choice(n, "activation", "none silu swish")) return y;
  return tabulate(x->element, i, mul(at(y, i), sigmoid(at(y, i))));
}

// Pools: a reduction over each window of each channel, or over the whole image.

enum { MOST_POOL_RANK = 2 + (MAX_RANK - 2) / 2 };

typedef struct {
  Tensor *x;
  SlidingWindow w;
  Numbers loops, taps; // The loops over the output, and those within a window.
  Numbers read;        // The subscripts into the padded image.
} PoolLoops;

static PoolLoops pool_of(const OnnxNode *n, Tensor *x) {
  bool is_global = n->op->variant == GLOBAL_POOL;
  PoolLoops p = {.x = x, .w = window_over(n, image_of(x), is_global ? image_of(x) : kernel_shape(n, rank(x) - 2))};
  Numbers planes = loops_over(numbers_part(x->shape, 0, 2)), places = loops_over(p.w.places);
  p.loops = numbers_join(planes, places);
  p.taps = loops_over(p.w.taps);
  p.read = numbers_join(planes, is_global ? p.taps : window_reads(&p.w, places, p.taps));
  return p;
}

static Number pool_element(const PoolLoops *p, Number padding) { return at(window_pad(&p->w, p->x, padding), p->read); }

// Where the first greatest element lies in the whole input. A NaN is the greatest.
static Tensor *winning_positions(const OnnxNode *n, const PoolLoops *p, Number value) {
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
  TensorFold folds[] = {{.accumulator = best, .next = choose(wins, value, best)},
                        {.accumulator = winner, .next = choose(wins, convert(I64, position), winner)}};
  fold(p->loops, p->taps, folds, 2);
  return folds[1].result;
}

static Tensor *import_max_pool(OnnxNode *n) {
  PoolLoops p = pool_of(n, ranked_input(n, 0, 3, MOST_POOL_RANK));
  Number value = pool_element(&p, number_lowest(n->t, computed(p.x)));
  if (wants_output(n, 1)) set_output(n, 1, winning_positions(n, &p, value));
  return reduce(p.x->element, p.loops, SCALAR_MAX, p.taps, value);
}

// How many taps of a window lie in the image, or in the image and its stated padding.
static Number counted_taps(const PoolLoops *p, int axis, bool counts_padding) {
  const SlidingWindow *w = &p->w;
  Number place = p->loops.items[2 + axis], start = mul(place, w->strides[axis]), taps = w->taps.items[axis];
  Number low = w->before.items[axis], high = add(low, w->image.items[axis]);
  if (counts_padding) low = number_index(p->x->t, 0), high = add(high, w->after.items[axis]);
  Number dilation = number_index(p->x->t, w->dilations[axis]);
  Number count =
      sub(minimum(divide_up(sub(high, start), dilation), taps), maximum(divide_up(sub(low, start), dilation), 0));
  if (known_equal(count, taps)) return convert(computed(p->x), taps);
  return AT(tabulate(computed(p->x), NUMBERS(place), maximum(count, 1)), place);
}

Tensor *average_pool(const OnnxNode *n, Tensor *x) {
  PoolLoops p = pool_of(n, x);
  Tensor *sums = reduce(computed(x), p.loops, SCALAR_ADD, p.taps, pool_element(&p, zero_of(x)));
  Number count = number_real(n->t, computed(x), 1);
  for (int axis = 0; axis < p.taps.count; axis++)
    count = mul(count, counted_taps(&p, axis, integer(n, "count_include_pad", 0)));
  return tabulate(x->element, p.loops, divide(at(sums, p.loops), count));
}

static Tensor *import_average_pool(OnnxNode *n) { return average_pool(n, ranked_floats(n, 0, 3, MOST_POOL_RANK)); }

static Tensor *import_lp_pool(OnnxNode *n) {
  PoolLoops p = pool_of(n, ranked_floats(n, 0, 3, MOST_POOL_RANK));
  double power = (double)positive_integer(n, "p", 2);
  Number term = apply2(OP_POWF, absolute(pool_element(&p, zero_of(p.x))), power);
  Tensor *sums = reduce(computed(p.x), p.loops, SCALAR_ADD, p.taps, term);
  return tabulate(p.x->element, p.loops, apply2(OP_POWF, at(sums, p.loops), 1 / power));
}

static Tensor *import_max_unpool(OnnxNode *n) {
  Tensor *x = ranked_floats(n, 0, 3, MOST_POOL_RANK), *positions = input(n, 1);
  require_shape(positions, x->shape, "the indices");
  Numbers taps = kernel_shape(n, rank(x) - 2), i = loops_over(x->shape);
  Numbers shape = optional_input(n, 2)
                      ? index_input(n, 2)
                      : numbers_after(size(x, 0), size(x, 1), window_under(n, image_of(x), taps).image);
  if (shape.count != rank(x)) refuse(n->t, "needs %d sizes for its output, but has %d", rank(x), shape.count);
  Tensor *zeros = tensor_reshape(tensor_fill(x->element, shape, zero_of(x)), NUMBERS(numbers_product(n->t, shape)));
  return tensor_reshape(scatter(zeros, i, NUMBERS(index_at(positions, i)), NULL, at(x, i)), shape);
}

#define WINDOW "dilations group kernel_shape pads strides"
#define POOL "auto_pad kernel_shape pads strides"

const OnnxOp onnx_convolution_ops[] = {
    {"Conv", 1, import_conv, .inputs = {2, 3}, .attributes = WINDOW " auto_pad"},
    {"ConvTranspose", 1, import_conv_transpose, .inputs = {2, 3},
     .attributes = WINDOW " auto_pad output_padding output_shape"},
    {"DeformConv", 19, import_deform_conv, .inputs = {3, 5}, .attributes = WINDOW " offset_group"},
    {"Col2Im", 18, import_col2im, .inputs = {3, 3}, .attributes = "dilations pads strides"},
    {"CausalConvWithState", 27, import_causal_conv, .inputs = {2, 4}, .more_outputs = 1, .attributes = "activation"},
    {"CausalConvWithState", 29, import_causal_conv, .inputs = {2, 4}, .more_outputs = 1,
     .attributes = "activation dilation"},

    {"MaxPool", 8, import_max_pool, .inputs = {1, 1}, .more_outputs = 1, .attributes = POOL " storage_order"},
    {"MaxPool", 10, import_max_pool, .inputs = {1, 1}, .more_outputs = 1,
     .attributes = POOL " storage_order ceil_mode dilations"},
    {"AveragePool", 7, import_average_pool, .inputs = {1, 1}, .attributes = POOL " count_include_pad"},
    {"AveragePool", 10, import_average_pool, .inputs = {1, 1}, .attributes = POOL " count_include_pad ceil_mode"},
    {"AveragePool", 19, import_average_pool, .inputs = {1, 1},
     .attributes = POOL " count_include_pad ceil_mode dilations"},
    {"LpPool", 2, import_lp_pool, .inputs = {1, 1}, .attributes = POOL " p"},
    {"LpPool", 18, import_lp_pool, .inputs = {1, 1}, .attributes = POOL " p ceil_mode dilations"},
    {"GlobalMaxPool", 1, import_max_pool, .inputs = {1, 1}, .variant = GLOBAL_POOL},
    {"GlobalAveragePool", 1, import_average_pool, .inputs = {1, 1}, .variant = GLOBAL_POOL},
    {"GlobalLpPool", 2, import_lp_pool, .inputs = {1, 1}, .attributes = "p", .variant = GLOBAL_POOL},
    {"MaxUnpool", 9, import_max_unpool, .inputs = {2, 3}, .attributes = "kernel_shape pads strides"},
    {0},
};
