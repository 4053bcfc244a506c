#include "lowering/schedule/kernel_loops.h"

#include "lowering/schedule/cost.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/streams.h"

#include <inttypes.h>

enum {
  PLENTY_OF_TASKS = 1024, // A guessed extent may be 1 in truth, so it takes many to be sure.
  UNROLLED_WORK = 64,     // A short carried loop is unrolled if its body then stays below this.
  ALIGNED_REGISTERS = 80, // In a shorter row, a masked start costs more than it saves.
  STREAMING_WORK = 5,     // Instructions for each array. More hide what a misaligned access costs.
};

void nest_share_out(Scheduler *scheduler, Nest *nest, int first) {
  double tasks = 1;
  for (int i = first; i < nest->count && tasks < PLENTY_OF_TASKS; i++) {
    Level *level = &nest->levels[i];
    level->loop.parallel = true;
    name_add_reason(scheduler, level->loop.name, "its iterations are independent, so threads share them");
    tasks *= nest_trips(nest, i);
    // The bounds of the next loop vary with this one.
    if (axes_have(nest->kernel->anchors, level->axis)) break;
  }
}

// A plain element-wise kernel runs its vector axis as one loop.
static bool has_vector_tiles(const Kernel *kernel) { return kernel->carried || kernel->tile.rows > 1; }

void nest_add_tiles(Scheduler *scheduler, Nest *nest, bool is_threaded) {
  const Kernel *kernel = nest->kernel;
  const RegisterTile *tile = &kernel->tile;
  int first = nest->count, across = axes_have(kernel->parallel, tile->vector_axis) ? tile->vector_axis : NO_AXIS;
  // Inside a block of rows, each panel serves them all while it is in L1.
  AxisSet panel_axes = 0;
  VEC_EACH (stream, kernel->streams)
    if ((stream->is_packed || stream_lies_in_panels(kernel, stream, tile)) && axes_have(stream->axes, across) &&
        tile->unrolled_axis != NO_AXIS)
      panel_axes |= stream->axes & kernel->parallel;
  int order[MAX_RANK], count = kernel_order_axes(kernel, panel_axes & ~axis_set(across), order);
  if (panel_axes) order[count++] = across;
  for (int i = 0; i < count; i++)
    nest_narrow(scheduler, nest, order[i], tile_size(tile, order[i]), "steps from one packed panel to the next");
  count = kernel_order_axes(kernel, kernel->parallel & ~axis_set(across), order);
  for (int i = 0; i < count; i++)
    nest_narrow(scheduler, nest, order[i], tile_size(tile, order[i]),
                order[i] == tile->unrolled_axis ? "steps from one register tile to the next"
                                                : "is outside the loops with smaller strides");
  if (has_vector_tiles(kernel))
    nest_narrow(scheduler, nest, across, tile->width, "steps from one register tile to the next");
  if (is_threaded) nest_share_out(scheduler, nest, first);
}

static const char *why_serial(const Scheduler *scheduler, const Kernel *kernel) {
  if (kernel->is_scan) return "each iteration needs the one before, so it stays serial";
  if (kernel->may_split) return "reduces into the register tile";
  return scheduler->machine->strict_fp ? "keeps the order of the fold, as strict rounding needs"
                                       : "keeps the order of the fold, whose operator is not known to be associative";
}

// Then unrolled trips would share their scalars with the next rows, and hold each in a register that the sums need.
static bool slides_broadcasts(const Kernel *kernel, int axis) {
  const RegisterTile *tile = &kernel->tile;
  VEC_EACH (stream, kernel->streams)
    if (!stream->is_packed && !axes_have(stream->axes, tile->vector_axis) && axes_have(stream->axes, axis) &&
        axes_have(stream->axes, tile->unrolled_axis) && stream->strides[tile->unrolled_axis] >= stream->strides[axis] &&
        stream->strides[tile->unrolled_axis] < kernel->axes[axis].extent * stream->strides[axis])
      return true;
  return false;
}

