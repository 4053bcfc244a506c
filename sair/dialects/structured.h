// Names for the parts of `tensor`, `scf.forall`, `gml_st` and `affine` ops, and builders for structured ops.
#pragma once

#include "sair/dialects/builder.h"
#include "sair/dialects/linalg.h"

// `tensor.pad` adds `low` elements before its source and `high` after it, in each dimension.
typedef struct {
  Mixed low[MAX_RANK], high[MAX_RANK];
} Padding;
Padding pad_amounts(const Op *pad);

// `tensor.pack` cuts dimension `dims[k]` of a plain tensor into tiles of `sizes[k]`; `tensor.unpack` undoes that.
// Packed dimension N counts the tiles, or the elements, of plain dimension `outer[N]`; dimension `rank + k` runs along
// tile k. Operand 0 is the source, and 1 the init.
typedef struct {
  int rank, tile_count;
  int64_t outer[MAX_RANK];
  const int64_t *dims;
  Mixed sizes[MAX_RANK];
  Value *padding; // Fills up the last tiles. May be null.
} Packing;
Packing op_packing(const Op *op);

// The loops of `scf.forall`, `gml_st.parallel` and `gml_st.for`. The body takes an index for each loop, then an
// argument for each of the operands `outs`, which `gml_st.parallel` lacks.
typedef struct {
  int rank;
  Mixed lower[MAX_RANK], upper[MAX_RANK], step[MAX_RANK];
  Segment outs;
} LoopNest;
LoopNest op_loop_nest(const Op *op);
// The block of the `tensor.parallel_insert_slice` ops. It has no terminator.
static inline Block *forall_inserts(const Op *forall) { return op_body(op_body(forall)->last); }

// What `gml_st.set_yield` does for one result of its loop.
typedef struct {
  Value *source, *destination, *set;
} SetUpdate;
static inline SetUpdate set_yield_update(const Op *yield, int index) {
  int count = yield->operand_count / 3;
  return (SetUpdate){op_operand(yield, index), op_operand(yield, count + index), op_operand(yield, 2 * count + index)};
}

// What `gml_st.materialize` gives: the array's element for a point, and else an array with the tile's sizes.
const Type *materialized_type(Context *context, const Type *array, const Type *set);

// An affine map, with the operands of an op from `first` on as its dimensions and then its symbols.
typedef struct {
  const AffineMap *map;
  const Op *op;
  int first;
} AppliedMap;
// The operand that a dimension or symbol stands for.
static inline Value *applied_operand(AppliedMap applied, const AffineExpr *leaf) {
  return op_operand(applied.op,
                    applied.first + (leaf->kind == AFFINE_SYMBOL ? applied.map->dim_count : 0) + (int)leaf->value);
}
// The map of `affine.apply`, `min`, `max`, `load` or `store`, or the constraints of `affine.if`.
AppliedMap op_applied_map(const Op *op);
// An `affine.for` runs from the greatest result of the first to the least of the second.
AppliedMap affine_for_lower(const Op *loop);
AppliedMap affine_for_upper(const Op *loop);
static inline int64_t affine_for_step(const Op *loop) { return op_int_attr(loop, "step", 1); }
static inline Segment affine_for_inits(const Op *loop) { return op_segment(loop, 2); }
// A constraint holds if it is zero, for an equality, and otherwise if it is not negative.
static inline bool affine_if_is_equality(const Op *branch, int constraint) {
  return (uint64_t)op_attr(branch, "condition")->integer >> constraint & 1;
}

// Builders for the `memref`, `tensor` and `linalg` ops that both the front end and the lowering make.

// The product of the sizes of a memref, which may be unranked.
Value *build_element_count(Builder *b, Value *memref);
// Merges dimensions of a row-major memref. Bit N of `joined` is set if dimension N becomes one with the next.
Value *build_collapse_shape(Builder *b, Value *memref, uint32_t joined);

Value *build_tensor_extract(Builder *b, Value *tensor, Value *const *indices);
Value *build_tensor_insert(Builder *b, Value *element, Value *tensor, Value *const *indices);

// A `linalg.generic` whose last operand is its one init, and whose faults speak of `name`. A null `maps` means the
// identity. `begin` moves the builder into the body; `end` returns the result, or the init if that is a memref.
Op *build_generic_begin(Builder *b, const char *name, Value *const *operands, int count, const AffineMap *const *maps);
Value *build_generic_end(Builder *b, Op *generic, Value *element);
// The index of a loop of the `linalg` op around the builder.
Value *build_linalg_index(Builder *b, int loop);
