// Builds linalg on tensors from formulas, for any front end. A product of matrices is:
//   Number i = loop_over(size(a, 0)), j = loop_over(size(b, 1));
//   Number k = loop_over(require_equal(size(a, 1), size(b, 0), "inner sizes"));
//   Tensor *c = reduce(a->element, NUMBERS(i, j), SCALAR_ADD, NUMBERS(k), mul(AT(a, i, k), AT(b, k, j)));
// A read whose subscripts are affine in the loops becomes an operand with a map; any other becomes a `tensor.extract`,
// which is checked at run time. A small tensor of known elements builds no op: its elements are kept as Numbers, which
// is how a shape that a program computes stays symbolic.
#pragma once

#include "frontend/tensors/numbers.h"

// A value with a symbolic shape. It is immutable: each function returns a new tensor.
typedef struct Tensor {
  TensorBuilder *t;
  Element element;
  Numbers shape;
  // The rest is private. At most one of `constant`, `entries` and `fill` is set, and then `value` is built on demand.
  const Attr *constant;
  const Number *entries; // In row-major order.
  Number fill;
  Value *value;
  Block *block;
} Tensor;

// Returns a `builtin.module` with the one function that `build` makes, or null if `build` refuses. All numbers and
// tensors end with the call, and so does `scratch`.
Op *build_tensor_function(Context *context, Location loc, const char *name,
                          void (*build)(TensorBuilder *t, Arena *scratch, void *data), void *data);
// The caller chooses each size that is null in `shape`, up to MAX_SYMBOLIC_SIZE. Messages show `spelling` as the type.
Tensor *function_argument(TensorBuilder *t, const char *name, const char *spelling, Element element, Numbers shape);
void function_result(const char *name, Tensor *x);

static inline int rank(const Tensor *x) { return x->shape.count; }
// The type that `at` reads the elements as.
static inline Element computed(const Tensor *x) { return elements[x->element].computed; }
static inline Number zero_of(const Tensor *x) { return number_integer(x->t, computed(x), 0); }
// A negative `dim` counts from the end.
Number size(const Tensor *x, int dim);
// The number of elements, or DYNAMIC.
int64_t tensor_count(const Tensor *x);
// The type, for messages: `f32[1, ?, 8]`.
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

// To and from the IR, for ops that this header has no function for. A null size in `shape` is read from `value`.
Builder *ir_builder(TensorBuilder *t);
Value *tensor_value(Tensor *x);
Tensor *tensor_of_value(TensorBuilder *t, Element element, Numbers shape, Value *value);

// Formulas.

// A new INDEX that runs from 0 to before `extent`. Any number of formulas may use it.
Number loop_over(Number extent);
Numbers loops_over(Numbers extents);
Number loop_extent(Number loop);

// An element, as the type `computed(x)`. A subscript that is a loop by itself becomes part of an indexing map only if
// the loop's extent is `known_equal` to the size.
Number at(Tensor *x, Numbers subscripts);
#define AT(x, ...) at(x, NUMBERS(__VA_ARGS__))
static inline Number index_at(Tensor *x, Numbers subscripts) { return convert(INDEX, at(x, subscripts)); }
// The element, or `otherwise` where the subscripts lie outside.
Number at_or(Tensor *x, Numbers subscripts, Number otherwise);
// The element at this position in row-major order. `tensor_count(x)` must be known.
Number tensor_entry(Tensor *x, int64_t position);
// The element of a tensor that must have just one.
Number tensor_only(Tensor *x);

// Shape rules. What the sizes leave open is checked at run time.

// Requires `x`, which messages call `name`, to have this shape.
void require_shape(Tensor *x, Numbers shape, const char *name);
// `whole / parts`, which must leave no remainder. `what` names the things that are divided, as in "heads".
Number exact_share(Number whole, Number parts, const char *what);
// The subscripts of the element at this position in row-major order.
Numbers subscripts_of(Number position, Numbers shape);
// The shape that NumPy's broadcasting gives.
Numbers shape_broadcast(Numbers a, Numbers b);
// The element that broadcasting puts at `loops`. It checks that `x` can be broadcast to their extents.
Number at_broadcast(Tensor *x, Numbers loops);

// The tensor that has `value`, converted to `element`, at each point of `loops`.
Tensor *tabulate(Element element, Numbers loops, Number value);
// Combines `value` over `reduced` in its own type, and converts the result. `op` has an identity.
Tensor *reduce(Element element, Numbers loops, ScalarOperator op, Numbers reduced, Number value);

// Any other reduction. `accumulator` is a variable that begins as `start`, which may depend on `loops`, and becomes
// `next` at each point of `reduced`, in order.
Number accumulator_from(Number start);
typedef struct {
  Number accumulator, next;
  Tensor *result;
} TensorFold;
void fold(Numbers loops, Numbers reduced, TensorFold *folds, int count);

