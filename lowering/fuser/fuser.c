// The rule of fusion, and the prices of candidates that the scheduler cannot estimate yet. Those prices count traffic
// by the level of the memory hierarchy that holds the data, and only the arithmetic that fusing repeats.
#include "lowering/fuser/fuser.h"

#include <math.h>

// Estimates are no finer than this. Within it, the form with less memory wins, or else the one with simpler loops.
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

// The same within a block, which L1 may hold.
static double block_traffic_cycles(const Machine *machine, double bytes, double footprint) {
  return footprint > (double)machine->l1_bytes ? traffic_cycles(machine, bytes, footprint) : 0;
}

double temporary_traffic(double bytes, int reads) { return (STORE_TRAFFIC + reads) * bytes; }

double temporary_cycles(const Machine *machine, double bytes) {
  return traffic_cycles(machine, temporary_traffic(bytes, 1), bytes);
}

// Inlining

FusionPrice price_inlining(const Machine *machine, const Inlining *map) {
  double bytes = lane_bytes(map->element_bytes), footprint = map->elements * bytes;
  double each = map->work * costs.issue / fmax(machine->vector_bits / 8.0 / bytes, 1);
  double inlined = map->evaluations * each + traffic_cycles(machine, map->loads * map->source_bytes, footprint);
  double loading = traffic_cycles(machine, map->loads * bytes, footprint);
  if (map->is_stored_anyway) return (FusionPrice){inlined, loading, false};
  double storing = traffic_cycles(machine, map->elements * (map->source_bytes + STORE_TRAFFIC * bytes), footprint);
  return (FusionPrice){inlined, map->elements * each + storing + loading, true};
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

// Both forms move the arrays that the new nest brings. Counting them keeps a large nest from joining for a small gain.
FusionPrice price_extension(const Machine *machine, const NestChain *chain, NestChain longer, double forgone) {
  longer.passed -= fmin(temporary_traffic(forgone, 1), fmax(longer.passed - chain->passed, 0));
  double brought = traffic_cycles(machine, fmax(longer.footprint - chain->footprint, 0), longer.footprint);
  double found = longer.passed + longer.forwarded - chain->passed - chain->forwarded;
  double alone = costs.stage + traffic_cycles(machine, found, longer.footprint) +
                 reread_cycles(machine, fmax(longer.reread - chain->reread, 0), longer.footprint);
  return (FusionPrice){brought + chain_cycles(machine, &longer) - chain_cycles(machine, chain), brought + alone, false};
}
