// Prices every tile that fits the register file by the cycles of one trip: its arithmetic, its traffic, or the latency
// of its accumulators, whichever binds. Reuse shows up as less traffic: 6 rows by 4 registers of a matmul make
// 24 multiply-adds from 4 loads and 6 broadcasts.
#include "lowering/schedule/register_tile.h"

#include "lowering/schedule/streams.h"
#include "sair/support/support.h"

#include <math.h>
#include <string.h>

// Limits on the tiles that are listed.
enum {
  MAX_TILE_REGISTERS = 8, // Side by side along the vector axis.
  MAX_RUN_REGISTERS = 4,  // The same where each trip moves along that axis, and the last one is masked.
  MAX_ROWS = 8,           // Each row of a strided array takes a general register.
  MAX_STORED_ROWS = 4,    // More rows of loads and stores than half the ways of L1 evict each other at some strides.
  MAX_GUARDED_ROWS = 5,   // With more, a window is too much code to unroll, and to copy for the interior.
  MAX_TILE_WORK = 256,    // Instructions. Longer bodies gain nothing, and compile slowly.
  LEAST_TEMPORARIES = 6,  // Registers left to a long body. With fewer, it spills its accumulators.
  LEAST_STEPS = 4,        // Fewer columns take as many shuffles as they save loads.
  HOPELESS_FACTOR = 4,    // No saving in traffic makes up for a tile that is this many times slower.
};
enum { TAP_INSTRUCTIONS = 3 }; // To place, mask and load a tap.
enum { SHUFFLED_STRIDE = 4 };  // Elements. Up to here, a strided load is a few wide ones and shuffles.
enum { FEW_PANEL_ROWS = 9 };   // So few rows stay in L1 wherever they lie.
enum {
  LEAST_GRAIN = 64,
  MOST_GRAIN = 128
}; // An unknown extent is taken to be a multiple of a power of two like these.

int64_t tile_size(const RegisterTile *tile, int axis) {
  return axis == tile->vector_axis ? tile->width : axis == tile->unrolled_axis ? tile->rows : 1;
}

int stream_contiguous_axis(const Kernel *kernel, const Stream *stream, int64_t length) {
  FOR_EACH_AXIS (axis, stream->axes)
    if (stream->strides[axis] == 1 && kernel->axes[axis].extent >= length) return axis;
  return NO_AXIS;
}

// Whether a step along `axis` moves all lanes on to the next element, so that several steps can move as rows.
static bool has_columns_along(const Stream *stream, const RegisterTile *tile, int axis) {
  return axes_have(stream->axes, tile->vector_axis) && stream->strides[tile->vector_axis] > SHUFFLED_STRIDE &&
         axes_have(stream->axes, axis) && stream->strides[axis] == 1 && !stream->is_indirect && !stream->is_guarded;
}

bool stream_is_transposed(const Stream *stream, const RegisterTile *tile) {
  return tile->rows == tile->lanes && has_columns_along(stream, tile, tile->unrolled_axis);
}

bool stream_writes_whole_lines(const Kernel *kernel, const Stream *stream) {
  const RegisterTile *tile = &kernel->tile;
  bool transposes = false;
  VEC_EACH (other, kernel->streams) transposes |= stream_is_transposed(other, tile);
  return transposes && stream->is_write && stream->strides[tile->vector_axis] == 1;
}

// Whether the rows of the tile, or the taps, fill the gaps between its lanes, as the channels of a pixel do.
static bool stream_is_interleaved(const Stream *stream, const RegisterTile *tile) {
  int64_t stride = stream->strides[tile->vector_axis];
  if (stride > SHUFFLED_STRIDE || !is_power_of_two(tile->width)) return false;
  if (stream->is_in_body && stream->taps % stride == 0) return true;
  return stride == tile->rows && axes_have(stream->axes, tile->unrolled_axis) &&
         stream->strides[tile->unrolled_axis] == 1;
}

