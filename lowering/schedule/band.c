// Forms bands: the next kernel joins if it reads what the band computes or stores, along axes that are parallel in
// both, and the fuser accepts that.
#include "lowering/schedule/band.h"

#include "lowering/fuser/fuser.h"
#include "lowering/schedule/dependences.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/search.h"
#include "lowering/schedule/streams.h"
#include "sair/support/support.h"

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

static bool agrees_with_band(const Band *band, int band_axis, const Kernel *kernel, int axis) {
  VEC_EACH (stage, band->stages)
    if (!kernels_agree(stage->kernel, stage->axes[band_axis], kernel, axis)) return false;
  return true;
}

// Keeps the shared axes along which `next` agrees with the band. One that no value has placed may be any of its range.
static AxisSet follow_memory(const Band *band, AxisSet shared, Stage *next) {
  const Kernel *kernel = next->kernel;
  AxisSet taken = 0, kept = 0;
  FOR_EACH_AXIS (band_axis, shared) {
    int placed = next->axes[band_axis];
    FOR_EACH_AXIS (axis, (placed == NO_AXIS ? kernel->parallel : axis_set(placed)) & ~taken) {
      if (kernel->axes[axis].range != band->stages.items[0].kernel->axes[band_axis].range ||
          !agrees_with_band(band, band_axis, kernel, axis))
        continue;
      next->axes[band_axis] = axis;
      taken |= axis_set(axis);
      kept |= axis_set(band_axis);
      break;
    }
  }
  return kept;
}

// The band's axes that `next` can share; none if it has nothing to do with the band.
static AxisSet find_shared_axes(const Scheduler *scheduler, const Band *band, Stage *next) {
  AxisSet shared = band->shared;
  bool reads_band = false;
  for (int axis = 0; axis < MAX_RANK; axis++) next->axes[axis] = NO_AXIS;
  VEC_EACH (user, next->kernel->members) {
    for (int i = 0; i < input_count((*user)->op); i++) {
      Input input = op_input((*user)->op, i);
      const Member *producer = producer_of(scheduler, input.value);
      const Stage *from = find_stage(band, producer);
      if (!from) continue;
      shared = follow_input(from, producer, *user, input.mapping, shared, next);
      reads_band = true;
    }
  }
  VEC_EACH (stage, band->stages)
    if (kernels_meet(stage->kernel, next->kernel)) return follow_memory(band, shared, next);
  return reads_band ? shared : 0;
}

static bool stays_in_band(const Scheduler *scheduler, const Band *band, const Value *array) {
  FOR_EACH_USE (use, array)
    if (!find_stage(band, map_get(&scheduler->members, use->owner))) return false;
  return array->op && find_stage(band, producer_of(scheduler, array));
}

void band_mark_streams(const Band *band) {
  const Scheduler *scheduler = band->stages.items[0].kernel->scheduler;
  Map touched = {.arena = scheduler->arena};
  VEC_EACH (stage, band->stages) {
    VEC_EACH (stream, stage->kernel->streams) {
      stream->is_warm = map_get(&touched, stream->array);
      stream->is_local = band->stages.count > 1 && stays_in_band(scheduler, band, stream->array);
    }
    VEC_EACH (stream, stage->kernel->streams) map_put(&touched, stream->array, stream);
  }
}

// Whether the stage would read again, in each iteration of the shared loops, more than is sure to stay in L2.
static bool may_need_own_blocks(const Machine *machine, const Stage *stage, AxisSet shared) {
  const Kernel *kernel = stage->kernel;
  AxisSet axes = stage_axes(stage, shared);
  FOR_EACH_AXIS (axis, kernel->carried)
    if (!kernel->axes[axis].is_known) return false;
  VEC_EACH (stream, kernel->streams)
    if ((axes & ~stream->axes) && 2 * stream_bytes(kernel, stream, ~axes) > (double)machine->l2_bytes) return true;
  return false;
}

