#include "lowering/vector/masks.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

// The gaps of a strided memref are not ours to read.
bool loads_past_lanes(const Machine *machine, const Value *memref) {
  const Type *type = memref->type;
  return !has_masked_loads(machine, type->element) &&
         (!type->strides || (type->rank == 1 && memref_stride(type, 0) == 1));
}

Value *build_masked_load(Builder *b, const Address *address, Value *mask, Value *fill) {
  return build_vector_access(b, OP_VECTOR_MASKEDLOAD, address, (Value *[3]){mask, fill})->results;
}

static Value *build_load_through_stack(Builder *b, const Flat *flat, const Type *type, Value *from, Value *to) {
  Value *slot = build_alloc(b, OP_ALLOCA, type_memref(b->context, type->element, type->sizes, 1), NULL);
  Value *end = build_binary_int(b, OP_MINSI, to, type->sizes[0]);
  Op *loop = build_for_begin(b, from, end, build_index(b, 1), NULL, 0);
  Value *lane = for_index(loop), *index = build_binary(b, OP_ADDI, flat->start, lane);
  build_store(b, build_load(b, flat->memref, &index), slot, &lane);
  build_for_end(b, loop, NULL);
  return build_vector_load(b, &(Address){slot, {build_index(b, 0)}}, type);
}

// A whole vector may be loaded wherever it lies inside the array, even if it runs on into the next row.
Value *build_load_of_lanes(Builder *b, const Address *address, const Type *type, Value *from, Value *to) {
  Flat flat = build_flat_at(b, address);
  Value *starts = build_binary_int(b, OP_MAXSI, build_binary_int(b, OP_ADDI, flat.size, 1 - type->sizes[0]), 0);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_ULT, flat.start, starts), &type, 1);
  build_else(b, branch, (Value *[]){build_vector_load(b, &(Address){flat.memref, {flat.start}}, type)});
  build_if_end(b, branch, (Value *[]){build_load_through_stack(b, &flat, type, from, to)});
  return branch->results;
}

// Stores `size` lanes if `count` has that bit, and returns the lanes that come next.
static Value *store_piece(Builder *b, Value *vector, const Address *address, Value *count, int size) {
  Value *low = build_lanes(b, vector, vector, 0, size);
  Value *bit = build_binary_int(b, OP_ANDI, count, size);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_NE, bit, build_index(b, 0)), &low->type, 1);
  Address place = build_moved(b, address, build_binary_int(b, OP_ANDI, count, INT64_C(-2) * size));
  build_vector_store(b, low, &place);
  build_else(b, branch, (Value *[]){build_lanes(b, vector, vector, size, size)});
  build_if_end(b, branch, &low);
  return branch->results;
}

void build_store_in_pieces(Builder *b, Value *vector, const Address *address, Value *count) {
  int lanes = lane_count(vector), size = 1;
  Value *is_whole =
      value_max(count) < lanes ? build_bool(b, false) : build_compare(b, CMPI_SGE, count, build_index(b, lanes));
  Op *branch = build_if_begin(b, is_whole, NULL, 0);
  build_vector_store(b, vector, address);
  build_else(b, branch, NULL);
  if (!value_is_nonnegative(count)) count = build_binary_int(b, OP_MAXSI, count, 0);
  while (2 * size < lanes) size *= 2;
  for (; size && lanes > 1; size /= 2) vector = store_piece(b, vector, address, count, size);
  build_if_end(b, branch, NULL);
}
