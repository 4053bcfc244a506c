// The ops of the domain `com.microsoft`, which ONNX Runtime's optimisers and quantisers leave in published files. Each
// is short for a few of the standard's ops.
#include "frontend/onnx/ops/internal.h"

// Swaps the last two dimensions if the attribute says so.
static Tensor *transposed_if(const OnnxNode *n, const char *attribute, Tensor *x) {
  return integer(n, attribute, 0) && rank(x) > 1 ? move_dimension(x, rank(x) - 1, rank(x) - 2) : x;
}

// `addend` is broadcast, and may be null.
static Tensor *plus(Tensor *x, Tensor *addend) {
  if (!addend) return x;
  check_same_element(x, addend);
  Numbers i = loops_over(x->shape);
  return tabulate(x->element, i, add(at(x, i), at_broadcast(addend, i)));
}

// Fused ops on floats

static Tensor *activated(const OnnxNode *n, Tensor *x, RealList alphas, RealList betas) {
  if (!has_attribute(n, "activation")) return x;
  Numbers i = loops_over(x->shape);
  return tabulate(x->element, i, activate(activation_named(n, string(n, "activation", ""), &alphas, &betas), at(x, i)));
}

static Tensor *import_fused_conv(OnnxNode *n) {
  RealList given = reals(n, "activation_params"),
           second = given.count > 1 ? (RealList){given.items + 1, 1} : (RealList){0};
  return activated(n, plus(import_conv(n), optional_input(n, 3)), given, second);
}

// Returns  alpha·A·B.
static Tensor *import_fused_matmul(OnnxNode *n) {
  if (integer(n, "transBatchA", 0) || integer(n, "transBatchB", 0)) refuse(n->t, "cannot transpose its batches");
  Tensor *a = transposed_if(n, "transA", float_input(n, 0)), *b = transposed_if(n, "transB", input(n, 1));
  check_same_element(a, b);
  Tensor *sums = matrix_product(computed(a), a, b);
  Numbers i = loops_over(sums->shape);
  return tabulate(a->element, i, mul(at(sums, i), real(n, "alpha", 1)));
}

static Tensor *import_fused_gemm(OnnxNode *n) {
  Tensor *y = import_fused_matmul(n), *c = optional_input(n, 2);
  Numbers i = loops_over(y->shape);
  if (c)
    check_same_element(y, c), y = tabulate(y->element, i, add(at(y, i), mul(at_broadcast(c, i), real(n, "beta", 1))));
  double alpha = real(n, "activation_alpha", 0), beta = real(n, "activation_beta", 0);
  return activated(n, y, (RealList){&alpha, has_attribute(n, "activation_alpha")},
                   (RealList){&beta, has_attribute(n, "activation_beta")});
}

enum { BY_ERF, BY_TANH, BY_SIGMOID };

static Tensor *import_gelu(OnnxNode *n) {
  Tensor *x = plus(float_input(n, 0), optional_input(n, 1));
  Numbers i = loops_over(x->shape);
  Number value = at(x, i);
  return tabulate(x->element, i,
                  n->op->variant == BY_SIGMOID ? mul(value, sigmoid(mul(value, real(n, "alpha", 1.702F))))
                                               : gelu(value, n->op->variant == BY_TANH));
}

// Normalises the sum of an input, a skip connection and a bias. That sum is the last output; those between are for
// training.
static Tensor *normalize_sum(OnnxNode *n, Tensor *bias, Tensor *shift, bool is_centered) {
  Tensor *sum = plus(plus(ranked_floats(n, 0, 2, 3), input(n, 1)), bias);
  if (wants_output(n, 1) || wants_output(n, 2)) refuse(n->t, "does not give its statistics");
  set_output(n, 3, sum);
  return normalize_layer(n, sum, rank(sum) - 1, float_input(n, 2), shift, is_centered, real(n, "epsilon", 1e-12F));
}

static Tensor *import_skip_layer(OnnxNode *n) {
  return normalize_sum(n, optional_input(n, 4), optional_input(n, 3), true);
}
static Tensor *import_skip_rms(OnnxNode *n) { return normalize_sum(n, optional_input(n, 3), NULL, false); }

