// Ops that the shapes alone decide: those that ask for a shape or change it, and those that move elements to places
// that do not depend on the data.
#include "frontend/onnx/ops/internal.h"

// Shapes

static int clamped_axis(int64_t axis, int count) {
  return (int)min_int(max_int(axis < 0 ? axis + count : axis, 0), count);
}

static Tensor *import_shape(OnnxNode *n) {
  Tensor *x = input(n, 0);
  Numbers part = numbers_part(x->shape, clamped_axis(integer(n, "start", 0), rank(x)),
                              clamped_axis(integer(n, "end", rank(x)), rank(x)));
  return tensor_vector(n->t, I64, part.items, part.count);
}

static Tensor *import_size(OnnxNode *n) { return tensor_scalar(I64, numbers_product(n->t, input(n, 0)->shape)); }

// In the shape of a `Reshape`, 0 stands for the input's size. A symbolic entry is taken as it is, so that it stays
// comparable with other sizes. It is then a fault if the entry turns out to be 0 and the input's size is not.
static Number with_zero_copied(Tensor *x, int dim, Number entry) {
  if (dim >= rank(x) || known_equal(entry, size(x, dim))) return entry;
  if (number_is(entry, 0) || !number_is(at_most(0, entry), true)) return choose(equal(entry, 0), size(x, dim), entry);
  require(either(less(0, entry), less(size(x, dim), 1)), "cannot reshape: dimension %d of the new shape is 0", dim);
  return entry;
}

