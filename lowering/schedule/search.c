// Every candidate has the loops that band_loops.c gives a matrix product: blocks of columns, blocks of the reduction,
// blocks of rows, and register tiles. Any of the blocks may be whole, and so have no loop. The search lays the loops
// out as it would for real, and takes the candidate with the least estimated time.
#include "lowering/schedule/search.h"

#include "lowering/schedule/nest.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/streams.h"
#include "sair/support/integers.h"

#include <math.h>

enum { SEARCHED_TILES = 6, LEAST_PACKED_DEPTH = 64 };
// A candidate with more loops or copies must win by this much, since the estimate is no finer.
static const double least_gain = 0.995;

// The sizes of the blocks, in points; INFINITY for no loop, and 0 for one register tile.
typedef struct {
  double columns, depth, rows;
} Sizes;

typedef struct {
  RegisterTile tile;
  unsigned packing; // Bit 0 for the operands that lanes read, and bit 1 for those that are broadcast.
  Sizes sizes;
  double cycles;
} Candidate;

typedef struct {
  Scheduler *scheduler;
  const Band *band;
  Kernel *kernel;
  AxisSet row_axes;
} Search;

bool band_is_searched(const Band *band) {
  const Kernel *kernel = band->stages.items[0].kernel;
  return band->stages.count == 1 && kernel->carried && kernel->parallel && !kernel->is_scan && !kernel->anchors;
}

static unsigned side_of(const Stream *stream, const RegisterTile *tile) {
  return axes_have(stream->axes, tile->vector_axis) ? 1 : 2;
}

// False if it would pack nothing that the bits ask for, or leave out an operand that exists only as a packed copy.
static bool set_packing(Kernel *kernel, unsigned packing) {
  unsigned used = 0;
  VEC_EACH (stream, kernel->streams) {
    unsigned side = side_of(stream, &kernel->tile);
    stream->is_packed = (packing & side) && stream_may_be_packed(kernel, stream, &kernel->tile);
    if (stream->is_packed) used |= side;
    if (stream->operand && !stream->is_packed) return false;
  }
  return used == packing;
}

// Rows are the axes that reuse the panels: the operand that lanes read, or else the largest.
static AxisSet find_row_axes(const Kernel *kernel) {
  const Stream *panels = NULL;
  double most = 0;
  VEC_EACH (stream, kernel->streams) {
    if (stream->phase != PHASE_MAIN || !(stream->axes & kernel->carried)) continue;
    double weight =
        axes_have(stream->axes & kernel->parallel, kernel->tile.vector_axis) ? stream->bytes * 0x1p40 : stream->bytes;
    if (weight > most) panels = stream, most = weight;
  }
  return panels ? kernel->parallel & ~panels->axes : 0;
}

// Gives a block of `axes` about `points`: the inner ones whole, one in equal parts, and the outer ones a tile at a
// time.
static void cut_into_blocks(const Kernel *kernel, AxisSet axes, double points, const char *reason, Blocks *blocks) {
  int order[MAX_RANK], count = kernel_order_lanes_last(kernel, axes, order);
  for (int i = 0; i < count; i++) points /= (double)tile_size(&kernel->tile, order[i]);
  for (int i = count - 1; i >= 0; i--) {
    const Axis *axis = &kernel->axes[order[i]];
    int64_t unit = tile_size(&kernel->tile, order[i]), all = ceil_div(axis->extent, unit);
    int64_t tiles = (int64_t)fmax(fmin(points, (double)all), 1);
    if (axis->is_known) tiles = ceil_div(all, ceil_div(all, tiles));
    if (unit == 1 && tiles > 2 * kernel->tile.lanes)
      tiles = min_int(round_up(tiles, kernel->tile.lanes), all); // Packing takes whole registers.
    // An extent that is only guessed may be far greater.
    blocks->steps[order[i]] = tiles == all && (axis->is_known || isinf(points)) ? WHOLE : tiles * unit;
    blocks->reasons[order[i]] = tiles > 1  ? reason
                                : unit > 1 ? "steps from one register tile to the next"
                                           : "is outside the loops with smaller strides";
    points /= (double)all;
  }
}

static Blocks blocks_of(const Search *s, Sizes sizes) {
  const Kernel *kernel = s->kernel;
  Blocks blocks = {.panel_axes = kernel->parallel & ~s->row_axes};
  AxisSet batch = s->row_axes ? blocks.panel_axes : 0;
  VEC_EACH (stream, kernel->streams)
    if (stream->phase == PHASE_MAIN && (stream->axes & kernel->carried))
      batch &= stream->axes & ~axis_set(kernel->tile.vector_axis);
  cut_into_blocks(kernel, batch, 0, NULL, &blocks);
  cut_into_blocks(kernel, blocks.panel_axes & ~batch, sizes.columns, "what one block reads again stays in the cache",
                  &blocks);
  cut_into_blocks(kernel, kernel->carried, sizes.depth,
                  "a block of the reduction stays in the cache, and suits the prefetcher", &blocks);
  cut_into_blocks(kernel, s->row_axes, sizes.rows, "the rows of one block stay in the cache while the panels pass",
                  &blocks);
  return blocks;
}

