// The rule of fusion, and the prices of candidates that the scheduler cannot estimate yet. Those prices count traffic
// by the level of the memory hierarchy that holds the data, and only the arithmetic that fusing repeats.
#include "lowering/fuser/fuser.h"

#include <math.h>

// Estimates within this ratio are a tie. Fusing wins a tie if it spares memory; otherwise the simpler, separate loops
// do.
static const double MARGIN = 0.97;

enum { STORE_TRAFFIC = 2 }; // A line that is stored is first fetched, and later written back.

double fusion_gain(FusionPrice price) {
  return (price.spares_memory ? price.apart / MARGIN : price.apart * MARGIN) - price.fused;
}

bool fusion_pays(FusionPrice price) { return price.spares_memory ? fusion_gain(price) >= 0 : fusion_gain(price) > 0; }

// Traffic

// Other cores, and the other arrays of a program, take most of L3.
static double own_l3_bytes(const Machine *machine) { return (double)machine->l3_bytes / 4; }

// The cycles to move `bytes` of arrays that take `footprint` in all. Between whole nests, nothing stays in L1.
static double traffic_cycles(const Machine *machine, double bytes, double footprint) {
  int level = (footprint > (double)machine->l2_bytes) + (footprint > own_l3_bytes(machine));
  return bytes / costs.levels[level].bytes_per_cycle;
}

// The same within one block of rows, whose traffic is free if L1 holds it.
static double block_traffic_cycles(const Machine *machine, double bytes, double footprint) {
  return footprint > (double)machine->l1_bytes ? traffic_cycles(machine, bytes, footprint) : 0;
}

double temporary_traffic(double bytes, int reads) { return (STORE_TRAFFIC + reads) * bytes; }

double temporary_cycles(const Machine *machine, double bytes) {
  return traffic_cycles(machine, temporary_traffic(bytes, 1), bytes);
}

// Inlining

// The inlined form reads the map's sources at each use. The stored form reads them once, but adds a store and the
// loads.
FusionPrice price_inlining(const Machine *machine, const Inlining *inlining) {
  double bytes = lane_bytes(inlining->element_bytes), footprint = inlining->elements * bytes;
  double per_element = inlining->work * costs.issue / fmax(machine->vector_bits / 8.0 / bytes, 1);
  double inlined = inlining->evaluations * per_element +
                   traffic_cycles(machine, inlining->loads * inlining->source_bytes, footprint);
  double loading = traffic_cycles(machine, inlining->loads * bytes, footprint);
  if (inlining->is_stored_anyway) return (FusionPrice){inlined, loading, .spares_memory = false};
  double storing =
      traffic_cycles(machine, inlining->elements * (inlining->source_bytes + STORE_TRAFFIC * bytes), footprint);
  return (FusionPrice){inlined, inlining->elements * per_element + storing + loading, .spares_memory = true};
}

// Shared loops

// Operands that are read again compete with a block for the cache, but are used too often to leave L3.
static double reread_cycles(const Machine *machine, double bytes, double block_footprint) {
  return block_traffic_cycles(machine, bytes, fmin(block_footprint + bytes, own_l3_bytes(machine)));
}

double chain_block_cycles(const Machine *machine, const NestChain *chain, double rows) {
  double share = rows / chain->rows, footprint = chain->footprint * share;
  return block_traffic_cycles(machine, chain->passed * share, footprint) +
         reread_cycles(machine, chain->reread, footprint) + chain->repeated;
}

// Larger blocks repeat less, so the best one is the largest that some cache holds, or else all the rows.
static double chain_cycles(const Machine *machine, const NestChain *chain) {
  const double capacities[] = {(double)machine->l1_bytes, (double)machine->l2_bytes, own_l3_bytes(machine)};
  double least = chain_block_cycles(machine, chain, chain->rows);
  for (int cache = 0; cache < COUNT_OF(capacities); cache++) {
    double rows = floor(chain->rows * capacities[cache] / chain->footprint);
    if (rows >= 1 && rows < chain->rows)
      least = fmin(least, chain_block_cycles(machine, chain, rows) * chain->rows / rows);
  }
  return least;
}

// Both forms move the arrays that the new nest brings. Counting those in both widens the margin, so that a large nest
// does not join for a small gain.
FusionPrice price_extension(const Machine *machine, const NestChain *chain, NestChain longer, double forgone) {
  longer.passed -= fmin(temporary_traffic(forgone, 1), fmax(longer.passed - chain->passed, 0));
  double brought = traffic_cycles(machine, fmax(longer.footprint - chain->footprint, 0), longer.footprint);
  double exchanged = longer.passed + longer.forwarded - chain->passed - chain->forwarded;
  double alone = costs.stage + traffic_cycles(machine, exchanged, longer.footprint) +
                 reread_cycles(machine, fmax(longer.reread - chain->reread, 0), longer.footprint);
  return (FusionPrice){brought + chain_cycles(machine, &longer) - chain_cycles(machine, chain), brought + alone,
                       .spares_memory = false};
}
