// Lists every tile that fits the register file, and prices it by the cycles of one trip: its arithmetic, its loads and
// stores, or the latency of its accumulators, whichever is greatest. Reuse shows up as fewer loads. In a matrix
// product, a tile of 6 rows by 4 registers makes 24 multiply-adds from 4 loads and 6 broadcasts.
#include "lowering/schedule/register_tile.h"

#include "sair/support/support.h"

#include <math.h>
#include <string.h>

// Limits on the tiles that are listed.
enum {
  MAX_TILE_REGISTERS = 8, // Side by side along the vector axis.
  MAX_RUN_REGISTERS = 4,  // The same where the innermost loop runs along that axis, and ends in a masked trip.
  MAX_ROWS = 8,           // Each row of a strided array takes a general register.
  MAX_STORED_ROWS = 4,    // More rows of loads and stores than half the ways of L1 evict each other at some strides.
  MAX_GUARDED_ROWS = 5,   // With more, a window is too much code to unroll, and to copy for the interior.
  MAX_TILE_WORK = 256,    // Instructions. Longer bodies gain nothing, and compile slowly.
  LEAST_TEMPORARIES = 6,  // Registers left to a long body. With fewer, it spills its accumulators.
  LEAST_STEPS = 4,        // Fewer columns take as many shuffles as they save loads.
  HOPELESS_FACTOR = 4,    // No saving in traffic makes up for a tile that is this many times slower.
};

enum { TAP_INSTRUCTIONS = 3 }; // To address, mask and load one tap.
enum { SHUFFLED_STRIDE = 4 };  // In elements. Up to this stride, a vector load is a few whole loads and shuffles.
enum { FEW_PANEL_ROWS = 9 };   // So few rows stay in L1 whatever their stride, and need no packing.
// An unknown extent is taken to be a multiple of a power of two in this range.
enum { LEAST_GRAIN = 64, MOST_GRAIN = 128 };

int64_t tile_size(const RegisterTile *tile, int axis) {
  return axis == tile->vector_axis ? tile->width : axis == tile->unrolled_axis ? tile->rows : 1;
}

// How a tile walks through a reference

int ref_contiguous_axis(const FusedNest *nest, const ReferenceGroup *ref, int64_t length) {
  FOR_EACH_AXIS (axis, ref->axes)
    if (ref->strides[axis] == 1 && nest->axes[axis].extent >= length) return axis;
  return NO_AXIS;
}

// Whether each lane reads another row of `ref`, and `axis` runs along those rows. Several steps along `axis` can then
// be loaded as short rows, and transposed.
static bool has_columns_along(const ReferenceGroup *ref, const RegisterTile *tile, int axis) {
  return axes_have(ref->axes, tile->vector_axis) && ref->strides[tile->vector_axis] > SHUFFLED_STRIDE &&
         axes_have(ref->axes, axis) && ref->strides[axis] == 1 && !ref->is_indirect && !ref->is_guarded;
}

bool ref_is_transposed(const ReferenceGroup *ref, const RegisterTile *tile) {
  return tile->rows == tile->lanes && has_columns_along(ref, tile, tile->unrolled_axis);
}

bool ref_writes_whole_lines(const FusedNest *nest, const ReferenceGroup *ref) {
  const RegisterTile *tile = &nest->tile;
  bool transposes = false;
  VEC_EACH (other, nest->refs) transposes |= ref_is_transposed(other, tile);
  return transposes && ref->is_write && ref->strides[tile->vector_axis] == 1;
}

// Whether the rows of the tile, or the taps, fill the gaps between its lanes, as the channels of a pixel do.
static bool ref_is_interleaved(const ReferenceGroup *ref, const RegisterTile *tile) {
  int64_t stride = ref->strides[tile->vector_axis];
  if (stride > SHUFFLED_STRIDE || !is_power_of_two(tile->width)) return false;
  if (ref->is_in_body && ref->taps % stride == 0) return true;
  return stride == tile->rows && axes_have(ref->axes, tile->unrolled_axis) && ref->strides[tile->unrolled_axis] == 1;
}

