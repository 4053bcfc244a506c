// NumPy's broadcasting, for sizes that are known only at run time. A size that may be 1 where the other is not reads
// element `min(i, size - 1)`. That is slower than a plain map, so it is worth proving that it cannot happen:
//   `n` against `min(n, 512)`: if either is 1, both are. So they must be equal.
#include "frontend/tensors/internal.h"

#include "sair/index/index.h"

enum { MAX_PROVED_DEPTH = 8 }; // isl is slow on deeper sizes, and seldom proves anything.

static bool is_one_wherever(Number size, Number other) {
  if (size->depth > MAX_PROVED_DEPTH || other->depth > MAX_PROVED_DEPTH) return false;
  Linear facts[2], one = linear_constant(1), given = index_linear(size), asked = index_linear(other), above, below;
  Space space = index_space(size->t, false);
  space.facts = facts;
  space.fact_count = 2;
  return linear_difference(&given, &one, 0, &facts[0]) && linear_difference(&one, &given, 0, &facts[1]) &&
         linear_difference(&asked, &one, 0, &above) && linear_difference(&one, &asked, 0, &below) &&
         exact_is_nonnegative(&space, &above) && exact_is_nonnegative(&space, &below);
}

// Whether `size` can be 1 while `other` is not.
static bool may_stretch(Number size, Number other) {
  TensorBuilder *t = size->t;
  if (size == other || number_is(equal(size, 1), false)) return false;
  if (number_is_constant(size) || number_is_constant(other)) return !number_is(other, 1);
  const void *pair = interner_add(&t->keys, (Number[]){size, other}, 2 * sizeof(Number));
  if (!map_get_int(&t->stretches, pair)) map_put_int(&t->stretches, pair, is_one_wherever(size, other) ? -1 : 1);
  return map_get_int(&t->stretches, pair) > 0;
}

// Checks that `size` is `target` or 1. Returns whether it is sure to be the first.
static bool check_stretch(Number size, Number target) {
  size = number_leader(size);
  target = number_leader(target);
  bool stretches = may_stretch(size, target);
  if (size != target)
    require(equal(stretches ? choose(equal(size, 1), target, size) : size, target),
            "cannot broadcast a dimension of size {0} to {1}");
  return !stretches;
}

static Number broadcast_size(Number a, Number b) {
  a = number_leader(a);
  b = number_leader(b);
  Number size = !may_stretch(a, b) ? a : !may_stretch(b, a) ? b : choose(less(minimum(a, b), 1), 0, maximum(a, b));
  check_stretch(a, size);
  check_stretch(b, size);
  return number_leader(size);
}

Numbers shape_broadcast(Numbers a, Numbers b) {
  if (a.count < b.count) return shape_broadcast(b, a);
  for (int dim = a.count - b.count, other = 0; dim < a.count; dim++, other++)
    a.items[dim] = broadcast_size(a.items[dim], b.items[other]);
  return a;
}

Numbers broadcast_subscripts(Numbers shape, Numbers loops) {
  if (shape.count > loops.count)
    refuse(shape.items[0]->t, "cannot broadcast %d dimensions to %d", shape.count, loops.count);
  Numbers subscripts = numbers_part(loops, loops.count - shape.count, loops.count);
  for (int dim = 0; dim < shape.count; dim++) {
    Number loop = subscripts.items[dim], size = number_leader(shape.items[dim]);
    if (!check_stretch(size, loop_extent(loop)))
      subscripts.items[dim] = number_is(size, 1) ? number_index(size->t, 0) : minimum(loop, sub(size, 1));
  }
  return subscripts;
}

// What may or may not stretch is copied first, so that the formula itself has plain maps.
Number at_broadcast(Tensor *x, Numbers loops) {
  Numbers subscripts = broadcast_subscripts(x->shape, loops), own = {0}, plain = subscripts;
  bool is_plain = true;
  for (int dim = 0; dim < rank(x); dim++) {
    bool is_unit = number_is_constant(subscripts.items[dim]);
    if (!is_unit) plain.items[dim] = loops.items[loops.count - rank(x) + dim];
    numbers_push(&own, is_unit ? loop_over(size(x, dim)) : plain.items[dim]);
    is_plain &= plain.items[dim] == subscripts.items[dim];
  }
  return at(is_plain ? x : tabulate(x->element, own, at(x, subscripts)), plain);
}

Tensor *tensor_broadcast(Tensor *x, Numbers shape) {
  Numbers i = loops_over(shape);
  return tabulate(x->element, i, at_broadcast(x, i));
}
