// Forms bands, greedily. The next nest joins a band if it reads what the band computes or stores, along axes that are
// parallel in both, and if the fuser accepts the price.
//   top[i] = max_j X[i, j];   E[i, j] = exp(X[i, j] - top[i])      →      for i { for j { top };  for j { E } }
#include "lowering/schedule/band.h"

#include "lowering/fuser/fuser.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/tiling.h"

// Which axes may be shared

// Follows the shared axes through one input into `next`, and returns those that it can still share.
static AxisSet follow_input(const BandChild *from, const NestMember *producer, const NestMember *user,
                            const Mapping *mapping, AxisSet shared, BandChild *next) {
  FOR_EACH_AXIS (band_axis, shared) {
    int dim = member_dim(producer, from->axes[band_axis]);
    int axis = axis_read(user, mapping, dim), *known = &next->axes[band_axis];
    bool agrees = (*known == NO_AXIS || *known == axis) && axes_have(next->nest->parallel, axis) &&
                  next->nest->axes[axis].range == domain_range(producer->op, dim);
    if (!agrees) shared &= ~axis_set(band_axis);
    *known = axis;
  }
  return shared;
}

static bool agrees_with_band(const Band *band, int band_axis, const FusedNest *nest, int axis) {
  VEC_EACH (child, band->children)
    if (!nests_agree(child->nest, child->axes[band_axis], nest, axis)) return false;
  return true;
}

// Returns the shared axes along which `next` agrees with the band in memory. If no input has said which of its axes a
// shared one is, any parallel axis with the same range will do.
static AxisSet follow_memory(const Band *band, AxisSet shared, BandChild *next) {
  const FusedNest *nest = next->nest;
  AxisSet taken = 0, kept = 0;
  FOR_EACH_AXIS (band_axis, shared) {
    int placed = next->axes[band_axis];
    FOR_EACH_AXIS (axis, (placed == NO_AXIS ? nest->parallel : axis_set(placed)) & ~taken) {
      if (nest->axes[axis].range != band->children.items[0].nest->axes[band_axis].range ||
          !agrees_with_band(band, band_axis, nest, axis))
        continue;
      next->axes[band_axis] = axis;
      taken |= axis_set(axis);
      kept |= axis_set(band_axis);
      break;
    }
  }
  return kept;
}

// Fills in `next->axes`, and returns the band's axes that `next` can share: none, if it is unrelated to the band.
static AxisSet find_shared_axes(const Scheduler *scheduler, const Band *band, BandChild *next) {
  AxisSet shared = band->shared;
  bool reads_band = false;
  for (int axis = 0; axis < MAX_RANK; axis++) next->axes[axis] = NO_AXIS;
  VEC_EACH (user, next->nest->members) {
    for (int i = 0; i < input_count((*user)->op); i++) {
      Input input = op_input((*user)->op, i);
      const NestMember *producer = producer_of(scheduler, input.value);
      const BandChild *from = find_child(band, producer);
      if (!from) continue;
      shared = follow_input(from, producer, *user, input.mapping, shared, next);
      reads_band = true;
    }
  }
  VEC_EACH (child, band->children)
    if (nests_meet(child->nest, next->nest)) return follow_memory(band, shared, next);
  return reads_band ? shared : 0;
}

// What sharing them costs

// Whether each iteration of the shared loops would make the child read again more than is sure to stay in L2.
static bool may_need_own_blocks(const Machine *machine, const BandChild *child, AxisSet shared) {
  const FusedNest *nest = child->nest;
  AxisSet axes = child_axes(child, shared);
  FOR_EACH_AXIS (axis, nest->carried)
    if (!nest->axes[axis].is_known) return false;
  VEC_EACH (ref, nest->refs)
    if ((axes & ~ref->axes) && 2 * ref_bytes(nest, ref, ~axes) > (double)machine->l2_bytes) return true;
  return false;
}

// Whether a shared loop would run outside a loop with larger strides.
static bool inverts_loop_order(const BandChild *child, AxisSet shared) {
  const FusedNest *nest = child->nest;
  AxisSet axes = child_axes(child, shared);
  FOR_EACH_AXIS (outer, axes)
    FOR_EACH_AXIS (inner, nest->carried ? 0 : nest->parallel & ~axes)
      if (nest->axes[inner].stride_sum > nest->axes[outer].stride_sum) return true;
  return false;
}

