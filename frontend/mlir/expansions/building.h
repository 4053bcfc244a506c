// What an expansion is written with. The verifier has no rules for its op, so an expansion checks as much as it needs,
// then builds the ops that mean the same before the op, and replaces it.
#pragma once

#include "frontend/mlir/syntax/syntax.h"

// Each file has a table of rows. A row without `parse` adds its `expand` to an op that frontend/mlir/syntax reads.
extern const Syntax affine_expansions[], contraction_expansions[], control_expansions[], lane_expansions[],
    mask_expansions[], memref_expansions[], parallel_expansions[], scalar_expansions[], tensor_expansions[],
    tm_tensor_expansions[], type_expansions[];

// types.c: integers lose their signedness, and the vectors in memrefs become further dimensions.
bool simplify_types(Verifier *v, Op *module);
// parallel.c: the loops around each atomic update become sequential.
bool serialize_atomics(Verifier *v, Op *module);

// Forms

// `%a, %b : T`, with `count` results of that type.
bool parse_uniform(Parser *p, OpDraft *op, int count);
// `%x : T to U`
bool parse_one_to_one(Parser *p, OpDraft *op);
// `%a, %b : (T, U) -> V`
bool parse_functional(Parser *p, OpDraft *op);
// `[1, 2]`, as the attribute `name`.
bool parse_ints_as(Parser *p, OpDraft *op, const char *name);

// Checks

static inline const Type *operand_type(const Op *op, int index) { return op_operand(op, index)->type; }
static inline const Type *result_type(const Op *op) { return op->results[0].type; }
bool op_is_named(const Op *op, const char *name);
// The op has this many operands and results, and neither regions nor successors.
bool check_counts(Verifier *v, const Op *op, int operands, int results);
// The type is a ranked tensor or memref of numbers.
bool check_array(Verifier *v, const Op *op, const Type *type);
// Reads the attribute `name`: a list of integers, in any of MLIR's three spellings.
bool read_ints(Verifier *v, const Op *op, const char *name, Int64List *ints);
// Reads such a list of different dimensions below `rank`, and sets a bit of `*set` for each.
bool read_dims(Verifier *v, const Op *op, const char *name, int64_t rank, Int64List *dims, uint32_t *set);
// The op's region is one block that takes these arguments, and gives one `result` to an `scf.yield`.
bool check_scalar_body(Verifier *v, const Op *op, const Type *const *arguments, int count, const Type *result);

// Builders

static inline bool replace_by(Op *op, Value *value) { return op_replace(op, &value), true; }
// Moves the ops of a block that yields one value to the builder, and returns that value.
Value *inline_body(Builder *b, Block *body, Value *const *arguments);
// Copies the op's body, which `check_scalar_body` has accepted, and returns the value that the copy yields.
Value *build_body_copy(Builder *b, Arena *scratch, const Op *op, Value *const *arguments);
// These four take tensors and memrefs alike. `build_write` returns the array that holds the new element.
Value *build_extent(Builder *b, Value *array, int dim);
void build_extents(Builder *b, Value *array, Value **sizes);
Value *build_read(Builder *b, Value *array, Value *const *indices);
Value *build_write(Builder *b, Value *element, Value *array, Value *const *indices);
// `memref.alloc` or `tensor.empty`, from a size for every dimension.
Value *build_array(Builder *b, const Type *type, Value *const *sizes);
// A `memref.alloca` of one dimension.
Value *build_stack_array(Builder *b, const Type *element, int64_t count);
// Builds a run-time check that the two dimensions have the same size.
void build_extent_check(Builder *b, const Op *op, Value *array, int dim, Value *model, int model_dim);
// `affine.apply`, `affine.max` or `affine.min`.
Value *build_applied(Builder *b, OpKind kind, const AffineMap *map, Value *const *operands);
// Gives the `rank` indices of an access. They are its operands from `first` on, through `map` if that is not null.
bool build_subscripts(Verifier *v, Builder *b, const Op *op, int first, const AffineMap *map, int rank,
                      Value **indices);
// Begins a `linalg.generic` as `build_generic_begin` does, and also sets the iterator types that the verifier needs.
Op *build_nest_begin(Builder *b, Value *const *operands, int count, const AffineMap *const *maps);
// Reads a vector from the last dimensions of a memref, or writes one. A lane outside the memref is a fault.
Value *build_block_load(Builder *b, const Type *vector, Value *memref, Value *const *indices);
void build_block_store(Builder *b, Value *vector, Value *memref, Value *const *indices);

// Loops and updates

// A nest of `scf.for` under construction. The array `carried` always holds the current values of what the nest carries:
//   ForNest loops = {.carried = &sum, .carried_count = 1};
//   for_nest_begin(b, &loops, sizes, rank);      `sum` was the init, and is now the innermost loop's argument
//   sum = build_binary(b, OP_ADDF, sum, x);
//   for_nest_end(b, &loops);                     `sum` was yielded, and is now the outermost loop's result
typedef struct {
  int rank, carried_count;
  Value **carried;
  Value *indices[MAX_LOOPS];
} ForNest;
// Adds one loop inside the others.
void for_nest_add(Builder *b, ForNest *loops, Value *lower, Value *upper, Value *step);
// Adds a loop from 0 up to each size.
void for_nest_begin(Builder *b, ForNest *loops, Value *const *sizes, int count);
void for_nest_end(Builder *b, ForNest *loops);

// Finds the op that a kind of `memref.atomic_rmw` or `affine.parallel` combines with, such as `arith.maxsi` for `maxs`.
// `kind` is a name or a number. `assign` combines with no op, and gives OP_UNREGISTERED.
bool read_update_kind(Verifier *v, const Op *op, const Attr *kind, const Type *type, OpKind *combiner);
static inline Value *build_update(Builder *b, OpKind combiner, Value *old, Value *value) {
  return combiner ? build_binary(b, combiner, old, value) : value;
}
