// One trial: make the sample of a seed, compile it, and compare each stage with the interpreter, or for a formula
// with the values that it may take.
#pragma once

#include "sair/support/support.h"

typedef enum { FAMILY_ANY, FAMILY_PROGRAMS, FAMILY_FORMULAS, FAMILY_KERNELS, FAMILY_LOOPS, FAMILY_PIPELINES } Family;

typedef struct {
  uint64_t waived_rules; // A bit for each `DecisionRule` that is switched off.
  int jit_every;         // One seed in this many also runs as machine code; 0 for none.
  Family family;
  bool keeps_order; // Compiles formulas with strict floats, whose long sums are then found wanting.
} TrialOptions;

typedef enum {
  VERDICT_AGREES,
  VERDICT_REFUSED, // The random decisions are illegal.
  VERDICT_WRONG,   // A stage gave other results than it must.
  VERDICT_BROKEN,  // A stage refused what it must accept, or crashed.
  VERDICT_COUNT
} Verdict;

// Unless it agrees, says why in `report`.
Verdict trial_run(Arena *arena, uint64_t seed, const TrialOptions *options, Text *report);
// The program, after a comment with its options and arguments. This compiles nothing.
void trial_describe(Arena *arena, uint64_t seed, const TrialOptions *options, Text *out);
