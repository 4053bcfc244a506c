// Builds linalg on tensors from formulas, for any front end. A product of matrices is:
//   Number i = loop_over(size(a, 0)), j = loop_over(size(b, 1));
//   Number k = loop_over(require_equal(size(a, 1), size(b, 0), "inner sizes"));
//   Tensor *c = reduce(a->element, NUMBERS(i, j), ADD, NUMBERS(k), mul(AT(a, i, k), AT(b, k, j)));
// A read whose subscripts are affine in the loops becomes an operand with a map; any other becomes a `tensor.extract`,
// which is checked at run time. A small tensor of known elements builds no op: its elements are kept as Numbers, which
// is how a shape that a program computes stays symbolic.
#pragma once

#include "frontend/tensors/numbers.h"

// Immutable.
typedef struct Tensor {
  TensorBuilder *t;
  Element element;
  Numbers shape;
  // The rest is the builder's. At most one of the first three is set, and then `value` is made on demand.
  const Attr *constant;
  const Number *entries; // In row-major order.
  Number fill;
  Value *value;
  Block *block;
} Tensor;

static inline int rank(const Tensor *x) { return x->shape.count; }
// A negative `dim` counts from the end.
Number size(const Tensor *x, int dim);
// The number of elements, or DYNAMIC.
int64_t tensor_count(const Tensor *x);
// Its type, for messages: `f32[1, ?, 8]`.
const char *tensor_spelling(const Tensor *x);

// Sources. A size that may be negative is checked.
Tensor *tensor_empty(TensorBuilder *t, Element element, Numbers shape);
Tensor *tensor_fill(Element element, Numbers shape, Number value);
static inline Tensor *tensor_scalar(Element element, Number value) { return tensor_fill(element, NO_NUMBERS, value); }
Tensor *tensor_vector(TensorBuilder *t, Element element, const Number *entries, int count);
// Copies `bytes`, which hold the elements as they lie in memory. The sizes are constants.
Tensor *tensor_table(TensorBuilder *t, Element element, Numbers shape, const void *bytes);
// `dense` is the value of an `arith.constant`.
Tensor *tensor_constant(TensorBuilder *t, Element element, const Attr *dense);

// To and from the IR, for what the rest does not cover. A null size in `shape` is read from `value`.
Builder *ir_builder(TensorBuilder *t);
Value *tensor_value(Tensor *x);
Tensor *tensor_of_value(TensorBuilder *t, Element element, Numbers shape, Value *value);

// Formulas.

// A new INDEX that runs from 0 to before `extent`. Any number of formulas may use it.
Number loop_over(Number extent);
Numbers loops_over(Numbers extents);
Number loop_extent(Number loop);

// An element, as `elements[x->element].computed`. A loop that is to be an operand's subscript by itself needs an extent
// that is `known_equal` to the size.
Number at(Tensor *x, Numbers subscripts);
#define AT(x, ...) at(x, NUMBERS(__VA_ARGS__))
// `otherwise`, where the subscripts lie outside.
Number at_or(Tensor *x, Numbers subscripts, Number otherwise);
// By its position in row-major order. `tensor_count(x)` must be known.
Number tensor_entry(Tensor *x, int64_t position);
// The element of a tensor that must have just one.
Number tensor_only(Tensor *x);

// NumPy's rule, checked at run time where the sizes leave it open.
Numbers shape_broadcast(Numbers a, Numbers b);
// The element that broadcasting puts at `loops`. It checks that `x` can be broadcast to their extents.
Number at_broadcast(Tensor *x, Numbers loops);
Numbers broadcast_subscripts(Numbers shape, Numbers loops);

// The tensor that has `value`, converted to `element`, at each point of `loops`.
Tensor *tabulate(Element element, Numbers loops, Number value);
// Combines `value` over `reduced` in its own type, and converts the result. `op` has an identity.
Tensor *reduce(Element element, Numbers loops, Operator op, Numbers reduced, Number value);

