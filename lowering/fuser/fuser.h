// The fuser decides, for every pass of the compiler, whether a producer and its consumers are fused: whether a value is
// inlined or stored, and whether loop nests share their outer loops. A pass finds what is legal, describes the
// candidate here, and obeys the answer.
//
// There is one rule: fuse if the traffic that this spares outweighs the arithmetic and the loads that it repeats. So a
// pass need not ask about a fusion that repeats nothing, and its search may skip candidates that have nothing to spare.
//
// Once programs exist, the scheduler can estimate both forms, and those estimates are the price. Before that, the
// functions below price a short description, from the same table of costs.
#pragma once

#include "sair/support/support.h"

enum { GUESSED_SIZE = 1000 }; // What a description gives for a size that is known only at run time.

// The rule

// The cycles of the fused form and of the separate one. What both spend alike may be left out.
typedef struct {
  double fused, apart;
  // Fusing is sure to remove or shrink a temporary, so it wins a tie. A group of the graph cannot promise that, since
  // its sizes may be guesses, and the scheduler may yet keep its nests apart.
  bool spares_memory;
} FusionPrice;

bool fusion_pays(FusionPrice price);
// The cycles that fusing saves, after the rule's margin for ties. It ranks candidates that exclude each other.
double fusion_gain(FusionPrice price);

// Temporaries

// The bytes that move to store a temporary, and to read it so many times.
double temporary_traffic(double bytes, int reads);
// The cycles to store a whole temporary, and to read it back once.
double temporary_cycles(const Machine *machine, double bytes);

// Inlining

// A map that could be computed wherever its result is read.
//   T[i] = f(X[i]);   Y[i, j] = T[i] · Z[j]      →      Y[i, j] = f(X[i]) · Z[j]
typedef struct {
  double elements;       // The size of the temporary.
  double evaluations;    // How often the map's body would run if it were inlined.
  double loads;          // How many elements the readers would fetch if it were stored.
  int element_bytes;     // Of the temporary.
  int source_bytes;      // For each element: the sum of `lane_bytes` over the inputs that are as large as the map.
  int work;              // For each element, in simple instructions.
  bool is_stored_anyway; // Other readers remain, or a source would have to be stored in its place.
} Inlining;

// A narrow element is widened as it is loaded, so it costs as much as a whole lane.
static inline int lane_bytes(int element_bytes) { return (int)max_int(element_bytes, sizeof(float)); }
FusionPrice price_inlining(const Machine *machine, const Inlining *inlining);

// Shared loops

// Loop nests that could run a block of rows at a time, in loops that they share.
//   for each block of i:   S[i, j] = Σ_d Q[i, d] · K[j, d];   top[i] = max_j S[i, j]
// Here the rows are i, S is passed, and each block reads K again.
typedef struct {
  double rows;      // The points of the shared loops.
  double footprint; // The bytes of the arrays that are divided among the blocks.
  double passed;    // The bytes, over all rows, of the loads and stores that go to the cache that holds a block.
  double forwarded; // The same for those that vanish, since their values stay in registers.
  double reread;    // The bytes of the operands that each block reads whole.
  double repeated;  // The cycles of arithmetic that each block computes again, or wastes in partial register tiles.
} NestChain;

// The cycles that one block of so many rows spends on `passed`, `reread` and `repeated`.
double chain_block_cycles(const Machine *machine, const NestChain *chain, double rows);
// Prices adding one nest to `chain`, which makes it `longer`, against running that nest after the chain. If the new
// nest cannot share all its parallel loops, its own readers may no longer fuse with it; `forgone` is the bytes that
// they read.
FusionPrice price_extension(const Machine *machine, const NestChain *chain, NestChain longer, double forgone);
