// Ops that read an image at places that other tensors give: grids of points, and regions of interest.
#include "frontend/onnx/layers/interpolation.h"

// A region that is given by mistake as huge must not take for ever.
enum { MAX_BIN_SAMPLES = 4096 };

static Tensor *import_grid_sample(Node *n) {
  Tensor *x = ranked_input(n, 0, 3, 6), *grid = ranked_floats(n, 1, rank(x), rank(x));
  int axes = rank(x) - 2;
  require_shape(grid, numbers_with(numbers_with(grid->shape, 0, size(x, 0)), axes + 1, number_index(n->t, axes)),
                "the grid");
  int mode = choice(n, "mode", n->opset < 20 ? "bilinear nearest bicubic" : "linear nearest cubic");
  Filter filter = (Filter[]){LINEAR, NEAREST, CUBIC}[mode];
  bool aligns_corners = integer(n, "align_corners", 0);
  OutsideMode outside = choice(n, "padding_mode", "zeros border reflection");
  if (outside == MIRRORED_AT_CENTRE && !aligns_corners) outside = MIRRORED_AT_SIDE;
  Element element = grid->element == F64 ? F64 : interpolated_as(x->element);
  Number b = loop_over(size(x, 0)), c = loop_over(size(x, 1));
  Numbers places = loops_over(numbers_part(grid->shape, 1, axes + 1)), point = NO_NUMBERS;
  for (int axis = 0; axis < axes; axis++) {
    require(less(0, size(x, 2 + axis)), "cannot sample an empty image");
    // A grid lists the last axis first, and spans the image from -1 to 1.
    Numbers entry = numbers_join(numbers_insert(places, 0, b), NUMBERS(number_index(n->t, axes - 1 - axis)));
    Number share = add(convert(element, at(grid, entry)), 1), count = convert(element, size(x, 2 + axis));
    numbers_push(&point, mul(aligns_corners ? mul(share, sub(count, 1)) : sub(mul(share, count), 1), 0.5));
  }
  Number value = interpolate(x, NUMBERS(b, c), point, filter, outside);
  return tabulate(x->element, numbers_after(b, c, places), rounded_for(x->element, value));
}

static Tensor *import_affine_grid(Node *n) {
  Tensor *theta = float_input(n, 0);
  Numbers shape = index_input(n, 1);
  int axes = shape.count - 2;
  if (axes != 2 && axes != 3) refuse(n->t, "needs 4 or 5 sizes, but has %d", shape.count);
  require_shape(theta, NUMBERS(shape.items[0], number_index(n->t, axes), number_index(n->t, axes + 1)), "theta");
  bool aligns_corners = integer(n, "align_corners", 0);
  Number b = loop_over(size(theta, 0)), row = loop_over(size(theta, 1));
  Number value = AT(theta, b, row, number_index(n->t, axes));
  Numbers loops = NUMBERS(b);
  for (int axis = 0; axis < axes; axis++) {
    Number count = shape.items[2 + axis], i = loop_over(count);
    Number steps = aligns_corners ? maximum(sub(count, 1), 1) : count;
    Number place =
        sub(divide(convert(computed(theta), add(mul(i, 2), !aligns_corners)), convert(computed(theta), steps)), 1);
    value = add(value, mul(place, AT(theta, b, row, number_index(n->t, axes - 1 - axis))));
    numbers_push(&loops, i);
  }
  numbers_push(&loops, row);
  return tabulate(theta->element, loops, value);
}

// One axis of a region of `RoiAlign`: the loops over its bins and their samples, and the two pixels around a sample.
typedef struct {
  Number bin, sample;
  Number pixels[2], weights[2];
} Samples;

static Samples samples_along(const Node *n, Tensor *x, Number region, int axis, Number bins) {
  Tensor *regions = input(n, 1);
  bool is_shifted = n->opset >= 16 && !choice(n, "coordinate_transformation_mode", "half_pixel output_half_pixel");
  Number ends[2], last = sub(size(x, 2 + axis), 1);
  for (int i = 0; i < 2; i++)
    ends[i] = sub(mul(AT(regions, region, number_index(n->t, 2 * i + 1 - axis)), real(n, "spatial_scale", 1)),
                  0.5 * is_shifted);
  Element element = computed(x);
  Number length = is_shifted ? sub(ends[1], ends[0]) : maximum(sub(ends[1], ends[0]), 1);
  Number step = divide(length, convert(element, bins));
  int64_t ratio = integer(n, "sampling_ratio", 0);
  Number count = ratio > 0 ? number_index(n->t, ratio) : maximum(convert(INDEX, apply(OP_CEIL, step)), 0);
  require(at_most(count, MAX_BIN_SAMPLES), "takes {0} samples along a bin, but the limit is {1}");
  Samples s = {.bin = loop_over(bins), .sample = loop_over(count)};
  Number within = divide(mul(add(convert(element, s.sample), 0.5), step), convert(element, count));
  Number place = add(add(ends[0], mul(convert(element, s.bin), step)), within);
  Number is_near = both(at_most(-1, place), at_most(place, convert(element, size(x, 2 + axis))));
  place = clamp(place, 0, convert(element, last));
  Number fraction = sub(place, apply(OP_FLOOR, place));
  Numbers at_sample = NUMBERS(s.bin, s.sample);
  Number below = index_at(tabulate(I64, at_sample, place), at_sample);
  for (int i = 0; i < 2; i++) {
    s.pixels[i] = clamp(add(below, i), 0, last);
    s.weights[i] = at(tabulate(element, at_sample, choose(is_near, i ? fraction : sub(1, fraction), 0)), at_sample);
  }
  return s;
}

