// Normalisations. A variance is computed as the mean square of the deviations, in a second pass: the difference of two
// means would lose its digits when the mean is large.
#include "frontend/onnx/ops/internal.h"

// The variant of an op whose later outputs are the mean, if it has one, and the inverse of the deviation.
enum { GIVES_STATISTICS = 1 };

// The statistics of a tensor over some of its dimensions, as formulas of `loops`.
typedef struct {
  Numbers loops, kept, reduced;
  Number element; // Less the mean, if there is one.
  Number mean, variance;
} Moments;

// A bit for each dimension from `first` on.
static uint32_t dims_from(int first, const Tensor *x) { return (1U << rank(x)) - (1U << first); }

static Number mean_of(const Moments *m, Number value) {
  Element element = number_element(value);
  Tensor *sums = reduce(element, m->kept, SCALAR_ADD, m->reduced, value);
  Number count = number_index(sums->t, 1);
  for (int i = 0; i < m->reduced.count; i++) count = mul(count, loop_extent(m->reduced.items[i]));
  return divide(at(sums, m->kept), convert(element, count));
}

// Computes a statistic once, and not again for each element.
static Number stored(const Moments *m, Number value) {
  return at(tabulate(number_element(value), m->kept, value), m->kept);
}

// Statistics are computed in `f32`, unless the input or `stash_type` is `f64`.
static Moments moments_of(const OnnxNode *n, Tensor *x, uint32_t dims, bool is_centered) {
  Element element = element_attribute(n, "stash_type", F32) == F64 ? F64 : computed(x);
  Moments m = {.loops = loops_over(x->shape)};
  m.kept = numbers_select(m.loops, ~dims);
  m.reduced = numbers_select(m.loops, dims);
  m.element = convert(element, at(x, m.loops));
  m.mean = is_centered ? stored(&m, mean_of(&m, m.element)) : NULL;
  if (is_centered) m.element = sub(m.element, m.mean);
  m.variance = mean_of(&m, square(m.element));
  return m;
}

static Number inverse_deviation(Number variance, double epsilon) {
  return divide(1, apply(OP_SQRT, add(variance, epsilon)));
}

static Number scaled(Number value, Number scale, Number bias) {
  Element element = number_element(value);
  value = mul(value, convert(element, scale));
  return bias ? add(value, convert(element, bias)) : value;
}

static double epsilon_of(const OnnxNode *n) { return real(n, "epsilon", 1e-5F); }

static void set_statistic(OnnxNode *n, int position, const Moments *m, Number value) {
  if (!wants_output(n, position)) return;
  Tensor *x = tabulate(element_attribute(n, "stash_type", F32), m->kept, value);
  set_output(n, position,
             tensor_reshape(x, numbers_join(x->shape, numbers_repeat(number_index(n->t, 1), m->reduced.count))));
}

Tensor *normalize_layer(OnnxNode *n, Tensor *x, int axis, Tensor *scale, Tensor *bias, bool is_centered,
                        double epsilon) {
  Moments m = moments_of(n, x, dims_from(axis, x), is_centered);
  Number factor = stored(&m, inverse_deviation(m.variance, epsilon));
  if (n->op->variant == GIVES_STATISTICS) {
    if (is_centered) set_statistic(n, 1, &m, m.mean);
    set_statistic(n, 1 + is_centered, &m, factor);
  }
  Number value =
      scaled(mul(m.element, factor), at_broadcast(scale, m.loops), bias ? at_broadcast(bias, m.loops) : NULL);
  return tabulate(is_centered ? x->element : scale->element, m.loops, value);
}

static Tensor *import_layer(OnnxNode *n) {
  Tensor *x = float_input(n, 0);
  int axis = axis_attribute(n, -1, rank(x));
  return normalize_layer(n, x, axis, float_input(n, 1), optional_input(n, 2), true, epsilon_of(n));
}

static Tensor *import_rms(OnnxNode *n) {
  Tensor *x = float_input(n, 0);
  return normalize_layer(n, x, axis_attribute(n, -1, rank(x)), float_input(n, 1), NULL, false, epsilon_of(n));
}

