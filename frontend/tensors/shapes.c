// The rules of shapes, and the ops that only rearrange a tensor: broadcasts, transposes and reshapes. Sizes are
// symbolic, so each rule proves what it can and leaves a run-time check for the rest.
#include "frontend/tensors/internal.h"

void require_shape(Tensor *x, Numbers shape, const char *name) {
  if (rank(x) != shape.count) refuse(x->t, "needs %s of rank %d, but has %s", name, shape.count, tensor_spelling(x));
  for (int dim = 0; dim < shape.count; dim++)
    require(equal(size(x, dim), shape.items[dim]), "needs equal sizes for dimension %d of %s, but has {0} and {1}", dim,
            name);
}

Number exact_share(Number whole, Number parts, const char *what) {
  require(less(0, parts), "cannot divide its %s into {1} parts", what);
  Number share = divide(whole, parts);
  require(equal(whole, mul(share, parts)), "cannot divide its {0} %s into equal parts", what);
  return share;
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

// Broadcasts follow NumPy. A size that may be 1 where the other size is not reads element `min(i, size - 1)`. That is
// slower than a plain map, so it is worth proving that it cannot happen:
//   `n` against `min(n, 512)`: if either is 1, both are. So they must be equal.

enum { MAX_PROVED_DEPTH = 8 }; // isl is slow on deeper sizes, and seldom proves anything.

// Whether `size == 1` implies `other == 1`.
static bool is_one_wherever(Number size, Number other) {
  if (size->depth > MAX_PROVED_DEPTH || other->depth > MAX_PROVED_DEPTH) return false;
  Linear facts[2], one = linear_constant(1), given = index_linear(size), asked = index_linear(other), above, below;
  IndexSpace space = index_space(size->t, false);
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

// Requires `size` to be `target` or 1. Returns whether it is sure to be `target`.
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

// The subscripts into a tensor of this shape that broadcasting gives for a point of `loops`.
static Numbers broadcast_subscripts(Numbers shape, Numbers loops) {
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

// A tensor that may or may not stretch is copied to the full size first, so that the formula itself has plain maps.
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

// Transposes

Tensor *tensor_transpose(Tensor *x, const int *order) {
  Numbers i = loops_over(x->shape), loops = i;
  for (int dim = 0; dim < rank(x); dim++) loops.items[dim] = i.items[order[dim]];
  return tabulate(x->element, loops, at(x, i));
}

Tensor *move_dimension(Tensor *x, int from, int to) {
  int order[MAX_RANK];
  for (int dim = 0, next = 0; dim < rank(x); dim++) {
    next += next == from;
    order[dim] = dim == to ? from : next++;
  }
  return tensor_transpose(x, order);
}

// A reshape becomes an `expand_shape` and a `collapse_shape`, which tell later passes how the dimensions correspond. If
// both shapes are products of one list of pieces, it goes through that list. Otherwise it goes through the runs of
// dimensions that have equal products.
//   [n, 6, 4] → [2·n, 12]      through the pieces [n, 2, 3, 4]
//   [n, 6, 4] → [n, 4, 6]      through the runs [n, 24]

// For each dimension of the coarser of two shapes, how many dimensions of the finer shape make it.
typedef struct {
  int count;
  int lengths[MAX_RANK];
} DimGroups;

static const Attr *reassociation(Context *context, DimGroups groups) {
  const Attr *dims[MAX_RANK], *lists[MAX_RANK];
  for (int dim = 0; dim < MAX_RANK; dim++) dims[dim] = attr_i64(context, dim);
  for (int group = 0, first = 0; group < groups.count; first += groups.lengths[group++])
    lists[group] = attr_array(context, dims + first, groups.lengths[group]);
  return dict_set(context, NULL, "reassociation", attr_array(context, lists, groups.count));
}

// The type of the coarser shape as the ops want it: a size is static only if all those of its group are.
static const Type *collapsed_type(Context *context, const Type *fine, DimGroups groups) {
  int64_t sizes[MAX_RANK];
  for (int group = 0, dim = 0; group < groups.count; group++) {
    sizes[group] = 1;
    for (int i = 0; i < groups.lengths[group]; i++) sizes[group] = dynamic_product(sizes[group], fine->sizes[dim++]);
  }
  return type_tensor(context, fine->element, sizes, groups.count);
}

// Builds one `expand_shape` or `collapse_shape`.
static Tensor *regroup(Tensor *x, Numbers shape, DimGroups groups) {
  TensorBuilder *t = x->t;
  Context *context = t->b.context;
  if (shape.count == rank(x)) return tensor_of_value(t, x->element, shape, tensor_value(x));
  bool expands = shape.count > rank(x);
  const Type *fine = tensor_type(t, x->element, expands ? shape : x->shape);
  const Type *coarse = collapsed_type(context, fine, groups);
  MixedOperands list = {t, {tensor_value_as(x, expands ? coarse : fine)}, 1, reassociation(context, groups)};
  if (expands) mixed_operands_add(&list, "static_output_shape", shape);
  Op *op = build_simple(&t->b, expands ? OP_TENSOR_EXPAND_SHAPE : OP_TENSOR_COLLAPSE_SHAPE, list.values, list.count,
                        expands ? fine : coarse);
  op->attrs = list.attrs;
  return tensor_of_value(t, x->element, shape, op->results);
}

// A position in one of the two shapes, while pieces are taken off its front.
typedef struct {
  Numbers shape;
  int dim;
  Number rest; // What remains of that dimension; null past the end.
  DimGroups groups;
} PieceCursor;

static PieceCursor cursor_at_start(Numbers shape) {
  return (PieceCursor){shape, 0, shape.items[0], {.count = shape.count}};
}

// Counts one more piece, which leaves `rest` of the current dimension. A null `rest` means a piece of size 1 that only
// the other shape has; it joins the current dimension, or the last.
static void cursor_take(PieceCursor *cursor, Number rest) {
  cursor->groups.lengths[cursor->rest ? cursor->dim : cursor->dim - 1]++;
  if (!rest) return;
  cursor->rest = !number_is(rest, 1)                   ? rest
                 : ++cursor->dim < cursor->shape.count ? cursor->shape.items[cursor->dim]
                                                       : NULL;
}

static bool find_pieces(PieceCursor *a, PieceCursor *b, Numbers *pieces) {
  while (a->rest || b->rest) {
    bool a_is_unit = a->rest && number_is(a->rest, 1), b_is_unit = b->rest && number_is(b->rest, 1);
    if (pieces->count == MAX_RANK) return false;
    if (a_is_unit || b_is_unit) {
      numbers_push(pieces, a_is_unit ? a->rest : b->rest);
      cursor_take(a, a_is_unit ? a->rest : NULL);
      cursor_take(b, b_is_unit ? b->rest : NULL);
      continue;
    }
    if (!a->rest || !b->rest) return false;
    Number piece = index_exact_quotient(a->rest, b->rest) ? b->rest : a->rest;
    Number a_rest = index_exact_quotient(a->rest, piece), b_rest = index_exact_quotient(b->rest, piece);
    if (!a_rest || !b_rest) return false;
    numbers_push(pieces, piece);
    cursor_take(a, a_rest);
    cursor_take(b, b_rest);
  }
  return true;
}

static Number product_between(Numbers shape, int begin, int end) {
  return numbers_product(shape.items[0]->t, numbers_part(shape, begin, end));
}

// A run ends wherever the dimensions before, or those after, have equal products on both sides.
static Tensor *reshape_through_runs(Tensor *x, Numbers from, Numbers to) {
  DimGroups old = {0}, new = {0};
  Numbers runs = {0};
  int old_start = 0, new_start = 0;
  for (int i = 1; i <= from.count; i++)
    for (int j = new_start + 1; j <= to.count && i > old_start; j++) {
      if ((i == from.count) != (j == to.count) ||
          (product_between(from, old_start, i) != product_between(to, new_start, j) &&
           product_between(from, i, from.count) != product_between(to, j, to.count)))
        continue;
      numbers_push(&runs, product_between(from, old_start, i));
      old.lengths[old.count++] = i - old_start;
      new.lengths[new.count++] = j - new_start;
      old_start = i;
      new_start = j;
    }
  return regroup(regroup(x, runs, old), to, new);
}

// Returns null unless the elements are known, so that no op is needed.
static Tensor *reshape_known(Tensor *x, Numbers shape) {
  int64_t count = tensor_count(x), wanted = tensor_count(tensor_make(x->t, x->element, shape));
  if (x->fill) return tensor_fill(x->element, shape, x->fill);
  if (!count || !wanted) return tensor_fill(x->element, shape, number_constant(x->t, x->element, 0));
  if (!tensor_is_known(x) || count != wanted) return NULL;
  if (x->entries) return tensor_of_entries(x->t, x->element, shape, x->entries);
  const Type *type = tensor_type(x->t, x->element, shape);
  return tensor_constant(x->t, x->element, dense_with_type(x->t->b.context, x->constant, type));
}

static Numbers leaders_of(Numbers shape) {
  for (int dim = 0; dim < shape.count; dim++) shape.items[dim] = number_leader(checked_size(shape.items[dim]));
  return shape;
}

Tensor *tensor_reshape(Tensor *x, Numbers shape) {
  TensorBuilder *t = x->t;
  Numbers from = leaders_of(x->shape), to = leaders_of(shape), pieces = {0};
  Number count = numbers_product(t, from);
  require(equal(count, numbers_product(t, to)), "cannot reshape {0} elements to {1}");
  bool is_same = from.count == to.count;
  for (int dim = 0; is_same && dim < to.count; dim++) is_same = size(x, dim) == shape.items[dim];
  Tensor *known = is_same ? x : reshape_known(x, shape);
  if (known) return known;
  if (!from.count || !to.count) return tabulate(x->element, loops_over(shape), tensor_only(x));
  PieceCursor old = cursor_at_start(from), new = cursor_at_start(to);
  Tensor *result = find_pieces(&old, &new, &pieces) ? regroup(regroup(x, pieces, old.groups), to, new.groups)
                                                    : reshape_through_runs(x, from, to);
  return tensor_of_value(t, x->element, shape, tensor_value(result));
}

Tensor *tensor_flatten(Tensor *x) { return tensor_reshape(x, NUMBERS(numbers_product(x->t, x->shape))); }

Tensor *split_dimension(Tensor *x, int dim, Number count, const char *what) {
  Numbers shape = numbers_with(x->shape, dim, exact_share(size(x, dim), count, what));
  return tensor_reshape(x, numbers_insert(shape, dim, count));
}

Tensor *join_dimensions(Tensor *x, int dim) {
  return tensor_reshape(x, numbers_with(numbers_without(x->shape, dim), dim, mul(size(x, dim), size(x, dim + 1))));
}
