// Describes loads, stores and transfers alike, so that the steps can compare them; and builds the real vector accesses.
//   transfer_read A[%i, %j + 1] steps [0, 1] : vector<8xf32>      has the elements A[i, j + 1] to A[i, j + 8]
#include "lowering/vector/access.h"

static Op *build_transfer(Builder *b, Value *stored, const Type *loaded, Value *memref, Value *const *indices,
                          const int64_t *steps, Value *mask) {
  int rank = (int)memref->type->rank, count = 0;
  Value *operands[MAX_RANK + 3];
  if (stored) operands[count++] = stored;
  operands[count++] = memref;
  for (int dim = 0; dim < rank; dim++) operands[count++] = indices[dim];
  if (mask) operands[count++] = mask;
  Op *op = build_simple(b, stored ? OP_VECTOR_TRANSFER_WRITE : OP_VECTOR_TRANSFER_READ, operands, count, loaded);
  op_set_attr(b->context, op, TRANSFER_STEPS, attr_ints(b->context, type_integer(b->context, 64), steps, rank));
  return op;
}

Value *build_transfer_read(Builder *b, const Type *type, Value *memref, Value *const *indices, const int64_t *steps,
                           Value *mask) {
  return build_transfer(b, NULL, type, memref, indices, steps, mask)->results;
}

void build_transfer_write(Builder *b, Value *value, Value *memref, Value *const *indices, const int64_t *steps,
                          Value *mask) {
  build_transfer(b, value, NULL, memref, indices, steps, mask);
}

Value *build_clipped_read(Builder *b, const Type *type, Value *memref, Value *const *indices, int64_t step,
                          Value *fill) {
  int64_t steps[MAX_RANK] = {0};
  steps[memref->type->rank - 1] = step;
  Op *read = build_transfer(b, NULL, type, memref, indices, steps, fill);
  op_set_attr(b->context, read, TRANSFER_CLIPPED, attr_unit(b->context));
  return read->results;
}

bool is_transfer(const Op *op) { return op_attr(op, TRANSFER_STEPS); }

bool is_plain_access(const Op *op) { return op->kind == OP_LOAD || op->kind == OP_STORE || is_transfer(op); }

OpList transfers_inside(Arena *arena, const Op *root) {
  OpList transfers = {0};
  WALK_OPS (op, root)
    if (is_transfer(op)) VEC_PUSH(arena, &transfers, op);
  return transfers;
}

static Value *only_memref_operand(const Op *op) {
  if (op->kind == OP_CALL || op->kind == OP_UNREGISTERED) return NULL;
  Value *memref = NULL;
  for (int i = 0; i < op->operand_count; i++) {
    if (op_operand(op, i)->type->kind != TYPE_MEMREF) continue;
    if (memref) return NULL;
    memref = op_operand(op, i);
  }
  return memref;
}

// Without a step, all lanes may access one element, and then they do not read back what each has stored.
static bool has_a_step(const MemoryAccess *access) {
  for (int dim = 0; dim < access_rank(access); dim++)
    if (access->steps[dim]) return true;
  return false;
}

static void find_elements(Arena *arena, MemoryAccess *access) {
  int rank = access_rank(access);
  if (is_transfer(access->op) && !has_a_step(access)) return;
  for (int dim = 0; dim < rank; dim++)
    if (access_index(access->op, dim)->type->kind == TYPE_VECTOR) return;
  Linear *at = access_subscripts(arena, access->op), *first = at, *last = at;
  for (int dim = 0; dim < rank; dim++) {
    if (!access->steps[dim]) continue;
    Linear **far = access->steps[dim] < 0 ? &first : &last;
    if (*far == at) *far = ARENA_COPY(arena, Linear, at, rank);
    if (!linear_add_constant(&(*far)[dim], access->steps[dim] * (access_lanes(access) - 1))) return;
  }
  access->at = at;
  access->elements = (ArrayReference){&value_space, rank, first, last, access->writes};
}

MemoryAccess access_of(Arena *arena, Op *op) {
  static const int64_t no_steps[MAX_RANK];
  MemoryAccess access = {
      .op = op, .memref = only_memref_operand(op), .reads = op_has(op, READS), .writes = op_has(op, WRITES)};
  if (!is_plain_access(op) || access_memref(op)->type->element->kind == TYPE_MEMREF) return access;
  access.type = access.writes ? store_value(op)->type : op->results[0].type;
  access.steps = is_transfer(op) ? op_attr(op, TRANSFER_STEPS)->ints : no_steps;
  int after_indices = access_memref_position(op) + 1 + access_rank(&access);
  if (after_indices < op->operand_count)
    *(op_attr(op, TRANSFER_CLIPPED) ? &access.fill : &access.mask) = op_operand(op, after_indices);
  find_elements(arena, &access);
  return access;
}