// Returns `x` after `x[subscripts] = value` has run at each point of `loops`, in order. In `value`, `previous` stands
// for the element that it replaces; it comes from `previous_element`, or is null.
Number previous_element(Tensor *x);
Tensor *scatter(Tensor *x, Numbers loops, Numbers subscripts, Number previous, Number value);

// Whole tensors.

Tensor *tensor_convert(Element element, Tensor *x);
Tensor *tensor_broadcast(Tensor *x, Numbers shape);
// Dimension N of the result is dimension `order[N]`.
Tensor *tensor_transpose(Tensor *x, const int *order);
// Moves dimension `from` to the position `to`, and keeps the others in order.
Tensor *move_dimension(Tensor *x, int from, int to);
Tensor *tensor_reshape(Tensor *x, Numbers shape);
Tensor *tensor_flatten(Tensor *x);
// Splits dimension `dim` into two, of which the first has `count` elements. `what` is as for `exact_share`.
Tensor *split_dimension(Tensor *x, int dim, Number count, const char *what);
// Joins dimension `dim` and the next into one.
Tensor *join_dimensions(Tensor *x, int dim);
// Element `i` is `x[offsets + strides·i]`. Strides may be negative; with NO_NUMBERS they are 1.
Tensor *tensor_slice(Tensor *x, Numbers offsets, Numbers shape, Numbers strides);
// The `count` elements from `offset` on, along one dimension.
Tensor *tensor_narrow(Tensor *x, int dim, Number offset, Number count);
// The slice at `position` along one dimension, without that dimension.
Tensor *tensor_pick(Tensor *x, int dim, Number position);
// These return `x` with some elements replaced. `tensor_place` undoes `tensor_slice`, `tensor_put` undoes
// `tensor_pick`, and `tensor_set` replaces one element.
Tensor *tensor_place(Tensor *x, Numbers offsets, Tensor *part);
Tensor *tensor_put(Tensor *x, int dim, Number position, Tensor *part);
Tensor *tensor_set(Tensor *x, Numbers subscripts, Number value);
// A negative amount removes elements.
Tensor *tensor_pad(Tensor *x, Numbers before, Numbers after, Number value);
Tensor *tensor_concat(Tensor *const *parts, int count, int dim);
// Puts the parts side by side along a new dimension. It overwrites `parts`.
Tensor *tensor_stack(Tensor **parts, int count, int dim);

// Control flow.

// `carried` holds the tensors that go from one iteration to the next. The caller sets their first values, and their
// next ones at the end of the body; the functions below replace them by the body's arguments, and then by the loop's
// results. A tensor of rank 0 is carried as a scalar.
typedef struct {
  Tensor **carried;
  int count;
  const uint32_t *varying; // For each tensor, a bit for every size that may change; null if none does.
  Number index;            // After `repeat_begin`: the number of the iteration, from 0.
  // The rest is private.
  TensorBuilder *t;
  Op *op;
  Tensor **first;
} TensorLoop;
//   TensorLoop steps = {.carried = &state, .count = 1};
//   repeat_begin(&steps, length);
//   state = …;
//   repeat_end(&steps);
void repeat_begin(TensorLoop *loop, Number trips);
// A `while` loop is built in this order: `while_begin`, the condition, `while_test`, the body, `repeat_end`.
void while_begin(TensorLoop *loop, TensorBuilder *t);
void while_test(TensorLoop *loop, Number condition);
void repeat_end(TensorLoop *loop);
// Erases the loop in place of ending it, for a caller that has learnt from the body which sizes vary.
void repeat_abandon(TensorLoop *loop);

// The caller sets `results` to the first arm's values before `branch_else`, and to the second arm's before
// `branch_end`, which replaces them by the branch's results. The two arms agree in element and rank.
typedef struct {
  Tensor **results;
  int count;
  // The rest is private.
  TensorBuilder *t;
  Op *op;
  Tensor **first;
} TensorBranch;
void branch_begin(TensorBranch *branch, Number condition);
void branch_else(TensorBranch *branch);
void branch_end(TensorBranch *branch);

// A `require` that is known to fail.
typedef struct {
  Location loc;
  const char *message;
} CertainFault;
// Calls `build`, for an arm that may never run. A certain fault there does not refuse the function: it ends `build`,
// and sets `*fault`. Returns whether `build` came to its end.
bool build_speculatively(TensorBuilder *t, void (*build)(void *data), void *data, CertainFault *fault);
// Erases a branch that has a certain fault in one arm, and requires the condition under which the other arm runs.
void branch_abandon(TensorBranch *branch, Number takes_other, CertainFault fault);
