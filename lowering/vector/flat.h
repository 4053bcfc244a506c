// Addresses of vectors. For lanes that do not simply follow the last dimension, a memref is viewed as one flat run.
#pragma once

#include "lowering/vector/access.h"
#include "sair/support/support.h"

// Up to this many elements apart, lanes are best moved by whole vectors and shuffles.
enum { MAX_SHUFFLED_DISTANCE = 4 };

typedef struct {
  Value *memref, *size; // Of one dimension, with stride 1.
  Value *strides[MAX_RANK];
  Value *start; // The sum of the scalar indices times their strides.
} Flat;

// A memref and indices into it. A vector may start there if its last dimension has stride 1.
typedef struct {
  Value *memref;
  Value *indices[MAX_RANK];
} Address;

Address address_of(const MemoryAccess *access);
// So many elements further along the last dimension.
Address build_moved(Builder *b, const Address *address, Value *distance);
// A masked load or store, a gather or a scatter. `tail` has the operands after the indices, and may end early in null.
Op *build_vector_access(Builder *b, OpKind kind, const Address *address, Value *const tail[3]);
Value *build_vector_load(Builder *b, const Address *address, const Type *type);
Op *build_vector_store(Builder *b, Value *vector, const Address *address);

Flat build_flat_at(Builder *b, const Address *address);
Flat build_flat(Builder *b, const MemoryAccess *access);
// How many elements lie from one lane to the next, or DYNAMIC.
int64_t lane_distance(const MemoryAccess *access);
