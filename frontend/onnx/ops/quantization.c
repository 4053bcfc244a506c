// Quantised tensors, in which the integer `q` stands for  (q - zero) · scale.  A product subtracts the zeros from its
// factors, sums exactly in 32 bits, and applies the scales last.
#include "frontend/onnx/ops/internal.h"

// Rounds `steps`, adds `zero`, and saturates to an integer of at most 16 bits. Adding 1.5 · 2²³ rounds a small `f32` to
// the nearest even integer, and leaves that integer in the low bits. The bounds are plain choices, which give a NaN the
// least code. Together that is half the instructions of a rounding and a saturating cast.
static Number quantized(Element element, Number steps, Number zero) {
  TensorBuilder *t = number_builder(steps);
  Element real = number_element(steps), whole = real == F64 ? I64 : I32;
  int64_t count = INT64_C(1) << elements[element].bits, least = elements[element].is_unsigned ? 0 : -count / 2;
  zero = zero ? convert(whole, zero) : number_integer(t, whole, 0);
  Number low = convert(real, sub(least, zero)), high = add(low, count - 1);
  steps = choose(less(low, steps), steps, low);
  steps = choose(less(steps, high), steps, high);
  return convert(element, add(reinterpret(whole, add(steps, real == F64 ? 0x1.8p52 : 0x1.8p23)), zero));
}

Number dequantized(Number q, Number zero, Number scale) {
  Number steps = zero ? sub(convert(I32, q), convert(I32, zero)) : convert(I32, q);
  return mul(convert(number_element(scale), steps), scale);
}

Tensor *narrow_input(const OnnxNode *n, int position, int most_bits) {
  Tensor *x = input(n, position);
  if (elements[x->element].is_float || x->element == BOOL || elements[x->element].bits > most_bits)
    refuse(n->t, "needs integers of at most %d bits as input %d, but has %s", most_bits, position, tensor_spelling(x));
  return x;
}

// Returns null if the zero point is left out or is all zeros, as it is for symmetric weights. Those then stay bytes.
static Tensor *zero_input(const OnnxNode *n, int position) {
  Tensor *zero = optional_input(n, position);
  if (!zero || !is_constant(zero)) return zero;
  for (int64_t i = 0; i < (zero->fill ? 1 : tensor_count(zero)); i++)
    if (!number_is(tensor_entry(zero, i), 0)) return zero;
  return NULL;
}

// The scale or the zero that serves the element at `loops`. There is one for the tensor, for each slice along an axis,
// or for each block along it.
static Number parameter_at(const OnnxNode *n, int position, Numbers loops) {
  Tensor *parameter = position == 1 ? input(n, position) : zero_input(n, position);
  const char *name = position == 1 ? "the scale" : "the zero point";
  if (!parameter) return NULL;
  if (tensor_count(parameter) == 1 && rank(parameter) <= 1) return tensor_only(parameter);
  int axis = axis_attribute(n, 1, loops.count);
  Number along = loops.items[axis];
  if (!integer(n, "block_size", 0)) {
    require_shape(parameter, NUMBERS(loop_extent(along)), name);
    return AT(parameter, along);
  }
  Number block = number_index(n->t, positive_integer(n, "block_size", 0));
  require_shape(parameter, numbers_with(input(n, 0)->shape, axis, divide_up(loop_extent(along), block)), name);
  return at(parameter, numbers_with(loops, axis, divide(along, block)));
}

// Rounds `x` to `element`, and returns it in the type that is computed with.
static Number in_precision(Element element, Number x) {
  return convert(elements[element].computed, convert(element, x));
}

Tensor *import_quantize(OnnxNode *n) {
  Tensor *x = input(n, 0), *scale = input(n, 1), *zero = optional_input(n, 2) ? narrow_input(n, 2, 16) : NULL;
  Element element = element_attribute(n, "output_dtype", zero ? zero->element : U8);
  if (zero ? element != zero->element : elements[element].is_float || elements[element].bits > 16 || element == BOOL)
    refuse(n->t, "cannot give %s", elements[element].name);
  Element precision = element_attribute(n, "precision", elements[scale->element].is_float ? scale->element : F64);
  if (!elements[precision].is_float) refuse(n->t, "cannot divide in %s", elements[precision].name);
  Numbers i = loops_over(x->shape);
  Number steps = divide(in_precision(precision, at(x, i)), in_precision(precision, parameter_at(n, 1, i)));
  return tabulate(element, i, quantized(element, in_precision(precision, steps), parameter_at(n, 2, i)));
}

