// What an op reads or writes, and whether two ops may meet.
//
// Between vectorising and `lower_transfers`, every access of a vectorised loop is a *transfer*: a
// `vector.transfer_read` or `vector.transfer_write` in a form that never leaves these passes. Lane l touches the
// element at `indices + l · steps`, or, along a dimension whose index is a vector, at that vector's lane l. A last
// operand may mask it. Reading leaves the inactive lanes undefined, and the indices that all lanes share are always
// valid. A *clipped* read instead has a last operand that it gives for each element outside the array. Its lanes run
// along the last dimension, whose stride is 1, and any indices are valid.
#pragma once

#include "lowering/vector/steps.h"
#include "sair/index/index.h"

#define TRANSFER_STEPS "sair.steps"
#define TRANSFER_CLIPPED "sair.clipped"

typedef struct {
  Op *op;
  Value *memref; // Null if the op may touch any.
  bool reads, writes;
  const Type *type;     // Of the value that is loaded or stored; null unless it is a plain access to numbers.
  const int64_t *steps; // For each dimension, if there is a type.
  Value *mask;          // May be null.
  Value *fill;          // Null unless it is clipped.
  const Linear *at;     // The indices of the first lane; null if the elements do not follow from them and `steps`.
  Reference elements;   // Those of all lanes, if `at` is set.
} MemoryAccess;

typedef VEC(MemoryAccess) AccessList;

Value *build_transfer_read(Builder *b, const Type *type, Value *memref, Value *const *indices, const int64_t *steps,
                           Value *mask);
void build_transfer_write(Builder *b, Value *value, Value *memref, Value *const *indices, const int64_t *steps,
                          Value *mask);
Value *build_clipped_read(Builder *b, const Type *type, Value *memref, Value *const *indices, int64_t step,
                          Value *fill);
bool is_transfer(const Op *op);
// A load, a store or a transfer.
bool is_plain_access(const Op *op);
OpList transfers_inside(Arena *arena, const Op *root);

// Of an op that READS or WRITES.
MemoryAccess access_of(Arena *arena, Op *op);
// Those of all such ops inside `root`, in order.
AccessList accesses_inside(Arena *arena, const Op *root);
static inline int access_rank(const MemoryAccess *access) { return (int)access->memref->type->rank; }
static inline int access_lanes(const MemoryAccess *access) { return (int)type_element_count(access->type); }
Value **access_indices(Arena *arena, const MemoryAccess *access);
// Sets `indices` to the element that one lane touches. Beyond a mask, which must be a prefix, that is the last lane's.
void build_lane_indices(Builder *b, const MemoryAccess *access, int lane, Value **indices);

// Whether two memrefs may share an element. Null stands for any.
bool memrefs_may_alias(Value *a, Value *b);
bool accesses_may_overlap(const MemoryAccess *a, const MemoryAccess *b);
// Whether the two touch the same elements in the same lanes and have the same fill, masks apart.
bool accesses_coincide(const MemoryAccess *a, const MemoryAccess *b);
// Whether even its inactive lanes stay inside the memref along this dimension.
bool access_fits(const MemoryAccess *access, int dim);
// The same along all dimensions in which the lanes differ.
bool access_lanes_fit(const MemoryAccess *access);
// Whether it touches stack memory that no other thread sees.
bool access_is_private(const MemoryAccess *access);
