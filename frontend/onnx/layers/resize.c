// `Resize` and `Upsample`. Each axis has tables of which pixels an output reads, and with what weights. They depend on
// sizes alone, so most models compute them once. The filters are separable, so the axes are resized one after another.
#include "frontend/onnx/layers/interpolation.h"

typedef enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, CROP, HALF_PIXEL_FOR_NN } Transform;
typedef enum { HALF_DOWN, HALF_UP, DOWN, UP, TOWARD_DETAIL } Rounding;

// The scale is a fraction, which keeps a ratio of sizes exact. All but the two sizes are F64.
typedef struct {
  Number input, output;
  Number numerator, denominator;
  Number start, end; // Of the crop, from 0 to 1.
} Axis;

typedef struct {
  const Node *n;
  Filter filter;
  Transform transform;
  Rounding rounding;
  bool has_scales;
  Axis axes[MAX_RANK];
} Resize;

static Number wide(Number x) { return convert(F64, x); }

// An empty tensor also stands for an input that is left out.
static Tensor *list_input(const Node *n, int position, int count, const char *name) {
  Tensor *x = optional_input(n, position);
  if (!x || !tensor_count(x)) return NULL;
  Numbers shape = NUMBERS(number_index(n->t, count));
  require_shape(x, shape, name);
  return tensor_reshape(x, shape);
}

static void set_scale(Axis *a, Number scale) {
  require(both(less(0, scale), less(scale, 0x1p31)), "needs positive scales below 2^31");
  double known;
  bool is_whole = number_as_real(scale, &known) && known == (double)(int64_t)known;
  a->numerator = wide(scale);
  a->output =
      is_whole ? mul(a->input, (int64_t)known) : convert(INDEX, mul(convert(F32, a->input), convert(F32, scale)));
}

// The least or the greatest scale serves all axes.
static void keep_aspect_ratio(Resize *r, const int *dims, int count, bool takes_least) {
  Axis common = r->axes[dims[0]];
  for (int i = 1; i < count; i++) {
    const Axis *a = &r->axes[dims[i]];
    Number is_less = less(mul(a->numerator, common.denominator), mul(common.numerator, a->denominator));
    Number replaces = takes_least ? is_less : inverse(is_less);
    common.numerator = choose(replaces, a->numerator, common.numerator);
    common.denominator = choose(replaces, a->denominator, common.denominator);
  }
  for (int i = 0; i < count; i++) {
    Axis *a = &r->axes[dims[i]];
    a->numerator = common.numerator;
    a->denominator = common.denominator;
    a->output = convert(INDEX, add(divide(mul(wide(a->input), a->numerator), a->denominator), 0.5));
  }
}

