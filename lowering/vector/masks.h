// Loads and stores of some of the lanes of a vector. Most processors have no such instruction for some elements, or a
// slow one, and LLVM would then take a branch for each lane.
#pragma once

#include "lowering/vector/flat.h"

static inline bool has_masked_loads(const Machine *machine, const Type *element) {
  return machine->has_mask_registers || (machine->has_masked_loads && element->bits >= 32);
}
// Whether `build_load_of_lanes` is the way to load a part of a vector from this memref.
bool loads_past_lanes(const Machine *machine, const Value *memref);

Value *build_masked_load(Builder *b, const Address *address, Value *mask, Value *fill);
// The lanes from `from`, which is not negative, to before `to`. The others are undefined.
Value *build_load_of_lanes(Builder *b, const Address *address, const Type *type, Value *from, Value *to);
// Stores the first `count` lanes in pieces that halve. Even where AVX has an instruction, AMD's takes a dozen cycles.
void build_store_in_pieces(Builder *b, Value *vector, const Address *address, Value *count);
