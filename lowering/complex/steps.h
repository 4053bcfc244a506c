// The steps of `lower_complex`, in their order. They see no tensors, and no linalg op on complex numbers.
#pragma once

#include "sair/dialects/dialects.h"

// Takes the short way where a magnitude is only compared or squared.
void shorten_magnitudes(Context *context, Arena *scratch, Op *module);
// Each array that others may see gets a last dimension of 2. Its loads and stores are left for the next step.
bool interleave_arrays(Context *context, Arena *scratch, Op *module);
// Every other complex value, Sair value or array becomes two.
bool split_values(Context *context, Arena *scratch, Op *module);

typedef struct {
  Value *re, *im;
} Parts;

// What an op of the dialect computes, but for a constant or a bitcast. `im` is null for a real result.
Parts build_formula(Builder *b, OpKind kind, Parts z, Parts w);
// A power of two by which numbers of up to this magnitude can be squared without overflow or underflow.
Value *build_safe_scale(Builder *b, Value *largest);
Value *build_sum_of_squares(Builder *b, Parts z);
