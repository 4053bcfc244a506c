// A *band* is a run of nests that share their outer loops, so that what one nest leaves for the next is still in the
// cache. The three nests of a softmax share the loop over rows. Most bands have just one nest.
#pragma once

#include "lowering/schedule/nest.h"

// A nest in a band. The band's axes are those of its first nest.
typedef struct {
  FusedNest *nest;
  int axes[MAX_RANK]; // The nest's own axis for each shared axis of the band.
} BandChild;

typedef struct {
  VEC(BandChild) children;
  AxisSet shared;      // These are parallel in every nest.
  double least_cycles; // The estimate of its best loops, or 0 until it has been searched.
} Band;

// The child's own axes for some of the band's.
static inline AxisSet child_axes(const BandChild *child, AxisSet band_axes) {
  AxisSet axes = 0;
  FOR_EACH_AXIS (axis, band_axes) axes |= axis_set(child->axes[axis]);
  return axes;
}

// The child that holds `member`, or null.
static inline const BandChild *find_child(const Band *band, const NestMember *member) {
  VEC_EACH (child, band->children)
    if (member && child->nest == member->nest) return child;
  return NULL;
}

// The sizes of a band's cache blocks. These three stand for the steps of all its loops, so the search has few to vary.
// Each is in points; INFINITY asks for no loop, and 0 for one register tile.
typedef struct {
  double columns, depth, rows;
  bool has_chunks; // Threads take chunks of the reduction, and each keeps partial values of all the results.
} BlockSizes;

// The same, resolved into a step for each axis of the band.
typedef struct {
  int64_t steps[MAX_RANK]; // WHOLE for no loop. A carried axis has a step only in a band of one nest.
  const char *reasons[MAX_RANK];
  bool has_chunks;
  AxisSet panel_axes; // The shared axes that select a panel. The loops of the others run inside, and reuse it.
} CacheBlocks;

// band_loops.c

// Whether the band is one reduction that also has parallel axes, and so takes the loops of a matrix product.
bool band_is_product(const Band *band);
// The axes of such a product that reuse the panels, given its register tile.
AxisSet product_row_axes(const FusedNest *nest);
// For any other band: the shared axes that `columns` and `rows` apply to, or NO_AXIS.
int band_column_axis(const Band *band);
int band_row_axis(const Band *band);
CacheBlocks band_blocks(const Band *band, BlockSizes sizes);
// Writes the loops of the band on its ops, and packs their operands.
void band_lay_out(Scheduler *scheduler, const Band *band, const CacheBlocks *blocks);
// The time that those loops would take. It writes nothing.
Estimate band_estimate(Scheduler *scheduler, const Band *band, const CacheBlocks *blocks);

// search.c

// Returns the best blocks. For a band of one nest, it also sets the register tile and the packed references.
CacheBlocks band_search(Scheduler *scheduler, const Band *band);
// The estimate of the best candidate. It leaves the nests as they were.
double band_least_cycles(Scheduler *scheduler, const Band *band);

// band.c

// The band that starts with `nests[0]`, which must be regular.
Band band_form(Scheduler *scheduler, FusedNest *const *nests, int count);
// Searches for the band's loops, and writes the decisions of all its ops.
void band_decide(Scheduler *scheduler, const Band *band);
