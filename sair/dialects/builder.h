// Makes ops at a position. It folds as it builds, so an emitter needs no case for `x * 1` and looks like its output.
// Build one op per statement, or nest one per call: C leaves the order of arguments open.
#pragma once

#include "sair/dialects/standard.h"

typedef struct {
  Context *context;
  Block *block;
  Op *before; // Null for the end of the block.
  Location loc;
} Builder;

Builder builder_before(Context *context, Op *op);
Builder builder_after(Context *context, Op *op);
// Before the block's terminator, if it has one.
Builder builder_at_end(Context *context, Block *block, Location loc);
Builder builder_at_start(Context *context, Block *block, Location loc);

// These three never fold. The builder supplies the location.
Op *build_op(Builder *b, OpState state);
Op *build_simple(Builder *b, OpKind kind, Value *const *operands, int count, const Type *result_or_null);
Op *build_clone(Builder *b, const Op *op, Map *copies);
// Moves the ops of `block` to the builder's position, with `arguments` for the block's. Returns the terminator, which
// stays behind.
Op *inline_block(Builder *b, Block *block, Value *const *arguments);
// Puts a clone of `op` just before it.
Op *op_duplicate(Context *context, Op *op);

// If `type` is a vector or a tensor, the constant is a splat. If it is complex, `bits` is the real part.
Value *build_constant(Builder *b, const Type *type, Scalar bits);
Value *build_float(Builder *b, const Type *type, double value);
Value *build_index(Builder *b, int64_t value);
Value *build_bool(Builder *b, bool value);

// Any ELEMENTWISE op. `attrs` may be null.
Value *build_elementwise(Builder *b, OpKind kind, Value *const *operands, int count, const Type *result,
                         const Attr *attrs);
Value *build_unary(Builder *b, OpKind kind, Value *operand);
Value *build_binary(Builder *b, OpKind kind, Value *left, Value *right);
// `right` becomes a constant of the type of `left`.
Value *build_binary_int(Builder *b, OpKind kind, Value *left, int64_t right);
Value *build_cast(Builder *b, OpKind kind, Value *operand, const Type *result);
// The cast between two different types that one op can convert. `is_unsigned` concerns the source if that is an
// integer, and else the result.
OpKind conversion_kind(const Type *from, const Type *to, bool is_unsigned);
// Converts any type of number to any other, by as many casts as that takes.
Value *build_conversion(Builder *b, Value *value, const Type *to, bool is_unsigned);
// `arith.cmpi` or `arith.cmpf`, by the operands' type.
Value *build_compare(Builder *b, int predicate, Value *left, Value *right);
Value *build_select(Builder *b, Value *condition, Value *if_true, Value *if_false);

// A simpler value that equals the only result of `op`, perhaps built just before it; or null. `op` stays in place.
Value *op_fold(Context *context, Op *op);

// `kind` is OP_ALLOC or OP_ALLOCA; there is one size for each `?`. Aligned to 64 bytes.
Value *build_alloc(Builder *b, OpKind kind, const Type *memref, Value *const *sizes);
Value *build_dim(Builder *b, Value *memref, int dim);
// Its results are the base, the offset, the sizes and the strides.
Op *build_strided_metadata(Builder *b, Value *memref);
Value *build_load(Builder *b, Value *memref, Value *const *indices);
Op *build_store(Builder *b, Value *value, Value *memref, Value *const *indices);
// Prefetches into the cache of this level, from 1 to 3. Any indices are valid.
void build_prefetch(Builder *b, Value *memref, Value *const *indices, int level);
// Builds nothing if the condition is known to hold.
void build_assert(Builder *b, Value *condition, const char *message);
// A fault unless the comparison holds. `{0}` and `{1}` in the message stand for its two sides.
__attribute__((format(printf, 5, 6))) void build_check(Builder *b, IntPredicate predicate, Value *left, Value *right,
                                                       const char *format, ...);
// Like `build_check`, but the assertion has MARK_BOUNDS.
__attribute__((format(printf, 5, 6))) void build_bounds_check(Builder *b, IntPredicate predicate, Value *left,
                                                              Value *right, const char *format, ...);

// `begin` moves the builder into the new body; `end` closes the body, and moves the builder to just after the op.
Op *build_for_begin(Builder *b, Value *lower, Value *upper, Value *step, Value *const *inits, int count);
void build_for_end(Builder *b, Op *loop, Value *const *yielded);
Op *build_parallel_begin(Builder *b, Value *const *lowers, Value *const *uppers, Value *const *steps, int rank);
void build_parallel_end(Builder *b, Op *loop);
Op *build_if_begin(Builder *b, Value *condition, const Type *const *result_types, int count);
void build_else(Builder *b, Op *branch, Value *const *yielded_by_then);
void build_if_end(Builder *b, Op *branch, Value *const *yielded);

// The `complex` dialect. `build_constant`, `build_float` and `build_conversion` give complex numbers too.

// The result type of a `complex` op other than a constant or a bitcast, given the type of its operands.
const Type *complex_result_type(Context *context, OpKind kind, const Type *operand);

// `y` is null for an op of one operand.
Value *build_complex_op(Builder *b, OpKind kind, Value *x, Value *y);
static inline Value *build_complex(Builder *b, Value *re, Value *im) {
  return build_complex_op(b, OP_COMPLEX_CREATE, re, im);
}
Value *build_complex_constant(Builder *b, const Type *type, Scalar re, Scalar im);