// The standard's maximum is that of the weighted corners, not of the interpolated samples.
static Tensor *align_region(const Node *n, Tensor *x, Number region, Numbers bins) {
  Operator op = choice(n, "mode", "avg max") ? MAXIMUM : ADD;
  Samples down = samples_along(n, x, region, 0, bins.items[0]), across = samples_along(n, x, region, 1, bins.items[1]);
  Number b = index_at(input(n, 2), NUMBERS(region)), c = loop_over(size(x, 1)), value = NULL;
  require(lies_within(b, size(x, 0)), "has a batch index that is out of range");
  for (int i = 0; i < 4; i++) {
    Number weight = mul(down.weights[i / 2], across.weights[i % 2]);
    Number term = mul(AT(x, b, c, down.pixels[i / 2], across.pixels[i % 2]), weight);
    value = value ? number_operate(op, OPERAND(value), OPERAND(term)) : term;
  }
  Numbers loops = NUMBERS(c, down.bin, across.bin);
  Number total = at(reduce(computed(x), loops, op, NUMBERS(down.sample, across.sample), value), loops);
  Number count = mul(loop_extent(down.sample), loop_extent(across.sample));
  return tabulate(x->element, loops,
                  choose(equal(count, 0), 0, op == ADD ? divide(total, convert(computed(x), count)) : total));
}

static Tensor *pool_region(const Node *n, Tensor *x, Number region, Numbers bins) {
  Tensor *regions = input(n, 1);
  Number b = index_at(regions, NUMBERS(region, number_index(n->t, 0))), is_inside = number_integer(n->t, BOOL, 1);
  require(lies_within(b, size(x, 0)), "has a batch index that is out of range");
  Numbers loops = NUMBERS(loop_over(size(x, 1))), read = NUMBERS(b, loops.items[0]), taps = NO_NUMBERS;
  Number has_pixels = is_inside;
  for (int axis = 0; axis < 2; axis++) {
    Number ends[2], count = size(x, 2 + axis), bin = loop_over(bins.items[axis]);
    for (int i = 0; i < 2; i++)
      ends[i] =
          apply(OP_ROUND, mul(AT(regions, region, number_index(n->t, 2 * i + 2 - axis)), real(n, "spatial_scale", 1)));
    Number step = divide(maximum(add(sub(ends[1], ends[0]), 1), 1), convert(computed(x), bins.items[axis]));
    Number low = add(apply(OP_FLOOR, mul(convert(computed(x), bin), step)), ends[0]);
    Number high = add(apply(OP_CEIL, mul(convert(computed(x), add(bin, 1)), step)), ends[0]);
    Number first = clamp(convert(INDEX, low), 0, count), end = clamp(convert(INDEX, high), 0, count);
    Number tap = loop_over(clamp(convert(INDEX, add(step, 3)), 0, count));
    is_inside = both(is_inside, less(add(first, tap), end));
    has_pixels = both(has_pixels, less(first, end));
    numbers_push(&read, minimum(add(first, tap), sub(count, 1)));
    numbers_push(&loops, bin);
    numbers_push(&taps, tap);
  }
  Tensor *tops =
      reduce(computed(x), loops, MAXIMUM, taps, choose(is_inside, at(x, read), number_lowest(n->t, computed(x))));
  return tabulate(x->element, loops, choose(has_pixels, at(tops, loops), 0));
}

// The size of a region decides the extents of loops, so the regions are taken one at a time.
static Tensor *each_region(const Node *n, int columns, Numbers bins,
                           Tensor *(*pool)(const Node *, Tensor *, Number region, Numbers bins)) {
  Tensor *x = ranked_floats(n, 0, 4, 4), *regions = ranked_input(n, 1, 2, 2);
  optional_like(n, 1, x, NUMBERS(size(regions, 0), number_index(n->t, columns)), "the regions");
  require(less(0, minimum(size(x, 2), size(x, 3))), "cannot sample an empty image");
  Tensor *y = tensor_empty(n->t, x->element, numbers_after(size(regions, 0), size(x, 1), bins));
  Repeat loop = {.carried = &y, .count = 1};
  repeat_begin(&loop, size(regions, 0));
  y = tensor_put(y, 0, loop.index, pool(n, x, loop.index, bins));
  repeat_end(&loop);
  return y;
}

static Tensor *import_roi_align(Node *n) {
  require_shape(input(n, 2), NUMBERS(size(ranked_input(n, 1, 2, 2), 0)), "the batch indices");
  Number height = number_index(n->t, positive_integer(n, "output_height", 1));
  return each_region(n, 4, NUMBERS(height, number_index(n->t, positive_integer(n, "output_width", 1))), align_region);
}

static Tensor *import_max_roi_pool(Node *n) {
  Integers bins = integers(n, "pooled_shape");
  if (bins.count != 2 || bins.items[0] < 1 || bins.items[1] < 1)
    refuse(n->t, "needs two positive sizes in 'pooled_shape'");
  return each_region(n, 5, NUMBERS(number_index(n->t, bins.items[0]), number_index(n->t, bins.items[1])), pool_region);
}

#define ALIGN "mode output_height output_width sampling_ratio spatial_scale"

const OnnxOp onnx_sampling_ops[] = {
    {"GridSample", 16, import_grid_sample, .inputs = {2, 2}, .attributes = "align_corners mode padding_mode"},
    {"AffineGrid", 20, import_affine_grid, .inputs = {2, 2}, .attributes = "align_corners"},
    {"RoiAlign", 10, import_roi_align, .inputs = {3, 3}, .attributes = ALIGN},
    {"RoiAlign", 16, import_roi_align, .inputs = {3, 3}, .attributes = ALIGN " coordinate_transformation_mode"},
    {"MaxRoiPool", 1, import_max_roi_pool, .inputs = {2, 2}, .attributes = "pooled_shape spatial_scale"},
    {0},
};