// One entry may be -1, which stands for whatever size keeps the number of elements.
static Tensor *import_reshape(OnnxNode *n) {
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

static Tensor *import_flatten(OnnxNode *n) {
  Tensor *x = input(n, 0);
  int axis = integer(n, "axis", 1) == rank(x) ? rank(x) : axis_attribute(n, 1, rank(x));
  Number rows = numbers_product(n->t, numbers_part(x->shape, 0, axis));
  return tensor_reshape(x, NUMBERS(rows, numbers_product(n->t, numbers_part(x->shape, axis, rank(x)))));
}

// Without axes, a symbolic size must not be 1, since the rank would depend on it.
static Tensor *import_squeeze(OnnxNode *n) {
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

static Tensor *import_unsqueeze(OnnxNode *n) {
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

// Transposes, repeats, concatenations and slices

static Tensor *import_transpose(OnnxNode *n) {
  Tensor *x = input(n, 0);
  IntegerList given = integers(n, "perm");
  if (has_attribute(n, "perm") && given.count != rank(x))
    refuse(n->t, "has %d entries in 'perm' for %s", given.count, tensor_spelling(x));
  checked_axes(n, given, rank(x));
  int order[MAX_RANK];
  for (int dim = 0; dim < rank(x); dim++)
    order[dim] = given.count ? checked_axis(n, given.items[dim], rank(x)) : rank(x) - 1 - dim;
  return tensor_transpose(x, order);
}

static Tensor *import_expand(OnnxNode *n) {
  Tensor *x = input(n, 0);
  Numbers shape = index_input(n, 1);
  for (int dim = 0; dim < shape.count; dim++) require(at_most(0, shape.items[dim]), "the shape has the size {1}");
  return tensor_broadcast(x, shape_broadcast(x->shape, shape));
}

// A broadcast along a new dimension before each that repeats, and a reshape.
static Tensor *import_tile(OnnxNode *n) {
  Tensor *x = input(n, 0);
  Numbers repeats = index_input(n, 1), i = loops_over(x->shape), loops = {0}, shape = {0};
  if (repeats.count != rank(x)) refuse(n->t, "has %d repeats for %s", repeats.count, tensor_spelling(x));
  for (int dim = 0; dim < rank(x); dim++) {
    if (!number_is(repeats.items[dim], 1)) numbers_push(&loops, loop_over(repeats.items[dim]));
    numbers_push(&loops, i.items[dim]);
    numbers_push(&shape, mul(repeats.items[dim], size(x, dim)));
  }
  return tensor_reshape(tabulate(x->element, loops, at(x, i)), shape);
}

static Tensor *import_concat(OnnxNode *n) {
  Tensor **parts = ARENA_NEW(n->arena, Tensor *, n->input_count);
  for (int k = 0; k < n->input_count; k++) parts[k] = input(n, k);
  return tensor_concat(parts, n->input_count, checked_axis(n, required_integer(n, "axis"), rank(parts[0])));
}

// The lengths are an input, or an attribute, or else equal; since opset 18 the last may then be shorter.
static Number split_length(const OnnxNode *n, int part, Number whole) {
  Tensor *given = optional_input(n, 1);
  IntegerList listed = integers(n, "split");
  int64_t count = given ? tensor_count(given) : listed.count;
  if (count && count != n->output_count) refuse(n->t, "needs a length for each of its %d outputs", n->output_count);
  if (count) return given ? index_entry(integer_input(n, 1), part) : number_index(n->t, listed.items[part]);
  if (integer(n, "num_outputs", n->output_count) != n->output_count)
    refuse(n->t, "has %d outputs, which 'num_outputs' contradicts", n->output_count);
  if (n->opset < 18) return divide(whole, n->output_count);
  Number chunk = divide_up(whole, number_index(n->t, n->output_count));
  return minimum(chunk, maximum(sub(whole, mul(chunk, part)), 0));
}

static Tensor *import_split(OnnxNode *n) {
  Tensor *x = input(n, 0);
  int axis = axis_attribute(n, 0, rank(x));
  Number *ends = ARENA_NEW(n->arena, Number, 1 + n->output_count);
  ends[0] = number_index(n->t, 0);
  for (int part = 0; part < n->output_count; part++) {
    ends[part + 1] = add(ends[part], split_length(n, part, size(x, axis)));
    require(at_most(0, sub(ends[part + 1], ends[part])), "a part has the length {1}");
  }
  require(equal(ends[n->output_count], size(x, axis)), "the parts have {0} elements in all, but the axis has {1}");
  for (int part = 0; part < n->output_count; part++)
    if (wants_output(n, part)) set_output(n, part, tensor_narrow(x, axis, ends[part], sub(ends[part + 1], ends[part])));
  return NULL;
}

// One dimension of a `Slice`.
typedef struct {
  Number start, count;
} SliceRange;

// As in Python, a negative bound counts from the end, and one that lies outside is clamped.
static SliceRange slice_range(Number start, Number end, Number step, Number size) {
  Number is_backward = less(step, 0), last = choose(is_backward, sub(size, 1), size);
  start = minimum(maximum(wrapped(start, size), 0), last);
  end = minimum(maximum(wrapped(end, size), choose(is_backward, -1, 0)), last);
  Number distance = maximum(choose(is_backward, sub(start, end), sub(end, start)), 0);
  return (SliceRange){maximum(start, 0), divide_up(distance, absolute(step))};
}

// Exporters write the greatest integers for "no end". A quarter of those is as good, and leaves room for arithmetic.
static Number moderate(Number x) { return clamp(x, INT64_MIN / 4, INT64_MAX / 4); }

static Tensor *import_slice(OnnxNode *n) {
  TensorBuilder *t = n->t;
  Tensor *x = input(n, 0);
  Numbers starts = listed_indices(n, "starts", 1), ends = listed_indices(n, "ends", 2), axes = axes_of(n, 3, rank(x));
  Numbers steps = optional_input(n, 4) ? index_input(n, 4) : numbers_repeat(number_index(t, 1), starts.count);
  if (!axes.count) axes = leading_axes(t, starts.count);
  if (starts.count > rank(x) || ends.count != starts.count || axes.count != starts.count || steps.count != starts.count)
    refuse(t, "needs as many starts, ends, axes and steps, and at most %d", rank(x));
  Numbers offsets = {0}, shape = {0}, strides = {0};
  for (int dim = 0; dim < rank(x); dim++) {
    Number step = moderate(item_on_axis(axes, steps, dim, number_index(t, 1)));
    require(inverse(equal(step, 0)), "needs steps that are not 0");
    Number start = moderate(item_on_axis(axes, starts, dim, number_index(t, 0)));
    SliceRange span = slice_range(start, moderate(item_on_axis(axes, ends, dim, size(x, dim))), step, size(x, dim));
    numbers_push(&offsets, span.start);
    numbers_push(&shape, span.count);
    numbers_push(&strides, number_is(at_most(span.count, 1), true) ? number_index(t, 1) : step);
  }
  return tensor_slice(x, offsets, shape, strides);
}

// Pads

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

// The element of a dimension of this size that stands at `position`, which may lie outside.
static Number padded_source(int mode, Number position, Number size) {
  Number last = sub(size, 1);
  if (number_is(lies_within(position, size), true)) return position;
  if (mode == PAD_EDGE) return clamp(position, 0, last);
  if (mode == PAD_WRAP) return modulo(position, maximum(size, 1));
  Number period = maximum(mul(last, 2), 1), phase = modulo(absolute(position), period);
  return minimum(phase, sub(period, phase));
}

// Negative amounts remove their elements first, so those elements are not among the ones that repeat.
static Tensor *pad_by_repeating(Tensor *x, int mode, Numbers before, Numbers after) {
  Numbers low = before, high = after, i = {0}, source = {0};
  for (int dim = 0; dim < rank(x); dim++) {
    low.items[dim] = minimum(before.items[dim], 0);
    high.items[dim] = minimum(after.items[dim], 0);
  }
  x = tensor_pad(x, low, high, number_index(x->t, 0));
  for (int dim = 0; dim < rank(x); dim++) {
    Number added = maximum(before.items[dim], 0);
    numbers_push(&i, loop_over(add(size(x, dim), add(added, maximum(after.items[dim], 0)))));
    numbers_push(&source, padded_source(mode, sub(i.items[dim], added), size(x, dim)));
  }
  return tabulate(x->element, i, at(x, source));
}

static Number pad_amount(const OnnxNode *n, int position, int count) {
  IntegerList listed = integers(n, "pads");
  if ((n->opset < 11 ? listed.count : tensor_count(integer_input(n, 1))) != count)
    refuse(n->t, "needs %d amounts in 'pads'", count);
  Number amount = n->opset < 11 ? number_index(n->t, listed.items[position]) : index_entry(input(n, 1), position);
  const int64_t most = INT64_MAX / 4; // So that no sum of them wraps round.
  require(at_most(absolute(maximum(amount, -most - 1)), most), "has an amount in 'pads' that is too large");
  return amount;
}

static Tensor *import_pad(OnnxNode *n) {
  Tensor *x = input(n, 0), *value = optional_input(n, 2);
  Numbers axes = optional_input(n, 3) ? axes_of(n, 3, rank(x)) : leading_axes(n->t, rank(x));
  Numbers amounts[2] = {0};
  for (int side = 0; side < 2; side++) {
    Numbers given = {0};
    while (given.count < axes.count)
      numbers_push(&given, pad_amount(n, side * axes.count + given.count, 2 * axes.count));
    for (int dim = 0; dim < rank(x); dim++)
      numbers_push(&amounts[side], item_on_axis(axes, given, dim, number_index(n->t, 0)));
  }
  int mode = choice(n, "mode", "constant reflect edge wrap");
  if (mode != PAD_CONSTANT) return pad_by_repeating(x, mode, amounts[0], amounts[1]);
  Number padding = value && tensor_count(value) ? tensor_only(value) : number_real(n->t, F32, real(n, "value", 0));
  return tensor_pad(x, amounts[0], amounts[1], padding);
}

// An odd element is removed or added at the end.
static Tensor *import_center_crop_pad(OnnxNode *n) {
  Tensor *x = input(n, 0);
  Numbers axes = has_attribute(n, "axes") ? axes_of(n, MANY, rank(x)) : leading_axes(n->t, rank(x));
  Numbers shape = index_input(n, 1), before = {0}, after = {0};
  if (shape.count != axes.count) refuse(n->t, "has %d sizes for %d axes", shape.count, axes.count);
  for (int dim = 0; dim < rank(x); dim++) {
    Number change = sub(item_on_axis(axes, shape, dim, size(x, dim)), size(x, dim));
    numbers_push(&before, choose(less(change, 0), minus(divide(minus(change), 2)), divide(change, 2)));
    numbers_push(&after, sub(change, before.items[dim]));
  }
  return tensor_pad(x, before, after, number_index(n->t, 0));
}

// Blocks of an image, and triangles

static Number block_size(const OnnxNode *n) {
  Number block = number_index(n->t, required_integer(n, "blocksize"));
  require(less(0, block), "needs a positive 'blocksize', but has {1}");
  return block;
}

static Tensor *import_depth_to_space(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 4, 4);
  Number block = block_size(n), batch = size(x, 0), height = size(x, 2), width = size(x, 3);
  Number depth = divide(size(x, 1), mul(block, block));
  if (choice(n, "mode", "DCR CRD"))
    x = tensor_transpose(tensor_reshape(x, NUMBERS(batch, depth, block, block, height, width)),
                         (int[]){0, 1, 4, 2, 5, 3});
  else
    x = tensor_transpose(tensor_reshape(x, NUMBERS(batch, block, block, depth, height, width)),
                         (int[]){0, 3, 4, 1, 5, 2});
  return tensor_reshape(x, NUMBERS(batch, depth, mul(height, block), mul(width, block)));
}

static Tensor *import_space_to_depth(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 4, 4);
  Number block = block_size(n), batch = size(x, 0), depth = size(x, 1);
  Number height = divide(size(x, 2), block), width = divide(size(x, 3), block);
  x = tensor_reshape(x, NUMBERS(batch, depth, height, block, width, block));
  x = tensor_transpose(x, choice(n, "mode", "DCR CRD") ? (int[]){0, 1, 3, 5, 2, 4} : (int[]){0, 3, 5, 1, 2, 4});
  return tensor_reshape(x, NUMBERS(batch, mul(depth, mul(block, block)), height, width));
}

static Tensor *import_trilu(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 2, MAX_RANK);
  Numbers i = loops_over(x->shape);
  Number k = optional_input(n, 1) ? index_scalar(integer_input(n, 1)) : number_index(n->t, 0);
  Number diagonal = sub(i.items[rank(x) - 1], i.items[rank(x) - 2]);
  return tabulate(x->element, i,
                  choose(integer(n, "upper", 1) ? at_most(k, diagonal) : at_most(diagonal, k), at(x, i), 0));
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

    {"Transpose", 1, import_transpose, .inputs = {1, 1}, .attributes = "perm"},
    {"Expand", 8, import_expand, .inputs = {2, 2}},
    {"Tile", 6, import_tile, .inputs = {2, 2}},
    {"Concat", 4, import_concat, .inputs = {1, MANY}, .attributes = "axis"},
    {"Split", 2, import_split, .inputs = {1, 1}, .more_outputs = MANY, .attributes = "axis split"},
    {"Split", 13, import_split, .inputs = {1, 2}, .more_outputs = MANY, .attributes = "axis"},
    {"Split", 18, import_split, .inputs = {1, 2}, .more_outputs = MANY, .attributes = "axis num_outputs"},
    {"Slice", 1, import_slice, .inputs = {1, 1}, .attributes = "starts ends axes"},
    {"Slice", 10, import_slice, .inputs = {3, 5}},
    {"Pad", 2, import_pad, .inputs = {1, 1}, .attributes = "mode pads value"},
    {"Pad", 11, import_pad, .inputs = {2, 3}, .attributes = "mode"},
    {"Pad", 18, import_pad, .inputs = {2, 4}, .attributes = "mode"},
    {"CenterCropPad", 18, import_center_crop_pad, .inputs = {2, 2}, .attributes = "axes"},
    {"DepthToSpace", 1, import_depth_to_space, .inputs = {1, 1}, .attributes = "blocksize mode"},
    {"SpaceToDepth", 1, import_space_to_depth, .inputs = {1, 1}, .attributes = "blocksize mode"},
    {"Trilu", 14, import_trilu, .inputs = {1, 2}, .attributes = "upper"},
    {0},
};