AccessList accesses_inside(Arena *arena, const Op *root) {
  AccessList accesses = {0};
  WALK_OPS (op, root)
    if (op_has(op, READS | WRITES)) VEC_PUSH(arena, &accesses, access_of(arena, op));
  return accesses;
}

void build_lane_indices(Builder *b, const MemoryAccess *access, int lane, Value **indices) {
  Value *place = build_index(b, lane);
  if (access->mask && !access_lanes_fit(access))
    place = build_binary(b, OP_MINSI, build_binary_int(b, OP_ADDI, prefix_length(access->mask), -1), place);
  for (int dim = 0; dim < access_rank(access); dim++) {
    indices[dim] = access_index(access->op, dim);
    if (access->steps[dim])
      indices[dim] = build_binary(b, OP_ADDI, indices[dim], build_binary_int(b, OP_MULI, place, access->steps[dim]));
  }
}

bool memrefs_may_alias(Value *a, Value *b) { return !a || !b || memrefs_may_overlap(a, b); }

bool accesses_may_overlap(const MemoryAccess *a, const MemoryAccess *b) {
  if (a->memref != b->memref || !a->at || !b->at) return memrefs_may_alias(a->memref, b->memref);
  return references_may_overlap(&a->elements, &b->elements) || !memref_is_one_to_one(a->memref);
}

bool accesses_coincide(const MemoryAccess *a, const MemoryAccess *b) {
  if (a->memref != b->memref || !a->at || !b->at || a->type != b->type || a->fill != b->fill) return false;
  for (int dim = 0; dim < access_rank(a); dim++)
    if (a->steps[dim] != b->steps[dim] || !linear_equals(&a->at[dim], &b->at[dim])) return false;
  return true;
}

bool access_fits(const MemoryAccess *access, int dim) {
  int64_t size = access->memref->type->sizes[dim];
  return access->at && size != DYNAMIC && range_is_at_least(&value_space, &access->elements.first[dim], 0) &&
         range_is_at_most(&value_space, &access->elements.last[dim], size - 1);
}

bool access_lanes_fit(const MemoryAccess *access) {
  for (int dim = 0; dim < access_rank(access); dim++)
    if (access->steps[dim] && !access_fits(access, dim)) return false;
  return true;
}

bool access_is_private(const MemoryAccess *access) {
  const Value *root = memref_root(access->memref);
  return value_is(root, OP_ALLOCA) && op_enclosing(root->op, OP_PARALLEL) == op_enclosing(access->op, OP_PARALLEL);
}

// Addresses

VectorAddress address_of(const MemoryAccess *access) {
  VectorAddress address = {.memref = access->memref};
  for (int dim = 0; dim < access_rank(access); dim++) address.indices[dim] = access_index(access->op, dim);
  return address;
}

VectorAddress build_moved(Builder *b, const VectorAddress *address, Value *distance) {
  VectorAddress moved = *address;
  Value **last = &moved.indices[address->memref->type->rank - 1];
  *last = build_binary(b, OP_ADDI, *last, distance);
  return moved;
}

// Stores the memref and the indices in `operands`, and returns their number.
static int add_operands(const VectorAddress *address, Value **operands) {
  operands[0] = address->memref;
  for (int dim = 0; dim < address->memref->type->rank; dim++) operands[1 + dim] = address->indices[dim];
  return 1 + (int)address->memref->type->rank;
}

Op *build_vector_access(Builder *b, OpKind kind, const VectorAddress *address, Value *const tail[3]) {
  Value *operands[MAX_RANK + 4];
  int count = add_operands(address, operands);
  for (int i = 0; i < 3 && tail[i]; i++) operands[count++] = tail[i];
  return build_simple(b, kind, operands, count, op_infos[kind].traits & READS ? operands[count - 1]->type : NULL);
}

Value *build_vector_load(Builder *b, const VectorAddress *address, const Type *type) {
  Value *operands[MAX_RANK + 1];
  return build_simple(b, OP_VECTOR_LOAD, operands, add_operands(address, operands), type)->results;
}

Op *build_vector_store(Builder *b, Value *vector, const VectorAddress *address) {
  Value *operands[MAX_RANK + 2] = {vector};
  return build_simple(b, OP_VECTOR_STORE, operands, 1 + add_operands(address, operands + 1), NULL);
}

