// Every iteration of an `scf.forall` sees the shared tensors as they were before the loop, but bufferization updates
// them in place. The two agree only where an iteration reads the slice that it alone writes, so other reads go to the
// init.
//   forall %i shared_outs(%s = %t) { %own = extract %s[%i];  %next = extract %s[%i + 1];  insert … into %s[%i] }
//   →  forall %i shared_outs(%s = %t) { %own = extract %s[%i];  %next = extract %t[%i + 1];  insert … into %s[%i] }
#include "lowering/import/forall.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static Linear mixed_form(Mixed mixed) {
  return mixed.value ? linear_of(mixed.value) : (Linear){.constant = mixed.constant};
}

// Finds the first and the last index of the slice in each dimension. Where the last is not linear, the slice is taken
// to cover the whole dimension.
static void find_ends(const Slice *slice, Linear *first, Linear *last) {
  for (int dim = 0; dim < slice->rank; dim++) {
    Mixed stride = slice->strides[dim];
    Linear size = mixed_form(slice->sizes[dim]);
    first[dim] = last[dim] = mixed_form(slice->offsets[dim]);
    if (stride.value || stride.constant < 0 || !linear_add_constant(&size, -1) ||
        !linear_add(&last[dim], &size, stride.constant))
      first[dim] = linear_constant(0), last[dim] = linear_constant(INT64_MAX);
  }
}

bool iterations_are_disjoint(const Op *forall, const Slice *slice) {
  Linear first[MAX_RANK], last[MAX_RANK];
  find_ends(slice, first, last);
  ArrayReference tile = {&value_space, slice->rank, first, last, .writes = true};
  LoopNest nest = op_loop_nest(forall);
  for (int loop = 0; loop < nest.rank; loop++) {
    Iterations iterations = {block_argument(op_body(forall), loop), mixed_form(nest.step[loop])};
    if (dependence_carried(&tile, 1, &iterations).write) return false;
  }
  return true;
}

bool reads_only_slice(const Op *op, const Slice *slice) {
  if (op->kind != OP_EXTRACT_SLICE && op->kind != OP_TENSOR_EXTRACT) return false;
  Slice read = op->kind == OP_EXTRACT_SLICE ? op_slice(op) : *slice;
  for (int dim = 0; op->kind == OP_TENSOR_EXTRACT && dim < slice->rank; dim++) {
    read.offsets[dim] = mixed_dynamic(access_index(op, dim));
    read.sizes[dim] = mixed_constant(1);
  }
  return slices_equal(&read, slice);
}

static void isolate_shared_tensor(Op *forall, Value *shared, Value *init) {
  const Op *insert = NULL;
  int insert_count = 0;
  FOR_EACH_USE (use, shared)
    if (use->owner->kind == OP_PARALLEL_INSERT_SLICE && use == op_destination_use(use->owner))
      insert = use->owner, insert_count++;
  Slice own = insert ? op_slice(insert) : (Slice){0};
  FOR_EACH_USE (use, shared) {
    bool is_insert = use->owner->block == forall_inserts(forall) && use == op_destination_use(use->owner);
    if (!is_insert && !(insert_count == 1 && reads_only_slice(use->owner, &own))) use_set(use, init);
  }
}

void isolate_shared_tensors(Op *forall) {
  LoopNest nest = op_loop_nest(forall);
  for (int i = 0; i < nest.outs.count; i++)
    isolate_shared_tensor(forall, block_argument(op_body(forall), nest.rank + i),
                          op_operand(forall, nest.outs.first + i));
}