// Whether it has these axes, and holds their points side by side before those of any other.
static bool is_dense_along(const Kernel *kernel, const Stream *stream, AxisSet axes) {
  int64_t run = 1;
  for (int i = 0; axes && i < __builtin_popcount(stream->axes); i++) {
    int axis = stream->axes_by_stride[i];
    if (!axes_have(axes, axis) || stream->strides[axis] != run ||
        kernel->axes[axis].range->type->kind != TYPE_STATIC_RANGE)
      return false;
    run *= kernel->axes[axis].extent;
    axes &= ~axis_set(axis);
  }
  return !axes;
}

bool stream_lies_in_panels(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  int across = tile->vector_axis;
  return stream->phase == PHASE_MAIN && !stream->operand && axes_have(stream->axes & kernel->parallel, across) &&
         (stream->axes & kernel->carried) && (kernel->parallel & ~stream->axes) && stream->strides[across] == 1 &&
         kernel->axes[across].extent <= MAX_RUN_REGISTERS * tile->lanes &&
         is_dense_along(kernel, stream, axis_set(across) | (stream->axes & kernel->carried));
}

bool stream_has_dense_rows(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  return !stream->operand && is_dense_along(kernel, stream, kernel->carried | axis_set(tile->unrolled_axis)) &&
         axes_have(kernel->carried, stream->axes_by_stride[0]);
}

bool stream_may_be_packed(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  if (stream_lies_in_panels(kernel, stream, tile)) return false;
  if (stream->is_in_body || stream->is_write || stream->phase != PHASE_MAIN || kernel->anchors || kernel->is_scan)
    return false;
  if (!(stream->axes & kernel->carried) || !(kernel->parallel & ~stream->axes) ||
      !axes_have(kernel->parallel, tile->vector_axis))
    return false;
  return stream->axes & kernel->parallel;
}

bool stream_wants_packing(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  int axis = tile->vector_axis;
  if (!stream_may_be_packed(kernel, stream, tile) || !axes_have(stream->axes, axis)) return false;
  if (stream->operand) return true;
  if (stream->strides[axis] != 1) return stream_reuse(kernel, stream) > (double)tile->rows;
  if (kernel_points(kernel, stream->axes & kernel->carried) <= FEW_PANEL_ROWS) return false;
  double slab_bytes = stream_bytes(kernel, stream, kernel->carried | axis_set(axis));
  bool is_one_panel = kernel->axes[axis].is_known && kernel->axes[axis].extent <= tile->width;
  bool stays_close = kernel->axes[axis].is_known && slab_bytes <= (double)kernel->scheduler->machine->l1_bytes;
  return !is_one_panel && !stays_close && stream_is_reused(kernel, stream);
}

bool kernel_packs(const Kernel *kernel) {
  VEC_EACH (stream, kernel->streams)
    if (stream->is_packed) return true;
  return false;
}

static double contiguous_cycles(const Stream *stream, const RegisterTile *tile) {
  return fmax((double)(tile->lanes * stream->element_bytes) / costs.l1_bytes_per_cycle, costs.issue);
}

static double transposed_cycles(const Stream *stream, const RegisterTile *tile) {
  return contiguous_cycles(stream, tile) + log2((double)tile->lanes) * costs.issue;
}

// The innermost of the carried axes that have more than one point.
static int step_axis(const Kernel *kernel) {
  int order[MAX_RANK], count = kernel_order_axes(kernel, kernel->carried, order);
  while (count > 1 && kernel->axes[order[count - 1]].extent == 1) count--;
  return count ? order[count - 1] : NO_AXIS;
}

// Whether unrolled trips of the tile would read neighbouring columns of `stream`.
static bool steps_across(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  return axes_have(kernel->parallel, tile->vector_axis) && has_columns_along(stream, tile, step_axis(kernel));
}

static bool rows_lie_side_by_side(const Stream *stream, const RegisterTile *tile) {
  return tile->rows >= LEAST_STEPS && is_power_of_two(tile->rows) && is_power_of_two(tile->width) &&
         has_columns_along(stream, tile, tile->unrolled_axis);
}

