// What the compiler knows of the processor, and what the user asked of it. `codegen` fills it in; `lowering` reads it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
  CACHE_LINE_BYTES = 64,
  LEAST_TABLE_LANES = 32, // The fewest lanes for which searching a table of bytes in registers pays.
  PAGE_BYTES = 4096,      // Also a way of L1: addresses this far apart compete for one set.
};

typedef struct {
  int vector_bits, vector_registers;
  bool has_fma;
  bool has_masked_loads;   // Of 32- and 64-bit elements, in one instruction.
  bool has_mask_registers; // Masked loads and stores of every element size are cheap.
  bool has_permutes;       // One instruction puts lanes, or 16 bytes, in an order that is known only at run time.
  bool prefers_minimum;    // The exact minimum of two floats takes fewer instructions than their maximum.
  bool has_half_dots;      // One instruction adds two products of `i16`s in each lane.
  bool has_bf16_dots;      // The same for `bf16`s, and it is faster than two multiply-adds.
  bool has_byte_dots;      // One instruction adds four products of bytes, all signed or all unsigned, to each lane.
  bool has_mixed_dots;     // The same for unsigned bytes times signed ones.
  int64_t l1_bytes, l2_bytes, l3_bytes;
  int cores;    // The number to plan for. The code runs on any number.
  double hertz; // Nominal, to show cycles as time. No decision depends on it.

  int threads;       // 1 for serial code; 0 for as many as the caller may use.
  bool strict_fp;    // The interpreter's bits: no contraction, reassociation or approximate math.
  bool check_bounds; // Check every load and store.
} Machine;

// Whether a table of so many bytes is best searched in registers, 16 entries at a time.
static inline bool machine_permutes_table(const Machine *machine, int64_t bytes) {
  return machine->has_permutes && bytes >= 16 && bytes <= 256 && !(bytes & (bytes - 1));
}
static inline int machine_team(const Machine *machine) { return machine->threads ? machine->threads : machine->cores; }
// Iterations enough to keep the threads evenly busy.
static inline int64_t machine_tasks(const Machine *machine) { return 4 * (int64_t)machine_team(machine); }