// Whether `axes` are the innermost dimensions of `ref`, with static extents and no gaps.
static bool is_dense_along(const FusedNest *nest, const ReferenceGroup *ref, AxisSet axes) {
  int64_t run = 1;
  for (int i = 0; axes && i < __builtin_popcount(ref->axes); i++) {
    int axis = ref->axes_by_stride[i];
    if (!axes_have(axes, axis) || ref->strides[axis] != run || nest->axes[axis].range->type->kind != TYPE_STATIC_RANGE)
      return false;
    run *= nest->axes[axis].extent;
    axes &= ~axis_set(axis);
  }
  return !axes;
}

bool ref_lies_in_panels(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  int across = tile->vector_axis;
  return ref->phase == PHASE_MAIN && !ref->operand && axes_have(ref->axes & nest->parallel, across) &&
         (ref->axes & nest->carried) && (nest->parallel & ~ref->axes) && ref->strides[across] == 1 &&
         nest->axes[across].extent <= MAX_RUN_REGISTERS * tile->lanes &&
         is_dense_along(nest, ref, axis_set(across) | (ref->axes & nest->carried));
}

bool ref_has_dense_rows(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  return !ref->operand && is_dense_along(nest, ref, nest->carried | axis_set(tile->unrolled_axis)) &&
         axes_have(nest->carried, ref->axes_by_stride[0]);
}

bool ref_may_be_packed(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  if (ref_lies_in_panels(nest, ref, tile)) return false;
  if (ref->is_in_body || ref->is_write || ref->phase != PHASE_MAIN || nest->bounding || nest->is_scan) return false;
  if (!(ref->axes & nest->carried) || !(nest->parallel & ~ref->axes) || !axes_have(nest->parallel, tile->vector_axis))
    return false;
  return ref->axes & nest->parallel;
}

bool ref_wants_packing(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  int axis = tile->vector_axis;
  if (!ref_may_be_packed(nest, ref, tile) || !axes_have(ref->axes, axis)) return false;
  if (ref->operand) return true;
  if (ref->strides[axis] != 1) return ref_reuse(nest, ref) > (double)tile->rows;
  if (nest_typical_points(nest, ref->axes & nest->carried) <= FEW_PANEL_ROWS) return false;
  double slab_bytes = ref_bytes(nest, ref, nest->carried | axis_set(axis));
  bool is_one_panel = nest->axes[axis].is_known && nest->axes[axis].extent <= tile->width;
  bool stays_close = nest->axes[axis].is_known && slab_bytes <= (double)nest->scheduler->machine->l1_bytes;
  return !is_one_panel && !stays_close && ref_is_reused(nest, ref);
}

bool nest_packs(const FusedNest *nest) {
  VEC_EACH (ref, nest->refs)
    if (ref->is_packed) return true;
  return false;
}

// The cost of loads and stores

static double contiguous_cycles(const ReferenceGroup *ref, const RegisterTile *tile) {
  return fmax((double)(tile->lanes * ref->element_bytes) / costs.l1_bytes_per_cycle, costs.issue);
}

static double transposed_cycles(const ReferenceGroup *ref, const RegisterTile *tile) {
  return contiguous_cycles(ref, tile) + log2((double)tile->lanes) * costs.issue;
}

// The innermost of the carried axes that have more than one point.
static int step_axis(const FusedNest *nest) {
  int order[MAX_RANK], count = nest_order_axes(nest, nest->carried, order);
  while (count > 1 && nest->axes[order[count - 1]].extent == 1) count--;
  return count ? order[count - 1] : NO_AXIS;
}

// Whether unrolled trips of the tile would read neighbouring columns of `ref`.
static bool steps_across(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  return axes_have(nest->parallel, tile->vector_axis) && has_columns_along(ref, tile, step_axis(nest));
}

static bool rows_lie_side_by_side(const ReferenceGroup *ref, const RegisterTile *tile) {
  return tile->rows >= LEAST_STEPS && is_power_of_two(tile->rows) && is_power_of_two(tile->width) &&
         has_columns_along(ref, tile, tile->unrolled_axis);
}