// For one of `count` neighbouring columns, which move as short rows and are transposed.
static double columns_cycles(const RegisterTile *tile, int64_t count) {
  return (double)tile->lanes / (double)count * costs.lane + log2((double)tile->lanes) * costs.issue;
}

// To move one register of `stream` as it lies. A lane that is stored takes a shuffle too.
static double register_cycles(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  int64_t stride = stream->strides[tile->vector_axis];
  double whole = contiguous_cycles(stream, tile), lanes = (double)tile->lanes;
  if (stride == 1) return whole;
  if (stream->table_bytes && tile->width >= LEAST_TABLE_LANES && is_power_of_two(tile->width))
    return 2 * costs.issue * stream->table_bytes / SHUFFLE_BYTES * lanes / LEAST_TABLE_LANES;
  if (stream_is_interleaved(stream, tile)) return whole + (double)(stride - 1) * costs.issue;
  if (stride <= SHUFFLED_STRIDE && !stream->is_write) return (double)stride * (whole + costs.issue);
  if (stream_is_transposed(stream, tile)) return transposed_cycles(stream, tile) + stream->is_write * whole;
  double each = lanes * (costs.lane + stream->is_write * costs.issue + stream->is_guarded * costs.guard +
                         stream->address_work * costs.issue);
  if (tile->width > max_int(GENERAL_REGISTERS, tile->lanes))
    each += lanes * costs.issue; // To reload each lane's offset.
  if (rows_lie_side_by_side(stream, tile)) return columns_cycles(tile, tile->rows);
  if (!tile->steps || !steps_across(kernel, stream, tile)) return each;
  const Axis *along = &kernel->axes[step_axis(kernel)];
  double left_over = (double)(along->is_known ? along->extent % tile->steps : 0) / (double)along->extent;
  return left_over * each + (1 - left_over) * columns_cycles(tile, tile->steps);
}

int broadcast_panel_axis(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  int nearest = NO_AXIS, steps = step_axis(kernel);
  FOR_EACH_AXIS (axis, stream->axes)
    if (kernel->axes[axis].extent > 1 && (nearest == NO_AXIS || stream->strides[axis] < stream->strides[nearest]))
      nearest = axis;
  bool is_close = nearest != NO_AXIS && stream->strides[nearest] <= SHUFFLED_STRIDE;
  if (is_close && nearest == tile->unrolled_axis) return nearest;
  return axes_have(stream->axes, steps) ? steps : 31 - __builtin_clz(stream->axes);
}

double element_packing_cycles(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  double work = stream->operand ? stream->operand->work * costs.issue : 0, lanes = (double)tile->lanes;
  double copy = contiguous_cycles(stream, tile), reads = stream->operand ? 0 : 1;
  for (int i = 0; stream->operand && i < stream->operand->streams.count; i++)
    if (!stream->operand->streams.items[i].is_write) reads = fmax(reads, stream->operand->streams.items[i].taps);
  if (!axes_have(stream->axes, tile->vector_axis)) {
    int across = broadcast_panel_axis(kernel, stream, tile);
    if (stream->strides[across] > SHUFFLED_STRIDE) return reads * costs.lane + work;
    copy *= (double)stream->strides[across];
    return across == tile->unrolled_axis ? (4 * copy + work) / (double)tile->rows : (2 * copy + work) / lanes;
  }
  bool transposes =
      stream->strides[tile->vector_axis] != 1 && stream_contiguous_axis(kernel, stream, tile->lanes) != NO_AXIS;
  return (reads * (transposes ? transposed_cycles(stream, tile) : register_cycles(kernel, stream, tile)) + 2 * copy +
          work) /
         lanes;
}

// The distinct rows of `stream` in one tile. Rows of a stencil share their taps.
static double stream_rows(const Stream *stream, const RegisterTile *tile) {
  int axis = tile->unrolled_axis;
  if (!axes_have(stream->axes, axis)) return stream->taps;
  double span = fmin((double)(stream->greatest_shift[axis] - stream->least_shift[axis] + 1), stream->taps);
  return stream->taps * ((double)tile->rows + span - 1) / span;
}

