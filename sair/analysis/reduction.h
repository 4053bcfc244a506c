// Recognises the folds that may be split into partial results. Running the body itself on an accumulator that starts
// at the identity gives a partial result, and partial results combine by one operator:
//   ^bb0(%i: index, %acc: f32, %x: f32):  %next = arith.subf %acc, %x      starts at -0.0, combines by arith.addf
#pragma once

#include "sair/dialects/dialects.h"

typedef enum {
  REDUCTION_NONE,
  REDUCTION_PLAIN,   // Add, mul, min, max, and, or, xor: the points may come in any order.
  REDUCTION_KEY,     // The extreme of an arg-min or arg-max. Ties depend on order, so it splits but never reorders.
  REDUCTION_PAYLOAD, // What is kept beside a key, such as its position.
} ReductionKind;

typedef struct {
  ReductionKind kind;
  const Type *type;
  OpKind combine;     // Merges partial results, such as OP_ADDF. Not for a payload.
  bool by_comparison; // A float min or max by compare and select: it skips a NaN operand, yet keeps a NaN init.
  Scalar identity;
  OpList links; // Of a plain reduction: the ops that apply the operator.

  // The rest is for a key and its payloads.
  int key;           // The result that is the key.
  Value *comparison; // In the body: whether the point replaces the key, or the opposite if `replaces_if` is false.
  bool replaces_if, last_tie_wins;
} Reduction;

// Classifies each result of a `map_reduce` or `map`. `accumulators[r]` is the input that holds the previous point's
// result `r`, or -1; null stands for the inits of a `map_reduce`. Nothing else in the body depends on an accumulator
// that is recognised. The caller checks that no other op does, and that a key and its payloads have the same domain.
const Reduction *reductions_find(Arena *arena, const Op *op, const int *accumulators);

// The plain reduction, if it is one, that carries `accumulator` to `end`, an operand of the terminator of its block.
Reduction reduction_between(Arena *arena, Value *accumulator, const Use *end);

// A sum of floats that a loop carries, by its places among the loop's inits and results.
typedef struct {
  int init, result;
  Reduction before, body; // The first is the part before the condition of an `scf.while`.
} CarriedSum;
// Whether this init of an `scf.for` or `scf.while` starts such a sum; if so, sets `*sum`.
bool loop_carries_sum(Arena *arena, const Op *loop, int init, CarriedSum *sum);

static inline bool reduction_sums_floats(const Reduction *reduction) {
  return reduction->combine == OP_ADDF && reduction->links.count;
}

// Whether a different order may round differently, or pick another of two zeros.
static inline bool reduction_is_inexact(const Reduction *reduction) {
  return reduction->kind != REDUCTION_PAYLOAD && type_is_float(reduction->type);
}

// Folds a partial result of a plain reduction into `total`, which may hold the init. Both may be vectors.
Value *reduction_combine(Builder *b, const Reduction *reduction, Value *total, Value *partial);
// Whether `partial` is a strictly better key than `total`.
Value *reduction_improves(Builder *b, const Reduction *key, Value *total, Value *partial);

// Long sums are added in blocks of so many terms.
enum {
  SUM_BLOCK = 128,     // Even if all its additions round the same way, a block of `f32` is within 7.6e-6.
  PRODUCT_BLOCK = 384, // As in a BLAS.
  SHORT_FLOAT_BLOCK = 4,
};
static inline int64_t block_length(const Type *type, int64_t terms) {
  return type_element(type)->bits == 16 ? SHORT_FLOAT_BLOCK : terms;
}
// Adds `*block` to `*total`, and leaves in `*block` what that lost to rounding, for the next block to start from.
void build_compensated_sum(Builder *b, Value **total, Value **block);