// The cycles for each of `count` neighbouring columns, which are loaded as short rows and transposed.
static double columns_cycles(const RegisterTile *tile, int64_t count) {
  return (double)tile->lanes / (double)count * costs.lane + log2((double)tile->lanes) * costs.issue;
}

// The cycles to load or store one register of `ref` without packing. At worst each lane moves by itself, and a lane
// that is stored also takes a shuffle.
static double register_cycles(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  int64_t stride = ref->strides[tile->vector_axis];
  double whole = contiguous_cycles(ref, tile), lanes = (double)tile->lanes;
  if (stride == 1) return whole;
  if (ref->table_bytes && tile->width >= LEAST_TABLE_LANES && is_power_of_two(tile->width))
    return 2 * costs.issue * ref->table_bytes / SHUFFLE_BYTES * lanes / LEAST_TABLE_LANES;
  if (ref_is_interleaved(ref, tile)) return whole + (double)(stride - 1) * costs.issue;
  if (stride <= SHUFFLED_STRIDE && !ref->is_write) return (double)stride * (whole + costs.issue);
  if (ref_is_transposed(ref, tile)) return transposed_cycles(ref, tile) + ref->is_write * whole;
  double each = lanes * (costs.lane + ref->is_write * costs.issue + ref->is_guarded * costs.guard +
                         ref->address_work * costs.issue);
  if (tile->width > max_int(GENERAL_REGISTERS, tile->lanes))
    each += lanes * costs.issue; // To reload each lane's offset.
  if (rows_lie_side_by_side(ref, tile)) return columns_cycles(tile, tile->rows);
  if (!tile->steps || !steps_across(nest, ref, tile)) return each;
  const NestAxis *along = &nest->axes[step_axis(nest)];
  double left_over = (double)(along->is_known ? along->extent % tile->steps : 0) / (double)along->extent;
  return left_over * each + (1 - left_over) * columns_cycles(tile, tile->steps);
}

int broadcast_panel_axis(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  int nearest = NO_AXIS, steps = step_axis(nest);
  FOR_EACH_AXIS (axis, ref->axes)
    if (nest->axes[axis].extent > 1 && (nearest == NO_AXIS || ref->strides[axis] < ref->strides[nearest]))
      nearest = axis;
  bool is_close = nearest != NO_AXIS && ref->strides[nearest] <= SHUFFLED_STRIDE;
  if (is_close && nearest == tile->unrolled_axis) return nearest;
  return axes_have(ref->axes, steps) ? steps : 31 - __builtin_clz(ref->axes);
}

double element_packing_cycles(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  double work = ref->operand ? ref->operand->work * costs.issue : 0, lanes = (double)tile->lanes;
  double copy = contiguous_cycles(ref, tile), reads = ref->operand ? 0 : 1;
  for (int i = 0; ref->operand && i < ref->operand->refs.count; i++)
    if (!ref->operand->refs.items[i].is_write) reads = fmax(reads, ref->operand->refs.items[i].taps);
  if (!axes_have(ref->axes, tile->vector_axis)) {
    int across = broadcast_panel_axis(nest, ref, tile);
    if (ref->strides[across] > SHUFFLED_STRIDE) return reads * costs.lane + work;
    copy *= (double)ref->strides[across];
    return across == tile->unrolled_axis ? (4 * copy + work) / (double)tile->rows : (2 * copy + work) / lanes;
  }
  bool transposes = ref->strides[tile->vector_axis] != 1 && ref_contiguous_axis(nest, ref, tile->lanes) != NO_AXIS;
  return (reads * (transposes ? transposed_cycles(ref, tile) : register_cycles(nest, ref, tile)) + 2 * copy + work) /
         lanes;
}

// The distinct rows of `ref` that one tile accesses, over all its taps. The rows of a stencil share their taps.
static double ref_rows(const ReferenceGroup *ref, const RegisterTile *tile) {
  int axis = tile->unrolled_axis;
  if (!axes_have(ref->axes, axis)) return ref->taps;
  double span = fmin((double)(ref->greatest_shift[axis] - ref->least_shift[axis] + 1), ref->taps);
  return ref->taps * ((double)tile->rows + span - 1) / span;
}

static int64_t tile_registers(const RegisterTile *tile) { return ceil_div(tile->width, tile->lanes); }