static int64_t tile_registers(const RegisterTile *tile) { return ceil_div(tile->width, tile->lanes); }

// The share of its loads that remains once the rows of a tile share those that their windows have in common.
static double window_share(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  if (!axes_have(stream->axes, tile->unrolled_axis)) return 1;
  FOR_EACH_AXIS (axis, kernel->carried)
    if (kernel->axes[axis].range->type->kind != TYPE_STATIC_RANGE || kernel->axes[axis].extent > MAX_UNROLLED_TAPS)
      return 1;
  FOR_EACH_AXIS (axis, stream->axes & kernel->carried) {
    double taps = (double)kernel->axes[axis].extent, rows = (double)tile->rows;
    double step = (double)stream->strides[tile->unrolled_axis] / (double)stream->strides[axis];
    double copies = axis == step_axis(kernel) ? taps : kernel_points(kernel, kernel->carried);
    bool is_unrolled =
        copies * rows * (double)tile_registers(tile) * (kernel->work + TAP_INSTRUCTIONS) < MAX_WINDOW_SIZE;
    if (is_unrolled && step >= 1 && step < taps) return ((rows - 1) * step + taps) / (rows * taps);
  }
  return 1;
}

static double stream_cycles(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  if (!axes_have(stream->axes, tile->vector_axis))
    return stream_rows(stream, tile) *
           ((stream->is_write ? costs.lane : costs.broadcast) + stream->address_work * costs.issue);
  double cycles = stream->is_packed ? contiguous_cycles(stream, tile) : register_cycles(kernel, stream, tile);
  cycles += stream->is_widened * costs.issue;
  return stream_rows(stream, tile) * window_share(kernel, stream, tile) * (double)tile_registers(tile) * cycles;
}

// Whether `stream` moves in every trip, rather than once for each tile of a reduction.
static bool moves_each_trip(const Kernel *kernel, const Stream *stream) {
  return stream->phase == PHASE_MAIN && (!kernel->carried || (stream->axes & kernel->carried));
}

static bool has_guards(const Kernel *kernel) {
  VEC_EACH (stream, kernel->streams)
    if (stream->is_guarded) return true;
  return false;
}

static bool fits_registers(const Kernel *kernel, const RegisterTile *tile) {
  int registers = kernel->scheduler->machine->vector_registers;
  int64_t across = tile_registers(tile), size = across * tile->rows;
  if (size == 1) return true;
  if (!kernel->carried && across > 1 && across * kernel->peak_values > registers) return false;
  // Lanes that fill no power of two of registers run in parts, and each part would have a loop of its own.
  if (kernel->whiles.latency && !is_power_of_two(across)) return false;
  int64_t needed = across * kernel->whiles.carried + size * kernel->accumulators +
                   min_int(kernel->work, max_int(registers / 4, LEAST_TEMPORARIES));
  // The components of a vector sum each have a factor that waits while a slow function is worked out for them all.
  if (kernel->accumulators > 2 && kernel->work >= costs.function.instructions + kernel->accumulators &&
      !kernel->is_scan)
    needed += size * kernel->accumulators;
  VEC_EACH (stream, kernel->streams) {
    bool is_vector = axes_have(stream->axes, tile->vector_axis),
         has_rows = axes_have(stream->axes, tile->unrolled_axis);
    if (stream->phase != PHASE_MAIN) continue;
    if (!moves_each_trip(kernel, stream))
      needed += (is_vector ? across : 1) * (has_rows ? tile->rows : 1);
    else if (is_vector && !has_rows && tile->rows > 1)
      needed += across;
    else if (is_vector && !stream->is_guarded && window_share(kernel, stream, tile) < 1)
      needed += size;                     // Each row's load waits for the next tap of the row before.
    else if (is_vector && tile->rows > 1) // The taps that later rows share.
      needed +=
          across * (int64_t)(stream->taps - (stream_rows(stream, tile) - stream->taps) / (double)(tile->rows - 1));
  }
  return needed <= registers && size * (kernel->work - kernel->whiles.repeated_work) <= MAX_TILE_WORK;
}