// Whether a shared loop would run outside one that strides further.
static bool is_turned_round(const Stage *stage, AxisSet shared) {
  const Kernel *kernel = stage->kernel;
  AxisSet axes = stage_axes(stage, shared);
  FOR_EACH_AXIS (outer, axes)
    FOR_EACH_AXIS (inner, kernel->carried ? 0 : kernel->parallel & ~axes)
      if (kernel->axes[inner].reach > kernel->axes[outer].reach) return true;
  return false;
}

// Whether sharing loops may take a kernel's own order, blocks, tiles or tasks from it. Otherwise it repeats nothing,
// and has no price to estimate.
static bool has_price(const Machine *machine, const Band *band) {
  VEC_EACH (stage, band->stages) {
    const RegisterTile *tile = &stage->kernel->tile;
    if (kernel_points(stage->kernel, stage_axes(stage, band->shared)) <
            (double)max_int(tile->lanes, machine_tasks(machine)) ||
        is_turned_round(stage, band->shared) || may_need_own_blocks(machine, stage, band->shared))
      return true;
  }
  return false;
}

static Band band_of(Scheduler *scheduler, Kernel *kernel) {
  Stage first = {.kernel = kernel};
  for (int axis = 0; axis < MAX_RANK; axis++) first.axes[axis] = axis;
  Band band = {.shared = kernel->parallel};
  VEC_PUSH(scheduler->arena, &band.stages, first);
  return band;
}

static bool try_extend(Scheduler *scheduler, Band *band, Kernel *kernel) {
  if (kernel->is_irregular || kernel->scatters || kernel->anchors) return false;
  Stage next = {.kernel = kernel};
  Band longer = *band, alone = band_of(scheduler, kernel);
  if (!(longer.shared = find_shared_axes(scheduler, band, &next))) return false;
  VEC_PUSH(scheduler->arena, &longer.stages, next);
  longer.least_cycles = 0;
  if (has_price(scheduler->machine, &longer)) {
    longer.least_cycles = band_least_cycles(scheduler, &longer);
    if (!band->least_cycles) band->least_cycles = band_least_cycles(scheduler, band);
    double apart = band->least_cycles + band_least_cycles(scheduler, &alone);
    if (!fusion_pays((FusionPrice){longer.least_cycles, apart, .spares_memory = true})) return false;
  }
  *band = longer;
  return true;
}

static double kernel_cycles(const Kernel *kernel) {
  return kernel_points(kernel, kernel->parallel | kernel->carried) * kernel->tile.cycles;
}

// A block holds whole tiles of every kernel. So rows along an axis that the longest product takes singly, as it does
// the heads of attention, would multiply all that the block keeps.
static void follow_longest_product(const Scheduler *scheduler, const Band *band) {
  const Stage *longest = NULL;
  VEC_EACH (stage, band->stages)
    if (kernel_packs(stage->kernel) && (!longest || kernel_cycles(stage->kernel) > kernel_cycles(longest->kernel)))
      longest = stage;
  AxisSet narrow = 0;
  FOR_EACH_AXIS (axis, longest ? band->shared : 0)
    if (tile_size(&longest->kernel->tile, longest->axes[axis]) == 1) narrow |= axis_set(axis);
  VEC_EACH (stage, band->stages) {
    if (!axes_have(stage_axes(stage, narrow), stage->kernel->tile.unrolled_axis)) continue;
    stage->kernel->kept_narrow = stage_axes(stage, narrow);
    kernel_choose_tile(stage->kernel, scheduler->options->candidate);
  }
}

Band band_form(Scheduler *scheduler, Kernel *const *kernels, int count) {
  Band band = band_of(scheduler, kernels[0]);
  if (kernels[0]->anchors) return band;
  while (band.stages.count < count && band.stages.count < MAX_STAGES)
    if (!try_extend(scheduler, &band, kernels[band.stages.count])) break;
  follow_longest_product(scheduler, &band);
  return band;
}