// In a convolution or a pool, the windows of a tile's rows overlap. Returns the share of the loads that remains once
// the window is unrolled, and the rows share those loads.
static double window_share(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  if (!axes_have(ref->axes, tile->unrolled_axis)) return 1;
  FOR_EACH_AXIS (axis, nest->carried)
    if (nest->axes[axis].range->type->kind != TYPE_STATIC_RANGE || nest->axes[axis].extent > MAX_UNROLLED_TAPS)
      return 1;
  FOR_EACH_AXIS (axis, ref->axes & nest->carried) {
    double taps = (double)nest->axes[axis].extent, rows = (double)tile->rows;
    double step = (double)ref->strides[tile->unrolled_axis] / (double)ref->strides[axis];
    double copies = axis == step_axis(nest) ? taps : nest_typical_points(nest, nest->carried);
    bool is_unrolled = copies * rows * (double)tile_registers(tile) * (nest->work + TAP_INSTRUCTIONS) < MAX_WINDOW_SIZE;
    if (is_unrolled && step >= 1 && step < taps) return ((rows - 1) * step + taps) / (rows * taps);
  }
  return 1;
}

// The cycles of all the loads or stores of `ref` in one tile.
static double ref_cycles(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  if (!axes_have(ref->axes, tile->vector_axis))
    return ref_rows(ref, tile) * ((ref->is_write ? costs.lane : costs.broadcast) + ref->address_work * costs.issue);
  double cycles = ref->is_packed ? contiguous_cycles(ref, tile) : register_cycles(nest, ref, tile);
  cycles += ref->is_widened * costs.issue;
  return ref_rows(ref, tile) * window_share(nest, ref, tile) * (double)tile_registers(tile) * cycles;
}

// Whether `ref` moves in every trip, rather than once for each tile of a reduction.
static bool moves_each_trip(const FusedNest *nest, const ReferenceGroup *ref) {
  return ref->phase == PHASE_MAIN && (!nest->carried || (ref->axes & nest->carried));
}

// The cost of a tile

static bool has_guards(const FusedNest *nest) {
  VEC_EACH (ref, nest->refs)
    if (ref->is_guarded) return true;
  return false;
}

// Whether the accumulators, the operands that stay in registers, and some temporaries fit the register file.
static bool fits_registers(const FusedNest *nest, const RegisterTile *tile) {
  int registers = nest->scheduler->machine->vector_registers;
  int64_t across = tile_registers(tile), size = across * tile->rows;
  if (size == 1) return true;
  if (!nest->carried && across > 1 && across * nest->peak_values > registers) return false;
  // Lanes that fill no power of two of registers run in parts, and each part would have a loop of its own.
  if (nest->whiles.latency && !is_power_of_two(across)) return false;
  int64_t needed = across * nest->whiles.carried + size * nest->accumulators +
                   min_int(nest->work, max_int(registers / 4, LEAST_TEMPORARIES));
  // The components of a vector sum each have a factor that waits while a slow function is worked out for them all.
  if (nest->accumulators > 2 && nest->work >= costs.function.instructions + nest->accumulators && !nest->is_scan)
    needed += size * nest->accumulators;
  VEC_EACH (ref, nest->refs) {
    bool is_vector = axes_have(ref->axes, tile->vector_axis), has_rows = axes_have(ref->axes, tile->unrolled_axis);
    if (ref->phase != PHASE_MAIN) continue;
    if (!moves_each_trip(nest, ref))
      needed += (is_vector ? across : 1) * (has_rows ? tile->rows : 1);
    else if (is_vector && !has_rows && tile->rows > 1)
      needed += across;
    else if (is_vector && !ref->is_guarded && window_share(nest, ref, tile) < 1)
      needed += size;                     // Each row's load waits for the next tap of the row before.
    else if (is_vector && tile->rows > 1) // The taps that later rows share.
      needed += across * (int64_t)(ref->taps - (ref_rows(ref, tile) - ref->taps) / (double)(tile->rows - 1));
  }
  return needed <= registers && size * (nest->work - nest->whiles.repeated_work) <= MAX_TILE_WORK;
}

