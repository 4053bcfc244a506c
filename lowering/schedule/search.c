// Chooses together the register tile, the packed operands and the cache blocks of a band. It lays out the loops of each
// candidate, and takes the candidate with the least estimated time. A band of one nest tries its best register tiles,
// and a product also tries packing either operand. In a longer band each nest keeps its own best tile, since all
// combinations would be too many.
#include "lowering/schedule/band.h"
#include "lowering/schedule/register_tile.h"
#include "sair/support/support.h"

#include <math.h>

enum { SEARCHED_TILES = 6 };
enum { LONG_ROW = 4096 };          // In points. The first block that is tried for long rows that are read only once.
enum { LEAST_PACKED_DEPTH = 128 }; // The shortest block of a reduction that is tried with packing.

// Candidates come in an order that does not depend on the sizes, and a later one must take less than this share of the
// time. The estimate is no finer than 0.5%. A margin of 3% lets calls of many sizes share few versions.
static double least_gain(const Scheduler *scheduler) { return scheduler->options->serves_classes ? 0.97 : 0.995; }

// The operands that a candidate packs: those that the tile loads into lanes, and those that it broadcasts.
enum { PACKS_LANES = 1, PACKS_BROADCASTS = 2, PACKS_BOTH = PACKS_LANES | PACKS_BROADCASTS };

typedef struct {
  RegisterTile tile;
  unsigned packing;
  BlockSizes sizes;
  double cycles;
} BandCandidate;

typedef struct {
  Scheduler *scheduler;
  const Band *band;
  FusedNest *nest;
} BandSearch;

// Block sizes

// Keeps `sizes` in `best` if they beat the sizes that it has.
static void try_sizes(const BandSearch *s, BandCandidate *best, BlockSizes sizes) {
  CacheBlocks blocks = band_blocks(s->band, sizes);
  double cycles = band_estimate(s->scheduler, s->band, &blocks).cycles;
  if (band_is_product(s->band) && !isinf(sizes.depth))
    cycles /= least_gain(s->scheduler); // A cut reduction is twice the code.
  if (cycles >= best->cycles * least_gain(s->scheduler)) return;
  best->cycles = cycles;
  best->sizes = sizes;
}

// Whether to try blocks of the reduction of this depth, which cost an array of partial results. At guessed extents,
// only blocks of a few long runs are sure to repay that array.
static bool allows_depth(const FusedNest *nest, unsigned packing, double depth) {
  bool is_ordered =
      !nest->may_reorder && __builtin_popcount(nest->carried) > 1 && axes_have(nest->carried, nest->tile.vector_axis);
  VEC_EACH (ref, nest->refs)
    if (ref->is_packed && isinf(depth) && ref_has_dense_rows(nest, ref, &nest->tile)) return false;
  if (isinf(depth)) return true;
  // A panel that is ready in L2 arrives as fast as the tile uses it, so it needs no blocks.
  VEC_EACH (ref, nest->refs)
    if (ref_lies_in_panels(nest, ref, &nest->tile) && ref_reuse(nest, ref) > (double)nest->tile.rows &&
        ref_bytes(nest, ref, nest->carried | axis_set(nest->tile.vector_axis)) <=
            costs.usable_cache * (double)nest->scheduler->machine->l2_bytes)
      return false;
  if (is_ordered || (packing && depth < LEAST_PACKED_DEPTH)) return false;
  double points = nest_typical_points(nest, nest->carried);
  if (nest_knows_extents(nest, nest->carried | nest->parallel)) return depth < points;
  return !packing && depth <= PREFETCHED_RUNS && points > PREFETCHED_RUNS;
}

