// Prices every tile that fits the register file by the cycles of one trip: its arithmetic, its traffic, or the latency
// of its accumulators, whichever binds. Reuse shows up as less traffic: 6 rows by 4 registers of a matmul make
// 24 multiply-adds from 4 loads and 6 broadcasts.
#include "lowering/schedule/register_tile.h"

#include "lowering/schedule/streams.h"
#include "sair/support/integers.h"

#include <math.h>

enum {
  MAX_TILE_REGISTERS = 8, // Side by side along the vector axis.
  MAX_RUN_REGISTERS = 4,  // The same where each trip moves along that axis, and the last one is masked.
  MAX_ROWS = 8,           // Each row of a strided array takes a general register.
  MAX_STORED_ROWS = 4,    // More rows of loads and stores evict each other when their stride is a power of two.
  MAX_TILE_WORK = 256,    // Longer bodies gain nothing, and compile slowly.
  LEAST_TEMPORARIES = 6,  // Registers left to a long body. With fewer, it spills its accumulators.
  LONG_BODY_WORK = 16,
  INTERLEAVED_BITS = 1024, // Of independent lanes, to keep the units busy in a long body.
  SHUFFLED_STRIDE = 4,     // Up to here, a strided load is a few wide ones and shuffles.
  FEW_PANEL_ROWS = 9,      // So few rows stay in L1 wherever they lie.
  HOPELESS_FACTOR = 4,     // No saving in traffic makes up for a tile that is this much slower.
  LEAST_GRAIN = 64,
  MOST_GRAIN = 128,      // An unknown extent is taken to be a multiple of a power of two in this range.
  OVERLAPPED_TRIPS = 32, // Chains shorter than this run beside those of the next tile.
};

static const double issue_cycles = 0.5, broadcast_cycles = 0.3, trip_cycles = 0.5;
static const double halving_cycles = 1.5; // A step in combining lanes, beside those of other rows.
static const double border_cycles = 2;    // To tell that a tap of a tile is clear of the borders.
static const double address_cycles = 2;   // For a load whose address is computed and checked anew.
static const double mask_cycles = 2;      // To find the lanes that a guard lets load. The rows of a tile share them.
static const double bytes_per_cycle = 32;
static const double reduction_latency = 5, scan_latency = 8;
static const double size_penalty = 4e-4; // For each instruction of the body.

int64_t tile_size(const RegisterTile *tile, int axis) {
  return axis == tile->vector_axis ? tile->width : axis == tile->unrolled_axis ? tile->rows : 1;
}

int stream_contiguous_axis(const Kernel *kernel, const Stream *stream, int64_t length) {
  FOR_EACH_AXIS (axis, stream->axes)
    if (stream->strides[axis] == 1 && kernel->axes[axis].extent >= length) return axis;
  return NO_AXIS;
}

bool stream_is_transposed(const Stream *stream, const RegisterTile *tile) {
  return axes_have(stream->axes, tile->vector_axis) && stream->strides[tile->vector_axis] > SHUFFLED_STRIDE &&
         tile->rows == tile->lanes && axes_have(stream->axes, tile->unrolled_axis) &&
         stream->strides[tile->unrolled_axis] == 1;
}

// Whether the rows of the tile fill the gaps between its lanes, as the channels of a pixel do.
static bool stream_is_interleaved(const Stream *stream, const RegisterTile *tile) {
  return tile->rows <= SHUFFLED_STRIDE && is_power_of_two(tile->width) &&
         stream->strides[tile->vector_axis] == tile->rows && axes_have(stream->axes, tile->unrolled_axis) &&
         stream->strides[tile->unrolled_axis] == 1;
}

bool stream_may_be_packed(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  if (stream->is_load || stream->is_write || stream->phase != PHASE_MAIN || kernel->anchors || kernel->is_scan)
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
  return fmax((double)(tile->lanes * stream->element_bytes) / bytes_per_cycle, issue_cycles);
}

static double transposed_cycles(const Stream *stream, const RegisterTile *tile) {
  return contiguous_cycles(stream, tile) + log2((double)tile->lanes) * issue_cycles;
}