// The share of a tile's points that lie inside the axis.
static double occupancy(const FusedNest *nest, int axis, int64_t size) {
  if (axis == NO_AXIS) return 1;
  int64_t extent = nest->axes[axis].extent;
  if (nest->axes[axis].varies) return (double)extent / ((double)extent + (double)(size - 1) / 2);
  if (!nest->axes[axis].is_known) extent = min_int(max_int(extent / MAX_TILE_REGISTERS, LEAST_GRAIN), MOST_GRAIN);
  return (double)extent / (double)round_up(extent, size);
}

// Whether the tile's rows lie a page or more apart, so that each takes a base register of its own.
static bool rows_lie_far(const ReferenceGroup *ref, const RegisterTile *tile) {
  return tile->rows > 1 && ref->strides[tile->unrolled_axis] * ref->element_bytes >= PAGE_BYTES;
}

// The share of the tiles in which a guard differs between lanes. If a window moves along the vector axis, those are the
// first and the last tile of each row.
static double border_share(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  int across = tile->vector_axis;
  if (!axes_have(ref->axes & nest->parallel, across)) return 0;
  FOR_EACH_AXIS (axis, ref->axes & nest->carried)
    if (ref->strides[axis] <= ref->strides[across])
      return fmin(2 * (double)tile->width / (double)nest->axes[across].extent, 1);
  return 0;
}

// The extra cycles to mask the accesses of `ref` in a partial tile, on a machine without mask registers.
static double masking_cycles(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  if (nest->scheduler->machine->has_mask_registers || ref->is_packed || !axes_have(ref->axes, tile->vector_axis))
    return 0;
  return ref_rows(ref, tile) * (double)tile_registers(tile) * (ref->is_write ? costs.masked_store : costs.issue);
}

// Where lanes keep partial results, the last trip of a row stores all its registers under masks. Returns the mean cost
// of that for each trip.
static double last_store_cycles(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  if (!ref->is_write || !axes_have(nest->carried & ref->axes, tile->vector_axis)) return 0;
  const NestAxis *along = &nest->axes[tile->vector_axis];
  if (!along->is_known || along->extent % tile->width == 0) return 0;
  return masking_cycles(nest, ref, tile) / (double)ceil_div(along->extent, tile->width);
}

// The cycles of one trip if latency is the limit. The chains of a row's registers are interleaved in the code, and the
// processor overlaps as many more as its instruction window holds. A short chain through the accumulators also overlaps
// with that of the next tile.
static double chain_cycles(const FusedNest *nest, const RegisterTile *tile, double trips, double loads) {
  double across = (double)tile_registers(tile), size = across * (double)tile->rows;
  double instructions = fmax(nest->work + loads, 1);
  double body = nest->latency * size / (across + WINDOW_INSTRUCTIONS / instructions);
  body += nest->whiles.latency * (double)tile->rows; // No trip of such a loop starts before the last has ended.
  int sum_latency = (nest->adds_at_once ? costs.integer : costs.arithmetic).latency + 1;
  double carried = !nest->carried ? 0 : nest->is_scan ? nest->latency : sum_latency;
  return fmax(body, carried * fmin(trips * size * instructions / WINDOW_INSTRUCTIONS, 1));
}

// The cycles to fold the lanes of each row into one, with a shuffle and the operator for each halving. The lanes of an
// arg-min are combined one by one.
static double combining_cycles(const FusedNest *nest, const RegisterTile *tile) {
  double halving = tile->rows > 1 ? (2 + nest->combining_work) * costs.issue : costs.arithmetic.latency + 1;
  double row = nest->accumulators * log2((double)tile->lanes) * halving;
  return (double)tile->rows * (nest->may_reorder ? row : row + (double)tile->width * (costs.arithmetic.latency + 1));
}

