// Ops that read an image between its pixels: resizes, grids of points, and regions of interest. The centres of the
// pixels lie at whole numbers.
#include "frontend/onnx/ops/internal.h"

// Interpolation

// How many pixels on each side have a weight.
static int filter_support(InterpolationFilter filter) { return (int)filter; }

// The weight of a pixel at this signed distance. `a` is the parameter of Keys' cubic.
static Number filter_weight(InterpolationFilter filter, double a, Number distance) {
  Number d = absolute(distance);
  if (filter == LINEAR) return maximum(sub(1, d), 0);
  Number near = add(mul(sub(mul(d, a + 2), a + 3), square(d)), 1);
  Number far = mul(sub(mul(add(mul(sub(d, 5), d), 8), d), 4), a);
  return choose(at_most(d, 1), near, choose(at_most(2, d), 0, far));
}

// The pixel that stands for `position`. With ZEROS that may still lie outside.
static Number brought_inside(Number position, Number count, OutsideMode outside) {
  Number last = sub(count, 1);
  if (outside == ZEROS) return position;
  if (outside != NEAREST_PIXEL) {
    Number period = maximum(mul(outside == MIRRORED_AT_SIDE ? count : last, 2), 1);
    position = modulo(position, period);
    position = minimum(position, sub(sub(period, outside == MIRRORED_AT_SIDE), position));
  }
  return clamp(position, 0, last);
}

// Interpolates along the first axis, between values that are interpolated along the others.
Number interpolate(Tensor *x, Numbers leading, Numbers point, InterpolationFilter filter, OutsideMode outside) {
  if (!point.count) return outside == ZEROS ? at_or(x, leading, zero_of(x)) : at(x, leading);
  // Neighbours of a coordinate that is far out must not wrap round.
  Number coordinate = clamp(point.items[0], -0x1p40, 0x1p40), sum = NULL;
  Number whole = apply(filter == NEAREST ? OP_ROUNDEVEN : OP_FLOOR, coordinate);
  for (int tap = filter == NEAREST ? 0 : 1 - filter_support(filter); tap <= filter_support(filter); tap++) {
    Number position = brought_inside(add(convert(INDEX, whole), tap), size(x, leading.count), outside);
    Number value = interpolate(x, numbers_join(leading, NUMBERS(position)), numbers_without(point, 0), filter, outside);
    if (filter == NEAREST) return value;
    Number weight = filter_weight(filter, -0.75, sub(sub(coordinate, whole), tap));
    Number term = mul(convert(number_element(weight), value), weight);
    sum = sum ? add(sum, term) : term;
  }
  return sum;
}

// An interpolated value, rounded if `element` is an integer.
static Number rounded_for(Element element, Number value) {
  return elements[element].is_float || !elements[number_element(value)].is_float ? value : apply(OP_ROUNDEVEN, value);
}

// The type in which elements are interpolated.
static Element interpolated_as(Element element) { return element == F32 || elements[element].bits <= 16 ? F32 : F64; }

// `Resize` and `Upsample`. Each axis has tables of which pixels an output reads, and with what weights. They depend on
// sizes alone, so most models compute them once. The filters are separable, so the axes are resized one after another.

typedef enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, CROP, HALF_PIXEL_FOR_NN } CoordinateTransform;
typedef enum { HALF_DOWN, HALF_UP, DOWN, UP, TOWARD_DETAIL } NearestRounding;

// One axis of a resize. Its scale is a fraction, which keeps a ratio of sizes exact. All but the two sizes are F64.
typedef struct {
  Number input, output;
  Number numerator, denominator;
  Number start, end; // Of the crop, from 0 to 1.
} ResizeAxis;

typedef struct {
  const OnnxNode *n;
  InterpolationFilter filter;
  CoordinateTransform transform;
  NearestRounding rounding;
  bool has_scales;
  ResizeAxis axes[MAX_RANK];
} Resizing;

static Number wide(Number x) { return convert(F64, x); }

