// A reshape as an `expand_shape` and a `collapse_shape`, which say how the two shapes' dimensions correspond. If both
// are products of one list of pieces, it goes through that list. Otherwise it goes through the runs that they share.
//   [n, 6, 4] → [2·n, 12]      through the pieces [n, 2, 3, 4]
//   [n, 6, 4] → [n, 4, 6]      through the runs [n, 24]
#include "frontend/tensors/internal.h"

// The dimensions of the finer of two shapes, and how many of them make each dimension of the other.
typedef struct {
  int count;
  int lengths[MAX_RANK];
} Groups;

static const Attr *reassociation(Context *context, Groups groups) {
  const Attr *dims[MAX_RANK], *lists[MAX_RANK];
  for (int dim = 0; dim < MAX_RANK; dim++) dims[dim] = attr_i64(context, dim);
  for (int group = 0, first = 0; group < groups.count; first += groups.lengths[group++])
    lists[group] = attr_array(context, dims + first, groups.lengths[group]);
  return dict_set(context, NULL, "reassociation", attr_array(context, lists, groups.count));
}

// The type of the coarser shape as the ops want it: a size is static only if all those of its group are.
static const Type *collapsed_type(Context *context, const Type *fine, Groups groups) {
  int64_t sizes[MAX_RANK];
  for (int group = 0, dim = 0; group < groups.count; group++) {
    sizes[group] = 1;
    for (int i = 0; i < groups.lengths[group]; i++) sizes[group] = dynamic_product(sizes[group], fine->sizes[dim++]);
  }
  return type_tensor(context, fine->element, sizes, groups.count);
}

static Tensor *regroup(Tensor *x, Numbers shape, Groups groups) {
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

// One of the two shapes, as pieces are taken off its front.
typedef struct {
  Numbers shape;
  int dim;
  Number rest; // Of that dimension; null past the end.
  Groups groups;
} Side;

static Side side_of(Numbers shape) { return (Side){shape, 0, shape.items[0], {.count = shape.count}}; }

// A piece of size 1 that is the other side's own joins the dimension at hand, or the last.
static void side_take(Side *side, Number rest) {
  side->groups.lengths[side->rest ? side->dim : side->dim - 1]++;
  if (!rest) return;
  side->rest = !number_is(rest, 1) ? rest : ++side->dim < side->shape.count ? side->shape.items[side->dim] : NULL;
}

static bool find_pieces(Side *a, Side *b, Numbers *pieces) {
  while (a->rest || b->rest) {
    bool a_is_unit = a->rest && number_is(a->rest, 1), b_is_unit = b->rest && number_is(b->rest, 1);
    if (pieces->count == MAX_RANK) return false;
    if (a_is_unit || b_is_unit) {
      numbers_push(pieces, a_is_unit ? a->rest : b->rest);
      side_take(a, a_is_unit ? a->rest : NULL);
      side_take(b, b_is_unit ? b->rest : NULL);
      continue;
    }
    if (!a->rest || !b->rest) return false;
    Number piece = index_exact_quotient(a->rest, b->rest) ? b->rest : a->rest;
    Number a_rest = index_exact_quotient(a->rest, piece), b_rest = index_exact_quotient(b->rest, piece);
    if (!a_rest || !b_rest) return false;
    numbers_push(pieces, piece);
    side_take(a, a_rest);
    side_take(b, b_rest);
  }
  return true;
}

static Number product_between(Numbers shape, int begin, int end) {
  return numbers_product(shape.items[0]->t, numbers_part(shape, begin, end));
}

// A run ends wherever the dimensions before, or those after, have equal products on both sides.
static Tensor *reshape_through_runs(Tensor *x, Numbers from, Numbers to) {
  Groups old = {0}, new = {0};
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
  Side old = side_of(from), new = side_of(to);
  Tensor *result = find_pieces(&old, &new, &pieces) ? regroup(regroup(x, pieces, old.groups), to, new.groups)
                                                    : reshape_through_runs(x, from, to);
  return tensor_of_value(t, x->element, shape, tensor_value(result));
}
