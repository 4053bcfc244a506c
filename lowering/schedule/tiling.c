// Builds tilings, and writes them on ops as decisions. This file also chooses the loops of one nest, inside those that
// its band shares. For a matrix product they are:
//   for each panel                   `tiling_add_tiles`
//     for each register tile
//       for each step along k        `add_carried_loops`
//         unrolled rows, and lanes   `add_register_loops`
// Each loop gets a name, and each name a reason that `sair explain` prints.
#include "lowering/schedule/tiling.h"

#include "lowering/schedule/register_tile.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>

enum {
  PLENTY_OF_TASKS = 1024, // A guessed extent may be 1 in truth, so it takes many iterations to be sure of enough tasks.
  UNROLLED_WORK = 64,     // A short carried loop is unrolled if its body then has at most so many instructions.
  ALIGNED_REGISTERS = 80, // In a row of fewer registers, a masked start costs more than alignment saves.
  LIGHT_WORK = 5,         // Instructions for each array. More of them hide the cost of a misaligned access.
};

// Reasons and estimates

void estimate_report(Scheduler *scheduler, const Op *op, Estimate estimate) {
  Map *estimates = scheduler->options->estimates;
  if (estimates) map_put(estimates, op, ARENA_COPY(scheduler->context->arena, Estimate, &estimate, 1));
}

const char *name_create(Scheduler *scheduler, const char *stem, const char *reason) {
  Context *context = scheduler->context;
  const char *name = intern_string(context, arena_printf(scheduler->arena, "%s.%d", stem, (*scheduler->name_count)++));
  if (scheduler->options->reasons) map_put(scheduler->options->reasons, name, intern_string(context, reason));
  return name;
}

void name_add_reason(Scheduler *scheduler, const char *name, const char *reason) {
  Map *reasons = scheduler->options->reasons;
  if (!reasons || scheduler->trial) return;
  const char *earlier = map_get(reasons, name);
  if (earlier && strstr(earlier, reason)) return;
  map_put(reasons, name, earlier ? arena_printf(scheduler->context->arena, "%s; %s", earlier, reason) : reason);
}

// Levels

static int64_t step_before(const Tiling *tiling, int end, int axis) {
  while (end-- > 0)
    if (tiling->levels[end].axis == axis) return tiling->levels[end].step;
  return WHOLE;
}

int64_t tiling_step(const Tiling *tiling, int axis) { return step_before(tiling, tiling->count, axis); }

// Whether one step covers a whole static range, so that it needs no loop.
static bool is_single_block(const Value *range, int64_t step) {
  return step > 1 && range->type->kind == TYPE_STATIC_RANGE && ceil_div(range->type->bound, range->type->step) <= step;
}

// The name of the user's index along `axis`, if some op has one.
static const char *axis_name(const FusedNest *nest, int axis) {
  VEC_EACH (member, nest->members) {
    int dim = (*member)->op->region_count ? member_dim(*member, axis) : -1;
    const char *name = dim < 0 ? NULL : body_coordinate((*member)->op, dim)->name;
    if (name && isalpha((unsigned char)name[0])) return name;
  }
  return "d";
}

TilingLevel *tiling_narrow(Scheduler *scheduler, Tiling *tiling, int axis, int64_t step, const char *reason, ...) {
  if (axis == NO_AXIS || step >= tiling_step(tiling, axis)) return NULL;
  const Value *range = tiling->nest->axes[axis].range;
  if (is_single_block(range, step)) return NULL;
  assert(tiling->count < MAX_LOOPS);
  TilingLevel *level = &tiling->levels[tiling->count++];
  *level = (TilingLevel){axis, step, {0}};
  if (scheduler->trial) return level;
  Text text = {.arena = scheduler->arena};
  va_list arguments;
  va_start(arguments, reason);
  text_vprintf(&text, reason, arguments);
  va_end(arguments);
  level->loop.name = name_create(scheduler, axis_name(tiling->nest, axis), text_string(&text));
  return level;
}

double tiling_trips(const Tiling *tiling, int level) {
  int axis = tiling->levels[level].axis;
  int64_t span = min_int(step_before(tiling, level, axis), tiling->nest->axes[axis].extent);
  return (double)ceil_div(span, tiling->levels[level].step);
}

const Expr *tiling_stripe(Context *context, const Tiling *tiling, int end, int axis, int64_t step, int dim) {
  int64_t factors[MAX_LOOPS + 1];
  int count = 0;
  for (int i = 0; i < end; i++)
    if (tiling->levels[i].axis == axis) factors[count++] = tiling->levels[i].step;
  if (step) factors[count++] = step;
  return expr_simplify(context, expr_stripe(context, expr_dim(context, dim), factors, count));
}

