// Fourier transforms, and the windows and filters that go with them. A transform takes time  n log n  for every length.
// A known length with small factors is split by them, and any other becomes a convolution (Bluestein) whose length is a
// power of two.
#include "frontend/onnx/ops/internal.h"

#include <math.h>

// Small factors share one pass, up to USUAL_RADIX. A pass for a prime up to MOST_RADIX is still cheaper than a
// convolution.
enum { USUAL_RADIX = 8, MOST_RADIX = 61 };

typedef struct {
  Number re, im;
} ComplexNumber;

// The real and the imaginary parts, each `[row, sample]`.
typedef struct {
  Tensor *parts[2];
} SplitSignal;

static ComplexNumber signal_at(SplitSignal s, Numbers subscripts) {
  Number re = at(s.parts[0], subscripts);
  return (ComplexNumber){re, at(s.parts[1], subscripts)};
}

static SplitSignal signal_of(Element element, Numbers loops, ComplexNumber z) {
  Tensor *re = tabulate(element, loops, z.re);
  return (SplitSignal){{re, tabulate(element, loops, z.im)}};
}

static SplitSignal reshaped(SplitSignal s, Numbers shape) {
  for (int i = 0; i < 2; i++) s.parts[i] = tensor_reshape(s.parts[i], shape);
  return s;
}

// Swapping the parts before and after a transform inverts it, but for the division by its length.
static SplitSignal swapped(SplitSignal s) { return (SplitSignal){{s.parts[1], s.parts[0]}}; }

static ComplexNumber times(ComplexNumber a, ComplexNumber b) {
  return (ComplexNumber){sub(mul(a.re, b.re), mul(a.im, b.im)), add(mul(a.re, b.im), mul(a.im, b.re))};
}

// A table of  exp(-2πi · steps / period).
static ComplexNumber roots(Element element, Numbers loops, Number steps, Number period) {
  Number angle = divide(mul(convert(F64, modulo(steps, period)), -2 * M_PI), convert(F64, period));
  return signal_at(signal_of(element, loops, (ComplexNumber){apply(OP_COS, angle), apply(OP_SIN, angle)}), loops);
}

// Stockham's pass. Each row holds interleaved transforms of `length`; `radix` of them become one, and `left` remain.
static SplitSignal merge(SplitSignal s, Number radix, Number left, Number length) {
  Numbers shape = s.parts[0]->shape;
  Number row = loop_over(shape.items[0]), j = loop_over(left), p = loop_over(radix), k = loop_over(length),
         q = loop_over(radix);
  ComplexNumber twiddle =
      roots(s.parts[0]->element, NUMBERS(q, p, k), mul(q, add(mul(p, length), k)), mul(radix, length));
  ComplexNumber term =
      times(signal_at(reshaped(s, NUMBERS(shape.items[0], radix, left, length)), NUMBERS(row, q, j, k)), twiddle);
  for (int i = 0; i < 2; i++)
    s.parts[i] = reduce(s.parts[i]->element, NUMBERS(row, j, p, k), SCALAR_ADD, NUMBERS(q), i ? term.im : term.re);
  return reshaped(s, shape);
}

// The radix of the next pass, or 0 if `count` has no small factor.
static int64_t next_radix(int64_t count) {
  for (int64_t radix = USUAL_RADIX; radix > 1; radix--)
    if (count % radix == 0) return radix;
  for (int64_t radix = USUAL_RADIX + 1; radix <= MOST_RADIX; radix++)
    if (count % radix == 0) return radix;
  return 0;
}

static bool has_small_factors(Number length) {
  int64_t count;
  if (!number_as_integer(length, &count)) return false;
  while (count > 1 && next_radix(count)) count /= next_radix(count);
  return count <= 1;
}

static Number power_of_two(Number exponent) { return convert(INDEX, apply2(OP_SHLI, 1, convert(I64, exponent))); }
// The exponent of the least power of two that is at least `count`.
static Number exponent_above(Number count) {
  return convert(INDEX, sub(64, apply(OP_CTLZ, convert(I64, sub(count, 1)))));
}

// Transforms each row. The length has small factors; if it is not known, it is a power of two.
static SplitSignal split_transform(SplitSignal s) {
  TensorBuilder *t = s.parts[0]->t;
  Number length = size(s.parts[0], 1);
  int64_t count;
  if (number_as_integer(length, &count)) {
    for (int64_t left = count, radix; left > 1; left /= radix) {
      radix = next_radix(left);
      s = merge(s, number_index(t, radix), number_index(t, left / radix), number_index(t, count / left));
    }
    return s;
  }
  Number passes = exponent_above(length);
  TensorLoop loop = {.carried = s.parts, .count = 2};
  repeat_begin(&loop, passes);
  s = merge(s, number_index(t, 2), power_of_two(sub(sub(passes, 1), loop.index)), power_of_two(loop.index));
  repeat_end(&loop);
  return s;
}