// Whether the shared loops may deny a nest its own loop order, blocks, lanes or tasks. If not, sharing them repeats
// nothing and can only spare traffic, so the fuser's rule holds without an estimate.
static bool sharing_may_cost(const Machine *machine, const Band *band) {
  VEC_EACH (child, band->children) {
    const RegisterTile *tile = &child->nest->tile;
    if (nest_typical_points(child->nest, child_axes(child, band->shared)) <
            (double)max_int(tile->lanes, machine_tasks(machine)) ||
        inverts_loop_order(child, band->shared) || may_need_own_blocks(machine, child, band->shared))
      return true;
  }
  return false;
}

// Forming and deciding

static Band band_of(Scheduler *scheduler, FusedNest *nest) {
  BandChild first = {.nest = nest};
  for (int axis = 0; axis < MAX_RANK; axis++) first.axes[axis] = axis;
  Band band = {.shared = nest->parallel};
  VEC_PUSH(scheduler->arena, &band.children, first);
  return band;
}

static bool try_extend(Scheduler *scheduler, Band *band, FusedNest *nest) {
  if (nest->is_irregular || nest->scatters || nest->bounding) return false;
  BandChild next = {.nest = nest};
  Band longer = *band, alone = band_of(scheduler, nest);
  if (!(longer.shared = find_shared_axes(scheduler, band, &next))) return false;
  VEC_PUSH(scheduler->arena, &longer.children, next);
  longer.least_cycles = 0;
  if (sharing_may_cost(scheduler->machine, &longer)) {
    longer.least_cycles = band_least_cycles(scheduler, &longer);
    if (!band->least_cycles) band->least_cycles = band_least_cycles(scheduler, band);
    double apart = band->least_cycles + band_least_cycles(scheduler, &alone);
    if (!fusion_pays((FusionPrice){longer.least_cycles, apart, .spares_memory = true})) return false;
  }
  *band = longer;
  return true;
}

static double nest_cycles(const FusedNest *nest) {
  return nest_typical_points(nest, nest->parallel | nest->carried) * nest->tile.cycles;
}

// A block holds whole register tiles of every nest. If the longest product takes an axis one point at a time, as
// attention does its heads, then rows along that axis in another nest would multiply all that a block keeps. So that
// nest chooses another tile.
static void match_longest_product(const Scheduler *scheduler, const Band *band) {
  const BandChild *longest = NULL;
  VEC_EACH (child, band->children)
    if (nest_packs(child->nest) && (!longest || nest_cycles(child->nest) > nest_cycles(longest->nest))) longest = child;
  AxisSet narrow = 0;
  FOR_EACH_AXIS (axis, longest ? band->shared : 0)
    if (tile_size(&longest->nest->tile, longest->axes[axis]) == 1) narrow |= axis_set(axis);
  VEC_EACH (child, band->children) {
    if (!axes_have(child_axes(child, narrow), child->nest->tile.unrolled_axis)) continue;
    child->nest->kept_narrow = child_axes(child, narrow);
    nest_choose_tile(child->nest, scheduler->options->candidate);
  }
}

Band band_form(Scheduler *scheduler, FusedNest *const *nests, int count) {
  Band band = band_of(scheduler, nests[0]);
  if (nests[0]->bounding) return band;
  while (band.children.count < count && band.children.count < MAX_BAND_NESTS)
    if (!try_extend(scheduler, &band, nests[band.children.count])) break;
  match_longest_product(scheduler, &band);
  return band;
}

// A lifted operand that is not packed gets loops of its own, like any other nest.
static void decide_loose_operands(Scheduler *scheduler, const FusedNest *nest) {
  VEC_EACH (ref, nest->refs) {
    if (!ref->operand || ref->is_packed) continue;
    Band own = band_form(scheduler, &ref->operand, 1);
    band_decide(scheduler, &own);
  }
}

void band_decide(Scheduler *scheduler, const Band *band) {
  CacheBlocks blocks = band_search(scheduler, band);
  VEC_EACH (child, band->children) decide_loose_operands(scheduler, child->nest);
  Estimate estimate = band_estimate(scheduler, band, &blocks);
  scheduler->cycles += estimate.cycles;
  NestMember *const *member = band->children.items[0].nest->members.items;
  while (!op_has((*member)->op, COMPUTES) && member != &VEC_LAST(band->children.items[0].nest->members)) member++;
  estimate_report(scheduler, (*member)->op, estimate);
  band_lay_out(scheduler, band, &blocks);
}