static void read_axes(Resize *r, const Tensor *x, int scales_position) {
  const Node *n = r->n;
  Number one = number_real(n->t, F64, 1);
  for (int dim = 0; dim < rank(x); dim++) r->axes[dim] = (Axis){size(x, dim), size(x, dim), one, one, NULL, NULL};
  Integers named = integers(n, "axes");
  checked_axes(n, named, rank(x));
  int count = named.count ? named.count : rank(x), dims[MAX_RANK] = {0};
  if (count > rank(x)) refuse(n->t, "names an axis twice");
  Tensor *scales = list_input(n, scales_position, count, "the scales"), *sizes = list_input(n, 3, count, "the sizes");
  Tensor *crop = r->transform == CROP ? list_input(n, 1, 2 * count, "the region") : NULL;
  if (!scales == !sizes) refuse(n->t, "needs either scales or sizes");
  r->has_scales = scales;
  for (int i = 0; i < count; i++) {
    Axis *a = &r->axes[dims[i] = named.count ? checked_axis(n, named.items[i], rank(x)) : i];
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

static bool is_cropped(const Axis *a) { return a->start && !(number_is(a->start, 0) && number_is(a->end, 1)); }

static bool is_unchanged(const Resize *r, const Axis *a) {
  bool has_scale_of_one =
      a->numerator == a->denominator || (!r->has_scales && !has_attribute(r->n, "keep_aspect_ratio_policy"));
  return known_equal(a->input, a->output) && has_scale_of_one && !is_cropped(a) && r->transform != HALF_PIXEL_FOR_NN;
}

// Where output `o` lies in the input.
static Number source_of(const Resize *r, const Axis *a, Number o) {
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

static Number nearest_pixel(const Resize *r, const Axis *a, Number o) {
  double scale;
  bool takes_whole_pixels = r->transform == ASYMMETRIC ? r->rounding == DOWN || r->rounding == TOWARD_DETAIL
                                                       : r->transform <= PYTORCH && r->rounding <= HALF_UP;
  if (takes_whole_pixels && number_as_real(divide(a->numerator, a->denominator), &scale) && scale >= 1 &&
      scale < 0x1p31 && scale == (double)(int64_t)scale)
    return divide(o, (int64_t)scale);
  // A scale has the precision of an `f32`, so a place that near to a tie is one.
  Number x = r->has_scales ? wide(convert(F32, source_of(r, a, o))) : source_of(r, a, o);
  Number down = apply(OP_FLOOR, r->rounding == HALF_UP ? add(x, 0.5) : x);
  Number up = apply(OP_CEIL, r->rounding == HALF_DOWN ? sub(x, 0.5) : x);
  Number whole = r->rounding == TOWARD_DETAIL                    ? choose(less(a->numerator, 1), up, down)
                 : r->rounding == HALF_DOWN || r->rounding == UP ? up
                                                                 : down;
  return clamp(index_at(tabulate(I64, NUMBERS(o), whole), NUMBERS(o)), 0, sub(a->input, 1));
}

// Against aliasing, the filter is stretched by as much as the axis shrinks.
static Tensor *resize_axis(const Resize *r, Tensor *x, int dim, Element element) {
  const Node *n = r->n;
  const Axis *a = &r->axes[dim];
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
    Number total = AT(reduce(F64, NUMBERS(o), ADD, NUMBERS(tap), weight), o);
    weight = divide(weight, choose(equal(total, 0), 1, total));
  }
  weight = AT(tabulate(element, NUMBERS(tap, o), weight), tap, o);
  Number value = convert(element, at(x, numbers_with(i, dim, clamp(pixel, 0, sub(a->input, 1)))));
  return reduce(element, i, ADD, NUMBERS(tap), mul(value, weight));
}

static Tensor *resize(Resize *r, int scales_position) {
  const Node *n = r->n;
  Tensor *given = ranked_input(n, 0, 1, MAX_RANK - 1), *x = given;
  read_axes(r, x, scales_position);
  Numbers i = NO_NUMBERS;
  for (int dim = 0; dim < rank(x); dim++) numbers_push(&i, loop_over(r->axes[dim].output));
  Numbers read = i;
  Number is_inside = number_integer(n->t, BOOL, 1);
  for (int dim = rank(x) - 1; dim >= 0; dim--) {
    const Axis *a = &r->axes[dim];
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

static Tensor *import_resize(Node *n) {
  Resize r = {.n = n,
              .filter = choice(n, "mode", "nearest linear cubic"),
              .transform = choice(
                  n, "coordinate_transformation_mode",
                  "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize "
                  "tf_half_pixel_for_nn"),
              .rounding = choice(n, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil")};
  return resize(&r, 2);
}

// Also the first `Resize`.
static Tensor *import_upsample(Node *n) {
  return resize(&(Resize){.n = n, .filter = choice(n, "mode", "nearest linear"), ASYMMETRIC, TOWARD_DETAIL}, 1);
}

#define RESIZE "coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value mode nearest_mode"

const OnnxOp onnx_resize_ops[] = {
    {"Upsample", 9, import_upsample, .inputs = {2, 2}, .attributes = "mode"},
    {"Resize", 10, import_upsample, .inputs = {2, 2}, .attributes = "mode"},
    {"Resize", 11, import_resize, .inputs = {1, 4}, .attributes = RESIZE},
    {"Resize", 18, import_resize, .inputs = {1, 4}, .attributes = RESIZE " antialias axes keep_aspect_ratio_policy"},
    {0},
};
