// The integers of the IR as sums (sair/index), which is how passes compare addresses and bounds.
//   %a = arith.muli %i, %c4        %b = arith.addi %a, %j        %c = arith.subi %b, %c1
//   linear_of(%c) is -1 + 4·%i + 1·%j
#pragma once

#include "sair/dialects/dialects.h"
#include "sair/index/index.h"

// The value as a sum. This looks through `addi`, `subi`, `muli` and `shli` by constants, and casts between `index` and
// `i64`. The sum equals the value modulo 2^64. Whatever is not a 64-bit sum, or is too long a one, stays whole as a
// variable.
Linear linear_of(Value *value);
// The value as a constant, or else as one variable. Unlike `linear_of` this is exact, since the variable's definition
// says whether it may have wrapped round.
Linear linear_whole(Value *value);
// Whether `to - from` is a constant, modulo 2^64; if so, sets `*distance`.
bool value_distance(Value *from, Value *to, int64_t *distance);
// Each index of a load or a store, as a sum.
Linear *access_subscripts(Arena *arena, const Op *access);
// An `index` that equals the sum, with the terms added in order and the constant last.
Value *build_linear(Builder *b, const Linear *linear);

// The space whose variables are values, read as signed. It has no facts, so what it shows holds wherever the values
// exist.
extern const IndexSpace value_space;
// The depth, in that space, of the results of the block's ops.
int block_depth(const Block *block);
// The `scf.for` or `scf.parallel` whose index `value` is, or null.
Op *loop_of_index(const Value *value);
typedef struct {
  Value *lower, *upper, *step;
} Induction;
// The bounds and step of an index for which `loop_of_index` gives a loop.
Induction induction_of(const Value *index);

static inline int64_t linear_min(const Linear *linear) { return range_least(&value_space, linear); }
static inline int64_t linear_max(const Linear *linear) { return range_greatest(&value_space, linear); }
int64_t value_min(Value *value);
int64_t value_max(Value *value);
bool value_is_nonnegative(Value *value);
// The upper bound of an `scf.for` less its lower bound, exactly.
Linear for_extent(const Op *loop);

// Conditions, as sums that are not negative. The *facts* at a place hold whenever it is reached; the *needs* of an
// assertion would together prove it:
//   scf.if (%i > 0) { cf.assert (%i - 1 <u %n) }      has the fact  %i - 1,  and the needs  %i - 1  and  %n - %i

typedef struct {
  int count;
  Linear sums[MAX_SPACE_FACTS];
} Inequalities;

// Whether `condition` holds exactly where some sum is not negative; if so, sets it.
bool condition_as_sum(Value *condition, Linear *sum);
// Whether some inequalities together imply `condition`; if so, adds them.
bool condition_needs(Value *condition, Inequalities *needs);

// Adds what holds in a block because its own branch or loop has entered it.
void add_block_facts(Inequalities *facts, const Block *block);
// The space of values at `op`, with what the branches and loops around it, and the assertions shortly before it, show.
// The space refers to `facts`.
IndexSpace space_at(const Op *op, Inequalities *facts);