static Tensor *import_embed_layer(OnnxNode *n) {
  enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, BIAS, MASK, POSITION_IDS };
  Tensor *ids = ranked_input(n, WORD_IDS, 2, 2), *words = ranked_floats(n, WORDS, 2, 2),
         *mask = optional_input(n, MASK);
  Numbers token = loops_over(ids->shape);
  Number f = loop_over(size(words, 1)), sum = AT(words, index_at(ids, token), f);
  for (int table = POSITIONS; table <= SEGMENTS; table++) {
    Tensor *rows = optional_input(n, table == POSITIONS ? POSITION_IDS : SEGMENT_IDS);
    if (table == SEGMENTS && !rows) break;
    optional_like(n, table, words, NUMBERS(size(ranked_input(n, table, 2, 2), 0), size(words, 1)), "an embedding");
    sum = add(sum, AT(input(n, table), rows ? convert(INDEX, at_broadcast(rows, token)) : token.items[1], f));
  }
  Number is_seen = mask ? equal(at_broadcast(mask, token), 1) : number_integer(n->t, BOOL, 0);
  set_output(n, 1, reduce(I32, NUMBERS(token.items[0]), SCALAR_ADD, NUMBERS(token.items[1]), convert(I32, is_seen)));
  Tensor *sums = tabulate(words->element, numbers_join(token, NUMBERS(f)), sum);
  set_output(n, 2, sums);
  return normalize_layer(n, sums, 2, float_input(n, SCALE), input(n, BIAS), true, real(n, "epsilon", 1e-12F));
}

// Attention

static Number head_count(const OnnxNode *n, const char *name) {
  return number_index(n->t, positive_integer(n, name, 0));
}

static Number stated_scale(const OnnxNode *n) {
  return real(n, "scale", 0) ? number_real(n->t, F64, real(n, "scale", 0)) : NULL;
}

// Keys that are padding get a large negative bias. The mask has each batch's length, or a flag for each key, or for
// each query and key.
static Tensor *padding_bias(const OnnxNode *n, int position, const AttentionOperands *a) {
  if (!optional_input(n, position)) return NULL;
  Tensor *mask = ranked_input(n, position, 1, 3);
  Number one = number_index(n->t, 1), b = loop_over(size(a->queries, 0)), key = loop_over(size(a->keys, 2));
  Number query = loop_over(rank(mask) == 3 ? size(a->queries, 2) : one);
  if (rank(mask) == 1) require_shape(mask, NUMBERS(loop_extent(b)), "the lengths");
  Number is_seen = rank(mask) == 1
                       ? less(key, index_at(mask, NUMBERS(b)))
                       : less(0, at_broadcast(mask, rank(mask) == 2 ? NUMBERS(b, key) : NUMBERS(b, query, key)));
  Number hidden = number_real(n->t, F32, real(n, "mask_filter_value", -10000));
  return tabulate(F32, NUMBERS(b, loop_over(one), query, key), choose(is_seen, 0, hidden));
}

static Tensor *attend_after(const OnnxNode *n, AttentionOperands *a, Tensor *past_keys, Tensor *past_values,
                            int mask_position) {
  a->keys = after_past(past_keys, a->keys);
  a->values = after_past(past_values, a->values);
  a->scale = stated_scale(n);
  a->masks[0] = padding_bias(n, mask_position, a);
  a->masks[1] = optional_input(n, 5);
  if (past_keys) a->starts = tensor_scalar(I64, convert(I64, size(past_keys, 2)));
  if (integer(n, "unidirectional", 0)) a->ahead = number_index(n->t, 0);
  return join_heads(attend(a));
}

// Unlike the standard's `Attention`, this op projects its own queries, keys and values.
static Tensor *import_attention(OnnxNode *n) {
  if (integer(n, "do_rotary", 0) || integer(n, "past_present_share_buffer", 0))
    refuse(n->t, "supports neither 'do_rotary' nor 'past_present_share_buffer'");
  Tensor *x = ranked_floats(n, 0, 3, 3), *weights = ranked_input(n, 1, 2, 2), *parts[3];
  Tensor *past = optional_input(n, 4) ? ranked_input(n, 4, 5, 5) : NULL;
  check_same_element(x, weights);
  Tensor *all = plus(tensor_convert(x->element, matrix_product(computed(x), x, weights)), optional_input(n, 2));
  IntegerList widths = integers(n, "qkv_hidden_sizes");
  if (widths.count && widths.count != 3)
    refuse(n->t, "needs 3 entries in 'qkv_hidden_sizes', but has %d", widths.count);
  Number first = number_index(n->t, 0), one = number_index(n->t, 1);
  for (int i = 0; i < 3; i++) {
    Number width =
        widths.count ? number_index(n->t, widths.items[i]) : exact_share(size(all, 2), add(one, 2), "features");
    parts[i] = split_heads(tensor_narrow(all, 2, first, width), head_count(n, "num_heads"));
    first = add(first, width);
  }
  AttentionOperands a = {.queries = parts[0], .keys = parts[1], .values = parts[2]};
  Tensor *past_keys = past ? tensor_pick(past, 0, sub(one, 1)) : NULL;
  Tensor *y = attend_after(n, &a, past_keys, past ? tensor_pick(past, 0, one) : NULL, 3);
  if (wants_output(n, 1)) set_output(n, 1, tensor_stack((Tensor *[]){a.keys, a.values}, 2, 0));
  return y;
}

