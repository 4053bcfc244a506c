#include "sair/analysis/strides.h"

#include "sair/dialects/standard.h"
#include "sair/support/integers.h"

#include <stdlib.h>

// Turns a constant operand into an integer.
static Mixed folded(Mixed mixed) {
  Scalar constant;
  return mixed.value && value_constant(mixed.value, &constant) ? (Mixed){NULL, constant} : mixed;
}

static bool is_integer(Mixed mixed, int64_t integer) { return !mixed.value && mixed.constant == integer; }

bool slice_may_repeat(const Slice *slice) {
  for (int dim = 0; dim < slice->rank; dim++) {
    Mixed stride = folded(slice->strides[dim]);
    if (stride.value || stride.constant == 0) return true;
  }
  return false;
}

static bool has_fixed_step(const Type *type, int dim) { return type->strides[dim] != DYNAMIC && type->sizes[dim] != 1; }

// Whether steps along `dim` stay in place, or get as far as one step along a dimension whose stride is no shorter.
static bool stride_collides(const Type *type, int dim) {
  int64_t stride = llabs(type->strides[dim]), steps = type->sizes[dim] == DYNAMIC ? 1 : type->sizes[dim] - 1;
  if (stride == 0) return true;
  for (int other = 0; other < type->rank; other++) {
    if (other == dim || !has_fixed_step(type, other)) continue;
    int64_t longer = llabs(type->strides[other]);
    if (stride <= longer && ceil_div(longer, stride) <= steps) return true;
  }
  return false;
}

bool strides_collide(const Type *type) {
  for (int dim = 0; type->strides && dim < type->rank; dim++)
    if (has_fixed_step(type, dim) && stride_collides(type, dim)) return true;
  return false;
}

static bool stands_for(Value *value, Mixed mixed) {
  return mixed.value ? value == mixed.value : value_equals(value, mixed.constant);
}

// Whether `outer` is no shorter than `size` steps of `stride`.
static bool steps_over(Mixed outer, Mixed size, Mixed stride) {
  if (!outer.value)
    return !size.value && !stride.value && outer.constant != INT64_MIN && stride.constant &&
           llabs(llabs(outer.constant) / stride.constant) >= size.constant;
  if (is_integer(stride, 1) && outer.value == size.value) return true;
  if (!value_is(outer.value, OP_MULI)) return false;
  Value *left = op_operand(outer.value->op, 0), *right = op_operand(outer.value->op, 1);
  return (stands_for(left, size) && stands_for(right, stride)) || (stands_for(left, stride) && stands_for(right, size));
}

// An operand counts as longer than any integer.
static bool is_shorter(Mixed stride, Mixed other) {
  return !stride.value && (other.value || llabs(stride.constant) < llabs(other.constant));
}

bool strides_nest(const Op *cast) {
  Slice view = op_slice(cast); // Its rank is that of the one offset.
  int rank = (int)op_result(cast, 0)->type->rank;
  uint32_t left = 0;
  for (int dim = 0; dim < rank; dim++) {
    view.sizes[dim] = folded(view.sizes[dim]);
    view.strides[dim] = folded(view.strides[dim]);
    left |= (uint32_t)!is_integer(view.sizes[dim], 1) << dim;
  }
  for (Mixed size = {NULL, 1}, stride = {NULL, 1}; left;) {
    int next = -1;
    for (int dim = 0; dim < rank; dim++)
      if ((left >> dim & 1) && steps_over(view.strides[dim], size, stride) &&
          (next < 0 || is_shorter(view.strides[dim], view.strides[next])))
        next = dim;
    if (next < 0) return false;
    size = view.sizes[next];
    stride = view.strides[next];
    left &= ~(1U << next);
  }
  return true;
}
