// The ops of the domain `com.microsoft` that ONNX Runtime's quantisers write. Most dequantise their inputs, do what an
// op of the standard does, and quantise the result.
#include "frontend/onnx/layers/activations.h"
#include "frontend/onnx/layers/layers.h"

// From integers at `position`, and the scale and the zero after them.
static Tensor *dequantized_input(const Node *n, int position) {
  Quantized q = quantized_input(n, position, position + 1, position + 2);
  Numbers i = loops_over(q.values->shape);
  return tabulate(
      F32, i, dequantized(at(q.values, i), q.zero ? tensor_only(q.zero) : NULL, convert(F32, tensor_only(q.scale))));
}

static Tensor *import_binary(Node *n) {
  Tensor *a = dequantized_input(n, 0), *b = dequantized_input(n, 3);
  Numbers i = loops_over(shape_broadcast(a->shape, b->shape));
  Number value = number_operate(n->op->variant, OPERAND(at_broadcast(a, i)), OPERAND(at_broadcast(b, i)));
  return quantize_output(n, tabulate(F32, i, value), 6, input(n, 0)->element);
}

static Tensor *import_activation(Node *n) {
  Tensor *x = dequantized_input(n, 0);
  double alpha = real(n, "alpha", 0.01F);
  Activation f = activation_named(n, n->op->variant ? "LeakyRelu" : "Sigmoid", &(Reals){&alpha, 1}, &(Reals){0});
  Numbers i = loops_over(x->shape);
  return quantize_output(n, tabulate(F32, i, activate(f, at(x, i))), 3, input(n, 0)->element);
}

static Tensor *import_average_pool(Node *n) {
  Tensor *x = dequantized_input(n, 0);
  int last = rank(ranked_input(n, 0, 3, 5)) - 1, channels = integer(n, "channels_last", 0) ? last : 1;
  return quantize_output(n, move_dimension(average_pool(n, move_dimension(x, channels, 1)), 1, channels), 3,
                         input(n, 0)->element);
}

// The attribute `opset` says which `Softmax` it stands for.
static Tensor *import_softmax(Node *n) {
  Tensor *x = dequantized_input(n, 0);
  int axis = axis_attribute(n, -1, rank(x));
  uint32_t dims = required_integer(n, "opset") < 13 ? (1U << rank(x)) - (1U << axis) : 1U << axis;
  return quantize_output(n, softmax(x, dims), 3, input(n, 0)->element);
}

static Tensor *import_concat(Node *n) {
  int count = n->input_count / 3;
  Tensor **parts = ARENA_NEW(n->arena, Tensor *, count);
  for (int i = 0; i < count; i++) parts[i] = dequantized_input(n, 2 + 3 * i);
  int axis = checked_axis(n, required_integer(n, "axis"), rank(parts[0]));
  return quantize_output(n, tensor_concat(parts, count, axis), 0, input(n, 2)->element);
}

static Tensor *import_gemm(Node *n) {
  Quantized a = quantized_input(n, 0, 1, 2), b = quantized_input(n, 3, 4, 5);
  a.values = transposed_if(n, "transA", a.values);
  b.values = transposed_if(n, "transB", b.values);
  a.scale = tensor_scalar(F32, mul(convert(F32, tensor_only(a.scale)), real(n, "alpha", 1)));
  Tensor *y = scaled_product(a, b, optional_input(n, 6));
  return optional_input(n, 7) ? quantize_output(n, y, 7, a.values->element) : y;
}

static Tensor *import_integer_to_float(Node *n) {
  Quantized a = quantized_input(n, 0, 2, 4), b = quantized_input(n, 1, 3, 5);
  return plus(tensor_convert(a.scale->element, scaled_product(a, b, NULL)), optional_input(n, 6));
}

static Tensor *import_dynamic_product(Node *n) {
  Quantized a = quantize_dynamically(tensor_convert(F32, float_input(n, 0)));
  return plus(scaled_product(a, quantized_input(n, 1, 2, 3), NULL), optional_input(n, 4));
}

// Code `position` of a row of bytes, from the low bits up.
static Number packed_code(Tensor *bytes, Number row, Number position, int bits) {
  Number byte = convert(I32, AT(bytes, row, divide(position, 8 / bits)));
  return both(apply2(OP_SHRUI, byte, convert(I32, mul(modulo(position, 8 / bits), bits))), (1 << bits) - 1);
}