// The share of a tile's points that lie inside the axis.
static double occupancy(const Kernel *kernel, int axis, int64_t size) {
  if (axis == NO_AXIS) return 1;
  int64_t extent = kernel->axes[axis].extent;
  if (kernel->axes[axis].varies) return (double)extent / ((double)extent + (double)(size - 1) / 2);
  if (!kernel->axes[axis].is_known) extent = min_int(max_int(extent / MAX_TILE_REGISTERS, LEAST_GRAIN), MOST_GRAIN);
  return (double)extent / (double)round_up(extent, size);
}

// Then each takes a base register, and a page, of its own.
static bool rows_lie_far(const Stream *stream, const RegisterTile *tile) {
  return tile->rows > 1 && stream->strides[tile->unrolled_axis] * stream->element_bytes >= PAGE_BYTES;
}

// The share of the tiles whose lanes a guard tells apart: of a window that moves along them, the first and the last.
static double border_share(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  int across = tile->vector_axis;
  if (!axes_have(stream->axes & kernel->parallel, across)) return 0;
  FOR_EACH_AXIS (axis, stream->axes & kernel->carried)
    if (stream->strides[axis] <= stream->strides[across])
      return fmin(2 * (double)tile->width / (double)kernel->axes[across].extent, 1);
  return 0;
}

static double masking_cycles(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  if (kernel->scheduler->machine->has_mask_registers || stream->is_packed ||
      !axes_have(stream->axes, tile->vector_axis))
    return 0;
  return stream_rows(stream, tile) * (double)tile_registers(tile) *
         (stream->is_write ? costs.masked_store : costs.issue);
}

// For each trip. Where lanes keep partial results, the last trip of a row stores all its registers under masks.
static double last_store_cycles(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  if (!stream->is_write || !axes_have(kernel->carried & stream->axes, tile->vector_axis)) return 0;
  const Axis *along = &kernel->axes[tile->vector_axis];
  if (!along->is_known || along->extent % tile->width == 0) return 0;
  return masking_cycles(kernel, stream, tile) / (double)ceil_div(along->extent, tile->width);
}

// The registers of a row are interleaved in the code, and beyond those the processor overlaps as many chains as its
// window holds. So does the chain through the accumulators with that of the next tile, if it is short.
static double chain_cycles(const Kernel *kernel, const RegisterTile *tile, double trips, double loads) {
  double across = (double)tile_registers(tile), size = across * (double)tile->rows;
  double instructions = fmax(kernel->work + loads, 1);
  double body = kernel->latency * size / (across + WINDOW_INSTRUCTIONS / instructions);
  body += kernel->whiles.latency * (double)tile->rows; // No trip of such a loop starts before the last has ended.
  int sum_latency = (kernel->adds_at_once ? costs.integer : costs.arithmetic).latency + 1;
  double carried = !kernel->carried ? 0 : kernel->is_scan ? kernel->latency : sum_latency;
  return fmax(body, carried * fmin(trips * size * instructions / WINDOW_INSTRUCTIONS, 1));
}

// To fold the lanes of each row into one, which takes a shuffle and the operator for each halving. Those of an arg-min
// combine one by one.
static double combining_cycles(const Kernel *kernel, const RegisterTile *tile) {
  double halving = tile->rows > 1 ? (2 + kernel->combining_work) * costs.issue : costs.arithmetic.latency + 1;
  double row = kernel->accumulators * log2((double)tile->lanes) * halving;
  return (double)tile->rows * (kernel->may_reorder ? row : row + (double)tile->width * (costs.arithmetic.latency + 1));
}