static void try_sizes(const Search *s, Candidate *best, Sizes sizes) {
  Blocks blocks = blocks_of(s, sizes);
  double cycles = band_estimate(s->scheduler, s->band, &blocks).cycles;
  if (cycles >= best->cycles * least_gain) return;
  best->cycles = cycles;
  best->sizes = sizes;
}

static bool has_known_extents(const Kernel *kernel, AxisSet axes) {
  FOR_EACH_AXIS (axis, axes)
    if (!kernel->axes[axis].is_known) return false;
  return true;
}

// Cutting the reduction costs an array of partial results. At guessed extents, only a few long runs are sure to repay
// it.
static bool allows_depth(const Kernel *kernel, unsigned packing, double depth) {
  bool is_ordered = !kernel->may_reorder && __builtin_popcount(kernel->carried) > 1 &&
                    axes_have(kernel->carried, kernel->tile.vector_axis);
  if (isinf(depth)) return true;
  if (is_ordered || (packing && depth < LEAST_PACKED_DEPTH)) return false;
  double points = kernel_points(kernel, kernel->carried);
  if (has_known_extents(kernel, kernel->carried | kernel->parallel)) return depth < points;
  return !packing && depth <= PREFETCHED_RUNS && points > PREFETCHED_RUNS;
}

static void choose_sizes(const Search *s, Candidate *best) {
  static const double depths[] = {INFINITY, 1536, 768, 384, 192, 64, PREFETCHED_RUNS / 2.0, 1};
  static const double columns[] = {0, 32, 64, 128, 256, 512, 2048, INFINITY}, rows[] = {0, 24, 96, 384};
  const Kernel *kernel = s->kernel;
  AxisSet column_axes = kernel->parallel & ~s->row_axes;
  double all_columns = kernel_points(kernel, column_axes);
  for (const double *depth = depths; depth < depths + COUNT_OF(depths); depth++) {
    if (!allows_depth(kernel, best->packing, *depth)) continue;
    for (const double *width = columns; width < columns + COUNT_OF(columns); width++) {
      if (*width && *width <= (double)kernel->tile.width) continue;
      bool is_last = *width >= all_columns;
      try_sizes(s, best, (Sizes){*width, *depth, best->packing & 2 ? rows[2] : 0});
      if (is_last) break;
    }
  }
  for (int i = 0; s->row_axes && i < COUNT_OF(rows); i++)
    try_sizes(s, best, (Sizes){best->sizes.columns, best->sizes.depth, rows[i]});
}

static bool adopt(Search *s, const Candidate *candidate) {
  s->kernel->tile = candidate->tile;
  s->row_axes = find_row_axes(s->kernel);
  return set_packing(s->kernel, candidate->packing);
}

// Without the strides, the model cannot see the lines that evict each other, so the first guess at packing stands.
static bool allows_packing(Kernel *kernel, const RegisterTile *tile, unsigned packing) {
  if (has_known_extents(kernel, kernel->parallel | kernel->carried)) return true;
  unsigned guessed = 0;
  VEC_EACH (stream, kernel->streams)
    if (stream->operand || stream_wants_packing(kernel, stream, tile)) guessed |= side_of(stream, tile);
  return packing == guessed;
}

Blocks band_search(Scheduler *scheduler, const Band *band) {
  Search s = {scheduler, band, band->stages.items[0].kernel, 0};
  Kernel *kernel = s.kernel;
  int rank = scheduler->options->candidate;
  double points = kernel_points(kernel, kernel->parallel | kernel->carried), least = INFINITY;
  int team = machine_team(scheduler->machine);
  TileList tiles = kernel_list_tiles(kernel, SEARCHED_TILES + rank);
  VEC(Candidate) candidates = {0};
  VEC_EACH (tile, tiles)
    for (unsigned packing = 0; packing < 4; packing++) {
      Candidate candidate = {*tile, packing, .cycles = INFINITY};
      if (!allows_packing(kernel, tile, packing) || !adopt(&s, &candidate)) continue;
      double floor = tile_estimate(kernel, tile, kernel_points(kernel, kernel->carried)).cycles * points / team;
      if (!rank && floor >= least * least_gain) continue;
      choose_sizes(&s, &candidate);
      int at = candidates.count;
      VEC_PUSH(scheduler->arena, &candidates, candidate);
      for (; at && candidate.cycles < candidates.items[at - 1].cycles * least_gain; at--)
        candidates.items[at] = candidates.items[at - 1];
      candidates.items[at] = candidate;
      least = candidates.items[0].cycles;
    }
  Candidate chosen = candidates.count ? candidates.items[min_int(rank, candidates.count - 1)]
                                      : (Candidate){tiles.items[0], 0, {0, INFINITY, 0}, 0};
  adopt(&s, &chosen);
  return blocks_of(&s, chosen.sizes);
}