// An empty tensor also stands for an input that is left out.
static Tensor *list_input(const OnnxNode *n, int position, int count, const char *name) {
  Tensor *x = optional_input(n, position);
  if (!x || !tensor_count(x)) return NULL;
  Numbers shape = NUMBERS(number_index(n->t, count));
  require_shape(x, shape, name);
  return tensor_reshape(x, shape);
}

static void set_scale(ResizeAxis *a, Number scale) {
  require(both(less(0, scale), less(scale, 0x1p31)), "needs positive scales below 2^31");
  double known;
  bool is_whole = number_as_real(scale, &known) && known == (double)(int64_t)known;
  a->numerator = wide(scale);
  a->output =
      is_whole ? mul(a->input, (int64_t)known) : convert(INDEX, mul(convert(F32, a->input), convert(F32, scale)));
}

// The least or the greatest scale serves all axes.
static void keep_aspect_ratio(Resizing *r, const int *dims, int count, bool takes_least) {
  ResizeAxis common = r->axes[dims[0]];
  for (int i = 1; i < count; i++) {
    const ResizeAxis *a = &r->axes[dims[i]];
    Number is_less = less(mul(a->numerator, common.denominator), mul(common.numerator, a->denominator));
    Number replaces = takes_least ? is_less : inverse(is_less);
    common.numerator = choose(replaces, a->numerator, common.numerator);
    common.denominator = choose(replaces, a->denominator, common.denominator);
  }
  for (int i = 0; i < count; i++) {
    ResizeAxis *a = &r->axes[dims[i]];
    a->numerator = common.numerator;
    a->denominator = common.denominator;
    a->output = convert(INDEX, add(divide(mul(wide(a->input), a->numerator), a->denominator), 0.5));
  }
}