// To move one register of `stream` as it lies. Scattering is worse than gathering, and computing each address worse
// still.
static double register_cycles(const Stream *stream, const RegisterTile *tile) {
  int64_t stride = stream->strides[tile->vector_axis];
  double bias = stream->is_indirect ? 2 : stream->is_write ? 1.5 : 1;
  if (stride == 1) return contiguous_cycles(stream, tile);
  if (stream_is_interleaved(stream, tile)) return contiguous_cycles(stream, tile) + (double)(stride - 1) * issue_cycles;
  if (stride <= SHUFFLED_STRIDE && !stream->is_write)
    return (double)stride * (contiguous_cycles(stream, tile) + issue_cycles);
  return bias * (stream_is_transposed(stream, tile) ? transposed_cycles(stream, tile) : (double)tile->lanes);
}

double element_packing_cycles(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  double work = stream->operand ? stream->operand->work * issue_cycles : 0, lanes = (double)tile->lanes;
  double copy = contiguous_cycles(stream, tile);
  if (!axes_have(stream->axes, tile->vector_axis)) {
    int contiguous = stream_contiguous_axis(kernel, stream, 2);
    if (contiguous == NO_AXIS) return 1 + work;
    return contiguous == tile->unrolled_axis ? (4 * copy + work) / (double)tile->rows : (2 * copy + work) / lanes;
  }
  bool transposes =
      stream->strides[tile->vector_axis] != 1 && stream_contiguous_axis(kernel, stream, tile->lanes) != NO_AXIS;
  return ((transposes ? transposed_cycles(stream, tile) : register_cycles(stream, tile)) + 2 * copy + work) / lanes;
}

// The distinct rows of `stream` in one tile. Rows of a stencil share their taps.
static double stream_rows(const Stream *stream, const RegisterTile *tile) {
  int axis = tile->unrolled_axis;
  if (!axes_have(stream->axes, axis)) return stream->taps;
  double span = fmin((double)(stream->greatest_shift[axis] - stream->least_shift[axis] + 1), stream->taps);
  return stream->taps * ((double)tile->rows + span - 1) / span;
}

static int64_t tile_registers(const RegisterTile *tile) { return ceil_div(tile->width, tile->lanes); }

static double stream_cycles(const Stream *stream, const RegisterTile *tile) {
  if (!axes_have(stream->axes, tile->vector_axis))
    return stream_rows(stream, tile) * (stream->is_indirect ? address_cycles : stream->is_write ? 1 : broadcast_cycles);
  double cycles = stream->is_packed ? contiguous_cycles(stream, tile) : register_cycles(stream, tile);
  return stream_rows(stream, tile) * (double)tile_registers(tile) * cycles;
}

// Whether `stream` moves in every trip, rather than once for each tile of a reduction.
static bool moves_each_trip(const Kernel *kernel, const Stream *stream) {
  return stream->phase == PHASE_MAIN && (!kernel->carried || (stream->axes & kernel->carried));
}

static bool fits_registers(const Kernel *kernel, const RegisterTile *tile) {
  int registers = kernel->scheduler->machine->vector_registers;
  int64_t across = tile_registers(tile), size = across * tile->rows;
  if (size == 1) return true;
  int64_t needed = size * kernel->accumulators + min_int(kernel->work, max_int(registers / 4, LEAST_TEMPORARIES));
  VEC_EACH (stream, kernel->streams) {
    bool is_vector = axes_have(stream->axes, tile->vector_axis),
         has_rows = axes_have(stream->axes, tile->unrolled_axis);
    if (stream->phase != PHASE_MAIN) continue;
    if (!moves_each_trip(kernel, stream))
      needed += (is_vector ? across : 1) * (has_rows ? tile->rows : 1);
    else if (is_vector && !has_rows && tile->rows > 1)
      needed += across;
  }
  return needed <= registers && size * kernel->work <= MAX_TILE_WORK;
}

// The share of a tile's points that lie inside the axis.
static double occupancy(const Kernel *kernel, int axis, int64_t size) {
  if (axis == NO_AXIS) return 1;
  int64_t extent = kernel->axes[axis].extent;
  if (!kernel->axes[axis].is_known) extent = min_int(max_int(extent / MAX_TILE_REGISTERS, LEAST_GRAIN), MOST_GRAIN);
  return (double)extent / (double)round_up(extent, size);
}