// The expression that one level iterates over, in the dimensions of `member`. It is `none` if the op lacks that axis.
static const Expr *level_iterator(Context *context, const Tiling *tiling, int level, const NestMember *member) {
  int axis = tiling->levels[level].axis, dim = member_dim(member, axis);
  return dim < 0 ? expr_none(context) : tiling_stripe(context, tiling, level + 1, axis, 0, dim);
}

// The reason goes on the outermost loop. A lone scan or ordered fold needs none beside that of its own loops.
static void explain_lack_of_threads(Scheduler *scheduler, const Tiling *tiling) {
  if (!tiling->count || (!tiling->nest->parallel && !tiling->nest->may_split)) return;
  for (int i = 0; i < tiling->count; i++)
    if (tiling->levels[i].loop.parallel) return;
  const char *name = tiling->levels[0].loop.name;
  if (scheduler->is_in_threads)
    name_add_reason(scheduler, name, "stays serial, since any threads go to the loops around it");
  else if (scheduler->machine->threads != 1)
    name_add_reason(scheduler, name, tiling->why_no_threads);
}

Decisions decide_member(Scheduler *scheduler, const Tiling *tiling, const NestMember *member) {
  Decisions decisions = {.has_sequence = true, .sequence = scheduler->next_sequence, .has_loops = tiling};
  if (tiling) {
    decisions.loop_count = tiling->count;
    decisions.loops = ARENA_NEW(scheduler->arena, LoopDecision, tiling->count);
    for (int i = 0; i < tiling->count; i++) {
      decisions.loops[i] = tiling->levels[i].loop;
      decisions.loops[i].iter = level_iterator(scheduler->context, tiling, i, member);
    }
    scheduler->next_sequence++;
    explain_lack_of_threads(scheduler, tiling);
  }
  op_set_decisions(scheduler->context, member->op, &decisions);
  return decisions;
}

void tiling_parallelize(Scheduler *scheduler, Tiling *tiling, int first) {
  double tasks = 1;
  for (int i = first; i < tiling->count && tasks < PLENTY_OF_TASKS; i++) {
    TilingLevel *level = &tiling->levels[i];
    level->loop.parallel = true;
    name_add_reason(scheduler, level->loop.name, "its iterations are independent, so threads share them");
    tasks *= tiling_trips(tiling, i);
    // Loops cannot be shared out together if the bounds of one vary with another.
    if (axes_have(tiling->nest->bounding, level->axis)) break;
  }
}

// The loops of one nest

// A plain element-wise nest runs its vector axis as one loop, with no loop over tiles around it.
static bool has_vector_tiles(const FusedNest *nest) { return nest->carried || nest->tile.rows > 1; }

void tiling_add_tiles(Scheduler *scheduler, Tiling *tiling, bool is_threaded) {
  const FusedNest *nest = tiling->nest;
  const RegisterTile *tile = &nest->tile;
  int first = tiling->count, across = axes_have(nest->parallel, tile->vector_axis) ? tile->vector_axis : NO_AXIS;
  // Inside a block of rows, each panel serves them all while it is in L1.
  AxisSet panel_axes = 0;
  VEC_EACH (ref, nest->refs)
    if ((ref->is_packed || ref_lies_in_panels(nest, ref, tile)) && axes_have(ref->axes, across) &&
        tile->unrolled_axis != NO_AXIS)
      panel_axes |= ref->axes & nest->parallel;
  int order[MAX_RANK], count = nest_order_axes(nest, panel_axes & ~axis_set(across), order);
  if (panel_axes) order[count++] = across;
  for (int i = 0; i < count; i++)
    tiling_narrow(scheduler, tiling, order[i], tile_size(tile, order[i]), "steps from one packed panel to the next");
  count = nest_order_axes(nest, nest->parallel & ~axis_set(across), order);
  for (int i = 0; i < count; i++)
    tiling_narrow(scheduler, tiling, order[i], tile_size(tile, order[i]),
                  order[i] == tile->unrolled_axis ? "steps from one register tile to the next"
                                                  : "is outside the loops with smaller strides");
  if (has_vector_tiles(nest))
    tiling_narrow(scheduler, tiling, across, tile->width, "steps from one register tile to the next");
  if (is_threaded) tiling_parallelize(scheduler, tiling, first);
}

