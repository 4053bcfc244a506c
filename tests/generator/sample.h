// A random pure program, with arguments for it, and random decisions.
#pragma once

#include "runtime/runtime.h"
#include "sair/dialects/dialects.h"
#include "tests/generator/intervals.h"
#include "tests/generator/random.h"

typedef struct {
  Context *context;
  Random random;
  Op *module, *function, *program;
  VEC(Datum) arguments;   // Arrays are dense, and row-major.
  Map block_sizes; // Of each range that runs over one block of another: the points in a block.
  bool is_large;   // Its sizes are past the scheduler's register tiles.
  bool rounds;     // Some floating-point result may be inexact, so it depends on the order of a reduction.
  bool scatters;   // Its result may depend on the order of an op's points.
  // Of a formula: its text, and what each element of the last argument may become under relaxed floats.
  const char *notation;
  const Interval *allowed;
} Sample;

// Each fills in a sample that has its context and its seed.
void sample_make_program(Sample *sample);
void sample_make_formula(Sample *sample);
// A kernel in index notation, with exact results.
void sample_make_kernel(Sample *sample);
// A program whose bodies store in place.
void sample_make_stores(Sample *sample);
// Loops in index notation that depend on their own results.
void sample_make_recurrence(Sample *sample);
// Plain loops, and so no `program`.
void sample_make_loops(Sample *sample);
void sample_make_pipeline(Sample *sample, bool has_decisions);
void sample_parse_notation(Sample *sample, const Text *text);
// For a program without decisions.
void sample_add_affine_operands(Sample *sample);
// Writes decisions on the program's ops. Most are legal.
void sample_make_decisions(Sample *sample);