// Keys and values that come split into heads have their bias already.
static Tensor *import_multi_head_attention(OnnxNode *n) {
  Tensor *parts[3], *bias = optional_input(n, 3) ? ranked_input(n, 3, 1, 1) : NULL;
  Number first = number_index(n->t, 0);
  for (int i = 0; i < 3; i++) {
    Tensor *x = parts[i] = ranked_floats(n, i, 3, i ? 4 : 3);
    if (rank(x) == 4) continue;
    parts[i] =
        split_heads(plus(x, bias ? tensor_narrow(bias, 0, first, size(x, 2)) : NULL), head_count(n, "num_heads"));
    first = add(first, size(x, 2));
  }
  AttentionOperands a = {.queries = parts[0], .keys = parts[1], .values = parts[2]};
  Tensor *y = attend_after(n, &a, optional_input(n, 6), optional_input(n, 7), 4);
  set_output(n, 1, a.keys);
  set_output(n, 2, a.values);
  return y;
}

// The positions  starts[batch] + i.
static Tensor *counted_from(Tensor *starts, const Tensor *x) {
  Number b = loop_over(size(x, 0)), i = loop_over(size(x, 2));
  return tabulate(I64, NUMBERS(b, i), add(convert(INDEX, at_broadcast(starts, NUMBERS(b))), i));
}

// A cache may have room to spare. The new entries go at `starts[batch]`, and zeros after them.
static Tensor *cached(Tensor *past, Tensor *x, Tensor *starts, Number total) {
  if (!past) return x;
  check_same_element(x, past);
  require_shape(past, numbers_with(x->shape, 2, size(past, rank(past) == 4 ? 2 : 0)), "the past");
  Numbers i = loops_over(numbers_with(x->shape, 2, maximum(total, size(past, 2))));
  Number after = sub(i.items[2], index_at(starts, NUMBERS(i.items[0])));
  return tabulate(x->element, i, guarded(less(after, 0), at(past, i), at_or(x, numbers_with(i, 2, after), zero_of(x))));
}

static Tensor *import_group_query_attention(OnnxNode *n) {
  enum { PAST_KEYS = 3, PAST_VALUES, LAST_POSITIONS, TOTAL, COSINES, SINES, POSITIONS, BIAS };
  if (integer(n, "smooth_softmax", 0) > 0 || integer(n, "qk_output", 0))
    refuse(n->t, "supports neither 'smooth_softmax' nor 'qk_output'");
  Number heads = head_count(n, "num_heads"), shared = head_count(n, "kv_num_heads"), zero = number_index(n->t, 0);
  Tensor *x = ranked_floats(n, 0, 3, 3), *parts[3];
  Tensor *packed = optional_input(n, 1) ? NULL : split_heads(x, add(heads, mul(shared, 2)));
  for (int i = 0; i < 3; i++)
    parts[i] = packed ? tensor_narrow(packed, 1, i ? add(heads, mul(shared, i - 1)) : zero, i ? shared : heads)
                      : split_heads(ranked_floats(n, i, 3, 3), i ? shared : heads);
  Number b = loop_over(size(x, 0)), total = single_index(n, TOTAL, NULL), count = size(x, 1);
  Number length = add(index_at(tensor_reshape(input(n, LAST_POSITIONS), NUMBERS(size(x, 0))), NUMBERS(b)), 1);
  AttentionOperands a = {
      .scale = stated_scale(n), .cap = real(n, "softcap", 0), .masks = {optional_input(n, BIAS)}, .ahead = zero};
  a.lengths = tabulate(I64, NUMBERS(b), length);
  // A first prompt is padded on the right.
  a.starts = tabulate(I64, NUMBERS(b), choose(equal(count, total), 0, maximum(sub(length, count), 0)));
  if (integer(n, "local_window_size", -1) >= 0) a.behind = number_index(n->t, integer(n, "local_window_size", 0) - 1);
  for (int i = 0; i < 2 && integer(n, "do_rotary", 0); i++) {
    Tensor *positions = optional_input(n, POSITIONS) ? input(n, POSITIONS) : counted_from(a.starts, parts[i]);
    parts[i] = rotate_features(parts[i], ranked_input(n, COSINES, 2, 2), input(n, SINES), positions,
                               integer(n, "rotary_interleaved", 0));
  }
  a.queries = parts[0];
  a.keys = cached(optional_input(n, PAST_KEYS), parts[1], a.starts, total);
  a.values = cached(optional_input(n, PAST_VALUES), parts[2], a.starts, total);
  set_output(n, 1, a.keys);
  set_output(n, 2, a.values);
  return join_heads(attend(&a));
}

