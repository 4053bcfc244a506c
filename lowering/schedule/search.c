// Lists candidates, lays the loops of each out as it would for real, and takes the one with the least estimated time.
// A lone kernel tries its best register tiles, and a product also tries packing either operand. The kernels of a
// longer band keep the tiles that are best for each, since all combinations would be too many.
#include "lowering/schedule/search.h"

#include "lowering/schedule/nest.h"
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/streams.h"
#include "sair/support/support.h"

#include <math.h>

enum { SEARCHED_TILES = 6 };
enum { LONG_ROW = 4096 }; // Points. The first block that is tried for rows that are streamed through.
enum { LEAST_PACKED_DEPTH = 128 };
// Candidates come in an order that does not depend on the sizes, and a later one must win by a factor. The estimate is
// no finer than the first. With the second, calls of many sizes share few versions.
static double least_gain(const Scheduler *scheduler) { return scheduler->options->serves_classes ? 0.97 : 0.995; }

// The operands that a candidate packs.
enum { PACKS_LANES = 1, PACKS_BROADCASTS = 2, PACKS_BOTH = PACKS_LANES | PACKS_BROADCASTS };

typedef struct {
  RegisterTile tile;
  unsigned packing;
  BlockSizes sizes;
  double cycles;
} Candidate;

typedef struct {
  Scheduler *scheduler;
  const Band *band;
  Kernel *kernel;
} Search;

