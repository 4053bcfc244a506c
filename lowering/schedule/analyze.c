// Gathers the facts about a kernel that the choice of its tiles rests on.
#include "lowering/schedule/extents.h"
#include "lowering/schedule/streams.h"
#include "sair/analysis/analysis.h"

static bool sums_narrow_products(const Op *reduction) {
  const Value *sum = body_result(reduction, 0);
  if (reduction->result_count != 1 || !value_is(sum, OP_ADDI)) return false;
  const Value *term = op_operand(sum->op, op_operand(sum->op, 0) == body_input(reduction, 0));
  return value_is(term, OP_MULI) && multiplies_halves(term->op);
}

static void classify_reduction(const Scheduler *scheduler, Kernel *kernel, const Op *op) {
  const Reduction *reductions = reductions_find(scheduler->arena, op, NULL);
  kernel->accumulators = op->result_count;
  kernel->may_split = kernel->may_reorder = true;
  for (const Reduction *reduction = reductions; reduction < reductions + op->result_count; reduction++) {
    bool is_free =
        reduction->kind != REDUCTION_NONE && !(scheduler->machine->strict_fp && reduction_is_inexact(reduction));
    if (reduction->links.count) kernel->combining_work += op_cost(reduction->links.items[0]).instructions;
    kernel->may_split &= is_free;
    kernel->may_reorder &= is_free && reduction->kind == REDUCTION_PLAIN;
  }
  kernel->is_dot = kernel->may_reorder && sums_narrow_products(op);
}

void kernel_analyze(Scheduler *scheduler, Kernel *kernel) {
  kernel_find_extents(scheduler, kernel);
  kernel_find_streams(scheduler, kernel);
  VEC_EACH (member, kernel->members) {
    const Op *op = (*member)->op;
    if ((*member)->phase != PHASE_MAIN) continue;
    bool has_dot = op->kind == OP_MAP_REDUCE && holds_dot(op);
    VEC_EACH (stream, kernel->streams)
      stream->is_widened |= has_dot && stream->phase == PHASE_MAIN && stream->element_bytes == 2;
    kernel->adds_at_once |= has_dot && type_is_integer(body_result(op, 0)->type) &&
                            !scheduler->machine->has_mixed_dots && !scheduler->machine->has_byte_dots;
    kernel->work += has_dot ? costs.dot.instructions : op_work(op);
    kernel->latency += has_dot ? costs.dot.latency : op_latency(scheduler->arena, op);
    kernel->peak_values = (int)max_int(kernel->peak_values, op_peak_values(scheduler->arena, op));
    kernel->widest_bytes = (int)max_int(kernel->widest_bytes, op_widest_bytes(op));
    add_while_loops(scheduler->arena, op, &kernel->whiles);
    if (op->kind == OP_FBY) kernel->accumulators++;
    if (op->kind == OP_MAP_REDUCE && kernel->carried) classify_reduction(scheduler, kernel, op);
  }
  VEC_EACH (stream, kernel->streams)
    if (stream->is_in_body && stream->is_write && stream->phase == PHASE_MAIN)
      kernel->widest_bytes = (int)max_int(kernel->widest_bytes, stream->element_bytes);
  if (kernel->is_scan && !kernel->accumulators) kernel->accumulators = 1; // It passes through memory.
}
