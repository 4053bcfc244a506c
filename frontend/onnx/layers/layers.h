// What the layers of networks share: checks of their inputs, and the parts that one layer takes from another.
#pragma once

#include "frontend/onnx/node.h"

// A fault, or a refusal, unless the input `name` has this shape.
void require_shape(Tensor *x, Numbers shape, const char *name);
// An input of floats with a rank between these two.
Tensor *ranked_floats(const Node *n, int position, int least_rank, int most_rank);
// An input of this shape with the element of `model`; null if it is left out.
Tensor *optional_like(const Node *n, int position, const Tensor *model, Numbers shape, const char *name);
// The only element of an input of integers; `absent` if it is left out, unless that is null.
Number single_index(const Node *n, int position, Number absent);
// An attribute from 1 to 2³¹ - 1. It is required if `absent` is 0.
int64_t positive_integer(const Node *n, const char *name, int64_t absent);
// Each must be from 0 to `most`.
void require_lengths(Tensor *lengths, Number most);
// `whole / parts`, which must leave nothing over.
Number exact_share(Number whole, Number parts, const char *what);

static inline Element computed(const Tensor *x) { return elements[x->element].computed; }
static inline Number zero_of(const Tensor *x) { return number_integer(x->t, computed(x), 0); }
static inline Number square(Number x) { return mul(x, x); }
static inline Number index_at(Tensor *x, Numbers subscripts) { return convert(INDEX, at(x, subscripts)); }
// Whether `position` is in [0, count).
static inline Number lies_within(Number position, Number count) {
  return both(at_most(0, position), less(position, count));
}
// The sizes of `[batch, channels, …]` after those two.
static inline Numbers image_of(const Tensor *x) { return numbers_part(x->shape, 2, rank(x)); }
static inline Numbers numbers_after(Number first, Number second, Numbers rest) {
  return numbers_join(NUMBERS(first, second), rest);
}

// With dimension `dim` as two, of which the first has `count` elements; and with `dim` and the next as one.
Tensor *split_dimension(Tensor *x, int dim, Number count, const char *what);
Tensor *join_dimensions(Tensor *x, int dim);
Tensor *move_dimension(Tensor *x, int from, int to);
// With its last two dimensions swapped, if the attribute says so.
Tensor *transposed_if(const Node *n, const char *attribute, Tensor *x);
// Side by side in a new dimension. It overwrites `parts`.
Tensor *tensor_stack(Tensor **parts, int count, int dim);
// `addend` is broadcast, and may be null.
Tensor *plus(Tensor *x, Tensor *addend);
// Of the element at this position in row-major order.
Numbers subscripts_of(Number position, Numbers shape);

// Integers that stand for  (values - zero) · scale.  The last two may be null.
typedef struct {
  Tensor *values, *scale, *zero;
} Quantized;

// convolution.c
// The sums of `Conv` in `element`, without a bias.
Tensor *convolve(const Node *n, Element element, Tensor *x, Tensor *weights);
Tensor *import_conv(Node *n);

// pool.c
// The variant of an op whose one window is the image.
enum { GLOBAL_POOL = 1 };
Tensor *average_pool(const Node *n, Tensor *x);

// normalization.c
// The variant of an op whose later outputs are the mean, if it has one, and the inverse of the deviation.
enum { GIVES_STATISTICS = 1 };
// Over the dimensions from `axis` on. `bias` may be null.
Tensor *normalize_layer(Node *n, Tensor *x, int axis, Tensor *scale, Tensor *bias, bool is_centered, double epsilon);

// quantization.c. Any `zero` or `bias` may be null.
// `steps`, rounded, moved by `zero` and saturated, as an integer of at most 16 bits.
Number quantized(Element element, Number steps, Number zero);
Number dequantized(Number q, Number zero, Number scale);
Tensor *narrow_input(const Node *n, int position, int most_bits);
// From the inputs at these positions. It has no scale if that position is 0.
Quantized quantized_input(const Node *n, int values, int scale, int zero);
Quantized quantize_dynamically(Tensor *x);
// By the input at `scale_position` and the zero after it, which has the last word on the element.
Tensor *quantize_output(const Node *n, Tensor *x, int scale_position, Element element);
// The product of matrices, in F32. `bias` is added to the integer sums.
Tensor *scaled_product(Quantized a, Quantized b, Tensor *bias);
Tensor *import_quantize(Node *n);
Tensor *import_dequantize(Node *n);