// The entry for `channel` of an input that has one for each channel.
static Number channel_entry(const OnnxNode *n, int position, Number channel, const char *name) {
  Tensor *x = float_input(n, position);
  require_shape(x, NUMBERS(loop_extent(channel)), name);
  return AT(x, channel);
}

static Tensor *import_instance(OnnxNode *n) {
  Tensor *x = ranked_floats(n, 0, 2, MAX_RANK);
  Moments m = moments_of(n, x, dims_from(2, x), true);
  Number value = mul(m.element, stored(&m, inverse_deviation(m.variance, epsilon_of(n)))), c = m.loops.items[1];
  return tabulate(x->element, m.loops,
                  scaled(value, channel_entry(n, 1, c, "the scale"), channel_entry(n, 2, c, "the bias")));
}

// Before opset 21, a scale and a bias serve a whole group.
static Number group_entry(const OnnxNode *n, int position, Number g, Number c, const char *name) {
  if (n->opset < 21) return channel_entry(n, position, g, name);
  Tensor *x = float_input(n, position);
  require_shape(x, NUMBERS(mul(loop_extent(g), loop_extent(c))), name);
  return AT(split_dimension(x, 0, loop_extent(g), "channels"), g, c);
}

static Tensor *import_group(OnnxNode *n) {
  Number groups = number_index(n->t, positive_integer(n, "num_groups", 0));
  Tensor *x = split_dimension(ranked_floats(n, 0, 2, MAX_RANK - 1), 1, groups, "channels");
  Moments m = moments_of(n, x, dims_from(2, x), true);
  Number value = mul(m.element, stored(&m, inverse_deviation(m.variance, epsilon_of(n))));
  Number g = m.loops.items[1], c = m.loops.items[2];
  value = scaled(value, group_entry(n, 1, g, c, "the scale"), group_entry(n, 2, g, c, "the bias"));
  return tensor_reshape(tabulate(x->element, m.loops, value), input(n, 0)->shape);
}

// In training mode, the batch's own statistics are used, and the running ones move toward them.
static Moments batch_moments(OnnxNode *n, Tensor *x) {
  Moments m = {.loops = loops_over(x->shape)};
  bool is_training = integer(n, "training_mode", 0);
  if (is_training) m = moments_of(n, x, dims_from(0, x) & ~2U, true);
  m.kept = NUMBERS(m.loops.items[1]);
  Number *statistics[] = {&m.mean, &m.variance};
  double momentum = real(n, "momentum", 0.9F);
  for (int i = 0; i < 2; i++) {
    Number given = convert(computed(x), channel_entry(n, 3 + i, m.loops.items[1], i ? "the variance" : "the mean"));
    if (!is_training && wants_output(n, 1 + i)) refuse(n->t, "gives running statistics only in training mode");
    if (!is_training) *statistics[i] = given;
    if (!wants_output(n, 1 + i)) continue;
    Number moved = add(mul(given, momentum), mul(*statistics[i], 1 - momentum));
    set_output(n, 1 + i, tabulate(input(n, 3 + i)->element, m.kept, moved));
  }
  return m;
}

static Tensor *import_batch(OnnxNode *n) {
  Tensor *given = ranked_floats(n, 0, 1, MAX_RANK);
  Tensor *x = rank(given) > 1 ? given : tensor_reshape(given, NUMBERS(size(given, 0), number_index(n->t, 1)));
  Moments m = batch_moments(n, x);
  Number c = m.loops.items[1];
  Number factor = scaled(inverse_deviation(m.variance, epsilon_of(n)), channel_entry(n, 1, c, "the scale"), NULL);
  Number value = scaled(sub(at(x, m.loops), m.mean), stored(&m, factor), channel_entry(n, 2, c, "the bias"));
  return tensor_reshape(tabulate(x->element, m.loops, value), given->shape);
}

