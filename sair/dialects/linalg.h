// Destination-style ops, and the linalg ops among them.
#pragma once

#include "sair/ir/ir.h"

// Destination style: an op that says where its result goes. Its operands start with its inputs, then its inits.
//   %r = linalg.add ins(%a, %b : …) outs(%init : tensor<4xf32>)
// A memref init is updated in place. A tensor init never changes: the result that is tied to it is a new tensor, the
// init with the op's writes applied.

// True of the linalg ops, of insertions of elements, slices and vectors, of packing, and of
// `materialize_in_destination`.
bool op_has_destination(const Op *op);
// The operands that are inits. Those before them are the inputs.
Segment destination_inits(const Op *op);
static inline int destination_input_count(const Op *op) { return destination_inits(op).first; }
static inline Value *destination_init(const Op *op, int index) {
  return op_operand(op, destination_input_count(op) + index);
}
// An op's inits are all tensors or all memrefs, so result N is tied to init N.
static inline Value *tied_init(const Value *result) { return destination_init(result->op, result->index); }

// Every linalg op, seen as the `linalg.generic` that it stands for: a nest of loops, a map from the loops to the
// elements of each operand, and a body. `iterator_types` is only a promise of the author's, so nothing reads it.
//   linalg.matvec ins(%A, %x) outs(%y)      has two loops, and the maps (m, k), (k) and (m)

static inline bool op_is_linalg(const Op *op) { return op->kind >= OP_LINALG_GENERIC && op->kind < OP_LINALG_SOFTMAX; }

typedef struct {
  Op *op;
  int loop_count, input_count;
  const AffineMap *const *maps; // One for each operand.
} Linalg;

// The attributes of `op` must have been verified.
Linalg linalg_of(Context *context, const Op *op);
int linalg_loop_count(Context *context, const Op *op);

// The body's argument for an operand. Null for the init of a `linalg.map`, if its body takes only the inputs.
static inline Value *linalg_argument(const Op *op, int operand) {
  return operand < op_body(op)->arguments.count ? block_argument(op_body(op), operand) : NULL;
}
static inline bool linalg_reads(const Op *op, int operand) {
  return linalg_argument(op, operand) && linalg_argument(op, operand)->first_use;
}
static inline Value *linalg_yielded(const Op *op, int init) { return op_operand(op_body(op)->last, init); }
// The loop that a `linalg.index` counts.
static inline int linalg_index_loop(const Op *index) { return (int)op_int_attr(index, "dim", 0); }
// The nearest linalg op around `op` whose values it can see, or null.
Op *linalg_enclosing(const Op *op);

typedef struct {
  int operand, dim;
} OperandDim;
// The first dimension that `loop` indexes by itself, whose size is the loop's extent. `operand` is -1 if there is none.
OperandDim linalg_extent_source(const Linalg *linalg, int loop);

// Whether the op's outcome depends on the operand's elements: the body reads them, or some may stay unwritten.
bool linalg_needs_elements(Context *context, const Op *op, int operand);
// Whether `map` names each element of its operand exactly once.
bool map_is_permutation(const AffineMap *map);
// `(d0, …) -> (d0, …)` with `count` results.
const AffineMap *map_identity(Context *context, int dim_count, int count);
// `(d0, …) -> (…)` with these dimensions as results.
const AffineMap *map_of_dims(Context *context, int dim_count, const int64_t *dims, int count);
