#include "lowering/schedule/small_case.h"

#include "lowering/rewrite/rewrite.h"

// Whether the operand is at most one register wide, or fits L1 as it lies.
static Value *build_is_small(Scheduler *scheduler, const Kernel *kernel, const Stream *stream) {
  Builder b = builder_before(scheduler->context, scheduler->program);
  Value *width = build_range_extent(&b, kernel->axes[kernel->tile.vector_axis].range), *elements = width;
  FOR_EACH_AXIS (axis, stream->axes & kernel->carried) {
    Value *depth = build_range_extent(&b, kernel->axes[axis].range);
    elements = elements && depth ? build_binary(&b, OP_MULI, elements, depth) : NULL;
  }
  if (!elements) return NULL;
  Value *is_narrow = build_compare(&b, CMPI_SLE, width, build_index(&b, kernel->tile.lanes));
  Value *fits =
      build_compare(&b, CMPI_SLE, elements, build_index(&b, scheduler->machine->l1_bytes / stream->element_bytes));
  return build_binary(&b, OP_ORI, is_narrow, fits);
}

SmallCase small_case_find(Scheduler *scheduler, KernelList kernels) {
  if (kernels.count != 1 || kernels.items[0]->is_irregular) return (SmallCase){0};
  const Kernel *kernel = kernels.items[0];
  const RegisterTile *tile = &kernel->tile;
  VEC_EACH (stream, kernel->streams) {
    if (!stream->is_packed || !axes_have(stream->axes, tile->vector_axis)) continue;
    const Axis *across = &kernel->axes[tile->vector_axis];
    if (across->is_known || stream->strides[tile->vector_axis] != 1) break;
    return (SmallCase){build_is_small(scheduler, kernel, stream), {tile->vector_axis, tile->lanes}};
  }
  return (SmallCase){0};
}
