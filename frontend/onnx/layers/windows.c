#include "frontend/onnx/layers/windows.h"

typedef enum { AS_GIVEN, VALID, SAME_UPPER, SAME_LOWER } AutoPad;

// A list with an entry for each axis or side, which is `least` if the attribute is absent.
static void read_list(const Node *n, const char *name, int count, int64_t least, int64_t *items) {
  Integers given = integers(n, name);
  if (given.count && given.count != count)
    refuse(n->t, "needs %d entries in '%s', but has %d", count, name, given.count);
  for (int i = 0; i < count; i++) {
    items[i] = given.count ? given.items[i] : least;
    if (items[i] < least || items[i] > INT32_MAX)
      refuse(n->t, "needs '%s' from %" PRId64 " to %d, but has %" PRId64, name, least, INT32_MAX, items[i]);
  }
}

static Numbers read_sizes(const Node *n, const char *name, int count, int64_t least) {
  int64_t items[MAX_RANK];
  read_list(n, name, count, least, items);
  Numbers sizes = NO_NUMBERS;
  for (int i = 0; i < count; i++) numbers_push(&sizes, number_index(n->t, items[i]));
  return sizes;
}

Numbers kernel_shape(const Node *n, int count) {
  if (!integers(n, "kernel_shape").count) refuse(n->t, "needs the attribute 'kernel_shape'");
  return read_sizes(n, "kernel_shape", count, 1);
}

Numbers filter_taps(const Node *n, const Tensor *filter) {
  Numbers taps = image_of(filter);
  if (!integers(n, "kernel_shape").count) return taps;
  Numbers stated = kernel_shape(n, taps.count);
  for (int i = 0; i < taps.count; i++)
    taps.items[i] = require_equal(taps.items[i], stated.items[i], "sizes of the filter and in 'kernel_shape'");
  return taps;
}

static AutoPad read_window(const Node *n, Numbers taps, Window *w) {
  AutoPad rule = choice(n, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
  int64_t pads[2 * MAX_RANK];
  *w = (Window){.taps = taps};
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

static Number span(const Window *w, int axis) { return add(mul(sub(w->taps.items[axis], 1), w->dilations[axis]), 1); }

// From the first element that the window reads to just after the last.
static Number reach(const Window *w, int axis) {
  return add(mul(sub(w->places.items[axis], 1), w->strides[axis]), span(w, axis));
}

static void share_padding(Window *w, int axis, Number excess, AutoPad rule) {
  Number total = maximum(excess, 0), half = divide(total, 2);
  w->before.items[axis] = rule == SAME_UPPER ? half : sub(total, half);
  w->after.items[axis] = sub(total, w->before.items[axis]);
}

Window window_over(const Node *n, Numbers image, Numbers taps) {
  Window w;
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

Window window_under(const Node *n, Numbers places, Numbers taps) {
  Window w;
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

Tensor *window_pad(const Window *w, Tensor *x, Number padding) {
  Number zero = number_index(x->t, 0);
  Numbers after = w->after;
  for (int axis = 0; axis < after.count; axis++) {
    Number needed = sub(reach(w, axis), add(w->image.items[axis], w->before.items[axis]));
    after.items[axis] = maximum(after.items[axis], needed);
  }
  return tensor_pad(x, numbers_after(zero, zero, w->before), numbers_after(zero, zero, after), padding);
}

Numbers window_reads(const Window *w, Numbers places, Numbers taps) {
  Numbers reads = NO_NUMBERS;
  for (int axis = 0; axis < taps.count; axis++)
    numbers_push(&reads, add(mul(places.items[axis], w->strides[axis]), mul(taps.items[axis], w->dilations[axis])));
  return reads;
}

// Element  q·stride + phase  of the padded image gathers only the taps of its phase, each from a place just before `q`.
Tensor *window_fold(const Window *w, Tensor *columns) {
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
  Tensor *padded = tensor_reshape(reduce(columns->element, loops, ADD, steps, term), shape);
  return tensor_slice(padded, numbers_after(zero, zero, w->before), numbers_join(kept, w->image), NO_NUMBERS);
}