static const char *carried_loop_reason(const Scheduler *scheduler, const FusedNest *nest) {
  if (nest->is_scan) return "each iteration needs the one before, so it stays serial";
  if (nest->may_split) return "reduces into the register tile";
  return scheduler->machine->strict_fp ? "keeps the order of the fold, as strict rounding needs"
                                       : "keeps the order of the fold, whose operator is not known to be associative";
}

// Whether a broadcast operand is a window that slides along the tile's rows. If `axis` were unrolled, later rows would
// reuse its scalars, and hold each in a register that the accumulators need.
static bool slides_broadcasts(const FusedNest *nest, int axis) {
  const RegisterTile *tile = &nest->tile;
  VEC_EACH (ref, nest->refs)
    if (!ref->is_packed && !axes_have(ref->axes, tile->vector_axis) && axes_have(ref->axes, axis) &&
        axes_have(ref->axes, tile->unrolled_axis) && ref->strides[tile->unrolled_axis] >= ref->strides[axis] &&
        ref->strides[tile->unrolled_axis] < nest->axes[axis].extent * ref->strides[axis])
      return true;
  return false;
}

static void unroll_level(Scheduler *scheduler, TilingLevel *level, int64_t factor, const char *reason) {
  level->loop.unroll = factor;
  name_add_reason(scheduler, level->loop.name, reason);
}

static void add_carried_loops(Scheduler *scheduler, Tiling *tiling) {
  const FusedNest *nest = tiling->nest;
  const RegisterTile *tile = &nest->tile;
  int order[MAX_RANK], count = nest_order_axes(nest, nest->carried & ~axis_set(tile->vector_axis), order);
  TilingLevel *innermost = NULL;
  for (int i = 0; i < count; i++)
    innermost = tiling_narrow(scheduler, tiling, order[i], 1, "%s", carried_loop_reason(scheduler, nest));
  if (axes_have(nest->carried, tile->vector_axis)) {
    if (tile->rows > 1)
      tiling_narrow(scheduler, tiling, tile->vector_axis, tile->width, "reduces into the register tile");
    return;
  }
  if (innermost && tile->steps)
    unroll_level(scheduler, innermost, tile->steps,
                 "neighbouring steps load together, and are transposed in registers");
  if (!innermost || nest->axes[innermost->axis].range->type->kind != TYPE_STATIC_RANGE ||
      slides_broadcasts(nest, innermost->axis))
    return;
  int64_t trips = (int64_t)tiling_trips(tiling, tiling->count - 1);
  if (trips > 1 && trips <= UNROLLED_WORK / (tile->rows * tile->width / tile->lanes * (nest->work + 1)))
    unroll_level(scheduler, innermost, trips, "is short enough to unroll whole");
}

// Whether the innermost loop does little but load and store, and runs long enough to repay a start that aligns it.
static bool is_worth_aligning(const Tiling *tiling) {
  const FusedNest *nest = tiling->nest;
  int axis = nest->tile.vector_axis;
  if (!nest->axes[axis].is_known || nest->work > LIGHT_WORK * nest->refs.count ||
      tiling_trips(tiling, tiling->count - 1) < (double)(ALIGNED_REGISTERS * nest->tile.lanes))
    return false;
  bool stores = false;
  VEC_EACH (ref, nest->refs) {
    if (!axes_have(ref->axes, axis)) continue;
    if (ref->strides[axis] != 1 || ref->element_bytes != nest->widest_bytes) return false;
    stores |= ref->is_write;
  }
  return stores && nest->widest_bytes >= (int)sizeof(float);
}

static int phase_work(const FusedNest *nest, NestPhase phase) {
  int work = 0;
  VEC_EACH (member, nest->members) work += (*member)->phase == phase ? op_work((*member)->op) : 0;
  return work;
}

// Adds the rows and the lanes of the register tile. A long epilogue has no registers to spare for unrolling the rows.
static void add_register_loops(Scheduler *scheduler, Tiling *tiling, NestPhase phase) {
  const FusedNest *nest = tiling->nest;
  const RegisterTile *tile = &nest->tile;
  if (phase == PHASE_EPILOGUE && phase_work(nest, phase) >= costs.function.instructions) {
    tiling_narrow(scheduler, tiling, tile->unrolled_axis, 1,
                  "takes the tile's rows in turn, since each needs many registers");
  } else {
    TilingLevel *rows =
        tiling_narrow(scheduler, tiling, tile->unrolled_axis, 1,
                      "%" PRId64 " rows give the most arithmetic for each load that the registers allow", tile->rows);
    if (rows) rows->loop.unroll = tile->rows;
  }
  bool reduces = axes_have(nest->carried, tile->vector_axis);
  if (reduces && phase != PHASE_MAIN) return;
  TilingLevel *lanes = tiling_narrow(
      scheduler, tiling, tile->vector_axis, 1, "%s; the tile takes an estimated %.3g cycles a point",
      reduces ? "each lane keeps a partial result" : "is the cheapest axis to load lanes along", tile->cycles);
  if (!lanes) return;
  lanes->loop.vectorize = tile->width;
  lanes->loop.align = is_worth_aligning(tiling);
  if (lanes->loop.align)
    name_add_reason(scheduler, lanes->loop.name, "is long and light enough to repay aligning its stores");
}