// Tries depths and columns together, then rows, and then chunks of the reduction for threads.
static void size_product(const BandSearch *s, BandCandidate *best) {
  static const double depths[] = {INFINITY, 1536, 768, 384, 128, PREFETCHED_RUNS / 2.0, 1};
  static const double columns[] = {128, 64, 32, 0, 512, 2048, INFINITY}, rows[] = {0, 24, 96, 384};
  const FusedNest *nest = s->nest;
  AxisSet row_axes = product_row_axes(nest);
  double all_columns = nest_typical_points(nest, nest->parallel & ~row_axes);
  for (const double *depth = depths; depth < depths + COUNT_OF(depths); depth++) {
    if (!allows_depth(nest, best->packing, *depth)) continue;
    if (*depth <= PREFETCHED_RUNS) try_sizes(s, best, (BlockSizes){LONG_ROW, *depth, 0, false});
    for (const double *width = columns; width < columns + COUNT_OF(columns); width++) {
      if (*width && *width <= (double)nest->tile.width) continue;
      try_sizes(s, best, (BlockSizes){*width, *depth, best->packing & PACKS_BROADCASTS ? rows[2] : 0, false});
      if (*width > *columns && *width >= all_columns) break;
    }
  }
  for (int i = 0; row_axes && i < COUNT_OF(rows); i++)
    try_sizes(s, best, (BlockSizes){best->sizes.columns, best->sizes.depth, rows[i], false});
  if (machine_team(s->scheduler->machine) == 1 || !nest->may_reorder || best->packing ||
      !nest_knows_extents(nest, nest->parallel))
    return;
  try_sizes(s, best, (BlockSizes){INFINITY, INFINITY, 0, true});
  try_sizes(s, best, (BlockSizes){INFINITY, PREFETCHED_RUNS / 2.0, 0, true});
}

// The plainest blocks come first: whole rows for a lone map, and otherwise single tiles.
static void size_other_band(const BandSearch *s, BandCandidate *best) {
  static const double columns[] = {0, 256, 512, 1024, 4096, 16384}, rows[] = {12, 24, 48, 256, 1024};
  const FusedNest *nest = s->nest;
  int across = band_column_axis(s->band), down = band_row_axis(s->band);
  bool is_alone = s->band->children.count == 1, may_go_row_by_row = is_alone && nest->is_scan && !nest->bounding;
  try_sizes(s, best, (BlockSizes){is_alone && !nest->carried && down == NO_AXIS ? INFINITY : 0, INFINITY, 0, false});
  if (may_go_row_by_row && across != NO_AXIS) try_sizes(s, best, (BlockSizes){LONG_ROW, 1, 0, false});
  for (int i = 0; across != NO_AXIS && i < COUNT_OF(columns); i++) {
    if (i && (!is_alone || !nest->carried)) try_sizes(s, best, (BlockSizes){columns[i], INFINITY, 0, false});
    if (i && may_go_row_by_row) try_sizes(s, best, (BlockSizes){columns[i], 1, 0, false});
    if (columns[i] >= (double)nest->axes[across].extent) break;
  }
  for (int i = 0; down != NO_AXIS && i < COUNT_OF(rows); i++) {
    try_sizes(s, best, (BlockSizes){is_alone ? 0 : best->sizes.columns, INFINITY, rows[i], false});
    if (rows[i] >= (double)nest->axes[down].extent) break;
  }
}

// Tiles and packing

static unsigned side_of(const ReferenceGroup *ref, const RegisterTile *tile) {
  return axes_have(ref->axes, tile->vector_axis) ? PACKS_LANES : PACKS_BROADCASTS;
}

// Fails if no operand is of a kind that `packing` asks for, or if a lifted operand would not be packed.
static bool set_packing(FusedNest *nest, unsigned packing) {
  unsigned used = 0;
  VEC_EACH (ref, nest->refs) {
    unsigned side = side_of(ref, &nest->tile);
    ref->is_packed = (packing & side) && ref_may_be_packed(nest, ref, &nest->tile);
    if (ref->is_packed) used |= side;
    if (ref->operand && !ref->is_packed) return false;
  }
  return used == packing;
}

// Whether `ref` is a large operand that is read like the left one of Aᵀ · B: each trip takes a few neighbours from
// another row.
static bool is_read_down_columns(const FusedNest *nest, const ReferenceGroup *ref, const RegisterTile *tile) {
  return ref_may_be_packed(nest, ref, tile) && side_of(ref, tile) == PACKS_BROADCASTS &&
         axes_have(ref->axes, tile->unrolled_axis) && ref->strides[tile->unrolled_axis] == 1 &&
         ref_is_reused(nest, ref) && ref->bytes > (double)nest->scheduler->machine->l2_bytes;
}

