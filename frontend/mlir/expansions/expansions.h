// What the expansions share. Each op in this folder is short for a few of ours, or for none. It is read as an
// unregistered op, checked as far as replacing it needs, and replaced once the whole file is read, inner ops first.
// No later stage knows of it.
#pragma once

#include "frontend/mlir/syntax/syntax.h"
#include "sair/dialects/dialects.h"

// Forms.
// `%a, %b : T`, with `count` results of that type.
bool parse_uniform(Parser *p, Draft *op, int count);
// `%x : T to U`
bool parse_one_to_one(Parser *p, Draft *op);
// `%a, %b : (T, U) -> V`
bool parse_functional(Parser *p, Draft *op);
// `[1, 2]`, as the attribute `name`.
bool parse_ints_as(Parser *p, Draft *op, const char *name);

// Checks.
static inline const Type *operand_type(const Op *op, int index) { return op_operand(op, index)->type; }
static inline const Type *result_type(const Op *op) { return op->results[0].type; }
bool op_is_named(const Op *op, const char *name);
// It has these counts, and neither regions nor successors.
bool check_counts(Verifier *v, const Op *op, int operands, int results);
// A ranked tensor or memref of numbers.
bool check_array(Verifier *v, const Op *op, const Type *type);
// The attribute is a list of integers, in any of MLIR's three spellings.
bool read_ints(Verifier *v, const Op *op, const char *name, Int64List *ints);
// The same, for different dimensions below `rank`. Sets a bit of `*set` for each.
bool read_dims(Verifier *v, const Op *op, const char *name, int64_t rank, Int64List *dims, uint32_t *set);
// The op's region is one block that takes these arguments, and gives one `result` to an `scf.yield`.
bool check_scalar_body(Verifier *v, const Op *op, const Type *const *arguments, int count, const Type *result);

// Builders.
static inline bool replace_by(Op *op, Value *value) { return op_replace(op, &value), true; }
// A copy of the region that `check_scalar_body` has passed. Returns what it gives.
Value *build_body_copy(Builder *b, Arena *scratch, const Op *op, Value *const *arguments);
// These take tensors and memrefs alike. A write returns the array that holds the element.
Value *build_extent(Builder *b, Value *array, int dim);
void build_extents(Builder *b, Value *array, Value **sizes);
Value *build_read(Builder *b, Value *array, Value *const *indices);
Value *build_write(Builder *b, Value *element, Value *array, Value *const *indices);
// `memref.alloc` or `tensor.empty`, from a size for every dimension.
Value *build_array(Builder *b, const Type *type, Value *const *sizes);
// A `memref.alloca` of one dimension.
Value *build_stack_array(Builder *b, const Type *element, int64_t count);
// A fault unless the two dimensions have one size.
void build_extent_check(Builder *b, const Op *op, Value *array, int dim, Value *model, int model_dim);
// `affine.apply`, `affine.max` or `affine.min`.
Value *build_applied(Builder *b, OpKind kind, const AffineMap *map, Value *const *operands);
// The `rank` indices of an access: its operands from `first` on, or what `map`, if it is not null, makes of them.
bool build_subscripts(Verifier *v, Builder *b, const Op *op, int first, const AffineMap *map, int rank,
                      Value **indices);
// `build_generic_begin`, for an op that can be printed and verified.
Op *build_nest_begin(Builder *b, Value *const *operands, int count, const AffineMap *const *maps);
// Reads a vector from the last dimensions of a memref, or writes one. A lane outside the memref is a fault.
Value *build_block_load(Builder *b, const Type *vector, Value *memref, Value *const *indices);
void build_block_store(Builder *b, Value *vector, Value *memref, Value *const *indices);

// Plain loops inside one another. `carried` names the values that they carry: after `begin` as the body finds them,
// before `end` as it leaves them, and after `end` as the nest does.
typedef struct {
  int rank, carried_count;
  Value **carried;
  Value *indices[MAX_LOOPS];
} Loops;
void loops_add(Builder *b, Loops *loops, Value *lower, Value *upper, Value *step);
// Adds a loop from 0 up to each size.
void loops_begin(Builder *b, Loops *loops, Value *const *sizes, int count);
void loops_end(Builder *b, Loops *loops);

// The op behind `addf`, `maxs` and the other kinds of `memref.atomic_rmw` and `affine.parallel`. The attribute is the
// kind's name or its number. `assign` has none, and gives OP_UNREGISTERED.
bool read_update_kind(Verifier *v, const Op *op, const Attr *kind, const Type *type, OpKind *combiner);
static inline Value *build_update(Builder *b, OpKind combiner, Value *old, Value *value) {
  return combiner ? build_binary(b, combiner, old, value) : value;
}

// Checks an `scf.parallel` or an `scf.forall`, and replaces it by plain loops.
bool serialize_loop(Verifier *v, Op *loop);
bool expand_attention(Verifier *v, Op *op);

// Steps over the whole module.
// Before the expansions: integers lose their signedness, and the vectors in memrefs become further dimensions.
bool simplify_types(Verifier *v, Op *module);
// After them: the loops around an atomic update run in order.
bool serialize_atomics(Verifier *v, Op *module);
