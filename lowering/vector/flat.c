#include "lowering/vector/flat.h"

Address address_of(const MemoryAccess *access) {
  Address address = {.memref = access->memref};
  for (int dim = 0; dim < access_rank(access); dim++) address.indices[dim] = access_index(access->op, dim);
  return address;
}

Address build_moved(Builder *b, const Address *address, Value *distance) {
  Address moved = *address;
  Value **last = &moved.indices[address->memref->type->rank - 1];
  *last = build_binary(b, OP_ADDI, *last, distance);
  return moved;
}

// Returns how many it has added.
static int add_operands(const Address *address, Value **operands) {
  operands[0] = address->memref;
  for (int dim = 0; dim < address->memref->type->rank; dim++) operands[1 + dim] = address->indices[dim];
  return 1 + (int)address->memref->type->rank;
}

Op *build_vector_access(Builder *b, OpKind kind, const Address *address, Value *const tail[3]) {
  Value *operands[MAX_RANK + 4];
  int count = add_operands(address, operands);
  for (int i = 0; i < 3 && tail[i]; i++) operands[count++] = tail[i];
  return build_simple(b, kind, operands, count, op_infos[kind].traits & READS ? operands[count - 1]->type : NULL);
}

Value *build_vector_load(Builder *b, const Address *address, const Type *type) {
  Value *operands[MAX_RANK + 1];
  return build_simple(b, OP_VECTOR_LOAD, operands, add_operands(address, operands), type)->results;
}

Op *build_vector_store(Builder *b, Value *vector, const Address *address) {
  Value *operands[MAX_RANK + 2] = {vector};
  return build_simple(b, OP_VECTOR_STORE, operands, 1 + add_operands(address, operands + 1), NULL);
}

static Value *build_flat_view(Builder *b, const Op *metadata, Value *size) {
  Context *context = b->context;
  const int64_t dynamic = DYNAMIC, one = 1;
  const Type *type = type_strided_memref(context, metadata->results[0].type->element, &dynamic, 1, &one, DYNAMIC);
  Op *view =
      build_simple(b, OP_REINTERPRET_CAST, (Value *[]){metadata->results, op_result(metadata, 1), size}, 3, type);
  op_set_segments(context, view, (int64_t[]){1, 1, 1, 0}, 4);
  op_set_attr(context, view, "static_offsets", attr_ints(context, type_integer(context, 64), &dynamic, 1));
  op_set_attr(context, view, "static_sizes", attr_ints(context, type_integer(context, 64), &dynamic, 1));
  op_set_attr(context, view, "static_strides", attr_ints(context, type_integer(context, 64), &one, 1));
  view->is_in_bounds = true;
  return view->results;
}

static Flat flatten(Builder *b, Value *memref) {
  int rank = (int)memref->type->rank;
  if (rank == 1 && memref_stride(memref->type, 0) == 1) {
    Value *size = build_dim(b, memref, 0);
    return (Flat){memref, size, {build_index(b, 1)}, NULL};
  }
  const Op *metadata = build_strided_metadata(b, memref);
  Flat flat = {0};
  Value *size = build_index(b, 1);
  for (int dim = 0; dim < rank; dim++) {
    int64_t stride = memref_stride(memref->type, dim);
    flat.strides[dim] = stride == DYNAMIC ? op_result(metadata, 2 + rank + dim) : build_index(b, stride);
    Value *last = build_binary_int(b, OP_ADDI, op_result(metadata, 2 + dim), -1);
    size = build_binary(b, OP_ADDI, size, build_binary(b, OP_MULI, last, flat.strides[dim]));
  }
  flat.size = build_binary_int(b, OP_MAXSI, size, 0);
  flat.memref = build_flat_view(b, metadata, flat.size);
  return flat;
}

Flat build_flat_at(Builder *b, const Address *address) {
  Flat flat = flatten(b, address->memref);
  flat.start = build_index(b, 0);
  for (int dim = 0; dim < address->memref->type->rank; dim++) {
    Value *index = address->indices[dim];
    if (index->type->kind == TYPE_INDEX)
      flat.start = build_binary(b, OP_ADDI, flat.start, build_binary(b, OP_MULI, index, flat.strides[dim]));
  }
  return flat;
}

Flat build_flat(Builder *b, const MemoryAccess *access) {
  Address address = address_of(access);
  return build_flat_at(b, &address);
}

int64_t lane_distance(const MemoryAccess *access) {
  if (!access->at || access->type->element->bits == 1) return DYNAMIC; // In a vector, booleans would be packed.
  int64_t distance = 0, part;
  for (int dim = 0; dim < access_rank(access); dim++) {
    int64_t stride = access->steps[dim] ? memref_stride(access->memref->type, dim) : 0;
    if (stride == DYNAMIC || __builtin_mul_overflow(stride, access->steps[dim], &part) ||
        __builtin_add_overflow(distance, part, &distance))
      return DYNAMIC;
  }
  return distance;
}
