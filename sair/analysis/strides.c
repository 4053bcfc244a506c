#include "sair/analysis/strides.h"

#include "sair/dialects/dialects.h"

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

// Each dimension is a loop, and its variable is the address of its size. A size that is not known counts as 2.
typedef struct {
  Space space;
  const Type *type;
} LayoutSpace;

static int dim_of(const Space *space, const void *variable) {
  return (int)((const int64_t *)variable - ((const LayoutSpace *)space)->type->sizes);
}

// The longest stride is outermost, so that each loop has only shorter ones inside it.
static int layout_depth(const Space *space, const void *variable) {
  const Type *type = ((const LayoutSpace *)space)->type;
  int dim = dim_of(space, variable), depth = 0;
  for (int other = 0; other < type->rank; other++) {
    if (type->strides[other] == DYNAMIC) continue;
    int64_t excess = llabs(type->strides[other]) - llabs(type->strides[dim]);
    depth += excess > 0 || (excess == 0 && other < dim);
  }
  return depth;
}

static void layout_define(const Space *space, const void *variable, Definition *definition) {
  (void)space;
  int64_t size = *(const int64_t *)variable;
  definition->range = (Range){0, size == DYNAMIC ? 1 : size - 1};
}

bool strides_collide(const Type *type) {
  Linear address = linear_constant(0);
  for (int dim = 0; type->strides && dim < type->rank; dim++) {
    if (type->strides[dim] == DYNAMIC || type->sizes[dim] == 1) continue;
    if (type->strides[dim] == 0) return true;
    linear_add_term(&address, &type->sizes[dim], llabs(type->strides[dim]));
  }
  LayoutSpace space = {{.depth = layout_depth, .define = layout_define}, type};
  Reference element = {&space.space, 1, &address, &address, .writes = true};
  FOR_EACH_TERM (term, &address)
    if (address.count > 1 && dependence_carried(&element, 1, &(Iterations){term->variable, linear_constant(1)}).write)
      return true;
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
