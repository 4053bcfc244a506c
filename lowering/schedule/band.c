// Forms bands: the next kernel joins if it reads what the band computes, along axes that are parallel in both.
#include "lowering/schedule/band.h"

#include "lowering/schedule/streams.h"

#include <math.h>

enum {
  MAX_STAGES = 16,
  LEAST_SHARED_POINTS = 8, // Fewer would leave threads idle, and shrink no buffer by much.
  WORTHWHILE_SAVING = 8,   // An intermediate this many times larger than an operand is worth streaming the operand for.
};

AxisSet stage_axes(const Stage *stage, AxisSet band_axes) {
  AxisSet axes = 0;
  FOR_EACH_AXIS (axis, band_axes) axes |= axis_set(stage->axes[axis]);
  return axes;
}

static const Stage *find_stage(const Band *band, const Member *member) {
  VEC_EACH (stage, band->stages)
    if (member && stage->kernel == member->kernel) return stage;
  return NULL;
}

// Follows the shared axes through one input into `next`, and returns those that still agree.
static AxisSet follow_input(const Stage *from, const Member *producer, const Member *user, const Mapping *mapping,
                            AxisSet shared, Stage *next) {
  FOR_EACH_AXIS (band_axis, shared) {
    int dim = member_dim(producer, from->axes[band_axis]);
    int axis = axis_read(user, mapping, dim), *known = &next->axes[band_axis];
    bool agrees = (*known == NO_AXIS || *known == axis) && axes_have(next->kernel->parallel, axis) &&
                  next->kernel->axes[axis].range == domain_range(producer->op, dim);
    if (!agrees) shared &= ~axis_set(band_axis);
    *known = axis;
  }
  return shared;
}

// The band's axes that `next` can share; none if it reads nothing from the band. Adds up the bytes that it reads.
static AxisSet find_shared_axes(const Scheduler *scheduler, const Band *band, Stage *next, double *passed_bytes) {
  AxisSet shared = band->shared;
  for (int axis = 0; axis < MAX_RANK; axis++) next->axes[axis] = NO_AXIS;
  VEC_EACH (user, next->kernel->members) {
    for (int i = 0; i < input_count((*user)->op); i++) {
      Input input = op_input((*user)->op, i);
      const Member *producer = producer_of(scheduler, input.value);
      const Stage *from = find_stage(band, producer);
      if (!from) continue;
      shared = follow_input(from, producer, *user, input.mapping, shared, next);
      AxisSet axes = member_axes(producer, input.mapping->count);
      *passed_bytes += kernel_points(from->kernel, axes) * type_bytes(input.value->type->element);
    }
  }
  return *passed_bytes > 0 ? shared : 0;
}

double stage_reread_bytes(const Stage *stage, AxisSet shared) {
  AxisSet axes = stage_axes(stage, shared);
  double most = 0;
  VEC_EACH (stream, stage->kernel->streams) {
    double bytes = stream_bytes(stage->kernel, stream, ~axes);
    if ((axes & ~stream->axes) && bytes > most) most = bytes;
  }
  return most;
}

// A kernel that is known to need cache blocks of its own keeps them, unless sharing saves far more.
static bool needs_own_blocks(const Machine *machine, const Stage *stage, AxisSet shared, double passed_bytes) {
  const Kernel *kernel = stage->kernel;
  FOR_EACH_AXIS (axis, kernel->carried)
    if (!kernel->axes[axis].is_known) return false;
  return stage_reread_bytes(stage, shared) > fmax((double)machine->l2_bytes / 2, passed_bytes / WORTHWHILE_SAVING);
}

static bool sharing_pays(const Machine *machine, const Band *band, const Stage *next, AxisSet shared,
                         double passed_bytes) {
  if (kernel_points(band->stages.items[0].kernel, shared) < LEAST_SHARED_POINTS) return false;
  VEC_EACH (stage, band->stages)
    if (needs_own_blocks(machine, stage, shared, passed_bytes)) return false;
  return !needs_own_blocks(machine, next, shared, passed_bytes);
}

static bool try_extend(Scheduler *scheduler, Band *band, Kernel *kernel) {
  if (kernel->is_irregular || kernel->anchors) return false;
  Stage next = {.kernel = kernel};
  double passed_bytes = 0;
  AxisSet shared = find_shared_axes(scheduler, band, &next, &passed_bytes);
  if (!shared || !sharing_pays(scheduler->machine, band, &next, shared, passed_bytes)) return false;
  band->shared = shared;
  VEC_PUSH(scheduler->arena, &band->stages, next);
  return true;
}

Band band_form(Scheduler *scheduler, Kernel *const *kernels, int count) {
  Stage first = {.kernel = kernels[0]};
  for (int axis = 0; axis < MAX_RANK; axis++) first.axes[axis] = axis;
  Band band = {.shared = first.kernel->parallel};
  VEC_PUSH(scheduler->arena, &band.stages, first);
  if (first.kernel->anchors) return band;
  while (band.stages.count < count && band.stages.count < MAX_STAGES)
    if (!try_extend(scheduler, &band, kernels[band.stages.count])) break;
  return band;
}