// For one trip of a tile, which is an edge or is full.
static Estimate trip_estimate(const Kernel *kernel, const RegisterTile *tile, double trips, bool is_edge) {
  double size = (double)(tile_registers(tile) * tile->rows), arithmetic = size * kernel->work * costs.issue;
  double traffic = 0, loads = 0, once = size * kernel->accumulators;
  bool is_blocked = trips < kernel_points(kernel, kernel->carried);
  VEC_EACH (stream, kernel->streams) {
    *(moves_each_trip(kernel, stream) ? &traffic : &once) += stream_cycles(kernel, stream, tile);
    loads += moves_each_trip(kernel, stream) * stream->taps;
    if (stream->is_guarded)
      arithmetic +=
          (double)tile_registers(tile) *
          (costs.mask * stream->taps + costs.guard * stream_rows(stream, tile) * window_share(kernel, stream, tile) *
                                           (1 + rows_lie_far(stream, tile)));
    if (stream->is_guarded) traffic += border_share(kernel, stream, tile) * stream_cycles(kernel, stream, tile);
    if (is_edge && moves_each_trip(kernel, stream)) traffic += masking_cycles(kernel, stream, tile);
    traffic += last_store_cycles(kernel, stream, tile);
    if (stream->has_border) once += costs.border * stream->taps;
  }
  if (axes_have(kernel->carried, tile->vector_axis)) {
    trips = ceil(trips / (double)tile->width);
    once += combining_cycles(kernel, tile) + 2 * size * costs.mask; // The last trip masks its loads and its sums.
  }
  // After a short block, partial results come and go while the next tile computes, if its operands leave room.
  double reloading = 2 * size * kernel->accumulators;
  if (is_blocked && trips <= PREFETCHED_RUNS && arithmetic > traffic + loads * costs.issue) {
    traffic += reloading / trips;
    once -= size * kernel->accumulators;
  } else if (is_blocked) {
    once += reloading;
  }
  double latency = chain_cycles(kernel, tile, trips, loads), most = fmax(fmax(arithmetic, traffic), latency);
  double trip = most + costs.exposed * (arithmetic + traffic + fmin(latency, fmax(arithmetic, traffic))) + costs.trip +
                once / trips;
  double instructions = size * kernel->work + fmax(size * kernel->streams.count, traffic);
  Bottleneck bound = most == latency ? BOUND_LATENCY : traffic > arithmetic ? BOUND_L1 : BOUND_ARITHMETIC;
  return (Estimate){trip * (1 + costs.code * instructions), bound};
}

// The points of a parallel axis that full tiles leave over, if that is known.
static int64_t left_over(const Kernel *kernel, int axis, int64_t size) {
  if (!axes_have(kernel->parallel, axis) || !kernel->axes[axis].is_known) return 0;
  return kernel->axes[axis].varies ? size / 2 : kernel->axes[axis].extent % size;
}

// A tile that lacks lanes or rows runs masked, and a register at a time unless too few rows would then hide its
// latency. Only the last rows of a static range are a smaller tile like any other.
Estimate tile_estimate(const Kernel *kernel, const RegisterTile *tile, double trips) {
  Estimate estimate = trip_estimate(kernel, tile, trips, false);
  int across = tile->vector_axis, down = tile->unrolled_axis;
  int64_t lanes_left = left_over(kernel, across, tile->width), rows_left = left_over(kernel, down, tile->rows);
  if (rows_left && !lanes_left && kernel->axes[down].range->type->kind == TYPE_STATIC_RANGE) {
    RegisterTile last = *tile;
    last.rows = rows_left;
    double bottom = 1 / (double)ceil_div(kernel->axes[down].extent, tile->rows);
    estimate.cycles = (1 - bottom) * estimate.cycles + bottom * trip_estimate(kernel, &last, trips, false).cycles;
  } else if (axes_have(kernel->parallel, across) && (lanes_left || rows_left)) {
    RegisterTile edge = *tile;
    if (!kernel->carried || tile->rows >= costs.arithmetic.latency) edge.width = tile->lanes;
    double part = trip_estimate(kernel, &edge, trips, true).cycles;
    double columns = (double)ceil_div(kernel->axes[across].extent, tile->width), last = lanes_left ? 1 / columns : 0;
    double bottom = rows_left ? 1 / (double)ceil_div(kernel->axes[down].extent, tile->rows) : 0;
    double inner = (1 - bottom) * estimate.cycles + bottom * (double)ceil_div(tile->width, edge.width) * part;
    estimate.cycles = (1 - last) * inner + last * (double)ceil_div(lanes_left, edge.width) * part;
  }
  estimate.cycles /=
      (double)(tile->rows * tile->width) * occupancy(kernel, down, tile->rows) * occupancy(kernel, across, tile->width);
  return estimate;
}

