#include "frontend/onnx/layers/layers.h"

#include <stdio.h>

void require_shape(Tensor *x, Numbers shape, const char *name) {
  if (rank(x) != shape.count) refuse(x->t, "needs %s of rank %d, but has %s", name, shape.count, tensor_spelling(x));
  for (int dim = 0; dim < shape.count; dim++) {
    char what[80];
    snprintf(what, sizeof what, "sizes for dimension %d of %s", dim, name);
    require_equal(size(x, dim), shape.items[dim], what);
  }
}

Tensor *ranked_floats(const Node *n, int position, int least_rank, int most_rank) {
  float_input(n, position);
  return ranked_input(n, position, least_rank, most_rank);
}

Tensor *optional_like(const Node *n, int position, const Tensor *model, Numbers shape, const char *name) {
  Tensor *x = optional_input(n, position);
  if (!x) return NULL;
  check_same_element(model, x);
  require_shape(x, shape, name);
  return x;
}

Number single_index(const Node *n, int position, Number absent) {
  return absent && !optional_input(n, position) ? absent : index_scalar(input(n, position));
}

int64_t positive_integer(const Node *n, const char *name, int64_t absent) {
  int64_t value = absent ? integer(n, name, absent) : required_integer(n, name);
  if (value < 1 || value > INT32_MAX) refuse(n->t, "needs '%s' from 1 to %d, but has %" PRId64, name, INT32_MAX, value);
  return value;
}

Number exact_share(Number whole, Number parts, const char *what) {
  require(less(0, parts), "cannot divide its %s into {1} parts", what);
  Number share = divide(whole, parts);
  require(equal(whole, mul(share, parts)), "cannot divide its {0} %s into equal parts", what);
  return share;
}

Tensor *split_dimension(Tensor *x, int dim, Number count, const char *what) {
  Numbers shape = numbers_with(x->shape, dim, exact_share(size(x, dim), count, what));
  return tensor_reshape(x, numbers_insert(shape, dim, count));
}

Tensor *join_dimensions(Tensor *x, int dim) {
  return tensor_reshape(x, numbers_with(numbers_without(x->shape, dim), dim, mul(size(x, dim), size(x, dim + 1))));
}

Tensor *move_dimension(Tensor *x, int from, int to) {
  int order[MAX_RANK];
  for (int dim = 0, next = 0; dim < rank(x); dim++) {
    next += next == from;
    order[dim] = dim == to ? from : next++;
  }
  return tensor_transpose(x, order);
}

Tensor *transposed_if(const Node *n, const char *attribute, Tensor *x) {
  return integer(n, attribute, 0) && rank(x) > 1 ? move_dimension(x, rank(x) - 1, rank(x) - 2) : x;
}

Tensor *tensor_stack(Tensor **parts, int count, int dim) {
  for (int i = 0; i < count; i++)
    parts[i] = tensor_reshape(parts[i], numbers_insert(parts[i]->shape, dim, number_index(parts[i]->t, 1)));
  return tensor_concat(parts, count, dim);
}

Tensor *plus(Tensor *x, Tensor *addend) {
  if (!addend) return x;
  check_same_element(x, addend);
  Numbers i = loops_over(x->shape);
  return tabulate(x->element, i, add(at(x, i), at_broadcast(addend, i)));
}

Numbers subscripts_of(Number position, Numbers shape) {
  Numbers subscripts = shape;
  for (int dim = shape.count - 1; dim >= 0; dim--) {
    Number count = maximum(shape.items[dim], 1);
    subscripts.items[dim] = dim ? modulo(position, count) : position;
    position = divide(position, count);
  }
  return subscripts;
}

void require_lengths(Tensor *lengths, Number most) {
  Numbers i = loops_over(lengths->shape);
  Number is_wrong = inverse(lies_within(index_at(lengths, i), add(most, 1)));
  require(inverse(tensor_only(reduce(BOOL, NO_NUMBERS, OR, i, is_wrong))),
          "has a length that is negative, or longer than its sequence");
}