Estimate tile_estimate(const Kernel *kernel, const RegisterTile *tile, double trips) {
  double size = (double)(tile_registers(tile) * tile->rows), arithmetic = size * kernel->work * issue_cycles;
  double traffic = 0, once = size * kernel->accumulators;
  bool is_blocked = trips < kernel_points(kernel, kernel->carried);
  if (is_blocked) once += 2 * size * kernel->accumulators;
  VEC_EACH (stream, kernel->streams) {
    *(moves_each_trip(kernel, stream) ? &traffic : &once) += stream_cycles(stream, tile);
    if (stream->is_guarded) arithmetic += mask_cycles * stream->taps * (double)tile_registers(tile);
    if (stream->has_border) once += border_cycles * stream->taps;
  }
  if (axes_have(kernel->carried, tile->vector_axis)) {
    trips = ceil(trips / (double)tile->width);
    once += (double)(tile->rows * kernel->accumulators) * log2((double)tile->lanes) *
            (tile->rows > 1 ? halving_cycles : reduction_latency);
    // The lanes of an arg-min combine one by one.
    if (!kernel->may_reorder) once += (double)(tile->rows * tile->width) * reduction_latency;
  }
  double latency = !kernel->carried ? 0 : kernel->is_scan ? scan_latency : reduction_latency;
  latency *= fmin(trips / OVERLAPPED_TRIPS, 1);
  // A long body is mostly one chain, which the processor cannot overlap with the next trip's by itself.
  if (kernel->work >= LONG_BODY_WORK)
    latency = fmax(latency, kernel->work * issue_cycles * INTERLEAVED_BITS / kernel->scheduler->machine->vector_bits);
  double trip =
      fmax(fmax(arithmetic, traffic), latency) + EXPOSED_SHARE * (arithmetic + traffic) + trip_cycles + once / trips;
  double points = (double)(tile->width * tile->rows) * occupancy(kernel, tile->vector_axis, tile->width) *
                  occupancy(kernel, tile->unrolled_axis, tile->rows);
  double instructions = size * kernel->work + fmax(size * kernel->streams.count, traffic);
  Bound bound = latency > fmax(arithmetic, traffic) ? BOUND_LATENCY
                : traffic > arithmetic              ? BOUND_L1
                                                    : BOUND_ARITHMETIC;
  return (Estimate){trip / points * (1 + size_penalty * instructions), bound};
}

// A transposed tile writes whole cache lines, which may then bypass the cache.
static bool spans_one_line(const Kernel *kernel, const RegisterTile *tile) {
  int64_t line = min_int(CACHE_LINE_BYTES / kernel->widest_bytes, kernel->axes[tile->vector_axis].extent);
  return tile->width == round_up(line, tile->lanes);
}

// Whether rows along `axis` share a load or hide a latency. If not, they would only add code and streams.
static bool rows_help(const Kernel *kernel, const RegisterTile *tile) {
  int axis = tile->unrolled_axis;
  if (kernel->carried && !axes_have(kernel->carried, tile->vector_axis)) return tile->rows <= MAX_ROWS;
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
  FOR_EACH_AXIS (axis, kernel->parallel & ~kernel->anchors & ~axis_set(tile.vector_axis)) {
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
  add_tiles_with_rows(kernel, (RegisterTile){NO_AXIS, NO_AXIS, 1, 1, 1, 0}, &tiles);
  int64_t full_lanes = max_int(kernel->scheduler->machine->vector_bits / 8 / kernel->widest_bytes, 1);
  FOR_EACH_AXIS (axis, vectorizable_axes(kernel)) {
    const Axis *along = &kernel->axes[axis];
    int64_t lanes = full_lanes;
    while (along->is_known && lanes / 2 >= along->extent) lanes /= 2;
    bool holds_accumulators = kernel->carried && axes_have(kernel->parallel, axis);
    int64_t most = min_int(holds_accumulators ? MAX_TILE_REGISTERS : MAX_RUN_REGISTERS, ceil_div(along->extent, lanes));
    for (int64_t across = 1; across <= most && lanes > 1; across++)
      add_tiles_with_rows(kernel, (RegisterTile){axis, NO_AXIS, lanes, across * lanes, 1, 0}, &tiles);
    // A dot instruction takes twice the lanes into one register.
    if (kernel->is_dot && axes_have(kernel->carried, axis) && most > 1)
      add_tiles_with_rows(kernel, (RegisterTile){axis, NO_AXIS, 2 * lanes, 2 * lanes, 1, 0}, &tiles);
  }
  return tiles;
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
  return tiles;
}

void kernel_choose_tile(Kernel *kernel, int rank) {
  TileList tiles = list_all_tiles(kernel);
  for (int i = 0; i <= rank && i < tiles.count; i++) kernel->tile = take_cheapest(&tiles);
  guess_packing(kernel, &kernel->tile);
}