Tensor *import_dequantize(OnnxNode *n) {
  Tensor *x = narrow_input(n, 0, 32), *scale = float_input(n, 1);
  if (optional_input(n, 2)) check_same_element(x, input(n, 2));
  Element element = element_attribute(n, "output_dtype", scale->element);
  if (!elements[element].is_float) refuse(n->t, "cannot give %s", elements[element].name);
  Numbers i = loops_over(x->shape);
  return tabulate(element, i,
                  dequantized(at(x, i), parameter_at(n, 2, i), in_precision(element, parameter_at(n, 1, i))));
}

QuantizedTensor quantize_dynamically(Tensor *x) {
  Numbers i = loops_over(x->shape);
  Number least = accumulator_from(zero_of(x)), most = accumulator_from(zero_of(x));
  TensorFold ends[] = {{.accumulator = least, .next = minimum(least, at(x, i))},
                       {.accumulator = most, .next = maximum(most, at(x, i))}};
  fold(NO_NUMBERS, i, ends, 2);
  least = tensor_only(ends[0].result);
  most = tensor_only(ends[1].result);
  QuantizedTensor q = {.scale =
                           tabulate(F32, NO_NUMBERS, choose(equal(least, most), 1, divide(sub(most, least), 255)))};
  Number scale = tensor_only(q.scale);
  q.zero = tabulate(U8, NO_NUMBERS, quantized(U8, minus(divide(least, scale)), NULL));
  q.values = tabulate(U8, i, quantized(U8, divide(at(x, i), scale), tensor_only(q.zero)));
  return q;
}

static Tensor *import_dynamic_quantize(OnnxNode *n) {
  QuantizedTensor q = quantize_dynamically(tensor_convert(F32, float_input(n, 0)));
  set_output(n, 1, q.scale);
  set_output(n, 2, q.zero);
  return q.values;
}

QuantizedTensor quantized_input(const OnnxNode *n, int values, int scale, int zero) {
  QuantizedTensor q = {narrow_input(n, values, 8), scale ? float_input(n, scale) : NULL, zero_input(n, zero)};
  if (optional_input(n, zero)) check_same_element(q.values, input(n, zero));
  return q;
}

// The scale or the zero of one factor, at `loops`. A vector for the left factor runs along the rows. No parameter may
// change along the sum.
static Number product_parameter(Tensor *parameter, Numbers loops, bool is_left) {
  if (tensor_count(parameter) == 1) return tensor_only(parameter);
  if (is_left && rank(parameter) == 1)
    parameter = tensor_reshape(parameter, NUMBERS(size(parameter, 0), number_index(parameter->t, 1)));
  if (rank(parameter) > 1)
    require(equal(size(parameter, is_left ? -1 : -2), 1), "has {0} scales or zero points along its sum");
  return at_broadcast(parameter, loops);
}

// The difference of two bytes needs 16 bits.
static Tensor *less_zero(Tensor *values, Numbers loops, Number zero) {
  return tabulate(I16, loops, sub(convert(I16, at(values, loops)), convert(I16, zero)));
}

static Tensor *integer_product(QuantizedTensor a, QuantizedTensor b) {
  Numbers i = loops_over(a.values->shape), j = loops_over(b.values->shape);
  Tensor *left = a.zero ? less_zero(a.values, i, product_parameter(a.zero, i, true)) : a.values;
  return matrix_product(I32, left, b.zero ? less_zero(b.values, j, product_parameter(b.zero, j, false)) : b.values);
}

Tensor *scaled_product(QuantizedTensor a, QuantizedTensor b, Tensor *bias) {
  Tensor *sums = integer_product(a, b);
  Numbers i = loops_over(sums->shape);
  Number left = product_parameter(a.scale, i, true), scale = mul(left, product_parameter(b.scale, i, false));
  Number sum = bias ? add(at(sums, i), at_broadcast(bias, i)) : at(sums, i);
  return tabulate(F32, i, dequantized(sum, NULL, convert(F32, scale)));
}

static Number output_scale(const OnnxNode *n, int position) {
  return convert(F32, tensor_only(float_input(n, position)));
}

// The output's zero point decides its element, if it has one.
static Tensor *round_output(const OnnxNode *n, Numbers loops, Number steps, int zero_position, Element element) {
  Tensor *zero = optional_input(n, zero_position) ? narrow_input(n, zero_position, 8) : NULL;
  if (zero) element = zero->element;
  return tabulate(element, loops, quantized(element, steps, zero ? tensor_only(zero) : NULL));
}