// The time of one trip of a full tile or, with `is_edge`, of a masked one. `once` gathers what is paid once for
// `trips`.
static Estimate trip_estimate(const FusedNest *nest, const RegisterTile *tile, double trips, bool is_edge) {
  double size = (double)(tile_registers(tile) * tile->rows), arithmetic = size * nest->work * costs.issue;
  double traffic = 0, loads = 0, once = size * nest->accumulators;
  bool is_blocked = trips < nest_typical_points(nest, nest->carried);
  VEC_EACH (ref, nest->refs) {
    *(moves_each_trip(nest, ref) ? &traffic : &once) += ref_cycles(nest, ref, tile);
    loads += moves_each_trip(nest, ref) * ref->taps;
    if (ref->is_guarded)
      arithmetic += (double)tile_registers(tile) *
                    (costs.mask * ref->taps +
                     costs.guard * ref_rows(ref, tile) * window_share(nest, ref, tile) * (1 + rows_lie_far(ref, tile)));
    if (ref->is_guarded) traffic += border_share(nest, ref, tile) * ref_cycles(nest, ref, tile);
    if (is_edge && moves_each_trip(nest, ref)) traffic += masking_cycles(nest, ref, tile);
    traffic += last_store_cycles(nest, ref, tile);
    if (ref->has_border) once += costs.border * ref->taps;
  }
  if (axes_have(nest->carried, tile->vector_axis)) {
    trips = ceil(trips / (double)tile->width);
    once += combining_cycles(nest, tile) + 2 * size * costs.mask; // The last trip masks its loads and its sums.
  }
  // After a short block, partial results come and go while the next tile computes, if its operands leave room.
  double reloading = 2 * size * nest->accumulators;
  if (is_blocked && trips <= PREFETCHED_RUNS && arithmetic > traffic + loads * costs.issue) {
    traffic += reloading / trips;
    once -= size * nest->accumulators;
  } else if (is_blocked) {
    once += reloading;
  }
  double latency = chain_cycles(nest, tile, trips, loads), most = fmax(fmax(arithmetic, traffic), latency);
  double trip = most + costs.exposed * (arithmetic + traffic + fmin(latency, fmax(arithmetic, traffic))) + costs.trip +
                once / trips;
  double instructions = size * nest->work + fmax(size * nest->refs.count, traffic);
  Bottleneck bound = most == latency ? BOUND_LATENCY : traffic > arithmetic ? BOUND_L1 : BOUND_ARITHMETIC;
  return (Estimate){trip * (1 + costs.code * instructions), bound};
}

// The points of a parallel axis that full tiles leave over, if that is known.
static int64_t left_over(const FusedNest *nest, int axis, int64_t size) {
  if (!axes_have(nest->parallel, axis) || !nest->axes[axis].is_known) return 0;
  return nest->axes[axis].varies ? size / 2 : nest->axes[axis].extent % size;
}

// Takes the mean over full and partial tiles. A partial tile runs masked, and one register at a time unless it has too
// few rows to hide the latency. The exception is the last rows of a static range, which are just a smaller tile.
Estimate tile_estimate(const FusedNest *nest, const RegisterTile *tile, double trips) {
  Estimate estimate = trip_estimate(nest, tile, trips, false);
  int across = tile->vector_axis, down = tile->unrolled_axis;
  int64_t lanes_left = left_over(nest, across, tile->width), rows_left = left_over(nest, down, tile->rows);
  if (rows_left && !lanes_left && nest->axes[down].range->type->kind == TYPE_STATIC_RANGE) {
    RegisterTile last = *tile;
    last.rows = rows_left;
    double bottom = 1 / (double)ceil_div(nest->axes[down].extent, tile->rows);
    estimate.cycles = (1 - bottom) * estimate.cycles + bottom * trip_estimate(nest, &last, trips, false).cycles;
  } else if (axes_have(nest->parallel, across) && (lanes_left || rows_left)) {
    RegisterTile edge = *tile;
    if (!nest->carried || tile->rows >= costs.arithmetic.latency) edge.width = tile->lanes;
    double part = trip_estimate(nest, &edge, trips, true).cycles;
    double columns = (double)ceil_div(nest->axes[across].extent, tile->width), last = lanes_left ? 1 / columns : 0;
    double bottom = rows_left ? 1 / (double)ceil_div(nest->axes[down].extent, tile->rows) : 0;
    double inner = (1 - bottom) * estimate.cycles + bottom * (double)ceil_div(tile->width, edge.width) * part;
    estimate.cycles = (1 - last) * inner + last * (double)ceil_div(lanes_left, edge.width) * part;
  }
  estimate.cycles /=
      (double)(tile->rows * tile->width) * occupancy(nest, down, tile->rows) * occupancy(nest, across, tile->width);
  return estimate;
}

