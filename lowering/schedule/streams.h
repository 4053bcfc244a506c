// What a kernel reads and writes along each axis. A load or a store with affine indices counts like a value.
#pragma once

#include "lowering/schedule/kernel.h"

// Needs the extents.
void kernel_find_streams(Scheduler *scheduler, Kernel *kernel);

// Whether input `index` of `member` is `stream`.
bool stream_is_input(const Kernel *kernel, const Stream *stream, const Member *member, int index);
// The bytes that a stream typically covers along `axes`.
double stream_bytes(const Kernel *kernel, const Stream *stream, AxisSet axes);
// How many of the kernel's results use each element.
double stream_reuse(const Kernel *kernel, const Stream *stream);
// Whether that is enough to repay a copy of a contiguous array, or to plan the loops around it.
bool stream_is_reused(const Kernel *kernel, const Stream *stream);
// Writes `axes` in the order that walks memory best, outermost first, and returns their number.
int kernel_order_axes(const Kernel *kernel, AxisSet axes, int *order);
// The same with the vector axis last, since it is the contiguous one.
int kernel_order_lanes_last(const Kernel *kernel, AxisSet axes, int *order);
