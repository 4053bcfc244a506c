// What things cost on one core of a current processor: the one table behind every estimate. Times are in cycles, and
// an instruction works on one register. The sizes of registers and caches are in machine.h.
#pragma once

typedef struct {
  int instructions; // The number of simple instructions that would keep the vector units busy for as long.
  int latency;      // Cycles.
} OpCost;

// A cache or main memory, as one core sees it.
typedef struct {
  double bytes_per_cycle, unprefetched_bytes_per_cycle;
  double line_cycles; // Lost for each of the first lines of a run.
} MemoryLevel;

enum {
  PREFETCHED_RUNS = 16,     // Sequential runs through one array that the prefetchers follow at once.
  UNPREFETCHED_LINES = 4,   // Lines at the start of a run that are read before prefetching takes over.
  WINDOW_INSTRUCTIONS = 64, // The size of the processor's out-of-order window.
  MAX_UNROLLED_TAPS = 7,    // Trips of a loop over a window. A longer one is more code than it saves.
  MAX_WINDOW_SIZE = 500,    // Instructions in such a loop once it is unrolled.
  GENERAL_REGISTERS = 16,
  SHUFFLE_BYTES = 16, // Shuffles are cheapest within blocks of this size.
};

static const struct {
  OpCost integer, arithmetic, extremum, dot, constant_division, division, function, library_call;

  double issue;        // Cycles for a simple instruction: two start in each.
  double broadcast;    // Cycles to load a scalar, or to fill a register with one.
  double lane;         // Cycles to move one lane between a register and memory.
  double masked_store; // Cycles, without mask registers.
  double mask;         // Cycles to find the lanes that a guard or an edge lets through.
  double guard;        // Cycles to test that a row exists.
  double border;       // Cycles to tell that a tap is clear of the borders.
  double update;       // Cycles to load, change and store one element at a computed place.
  double forwarding;   // Cycles before a load gets what a store has left.
  double meeting;      // The share of a scatter's points that hit the element of the point before, as in an image.
  double trip;         // Cycles to go round a loop.
  double loop;         // Cycles to set one up, and to leave it.
  double code; // The share by which each instruction in a loop slows it, as it crowds the decoders and registers.

  double l1_bytes_per_cycle;
  MemoryLevel levels[3]; // L2, L3 and main memory.
  double usable_cache;   // The share of a cache beyond which lines that are still needed start to be evicted.
  double exposed;        // The share of the work that is not the bottleneck, and yet does not hide behind it.

  double task;   // Cycles for a thread to claim a piece of a parallel loop.
  double fork;   // Cycles to start a parallel loop on threads that are awake, and to wait for its end.
  double stage;  // Cycles to find a stage's rows at one position of a pipeline, and to start prefetching them.
  double follow; // Cycles to see how far another thread has come.
  double wake;   // Cycles before a sleeping thread runs.
} costs = {
    .integer = {1, 1},
    .arithmetic = {1, 4},
    .extremum = {4, 4},
    .dot = {1, 4},
    .constant_division = {3, 5},
    .division = {8, 12},
    .function = {16, 50},
    .library_call = {30, 50},

    .issue = 0.5,
    .broadcast = 0.4,
    .lane = 1,
    .masked_store = 10,
    .mask = 2,
    .guard = 1,
    .border = 2,
    .update = 1,
    .forwarding = 5,
    .meeting = 0.5,
    .trip = 0.5,
    .loop = 4,
    .code = 4e-4,

    .l1_bytes_per_cycle = 32,
    .levels = {{32, 32, 0.5}, {18, 14, 8}, {10, 5, 40}},
    .usable_cache = 0.75,
    .exposed = 0.25,

    .task = 20,
    .fork = 3000,
    .stage = 60,
    .follow = 150,
    .wake = 16000,
};
