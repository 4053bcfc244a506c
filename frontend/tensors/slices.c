// Slices, pads and concatenations, as the `tensor` ops of those names. Each first tries to need no op: a slice may be
// the whole tensor, and a small result may be known.
#include "frontend/tensors/internal.h"

static Numbers ones(TensorBuilder *t, int count) { return numbers_repeat(number_index(t, 1), count); }
static Numbers zeros(TensorBuilder *t, int count) { return numbers_repeat(number_index(t, 0), count); }

// Builds an `extract_slice` or an `insert_slice`. `list` holds the op's tensors, and `slice` its offsets, sizes and
// strides.
static Tensor *build_sliced(OpKind kind, MixedOperands list, const Numbers slice[static 3], Element element,
                            Numbers shape) {
  static const char *const names[] = {"static_offsets", "static_sizes", "static_strides"};
  TensorBuilder *t = list.t;
  int64_t segments[5] = {1, 1};
  int count = list.count;
  for (int i = 0; i < 3; i++) segments[count++] = mixed_operands_add(&list, names[i], slice[i]);
  Op *op = build_simple(&t->b, kind, list.values, list.count, tensor_type(t, element, shape));
  op->attrs = list.attrs;
  op_set_segments(t->b.context, op, segments, count);
  return tensor_of_value(t, element, shape, op->results);
}

// `kept` has a bit for each dimension that the result keeps. The other dimensions have the size 1.
static Tensor *slice_keeping(Tensor *x, Numbers offsets, Numbers sizes, Numbers strides, uint32_t kept) {
  if (offsets.count != rank(x) || sizes.count != rank(x) || strides.count != rank(x))
    refuse(x->t, "needs %d dimensions, but has %s", sizes.count, tensor_spelling(x));
  Numbers loops = {0}, subscripts = offsets;
  bool is_whole = true, is_forward = true;
  for (int dim = 0; dim < rank(x); dim++) {
    is_whole &= (kept >> dim & 1) && number_is(offsets.items[dim], 0) && number_is(strides.items[dim], 1) &&
                known_equal(sizes.items[dim], size(x, dim));
    is_forward &= index_is_at_least(strides.items[dim], 1);
    if (!(kept >> dim & 1)) continue;
    numbers_push(&loops, loop_over(sizes.items[dim]));
    subscripts.items[dim] = add(offsets.items[dim], mul(VEC_LAST(loops), strides.items[dim]));
  }
  if (is_whole) return x;
  if (!is_forward) return tabulate(x->element, loops, at(x, subscripts));
  if (!loops.count) return tensor_scalar(x->element, at(x, subscripts));
  Tensor *known = tabulate_known(x->element, loops, at(x, subscripts));
  if (known) return known;
  return build_sliced(OP_EXTRACT_SLICE, (MixedOperands){x->t, {tensor_value(x)}, 1, NULL},
                      (Numbers[]){offsets, sizes, strides}, x->element, loop_extents(loops));
}

Tensor *tensor_slice(Tensor *x, Numbers offsets, Numbers shape, Numbers strides) {
  return slice_keeping(x, offsets, shape, strides.count ? strides : ones(x->t, rank(x)), UINT32_MAX);
}

// Offsets that are 0 except in dimension `dim`. Refuses a dimension that `x` lacks.
static Numbers offsets_along(const Tensor *x, int dim, Number offset) {
  size(x, dim);
  return numbers_with(zeros(x->t, rank(x)), dim, convert(INDEX, offset));
}

Tensor *tensor_narrow(Tensor *x, int dim, Number offset, Number count) {
  Numbers offsets = offsets_along(x, dim, offset);
  return tensor_slice(x, offsets, numbers_with(x->shape, dim, count), NO_NUMBERS);
}

Tensor *tensor_pick(Tensor *x, int dim, Number position) {
  Numbers offsets = offsets_along(x, dim, position), sizes = numbers_with(x->shape, dim, number_index(x->t, 1));
  return slice_keeping(x, offsets, sizes, ones(x->t, rank(x)), ~(1U << dim));
}

static Tensor *insert_slice(Tensor *x, Numbers offsets, Numbers sizes, Tensor *part) {
  if (part->element != x->element || sizes.count != rank(x) || offsets.count != rank(x))
    refuse(x->t, "cannot put %s into %s", tensor_spelling(part), tensor_spelling(x));
  if (!tensor_count(part)) return x;
  MixedOperands list = {x->t, {tensor_value(part)}, 2, NULL};
  list.values[1] = tensor_value(x);
  return build_sliced(OP_INSERT_SLICE, list, (Numbers[]){offsets, sizes, ones(x->t, rank(x))}, x->element, x->shape);
}

Tensor *tensor_place(Tensor *x, Numbers offsets, Tensor *part) { return insert_slice(x, offsets, part->shape, part); }

Tensor *tensor_put(Tensor *x, int dim, Number position, Tensor *part) {
  Numbers offsets = offsets_along(x, dim, position);
  if (rank(part) != rank(x) - 1) refuse(x->t, "cannot put %s into %s", tensor_spelling(part), tensor_spelling(x));
  if (!rank(part)) return tensor_set(x, offsets, at(part, NO_NUMBERS));
  for (int i = 0; i < rank(part); i++) require_equal(size(x, i + (i >= dim)), size(part, i), "sizes");
  return insert_slice(x, offsets, numbers_insert(part->shape, dim, number_index(x->t, 1)), part);
}

