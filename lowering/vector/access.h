// The accesses of vectorised code: what an op reads or writes, whether two ops may overlap, and builders for the real
// vector accesses.
//
// Between vectorising and `lower_transfers`, every access of a vectorised loop is a *transfer*: a
// `vector.transfer_read` or `vector.transfer_write` in a form that never leaves these passes. Lane l accesses the
// element at `indices + l · steps`; along a dimension whose index is a vector, it uses that vector's lane l. A last
// operand may mask the transfer. A read leaves the inactive lanes undefined, and the indices that all lanes share are
// always valid.
//
// A *clipped* read instead has a last operand that it gives for each element outside the array. Its lanes run along the
// last dimension, whose stride is 1, and any indices are valid.
#pragma once

#include "lowering/vector/steps.h"
#include "sair/support/support.h"

#define TRANSFER_STEPS "sair.steps"
#define TRANSFER_CLIPPED "sair.clipped"

typedef struct {
  Op *op;
  Value *memref; // Null if the op may access any.
  bool reads, writes;
  const Type *type;        // Of the value that is loaded or stored; null unless it is a plain access to numbers.
  const int64_t *steps;    // For each dimension, if there is a type.
  Value *mask;             // May be null.
  Value *fill;             // Null unless it is clipped.
  const Linear *at;        // The indices of the first lane; null if the elements do not follow from them and `steps`.
  ArrayReference elements; // The elements of all lanes, if `at` is set.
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

// `op` READS or WRITES.
MemoryAccess access_of(Arena *arena, Op *op);
// The accesses of all such ops inside `root`, in order.
AccessList accesses_inside(Arena *arena, const Op *root);
static inline int access_rank(const MemoryAccess *access) { return (int)access->memref->type->rank; }
static inline int access_lanes(const MemoryAccess *access) { return (int)type_element_count(access->type); }
// Sets `indices` to the element of one lane. A mask must be a prefix, and a lane beyond it gets the last active lane's
// element.
void build_lane_indices(Builder *b, const MemoryAccess *access, int lane, Value **indices);

// Whether two memrefs may share an element. Null stands for any.
bool memrefs_may_alias(Value *a, Value *b);
bool accesses_may_overlap(const MemoryAccess *a, const MemoryAccess *b);
// Whether the two have the same elements in the same lanes, and the same fill. Their masks may differ.
bool accesses_coincide(const MemoryAccess *a, const MemoryAccess *b);
// Whether even its inactive lanes stay inside the memref along this dimension.
bool access_fits(const MemoryAccess *access, int dim);
// The same along all dimensions in which the lanes differ.
bool access_lanes_fit(const MemoryAccess *access);
// Whether it accesses stack memory that no other thread sees.
bool access_is_private(const MemoryAccess *access);

// Addresses

// Up to this many elements apart, lanes are best moved by whole vectors and shuffles.
enum { MAX_SHUFFLED_DISTANCE = 4 };

// A memref as one flat run of elements, for lanes that do not simply follow its last dimension.
typedef struct {
  Value *memref, *size; // Of one dimension, with stride 1.
  Value *strides[MAX_RANK];
  Value *start; // The sum of the scalar indices times their strides.
} FlatView;

// A memref and indices into it. A vector may start there if its last dimension has stride 1.
typedef struct {
  Value *memref;
  Value *indices[MAX_RANK];
} VectorAddress;

VectorAddress address_of(const MemoryAccess *access);
// The address `distance` elements further along the last dimension.
VectorAddress build_moved(Builder *b, const VectorAddress *address, Value *distance);
// A masked load or store, a gather or a scatter. `tail` has the operands after the indices, and may end early in null.
Op *build_vector_access(Builder *b, OpKind kind, const VectorAddress *address, Value *const tail[3]);
Value *build_vector_load(Builder *b, const VectorAddress *address, const Type *type);
Op *build_vector_store(Builder *b, Value *vector, const VectorAddress *address);

FlatView build_flat_at(Builder *b, const VectorAddress *address);
FlatView build_flat(Builder *b, const MemoryAccess *access);
// How many elements lie from one lane to the next, or DYNAMIC.
int64_t lane_distance(const MemoryAccess *access);

// Loads and stores of some of the lanes

static inline bool has_masked_loads(const Machine *machine, const Type *element) {
  return machine->has_mask_registers || (machine->has_masked_loads && element->bits >= 32);
}
// Whether `build_load_of_lanes` is the way to load a part of a vector from this memref.
bool loads_past_lanes(const Machine *machine, const Value *memref);

Value *build_masked_load(Builder *b, const VectorAddress *address, Value *mask, Value *fill);
// Loads the lanes from `from`, which is not negative, to before `to`. The others are undefined.
Value *build_load_of_lanes(Builder *b, const VectorAddress *address, const Type *type, Value *from, Value *to);
// Stores the first `count` lanes in pieces that halve. Even where AVX has a masked store, AMD's takes a dozen cycles.
void build_store_in_pieces(Builder *b, Value *vector, const VectorAddress *address, Value *count);

// clipping.c

// On a branch that guards a load by its array's bounds, with a bit for each dimension that it tests.
#define MARK_CLIPS "sair.clips"

// The load of a branch with that mark; null for any other op.
static inline Op *clipped_load(const Op *op) { return op_attr(op, MARK_CLIPS) ? if_then(op)->first : NULL; }
static inline bool clips_dim(const Op *branch, int dim) { return op_int_attr(branch, MARK_CLIPS, 0) >> dim & 1; }
static inline Value *clipped_fill(const Op *branch) { return block_yielded(if_else(branch), 0); }

// The real access for a clipped read of consecutive lanes.
Value *lower_clipped_read(Builder *b, const Machine *machine, const MemoryAccess *read);