// Copies only the levels that are in use, since the search comes here for every candidate.
static void trial_add(TrialLayout *trial, const Tiling *tiling) {
  memcpy(&trial->tilings[trial->count++], tiling,
         offsetof(Tiling, levels) + (size_t)tiling->count * sizeof(TilingLevel));
}

void phase_decide(Scheduler *scheduler, const Tiling *tiles, NestPhase phase) {
  const FusedNest *nest = tiles->nest;
  if (scheduler->trial && phase != PHASE_MAIN) return;
  Tiling tiling = *tiles;
  if (phase == PHASE_MAIN) add_carried_loops(scheduler, &tiling);
  add_register_loops(scheduler, &tiling, phase);
  if (scheduler->trial) {
    trial_add(scheduler->trial, &tiling);
    return;
  }
  if (nest->tile.vector_axis == NO_AXIS && tiling.count > tiles->count)
    name_add_reason(scheduler, tiling.levels[tiling.count - 1].loop.name,
                    "stays scalar, since no axis gives lanes cheaply enough");
  for (int i = nest->members.count - 1; i >= 0; i--) {
    const NestMember *member = nest->members.items[i];
    if (member->phase == phase && op_has(member->op, COMPUTES)) decide_member(scheduler, &tiling, member);
  }
}

// The bounds of ragged rows
//
// These are computed in the nest's own loop over the rows, so they need no arrays, and each row is checked just before
// it runs.
//   for i { lower = Starts[i];  upper = Starts[i + 1];  for p in lower..upper { … } }

// Whether the bounds of `axis` depend only on the nest's first axis, which is its outermost loop, and no other nest
// uses them.
static bool owns_rows(const FusedNest *nest, const NestAxis *axis) {
  if (!axis->is_ragged || nest->bounding != axis_set(0) || !axes_have(nest->parallel, 0)) return false;
  FOR_EACH_USE (use, axis->range)
    if (!nest_contains(nest, use->owner) || use_index(use) < domain_parallel_rank(use->owner)) return false;
  return true;
}

// The map that computes one bound, if nothing else uses it, and it reads nothing that the program computes or stores.
static const NestMember *bound_member(const FusedNest *nest, const NestAxis *axis, int input) {
  const Value *bound = op_input(axis->range->op, input).value;
  const NestMember *member = producer_of(nest->scheduler, bound);
  if (!member || !value_is(bound, OP_MAP) || member->nest->is_irregular || member->nest->members.count > 1 ||
      bound->op->result_count > 1 || !value_only_use(bound) || member->uses.count || member->rank != 1 ||
      domain_range(bound->op, 0) != nest->axes[0].range)
    return NULL;
  for (int i = 0; i < input_count(bound->op); i++)
    if (producer_of(nest->scheduler, op_input(bound->op, i).value)) return NULL;
  return member;
}

void nest_find_row_bounds(FusedNest *nest) {
  for (const NestAxis *axis = nest->axes; !nest->is_irregular && axis < nest->axes + nest->rank; axis++)
    for (int i = 0, count = owns_rows(nest, axis) ? input_count(axis->range->op) : 0; i < count; i++) {
      const NestMember *bound = bound_member(nest, axis, i);
      if (!bound) continue;
      bound->nest->is_bound = true;
      VEC_PUSH(nest->scheduler->arena, &nest->bounds, bound);
    }
}

void decide_row_bounds(Scheduler *scheduler, const Tiling *tiling) {
  if (scheduler->trial || !tiling->nest->bounds.count) return;
  Tiling rows = *tiling;
  for (rows.count = 0; rows.count < tiling->count && tiling_step(&rows, 0) > 1;) rows.count++;
  VEC_EACH (bound, tiling->nest->bounds) decide_member(scheduler, &rows, *bound);
}
