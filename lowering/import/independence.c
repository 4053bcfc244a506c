// Finds the innermost loops that may run as vector lanes: no element is written in one iteration and touched in
// another.
//   for %j { A[%i, %j] = A[%i - 1, %j + 1] }      the rows differ, so this is independent
//   for %j { A[%i, %j] = A[%i, %j - 1] }          and this is not
#include "lowering/import/import.h"
#include "sair/analysis/aliasing.h"
#include "sair/analysis/guards.h"
#include "sair/analysis/indices.h"
#include "sair/index/dependence.h"
#include "sair/support/integers.h"

enum {
  MAX_COMPARED_ACCESSES = 64, // Every store is compared with every access.
  LANE_BYTES = 64,            // The widest vector register; a narrower machine takes several.
};

// Of a memref that may overlap itself, only the elements of one row are known to differ.
static bool stays_in_one_row(const Op *loop, const Reference *references, int count) {
  for (int dim = 0; dim + 1 < references->rank; dim++) {
    FOR_EACH_TERM (term, &references->first[dim])
      if (op_defines_inside(loop, term->value)) return false;
    for (int i = 1; i < count; i++)
      if (!linear_equals(&references->first[dim], &references[i].first[dim])) return false;
  }
  return true;
}

static bool is_touched_independently(Arena *scratch, const Op *loop, OpList accesses, Value *memref) {
  Inequalities facts;
  Space space = space_at(for_yield(loop), &facts);
  VEC(Reference) references = {0};
  VEC_EACH (access, accesses) {
    if (access_memref(*access) != memref) {
      if (memrefs_may_overlap(memref, access_memref(*access))) return false;
      continue;
    }
    Linear *at = access_subscripts(scratch, *access);
    VEC_PUSH(scratch, &references, (Reference){&space, (int)memref->type->rank, at, at, (*access)->kind == OP_STORE});
  }
  if (!references.count ||
      (!memref_is_one_to_one(memref) && !stays_in_one_row(loop, references.items, references.count)))
    return false;
  Iterations iterations = {for_index(loop), linear_constant(1)};
  return !dependence_carried(references.items, references.count, &iterations).write;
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
  Map judged = {.arena = scratch};
  VEC_EACH (store, accesses) {
    if ((*store)->kind != OP_STORE) continue;
    Value *memref = access_memref(*store);
    if (!stores_consecutively(loop, *store)) return 0;
    if (!map_get(&judged, memref) && !is_touched_independently(scratch, loop, accesses, memref)) return 0;
    map_put(&judged, memref, memref);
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