static Tensor *import_rotary_embedding(OnnxNode *n) {
  if (integer(n, "is_packed_batching", 0) || real(n, "scale", 1) != 1)
    refuse(n->t, "supports neither 'is_packed_batching' nor a 'scale'");
  Tensor *given = ranked_floats(n, 0, 3, 4), *x = given, *positions = ranked_input(n, 1, 0, 2),
         *cosines = ranked_input(n, 2, 2, 2);
  Number turned = mul(size(cosines, 1), 2);
  if (integer(n, "rotary_embedding_dim", 0))
    require_equal(turned, number_index(n->t, integer(n, "rotary_embedding_dim", 0)), "numbers of features to turn");
  if (rank(given) == 3)
    x = split_heads(x, integer(n, "num_heads", 0) ? head_count(n, "num_heads")
                                                  : exact_share(size(x, 2), turned, "features"));
  x = rotate_features(x, cosines, input(n, 3), rank(positions) == 2 ? positions : counted_from(positions, x),
                      integer(n, "interleaved", 0));
  return rank(given) == 3 ? join_heads(x) : x;
}

// Quantised ops. Most dequantise their inputs, do what an op of the standard does, and quantise the result.

// Reads the integers at `position`, and the scale and the zero after them.
static Tensor *dequantized_input(const OnnxNode *n, int position) {
  QuantizedTensor q = quantized_input(n, position, position + 1, position + 2);
  Numbers i = loops_over(q.values->shape);
  return tabulate(
      F32, i, dequantized(at(q.values, i), q.zero ? tensor_only(q.zero) : NULL, convert(F32, tensor_only(q.scale))));
}

static Tensor *import_binary(OnnxNode *n) {
  Tensor *a = dequantized_input(n, 0), *b = dequantized_input(n, 3);
  Numbers i = loops_over(shape_broadcast(a->shape, b->shape));
  Number value = number_operate(n->op->variant, OPERAND(at_broadcast(a, i)), OPERAND(at_broadcast(b, i)));
  return quantize_output(n, tabulate(F32, i, value), 6, input(n, 0)->element);
}

static Tensor *import_activation(OnnxNode *n) {
  Tensor *x = dequantized_input(n, 0);
  double alpha = real(n, "alpha", 0.01F);
  Activation f = activation_named(n, n->op->variant ? "LeakyRelu" : "Sigmoid", &(RealList){&alpha, 1}, &(RealList){0});
  Numbers i = loops_over(x->shape);
  return quantize_output(n, tabulate(F32, i, activate(f, at(x, i))), 3, input(n, 0)->element);
}

static Tensor *import_average_pool(OnnxNode *n) {
  Tensor *x = dequantized_input(n, 0);
  int last = rank(ranked_input(n, 0, 3, 5)) - 1, channels = integer(n, "channels_last", 0) ? last : 1;
  return quantize_output(n, move_dimension(average_pool(n, move_dimension(x, channels, 1)), 1, channels), 3,
                         input(n, 0)->element);
}

// The attribute `opset` says which `Softmax` it stands for.
static Tensor *import_softmax(OnnxNode *n) {
  Tensor *x = dequantized_input(n, 0);
  int axis = axis_attribute(n, -1, rank(x));
  uint32_t dims = required_integer(n, "opset") < 13 ? (1U << rank(x)) - (1U << axis) : 1U << axis;
  return quantize_output(n, softmax(x, dims), 3, input(n, 0)->element);
}

static Tensor *import_concat(OnnxNode *n) {
  int count = n->input_count / 3;
  Tensor **parts = ARENA_NEW(n->arena, Tensor *, count);
  for (int i = 0; i < count; i++) parts[i] = dequantized_input(n, 2 + 3 * i);
  int axis = checked_axis(n, required_integer(n, "axis"), rank(parts[0]));
  return quantize_output(n, tensor_concat(parts, count, axis), 0, input(n, 2)->element);
}

