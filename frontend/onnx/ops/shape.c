// Ops that ask for a shape, or change it and leave the elements in order.
#include "frontend/onnx/ops/tables.h"
#include "sair/support/support.h"

static int clamped_axis(int64_t axis, int count) {
  return (int)min_int(max_int(axis < 0 ? axis + count : axis, 0), count);
}

static Tensor *import_shape(Node *n) {
  Tensor *x = input(n, 0);
  Numbers part = numbers_part(x->shape, clamped_axis(integer(n, "start", 0), rank(x)),
                              clamped_axis(integer(n, "end", rank(x)), rank(x)));
  return tensor_vector(n->t, I64, part.items, part.count);
}

static Tensor *import_size(Node *n) { return tensor_scalar(I64, numbers_product(n->t, input(n, 0)->shape)); }

// A 0 stands for the input's size. An entry that is itself some symbolic size is taken as it is, which keeps it
// comparable; it is a fault if it turns out to be 0 where that would stand for something else.
static Number with_zero_copied(Tensor *x, int dim, Number entry) {
  if (dim >= rank(x) || known_equal(entry, size(x, dim))) return entry;
  if (number_is(entry, 0) || !number_is(at_most(0, entry), true)) return choose(equal(entry, 0), size(x, dim), entry);
  require(either(less(0, entry), less(size(x, dim), 1)), "cannot reshape: dimension %d of the new shape is 0", dim);
  return entry;
}

static Tensor *import_reshape(Node *n) {
  Tensor *x = input(n, 0);
  Numbers shape = index_input(n, 1), stated = shape;
  Number open_count = number_index(n->t, 0);
  for (int dim = 0; dim < shape.count; dim++) {
    Number entry = shape.items[dim], is_open = less(entry, 0);
    require(at_most(-1, entry), "the new shape has the size {1}");
    stated.items[dim] = choose(is_open, 1, integer(n, "allowzero", 0) ? entry : with_zero_copied(x, dim, entry));
    open_count = add(open_count, choose(is_open, 1, 0));
  }
  require(at_most(open_count, 1), "the new shape has {0} sizes of -1");
  if (number_is(open_count, 0)) return tensor_reshape(x, stated);
  Number rest = divide(numbers_product(n->t, x->shape), numbers_product(n->t, stated));
  for (int dim = 0; dim < shape.count; dim++)
    stated.items[dim] = choose(less(shape.items[dim], 0), rest, stated.items[dim]);
  return tensor_reshape(x, stated);
}

static Tensor *import_flatten(Node *n) {
  Tensor *x = input(n, 0);
  int axis = integer(n, "axis", 1) == rank(x) ? rank(x) : axis_attribute(n, 1, rank(x));
  Number rows = numbers_product(n->t, numbers_part(x->shape, 0, axis));
  return tensor_reshape(x, NUMBERS(rows, numbers_product(n->t, numbers_part(x->shape, axis, rank(x)))));
}

// Without axes, a symbolic size must not be 1, since the rank would depend on it.
static Tensor *import_squeeze(Node *n) {
  Tensor *x = input(n, 0);
  Numbers axes = axes_of(n, 1, rank(x));
  bool finds_axes = !axes.count;
  for (int dim = 0; dim < rank(x); dim++) {
    if (!finds_axes)
      require(equal(choose(has_axis(n->t, axes, dim), size(x, dim), 1), 1), "dimension %d has the size {0}, not 1",
              dim);
    else if (number_is(equal(size(x, dim), 1), true))
      numbers_push(&axes, number_index(n->t, dim));
    else
      require(inverse(equal(size(x, dim), 1)), "needs axes, since dimension %d is 1 only for some inputs", dim);
  }
  return tensor_reshape(x, sizes_off_axes(n->t, x->shape, axes));
}

static Tensor *import_unsqueeze(Node *n) {
  Tensor *x = input(n, 0);
  int count = rank(x) + listed_indices(n, "axes", 1).count;
  Numbers places = places_off_axes(n->t, axes_of(n, 1, count), count), shape = {0};
  for (int dim = 0; dim < count; dim++) {
    Number size_here = number_index(n->t, 1);
    for (int old = 0; old < rank(x); old++) size_here = choose(equal(places.items[dim], old), size(x, old), size_here);
    numbers_push(&shape, size_here);
  }
  return tensor_reshape(x, shape);
}

const OnnxOp onnx_shape_ops[] = {
    {"Shape", 1, import_shape, .inputs = {1, 1}},
    {"Shape", 15, import_shape, .inputs = {1, 1}, .attributes = "start end"},
    {"Size", 1, import_size, .inputs = {1, 1}},
    {"Reshape", 5, import_reshape, .inputs = {2, 2}},
    {"Reshape", 14, import_reshape, .inputs = {2, 2}, .attributes = "allowzero"},
    {"Flatten", 1, import_flatten, .inputs = {1, 1}, .attributes = "axis"},
    {"Squeeze", 1, import_squeeze, .inputs = {1, 1}, .attributes = "axes"},
    {"Squeeze", 13, import_squeeze, .inputs = {1, 2}},
    {"Unsqueeze", 1, import_unsqueeze, .inputs = {1, 1}, .attributes = "axes"},
    {"Unsqueeze", 13, import_unsqueeze, .inputs = {2, 2}},
    {0},
};