// A transposed tile writes whole cache lines, which may then bypass the cache.
static bool spans_one_line(const Kernel *kernel, const RegisterTile *tile) {
  int64_t line = min_int(CACHE_LINE_BYTES / kernel->widest_bytes, kernel->axes[tile->vector_axis].extent);
  return tile->width == round_up(line, tile->lanes);
}

// Whether rows along `axis` share a load or hide a latency. If not, they would only add code and streams.
static bool rows_help(const Kernel *kernel, const RegisterTile *tile) {
  int axis = tile->unrolled_axis;
  if (kernel->carried && !axes_have(kernel->carried, tile->vector_axis))
    return tile->rows <= (kernel->is_scan ? MAX_STORED_ROWS : has_guards(kernel) ? MAX_GUARDED_ROWS : MAX_ROWS);
  VEC_EACH (stream, kernel->streams) {
    if (stream_is_transposed(stream, tile)) return spans_one_line(kernel, tile);
    bool is_shared =
        axes_have(stream->axes, axis) ? stream->greatest_shift[axis] > stream->least_shift[axis] : kernel->carried;
    if (is_shared && moves_each_trip(kernel, stream) && tile->rows <= (kernel->carried ? MAX_ROWS : MAX_STORED_ROWS))
      return true;
  }
  return kernel->axes[axis].is_known && kernel->axes[axis].extent == tile->rows && tile->rows <= SHUFFLED_STRIDE;
}

static void guess_packing(Kernel *kernel, const RegisterTile *tile) {
  VEC_EACH (stream, kernel->streams) stream->is_packed = stream_wants_packing(kernel, stream, tile);
}

static void add_tile(Kernel *kernel, RegisterTile tile, TileList *tiles) {
  if (!fits_registers(kernel, &tile)) return;
  guess_packing(kernel, &tile);
  tile.cycles = tile_estimate(kernel, &tile, kernel_points(kernel, kernel->carried)).cycles;
  VEC_EACH (stream, kernel->streams)
    if (stream->is_packed) tile.cycles += element_packing_cycles(kernel, stream, &tile) / stream_reuse(kernel, stream);
  VEC_PUSH(kernel->scheduler->arena, tiles, tile);
}

static void add_tiles_with_rows(Kernel *kernel, RegisterTile tile, TileList *tiles) {
  add_tile(kernel, tile, tiles);
  RegisterTile stepping = tile;
  VEC_EACH (stream, kernel->streams)
    if (steps_across(kernel, stream, &tile))
      stepping.steps = min_int(max_int(SHUFFLE_BYTES / stream->element_bytes, LEAST_STEPS), tile.lanes);
  if (stepping.steps >= LEAST_STEPS && tile.width <= max_int(tile.lanes, MAX_ROWS) && !kernel->anchors &&
      !kernel->is_scan)
    add_tile(kernel, stepping, tiles);
  FOR_EACH_AXIS (axis, kernel->parallel & ~kernel->anchors & ~kernel->kept_narrow & ~axis_set(tile.vector_axis)) {
    tile.unrolled_axis = axis;
    int64_t most = min_int(max_int(MAX_ROWS, tile.lanes), round_up(kernel->axes[axis].extent, tile.lanes));
    for (tile.rows = 2; tile.rows <= most; tile.rows++)
      if (rows_help(kernel, &tile)) add_tile(kernel, tile, tiles);
  }
}