static Tensor *import_mean_variance(OnnxNode *n) {
  Tensor *x = float_input(n, 0);
  IntegerList axes = has_attribute(n, "axes") ? integers(n, "axes") : (IntegerList){(int64_t[]){0, 2, 3}, 3};
  Moments m = moments_of(n, x, axes.count ? checked_axes(n, axes, rank(x)) : dims_from(0, x), true);
  Number deviation = stored(&m, add(apply(OP_SQRT, m.variance), real(n, "epsilon", 1e-9F)));
  return tabulate(x->element, m.loops, divide(m.element, deviation));
}

static Tensor *import_lp(OnnxNode *n) {
  Tensor *x = float_input(n, 0);
  int axis = axis_attribute(n, -1, rank(x));
  int64_t p = integer(n, "p", 2);
  if (p != 1 && p != 2) refuse(n->t, "needs 'p' to be 1 or 2, but has %" PRId64, p);
  Numbers i = loops_over(x->shape), kept = numbers_without(i, axis);
  Tensor *norms =
      reduce(computed(x), kept, SCALAR_ADD, NUMBERS(i.items[axis]), p == 1 ? absolute(at(x, i)) : square(at(x, i)));
  if (p == 2) norms = tabulate(computed(x), kept, apply(OP_SQRT, at(norms, kept)));
  return tabulate(x->element, i, choose(equal(at(norms, kept), 0), 0, divide(at(x, i), at(norms, kept))));
}

static Tensor *import_lrn(OnnxNode *n) {
  Tensor *x = ranked_floats(n, 0, 2, MAX_RANK - 1);
  int64_t count = positive_integer(n, "size", 0);
  Numbers i = loops_over(x->shape), none = numbers_repeat(number_index(n->t, 0), rank(x));
  Tensor *padded = tensor_pad(x, numbers_with(none, 1, number_index(n->t, (count - 1) / 2)),
                              numbers_with(none, 1, number_index(n->t, count / 2)), zero_of(x));
  Number r = loop_over(number_index(n->t, count));
  Tensor *sums =
      reduce(computed(x), i, SCALAR_ADD, NUMBERS(r), square(at(padded, numbers_with(i, 1, add(i.items[1], r)))));
  Number base = add(mul(at(sums, i), real(n, "alpha", 1e-4F) / (double)count), real(n, "bias", 1));
  return tabulate(x->element, i, divide(at(x, i), apply2(OP_POWF, base, real(n, "beta", 0.75))));
}

#define LAYER "axis epsilon stash_type"

const OnnxOp onnx_normalization_ops[] = {
    {"BatchNormalization", 9, import_batch, .inputs = {5, 5}, .attributes = "epsilon momentum"},
    {"BatchNormalization", 14, import_batch, .inputs = {5, 5}, .more_outputs = 2,
     .attributes = "epsilon momentum training_mode"},
    // ONNX Runtime's optimiser writes these two into files of any opset.
    {"LayerNormalization", 1, import_layer, .inputs = {2, 3}, .more_outputs = 2, .attributes = LAYER, GIVES_STATISTICS},
    {"SimplifiedLayerNormalization", 1, import_rms, .inputs = {2, 2}, .more_outputs = 1, .attributes = LAYER,
     GIVES_STATISTICS},
    {"RMSNormalization", 23, import_rms, .inputs = {2, 2}, .attributes = LAYER},
    {"InstanceNormalization", 6, import_instance, .inputs = {3, 3}, .attributes = "epsilon"},
    {"GroupNormalization", 18, import_group, .inputs = {3, 3}, .attributes = "epsilon num_groups"},
    {"GroupNormalization", 21, import_group, .inputs = {3, 3}, .attributes = "epsilon num_groups stash_type"},
    {"MeanVarianceNormalization", 9, import_mean_variance, .inputs = {1, 1}, .attributes = "axes"},
    {"MeanVarianceNormalization", 29, import_mean_variance, .inputs = {1, 1}, .attributes = "axes epsilon"},
    {"LpNormalization", 1, import_lp, .inputs = {1, 1}, .attributes = "axis p"},
    {"LRN", 1, import_lrn, .inputs = {1, 1}, .attributes = "alpha beta bias size"},
    {0},
};