// Bluestein's algorithm:
//   X[k] = c[k] · Σ_t (x[t]·c[t]) · conj c[k - t],   where c[k] = exp(-πi·k²/n)
static SplitSignal convolving_transform(SplitSignal s) {
  Element element = s.parts[0]->element;
  Number length = size(s.parts[0], 1), padded = power_of_two(exponent_above(sub(mul(length, 2), 1)));
  Number row = loop_over(size(s.parts[0], 0)), k = loop_over(length), t = loop_over(padded);
  Number only = loop_over(number_index(s.parts[0]->t, 1)), none = number_index(s.parts[0]->t, 0);
  ComplexNumber chirp = roots(element, NUMBERS(k), square(k), mul(length, 2));
  SplitSignal data = signal_of(element, NUMBERS(row, k), times(signal_at(s, NUMBERS(row, k)), chirp));
  for (int i = 0; i < 2; i++)
    data.parts[i] =
        tensor_pad(data.parts[i], NUMBERS(none, none), NUMBERS(none, sub(padded, length)), zero_of(s.parts[0]));
  ComplexNumber wrapped_chirp = roots(element, NUMBERS(t), minus(square(minimum(t, sub(padded, t)))), mul(length, 2));
  SplitSignal filter = split_transform(signal_of(element, NUMBERS(only, t), wrapped_chirp));
  ComplexNumber spectrum = signal_at(split_transform(data), NUMBERS(row, t));
  SplitSignal product = signal_of(element, NUMBERS(row, t), times(spectrum, signal_at(filter, NUMBERS(none, t))));
  ComplexNumber z = times(signal_at(swapped(split_transform(swapped(product))), NUMBERS(row, k)), chirp);
  return signal_of(element, NUMBERS(row, k),
                   (ComplexNumber){divide(z.re, convert(element, padded)), divide(z.im, convert(element, padded))});
}

// Transforms `z` along the last of `loops`. The result has the shape of the loops.
static SplitSignal transform(Element element, Numbers loops, ComplexNumber z) {
  SplitSignal s = signal_of(element, loops, z);
  Numbers shape = s.parts[0]->shape;
  Number length = shape.items[shape.count - 1];
  require(less(0, length), "needs a positive length, but has {1}");
  require(at_most(length, INT32_MAX), "has the length {0}, but the limit is {1}");
  s = reshaped(s, NUMBERS(numbers_product(s.parts[0]->t, numbers_without(shape, shape.count - 1)), length));
  return reshaped(has_small_factors(length) ? split_transform(s) : convolving_transform(s), shape);
}

// The last dimension of `x` holds a real number, or the two parts of a complex one. Samples past the end are 0.
static ComplexNumber sample_at(Tensor *x, Numbers subscripts) {
  require(either(equal(size(x, -1), 1), equal(size(x, -1), 2)), "needs a last dimension of size 1 or 2");
  Number parts[2];
  for (int i = 0; i < 2; i++) parts[i] = at_or(x, numbers_join(subscripts, NUMBERS(number_index(x->t, i))), zero_of(x));
  return (ComplexNumber){parts[0], parts[1]};
}

static Tensor *interleaved(const Tensor *model, Numbers loops, ComplexNumber z, int parts) {
  Number part = loop_over(number_index(model->t, parts));
  return tabulate(model->element, numbers_join(loops, NUMBERS(part)), choose(equal(part, 0), z.re, z.im));
}

static Number one_side(Number length) { return add(divide(length, 2), 1); }

static Tensor *import_dft(OnnxNode *n) {
  Tensor *x = ranked_floats(n, 0, 2, MAX_RANK);
  IntegerList given = optional_input(n, 2) ? constant_integers(n, 2) : (IntegerList){(int64_t[]){-2}, 1};
  if (given.count != 1) refuse(n->t, "needs one axis, but has %d", given.count);
  int axis = n->opset < 20 ? axis_attribute(n, 1, rank(x)) : checked_axis(n, given.items[0], rank(x));
  if (axis == rank(x) - 1) refuse(n->t, "cannot transform its last dimension");
  bool is_inverse = integer(n, "inverse", 0), is_one_sided = integer(n, "onesided", 0),
       gives_reals = is_inverse && is_one_sided;
  if (is_one_sided)
    require(equal(size(x, -1), 1 + is_inverse), "has a last dimension of {0}, but a one-sided one needs {1}");
  Number length = single_index(n, 1, gives_reals ? mul(sub(size(x, axis), 1), 2) : size(x, axis));
  Numbers rows = loops_over(numbers_without(numbers_without(x->shape, rank(x) - 1), axis));
  Number t = loop_over(length), k = loop_over(is_one_sided && !is_inverse ? one_side(length) : length);
  ComplexNumber z = sample_at(x, numbers_insert(rows, axis, gives_reals ? minimum(t, sub(length, t)) : t));
  if (gives_reals) z.im = choose(less(sub(length, t), t), minus(z.im), z.im);
  SplitSignal s = transform(computed(x), numbers_join(rows, NUMBERS(t)), is_inverse ? (ComplexNumber){z.im, z.re} : z);
  z = signal_at(s, numbers_join(rows, NUMBERS(k)));
  if (is_inverse)
    z = (ComplexNumber){divide(z.im, convert(computed(x), length)), divide(z.re, convert(computed(x), length))};
  return interleaved(x, numbers_insert(rows, axis, k), z, gives_reals ? 1 : 2);
}