// Listing tiles

// Whether the tile is one cache line wide. A transposed tile must be, so that its stores may bypass the cache.
static bool spans_one_line(const FusedNest *nest, const RegisterTile *tile) {
  int64_t line = min_int(CACHE_LINE_BYTES / nest->widest_bytes, nest->axes[tile->vector_axis].extent);
  return tile->width == round_up(line, tile->lanes);
}

// Whether the tile's rows share a load or hide a latency. If not, they would only add code and pressure on the cache.
static bool rows_help(const FusedNest *nest, const RegisterTile *tile) {
  int axis = tile->unrolled_axis;
  if (nest->carried && !axes_have(nest->carried, tile->vector_axis))
    return tile->rows <= (nest->is_scan ? MAX_STORED_ROWS : has_guards(nest) ? MAX_GUARDED_ROWS : MAX_ROWS);
  VEC_EACH (ref, nest->refs) // The ends of a periodic row are peeled only if the row is a loop of its own.
    if (axes_have(ref->wrapped_axes, tile->vector_axis) && ref->strides[tile->vector_axis] == 1) return false;
  VEC_EACH (ref, nest->refs) {
    if (ref_is_transposed(ref, tile)) return spans_one_line(nest, tile);
    bool is_shared = axes_have(ref->axes, axis) ? ref->greatest_shift[axis] > ref->least_shift[axis] : nest->carried;
    if (is_shared && moves_each_trip(nest, ref) && tile->rows <= (nest->carried ? MAX_ROWS : MAX_STORED_ROWS))
      return true;
  }
  return nest->axes[axis].is_known && nest->axes[axis].extent == tile->rows && tile->rows <= SHUFFLED_STRIDE;
}

static void guess_packing(FusedNest *nest, const RegisterTile *tile) {
  VEC_EACH (ref, nest->refs) ref->is_packed = ref_wants_packing(nest, ref, tile);
}

static void add_tile(FusedNest *nest, RegisterTile tile, TileList *tiles) {
  if (!fits_registers(nest, &tile)) return;
  guess_packing(nest, &tile);
  tile.cycles = tile_estimate(nest, &tile, nest_typical_points(nest, nest->carried)).cycles;
  VEC_EACH (ref, nest->refs)
    if (ref->is_packed) tile.cycles += element_packing_cycles(nest, ref, &tile) / ref_reuse(nest, ref);
  VEC_PUSH(nest->scheduler->arena, tiles, tile);
}

// Adds a tile of one row, and its variants: with unrolled steps, and with rows along each parallel axis.
static void add_tiles_with_rows(FusedNest *nest, RegisterTile tile, TileList *tiles) {
  add_tile(nest, tile, tiles);
  RegisterTile stepping = tile;
  VEC_EACH (ref, nest->refs)
    if (steps_across(nest, ref, &tile))
      stepping.steps = min_int(max_int(SHUFFLE_BYTES / ref->element_bytes, LEAST_STEPS), tile.lanes);
  if (stepping.steps >= LEAST_STEPS && tile.width <= max_int(tile.lanes, MAX_ROWS) && !nest->bounding && !nest->is_scan)
    add_tile(nest, stepping, tiles);
  FOR_EACH_AXIS (axis, nest->parallel & ~nest->bounding & ~nest->kept_narrow & ~axis_set(tile.vector_axis)) {
    tile.unrolled_axis = axis;
    int64_t most = min_int(max_int(MAX_ROWS, tile.lanes), round_up(nest->axes[axis].extent, tile.lanes));
    for (tile.rows = 2; tile.rows <= most; tile.rows++)
      if (rows_help(nest, &tile)) add_tile(nest, tile, tiles);
  }
}

static AxisSet vectorizable_axes(const FusedNest *nest) {
  AxisSet axes = nest->parallel;
  if (nest->may_split) axes |= nest->may_reorder && !nest->bounding ? nest->carried : axis_set(nest->rank - 1);
  return axes & ~nest->bounding;
}