static unsigned side_of(const Stream *stream, const RegisterTile *tile) {
  return axes_have(stream->axes, tile->vector_axis) ? PACKS_LANES : PACKS_BROADCASTS;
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

static void try_sizes(const Search *s, Candidate *best, BlockSizes sizes) {
  Blocks blocks = band_blocks(s->band, sizes);
  double cycles = band_estimate(s->scheduler, s->band, &blocks).cycles;
  if (band_is_product(s->band) && !isinf(sizes.depth))
    cycles /= least_gain(s->scheduler); // A cut reduction is twice the code.
  if (cycles >= best->cycles * least_gain(s->scheduler)) return;
  best->cycles = cycles;
  best->sizes = sizes;
}

// Cutting the reduction costs an array of partial results. At guessed extents, only a few long runs are sure to repay
// it.
static bool allows_depth(const Kernel *kernel, unsigned packing, double depth) {
  bool is_ordered = !kernel->may_reorder && __builtin_popcount(kernel->carried) > 1 &&
                    axes_have(kernel->carried, kernel->tile.vector_axis);
  VEC_EACH (stream, kernel->streams)
    if (stream->is_packed && isinf(depth) && stream_has_dense_rows(kernel, stream, &kernel->tile)) return false;
  if (isinf(depth)) return true;
  // Such a panel streams from L2 as fast as the tile uses it.
  VEC_EACH (stream, kernel->streams)
    if (stream_lies_in_panels(kernel, stream, &kernel->tile) &&
        stream_reuse(kernel, stream) > (double)kernel->tile.rows &&
        stream_bytes(kernel, stream, kernel->carried | axis_set(kernel->tile.vector_axis)) <=
            costs.usable_cache * (double)kernel->scheduler->machine->l2_bytes)
      return false;
  if (is_ordered || (packing && depth < LEAST_PACKED_DEPTH)) return false;
  double points = kernel_points(kernel, kernel->carried);
  if (kernel_knows_extents(kernel, kernel->carried | kernel->parallel)) return depth < points;
  return !packing && depth <= PREFETCHED_RUNS && points > PREFETCHED_RUNS;
}

static void size_product(const Search *s, Candidate *best) {
  static const double depths[] = {INFINITY, 1536, 768, 384, 128, PREFETCHED_RUNS / 2.0, 1};
  static const double columns[] = {128, 64, 32, 0, 512, 2048, INFINITY}, rows[] = {0, 24, 96, 384};
  const Kernel *kernel = s->kernel;
  AxisSet row_axes = product_row_axes(kernel);
  double all_columns = kernel_points(kernel, kernel->parallel & ~row_axes);
  for (const double *depth = depths; depth < depths + COUNT_OF(depths); depth++) {
    if (!allows_depth(kernel, best->packing, *depth)) continue;
    if (*depth <= PREFETCHED_RUNS) try_sizes(s, best, (BlockSizes){LONG_ROW, *depth, 0, false});
    for (const double *width = columns; width < columns + COUNT_OF(columns); width++) {
      if (*width && *width <= (double)kernel->tile.width) continue;
      try_sizes(s, best, (BlockSizes){*width, *depth, best->packing & PACKS_BROADCASTS ? rows[2] : 0, false});
      if (*width > *columns && *width >= all_columns) break;
    }
  }
  for (int i = 0; row_axes && i < COUNT_OF(rows); i++)
    try_sizes(s, best, (BlockSizes){best->sizes.columns, best->sizes.depth, rows[i], false});
  if (machine_team(s->scheduler->machine) == 1 || !kernel->may_reorder || best->packing ||
      !kernel_knows_extents(kernel, kernel->parallel))
    return;
  try_sizes(s, best, (BlockSizes){INFINITY, INFINITY, 0, true});
  try_sizes(s, best, (BlockSizes){INFINITY, PREFETCHED_RUNS / 2.0, 0, true});
}

// The plainest comes first: whole rows for a lone map, and otherwise single tiles.
static void size_other_band(const Search *s, Candidate *best) {
  static const double columns[] = {0, 256, 512, 1024, 4096, 16384}, rows[] = {12, 24, 48, 256, 1024};
  const Kernel *kernel = s->kernel;
  int across = band_column_axis(s->band), down = band_row_axis(s->band);
  bool is_alone = s->band->stages.count == 1, may_stream = is_alone && kernel->is_scan && !kernel->anchors;
  try_sizes(s, best, (BlockSizes){is_alone && !kernel->carried && down == NO_AXIS ? INFINITY : 0, INFINITY, 0, false});
  if (may_stream && across != NO_AXIS) try_sizes(s, best, (BlockSizes){LONG_ROW, 1, 0, false});
  for (int i = 0; across != NO_AXIS && i < COUNT_OF(columns); i++) {
    if (i && (!is_alone || !kernel->carried)) try_sizes(s, best, (BlockSizes){columns[i], INFINITY, 0, false});
    if (i && may_stream) try_sizes(s, best, (BlockSizes){columns[i], 1, 0, false});
    if (columns[i] >= (double)kernel->axes[across].extent) break;
  }
  for (int i = 0; down != NO_AXIS && i < COUNT_OF(rows); i++) {
    try_sizes(s, best, (BlockSizes){is_alone ? 0 : best->sizes.columns, INFINITY, rows[i], false});
    if (rows[i] >= (double)kernel->axes[down].extent) break;
  }
}

// As the left operand of Aᵀ · B is: each trip takes a few neighbours from another row.
static bool is_read_down_columns(const Kernel *kernel, const Stream *stream, const RegisterTile *tile) {
  return stream_may_be_packed(kernel, stream, tile) && side_of(stream, tile) == PACKS_BROADCASTS &&
         axes_have(stream->axes, tile->unrolled_axis) && stream->strides[tile->unrolled_axis] == 1 &&
         stream_is_reused(kernel, stream) && stream->bytes > (double)kernel->scheduler->machine->l2_bytes;
}

// Without the strides, the model cannot see the lines that evict each other, so the first guess at packing stands.
static bool allows_packing(Kernel *kernel, const RegisterTile *tile, unsigned packing) {
  if (kernel_knows_extents(kernel, kernel->parallel | kernel->carried)) return true;
  unsigned guessed = 0;
  VEC_EACH (stream, kernel->streams)
    if (stream->operand || stream_wants_packing(kernel, stream, tile) || is_read_down_columns(kernel, stream, tile))
      guessed |= side_of(stream, tile);
  return packing == guessed;
}

static bool adopt(const Search *s, const Candidate *candidate) {
  s->kernel->tile = candidate->tile;
  return set_packing(s->kernel, candidate->packing);
}

// The candidate of this rank, counted from 0, or else the last.
static Candidate search_kernel(const Search *s, int rank) {
  Kernel *kernel = s->kernel;
  double points = kernel_points(kernel, kernel->parallel | kernel->carried), least = INFINITY;
  int team = machine_team(s->scheduler->machine);
  TileList tiles = kernel_list_tiles(kernel, SEARCHED_TILES + rank);
  VEC(Candidate) candidates = {0};
  VEC_EACH (tile, tiles)
    for (unsigned turn = 0; turn <= PACKS_BOTH; turn++) {
      unsigned packing = (unsigned[]){PACKS_LANES, 0, PACKS_BOTH, PACKS_BROADCASTS}[turn];
      Candidate candidate = {*tile, packing, .cycles = INFINITY};
      if (!allows_packing(kernel, tile, packing) || !adopt(s, &candidate)) continue;
      double floor = tile_estimate(kernel, tile, kernel_points(kernel, kernel->carried)).cycles * points / team;
      if (!rank && floor >= least * least_gain(s->scheduler)) continue;
      (band_is_product(s->band) ? size_product : size_other_band)(s, &candidate);
      int at = candidates.count;
      VEC_PUSH(s->scheduler->arena, &candidates, candidate);
      for (; at && candidate.cycles < candidates.items[at - 1].cycles * least_gain(s->scheduler); at--)
        candidates.items[at] = candidates.items[at - 1];
      candidates.items[at] = candidate;
      least = candidates.items[0].cycles;
    }
  Candidate chosen = candidates.count ? candidates.items[min_int(rank, candidates.count - 1)]
                                      : (Candidate){tiles.items[0], 0, {0, INFINITY, 0, false}, INFINITY};
  adopt(s, &chosen);
  return chosen;
}

static Candidate search(Scheduler *scheduler, const Band *band, int rank) {
  Search s = {scheduler, band, band->stages.items[0].kernel};
  band_mark_streams(band);
  if (band->stages.count == 1) return search_kernel(&s, rank);
  Candidate best = {.sizes = {0, INFINITY, 0, false}, .cycles = INFINITY};
  size_other_band(&s, &best);
  return best;
}

Blocks band_search(Scheduler *scheduler, const Band *band) {
  return band_blocks(band, search(scheduler, band, scheduler->options->candidate).sizes);
}

double band_least_cycles(Scheduler *scheduler, const Band *band) {
  double cycles = search(scheduler, band, 0).cycles;
  if (band->stages.count == 1) kernel_choose_tile(band->stages.items[0].kernel, scheduler->options->candidate);
  return cycles;
}
