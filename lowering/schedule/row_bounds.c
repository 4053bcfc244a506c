#include "lowering/schedule/row_bounds.h"

// Whether the rows run along the kernel's first axis, which is its outermost loop, and no other kernel needs them.
static bool owns_rows(const Kernel *kernel, const Axis *axis) {
  if (!axis->is_ragged || kernel->anchors != axis_set(0) || !axes_have(kernel->parallel, 0)) return false;
  FOR_EACH_USE (use, axis->range)
    if (!kernel_contains(kernel, use->owner) || use_index(use) < domain_parallel_rank(use->owner)) return false;
  return true;
}

// The map of one bound, if it serves nothing else and reads nothing that the program computes or stores.
static const Member *bound_member(const Kernel *kernel, const Axis *axis, int input) {
  const Value *bound = op_input(axis->range->op, input).value;
  const Member *member = producer_of(kernel->scheduler, bound);
  if (!member || !value_is(bound, OP_MAP) || member->kernel->is_irregular || member->kernel->members.count > 1 ||
      bound->op->result_count > 1 || !value_only_use(bound) || member->uses.count || member->rank != 1 ||
      domain_range(bound->op, 0) != kernel->axes[0].range)
    return NULL;
  for (int i = 0; i < input_count(bound->op); i++)
    if (producer_of(kernel->scheduler, op_input(bound->op, i).value)) return NULL;
  return member;
}

void bounds_adopt(Kernel *kernel) {
  for (const Axis *axis = kernel->axes; !kernel->is_irregular && axis < kernel->axes + kernel->rank; axis++)
    for (int i = 0, count = owns_rows(kernel, axis) ? input_count(axis->range->op) : 0; i < count; i++) {
      const Member *bound = bound_member(kernel, axis, i);
      if (!bound) continue;
      bound->kernel->is_bound = true;
      VEC_PUSH(kernel->scheduler->arena, &kernel->bounds, bound);
    }
}

void bounds_decide(Scheduler *scheduler, const Nest *nest) {
  if (scheduler->trial || !nest->kernel->bounds.count) return;
  Nest rows = *nest;
  for (rows.count = 0; rows.count < nest->count && nest_step(&rows, 0) > 1;) rows.count++;
  VEC_EACH (bound, nest->kernel->bounds) nest_decide(scheduler, &rows, *bound);
}