// Takes the cheapest tile out of the list. Of equal ones the last wins, which vectorises the later axis.
static RegisterTile take_cheapest(TileList *tiles) {
  RegisterTile *cheapest = tiles->items;
  VEC_EACH (tile, *tiles)
    if (tile->cycles <= cheapest->cycles) cheapest = tile;
  RegisterTile taken = *cheapest;
  cheapest->cycles = INFINITY;
  return taken;
}

static TileList list_all_tiles(FusedNest *nest) {
  TileList tiles = {0};
  add_tiles_with_rows(nest, (RegisterTile){NO_AXIS, NO_AXIS, 1, 1, 1, 0, 0}, &tiles);
  int64_t full_lanes = max_int(nest->scheduler->machine->vector_bits / 8 / nest->widest_bytes, 1);
  FOR_EACH_AXIS (axis, vectorizable_axes(nest)) {
    const NestAxis *along = &nest->axes[axis];
    int64_t lanes = full_lanes;
    while (along->is_known && lanes / 2 >= along->extent) lanes /= 2;
    bool holds_accumulators = nest->carried && axes_have(nest->parallel, axis);
    int64_t most = min_int(holds_accumulators ? MAX_TILE_REGISTERS : MAX_RUN_REGISTERS, ceil_div(along->extent, lanes));
    // Partial results are folded as one vector, which LLVM takes apart unless its length is a power of two.
    bool is_folded = axes_have(nest->carried, axis);
    for (int64_t across = 1; across <= most && lanes > 1; across += is_folded ? across : 1)
      add_tiles_with_rows(nest, (RegisterTile){axis, NO_AXIS, lanes, across * lanes, 1, 0, 0}, &tiles);
    // A dot instruction takes twice the lanes into one register.
    if (nest->is_dot && axes_have(nest->carried, axis) && most > 1)
      add_tiles_with_rows(nest, (RegisterTile){axis, NO_AXIS, 2 * lanes, 2 * lanes, 1, 0, 0}, &tiles);
  }
  return tiles;
}

// What the tile would take if it divided every axis.
static double cycles_without_edges(FusedNest *nest, const RegisterTile *tile) {
  guess_packing(nest, tile);
  return trip_estimate(nest, tile, nest_typical_points(nest, nest->carried), false).cycles /
         (double)(tile->width * tile->rows);
}

// Of the tiles that are nearly as cheap as the first, moves to the front the one that is best without edges. That tile
// wins at most sizes, so calls of many sizes can share a version.
static void prefer_usual_tile(FusedNest *nest, TileList tiles) {
  RegisterTile *usual = tiles.items;
  VEC_EACH (tile, tiles)
    if (tile->vector_axis == usual->vector_axis && tile->cycles <= tiles.items->cycles * (1 + costs.exposed) &&
        cycles_without_edges(nest, tile) < cycles_without_edges(nest, usual))
      usual = tile;
  RegisterTile moved = *usual;
  memmove(tiles.items + 1, tiles.items, (size_t)(usual - tiles.items) * sizeof *usual);
  tiles.items[0] = moved;
}

TileList nest_list_tiles(FusedNest *nest, int count) {
  TileList all = list_all_tiles(nest), tiles = {0};
  for (int i = 0; i < all.count; i++) {
    RegisterTile tile = take_cheapest(&all);
    if (i >= count && tile.cycles > HOPELESS_FACTOR * tiles.items[0].cycles) break;
    bool is_new = true;
    VEC_EACH (other, tiles)
      is_new &= other->vector_axis != tile.vector_axis || other->unrolled_axis != tile.unrolled_axis;
    if (i < count || is_new) VEC_PUSH(nest->scheduler->arena, &tiles, tile);
  }
  prefer_usual_tile(nest, tiles);
  return tiles;
}

void nest_choose_tile(FusedNest *nest, int rank) {
  TileList tiles = list_all_tiles(nest);
  for (int i = 0; i <= rank && i < tiles.count; i++) nest->tile = take_cheapest(&tiles);
  guess_packing(nest, &nest->tile);
}