Tensor *quantize_output(const OnnxNode *n, Tensor *x, int scale_position, Element element) {
  Numbers i = loops_over(x->shape);
  Number value = at(x, i);
  return round_output(n, i, divide(value, output_scale(n, scale_position)), scale_position + 1, element);
}

static Tensor *import_matmul_integer(OnnxNode *n) {
  QuantizedTensor a = quantized_input(n, 0, 0, 2);
  return integer_product(a, quantized_input(n, 1, 0, 3));
}

static Tensor *import_qlinear_matmul(OnnxNode *n) {
  QuantizedTensor a = quantized_input(n, 0, 1, 2), b = quantized_input(n, 3, 4, 5);
  return quantize_output(n, scaled_product(a, b, NULL), 6, a.values->element);
}

// The scale or the zero for `channel`, from a tensor that has an entry for each channel, or one for all.
static Number channel_parameter(Tensor *parameter, Number channel, const char *name) {
  if (tensor_count(parameter) == 1) return tensor_only(parameter);
  require_shape(parameter, NUMBERS(loop_extent(channel)), name);
  return AT(parameter, channel);
}

static Tensor *integer_convolution(const OnnxNode *n, QuantizedTensor image, QuantizedTensor filter) {
  Numbers i = loops_over(image.values->shape), j = loops_over(filter.values->shape);
  Tensor *x = image.zero ? less_zero(image.values, i, tensor_only(image.zero)) : image.values, *weights = filter.values;
  if (filter.zero && j.count)
    weights = less_zero(weights, j, channel_parameter(filter.zero, j.items[0], "the filter's zero point"));
  return convolve(n, I32, x, weights);
}

static Tensor *import_conv_integer(OnnxNode *n) {
  QuantizedTensor image = quantized_input(n, 0, 0, 2);
  return integer_convolution(n, image, quantized_input(n, 1, 0, 3));
}

static Tensor *import_qlinear_conv(OnnxNode *n) {
  QuantizedTensor image = quantized_input(n, 0, 1, 2), filter = quantized_input(n, 3, 4, 5);
  Tensor *sums = integer_convolution(n, image, filter),
         *bias = optional_like(n, 8, sums, NUMBERS(size(sums, 1)), "the bias");
  Numbers i = loops_over(sums->shape);
  Number own = channel_parameter(filter.scale, i.items[1], "the filter's scale");
  Number scale = mul(convert(F32, tensor_only(image.scale)), convert(F32, own));
  Number sum = bias ? add(at(sums, i), AT(bias, i.items[1])) : at(sums, i);
  // The scales are combined first, as in the standard's reference, so that no element is divided.
  return round_output(n, i, dequantized(sum, NULL, divide(scale, output_scale(n, 6))), 7, image.values->element);
}

#define CONV "auto_pad dilations group kernel_shape pads strides"

// `saturate` concerns only floats of 8 bits, which are refused.
const OnnxOp onnx_quantization_ops[] = {
    {"QuantizeLinear", 10, import_quantize, .inputs = {2, 3}},
    {"QuantizeLinear", 13, import_quantize, .inputs = {2, 3}, .attributes = "axis"},
    {"QuantizeLinear", 19, import_quantize, .inputs = {2, 3}, .attributes = "axis saturate"},
    {"QuantizeLinear", 21, import_quantize, .inputs = {2, 3}, .attributes = "axis saturate block_size output_dtype"},
    {"QuantizeLinear", 23, import_quantize, .inputs = {2, 3},
     .attributes = "axis saturate block_size output_dtype precision"},
    {"DequantizeLinear", 10, import_dequantize, .inputs = {2, 3}},
    {"DequantizeLinear", 13, import_dequantize, .inputs = {2, 3}, .attributes = "axis"},
    {"DequantizeLinear", 21, import_dequantize, .inputs = {2, 3}, .attributes = "axis block_size"},
    {"DequantizeLinear", 23, import_dequantize, .inputs = {2, 3}, .attributes = "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", 11, import_dynamic_quantize, .inputs = {1, 1}, .more_outputs = 2},
    {"MatMulInteger", 10, import_matmul_integer, .inputs = {2, 4}},
    {"QLinearMatMul", 10, import_qlinear_matmul, .inputs = {8, 8}},
    {"ConvInteger", 10, import_conv_integer, .inputs = {2, 4}, .attributes = CONV},
    {"QLinearConv", 10, import_qlinear_conv, .inputs = {8, 9}, .attributes = CONV},
    {0},
};