static void add_carried_loops(Scheduler *scheduler, Nest *nest) {
  const Kernel *kernel = nest->kernel;
  const RegisterTile *tile = &kernel->tile;
  int order[MAX_RANK], count = kernel_order_axes(kernel, kernel->carried & ~axis_set(tile->vector_axis), order);
  Level *innermost = NULL;
  for (int i = 0; i < count; i++)
    innermost = nest_narrow(scheduler, nest, order[i], 1, "%s", why_serial(scheduler, kernel));
  if (axes_have(kernel->carried, tile->vector_axis)) {
    if (tile->rows > 1) nest_narrow(scheduler, nest, tile->vector_axis, tile->width, "reduces into the register tile");
    return;
  }
  if (innermost && tile->steps) innermost->loop.unroll = tile->steps;
  if (!innermost || kernel->axes[innermost->axis].range->type->kind != TYPE_STATIC_RANGE ||
      slides_broadcasts(kernel, innermost->axis))
    return;
  int64_t trips = (int64_t)nest_trips(nest, nest->count - 1);
  if (trips > 1 && trips <= UNROLLED_WORK / (tile->rows * tile->width / tile->lanes * (kernel->work + 1)))
    innermost->loop.unroll = trips;
}

// Whether the innermost loop does little but load and store, and for long enough to be worth a start of its own.
static bool streams_long_rows(const Nest *nest) {
  const Kernel *kernel = nest->kernel;
  int axis = kernel->tile.vector_axis;
  if (!kernel->axes[axis].is_known || kernel->work > STREAMING_WORK * kernel->streams.count ||
      nest_trips(nest, nest->count - 1) < (double)(ALIGNED_REGISTERS * kernel->tile.lanes))
    return false;
  bool stores = false;
  VEC_EACH (stream, kernel->streams) {
    if (!axes_have(stream->axes, axis)) continue;
    if (stream->strides[axis] != 1 || stream->element_bytes != kernel->widest_bytes) return false;
    stores |= stream->is_write;
  }
  return stores && kernel->widest_bytes >= (int)sizeof(float);
}

static int phase_work(const Kernel *kernel, Phase phase) {
  int work = 0;
  VEC_EACH (member, kernel->members) work += (*member)->phase == phase ? op_work((*member)->op) : 0;
  return work;
}

// A long epilogue takes the rows in turn. It needs the registers that the other rows would wait in.
static void add_register_loops(Scheduler *scheduler, Nest *nest, Phase phase) {
  const Kernel *kernel = nest->kernel;
  const RegisterTile *tile = &kernel->tile;
  Level *rows =
      nest_narrow(scheduler, nest, tile->unrolled_axis, 1,
                  "%" PRId64 " rows give the most arithmetic for each load that the registers allow", tile->rows);
  bool is_long = phase == PHASE_EPILOGUE && phase_work(kernel, phase) >= costs.function.instructions;
  if (rows && !is_long) rows->loop.unroll = tile->rows;
  bool reduces = axes_have(kernel->carried, tile->vector_axis);
  if (reduces && phase != PHASE_MAIN) return;
  Level *lanes = nest_narrow(
      scheduler, nest, tile->vector_axis, 1, "%s; the tile takes an estimated %.3g cycles a point",
      reduces ? "each lane keeps a partial result" : "is the cheapest axis to load lanes along", tile->cycles);
  if (!lanes) return;
  lanes->loop.vectorize = tile->width;
  lanes->loop.align = streams_long_rows(nest);
}

void phase_decide(Scheduler *scheduler, const Nest *tiles, Phase phase) {
  const Kernel *kernel = tiles->kernel;
  if (scheduler->trial && phase != PHASE_MAIN) return;
  Nest nest = *tiles;
  if (phase == PHASE_MAIN) add_carried_loops(scheduler, &nest);
  add_register_loops(scheduler, &nest, phase);
  if (scheduler->trial) {
    trial_add(scheduler->trial, &nest);
    return;
  }
  if (kernel->tile.vector_axis == NO_AXIS && nest.count > tiles->count)
    name_add_reason(scheduler, nest.levels[nest.count - 1].loop.name,
                    "stays scalar, since no axis gives lanes cheaply enough");
  for (int i = kernel->members.count - 1; i >= 0; i--) {
    const Member *member = kernel->members.items[i];
    if (member->phase == phase && op_has(member->op, COMPUTES)) nest_decide(scheduler, &nest, member);
  }
}
