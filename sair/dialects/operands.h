// Names for the operands of the standard ops. Passes use these, never a position.
#pragma once

#include "sair/ir/ir.h"

// Defines `name(op)`, the operand's value, and `name_use(op)`, the use itself, which a rewrite gives to `use_set`:
//   use_set(for_upper_use(loop), build_binary(b, OP_MINSI, for_upper(loop), limit));
#define NAMED_OPERAND(name, position)                                             \
  static inline Use *name##_use(const Op *op) { return &op->operands[position]; } \
  static inline Value *name(const Op *op) { return name##_use(op)->value; }

// What an op converts, views, measures, copies or takes apart: the operand of a unary op, of a cast or of
// `sair.from_scalar`; the array of a `dim`, a view, a reshape, a pad or an extraction; the part that an insertion or a
// copy writes.
NAMED_OPERAND(op_source, 0)
// Where a copy, an insertion, `tensor.pack` or `tensor.unpack` puts its source.
NAMED_OPERAND(op_destination, 1)

// The two sides of a binary op, a comparison or a `vector.shuffle`, and the two factors of `math.fma`.
NAMED_OPERAND(op_lhs, 0)
NAMED_OPERAND(op_rhs, 1)
NAMED_OPERAND(fma_addend, 2)
// The side of a binary op that is not `side`; the left one if neither is.
static inline Value *op_other_side(const Op *op, const Value *side) {
  return op_lhs(op) == side ? op_rhs(op) : op_lhs(op);
}

NAMED_OPERAND(select_condition, 0)
NAMED_OPERAND(select_true, 1)
NAMED_OPERAND(select_false, 2)
static inline Value *select_arm(const Op *select, bool condition) {
  return condition ? select_true(select) : select_false(select);
}

// Control flow

NAMED_OPERAND(assert_condition, 0)
NAMED_OPERAND(if_condition, 0)
// Of the terminators `cf.cond_br` and `scf.condition`.
NAMED_OPERAND(branch_condition, 0)

// What the terminator of `block` yields or returns.
static inline Use *block_yielded_use(const Block *block, int index) { return &block->last->operands[index]; }
static inline Value *block_yielded(const Block *block, int index) { return block_yielded_use(block, index)->value; }

NAMED_OPERAND(for_lower, 0)
NAMED_OPERAND(for_upper, 1)
NAMED_OPERAND(for_step, 2)
static inline Use *for_init_use(const Op *loop, int index) { return &loop->operands[3 + index]; }
static inline Value *for_init(const Op *loop, int index) { return for_init_use(loop, index)->value; }
static inline Value **for_inits(Arena *arena, const Op *loop) { return op_operand_values(arena, loop, 3); }
static inline Value *for_yielded(const Op *loop, int index) { return block_yielded(op_body(loop), index); }
// The arguments of the body of a loop that starts at `index`: that index, then the inits.
static inline Value **for_first_arguments(Arena *arena, const Op *loop, Value *index) {
  Value **arguments = op_operand_values(arena, loop, 2);
  arguments[0] = index;
  return arguments;
}

// The first region of an `scf.while` ends in an `scf.condition`, which forwards values to the body or the results.
static inline Value *while_condition(const Op *loop) { return branch_condition(op_body(loop)->last); }
static inline Use *while_forwarded_use(const Op *loop, int index) {
  return block_yielded_use(op_body(loop), 1 + index);
}
static inline Value *while_forwarded(const Op *loop, int index) { return while_forwarded_use(loop, index)->value; }

// Arrays

// The dimension that `memref.dim`, `tensor.dim` or a query of `gml_st` asks for.
NAMED_OPERAND(dim_index, 1)
NAMED_OPERAND(dealloc_memref, 0)
// The array of sizes that a `reshape` takes.
NAMED_OPERAND(reshape_shape, 1)
NAMED_OPERAND(byte_view_shift, 1)
NAMED_OPERAND(pack_padding, 2)
// The tile or point that `gml_st.materialize` takes of its source.
NAMED_OPERAND(materialize_set, 1)
// How many lanes a `vector.create_mask` of one dimension sets.
NAMED_OPERAND(create_mask_count, 0)

// An access is a load, a store or a prefetch of the `memref`, `vector` or `affine` dialect, or `tensor.extract` or
// `tensor.insert`. Its array is followed by its indices. Plain stores have their value first; masked ones have it last.
static inline int access_memref_position(const Op *access) {
  OpKind kind = access->kind;
  return kind == OP_STORE || kind == OP_VECTOR_STORE || kind == OP_VECTOR_TRANSFER_WRITE || kind == OP_AFFINE_STORE ||
         kind == OP_TENSOR_INSERT;
}
NAMED_OPERAND(access_memref, access_memref_position(op))
NAMED_OPERAND(store_value, access_memref_position(op) ? 0 : op->operand_count - 1)
static inline Use *access_index_use(const Op *access, int dim) { return access_memref_use(access) + 1 + dim; }
static inline Value *access_index(const Op *access, int dim) { return access_index_use(access, dim)->value; }
static inline Value **access_index_values(Arena *arena, const Op *access) {
  return op_operand_values(arena, access, access_memref_position(access) + 1);
}