static void read_axes(Resizing *r, const Tensor *x, int scales_position) {
  const OnnxNode *n = r->n;
  Number one = number_real(n->t, F64, 1);
  for (int dim = 0; dim < rank(x); dim++) r->axes[dim] = (ResizeAxis){size(x, dim), size(x, dim), one, one, NULL, NULL};
  IntegerList named = integers(n, "axes");
  checked_axes(n, named, rank(x));
  int count = named.count ? named.count : rank(x), dims[MAX_RANK] = {0};
  if (count > rank(x)) refuse(n->t, "names an axis twice");
  Tensor *scales = list_input(n, scales_position, count, "the scales"), *sizes = list_input(n, 3, count, "the sizes");
  Tensor *crop = r->transform == CROP ? list_input(n, 1, 2 * count, "the region") : NULL;
  if (!scales == !sizes) refuse(n->t, "needs either scales or sizes");
  r->has_scales = scales;
  for (int i = 0; i < count; i++) {
    ResizeAxis *a = &r->axes[dims[i] = named.count ? checked_axis(n, named.items[i], rank(x)) : i];
    if (crop) a->start = wide(tensor_entry(crop, i)), a->end = wide(tensor_entry(crop, count + i));
    if (scales) {
      set_scale(a, wide(tensor_entry(scales, i)));
      continue;
    }
    a->output = index_entry(sizes, i);
    a->numerator = wide(a->output);
    a->denominator = wide(a->input);
  }
  int policy = choice(n, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  if (sizes && policy) keep_aspect_ratio(r, dims, count, policy == 1);
}

static bool is_cropped(const ResizeAxis *a) { return a->start && !(number_is(a->start, 0) && number_is(a->end, 1)); }

static bool is_unchanged(const Resizing *r, const ResizeAxis *a) {
  bool has_scale_of_one =
      a->numerator == a->denominator || (!r->has_scales && !has_attribute(r->n, "keep_aspect_ratio_policy"));
  return known_equal(a->input, a->output) && has_scale_of_one && !is_cropped(a) && r->transform != HALF_PIXEL_FOR_NN;
}

// Where output `o` lies in the input.
static Number source_of(const Resizing *r, const ResizeAxis *a, Number o) {
  Number last = wide(sub(a->input, 1)), steps = wide(maximum(sub(a->output, 1), 1)), is_single = at_most(a->output, 1);
  Number centre = divide(mul(add(wide(o), 0.5), a->denominator), a->numerator);
  switch (r->transform) {
  case HALF_PIXEL: return sub(centre, 0.5);
  case HALF_PIXEL_FOR_NN: return centre;
  case PYTORCH: return choose(is_single, 0, sub(centre, 0.5));
  case ASYMMETRIC: return divide(mul(wide(o), a->denominator), a->numerator);
  case ALIGN_CORNERS: return divide(mul(wide(o), last), steps);
  case SYMMETRIC: {
    Number covered = divide(mul(wide(a->output), a->denominator), a->numerator);
    return add(mul(sub(wide(a->input), covered), 0.5), sub(centre, 0.5));
  }
  case CROP: break;
  }
  Number start = a->start ? a->start : number_real(r->n->t, F64, 0),
         width = a->start ? sub(a->end, start) : add(start, 1);
  return add(mul(start, last), divide(mul(mul(choose(is_single, 0.5, wide(o)), width), last), steps));
}

// The pixel that output `o` copies. For a whole scale that is a plain quotient, and otherwise it comes from a table.
static Number nearest_pixel(const Resizing *r, const ResizeAxis *a, Number o) {
  double scale;
  bool takes_whole_pixels = r->transform == ASYMMETRIC ? r->rounding == DOWN || r->rounding == TOWARD_DETAIL
                                                       : r->transform <= PYTORCH && r->rounding <= HALF_UP;
  if (takes_whole_pixels && number_as_real(divide(a->numerator, a->denominator), &scale) && scale >= 1 &&
      scale < 0x1p31 && scale == (double)(int64_t)scale)
    return divide(o, (int64_t)scale);
  // A scale has the precision of an `f32`, so a position within that precision of a tie counts as one.
  Number x = r->has_scales ? wide(convert(F32, source_of(r, a, o))) : source_of(r, a, o);
  Number down = apply(OP_FLOOR, r->rounding == HALF_UP ? add(x, 0.5) : x);
  Number up = apply(OP_CEIL, r->rounding == HALF_DOWN ? sub(x, 0.5) : x);
  Number whole = r->rounding == TOWARD_DETAIL                    ? choose(less(a->numerator, 1), up, down)
                 : r->rounding == HALF_DOWN || r->rounding == UP ? up
                                                                 : down;
  return clamp(index_at(tabulate(I64, NUMBERS(o), whole), NUMBERS(o)), 0, sub(a->input, 1));
}

// With `antialias`, the filter is stretched by as much as the axis shrinks.
static Tensor *resize_axis(const Resizing *r, Tensor *x, int dim, Element element) {
  const OnnxNode *n = r->n;
  const ResizeAxis *a = &r->axes[dim];
  bool is_stretched = integer(n, "antialias", 0), excludes_outside = integer(n, "exclude_outside", 0);
  Number shrink = number_real(n->t, F64, 1);
  if (is_stretched) shrink = choose(less(0, a->output), minimum(divide(a->numerator, a->denominator), 1), 1);
  Number support = convert(INDEX, apply(OP_CEIL, divide(filter_support(r->filter), shrink)));
  Numbers i = loops_over(numbers_with(x->shape, dim, a->output));
  Number o = i.items[dim], tap = loop_over(mul(support, 2)), source = clamp(source_of(r, a, o), -0x1p40, 0x1p40);
  Number below = index_at(tabulate(I64, NUMBERS(o), apply(OP_FLOOR, source)), NUMBERS(o));
  Number pixel = add(below, sub(add(tap, 1), support));
  Number weight = filter_weight(r->filter, real(n, "cubic_coeff_a", -0.75), mul(sub(wide(pixel), source), shrink));
  if (excludes_outside) weight = choose(lies_within(pixel, a->input), weight, 0);
  if (excludes_outside || is_stretched) {
    Number total = AT(reduce(F64, NUMBERS(o), SCALAR_ADD, NUMBERS(tap), weight), o);
    weight = divide(weight, choose(equal(total, 0), 1, total));
  }
  weight = AT(tabulate(element, NUMBERS(tap, o), weight), tap, o);
  Number value = convert(element, at(x, numbers_with(i, dim, clamp(pixel, 0, sub(a->input, 1)))));
  return reduce(element, i, SCALAR_ADD, NUMBERS(tap), mul(value, weight));
}

static Tensor *resize(Resizing *r, int scales_position) {
  const OnnxNode *n = r->n;
  Tensor *given = ranked_input(n, 0, 1, MAX_RANK - 1), *x = given;
  read_axes(r, x, scales_position);
  Numbers i = NO_NUMBERS;
  for (int dim = 0; dim < rank(x); dim++) numbers_push(&i, loop_over(r->axes[dim].output));
  Numbers read = i;
  Number is_inside = number_integer(n->t, BOOL, 1);
  for (int dim = rank(x) - 1; dim >= 0; dim--) {
    const ResizeAxis *a = &r->axes[dim];
    Number o = i.items[dim];
    if (is_unchanged(r, a)) continue;
    require(either(less(0, a->input), equal(a->output, 0)), "cannot stretch dimension %d, which is empty", dim);
    if (r->filter == NEAREST)
      read.items[dim] = nearest_pixel(r, a, o);
    else
      x = resize_axis(r, x, dim, interpolated_as(given->element));
    if (!is_cropped(a)) continue;
    Number source = wide(convert(F32, source_of(r, a, o)));
    is_inside =
        both(is_inside,
             AT(tabulate(BOOL, NUMBERS(o), both(at_most(0, source), at_most(source, wide(sub(a->input, 1))))), o));
  }
  if (number_is(is_inside, true) && r->filter != NEAREST && x->element == given->element) return x;
  Number beyond = convert(computed(x), number_real(n->t, F64, real(n, "extrapolation_value", 0)));
  return tabulate(given->element, i, rounded_for(given->element, choose(is_inside, at(x, read), beyond)));
}

static Tensor *import_resize(OnnxNode *n) {
  Resizing r = {.n = n,
                .filter = choice(n, "mode", "nearest linear cubic"),
                .transform = choice(
                    n, "coordinate_transformation_mode",
                    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize "
                    "tf_half_pixel_for_nn"),
                .rounding = choice(n, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil")};
  return resize(&r, 2);
}

// `Resize` of opset 10 has this meaning too.
static Tensor *import_upsample(OnnxNode *n) {
  return resize(&(Resizing){.n = n, .filter = choice(n, "mode", "nearest linear"), ASYMMETRIC, TOWARD_DETAIL}, 1);
}

// Grids

static Tensor *import_grid_sample(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 3, 6), *grid = ranked_floats(n, 1, rank(x), rank(x));
  int axes = rank(x) - 2;
  require_shape(grid, numbers_with(numbers_with(grid->shape, 0, size(x, 0)), axes + 1, number_index(n->t, axes)),
                "the grid");
  int mode = choice(n, "mode", n->opset < 20 ? "bilinear nearest bicubic" : "linear nearest cubic");
  InterpolationFilter filter = (InterpolationFilter[]){LINEAR, NEAREST, CUBIC}[mode];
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

static Tensor *import_affine_grid(OnnxNode *n) {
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

// Regions of interest

// A region that is given by mistake as huge must not take for ever.
enum { MAX_BIN_SAMPLES = 4096 };

// One axis of a region of `RoiAlign`: the loops over its bins and their samples, and the two pixels around a sample.
typedef struct {
  Number bin, sample;
  Number pixels[2], weights[2];
} BinSamples;

static BinSamples samples_along(const OnnxNode *n, Tensor *x, Number region, int axis, Number bins) {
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
  BinSamples s = {.bin = loop_over(bins), .sample = loop_over(count)};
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
static Tensor *align_region(const OnnxNode *n, Tensor *x, Number region, Numbers bins) {
  ScalarOperator op = choice(n, "mode", "avg max") ? SCALAR_MAX : SCALAR_ADD;
  BinSamples down = samples_along(n, x, region, 0, bins.items[0]),
             across = samples_along(n, x, region, 1, bins.items[1]);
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
                  choose(equal(count, 0), 0, op == SCALAR_ADD ? divide(total, convert(computed(x), count)) : total));
}

static Tensor *pool_region(const OnnxNode *n, Tensor *x, Number region, Numbers bins) {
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
      reduce(computed(x), loops, SCALAR_MAX, taps, choose(is_inside, at(x, read), number_lowest(n->t, computed(x))));
  return tabulate(x->element, loops, choose(has_pixels, at(tops, loops), 0));
}

// The size of a region decides the extents of loops, so the regions are taken one at a time.
static Tensor *each_region(const OnnxNode *n, int columns, Numbers bins,
                           Tensor *(*pool)(const OnnxNode *, Tensor *, Number region, Numbers bins)) {
  Tensor *x = ranked_floats(n, 0, 4, 4), *regions = ranked_input(n, 1, 2, 2);
  optional_like(n, 1, x, NUMBERS(size(regions, 0), number_index(n->t, columns)), "the regions");
  require(less(0, minimum(size(x, 2), size(x, 3))), "cannot sample an empty image");
  Tensor *y = tensor_empty(n->t, x->element, numbers_after(size(regions, 0), size(x, 1), bins));
  TensorLoop loop = {.carried = &y, .count = 1};
  repeat_begin(&loop, size(regions, 0));
  y = tensor_put(y, 0, loop.index, pool(n, x, loop.index, bins));
  repeat_end(&loop);
  return y;
}

static Tensor *import_roi_align(OnnxNode *n) {
  require_shape(input(n, 2), NUMBERS(size(ranked_input(n, 1, 2, 2), 0)), "the batch indices");
  Number height = number_index(n->t, positive_integer(n, "output_height", 1));
  return each_region(n, 4, NUMBERS(height, number_index(n->t, positive_integer(n, "output_width", 1))), align_region);
}

static Tensor *import_max_roi_pool(OnnxNode *n) {
  IntegerList bins = integers(n, "pooled_shape");
  if (bins.count != 2 || bins.items[0] < 1 || bins.items[1] < 1)
    refuse(n->t, "needs two positive sizes in 'pooled_shape'");
  return each_region(n, 5, NUMBERS(number_index(n->t, bins.items[0]), number_index(n->t, bins.items[1])), pool_region);
}

#define ALIGN "mode output_height output_width sampling_ratio spatial_scale"

#define RESIZE "coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value mode nearest_mode"

const OnnxOp onnx_sampling_ops[] = {
    {"GridSample", 16, import_grid_sample, .inputs = {2, 2}, .attributes = "align_corners mode padding_mode"},
    {"AffineGrid", 20, import_affine_grid, .inputs = {2, 2}, .attributes = "align_corners"},
    {"RoiAlign", 10, import_roi_align, .inputs = {3, 3}, .attributes = ALIGN},
    {"RoiAlign", 16, import_roi_align, .inputs = {3, 3}, .attributes = ALIGN " coordinate_transformation_mode"},
    {"MaxRoiPool", 1, import_max_roi_pool, .inputs = {2, 2}, .attributes = "pooled_shape spatial_scale"},

    {"Upsample", 9, import_upsample, .inputs = {2, 2}, .attributes = "mode"},
    {"Resize", 10, import_upsample, .inputs = {2, 2}, .attributes = "mode"},
    {"Resize", 11, import_resize, .inputs = {1, 4}, .attributes = RESIZE},
    {"Resize", 18, import_resize, .inputs = {1, 4}, .attributes = RESIZE " antialias axes keep_aspect_ratio_policy"},
    {0},
};
