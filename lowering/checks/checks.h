// Run-time checks of indices and divisors. Each starts as a `cf.assert` just before its op. Most are then proved, or
// tested once for a whole loop nest; the rest stay where they are, and vectorise with their loops.
#pragma once

#include "sair/dialects/dialects.h"

// Asserts that no integer is divided by zero and, with `checks_bounds`, that each access and view is inside its memref.
// Without, it also erases the assertions that have MARK_BOUNDS.
void insert_checks(Context *context, Op *module, bool checks_bounds);

// Asserts that an access or a view is inside its memref, unless it is already marked as in bounds.
void insert_bounds_check(Context *context, Op *op);

// Inserts faults for a write to a constant, a wrong or repeated free, a use after a free, and a dimension that does not
// exist.
void assert_against_misuses(Context *context, Op *module);

// Erases each assertion of `function` that is proved, and moves those that it can out of their loops. Returns whether
// there were any.
bool hoist_checks(Context *context, Arena *scratch, Op *function);
// The same for the assertions inside `loop`. Each leaves the whole loop, or stays where it is.
void hoist_checks_out_of(Context *context, Arena *scratch, Op *loop);

// Builders of single checks. `name` is the name of the op that the user wrote, for the fault's message.

// A phrase like "dimension 1 of %A". An array without a name is called `fallback`.
const char *dimension_phrase(Context *context, const Value *array, int dim, const char *fallback);

// Multiplies, and faults if the product is too large for an `index`: a wrapped product could pass any later check.
Value *build_checked_product(Builder *b, const char *name, Value *count, Value *factor);
// Faults unless the arrays `part` and `place` have the same sizes.
void build_fit_checks(Builder *b, Value *part, Value *place);
// For a reshape: each group of expanded sizes must multiply to its collapsed size.
void build_group_checks(Builder *b, const Op *op, Value *const *expanded, Value *collapsed);
void build_step_checks(Builder *b, const char *name, const LoopNest *nest);

// The indices from `least` to `most` along a dimension of `size` elements. They are accessed unless `is_empty`.
typedef struct {
  Value *least, *most, *size, *is_empty;
} IndexReach;
// Faults unless the indices are inside the dimension, which `what` names as `dimension_phrase` does.
void build_reach_check(Builder *b, const char *name, const char *what, IndexReach reach);
void build_slice_check(Builder *b, const char *name, Value *array, const Slice *slice);

void build_index_check(Builder *b, Value *memref, int dim, Value *index);
// On a load from an array whose layout was chosen: the dimension that the user wrote each index for.
#define MARK_DIMENSIONS "sair.dimensions"
int access_source_dim(const Op *access, int dim);
// A phrase like "'%A'", for messages.
const char *memref_phrase(Context *context, const Value *memref);

// A skeleton is a copy of a loop nest that holds only some of its assertions, and the index arithmetic that they need.
// It faults exactly where they would, and has no other effect, so it can run first and stand for them.

typedef struct {
  const Op *root; // Values from outside the root are used, not copied.
  Map needed;     // The ops and values inside the root that the copy has.
} LoopSkeleton;

// Whether `op` only computes an integer from its operands, and so may run once more, and earlier.
bool is_index_arithmetic(const Op *op);

// The number of operands before those that a loop carries.
static inline int control_operand_count(const Op *op) { return op->kind == OP_FOR ? 3 : op->operand_count; }

// Adds an assertion. Its condition, and the operands of the loops and branches around it, must be index arithmetic.
void skeleton_add(LoopSkeleton *skeleton, const Op *assertion);
static inline bool skeleton_needs(const LoopSkeleton *skeleton, const void *op_or_value) {
  return map_get(&skeleton->needed, op_or_value);
}

// Copies the needed ops of a block.
void build_block_skeleton(Builder *b, const LoopSkeleton *skeleton, const Block *block, Map *copies);
