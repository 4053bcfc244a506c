// Each multiplication and addition is one operation. At its peak, each thread starts two full vectors of multiply-adds
// in each cycle. What runs in a loop of the program, or under a condition, is not counted.
#include "api/work.h"

#include "lowering/passes.h"
#include "sair/dialects/dialects.h"

static bool is_arithmetic(const Op *op) {
  switch (op->kind) {
  case OP_ADDF:
  case OP_SUBF:
  case OP_MULF: return true;
  case OP_ADDI:
  case OP_MULI: return op_result(op, 0)->type->kind != TYPE_INDEX;
  default: return false;
  }
}

static double operations_per_cycle(const Machine *machine, const Type *type) {
  int lanes = machine->vector_bits / (type->bits > 32 ? 64 : 32);
  int per_lane = type_is_float(type) ? 1 + machine->has_fma : machine->has_byte_dots ? 8 : 4;
  return lanes * per_lane * machine_team(machine) / costs.issue;
}

static Work work_of_op(const Machine *machine, const Map *sizes, const Op *op) {
  Work work = {.line = op->loc.line};
  double points = op_has(op, COMPUTES);
  for (int dim = 0; points > 0 && dim < domain_rank(op); dim++) {
    Typical extent = typical_extent(sizes, domain_range(op, dim));
    points *= extent.is_known ? extent.value : 0;
  }
  WALK_OPS (inner, op) {
    if (points <= 0 || !is_arithmetic(inner)) continue;
    work.operations += points;
    work.cycles += points / operations_per_cycle(machine, type_element(op_result(inner, 0)->type));
  }
  return work;
}

static void add_programs(const Compilation *c, const Map *sizes, const Op *func, const Op *call, WorkList *list) {
  FOR_EACH_OP (program, op_body(func)) {
    if (program->kind != OP_PROGRAM) continue;
    FOR_EACH_OP (op, op_body(program)) {
      Work work = work_of_op(&c->codegen.machine, sizes, op);
      if (call) work.line = call->loc.line;
      if (work.operations > 0) VEC_PUSH(c->context->arena, list, work);
    }
  }
}

WorkList count_work(const Compilation *c) {
  WorkList list = {0};
  const Op *entry = function_op(c->context, c->entry, c->module);
  Map symbols = module_symbols(c->context->arena, c->module), sizes = compilation_group_sizes(c);
  add_programs(c, &sizes, entry, NULL, &list);
  FOR_EACH_OP (call, op_body(entry)) {
    const Op *callee = call->kind == OP_CALL ? referenced_by(&symbols, call) : NULL;
    if (!callee || !op_attr(callee, MARK_GROUP) || func_is_external(callee)) continue;
    VEC_EACH (argument, op_body(callee)->arguments) map_put(&sizes, *argument, NULL);
    spread_to_callee(c->context, &sizes, call, callee);
    add_programs(c, &sizes, callee, call, &list);
  }
  return list;
}
