#include "lowering/schedule/extents.h"

#include "lowering/rewrite/rewrite.h"
#include "lowering/sizes/sizes.h"
#include "sair/support/support.h"

#include <math.h>

// Unknown extents share equally in a problem large enough to be worth tuning. One that streams through its arrays is
// large once it leaves the caches; one that reuses them takes more points to get there.
enum { STREAMING_POINTS_LOG2 = 22, REUSING_POINTS_LOG2 = 30, LEAST_GUESS_LOG2 = 6, MAX_EXTENT_LOG2 = 40 };

enum { SPARSE_ROW_POINTS = 16 }; // Where nothing says how long the rows are.

// Whether the bounds are read from an array, as a sparse row's are, rather than computed from coordinates.
static bool is_data_dependent(const Value *range) {
  for (int i = 0; i < input_count(range->op); i++) {
    const Op *source = op_input(range->op, i).value->op;
    if (op_effects(source) & READS) return true;
    for (int j = 0; j < input_count(source); j++)
      if (op_input(source, j).mapping->count) return true;
  }
  return false;
}

// The rows of a ragged axis mostly cover a vector that it indexes, once. Returns its typical length, or 0.
static int64_t ragged_length(const Kernel *kernel, int axis) {
  const Map *typical = kernel->scheduler->options->typical_sizes;
  VEC_EACH (member, kernel->members) {
    const Op *op = (*member)->op;
    int dim = op->region_count ? member_dim(*member, axis) : -1;
    if (dim < 0) continue;
    FOR_EACH_USE (use, body_coordinate(op, dim)) {
      const Value *vector = use->owner->kind == OP_LOAD ? access_memref(use->owner) : NULL;
      if (!vector || vector->block != op_body(op) || vector->type->rank != 1) continue;
      if (vector->type->sizes[0] != DYNAMIC) return vector->type->sizes[0];
      vector = outer_scalar(op_input(op, vector->index - domain_rank(op)).value);
      const int64_t *sizes = typical && vector ? map_get(typical, vector) : NULL;
      if (sizes && sizes[0] != DYNAMIC) return sizes[0];
    }
  }
  return 0;
}

void kernel_find_extents(const Scheduler *scheduler, Kernel *kernel) {
  bool may_reuse = kernel->carried && !kernel->is_scan && __builtin_popcount(kernel->parallel) > 1;
  double open_log2 = may_reuse ? REUSING_POINTS_LOG2 : STREAMING_POINTS_LOG2;
  int unknown_count = 0;
  for (Axis *axis = kernel->axes; axis < kernel->axes + kernel->rank; axis++) {
    Typical typical = typical_extent(scheduler->options->typical_sizes, axis->range);
    double count = typical.is_known ? typical.value : 1;
    axis->is_known = typical.is_known;
    bool is_rough = scheduler->options->sizes_are_rough && count > 1 && value_is(axis->range, OP_DYN_RANGE);
    axis->varies = typical.is_known && (typical.varies || is_rough);
    if (scheduler->assumption.extent && axis == &kernel->axes[scheduler->assumption.axis]) {
      axis->is_known = true;
      count = (double)scheduler->assumption.extent;
    }
    axis->extent = (int64_t)fmin(fmax(count, 1), ldexp(1, MAX_EXTENT_LOG2));
    open_log2 -= log2((double)axis->extent);
    unknown_count += !axis->is_known;
  }
  for (Axis *axis = kernel->axes; axis < kernel->axes + kernel->rank; axis++) {
    if (axis->is_known) continue;
    int64_t share_log2 = max_int((int64_t)(open_log2 / unknown_count), LEAST_GUESS_LOG2);
    axis->varies = axis->is_ragged = is_data_dependent(axis->range);
    double length = axis->is_ragged ? (double)ragged_length(kernel, (int)(axis - kernel->axes)) : 0;
    axis->extent = !axis->is_ragged ? INT64_C(1) << share_log2
                   : length > 0     ? (int64_t)ceil(fmin(length / kernel_points(kernel, kernel->anchors), INT32_MAX))
                                    : SPARSE_ROW_POINTS;
  }
}