static Tensor *build_pad(Tensor *x, Numbers before, Numbers after, Numbers shape, Number value) {
  TensorBuilder *t = x->t;
  Context *context = t->b.context;
  Value *padding = number_value(convert(x->element, value));
  MixedOperands list = {t, {tensor_value(x)}, 1, NULL};
  int64_t segments[3] = {1, mixed_operands_add(&list, "static_low", before)};
  segments[2] = mixed_operands_add(&list, "static_high", after);
  Op *pad = build_op(&t->b, (OpState){.kind = OP_TENSOR_PAD,
                                      .operands = list.values,
                                      .operand_count = list.count,
                                      .result_types = (const Type *[]){tensor_type(t, x->element, shape)},
                                      .result_count = 1,
                                      .region_count = 1,
                                      .attrs = list.attrs});
  op_set_segments(context, pad, segments, 3);
  Builder body = builder_at_end(context, block_append(context, pad->regions), t->b.loc);
  for (int dim = 0; dim < rank(x); dim++) block_add_argument(context, body.block, type_index(context));
  build_simple(&body, OP_TENSOR_YIELD, &padding, 1, NULL);
  return tensor_of_value(t, x->element, shape, pad->results);
}

// The negative amounts are a slice, and the others a pad of that slice.
Tensor *tensor_pad(Tensor *x, Numbers before, Numbers after, Number value) {
  if (before.count != rank(x) || after.count != rank(x))
    refuse(x->t, "needs %d dimensions, but has %s", before.count, tensor_spelling(x));
  Numbers offsets = before, kept = before, shape = before;
  bool adds = false;
  for (int dim = 0; dim < rank(x); dim++) {
    Number low = before.items[dim], high = after.items[dim];
    shape.items[dim] = checked_size(add(size(x, dim), add(low, high)));
    kept.items[dim] = maximum(add(size(x, dim), add(minimum(low, 0), minimum(high, 0))), 0);
    offsets.items[dim] = clamp(minus(low), 0, size(x, dim));
    before.items[dim] = clamp(low, 0, shape.items[dim]);
    after.items[dim] = sub(shape.items[dim], add(before.items[dim], kept.items[dim]));
    adds |= !number_is(before.items[dim], 0) || !number_is(after.items[dim], 0);
  }
  x = tensor_slice(x, offsets, kept, NO_NUMBERS);
  if (!adds) return x;
  Numbers i = loops_over(shape), inner = i;
  for (int dim = 0; dim < rank(x); dim++) inner.items[dim] = sub(i.items[dim], before.items[dim]);
  if (!tensor_count(x)) return tensor_fill(x->element, shape, value);
  Tensor *known = NULL;
  if (tensor_is_known(x))
    known = tabulate_known(x->element, i, at_or(x, inner, convert(elements[x->element].computed, value)));
  return known ? known : build_pad(x, before, after, shape, value);
}

// Returns null unless the elements are known, and few.
static Tensor *concat_known(Tensor *const *parts, int count, int dim, const Tensor *whole) {
  TensorBuilder *t = whole->t;
  int64_t total = tensor_count(whole), next = 0;
  if (!total) return tensor_of_entries(t, whole->element, whole->shape, NULL);
  if (total == DYNAMIC || total > MAX_KNOWN_ELEMENTS) return NULL;
  for (int k = 0; k < count; k++)
    if (!tensor_is_known(parts[k]) || tensor_count(parts[k]) == DYNAMIC) return NULL;
  int64_t rows = numbers_product(t, numbers_part(whole->shape, 0, dim))->key.constant;
  Number *entries = ARENA_NEW(t->arena, Number, total);
  for (int64_t row = 0; row < rows; row++)
    for (int k = 0; k < count; k++)
      for (int64_t length = tensor_count(parts[k]) / rows, i = 0; i < length; i++)
        entries[next++] = convert(whole->element, tensor_entry(parts[k], row * length + i));
  return tensor_of_entries(t, whole->element, whole->shape, entries);
}

Tensor *tensor_concat(Tensor *const *parts, int count, int dim) {
  Tensor *first = parts[0], **filled = ARENA_NEW(first->t->arena, Tensor *, count);
  TensorBuilder *t = first->t;
  Numbers shape = numbers_with(first->shape, dim, number_index(t, 0));
  int filled_count = 0;
  for (int k = 0; k < count; k++) {
    if (parts[k]->element != first->element || rank(parts[k]) != rank(first))
      refuse(t, "cannot join %s and %s", tensor_spelling(first), tensor_spelling(parts[k]));
    for (int i = 0; i < shape.count; i++)
      shape.items[i] = i == dim ? add(shape.items[i], size(parts[k], i))
                                : require_equal(shape.items[i], size(parts[k], i), "sizes in the other dimensions");
    if (!number_is(size(parts[k], dim), 0)) filled[filled_count++] = parts[k];
  }
  Tensor *known =
      filled_count == 1 ? filled[0] : concat_known(filled, filled_count, dim, tensor_make(t, first->element, shape));
  if (known) return known;
  Value **values = ARENA_NEW(t->arena, Value *, filled_count);
  for (int k = 0; k < filled_count; k++) values[k] = tensor_value(filled[k]);
  Op *concat = build_simple(&t->b, OP_TENSOR_CONCAT, values, filled_count, tensor_type(t, first->element, shape));
  op_set_attr(t->b.context, concat, "dim", attr_i64(t->b.context, dim));
  return tensor_of_value(t, first->element, shape, concat->results);
}

Tensor *tensor_stack(Tensor **parts, int count, int dim) {
  for (int i = 0; i < count; i++)
    parts[i] = tensor_reshape(parts[i], numbers_insert(parts[i]->shape, dim, number_index(parts[i]->t, 1)));
  return tensor_concat(parts, count, dim);
}