static Tensor *rows_of(Tensor *x, Number rows, Number columns) { return tensor_reshape(x, NUMBERS(rows, columns)); }

// Weights of a few bits, with a scale and a zero for each block of a column. `accuracy_level` only allows less
// accuracy.
static Tensor *import_matmul_n_bits(Node *n) {
  enum { X, CODES, SCALES, ZEROS, GROUPS, BIAS };
  int bits = (int)positive_integer(n, "bits", 4);
  if (bits > 8 || 8 % bits) refuse(n->t, "needs weights of 2, 4 or 8 bits, but has %d", bits);
  if (optional_input(n, GROUPS) || integer(n, "weight_prepacked", 0))
    refuse(n->t, "needs its weights in their plain order");
  Tensor *x = float_input(n, X), *zeros = optional_input(n, ZEROS);
  Number columns = number_index(n->t, positive_integer(n, "N", 0)),
         depth = number_index(n->t, positive_integer(n, "K", 0));
  Number block = number_index(n->t, positive_integer(n, "block_size", 0)), blocks = divide_up(depth, block);
  Number per_byte = number_index(n->t, 8 / bits), j = loop_over(columns), k = loop_over(depth);
  Tensor *codes = rows_of(narrow_input(n, CODES, 8), columns, mul(blocks, exact_share(block, per_byte, "weights")));
  Number zero = !zeros ? number_integer(n->t, I32, 1 << (bits - 1))
                : elements[zeros->element].is_float
                    ? AT(rows_of(zeros, columns, blocks), j, divide(k, block))
                    : packed_code(rows_of(zeros, columns, divide_up(blocks, per_byte)), j, divide(k, block), bits);
  Number scale = AT(rows_of(float_input(n, SCALES), columns, blocks), j, divide(k, block));
  Number steps = sub(convert(computed(x), packed_code(codes, j, k, bits)), convert(computed(x), zero));
  Tensor *weights = tabulate(computed(x), NUMBERS(k, j), mul(steps, convert(computed(x), scale)));
  return plus(tensor_convert(x->element, matrix_product(computed(x), x, weights)), optional_input(n, BIAS));
}

const OnnxOp onnx_microsoft_quantized_ops[] = {
    {"com.microsoft.QuantizeLinear", 1, import_quantize, .inputs = {2, 3}, .attributes = "axis"},
    {"com.microsoft.DequantizeLinear", 1, import_dequantize, .inputs = {2, 3}, .attributes = "axis"},
    {"com.microsoft.QLinearAdd", 1, import_binary, .inputs = {7, 8}, .variant = ADD},
    {"com.microsoft.QLinearMul", 1, import_binary, .inputs = {7, 8}, .variant = MUL},
    {"com.microsoft.QLinearSigmoid", 1, import_activation, .inputs = {4, 5}},
    {"com.microsoft.QLinearLeakyRelu", 1, import_activation, .inputs = {4, 5}, .attributes = "alpha", true},
    {"com.microsoft.QLinearGlobalAveragePool", 1, import_average_pool, .inputs = {5, 5}, .attributes = "channels_last",
     GLOBAL_POOL},
    {"com.microsoft.QLinearAveragePool", 1, import_average_pool, .inputs = {4, 5},
     .attributes = "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft.QLinearSoftmax", 1, import_softmax, .inputs = {5, 5}, .attributes = "axis opset"},
    {"com.microsoft.QLinearConcat", 1, import_concat, .inputs = {4, MANY}, .attributes = "axis"},
    {"com.microsoft.QGemm", 1, import_gemm, .inputs = {6, 9}, .attributes = "alpha transA transB"},
    {"com.microsoft.MatMulIntegerToFloat", 1, import_integer_to_float, .inputs = {4, 7}},
    {"com.microsoft.DynamicQuantizeMatMul", 1, import_dynamic_product, .inputs = {3, 5}},
    {"com.microsoft.MatMulNBits", 1, import_matmul_n_bits, .inputs = {3, 6},
     .attributes = "K N accuracy_level bits block_size weight_prepacked"},
    {0},
};
