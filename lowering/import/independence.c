// Finds the innermost loops that may run as vector lanes: no element is written in one iteration and touched in
// another.
//   for %j { A[%i, %j] = A[%i - 1, %j + 1] }      the rows differ, so this is independent
//   for %j { A[%i, %j] = A[%i, %j - 1] }          and this is not
#include "lowering/import/import.h"
#include "sair/analysis/aliasing.h"
#include "sair/analysis/linear.h"
#include "sair/support/integers.h"

enum {
  MAX_COMPARED_ACCESSES = 64, // Every store is compared with every access.
  LANE_BYTES = 64,            // The widest vector register; a narrower machine takes several.
};

// The coefficient of the loop's index in `form`. False if something else in it changes with the loop.
static bool index_coefficient(const Op *loop, const Linear *form, int64_t *coefficient) {
  *coefficient = linear_coefficient(form, for_index(loop));
  for (int i = 0; i < form->count; i++)
    if (form->terms[i].value != for_index(loop) && op_defines_inside(loop, form->terms[i].value)) return false;
  return true;
}

// Whether these two subscripts differ between any two different iterations.
static bool subscripts_separate(const Op *loop, Value *first, Value *second) {
  Linear difference = linear_of(first), other = linear_of(second);
  int64_t rate, other_rate;
  if (!index_coefficient(loop, &difference, &rate) || !index_coefficient(loop, &other, &other_rate)) return false;
  if (!linear_add(&difference, &other, -1)) return false;
  if (!difference.count && !difference.constant) return rate != 0;
  // With one side fixed, the difference takes in every pair of iterations.
  return (!rate || !other_rate) && (linear_min(&difference) > 0 || linear_max(&difference) < 0);
}

// Whether both stay in one and the same row throughout the loop.
static bool share_one_row(const Op *loop, const Op *store, const Op *other) {
  for (int dim = 0; dim + 1 < access_memref(store)->type->rank; dim++) {
    Linear row = linear_of(access_index(store, dim)), other_row = linear_of(access_index(other, dim));
    int64_t rate, distance;
    if (!index_coefficient(loop, &row, &rate) || rate) return false;
    if (!linear_distance(&row, &other_row, &distance) || distance) return false;
  }
  return true;
}

static bool accesses_separate(const Op *loop, const Op *store, const Op *other) {
  Value *memref = access_memref(store);
  if (memref != access_memref(other)) return !memrefs_may_overlap(memref, access_memref(other));
  if (!memref_is_one_to_one(memref) && !share_one_row(loop, store, other)) return false;
  for (int dim = 0; dim < memref->type->rank; dim++)
    if (subscripts_separate(loop, access_index(store, dim), access_index(other, dim))) return true;
  return false;
}

// Lanes pay only if they store to consecutive elements.
static bool stores_consecutively(const Op *loop, const Op *store) {
  const Type *type = access_memref(store)->type;
  int last = (int)type->rank - 1;
  if (last < 0 || memref_stride(type, last) != 1) return false;
  Linear subscript = linear_of(access_index(store, last));
  return linear_coefficient(&subscript, for_index(loop)) == 1;
}

// False if the body holds anything but loads, stores and arithmetic, all on scalars.
static bool collect_accesses(Arena *scratch, const Op *loop, OpList *accesses) {
  FOR_EACH_OP (op, op_body(loop)) {
    bool is_access = op->kind == OP_LOAD || op->kind == OP_STORE;
    if (is_access) VEC_PUSH(scratch, accesses, op);
    if (is_access && !type_is_scalar(access_memref(op)->type->element)) return false;
    bool is_arithmetic = (op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT) && type_is_scalar(op_result(op, 0)->type);
    if (!is_access && !is_arithmetic && op->kind != OP_YIELD) return false;
  }
  return accesses->count <= MAX_COMPARED_ACCESSES;
}

// 0 if the loop should stay scalar.
static int64_t lane_count(Arena *scratch, const Op *loop) {
  OpList accesses = {0};
  if (loop->result_count || !value_equals(for_step(loop), 1) || !collect_accesses(scratch, loop, &accesses)) return 0;
  int64_t widest = 0;
  VEC_EACH (store, accesses) {
    if ((*store)->kind != OP_STORE) continue;
    if (!stores_consecutively(loop, *store)) return 0;
    VEC_EACH (other, accesses)
      if (!accesses_separate(loop, *store, *other)) return 0;
    widest = max_int(widest, type_bytes(op_operand(*store, 0)->type));
  }
  return widest ? LANE_BYTES / widest : 0;
}

void mark_independent_loops(Context *context, Arena *scratch, Op *module, OpList loops) {
  if (loops.count) survey_calls(context, module);
  VEC_EACH (loop, loops) {
    int64_t lanes = lane_count(scratch, *loop);
    if (lanes) op_set_attr(context, *loop, MARK_VECTORIZE, attr_i64(context, lanes));
  }
}
