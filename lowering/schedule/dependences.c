#include "lowering/schedule/dependences.h"

#include "lowering/prepare/prepare.h"

static void add_operand_uses(Scheduler *scheduler, const Op *op, MemoryUses *uses) {
  for (int i = 0; i < input_count(op); i++) {
    const Op *operand = op_input(op, i).value->op;
    if (!map_get(&scheduler->lifted, operand)) continue;
    MemoryUses own = op_contested_uses(scheduler->context, scheduler->arena, operand, scheduler->writes);
    VEC_EACH (use, own) VEC_PUSH(scheduler->arena, uses, *use);
    add_operand_uses(scheduler, operand, uses);
  }
}

void member_find_uses(Scheduler *scheduler, Member *member) {
  member->uses = op_contested_uses(scheduler->context, scheduler->arena, member->op, scheduler->writes);
  add_operand_uses(scheduler, member->op, &member->operand_uses);
}

bool operands_meet(const Member *a, const Member *b) {
  return memory_uses_meet(a->operand_uses, b->uses) || memory_uses_meet(a->uses, b->operand_uses);
}

bool members_meet(const Member *a, const Member *b) {
  return memory_uses_meet(a->uses, b->uses) || operands_meet(a, b);
}

bool members_agree(const Member *a, int a_axis, const Member *b, int b_axis) {
  return !operands_meet(a, b) && memory_uses_agree(a->uses, member_dim(a, a_axis), b->uses, member_dim(b, b_axis));
}

bool kernels_meet(const Kernel *a, const Kernel *b) {
  for (int i = 0; a->scheduler->writes.count && i < a->members.count; i++)
    VEC_EACH (other, b->members)
      if (members_meet(a->members.items[i], *other)) return true;
  return false;
}

bool kernels_agree(const Kernel *a, int a_axis, const Kernel *b, int b_axis) {
  for (int i = 0; a->scheduler->writes.count && i < a->members.count; i++)
    VEC_EACH (other, b->members)
      if (!members_agree(a->members.items[i], a_axis, *other, b_axis)) return false;
  return true;
}