static Value *build_flat_view(Builder *b, const Op *metadata, Value *size) {
  Context *context = b->context;
  const int64_t dynamic = DYNAMIC, one = 1;
  const Type *type = type_strided_memref(context, metadata->results[0].type->element, &dynamic, 1, &one, DYNAMIC);
  Slice layout = {.rank = 1,
                  .offsets = {mixed_dynamic(op_result(metadata, 1))},
                  .sizes = {mixed_dynamic(size)},
                  .strides = {mixed_constant(1)}};
  return build_reinterpretation(b, metadata->results, type, &layout);
}

static FlatView flatten(Builder *b, Value *memref) {
  int rank = (int)memref->type->rank;
  if (rank == 1 && memref_stride(memref->type, 0) == 1) {
    Value *size = build_dim(b, memref, 0);
    return (FlatView){memref, size, {build_index(b, 1)}, NULL};
  }
  const Op *metadata = build_strided_metadata(b, memref);
  FlatView flat = {0};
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

FlatView build_flat_at(Builder *b, const VectorAddress *address) {
  FlatView flat = flatten(b, address->memref);
  flat.start = build_index(b, 0);
  for (int dim = 0; dim < address->memref->type->rank; dim++) {
    Value *index = address->indices[dim];
    if (index->type->kind == TYPE_INDEX)
      flat.start = build_binary(b, OP_ADDI, flat.start, build_binary(b, OP_MULI, index, flat.strides[dim]));
  }
  return flat;
}

FlatView build_flat(Builder *b, const MemoryAccess *access) {
  VectorAddress address = address_of(access);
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

// Loads and stores of some of the lanes of a vector. Most processors have no such instruction for some elements, or a
// slow one, and LLVM would then take a branch for each lane.

// The gaps of a strided memref are not ours to read.
bool loads_past_lanes(const Machine *machine, const Value *memref) {
  const Type *type = memref->type;
  return !has_masked_loads(machine, type->element) &&
         (!type->strides || (type->rank == 1 && memref_stride(type, 0) == 1));
}

Value *build_masked_load(Builder *b, const VectorAddress *address, Value *mask, Value *fill) {
  return build_vector_access(b, OP_VECTOR_MASKEDLOAD, address, (Value *[3]){mask, fill})->results;
}

static Value *build_load_through_stack(Builder *b, const FlatView *flat, const Type *type, Value *from, Value *to) {
  Value *slot = build_alloc(b, OP_ALLOCA, type_memref(b->context, type->element, type->sizes, 1), NULL);
  Value *end = build_binary_int(b, OP_MINSI, to, type->sizes[0]);
  Op *loop = build_for_begin(b, from, end, build_index(b, 1), NULL, 0);
  Value *lane = for_index(loop), *index = build_binary(b, OP_ADDI, flat->start, lane);
  build_store(b, build_load(b, flat->memref, &index), slot, &lane);
  build_for_end(b, loop, NULL);
  return build_vector_load(b, &(VectorAddress){slot, {build_index(b, 0)}}, type);
}

// A whole vector may be loaded wherever it lies inside the array, even if it runs on into the next row.
Value *build_load_of_lanes(Builder *b, const VectorAddress *address, const Type *type, Value *from, Value *to) {
  FlatView flat = build_flat_at(b, address);
  Value *starts = build_binary_int(b, OP_MAXSI, build_binary_int(b, OP_ADDI, flat.size, 1 - type->sizes[0]), 0);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_ULT, flat.start, starts), &type, 1);
  build_else(b, branch, (Value *[]){build_vector_load(b, &(VectorAddress){flat.memref, {flat.start}}, type)});
  build_if_end(b, branch, (Value *[]){build_load_through_stack(b, &flat, type, from, to)});
  return branch->results;
}

// Stores `size` lanes if `count` has that bit, and returns the lanes that come next.
static Value *store_piece(Builder *b, Value *vector, const VectorAddress *address, Value *count, int size) {
  Value *low = build_lanes(b, vector, vector, 0, size);
  Value *bit = build_binary_int(b, OP_ANDI, count, size);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_NE, bit, build_index(b, 0)), &low->type, 1);
  VectorAddress place = build_moved(b, address, build_binary_int(b, OP_ANDI, count, INT64_C(-2) * size));
  build_vector_store(b, low, &place);
  build_else(b, branch, (Value *[]){build_lanes(b, vector, vector, size, size)});
  build_if_end(b, branch, &low);
  return branch->results;
}

void build_store_in_pieces(Builder *b, Value *vector, const VectorAddress *address, Value *count) {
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
