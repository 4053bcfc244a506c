#include "lowering/import/tiling.h"

#include "lowering/import/arrays.h"
#include "sair/analysis/linear.h"

static Linear mixed_form(Mixed mixed) {
  return mixed.value ? linear_of(mixed.value) : (Linear){.constant = mixed.constant};
}

static bool form_difference(Value *left, Value *right, Linear *difference) {
  Linear subtrahend = linear_of(right);
  *difference = linear_of(left);
  return linear_add(difference, &subtrahend, -1);
}

// Whether `value` is an `arith.select` that picks the lesser of its choices: `i + 4 > n ? n - i : 4`.
static bool selects_lesser(const Value *value) {
  if (!value_is(value, OP_SELECT) || !value_is(op_operand(value->op, 0), OP_CMPI)) return false;
  const Op *compare = op_operand(value->op, 0)->op;
  int predicate = compare_predicate(compare), lesser = predicate == CMPI_SGT || predicate == CMPI_SGE;
  Linear compared, chosen;
  int64_t distance;
  return predicate >= CMPI_SLT && predicate <= CMPI_SGE &&
         form_difference(op_operand(compare, lesser), op_operand(compare, !lesser), &compared) &&
         form_difference(op_operand(value->op, 1), op_operand(value->op, 2), &chosen) &&
         linear_distance(&compared, &chosen, &distance) && distance == 0;
}

// Whether `size` is at most `rate * step`.
static bool fits_step(Mixed size, int64_t rate, Mixed step) {
  Linear excess = mixed_form(size), step_form = mixed_form(step);
  if (!excess.count && excess.constant <= 1) return true;
  return linear_add(&excess, &step_form, -rate) && linear_max(&excess) <= 0;
}

// Whether dimension `dim` of the slice moves on by at least its own length whenever loop `loop` does.
static bool separates_loop(const Op *forall, int loop, const Slice *slice, int dim) {
  Linear offset = mixed_form(slice->offsets[dim]);
  int64_t rate = linear_remove(&offset, block_argument(op_body(forall), loop));
  if (rate == 0 || rate == INT64_MIN || slice->strides[dim].constant != 1) return false;
  for (int i = 0; i < offset.count; i++)
    if (op_defines_inside(forall, offset.terms[i].value)) return false;
  rate = rate < 0 ? -rate : rate;
  Mixed size = slice->sizes[dim], step = op_loop_nest(forall).step[loop];
  if (!size.value || !selects_lesser(size.value)) return fits_step(size, rate, step);
  return fits_step(mixed_dynamic(op_operand(size.value->op, 1)), rate, step) ||
         fits_step(mixed_dynamic(op_operand(size.value->op, 2)), rate, step);
}

bool iterations_are_disjoint(const Op *forall, const Slice *slice) {
  for (int loop = 0, rank = op_loop_nest(forall).rank; loop < rank; loop++) {
    int dim = 0;
    while (dim < slice->rank && !separates_loop(forall, loop, slice, dim)) dim++;
    if (dim == slice->rank) return false;
  }
  return true;
}

bool reads_only_slice(const Op *op, const Slice *slice) {
  if (op->kind != OP_EXTRACT_SLICE && op->kind != OP_TENSOR_EXTRACT) return false;
  Slice read = op->kind == OP_EXTRACT_SLICE ? op_slice(op) : *slice;
  for (int dim = 0; op->kind == OP_TENSOR_EXTRACT && dim < slice->rank; dim++) {
    read.offsets[dim] = mixed_dynamic(op_operand(op, 1 + dim));
    read.sizes[dim] = mixed_constant(1);
  }
  return slices_equal(&read, slice);
}

// An iteration of `scf.forall` may read a shared tensor in place only where it alone will write. Any other read must
// not see the writes of other iterations, so it goes to the init.
static void isolate_shared_tensor(Op *forall, Value *shared, Value *init) {
  const Op *insert = NULL;
  int insert_count = 0;
  FOR_EACH_USE (use, shared)
    if (use->owner->kind == OP_PARALLEL_INSERT_SLICE && use_index(use) == 1) insert = use->owner, insert_count++;
  Slice own = insert ? op_slice(insert) : (Slice){0};
  FOR_EACH_USE (use, shared) {
    bool is_insert = use->owner->block == forall_inserts(forall) && use_index(use) == 1;
    if (!is_insert && !(insert_count == 1 && reads_only_slice(use->owner, &own))) use_set(use, init);
  }
}

void isolate_shared_tensors(Op *forall) {
  LoopNest nest = op_loop_nest(forall);
  for (int i = 0; i < nest.outs.count; i++)
    isolate_shared_tensor(forall, block_argument(op_body(forall), nest.rank + i),
                          op_operand(forall, nest.outs.first + i));
}