static AxisSet vectorizable_axes(const Kernel *kernel) {
  AxisSet axes = kernel->parallel;
  if (kernel->may_split) axes |= kernel->may_reorder && !kernel->anchors ? kernel->carried : axis_set(kernel->rank - 1);
  return axes & ~kernel->anchors;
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

static TileList list_all_tiles(Kernel *kernel) {
  TileList tiles = {0};
  add_tiles_with_rows(kernel, (RegisterTile){NO_AXIS, NO_AXIS, 1, 1, 1, 0, 0}, &tiles);
  int64_t full_lanes = max_int(kernel->scheduler->machine->vector_bits / 8 / kernel->widest_bytes, 1);
  FOR_EACH_AXIS (axis, vectorizable_axes(kernel)) {
    const Axis *along = &kernel->axes[axis];
    int64_t lanes = full_lanes;
    while (along->is_known && lanes / 2 >= along->extent) lanes /= 2;
    bool holds_accumulators = kernel->carried && axes_have(kernel->parallel, axis);
    int64_t most = min_int(holds_accumulators ? MAX_TILE_REGISTERS : MAX_RUN_REGISTERS, ceil_div(along->extent, lanes));
    // Partial results are folded as one vector, which LLVM takes apart unless its length is a power of two.
    bool is_folded = axes_have(kernel->carried, axis);
    for (int64_t across = 1; across <= most && lanes > 1; across += is_folded ? across : 1)
      add_tiles_with_rows(kernel, (RegisterTile){axis, NO_AXIS, lanes, across * lanes, 1, 0, 0}, &tiles);
    // A dot instruction takes twice the lanes into one register.
    if (kernel->is_dot && axes_have(kernel->carried, axis) && most > 1)
      add_tiles_with_rows(kernel, (RegisterTile){axis, NO_AXIS, 2 * lanes, 2 * lanes, 1, 0, 0}, &tiles);
  }
  return tiles;
}

// What the tile would take if it divided every axis.
static double cycles_without_edges(Kernel *kernel, const RegisterTile *tile) {
  guess_packing(kernel, tile);
  return trip_estimate(kernel, tile, kernel_points(kernel, kernel->carried), false).cycles /
         (double)(tile->width * tile->rows);
}

// Of the tiles that are nearly as cheap as the first, brings forward the one that is best at most sizes.
static void prefer_usual_tile(Kernel *kernel, TileList tiles) {
  RegisterTile *usual = tiles.items;
  VEC_EACH (tile, tiles)
    if (tile->vector_axis == usual->vector_axis && tile->cycles <= tiles.items->cycles * (1 + costs.exposed) &&
        cycles_without_edges(kernel, tile) < cycles_without_edges(kernel, usual))
      usual = tile;
  RegisterTile moved = *usual;
  memmove(tiles.items + 1, tiles.items, (size_t)(usual - tiles.items) * sizeof *usual);
  tiles.items[0] = moved;
}

TileList kernel_list_tiles(Kernel *kernel, int count) {
  TileList all = list_all_tiles(kernel), tiles = {0};
  for (int i = 0; i < all.count; i++) {
    RegisterTile tile = take_cheapest(&all);
    if (i >= count && tile.cycles > HOPELESS_FACTOR * tiles.items[0].cycles) break;
    bool is_new = true;
    VEC_EACH (other, tiles)
      is_new &= other->vector_axis != tile.vector_axis || other->unrolled_axis != tile.unrolled_axis;
    if (i < count || is_new) VEC_PUSH(kernel->scheduler->arena, &tiles, tile);
  }
  prefer_usual_tile(kernel, tiles);
  return tiles;
}

void kernel_choose_tile(Kernel *kernel, int rank) {
  TileList tiles = list_all_tiles(kernel);
  for (int i = 0; i <= rank && i < tiles.count; i++) kernel->tile = take_cheapest(&tiles);
  guess_packing(kernel, &kernel->tile);
}
