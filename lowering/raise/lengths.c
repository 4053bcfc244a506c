// Learns the lengths of arrays from `memref.dim` ops and from the assertions in a function's entry block, and proves
// subscripts to be below them.
#include "lowering/raise/lengths.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

enum { MAX_CANDIDATES = 16 };

static void learn_size(KnownLengths *lengths, const Op *op) {
  const Value *memref = op_source(op);
  Scalar dim;
  if (!value_constant(dim_index(op), &dim) || dim < 0 || dim >= memref->type->rank) return;
  Value **sizes = map_get(&lengths->sizes, memref);
  if (!sizes) map_put(&lengths->sizes, memref, sizes = ARENA_NEW(lengths->arena, Value *, memref->type->rank));
  if (!sizes[dim]) sizes[dim] = op_result(op, 0);
}

static void learn_order(KnownLengths *lengths, const Value *greater, Value *lesser) {
  ValueList *list = map_get(&lengths->lesser, greater);
  if (!list) map_put(&lengths->lesser, greater, list = ARENA_NEW(lengths->arena, ValueList, 1));
  if (list->count < MAX_CANDIDATES) VEC_PUSH(lengths->arena, list, lesser);
}

void lengths_learn(KnownLengths *lengths, const Op *op) {
  if (op->kind == OP_DIM) learn_size(lengths, op);
  bool is_on_entry = op_parent(op)->kind == OP_FUNC && !op->block->prev;
  if (op->kind != OP_ASSERT || !is_on_entry || !value_is(assert_condition(op), OP_CMPI)) return;
  const Op *compare = assert_condition(op)->op;
  IntPredicate predicate = compare_predicate(compare);
  Value *left = op_lhs(compare), *right = op_rhs(compare);
  if (predicate == CMPI_EQ || predicate == CMPI_SGE) learn_order(lengths, left, right);
  if (predicate == CMPI_EQ || predicate == CMPI_SLE) learn_order(lengths, right, left);
}

static bool is_below(const Linear *subscript, Linear size) {
  Linear room;
  return linear_difference(&size, subscript, 0, &room) && range_is_at_least(&value_space, &room, 1);
}

// Tries `size`, and then the values that are asserted to be no greater, breadth first.
static bool is_below_size(const KnownLengths *lengths, const Linear *subscript, Value *size) {
  Value *candidates[MAX_CANDIDATES] = {size};
  for (int i = 0, count = 1; i < count; i++) {
    if (is_below(subscript, linear_whole(candidates[i]))) return true;
    const ValueList *lesser = map_get(&lengths->lesser, candidates[i]);
    for (int j = 0; lesser && j < lesser->count && count < MAX_CANDIDATES; j++) candidates[count++] = lesser->items[j];
  }
  return false;
}

Value *lengths_dynamic_size(const KnownLengths *lengths, const Value *memref, int dim) {
  if (value_is_allocation(memref)) return allocated_size(memref, dim);
  Value *const *sizes = map_get(&lengths->sizes, memref);
  return sizes ? sizes[dim] : NULL;
}

bool lengths_admit(const KnownLengths *lengths, const Op *access, int dim) {
  const Value *memref = access_memref(access);
  Linear subscript = linear_whole(access_index(access, dim));
  if (!range_is_at_least(&value_space, &subscript, 0)) return false;
  if (memref->type->sizes[dim] != DYNAMIC) return is_below(&subscript, linear_constant(memref->type->sizes[dim]));
  Value *size = lengths_dynamic_size(lengths, memref, dim);
  return size && is_below_size(lengths, &subscript, size);
}

bool lengths_admit_all(const KnownLengths *lengths, const Op *access) {
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++)
    if (!lengths_admit(lengths, access, dim)) return false;
  return true;
}

Value *build_is_inside(Builder *b, Value *memref, Value *const *subscripts) {
  Value *inside = build_bool(b, true);
  for (int dim = 0; dim < memref->type->rank; dim++)
    inside = build_binary(b, OP_ANDI, inside, build_compare(b, CMPI_ULT, subscripts[dim], build_size(b, memref, dim)));
  return inside;
}
