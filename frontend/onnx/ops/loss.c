// The losses of a classifier, by which a model scores its own answers, as a language model does for a perplexity.
// Scores are `[batch, class, …]`, and labels `[batch, …]`. A label that is neither a class nor ignored is a fault.
#include "frontend/onnx/ops/internal.h"

// The values of the attribute "reduction".
enum { MEAN, SUM, NONE };

typedef struct {
  Tensor *scores;
  Numbers loops; // Over the labels.
  Number label;
  Number is_counted; // False for the label `ignore_index`, which may lie outside the classes.
} Samples;

static Samples samples_of(const OnnxNode *n) {
  Tensor *scores = ranked_floats(n, 0, 2, MAX_RANK), *labels = integer_input(n, 1);
  Numbers shape = numbers_without(scores->shape, 1), i = loops_over(shape);
  require_shape(labels, shape, "the labels");
  Number is_counted = has_attribute(n, "ignore_index")
                          ? inverse(equal(convert(I64, at(labels, i)), required_integer(n, "ignore_index")))
                          : number_integer(n->t, BOOL, true);
  return (Samples){scores, i, index_at(labels, i), is_counted};
}

static Number score_of(const Samples *s, Number c) { return at(s->scores, numbers_insert(s->loops, 1, c)); }

static Number total(const Samples *s, Number value) {
  return at(reduce(computed(s->scores), NO_NUMBERS, SCALAR_ADD, s->loops, guarded(s->is_counted, value, 0)),
            NO_NUMBERS);
}

// Weighs the `loss` of each sample by its class, and reduces. A mean divides by the sum of the weights.
static Tensor *weighted_loss(const OnnxNode *n, const Samples *s, Number loss) {
  Tensor *weights = optional_like(n, 2, s->scores, NUMBERS(size(s->scores, 1)), "the weights");
  Number weight = weights ? AT(weights, s->label) : number_real(n->t, computed(s->scores), 1);
  int reduction = choice(n, "reduction", "mean sum none");
  if (reduction == NONE) return tabulate(s->scores->element, s->loops, guarded(s->is_counted, mul(loss, weight), 0));
  Number sum = total(s, mul(loss, weight));
  return tabulate(s->scores->element, NO_NUMBERS, reduction == SUM ? sum : divide(sum, total(s, weight)));
}

static Tensor *import_likelihood(OnnxNode *n) {
  Samples s = samples_of(n);
  return weighted_loss(n, &s, minus(score_of(&s, s.label)));
}

// The loss needs two numbers for each sample, so the logarithms of all classes are stored only if they are an output.
static Tensor *import_cross_entropy(OnnxNode *n) {
  Samples s = samples_of(n);
  Element element = computed(s.scores);
  Number c = loop_over(size(s.scores, 1));
  Number top = at(reduce(element, s.loops, SCALAR_MAX, NUMBERS(c), score_of(&s, c)), s.loops);
  Number shifted = sub(score_of(&s, c), top);
  Tensor *sums = reduce(element, s.loops, SCALAR_ADD, NUMBERS(c), apply(OP_EXP, shifted));
  Number log_sum = at(tabulate(element, s.loops, apply(OP_LOG, at(sums, s.loops))), s.loops);
  if (wants_output(n, 1))
    set_output(n, 1, tabulate(s.scores->element, numbers_insert(s.loops, 1, c), sub(shifted, log_sum)));
  return weighted_loss(n, &s, sub(log_sum, sub(score_of(&s, s.label), top)));
}

#define LOSS .inputs = {2, 3}, .attributes = "ignore_index reduction"

const OnnxOp onnx_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", 12, import_likelihood, LOSS},
    {"SoftmaxCrossEntropyLoss", 12, import_cross_entropy, LOSS, .more_outputs = 1},
    {0},
};