// At guessed extents the model cannot see which lines evict each other, so only the first guess at packing is allowed.
static bool allows_packing(FusedNest *nest, const RegisterTile *tile, unsigned packing) {
  if (nest_knows_extents(nest, nest->parallel | nest->carried)) return true;
  unsigned guessed = 0;
  VEC_EACH (ref, nest->refs)
    if (ref->operand || ref_wants_packing(nest, ref, tile) || is_read_down_columns(nest, ref, tile))
      guessed |= side_of(ref, tile);
  return packing == guessed;
}

static bool apply_candidate(const BandSearch *s, const BandCandidate *candidate) {
  s->nest->tile = candidate->tile;
  return set_packing(s->nest, candidate->packing);
}

// Applies and returns the candidate of this rank, where 0 is the best; or the worst candidate, if there are fewer.
static BandCandidate search_lone_nest(const BandSearch *s, int rank) {
  FusedNest *nest = s->nest;
  double points = nest_typical_points(nest, nest->parallel | nest->carried), least = INFINITY;
  int team = machine_team(s->scheduler->machine);
  TileList tiles = nest_list_tiles(nest, SEARCHED_TILES + rank);
  VEC(BandCandidate) candidates = {0};
  VEC_EACH (tile, tiles)
    for (unsigned turn = 0; turn <= PACKS_BOTH; turn++) {
      unsigned packing = (unsigned[]){PACKS_LANES, 0, PACKS_BOTH, PACKS_BROADCASTS}[turn];
      BandCandidate candidate = {*tile, packing, .cycles = INFINITY};
      if (!allows_packing(nest, tile, packing) || !apply_candidate(s, &candidate)) continue;
      double lower_bound = tile_estimate(nest, tile, nest_typical_points(nest, nest->carried)).cycles * points / team;
      if (!rank && lower_bound >= least * least_gain(s->scheduler)) continue;
      (band_is_product(s->band) ? size_product : size_other_band)(s, &candidate);
      int at = candidates.count;
      VEC_PUSH(s->scheduler->arena, &candidates, candidate);
      for (; at && candidate.cycles < candidates.items[at - 1].cycles * least_gain(s->scheduler); at--)
        candidates.items[at] = candidates.items[at - 1];
      candidates.items[at] = candidate;
      least = candidates.items[0].cycles;
    }
  BandCandidate chosen = candidates.count ? candidates.items[min_int(rank, candidates.count - 1)]
                                          : (BandCandidate){tiles.items[0], 0, {0, INFINITY, 0, false}, INFINITY};
  apply_candidate(s, &chosen);
  return chosen;
}

// Bands

static bool stays_in_band(const Scheduler *scheduler, const Band *band, const Value *array) {
  FOR_EACH_USE (use, array)
    if (!find_child(band, map_get(&scheduler->members, use->owner))) return false;
  return array->op && find_child(band, producer_of(scheduler, array));
}

// Sets `is_warm` and `is_local` in each reference, for this band.
static void mark_band_refs(const Band *band) {
  const Scheduler *scheduler = band->children.items[0].nest->scheduler;
  Map accessed = {.arena = scheduler->arena};
  VEC_EACH (child, band->children) {
    VEC_EACH (ref, child->nest->refs) {
      ref->is_warm = map_get(&accessed, ref->array);
      ref->is_local = band->children.count > 1 && stays_in_band(scheduler, band, ref->array);
    }
    VEC_EACH (ref, child->nest->refs) map_put(&accessed, ref->array, ref);
  }
}

static BandCandidate search(Scheduler *scheduler, const Band *band, int rank) {
  BandSearch s = {scheduler, band, band->children.items[0].nest};
  mark_band_refs(band);
  if (band->children.count == 1) return search_lone_nest(&s, rank);
  BandCandidate best = {.sizes = {0, INFINITY, 0, false}, .cycles = INFINITY};
  size_other_band(&s, &best);
  return best;
}

CacheBlocks band_search(Scheduler *scheduler, const Band *band) {
  return band_blocks(band, search(scheduler, band, scheduler->options->candidate).sizes);
}

double band_least_cycles(Scheduler *scheduler, const Band *band) {
  double cycles = search(scheduler, band, 0).cycles;
  if (band->children.count == 1) nest_choose_tile(band->children.items[0].nest, scheduler->options->candidate);
  return cycles;
}
