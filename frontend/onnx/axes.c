// Axes. Those that an input gives may be known only at run time, so they are Numbers, and what depends on them is a
// chain of choices. For constant axes these all fold.
#include "frontend/onnx/node.h"

Number wrapped(Number position, Number count) {
  position = convert(INDEX, position);
  return choose(less(position, 0), add(position, count), position);
}

int checked_axis(const Node *n, int64_t axis, int count) {
  if (axis < -count || axis >= count) refuse(n->t, "the axis %" PRId64 " is out of range for rank %d", axis, count);
  return (int)(axis < 0 ? axis + count : axis);
}

uint32_t checked_axes(const Node *n, Integers axes, int count) {
  uint32_t set = 0;
  for (int i = 0; i < axes.count; i++) {
    int axis = checked_axis(n, axes.items[i], count);
    if (set >> axis & 1) refuse(n->t, "has the axis %d twice", axis);
    set |= 1U << axis;
  }
  return set;
}

Numbers listed_indices(const Node *n, const char *name, int position) {
  if (!has_attribute(n, name)) return optional_input(n, position) ? index_input(n, position) : NO_NUMBERS;
  Numbers list = {0};
  Integers given = integers(n, name);
  for (int i = 0; i < given.count; i++) numbers_push(&list, number_index(n->t, given.items[i]));
  return list;
}

Numbers axes_of(const Node *n, int position, int count) {
  Numbers axes = listed_indices(n, "axes", position);
  if (axes.count > count) refuse(n->t, "has %d axes for rank %d", axes.count, count);
  for (int i = 0; i < axes.count; i++) {
    require(less(axes.items[i], count), "the axis {0} is out of range for rank %d", count);
    require(at_most(-count, axes.items[i]), "the axis {1} is out of range for rank %d", count);
    axes.items[i] = wrapped(axes.items[i], number_index(n->t, count));
    for (int j = 0; j < i; j++) require(inverse(equal(axes.items[i], axes.items[j])), "has an axis twice");
  }
  return axes;
}

Numbers leading_axes(TensorBuilder *t, int count) {
  Numbers axes = {0};
  while (axes.count < count) numbers_push(&axes, number_index(t, axes.count));
  return axes;
}

Number item_on_axis(Numbers axes, Numbers items, int dim, Number otherwise) {
  for (int k = 0; k < axes.count; k++) otherwise = choose(equal(axes.items[k], dim), items.items[k], otherwise);
  return otherwise;
}

Number has_axis(TensorBuilder *t, Numbers axes, int dim) {
  Number has = number_integer(t, BOOL, false);
  for (int k = 0; k < axes.count; k++) has = either(has, equal(axes.items[k], dim));
  return has;
}

Numbers places_off_axes(TensorBuilder *t, Numbers axes, int count) {
  Numbers places = {0};
  Number next = number_index(t, 0);
  for (int dim = 0; dim < count; dim++) {
    numbers_push(&places, choose(has_axis(t, axes, dim), -1, next));
    next = add(next, choose(has_axis(t, axes, dim), 0, 1));
  }
  return places;
}

Numbers sizes_off_axes(TensorBuilder *t, Numbers shape, Numbers axes) {
  Numbers places = places_off_axes(t, axes, shape.count), sizes = {0};
  while (sizes.count < shape.count - axes.count)
    numbers_push(&sizes, item_on_axis(places, shape, sizes.count, number_index(t, 1)));
  return sizes;
}
