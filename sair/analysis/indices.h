// The integers of the IR as sums (sair/index), which is how passes compare addresses and bounds.
//   %a = arith.muli %i, %c4        %b = arith.addi %a, %j        %c = arith.subi %b, %c1
//   linear_of(%c) is -1 + 4·%i + 1·%j
#pragma once

#include "sair/dialects/dialects.h"

// Looks through `addi`, `subi`, `muli` and `shli` by constants, and casts between `index` and `i64`. The sum equals
// the value modulo 2^64. Whatever is not a 64-bit sum, or is too long a one, stays whole as a variable.
Linear linear_of(Value *value);
// A constant, or else the value as a variable, which is exact: its definition says whether it may have wrapped round.
Linear linear_whole(Value *value);
// Whether `to - from` is a constant, modulo 2^64; if so, sets `*distance`.
bool value_distance(Value *from, Value *to, int64_t *distance);
// The sum of each index of a load or a store.
Linear *access_subscripts(Arena *arena, const Op *access);
// An `index` that equals the sum, with the terms added in order and the constant last.
Value *build_linear(Builder *b, const Linear *linear);

// Its variables are values, read as signed. It has no facts, so what it shows holds wherever the values exist.
extern const Space value_space;
// That of the results of its ops.
int block_depth(const Block *block);
// The `scf.for` or `scf.parallel` whose index `value` is, or null.
Op *loop_of_index(const Value *value);
typedef struct {
  Value *lower, *upper, *step;
} Induction;
// Of an index that has such a loop.
Induction induction_of(const Value *index);

static inline int64_t linear_min(const Linear *linear) { return range_least(&value_space, linear); }
static inline int64_t linear_max(const Linear *linear) { return range_greatest(&value_space, linear); }
int64_t value_min(Value *value);
int64_t value_max(Value *value);
bool value_is_nonnegative(Value *value);
// The upper bound of an `scf.for` less its lower bound, exactly.
Linear for_extent(const Op *loop);
