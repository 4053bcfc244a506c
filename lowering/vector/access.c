#include "lowering/vector/access.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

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

// If not, all lanes may touch one element, and do not read back what each has stored.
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
  access->elements = (Reference){&value_space, rank, first, last, access->writes};
}

MemoryAccess access_of(Arena *arena, Op *op) {
  static const int64_t no_steps[MAX_RANK];
  MemoryAccess access = {
      .op = op, .memref = only_memref_operand(op), .reads = op_has(op, READS), .writes = op_has(op, WRITES)};
  if (!is_plain_access(op) || access_memref(op)->type->element->kind == TYPE_MEMREF) return access;
  access.type = access.writes ? op_operand(op, 0)->type : op->results[0].type;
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

Value **access_indices(Arena *arena, const MemoryAccess *access) {
  return op_operand_values(arena, access->op, access_memref_position(access->op) + 1);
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