static Tensor *import_gemm(OnnxNode *n) {
  QuantizedTensor a = quantized_input(n, 0, 1, 2), b = quantized_input(n, 3, 4, 5);
  a.values = transposed_if(n, "transA", a.values);
  b.values = transposed_if(n, "transB", b.values);
  a.scale = tensor_scalar(F32, mul(convert(F32, tensor_only(a.scale)), real(n, "alpha", 1)));
  Tensor *y = scaled_product(a, b, optional_input(n, 6));
  return optional_input(n, 7) ? quantize_output(n, y, 7, a.values->element) : y;
}

static Tensor *import_integer_to_float(OnnxNode *n) {
  QuantizedTensor a = quantized_input(n, 0, 2, 4), b = quantized_input(n, 1, 3, 5);
  return plus(tensor_convert(a.scale->element, scaled_product(a, b, NULL)), optional_input(n, 6));
}

static Tensor *import_dynamic_product(OnnxNode *n) {
  QuantizedTensor a = quantize_dynamically(tensor_convert(F32, float_input(n, 0)));
  return plus(scaled_product(a, quantized_input(n, 1, 2, 3), NULL), optional_input(n, 4));
}

// The code at `position` in a row of bytes, which hold their codes from the low bits up.
static Number packed_code(Tensor *bytes, Number row, Number position, int bits) {
  Number byte = convert(I32, AT(bytes, row, divide(position, 8 / bits)));
  return both(apply2(OP_SHRUI, byte, convert(I32, mul(modulo(position, 8 / bits), bits))), (1 << bits) - 1);
}

static Tensor *rows_of(Tensor *x, Number rows, Number columns) { return tensor_reshape(x, NUMBERS(rows, columns)); }

// Weights of a few bits, with a scale and a zero for each block of a column. `accuracy_level` only allows less
// accuracy.
static Tensor *import_matmul_n_bits(OnnxNode *n) {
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

#define HEADS "mask_filter_value num_heads scale unidirectional"

const OnnxOp onnx_microsoft_ops[] = {
    {"com.microsoft.FusedConv", 1, import_fused_conv, .inputs = {2, 4},
     .attributes = "activation activation_params auto_pad dilations group kernel_shape pads strides"},
    {"com.microsoft.FusedMatMul", 1, import_fused_matmul, .inputs = {2, 2},
     .attributes = "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.FusedGemm", 1, import_fused_gemm, .inputs = {2, 3},
     .attributes = "activation activation_alpha activation_beta alpha beta transA transB"},
    {"com.microsoft.Gelu", 1, import_gelu, .inputs = {1, 1}, .variant = BY_ERF},
    {"com.microsoft.BiasGelu", 1, import_gelu, .inputs = {2, 2}, .variant = BY_ERF},
    {"com.microsoft.FastGelu", 1, import_gelu, .inputs = {1, 2}, .variant = BY_TANH},
    {"com.microsoft.QuickGelu", 1, import_gelu, .inputs = {1, 1}, .attributes = "alpha", BY_SIGMOID},
    {"com.microsoft.SkipLayerNormalization", 1, import_skip_layer, .inputs = {3, 5}, .more_outputs = 3,
     .attributes = "epsilon"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, import_skip_rms, .inputs = {3, 4}, .more_outputs = 3,
     .attributes = "epsilon"},
    {"com.microsoft.EmbedLayerNormalization", 1, import_embed_layer, .inputs = {7, 9}, .more_outputs = 2,
     .attributes = "epsilon mask_index_type"},
    {"com.microsoft.Attention", 1, import_attention, .inputs = {2, 6}, .more_outputs = 1,
     .attributes = HEADS " do_rotary past_present_share_buffer qkv_hidden_sizes"},
    {"com.microsoft.MultiHeadAttention", 1, import_multi_head_attention, .inputs = {3, 8}, .more_outputs = 2,
     .attributes = HEADS},
    {"com.microsoft.GroupQueryAttention", 1, import_group_query_attention, .inputs = {7, 11}, .more_outputs = 2,
     .attributes = "do_rotary kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale "
                   "smooth_softmax softcap"},
    {"com.microsoft.RotaryEmbedding", 1, import_rotary_embedding, .inputs = {4, 4},
     .attributes = "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},

    {"com.microsoft.QuantizeLinear", 1, import_quantize, .inputs = {2, 3}, .attributes = "axis"},
    {"com.microsoft.DequantizeLinear", 1, import_dequantize, .inputs = {2, 3}, .attributes = "axis"},
    {"com.microsoft.QLinearAdd", 1, import_binary, .inputs = {7, 8}, .variant = SCALAR_ADD},
    {"com.microsoft.QLinearMul", 1, import_binary, .inputs = {7, 8}, .variant = SCALAR_MUL},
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
