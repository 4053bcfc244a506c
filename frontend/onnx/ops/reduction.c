// Reductions, the positions of extremes, and running totals. The axes may come from an input, and so be known only at
// run time.
#include "frontend/onnx/ops/internal.h"

#include <math.h>

// Each dimension has a loop in `kept` or in `reduced`. If the axes are known only at run time it has both loops, and
// one of them has the extent 1.
typedef struct {
  Numbers kept, reduced, subscripts;
  Numbers shape; // Of the result.
  Number count;  // How many elements go into each element of the result.
} ReducedAxes;

static ReducedAxes domain_of(const OnnxNode *n, Tensor *x) {
  TensorBuilder *t = n->t;
  Numbers axes = axes_of(n, 1, rank(x));
  if (!axes.count && !integer(n, "noop_with_empty_axes", 0)) axes = leading_axes(t, rank(x));
  ReducedAxes d = {.count = number_index(t, 1)};
  for (int dim = 0; dim < rank(x); dim++) {
    Number is_reduced = has_axis(t, axes, dim), subscript = number_index(t, 0);
    numbers_push(&d.shape, choose(is_reduced, 1, size(x, dim)));
    if (!number_is(is_reduced, true)) {
      numbers_push(&d.kept, loop_over(VEC_LAST(d.shape)));
      subscript = VEC_LAST(d.kept);
    }
    if (!number_is(is_reduced, false)) {
      numbers_push(&d.reduced, loop_over(choose(is_reduced, size(x, dim), 1)));
      subscript = add(subscript, VEC_LAST(d.reduced));
      d.count = mul(d.count, loop_extent(VEC_LAST(d.reduced)));
    }
    numbers_push(&d.subscripts, subscript);
  }
  if (!integer(n, "keepdims", 1)) d.shape = sizes_off_axes(t, x->shape, axes);
  return d;
}

static Number total(const ReducedAxes *d, ScalarOperator op, Number term) {
  return at(reduce(number_element(term), d->kept, op, d->reduced, term), d->kept);
}

// Subtracts the greatest term first, unless that is infinite, so that no exponential overflows.
static Number log_sum_exp(const ReducedAxes *d, Number x) {
  Number top = total(d, SCALAR_MAX, x), shift = choose(less(absolute(top), INFINITY), top, 0);
  return add(shift, apply(OP_LOG, total(d, SCALAR_ADD, apply(OP_EXP, sub(x, shift)))));
}

static Number mean(const ReducedAxes *d, Number x) {
  if (elements[number_element(x)].is_float)
    return divide(total(d, SCALAR_ADD, x), convert(number_element(x), d->count));
  Element wide = elements[number_element(x)].is_unsigned ? U64 : I64;
  return divide(total(d, SCALAR_ADD, convert(wide, x)), convert(wide, maximum(d->count, 1)));
}

typedef enum { SUM, PRODUCT, LEAST, GREATEST, MEAN, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP } ReduceKind;

static Number reduced(ReduceKind kind, const ReducedAxes *d, Number x) {
  switch (kind) {
  case SUM: return total(d, SCALAR_ADD, x);
  case PRODUCT: return total(d, SCALAR_MUL, x);
  case LEAST: return total(d, SCALAR_MIN, x);
  case GREATEST: return total(d, SCALAR_MAX, x);
  case MEAN: return mean(d, x);
  case L1: return total(d, SCALAR_ADD, absolute(x));
  case L2: return apply(OP_SQRT, reduced(SUM_SQUARE, d, as_float(x)));
  case SUM_SQUARE: return total(d, SCALAR_ADD, mul(x, x));
  case LOG_SUM: return apply(OP_LOG, total(d, SCALAR_ADD, as_float(x)));
  default: return log_sum_exp(d, as_float(x));
  }
}

static Tensor *import_reduce(OnnxNode *n) {
  Tensor *x = unrounded_input(n, 0);
  ReducedAxes d = domain_of(n, x);
  Tensor *y = tabulate(elements[x->element].computed, d.kept, reduced(n->op->variant, &d, at(x, d.subscripts)));
  return give_unrounded(n, input(n, 0)->element, tensor_reshape(y, d.shape));
}

// A NaN is never the extreme.
Tensor *position_of_extreme(Numbers loops, Numbers along, Number value, Number position, ScalarOperator op,
                            bool takes_last) {
  TensorBuilder *t = number_builder(value);
  Element element = number_element(value);
  Number best = accumulator_from(op == SCALAR_MAX ? number_lowest(t, element) : number_highest(t, element));
  Number where = accumulator_from(number_integer(t, I64, 0));
  Number low = op == SCALAR_MAX ? best : value, high = op == SCALAR_MAX ? value : best;
  Number wins = takes_last ? at_most(low, high) : less(low, high);
  TensorFold folds[] = {{best, .next = choose(wins, value, best)},
                        {where, .next = choose(wins, convert(I64, position), where)}};
  fold(loops, along, folds, COUNT_OF(folds));
  return folds[1].result;
}

