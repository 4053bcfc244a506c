// The fuser decides, for every stage of the compiler, whether a producer and its consumers are fused: whether a value
// is inlined or stored, and whether loop nests share their outer loops. A stage finds what is legal, describes the
// candidate here, and obeys the answer. It has no rule of profit of its own.
//
// There is one rule: fuse if the traffic that this spares outweighs the arithmetic and the loads that it repeats.
// Once programs exist, the scheduler can estimate both forms, and those estimates are the price. Before that, the
// functions below price a short description, from the same table of costs.
#pragma once

#include "sair/support/support.h"

enum { GUESSED_SIZE = 1000 }; // What a description gives for a size that only the run knows.

// The cycles of the two forms. What both spend alike may be left out.
typedef struct {
  double fused, apart;
  // Fusing is sure to remove or shrink a temporary, so it wins a tie. A group of the graph cannot promise that, since
  // its sizes may be guesses, and the scheduler has the last word.
  bool spares_memory;
} FusionPrice;

// The cycles that fusing saves, with the margin of the rule. It ranks candidates that exclude each other.
double fusion_gain(FusionPrice price);
bool fusion_pays(FusionPrice price);

// A map that could be computed wherever its result is read.
//   T[i] = f(X[i]);   Y[i, j] = T[i] · Z[j]      →      Y[i, j] = f(X[i]) · Z[j]
typedef struct {
  double elements;       // Of the temporary.
  double evaluations;    // Of the map, once it is inlined.
  double loads;          // The elements of the temporary that its readers would fetch.
  int element_bytes;     // Of the temporary.
  int source_bytes;      // For each element: the sum of `lane_bytes` over the inputs that are as large as the map.
  int work;              // For each element, in simple instructions.
  bool is_stored_anyway; // Other readers remain, or a source would have to be stored in its place.
} Inlining;

// A narrow element is widened as it is loaded, so it costs as much as a whole lane.
static inline int lane_bytes(int element_bytes) { return (int)max_int(element_bytes, sizeof(float)); }
FusionPrice price_inlining(const Machine *machine, const Inlining *inlining);

// Loop nests that could run a block of rows at a time, in loops that they share. Sizes are in bytes.
//   for each block of i:   S[i, j] = Σ_d Q[i, d] · K[j, d];   top[i] = max_j S[i, j]
// Here the rows are i, S is passed, and each block reads K again.
typedef struct {
  double rows;      // The points of the shared loops.
  double footprint; // The arrays of which a block holds its share.
  double passed;    // The loads and stores that go to the cache that holds a block.
  double forwarded; // The loads and stores that vanish, since the values stay in registers.
  double reread;    // The operands that each block reads whole.
  double repeated;  // The cycles of arithmetic that each block computes again, or wastes in partial register tiles.
} NestChain;

// What one block of so many rows spends on `passed`, `reread` and `repeated`.
double chain_block_cycles(const Machine *machine, const NestChain *chain, double rows);
// Prices `longer`, with its best blocks, against `chain` followed by the nest that `longer` adds to it. If that nest
// cannot share all its parallel loops, its own readers may no longer join it: `forgone` is the size of what they read.
FusionPrice price_extension(const Machine *machine, const NestChain *chain, NestChain longer, double forgone);
// The bytes that move to store a temporary, and to read it so many times.
double temporary_traffic(double bytes, int reads);
// The cycles to store a temporary whole, and to read it back once.
double temporary_cycles(const Machine *machine, double bytes);
