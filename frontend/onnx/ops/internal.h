// The parts that one op takes from another.
#pragma once

#include "frontend/onnx/ops/ops.h"

// The sizes of `[batch, channels, …]` after the first two.
static inline Numbers image_of(const Tensor *x) { return numbers_part(x->shape, 2, rank(x)); }
static inline Numbers numbers_after(Number first, Number second, Numbers rest) {
  return numbers_join(NUMBERS(first, second), rest);
}

// Numbers the points of two nested loops in order.
static inline Number nested(Number outer, Number inner) { return add(mul(outer, loop_extent(inner)), inner); }

// elementwise.c

// The row of an op that computes each element by `function` from the elements at the same place in its inputs. The
// inputs broadcast, and have one element type. So has the result, unless the formula gives a BOOL.
#define FORMULA(name, since, count, function, ...) \
  {name, since, import_elementwise, {count, count}, .formula = function, __VA_ARGS__}
Tensor *import_elementwise(OnnxNode *n);
#define UNUSED __attribute__((unused))

// reduction.c

// The `position`, as I64, of the point of `along` where `value` is least or greatest. `op` is SCALAR_MIN or SCALAR_MAX.
Tensor *position_of_extreme(Numbers loops, Numbers along, Number value, Number position, ScalarOperator op,
                            bool takes_last);
// Requires every element to be from 0 to `most`.
void require_lengths(Tensor *lengths, Number most);

// activation.c

// A function that a layer names in an attribute, as a recurrent layer does for its gates.
typedef struct {
  int kind;
  double alpha, beta;
} Activation;
// Takes as many parameters as the function has from the front of the two lists.
Activation activation_named(const OnnxNode *n, const char *name, RealList *alphas, RealList *betas);
Number activate(Activation f, Number x);
Number sigmoid(Number x);
Number gelu(Number x, bool by_tanh);
// `dims` has a bit for each dimension that it normalises over.
Tensor *softmax(Tensor *x, uint32_t dims);

// indexing.c

// The positions at which a vector of BOOL is true, as a vector of I64.
Tensor *true_positions(Tensor *flags);

// product.c

// NumPy's `matmul`. Each factor is first converted to `element`, in which the products are summed.
Tensor *matrix_product(Element element, Tensor *a, Tensor *b);

// sampling.c

typedef enum { NEAREST, LINEAR, CUBIC } InterpolationFilter;
// What lies outside an image. A mirror stands at the centre of the last pixel, or at that pixel's far side.
typedef enum { ZEROS, NEAREST_PIXEL, MIRRORED_AT_CENTRE, MIRRORED_AT_SIDE } OutsideMode;
// `x[leading…, point…]` between the pixels, whose centres lie at whole numbers. It has the type of the coordinates.
Number interpolate(Tensor *x, Numbers leading, Numbers point, InterpolationFilter filter, OutsideMode outside);

// convolution.c

// The sums of `Conv` in `element`, without a bias.
Tensor *convolve(const OnnxNode *n, Element element, Tensor *x, Tensor *weights);
Tensor *import_conv(OnnxNode *n);
enum { GLOBAL_POOL = 1 }; // The variant of a pool whose one window is the whole image.
Tensor *average_pool(const OnnxNode *n, Tensor *x);

// normalization.c

// Normalises over the dimensions from `axis` on. `bias` may be null.
Tensor *normalize_layer(OnnxNode *n, Tensor *x, int axis, Tensor *scale, Tensor *bias, bool is_centered,
                        double epsilon);

// quantization.c. Any `zero` or `bias` may be null.

// Integers that stand for  (values - zero) · scale.  The last two may be null.
typedef struct {
  Tensor *values, *scale, *zero;
} QuantizedTensor;
// Reads the inputs at these positions. A position of 0 for `scale` means that there is none.
QuantizedTensor quantized_input(const OnnxNode *n, int values, int scale, int zero);
Tensor *narrow_input(const OnnxNode *n, int position, int most_bits);
Number dequantized(Number q, Number zero, Number scale);
// To U8, with the scale and the zero that fit the range of `x`.
QuantizedTensor quantize_dynamically(Tensor *x);
// Quantises by the scale at `scale_position` and the zero after it. If there is a zero, its type replaces `element`.
Tensor *quantize_output(const OnnxNode *n, Tensor *x, int scale_position, Element element);
// The product of matrices, in F32. `bias` is added to the integer sums.
Tensor *scaled_product(QuantizedTensor a, QuantizedTensor b, Tensor *bias);
Tensor *import_quantize(OnnxNode *n);
Tensor *import_dequantize(OnnxNode *n);

// attention.c. Tensors are `[batch, head, position, feature]`.

// The stage at which an op also returns the scores.
typedef enum { NO_SCORES, PRODUCTS, CAPPED, BIASED, PROBABILITIES } ScoreStage;

// Any field but the first three may be null, or 0.
typedef struct {
  Tensor *queries, *keys, *values; // Neighbouring heads of the queries may share one of the keys.
  Number scale;                    // By default, 1 / √features.
  double cap;
  Tensor *masks[2]; // Broadcast to `[batch, head, query, key]`. Booleans say which keys are seen; numbers are added.
  Tensor *lengths;  // How many keys each batch has.
  Tensor *starts;   // The position of the first query among the keys: for each batch, or for all.
  Number behind, ahead; // How many keys before and after its own position a query sees.
  bool in_doubles;
  ScoreStage shown;
  Tensor *scores; // Set by `attend`: the scores at the stage `shown`.
} AttentionOperands;
// Scaled dot-product attention. A query that sees no key gives zeros.
Tensor *attend(AttentionOperands *a);
// From `[batch, position, head·feature]`, and back.
Tensor *split_heads(Tensor *x, Number heads);
Tensor *join_heads(Tensor *x);
// Appends the positions of `x` to those of `past`, which may be null.
Tensor *after_past(Tensor *past, Tensor *x);
// Rotary embedding: turns pairs of the first `2·size(cosines, -1)` features. The tables have a row for each value of
// `positions[batch, position]`. If `positions` is null, they are `[batch, position, pair]`.
Tensor *rotate_features(Tensor *x, Tensor *cosines, Tensor *sines, Tensor *positions, bool is_interleaved);