// Any other reduction. `accumulator` is a variable that begins as `start`, which may depend on `loops`, and becomes
// `next` at each point of `reduced`, in order.
Number accumulator_from(Number start);
typedef struct {
  Number accumulator, next;
  Tensor *result;
} Fold;
void fold(Numbers loops, Numbers reduced, Fold *folds, int count);

// `x`, after this at each point of `loops` in order: `x[subscripts] = value`. In `value`, `previous` stands for the
// element that it replaces; it comes from `previous_element`, or is null.
Number previous_element(Tensor *x);
Tensor *scatter(Tensor *x, Numbers loops, Numbers subscripts, Number previous, Number value);

// Whole tensors.

Tensor *tensor_convert(Element element, Tensor *x);
Tensor *tensor_broadcast(Tensor *x, Numbers shape);
// Dimension N of the result is dimension `order[N]`.
Tensor *tensor_transpose(Tensor *x, const int *order);
Tensor *tensor_reshape(Tensor *x, Numbers shape);
// Element `i` is `x[offsets + strides·i]`. Strides may be negative; with NO_NUMBERS they are 1.
Tensor *tensor_slice(Tensor *x, Numbers offsets, Numbers shape, Numbers strides);
// Along one dimension: `count` elements from `offset` on; and the one at `position`, without that dimension.
Tensor *tensor_narrow(Tensor *x, int dim, Number offset, Number count);
Tensor *tensor_pick(Tensor *x, int dim, Number position);
// `x` with `part` from `offsets` on; with `part`, which lacks dimension `dim`, at `position`; with one element.
Tensor *tensor_place(Tensor *x, Numbers offsets, Tensor *part);
Tensor *tensor_put(Tensor *x, int dim, Number position, Tensor *part);
Tensor *tensor_set(Tensor *x, Numbers subscripts, Number value);
// A negative amount removes elements.
Tensor *tensor_pad(Tensor *x, Numbers before, Numbers after, Number value);
Tensor *tensor_concat(Tensor *const *parts, int count, int dim);

// Control flow. `carried` names the tensors that go from one trip to the next: after `begin` as the body finds them,
// before `end` as it leaves them, and after `end` as the loop does. One of rank 0 travels as a scalar.
typedef struct {
  Tensor **carried;
  int count;
  const uint32_t *varying; // For each, a bit for every size that may change; null if none does.
  Number index;            // Of `repeat_begin`: the trip, from 0.
  // The builder's.
  TensorBuilder *t;
  Op *op;
  Tensor **first;
} Repeat;
//   Repeat steps = {.carried = &state, .count = 1};
//   repeat_begin(&steps, length);
//   state = …;
//   repeat_end(&steps);
void repeat_begin(Repeat *loop, Number trips);
// The other kind: `while_begin`, what computes the condition, `while_test`, the body, `repeat_end`.
void while_begin(Repeat *loop, TensorBuilder *t);
void while_test(Repeat *loop, Number condition);
void repeat_end(Repeat *loop);
// Erases the loop in place of ending it, for a caller that has learnt from its body what varies.
void repeat_abandon(Repeat *loop);

// `results` names what the first arm gives at `branch_else`, what the second gives at `branch_end`, and then the
// results. The two agree in element and rank.
typedef struct {
  Tensor **results;
  int count;
  // The builder's.
  TensorBuilder *t;
  Op *op;
  Tensor **first;
} Branch;
void branch_begin(Branch *branch, Number condition);
void branch_else(Branch *branch);
void branch_end(Branch *branch);

// A `require` that is known to fail.
typedef struct {
  Location loc;
  const char *message;
} Doom;
// Calls `build`, for an arm that may never run. Such a `require` ends it, and sets `*doom` where it would refuse.
bool build_unless_doomed(TensorBuilder *t, void (*build)(void *data), void *data, Doom *doom);
// Erases a branch that has a doomed arm, and leaves a check of the condition under which the other runs.
void branch_abandon(Branch *branch, Number spared, Doom doom);