static Tensor *import_arg_extreme(OnnxNode *n) {
  Tensor *x = input(n, 0);
  int axis = axis_attribute(n, 0, rank(x));
  require(less(0, size(x, axis)), "needs at least one element along the axis");
  Numbers i = loops_over(x->shape);
  Tensor *y = position_of_extreme(numbers_without(i, axis), NUMBERS(i.items[axis]), at(x, i), i.items[axis],
                                  n->op->variant, integer(n, "select_last_index", 0));
  return integer(n, "keepdims", 1) ? tensor_reshape(y, numbers_with(x->shape, axis, number_index(n->t, 1))) : y;
}

void require_lengths(Tensor *lengths, Number most) {
  Numbers i = loops_over(lengths->shape);
  Number is_wrong = inverse(lies_within(index_at(lengths, i), add(most, 1)));
  require(inverse(tensor_only(reduce(BOOL, NO_NUMBERS, SCALAR_OR, i, is_wrong))),
          "has a length that is negative, or longer than its sequence");
}

// Running totals

static Number log_add_exp(Number a, Number b) {
  Number gap = choose(equal(a, b), 0, absolute(sub(a, b))); // Equal infinities have no difference.
  return add(maximum(a, b), apply(OP_LOG1P, apply(OP_EXP, minus(gap))));
}

// A shape of three sizes: the product of the dimensions before the axis, the axis, and the product of those after it.
static Numbers around_axis(const OnnxNode *n, Tensor *x) {
  Number axis = n->input_count > 1 ? index_scalar(integer_input(n, 1)) : number_index(n->t, integer(n, "axis", 0));
  require(both(at_most(-rank(x), axis), less(axis, rank(x))), "the axis is out of range for rank %d", rank(x));
  axis = wrapped(axis, number_index(n->t, rank(x)));
  Numbers shape = numbers_repeat(number_index(n->t, 1), 3);
  for (int dim = 0; dim < rank(x); dim++) {
    Number lies[] = {less(dim, axis), equal(dim, axis), less(axis, dim)};
    for (int k = 0; k < 3; k++) shape.items[k] = mul(shape.items[k], choose(lies[k], size(x, dim), 1));
  }
  return shape;
}

static Number running_step(ReduceKind kind, Number so_far, Number term) {
  return kind == SUM ? add(so_far, term) : kind == PRODUCT ? mul(so_far, term) : log_add_exp(so_far, term);
}

static Tensor *import_running(OnnxNode *n) {
  TensorBuilder *t = n->t;
  Tensor *x = input(n, 0);
  ReduceKind kind = n->op->variant;
  Numbers shape = around_axis(n, x);
  Tensor *terms = tensor_reshape(x, shape), *state[2] = {tensor_empty(t, x->element, shape)};
  TensorLoop rows = {.carried = state, .count = 1}, columns = rows, steps = {.carried = state, .count = 2};
  repeat_begin(&rows, shape.items[0]);
  repeat_begin(&columns, shape.items[2]);
  Element element = elements[x->element].computed;
  state[1] = tensor_scalar(element, number_real(t, F64, kind == LOG_SUM_EXP ? -INFINITY : (double)(kind == PRODUCT)));
  repeat_begin(&steps, shape.items[1]);
  Number position = integer(n, "reverse", 0) ? sub(sub(shape.items[1], 1), steps.index) : steps.index;
  Numbers place = NUMBERS(rows.index, position, columns.index);
  Number before = tensor_only(state[1]), after = running_step(kind, before, at(terms, place));
  state[0] = tensor_set(state[0], place, integer(n, "exclusive", 0) ? before : after);
  state[1] = tensor_scalar(element, after);
  repeat_end(&steps);
  repeat_end(&columns);
  repeat_end(&rows);
  return tensor_reshape(state[0], x->shape);
}

// The axes are an attribute, and from the opset `since` on an input.
#define REDUCE(name, since, kind)                                                                                  \
  {name, 1, import_reduce, .inputs = {1, 1}, .attributes = "axes keepdims", .variant = (kind)}, {                  \
    name, since, import_reduce, .inputs = {1, 2}, .attributes = "keepdims noop_with_empty_axes", .variant = (kind) \
  }

const OnnxOp onnx_reduction_ops[] = {
    REDUCE("ReduceSum", 13, SUM),
    REDUCE("ReduceProd", 18, PRODUCT),
    REDUCE("ReduceMin", 18, LEAST),
    REDUCE("ReduceMax", 18, GREATEST),
    REDUCE("ReduceMean", 18, MEAN),
    REDUCE("ReduceL1", 18, L1),
    REDUCE("ReduceL2", 18, L2),
    REDUCE("ReduceSumSquare", 18, SUM_SQUARE),
    REDUCE("ReduceLogSum", 18, LOG_SUM),
    REDUCE("ReduceLogSumExp", 18, LOG_SUM_EXP),
    {"ArgMax", 1, import_arg_extreme, {1, 1}, .attributes = "axis keepdims select_last_index", .variant = SCALAR_MAX},
    {"ArgMin", 1, import_arg_extreme, {1, 1}, .attributes = "axis keepdims select_last_index", .variant = SCALAR_MIN},
    {"CumSum", 11, import_running, .inputs = {2, 2}, .attributes = "exclusive reverse", .variant = SUM},
    {"CumProd", 26, import_running, .inputs = {2, 2}, .attributes = "exclusive reverse", .variant = PRODUCT},
    {"LogCumSumExp", 29, import_running, .inputs = {1, 1}, .attributes = "axis", .variant = LOG_SUM_EXP},
    {0},
};