static Tensor *import_stft(OnnxNode *n) {
  Tensor *x = ranked_floats(n, 0, 2, 3);
  // PyTorch leaves out the last dimension of a real signal.
  if (rank(x) == 2) x = tensor_reshape(x, numbers_join(x->shape, NUMBERS(number_index(n->t, 1))));
  Number step = single_index(n, 1, NULL);
  Number length = single_index(n, 3, optional_input(n, 2) ? size(ranked_input(n, 2, 1, 1), 0) : size(x, 1));
  Tensor *window = optional_like(n, 2, x, NUMBERS(length), "the window");
  require(less(0, step), "needs a positive step, but has {1}");
  require(at_most(length, size(x, 1)), "has frames of {0} samples, but only {1} samples");
  bool is_one_sided = integer(n, "onesided", 1);
  if (is_one_sided) require(equal(size(x, 2), 1), "needs a real signal to give one side of its transform");
  Number b = loop_over(size(x, 0)), frame = loop_over(add(divide(sub(size(x, 1), length), step), 1)),
         t = loop_over(length);
  ComplexNumber z = sample_at(x, NUMBERS(b, add(mul(frame, step), t)));
  if (window) z = (ComplexNumber){mul(z.re, AT(window, t)), mul(z.im, AT(window, t))};
  SplitSignal s = transform(computed(x), NUMBERS(b, frame, t), z);
  Numbers loops = NUMBERS(b, frame, loop_over(is_one_sided ? one_side(length) : length));
  return interleaved(x, loops, signal_at(s, loops), 2);
}

enum { HANN, HAMMING, BLACKMAN };

static Tensor *import_window(OnnxNode *n) {
  double terms[][3] = {[HANN] = {0.5, 0.5}, [HAMMING] = {25.0 / 46, 21.0 / 46}, [BLACKMAN] = {0.42, 0.5, 0.08}};
  if (n->opset >= 29) terms[HAMMING][0] = real(n, "alpha", 0.54F), terms[HAMMING][1] = real(n, "beta", 0.46F);
  const double *c = terms[n->op->variant];
  Number length = single_index(n, 0, NULL), i = loop_over(length);
  Number angle = divide(mul(convert(F64, i), 2 * M_PI), convert(F64, sub(length, !integer(n, "periodic", 1))));
  Number value = add(sub(c[0], mul(apply(OP_COS, angle), c[1])), mul(apply(OP_COS, mul(angle, 2)), c[2]));
  return tabulate(element_attribute(n, "output_datatype", F32), NUMBERS(i), value);
}

// Triangles whose corners lie at whole bins, evenly spaced in  log(1 + hertz / 700).
static Tensor *import_mel_weight_matrix(OnnxNode *n) {
  Number bands = single_index(n, 0, NULL), length = single_index(n, 1, NULL),
         rate = convert(F64, single_index(n, 2, NULL));
  Number mels[2], corners[3], bin = loop_over(one_side(length)), band = loop_over(bands), x = convert(F64, bin);
  for (int i = 0; i < 2; i++) mels[i] = apply(OP_LOG1P, divide(convert(F64, tensor_only(float_input(n, 3 + i))), 700));
  Number point = loop_over(add(bands, 2)), step = divide(sub(mels[1], mels[0]), convert(F64, loop_extent(point)));
  Number hertz = mul(apply(OP_EXPM1, add(mul(convert(F64, point), step), mels[0])), 700);
  Tensor *bins = tabulate(F64, NUMBERS(point), apply(OP_FLOOR, divide(mul(convert(F64, add(length, 1)), hertz), rate)));
  for (int i = 0; i < 3; i++) corners[i] = AT(bins, add(band, i));
  Number foot = choose(less(x, corners[1]), corners[0], corners[2]);
  Number slope = choose(equal(foot, corners[1]), 0, maximum(divide(sub(x, foot), sub(corners[1], foot)), 0));
  return tabulate(element_attribute(n, "output_datatype", F32), NUMBERS(bin, band),
                  choose(equal(x, corners[1]), 1, slope));
}

#define WINDOW "output_datatype periodic"

const OnnxOp onnx_signal_ops[] = {
    {"DFT", 17, import_dft, .inputs = {1, 2}, .attributes = "axis inverse onesided"},
    {"DFT", 20, import_dft, .inputs = {1, 3}, .attributes = "inverse onesided"},
    {"STFT", 17, import_stft, .inputs = {2, 4}, .attributes = "onesided"},
    {"HannWindow", 17, import_window, .inputs = {1, 1}, .attributes = WINDOW, HANN},
    {"HammingWindow", 17, import_window, .inputs = {1, 1}, .attributes = WINDOW, HAMMING},
    {"HammingWindow", 29, import_window, .inputs = {1, 1}, .attributes = WINDOW " alpha beta", HAMMING},
    {"BlackmanWindow", 17, import_window, .inputs = {1, 1}, .attributes = WINDOW, BLACKMAN},
    {"MelWeightMatrix", 17, import_mel_weight_matrix, .inputs = {5, 5}, .attributes = "output_datatype"},
    {0},
};
