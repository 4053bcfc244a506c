// What the compiler knows of the processor, and what the user asked of it. `codegen` fills it in; `lowering` reads it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
  CACHE_LINE_BYTES = 64,
  PAGE_BYTES = 4096,    // Also a way of L1: addresses this far apart compete for one set.
  PREFETCHED_RUNS = 16, // Of one array, that the prefetchers follow side by side.
  FORK_CYCLES = 3000,   // To start a parallel loop, and to wait for its end.
};
#define USABLE_CACHE_SHARE 0.75 // Beyond which lines that are still needed start to be evicted.
#define EXPOSED_SHARE 0.25      // Of the work that is not the bottleneck, and yet does not hide behind it.

// As one core sees it.
typedef struct {
  double bytes_per_cycle;
  double run_cycles; // Lost at the start of each run of consecutive lines, before prefetching takes over.
} MemoryLevel;

// L2, L3 and main memory.
static const MemoryLevel memory_levels[] = {{32, 1}, {18, 10}, {10, 50}};

typedef struct {
  int vector_bits, vector_registers;
  bool has_fma;
  bool has_masked_loads;   // Of 32- and 64-bit elements, in one instruction.
  bool has_mask_registers; // Masked loads and stores of every element size are cheap.
  bool has_byte_dots;      // One instruction adds four products of bytes, all signed or all unsigned, to each lane.
  int64_t l1_bytes, l2_bytes, l3_bytes;
  int cores;    // To plan for. The code runs on any number.
  double hertz; // Nominal, to show cycles as time. No decision depends on it.

  int threads;       // 1 for serial code; 0 for as many as the caller may use.
  bool strict_fp;    // The interpreter's bits: no contraction, reassociation or approximate math.
  bool check_bounds; // Check every load and store.
} Machine;

static inline int machine_team(const Machine *machine) { return machine->threads ? machine->threads : machine->cores; }
// Iterations enough to keep the threads evenly busy.
static inline int64_t machine_tasks(const Machine *machine) { return 4 * (int64_t)machine_team(machine); }
